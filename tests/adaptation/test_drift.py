import copy

import numpy as np
import pytest
import torch
from torch import nn

from phyip import InputError
from phyip.adaptation import compare, removing
from phyip.runs.training.loop import seeded

with seeded(0):
    X = torch.randn(300, 10)
    BEFORE, OTHER = (nn.Sequential(nn.Linear(10, 10), nn.Linear(10, 10)).requires_grad_(False) for _ in range(2))
BATCHES = [(part, {}) for part in X.split(70)]


def test_weight_change_is_the_relative_frobenius_norm():
    after = copy.deepcopy(BEFORE)
    for parameter in after[1].parameters():
        parameter *= 1.25
    drift = compare(BEFORE, after, BATCHES, "*")
    assert drift.layers["weight_change"].tolist() == pytest.approx([0, 0.25])
    assert dict(drift.matrices.to_numpy()) == pytest.approx({"0.weight": 0, "1.weight": 0.25})


def test_streamed_cka_equals_the_kernel_form():
    centring = np.eye(300) - 1 / 300
    k, m = (centring @ (h @ h.T).double().numpy() @ centring for h in (BEFORE(X), OTHER(X)))
    expected = (k * m).sum() / np.sqrt((k * k).sum() * (m * m).sum())
    assert compare(BEFORE, OTHER, BATCHES, "1").layers["cka"].item() == pytest.approx(expected, rel=1e-5)
    assert expected < 0.8


def test_cka_ignores_rotation_scale_and_shift():
    after = copy.deepcopy(BEFORE)
    after[1].weight.copy_(3 * torch.linalg.qr(OTHER[0].weight).Q @ after[1].weight)
    assert compare(BEFORE, after, BATCHES, "1").layers["cka"].item() == pytest.approx(1)


def test_erasure_looks_only_at_the_fifth_of_neurons_that_moved_most():
    before = nn.Sequential(nn.Linear(10, 10, bias=False)).requires_grad_(False)
    before[0].weight.copy_(torch.eye(10))
    after = copy.deepcopy(before)
    after[0].weight[0], after[0].weight[1] = torch.eye(10)[9], -torch.eye(10)[1]
    quantities = {"lost": X[:, 0], "flipped": X[:, 1], "elsewhere": X[:, 5], "gained": X[:, 9]}
    erasure = compare(before, after, [(X, quantities)], "0", neurons="0").erasure.set_index("quantity")
    assert erasure["change"].tolist() == pytest.approx([-1, 0, 0, 1], abs=0.15)
    assert erasure.loc["elsewhere", "before"] < 0.15


def test_removal_fixes_a_probes_reading_and_spares_the_rest():
    directions, centre = OTHER[0].weight[:2], BEFORE(X).mean(0)
    with removing(BEFORE, "1", directions, centre=centre):
        removed = BEFORE(X)
    np.testing.assert_allclose(removed @ directions.T, (directions @ centre).expand(300, 2), atol=1e-5)
    rest = torch.linalg.svd(directions).Vh[2:]
    np.testing.assert_allclose(removed @ rest.T, BEFORE(X) @ rest.T, atol=1e-5)
    assert not torch.allclose(BEFORE(X), removed)


def test_bad_input():
    with pytest.raises(InputError, match="different parameters"):
        compare(BEFORE, BEFORE[:1], BATCHES, "0")
    with pytest.raises(InputError, match="at least one name"):
        compare(BEFORE, OTHER, BATCHES, "0", neurons="0")
    with pytest.raises(InputError, match="10 features, and the directions 3"), removing(BEFORE, "0", np.ones(3)):
        BEFORE(X)
