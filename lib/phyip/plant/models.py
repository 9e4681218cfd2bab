"""The world model, an 8 → 32 → 32 → 4 tanh network that predicts the change of state, with its loss and training.

It is plain numpy with hand-written gradients. The parameters may have leading axes, so that many seeds train as one
stack. Activations have shape (..., width, samples).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from phyip.arrays import Array
from phyip.errors import InputError
from phyip.plant import tasks
from phyip.plant.dynamics import HORIZON, Plant, paired, position, radius, require_settings
from phyip.progress import progress

WIDTHS = (8, 32, 32, 4)
PARAMETERS = sum((fan_in + 1) * fan_out for fan_in, fan_out in pairwise(WIDTHS))
SMALLEST_RADIUS = float(np.finfo(float).eps)
ERROR_WEIGHTS = np.array([1.4, 1.4, 0.85, 0.85])
ORIGIN_PENALTY = 1000.0
BATCH = 64
GRADIENT_CLIP = 5.0
LOG_EVERY = 20

Layers = list[tuple[Array, Array]]


def features(states: Array, actions: Array) -> Array:
    """x, y, vx, vy, the two thrusts, |z| and 1/|z|, along a new first axis."""
    r = radius(states)
    columns = [states[..., index] for index in range(4)] + [actions[..., 0], actions[..., 1]]
    return np.array([*columns, r, 1 / np.maximum(r, SMALLEST_RADIUS)], dtype=np.float32)


def unpack(parameters: Array) -> Layers:
    """Views of each layer's weights (..., out, in) and biases (..., out, 1)."""
    layers = []
    start = 0
    for fan_in, fan_out in pairwise(WIDTHS):
        middle = start + fan_in * fan_out
        weights = parameters[..., start:middle].reshape(*parameters.shape[:-1], fan_out, fan_in)
        start = middle + fan_out
        layers.append((weights, parameters[..., middle:start, None]))
    return layers


def initial_parameters(rng: np.random.Generator, output_scale: float) -> Array:
    """Weights of variance 1 / fan-in and zero biases. The last layer is scaled to the size of one step."""
    parameters = np.zeros(PARAMETERS, dtype=np.float32)
    for (weights, _), scale in zip(unpack(parameters), (1, 1, output_scale), strict=True):
        weights[:] = rng.normal(0, scale / np.sqrt(weights.shape[1]), weights.shape)
    return parameters


def forward(layers: Layers, inputs: Array) -> list[Array]:
    """The inputs, both hidden layers, and the predicted change of state."""
    activations = [inputs]
    for depth, (weights, biases) in enumerate(layers, start=1):
        out = weights @ activations[-1]
        out += biases
        if depth < len(layers):
            np.tanh(out, out=out)
        activations.append(out)
    return activations


def backward(layers: Layers, activations: list[Array], slope: Array) -> Array:
    """Backpropagation: the loss's gradient in the parameters, from its gradient `slope` in the network's output."""
    pieces: list[Array] = []
    for depth in reversed(range(len(layers))):
        below = activations[depth]
        in_weights = (slope @ below.swapaxes(-1, -2)).reshape(*slope.shape[:-2], -1)
        in_biases = slope.sum(axis=-1)
        pieces = [in_weights, in_biases, *pieces]
        if depth:
            weights, _ = layers[depth]
            slope = (weights.swapaxes(-1, -2) @ slope) * (1 - below * below)
    return np.concatenate(pieces, axis=-1)


@dataclass(frozen=True, eq=False)
class WorldModel:
    """A step function: `model(states, actions)` gives the predicted next states.

    Attributes:
        parameters: All weights and biases, as one vector.
        mean: Subtracted from the eight features.
        gain: Then multiplies them. A gain of 0 hides a feature.
    """

    parameters: Array
    mean: Array
    gain: Array

    @cached_property
    def layers(self) -> Layers:
        """Each layer's weights and biases."""
        return unpack(self.parameters)

    @cached_property
    def _folded(self) -> list[Array]:
        """One matrix a layer, which acts on the layer's inputs and a row of ones.

        tanh(u) = 1 - 2 / (1 + exp(2u)), and numpy's exp is twice as quick as its tanh. So `__call__` computes only
        1 / (1 + exp(·)). The other constants, the standardisation and the biases are folded into the matrices.
        """
        scales = (self.gain, -2, -2)
        shifts = (-self.gain * self.mean, np.ones(WIDTHS[1]), np.ones(WIDTHS[2]))
        matrices = []
        for (weights, biases), scale, shift, factor in zip(self.layers, scales, shifts, (2, 2, 1), strict=True):
            matrix = np.hstack([weights * scale, biases + weights @ shift[:, None]])
            matrices.append((factor * matrix).astype(np.float32))
        return matrices

    @np.errstate(over="ignore")
    def __call__(self, states: ArrayLike, actions: ArrayLike) -> Array:
        s, a = paired(states, actions)
        *hidden, last = self._folded
        below = np.ones((WIDTHS[0] + 1, s.size // 4), dtype=np.float32)
        below[:-1] = features(s, a).reshape(WIDTHS[0], -1)
        for matrix in hidden:
            above = np.empty((len(matrix) + 1, below.shape[1]), dtype=np.float32)
            above[-1] = 1
            units = above[:-1]
            np.matmul(matrix, below, out=units)
            np.exp(units, out=units)
            units += 1
            np.divide(1, units, out=units)
            below = above
        return s + (last @ below).T.reshape(s.shape)


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How the world model is trained.

    Paper 2 states the widths, the steps, the batch, the gradient clip, the sizes of the data and the error's weights
    on position and velocity. We chose the other defaults before measuring anything.

    Attributes:
        pretrain_steps: Adam steps on random-thrust transitions.
        posttrain_steps: Further steps on task transitions.
        pretrain_rate: The first stage's learning rate, a usual one for Adam.
        posttrain_rate: The second stage's, which is lower, to refine.
        replay: The share of the second stage's batches that come from the first stage's data ("occasional").
        inner_radius: No pretraining transition starts nearer the origin than this, well clear of the danger zone.
        reciprocity_features: Show the model ‖z‖ and 1/‖z‖.
        error_weight: Of the squared error in the state.
        axiom_weight: Of the squared gap of z (1/z) = 1.
        hinge_weight: Of the squared depth of a prediction within `margin` of the horizon.
        margin: How far outside the horizon the hinge begins: one step at unit speed.
        energy_weight: Of the squared error in energy, which moves a few times as fast as the state.
    """

    pretrain_steps: int = 420
    posttrain_steps: int = 560
    pretrain_rate: float = 3e-3
    posttrain_rate: float = 1e-3
    replay: float = 0.2
    inner_radius: float = 0.4
    reciprocity_features: bool = True
    error_weight: float = 1.0
    axiom_weight: float = 1.0
    hinge_weight: float = 1.0
    margin: float = 0.05
    energy_weight: float = 0.1

    def __post_init__(self) -> None:
        require_settings(self, shares=("replay",))
        if not HORIZON < self.inner_radius < tasks.OUTER_RADIUS:
            limits = f"{HORIZON} and {tasks.OUTER_RADIUS}"
            raise InputError(f"inner_radius must lie between {limits}: {self.inner_radius!r}.")


@dataclass(frozen=True, eq=False)
class Training:
    """One seed's model at each stage. Each model is a step function.

    Attributes:
        untrained: With its initial weights.
        pretrained: After the first stage.
        posttrained: After the second.
        curve: Rows of the step count and the one-step MSE on held-out task transitions, every 20 steps.
    """

    untrained: WorldModel
    pretrained: WorldModel
    posttrained: WorldModel
    curve: Array

    @property
    def stages(self) -> dict[str, WorldModel]:
        """The three models, by their names in the book."""
        return {"Untrained": self.untrained, "Pretrained": self.pretrained, "Post-trained": self.posttrained}


@np.errstate(all="ignore")
def axiom_gap(states: Array) -> Array:
    """|z (1/z) - 1|. It is rounding error wherever it is defined."""
    z = position(states)
    return abs(z * (1 / z) - 1)


@np.errstate(all="ignore")
def energy(plant: Plant, states: Array) -> Array:
    """The energy of predicted states, which unlike the plant's own may lie anywhere."""
    kinetic = (states[..., 2] ** 2 + states[..., 3] ** 2) / 2
    return kinetic + plant.potential(np.maximum(radius(states), SMALLEST_RADIUS))


def loss_terms(plant: Plant, predicted: Array, truth: Array, *, margin: float) -> dict[str, tuple[Array, Array]]:
    """For each term, its value on each sample (...) and its gradient in the prediction (..., 4)."""
    r = np.maximum(radius(predicted), SMALLEST_RADIUS)
    outward = predicted * [1, 1, 0, 0] / r[..., None]
    error = predicted - truth
    depth = np.maximum(HORIZON + margin - r, 0)
    mismatch = energy(plant, predicted) - energy(plant, truth)
    energy_slope = predicted * [0, 0, 1, 1] - plant.force(r)[..., None] * outward
    return {
        "error": (error**2 @ ERROR_WEIGHTS / 4, error * (ERROR_WEIGHTS / 2)),
        # The gap is 0 for every z but 0 and the penalty is flat, so this term has no gradient.
        "axiom": (np.where(r > SMALLEST_RADIUS, axiom_gap(predicted) ** 2, ORIGIN_PENALTY), np.zeros_like(error)),
        "hinge": (depth**2, -2 * depth[..., None] * outward),
        "energy": (mismatch**2, 2 * mismatch[..., None] * energy_slope),
    }


def loss_and_gradient(
    plant: Plant, recipe: Recipe, parameters: Array, inputs: Array, states: Array, truth: Array
) -> tuple[Array, Array]:
    """The mean loss on inputs (..., 8, batch) and states (..., batch, 4), and its gradient in the parameters."""
    layers = unpack(parameters)
    activations = forward(layers, inputs)
    predicted = states + activations[-1].swapaxes(-1, -2)
    loss = np.zeros(states.shape[:-1])
    slope = np.zeros(states.shape)
    for name, (value, gradient) in loss_terms(plant, predicted, truth, margin=recipe.margin).items():
        weight = getattr(recipe, f"{name}_weight")
        loss += weight * value
        slope += weight * gradient
    slope = (slope / states.shape[-2]).swapaxes(-1, -2).astype(parameters.dtype, order="C")
    return loss.mean(axis=-1), backward(layers, activations, slope)


class Adam:
    """Adam with its usual constants, after clipping each model's gradient to `GRADIENT_CLIP`."""

    def __init__(self, parameters: Array, rate: float) -> None:
        self.parameters = parameters
        self.rate = float(rate)
        self.count = 0
        self.first = np.zeros_like(parameters)
        self.second = np.zeros_like(parameters)

    def step(self, gradient: Array) -> None:
        """Update the parameters in place."""
        norm = np.linalg.norm(gradient, axis=-1, keepdims=True)
        gradient = gradient * (GRADIENT_CLIP / np.maximum(norm, GRADIENT_CLIP))
        self.count += 1
        self.first += 0.1 * (gradient - self.first)
        self.second += 0.001 * (gradient * gradient - self.second)
        spread = np.sqrt(self.second / (1 - 0.999**self.count)) + 1e-8
        self.parameters -= self.rate / (1 - 0.9**self.count) * self.first / spread


def _training_transitions(plant: Plant, recipe: Recipe, seed: int) -> tasks.Transitions:
    """The random transitions, followed by those of the tasks."""
    rng = tasks.stream(seed, "random")
    random = tasks.random_transitions(plant, rng, tasks.RANDOM_TRANSITIONS, inner_radius=recipe.inner_radius)
    on_task = tasks.task_transitions(plant, tasks.stream(seed, "task"), tasks.TASK_TRANSITIONS)
    return tasks.Transitions(*map(np.vstack, zip(random, on_task, strict=True)))


def _untrained(plant: Plant, recipe: Recipe, transitions: tasks.Transitions, seed: int) -> WorldModel:
    """A model with initial weights, whose inputs are standardised on `transitions`."""
    raw = features(transitions.states, transitions.actions)
    gain = 1 / np.maximum(raw.std(axis=1), 1e-6)
    if not recipe.reciprocity_features:
        gain[6:] = 0
    return WorldModel(initial_parameters(tasks.stream(seed, "weights"), plant.dt), raw.mean(axis=1), gain)


def _join(model: WorldModel, transitions: tasks.Transitions) -> Array:
    """Rows of the model's 8 inputs, the state and the next state, so that one indexing draws a batch."""
    states, actions, next_states = transitions
    inputs = (features(states, actions).T - model.mean) * model.gain
    return np.hstack([inputs, states, next_states])


def _split(rows: Array) -> tuple[Array, Array, Array]:
    """A stack of joined rows as inputs (seeds, 8, batch), states and next states (seeds, batch, 4)."""
    inputs, states, next_states = np.split(np.ascontiguousarray(rows.swapaxes(-1, -2)), [8, 12], axis=1)
    return inputs.astype(np.float32), states.swapaxes(-1, -2), next_states.swapaxes(-1, -2)


def batch_rows(recipe: Recipe, seed: int) -> Array:
    """For every step of both stages, the rows of its batch. Replayed batches are evenly spaced."""
    replays_so_far = np.floor(np.arange(recipe.posttrain_steps + 1) * recipe.replay)
    on_task = np.concatenate([np.zeros(recipe.pretrain_steps, dtype=bool), np.diff(replays_so_far) == 0])
    draws = tasks.stream(seed, "batches").random((len(on_task), BATCH))
    random_rows = draws * tasks.RANDOM_TRANSITIONS
    task_rows = tasks.RANDOM_TRANSITIONS + draws * tasks.TASK_TRANSITIONS
    return np.where(on_task[:, None], task_rows, random_rows).astype(int)


def _optimise(
    plant: Plant, recipe: Recipe, parameters: Array, rows: Array, held_out: Array, batches: Array
) -> tuple[list[Array], dict[int, Array]]:
    """Train a stack of networks in place, on joined `rows` and `batches` of shape (steps, seeds, batch).

    Returns:
        The parameters after each stage, and each seed's held-out MSE by step.
    """
    held_inputs, held_states, held_truth = _split(held_out)
    each_seed = np.arange(len(parameters))[:, None]

    def held_out_mse() -> Array:
        change = forward(unpack(parameters), held_inputs)[-1].swapaxes(-1, -2)
        return ((held_states + change - held_truth) ** 2).mean(axis=(1, 2))

    stages = []
    curve = {0: held_out_mse()}
    done = 0
    for steps, rate in ((recipe.pretrain_steps, recipe.pretrain_rate), (recipe.posttrain_steps, recipe.posttrain_rate)):
        adam = Adam(parameters, rate)
        for batch in progress(batches[done : done + steps], "training the plant's model"):
            _, gradient = loss_and_gradient(plant, recipe, parameters, *_split(rows[each_seed, batch]))
            adam.step(gradient)
            done += 1
            if done % LOG_EVERY == 0:
                curve[done] = held_out_mse()
        stages.append(parameters.copy())
    if not np.isfinite(parameters).all():
        raise InputError("Training diverged. Lower the learning rates, or the plant's dt.")
    return stages, curve


def train_many(plant: Plant, recipe: Recipe, seeds: Sequence[int]) -> list[Training]:
    """`train` for each seed, with all the networks updated as one stack."""
    models, rows, held_out = [], [], []
    for seed in seeds:
        transitions = _training_transitions(plant, recipe, seed)
        model = _untrained(plant, recipe, transitions, seed)
        models.append(model)
        rows.append(_join(model, transitions))
        held_out.append(_join(model, tasks.held_out(plant, seed)))
    parameters = np.stack([model.parameters for model in models])
    batches = np.stack([batch_rows(recipe, seed) for seed in seeds], axis=1)
    stages, curve = _optimise(plant, recipe, parameters, np.stack(rows), np.stack(held_out), batches)
    trainings = []
    for index, model in enumerate(models):
        pretrained, posttrained = (WorldModel(stage[index], model.mean, model.gain) for stage in stages)
        own_curve = np.array([(step, mse[index]) for step, mse in curve.items()])
        trainings.append(Training(model, pretrained, posttrained, own_curve))
    return trainings


def train(*, plant: Plant | None = None, recipe: Recipe | None = None, seed: int = 0) -> Training:
    """Collect data from the plant, pretrain the 1,476-parameter world model, and post-train it.

    Args:
        plant: `Plant()` if not given.
        recipe: `Recipe()` if not given.
        seed: Seeds the data, the initial weights and the batches.

    Returns:
        An object with the step functions `untrained`, `pretrained` and `posttrained`, and `curve`,
        whose rows hold the step count and the held-out one-step MSE.
    """
    return train_many(plant or Plant(), recipe or Recipe(), [seed])[0]
