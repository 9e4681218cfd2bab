"""Which data a chapter studies: the built-in analogues, which are simulated into the store, or real copies of The Well.

The `train` split pretrains the backbones, `valid` fits the probes, and only `test` has runs with unseen parameters.
"""

import math
import os
import zlib
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import cycle, islice
from pathlib import Path

import fsspec
import huggingface_hub
import numpy as np

from phyip.errors import InputError
from phyip.files import atomic, digest
from phyip.fluids import well
from phyip.fluids.flows import FLOWS, simulate, sized
from phyip.fluids.models import ARCHITECTURES
from phyip.fluids.quantities import PATCH, coarsen
from phyip.fluids.reader import Reader, write_statistics
from phyip.fluids.well import SPLITS
from phyip.keys import library_digest
from phyip.progress import notice
from phyip.runs.grid import gather
from phyip.runs.settings import Settings
from phyip.store import result_path, store_folder, stored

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
        contents: A digest of the real files' names, sizes and dates, and of Hub models' commits. Results follow it.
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

    @property
    def pretrains(self) -> bool:
        """Whether its backbones are trained here. Otherwise they ship with the package, or are published."""
        if self.checkpoints:
            return False
        return bool(self.path) or self.settings.retrain or self.settings.profile != "laptop"

    @property
    def splits(self) -> tuple[str, ...]:
        """The splits that it needs."""
        return SPLITS if self.pretrains else SPLITS[1:]

    def batch_size(self, windows: int) -> int:
        """At most `windows`, and fewer if the grid is so large that they would not fit a GPU together."""
        return min(windows, max(1, CELLS_IN_A_BATCH // math.prod(self.grid)))

    def root(self, split: str) -> str:
        """The data set that holds a split."""
        return self.path or str(_analogue_folder(self.settings, self.flow, split))

    def reader(self, split: str) -> Reader:
        """One split: `train` for pretraining, `valid` for fitting probes, or `test`."""
        return _reader(self, split, self.root(split))

    def group(self, run: well.Run) -> str:
        """One of `GROUPS`: whether pretraining saw this run's parameters, or values on both sides, or neither."""
        flow = FLOWS[self.flow]
        # Published models saw every value. The real envelope and supernova have no parameter to hold out.
        if self.checkpoints or not set(flow.parameters) <= set(run.parameters):
            return SEEN
        values = np.array([run.parameters[name] for name in flow.parameters])
        seen = np.array(flow.seen)
        if np.isclose(values, seen, rtol=0.1, atol=0).all(1).any():  # The Well lists its values rounded
            return SEEN
        inside = (seen.min(0) <= values) & (values <= seen.max(0))
        return BETWEEN if inside.all() else BEYOND

    def runs(self, split: str) -> list[int]:
        """The runs of a split that are used. Only the test split keeps those with unseen parameters."""
        runs = self.reader(split).runs
        kept = [index for index, run in enumerate(runs) if split == "test" or self.group(run) == SEEN]
        if not kept:
            flow = FLOWS[self.flow]
            raise InputError(
                f"Every run in {self.root(split)}/data/{split} has parameters that are held out for testing. "
                f"Add the files whose {', '.join(flow.parameters)} is among {[values[0] for values in flow.seen]}."
            )
        return kept


@lru_cache(maxsize=len(FLOWS) * len(SPLITS))
def _reader(case: Case, split: str, root: str) -> Reader:
    return Reader(root, split, case.grid, cropped=not case.checkpoints)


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
    cases = {name: Case(settings, name, sized(name, settings.profile).grid) for name in FLOWS}
    if well_path:
        for name, path in _real_data_sets(str(well_path)).items():
            cases[name] = _real_case(settings, name, path, max_cells, str(checkpoints))
    return cases


def _real_data_sets(well_path: str) -> dict[str, str]:
    """The data sets at or directly under `well_path`, by flow."""
    path = well_path.rstrip("/") if well.is_address(well_path) else str(Path(well_path).expanduser().resolve())
    system, folder = fsspec.url_to_fs(path)
    names = {key: flow.counterpart for key, flow in FLOWS.items()}
    found = {key: f"{path}/{name}" for key, name in names.items() if system.isdir(f"{folder}/{name}")}
    if not found and system.isdir(f"{folder}/data"):
        # The supernova's files leave the resolution out of their name.
        given = well.read_header(path, "test").name
        found = {key: path for key, name in names.items() if name in (given, f"{given}_64")}
    if not found:
        raise InputError(
            f"{path} is none of {', '.join(names.values())}, and holds none of them. "
            "Point well_path at a data set's folder, which has data/ and stats.yaml, or at the folder above it."
        )
    return found


def _largest_grid(reader: Reader, max_cells: int) -> tuple[int, ...]:
    """Along each axis, the largest multiple of `PATCH` that divides it and is within `max_cells`."""
    grid = []
    for cells in reader.grid:
        limit = min(max_cells or cells, cells)
        divisors = [count for count in range(PATCH, limit + 1, PATCH) if cells % count == 0]
        if not divisors:
            raise InputError(
                f"{reader.runs[0].file} has {list(reader.grid)} cells, and the U-Nets need a multiple of {PATCH} "
                "along each axis. Use the data set at its published size."
            )
        grid.append(max(divisors))
    return tuple(grid)


def _hub_commit(name: str) -> str | None:
    """The commit that loading this model would give: the Hub's newest or, if that cannot be reached, the cached one."""
    try:
        return huggingface_hub.model_info(name, timeout=10).sha
    except Exception:  # its errors come from its HTTP client, which differs between versions
        cached = None
        with suppress(ValueError):  # a name that no repository can have is refused when it is loaded
            cached = huggingface_hub.try_to_load_from_cache(name, "config.json")
        return Path(cached).parent.name if isinstance(cached, str) else None


def _real_case(settings: Settings, flow: str, path: str, max_cells: int, checkpoints: str) -> Case:
    splits = SPLITS[1:] if checkpoints else SPLITS
    readers = [Reader(path, split, cropped=not checkpoints) for split in splits]
    for reader in readers:
        reader.require(["density", "pressure", *readers[0].channels])
        if sum(name.startswith("velocity_") for name in reader.channels) != len(reader.grid):
            reader.require(["velocity"])
    statistics = well.read_statistics(path, readers[0].channels)

    listing: list[tuple[object, ...]] = []
    for split in splits:
        listing += [(name, *well.file_stamp(details)) for name, details in well.list_files(path, split).items()]
    folder = Path(checkpoints).expanduser()
    if checkpoints and folder.is_dir():
        checkpoints = str(folder.resolve())
        for file in sorted(folder.glob(f"*-{FLOWS[flow].counterpart}/*")):
            listing.append((file.name, file.stat().st_size, file.stat().st_mtime))
    elif checkpoints:
        listing += [(_hub_commit(f"{checkpoints}/{name}-{FLOWS[flow].counterpart}"),) for name in ARCHITECTURES]
    contents = digest([listing, {name: values.tolist() for name, values in statistics.items()}])

    case = Case(settings, flow, _largest_grid(readers[0], max_cells), path, contents, checkpoints)
    for split in splits:
        case.runs(split)  # refuses a split that has only held-out runs
    return case


def run_values(settings: Settings, name: str, split: str) -> list[tuple[float, ...]]:
    """The parameters of each run in a split of an analogue."""
    flow = FLOWS[name]
    count = settings.pick(smoke=(2, 5, 2), laptop=(90, 15, 8))[SPLITS.index(split)]
    groups = (flow.seen, flow.between, flow.beyond) if split == "test" else (flow.seen,)
    return [values for group in groups for values in islice(cycle(group), count)]


def _data_seed(settings: Settings, split: str) -> int:
    return 0 if split == "train" else settings.seed


@cache
def _simulator_digest() -> str:
    """It is cached because every batch that is read asks for it. `simulation` itself notices an edit."""
    return library_digest([Path(__file__)])


def _analogue_folder(settings: Settings, name: str, split: str) -> Path:
    """The data set that holds a split. Pretraining runs have one of their own, which no seed changes."""
    key = digest([settings.profile, split == "train", _data_seed(settings, split), _simulator_digest()])
    return store_folder() / "fluids" / f"{name}-{key}"


def _analogue_file(settings: Settings, name: str, split: str, run: int) -> Path:
    return _analogue_folder(settings, name, split) / "data" / split / f"{name}_analogue_{run:04}.hdf5"


@stored
def simulation(settings: Settings, name: str, split: str, run: int) -> int:
    """Simulate one run of an analogue into its file, and return the file's checksum."""
    flow = sized(name, settings.profile)
    values = run_values(settings, name, split)[run]
    seed = (list(FLOWS).index(name), SPLITS.index(split), _data_seed(settings, split), run)
    volumes = np.ones(flow.cells)
    fields = {}
    for field, frames in simulate(flow, values, seed).items():
        if field == "velocity":
            fields[field] = np.moveaxis(coarsen(np.moveaxis(frames, -1, 0), volumes, flow.grid), 0, -1)
        else:
            fields[field] = coarsen(frames, volumes, flow.grid)

    box = flow.start(np.random.default_rng(0), flow.cells, *values).box
    sides = zip("xyz", box.corner, flow.cells, flow.grid, strict=False)
    axes = {axis: low + (np.arange(count) + 0.5) * box.spacing * cells / count for axis, low, cells, count in sides}
    with atomic(_analogue_file(settings, name, split, run)) as scratch:
        well.write_run(
            scratch,
            f"{name}_analogue",
            fields,
            times=flow.times_of(seed),
            axes=axes,
            boundaries=box.boundaries,
            parameters=dict(zip(flow.parameters, values, strict=True)),
        )
        return zlib.crc32(scratch.read_bytes())


def simulate_split(settings: Settings, name: str, split: str) -> Path:
    """Simulate what the store lacks of a split of an analogue, and return its data set's folder."""
    common = Settings(settings.profile, _data_seed(settings, split), "cpu")
    calls = [(common, name, split, run) for run in range(len(run_values(settings, name, split)))]
    for call, checksum in zip(calls, gather(simulation, calls), strict=True):
        file = _analogue_file(*call)
        if not file.exists() or zlib.crc32(file.read_bytes()) != checksum:
            notice(f"{file.name} is missing or damaged, so it is simulated again")
            result_path(simulation, *call).unlink(missing_ok=True)
    gather(simulation, calls)
    root = _analogue_folder(settings, name, split)
    if split != "test":
        write_statistics(root, split)
    return root
