"""Our own fluid backbones: their recipes, the random windows that they train on, and the pretrained models."""

import math
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch

from phyip.arrays import Array
from phyip.distributed import Team, share
from phyip.errors import InputError, require_choice
from phyip.fluids import models
from phyip.fluids.cases import Case, run_values
from phyip.fluids.flows import sized
from phyip.fluids.models import ARCHITECTURES, Forecaster, vrmse
from phyip.fluids.quantities import PATCH
from phyip.fluids.reader import HISTORY
from phyip.fluids.well import read_statistics
from phyip.runs.training import Pretraining
from phyip.training import Schedule, seeded

SHIPPED = Path(__file__).parent / "weights"
MAIN = "UNetConvNext"  # the paper's best, on which the baselines and controls are run
TRIMS = ("levels", "end_channels")  # the sizes that are no arguments of the_well's classes
CELLS_AT_ONCE = 2**20  # in a micro-batch


@dataclass(frozen=True)
class Pooling:
    """How the pool of `Windows` is filled, and when it is replaced.

    Attributes:
        windows: The most in one stretch of a run. They share their frames, which are read once.
        uses: How often a window is drawn from its pool, on average.
        stretches: The most that a pool holds.
        gigabytes: The most that they may take.
    """

    windows: int
    uses: float
    stretches: int = 16
    gigabytes: float = 4.0


ANALOGUE_POOL = Pooling(windows=24, uses=0.25)  # a run is one stretch, and costs little to read
REAL_POOL = Pooling(windows=8, uses=2)


class Windows:
    """The batches of pretraining. Each depends only on the seed and the step's number.

    They are drawn from a pool of random stretches of the runs, so memory does not grow with the data.

    Attributes:
        steps: How many steps draw on one pool.
        pool_bytes: The most that a pool holds.
    """

    def __init__(self, case: Case, channels: list[str], batch: int, seed: int) -> None:
        self._reader = case.reader("train")
        self._columns = self._reader.require(channels)
        self._batch = batch
        self._seed = seed
        pooling = REAL_POOL if case.path else ANALOGUE_POOL
        self._stretches = []  # each is a run, a first frame and a number of frames
        for run in case.runs("train"):
            # Stretches are of nearly equal length, so that every window is about as likely.
            windows = self._reader.runs[run].frames - HISTORY
            count = math.ceil(windows / pooling.windows)
            edges = [windows * part // count for part in range(count + 1)]
            self._stretches += [(run, start, stop - start + HISTORY) for start, stop in pairwise(edges)]
        longest = max(frames for *_, frames in self._stretches)
        stretch_bytes = 4 * longest * len(channels) * math.prod(case.grid)
        self._pool_size = int(np.clip(1e9 * pooling.gigabytes // stretch_bytes, 1, pooling.stretches))
        self.steps = max(1, int(pooling.uses * self._pool_size * (longest - HISTORY) / batch))
        self.pool_bytes = self._pool_size * stretch_bytes
        self._pool: list[Array] = []
        self._pool_number = -1

    def at(self, step: int, rows: slice) -> Array:
        """Some `rows` of a step's batch, of shape (rows, HISTORY + 1, channels, cells...)."""
        if step // self.steps != self._pool_number:
            self._fill(step // self.steps)
        rng = np.random.default_rng((self._seed, 1, step))
        windows = []
        for index in rng.integers(self._pool_size, size=self._batch):
            stretch = self._pool[index]
            start = rng.integers(len(stretch) - HISTORY)
            windows.append(stretch[start : start + HISTORY + 1])
        return np.stack(windows[rows])

    def _fill(self, number: int) -> None:
        self._pool.clear()  # so that two pools are never held together
        rng = np.random.default_rng((self._seed, 0, number))
        for stretch in rng.choice(self._stretches, self._pool_size).tolist():
            self._pool.append(self._reader.piece(*stretch).fields[:, self._columns])
        self._pool_number = number


@dataclass(frozen=True)
class Recipe:
    """Everything that determines a pretrained fluid model.

    Raise `revision` with any change to the solver, the flows or the loss that changes the weights.
    """

    architecture: str
    sizes: dict[str, int]
    channels: list[str]
    grid: tuple[int, ...]
    data: Any
    schedule: Schedule
    batch: int
    seed: int = 0
    revision: int = 1


def sizes(profile: str, architecture: str, axes: int) -> dict[str, int]:
    """The arguments of the_well's class. Those of `paper` are the ones in The Well's benchmark."""
    flat = axes == 2
    if architecture == "UNetConvNext":
        if profile == "paper":
            return {"init_features": 42, "blocks_per_stage": 2}
        features = {"smoke": 2, "laptop": 12 if flat else 16}
        return {"init_features": features[profile], "stages": 3 if flat else 2}
    if architecture == "UNetClassic":
        return {"init_features": {"smoke": 1, "laptop": 8, "paper": 48}[profile]}
    spectral = {"smoke": (2, 2, 2, 2), "laptop": (8, 16, 0, 16) if flat else (6, 6, 6, 14), "paper": (16, 16, 16, 128)}
    return dict(zip(("modes1", "modes2", "modes3", "hidden_channels"), spectral[profile], strict=True))


def _trims(profile: str, architecture: str, axes: int) -> dict[str, int]:
    """The `TRIMS` of a small model. Both U-Nets then have a neck of 4 × 12 or 4 × 4 × 4 cells on the analogues."""
    if profile == "paper" or architecture == "UNetConvNext":
        return {}
    if architecture == "UNetClassic":
        return {"levels": 3 if axes == 2 else 2}
    return {"end_channels": 2 * sizes(profile, architecture, axes)["hidden_channels"]}


def seeds(case: Case) -> range:
    """The seeds of each architecture's backbones. On real data a backbone is costly, or is published, so it has one."""
    return range(1 if case.path else case.settings.pick(smoke=1, laptop=3))


def recipe(case: Case, architecture: str, seed: int = 0) -> Recipe:
    """The recipe of one backbone. As in the paper, a stored energy field is not among its inputs."""
    require_choice("architecture", architecture, ARCHITECTURES)
    settings, axes = case.settings, len(case.grid)
    flow = sized(case.flow, settings.profile)
    data: list[object]
    if case.path:
        channels = case.reader("train").channels
        data = [case.contents, flow.seen, REAL_POOL]
    else:
        # Shipped weights must load before anything is simulated, so there is no file to ask.
        channels = ["density", "pressure", *filter(None, [flow.extra_field])]
        channels += [f"velocity_{axis}" for axis in "xyz"[:axes]]
        data = [flow.cells, np.round(flow.times, 9).tolist(), run_values(settings, case.flow, "train")]
    return Recipe(
        architecture,
        sizes=sizes(settings.profile, architecture, axes) | _trims(settings.profile, architecture, axes),
        channels=[name for name in channels if name != "energy"],
        grid=case.grid,
        data=data,
        schedule=settings.pick(smoke=Schedule(4, 5e-3), laptop=Schedule(2_000, 5e-3), paper=Schedule(100_000, 1e-3)),
        batch=settings.pick(smoke=2, laptop=4, paper=32 if axes == 2 else 8),
        seed=seed,
        revision=1 if case.path else 2,
    )


def snapshots(case: Case, architecture: str) -> tuple[int, ...]:
    """The steps at which the weights are also kept: 1%, 5% and 25% of the way, for the layer's `MAIN` backbone."""
    if (case.flow, architecture) != ("layer", MAIN):
        return ()
    steps = recipe(case, architecture).schedule.steps
    return tuple(sorted({max(1, steps * percent // 100) for percent in (1, 5, 25)}))


def _require_two_rows(recipe: Recipe, processes: int) -> None:
    """The whole UNetClassic's neck is one cell on the smallest grid, and batch normalisation then needs two rows."""
    whole = recipe.architecture == "UNetClassic" and "levels" not in recipe.sizes
    if whole and max(recipe.grid) == PATCH and recipe.batch < 2 * processes:
        raise InputError(
            f"On a grid of {recipe.grid}, UNetClassic needs two rows of its batch of {recipe.batch} in each process. "
            f"Use at most {recipe.batch // 2} processes."
        )


def untrained(recipe: Recipe) -> Forecaster:
    """The model before pretraining, with a normaliser that does nothing."""
    count = len(recipe.channels)
    arguments = {name: size for name, size in recipe.sizes.items() if name not in TRIMS}
    with seeded(recipe.seed):
        network = models.build_network(recipe.architecture, arguments, count, recipe.grid)
        if "levels" in recipe.sizes:
            network = models.UNetClassic(network, recipe.sizes["levels"])
        if "end_channels" in recipe.sizes:
            models.narrow_ends(network, recipe.sizes["end_channels"])
    if "stages" in recipe.sizes:  # a small UNetConvNext, which trains on a CPU
        models.use_fft_gradients(network)
    neutral = {"mean": np.zeros(count), "std": np.ones(count), "std_delta": np.ones(count)}
    return Forecaster(network, recipe.channels, neutral).eval()


def load(case: Case, architecture: str, step: int | None = None, seed: int = 0) -> tuple[Forecaster, list[float]]:
    """Our own backbone, or its snapshot at `step`, with its training log. One that is not shipped is trained now."""
    settings = case.settings
    plan = recipe(case, architecture, seed)
    model = untrained(plan).to(settings.device)

    @cache
    def windows() -> Windows:
        """Called only if there is training to do, so only then must the pretraining runs exist."""
        _require_two_rows(plan, Team.current().size)
        reader = case.reader("train")
        columns = reader.require(plan.channels)
        for name, values in read_statistics(case.root("train"), reader.channels).items():
            model.get_buffer(name).view(-1).copy_(torch.from_numpy(values[columns]))
        return Windows(case, plan.channels, plan.batch, plan.seed)

    def loss_at(step: int) -> torch.Tensor:
        frames = torch.from_numpy(windows().at(step, share(plan.batch))).to(settings.device)
        return vrmse(model(frames[:, :-1]), frames[:, -1]).mean()

    pretraining = Pretraining(
        f"{case.flow}-{architecture}",
        plan,
        plan.schedule,
        seed,
        snapshots=snapshots(case, architecture) if seed == 0 else (),
        mixed_precision=settings.mixed_precision,
        micro_batches=min(plan.batch, math.ceil(plan.batch * math.prod(case.grid) / CELLS_AT_ONCE)),
        half_precision=not case.path,  # real data's normaliser may lie beyond the range of float16
    )
    log = pretraining.load(model, loss_at, shipped=None if settings.retrain else SHIPPED, step=step)
    return model, log
