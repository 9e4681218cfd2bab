"""The Pareto front, and the rule that ranks formulas."""

import math

from phyip.symbolic.fitting import Fit
from phyip.symbolic.formula import used_variables

PRICE_OF_A_SYMBOL = 0.01
PIN_CREDIT = 3.0
"""In nats, for an inner constant that turns out to be a simple number."""


def pareto_front(fits: list[Fit]) -> list[Fit]:
    """The fits that are more accurate than every fit as simple, from the simplest up."""
    front: list[Fit] = []
    for fit in sorted(fits, key=lambda fit: (fit.complexity, fit.error)):
        if not front or fit.error < front[-1].error:
            front.append(fit)
    return front


def front_through(chosen: Fit, fits: list[Fit]) -> list[Fit]:
    """The Pareto front that holds `chosen`. A fit that beats it only by having more free constants is left off."""
    return pareto_front(
        [chosen, *(fit for fit in fits if fit.complexity > chosen.complexity or fit.error > chosen.error)]
    )


def price(rows: int) -> float:
    """What a symbol costs, in nats. It must lower the error by 1%, and by more where chance alone could buy that."""
    return max(PRICE_OF_A_SYMBOL * rows, math.log(rows) / 2, 2.0)


def description_length(fit: Fit, rows: int, spread: float = 1.0) -> float:
    """In nats: (n - k) log(s / spread) + price × complexity, for k fitted constants and a residual deviation s.

    A formula can pass through k rows whatever they hold, so only the other n - k earn it credit. That is what keeps
    a small table from being fitted by a long formula. `spread` is the error of a constant.
    """
    spare = rows - len(fit.free) - len(fit.pinned)
    if spare < max(1, rows // 3):
        return math.inf
    misfit = spare * math.log(fit.error * math.sqrt(rows / spare) / spread)
    return misfit + price(rows) * fit.complexity - PIN_CREDIT * len(fit.pinned)


def is_overgrown(fit: Fit) -> bool:
    """Whether it has so many constants for its variables that it could follow any smooth curve."""
    return len(fit.free) + len(fit.pinned) > 4 + 2 * len(used_variables(fit.formula))


def select(front: list[Fit], rows: int, spread: float = 1.0) -> Fit:
    """The fit with the least description length."""
    return min(front, key=lambda fit: description_length(fit, rows, spread))
