"""Two ways to keep trajectories' sums until they are dealt, in the order of their ids, into the bootstrap's units."""

import numpy as np

from phyip.arrays import Array
from phyip.errors import InputError
from phyip.probing.tallying.sums import chunks, finished, merge_into, row_length

# Past this many, trajectories are resampled in this many fixed bundles, which bounds the memory.
MOST_UNITS = 1000
_OVERHEAD = 8192


class WholeTrajectories:
    """Trajectories whose ids are known beforehand and that each arrive at once, so they go straight to their units."""

    def __init__(self, ids: Array) -> None:
        self._ids = np.unique(ids)
        self._arrived = np.zeros(len(self._ids), bool)
        self._units = np.zeros((0, 0))

    @staticmethod
    def nbytes(trajectories: int, components: int) -> int:
        """The most that is held, for ids of 8 bytes."""
        return 8 * min(trajectories, MOST_UNITS) * row_length(components) + 9 * trajectories + _OVERHEAD

    def add(self, ids: Array, rows: Array) -> None:
        """Take in one row for each of some distinct ids."""
        ranks = np.searchsorted(self._ids, ids)
        if ranks.max() == len(self._ids) or (self._ids[ranks] != ids).any() or self._arrived[ranks].any():
            raise InputError("A trajectory came twice, or was not announced. Give the same data on every pass.")
        self._arrived[ranks] = True
        if not len(self._units):
            self._units = np.zeros((min(len(self._ids), MOST_UNITS), rows.shape[1]))
        merge_into(self._units, ranks % MOST_UNITS, finished(rows))

    def units(self) -> Array:
        """A row of sums for each unit."""
        return self._units


class OpenTrajectories:
    """Trajectories that may yet get more samples, so each keeps its own row."""

    def __init__(self) -> None:
        self._table, self._count = np.zeros((0, 0)), 0
        # Runs of sorted ids with their places in the table. Each is under half as long as the one before.
        self._index: list[tuple[Array, Array]] = []

    @staticmethod
    def nbytes(trajectories: int, components: int) -> int:
        """The most that is held, for ids of 8 bytes."""
        return 8 * (trajectories + trajectories // 16) * row_length(components) + 16 * trajectories + _OVERHEAD

    def add(self, ids: Array, rows: Array) -> None:
        """Take in one row for each of some sorted, distinct ids."""
        places = np.full(len(ids), -1)
        for known, where in self._index:
            nearest = np.searchsorted(known, ids).clip(max=len(known) - 1)
            places = np.where(known[nearest] == ids, where[nearest], places)
        if (new := places < 0).any():
            places[new] = self._count + np.arange(new.sum())
            self._count += int(new.sum())
            self._index.append((ids[new], places[new]))
            while len(self._index) > 1 and 2 * len(self._index[-1][0]) >= len(self._index[-2][0]):
                self._index[-2:] = [_joined(self._index[-2:])]
            if self._count > len(self._table):
                # In place, so that the table is never held twice. No view of it outlives a call.
                self._table.resize((self._count + self._count // 16, rows.shape[1]), refcheck=False)
        merge_into(self._table, places, rows)

    def units(self) -> Array:
        """A row of sums for each unit."""
        if not self._index:
            return self._table
        ids, places = _joined(self._index)
        whole = WholeTrajectories(ids)
        for chunk in chunks(len(ids), self._table.shape[1]):
            whole.add(ids[chunk], self._table[places[chunk]])
        return whole.units()


def _joined(runs: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    ids, places = (np.concatenate(parts) for parts in zip(*runs, strict=True))
    order = np.argsort(ids, kind="stable")
    return ids[order], places[order]
