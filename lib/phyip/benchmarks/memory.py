"""The memory that an audit takes, against what it planned on."""

import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import psutil
import torch
from torch import nn

from phyip.probing.auditing import audit

CASES: dict[str, dict[str, Any]] = {
    "100 components": {"width": 32, "components": 100, "batch": 1000, "rows": 15_000},
    "100 components, in one batch": {"width": 32, "components": 100, "batch": 15_000, "rows": 15_000},
    "a wide layer": {"width": 1024, "batch": 500, "rows": 5000},
    "long sequences, erased": {
        "shape": (256, 4),
        "width": 64,
        "components": 2,
        "batch": 100,
        "rows": 400,
        "intervene": True,
    },
    "many short rows, 12 draws": {"width": 16, "batch": 2000, "rows": 200_000, "draws": 12},
}


def peak_bytes() -> int:
    """The most that this process has held."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _measure(
    width: int, batch: int, rows: int, shape: tuple[int, ...] = (8,), components: int = 1, **options: Any
) -> tuple[float, float]:
    """The megabytes taken and planned, to audit a layer of this `width` on two splits of `rows` of this `shape`."""
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(shape[-1], width), nn.GELU())
    mix = torch.randn(shape[-1], components)

    def split() -> list[tuple[torch.Tensor, torch.Tensor]]:
        inputs = [torch.randn(batch, *shape) for _ in range(rows // batch)]
        return [(x, (x @ mix).sin_()) for x in inputs]

    train, test = split(), split()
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
        for name, case in CASES.items():
            taken, planned = pool.submit(_measure, **case).result()
            within.append(taken <= planned)
            mark = "met   " if within[-1] else "MISSED"
            print(f"{mark} {name}: {taken:.0f} of {planned:.0f} MB, or {taken / planned:.2f} (at most 1)", flush=True)
    return 0 if all(within) else 1
