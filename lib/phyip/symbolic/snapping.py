"""Move exponents between real numbers and simple fractions, and pin inner constants to simple numbers."""

import math

import numpy as np
from scipy.special import stdtrit

from phyip.arrays import Array
from phyip.symbolic.fitting import Fit, Rows, covariance, fit_constants
from phyip.symbolic.formula import DENOMINATORS, Factor, Formula, is_constant, is_simple
from phyip.symbolic.scaling import Scaling
from phyip.symbolic.slots import Slot, rebuilt, slots, with_numbers

NUDGE = 1e-6
"""Added to a simple exponent, this makes it one that is fitted."""

SIMPLE_NUMBERS = (1, 2, 1 / 2, 3, 1 / 3, 4, 1 / 4, math.pi, 2 * math.pi, 1 / math.pi, 1 / (2 * math.pi))
MAX_RELEASED = 16


def reach(spare: int, tail: float = 0.002) -> float:
    """How many standard errors an estimate strays by chance, with `spare` degrees of freedom. About 3 for many."""
    return float(stdtrit(max(spare, 1), 1 - tail))


def can_vary(slot: Slot, rows: Rows) -> bool:
    """Whether the slot is an exponent that could be any real number."""
    if isinstance(slot.base, Factor):
        return slot.base.kind == "times"
    if slot.base is None:
        return False
    least = rows.points[slot.base].min()
    return bool(least > 0 or (least == 0 and slot.value > 0))


def released(formula: Formula, rows: Rows) -> Formula:
    """The formula with its variables' exponents free. If that makes few enough, terms gain the variables they lack."""
    numbers = slots(formula)
    able = [isinstance(slot.base, int) and can_vary(slot, rows) for slot in numbers]
    present = [bool(slot.value) for slot in numbers]
    outer = [bool(slot.value) or not slot.inside for slot in numbers]
    varying = [not slot.inside or not is_constant((slot.term,)) for slot in numbers]
    for wanted in (varying, outer, present):
        if (loose := np.logical_and(able, wanted).tolist()).count(True) <= MAX_RELEASED:
            return with_numbers(formula, (slot.value + NUDGE * free for slot, free in zip(numbers, loose, strict=True)))
    return formula


def rounded(formula: Formula, denominator: int) -> Formula:
    """The formula with every fitted exponent rounded, whatever the data say."""
    numbers = slots(formula)
    return rebuilt(
        formula,
        (round(s.value * denominator) / denominator if s.fitted and s.base is not None else s.value for s in numbers),
    )


def snapped(fit: Fit, rows: Rows, weights: Array) -> Formula:
    """The formula with each fitted exponent at the simplest fraction that its uncertainty allows, if there is one.

    The best determined exponent goes first, and each choice moves and narrows the estimates of the others.
    """
    numbers, free = slots(fit.formula), fit.free
    values = np.array([numbers[index].value for index in free])
    spread, limit = covariance(fit, rows, weights, free), reach(len(weights) - len(free))
    waiting = [place for place, index in enumerate(free) if numbers[index].base is not None]
    result = [slot.value for slot in numbers]
    with np.errstate(all="ignore"):
        while waiting:
            place = min(waiting, key=lambda place: spread[place, place])
            waiting.remove(place)
            if not np.isfinite(values[place] + spread[place, place]):
                break
            fraction = _fraction(values[place], limit * math.sqrt(abs(spread[place, place])) + 1e-7)
            if fraction is not None:
                pull = spread[place] / spread[place, place]
                values = values + pull * (fraction - values[place])
                spread = spread - np.outer(pull, spread[place])
                result[free[place]] = fraction
    return rebuilt(fit.formula, result)


def pinned(fit: Fit, rows: Rows, target: Array, weights: Array, scaling: Scaling) -> Fit:
    """The fit with constants inside brackets and functions held at simple numbers, where the data allow."""
    while pin := _next_pin(fit, rows, weights, scaling):
        index, _, scaled = pin
        numbers = [scaled if place == index else slot.value for place, slot in enumerate(slots(fit.formula))]
        trial = fit_constants(with_numbers(fit.formula, iter(numbers)), rows, target, weights, (*fit.pinned, pin[:2]))
        spare = len(target) - len(fit.free)
        if trial is None or spare * ((trial.error / fit.error) ** 2 - 1) > reach(spare) ** 2:
            break
        fit = trial
    return fit


def _fraction(value: float, margin: float) -> float | None:
    for denominator in DENOMINATORS:
        near = round(value * denominator) / denominator
        # Thirds and finer lie so close together that one is always near a vague estimate.
        if abs(near - value) <= margin and (denominator <= 2 or margin < 0.5 / denominator**2):
            return near
    return None


def _next_pin(fit: Fit, rows: Rows, weights: Array, scaling: Scaling) -> tuple[int, float, float] | None:
    """The slot nearest to a simple number, that number, and the same in rescaled units."""
    numbers, free = slots(fit.formula), fit.free
    if not any(numbers[index].inside for index in free) or not all(
        is_simple(slot.value) for slot in numbers if slot.inside and slot.base is not None
    ):
        return None
    stated, limit = scaling.coefficients(fit.formula), reach(len(weights) - len(free))
    errors = np.sqrt(np.abs(np.diag(covariance(fit, rows, weights, free))))
    options = []
    for index, error in zip(free, errors.tolist(), strict=True):
        slot = numbers[index]
        if slot.inside and slot.base is None and slot.value and 0.1 < abs(stated[index]) < 10:
            margin = limit * error / abs(slot.value) + 1e-8
            for number in SIMPLE_NUMBERS:
                ratio = number / abs(stated[index])
                if abs(ratio - 1) <= margin < (0.4 if number == 1 else 0.04):
                    options.append((abs(ratio - 1), index, math.copysign(number, stated[index]), slot.value * ratio))
    return min(options)[1:] if options else None
