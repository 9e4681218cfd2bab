"""Both training stages: on random thrusts, then on the tasks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phyip.arrays import Array
from phyip.errors import InputError
from phyip.plant.models.loss import loss_terms
from phyip.plant.models.network import WorldModel, backward, features, forward, initial_parameters, unpack
from phyip.plant.system import data
from phyip.plant.system.checks import require_settings
from phyip.plant.system.dynamics import HORIZON, Plant
from phyip.progress import progress

BATCH, GRADIENT_CLIP, LOG_EVERY = 64, 5.0, 20
STAGES = {"Untrained": "untrained", "Pretrained": "pretrained", "Post-trained": "posttrained"}


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How the world model is trained.

    Attributes:
        pretrain_steps: Adam steps on random-thrust transitions.
        posttrain_steps: Further steps on task transitions.
        pretrain_rate: The first stage's learning rate.
        posttrain_rate: The second stage's.
        replay: The share of the second stage's batches that come from the first stage's data.
        inner_radius: No pretraining transition starts nearer the origin than this.
        reciprocity_features: Show the model ‖z‖ and 1/‖z‖.
        error_weight: Of the squared error in the state.
        axiom_weight: Of the squared gap of z (1/z) = 1.
        hinge_weight: Of the squared depth of a prediction within `margin` of the horizon.
        margin: How far outside the horizon the hinge begins.
        energy_weight: Of the squared error in energy.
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
        if not HORIZON < self.inner_radius < data.OUTER_RADIUS:
            raise InputError(f"inner_radius must lie between {HORIZON} and {data.OUTER_RADIUS}: {self.inner_radius!r}.")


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
        return {name: getattr(self, stage) for name, stage in STAGES.items()}


def loss_and_gradient(
    plant: Plant, recipe: Recipe, parameters: Array, inputs: Array, states: Array, truth: Array
) -> tuple[Array, Array]:
    """The mean loss on inputs (..., 8, batch) and states (..., batch, 4), and its gradient in the parameters."""
    layers = unpack(parameters)
    activations = forward(layers, inputs)
    terms = loss_terms(plant, states + activations[-1].swapaxes(-1, -2), truth, margin=recipe.margin)
    weights = {name: getattr(recipe, f"{name}_weight") for name in terms}
    loss, slope = (np.asarray(sum(weights[name] * term[part] for name, term in terms.items())) for part in (0, 1))
    slope = (slope / states.shape[-2]).swapaxes(-1, -2).astype(parameters.dtype, order="C")
    return loss.mean(axis=-1), backward(layers, activations, slope)


class Adam:
    """Adam with its usual constants, after clipping each model's gradient to `GRADIENT_CLIP`."""

    def __init__(self, parameters: Array, rate: float) -> None:
        self.parameters, self.rate, self.count = parameters, float(rate), 0
        self.first, self.second = np.zeros_like(parameters), np.zeros_like(parameters)

    def step(self, gradient: Array) -> None:
        """Update the parameters in place."""
        norm = np.linalg.norm(gradient, axis=-1, keepdims=True)
        gradient = gradient * (GRADIENT_CLIP / np.maximum(norm, GRADIENT_CLIP))
        self.count += 1
        self.first += 0.1 * (gradient - self.first)
        self.second += 0.001 * (gradient * gradient - self.second)
        spread = np.sqrt(self.second / (1 - 0.999**self.count)) + 1e-8
        self.parameters -= self.rate / (1 - 0.9**self.count) * self.first / spread


def _prepare(plant: Plant, recipe: Recipe, seed: int) -> tuple[WorldModel, Array, Array]:
    """The untrained model, and rows of inputs, state and next state: to train on (random ones first), and held out."""
    random = data.random_transitions(
        plant, data.stream(seed, "random"), data.RANDOM_TRANSITIONS, inner_radius=recipe.inner_radius
    )
    task = data.task_transitions(plant, data.stream(seed, "task"), data.TASK_TRANSITIONS)
    mixture = data.Transitions(*map(np.vstack, zip(random, task, strict=True)))
    raw = features(mixture.states, mixture.actions)
    gain = 1 / np.maximum(raw.std(axis=1), 1e-6)
    gain[6:] *= recipe.reciprocity_features
    model = WorldModel(initial_parameters(data.stream(seed, "weights"), plant.dt), raw.mean(axis=1), gain)
    rows, held = (np.hstack([model.inputs(s, a).T, s, after]) for s, a, after in (mixture, data.held_out(plant, seed)))
    return model, rows, held


def _split(rows: Array) -> tuple[Array, Array, Array]:
    columns = np.ascontiguousarray(rows.swapaxes(-1, -2))
    return columns[:, :8].astype(np.float32), columns[:, 8:12].swapaxes(-1, -2), columns[:, 12:].swapaxes(-1, -2)


def batch_rows(recipe: Recipe, seed: int) -> Array:
    """For every step of both stages, the rows of its batch. Replayed batches are evenly spaced."""
    replayed = np.diff(np.floor(np.arange(recipe.posttrain_steps + 1) * recipe.replay)) > 0
    on_task = np.concatenate([np.zeros(recipe.pretrain_steps, dtype=bool), ~replayed])[:, None]
    draws = data.stream(seed, "batches").random((len(on_task), BATCH))
    rows = np.where(on_task, data.RANDOM_TRANSITIONS + draws * data.TASK_TRANSITIONS, draws * data.RANDOM_TRANSITIONS)
    return rows.astype(int)


def train_many(plant: Plant, recipe: Recipe, seeds: Sequence[int]) -> list[Training]:
    """`train` for each seed, with all the networks updated as one stack."""
    models, tables, held_tables = zip(*(_prepare(plant, recipe, seed) for seed in seeds), strict=True)
    rows, (held_inputs, held_states, held_truth) = np.stack(tables), _split(np.stack(held_tables))
    batches = np.stack([batch_rows(recipe, seed) for seed in seeds], axis=1)
    parameters, owners = np.stack([model.parameters for model in models]), np.arange(len(seeds))[:, None]

    def held_out_mse() -> Array:
        change = forward(unpack(parameters), held_inputs)[-1].swapaxes(-1, -2)
        return ((held_states + change - held_truth) ** 2).mean(axis=(1, 2))

    stages, curve, done = [parameters.copy()], {0: held_out_mse()}, 0
    for steps, rate in ((recipe.pretrain_steps, recipe.pretrain_rate), (recipe.posttrain_steps, recipe.posttrain_rate)):
        adam = Adam(parameters, rate)
        for batch in progress(batches[done : done + steps], "training the plant's model"):
            adam.step(loss_and_gradient(plant, recipe, parameters, *_split(rows[owners, batch]))[1])
            done += 1
            if done % LOG_EVERY == 0:
                curve[done] = held_out_mse()
        stages.append(parameters.copy())
    if not np.isfinite(parameters).all():
        raise InputError("Training diverged. Lower the learning rates, or the plant's dt.")

    def result(index: int, model: WorldModel) -> Training:
        untrained, pretrained, posttrained = (WorldModel(stage[index], model.mean, model.gain) for stage in stages)
        return Training(untrained, pretrained, posttrained, np.array([(at, mse[index]) for at, mse in curve.items()]))

    return [result(index, model) for index, model in enumerate(models)]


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
