"""The recipes of the fluid models, and the pretrained models themselves."""

import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

from phyip.distributed import Team, share
from phyip.errors import InputError, require_choice
from phyip.fluids.models import trimmed
from phyip.fluids.models.forecaster import ARCHITECTURES, Forecaster, build_network, vrmse
from phyip.fluids.models.windows import REAL, Windows
from phyip.fluids.system import analogues
from phyip.fluids.system.cases import Case
from phyip.fluids.system.well.geometry import PATCH
from phyip.fluids.system.well.statistics import read_statistics
from phyip.runs.training import Pretraining
from phyip.training import Schedule, seeded

SHIPPED = Path(__file__).parents[1] / "weights"
FOLLOWED = ("layer", "UNetConvNext")  # the one backbone whose snapshots are kept, of its first seed
TRIMS = ("levels", "end_channels")  # the sizes that are no arguments of the_well's classes

CELLS_AT_ONCE = 2**20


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
        return {"init_features": 2 if profile == "smoke" else 12 if flat else 16, "stages": 3 if flat else 2}
    if architecture == "UNetClassic":
        return {"init_features": {"smoke": 1, "laptop": 8, "paper": 48}[profile]}
    spectral = {"smoke": (2, 2, 2, 2), "laptop": (8, 16, 0, 16) if flat else (6, 6, 6, 14), "paper": (16, 16, 16, 128)}
    return dict(zip(("modes1", "modes2", "modes3", "hidden_channels"), spectral[profile], strict=True))


def _trims(profile: str, architecture: str, axes: int) -> dict[str, int]:
    """Both small U-Nets have a neck of 4 × 12 or 4 × 4 × 4 cells on the analogues."""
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
    settings, flow = case.settings, analogues.sized(case.flow, case.settings.profile)
    data: list[object]
    if case.path:
        channels, data = case.reader("train").channels, [case.contents, flow.seen, REAL]
    else:
        channels = ["density", "pressure", *filter(None, [flow.extra_field])]
        channels += [f"velocity_{axis}" for axis in "xyz"[: len(case.grid)]]
        data = [flow.cells, np.round(flow.times, 9).tolist(), analogues.run_values(settings, case.flow, "train")]
    return Recipe(
        architecture,
        sizes(settings.profile, architecture, len(case.grid)) | _trims(settings.profile, architecture, len(case.grid)),
        [name for name in channels if name != "energy"],
        case.grid,
        data,
        settings.pick(smoke=Schedule(4, 5e-3), laptop=Schedule(2_000, 5e-3), paper=Schedule(100_000, 1e-3)),
        settings.pick(smoke=2, laptop=4, paper=32 if len(case.grid) == 2 else 8),
        seed,
        revision=1 if case.path else 2,
    )


def snapshots(case: Case, architecture: str) -> tuple[int, ...]:
    """The steps at which the weights are also kept: for one backbone, after 1%, 5% and 25% of training."""
    if (case.flow, architecture) != FOLLOWED:
        return ()
    return tuple(sorted({max(1, recipe(case, architecture).schedule.steps * part // 100) for part in (1, 5, 25)}))


def micro_batches(case: Case, recipe: Recipe) -> int:
    """How many pieces a batch is cut into, so that one piece has at most `CELLS_AT_ONCE`, or else one row."""
    return min(recipe.batch, math.ceil(recipe.batch * math.prod(case.grid) / CELLS_AT_ONCE))


def _require_two_values(recipe: Recipe, processes: int) -> None:
    """The whole UNetClassic's neck is one cell on the smallest grid, and batch normalisation then needs two rows."""
    whole = recipe.architecture == "UNetClassic" and "levels" not in recipe.sizes
    if whole and max(recipe.grid) == PATCH and recipe.batch < 2 * processes:
        raise InputError(
            f"On a grid of {recipe.grid}, UNetClassic needs two rows of its batch of {recipe.batch} in each process. "
            f"Use at most {recipe.batch // 2} processes."
        )


def untrained(recipe: Recipe, seed: int) -> Forecaster:
    """The model before pretraining, with a normaliser that does nothing."""
    count, arguments = len(recipe.channels), {name: size for name, size in recipe.sizes.items() if name not in TRIMS}
    with seeded(seed):
        network = build_network(recipe.architecture, arguments, count, recipe.grid)
        if "levels" in recipe.sizes:
            network = trimmed.UNetClassic(network, recipe.sizes["levels"])
        if "end_channels" in recipe.sizes:
            trimmed.narrow_ends(network, recipe.sizes["end_channels"])
    if "stages" in recipe.sizes:
        trimmed.quicken(network)
    neutral = {"mean": np.zeros(count), "std": np.ones(count), "std_delta": np.ones(count)}
    return Forecaster(network, recipe.channels, neutral).eval()


def load(case: Case, architecture: str, step: int | None = None, seed: int = 0) -> tuple[Forecaster, list[float]]:
    """Our own backbone, or its snapshot at `step`, with its training log. One that is not shipped is trained now."""
    plan, settings = recipe(case, architecture, seed), case.settings
    model = untrained(plan, plan.seed).to(settings.device)

    @cache
    def windows() -> Windows:
        """Called only if there is training to do, so only then must the pretraining runs exist."""
        _require_two_values(plan, Team.current().size)
        reader = case.reader("train")
        for name, values in read_statistics(case.root("train"), reader.channels).items():
            model.get_buffer(name).view(-1).copy_(torch.from_numpy(values[reader.require(plan.channels)]))
        return Windows(case, plan.channels, plan.batch, plan.seed)

    def loss_at(step: int) -> torch.Tensor:
        frames = torch.from_numpy(windows().at(step, share(plan.batch))).to(settings.device)
        return vrmse(model(frames[:, :-1]), frames[:, -1]).mean()

    pretraining = Pretraining(
        f"{case.flow}-{architecture}",
        plan,
        plan.schedule,
        seed,
        () if seed else snapshots(case, architecture),
        settings.mixed_precision,
        micro_batches(case, plan),
        half_precision=not case.path,  # real data's normaliser may lie beyond the range of float16
    )
    return model, pretraining.load(model, loss_at, shipped=None if settings.retrain else SHIPPED, step=step)
