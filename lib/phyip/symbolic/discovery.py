"""From a table of numbers to a formula: check the input, search, and score the answer on held-out rows."""

import os
from collections.abc import Callable, Iterable, Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import binom

from phyip.arrays import Array
from phyip.errors import InputError, listed, require_choice
from phyip.symbolic.engines import Task, choose_engine
from phyip.symbolic.expressions import Scaling
from phyip.symbolic.fitting import Data, Fit, evaluate, pareto_front
from phyip.symbolic.formula import FUNCTIONS, constant, is_constant
from phyip.symbolic.law import Law, Variables, as_array, names_of, r_squared
from phyip.symbolic.outliers import suspects
from phyip.symbolic.search import Pool, Problem
from phyip.symbolic.snapping import exponent_table
from phyip.symbolic.solution import solve
from phyip.symbolic.trust import Status, judge
from phyip.symbolic.units import Dimension, format_unit, parse_unit

MIN_ROWS = 3
SMALL_TABLE = 250
"""Below this many rows, none can be spared from the search, and a fifth would be too few to score it."""
FOLDS = 10
MAX_ROWS = 2500
HELD_OUT_SHARE = 0.2
SIGN_TEST_LEVEL = 1e-3


# Most candidates overflow or leave a function's domain somewhere. Each step looks for inf and nan itself.
@np.errstate(all="ignore")
def discover(
    variables: Variables,
    target: ArrayLike,
    *,
    errors: ArrayLike | None = None,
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
    Outliers are set aside and listed. A fifth of the rows is held out to score the formula, or with fewer than 250
    rows, each tenth in turn. Further tests decide whether it is a law or only an approximation.

    Args:
        variables: One array for each name, or a DataFrame, with at least two more rows than variables. Any string can
            be a name. A variable that never changes is left out. Of more than 2,500 rows, a random 2,500 are used.
        target: One number for each row.
        errors: The target's error bars, as standard deviations: one for each row, or one for all. They weigh the rows,
            and a law must fit to within them. 0 says that the target has no noise, as for a network's output.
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
    bars = _read_errors(errors, len(values))
    _require_one_order([*(variables[name] for name in names), target, errors])
    dimensions, target_dimension = _read_units(names, units, target_unit)
    functions = _read_functions(functions)
    _require_whole("effort", effort, 1)
    _require_whole("seed", seed, 0)
    engine, engine_search = choose_engine(engine, pysr_python)

    rng = np.random.default_rng(seed)
    order = rng.permutation(len(values))[:MAX_ROWS]
    points, values = points[:, order], values[order]
    fitted = np.arange(len(order)) >= (round(HELD_OUT_SHARE * len(order)) if len(order) >= SMALL_TABLE else 0)
    suspected = np.zeros(len(order), dtype=bool)
    suspected[fitted] = suspects(points[_varying(points[:, fitted])][:, fitted], values[fitted])
    searched = fitted & ~suspected
    varying = _varying(points[:, searched])
    points = points[varying]
    dimensions = dimensions and [dimensions[index] for index in varying]
    search_seed = int(rng.integers(2**31))

    problems = []
    for scaling in Scaling.choices(tuple(names[index] for index in varying), points[:, searched], values[searched]):
        rescaled = scaling.rows(points).points, values / scaling.target
        rescaled_bars = bars[order] / scaling.target if bars is not None and bars.any() else None
        task = Task(*rescaled, functions, dimensions, target_dimension, int(effort), search_seed, rescaled_bars)
        problems.append(Problem(task, scaling))
    solution = solve(problems, fitted, suspected, engine_search)
    problem, pool, chosen = solution.problem, solution.pool, solution.chosen
    scaling = problem.scaling
    held_out = solution.whole.on(~fitted & ~solution.outliers)

    def validate(fit: Fit) -> tuple[Array, Array]:
        """The prediction and the target, on rows that the constants were not fitted to."""
        if len(held_out.task.target):
            return evaluate(fit.formula, held_out.rows), held_out.task.target
        return _cross_validated(fit, pool), pool.target

    status: Status
    if not (failure := _failure(chosen, pool, *validate(chosen))):
        chosen, status, reason = judge(solution, order, exact=bars is not None and not bars.any())
        answer = chosen
    else:
        answer = Fit(constant(float(pool.target.mean()), len(varying)), pool.spread)
        status, reason = "none", failure

    stray = solution.outliers
    expected = scaling.predict(answer.formula, points[:, stray])
    outliers = pd.DataFrame({"row": order[stray], "target": values[stray], "prediction": expected})
    outliers = outliers.sort_values("row", ignore_index=True)
    notes = [failure, _outlier_note(outliers["row"].tolist())]
    unchecked = pool.ranked(everything=True)[0]
    if unchecked.error < solution.chosen.error / 2 and not problem.obeys_units(unchecked.formula):
        notes.append(f"The units rule out {problem.quote(unchecked)}, which fits far better.")

    expression, text, latex = problem.written(answer)
    factor = problem.factor_dimension(answer.formula)
    return Law(
        expression=expression,
        text=text,
        latex=latex,
        found=not failure,
        engine=engine,
        r2=r_squared(*validate(answer)),
        front=_front(chosen, pool, problem, validate),
        factor_unit=format_unit(factor) if factor and not failure else None,
        note=" ".join(filter(None, notes)),
        status=status,
        reason=reason,
        exponents=exponent_table(answer, pool, scaling),
        outliers=outliers,
        _formula=answer.formula,
        _scaling=scaling,
    )


def _outlier_note(rows: list[int]) -> str:
    if len(rows) < 2:
        return f"Row {rows[0]} is an outlier, and was left out." if rows else ""
    return f"{len(rows)} rows are outliers and were left out, the first in row {rows[0]}. `outliers` lists them."


def _cross_validated(fit: Fit, data: Data) -> Array:
    """The prediction for each of the `FOLDS`, with the constants refitted to the others."""
    prediction = np.zeros(len(data))
    folds = np.arange(len(data)) % FOLDS
    for fold in np.unique(folds):
        refit = data.on(folds != fold).fit_constants(fit.formula, fit.pinned)
        prediction[folds == fold] = evaluate(refit.formula, data.rows)[folds == fold] if refit else np.inf
    return prediction


def _failure(fit: Fit, data: Data, prediction: Array, target: Array) -> str | None:
    """Why the fit counts as no formula at all, or None if it clearly beats a constant.

    Where the held-out rows are too few to decide either way, the fitted rows are held out in turn, and join them.
    """
    if is_constant(fit.formula):
        return "No formula fits enough better than a constant to earn its length."
    r2 = r_squared(prediction, target)
    if _beats_a_constant(prediction, target):
        return None
    undecided = len(target) < len(data) and r2.high > 0
    if undecided and _beats_a_constant(np.r_[prediction, _cross_validated(fit, data)], np.r_[target, data.target]):
        return None
    return f"The selected formula does not clearly beat a constant on held-out rows (R² {r2:.2f})."


def _beats_a_constant(prediction: Array, target: Array) -> bool:
    r2 = r_squared(prediction, target)
    return bool(r2.low > 0 or (r2.value > 0 and is_mostly_closer(prediction, target)))


def is_mostly_closer(prediction: Array, target: Array) -> bool:
    """A sign test against the target's median, which no prediction that is unrelated to it beats in most rows.

    It has power where a few huge targets leave R² uncertain.
    """
    closer = np.sum(np.abs(prediction - target) < np.abs(np.median(target) - target))
    return bool(binom.sf(closer - 1, len(target), 0.5) < SIGN_TEST_LEVEL)


def _front(chosen: Fit, pool: Pool, problem: Problem, validate: Callable[[Fit], tuple[Array, Array]]) -> pd.DataFrame:
    """The Pareto front that holds `chosen`. A fit that beats it only by having more free constants is left off."""
    others = [fit for fit in pool.ranked() if fit.complexity > chosen.complexity or fit.error > chosen.error]
    table = []
    for fit in pareto_front([chosen, *others]):
        expression, text, latex = problem.written(fit)
        error = fit.error * problem.scaling.target
        r2 = r_squared(*validate(fit)).value
        table.append([fit.complexity, error, r2, fit is chosen, text, latex, expression])
    return pd.DataFrame(table, columns=["complexity", "error", "r2", "selected", "formula", "latex", "expression"])


def read_table(variables: Variables, target: ArrayLike) -> tuple[tuple[str, ...], Array, Array]:
    """The names, the points of shape (variables, rows), and the target."""
    names = names_of(variables)
    values = _column(target, "The target")
    columns = [_column(variables[name], f"Variable {name!r}") for name in names]
    for name, column in zip(names, columns, strict=True):
        if len(column) != len(values):
            raise InputError(
                f"Variable {name!r} has {len(column)} rows and the target has {len(values)}. Give both the same rows."
            )
    if len(values) < MIN_ROWS:
        raise InputError(f"{len(values)} rows are too few to fit a formula and test it. Pass at least {MIN_ROWS}.")
    return names, np.array(columns), values


def _read_errors(errors: ArrayLike | None, rows: int) -> Array | None:
    """One error bar for each row."""
    if errors is None:
        return None
    bars = _column(
        np.full(rows, errors) if np.ndim(errors) == 0 and not isinstance(errors, str) else errors, "`errors`"
    )
    if len(bars) != rows:
        raise InputError(
            f"`errors` has {len(bars)} rows and the target has {rows}. Pass one for each row, or one in all."
        )
    if bars.any() and len(bad := np.flatnonzero(bars <= 0)):
        raise InputError(
            f"`errors` is {bars[bad[0]]:g} in row {bad[0]}. Pass positive standard deviations, or 0 for every row."
        )
    return bars


def _require_one_order(columns: list[object]) -> None:
    """Rows are matched by position, which is wrong for pandas columns that hold the same labels in another order."""
    indexes = [column.index for column in columns if isinstance(column, pd.Series | pd.DataFrame)]
    if any(not index.equals(indexes[0]) and set(index) == set(indexes[0]) for index in indexes):
        raise InputError(
            "The columns have the same index in different orders. Sort each with .sort_index(), or pass .to_numpy() to "
            "match them by position."
        )


def _column(values: object, label: str) -> Array:
    if isinstance(values, str):
        raise InputError(f"{label} is the text {values!r}. Pass the column itself, as in table[{values!r}].")
    column = as_array(values, label)
    if column.ndim == 0:
        raise InputError(f"{label} is a single number. Pass one for each row, and leave out what never changes.")
    if column.ndim == 2 and column.shape[1] == 1:
        column = column[:, 0]
    if column.ndim != 1:
        raise InputError(f"{label} has shape {column.shape}. Pass one number for each row, for instance with .ravel().")
    if len(bad := np.flatnonzero(~np.isfinite(column))):
        raise InputError(f"{label} has {len(bad)} NaN or infinite values, the first in row {bad[0]}. Drop those rows.")
    return column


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


def _read_units(
    names: tuple[str, ...], units: Mapping[str, str] | None, target_unit: str | None
) -> tuple[list[Dimension] | None, Dimension | None]:
    """The dimensions of the variables and of the target, each None if not given."""
    if units is None:
        if target_unit is not None:
            raise InputError("`target_unit` needs `units` as well. Give the unit of each variable.")
        return None, None
    if not isinstance(units, Mapping):
        raise InputError('Pass `units` by name, as in {"r": "m", "m": "kg"}.')
    if extra := [name for name in units if name not in names]:
        raise InputError(
            f"`units` names {extra}, but the variables are {list(names)}. Use `target_unit` for the target."
        )
    if missing := [name for name in names if name not in units]:
        raise InputError(f"`units` lacks {missing}. Give every variable a unit, with '1' for a pure number.")
    return [parse_unit(units[name]) for name in names], None if target_unit is None else parse_unit(target_unit)


def _read_functions(functions: Iterable[str] | None) -> tuple[str, ...]:
    """The chosen functions, in a fixed order, or all of them if none is named."""
    known = (*FUNCTIONS, "sqrt")
    chosen = listed(functions) or known
    for name in chosen:
        require_choice("function", name, known)
    return tuple(name for name in known if name in chosen)


def _require_whole(label: str, value: object, least: int) -> None:
    if not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"`{label}` is {value!r}. Pass a whole number of at least {least}.")
