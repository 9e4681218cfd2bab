"""One point of each shipped experiment, computed again by chapter 12's own functions. `make test-shipped` runs it.

Shipped results do not follow the library's code, so only this notices that they have gone stale. The points are cheap
ones, and between them they use all three flows and both kinds of architecture.
"""

import math
import os
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import phyip
from phyip import Estimate, fluids
from phyip.fluids.cases import simulate_split
from phyip.runs import Results, Settings, shipping

CHAPTER = "12_probing_fluids"
SETTINGS = Settings(device="cpu")
BOOKS_STORE = os.environ.get("PHYIP_STORE", "")
POINTS = {
    "gate": {"case": "blast", "network": "TFNO", "backbone": 1},
    "probe_backbone": {"case": "convection", "network": "UNetClassic", "backbone": 2},
    "probe_untrained": {"case": "blast", "network": "FNO", "backbone": 1},
    # In the mixing layer, rounding alone moves the MLP's predictions by 7% of their spread. Here it is 0.2%.
    "mlp": {"case": "blast", "backbone": 0},
    "fine_tune": {"case": "layer", "network": "trained", "method": "last_layer", "backbone": 0},
    "audit_neck": {"case": "layer", "backbone": 0},
    "search": {"case": "layer", "source": "probe", "level": "box", "draw": 0, "engine": "operon"},
}
# What another processor's rounding may do: to a number as a share of its size, and to an array of its spread.
# Gradient descent amplifies it.
ROUNDING = 1e-3
TOLERANCES = dict.fromkeys(POINTS, ROUNDING) | {"mlp": 0.02, "fine_tune": 0.02}


def agrees(new, shipped, tolerance):
    """Labels are equal, numbers and arrays are close, and an estimate also lies inside the shipped interval."""
    match shipped:
        case Estimate(value, low, high):
            slack = ROUNDING / 10  # some intervals have no width
            inside = low - slack <= new.value <= high + slack or math.isnan(low)
            return inside and all(map(agrees, (new.value, new.low, new.high), (value, low, high), [tolerance] * 3))
        case float():
            return new == pytest.approx(shipped, rel=tolerance, abs=tolerance / 10, nan_ok=True)
        case np.ndarray():
            return new.shape == shipped.shape and np.sqrt(np.mean((new - shipped) ** 2)) <= tolerance * shipped.std()
    return new == shipped


def shipped_rows(name):
    rows = Results([])
    for file in shipping.files(CHAPTER):
        if file.name.startswith(f"{name}-"):
            rows += shipping.load(file)[0]
    return rows.where(**POINTS[name])


def computed_rows(chapter, name):
    point = POINTS[name]
    case = fluids.choose(SETTINGS)[point["case"]]
    for split in case.splits:
        simulate_split(SETTINGS, case.flow, split)
    arguments = point | {"case": case}
    if "network" in point:
        arguments["network"] = (chapter.MODELS | {"trained": chapter.MAIN})[point["network"]]
    found = getattr(chapter, name)(**arguments)
    return [point | row for row in ([found] if isinstance(found, dict) else found)]


def disagreements(chapter, name):
    """A line for each cell that is no longer what ships."""
    lines = []
    for row, shipped in zip(computed_rows(chapter, name), shipped_rows(name), strict=True):
        assert set(row) == set(shipped)
        for column in sorted(shipped):
            if not agrees(row[column], shipped[column], TOLERANCES[name]):
                with np.printoptions(threshold=6):
                    lines.append(f"{column}: {shipped[column]!r} ships, and it is now {row[column]!r}")
    return lines


@pytest.fixture
def chapter(chapter_functions, monkeypatch):
    # The book needs the same simulations, and a stored one follows the library's code.
    monkeypatch.setenv("PHYIP_STORE", BOOKS_STORE)
    return chapter_functions("12", seeds=range(3))


def test_every_shipped_experiment_has_a_point():
    assert {file.name.partition("-")[0] for file in shipping.files(CHAPTER)} == set(POINTS)


@pytest.mark.parametrize("name", POINTS)
def test_the_library_still_gives_what_ships(chapter, name):
    lines = disagreements(chapter, name)
    assert not lines, "\n".join([*lines, "If the change is meant, run `make shipped`."])


def test_a_probe_with_another_strength_is_noticed(chapter, monkeypatch):
    fit = phyip.fit_probe
    monkeypatch.setattr(
        phyip, "fit_probe", lambda features, target, _, **options: fit(features, target, 1.0, **options)
    )
    assert disagreements(chapter, "probe_backbone")


def test_an_audit_with_another_strength_is_noticed(chapter, monkeypatch):
    monkeypatch.setattr(phyip, "audit", partial(phyip.audit, alpha=1.0))
    assert disagreements(chapter, "audit_neck")


def test_a_shorter_training_is_noticed(chapter):
    chapter.MLP_SCHEDULE = replace(chapter.MLP_SCHEDULE, steps=chapter.MLP_SCHEDULE.steps // 2)
    assert disagreements(chapter, "mlp")


@pytest.mark.parametrize(
    ("shipped", "rounded", "changed"),
    [
        ("learned", "learned", "trivial"),
        (0.5, 0.50001, 0.52),
        (math.nan, math.nan, 0.0),
        (np.arange(9.0), np.arange(9.0) + 1e-5, np.arange(9.0) + 0.1),
        (Estimate(2.0, 1.0, 3.0), Estimate(2.0001, 1, 3), Estimate(2, 1.5, 2.5)),
        (Estimate(2.0, 2.0, 2.0), Estimate(2.00001, 2, 2), Estimate(2.01, 2, 2)),
    ],
)
def test_rounding_is_told_from_a_change(shipped, rounded, changed):
    assert agrees(rounded, shipped, 0.02)
    assert not agrees(changed, shipped, 0.02)
