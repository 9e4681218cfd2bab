"""The size series: paper 1's headline experiment at each size, with a record that grows as the models finish.

`python -m phyip.benchmarks.sizes` needs no install and no network. Run again, it does only what the record lacks.
"""

import argparse
import sys
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from itertools import product
from pathlib import Path

import joblib
import torch

from phyip.errors import InputError, exit_status
from phyip.files import require_writable, user_path
from phyip.keys import source_digest
from phyip.orbits import size_record, sizes
from phyip.orbits.readings import CLOSEST
from phyip.orbits.task import with_long_step
from phyip.runs.grid import perform, worker_count
from phyip.runs.settings import Settings

SIZES = {str(size): size for size in sizes.SERIES}


def _measure(size: sizes.Size, seed: int, settings: Settings, out: Path) -> None:
    started = time.monotonic()
    found = sizes.measure(size, seed, settings)
    on_cpu = settings.device == "cpu"
    about = {
        "device": settings.device,
        "hardware": f"One core, {torch.backends.cpu.get_cpu_capability()}" if on_cpu else torch.cuda.get_device_name(),
        "torch": str(torch.__version__),
        "code": source_digest([Path(sizes.__file__)]),
        "date": f"{datetime.now(UTC):%Y-%m-%d}",
        "profile": settings.profile,
        "seconds": time.monotonic() - started,
    }
    size_record.add(out, about | vars(size) | {"backbone": seed} | found)


def _summary(out: Path) -> str:
    """ρ under the closest reading, as the mean over seeds."""
    scores = size_record.table("scores", out).where(**vars(CLOSEST)).table
    steps = scores["steps"].map(" {:.0f}".format, na_action="ignore").fillna("")
    scores["method"] += steps
    return scores.pivot_table("rho", ["device", "blocks", "width", "parameters"], "method").round(2).to_string()


def _run(options: argparse.Namespace) -> int:
    settings = with_long_step(Settings(options.profile, device=options.device))
    on_cpu = settings.device == "cpu"
    chosen = [SIZES[name] for name in options.sizes] or (sizes.ON_CPU if on_cpu else sizes.ON_GPU)
    seeds = options.seeds or ([0] if on_cpu else [0, 1, 2])
    if min(seeds) < 0:
        raise InputError(f"Seeds are whole numbers from 0, not {min(seeds)}.")
    out = user_path(options.out).absolute()
    require_writable(out.parent)
    recorded = size_record.models(out)
    if any(entry["profile"] != settings.profile for entry in recorded):
        raise InputError(f"{out} holds models of another profile than {settings.profile}. Name another file.")
    done = {(entry["device"], sizes.Size(entry["blocks"], entry["width"]), entry["backbone"]) for entry in recorded}
    largest_first = [size for size in reversed(sizes.SERIES) if size in chosen]
    missing = [job for job in product(largest_first, sorted(set(seeds))) if (settings.device, *job) not in done]
    # One process cannot launch a small model's kernels as fast as a GPU runs them, so many processes share it.
    workers = worker_count() if on_cpu else min(joblib.cpu_count(), max(len(missing), 1))
    perform([partial(_measure, size, seed, settings, out) for size, seed in missing], "models", workers=workers)
    print(_summary(out))
    print(f"The record is {options.out}")
    return 0


def main(arguments: Sequence[str] = ()) -> int:
    """Run the models that the record lacks, and print ρ against size."""
    parser = argparse.ArgumentParser(prog="python -m phyip.benchmarks.sizes", description="Run the size series.")
    parser.add_argument("--device", default="auto", choices=("auto", "cpu", "cuda"))
    parser.add_argument("--sizes", nargs="+", default=[], choices=SIZES, help="the first 3, or on a GPU the last 4")
    parser.add_argument("--seeds", nargs="+", type=int, metavar="N", help="0 1 2 on a GPU, 0 on a CPU")
    parser.add_argument("--profile", default="laptop", choices=("smoke", "laptop"), help="smoke is a rehearsal")
    parser.add_argument("--out", type=Path, default=Path("_build/sizes.jsonl"), metavar="FILE", help="the record")
    options = parser.parse_args(arguments)
    return exit_status(lambda: _run(options))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
