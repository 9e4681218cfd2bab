"""A measured number with its 95% interval."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, stdtrit

from phyip.arrays import Array
from phyip.errors import InputError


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
        return (
            Estimate.from_samples(self._paired() - other._paired()) if isinstance(other, Estimate) else NotImplemented
        )

    def __truediv__(self, other: "Estimate") -> "Estimate":
        return (
            Estimate.from_samples(self._paired() / other._paired()) if isinstance(other, Estimate) else NotImplemented
        )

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
        draws = draws[np.isfinite(draws)]
        low, high = np.quantile(draws, [0.025, 0.975]) if len(draws) else (math.nan, math.nan)
        return cls(float(value), float(low), float(high))

    @classmethod
    def from_samples(cls, samples: ArrayLike, limits: tuple[float, float] = (-math.inf, math.inf)) -> Self:
        """From a value followed by its bootstrap replicates, which it keeps. Its three numbers stay within `limits`."""
        samples = np.asarray(samples, dtype=float)
        inside = samples.clip(*limits)
        found = cls.from_replicates(inside[0], inside[1:])
        vars(found).update(samples=samples, limits=limits)
        return found

    @classmethod
    def across(cls, runs: Sequence["Estimate | float"]) -> Self:
        """The mean of independent runs. Its interval covers their spread and, if they are scores, their bootstrap."""
        scores = [run for run in runs if isinstance(run, Estimate)]
        if not scores:
            return cls.mean_of(np.array(runs, dtype=float))
        if len(scores) < len(runs):
            raise InputError("Some runs gave an estimate and others a plain number. Give all of them one kind.")
        return cls.from_samples(over_runs([score._paired() for score in scores]), scores[0].limits)

    @classmethod
    def mean_of(cls, samples: ArrayLike) -> Self:
        """The mean of independent runs, with Student's t interval. One run gives no interval."""
        values = np.asarray(samples, dtype=float)
        mean, count = float(values.mean()), len(values)
        half = float(stdtrit(count - 1, 0.975) * values.std(ddof=1) / math.sqrt(count)) if count > 1 else math.nan
        return cls(mean, mean - half, mean + half)

    @classmethod
    def share(cls, hits: int, trials: int) -> Self:
        """A proportion, with the exact interval of Clopper and Pearson."""
        low = betaincinv(hits, trials - hits + 1, 0.025) if hits else 0.0
        high = betaincinv(hits + 1, trials - hits, 0.975) if hits < trials else 1.0
        return cls(float(hits / trials), float(low), float(high))


@cache
def _student(freedom: int, count: int) -> Array:
    """Evenly spaced quantiles of Student's t, in a fixed random order."""
    return np.asarray(stdtrit(freedom, (np.random.default_rng(0).permutation(count) + 0.5) / count))


def over_runs(samples: Sequence[Array], *, new_run: bool = False) -> Array:
    """Average paired samples over independent runs, adding the spread between the runs as Student's t.

    The replicates then describe the mean of all such runs or, with `new_run`, one further run.
    """
    stacked, count = np.stack(samples), len(samples)
    mean = stacked.mean(0)
    if count > 1:
        mean[1:] += _student(count - 1, len(mean) - 1) * stacked[:, 0].std(ddof=1) * np.sqrt(new_run + 1 / count)
    return mean
