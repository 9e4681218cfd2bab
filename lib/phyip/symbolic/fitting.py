"""Evaluate a formula, and fit its constants by weighted least squares."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import leastsq

from phyip.arrays import Array
from phyip.symbolic.formula import Formula, Powers, complexity
from phyip.symbolic.functions import KINDS
from phyip.symbolic.slots import normal_or_zero, slots, with_numbers

MAX_EVALUATIONS = 20
RESOLUTION = 1e-10
"""Errors below this share of the target are rounding, and count as equal."""


class Rows:
    """Points, of shape (variables, rows), with a cache of the products of their powers."""

    def __init__(self, points: Array) -> None:
        self.points = points
        self.logs = log_size(points)
        self._products: dict[Powers, Array] = {}
        self._positive = bool((points > 0).all())

    def product(self, powers: Powers) -> Array:
        """Each variable to its power, multiplied together."""
        if (product := self._products.get(powers)) is None:
            whole = not any(power % 1 for power in powers)
            if self._positive and not whole:
                return np.exp(np.dot(powers, self.logs))
            product = np.ones(self.points.shape[1])
            for column, power in zip(self.points, powers, strict=True):
                if power:
                    product = product * column**power
            if whole:
                self._products[powers] = product
        return product


class Fit(NamedTuple):
    """A formula with fitted constants, and the root mean square of its weighted residuals.

    Attributes:
        pinned: The slots whose coefficient is held at a simple number, each with that number in the user's units.
    """

    formula: Formula
    error: float
    pinned: tuple[tuple[int, float], ...] = ()

    @property
    def free(self) -> list[int]:
        """The slots that were fitted."""
        held = dict(self.pinned)
        return [index for index, slot in enumerate(slots(self.formula)) if slot.fitted and index not in held]

    @property
    def complexity(self) -> int:
        """That of the formula, less each pinned factor of 1, which nobody writes."""
        return complexity(self.formula) - sum(abs(value) == 1 for _, value in self.pinned)


def log_size(values: Array) -> Array:
    """The logarithm of the absolute value, and 0 for 0."""
    return np.log(np.abs(np.where(values == 0, 1.0, values)))


def evaluate(formula: Formula, rows: Rows) -> Array:
    """The formula's value at each row. A pole gives inf or nan."""
    total = np.zeros(rows.points.shape[1])
    with np.errstate(all="ignore"):
        for term in formula:
            value = term.coefficient * rows.product(term.powers)
            for kind, inner, power in term.factors:
                value = value * KINDS[kind].value(evaluate(inner, rows)) ** power
            total += value
    return total


def linearise(formula: Formula, rows: Rows, wanted: Sequence[int]) -> tuple[Array, Array]:
    """The value, and its derivative with respect to each wanted slot, in rising order of slot."""
    numbers = [slot.value for slot in slots(formula)]
    with np.errstate(all="ignore"):
        value, slopes = _value_and_slopes(formula, rows, iter(enumerate(numbers)), set(wanted))
    return value, np.array(slopes).reshape(len(wanted), len(value))


def fit_constants(
    formula: Formula, rows: Rows, target: Array, weights: Array, pinned: tuple[tuple[int, float], ...] = ()
) -> Fit | None:
    """Minimise the weighted residuals from the present constants. None if the formula is not finite on the rows."""
    numbers, free = [slot.value for slot in slots(formula)], Fit(formula, 0.0, pinned).free
    if not 0 < len(free) < len(target):
        return None
    wanted = set(free)
    latest: dict[bytes, tuple[Array, Array]] = {}

    def residuals(guess: Array) -> tuple[Array, Array]:
        if (key := guess.tobytes()) not in latest:
            for index, number in zip(free, guess.tolist(), strict=True):
                numbers[index] = number
            value, slopes = _value_and_slopes(formula, rows, iter(enumerate(numbers)), wanted)
            misses = (value - target) * weights
            latest.clear()
            # A step out of a function's domain must look bad, so that a shorter one is tried.
            latest[key] = (
                misses if np.isfinite(misses.sum()) else np.full(len(target), 1e100),
                np.array(slopes) * weights,
            )
        return latest[key]

    with np.errstate(all="ignore"):
        start = np.array([numbers[index] for index in free], dtype=float)
        if not all(np.abs(part).max() < 1e100 for part in residuals(start)):
            return None
        best = leastsq(
            lambda guess: residuals(guess)[0],
            start,
            Dfun=lambda guess: residuals(guess)[1],
            col_deriv=True,
            full_output=True,
            ftol=1e-5,
            xtol=1e-12,
            maxfev=MAX_EVALUATIONS,
        )[0]
        if not np.isfinite(best).all():
            return None
        for index, number in zip(free, best.tolist(), strict=True):
            numbers[index] = number
        fitted = with_numbers(formula, iter(numbers))
        # The normal form may reorder the slots, which would move the pins.
        fitted = fitted if pinned else normal_or_zero(fitted)
        error = float(np.sqrt(np.mean(((evaluate(fitted, rows) - target) * weights) ** 2)))
    return Fit(fitted, max(error, RESOLUTION), pinned) if np.isfinite(error) else None


def covariance(fit: Fit, rows: Rows, weights: Array, wanted: Sequence[int]) -> Array:
    """The covariance of the wanted slots, were they all fitted: σ² (JᵀJ)⁻¹ for the Jacobian J of the residuals."""
    with np.errstate(all="ignore"):
        slopes = linearise(fit.formula, rows, wanted)[1] * weights
        norms = np.nan_to_num(np.linalg.norm(slopes, axis=1)).clip(1e-100, 1e100)
        slopes = np.nan_to_num(slopes / norms[:, None], posinf=0.0, neginf=0.0).clip(-1, 1)
    inverse = np.linalg.inv(slopes @ slopes.T + 1e-13 * np.eye(len(wanted)))
    variance = fit.error**2 * len(weights) / max(len(weights) - len(wanted), 1)
    with np.errstate(all="ignore"):
        return variance * inverse / np.outer(norms, norms)


def least_needed(formula: Formula, rows: Rows, weights: Array) -> list[int]:
    """The slots of the fitted coefficients, first those whose removal should cost least once the rest are refitted.

    To second order that cost is c² / [(JᵀJ)⁻¹]_cc, Wald's statistic.
    """
    fit, numbers = Fit(formula, 1.0), slots(formula)
    with np.errstate(all="ignore"):
        costs = np.square([numbers[i].value for i in fit.free]) / np.diag(covariance(fit, rows, weights, fit.free))
    return [index for _, index in sorted(zip(costs, fit.free, strict=True)) if numbers[index].base is None]


def _value_and_slopes(
    formula: Formula, rows: Rows, numbers: Iterator[tuple[int, float]], wanted: set[int]
) -> tuple[Array, list[Array]]:
    total: Array | float = 0.0
    slopes = []
    for term in formula:
        slot, coefficient = next(numbers)
        value = rows.product(tuple([next(numbers)[1] for _ in term.powers]))
        within: list[Array] = []
        for kind, inner, _ in term.factors:
            place, power = next(numbers)
            argument, inner_slopes = _value_and_slopes(inner, rows, numbers, wanted)
            base = KINDS[kind].value(argument)
            factor = base if power == 1 else base**power
            outside = coefficient * value
            within = [slope * factor for slope in within]
            if place in wanted:
                within.append(outside * factor * log_size(base))
            if inner_slopes:
                chain = outside * KINDS[kind].slope(argument, base)
                chain = chain if power == 1 else chain * power * base ** (power - 1)
                within += [slope * chain for slope in inner_slopes]
            value = value * factor
        whole = coefficient * value
        total = total + whole
        if slot in wanted:
            slopes.append(value)
        slopes += [whole * rows.logs[axis] for axis in range(len(term.powers)) if slot + 1 + axis in wanted]
        slopes += within
    return np.zeros(rows.points.shape[1]) if not formula else np.asarray(total), slopes
