"""Weights for the rows, from whether the noise has a fixed size, grows with the target, or lies between."""

import numpy as np

from phyip.arrays import Array
from phyip.symbolic.fitting import RESOLUTION, Rows, evaluate, fit_constants
from phyip.symbolic.formula import Formula

FLOORS = 10.0 ** np.arange(3, -6.5, -0.5)
"""The candidates for s, in units of the target's root mean square. The first means noise of a fixed size."""

PILOTS = 6
PASSES = 4


def noise_weights(formulas: list[Formula], rows: Rows, target: Array) -> Array:
    """One over the size of each row's noise, with geometric mean 1.

    The noise is taken to be Gaussian with a variance proportional to f² + s², where f is a pilot formula. The most
    likely few of `formulas` are refitted and reweighted in turn, and the most likely outcome gives f and s.
    """
    starts = sorted(((*_likeliest(formula, rows, target), formula) for formula in formulas), key=lambda one: one[0])
    best_error, best_weights = np.inf, np.ones(len(target))
    for _, weights, formula in starts[:PILOTS]:
        for _ in range(PASSES):
            if (fit := fit_constants(formula, rows, target, weights)) is None:
                break
            formula = fit.formula
            error, weights = _likeliest(formula, rows, target)
            if error < best_error:
                best_error, best_weights = error, weights
    return best_weights


def _likeliest(formula: Formula, rows: Rows, target: Array) -> tuple[float, Array]:
    """The lowest weighted error over s, and its weights. With a geometric mean of 1, lowest is most likely."""
    prediction = evaluate(formula, rows)
    with np.errstate(all="ignore"):
        logs = -0.5 * np.log(prediction**2 + FLOORS[:, None] ** 2)
        weights = np.exp(logs - logs.mean(axis=1, keepdims=True))
        errors = np.sqrt(np.mean(((prediction - target) * weights) ** 2, axis=1))
    if not np.isfinite(errors).all():
        return np.inf, np.ones(len(target))
    best = int(np.argmin(np.maximum(errors, RESOLUTION)))
    return float(errors[best]), weights[best]
