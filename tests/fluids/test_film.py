from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pytest

from phyip import fluids
from phyip.fluids import tables
from phyip.fluids.film import SHADES
from phyip.runs import Results, Settings

CASES = {flow: SimpleNamespace(title=flow) for flow in ("layer", "convection", "blast")}
PIXELS = "canvas => [...canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data]"


def example(frames, rows, columns):
    rng = np.random.default_rng(frames)
    density, velocity = np.exp(rng.normal(size=(frames, rows, columns))), rng.normal(size=(frames, rows, columns))
    return {"density": density, "velocity": velocity, "times": np.arange(frames) / 2}


def maps(flow, frames, rows, columns):
    truths = np.random.default_rng(frames).uniform(1, 2, (frames, rows, columns))
    return [
        {"case": flow, "time": time / 2, "truth": truth, "forecast": truth + 0.2, "totals": -truth, "cells": truth}
        for time, truth in enumerate(truths)
    ]


def test_the_maps_are_of_the_frame_that_is_forecast(layer, probing_fluids):
    case = fluids.choose(Settings("smoke", device="cpu"), layer)["layer"]
    frames = Results(list(probing_fluids.energy_maps(case, fluids.Network("FNO"))))
    piece = case.reader("test").piece(1, 0)  # the first run in distribution
    np.testing.assert_allclose(frames.values("truth"), 1.5 * piece.fields[4:, 1].swapaxes(1, 2))
    assert frames.values("time") == piece.times[4:].tolist()
    totals = probing_fluids.probe_total(case, fluids.Network("FNO"))["prediction"][4:8]
    np.testing.assert_allclose(case.volume * np.mean(frames.values("totals"), (1, 2)), totals, rtol=1e-3)


def test_a_map_is_correlated_with_the_truth_within_its_frame():
    [row] = tables.map_correlations(Results(maps("blast", 3, 4, 4)))
    assert (row["totals"], row["cells"]) == pytest.approx((-1, 1))


def test_density_is_coloured_on_a_log_scale_even_with_a_vacuum():
    run = example(1, 40, 40)
    run["density"][0] = np.geomspace(1, 100, 1600).reshape(40, 40)
    run["density"][0, 0, 0] = 0
    cells = fluids.flow_film({"blast": run}, CASES).data["flows"][0]["panels"][0]["cells"]
    plt.close()
    assert np.median([SHADES.index(cell) for cell in cells]) == pytest.approx(len(SHADES) / 2, abs=1.5)


def test_a_film_of_the_real_grids_is_small_even_if_it_is_all_noise():
    grids = {"layer": (28, 384, 128), "convection": (28, 256, 128), "blast": (28, 64, 64)}
    film = fluids.flow_film({flow: example(*grid) for flow, grid in grids.items()}, CASES)
    assert len(film.html()) < 500_000


@pytest.mark.browser
def test_each_flow_runs_to_its_own_end_in_the_colours_of_its_values(visit, tmp_path):
    flows = {"convection": maps("convection", 9, 6, 8), "blast": maps("blast", 5, 4, 4)}
    path = tmp_path / "film.html"
    film = fluids.energy_film(Results(flows["convection"] + flows["blast"]), CASES)
    path.write_text(film.html(), encoding="utf-8")
    page, problems = visit(path, width=390)
    for flow, frames in flows.items():
        page.get_by_role("radio", name=flow).check()
        page.get_by_role("slider").press("Home")
        page.get_by_role("slider").press("End")
        last = frames[-1]
        assert page.get_by_role("slider").get_attribute("aria-valuetext") == f"{last['time']:g}"
        for canvas, name in zip(page.locator("canvas").all(), ("truth", "forecast", "totals", "cells"), strict=True):
            shares = (last[name] - last["truth"].min()) / np.ptp(last["truth"])
            expected = plt.get_cmap("viridis")(shares[::-1].clip(0, 1), bytes=True)
            np.testing.assert_allclose(canvas.evaluate(PIXELS), expected.ravel(), atol=8)
            assert canvas.bounding_box()["width"] > 140
    page.get_by_role("button", name="Play").press("Enter")
    assert page.get_by_role("button").inner_text() == "Pause"
    page.get_by_role("button", name="Play").wait_for()
    assert page.get_by_role("slider").input_value() == "4"
    assert not problems
