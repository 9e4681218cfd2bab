"""A forward pass ends at the last layer that is read, and only where that changes nothing."""

import random

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import phyip
from phyip.probing.shortcut import Activations
from phyip.training import seeded

TAILS = []


class Net(nn.Module):
    """`rest(net, hidden)` is what follows the layer `body`."""

    def __init__(self, rest=lambda net, hidden: hidden):
        super().__init__()
        with seeded(0):
            self.body, self.norm = nn.Linear(8, 8), nn.BatchNorm1d(8)
        self.rest, self.kept = rest, []

    def forward(self, x):
        try:
            output = self.rest(self, self.body(x))
        except Exception:
            output = x
        TAILS.append(len(x))
        return output


def whole_passes(model, sizes, calls=None):
    TAILS.clear()
    read = Activations(model, ["body"], calls, None)
    for rows in sizes:
        read(torch.ones(rows, 8))
    return TAILS


def test_only_the_first_pass_on_each_shape_is_whole():
    assert whole_passes(Net(), [4, 4, 3, 4, 3]) == [4, 3]
    assert whole_passes(Net(), [4, 4], calls=-1) == [4, 4]


@pytest.mark.parametrize(
    "rest",
    [
        lambda net, hidden: net.body(hidden),
        lambda net, hidden: net.norm(hidden),
        lambda net, hidden: nn.functional.dropout(hidden),
        lambda net, hidden: net.body(hidden) if random.random() > 1 else hidden,
        lambda net, hidden: setattr(net, "state", hidden),
        lambda net, hidden: net.kept.append(hidden),
    ],
    ids=["called again", "statistics", "dropout", "a random depth", "a state", "a cache"],
)
def test_every_pass_is_whole_if_the_rest_may_matter(rest):
    assert whole_passes(Net(rest), [4, 4, 4]) == [4, 4, 4]


def test_an_audit_gives_the_same_scores_from_fewer_whole_passes(data):
    found = []
    for calls in (None, -1):
        TAILS.clear()
        found.append((phyip.audit(Net(), *data(), "body", calls=calls).scores, len(TAILS)))
    assert found[0][0].equals(found[1][0])
    assert found[0][1] <= found[1][1] - 9  # three batches, for the model and two random draws


@pytest.mark.parametrize("checkpointed", [False, True])
def test_a_fine_tune_gives_the_same_weights(data, checkpointed):
    def forward(model, x):
        return checkpoint(model, x, use_reentrant=False) if checkpointed else model(x)

    model = Net(lambda net, hidden: hidden.exp())
    short, whole = (
        phyip.adapt(model, data()[0], layer="body", steps=5, calls=calls, forward=forward) for calls in (None, -1)
    )
    torch.testing.assert_close(short.state_dict(), whole.state_dict(), rtol=0, atol=0)
