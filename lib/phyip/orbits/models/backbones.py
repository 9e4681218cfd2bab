"""The recipes of the orbit models, and the pretrained models themselves."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import cast

import torch

from phyip.distributed import share
from phyip.errors import InputError
from phyip.orbits.models.checkpoint_settings import CheckpointSettings
from phyip.orbits.models.long_step import GATED_STEP, LongStepSettings
from phyip.orbits.models.stream import Systems, sequences
from phyip.orbits.models.stream_model import SEQUENCES_AT_ONCE, StreamArchitecture, StreamTransformer
from phyip.orbits.models.transformer import ENCODINGS, Architecture, OrbitTransformer
from phyip.orbits.system.populations import BROAD, EXPONENTS, STEP, Population
from phyip.runs.settings import Settings
from phyip.runs.training import Pretraining
from phyip.training import Schedule, seeded

SHIPPED = Path(__file__).parents[1] / "weights"
SEEDS = (0, 1, 2)
GATED_SEEDS = (0, 1, 2, 3, 4, 5)  # six that agree are the fewest whose share is clearly above or below a half

# The first number of a data seed names its purpose, so no experiment draws the orbits of pretraining.
PRETRAINING_STREAM = 1
BATCHES_PER_DRAW = 100


def fresh_batches(
    population: Population, size: int, length: int, step: float, seed: int
) -> Callable[[int], torch.Tensor]:
    """For each step of training, this process's share of the positions of `size` new orbits."""

    @lru_cache(maxsize=1)
    def draw(index: int) -> torch.Tensor:
        seeds = (PRETRAINING_STREAM, seed, index)
        orbits = population.sample(size * BATCHES_PER_DRAW, seed=seeds, length=length, step=step)
        return torch.tensor(orbits.position, dtype=torch.float32)

    def batch(number: int) -> torch.Tensor:
        index, part = divmod(number, BATCHES_PER_DRAW)
        return draw(index).split(size)[part][share(size)]

    return batch


@dataclass(frozen=True)
class Recipe(ABC):
    """Everything that determines a pretrained orbit model. Every batch is freshly drawn.

    Raise a recipe's `revision` with any change to the generator, the model or the loss that changes the weights.
    """

    architecture: Architecture
    schedule: Schedule
    batch: int
    seed: int

    @property
    def snapshots(self) -> tuple[int, ...]:
        """The steps at which the weights are also kept: after 1%, 5% and 25% of training."""
        return tuple(max(1, self.schedule.steps * percent // 100) for percent in (1, 5, 25))

    @property
    def micro_batches(self) -> int:
        """Into how many pieces a batch is cut, so that each fits in memory."""
        return 1

    def pretraining(self, settings: Settings) -> Pretraining:
        """The run that this recipe describes, in the precision of the profile."""
        name = f"{self.architecture.encoding}-{self.seed}"
        return Pretraining(
            name, self, self.schedule, self.seed, self.snapshots, settings.mixed_precision, self.micro_batches
        )

    @abstractmethod
    def losses(self, model: OrbitTransformer) -> Callable[[int], torch.Tensor]:
        """The loss of each step, on this process's share of the step's batch."""


@dataclass(frozen=True)
class OnePlanetRecipe(Recipe):
    """Pretraining on the book's orbits."""

    population: Population = BROAD
    step: float = STEP
    revision: int = 1

    def losses(self, model: OrbitTransformer) -> Callable[[int], torch.Tensor]:
        batch = fresh_batches(self.population, self.batch, self.architecture.context + 1, self.step, self.seed)
        return lambda step: model.loss(batch(step).to(model.pos_emb.weight.device))


@dataclass(frozen=True)
class LongStepRecipe(OnePlanetRecipe):
    """The same at the long step, with weights that are kept at half precision."""

    step: float = GATED_STEP

    def pretraining(self, settings: Settings) -> Pretraining:
        run = super().pretraining(settings)
        return replace(run, name=f"long-{run.name}", half_precision=True)


@dataclass(frozen=True)
class StreamRecipe(Recipe):
    """Pretraining on Vafa et al.'s token stream."""

    systems: Systems = field(default_factory=Systems)
    revision: int = 1

    @property
    def micro_batches(self) -> int:
        return math.ceil(self.batch / SEQUENCES_AT_ONCE)

    def tokens(self, step: int) -> torch.Tensor:
        """This process's rows of a step's batch. Each row has its own seed, so the other rows are never made."""
        rows, sizes = range(self.batch)[share(self.batch)], self.architecture
        systems = (self.systems.draw((PRETRAINING_STREAM, self.seed, step, row)) for row in rows)
        return torch.from_numpy(sequences(systems, sizes.context + 1, sizes.bins, sizes.extent))

    def losses(self, model: OrbitTransformer) -> Callable[[int], torch.Tensor]:
        loss = cast(StreamTransformer, model).stream_loss
        return lambda step: loss(self.tokens(step).to(model.pos_emb.weight.device))


def _long_step_recipe(settings: Settings, encoding: str, seed: int, population: Population) -> Recipe:
    tokenised = encoding == "tokens"
    sizes = Architecture(encoding, bins=384, extent=4.0, displacement_scale=0.4)
    schedule = Schedule(8_000, 3e-3, weight_decay=0.1) if tokenised else Schedule(3_000, 3e-3)
    if settings.profile == "smoke":
        return LongStepRecipe(replace(sizes, width=16, heads=2, bins=32), Schedule(60, 3e-3), 8, seed, population)
    return LongStepRecipe(sizes, schedule, 32, seed, population)


def recipe(settings: Settings, encoding: str, seed: int = 0, population: Population = BROAD) -> Recipe:
    """The recipe of one backbone under the profile of `settings`."""
    tokenised = encoding == "tokens"
    if isinstance(settings, LongStepSettings):
        return _long_step_recipe(settings, encoding, seed, population)
    architecture = settings.pick(
        smoke=Architecture(encoding, width=16, heads=2, bins=32, extent=4.0),
        # Pretraining passes 4 AU too rarely to teach a bin out there, and untaught bins give errors of several AU.
        laptop=Architecture(encoding, bins=128, extent=4.0) if tokenised else Architecture(encoding),
        paper=StreamArchitecture() if tokenised else Architecture(encoding, blocks=12, width=768, heads=12),
    )
    schedule = settings.pick(
        smoke=Schedule(60, 3e-3),
        laptop=Schedule(8_000, 3e-3, weight_decay=0.1) if tokenised else Schedule(6_000, 3e-3),
        paper=Schedule(600_000, 6e-4, warmup=0.003, weight_decay=0.1),
    )
    batch = settings.pick(smoke=8, laptop=32, paper=512)
    if not isinstance(architecture, StreamArchitecture):
        return OnePlanetRecipe(architecture, schedule, batch, seed, population)
    if population != BROAD:
        raise InputError("The paper's tokenised model has its own data. For another population, use `continuous`.")
    return StreamRecipe(architecture, schedule, batch, seed)


def checkpoint_for(settings: Settings, encoding: str) -> CheckpointSettings | None:
    """The settings, if their checkpoint takes the place of this encoding's backbones."""
    return settings if isinstance(settings, CheckpointSettings) and encoding == "tokens" else None


def seeds(settings: Settings, encoding: str) -> tuple[int, ...]:
    """The backbones that the chapters average over. A checkpoint is backbone 0, and has no others."""
    every = GATED_SEEDS if isinstance(settings, LongStepSettings) and encoding == "tokens" else SEEDS
    return SEEDS[:1] if checkpoint_for(settings, encoding) else settings.pick(smoke=SEEDS[:2], laptop=every)


def each_backbone(settings: Settings) -> list[dict[str, str | int]]:
    """Every `encoding` and `backbone`, as points of a grid."""
    if settings.profile == "paper":  # a GPU has room to pretrain only one at a time
        pretrain_all(settings)
    return [{"encoding": encoding, "backbone": seed} for encoding in ENCODINGS for seed in seeds(settings, encoding)]


def architecture(settings: Settings, encoding: str) -> Architecture:
    """The sizes of this encoding's backbones."""
    return (checkpoint_for(settings, encoding) or recipe(settings, encoding)).architecture


def recipes(settings: Settings) -> list[Recipe]:
    """Every recipe that the orbit chapters use: the seeds of each encoding, and the worlds with other laws."""
    ours = [encoding for encoding in ENCODINGS if not checkpoint_for(settings, encoding)]
    return [
        *(recipe(settings, encoding, seed) for encoding in ours for seed in seeds(settings, encoding)),
        *(recipe(settings, "continuous", 0, Population(exponent=p)) for p in EXPONENTS if p != BROAD.exponent),
    ]


def model_type(architecture: Architecture) -> type[OrbitTransformer]:
    """The class that these sizes belong to."""
    return StreamTransformer if isinstance(architecture, StreamArchitecture) else OrbitTransformer


def untrained(architecture: Architecture, seed: int) -> OrbitTransformer:
    """The model before pretraining."""
    with seeded(seed):
        return model_type(architecture)(architecture).eval()


def load(recipe: Recipe, settings: Settings, step: int | None = None) -> tuple[OrbitTransformer, list[float]]:
    """The model that `recipe` gives, or its snapshot at `step`, with its training log."""
    model = untrained(recipe.architecture, recipe.seed).to(settings.device)
    shipped = None if settings.retrain else SHIPPED
    return model, recipe.pretraining(settings).load(model, recipe.losses(model), shipped=shipped, step=step)


def with_log(settings: Settings, encoding: str, seed: int) -> tuple[OrbitTransformer, list[float]]:
    """A backbone and its training log. A checkpoint's log is empty."""
    if not (checkpoint := checkpoint_for(settings, encoding)):
        return load(recipe(settings, encoding, seed), settings)
    if seed not in seeds(settings, encoding):
        raise InputError(f"A checkpoint is a single model, so it has no seed {seed}. Ask for seed 0.")
    return checkpoint.model(), []


def pretrained(encoding: str = "continuous", seed: int = 0, settings: Settings | None = None) -> OrbitTransformer:
    """A pretrained orbit model. Seeds 0, 1 and 2 of each encoding are shipped, and others are trained."""
    return with_log(settings or Settings(device="cpu"), encoding, seed)[0]


def history(settings: Settings, encoding: str) -> dict[str, OrbitTransformer]:
    """Backbone 0 at each kept step of its pretraining. A checkpoint has only the untrained model and itself."""
    start = {"0": untrained(architecture(settings, encoding), 0).to(settings.device)}
    if checkpoint := checkpoint_for(settings, encoding):
        return start | {"checkpoint": checkpoint.model()}
    run = recipe(settings, encoding)
    return start | {f"{step or run.schedule.steps:,}": load(run, settings, step)[0] for step in (*run.snapshots, None)}


def pretrain_all(settings: Settings) -> list[str]:
    """Pretrain each of `recipes` that is neither shipped nor in the store, and return the file names of all.

    Under torchrun, every process must call it.
    """
    for each in recipes(settings):
        load(each, settings)
    return [each.pretraining(settings).file_name() for each in recipes(settings)]
