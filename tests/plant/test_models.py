from dataclasses import replace

import numpy as np
import pytest
import torch

from phyip import InputError
from phyip.plant import Plant, Recipe, tasks, train
from phyip.plant.dynamics import pack, radius
from phyip.plant.models import (
    ORIGIN_PENALTY,
    PARAMETERS,
    Adam,
    batch_rows,
    features,
    loss_and_gradient,
    loss_terms,
    train_many,
)
from phyip.plant.tasks import polar
from phyip.plant.torch_copy import TorchStep, torch_features

TERMS = ("error", "axiom", "hinge", "energy")
SHORT = Recipe(pretrain_steps=20, posttrain_steps=20)


def torch_terms(parameters, inputs, states, truth):
    w1, b1, w2, b2, w3, b3 = parameters.split([256, 32, 1024, 32, 128, 4])
    hidden = torch.tanh(torch.tanh(inputs.T @ w1.view(32, 8).T + b1) @ w2.view(32, 32).T + b2)
    predicted = states + hidden @ w3.view(4, 32).T + b3

    def energy(s):
        r = s[:, :2].norm(dim=1)
        return s[:, 2:].square().sum(1) / 2 + 2 * (r - 1) ** 2 + 0.05 * (r + 1 / r - 2)

    z, squared = torch.complex(predicted[:, 0], predicted[:, 1]), (predicted - truth).square()
    return {
        "error": (1.4 * squared[:, :2].mean() + 0.85 * squared[:, 2:].mean()) / 2,
        "axiom": (z * (1 / z) - 1).abs().square().mean(),
        "hinge": torch.relu(0.12 - z.abs()).square().mean(),
        "energy": (energy(predicted) - energy(truth)).square().mean(),
    }


@pytest.mark.parametrize("weights", [*np.eye(4), (0.5, 2, 3, 0.1)])
def test_loss_and_gradient_match_autograd(weights, rng):
    parameters, inputs = rng.normal(0, 0.05, PARAMETERS), rng.normal(size=(8, 64))
    states, truth = (pack(polar(rng, (0.05, 0.3), 64), polar(rng, (0, 1), 64)) for _ in range(2))
    recipe = Recipe(**{f"{name}_weight": weight for name, weight in zip(TERMS, weights, strict=True)})
    loss, gradient = loss_and_gradient(Plant(), recipe, parameters, inputs, states, truth)

    leaf = torch.tensor(parameters, requires_grad=True)
    terms = torch_terms(leaf, *map(torch.tensor, (inputs, states, truth)))
    assert terms["hinge"] > 1e-5
    expected = sum(weight * terms[name] for name, weight in zip(TERMS, weights, strict=True))
    expected.backward()
    assert loss == pytest.approx(expected.item(), abs=1e-14)
    np.testing.assert_allclose(gradient, leaf.grad, rtol=1e-9, atol=1e-14)


def test_a_prediction_at_the_origin_is_penalised_and_stays_finite():
    terms = loss_terms(Plant(), np.zeros((1, 4)), np.ones((1, 4)), margin=0.05)
    assert terms["axiom"][0] == ORIGIN_PENALTY
    assert all(np.isfinite(part).all() for term in terms.values() for part in term)


def test_adam_with_clipping_matches_torch(rng):
    ours = rng.normal(size=10)
    theirs = torch.tensor(ours, requires_grad=True)
    adam, reference = Adam(ours, 0.01), torch.optim.Adam([theirs], lr=0.01)
    for scale in (0.1, 50, 1, 10):
        gradient = scale * rng.normal(size=10)
        adam.step(gradient)
        theirs.grad = torch.tensor(gradient)
        torch.nn.utils.clip_grad_norm_([theirs], 5)
        reference.step()
    np.testing.assert_allclose(ours, theirs.detach(), atol=1e-8)


@pytest.mark.parametrize(("shown", "count"), [(True, 1476), (False, 1476 - 64)])
def test_the_model_matches_a_torch_network_with_its_weights(shown, count, rng):
    model = train(recipe=replace(SHORT, reciprocity_features=shown)).posttrained
    states, actions = pack(polar(rng, (0.001, 3), 500), polar(rng, (0, 3), 500)), rng.normal(size=(500, 2))
    network = TorchStep(model)
    assert sum(parameter.numel() for parameter in network.parameters()) == count
    expected = states + network(torch_features(states, actions)).detach().numpy()
    np.testing.assert_allclose(model(states, actions), expected, atol=1e-5)
    grid = model(states.reshape(50, 10, 4), actions.reshape(50, 10, 2))
    np.testing.assert_allclose(grid.reshape(-1, 4), expected, atol=1e-5)


def test_the_features_are_the_state_the_thrust_the_radius_and_its_reciprocal():
    np.testing.assert_allclose(features(np.array([3, 4, 1, 2]), np.array([7, 8])), [3, 4, 1, 2, 7, 8, 5, 0.2])


def test_training_lowers_the_error_and_the_curve_logs_each_stage(training):
    states, actions, truth = tasks.held_out(Plant(), 1)
    stages = (training.untrained, training.pretrained, training.posttrained)
    errors = [((model(states, actions) - truth) ** 2).mean() for model in stages]
    assert training.curve[:, 0].tolist() == list(range(0, 981, 20))
    np.testing.assert_allclose(training.curve[[0, 21, 49], 1], errors, rtol=1e-3)
    assert errors[2] < ((states - truth) ** 2).mean() / 3


def test_a_seed_gives_the_same_model_alone_and_in_a_stack():
    other, stacked = train_many(Plant(), SHORT, [4, 5])
    assert np.array_equal(train(recipe=SHORT, seed=5).posttrained.parameters, stacked.posttrained.parameters)
    assert not np.allclose(other.posttrained.parameters, stacked.posttrained.parameters)


@pytest.mark.parametrize("replay", [0, 0.2, 1])
def test_the_replay_share_sets_where_batches_come_from(replay):
    on_task = batch_rows(Recipe(replay=replay), 0) >= tasks.RANDOM_TRANSITIONS
    assert on_task.shape == (980, 64)
    assert not on_task[:420].any()
    assert on_task[420:].mean() == pytest.approx(1 - replay)


def test_transitions_are_true_steps_and_the_held_out_ones_are_new():
    plant = Plant()
    random = tasks.random_transitions(plant, tasks.stream(0, "random"), 3200, inner_radius=0.4)
    task, held = tasks.task_transitions(plant, tasks.stream(0, "task"), 3600), tasks.held_out(plant, 0)
    for (states, actions, after), count in ((random, 3200), (task, 3600), (held, 900)):
        assert len(states) == count
        assert radius(actions).max() <= plant.max_thrust + 1e-12
        np.testing.assert_allclose(plant.step(states, actions)[0], after, atol=1e-12)
    assert radius(random.states).min() >= 0.4 > 0.22 > radius(task.states).min()
    assert not np.isin(held.states[:, 0], task.states[:, 0]).any()


@pytest.mark.parametrize(
    ("name", "value"), [("replay", 1.5), ("pretrain_steps", 2.5), ("inner_radius", 0), ("reciprocity_features", "no")]
)
def test_illegal_recipes_are_errors(name, value):
    with pytest.raises(InputError, match=name):
        Recipe(**{name: value})


def test_a_bad_seed_and_an_unstable_plant_are_errors():
    with pytest.raises(InputError, match="seed"):
        train(seed=-1)
    with pytest.raises(InputError, match="Lower dt"):
        train(plant=Plant(dt=2))
