"""The pretrained orbit transformers: their recipes, how they are loaded, and the memory and disk that they need."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import cast

import torch

from phyip.distributed import share
from phyip.errors import InputError
from phyip.orbits.checkpoints import CheckpointSettings
from phyip.orbits.simulation import BROAD, CONTEXT, STEP, WARM_UP, Population
from phyip.orbits.stream import SEQUENCES_AT_ONCE, StreamArchitecture, StreamTransformer, Systems, sequences
from phyip.orbits.task import GATED_STEP, ROWS_AT_ONCE, STREAMS, Data, LongStepSettings
from phyip.orbits.transformer import ENCODINGS, Architecture, OrbitTransformer
from phyip.runs.grid import worker_count
from phyip.runs.scale.plan import FLOAT, PROCESS, Need, on_gpu
from phyip.runs.settings import Settings
from phyip.runs.training import Pretraining
from phyip.store import store_folder
from phyip.training import Schedule, seeded

SHIPPED = Path(__file__).parent / "weights"
SEEDS = (0, 1, 2)
GATED_SEEDS = (0, 1, 2, 3, 4, 5)  # six that agree are the fewest whose share is clearly above or below a half
BATCHES_PER_DRAW = 100
CPU_WORKER = 0.5  # the gigabytes that Python and torch take in a worker that loads no GPU library


def fresh_batches(
    population: Population, size: int, length: int, step: float, seed: int
) -> Callable[[int], torch.Tensor]:
    """For each step of training, this process's share of the positions of `size` new orbits."""

    @lru_cache(maxsize=1)
    def draw(index: int) -> torch.Tensor:
        seeds = (STREAMS["pretraining"], seed, index)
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
    def micro_batches(self) -> int:
        """Into how many pieces a batch is cut, so that each fits in memory."""
        return 1

    def pretraining(self, settings: Settings) -> Pretraining:
        """The run that this recipe describes, in the precision of the profile."""
        name = f"{self.architecture.encoding}-{self.seed}"
        return Pretraining(name, self, self.schedule, self.seed, (), settings.mixed_precision, self.micro_batches)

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
        return lambda step: model.loss(batch(step).to(model.device))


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
        sizes = self.architecture
        rows = range(self.batch)[share(self.batch)]
        systems = (self.systems.draw((STREAMS["pretraining"], self.seed, step, row)) for row in rows)
        return torch.from_numpy(sequences(systems, sizes.context + 1, sizes.bins, sizes.extent))

    def losses(self, model: OrbitTransformer) -> Callable[[int], torch.Tensor]:
        loss = cast(StreamTransformer, model).stream_loss
        return lambda step: loss(self.tokens(step).to(model.device))


def recipe(settings: Settings, encoding: str, seed: int = 0) -> Recipe:
    """The recipe of one backbone under the profile of `settings`."""
    tokenised = encoding == "tokens"
    if isinstance(settings, LongStepSettings):
        sizes = Architecture(encoding, bins=384, extent=4.0, displacement_scale=0.4)
        if settings.profile == "smoke":
            return LongStepRecipe(replace(sizes, width=16, heads=2, bins=32), Schedule(60, 3e-3), 8, seed)
        schedule = Schedule(8_000, 3e-3, weight_decay=0.1) if tokenised else Schedule(3_000, 3e-3)
        return LongStepRecipe(sizes, schedule, 32, seed)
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
        return OnePlanetRecipe(architecture, schedule, batch, seed)
    return StreamRecipe(architecture, schedule, batch, seed)


def checkpoint_for(settings: Settings, encoding: str) -> CheckpointSettings | None:
    """The settings, if their checkpoint takes the place of this encoding's backbones."""
    return settings if isinstance(settings, CheckpointSettings) and encoding == "tokens" else None


def seeds(settings: Settings, encoding: str) -> tuple[int, ...]:
    """The backbones that the chapters average over. A checkpoint is backbone 0, and has no others."""
    if checkpoint_for(settings, encoding):
        return (0,)
    gated = isinstance(settings, LongStepSettings) and encoding == "tokens"
    return settings.pick(smoke=SEEDS[:2], laptop=GATED_SEEDS if gated else SEEDS)


def each_backbone(settings: Settings) -> list[dict[str, str | int]]:
    """Every `encoding` and `backbone`, as points of a grid."""
    if settings.profile == "paper":  # a GPU has room to pretrain only one at a time
        pretrain_all(settings)
    return [{"encoding": encoding, "backbone": seed} for encoding in ENCODINGS for seed in seeds(settings, encoding)]


def architecture(settings: Settings, encoding: str) -> Architecture:
    """The sizes of this encoding's backbones."""
    return (checkpoint_for(settings, encoding) or recipe(settings, encoding)).architecture


def recipes(settings: Settings) -> list[Recipe]:
    """Every recipe that the orbit chapters use: the seeds of each encoding."""
    found = []
    for encoding in ENCODINGS:
        if not checkpoint_for(settings, encoding):
            found += [recipe(settings, encoding, seed) for seed in seeds(settings, encoding)]
    return found


def untrained(architecture: Architecture, seed: int) -> OrbitTransformer:
    """The model before pretraining."""
    kind = StreamTransformer if isinstance(architecture, StreamArchitecture) else OrbitTransformer
    with seeded(seed):
        return kind(architecture).eval()


def load(recipe: Recipe, settings: Settings) -> tuple[OrbitTransformer, list[float]]:
    """The model that `recipe` gives, with its training log."""
    model = untrained(recipe.architecture, recipe.seed).to(settings.device)
    shipped = None if settings.retrain else SHIPPED
    log = recipe.pretraining(settings).load(model, recipe.losses(model), shipped=shipped)
    return model, log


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


def pretrain_all(settings: Settings) -> list[str]:
    """Pretrain each of `recipes` that is neither shipped nor in the store, and return the file names of all.

    Under torchrun, every process must call it.
    """
    for each in recipes(settings):
        load(each, settings)
    return [each.pretraining(settings).file_name() for each in recipes(settings)]


def parameters(architecture: Architecture) -> int:
    """The number of parameters, found without making them."""
    with torch.device("meta"):
        model = untrained(architecture, 0)
    return sum(parameter.numel() for parameter in model.parameters())


def activations(architecture: Architecture, rows: int) -> float:
    """The gigabytes that a training step holds for `rows` sequences of full length."""
    # For each token a block keeps 16 vectors of its width, and the loss three copies of the logits.
    logits = 2 * architecture.vocabulary if architecture.encoding == "tokens" else 2
    per_token = (16 * architecture.blocks + 4) * architecture.width + 3 * logits
    return FLOAT * rows * architecture.context * per_token


def needs(settings: Settings) -> list[Need]:
    """The memory and disk for each kind of backbone that has yet to be pretrained, and last for the chapters."""
    folders = [store_folder() / "backbones"]
    if not settings.retrain:
        folders.append(SHIPPED)

    def missing(recipe: Recipe) -> bool:
        name = recipe.pretraining(settings).file_name()
        return not any((folder / name).exists() for folder in folders)

    kinds = groupby(filter(missing, recipes(settings)), lambda recipe: recipe.architecture)
    return [*(pretraining_need(settings, list(alike)) for _, alike in kinds), _chapters_need(settings)]


def pretraining_need(settings: Settings, recipes: list[Recipe]) -> Need:
    """What it takes to pretrain recipes that share an architecture, one after another."""
    first = recipes[0]
    sizes = first.architecture
    count = parameters(sizes)
    weights = FLOAT * count
    rows = math.ceil(first.batch / first.micro_batches)
    items = f"systems of {sizes.context} tokens" if isinstance(first, StreamRecipe) else "one-planet orbits"
    data = f"{first.schedule.steps:,} batches of {first.batch} {items}, generated as it trains"
    if rows < first.batch:
        whole = activations(sizes, first.batch)
        data += f". A process holds {rows} at a time, since a whole batch would take {whole:.0f} GB"
    return Need(
        f"Pretrain {len(recipes)} orbit models ({sizes.encoding}, {count:,} parameters)",
        data,
        # The file to resume from has the two moments too, and lies there twice while it is replaced.
        disk=weights * (len(recipes) + 6),
        host=PROCESS + 6 * weights,
        # The weights, their gradients, Adam's two moments, and the gradients again as processes exchange them.
        network=5 * weights + activations(sizes, rows),
        on_gpu=on_gpu(settings),
    )


def _chapters_need(settings: Settings) -> Need:
    data = Data.draw(settings)
    samples = CONTEXT - WARM_UP
    sizes = [architecture(settings, encoding) for encoding in ENCODINGS]
    weights = FLOAT * max(map(parameters, sizes))

    # Up to four sets of all blocks' activations are held, and in float64 the matrices of a probe on all of them.
    features = max(each.blocks * each.width for each in sizes)
    orbits = sum(map(len, vars(data).values()))
    probing = FLOAT * (4 * orbits * samples * features + 2 * 6 * features**2)
    # Five fine-tuned copies beside the original, one of them with gradients and moments.
    tuning = 9 * weights
    # A worker runs at most this many short orbits at once. A token stream has the star's tokens too.
    running = max(activations(each, ROWS_AT_ONCE) * min(1, (2 * CONTEXT + 1) / each.context) for each in sizes)

    # The store keeps a checkpoint's copy and, for each backbone, three fine-tunes and its results. Those are mostly OOD
    # predictions in float64: two for each block, and about 45 others.
    disk = weights if checkpoint_for(settings, "tokens") else 0.0
    prediction = 2 * FLOAT * len(data.ood) * samples * 2
    for each in sizes:
        backbone = 3 * FLOAT * parameters(each) + (2 * each.blocks + 45) * prediction
        disk += len(seeds(settings, each.encoding)) * backbone

    workers = worker_count()
    processes = "1 process" if workers == 1 else f"{workers} processes"
    fewer = f"For fewer workers in the orbit chapters, set LOKY_MAX_CPU_COUNT below {workers}."
    overhead = PROCESS + tuning if on_gpu(settings) else CPU_WORKER
    return Need(
        f"Run the orbit chapters, in {processes}",
        "Simulated orbits, and the DE421 ephemeris that is installed with the book",
        disk=disk,
        host=PROCESS + workers * (probing + overhead),
        network=tuning + running,
        on_gpu=on_gpu(settings),
        workers=workers,
        smaller=fewer if workers > 1 else "",
    )
