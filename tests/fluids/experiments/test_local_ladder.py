from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from phyip import fluids
from phyip.fluids import claims, figures
from phyip.runs.results import Results
from phyip.runs.settings import Settings

SMOKE = Settings("smoke", device="cpu")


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
    assert claims.local_verdicts(rows)["increment: obeyed, of 1"].value == 1
    assert len(figures.local_ladder_table(rows, {"layer": case})) == 2


def test_the_implied_increment_of_a_perfect_forecast_is_the_target(case, probing_fluids):
    model, window = fluids.Network().model(case), torch.from_numpy(case.reader("test").piece(0, 0, 5).fields[None])
    model.register_forward_hook(lambda *_: window[:, -1])
    stacked = window[:, :-1].flatten(1, 2)
    implied = probing_fluids.implied_increment(model, case, (1, 1), stacked, probing_fluids.change(model, stacked))
    assert implied.item() == pytest.approx(1.5 * (window[0, 4, 1] - window[0, 3, 1]).mean().item(), rel=1e-4)
