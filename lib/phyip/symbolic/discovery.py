"""From a table of numbers to a formula."""

import os
from collections.abc import Callable, Iterable, Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from phyip.arrays import Array
from phyip.errors import InputError
from phyip.estimate import Estimate
from phyip.symbolic.engines import choose_engine
from phyip.symbolic.engines.task import Task
from phyip.symbolic.exponents import exponent_table
from phyip.symbolic.fitting import Fit
from phyip.symbolic.formula import constant, is_constant
from phyip.symbolic.inputs import Variables, read_functions, read_table, read_units, require_whole
from phyip.symbolic.law import Law
from phyip.symbolic.printing import as_latex, as_text, digits_needed
from phyip.symbolic.problem import Problem
from phyip.symbolic.scaling import Scaling
from phyip.symbolic.scoring import is_mostly_closer, left_out_in_turn, r_squared_estimate
from phyip.symbolic.selection import front_through
from phyip.symbolic.trust import Status, judge
from phyip.symbolic.units import format_unit

SMALL_TABLE = 30
HELD_OUT_SHARE = 0.2
MAX_ROWS = 2500


def discover(
    variables: Variables,
    target: ArrayLike,
    *,
    units: Mapping[str, str] | None = None,
    target_unit: str | None = None,
    functions: Iterable[str] | None = (),
    engine: str = "auto",
    effort: int = 1,
    seed: int = 0,
    pysr_python: str | os.PathLike[str] | None = None,
) -> Law:
    """Search for a short formula that gives `target` from `variables`.

    A formula may hold real powers, sums, ratios, and the functions below. Fast scans and a genetic engine propose
    formulas, whose constants and exponents are refitted, and the one with the least description length is selected.
    A fifth of the rows is held out to score it, or with fewer than 30 rows, each row in turn. Further tests decide
    whether it is a law or only an approximation.

    Args:
        variables: One array for each name, or a DataFrame, with at least two more rows than variables. Any string can
            be a name. A variable that never changes is left out. Of more than 2,500 rows, a random 2,500 are used.
        target: One number for each row.
        units: The unit of every variable, such as `{"P": "Pa", "rho": "kg/m^3"}`. Formulas may then add only like
            dimensions, and every constant but one overall factor is a pure number.
        target_unit: The target's unit, from which `Law.factor_unit` follows.
        functions: Those that a formula may hold, of `"sin"`, `"cos"`, `"tan"`, `"asin"`, `"atan"`, `"exp"`, `"log"`,
            `"sinh"`, `"cosh"` and `"tanh"`. Naming none allows all. Powers are always allowed, so `["sqrt"]` allows
            nothing else.
        engine: `"operon"`, `"pysr"`, or `"auto"` for the first of those that is installed.
        effort: How many times over to repeat the engine's search and the rounds that improve the formulas.
        seed: Decides the held-out rows and the search.
        pysr_python: The Python interpreter that has PySR. By default the one that the environment variable
            `PHYIP_PYSR_PYTHON` names, or else this one. Its process is kept for later calls.

    Returns:
        The formula with its score, its exponents and the Pareto front. Check `status` before using it.

    Raises:
        InputError: The data or an option is unusable, or the engine is not installed.

    Example:
        >>> m, r = np.random.default_rng(0).uniform(1, 5, (2, 500))
        >>> print(discover({"m": m, "r": r}, 3 * m / r**2).text)
        3.0*m/r**2
    """
    names, points, values = read_table(variables, target)
    dimensions, target_dimension = read_units(names, units, target_unit)
    functions = read_functions(functions)
    require_whole("effort", effort, 1)
    require_whole("seed", seed, 0)
    engine, search = choose_engine(engine, pysr_python)

    rng = np.random.default_rng(seed)
    order = rng.permutation(len(values))[:MAX_ROWS]
    held_out, fitted = np.split(order, [round(HELD_OUT_SHARE * len(order)) if len(order) >= SMALL_TABLE else 0])
    varying = _varying(points[:, fitted])
    points = points[varying]
    dimensions = dimensions and [dimensions[index] for index in varying]
    scaling = Scaling.of(tuple(names[index] for index in varying), points[:, fitted], values[fitted])
    rows, scaled = scaling.rows(points[:, fitted]), values[fitted] / scaling.target

    task = Task(rows.points, scaled, functions, dimensions, target_dimension, int(effort), int(rng.integers(2**31)))
    problem, variables = Problem(task, scaling), scaling.variables_of(rows)
    pool, chosen = problem.solve(search)

    def tested(fit: Fit) -> tuple[Array, Array]:
        if len(held_out):
            return scaling.predict(fit.formula, points[:, held_out]), values[held_out]
        return left_out_in_turn(fit, rows, scaled, pool.weights), scaled

    def score(fit: Fit) -> Estimate:
        return r_squared_estimate(*tested(fit))

    answer, r2, notes = chosen, score(chosen), []
    found = not is_constant(chosen.formula) and (r2.low > 0 or (r2.value > 0 and is_mostly_closer(*tested(chosen))))
    status: Status = "none"
    if found:
        status, reason = judge(problem, pool, chosen)
    else:
        reason = (
            "No formula fits enough better than a constant to earn its length."
            if is_constant(chosen.formula)
            else f"The selected formula does not clearly beat a constant on held-out rows (R² {r2:.2f})."
        )
        answer = Fit(constant(float(scaled.mean()), len(varying)), pool.spread)
        r2, notes = score(answer), [reason]
    if (unchecked := pool.ranked(everything=True)[0]).error < chosen.error / 2 and not problem.allows(
        unchecked.formula
    ):
        notes.append(f"The units rule out {problem.quote(unchecked)}, which fits far better.")

    expression, factor = scaling.expression(answer.formula, answer.pinned), problem.factor_dimension(answer.formula)
    return Law(
        expression,
        found,
        engine,
        r2,
        _table(front_through(chosen, pool.ranked()), chosen, scaling, variables, score),
        format_unit(factor) if found and factor else None,
        " ".join(notes),
        status,
        reason,
        exponent_table(answer, rows, scaled, pool.weights, scaling),
        _digits=digits_needed(expression, variables),
        _formula=answer.formula,
        _scaling=scaling,
    )


def _varying(points: Array) -> Array:
    """The positions of the variables that change."""
    varying = np.flatnonzero(np.ptp(points, axis=1) > 0)
    if not len(varying):
        raise InputError("No variable changes from row to row. Pass at least one that does.")
    if (distinct := np.unique(points, axis=1).shape[1]) == points.shape[1] < len(varying) + 2:
        raise InputError(
            f"Some product of powers of {len(varying)} variables passes through any {distinct} rows, so no formula can "
            f"be told from another. Pass at least {len(varying) + 2} rows, or fewer variables."
        )
    return varying


def _table(
    front: list[Fit], chosen: Fit, scaling: Scaling, variables: Mapping[str, Array], score: Callable[[Fit], Estimate]
) -> pd.DataFrame:
    expressions = [scaling.expression(fit.formula, fit.pinned) for fit in front]
    digits = [digits_needed(expression, variables) for expression in expressions]
    return pd.DataFrame(
        {
            "complexity": [fit.complexity for fit in front],
            "error": [fit.error * scaling.target for fit in front],
            "r2": [score(fit).value for fit in front],
            "selected": [fit is chosen for fit in front],
            "formula": list(map(as_text, expressions, digits)),
            "latex": list(map(as_latex, expressions, digits)),
            "expression": pd.Series(expressions, dtype=object),
        }
    )
