"""Intervals over seeds, from samples of shape (seeds, samples).

The seed is the unit, since all of one seed's episodes share one model. When the seeds happen to agree, as they do
at a rate of 0 or 1, their spread says nothing, so a rate's interval is never narrower than its count allows.
"""

import math
from typing import Any

import numpy as np

from phyip.arrays import Array
from phyip.estimate import Estimate
from phyip.probing import resampling
from phyip.runs.results import Results


def _share(hits: Array) -> Estimate:
    return Estimate.share(int(hits.sum()), hits.size)


def _widest(seeds: Estimate, low: float, high: float, *, floor: float) -> Estimate:
    return Estimate(seeds.value, max(min(seeds.low, low), floor), min(max(seeds.high, high), 1.0))


def level(samples: Array) -> Estimate:
    """The mean of a score that cannot be negative, with Student's t interval over seeds."""
    seeds = Estimate.mean_of(samples.mean(axis=1))
    if samples.dtype != bool:
        return Estimate(seeds.value, max(seeds.low, 0.0), seeds.high)
    pooled = _share(samples)
    return _widest(seeds, pooled.low, pooled.high, floor=0.0)


def change(before: Array, after: Array) -> Estimate:
    """The mean of `after - before` on the same samples, with Student's t interval over seeds."""
    seeds = Estimate.mean_of(after.mean(axis=1) - before.mean(axis=1))
    if before.dtype != bool:
        return seeds
    up, down = _share(after & ~before), _share(before & ~after)
    low = seeds.value - math.hypot(up.value - up.low, down.high - down.value)
    high = seeds.value + math.hypot(up.high - up.value, down.value - down.low)
    return _widest(seeds, low, high, floor=-1.0)


def ratio(before: Array, after: Array) -> Estimate:
    """The geometric mean over seeds of `after / before`, for a positive score."""
    logs = Estimate.mean_of(np.log(after.mean(axis=1) / before.mean(axis=1)))
    return Estimate(math.exp(logs.value), math.exp(logs.low), math.exp(logs.high))


def ratio_of_means(top: Array, bottom: Array, seed: int) -> Estimate:
    """For one model, on samples of shape (groups, steps). Its interval resamples the groups."""
    counts = resampling(len(top), seed)
    return Estimate.from_samples(counts @ top.mean(axis=1) / (counts @ bottom.mean(axis=1)))


def direction(estimate: Estimate, *, null: float = 0.0) -> str:
    """`lower` or `higher` if the whole interval lies on that side of `null`, and otherwise `unclear`."""
    return "lower" if estimate.high < null else "higher" if estimate.low > null else "unclear"


class SeedResults(Results):
    """Rows whose cells hold one seed's samples. Means, differences and ratios get this module's intervals."""

    def stacked(self, column: str, /, **labels: Any) -> Array:
        """The samples, of shape (seeds, samples)."""
        return np.stack(list(self.by_run(column, **labels).values()))

    def mean(self, column: str, /, **labels: Any) -> Estimate:
        return level(self.stacked(column, **labels))

    def difference(self, column: str, /, **labels: Any) -> Estimate:
        first, second = np.stack(self.pairs(column, **labels), axis=1)
        return change(second, first)

    def ratio(self, column: str, /, **labels: Any) -> Estimate:
        first, second = np.stack(self.pairs(column, **labels), axis=1)
        return ratio(second, first)

    def effect(self, column: str, /, **labels: Any) -> tuple[Estimate, float]:
        """The difference of a rate or the ratio of an error, and the value that would mean no effect."""
        is_rate = self.values(column)[0].dtype == bool
        return (self.difference(column, **labels), 0.0) if is_rate else (self.ratio(column, **labels), 1.0)


def over_seeds(results: Results) -> SeedResults:
    """The same rows, with the seed as the unit of every interval."""
    return SeedResults(results.rows)
