"""Models and inputs that need care: half precision, gradients inside, scripted parts, objects, saved activations."""

import warnings
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

import phyip
from phyip import Batch, InputError
from phyip.training import seeded


def test_a_half_precision_model_scales_its_input_before_it_is_rounded():
    class Scaling(nn.Sequential):
        def forward(self, x):
            x = x.float()
            return super().forward((x - x.mean(1, keepdim=True)).bfloat16())

    pressure = 101325 + 50 * torch.randn(20, 4, generator=torch.Generator().manual_seed(0))
    model = Scaling(nn.Linear(4, 4)).bfloat16()
    for given in (pressure, pressure.double().numpy()):
        assert torch.equal(phyip.capture(model, given, "0")["0"], model(pressure))
    plain = nn.Sequential(nn.Identity(), nn.Linear(4, 4)).bfloat16()
    assert torch.equal(phyip.capture(plain, pressure, "0")["0"], pressure.bfloat16())


class Hamiltonian(nn.Module):
    def __init__(self):
        super().__init__()
        self.energy = nn.Sequential(nn.Linear(2, 8), nn.Tanh(), nn.Linear(8, 1))

    def time_derivative(self, x):
        return torch.autograd.grad(self.energy(x).sum(), x, create_graph=True)[0]

    def marking(self, x):
        return self.time_derivative(x.requires_grad_())


@pytest.mark.parametrize("forward", ["time_derivative", "marking"])
def test_a_model_that_differentiates_runs_each_layer_once(forward):
    model, x = Hamiltonian(), torch.randn(5, 2)
    found = phyip.capture(model, x, "energy.1", calls="stack", forward=forward)["energy.1"]
    assert torch.equal(found, model.energy[:2](x)[:, None])
    assert phyip.list_layers(model, x, forward=forward)["calls"].max() == 1
    assert not x.requires_grad


def test_the_eager_layers_around_a_scripted_helper_are_read(data):
    with warnings.catch_warnings(action="ignore"), seeded(0):
        helper = torch.jit.script(nn.Sequential(nn.Linear(12, 12), nn.Dropout()))
        model = nn.Sequential(nn.Linear(8, 12), helper, nn.Identity(), nn.Linear(12, 1))
    report = phyip.audit(model, *data(lambda x: x[:, 0], rows=40))
    assert list(report.scores.query("method == 'probe'")["layer"]) == ["0", "2"]
    assert report.scores.query("method == 'probe'")["r2"].min() > 0.999
    assert helper.training
    with pytest.raises(InputError, match="'1' is TorchScript"):
        phyip.capture(model, torch.ones(2, 8), "1")


def test_a_model_without_an_evaluation_mode_is_told_the_remedy():
    class Exported(nn.Sequential):
        def eval(self):
            raise NotImplementedError

    with pytest.raises(InputError, match=r"torch\.export\.unflatten"):
        phyip.capture(Exported(nn.Linear(2, 2)), torch.ones(1, 2), "0")


def test_the_output_is_no_default_layer_even_inside_a_wrapper(trained, data):
    class Network(nn.Module):
        def __init__(self):
            super().__init__()
            self.body, self.head = trained[:4], trained[4]

        def forward(self, x):
            return self.head(self.body(x))[:, 0]

    assert phyip.audit(trained, *data(rows=50), controls=()).layer == "3"
    report = phyip.audit(nn.Sequential(Network()), *data(rows=50), controls=())
    assert list(report.scores["layer"]) == [f"0.body.{layer}" for layer in range(4)]


def test_a_vector_as_long_as_the_context_needs_a_choice(data):
    model, splits = nn.Sequential(nn.Linear(2, 8)), data(lambda x: x[:, -1], (2, 2), 20)
    with pytest.raises(InputError, match=r"pool='last'.*sequence=True"):
        phyip.audit(model, *splits)
    assert phyip.audit(model, *splits, pool="last", controls=()).estimate().value > 0.999
    assert phyip.audit(model, *splits, sequence=True, controls=()).estimate().value < 0.9


def test_a_list_of_objects_is_one_argument_and_raw_features_stand_for_it(trained, data):
    class OfObjects(nn.Sequential):
        def forward(self, crystals, task="energy"):
            return super().forward(torch.stack([crystal.atoms for crystal in crystals]))

    def audit(target, raw):
        def batch(x, y):
            return Batch([SimpleNamespace(atoms=row) for row in x], y, raw=x if raw else None)

        return phyip.audit(OfObjects(*trained), *([batch(*pair) for pair in split] for split in data(target)), "3")

    without = audit(lambda x: x[:, 0] * x[:, 1], raw=False)
    assert without.verdict["test"] == "inconclusive"
    assert "raw=" in without.skipped["raw_input"]
    assert audit(lambda x: x[:, 0] * x[:, 1], raw=True).verdict["test"] == "learned"
    assert audit(lambda x: x[:, 0], raw=True).verdict["test"] == "trivial"


def test_given_features_can_explain_what_the_inputs_do_not(trained, data):
    train, test = ([Batch(x, y, raw=x[:, :1] * x[:, 1:]) for x, y in split] for split in data())
    report = phyip.audit(trained, train, test, "3")
    assert report.verdict["test"] == "trivial"
    assert report.estimate(method="raw_input").value == pytest.approx(1)
    with pytest.raises(InputError, match=r"raw features.*a row for each"):
        phyip.audit(trained, [Batch(x.inputs, x.target, raw=x.raw[1:]) for x in train], test)


def test_saved_activations_get_the_models_probe_and_the_controls_that_apply(trained, data):
    def saved(target):
        def batch(x, y):
            return Batch(
                {f"net.{name}": h.numpy() for name, h in phyip.capture(trained, x, ["1", "3"]).items()}, y, raw=x
            )

        return ([batch(*pair) for pair in split] for split in data(target))

    report = phyip.audit(None, *saved(lambda x: x[:, 0] * x[:, 1]))
    assert (report.layer, report.verdict["test"]) == ("net.3", "inconclusive")
    assert report.estimate().value == pytest.approx(
        phyip.audit(trained, *data(), controls=()).estimate().value, abs=1e-3
    )
    assert report.estimate(method="raw_input").value < 0.1
    assert "no weights" in report.skipped["random_weights"]
    assert phyip.audit(None, *saved(lambda x: x[:, 0])).verdict["test"] == "trivial"
    assert "raw_input" in phyip.audit(None, *data(lambda x: x[:, 0], rows=20)).skipped
    with pytest.raises(InputError, match="need a model"):
        phyip.audit(None, *data(), intervene=True)


def test_a_model_without_weights_does_not_tie_with_itself(data):
    report = phyip.audit(nn.Sequential(nn.ReLU()), *data(lambda x: x[:, 0].relu(), rows=100))
    assert report.verdict["test"] == "inconclusive"
    assert report.settings["draws"] == len(report.draws) == 0


def test_an_array_of_xarray_is_converted():
    class DataArray:
        __module__ = "xarray.core.dataarray"

        def to_numpy(self):
            return np.ones((3, 2))

    assert torch.equal(phyip.capture(nn.Sequential(nn.Identity()), DataArray(), "0")["0"], torch.ones(3, 2).double())
