"""The recipes of the orbit models, and the pretrained models themselves."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import torch

from phyip.orbits.model import Architecture, OrbitTransformer
from phyip.orbits.populations import BROAD, STEP, Population
from phyip.runs.backbones import Pretraining
from phyip.runs.settings import Settings
from phyip.runs.training import Schedule, seeded

SHIPPED = Path(__file__).with_name("weights")
SEEDS = (0, 1, 2)

# The first number of a data seed names its purpose, so no experiment draws the orbits of pretraining.
PRETRAINING_STREAM = 1
BATCHES_PER_DRAW = 100


@dataclass(frozen=True)
class Recipe:
    """Everything that determines a pretrained orbit model. Every batch is freshly drawn.

    Raise `revision` with any change to the generator, the model or the loss that changes the weights.
    """

    architecture: Architecture
    schedule: Schedule
    batch: int
    seed: int
    population: Population = BROAD
    step: float = STEP
    revision: int = 1

    @property
    def snapshots(self) -> tuple[int, ...]:
        """The steps at which the weights are also kept: after 1%, 5% and 25% of training."""
        return tuple(max(1, self.schedule.steps * percent // 100) for percent in (1, 5, 25))


def recipe(settings: Settings, encoding: str, seed: int = 0, population: Population = BROAD) -> Recipe:
    """The recipe of one backbone under the profile of `settings`."""
    architecture = settings.pick(
        smoke=Architecture(encoding, width=16, heads=2, bins=32, extent=4.0),
        # Pretraining passes 4 AU too rarely to teach a bin out there, and untaught bins give errors of several AU.
        laptop=Architecture(encoding, bins=128, extent=4.0) if encoding == "tokens" else Architecture(encoding),
        paper=Architecture(encoding, blocks=12, width=768, heads=12),
    )
    schedule = settings.pick(
        smoke=Schedule(60, 3e-3),
        laptop=Schedule(8_000, 3e-3, weight_decay=0.1) if encoding == "tokens" else Schedule(6_000, 3e-3),
        paper=Schedule(600_000, 6e-4, warmup=0.003, weight_decay=0.1),
    )
    return Recipe(architecture, schedule, settings.pick(smoke=8, laptop=32, paper=512), seed, population)


def untrained(architecture: Architecture, seed: int) -> OrbitTransformer:
    """The model before pretraining."""
    with seeded(seed):
        return OrbitTransformer(architecture).eval()


def load(recipe: Recipe, settings: Settings, step: int | None = None) -> tuple[OrbitTransformer, list[float]]:
    """The model that `recipe` gives, or its snapshot at `step`, with its training log."""
    model = untrained(recipe.architecture, recipe.seed).to(settings.device)

    @lru_cache(maxsize=1)
    def draw(index: int) -> torch.Tensor:
        orbits = recipe.population.sample(
            recipe.batch * BATCHES_PER_DRAW,
            seed=(PRETRAINING_STREAM, recipe.seed, index),
            length=recipe.architecture.context + 1,
            step=recipe.step,
        )
        return torch.tensor(orbits.position, dtype=torch.float32, device=settings.device)

    def loss_at(step: int) -> torch.Tensor:
        index, part = divmod(step, BATCHES_PER_DRAW)
        return model.loss(draw(index).split(recipe.batch)[part])

    name = f"{recipe.architecture.encoding}-{recipe.seed}"
    pretraining = Pretraining(name, recipe, recipe.schedule, recipe.seed, recipe.snapshots)
    return model, pretraining.load(model, loss_at, shipped=None if settings.retrain else SHIPPED, step=step)


def pretrained(encoding: str = "continuous", seed: int = 0, settings: Settings | None = None) -> OrbitTransformer:
    """A pretrained orbit model. Seeds 0, 1 and 2 of each encoding are shipped, and others are trained."""
    settings = settings or Settings(device="cpu")
    return load(recipe(settings, encoding, seed), settings)[0]
