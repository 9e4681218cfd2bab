"""The built-in flows as data sets in The Well's format, kept in the result store."""

import zlib
from dataclasses import replace
from functools import cache
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from phyip.files import atomic, digest
from phyip.fluids.system.flows import FLOWS, Flow, simulate
from phyip.fluids.system.well.geometry import coarsen
from phyip.fluids.system.well.writer import write_run, write_statistics
from phyip.keys import library_digest
from phyip.progress import notice
from phyip.runs.grid import gather
from phyip.runs.settings import Settings
from phyip.store import result_path, store_folder, stored

SPLITS = ("train", "valid", "test")


def sized(name: str, profile: str) -> Flow:
    """A flow at the size of `profile`."""
    flow = FLOWS[name]
    if profile != "smoke":
        return flow
    cells = tuple(count // 2 for count in flow.cells)
    return replace(flow, cells=cells, grid=tuple(max(16, count) for count in cells), times=flow.times[:7])


def run_values(settings: Settings, name: str, split: str) -> list[tuple[float, ...]]:
    """The parameters of each run. `train` pretrains, `valid` fits the probes, and only `test` has unseen values."""
    flow = FLOWS[name]
    count = settings.pick(smoke=(2, 5, 2), laptop=(90, 15, 8))[SPLITS.index(split)]
    groups = (flow.seen, flow.between, flow.beyond) if split == "test" else (flow.seen,)
    return [values for group in groups for values in islice(cycle(group), count)]


def _seed(settings: Settings, split: str) -> int:
    return 0 if split == "train" else settings.seed


@cache
def _simulator() -> str:
    """Asked for with every batch that is read. `simulation` itself notices an edit."""
    return library_digest([Path(__file__)])


def folder(settings: Settings, name: str, split: str) -> Path:
    """The data set that holds a split. Pretraining runs have one of their own, which no seed changes."""
    key = digest([settings.profile, split == "train", _seed(settings, split), _simulator()])
    return store_folder() / "fluids" / f"{name}-{key}"


def _file(settings: Settings, name: str, split: str, run: int) -> Path:
    return folder(settings, name, split) / "data" / split / f"{name}_analogue_{run:04}.hdf5"


@stored
def simulation(settings: Settings, name: str, split: str, run: int) -> int:
    """Simulate one run into its file, and return the file's checksum."""
    flow, values = sized(name, settings.profile), run_values(settings, name, split)[run]
    seed = (list(FLOWS).index(name), SPLITS.index(split), _seed(settings, split), run)
    fine, fields = np.ones(flow.cells), {}
    for field, frames in simulate(flow, values, seed).items():
        channels_first = np.moveaxis(frames, -1, 0) if field == "velocity" else frames
        averaged = coarsen(channels_first, fine, flow.grid)
        fields[field] = np.moveaxis(averaged, 0, -1) if field == "velocity" else averaged
    box = flow.start(np.random.default_rng(0), flow.cells, *values).box
    sides = zip("xyz", box.corner, flow.cells, flow.grid, strict=False)
    axes = {axis: low + (np.arange(count) + 0.5) * box.spacing * cells / count for axis, low, cells, count in sides}
    parameters = dict(zip(flow.parameters, values, strict=True))
    with atomic(_file(settings, name, split, run)) as scratch:
        write_run(
            scratch,
            f"{name}_analogue",
            fields,
            times=flow.times_of(seed),
            axes=axes,
            boundaries=box.boundaries,
            parameters=parameters,
        )
        return zlib.crc32(scratch.read_bytes())


def ensure(settings: Settings, name: str, split: str) -> Path:
    """Simulate what the store lacks of a split, and return its data set's folder."""
    common = Settings(settings.profile, _seed(settings, split), "cpu")
    calls = [(common, name, split, run) for run in range(len(run_values(settings, name, split)))]
    for call, checksum in zip(calls, gather(simulation, calls), strict=True):
        file = _file(*call)
        if not file.exists() or zlib.crc32(file.read_bytes()) != checksum:
            notice(f"{file.name} is missing or damaged, so it is simulated again")
            result_path(simulation, *call).unlink(missing_ok=True)
    gather(simulation, calls)
    root = folder(settings, name, split)
    if split != "test":
        write_statistics(root, split)
    return root
