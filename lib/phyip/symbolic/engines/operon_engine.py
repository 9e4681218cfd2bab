"""Operon: genetic programming in C++, run in this process.

One long run tends to settle on a polynomial that fits well and is wrong. So a search is many short runs, and some
of them see the target divided by a term that an earlier run proposed. That turns a sum of two terms into a constant
plus one term, and evens out a target that spans decades, which matters because Operon weighs all rows alike.
"""

import re
from typing import Any, NamedTuple

import numpy as np

from phyip.arrays import Array
from phyip.progress import progress
from phyip.symbolic.engines.task import Task
from phyip.symbolic.fitting import Rows
from phyip.symbolic.formula import Formula, Term, multiply
from phyip.symbolic.parsing import parse_formula

INSTALL = "For Operon, run `pip install pyoperon` (Linux x86-64 and Apple silicon)."


class Run(NamedTuple):
    """One run of Operon.

    Attributes:
        sums: Whether it may add and use functions. If not, it looks for one product, which is far quicker.
        divided: Whether the target is first divided by a term.
        share: The share of rows to draw from, those with the smallest targets.
    """

    sums: bool
    divided: bool
    share: float


RUNS = (
    Run(sums=True, divided=False, share=1.0),
    Run(sums=True, divided=False, share=0.7),
    *(Run(sums=False, divided=True, share=share) for share in (1.0, 0.9, 0.8) * 5),
    Run(sums=True, divided=True, share=0.95),
)
ROWS_PER_RUN = 128


def search(task: Task) -> list[Formula]:
    """The Pareto fronts of all the runs."""
    rng, rows = np.random.default_rng(task.seed), Rows(task.points)
    formulas: list[Formula] = []
    one = (0,) * len(task.points)
    used = {one}
    latest: Formula = ()
    for run in progress(RUNS * task.effort, "Operon runs"):
        powers = one
        if run.divided and run.sums:
            powers = _divisor(formulas, rows, task.target, set()) or one
        elif run.divided:
            powers = _divisor([latest], rows, task.target, used) or _divisor(formulas, rows, task.target, used) or one
            used.add(powers)
        target = task.target / rows.product(powers)
        smallest = np.argsort(np.abs(target), kind="stable")[: round(run.share * len(target))]
        sample = rng.permutation(smallest)[:ROWS_PER_RUN]
        if np.ptp(target[sample]) == 0:
            sample = np.arange(len(target))
        front = _evolve(task.points[:, sample], target[sample], _options(run, task), int(rng.integers(2**31)))
        formulas += [multiply((Term(1.0, powers),), formula) for formula in front]
        latest = formulas[-1] if front else ()
    return formulas


def _options(run: Run, task: Task) -> dict[str, Any]:
    if run.sums:
        # Operon gives every variable a signed weight, so it needs no subtraction.
        symbols = ",".join(["add", "mul", "div", "constant", "variable", *task.functions])
        return {"allowed_symbols": symbols, "population_size": 250, "generations": 25, "optimizer_iterations": 3}
    return {
        "allowed_symbols": "mul,div,constant,variable",
        "population_size": 120,
        "generations": 20,
        "mutation": dict.fromkeys(["changevar", "changefunc", "insertsubtree", "replacesubtree", "removesubtree"], 1.0),
        "mutation_probability": 0.5,
    }


def _divisor(formulas: list[Formula], rows: Rows, target: Array, used: set[tuple[int, ...]]) -> tuple[int, ...] | None:
    """Of the unused products of powers in the formulas, the one most nearly proportional to the target."""
    spreads = {}
    with np.errstate(all="ignore"):
        for powers in sorted({term.powers for formula in formulas for term in formula} - used):
            quotient = np.abs(target / rows.product(powers))
            if np.isfinite(quotient**2).all() and quotient[target != 0].all():
                spreads[powers] = float(np.log(quotient[target != 0]).std())
    return min(spreads, key=lambda powers: spreads[powers], default=None)


def _evolve(points: Array, target: Array, options: dict[str, Any], seed: int) -> list[Formula]:
    """One run's front, with the most accurate formula last."""
    from pyoperon.sklearn import SymbolicRegressor

    size = float(np.sqrt(np.mean(target**2)))
    regressor = SymbolicRegressor(objectives=["r2", "length"], max_length=21, n_threads=1, random_state=seed, **options)
    regressor.fit(points.T, target / size)
    front = sorted(regressor.pareto_front_, key=lambda member: -member["mean_squared_error"])
    texts = (re.sub(r"X(\d+)", lambda name: f"x{int(name[1]) - 1}", member["model"]) for member in front)
    return [formula for text in texts if (formula := parse_formula(f"{size!r} * ({text})", len(points)))]
