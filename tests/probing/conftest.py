import copy

import pytest
import torch
from torch import nn

from phyip.training import Schedule, seeded, train


def product(x):
    return x[..., 0] * x[..., 1]


@pytest.fixture(scope="session")
def mlp():
    """mlp(target) is a small network trained on target(x) for x in 8 dimensions, or untrained for None."""
    made = {}

    def make(target, seed=0):
        with seeded(seed):
            model = nn.Sequential(nn.Linear(8, 24), nn.GELU(), nn.Linear(24, 24), nn.GELU(), nn.Linear(24, 1))

        def loss_at(step):
            x = torch.randn(128, 8)
            return (model(x)[:, 0] - target(x)).square().mean()

        if not target:
            return model
        key = seed, target(torch.randn(16, 8, generator=torch.Generator().manual_seed(0))).numpy().tobytes()
        if key not in made:
            train(model, loss_at, Schedule(300, 1e-2), seed=seed)
            made[key] = model
        return copy.deepcopy(made[key])

    return make


@pytest.fixture(scope="session")
def trained(mlp):
    return mlp(product)


@pytest.fixture(scope="session")
def data():
    """data(target, shape) is a pair of training and test batches with normal inputs."""

    def make(target=product, shape=(8,), rows=300):
        generator = torch.Generator().manual_seed(1)
        inputs = [torch.randn(rows, *shape, generator=generator) for _ in range(4)]
        batches = [(x, target(x)) for x in inputs]
        return batches[:3], batches[3:]

    return make
