"""Outliers: single rows that are far off, while the rows around them are not."""

import math

import numpy as np
from scipy.spatial import KDTree

from phyip.arrays import Array
from phyip.symbolic.engines import Task
from phyip.symbolic.fitting import Fit, Rows, linearise, noise_floor
from phyip.symbolic.snapping import t_quantile

DEVIATIONS = 5.0
MAX_SHARE = 0.1
"""If more of the rows than this are far off, they are a part of the data that a formula must explain."""
NEIGHBOURS = 10
SPARE_ROWS = 5
"""A table needs this many more rows than variables, for the others to outvote one."""
BLOCK = 250
ROUNDING = 1e-6


def suspects(points: Array, target: Array) -> Array:
    """A mask of the rows that a smooth surface through the others misses by far. It needs no formula.

    It keeps gross errors out of a search, and may be generous, since the formula has the last word on each row.
    """
    found = np.zeros(len(target), dtype=bool)
    if len(target) < len(points) + SPARE_ROWS or np.ptp(target) == 0:
        return found
    # The surface is fitted to the target, or to its logarithm made safe at zero, whichever it follows more closely.
    sizes = np.abs(target[target != 0])
    floors = np.array([np.quantile(sizes, 0.1) / 10, 10 * np.median(sizes)])
    for block in np.array_split(np.arange(len(target)), math.ceil(len(target) / BLOCK)):
        views = _left_out_misses(points[:, block], np.arcsinh(target[block] / floors[:, None]))
        misses = views[np.median(views * np.hypot(target[block], floors[:, None]), axis=1).argmin()]
        found[block] = _isolated(misses, points[:, block], np.ones(len(block), dtype=bool), DEVIATIONS, ROUNDING)
    return found


def _left_out_misses(points: Array, views: Array) -> Array:
    """How far kernel ridge regression misses each row of each view, fitted without it and without the worst rows.

    For a kernel matrix K, the miss at row i is (K⁻¹y)ᵢ / K⁻¹ᵢᵢ, and dropping a row changes K⁻¹ by rank one.
    """
    near = _products(np.array([np.log(column) if column.min() > 0 else column for column in points]))
    squares = np.diag(near)
    kernel = np.exp(2 * near - squares - squares[:, None]) + 100 * (1 + near + _products(points))
    whole = np.linalg.inv(kernel + 1e-2 * np.eye(len(kernel)))
    misses = []
    for values in views - np.median(views, axis=1, keepdims=True):
        inverse = whole.copy()
        dropped = np.zeros(len(values), dtype=bool)
        for _ in range(math.ceil(MAX_SHARE * len(values))):
            worst = np.where(dropped, -1, (inverse @ values) ** 2 / np.diag(inverse)).argmax()
            inverse -= np.outer(inverse[worst], inverse[worst] / inverse[worst, worst])
            dropped[worst] = True
        duals = np.where(dropped, 0, inverse @ values)
        misses.append(np.where(dropped, values - kernel @ duals, duals / np.diag(inverse)))
    return np.abs(misses)


def _products(points: Array) -> Array:
    """The linear kernel: the mean product of two rows' standardised variables."""
    places = points / np.abs(points).max(axis=1, keepdims=True)
    places = np.nan_to_num((places - places.mean(axis=1, keepdims=True)) / places.std(axis=1, keepdims=True))
    return places.T @ places / len(places)


def missed(fit: Fit, task: Task, fitted: Array, kept: Array) -> Array:
    """A mask of the task's rows that the formula misses by far more than the noise.

    Args:
        fitted: A mask of the rows that are not held out. Only they show how large the noise is.
        kept: A mask of those among them that the constants were fitted to.
    """
    target = task.target
    if fitted.sum() < len(task.points) + SPARE_ROWS:
        return np.zeros(len(target), dtype=bool)
    value, slopes = linearise(fit.formula, Rows(task.points), fit.free)
    if task.errors is None:
        floor = noise_floor(value[kept], target[kept])
        noise = np.hypot(value, floor)
        # Scatter by a factor has a long upper tail, so a row must be far off in the logarithm too.
        in_logs = np.abs(np.arcsinh(target / floor) - np.arcsinh(value / floor))
        misses = np.minimum(np.abs(target - value) / noise, in_logs)
        least = ROUNDING / math.hypot(1, floor)
    else:
        noise = task.errors
        misses = np.abs(target - value) / noise
        least = 1.0
    # A row pulls the fit toward itself, and a prediction for any other is uncertain, both by its leverage.
    slopes = np.nan_to_num(slopes / noise).clip(-1e100, 1e100)
    slopes /= np.linalg.norm(slopes[:, kept], axis=1, keepdims=True).clip(1e-100)
    leverage = ((np.linalg.pinv(slopes[:, kept] @ slopes[:, kept].T) @ slopes) * slopes).sum(axis=0)
    misses = np.nan_to_num(misses / np.sqrt(np.where(kept, 1 - leverage, 1 + leverage).clip(1e-3)), posinf=0.0)
    degrees = int(kept.sum()) - fit.constants
    limit = max(DEVIATIONS, t_quantile(degrees, 1e-3 / fitted.sum()))
    found = _isolated(misses, task.points, fitted, limit, least)
    return found & fitted if found.sum() > math.ceil(MAX_SHARE * len(found)) else found


def _isolated(misses: Array, points: Array, reference: Array, limit: float, least: float) -> Array:
    """A mask of the misses over `limit` times the usual one, both among all `reference` rows and among the nearest."""
    # Seven in ten Gaussian errors are within about one standard deviation.
    found = misses > limit * max(float(np.quantile(misses[reference], 0.7)), least)
    if not found.any():
        return found
    known = np.sort(points[:, reference], axis=1)
    ranks = np.array([np.searchsorted(*pair) for pair in zip(known, points, strict=True)]).T
    nearest = KDTree(ranks[reference]).query(ranks[found], min(NEIGHBOURS + 1, int(reference.sum())))[1]
    found[found] = misses[found] > limit * np.quantile(misses[reference][nearest], 0.7, axis=1, method="lower")
    return found & (found[reference].sum() <= math.ceil(MAX_SHARE * reference.sum()))
