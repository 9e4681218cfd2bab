"""Strike terms from a formula."""

from phyip.arrays import Array
from phyip.symbolic.fitting import Rows, least_needed
from phyip.symbolic.formula import Factor, Formula, add, all_terms, constant, is_constant
from phyip.symbolic.slots import normal_or_zero, rebuilt, slots

REMOVALS_TRIED = 2
MAX_COMPLEXITY = 64
"""Multiplying out can make a short tree huge. Such a formula is slow to fit and would never be selected."""


def with_one_term_less(formula: Formula, rows: Rows, weights: Array) -> list[Formula]:
    """The formula without each of its least needed terms, at any depth."""
    numbers = [slot.value for slot in slots(formula)]
    struck = least_needed(formula, rows, weights)[:REMOVALS_TRIED]
    smaller = [rebuilt(formula, [*numbers[:index], 0.0, *numbers[index + 1 :]]) for index in struck]
    # A sine and a cosine of one argument are one wave with a phase.
    if {"sin", "cos"} <= {factor.kind for term in all_terms(formula) for factor in term.factors}:
        smaller += [normal_or_zero(_with_phases(one)) for one in smaller[:1]]
    return smaller


def _with_phases(formula: Formula) -> Formula:
    def shifted(factor: Factor) -> Factor:
        inner = _with_phases(factor.inner)
        if factor.kind in ("sin", "cos") and not any(is_constant((term,)) for term in inner):
            inner = add(inner, constant(0.01, len(inner[0].powers)))
        return factor._replace(inner=inner)

    return tuple(term._replace(factors=tuple(map(shifted, term.factors))) for term in formula)
