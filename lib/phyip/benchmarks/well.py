"""The bytes read and the peak memory on stand-ins for The Well's files, and again on ten times the runs. Linux only."""

import importlib
import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import psutil
import yaml

from phyip.arrays import Array
from phyip.benchmarks.memory import peak_bytes
from phyip.fluids import Reader, activations, choose, input_channels
from phyip.fluids.backbones import Windows
from phyip.fluids.well import write_run
from phyip.runs.settings import Settings

MOST_READ = 1.1
MOST_GROWTH = 1.2


@dataclass(frozen=True, eq=False)
class Shape:
    """The shape of one of The Well's data sets.

    Attributes:
        frames: In a run.
        pass_frames: What a run is cut to for the pass here. They are enough for two pieces.
        batch: The `paper` profile's.
        scalars: The names of its scalar fields.
        axes: Its cells' centres.
    """

    frames: int
    pass_frames: int
    batch: int
    scalars: tuple[str, ...]
    axes: dict[str, Array]
    grid_type: str = "cartesian"


SHAPES = {
    "turbulent_radiative_layer_2D": Shape(
        101, 36, 32, ("density", "pressure"), {"x": np.linspace(-0.5, 0.5, 128), "y": np.linspace(-1, 2, 384)}
    ),
    "supernova_explosion_64": Shape(
        59, 8, 8, ("density", "pressure", "temperature"), dict.fromkeys("xyz", np.arange(64.0))
    ),
    "convective_envelope_rsg": Shape(
        100,
        6,
        8,
        ("density", "energy", "pressure"),
        {
            "r": np.geomspace(300, 6700, 513)[1::2],
            "theta": np.linspace(np.pi / 4, 3 * np.pi / 4, 257)[1::2],
            "phi": np.linspace(0, np.pi, 513)[1::2],
        },
        "spherical",
    ),
}


def write_stand_in(folder: Path, name: str, split: str, *, frames: int, filled: bool = False) -> Path:
    """Write one run as a sparse file, which reads as zeros, and return it. If `filled`, its density and pressure are 1.

    The data set is `folder / name`, and gets a `stats.yaml`.
    """
    shape = SHAPES[name]
    grid = tuple(map(len, shape.axes.values()))
    path = folder / name / "data" / split / "run.hdf5"
    path.parent.mkdir(parents=True)
    empty = dict.fromkeys(shape.scalars, np.empty((0, *grid))) | {"velocity": np.empty((0, *grid, len(grid)))}
    boundaries = ["open"] * len(grid)
    write_run(
        path,
        name,
        empty,
        times=range(frames),
        axes=shape.axes,
        boundaries=boundaries,
        parameters={},
        grid_type=shape.grid_type,
    )
    with h5py.File(path, "r+") as file:
        for field, values in empty.items():
            group = file["t1_fields" if field == "velocity" else "t0_fields"]
            attributes = dict(group.pop(field).attrs)
            sparse = group.create_dataset(field, (1, frames, *values.shape[1:]), "f4", fill_time="never")
            sparse.attrs.update(attributes)
            # HDF5 gives a field its place in the file only when some of it is written.
            sparse[(-1,) * sparse.ndim] = 0
            if filled and field in ("density", "pressure"):
                for frame in range(frames):
                    sparse[0, frame] = np.ones(grid, np.float32)
    ones = dict.fromkeys(shape.scalars, 1.0) | {"velocity": [1.0] * len(grid)}
    (folder / name / "stats.yaml").write_text(yaml.safe_dump({"mean": ones, "std": ones}), encoding="utf-8")
    return path


def _bytes_read() -> int:
    return psutil.Process().io_counters().read_chars


def _measure(root: Path) -> tuple[float, float, float]:
    """A pass's bytes over those of its frames, the gigabytes that a step of pretraining reads, and those held."""
    os.environ["PHYIP_STORE"] = str(root.parent / "store")
    importlib.import_module("the_well.data")  # so that its own files are not counted
    [case] = (case for case in choose(Settings(device="cpu"), root).values() if case.path)
    frames = sum(run.frames for split in ("valid", "test") for run in case.reader(split).runs)
    wanted = frames * Reader(case.path, "test").frame_bytes
    windows = Windows(case, input_channels(case), SHAPES[root.name].batch, seed=0)
    start = _bytes_read()
    activations(case, None)
    passed = _bytes_read()
    windows.at(0, slice(1))  # the other steps of this pool read nothing
    return (passed - start) / wanted, (_bytes_read() - passed) / windows.steps / 1e9, peak_bytes() / 1e9


def _once_and_tenfold(folder: Path, name: str) -> list[tuple[float, float, float]]:
    shape = SHAPES[name]
    files = [write_stand_in(folder, name, split, frames=shape.pass_frames, filled=True) for split in ("valid", "test")]
    files.append(write_stand_in(folder, name, "train", frames=shape.frames))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        once = pool.submit(_measure, folder / name).result()
        for file in files:
            for copy in range(1, 10):
                file.with_stem(f"copy{copy}").hardlink_to(file)
        return [once, pool.submit(_measure, folder / name).result()]


def main() -> int:
    """Print each data set's figures, from a process for each size. The status is 1 if one misses its target."""
    met = []
    for name in SHAPES:
        with tempfile.TemporaryDirectory() as folder:
            (_, _, small), (read, step, large) = _once_and_tenfold(Path(folder), name)
        met.append(read <= MOST_READ and large / small <= MOST_GROWTH)
        print(
            f"{'met   ' if met[-1] else 'MISSED'} {name}: a pass reads {read:.2f} times its frames "
            f"(at most {MOST_READ}), and a step of pretraining {step:.3f} GB. Peak memory is {small:.2f} GB, "
            f"and {large:.2f} GB on ten times the runs: {large / small:.2f} (at most {MOST_GROWTH})",
            flush=True,
        )
    return 0 if all(met) else 1
