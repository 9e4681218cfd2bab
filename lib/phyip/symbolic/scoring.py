"""R² of a formula's predictions."""

import math

import numpy as np

from phyip.estimate import Estimate
from phyip.symbolic.fitting import Array

RESAMPLES = 500


def r_squared(prediction: Array, target: Array) -> float:
    """1 - squared error / variance. It is nan for a constant target, and -inf if a prediction is not finite."""
    spread = float(np.ptp(target))
    if spread == 0:
        return math.nan
    with np.errstate(over="ignore"):
        error = float(np.mean(((prediction - target) / spread) ** 2))
    return 1 - error / float(np.var(target / spread)) if math.isfinite(error) else -math.inf


def r_squared_estimate(prediction: Array, target: Array) -> Estimate:
    """R² with a bootstrap interval over rows."""
    value = r_squared(prediction, target)
    if not math.isfinite(value):
        return Estimate(value, math.nan, math.nan)
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(target), size=len(target)) for _ in range(RESAMPLES))
    return Estimate.from_replicates(value, [r_squared(prediction[rows], target[rows]) for rows in draws])
