"""Operon: genetic programming in C++, run in this process.

One long run tends to settle on a polynomial that fits well and is wrong. So a search is a few short runs, and one
of them sees the target divided by a term that an earlier run proposed. That turns a sum of two terms into a constant
plus one term, and evens out a target that spans decades, which matters because Operon weighs all rows alike.
"""

import re
from typing import NamedTuple

import numpy as np

from phyip.arrays import Array
from phyip.progress import progress
from phyip.symbolic.engines.task import Task
from phyip.symbolic.fitting import Rows
from phyip.symbolic.formula import Formula, Powers, Term, multiply
from phyip.symbolic.parsing import parse_formula

INSTALL = "For Operon, run `pip install pyoperon` (Linux x86-64 and Apple silicon)."


class Run(NamedTuple):
    """One run of Operon.

    Attributes:
        functions: Whether it may use functions and roots beside + × and ÷.
        divided: Whether the target is first divided by a term.
        share: The share of rows to draw from, those with the smallest targets.
    """

    functions: bool
    divided: bool
    share: float


RUNS = (
    Run(functions=False, divided=False, share=0.8),
    Run(functions=True, divided=False, share=1.0),
    Run(functions=True, divided=True, share=0.95),
)
ROWS_PER_RUN = 128


def search(task: Task) -> list[Formula]:
    """The Pareto fronts of all the runs."""
    rng, rows = np.random.default_rng(task.seed), Rows(task.points)
    formulas: list[Formula] = []
    one: Powers = (0,) * len(task.points)
    for run in progress(RUNS * task.effort, "Operon runs"):
        powers = (run.divided and _divisor(formulas, rows, task.target)) or one
        target = task.target / rows.product(powers)
        smallest = np.argsort(np.abs(target), kind="stable")[: round(run.share * len(target))]
        sample = rng.permutation(smallest)[:ROWS_PER_RUN]
        if np.ptp(target[sample]) == 0:
            sample = np.arange(len(target))
        # Operon gives every variable a signed weight, so it needs no subtraction.
        symbols = ["add", "mul", "div", "constant", "variable"] + ["square", *task.common_functions] * run.functions
        front = _evolve(task.points[:, sample], target[sample], symbols, int(rng.integers(2**31)))
        formulas += [multiply((Term(1.0, powers),), formula) for formula in front]
    return formulas


def renumbered(text: str) -> str:
    """Operon's text, with its variables X1, X2, ... as x0, x1, ..."""
    return re.sub(r"X(\d+)", lambda name: f"x{int(name[1]) - 1}", text)


def _divisor(formulas: list[Formula], rows: Rows, target: Array) -> Powers | None:
    """Of the products of powers in the formulas, the one most nearly proportional to the target."""
    spreads = {}
    with np.errstate(all="ignore"):
        for powers in sorted({term.powers for formula in formulas for term in formula}):
            quotient = np.abs(target / rows.product(powers))
            if np.isfinite(quotient**2).all() and quotient[target != 0].all():
                spreads[powers] = float(np.log(quotient[target != 0]).std())
    return min(spreads, key=lambda powers: spreads[powers], default=None)


def _evolve(points: Array, target: Array, symbols: list[str], seed: int) -> list[Formula]:
    """One run's front."""
    from pyoperon.sklearn import SymbolicRegressor

    size = float(np.sqrt(np.mean(target**2)))
    regressor = SymbolicRegressor(
        allowed_symbols=",".join(symbols),
        objectives=["r2", "length"],
        population_size=200,
        generations=20,
        optimizer_iterations=3,
        max_length=21,
        n_threads=1,
        random_state=seed,
    )
    regressor.fit(points.T, target / size)
    texts = dict.fromkeys(renumbered(member["model"]) for member in regressor.pareto_front_)
    return [formula for text in texts if (formula := parse_formula(f"{size!r} * ({text})", len(points)))]
