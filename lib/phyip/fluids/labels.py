"""The windows of a split in one fixed order, the true totals that label them, and the scores of a prediction.

Every score resamples the same test runs, so any two are paired.
"""

import math
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd
import torch

from phyip.arrays import Array
from phyip.estimate import Estimate
from phyip.fluids.cases import GROUPS, SEEN, Case
from phyip.fluids.flows import simulate, sized
from phyip.fluids.models import Forecaster, vrmse
from phyip.fluids.quantities import densities, integral, patch_state, upward
from phyip.fluids.reader import HISTORY, Piece
from phyip.probing.scores import REPLICATES, Tally, resampling
from phyip.progress import progress
from phyip.store import stored

UNSEEN = "OOD"
BATCH_CELLS = 20_000  # small batches keep an FNO's wide layers in the cache
# Fine-tuning and the flattened regression hold their training windows in memory, up to these limits.
MOST_KEPT = 512
MOST_KEPT_BYTES = 8e9
FILM_FRAMES = 28


def input_channels(case: Case) -> list[str]:
    """What our own models see. As in the paper, a stored energy field is left out."""
    return [name for name in case.reader("test").channels if name != "energy"]


def runs_of(case: Case, split: str, group: str | None = None) -> list[int]:
    """The runs in use, or one group of them. `OOD` means all unseen parameters, or every run if none is unseen."""
    runs = case.runs(split)
    found = {run: case.group(case.reader(split).runs[run]) for run in runs}
    if group == UNSEEN:
        return [run for run in runs if found[run] != SEEN] or runs
    return [run for run in runs if group in (None, found[run])]


def pieces(case: Case, split: str, group: str | None = None) -> Iterator[Piece]:
    """Every piece of `runs_of`, one at a time."""
    reader = case.reader(split)
    runs = runs_of(case, split, group)
    count = sum(len(reader.starts(run)) for run in runs)
    stream = chain.from_iterable(map(reader.pieces, runs))
    for _ in progress(range(count), f"{case.title}, {split} runs"):
        yield next(stream)


def window_count(case: Case, split: str) -> int:
    """How many windows `pieces` gives."""
    return sum(case.reader(split).runs[run].frames - HISTORY for run in case.runs(split))


def batches(
    case: Case, split: str, channels: list[str], group: str | None = None
) -> Iterator[tuple[torch.Tensor, Array]]:
    """Windows of `channels` on the case's device, each with all channels of the frame that follows it."""
    reader = case.reader(split)
    columns = reader.require(channels)
    size = max(1, BATCH_CELLS // reader.volumes.size)
    for piece in pieces(case, split, group):
        windows, following = piece.windows()
        for first in range(0, len(windows), size):
            rows = slice(first, first + size)
            yield torch.from_numpy(windows[rows][:, :, columns]).to(case.settings.device), following[rows]


def states(case: Case, split: str, grid: tuple[int, ...]) -> Iterator[dict[str, Array]]:
    """Piece by piece, the `patch_state` on `grid` of the frame after each window."""
    reader = case.reader(split)
    for piece in pieces(case, split):
        yield patch_state(piece.fields[HISTORY:], reader.channels, reader.volumes, grid)


def kept_windows(case: Case, channels: list[str]) -> tuple[Array, Array]:
    """As many evenly spaced `valid` windows as may be held in memory: their row numbers, and their frames."""
    window_bytes = 4 * HISTORY * len(channels) * math.prod(case.grid)
    most = min(MOST_KEPT, MOST_KEPT_BYTES / window_bytes)
    stride = math.ceil(window_count(case, "valid") / most)
    columns = case.reader("valid").require(channels)
    windows = chain.from_iterable(piece.windows()[0] for piece in pieces(case, "valid"))
    kept = [window[:, columns] for window in islice(windows, 0, None, stride)]
    return stride * np.arange(len(kept)), np.stack(kept)


def cut(field: Array, axes: int) -> Array:
    """A picture of the last `axes` axes, with the last one upright. In 3-D it is the plane across the middle of y."""
    plane = field if axes == 2 else field[..., field.shape[-2] // 2, :]
    return plane.swapaxes(-1, -2).copy()


@torch.no_grad()
def slices(case: Case, model: Forecaster) -> Iterator[tuple[float, Array, Array, Array]]:
    """Along the first in-distribution test run: each frame's time, and a `cut` of its true and its forecast pressure.

    With them comes a cut of the probed layer that made the forecast, with its features on the last axis.
    """
    reader, axes = case.reader("test"), len(case.grid)
    piece = reader.piece(runs_of(case, "test", SEEN)[0], 0, FILM_FRAMES)
    frames = torch.from_numpy(piece.fields[:, reader.require(model.channels)])
    pressure = model.channels.index("pressure")
    for step in range(HISTORY, len(frames)):
        history = frames[None, step - HISTORY : step].to(case.settings.device)
        fields = frames[step, pressure], model(history)[0, pressure], model.encode(history)[0]
        truth, forecast, layer = (cut(field.numpy(force=True), axes) for field in fields)
        yield float(piece.times[step]), truth, forecast, np.moveaxis(layer, 0, -1)


@stored
def example_run(case: Case) -> dict[str, Array]:
    """Cuts through the density and the upward velocity of one run. An analogue is shown before it is averaged."""
    axes = len(case.grid)
    if case.path:
        reader = case.reader("test")
        shown = reader.require(["density", upward(reader.channels)])
        start = reader.piece(0, 0, FILM_FRAMES)
        density, velocity = (cut(start.fields[:, channel], axes) for channel in shown)
        times = start.times.tolist()
    else:
        flow = sized(case.flow, case.settings.profile)
        seed = (case.settings.seed,)
        run = simulate(flow, flow.seen[len(flow.seen) // 2], seed)
        density = cut(run["density"], axes)
        velocity = cut(run["velocity"][..., -1], axes)
        times = flow.times_of(seed)
    return {"density": density, "velocity": velocity, "times": np.array(times)}


@stored
def true_totals(case: Case, split: str) -> pd.DataFrame:
    """A row for each window: each target's total at the next frame, its `previous` total, and persistence's error."""
    reader = case.reader(split)
    scored = reader.require(input_channels(case))
    tables = []
    for piece in pieces(case, split):
        recent = piece.fields[HISTORY - 2 :]  # the previous increment needs one more frame
        frames = torch.from_numpy(recent[1:, scored])
        columns = {
            "run": piece.run,
            "group": case.group(reader.runs[piece.run]),
            "frame": piece.start + np.arange(HISTORY, len(piece.fields)),
            "time": piece.times[HISTORY:],
            "persistence error": vrmse(frames[:-1], frames[1:]).mean(1).numpy(),
        }
        for name, density in densities(recent, reader.channels).items():
            total = integral(density, reader.volumes)
            columns[name] = total[2:]
            columns[f"previous {name}"] = total[1:-1]
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def groups(case: Case) -> list[str]:
    """Those of `GROUPS` that the test runs have."""
    present = set(map(case.group, case.reader("test").runs))
    return [group for group in GROUPS if group in present]


def windows_of(case: Case, group: str) -> Array:
    """A mask of the test windows in one group, as `runs_of` takes it."""
    return true_totals(case, "test")["run"].isin(runs_of(case, "test", group)).to_numpy()


def _valid_interval(case: Case, estimate: Estimate) -> Estimate:
    """Cuts of one trajectory are not independent, so resampling them gives no interval."""
    if not case.one_trajectory:
        return estimate
    return Estimate.from_samples([estimate.value, *[np.nan] * REPLICATES], estimate.limits)


def score(case: Case, prediction: Array, target: str = "energy", group: str = UNSEEN) -> dict[str, Any]:
    """A row with the `prediction`, which is a total for every test window, and its `phyip.Scores` on one group."""
    rows = windows_of(case, group)
    test = true_totals(case, "test")[rows]
    tally = Tally()
    tally.add(prediction[rows, None], test[[target]].to_numpy(), test["run"].to_numpy(), np.ones(len(test)))
    scores = tally.scores(case.settings.seed)
    return {"prediction": prediction} | {name: _valid_interval(case, each) for name, each in scores.items()}


def mean_over_runs(case: Case, values: Array, group: str = UNSEEN) -> Estimate:
    """The mean, over one group's runs, of a number for every test window. Its interval resamples the runs."""
    test = true_totals(case, "test").assign(value=values)[windows_of(case, group)]
    by_run = test.groupby("run")["value"].mean().to_numpy()
    samples = resampling(len(by_run), case.settings.seed) @ by_run / len(by_run)
    return _valid_interval(case, Estimate.from_samples(samples))
