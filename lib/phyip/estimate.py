"""A measured number with its 95% interval."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, stdtrit


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval. `f"{estimate:.2f}"` gives `0.92 [0.90, 0.94]`."""

    value: float
    low: float
    high: float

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
