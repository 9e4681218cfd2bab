import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from phyip.orbits import backbones
from phyip.orbits.backbones import StreamRecipe
from phyip.orbits.simulation import Elements, G
from phyip.orbits.stream import StreamArchitecture, System, Systems, sequences
from phyip.runs.settings import Settings
from phyip.training import Schedule, train

TINY = StreamRecipe(StreamArchitecture(blocks=2, width=16, heads=2, context=49, bins=50), Schedule(100, 1e-2), 6, 0)


def test_systems_follow_the_published_distributions():
    systems = [Systems().draw((0, index)) for index in range(4000)]
    np.testing.assert_allclose(np.bincount([len(s.planet_masses) for s in systems]), [0] + [400] * 10, atol=60)
    stars = np.quantile([s.star_mass for s in systems], [0, 0.05, 0.5, 0.95])
    np.testing.assert_allclose(stars, [0.1, 0.49, 0.95, 1.58], atol=0.03)
    _, size, eccentricity, *_ = np.concatenate([s.elements.arrays() for s in systems], 1)
    np.testing.assert_allclose(np.quantile(size, [0, 0.5, 1]), [0.3, 16.15, 32], rtol=0.03)
    assert eccentricity.mean() == pytest.approx(0.867 / (0.867 + 3.03), rel=0.03)
    masses = np.concatenate([s.planet_masses for s in systems])
    assert (masses.min(), masses.max()) == (1e-9, 1e-3)
    steps, counts = np.unique([s.step for s in systems], return_counts=True)
    assert (*steps, counts[0] / 4000) == pytest.approx((0.0189, 0.486, 0.5), rel=0.05)
    assert np.std([s.centre for s in systems]) == pytest.approx(1, rel=0.03)


@pytest.mark.parametrize(("step", "token"), [(0.0189, 7000), (0.486, 7001)])
def test_a_sequence_is_its_step_and_then_the_planets_and_the_star_at_each_time(step, token):
    system = System(Elements(G, np.array([1.0, 60.0]), 0.0), 1.0, np.full(2, 1e-3), np.array([0.31, -2.02]), step)
    [tokens] = sequences([system], 999, 7000, 50.0)
    assert tokens.shape == (999, 2)
    assert tokens[0].tolist() == [token, token]
    decoded, angle = (tokens + 0.5) / 70 - 50, 2 * np.pi * step * np.arange(333)
    circle = np.stack([np.cos(angle), np.sin(angle)], 1)
    assert np.abs(decoded[1::3] - system.centre - circle).max() <= 1 / 140 + 1e-9
    assert tokens[2, 0] == 6999
    assert np.abs(decoded[3::3] - system.centre).max() <= 1 / 140


def test_a_lone_planet_and_its_star_circle_their_centre_of_mass():
    system = replace(Systems(planets=(1, 1)).draw(0), planet_masses=np.array([1e-3]))
    planet, star = system.positions(200).reshape(-1, 2, 2).swapaxes(0, 1) - system.centre
    np.testing.assert_allclose(1e-3 * planet, -system.star_mass * star, atol=1e-12)


def test_a_batch_depends_on_the_step_alone_and_splits_among_processes(monkeypatch):
    whole, other = TINY.tokens(7), TINY.tokens(3)
    assert torch.equal(TINY.tokens(7), whole)
    assert len(torch.cat([whole, other, replace(TINY, seed=1).tokens(7)]).unique(dim=0)) == 3 * TINY.batch
    monkeypatch.setattr(backbones, "share", lambda rows: slice(1, rows, 2))
    assert torch.equal(TINY.tokens(7), whole[1::2])


@pytest.mark.parametrize("recipe", [TINY, backbones.recipe(Settings("smoke"), "continuous")])
def test_the_losses_of_two_processes_average_to_that_of_one(recipe, monkeypatch):
    loss_at, halves = recipe.losses(backbones.untrained(recipe.architecture, 0)), []
    whole = loss_at(5).item()
    for rank in (0, 1):
        monkeypatch.setattr(backbones, "share", lambda rows, rank=rank: slice(rank, rows, 2))
        halves.append(loss_at(5).item())
    assert halves[0] != halves[1]
    assert np.mean(halves) == pytest.approx(whole)


def test_the_loss_is_the_mean_surprise_at_the_next_token():
    model, tokens = backbones.untrained(TINY.architecture, 0), TINY.tokens(0)
    surprise = -model.logits(tokens[:, :-1]).log_softmax(-1).gather(-1, tokens[:, 1:, :, None])
    torch.testing.assert_close(model.stream_loss(tokens), surprise.mean())


def test_the_paper_profile_pretrains_in_pieces_and_in_bfloat16(paper):
    run = backbones.recipe(paper, "tokens").pretraining(paper)
    assert (run.micro_batches, run.mixed_precision) == (16, True)


def test_pretraining_on_the_stream_learns_and_is_kept(capsys):
    settings = Settings("smoke", device="cpu")
    model, log = backbones.load(TINY, settings)
    assert log[-1] < log[0] < math.log(53)
    capsys.readouterr()
    assert torch.equal(backbones.load(TINY, settings)[0].output_head.weight, model.output_head.weight)
    assert not capsys.readouterr().err


def test_the_papers_model_takes_a_step_on_its_stream(paper):
    recipe = backbones.recipe(paper, "tokens")
    assert (recipe.batch, recipe.schedule.steps) == (512, 600_000)
    recipe = replace(recipe, batch=1, schedule=replace(recipe.schedule, steps=1))
    model = backbones.untrained(recipe.architecture, 0)
    assert sum(p.numel() for p in model.parameters()) == 108_530_870
    assert recipe.tokens(0).shape == (1, 1000, 2)
    before = [p.detach().flatten()[:100].clone() for p in model.parameters()]
    [loss] = train(model, recipe.losses(model), recipe.schedule)
    assert loss == pytest.approx(math.log(7003), rel=0.1)
    assert not any(torch.equal(old, new.flatten()[:100]) for old, new in zip(before, model.parameters(), strict=True))
