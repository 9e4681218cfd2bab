"""Buckingham's reduction: the target over a product of its own dimension is a function of dimensionless groups."""

from dataclasses import dataclass
from itertools import combinations, islice
from typing import Self

import numpy as np

from phyip.arrays import Array
from phyip.symbolic.fitting import Rows
from phyip.symbolic.formula import Formula, Powers, Term, add, apply, constant, multiply, raised, tidy
from phyip.symbolic.units import Dimension

MAX_BASES = 200


@dataclass(frozen=True)
class Groups:
    """The exponents of the variables in a product with the target's dimension, and in each dimensionless group."""

    carrier: Powers
    groups: tuple[Powers, ...]

    @classmethod
    def of(cls, dimensions: list[Dimension], target: Dimension, rows: Rows) -> Self | None:
        """The simplest groups that are finite on the rows. None if no such product has the target's dimension."""
        matrix, found = np.array(dimensions, dtype=float), []
        rank, width = np.linalg.matrix_rank(matrix), len(matrix)
        for basis in map(list, islice(combinations(np.flatnonzero(matrix.any(axis=1)), rank), MAX_BASES)):
            others = [axis for axis in range(width) if axis not in basis]
            wanted = np.vstack([target, matrix[others]])
            powers = np.zeros((len(wanted), width))
            if basis:
                powers[:, basis] = np.linalg.lstsq(matrix[basis].T, wanted.T, rcond=None)[0].T
            if not np.allclose(powers @ matrix, wanted):
                continue
            powers[1:] = np.eye(width)[others] - powers[1:]
            carrier, *groups = (tuple(map(tidy, row)) for row in powers.tolist())
            with np.errstate(all="ignore"):
                usable = np.isfinite([1 / rows.product(carrier), *map(rows.product, [carrier, *groups])]).all()
            if usable:
                found.append((round(np.abs(powers).sum() + (np.abs(powers) > 1e-9).sum(), 6), carrier, tuple(groups)))
        return cls(*min(found)[1:]) if found else None

    def reduce(self, rows: Rows, target: Array) -> tuple[Array, Array]:
        """The groups' values, of shape (groups, rows), and the target over the carrier."""
        return np.array([rows.product(group) for group in self.groups]), target / rows.product(self.carrier)

    def restore(self, formula: Formula) -> Formula:
        """A formula for the reduced target in the groups, as one for the target in the variables."""
        try:
            return multiply((Term(1.0, self.carrier),), self._substitute(formula))
        except ArithmeticError:
            return ()

    def _substitute(self, formula: Formula) -> Formula:
        parts, width = [], len(self.carrier)
        for term in formula:
            part = constant(term.coefficient, width)
            for group, power in zip(self.groups, term.powers, strict=True):
                part = multiply(part, raised((Term(1.0, group),), power))
            pieces = [raised(apply(kind, self._substitute(inner), width), power) for kind, inner, power in term.factors]
            for piece in sorted(pieces, key=len):
                part = multiply(part, piece)
            parts.append(part)
        return add(*parts)
