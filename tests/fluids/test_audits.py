from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from phyip import InputError, fluids
from phyip.fluids import claims, tables
from phyip.runs.results import Results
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


@pytest.fixture
def case(copy_of):
    return fluids.choose(SMOKE, copy_of("turbulent_radiative_layer_2D", copies=4))["layer"]


def test_a_rival_that_is_the_law_equals_the_target(case, probing_fluids):
    channels, law = fluids.input_channels(case), probing_fluids.LOCAL["work"]
    fit, tests = fluids.cell_samples(case, channels, (4, 6), law)
    ids = [{batch.ids[0] for batch in split} for split in (fit, *tests.values())]
    assert (sorted(map(len, ids)), len(set.union(*ids))) == ([8, 12, 12], 32)
    for batch, again in zip(fit, fit, strict=True):
        np.testing.assert_allclose(fluids.on_frames(case, channels, (4, 6), law, batch.inputs), batch.target)
        np.testing.assert_array_equal(batch.target, again.target)


def test_too_few_runs_are_noticed(case, layer_with_few_runs):
    assert (fluids.enough_runs(case), fluids.enough_runs(layer_with_few_runs)) == (True, False)


@pytest.fixture
def layer_with_few_runs(copy_of, tmp_path):
    return fluids.choose(SMOKE, copy_of("turbulent_radiative_layer_2D", tmp_path / "few"))["layer"]


class Planted(nn.Module):
    """Its neck holds a law's mean over each patch beside noise, and its forecast adds that to the pressure."""

    def __init__(self, case, law):
        super().__init__()
        self.case, self.law, self.channels = case, law, fluids.input_channels(case)
        self.network = nn.Sequential()
        self.network.neck = nn.Conv2d(2, 2, 1)
        self.register_buffer("std_delta", torch.ones(4, 1, 1))
        self.network.neck.weight.data, self.network.neck.bias.data = torch.eye(2)[..., None, None], torch.zeros(2)

    def forward(self, frames):
        held = torch.tensor(fluids.on_frames(self.case, self.channels, (4, 6), self.law, frames[:, -1])).float()
        neck = self.network.neck(torch.stack([held, frames[:, 0, 2, ::8, ::8]], 1))
        return frames[:, -1] + neck[:, :1].repeat_interleave(8, 2).repeat_interleave(8, 3)


@pytest.mark.parametrize(("planted", "named"), [("flux", "target"), ("enthalpy flux", "enthalpy flux")])
def test_the_ladder_names_the_flux_that_is_planted_in_a_neck(case, probing_fluids, monkeypatch, planted, named):
    law = (probing_fluids.LOCAL | probing_fluids.RIVALS["flux"])[planted]
    monkeypatch.setattr(fluids.Network, "model", lambda *_: Planted(case, law))
    stand_in = SimpleNamespace(**{name: getattr(fluids, name) for name in fluids.__all__})
    stand_in.activations = lambda *_: {"example": {"features": np.zeros((4, 6, 2))}}
    probing_fluids.fluids = stand_in
    labels = {"case": "layer", "quantity": "flux", "backbone": 0}
    rows = Results([row | labels for row in probing_fluids.climb(case, "flux", 0)])
    assert rows.values("law") == [named, named]
    assert (rows.values("used") == ["yes", "yes"]) or planted != "flux"
    rows += rows.assign(quantity="increment", verdict="learned", obeyed="yes")
    assert claims.X19.measure(rows)["increment: obeyed, of 1"].value == 1
    assert len(tables.local_ladder_table(rows, {"layer": case})) == 2


def test_the_implied_increment_of_a_perfect_forecast_is_the_target(case, probing_fluids):
    model, window = fluids.Network().model(case), torch.from_numpy(case.reader("test").piece(0, 0, 5).fields[None])
    model.register_forward_hook(lambda *_: window[:, -1])
    stacked = window[:, :-1].flatten(1, 2)
    implied = probing_fluids.implied_increment(model, case, (1, 1), stacked, probing_fluids.change(model, stacked))
    assert implied.item() == pytest.approx(1.5 * (window[0, 4, 1] - window[0, 3, 1]).mean().item(), rel=1e-4)
