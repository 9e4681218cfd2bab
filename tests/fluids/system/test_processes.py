from dataclasses import replace

import numpy as np
import pytest

from phyip import InputError, fluids
from phyip.runs.settings import Settings

SMOKE, LAPTOP = Settings("smoke", device="cpu"), Settings(device="cpu")


@pytest.mark.parametrize(("name", "values"), [("layer", (0.3,)), ("convection", (0.0,)), ("blast", (2.0, 0.7))])
def test_the_cooling_rate_is_what_the_solver_takes_away(name, values):
    flow, rng, step = fluids.FLOWS[name], np.random.default_rng(0), 1e-7
    gas = flow.start(rng, flow.cells, *values)
    gas.conserved[4] *= rng.uniform(1, 1.5, flow.cells)
    case, parameters = (
        replace(fluids.choose(LAPTOP)[name], grid=flow.cells),
        dict(zip(flow.parameters, values, strict=True)),
    )
    rate = fluids.cooling_rate(fluids.Frame(case, gas.density.copy(), gas.pressure, gas.velocity, parameters))
    before = gas.conserved[4].copy()
    gas.source(gas, step)
    assert np.abs(rate).max() > 0.01
    # The layer's top row is a reservoir.
    np.testing.assert_allclose(((before - gas.conserved[4]) / step)[..., :-1], rate[..., :-1], rtol=1e-4, atol=1e-6)


def test_real_data_has_no_cooling_rate(layer):
    with pytest.raises(InputError, match="only of an analogue"):
        fluids.cooling_rate(fluids.Frame.of(fluids.choose(SMOKE, layer)["layer"], np.ones((1, 4, 32, 48))))


@pytest.mark.parametrize("max_cells", [0, 16])
def test_each_local_quantity_has_its_closed_form(layer, probing_fluids, max_cells):
    case = fluids.choose(SMOKE, layer, max_cells=max_cells)["layer"]
    sides = [
        low + width * (np.arange(n) + 0.5) / n for n, low, width in zip(case.grid, (-0.5, -1), (1, 3), strict=True)
    ]
    x, y = np.meshgrid(*sides, indexing="ij")
    pressure = 10 + 2 * x + 3 * y
    gas = fluids.Frame.of(case, np.array([[2 + 0 * x, pressure, x, 4 * y]]))
    gas = replace(gas, following=replace(gas, P=gas.P + 2))
    laws = probing_fluids.LOCAL | probing_fluids.RIVALS["work"] | probing_fluids.RIVALS["flux"]
    expected = {
        "work": -2 * x - 12 * y,
        "compression": -5 * pressure,
        "flux": (x**2 + 16 * y**2) * 4 * y,
        "enthalpy flux": 10 * pressure * y,
        "increment": 3 + 0 * x,
    }
    for name, values in expected.items():
        np.testing.assert_allclose(laws[name](gas)[0], values, atol=1e-4, err_msg=name)


def test_a_blasts_frames_come_at_times_of_its_own():
    flow = fluids.FLOWS["blast"]
    first, second = (np.array(flow.times_of((run,))) for run in (0, 1))
    assert first[[0, -1]] == pytest.approx(second[[0, -1]]) == [flow.times[0], flow.times[-1]]
    assert np.diff(first).min() > 0
    assert np.abs(first / second - 1).max() > 0.1
    assert fluids.FLOWS["layer"].times_of((0,)) == fluids.FLOWS["layer"].times
