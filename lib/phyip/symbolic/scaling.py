"""The change of units that makes every variable and the target of order one, and its undoing."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import sympy

from phyip.arrays import Array
from phyip.symbolic.fitting import Rows, evaluate
from phyip.symbolic.formula import Formula, Term, leading


@dataclass(frozen=True)
class Scaling:
    """What each variable and the target are divided by. Nothing is shifted, so a law keeps its form."""

    names: tuple[str, ...]
    variables: tuple[float, ...]
    target: float

    @classmethod
    def of(cls, names: tuple[str, ...], points: Array, target: Array) -> Self:
        """The median size of each variable's non-zero values, and the target's root mean square."""
        sizes = tuple(float(np.median(np.abs(column[column != 0]))) for column in points)
        peak = float(np.abs(target).max())
        return cls(names, sizes, peak * float(np.sqrt(np.mean((target / peak) ** 2))) if peak else 1.0)

    def rows(self, points: Array) -> Rows:
        """Points of shape (variables, rows), rescaled."""
        return Rows(points / np.array(self.variables)[:, None])

    def predict(self, formula: Formula, points: Array) -> Array:
        """The value of a rescaled formula, from and in the user's units."""
        return self.target * evaluate(formula, self.rows(points))

    def expression(self, formula: Formula) -> sympy.Expr:
        """A rescaled formula in the user's units and names."""
        return self._sum(formula, sympy.Float(self.target))

    def _sum(self, formula: Formula, size: sympy.Float) -> sympy.Expr:
        return sympy.Add(*(sympy.Mul(size * number, *rest) for number, rest in map(self._term, formula)))

    def _term(self, term: Term) -> tuple[sympy.Float, list[sympy.Expr]]:
        number, rest = sympy.Float(term.coefficient), []
        for name, size, power in zip(self.names, self.variables, term.powers, strict=True):
            number /= sympy.Float(size) ** power
            rest.append(sympy.Symbol(name) ** power)
        for kind, inner in term.factors:
            if kind in ("sin", "cos"):
                rest.append((sympy.sin if kind == "sin" else sympy.cos)(self._sum(inner, sympy.Float(1))))
                continue
            first, power = leading(inner), 1 if kind == "times" else -1
            size, head = self._term(inner[first])
            number *= size**power
            rest.append((sympy.Mul(*head) + self._sum(inner[:first] + inner[first + 1 :], 1 / size)) ** power)
        return number, rest
