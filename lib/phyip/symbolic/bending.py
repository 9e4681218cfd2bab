"""Whether the data show the shape of a formula's parts, or only their first order.

Where w is small, 1 + w, exp(w) and 1 / (1 - w) differ only by multiples of w², and a fitted constant inside w hides
much of that. A search returns whichever is shortest. So each part gets such a term, to see if the data notice.
"""

import numpy as np

from phyip.arrays import Array
from phyip.symbolic.fitting import Fit, Rows, evaluate, linearise
from phyip.symbolic.formula import leading
from phyip.symbolic.slots import slots

BEND = 1 / 8
"""The multiple of w². It is what lies between exp(w) and (1 + w/4)⁴."""


def bent(fit: Fit, rows: Rows, weights: Array, further: Rows) -> tuple[Array, Array]:
    """Bend the part that each fitted constant governs, and refit all the constants to first order.

    Returns:
        For each constant, the χ² by which `rows` would show the bend, and the bent formula's values at `further`.
    """
    with np.errstate(all="ignore"):
        _, slopes, bends = (np.nan_to_num(part * weights).clip(-1e100, 1e100) for part in _bends(fit, rows))
        sizes = np.linalg.norm(slopes, axis=1).clip(1e-100)
        absorbed = np.linalg.lstsq(slopes.T / sizes, bends.T, rcond=None)[0].T / sizes
        signal = ((bends - absorbed @ slopes) ** 2).sum(axis=1) / fit.error**2
        value, slopes, bends = _bends(fit, further)
        return signal, value + bends - absorbed @ slopes


def _bends(fit: Fit, rows: Rows) -> tuple[Array, Array, Array]:
    """The value f, its slopes, and BEND f w² for each constant c, where w = (c / f) ∂f/∂c."""
    value, slopes = linearise(fit.formula, rows, fit.free)
    numbers = np.array([slot.value for slot in slots(fit.formula)])[fit.free]
    terms = np.array([evaluate((term,), rows) for term in fit.formula])
    # Terms that cancel do not make each other large corrections, so their sizes stand in for f.
    size = np.copysign(np.abs(terms).sum(axis=0), terms[leading(fit.formula)])
    return value, slopes, BEND * (numbers[:, None] * slopes) ** 2 / size
