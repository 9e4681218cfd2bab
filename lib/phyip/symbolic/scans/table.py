"""The rows that a scan sees, and the products of powers that it tries."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from phyip.arrays import Array
from phyip.symbolic.fitting import Rows, log_size
from phyip.symbolic.formula import Formula, Term

ARGUMENTS = 1200
_EXPONENTS = np.array([0, 1, -1, 2, -2, 3, -3, 4, -4, 5, -5, 6, -6, 0.5, -0.5, 1.5, -1.5])


@dataclass(frozen=True, eq=False)
class Table:
    """Rescaled rows.

    Attributes:
        sizes: What each variable was divided by. A constant of 1 in the user's units is always worth a try.
        functions: The functions that a formula may hold.
        roots: Whether the products may hold square roots. Without them, a scan has fewer near misses to mislead it.
        pilot: The values of a formula that fits well, if there is one.
    """

    rows: Rows
    target: Array
    weights: Array
    sizes: Array
    functions: tuple[str, ...]
    roots: bool = True
    pilot: Array | None = None

    @property
    def width(self) -> int:
        """The number of variables."""
        return len(self.rows.points)

    @cached_property
    def arguments(self) -> tuple[Array, Array]:
        """The exponents of the simplest products, after the constant, and their values."""
        costs = (
            np.abs(_EXPONENTS) + 0.6 * (np.abs(_EXPONENTS) > 1) + 2.5 * (_EXPONENTS % 1 != 0) + 0.01 * (_EXPONENTS < 0)
        )
        powers = self._cheapest(np.tile(costs, (self.width, 1)), ARGUMENTS)[1:]
        return powers, self.values(powers)

    @cached_property
    def directions(self) -> tuple[Array, Array]:
        """The exponents and values of simple products with whole powers, of which no two are powers of each other."""
        costs = np.where(_EXPONENTS % 1 == 0, np.abs(_EXPONENTS) + 2.0 * (np.abs(_EXPONENTS) > 1), 1e3)
        powers = self._cheapest(np.tile(costs, (self.width, 1)), 2 * ARGUMENTS)
        powers = powers[(powers % 1 == 0).all(axis=1) & (np.gcd.reduce(powers.astype(int), axis=1) == 1)]
        first = {max(tuple(row), tuple(-power for power in row)): row for row in powers.tolist()[::-1]}
        powers = np.array(list(first.values()))
        return powers, self.values(powers)

    def near(self, centre: Array, count: int) -> Array:
        """The exponents of `count` products, in which each variable is absent or has a power near that in `centre`."""
        distance = np.abs(_EXPONENTS - centre[:, None]) ** 1.5 + 1.2 * (_EXPONENTS % 1 != 0)
        distance[:, 0] = np.minimum(distance[:, 0], 1.0)
        return self._cheapest(distance + 0.05 * np.abs(_EXPONENTS), count)

    def values(self, powers: Array) -> Array:
        """Of shape (products, rows)."""
        points = self.rows.points
        with np.errstate(all="ignore"):
            values = np.exp(powers @ self.rows.logs)
        if (points <= 0).any():
            values *= (1 - 2 * ((powers % 2 == 1) @ (points < 0).astype(float) % 2)) * (
                (powers > 0) @ (points == 0) == 0
            )
        return values

    def in_logs(self, divisor: Array | float = 1.0) -> tuple[Array, Array, Array, list[int]]:
        """The regression of log|target / divisor| on the variables' logarithms.

        Returns:
            Those logarithms, their weights, the weighted design with a constant first, and the variables in it. One
            is left out if it is ever 0 where the target is not.
        """
        points, size = self.rows.points, np.abs(self.target)
        axes = [axis for axis, column in enumerate(points) if not (size[column == 0] > 0.05).any()]
        # The logarithm of a target that is mostly noise is biased. Its tangent at the pilot is not.
        pilot = self.target if self.pilot is None else self.pilot
        with np.errstate(all="ignore"):
            logs = log_size(pilot / divisor) + (self.target / pilot - 1)
        weights = np.abs(pilot) * self.weights * (points[axes] != 0).all(axis=0) * np.isfinite(logs)
        # A few huge targets would otherwise decide everything.
        weights = np.minimum(weights, np.quantile(weights, 0.9 if self.pilot is None else 0.98))
        design = np.vstack([np.ones(len(size)), self.rows.logs[axes]]) * weights
        return np.where(weights > 0, logs, 0.0), weights, design, axes

    def power_law(self, solution: Array, axes: list[int]) -> Formula:
        """The product for a solution of `in_logs`. A variable that is ever negative gets a whole power."""
        powers = np.zeros(self.width)
        powers[axes] = solution[1:].clip(-30, 30)
        least = self.rows.points.min(axis=1)
        powers = np.where((least < 0) | ((least == 0) & (powers < 0.2)), powers.round(), powers)
        return monomial(float(np.exp(solution[0].clip(-200, 200))), powers)

    def _cheapest(self, costs: Array, count: int) -> Array:
        powers, total = np.zeros((1, 0)), np.zeros(1)
        for column, cost in zip(self.rows.points, costs, strict=True):
            usable = ((_EXPONENTS >= 0) | (column != 0).all()) & (
                (_EXPONENTS % 1 == 0) | (self.roots and (column >= 0).all())
            )
            sums = (total[:, None] + cost[usable]).ravel()
            kept = np.argsort(sums, kind="stable")[:count]
            before, added = np.divmod(kept, usable.sum())
            powers, total = np.column_stack([powers[before], _EXPONENTS[usable][added]]), sums[kept]
        return powers


def monomial(coefficient: float, powers: Array) -> Formula:
    """One product of powers."""
    return (Term(float(coefficient), tuple((powers + 0.0).tolist())),)


def symbols(powers: Array) -> Array:
    """About what each product adds to a formula's complexity."""
    size = np.abs(powers)
    return (2 * (size > 0) + ((size > 0) & (size != 1)) + ((size > 1) & (size != 2))).sum(axis=-1)


def basis_of(columns: Array) -> Array:
    """Orthonormal rows that span the same space as the rows of `columns`."""
    norms = np.linalg.norm(columns, axis=1)
    usable = np.isfinite(norms) & (norms > 0)
    if not usable.any():
        return columns[:0]
    _, sizes, basis = np.linalg.svd(columns[usable] / norms[usable, None], full_matrices=False)
    return basis[sizes > 1e-10]


def beyond(values: Array, basis: Array) -> Array:
    """The part of each row of `values` that `basis` does not span."""
    return values - (values @ basis.T) @ basis
