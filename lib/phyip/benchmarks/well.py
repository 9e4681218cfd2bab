"""The bytes read and the peak memory on stand-ins for The Well's files, and again on ten times the runs. Linux only."""

import importlib
import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import psutil

from phyip.benchmarks.memory import peak_bytes
from phyip.fluids.experiments.activations import activations
from phyip.fluids.models.windows import Windows
from phyip.fluids.system.cases import choose
from phyip.fluids.system.labels import input_channels
from phyip.fluids.system.well.reader import Reader
from phyip.fluids.system.well.stand_ins import SHAPES, write_stand_in
from phyip.runs.settings import Settings

# The frames of a run that a pass reads, which are enough for two pieces, and the paper profile's batch.
SIZES = {"turbulent_radiative_layer_2D": (36, 32), "supernova_explosion_64": (8, 8), "convective_envelope_rsg": (6, 8)}
MOST_READ, MOST_GROWTH = 1.1, 1.2


def _bytes_read() -> int:
    return psutil.Process().io_counters().read_chars


def _measure(root: Path) -> tuple[float, float, float]:
    """A pass's bytes over those of its frames, the gigabytes that a step of pretraining reads, and those held."""
    os.environ["PHYIP_STORE"] = str(root.parent / "store")
    importlib.import_module("the_well.data")  # so that its own files are not counted
    [case] = (case for case in choose(Settings(device="cpu"), root).values() if case.path)
    frames = sum(run.frames for split in ("valid", "test") for run in case.reader(split).runs)
    wanted = frames * Reader(case.path, "test").frame_bytes
    windows, start = Windows(case, input_channels(case), SIZES[root.name][1], seed=0), _bytes_read()
    activations(case, None)
    passed = _bytes_read()
    windows.at(0, slice(1))  # the other steps of this pool read nothing
    return (passed - start) / wanted, (_bytes_read() - passed) / windows.steps / 1e9, peak_bytes() / 1e9


def _once_and_tenfold(folder: Path, name: str) -> list[tuple[float, float, float]]:
    files = [write_stand_in(folder, name, split, frames=SIZES[name][0], filled=True) for split in ("valid", "test")]
    files.append(write_stand_in(folder, name, "train", frames=SHAPES[name].frames))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        once = pool.submit(_measure, folder / name).result()
        for file in files:
            for copy in range(1, 10):
                file.with_stem(f"copy{copy}").hardlink_to(file)
        return [once, pool.submit(_measure, folder / name).result()]


def main() -> int:
    """Print each data set's figures, from a process for each size. The status is 1 if one misses its target."""
    met = []
    for name in SIZES:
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
