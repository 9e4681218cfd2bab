import numpy as np
import pytest
import torch
from scipy.spatial.distance import pdist
from sklearn.metrics import r2_score
from torch import nn

import phyip
from phyip.adaptation import extrapolation


class Sees(nn.Module):
    """A model that is given only some components of the state."""

    def __init__(self, count):
        super().__init__()
        self.count, self.hidden = count, nn.Linear(count, 8)

    def forward(self, x):
        return self.hidden(x[..., : self.count])


def data(shape=(60,)):
    torch.manual_seed(0)
    return [[(x, 5 + x * torch.tensor([1.0, 100.0, 0.01]))] for x in torch.randn(2, *shape, 3)]


@pytest.mark.parametrize("shape", [(60,), (30, 4)])
def test_a_model_with_the_whole_state_aligns_and_one_that_lacks_a_part_does_not(shape):
    options = {"layer": "hidden", "tasks": 3, "steps": 60, "learning_rate": 0.05}
    splits, whole = data(shape), Sees(3)
    before = whole.hidden.weight.clone()
    found = phyip.inductive_bias(whole, *splits, **options)
    assert all(alignment.low > 0.9 for alignment in found.alignment.values())
    np.testing.assert_allclose(found.curve["predicted"], found.curve["true"], atol=0.25)
    assert torch.equal(whole.hidden.weight, before)
    blind = phyip.inductive_bias(Sees(1), *splits, methods=["full", "probe"], **options)
    assert all(alignment.value < 0.7 for alignment in blind.alignment.values())


def test_masked_states_are_never_read():
    [(x, state)], test = data((30, 4))
    model, mask = Sees(3), torch.rand(30, 4) < 0.5
    options = {"methods": ["full", "probe"]}
    found = [
        phyip.inductive_bias(
            model, [phyip.Batch(x, each, mask)], test, layer="hidden", tasks=1, steps=5, **options
        ).alignment
        for each in (state, state.where(mask[..., None], 1e3))
    ]
    assert found[0] == found[1]


def test_alignment_is_the_r2_of_the_mean_distances():
    rng = np.random.default_rng(0)
    true = rng.normal(size=(40, 5))
    predicted = true + 0.5 * rng.normal(size=true.shape)
    found = extrapolation._alignment(*map(extrapolation._gaps, (true, predicted)), 40, 0)
    assert found.value == pytest.approx(r2_score(pdist(true, "cityblock"), pdist(predicted, "cityblock")))
    assert found.low < found.value < found.high


def test_the_interval_covers_the_choice_of_tasks():
    true = np.random.default_rng(0).normal(size=(100, 4))
    one_failed = true * [1, 1, 1, 0]
    found = extrapolation._alignment(*map(extrapolation._gaps, (true, one_failed)), 100, 0)
    assert found.low < 0
    assert found.high == pytest.approx(1)


def test_by_default_the_rate_suits_the_model_and_an_unfinished_fine_tune_says_so():
    splits, options = data(), {"layer": "hidden", "methods": "full", "tasks": 2, "steps": 50}
    found = phyip.inductive_bias(Sees(3), *splits, **options)
    assert found.alignment["full"].low > 0.95
    assert "cannot tell" not in repr(found)
    timid = phyip.inductive_bias(Sees(3), *splits, learning_rate=1e-3, **options)
    assert timid.alignment["full"].value < 0.5
    assert "cannot tell" in repr(timid)


def test_bad_input_names_its_remedy():
    [(x, state)], test = data()
    cases = {
        "last axis": ([(x, state[:, 0])], test, {}),
        "constant": ([(x, state * torch.tensor([1, 1, 0]))], test, {}),
        "at least 10": ([(x, state)], [(x[:4], state[:4])], {}),
        "Unknown method": ([(x, state)], test, {"methods": "lora"}),
        "choose a rate": ([(x[:3], state[:3])], test, {}),
        "tasks": ([(x, state)], test, {"tasks": 0}),
    }
    for message, (train, unseen, options) in cases.items():
        with pytest.raises(phyip.InputError, match=message):
            phyip.inductive_bias(Sees(3), train, unseen, layer="hidden", **options)
