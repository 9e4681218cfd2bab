"""The windows of a split, in one fixed order, with the true totals of every target."""

import math
from collections.abc import Iterator
from functools import cache
from itertools import chain

import numpy as np
import pandas as pd
import torch

from phyip.fluids.models.forecaster import vrmse
from phyip.fluids.system.cases import Case
from phyip.fluids.system.quantities import densities, patch_state
from phyip.fluids.system.well.reader import HISTORY, Piece
from phyip.progress import progress
from phyip.store import stored

# Fine-tuning and the flattened regression hold their training windows in memory, up to these limits.
MOST_KEPT, MOST_KEPT_BYTES = 512, 8e9


def pieces(case: Case, split: str) -> Iterator[Piece]:
    """Every piece of the runs in use, one at a time."""
    reader, runs = case.reader(split), case.runs(split)
    stream = chain.from_iterable(map(reader.pieces, runs))
    for _ in progress(range(sum(len(reader.starts(run)) for run in runs)), f"{case.title}, {split} runs"):
        yield next(stream)


def states(case: Case, split: str, grid: tuple[int, ...]) -> Iterator[dict[str, np.ndarray]]:
    """Piece by piece, the `patch_state` on `grid` of the frame after each window."""
    reader = case.reader(split)
    return (patch_state(piece.fields[HISTORY:], reader.channels, reader.volumes, grid) for piece in pieces(case, split))


@cache
def window_count(case: Case, split: str) -> int:
    """How many windows `pieces` gives."""
    return sum(case.reader(split).runs[run].frames - HISTORY for run in case.runs(split))


def kept_windows(case: Case, channels: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Evenly spaced windows of the probe's runs: their row numbers, and their frames."""
    most = min(MOST_KEPT, MOST_KEPT_BYTES / (4 * HISTORY * len(channels) * math.prod(case.grid)))
    stride, columns = math.ceil(window_count(case, "valid") / most), case.reader("valid").require(channels)
    windows = (window for piece in pieces(case, "valid") for window in piece.windows()[0])
    kept = [window[:, columns] for row, window in enumerate(windows) if row % stride == 0]
    return stride * np.arange(len(kept)), np.stack(kept)


def input_channels(case: Case) -> list[str]:
    """What our own models see. As in the paper, a stored energy field is left out."""
    return [name for name in case.reader("test").channels if name != "energy"]


@stored
def true_totals(case: Case, split: str) -> pd.DataFrame:
    """A row for each window: each target's total at the next frame, its `previous` total, and persistence's error."""
    reader, tables = case.reader(split), []
    for piece in pieces(case, split):
        recent = piece.fields[HISTORY - 2 :]  # the last total's own change needs the frame before it
        frames = torch.from_numpy(recent[1:, reader.require(input_channels(case))])
        columns = {
            "run": piece.run,
            "group": case.group(reader.runs[piece.run]),
            "frame": piece.start + np.arange(HISTORY, len(piece.fields)),
            "time": piece.times[HISTORY:],
            "persistence error": vrmse(frames[:-1], frames[1:]).mean(1).numpy(),
        }
        for name, density in densities(recent, reader.channels).items():
            total = density.reshape(len(density), -1) @ reader.volumes.ravel()
            columns |= {name: total[2:], f"previous {name}": total[1:-1]}
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)
