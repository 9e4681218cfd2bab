from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch

from phyip import InputError
from phyip.archive import load_tensors
from phyip.files import plain
from phyip.orbits import backbones, small
from phyip.orbits.simulation import BROAD, EXPONENTS
from phyip.orbits.task import seen, with_long_step
from phyip.orbits.transformer import ENCODINGS, Architecture, OrbitTransformer
from phyip.runs.settings import Settings

LAPTOP = Settings(device="cpu")


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_the_future_does_not_reach_the_past(encoding):
    model, x = backbones.untrained(Architecture(encoding), 0), seen(BROAD.sample(3, seed=0))
    moved = torch.cat([x[:, :10], x[:, 10:] + 0.5], 1)
    torch.testing.assert_close(model(moved)[:, :10], model(x)[:, :10])
    assert not torch.allclose(model(moved)[:, 10], model(x)[:, 10])


def test_the_continuous_head_is_residual():
    model, x = backbones.untrained(Architecture("continuous"), 0).requires_grad_(False), seen(BROAD.sample(3, seed=0))
    model.output_head.weight.zero_(), model.output_head.bias.zero_()
    assert torch.equal(model.forecast(x), x)
    assert torch.equal(model.rollout(x, 5)[:, -1], x[:, -1])


def test_a_certain_token_decodes_to_within_half_a_bin():
    model, x = OrbitTransformer(Architecture("tokens", bins=100, extent=5.0)), seen(BROAD.sample(9, seed=0))
    model.forward = lambda position: 50.0 * torch.nn.functional.one_hot(model.tokenise(position), 100).flatten(-2)
    assert 0.045 < (model.forecast(x) - x).abs().max() <= 0.0501
    assert model.tokenise(torch.tensor([-9.0, 9.0])).tolist() == [0, 99]


def test_too_long_a_trajectory_is_refused():
    with pytest.raises(InputError, match="1 to 24 times"):
        OrbitTransformer(Architecture("continuous"))(torch.zeros(1, 25, 2))


@pytest.mark.parametrize("seed", backbones.SEEDS)
@pytest.mark.parametrize(("encoding", "velocity", "factor"), [("continuous", 1, 30), ("tokens", 0, 10)])
def test_the_shipped_models_beat_their_baselines(encoding, velocity, factor, seed):
    x = torch.tensor(BROAD.sample(1000, seed=(99, seed)).position, dtype=torch.float32)
    with torch.no_grad():
        forecast = backbones.pretrained(encoding, seed).forecast(x[:, :-1])[:, 1:]
    baseline = x[:, 1:-1] + velocity * (x[:, 1:-1] - x[:, :-2])
    assert factor * (forecast - x[:, 2:]).square().mean() < (baseline - x[:, 2:]).square().mean()


def test_every_laptop_recipe_is_shipped_and_nothing_else():
    recipes = [small._recipe(LAPTOP, context, 0, 0.0, seed) for context, seed in product((2, 6, 24), backbones.SEEDS)]
    recipes += [small._recipe(LAPTOP, context, 0, 0.1, seed) for context, seed in product((2, 24), range(9))]
    recipes += [small._step_recipe(LAPTOP, exponent, seed) for exponent, seed in product(EXPONENTS, backbones.SEEDS)]
    expected = {recipe.pretraining(LAPTOP).file_name() for recipe in recipes}
    for recipe in [*backbones.recipes(LAPTOP), *backbones.recipes(with_long_step(LAPTOP))]:
        run = recipe.pretraining(LAPTOP)
        about = load_tensors(backbones.SHIPPED / run.file_name())[1]
        assert about["recipe"] == plain(recipe)
        assert len(about["log"]) == recipe.schedule.steps // 50
        expected.add(run.file_name())
    assert {path.name for path in backbones.SHIPPED.iterdir()} == expected


def test_another_recipe_is_trained_and_never_taken_from_the_shipped(capsys):
    recipe = backbones.recipe(LAPTOP, "continuous")
    short = replace(recipe, schedule=replace(recipe.schedule, steps=2))
    model, log = backbones.load(short, LAPTOP)
    assert len(log) == 1
    assert "pretraining" in capsys.readouterr().err
    again, _ = backbones.load(short, LAPTOP)
    assert not capsys.readouterr().err
    np.testing.assert_array_equal(again.output_head.weight.detach(), model.output_head.weight.detach())
