"""A random draw is as good a network as an untrained one, whatever normalises or parametrises its layers."""

import warnings

import pytest
import torch
from torch import nn
from torch.nn.utils import parametrizations

import phyip
from phyip.probing.batches import Split
from phyip.probing.random_weights import random_models, settle
from phyip.training import seeded

KINDS = {
    "spectral": parametrizations.spectral_norm,
    "older spectral": nn.utils.spectral_norm,
    "weight": parametrizations.weight_norm,
    "older weight": nn.utils.weight_norm,
    "orthogonal": parametrizations.orthogonal,
    "batch": lambda layer: nn.Sequential(layer, nn.BatchNorm1d(layer.out_features)),
}


def untrained(kind, x, seed=0):
    """Three tanh layers, whose buffers have seen the data and whose weights have not."""
    with seeded(seed), warnings.catch_warnings(action="ignore"):
        model = nn.Sequential(*(part for a in (2, 32, 32) for part in (KINDS[kind](nn.Linear(a, 32)), nn.Tanh())))
    for _ in range(60):
        model(x)
    return model.eval()


@pytest.mark.parametrize("kind", KINDS)
def test_draws_have_new_weights_and_activations_of_the_models_size(kind):
    x = torch.randn(200, 2, generator=torch.Generator().manual_seed(0)) * (1000 if kind == "batch" else 1)
    model = untrained(kind, x)
    own = model(x).detach()
    for _, fresh in random_models(model, 2, seed=0):
        settle(fresh, model, Split("train", [(x, x)]), None)
        drawn = fresh(x).detach()
        assert 1 / 1.4 < drawn.std(0).mean() / own.std(0).mean() < 1.4
        assert (drawn - own).std(0).mean() > own.std(0).mean()
        assert not any(module.training for module in fresh.modules())
    assert torch.equal(model(x), own)


def test_a_spectral_norm_that_was_never_trained_is_not_learned(data):
    splits = data(shape=(2,), rows=200)
    for seed in range(3):
        model = untrained("spectral", splits[0][0][0], seed)
        assert phyip.audit(model, *splits, ["3", "5"]).verdict["test"] != "learned"
