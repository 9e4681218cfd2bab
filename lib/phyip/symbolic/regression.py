"""The linear algebra under the scans: a library of products of powers, and sparse regression on such a library."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import TypeAlias

import numpy as np

from phyip.arrays import Array
from phyip.symbolic.fitting import Data, log_abs, orthonormal, price, project_out
from phyip.symbolic.formula import BRACKET, Formula, monomial

EXPONENTS = np.array([0, 1, -1, 2, -2, 3, -3, 4, -4, 5, -5, 6, -6, 0.5, -0.5, 1.5, -1.5])
ARGUMENTS = 1200
MAX_TERMS = 4
BEAM_WIDTH = 10
PAIRED = 250
"""How many of the simplest columns are tried in pairs."""

Subset: TypeAlias = tuple[int, ...]


@dataclass(eq=False)
class LogProblem:
    """The weighted regression of a target's logarithm on the variables' logarithms.

    Attributes:
        logs: The target's logarithms, not yet weighted.
        design: Weighted, of shape (1 + axes, rows), with the constant first.
        axes: The variables in the design.
        least: The least value of every variable.
    """

    logs: Array
    weights: Array
    design: Array
    axes: list[int]
    least: Array

    def __post_init__(self) -> None:
        self.goal = self.logs * self.weights
        self.basis = orthonormal(self.design)
        self.residuals = project_out(self.goal, self.basis)

    def power_law(self, goal: Array | None = None) -> Formula:
        """The product whose weighted logarithm best fits `goal`, which by default is the target's."""
        solution = np.linalg.lstsq(self.design.T, self.goal if goal is None else goal, rcond=None)[0]
        powers = np.zeros(len(self.least))
        powers[self.axes] = solution[1:].clip(-30, 30)
        must_be_whole = (self.least < 0) | ((self.least == 0) & (powers < 0.2))
        return monomial(np.exp(solution[0].clip(-200, 200)), np.where(must_be_whole, powers.round(), powers))


@dataclass(eq=False)
class Table(Data):
    """The rescaled rows that a scan sees, and the products of powers that have a value on all of them.

    Attributes:
        sizes: What each variable was divided by. A constant of 1 in the user's units is always worth a try.
        functions: The functions that a formula may hold.
        roots: Whether the products may hold square roots. Without them, a scan has fewer near misses to mislead it.
        pilot: The values of a formula that fits well, if there is one.
    """

    sizes: Array
    functions: tuple[str, ...]
    roots: bool = True
    pilot: Array | None = None

    @property
    def width(self) -> int:
        """The number of variables."""
        return len(self.rows.points)

    def allows(self, kind: str) -> bool:
        """Whether a formula may hold this kind of factor."""
        return kind == BRACKET or kind in self.functions

    @cached_property
    def arguments(self) -> tuple[Array, Array]:
        """The exponents and values of the simplest products other than 1, the simplest first."""
        size = np.abs(EXPONENTS)
        costs = size + 0.6 * (size > 1) + 2.5 * (size % 1 != 0) + 0.01 * (EXPONENTS < 0)
        powers = self._cheapest(np.tile(costs, (self.width, 1)), ARGUMENTS)[1:]
        return powers, self.values(powers)

    @cached_property
    def directions(self) -> tuple[Array, Array]:
        """The exponents and values of simple products with whole powers, of which no two are powers of each other."""
        size = np.abs(EXPONENTS)
        costs = np.where(size % 1 == 0, size + 2.0 * (size > 1), 1e3)
        powers = self._cheapest(np.tile(costs, (self.width, 1)), 2 * ARGUMENTS)
        whole = (powers % 1 == 0).all(axis=1)
        coprime = np.gcd.reduce(powers.astype(int), axis=1) == 1
        # Of a product and its reciprocal, the cheaper is written last and stays.
        kept = {max(tuple(row), tuple(-row)): row for row in powers[whole & coprime][::-1]}
        powers = np.array(list(kept.values()))
        return powers, self.values(powers)

    def near(self, centre: Array, count: int) -> Array:
        """The exponents of `count` products, in which each variable is absent or has a power near that in `centre`."""
        distance = np.abs(EXPONENTS - centre[:, None]) ** 1.5 + 1.2 * (EXPONENTS % 1 != 0)
        distance[:, 0] = np.minimum(distance[:, 0], 1.0)
        return self._cheapest(distance + 0.05 * np.abs(EXPONENTS), count)

    def values(self, powers: Array) -> Array:
        """Of shape (products, rows), for exponents of shape (products, variables)."""
        points = self.rows.points
        values = np.exp(powers @ self.rows.logs)
        if (points <= 0).any():
            minus_signs = (powers % 2 == 1) @ (points < 0).astype(float)
            has_zero = (powers > 0) @ (points == 0)
            values *= (1 - 2 * (minus_signs % 2)) * ~has_zero
        return values

    @cached_property
    def in_logs(self) -> LogProblem:
        """The regression for log|target|. A variable is left out if it is ever 0 where the target is not."""
        points = self.rows.points
        axes = [axis for axis, column in enumerate(points) if not (np.abs(self.target[column == 0]) > 0.05).any()]
        # The logarithm of a target that is mostly noise is biased. Its tangent at the pilot is not.
        pilot = self.target if self.pilot is None else self.pilot
        logs = log_abs(pilot) + (self.target / pilot - 1)
        weights = np.abs(pilot) * self.weights * (points[axes] != 0).all(axis=0) * np.isfinite(logs)
        # A few huge targets would otherwise decide everything.
        weights = np.minimum(weights, np.quantile(weights, 0.9 if self.pilot is None else 0.98))
        design = np.vstack([np.ones(len(logs)), self.rows.logs[axes]]) * weights
        return LogProblem(np.where(weights > 0, logs, 0.0), weights, design, axes, points.min(axis=1))

    def _cheapest(self, costs: Array, count: int) -> Array:
        """The `count` products with the least total of `costs`, which has shape (variables, `EXPONENTS`)."""
        powers = np.zeros((1, 0))
        totals = np.zeros(1)
        for column, cost in zip(self.rows.points, costs, strict=True):
            can_divide = (column != 0).all()
            can_root = self.roots and (column >= 0).all()
            usable = ((EXPONENTS >= 0) | can_divide) & ((EXPONENTS % 1 == 0) | can_root)
            sums = (totals[:, None] + cost[usable]).ravel()
            kept = np.argsort(sums, kind="stable")[:count]
            before, added = np.divmod(kept, usable.sum())
            powers = np.column_stack([powers[before], EXPONENTS[usable][added]])
            totals = sums[kept]
        return powers


def symbols(powers: Array) -> Array:
    """About what each product adds to a formula's complexity."""
    size = np.abs(powers)
    return (2 * (size > 0) + ((size > 0) & (size != 1)) + ((size > 1) & (size != 2))).sum(axis=-1)


def best_subsets(
    columns: Array, goal: Array, sizes: Array, *, thorough: bool = False
) -> Iterator[list[tuple[int, float]]]:
    """For each count up to `MAX_TERMS`, the candidates that best add up to `goal`, each with its coefficient.

    It is forward-backward stepwise regression with a beam. It adds more terms than are wanted and then drops some,
    because early choices are compromises between the true terms. A longer sum is given too if it is exact.

    Args:
        columns: The candidates, of shape (candidates, rows).
        sizes: What each adds to a formula's complexity.
        thorough: Whether to go deeper, and also to exchange two terms at a time.
    """
    norms = np.linalg.norm(columns, axis=1)
    usable = np.flatnonzero(np.isfinite(norms) & (norms > 1e-100))
    if not len(usable) or not 0 < goal @ goal < np.inf:
        return
    deepest = min(MAX_TERMS + (4 if thorough else 2), len(goal) // 2, len(usable))
    beam = _Beam(columns[usable] / norms[usable, None], goal, price(len(goal)) * sizes[usable] / 2, deepest)
    for _ in range(3):
        for count in range(deepest):
            beam.extend(count)
        for count in range(deepest, 1, -1):
            beam.drop(count)
        if thorough:
            for count in range(2, min(deepest, MAX_TERMS) + 1):
                beam.exchange(count)
    for count in range(1, min(deepest, MAX_TERMS + 2) + 1):
        for subset in beam.best(count, 1):
            if count <= MAX_TERMS or beam.is_exact(subset):
                indices = usable[list(subset)]
                numbers = np.linalg.lstsq(beam.unit[list(subset)].T, goal, rcond=None)[0] / norms[indices]
                yield list(zip(indices.tolist(), numbers.tolist(), strict=True))


class _Beam:
    """For each count, the subsets of the unit vectors `unit` met so far, with their description lengths."""

    def __init__(self, unit: Array, goal: Array, costs: Array, deepest: int) -> None:
        self.unit = unit
        self.goal = goal
        self.costs = costs
        self.floor = 1e-14 * (goal @ goal)
        self.levels: list[dict[Subset, float]] = [{(): 0.0}, *({} for _ in range(deepest))]
        self.extended: set[Subset] = set()
        self.paired: set[Subset] = set()

    def best(self, count: int, number: int) -> list[Subset]:
        return sorted(self.levels[count], key=self.levels[count].__getitem__)[:number]

    def is_exact(self, subset: Subset) -> bool:
        return bool((self._project([subset])[1] ** 2).sum() < 100 * self.floor)

    def extend(self, count: int) -> None:
        """Add to each of the best subsets each of the few terms that help it most."""
        subsets = [subset for subset in self.best(count, BEAM_WIDTH) if subset not in self.extended]
        if not subsets:
            return
        self.extended.update(subsets)
        bases, residuals = self._project(subsets)
        overlaps = (bases.reshape(-1, len(self.goal)) @ self.unit.T).reshape(len(subsets), count, len(self.unit))
        unspanned = 1 - np.einsum("bkc,bkc->bc", overlaps, overlaps)
        gains = (residuals @ self.unit.T) ** 2 / np.maximum(unspanned, 1e-12)
        lengths = self._length((residuals**2).sum(axis=1)[:, None] - gains) + self.costs
        lengths[unspanned < 1e-12] = np.inf
        kept = min(BEAM_WIDTH if count == 0 else 4, len(self.unit))
        for subset, row in zip(subsets, lengths, strict=True):
            before = self.costs[list(subset)].sum()
            for index in np.argpartition(row, kept - 1)[:kept].tolist():
                if np.isfinite(row[index]):
                    self.levels[count + 1][tuple(sorted((*subset, index)))] = row[index] + before

    def drop(self, count: int) -> None:
        """Take each term in turn from the best subsets."""
        self._enter([fewer for subset in self.best(count, 4) for fewer in combinations(subset, count - 1)])

    def exchange(self, count: int) -> None:
        """Replace any two terms by the best pair of the simplest. Two that cancel are never found one at a time."""
        simplest = np.argsort(self.costs, kind="stable")[:PAIRED]
        found = []
        for kept in [fewer for subset in self.best(count, 2) for fewer in combinations(subset, count - 2)]:
            if kept in self.paired:
                continue
            self.paired.add(kept)
            [basis], [residual] = self._project([kept])
            columns = project_out(self.unit[simplest], basis)
            norms = np.linalg.norm(columns, axis=1)
            columns /= np.where(norms > 1e-6, norms, np.inf)[:, None]
            cosines = columns @ columns.T
            overlap = columns @ residual
            gains = overlap[:, None] ** 2 + (overlap - cosines * overlap[:, None]) ** 2 / (1 + 1e-10 - cosines**2)
            lengths = self._length(residual @ residual - gains) + self.costs[simplest] + self.costs[simplest, None]
            pair = simplest[list(np.unravel_index(lengths.argmin(), lengths.shape))].tolist()
            found.append(tuple(sorted({*kept, *pair})))
        self._enter([subset for subset in found if len(subset) == count])

    def _enter(self, subsets: list[Subset]) -> None:
        if new := [subset for subset in dict.fromkeys(subsets) if subset not in self.levels[len(subset)]]:
            misfits = (self._project(new)[1] ** 2).sum(axis=1)
            lengths = self._length(misfits) + self.costs[np.array(new)].sum(axis=1)
            self.levels[len(new[0])].update(zip(new, lengths, strict=True))

    def _length(self, misfit: Array) -> Array:
        return len(self.goal) / 2 * np.log(np.maximum(misfit, self.floor))

    def _project(self, subsets: list[Subset]) -> tuple[Array, Array]:
        """Each subset's orthonormal basis, and what it leaves of the goal."""
        bases = np.linalg.qr(self.unit[np.array(subsets, dtype=int)].swapaxes(1, 2))[0].swapaxes(1, 2)
        return bases, self.goal - np.einsum("bk,bkr->br", bases @ self.goal, bases)
