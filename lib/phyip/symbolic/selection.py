"""The Pareto front, and the rule that picks one formula from it."""

import math

from phyip.symbolic.fitting import Fit
from phyip.symbolic.formula import complexity

PRICE_OF_A_SYMBOL = 0.01


def pareto_front(fits: list[Fit]) -> list[Fit]:
    """The fits that are more accurate than every fit as simple, from the simplest up."""
    front: list[Fit] = []
    for fit in sorted(fits, key=lambda fit: (complexity(fit.formula), fit.error)):
        if not front or fit.error < front[-1].error:
            front.append(fit)
    return front


def select(front: list[Fit], rows: int) -> Fit:
    """The fit with the least log(error) + price × complexity.

    A symbol must lower the error by 1% to stay. With few rows the price rises to that of the Bayesian information
    criterion, log(rows) / (2 rows), as chance alone then buys more than 1%.
    """
    price = max(PRICE_OF_A_SYMBOL, math.log(rows) / (2 * rows))
    return min(front, key=lambda fit: math.log(fit.error) + price * complexity(fit.formula))
