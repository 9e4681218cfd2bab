"""R² of a formula's predictions, which unlike a probe's may be infinite."""

import math

import numpy as np
from scipy.stats import binom

from phyip.arrays import Array
from phyip.estimate import Estimate
from phyip.probing import score
from phyip.symbolic.fitting import Fit, Rows, evaluate, fit_constants

LARGEST = 1e100  # past this, squares overflow
SIGN_TEST_LEVEL = 1e-3


def r_squared_estimate(prediction: Array, target: Array) -> Estimate:
    """R² with a bootstrap interval over rows. It is nan for a constant target, and -inf if a prediction overflows."""
    unit = float(np.abs(target).max()) or 1.0
    if not (np.abs(prediction) < LARGEST * unit).all():
        return Estimate(-math.inf, math.nan, math.nan)
    return score(prediction / unit, target / unit, vector=False)["r2"]


def is_mostly_closer(prediction: Array, target: Array) -> bool:
    """A sign test against the target's median, which no prediction that is unrelated to it beats in most rows.

    It has power where a few huge targets leave R² uncertain.
    """
    closer = np.sum(np.abs(prediction - target) < np.abs(np.median(target) - target))
    return bool(binom.sf(closer - 1, len(target), 0.5) < SIGN_TEST_LEVEL)


def left_out_in_turn(fit: Fit, rows: Rows, target: Array, weights: Array) -> Array:
    """The formula's value at each row, with its constants refitted on all the other rows."""
    values = np.zeros(len(target))
    for row, others in enumerate(~np.eye(len(target), dtype=bool)):
        refit = fit_constants(fit.formula, Rows(rows.points[:, others]), target[others], weights[others], fit.pinned)
        values[row] = evaluate(refit.formula, rows)[row] if refit else np.inf
    return values
