"""The processor time of each call that users make, on one thread, over that of a floor or a peer in the same run."""

import importlib.util
import math
import os
import platform
import time

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from phyip.benchmarks.speed.cases import CASES, Case
from phyip.probing.scores import resampling
from phyip.training import seeded

MOST_ROUNDS = 9
ENOUGH_SECONDS = 2.5  # once a case has taken this long, it starts no further round


def _clock() -> float:
    """The processor time of this process, and of those that it has waited for."""
    of_children = os.times()
    return time.process_time() + of_children.children_user + of_children.children_system


def least_seconds(case: Case) -> tuple[float, float]:
    """The least times of the call and of what it is held against. They take turns, so a busy spell slows both."""
    with seeded(0):
        works = case.make()
    least = [math.inf, math.inf]
    began = _clock()
    for _ in range(MOST_ROUNDS):
        for at, work in enumerate(works):
            resampling.cache_clear()  # each call pays for the draws of its bootstrap, as a first call does
            started = _clock()
            work()
            least[at] = min(least[at], _clock() - started)
        if _clock() - began > ENOUGH_SECONDS:
            break
    return least[0], least[1]


def row(case: Case) -> str:
    """One line of the table. A case that needs a package which is not installed says so."""
    if missing := [package for package in case.needs if not importlib.util.find_spec(package)]:
        return f"| {case.call} | {case.size} | not run | Needs {' and '.join(missing)} | |"
    ours, theirs = least_seconds(case)
    return f"| {case.call} | {case.size} | {ours:.2g} | {case.against} | {ours / theirs:.3g} |"


def main() -> int:
    """Print the table, in Markdown."""
    torch.set_num_threads(1)
    print(f"Python {platform.python_version()}, torch {torch.__version__}, numpy {np.__version__}, one thread\n")
    print("| Call | Input | Seconds | Held against | Ratio |\n|---|---|---|---|---|")
    with threadpool_limits(1):
        for case in CASES:
            print(row(case), flush=True)
    return 0
