import pytest
import torch
from torch import nn

from phyip import InputError, adapt
from phyip.training import seeded

with seeded(0):
    MODEL = nn.Sequential(nn.Linear(3, 8), nn.Dropout(0.2), nn.Tanh())
    INPUTS = torch.randn(16, 3)
TRAIN = [(INPUTS, INPUTS[:, 0] ** 2)]


def test_watching_sees_every_step_and_changes_none():
    seen = {}
    watched = adapt(
        MODEL, TRAIN, layer="2", steps=5, watch=lambda done, copy: seen.update({done: copy.predict(INPUTS)})
    )
    alone = adapt(MODEL, TRAIN, layer="2", steps=5).predict(INPUTS)
    assert list(seen) == [0, 1, 2, 3, 4, 5]
    assert (seen[0] != alone).all()
    assert (seen[5] == alone).all()
    assert (watched.predict(INPUTS) == alone).all()


def test_a_stored_fine_tune_cannot_be_watched():
    with pytest.raises(InputError, match="Leave store=True out"):
        adapt(MODEL, TRAIN, layer="2", store=True, watch=print)
