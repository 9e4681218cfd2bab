"""Evaluate a formula, fit its constants by weighted least squares, and rank fits by description length."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import leastsq

from phyip.arrays import Array
from phyip.symbolic.formula import (
    KINDS,
    Formula,
    Powers,
    complexity,
    normal_or_zero,
    numbers_of,
    slots,
    used_variables,
    with_numbers,
)

MAX_EVALUATIONS = 20
RESOLUTION = 1e-10
"""Errors below this share of the target are rounding, and count as equal."""
PRICE_OF_A_SYMBOL = 0.01
PIN_CREDIT = 3.0
"""In nats, for a constant inside a factor that turns out to be a simple number."""
NOISE_FLOORS = 10.0 ** np.arange(3, -6.5, -0.5)
"""The candidates for s in `noise_weights`, in units of the target's root mean square. The first means fixed noise."""


class Rows:
    """Points, of shape (variables, rows), with a cache of the products of their whole powers."""

    def __init__(self, points: Array) -> None:
        self.points = points
        self.logs = log_abs(points)
        self._products: dict[Powers, Array] = {}
        self._positive = bool((points > 0).all())

    def product(self, powers: Powers) -> Array:
        """Each variable to its power, multiplied together."""
        if (product := self._products.get(powers)) is not None:
            return product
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
    def constants(self) -> int:
        """How many numbers were taken from the data, whether or not they were pinned afterwards."""
        return len(self.free) + len(self.pinned)

    @property
    def pinned_ones(self) -> int:
        """How many coefficients are pinned at ±1."""
        return sum(abs(value) == 1 for _, value in self.pinned)

    @property
    def complexity(self) -> int:
        """That of the formula, less each pinned factor of 1, which nobody writes."""
        return complexity(self.formula) - self.pinned_ones

    @property
    def is_too_flexible(self) -> bool:
        """Whether it has so many constants for its variables that it could follow any smooth curve."""
        return self.constants > 4 + 2 * len(used_variables(self.formula))


def log_abs(values: Array) -> Array:
    """The logarithm of the absolute value, and 0 for 0."""
    return np.log(np.abs(np.where(values == 0, 1.0, values)))


def orthonormal(vectors: Array) -> Array:
    """Orthonormal rows that span the same space as the rows of `vectors`."""
    norms = np.linalg.norm(vectors, axis=1)
    usable = np.isfinite(norms) & (norms > 0)
    if not usable.any():
        return vectors[:0]
    _, singular, basis = np.linalg.svd(vectors[usable] / norms[usable, None], full_matrices=False)
    return basis[singular > 1e-10]


def project_out(vectors: Array, basis: Array) -> Array:
    """The part of each row of `vectors` that is orthogonal to the orthonormal rows of `basis`."""
    return vectors - (vectors @ basis.T) @ basis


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
    """The value, and its Jacobian of shape (wanted slots, rows), in rising order of slot."""
    value, slopes = _value_and_slopes(formula, rows, enumerate(numbers_of(formula)), set(wanted))
    return value, np.array(slopes).reshape(len(wanted), len(value))


def _value_and_slopes(
    formula: Formula, rows: Rows, numbers: Iterator[tuple[int, float]], wanted: set[int]
) -> tuple[Array, list[Array]]:
    """Forward-mode differentiation. `numbers` gives each slot's position and value, in place of the formula's own."""
    total = np.zeros(rows.points.shape[1])
    slopes = []
    for term in formula:
        slot, coefficient = next(numbers)
        value = rows.product(tuple([next(numbers)[1] for _ in term.powers]))
        factor_slopes: list[Array] = []
        for kind, inner, _ in term.factors:
            power_slot, power = next(numbers)
            argument, inner_slopes = _value_and_slopes(inner, rows, numbers, wanted)
            base = KINDS[kind].value(argument)
            factor = base if power == 1 else base**power
            outside = coefficient * value
            factor_slopes = [slope * factor for slope in factor_slopes]
            if power_slot in wanted:
                factor_slopes.append(outside * factor * log_abs(base))
            if inner_slopes:
                chain = outside * KINDS[kind].slope(argument, base)
                if power != 1:
                    chain = chain * power * base ** (power - 1)
                factor_slopes += [slope * chain for slope in inner_slopes]
            value = value * factor
        whole = coefficient * value
        total = total + whole
        if slot in wanted:
            slopes.append(value)
        slopes += [whole * rows.logs[axis] for axis in range(len(term.powers)) if slot + 1 + axis in wanted]
        slopes += factor_slopes
    return total, slopes


@dataclass(eq=False)
class Data:
    """What a formula is fitted to: rows, the target at each, and the weight of each residual."""

    rows: Rows
    target: Array
    weights: Array

    def __len__(self) -> int:
        return len(self.target)

    def on(self, kept: Array | slice) -> "Data":
        """Some of the rows."""
        return Data(Rows(self.rows.points[:, kept]), self.target[kept], self.weights[kept])

    def fit_constants(self, formula: Formula, pinned: tuple[tuple[int, float], ...] = ()) -> Fit | None:
        """Levenberg-Marquardt from the present constants. None if the formula is not finite on the rows."""
        numbers = np.array(numbers_of(formula), dtype=float)
        free = Fit(formula, 0.0, pinned).free
        if not 0 < len(free) < len(self):
            return None
        wanted = set(free)
        # On a nearly singular Jacobian, SciPy's MINPACK reads past the last column, and its result varies from run to
        # run. So it is given one more constant, on which nothing depends, with a column of zeros.
        idle = np.zeros(len(self))
        # MINPACK asks for the residuals and the Jacobian in turn, and one pass gives both.
        latest: dict[bytes, tuple[Array, Array]] = {}

        def residuals_and_jacobian(guess: Array) -> tuple[Array, Array]:
            if (key := guess.tobytes()) not in latest:
                numbers[free] = guess[:-1]
                value, slopes = _value_and_slopes(formula, self.rows, enumerate(numbers.tolist()), wanted)
                residuals = (value - self.target) * self.weights
                if not np.isfinite(residuals.sum()):
                    # A step out of a function's domain must look bad, so that a shorter one is tried.
                    residuals = np.full(len(self), 1e100)
                latest.clear()
                latest[key] = residuals, np.array([*slopes, idle]) * self.weights
            return latest[key]

        start = np.append(numbers[free], 0.0)
        if not all(np.abs(part).max() < 1e100 for part in residuals_and_jacobian(start)):
            return None
        numbers[free] = leastsq(
            lambda guess: residuals_and_jacobian(guess)[0],
            start,
            Dfun=lambda guess: residuals_and_jacobian(guess)[1],
            col_deriv=True,
            full_output=True,
            ftol=1e-5,
            xtol=1e-12,
            maxfev=MAX_EVALUATIONS,
        )[0][:-1]
        if not np.isfinite(numbers[free]).all():
            return None
        fitted = with_numbers(formula, numbers.tolist())
        if not pinned:  # The normal form may reorder the slots, which would move the pins.
            fitted = normal_or_zero(fitted)
        error = root_mean_square((evaluate(fitted, self.rows) - self.target) * self.weights)
        return Fit(fitted, max(error, RESOLUTION), pinned) if np.isfinite(error) else None

    def covariance(self, fit: Fit, wanted: Sequence[int]) -> Array:
        """The covariance of the wanted slots, were they all fitted: σ² (JᵀJ)⁻¹ for the Jacobian J of the residuals."""
        slopes = linearise(fit.formula, self.rows, wanted)[1] * self.weights
        norms = np.nan_to_num(np.linalg.norm(slopes, axis=1)).clip(1e-100, 1e100)
        slopes = np.nan_to_num(slopes / norms[:, None], posinf=0.0, neginf=0.0).clip(-1, 1)
        inverse = np.linalg.inv(slopes @ slopes.T + 1e-13 * np.eye(len(wanted)))
        variance = fit.error**2 * len(self) / max(len(self) - len(wanted), 1)
        return variance * inverse / np.outer(norms, norms)

    def standard_errors(self, fit: Fit) -> dict[int, float]:
        """Of each fitted slot."""
        variances = np.abs(np.diag(self.covariance(fit, fit.free)))
        return dict(zip(fit.free, np.sqrt(variances).tolist(), strict=True))

    def unexplained(self, fit: Fit) -> tuple[Array, Array, Array]:
        """The value, an orthonormal basis of what refitting could change, and the weighted residuals outside it."""
        value, slopes = linearise(fit.formula, self.rows, fit.free)
        basis = orthonormal(slopes * self.weights)
        return value, basis, project_out((self.target - value) * self.weights, basis)


def root_mean_square(values: Array) -> float:
    """Of all the values."""
    return float(np.sqrt(np.mean(values**2)))


def price(rows: int) -> float:
    """What a symbol costs, in nats. It must lower the error by 1%, and by more where chance alone could buy that."""
    return max(PRICE_OF_A_SYMBOL * rows, math.log(rows) / 2, 2.0)


def description_length(fit: Fit, rows: int, spread: float = 1.0) -> float:
    """In nats: (n - k) log(s / spread) + price × complexity, for k constants and a residual deviation s.

    A formula can pass through k rows whatever they hold, so only the other n - k earn it credit. That is what keeps
    a small table from being fitted by a long formula. `spread` is the error of a constant.
    """
    spare = rows - fit.constants
    if spare < max(1, rows // 3):
        return math.inf
    misfit = spare * math.log(fit.error * math.sqrt(rows / spare) / spread)
    return misfit + price(rows) * fit.complexity - PIN_CREDIT * len(fit.pinned)


def pareto_front(fits: list[Fit]) -> list[Fit]:
    """The fits that are more accurate than every fit as simple, from the simplest up."""
    front: list[Fit] = []
    for fit in sorted(fits, key=lambda fit: (fit.complexity, fit.error)):
        if not front or fit.error < front[-1].error:
            front.append(fit)
    return front


def noise_weights(formulas: list[Formula], rows: Rows, target: Array) -> Array:
    """One over the size of each row's noise, with geometric mean 1, by iteratively reweighted least squares.

    The noise is taken to be Gaussian with a variance proportional to f² + s², for a formula f and a floor s. The three
    of `formulas` with the least description length get three passes each, and the best result gives f and s.
    """
    best_length = np.inf
    best_weights = np.ones(len(target))
    starts = [(*_likeliest_weights(formula, rows, target), formula) for formula in formulas]
    for _, weights, formula in sorted(starts, key=lambda start: start[0])[:3]:
        for _ in range(3):
            if (fit := Data(rows, target, weights).fit_constants(formula)) is None:
                break
            formula = fit.formula
            length, weights = _likeliest_weights(formula, rows, target)
            if length < best_length:
                best_length = length
                best_weights = weights
    return best_weights


def noise_floor(prediction: Array, target: Array) -> float:
    """The likeliest s for a noise variance proportional to prediction² + s². It leaves the least weighted error."""
    errors = np.mean(((prediction - target) * _weights(prediction, NOISE_FLOORS[:, None])) ** 2, axis=1)
    return float(NOISE_FLOORS[errors.clip(RESOLUTION**2).argmin()])


def _weights(prediction: Array, floor: Array | float) -> Array:
    return inverse_sizes(np.sqrt(prediction**2 + floor**2))


def inverse_sizes(noise: Array) -> Array:
    """Weights for noise of these sizes, with geometric mean 1 along the last axis."""
    return np.exp(np.log(noise).mean(axis=-1, keepdims=True)) / noise


def _likeliest_weights(formula: Formula, rows: Rows, target: Array) -> tuple[float, Array]:
    """The description length and the weights at the likeliest floor."""
    prediction = evaluate(formula, rows)
    weights = _weights(prediction, noise_floor(prediction, target))
    error = root_mean_square((prediction - target) * weights)
    if not np.isfinite(error):
        return np.inf, np.ones(len(target))
    return description_length(Fit(formula, max(error, RESOLUTION)), len(target)), weights
