"""A measured number with its 95% interval, and the one way to take an interval over seeds."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np
import scipy  # its parts load when they are first used
from numpy.typing import ArrayLike

from phyip.arrays import Array
from phyip.errors import InputError

REPLICATES = 400  # of a median or a fitted constant


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval. `f"{estimate:.2f}"` gives `0.92 [0.90, 0.94]`, and `float` gives the value.

    A score also keeps its bootstrap replicates. So `a - b` and `a / b` give a paired interval, for two scores on the
    same trajectories.
    """

    value: float
    low: float
    high: float
    # Not fields, so that an estimate compares, prints and converts as its three numbers.
    samples: ClassVar[Array | None] = None
    limits: ClassVar[tuple[float, float]] = (-math.inf, math.inf)

    def __float__(self) -> float:
        return float(self.value)

    def __sub__(self, other: "Estimate") -> "Estimate":
        if not isinstance(other, Estimate):
            return NotImplemented
        return Estimate.from_samples(self._paired() - other._paired())

    def __truediv__(self, other: "Estimate") -> "Estimate":
        if not isinstance(other, Estimate):
            return NotImplemented
        return Estimate.from_samples(self._paired() / other._paired())

    def _paired(self) -> Array:
        if self.samples is None:
            raise InputError(f"{self} has no bootstrap replicates to pair or to average. Use its `value`.")
        return self.samples

    def __format__(self, spec: str) -> str:
        value, low, high = (format(number, spec or ".3g") for number in (self.value, self.low, self.high))
        return value if self.low == self.high or math.isnan(self.low) else f"{value} [{low}, {high}]"

    @classmethod
    def exact(cls, value: float) -> Self:
        """A number with no sampling error, such as a count of parameters."""
        return cls(float(value), float(value), float(value))

    @classmethod
    def from_replicates(cls, value: float, replicates: ArrayLike) -> Self:
        """The percentile interval of bootstrap replicates. Undefined replicates are passed over."""
        draws = np.asarray(replicates, dtype=float)
        ordered = np.sort(draws[np.isfinite(draws)])
        return cls(float(value), _quantile(ordered, 0.025), _quantile(ordered, 0.975))

    @classmethod
    def from_samples(cls, samples: ArrayLike, limits: tuple[float, float] = (-math.inf, math.inf)) -> Self:
        """From a value followed by its bootstrap replicates, which it keeps. Its three numbers stay within `limits`."""
        samples = np.asarray(samples, dtype=float)
        inside = samples.clip(*limits)
        found = cls.from_replicates(inside[0], inside[1:])
        vars(found).update(samples=samples, limits=limits)
        return found

    @classmethod
    def across(cls, runs: Sequence["Estimate | float | Array"]) -> Self:
        """The mean of independent runs, such as seeds, with Student's t interval for their spread.

        A run gives a number, a score or an array of samples. For scores, the interval also covers their bootstrap.
        Boolean samples are a rate. Seeds can all agree on a rate by chance, so its interval is never narrower than the
        exact one of the pooled count.
        """
        scores = [run for run in runs if isinstance(run, Estimate)]
        if scores and len(scores) < len(runs):
            raise InputError("Some runs gave an estimate and others a plain number. Give all of them one kind.")
        if scores:
            return cls.from_samples(over_runs([score._paired() for score in scores]), scores[0].limits)
        samples = np.array(runs)
        if samples.ndim == 1:
            return cls.mean_of(samples)
        spread = cls.mean_of(_run_means(samples))
        low, high = spread.low, spread.high
        if samples.dtype == bool:
            pooled = rate(samples)
            low = min(low, pooled.low)
            high = min(max(high, pooled.high), 1.0)
        return cls(spread.value, max(low, 0.0) if samples.min() >= 0 else low, high)

    @classmethod
    def difference(cls, pairs: Sequence[tuple[Any, Any]]) -> Self:
        """The mean over runs of the first of each pair less the second. A run is as for `across`.

        For two rates on the same samples, the interval is never narrower than the counts of changed samples allow.
        """
        if not np.ndim(pairs[0][0]):
            return cls.across([first - second for first, second in pairs])
        first, second = np.stack(pairs, axis=1)
        spread = cls.mean_of(_run_means(first) - _run_means(second))
        if first.dtype != bool:
            return spread
        low, high = rate_difference(first, second)
        return cls(spread.value, max(min(spread.low, low), -1.0), min(max(spread.high, high), 1.0))

    @classmethod
    def ratio(cls, pairs: Sequence[tuple[Any, Any]]) -> Self:
        """The geometric mean over runs of the first of each pair over the second. A run is as for `across`."""
        if all(isinstance(first, Estimate) for first, _ in pairs):
            logs = [np.log((first / second)._paired()) for first, second in pairs]
            return cls.from_samples(np.exp(over_runs(logs)))
        mean = cls.mean_of([np.log(np.mean(first) / np.mean(second)) for first, second in pairs])
        return cls(*np.exp([mean.value, mean.low, mean.high]).tolist())

    @classmethod
    def mean_of(cls, samples: ArrayLike) -> Self:
        """The mean of independent runs, with Student's t interval. One run gives no interval."""
        values = np.asarray(samples, dtype=float)
        mean, count = float(values.mean()), len(values)
        half = (
            float(scipy.special.stdtrit(count - 1, 0.975) * values.std(ddof=1) / math.sqrt(count))
            if count > 1
            else math.nan
        )
        return cls(mean, mean - half, mean + half)

    @classmethod
    def share(cls, hits: int, trials: int, tail: float = 0.025) -> Self:
        """A proportion, with the exact interval of Clopper and Pearson, which leaves `tail` on each side."""
        low = scipy.special.betaincinv(hits, trials - hits + 1, tail) if hits else 0.0
        high = scipy.special.betaincinv(hits + 1, trials - hits, 1 - tail) if hits < trials else 1.0
        return cls(float(hits / trials), float(low), float(high))


def _quantile(ordered: Array, share: float) -> float:
    """`np.quantile` of sorted values, in a twentieth of its time. An audit takes hundreds. NaN if there are none."""
    if not len(ordered):
        return math.nan
    place, part = divmod(share * (len(ordered) - 1), 1)
    below, above = float(ordered[int(place)]), float(ordered[int(place) + (part > 0)])
    return below + (above - below) * part if part < 0.5 else above - (above - below) * (1 - part)


def _run_means(samples: Array) -> Array:
    return samples.reshape(len(samples), -1).mean(axis=1)


def rate(hits: Array, tail: float = 0.025) -> Estimate:
    """The share of the boolean samples that are true."""
    return Estimate.share(int(hits.sum()), hits.size, tail)


def rate_difference(first: Array, second: Array, tail: float = 0.025) -> tuple[float, float]:
    """Bounds on one rate less another, on the same boolean samples.

    Zou and Donner's method combines the exact intervals of the two directions of change.
    """
    up, down = rate(first & ~second, tail), rate(second & ~first, tail)
    gap = up.value - down.value
    low = gap - math.hypot(up.value - up.low, down.high - down.value)
    high = gap + math.hypot(up.high - up.value, down.value - down.low)
    return low, high


@cache
def _student(freedom: int, count: int) -> Array:
    """Evenly spaced quantiles of Student's t, in a fixed random order."""
    return np.asarray(scipy.special.stdtrit(freedom, (np.random.default_rng(0).permutation(count) + 0.5) / count))


def over_runs(samples: Sequence[Array], *, new_run: bool = False) -> Array:
    """Average paired samples over independent runs, adding the spread between the runs as Student's t.

    The replicates then describe the mean of all such runs or, with `new_run`, one further run.
    """
    stacked, count = np.stack(samples), len(samples)
    mean = stacked.mean(0)
    if count > 1:
        mean[1:] += _student(count - 1, len(mean) - 1) * stacked[:, 0].std(ddof=1) * np.sqrt(new_run + 1 / count)
    return mean


def median_of(values: Array) -> Estimate:
    """The median of the values that are not NaN, with its bootstrap interval. Fewer than six give no interval."""
    ordered = np.sort(values[~np.isnan(values)])
    count = len(ordered)
    median = float(ordered[(count - 1) // 2] + ordered[count // 2]) / 2 if count else math.nan
    if count < 6:
        return Estimate(median, math.nan, math.nan)
    # The median of a resample is the value whose rank is the median of uniform draws, which is beta distributed.
    # The seed comes from the values, so that the replicates of two different medians are independent.
    ranks = np.random.default_rng(zlib.crc32(ordered.tobytes())).beta((count + 1) / 2, (count + 1) / 2, REPLICATES)
    samples = np.append(median, ordered[(ranks * count).astype(int)])
    if np.isfinite(samples).all():
        return Estimate.from_samples(samples)
    return Estimate(median, *np.quantile(samples[1:], [0.025, 0.975], method="nearest").tolist())


def at_most(hits: int, trials: int) -> float:
    """The one-sided 95% upper bound of a proportion, by Clopper and Pearson."""
    return float(scipy.special.betaincinv(hits + 1, trials - hits, 0.95)) if hits < trials else 1.0


def at_least(hits: int, trials: int) -> float:
    """The one-sided 95% lower bound of a proportion."""
    return 1 - at_most(trials - hits, trials)


def percent(share: float) -> str:
    """A share in words, to two digits."""
    if math.isnan(share):
        return "unknown"
    if abs(share) >= 100:
        return "over 10,000%"
    if 0 < abs(share) < 1e-5:
        return "under 0.001%"
    return f"{float(f'{100 * share:.2g}'):g}%"
