"""Choose a few of many columns that add up to a goal."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from phyip.arrays import Array
from phyip.symbolic.selection import price

MAX_TERMS = 4
BEAM = 10
PAIRED = 250

Subset = tuple[int, ...]


def best_subsets(
    columns: Array, goal: Array, sizes: Array, *, thorough: bool = False
) -> Iterator[list[tuple[int, float]]]:
    """For each count up to `MAX_TERMS`, the rows of `columns` that best add up to `goal`, with their coefficients.

    A beam search adds one at a time, to more than are wanted, and then drops them again. Early choices are
    compromises between the true terms, and only dropping gets rid of them. A longer sum is given if it is exact.

    Args:
        sizes: What each column adds to a formula's complexity.
        thorough: Whether to go deeper, and also to exchange two columns at a time.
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
        for count in range(2, min(deepest, MAX_TERMS) + 1) if thorough else ():
            beam.exchange(count)
    for count in range(1, deepest + 1):
        for subset in beam.best(count, 1):
            if count <= MAX_TERMS or (count <= MAX_TERMS + 2 and beam.is_exact(subset)):
                indices = usable[list(subset)]
                numbers = np.linalg.lstsq(beam.unit[list(subset)].T, goal, rcond=None)[0] / norms[indices]
                yield list(zip(indices.tolist(), numbers.tolist(), strict=True))


class _Beam:
    """For each count, the subsets met so far with their description lengths."""

    def __init__(self, unit: Array, goal: Array, costs: Array, deepest: int) -> None:
        self.unit, self.goal, self.costs = unit, goal, costs
        self.floor = 1e-14 * (goal @ goal)
        self.levels: list[dict[Subset, float]] = [{(): 0.0}, *({} for _ in range(deepest))]
        self.extended: set[Subset] = set()
        self.paired: set[Subset] = set()

    def best(self, count: int, number: int) -> list[Subset]:
        return sorted(self.levels[count], key=self.levels[count].__getitem__)[:number]

    def is_exact(self, subset: Subset) -> bool:
        return bool((self._project([subset])[1] ** 2).sum() < 100 * self.floor)

    def extend(self, count: int) -> None:
        if not (subsets := [subset for subset in self.best(count, BEAM) if subset not in self.extended]):
            return
        self.extended.update(subsets)
        bases, rests = self._project(subsets)
        shared = (bases.reshape(-1, len(self.goal)) @ self.unit.T).reshape(len(subsets), count, len(self.unit))
        spare = 1 - np.einsum("bkc,bkc->bc", shared, shared)
        gains = (rests @ self.unit.T) ** 2 / np.maximum(spare, 1e-12)
        lengths = np.where(spare < 1e-12, np.inf, self._length((rests**2).sum(axis=1)[:, None] - gains) + self.costs)
        kept = min(BEAM if count == 0 else 4, len(self.unit))
        for subset, row in zip(subsets, lengths, strict=True):
            before = self.costs[list(subset)].sum()
            for index in np.argpartition(row, kept - 1)[:kept].tolist():
                if np.isfinite(row[index]):
                    self.levels[count + 1][tuple(sorted((*subset, index)))] = row[index] + before

    def drop(self, count: int) -> None:
        self._enter([fewer for subset in self.best(count, 4) for fewer in combinations(subset, count - 1)])

    def exchange(self, count: int) -> None:
        """Replace any two columns by the best pair of the simplest. Two that cancel are never found one at a time."""
        simplest, found = np.argsort(self.costs, kind="stable")[:PAIRED], []
        for kept in (fewer for subset in self.best(count, 2) for fewer in combinations(subset, count - 2)):
            if kept in self.paired:
                continue
            self.paired.add(kept)
            [basis], [rest] = self._project([kept])
            columns = self.unit[simplest] - (self.unit[simplest] @ basis.T) @ basis
            norms = np.linalg.norm(columns, axis=1)
            columns /= np.where(norms > 1e-6, norms, np.inf)[:, None]
            cosines, overlap = columns @ columns.T, columns @ rest
            gains = overlap[:, None] ** 2 + (overlap - cosines * overlap[:, None]) ** 2 / (1 + 1e-10 - cosines**2)
            lengths = self._length(rest @ rest - gains) + self.costs[simplest] + self.costs[simplest, None]
            pair = simplest[list(np.unravel_index(lengths.argmin(), lengths.shape))].tolist()
            found.append(tuple(sorted({*kept, *pair})))
        self._enter([subset for subset in found if len(subset) == count])

    def _enter(self, subsets: list[Subset]) -> None:
        if subsets := [subset for subset in dict.fromkeys(subsets) if subset not in self.levels[len(subset)]]:
            lengths = self._length((self._project(subsets)[1] ** 2).sum(axis=1)) + self.costs[np.array(subsets)].sum(1)
            self.levels[len(subsets[0])].update(zip(subsets, lengths, strict=True))

    def _length(self, misfit: Array) -> Array:
        return len(self.goal) / 2 * np.log(np.maximum(misfit, self.floor))

    def _project(self, subsets: list[Subset]) -> tuple[Array, Array]:
        """Each subset's orthonormal basis, and what it leaves of the goal."""
        bases = np.linalg.qr(self.unit[np.array(subsets, dtype=int)].swapaxes(1, 2))[0].swapaxes(1, 2)
        return bases, self.goal - np.einsum("bk,bkr->br", bases @ self.goal, bases)
