import numpy as np
import pytest
import torch

import phyip
from phyip.calibration import DEVELOPMENT, HELD_OUT, KINDS, plant, with_side_branch, world
from phyip.calibration.networks import Convolution


@pytest.mark.parametrize("index", range(3))
def test_each_kind_holds_what_its_name_says(index):
    """The model's own output, not a probe, shows what was planted."""

    def agreement(kind):
        case = plant(kind, index, seed=500)
        [(x, y)] = case.test
        return abs(phyip.score(case.model(x), y, vector=False)["pearson"].value)

    quantity, other, _, linear, noise = map(agreement, KINDS)
    assert min(quantity, linear) > 0.85
    assert max(other, noise) < 0.25


def test_the_convolution_that_trains_is_the_one_that_is_audited():
    model, x = Convolution(3, 8, 2, torch.nn.Tanh).double(), torch.randn(5, 4, 3).double()
    torch.testing.assert_close(model.train()(x), model.eval()(x))


@pytest.mark.parametrize("index", [1, 4, 7, 10, 13, 16])
def test_each_design_learns_its_own_law_and_no_near_miss(index):
    """The model's own output shows it."""
    case = world("stiff spring", index, seed=500)
    x = case.states[1]
    stated = case.implied(x, case.model(x)).detach()
    own, *misses = (
        1 - phyip.score(stated, law(x), vector=False)["r2"].value
        for law in (case.law(), case.law(1), case.law(terms=3), case.correlated)
    )
    assert own < 0.005
    assert min(misses) > 5 * own


@pytest.mark.parametrize("family", [*DEVELOPMENT, *HELD_OUT])
def test_a_rival_is_further_away_the_more_its_knob_is_moved(family):
    case = world(family, 0, seed=500, steps=0)
    distances = [case.distance(case.law(steps)) for steps in (0.01, 0.1, 1)]
    assert distances[1] == pytest.approx(10 * distances[0], rel=0.15)
    assert 0.04 < distances[2] < 0.6


def test_a_side_branch_leaves_the_output_as_it_was():
    base = world("stiff spring", 0, seed=500, steps=5)
    case, x = with_side_branch(base, base.unmet, 0, steps=5), base.states[1]
    np.testing.assert_allclose(case.model(x).detach(), base.model(x).detach(), atol=1e-6)
