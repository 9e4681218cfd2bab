"""A formula's coefficients and exponents as one flat list, so that they can be fitted, rounded and struck out."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from phyip.symbolic.formula import Factor, Formula, Term, is_simple, normal


class Slot(NamedTuple):
    """One number in a formula.

    Attributes:
        base: For an exponent, the variable's position or the factor. None for a coefficient.
        fitted: False for a simple exponent, and for a bracket's leading coefficient, whose job the one outside does.
        inside: Whether its term is inside a factor.
    """

    value: float
    base: int | Factor | None
    fitted: bool
    inside: bool
    term: Term


def anchor(bracket: Formula) -> int:
    """The position of the term in a bracket whose coefficient stays at 1 or -1."""
    return min(range(len(bracket)), key=lambda index: abs(bracket[index].coefficient) != 1)


def slots(formula: Formula, within: str | None = None) -> list[Slot]:
    """For each term: its coefficient, each variable's exponent, then each factor's exponent and contents."""
    found, inside = [], within is not None
    lead = anchor(formula) if within == "times" else None
    for index, term in enumerate(formula):
        found.append(Slot(term.coefficient, None, index != lead, inside, term))
        found += [Slot(power, axis, not is_simple(power), inside, term) for axis, power in enumerate(term.powers)]
        for factor in term.factors:
            found.append(Slot(factor.power, factor, not is_simple(factor.power), inside, term))
            found += slots(factor.inner, factor.kind)
    return found


def with_numbers(formula: Formula, numbers: Iterator[float]) -> Formula:
    """The formula with other numbers in its slots. It may no longer be in normal form."""
    terms = []
    for term in formula:
        coefficient, powers, factors = next(numbers), tuple([next(numbers) for _ in term.powers]), []
        for factor in term.factors:
            power = next(numbers)
            factors.append(Factor(factor.kind, with_numbers(factor.inner, numbers), power))
        terms.append(Term(coefficient, powers, tuple(factors)))
    return tuple(terms)


def rebuilt(formula: Formula, numbers: Iterable[float]) -> Formula:
    """The normal form with other numbers, or zero if it has no value."""
    return normal_or_zero(with_numbers(formula, map(float, numbers)))


def normal_or_zero(formula: Formula) -> Formula:
    """The normal form, or zero if it has no value."""
    try:
        return normal(formula)
    except ArithmeticError:
        return ()
