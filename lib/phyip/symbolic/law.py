"""The result of a search."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import sympy
from numpy.typing import ArrayLike

from phyip.arrays import Array
from phyip.errors import InputError
from phyip.estimate import Estimate
from phyip.symbolic.formula import Formula
from phyip.symbolic.inputs import Variables, as_array, names_of
from phyip.symbolic.scaling import Scaling
from phyip.symbolic.scoring import r_squared_estimate

DIGITS = 4


def as_text(expression: sympy.Expr) -> str:
    """Plain text, with constants rounded for reading."""
    return str(sympy.sstr(_rounded(expression), full_prec=False))


def as_latex(expression: sympy.Expr) -> str:
    """LaTeX without dollar signs, with constants rounded for reading."""
    return str(sympy.latex(_rounded(expression)))


def _rounded(expression: sympy.Expr) -> sympy.Expr:
    return expression.xreplace({number: sympy.Float(number, DIGITS) for number in expression.atoms(sympy.Float)})


@dataclass(frozen=True, eq=False, repr=False)
class Law:
    """What `discover` returns.

    Attributes:
        expression: The selected formula in the user's units, over `sympy.Symbol(name)` for each variable. If nothing
            was found, it is the target's mean.
        found: Whether a formula was selected and the whole interval of its held-out R² lies above zero.
        engine: `"operon"` or `"pysr"`.
        r2: R² of `expression` on the held-out rows, with its 95% interval.
        front: The Pareto front, simplest first. The columns `complexity`, `error`, `r2`, `selected`, `formula` and
            `latex` hold plain numbers and strings, and `expression` holds sympy expressions.
        factor_unit: The dimension, in SI base units, that one overall constant must carry for the formula to have the
            target's unit: `"1"` for 1.5 P, and that of G for gravity. None without `target_unit`, or if nothing
            was found.
        note: Why nothing was found, or that the units ruled out a far better fit. Otherwise empty.
    """

    expression: sympy.Expr
    found: bool
    engine: str
    r2: Estimate
    front: pd.DataFrame
    factor_unit: str | None
    note: str
    _formula: Formula = field(kw_only=True)
    _scaling: Scaling = field(kw_only=True)

    @property
    def latex(self) -> str:
        """The formula as LaTeX, to four digits and without dollar signs."""
        return as_latex(self.expression)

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
        return r_squared_estimate(prediction.ravel(), values.ravel())

    def __repr__(self) -> str:
        if not self.found:
            return f"No formula found by {self.engine}. {self.note}"
        return f"{as_text(self.expression)}  (found by {self.engine}; held-out R² {self.r2:.4f}) {self.note}".strip()

    def _repr_markdown_(self) -> str:
        if not self.found:
            return repr(self)
        return f"${self.latex}$ (found by {self.engine}; held-out R² {self.r2:.4f}) {self.note}".strip()
