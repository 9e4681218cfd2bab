"""Which data and which models a chapter studies: the built-in analogues, or real copies of The Well."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import fsspec
import numpy as np

from phyip.errors import InputError
from phyip.files import digest
from phyip.fluids.system import analogues
from phyip.fluids.system.flows import FLOWS
from phyip.fluids.system.well import headers
from phyip.fluids.system.well.copies import is_address
from phyip.fluids.system.well.geometry import PATCH
from phyip.fluids.system.well.reader import Reader
from phyip.fluids.system.well.statistics import read_statistics
from phyip.progress import progress
from phyip.runs.grid import Result, gather
from phyip.runs.settings import Settings

GROUPS = SEEN, BETWEEN, BEYOND = ("in distribution", "interpolation", "extrapolation")
CELLS_IN_A_BATCH = 2**21


@dataclass(frozen=True)
class Case:
    """One flow, with where its data and its models come from. `choose` makes all three.

    Attributes:
        settings: The chapter's.
        flow: A key of `FLOWS`.
        grid: The cells that the models see.
        path: Of a real data set. Empty for the analogue.
        contents: A digest of the real files' names, sizes and dates, so that results follow the data.
        checkpoints: The folder or Hub account that holds published models. Empty for our own.
    """

    settings: Settings
    flow: str
    grid: tuple[int, ...]
    path: str = ""
    contents: str = ""
    checkpoints: str = ""

    @property
    def title(self) -> str:
        """Its name on a page."""
        return FLOWS[self.flow].counterpart if self.path else f"{FLOWS[self.flow].title} analogue"

    @property
    def volume(self) -> float:
        """Of the whole box."""
        return float(self.reader("test").volumes.sum())

    @property
    def one_trajectory(self) -> bool:
        """Whether its runs are cuts of a single simulation, as the real envelope's are, and so not independent."""
        return bool(self.path) and self.flow == "convection"

    def batch_size(self, windows: int) -> int:
        """At most `windows`, and fewer if the grid is so large that they would not fit a GPU together."""
        return min(windows, max(1, CELLS_IN_A_BATCH // math.prod(self.grid)))

    def root(self, split: str) -> str:
        """The data set that holds a split."""
        return self.path or str(analogues.folder(self.settings, self.flow, split))

    def reader(self, split: str) -> Reader:
        """One split: `train` for pretraining, `valid` for fitting probes, or `test`."""
        return _reader(self, split, self.root(split))

    def group(self, run: headers.Run) -> str:
        """Whether pretraining saw this run's parameters, or values on both sides of them, or neither."""
        flow = FLOWS[self.flow]
        # Published models saw every value. The real envelope and supernova have no parameter to hold out.
        if self.checkpoints or not set(flow.parameters) <= set(run.parameters):
            return SEEN
        values, seen = np.array([run.parameters[name] for name in flow.parameters]), np.array(flow.seen)
        if np.isclose(values, seen, rtol=0.1, atol=0).all(1).any():  # The Well lists its values rounded
            return SEEN
        return BETWEEN if ((seen.min(0) <= values) & (values <= seen.max(0))).all() else BEYOND

    def runs(self, split: str) -> list[int]:
        """The runs of a split that are used. Only the test split keeps those with unseen parameters."""
        runs = self.reader(split).runs
        if not (kept := [index for index, run in enumerate(runs) if split == "test" or self.group(run) == SEEN]):
            flow = FLOWS[self.flow]
            raise InputError(
                f"Every run in {self.root(split)}/data/{split} has parameters that are held out for testing. "
                f"Add the files whose {', '.join(flow.parameters)} is among {[v for (v, *_) in flow.seen]}."
            )
        return kept


@lru_cache(maxsize=9)
def _reader(case: Case, split: str, root: str) -> Reader:
    return Reader(root, split, case.grid, cropped=not case.checkpoints)


def _real_data_sets(well_path: str) -> dict[str, str]:
    """The data sets at or directly under `well_path`, by flow."""
    path = well_path.rstrip("/") if is_address(well_path) else str(Path(well_path).expanduser().resolve())
    system, folder = fsspec.url_to_fs(path)
    names = [flow.counterpart for flow in FLOWS.values()]
    found = {key: f"{path}/{name}" for key, name in zip(FLOWS, names, strict=True) if system.isdir(f"{folder}/{name}")}
    if not found and system.isdir(f"{folder}/data"):
        # The supernova's files leave the resolution out of their name.
        given = headers.read(path, "test").name
        found = {key: path for key, name in zip(FLOWS, names, strict=True) if name in (given, f"{given}_64")}
    if not found:
        raise InputError(
            f"{path} is none of {', '.join(names)}, and holds none of them. "
            "Point well_path at a data set's folder, which has data/ and stats.yaml, or at the folder above it."
        )
    return found


def _grid(reader: Reader, max_cells: int) -> tuple[int, ...]:
    sizes = [[n for n in range(PATCH, min(max_cells or c, c) + 1, PATCH) if c % n == 0] for c in reader.grid]
    if not all(sizes):
        raise InputError(
            f"{reader.runs[0].file} has {list(reader.grid)} cells, and the U-Nets need a multiple of {PATCH} along "
            "each axis. Use the data set at its published size."
        )
    return tuple(map(max, sizes))


def _real(settings: Settings, flow: str, path: str, max_cells: int, checkpoints: str) -> Case:
    splits = analogues.SPLITS[1:] if checkpoints else analogues.SPLITS
    readers = [Reader(path, split, cropped=not checkpoints) for split in splits]
    for reader in readers:
        reader.require(["density", "pressure", *readers[0].channels])
        if sum(name.startswith("velocity_") for name in reader.channels) != len(reader.grid):
            reader.require(["velocity"])
    statistics = read_statistics(path, readers[0].channels)
    listing = [(name, *headers.stamp(about)) for split in splits for name, about in headers.files(path, split).items()]
    if checkpoints and (folder := Path(checkpoints).expanduser()).is_dir():
        checkpoints, models = str(folder.resolve()), sorted(folder.glob(f"*-{FLOWS[flow].counterpart}/*"))
        listing += [(file.name, file.stat().st_size, file.stat().st_mtime) for file in models]
    contents = digest([listing, {name: values.tolist() for name, values in statistics.items()}])
    case = Case(settings, flow, _grid(readers[0], max_cells), path, contents, checkpoints)
    for split in splits:
        case.runs(split)
    return case


def choose(
    settings: Settings, well_path: str | os.PathLike[str] = "", *, max_cells: int = 0, checkpoints: str = ""
) -> dict[str, Case]:
    """The three cases. Real data is checked here, and nothing is simulated yet.

    Args:
        settings: The chapter's.
        well_path: A folder or address, such as `hf://datasets/polymathic-ai`, that is or holds one or more of
            The Well's three data sets. Each takes the place of its analogue.
        max_cells: Average real data onto at most this many cells along each axis. 0 keeps them all.
        checkpoints: For the real data sets, load `{checkpoints}/{Class}-{data set}` instead of pretraining.
            It is a folder, or a Hub account such as `polymathic-ai`.
    """
    if type(max_cells) is not int or (max_cells != 0 and max_cells < PATCH):
        raise InputError(f"max_cells must be 0, or a whole number of at least {PATCH}, not {max_cells!r}.")
    if not well_path and (checkpoints or max_cells):
        raise InputError("checkpoints and max_cells apply to real data. Give well_path too, or leave them out.")
    if checkpoints and max_cells:
        raise InputError("Published models were trained at full resolution. With checkpoints, leave max_cells out.")
    real = _real_data_sets(str(well_path)) if well_path else {}
    return {
        name: _real(settings, name, real[name], max_cells, str(checkpoints))
        if name in real
        else Case(settings, name, analogues.sized(name, settings.profile).grid)
        for name in FLOWS
    }


def spread(function: Callable[..., Result], calls: Sequence[Sequence[Any]]) -> list[Result]:
    """`gather`, for calls that each start with a case. The plan has memory for one call on real data at a time."""
    in_turn = [call for call in calls if call[0].path]
    for call in progress(in_turn, function.__name__):
        function(*call)
    return gather(function, calls)
