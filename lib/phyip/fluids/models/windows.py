"""The random windows of pretraining. They come from a pool in memory, which does not grow with the data."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from phyip.arrays import Array
from phyip.fluids.system.cases import Case
from phyip.fluids.system.well.reader import HISTORY


@dataclass(frozen=True)
class Pooling:
    """How a pool is filled, and when it is replaced.

    Attributes:
        windows: The most in one stretch of a run. They share their frames, which are read once.
        uses: How often a window is drawn from its pool, on average.
        stretches: In a pool, unless they would take more than `gigabytes`.
        gigabytes: See `stretches`.
    """

    windows: int
    uses: float
    stretches: int = 16
    gigabytes: float = 4.0


# An analogue's run is one stretch, and costs little to read.
ANALOGUE, REAL = Pooling(windows=24, uses=0.25), Pooling(windows=8, uses=2)


class Windows:
    """The batch of each step, which depends only on the seed and the step's number.

    Attributes:
        steps: How many steps draw on one pool.
        pool_bytes: The most that a pool holds.
    """

    def __init__(self, case: Case, channels: list[str], batch: int, seed: int) -> None:
        self._reader, self._batch, self._seed = case.reader("train"), batch, seed
        self._columns, pooling = self._reader.require(channels), REAL if case.path else ANALOGUE
        self._places = [
            (run, start, stop - start + HISTORY)
            for run in case.runs("train")
            for start, stop in pairwise(_cuts(self._reader.runs[run].frames - HISTORY, pooling.windows))
        ]
        frames = max(length for *_, length in self._places)
        stretch = 4 * frames * len(channels) * math.prod(case.grid)
        self._stretches = int(np.clip(1e9 * pooling.gigabytes // stretch, 1, pooling.stretches))
        self.steps = max(1, int(pooling.uses * self._stretches * (frames - HISTORY) / batch))
        self.pool_bytes = self._stretches * stretch
        self._number, self._pool = -1, list[Array]()

    def at(self, step: int, rows: slice) -> Array:
        """Some `rows` of a step's batch, of shape (rows, HISTORY + 1, channels, cells...)."""
        if step // self.steps != self._number:
            self._fill(step // self.steps)
        rng = np.random.default_rng((self._seed, 1, step))
        chosen = [self._pool[index] for index in rng.integers(self._stretches, size=self._batch)]
        return np.stack([fields[rng.integers(len(fields) - HISTORY) :][: HISTORY + 1] for fields in chosen][rows])

    def _fill(self, number: int) -> None:
        self._pool.clear()
        picks = np.random.default_rng((self._seed, 0, number)).choice(self._places, self._stretches)
        self._pool += [self._reader.piece(*place).fields[:, self._columns] for place in picks.tolist()]
        self._number = number


def _cuts(windows: int, most: int) -> list[int]:
    """The edges of stretches of nearly equal length, so that every window is about as likely."""
    count = math.ceil(windows / most)
    return [windows * part // count for part in range(count + 1)]
