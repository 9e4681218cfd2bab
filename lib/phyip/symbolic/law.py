"""The result of a search: a formula that can be printed, evaluated and scored on other data."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
import sympy
from numpy.typing import ArrayLike

from phyip.arrays import Array, to_numpy
from phyip.errors import InputError
from phyip.estimate import Estimate
from phyip.probing.scores import score
from phyip.symbolic.expressions import Scaling, as_code, is_plain
from phyip.symbolic.formula import Formula
from phyip.symbolic.trust import Status

Variables: TypeAlias = Mapping[str, ArrayLike] | pd.DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class Law:
    """What `discover` returns.

    Attributes:
        expression: The selected formula in the user's units, over `sympy.Symbol(name)` for each variable. If nothing
            was found, it is the target's mean.
        text: The formula as plain text, to four digits or as many more as its values need.
        latex: The formula as LaTeX, to the same digits and without dollar signs.
        found: Whether a formula was selected and clearly beats a constant on held-out rows.
        engine: `"operon"` or `"pysr"`.
        r2: R² of `expression` on held-out rows, with its 95% interval.
        front: The Pareto front, simplest first. The columns `complexity`, `error`, `r2`, `selected`, `formula` and
            `latex` hold plain numbers and strings, and `expression` holds sympy expressions.
        factor_unit: The dimension, in SI base units, that one overall constant must carry for the formula to have the
            target's unit: `"1"` for 1.5 P, and that of G for gravity. None without `target_unit`, or if nothing
            was found.
        note: Why nothing was found, which rows are outliers, or that the units ruled out a far better fit.
        status: `"law"` if the formula passed every test, `"approximation"` if it beats a constant but failed one,
            and `"none"` if nothing was found.
        reason: One sentence on why it has that status.
        exponents: A row for each exponent: its `base`, the `power` in the formula, and the `estimate` with its 95%
            interval from `low` to `high`, had no exponent been snapped to a fraction.
        outliers: The rows that were left out of the fit and of `r2`: each one's position as `row`, counted from 0, its
            `target`, and the formula's `prediction`.
    """

    expression: sympy.Expr
    text: str
    latex: str
    found: bool
    engine: str
    r2: Estimate
    front: pd.DataFrame
    factor_unit: str | None
    note: str
    status: Status
    reason: str
    exponents: pd.DataFrame
    outliers: pd.DataFrame
    _formula: Formula
    _scaling: Scaling

    def predict(self, variables: Variables) -> Array:
        """Evaluate the formula. The values broadcast together, and variables that it does not use may be left out."""
        given = names_of(variables)
        if missing := sorted({symbol.name for symbol in self.expression.free_symbols} - set(given)):
            raise InputError(f"The formula needs {missing}, but was given {list(given)}. Add the missing variables.")
        known = [name for name in given if name in self._scaling.names] or given
        arrays = {name: as_array(variables[name], f"Variable {name!r}") for name in known}
        try:
            shape = np.broadcast_shapes(*(array.shape for array in arrays.values()))
        except ValueError:
            shapes = {name: array.shape for name, array in arrays.items()}
            raise InputError(f"The variables have shapes {shapes}. Give them shapes that broadcast.") from None
        points = np.array([np.broadcast_to(arrays.get(name, 1.0), shape).ravel() for name in self._scaling.names])
        return self._scaling.predict(self._formula, points).reshape(shape)

    def score(self, variables: Variables, target: ArrayLike) -> Estimate:
        """R² on other data, such as a range that the search never saw, with a bootstrap interval over rows."""
        prediction, values = self.predict(variables), as_array(target, "The target")
        if values.size < 2 or not np.isfinite(values).all():
            raise InputError("R² needs at least two target values, all finite. Drop the rows with NaN or infinity.")
        if prediction.squeeze().shape != values.squeeze().shape:
            raise InputError(
                f"The variables have shape {prediction.shape} and the target {values.shape}. Give both the same rows."
            )
        return r_squared(prediction.ravel(), values.ravel())

    def __repr__(self) -> str:
        return self._display(self.text)

    def _repr_markdown_(self) -> str:
        plain = all(is_plain(symbol.name) for symbol in self.expression.free_symbols)
        return self._display(f"${self.latex}$" if plain else as_code(self.text), "  \n")

    def _display(self, formula: str, line_break: str = "\n") -> str:
        if not self.found:
            return f"No formula found by {self.engine}. {self.note}"
        verdict = "A law." if self.status == "law" else "An approximation."
        heading = f"{formula}  (found by {self.engine}; held-out R² {self.r2:.4f})"
        return f"{heading}{line_break}{verdict} {self.reason} {self.note}".strip()


def r_squared(prediction: Array, target: Array) -> Estimate:
    """R² with a bootstrap interval over rows. It is nan for a constant target, and -inf if a square would overflow."""
    unit = float(np.abs(target).max()) or 1.0
    if not (np.abs(prediction) < 1e100 * unit).all():
        return Estimate(-math.inf, math.nan, math.nan)
    return score(prediction / unit, target / unit, vector=False)["r2"]


def as_array(values: object, label: str) -> Array:
    """Real numbers in float64, from an array, a list, a series or a tensor. Dates and durations become seconds."""
    try:
        array = to_numpy(values)
        if array.dtype.kind in "mM":
            return (array - np.zeros((), array.dtype)) / np.timedelta64(1, "s")
        if not np.iscomplexobj(array):
            return np.asarray(array, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{label} is not an array of numbers ({error}). Pass one number for each row.") from None
    raise InputError(f"{label} is complex. Pass its real part or its modulus.")


def names_of(variables: Variables) -> tuple[str, ...]:
    """The variables' names, in order."""
    if not isinstance(variables, Mapping | pd.DataFrame) or not list(variables):
        raise InputError('Pass the variables by name, as in {"r": r, "m": m}, or as a DataFrame.')
    names = [name for name in variables if isinstance(name, str) and name.strip()]
    if len(set(names)) < len(list(variables)):
        raise InputError(f"The variables are named {list(variables)}. Give each its own non-empty string as a name.")
    return tuple(names)
