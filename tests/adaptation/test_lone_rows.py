import numpy as np
import pytest
import torch
from torch import nn

import phyip
from phyip import Batch, InputError
from phyip.adaptation import METHODS, Protection, adapt
from phyip.adaptation.labelled import regrouped
from phyip.training import seeded

X = torch.randn(17, 3, generator=torch.Generator().manual_seed(0))
Y = X[:, 0] * X[:, 1]


class ByKeyword(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.BatchNorm1d(4)

    def forward(self, x):
        return self.norm(input=x)


class Functional(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("mean", torch.zeros(4))
        self.register_buffer("variance", torch.ones(4))

    def forward(self, x):
        return nn.functional.batch_norm(x, self.mean, self.variance, training=self.training)


def untracked():
    return nn.BatchNorm1d(4, track_running_stats=False)


def tuned(norm, sizes, method="full"):
    """The predictions after tuning on batches of these sizes."""
    with seeded(0):
        model = nn.Sequential(nn.Linear(3, 4), norm, nn.Tanh(), nn.Linear(4, 4)).eval()
    protect = Protection("3", phyip.fit_probe(model(X), X[:, 2]), X.split(sizes)) if method == "protected" else None
    batches = [Batch(x, y, weights=1 + x[:, 0].abs()) for x, y in zip(X.split(sizes), Y.split(sizes), strict=True)]
    return adapt(model, batches, method, layer="3", protect=protect, steps=9, learning_rate=0.05).predict(X)


@pytest.mark.parametrize("method", METHODS)
def test_without_running_statistics_a_lone_row_joins_its_neighbour(method):
    np.testing.assert_array_equal(tuned(untracked(), [8, 8, 1], method), tuned(untracked(), [8, 9], method))


def test_so_it_does_where_normalisation_is_a_function_that_trains():
    np.testing.assert_array_equal(tuned(Functional(), [1, 8, 8]), tuned(Functional(), [9, 8]))
    assert not np.allclose(tuned(Functional(), [1, 8, 8], "last_layer"), tuned(Functional(), [9, 8], "last_layer"))


def test_with_running_statistics_it_stays_a_batch_however_the_layer_is_called():
    alone = tuned(nn.BatchNorm1d(4), [8, 8, 1])
    np.testing.assert_array_equal(tuned(ByKeyword(), [8, 8, 1]), alone)
    assert not np.allclose(tuned(nn.BatchNorm1d(4), [8, 9]), alone)


def test_batches_of_one_row_pair_up_and_keep_what_they_share():
    grid = np.arange(4.0)
    batches = [{"x": X[row : row + 1], "rest": (grid, "text")} for row in range(5)]
    groups = list(regrouped(batches, lambda batch: True))
    assert [group["x"].tolist() for group in groups] == [X[:2].tolist(), X[2:5].tolist()]
    assert [(group["rest"][0].tolist(), group["rest"][1]) for group in groups] == [(grid.tolist(), "text")] * 2


@pytest.mark.parametrize("batches", [[X[:1]], [X[:4], X[:1, :2]], [(X[:4], "a"), (X[:1], "b")]])
def test_a_lone_row_that_cannot_be_joined_is_refused(batches):
    with pytest.raises(InputError, match="at least two rows"):
        list(regrouped(batches, lambda batch: True))
