"""From an audit to a formula."""

import numpy as np
import pytest
import torch
from torch import nn

import phyip

pytest.importorskip("pyoperon", reason="Operon has no wheel for this platform.")

INPUTS = torch.tensor(np.random.default_rng(0).uniform(1, 3, (60, 4, 2)))
R, M = INPUTS.unbind(-1)
FORCE = (M / R**2)[..., None] * torch.tensor([0.6, -0.8], dtype=torch.float64)
VARIABLES = {"r": R[30:], "M": M[30:]}


class Powers(nn.Module):
    """Products of powers of the inputs. If they are not `learned`, random weights have them too."""

    def __init__(self, learned):
        super().__init__()
        self.learned, self.exponents, self.out = learned, nn.Linear(2, 1, bias=False), nn.Identity()
        self.exponents.weight.data[:] = torch.tensor([-2.0, 1.0])

    def forward(self, x):
        logs = self.exponents(x.log()) if self.learned else x.log() @ x.new_tensor([[-2.0], [1.0]])
        return self.out(torch.cat([logs.exp(), 0 * x], -1))


def audit(learned, **options):
    mask = torch.ones(30, 4, dtype=torch.bool)
    mask[:, 0] = False
    train, test = (phyip.Batch(INPUTS[part], FORCE[part], mask=mask) for part in (slice(30), slice(30, 60)))
    return phyip.audit(Powers(learned).double(), [train], [test], layers=["out"], **options)


@pytest.mark.parametrize("learned", [True, False])
@pytest.mark.usefixtures("without_status")
def test_the_control_shows_whether_the_model_supplied_the_formula(learned):
    readout = phyip.discover_probe(audit(learned), VARIABLES, component="norm")
    for law in (readout.probe, readout.target):
        assert law.predict({"r": 2.0, "M": 2.0}) == pytest.approx(0.5, rel=0.01)
    assert readout.control_agrees != learned
    assert ("labels could have supplied" in repr(readout)) != learned
    assert readout.random_weights.latex in readout._repr_markdown_() or not readout.random_weights.found


def test_bad_input_names_its_remedy():
    report = audit(True)
    for options, message in [
        ({}, "choose a `component`"),
        ({"component": 2}, "position below 2"),
        ({"component": 0, "component_axis": 0}, "no components on axis 0"),
        ({"component": 0, "split": "other"}, "Choose from: test"),
    ]:
        with pytest.raises(phyip.InputError, match=message):
            phyip.discover_probe(report, VARIABLES, **options)
    with pytest.raises(phyip.InputError, match="default `controls`"):
        phyip.discover_probe(audit(True, controls=()), VARIABLES, component=0)
