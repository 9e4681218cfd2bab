"""The change of units that makes every variable and the target of order one, and its undoing."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import sympy

from phyip.arrays import Array
from phyip.symbolic.fitting import Rows, evaluate
from phyip.symbolic.formula import Formula, Term, is_simple
from phyip.symbolic.functions import KINDS
from phyip.symbolic.slots import anchor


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

    def variables_of(self, rows: Rows) -> dict[str, Array]:
        """Rescaled rows in the user's units and names."""
        return dict(zip(self.names, rows.points * np.array(self.variables)[:, None], strict=True))

    def predict(self, formula: Formula, points: Array) -> Array:
        """The value of a rescaled formula, from and in the user's units."""
        return self.target * evaluate(formula, self.rows(points))

    def expression(self, formula: Formula, pinned: Iterable[tuple[int, float]] = ()) -> sympy.Expr:
        """A rescaled formula in the user's units and names. `pinned` gives the slots that hold exact numbers."""
        numbers = self._numbers(formula, sympy.Float(self.target))
        for index, number in pinned:
            numbers[index] = _exact(number) if is_simple(number) else sympy.Float(number)
        return self._sum(formula, iter(numbers))

    def inner_expression(self, formula: Formula) -> sympy.Expr:
        """A part of a formula in the user's units and names, up to a constant factor."""
        return self._sum(formula, iter([sympy.Integer(1), *self._numbers(formula, sympy.Float(1))[1:]]))

    def coefficients(self, formula: Formula) -> list[float]:
        """The number in each slot, in the user's units."""
        return [float(number) for number in self._numbers(formula, sympy.Float(self.target))]

    def _numbers(self, formula: Formula, size: sympy.Expr) -> list[sympy.Expr]:
        return [number for term in formula for number in self._term_numbers(term, size)]

    def _term_numbers(self, term: Term, size: sympy.Expr) -> list[sympy.Expr]:
        """In sympy's floats, which cannot overflow."""
        number, rest = size * sympy.Float(term.coefficient), [_exact(power) for power in term.powers]
        for unit, power in zip(self.variables, term.powers, strict=True):
            if power:
                number /= sympy.Float(unit) ** power
        for kind, inner, power in term.factors:
            parts = [self._term_numbers(part, sympy.Float(1)) for part in inner]
            if kind == "times":
                first = anchor(inner)
                head = abs(parts[first][0])
                number *= head**power
                for index, part in enumerate(parts):
                    part[0] = sympy.sign(part[0]) if index == first else part[0] / head
            rest += [_exact(power), *(each for part in parts for each in part)]
        return [number, *rest]

    def _sum(self, formula: Formula, numbers: Iterator[sympy.Expr]) -> sympy.Expr:
        terms = []
        for term in formula:
            parts = [next(numbers), *(sympy.Symbol(name) ** next(numbers) for name in self.names)]
            for kind, inner, _ in term.factors:
                power = next(numbers)
                parts.append(KINDS[kind].symbolic(self._sum(inner, numbers)) ** power)
            terms.append(sympy.Mul(*parts))
        return sympy.Add(*terms)


def _exact(number: float) -> sympy.Expr:
    return sympy.Rational(round(60 * number), 60) if is_simple(number) else sympy.Float(number)
