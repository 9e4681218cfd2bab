"""From a table of numbers to a formula."""

import os
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from phyip.arrays import Array
from phyip.errors import InputError
from phyip.symbolic.engines import choose_engine
from phyip.symbolic.engines.task import Task
from phyip.symbolic.fitting import Fit, Rows
from phyip.symbolic.formula import Formula, complexity, constant, is_constant
from phyip.symbolic.inputs import Variables, read_functions, read_table, read_units, require_whole
from phyip.symbolic.law import Law, as_latex, as_text
from phyip.symbolic.noise import noise_weights
from phyip.symbolic.pruning import refit_and_prune
from phyip.symbolic.scaling import Scaling
from phyip.symbolic.scoring import r_squared_estimate
from phyip.symbolic.selection import pareto_front, select
from phyip.symbolic.units import combine, dimension_of, format_unit, like_parts

HELD_OUT_SHARE = 0.2
MAX_ROWS = 2500


def discover(
    variables: Variables,
    target: ArrayLike,
    *,
    units: Mapping[str, str] | None = None,
    target_unit: str | None = None,
    functions: Iterable[str] = (),
    engine: str = "auto",
    effort: int = 1,
    seed: int = 0,
    pysr_python: str | os.PathLike[str] | None = None,
) -> Law:
    """Search for a short formula that gives `target` from `variables`.

    A fifth of the rows is held out. On the rest, rescaled to order one, the engine proposes formulas. Their constants
    are refitted, their terms are struck out one by one, and the result with the least
    log(error) + 0.01 × complexity is selected. The held-out rows then score it, and play no part in the choice.

    Args:
        variables: One array for each name, or a DataFrame, with at least 30 rows. Any string can be a name. A variable
            that never changes is left out. Of more than 2,500 rows, a random 2,500 are used.
        target: One number for each row.
        units: The unit of every variable, such as `{"P": "Pa", "rho": "kg/m^3"}`. Formulas may then add only like
            dimensions, and every constant but one overall factor is a pure number.
        target_unit: The target's unit, from which `Law.factor_unit` follows.
        functions: Any of `"sin"` and `"cos"`, to use beside + - × and ÷.
        engine: `"operon"`, `"pysr"`, or `"auto"` for the first of those that is installed.
        effort: How many times over to repeat the engine's search, pooling the formulas.
        seed: Decides the held-out rows and the search.
        pysr_python: The Python interpreter that has PySR. By default the one that the environment variable
            `PHYIP_PYSR_PYTHON` names, or else this one. Its process is kept for later calls.

    Returns:
        The formula with its score and the Pareto front. Check `found` before using it.

    Raises:
        InputError: The data or an option is unusable, or the engine is not installed.

    Example:
        >>> m, r = np.random.default_rng(0).uniform(1, 5, (2, 500))
        >>> print(discover({"m": m, "r": r}, 3 * m / r**2).front.query("selected").formula.item())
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
    held_out, fitted = np.split(order, [round(HELD_OUT_SHARE * len(order))])
    varying = np.flatnonzero(np.ptp(points[:, fitted], axis=1) > 0)
    if not len(varying):
        raise InputError("No variable changes from row to row. Pass at least one that does.")
    points = points[varying]
    dimensions = dimensions and [dimensions[index] for index in varying]
    scaling = Scaling.of(tuple(names[index] for index in varying), points[:, fitted], values[fitted])
    rows, scaled = scaling.rows(points[:, fitted]), values[fitted] / scaling.target

    task = Task(rows.points, scaled, functions, dimensions, target_dimension, int(effort), int(rng.integers(2**31)))
    proposals = search(task) if np.ptp(scaled) > 0 else []
    if dimensions:
        proposals += [part for formula in proposals for part in like_parts(formula, dimensions)]
    fits = _fit_all(list(dict.fromkeys(proposals)), rows, scaled)
    allowed = [fit for fit in fits if not dimensions or dimension_of(fit.formula, dimensions) is not None]
    front = pareto_front(allowed)
    chosen = select(front, len(fitted))

    formula, notes = chosen.formula, []
    unseen, truth = points[:, held_out], values[held_out]
    r2 = r_squared_estimate(scaling.predict(formula, unseen), truth)
    found = not is_constant(formula) and r2.low > 0
    if not found:
        notes.append(
            "No formula fits enough better than a constant to earn its length."
            if is_constant(formula)
            else f"The selected formula does not clearly beat a constant on held-out rows (R² {r2:.2f})."
        )
        formula = constant(float(scaled.mean()), len(varying))
        r2 = r_squared_estimate(scaling.predict(formula, unseen), truth)
    if (unchecked := select(fits, len(fitted))).error < chosen.error / 2:
        notes.append(f"The units rule out `{as_text(scaling.expression(unchecked.formula))}`, which fits far better.")

    factor_unit = None
    if found and dimensions and target_dimension and (dimension := dimension_of(formula, dimensions)):
        factor_unit = format_unit(combine(target_dimension, dimension, -1))
    table = _table(front, chosen, scaling, unseen, truth)
    expression, note = scaling.expression(formula), " ".join(notes)
    return Law(expression, found, engine, r2, table, factor_unit, note, _formula=formula, _scaling=scaling)


def _fit_all(proposals: list[Formula], rows: Rows, target: Array) -> list[Fit]:
    """The proposals and their pruned forms under one set of weights, and a constant to compare them with."""
    baseline = constant(1.0, len(rows.points))
    return refit_and_prune([baseline, *proposals], rows, target, noise_weights(proposals, rows, target))


def _table(front: list[Fit], chosen: Fit, scaling: Scaling, points: Array, target: Array) -> pd.DataFrame:
    expressions = [scaling.expression(fit.formula) for fit in front]
    return pd.DataFrame(
        {
            "complexity": [complexity(fit.formula) for fit in front],
            "error": [fit.error * scaling.target for fit in front],
            "r2": [r_squared_estimate(scaling.predict(fit.formula, points), target).value for fit in front],
            "selected": [fit is chosen for fit in front],
            "formula": [as_text(expression) for expression in expressions],
            "latex": [as_latex(expression) for expression in expressions],
            "expression": pd.Series(expressions, dtype=object),
        }
    )
