"""Exponents and constants between real numbers and simple ones: free them, snap them, and test the result."""

import math

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from phyip.symbolic.expressions import Scaling
from phyip.symbolic.fitting import RESOLUTION, Data, Fit, Rows, linearise, project_out
from phyip.symbolic.formula import (
    BRACKET,
    DENOMINATORS,
    Factor,
    Formula,
    Slot,
    is_constant,
    is_simple,
    numbers_of,
    rebuilt,
    slots,
    with_numbers,
)

SIMPLE_NUMBERS = (1, 2, 1 / 2, 3, 1 / 3, 4, 1 / 4, math.pi, 2 * math.pi, 1 / math.pi, 1 / (2 * math.pi))
MAX_RELEASED = 16


def t_quantile(degrees: int, tail: float = 0.002) -> float:
    """Student's t: how many standard errors an estimate strays by chance. About 3 for many degrees of freedom."""
    return float(stdtrit(max(degrees, 1), 1 - tail))


def freed(formula: Formula, chosen: list[int]) -> Formula:
    """The formula with the exponents in these slots moved just off their fractions, so that they will be fitted."""
    numbers = numbers_of(formula)
    for index in chosen:
        numbers[index] += 1e-6
    return with_numbers(formula, numbers)


def released(formula: Formula, rows: Rows) -> Formula:
    """The formula with its variables' exponents free. If that makes few enough, those that are 0 are freed as well."""
    able = {i: slot for i, slot in enumerate(slots(formula)) if isinstance(slot.base, int) and _can_vary(slot, rows)}
    not_in_offsets = [index for index, slot in able.items() if not (slot.inside and is_constant((slot.term,)))]
    present_or_outer = [index for index, slot in able.items() if slot.value or not slot.inside]
    present = [index for index, slot in able.items() if slot.value]
    for chosen in (not_in_offsets, present_or_outer, present):
        if len(chosen) <= MAX_RELEASED:
            return freed(formula, chosen)
    return formula


def _can_vary(slot: Slot, rows: Rows) -> bool:
    """Whether the slot is an exponent that could be any real number."""
    if isinstance(slot.base, Factor):
        return slot.base.kind == BRACKET
    least = rows.points[slot.base].min()
    return bool(least > 0 or (least == 0 and slot.value > 0))


def rounded(formula: Formula, denominator: int) -> Formula:
    """The formula with every fitted exponent rounded to a multiple of 1 / denominator, whatever the data say."""
    numbers = [
        round(slot.value * denominator) / denominator if slot.fitted and slot.is_exponent else slot.value
        for slot in slots(formula)
    ]
    return rebuilt(formula, numbers)


def snapped(fit: Fit, data: Data) -> Formula:
    """The formula with each fitted exponent at the simplest fraction that its uncertainty allows, if there is one.

    The best determined exponent goes first, and the Gaussian estimate of the others is conditioned on each choice.
    """
    entries = slots(fit.formula)
    numbers = numbers_of(fit.formula)
    free = fit.free
    means = np.array(numbers)[free]
    spread = data.covariance(fit, free)
    limit = t_quantile(len(data) - len(free))
    waiting = [place for place, index in enumerate(free) if entries[index].is_exponent]
    while waiting:
        place = min(waiting, key=lambda place: spread[place, place])
        waiting.remove(place)
        variance = spread[place, place]
        if not np.isfinite(means[place] + variance):
            break
        fraction = _simplest_fraction(means[place], limit * math.sqrt(abs(variance)) + 1e-7)
        if fraction is not None:
            gain = spread[place] / variance
            means = means + gain * (fraction - means[place])
            spread = spread - np.outer(gain, spread[place])
            numbers[free[place]] = fraction
    return rebuilt(fit.formula, numbers)


def _simplest_fraction(value: float, margin: float) -> float | None:
    for denominator in DENOMINATORS:
        near = round(value * denominator) / denominator
        # Thirds and finer lie so close together that one is always near a vague estimate.
        if abs(near - value) <= margin and (denominator <= 2 or margin < 0.5 / denominator**2):
            return near
    return None


def pinned(fit: Fit, data: Data, scaling: Scaling) -> Fit:
    """The fit with coefficients inside factors held at simple numbers, one at a time while an F test allows it."""
    while pin := _next_pin(fit, data, scaling):
        index, number, rescaled = pin
        numbers = numbers_of(fit.formula)
        numbers[index] = rescaled
        trial = data.fit_constants(with_numbers(fit.formula, numbers), (*fit.pinned, (index, number)))
        degrees = len(data) - len(fit.free)
        if trial is None or degrees * ((trial.error / fit.error) ** 2 - 1) > t_quantile(degrees) ** 2:
            break
        fit = trial
    return fit


def _next_pin(fit: Fit, data: Data, scaling: Scaling) -> tuple[int, float, float] | None:
    """The slot nearest to a simple number in the user's units, that number, and the same in rescaled units."""
    entries = slots(fit.formula)
    free = fit.free
    if not any(entries[index].inside for index in free):
        return None
    # Under a fitted exponent, a coefficient in the user's units is too uncertain to recognise.
    if any(slot.inside and slot.is_exponent and not is_simple(slot.value) for slot in entries):
        return None
    stated = [float(number) for number in scaling.numbers(fit.formula)]
    limit = t_quantile(len(data) - len(free))
    options = []
    for index, error in data.standard_errors(fit).items():
        slot = entries[index]
        if slot.inside and not slot.is_exponent and slot.value and 0.1 < abs(stated[index]) < 10:
            margin = limit * error / abs(slot.value) + 1e-8
            for number in SIMPLE_NUMBERS:
                ratio = number / abs(stated[index])
                if abs(ratio - 1) <= margin < (0.4 if number == 1 else 0.04):
                    options.append((abs(ratio - 1), index, math.copysign(number, stated[index]), slot.value * ratio))
    return min(options)[1:] if options else None


def rejected_exponent(fit: Fit, data: Data) -> int | None:
    """The slot of the simple exponent that a score test rejects most clearly, if it rejects any."""
    tested = [index for index, slot in _exponents(fit).items() if not slot.fitted and _can_vary(slot, data.rows)]
    degrees = len(data) - len(fit.free) - 1
    if not tested or degrees < 1 or fit.error <= RESOLUTION:
        return None
    _, basis, residuals = data.unexplained(fit)
    scores = project_out(linearise(fit.formula, data.rows, tested)[1] * data.weights, basis)
    gains = np.nan_to_num((scores @ residuals) ** 2 / (scores**2).sum(axis=1))
    best = int(gains.argmax())
    unexplained = residuals @ residuals - gains[best]
    return tested[best] if degrees * gains[best] > t_quantile(degrees, 1e-4) ** 2 * unexplained else None


def exponent_table(fit: Fit, data: Data, scaling: Scaling) -> pd.DataFrame:
    """Each exponent as it stands, and its estimate and 95% interval after one Gauss-Newton step with all set free."""
    exponents = _exponents(fit)
    wanted = sorted({*fit.free, *exponents})
    degrees = len(data) - len(wanted)
    steps = halves = np.full(len(wanted), np.nan)
    if exponents and degrees > 0:
        value, slopes = linearise(fit.formula, data.rows, wanted)
        spread = data.covariance(fit, wanted)
        variance = fit.error**2 * len(data) / degrees
        steps = spread @ (slopes @ ((data.target - value) * data.weights**2)) / variance
        halves = t_quantile(degrees, 0.025) * np.sqrt(np.abs(np.diag(spread)))
    table = []
    for index, slot in exponents.items():
        name = scaling.base(slot.base or 0)
        place = wanted.index(index)
        estimate = slot.value + steps[place]
        table.append([name, float(slot.value), estimate, estimate - halves[place], estimate + halves[place]])
    return pd.DataFrame(table, columns=["base", "power", "estimate", "low", "high"])


def _exponents(fit: Fit) -> dict[int, Slot]:
    """The exponents that are written: those of the variables that appear, and of brackets raised to a power."""
    found = {}
    for index, slot in enumerate(slots(fit.formula)):
        of_variable = isinstance(slot.base, int) and slot.value != 0
        of_bracket = isinstance(slot.base, Factor) and slot.base.kind == BRACKET and slot.value != 1
        if of_variable or of_bracket:
            found[index] = slot
    return found
