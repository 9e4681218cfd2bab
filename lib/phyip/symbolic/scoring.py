"""R² of a formula's predictions, which unlike a probe's may be infinite."""

import math

import numpy as np

from phyip.arrays import Array
from phyip.estimate import Estimate
from phyip.probing.scores import score

LARGEST = 1e100  # past this, squares overflow


def r_squared_estimate(prediction: Array, target: Array) -> Estimate:
    """R² with a bootstrap interval over rows. It is nan for a constant target, and -inf if a prediction overflows."""
    unit = float(np.abs(target).max()) or 1.0
    if not (np.abs(prediction) < LARGEST * unit).all():
        return Estimate(-math.inf, math.nan, math.nan)
    return score(prediction / unit, target / unit, vector=False)["r2"]
