"""Weights for the rows, from whether the noise has a fixed size, grows with the target, or lies between."""

import numpy as np

from phyip.arrays import Array
from phyip.symbolic.fitting import RESOLUTION, Fit, Rows, evaluate, fit_constants
from phyip.symbolic.formula import Formula
from phyip.symbolic.selection import description_length

FLOORS = 10.0 ** np.arange(3, -6.5, -0.5)
"""The candidates for s, in units of the target's root mean square. The first means noise of a fixed size."""

PILOTS = 3
PASSES = 3


def noise_weights(formulas: list[Formula], rows: Rows, target: Array) -> Array:
    """One over the size of each row's noise, with geometric mean 1.

    The noise is taken to be Gaussian with a variance proportional to f² + s², where f is a pilot formula. The few
    of `formulas` with the least description length are refitted and reweighted in turn, and the best gives f and s.
    """

    def judged(formula: Formula) -> tuple[float, Array, Formula]:
        error, weights = _likeliest(formula, rows, target)
        return description_length(Fit(formula, max(error, RESOLUTION)), len(target)), weights, formula

    best_length, best_weights = np.inf, np.ones(len(target))
    for _, weights, formula in sorted(map(judged, formulas), key=lambda one: one[0])[:PILOTS]:
        for _ in range(PASSES):
            if (fit := fit_constants(formula, rows, target, weights)) is None:
                break
            length, weights, formula = judged(fit.formula)
            if length < best_length:
                best_length, best_weights = length, weights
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
