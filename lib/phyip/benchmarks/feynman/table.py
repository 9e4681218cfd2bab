"""Run each method on each reported equation, and print the table. Every search is stored, so a run can resume."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import sympy

from phyip.arrays import Array
from phyip.benchmarks.feynman import baselines
from phyip.benchmarks.feynman.equations import Equation, equations, half, others
from phyip.benchmarks.feynman.recovery import is_recovered
from phyip.estimate import Estimate
from phyip.keys import Key
from phyip.progress import progress
from phyip.store import fetch, place, stored
from phyip.symbolic.discovery import discover
from phyip.symbolic.engines import available_engines
from phyip.symbolic.engines.pysr_engine import interpreter
from phyip.symbolic.parsing import parse_formula
from phyip.symbolic.scaling import Scaling

NOISES = (0.0, 0.01)
LEAST_SECONDS = 2.0
"""A plain engine gets the CPU time that `discover` took on the same rows, and at least this."""
NEGLIGIBLE = 0.01
"""A plain engine is forgiven any term below this share of the target. `discover` is forgiven none."""
COLUMNS = (
    *("Method", "Noise", "Recovered", "95% interval", "Called a law", "Of those, wrong"),
    *("Right, but not called a law", "CPU seconds, mean and most"),
)

Baseline = Callable[[Array, Array, float], tuple[list[str], float]]


@stored
def discover_row(name: str, noise: float) -> dict[str, Any]:
    """One search at the default settings, without units."""
    equation = (equations() | others())[name]
    points, target = equation.observe(noise)
    started = time.process_time()
    law = discover({symbol.name: column for symbol, column in zip(equation.symbols, points, strict=True)}, target)
    seconds = time.process_time() - started
    right = is_recovered(_positive(law.expression, equation), equation)
    return {"right": right, "seconds": seconds, "status": law.status, "formula": law.text, "reason": law.reason}


def baseline_row(label: str, search: Baseline, equation: Equation, noise: float) -> dict[str, Any]:
    """A plain engine counts as right if any formula on its front is."""
    points, target = equation.observe(noise)
    budget = max(discover_row(equation.name, noise)["seconds"], LEAST_SECONDS)
    key = Key(label, baselines.FUNCTIONS, baselines.OPERON, baselines.PYSR, budget, target)
    texts, seconds = fetch(place(baseline_row, key), partial(search, points, target, budget))
    names = tuple(symbol.name for symbol in equation.symbols)
    scaling = Scaling(names, (1.0,) * len(names), 1.0)
    formulas = filter(None, (parse_formula(text, len(names)) for text in texts))
    expressions = (_positive(scaling.expression(formula), equation) for formula in formulas)
    return {"right": any(is_recovered(one, equation, negligible=NEGLIGIBLE) for one in expressions), "seconds": seconds}


def main() -> int:
    """Print the table a row at a time, and then the equations that `discover` missed."""
    plain: dict[str, Baseline] = {
        "Operon": baselines.operon,
        "PySR": partial(baselines.pysr, python=interpreter(None) or ""),
    }
    print("| " + " | ".join(COLUMNS) + " |", "|---" * len(COLUMNS) + "|", sep="\n")
    misses = []
    for noise in NOISES:
        misses += _print_discover("`discover`", half(True), noise)
        for label, search in plain.items():
            if label.lower() in available_engines():
                found = [baseline_row(label, search, each, noise) for each in progress(half(True), label)]
                _print_row(f"Plain {label}", noise, found, " | | ")
            else:
                print(f"| Plain {label} | {noise:.0%} | not installed | | | | | |")
    misses += _print_discover("`discover`, other laws", list(others().values()), NOISES[-1])
    print("", "Missed by discover, or not called a law:", *misses, sep="\n")
    return 0


def _print_discover(method: str, cases: list[Equation], noise: float) -> list[str]:
    """Returns a line for each result that is wrong or is not called a law."""
    rows = {each.name: discover_row(each.name, noise) for each in progress(cases, "discover")}
    laws = [row["right"] for row in rows.values() if row["status"] == "law"]
    doubted = sum(row["right"] for row in rows.values()) - sum(laws)
    _print_row(method, noise, list(rows.values()), f"{len(laws)} | {laws.count(False)} | {doubted}")
    return [
        f"{noise:.0%} {name}: {'right' if row['right'] else 'wrong'}, {row['status']}, {row['formula']}. "
        f"{row['reason']}"
        for name, row in rows.items()
        if not (row["right"] and row["status"] == "law")
    ]


def _print_row(method: str, noise: float, rows: list[dict[str, Any]], laws: str) -> None:
    right, seconds = sum(row["right"] for row in rows), [row["seconds"] for row in rows]
    share = Estimate.share(right, len(rows))
    print(
        f"| {method} | {noise:.0%} | {right}/{len(rows)} | {share.low:.0%} to {share.high:.0%} | {laws} | "
        f"{np.mean(seconds):.1f}, {max(seconds):.1f} |",
        flush=True,
    )


def _positive(expression: sympy.Expr, equation: Equation) -> sympy.Expr:
    return expression.xreplace({sympy.Symbol(symbol.name): symbol for symbol in equation.symbols})
