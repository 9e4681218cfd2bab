"""Evaluate a formula, and fit its constants by weighted least squares."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import leastsq

from phyip.arrays import Array
from phyip.symbolic.formula import Formula, all_terms, leading, with_constants

MAX_EVALUATIONS = 20
RESOLUTION = 1e-10
"""Errors below this share of the target are rounding, and count as equal."""


class Rows:
    """Points, of shape (variables, rows), with a cache of the products of their powers."""

    def __init__(self, points: Array) -> None:
        self.points = points
        self._products: dict[tuple[int, ...], Array] = {}

    def product(self, powers: tuple[int, ...]) -> Array:
        """Each variable to its power, multiplied together."""
        if powers not in self._products:
            product = np.ones(self.points.shape[1])
            for column, power in zip(self.points, powers, strict=True):
                product = product * column**power
            self._products[powers] = product
        return self._products[powers]


class Fit(NamedTuple):
    """A formula with fitted constants, and the root mean square of its weighted residuals."""

    formula: Formula
    error: float


def constants_of(formula: Formula) -> Array:
    """Every constant, in the order of `all_terms`."""
    return np.array([term.coefficient for term in all_terms(formula)])


def evaluate(formula: Formula, rows: Rows) -> Array:
    """The formula's value at each row. A pole gives inf or nan."""
    with np.errstate(all="ignore"):
        return _value_and_slopes(formula, rows, iter(constants_of(formula)))[0]


def fit_constants(formula: Formula, rows: Rows, target: Array, weights: Array) -> Fit | None:
    """Minimise the weighted residuals from the present constants. None if the formula is not finite on the rows."""
    constants, free = constants_of(formula), np.array(list(_free(formula)), dtype=bool)
    if not 0 < free.sum() < len(target):
        return None
    latest: dict[bytes, tuple[Array, Array]] = {}

    def linearise(guess: Array) -> tuple[Array, Array]:
        if guess.tobytes() not in latest:
            constants[free] = guess
            value, slopes = _value_and_slopes(formula, rows, iter(constants))
            latest.clear()
            latest[guess.tobytes()] = (value - target) * weights, np.array(slopes)[free] * weights
        return latest[guess.tobytes()]

    with np.errstate(all="ignore"):
        if not all(np.isfinite(part).all() for part in linearise(constants[free])):
            return None
        constants[free] = leastsq(
            lambda guess: linearise(guess)[0],
            constants[free],
            Dfun=lambda guess: linearise(guess)[1],
            col_deriv=True,
            full_output=True,
            ftol=1e-5,
            maxfev=MAX_EVALUATIONS,
        )[0]
        if not np.isfinite(constants).all():
            return None
        try:
            fitted = with_constants(formula, iter(constants.tolist()))
        except ArithmeticError:
            return None
        error = float(np.sqrt(np.mean(((evaluate(fitted, rows) - target) * weights) ** 2)))
    return Fit(fitted, max(error, RESOLUTION)) if np.isfinite(error) else None


def least_needed(formula: Formula, rows: Rows, weights: Array) -> list[int]:
    """Positions of the fitted constants, first those whose removal should cost least once the rest are refitted.

    To second order that cost is c² / [(JᵀJ)⁻¹]_cc, Wald's statistic, where J is the Jacobian of the residuals.
    """
    constants, free = constants_of(formula), np.flatnonzero(list(_free(formula)))
    with np.errstate(all="ignore"):
        slopes = np.array(_value_and_slopes(formula, rows, iter(constants))[1])[free] * weights
        norms = np.linalg.norm(slopes, axis=1)
        slopes = np.nan_to_num(slopes / norms[:, None], posinf=0.0, neginf=0.0)
        spread = np.diag(np.linalg.inv(slopes @ slopes.T + 1e-12 * np.eye(len(free))))
        return [int(index) for index in free[np.argsort((constants[free] * norms) ** 2 / spread, kind="stable")]]


def _free(formula: Formula, *, bracketed: bool = False) -> Iterator[bool]:
    """Which constants are fitted. A bracket's leading one is not, as the number outside already does its job."""
    for index, term in enumerate(formula):
        yield not (bracketed and index == leading(formula))
        for kind, inner in term.factors:
            yield from _free(inner, bracketed=kind in ("times", "over"))


def _value_and_slopes(formula: Formula, rows: Rows, constants: Iterator[float]) -> tuple[Array, list[Array]]:
    """The value, and its derivative with respect to each constant."""
    total, slopes = np.zeros(rows.points.shape[1]), []
    for term in formula:
        coefficient, value = next(constants), rows.product(term.powers)
        within: list[Array] = []
        for kind, inner in term.factors:
            argument, inner_slopes = _value_and_slopes(inner, rows, constants)
            factor, derivative = _apply(kind, argument)
            chain = coefficient * value * derivative
            within = [slope * factor for slope in within] + [slope * chain for slope in inner_slopes]
            value = value * factor
        total += coefficient * value
        slopes += [value, *within]
    return total, slopes


def _apply(kind: str, argument: Array) -> tuple[Array, Array | float]:
    if kind == "times":
        return argument, 1.0
    if kind == "over":
        return 1 / argument, -1 / argument**2
    sine, cosine = np.sin(argument), np.cos(argument)
    return (sine, cosine) if kind == "sin" else (cosine, -sine)
