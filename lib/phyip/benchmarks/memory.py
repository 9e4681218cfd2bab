"""The memory that an audit takes, against what it planned on."""

import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import psutil
import torch
from torch import nn

from phyip.probing import audit

# The shape of a row, the layer's width, the target's components, the rows of a batch and of a split, and options.
CASES: dict[str, tuple[tuple[int, ...], int, int, int, int, dict[str, Any]]] = {
    "100 components": ((8,), 32, 100, 1000, 15_000, {}),
    "100 components, in one batch": ((8,), 32, 100, 15_000, 15_000, {}),
    "a wide layer": ((8,), 1024, 1, 500, 5000, {}),
    "long sequences, erased": ((256, 4), 64, 2, 100, 400, {"intervene": True}),
    "many short rows, 12 draws": ((8,), 16, 1, 2000, 200_000, {"draws": 12}),
}


def peak_bytes() -> int:
    """The most that this process has held."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _measure(name: str) -> tuple[float, float]:
    shape, width, components, batch, rows, options = CASES[name]
    torch.manual_seed(0)
    model, mix = nn.Sequential(nn.Linear(shape[-1], width), nn.GELU()), torch.randn(shape[-1], components)
    inputs = [[torch.randn(batch, *shape) for _ in range(rows // batch)] for _ in range(2)]
    train, test = ([(x, (x @ mix).sin_()) for x in split] for split in inputs)
    # A first call loads libraries, which are no part of the audit's memory.
    x = torch.randn(40, 2)
    audit(nn.Linear(2, 2), [(x[:20], x[:20, 0])], [(x[20:], x[20:, 0])], intervene=True)
    before = psutil.Process().memory_info().rss
    planned = audit(model, train, test, **options).settings["planned_gb"]
    return (peak_bytes() - before) / 1e6, 1e3 * planned


def main() -> int:
    """Print each case, run in a process of its own. The status is 1 if one takes more than it planned."""
    within = []
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for name, (taken, planned) in zip(CASES, pool.map(_measure, CASES), strict=True):
            within.append(taken <= planned)
            mark = "met   " if within[-1] else "MISSED"
            print(f"{mark} {name}: {taken:.0f} of {planned:.0f} MB, or {taken / planned:.2f} (at most 1)", flush=True)
    return 0 if all(within) else 1
