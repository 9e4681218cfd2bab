"""Models and data in the forms that people hold them in."""

import copy
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import phyip
from phyip import Batch, InputError

ECHO = nn.Sequential(nn.Identity())


@pytest.mark.parametrize("length", [6, 10])
def test_the_feature_axis_of_a_convolution_comes_from_its_type(data, length):
    model = nn.Sequential(nn.Conv1d(2, 6, 1), nn.Identity())
    report = phyip.audit(model, *data(lambda x: x[:, 0].mean(1), (2, length), 40), "1")
    assert (report.verdict["test"], report.settings["feature_axis"]) == ("trivial", 1)
    assert report.estimate().value == pytest.approx(1, abs=1e-6)


def test_each_layer_has_its_own_feature_axis(data):
    class Mixed(nn.Module):
        def __init__(self):
            super().__init__()
            self.front, self.back = nn.Conv1d(2, 6, 1), nn.Linear(6, 6)

        def forward(self, x):
            return self.back(self.front(x).transpose(1, 2))

    report = phyip.audit(Mixed(), *data(lambda x: x[:, 0], (2, 6), 40), controls=())
    np.testing.assert_allclose(report.scores["r2"], [1, 1], atol=1e-6)


@pytest.mark.parametrize(
    "ids", [(None, np.arange(300)), (np.arange(300), np.arange(300.0)), (np.arange(300), 1000 + np.arange(300))]
)
def test_overlap_is_found_by_content_whatever_the_ids_say(trained, data, ids):
    x, y = data()[0][0]
    with pytest.warns(UserWarning, match="300 trajectories of split 'test' are also in the training data"):
        phyip.audit(trained, [Batch(x, y, ids=ids[0])], [Batch(x.double().numpy(), y, ids=ids[1])], controls=())


def test_ids_that_restart_in_every_batch_get_a_warning(trained, data):
    train, test = data()
    with pytest.warns(UserWarning, match="start from 0 in every batch"):
        phyip.audit(trained, [Batch(x, y, ids=torch.arange(300)) for x, y in train], test, controls=())


@pytest.mark.parametrize("shape", [(3,), (5, 3)])
def test_a_masked_array_hides_its_samples(data, shape):
    def hidden(x):
        return np.ma.masked_equal(torch.where(x[..., 1] > 0, x[..., 0], -999).numpy(), -999)

    report = phyip.audit(ECHO, *data(hidden, shape, 60))
    assert report.estimate().value == pytest.approx(1)
    np.testing.assert_array_equal(np.isnan(report.predictions["test"]), data(hidden, shape, 60)[1][0][1].mask)


def test_masked_cells_of_a_density_add_nothing(data):
    def summed(x, _):
        return Batch(x, np.ma.masked_array(x[:, 0].numpy(), x[:, 1].numpy() > 0), volumes=torch.ones(4, 4))

    splits = ([summed(*batch) for batch in split] for split in data(shape=(2, 4, 4), rows=30))
    assert phyip.audit(ECHO, *splits, feature_axis=1).estimate().value == pytest.approx(1)


def test_tables_are_read_by_their_column_names(data):
    def table(x, order):
        frame = pd.DataFrame(x.numpy(), columns=["a", "b", "c"]).assign(flag=lambda frame: frame["c"] > 0)
        return frame[order], (frame["a"] - 2 * frame["flag"]).rename("y")

    train, test = data(shape=(3,), rows=50)
    train = [table(x, ["a", "b", "flag"]) for x, _ in train]
    assert phyip.audit(ECHO, train, [table(test[0][0], ["flag", "a", "b"])]).estimate().value == pytest.approx(1)
    with pytest.raises(InputError, match=r"are \['a', 'c', 'flag'\], and were"):
        phyip.audit(ECHO, train, [table(test[0][0], ["a", "c", "flag"])])


@pytest.mark.parametrize("in_place", [False, True])
def test_a_compiled_model_that_has_run_gets_the_plain_models_report(trained, data, in_place):
    model = copy.deepcopy(trained).eval()
    model = model.compile(backend="eager") or model if in_place else torch.compile(model, backend="eager")
    with torch.no_grad():
        model(data()[0][0][0])
    pd.testing.assert_frame_equal(phyip.audit(model, *data()).scores, phyip.audit(trained, *data()).scores)


@dataclass
class Parts:
    aux: torch.Tensor
    hidden: torch.Tensor


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", [dict, Parts])
def test_a_method_other_than_forward_and_a_layer_of_several_tensors(trained, data, kind):
    class Body(nn.Sequential):
        def forward(self, x):
            return kind(aux=x[:, 5:] * 2, hidden=super().forward(x))

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.body, self.head = Body(*copy.deepcopy(trained[:4])), copy.deepcopy(trained[4])

        def predict(self, x):
            parts = self.body(x)
            return self.head(parts["hidden"] if kind is dict else parts.hidden)

    model = Model()
    report = phyip.audit(model, *data(), "body", forward=model.predict, intervene=True)
    assert (report.layer, report.verdict["test"], report.answers()["used"]) == ("body[hidden]", "learned", "yes")


def test_a_token_is_picked_by_the_layers_name(data):
    splits = data(lambda x: x[:, 0, 1], (5, 3), 60)
    assert phyip.audit(ECHO, *splits, "0[:, 0]").estimate().value == pytest.approx(1)
    assert phyip.audit(ECHO, *splits, "0[:, -1]").verdict["test"] == "absent"


def test_an_attention_mask_that_the_batch_does_not_repeat_gets_a_warning(data):
    mask = torch.arange(5) < 2 + torch.arange(30)[:, None] % 3
    splits = ([({"x": x, "attention_mask": mask}, y) for x, y in s] for s in data(lambda x: x[:, 0, 0], (5, 2), 30))
    with pytest.warns(UserWarning, match="'attention_mask'. looks like a mask of padding"):
        phyip.audit(ECHO, *splits, forward=lambda model, inputs: model(inputs["x"]), controls=())
