import copy
from functools import cache

import numpy as np
import pytest
import torch
from torch import nn

import phyip
from phyip import Batch, InputError, training
from phyip.adaptation import METHODS, Protection, adapt, weight_change
from phyip.training import seeded

with seeded(0):
    MODEL = nn.Sequential(nn.Linear(3, 16), nn.BatchNorm1d(16), nn.Tanh(), nn.Linear(16, 16), nn.Tanh()).eval()
    X = torch.randn(256, 3)
WEIGHTS = copy.deepcopy(MODEL.state_dict())
Y = 100 + 10 * X[:, 0] * X[:, 1]
PROTECTION = Protection("4", phyip.fit_probe(MODEL(X), X[:, 2]), [X], strength=30)


def tune(method, data=((X, Y),), **options):
    protect = PROTECTION if method == "protected" else None
    return adapt(MODEL, data, method, layer="4", protect=protect, **{"learning_rate": 2e-2, **options})


@cache
def tuned_at_length(method):
    return tune(method, last="3")


@pytest.mark.parametrize("method", METHODS)
def test_every_method_learns_on_a_copy(method):
    tuned = tuned_at_length(method)
    assert phyip.score(tuned.predict(X)[:, 0], Y)["r2"].value > 0.85
    assert all(torch.equal(tensor, WEIGHTS[name]) for name, tensor in MODEL.state_dict().items())
    assert all(p.grad is None and p.requires_grad for p in MODEL.parameters())


@pytest.fixture
def trainings(monkeypatch):
    calls, train = [], training.train
    monkeypatch.setattr(training, "train", lambda *args, **options: calls.append(args) or train(*args, **options))
    return calls


@pytest.mark.parametrize("method", METHODS)
def test_a_stored_fine_tune_trains_once_and_gives_the_same_model(method, trainings):
    plain, first, again = (tune(method, steps=7, store=store) for store in (False, True, True))
    assert len(trainings) == 2
    for stored in (first, again):
        torch.testing.assert_close(stored.state_dict(), plain.state_dict(), rtol=0, atol=0)
        assert (stored.losses, stored.training) == (plain.losses, False)


def test_a_stored_fine_tune_follows_the_model_the_data_and_each_option(trainings):
    other = copy.deepcopy(MODEL)
    other[0].bias.data[0] += 1e-3
    call = {"model": MODEL, "train": [(X, Y)], "layer": "4", "steps": 2, "store": True}
    changes = [{}, {"model": other}, {"train": [(X, Y + 1)]}, {"train": [Batch(X, Y, mask=X[:, 0] > 0)]}]
    changes += [{"layer": "3"}, {"steps": 3}, {"learning_rate": 0.1}, {"seed": 1}, {"method": "scratch"}]
    changes += [{"forward": lambda model, x: model(2 * x)}]
    for change in 2 * changes:
        adapt(**call | change)
    assert len(trainings) == len(changes)
    with pytest.raises(InputError, match="as a list"):
        adapt(**call | {"train": torch.utils.data.DataLoader(list(zip(X, Y, strict=True)), 64)})


def test_a_last_batch_of_one_row_leaves_batch_normalisation_to_the_others():
    tuned = tune("full", [(X[:-1], Y[:-1]), (X[-1:], Y[-1:])], steps=6)
    assert tuned.backbone[1].num_batches_tracked == 3
    assert np.isfinite(tuned.predict(X)).all()


def test_last_layer_changes_only_what_it_names():
    after = tune("last_layer", last="3", steps=5).backbone.state_dict()
    assert {name for name, old in MODEL.state_dict().items() if not torch.equal(old, after[name])} == {
        "3.weight",
        "3.bias",
    }


@pytest.mark.parametrize(
    "device",
    ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))],
)
def test_gradients_cross_a_frozen_rnn_in_training_mode_and_without_its_dropout(device):
    def as_cudnn(module, inputs):
        assert module.training or not inputs[0].requires_grad

    def tuned(dropout):
        with seeded(0):
            model = nn.Sequential(nn.Linear(3, 4), nn.GRU(4, 4, 2, batch_first=True, dropout=dropout)).to(device)
        model[1].register_forward_pre_hook(as_cudnn)
        return adapt(model, [(X.view(32, 8, 3), Y.view(32, 8))], "last_layer", layer="1", last="0", steps=3)

    plain, dropping = tuned(0.0), tuned(0.5)
    torch.testing.assert_close(dropping.state_dict(), plain.state_dict())
    assert (dropping.backbone[1].dropout, dropping.backbone[1].training) == (0.5, False)


def test_only_scratch_forgets_the_weights():
    scratch, full = (weight_change(MODEL, tune(m, steps=1, learning_rate=1e-9).backbone) for m in ("scratch", "full"))
    assert full < 1e-6 < 0.3 < scratch


def test_probe_then_tune_starts_as_the_probe():
    model = nn.Sequential(nn.Linear(3, 8), nn.Tanh())
    tuned = adapt(model, [(X, Y)], "probe_then_tune", layer="1", steps=1, learning_rate=1e-9)
    np.testing.assert_allclose(tuned.predict(X)[:, 0], phyip.fit_probe(model(X), Y).predict(model(X)), atol=1e-3)


def test_protection_keeps_the_probes_prediction_where_plain_tuning_loses_it():
    readings = (PROTECTION.probe.predict(tuned_at_length(method).backbone(X)) for method in ("protected", "full"))
    kept, lost = (phyip.score(reading, X[:, 2])["r2"].value for reading in readings)
    assert lost < 0.8 < 0.95 < kept


def test_masked_labels_are_not_read_and_a_seed_repeats():
    mask = X[:, 0] > 0
    first, second = (
        tune("full", [Batch(X, Y.masked_fill(~mask, junk), mask=mask)], steps=5) for junk in (0, torch.nan)
    )
    np.testing.assert_array_equal(first.predict(X), second.predict(X))


def test_a_convolution_with_a_target_for_each_cell_or_each_image():
    with seeded(0):
        model, images = nn.Sequential(nn.Conv2d(2, 4, 1)), torch.randn(32, 2, 3, 3)
    for target, expected in ((images, images.movedim(1, -1)), (images[:, 0].mean((1, 2)), images[:, :1].mean((2, 3)))):
        tuned = adapt(model, [(images, target)], layer="0", feature_axis=1, learning_rate=0.1)
        np.testing.assert_allclose(tuned.predict(images), expected, atol=0.05)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "lora"}, "Choose from: last_layer"),
        ({"method": "protected"}, "protect=Protection"),
        ({"layer": "*"}, "one layer"),
        ({"layer": "9"}, "no layer '9'"),
        ({"train": [(X, Y * 0)]}, "constant"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(InputError, match=message):
        adapt(MODEL, **{"train": [(X, Y)], "layer": "4", **options})


def test_the_targets_units_and_offset_do_not_matter():
    targets = (Y, 1e41 * (Y.double() + 1e9))
    plain, moved = (adapt(MODEL[:1], [(X, y)], layer="0", steps=np.int64(20)).predict(X) for y in targets)
    np.testing.assert_allclose(moved / 1e41 - 1e9, plain, atol=1e-3)


def test_a_loader_may_reuse_its_buffers():
    batches = list(zip(X.split(64), Y.split(64), strict=True))

    class Loader:
        def __iter__(self):
            buffers = torch.empty(64, 3), torch.empty(64)
            for x, y in batches:
                yield buffers[0].copy_(x), buffers[1].copy_(y).numpy()

    np.testing.assert_array_equal(*(tune("full", data, steps=8).predict(X) for data in (Loader(), batches)))
