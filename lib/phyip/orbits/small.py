"""Planets around a star of one mass, where two positions are the whole state: small models, and orbits for them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn import functional

from phyip.arrays import Array, to_numpy
from phyip.errors import InputError
from phyip.orbits.backbones import SHIPPED, OnePlanetRecipe, fresh_batches, load
from phyip.orbits.simulation import G, Orbits, Population, gravity
from phyip.orbits.task import STREAMS, seen
from phyip.orbits.transformer import Architecture, OrbitTransformer
from phyip.probing.batches import Batch
from phyip.runs.settings import Settings
from phyip.runs.training import Pretraining
from phyip.training import Schedule, seeded

ONE_STAR = Population(star_mass=(1.0, 1.0), size=(1.0, 2.0), eccentricity=(0.0, 0.4))
ONE_STAR_STEP = 0.064  # years, or 0.4 in units where GM is 1
EXTENT = 3.0  # AU: the bins of a small transformer span this much on either side of the star
POSITIONS_A_STEP = 512  # in one batch of pretraining
WINDOWS_A_BATCH = 500
WIDTHS = (64, 64, 64)  # of the perceptron's layers


@dataclass(frozen=True)
class NoisyRecipe(OnePlanetRecipe):
    """Pretraining with Gaussian noise on the positions that the model reads, and none on those that it forecasts."""

    noise: float = 0.0

    def pretraining(self, settings: Settings) -> Pretraining:
        return Pretraining(f"small-{self.seed}", self, self.schedule, self.seed, half_precision=True)

    def losses(self, model: OrbitTransformer) -> Callable[[int], Tensor]:
        batch = fresh_batches(self.population, self.batch, self.architecture.context + 1, self.step, self.seed)
        return lambda step: model.loss(batch(step).to(model.device), self.noise)


def _recipe(settings: Settings, context: int, bins: int, noise: float, seed: int) -> NoisyRecipe:
    if not 2 <= context <= POSITIONS_A_STEP or bins < 0 or noise < 0:
        raise InputError(
            f"Give a context of 2 to {POSITIONS_A_STEP}, and bins and noise of at least 0, not {context, bins, noise}."
        )
    encoding = "tokens" if bins else "continuous"
    sizes = Architecture(
        encoding, blocks=2, width=32, heads=2, context=context, bins=bins, extent=EXTENT, displacement_scale=0.3
    )
    schedule = Schedule(settings.pick(smoke=5, laptop=2000, paper=30_000), 1e-2)
    return NoisyRecipe(sizes, schedule, POSITIONS_A_STEP // context, seed, ONE_STAR, ONE_STAR_STEP, noise=float(noise))


def small_transformer(settings: Settings, context: int, bins: int, noise: float, seed: int) -> OrbitTransformer:
    """Two blocks of width 32, pretrained on `ONE_STAR`. With 0 bins it reads real numbers.

    Those of chapter 13 are shipped, and any other is trained.
    """
    return load(_recipe(settings, context, bins, noise, seed), settings)[0]


class StepNetwork(nn.Module):
    """A perceptron that reads the last two positions, and forecasts how far the next departs from a straight line.

    It is told no law and no force. Like the transformers, it takes (trajectories, times, 2) and answers at each time.
    """

    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.blocks = nn.Sequential()
        for inputs, outputs in pairwise((4, *widths)):
            self.blocks.append(nn.Sequential(nn.Linear(inputs, outputs), nn.GELU()))
        self.output_head = nn.Linear(widths[-1], 2)

    def forward(self, position: Tensor) -> Tensor:
        """The second difference of position, in units of the Sun's at 1 AU."""
        return self.output_head(self.blocks(torch.cat([position, _last_move(position)], -1)))

    def forecast(self, position: Tensor) -> Tensor:
        """The next position after each time, in AU."""
        return position + _last_move(position) + G * ONE_STAR_STEP**2 * self(position)


def _last_move(position: Tensor) -> Tensor:
    return position.diff(dim=1, prepend=position[:, :1])


@dataclass(frozen=True)
class StepRecipe:
    """Everything that determines a pretrained `StepNetwork`."""

    population: Population
    schedule: Schedule
    seed: int
    widths: tuple[int, ...] = WIDTHS
    step: float = ONE_STAR_STEP
    batch: int = POSITIONS_A_STEP // 2
    revision: int = 1

    def pretraining(self, settings: Settings) -> Pretraining:
        """The run that this recipe describes."""
        return Pretraining(f"step-{self.seed}", self, self.schedule, self.seed)


def _step_recipe(settings: Settings, exponent: float, seed: int) -> StepRecipe:
    schedule = Schedule(settings.pick(smoke=5, laptop=6000, paper=30_000), 1e-2)
    return StepRecipe(replace(ONE_STAR, exponent=float(exponent)), schedule, seed)


def untrained_step_network(seed: int) -> StepNetwork:
    """`step_network` before its pretraining."""
    with seeded(seed):
        return StepNetwork(WIDTHS)


def step_network(settings: Settings, exponent: float, seed: int) -> StepNetwork:
    """Pretrained on `ONE_STAR` under a force that goes as r to this power. Three seeds of `EXPONENTS` are shipped."""
    recipe = _step_recipe(settings, exponent, seed)
    model = untrained_step_network(seed).to(settings.device)
    batch = fresh_batches(recipe.population, recipe.batch, 3, recipe.step, seed)

    def loss_at(step: int) -> Tensor:
        position = batch(step).to(settings.device)
        forecast = model.forecast(position[:, :2])[:, 1]
        return functional.mse_loss(forecast, position[:, 2]) / (G * recipe.step**2) ** 2

    recipe.pretraining(settings).load(model, loss_at, shipped=None if settings.retrain else SHIPPED)
    return model


def one_star_orbits(population: Population, context: int, samples: int, purpose: str, seed: int) -> Orbits:
    """Orbits of `context` positions and the next, with about this many `samples` in their later halves."""
    count = max(12, samples // (context - context // 2))
    return population.sample(count, seed=(STREAMS[purpose], seed, 0), length=context + 1, step=ONE_STAR_STEP)


def pull(position: ArrayLike, power: float) -> Array:
    """The force of one solar mass at each position, under the law with this power of the distance."""
    return gravity(to_numpy(position).astype(float), 1.0, power)


def ellipse(orbits: Orbits) -> Array:
    """At each position seen, the orbit's two semi-axes and its eccentricity vector: shape (trajectories, times, 4)."""
    x, v = orbits.position[:, :-1], orbits.velocity[:, :-1]
    gm = G * orbits.mass[:, None, None]
    speed_squared = (v**2).sum(-1, keepdims=True)
    x_dot_v = (x * v).sum(-1, keepdims=True)
    vector = (speed_squared * x - x_dot_v * v) / gm - x / np.linalg.norm(x, axis=-1, keepdims=True)
    axes = np.stack([orbits.size, orbits.size * np.sqrt(1 - orbits.eccentricity**2)], -1)
    return np.dstack([np.broadcast_to(axes[:, None], x.shape), vector])


def windows(orbits: Orbits, targets: Callable[[Orbits], Array | dict[str, Array]] | None = None) -> list[Batch]:
    """Batches in which only the later half of the context counts, so that the model has the earlier half to go on.

    Without `targets`, the target is the force at each position, weighted for the relative error.
    """

    def batch(part: Orbits) -> Batch:
        inputs = seen(part)
        rows, times, _ = inputs.shape
        mask = np.broadcast_to(np.arange(times) >= times // 2, (rows, times))
        if targets:
            return Batch(inputs, targets(part), mask=mask)
        force = part.acceleration[:, :-1] / G
        return Batch(inputs, force, mask=mask, weights=1 / (force**2).sum(-1))

    return [batch(orbits[first : first + WINDOWS_A_BATCH]) for first in range(0, len(orbits), WINDOWS_A_BATCH)]
