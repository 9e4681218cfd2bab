"""Refit an engine's formulas and strike terms from them. Nothing here adds a term or tries another power."""

from collections.abc import Iterator

from phyip.arrays import Array
from phyip.symbolic.fitting import Fit, Rows, constants_of, fit_constants, least_needed
from phyip.symbolic.formula import Formula, Shape, complexity, shape, with_constants

REMOVALS_TRIED = 2
MAX_COMPLEXITY = 120
"""Multiplying out can make a short tree huge. Such a formula is slow to fit and would never be selected."""


def refit_and_prune(formulas: list[Formula], rows: Rows, target: Array, weights: Array) -> list[Fit]:
    """Fit each formula, then remove its terms one at a time, refitting. Returns the best fit of each shape met."""
    fits: dict[Shape, Fit] = {}
    pruned: dict[Shape, float] = {}

    def fit_and_keep(formula: Formula) -> Fit | None:
        fit = fit_constants(formula, rows, target, weights)
        if fit and fit.error < fits.get(shape(fit.formula), Fit((), float("inf"))).error:
            fits[shape(fit.formula)] = fit
        return fit

    for formula in formulas:
        fit = fit_and_keep(formula) if complexity(formula) <= MAX_COMPLEXITY else None
        # A shape is pruned again only when it has reached a clearly better minimum.
        while fit and fit.formula and fit.error < 0.99 * pruned.get(shape(fit.formula), float("inf")):
            pruned[shape(fit.formula)] = fit.error
            smaller = filter(None, map(fit_and_keep, _with_one_term_less(fit.formula, rows, weights)))
            fit = min(smaller, key=lambda one: one.error, default=None)
    return list(fits.values())


def _with_one_term_less(formula: Formula, rows: Rows, weights: Array) -> Iterator[Formula]:
    for position in least_needed(formula, rows, weights)[:REMOVALS_TRIED]:
        constants = constants_of(formula)
        constants[position] = 0.0
        try:
            yield with_constants(formula, iter(constants.tolist()))
        except ArithmeticError:
            continue
