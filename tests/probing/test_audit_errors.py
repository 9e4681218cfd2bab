import pytest
import torch
from torch import nn

import phyip
from phyip import Batch, InputError


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layers": "33"}, r"no layer '33'.*nearest are: '3'.*list_layers"),
        ({"layers": 1}, "by a string"),
        ({"random_model": nn.Linear(8, 1)}, "not a model"),
        ({"random_model": lambda: nn.Linear(8, 1)}, "same architecture"),
        ({"layers": []}, "at least one layer"),
        ({"controls": ["random"]}, "Choose from: constant, raw_input"),
        ({"readouts": ["rbf"]}, "Choose from: mlp"),
        ({"predict": "next"}, "two or more times"),
        ({"pool": "max"}, "Choose from: mean"),
        ({"alpha": -1}, "alpha must be"),
        ({"draws": 1}, "at least 4"),
        ({"feature_axis": 3}, "feature axis 3"),
        ({"layers": "0", "calls": 2}, "no call 2"),
        ({"random_model": lambda: 3}, "random_model must build"),
    ],
)
def test_bad_options(trained, data, options, message):
    with pytest.raises(InputError, match=message):
        phyip.audit(trained, *data(), **options)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda train: iter(train), "exhausted.*list"),
        (lambda train: [], "no batch"),
        (lambda train: train[0], "put it in a list"),
        (lambda train: [(x[:3], y[:3]) for x, y in train], "has 9 distinct ones, and at least 10"),
        (lambda train: [Batch(x, y, ids=torch.zeros(300)) for x, y in train], "has 1 distinct"),
        (lambda train: [(x, y * 0 + 3) for x, y in train], "constant"),
        (lambda train: [(x, y[:-1]) for x, y in train], r"\(300, 24\).*\(299,\)"),
        (lambda train: [train[0], (train[1][0], train[1][1] / 0)], "target in train batch 1 is NaN"),
        (lambda train: [*train[:2], (train[2][0].log(), train[2][1])], "Layer '0' gives NaN.*train batch 2"),
        (lambda train: [Batch(x, y, mask=y) for x, y in train], "True and False"),
        (lambda train: [Batch(x, y, weights=y) for x, y in train], "negative"),
        (lambda train: [Batch(x, y, previous=x) for x, y in train], "one shape"),
        (lambda train: [{"inputs": x, "target": y, "weight": y} for x, y in train], "Unknown batch key 'weight'"),
    ],
)
def test_bad_data(trained, data, spoil, message):
    train, test = data()
    with pytest.raises(InputError, match=message):
        phyip.audit(trained, spoil(train), test)
    assert not any(module._forward_hooks for module in trained.modules())


def test_a_loader_that_runs_dry_after_one_pass(trained, data):
    train, test = data()
    source = iter(train)

    class Once:
        def __iter__(self):
            return source

    with pytest.raises(InputError, match="exhausted"):
        phyip.audit(trained, Once(), test)


def test_a_layer_that_is_never_called(data):
    model = nn.Linear(8, 2)
    model.spare = nn.Linear(8, 2)
    with pytest.raises(InputError, match="'spare' was never called"):
        phyip.audit(model, *data(), "spare")


def test_a_layer_too_wide_for_memory_is_refused(data):
    with pytest.raises(InputError, match=r"GB of memory.*'0', has 500000 features"):
        phyip.audit(nn.Sequential(nn.Linear(8, 500_000)), *data(rows=10))
