"""The formulas met so far, each at its best fit under one set of weights."""

from collections.abc import Callable, Iterable

import numpy as np

from phyip.arrays import Array
from phyip.symbolic.fitting import RESOLUTION, Fit, Rows, evaluate, fit_constants
from phyip.symbolic.formula import Formula, Shape, complexity, constant, scale, shape
from phyip.symbolic.noise import noise_weights
from phyip.symbolic.pruning import MAX_COMPLEXITY, with_one_term_less
from phyip.symbolic.selection import description_length, pareto_front, price
from phyip.symbolic.slots import slots
from phyip.symbolic.snapping import snapped

CARRIED = 30


class Pool:
    """Fits to one table, ranked by description length. Only those that `allowed` accepts are ranked."""

    def __init__(
        self, rows: Rows, target: Array, weights: Array, allowed: Callable[[Formula], bool] = lambda _: True
    ) -> None:
        self.rows, self.target, self.allowed = rows, target, allowed
        self._start(weights)

    def _start(self, weights: Array) -> None:
        self.weights = weights
        self.fits: dict[Shape, tuple[float, Fit]] = {}
        self._pruned: dict[Shape, float] = {}
        mean = float(np.average(self.target, weights=weights**2))
        self.spread = max(float(np.sqrt(np.mean(((self.target - mean) * weights) ** 2))), RESOLUTION)
        self.keep(Fit(constant(mean, len(self.rows.points)), self.spread))

    def length(self, fit: Fit) -> float:
        """The fit's description length."""
        return description_length(fit, len(self.target), self.spread)

    def ranked(self, *, everything: bool = False) -> list[Fit]:
        """The best first. With `everything`, also those that are not allowed."""
        fits = (fit for _, fit in sorted(self.fits.values(), key=lambda entry: entry[0]))
        return [fit for fit in fits if everything or self.allowed(fit.formula)]

    def keep(self, fit: Fit) -> None:
        """Remember the fit, if it is the best of its shape."""
        key, length = shape(fit.formula), self.length(fit)
        if length < self.fits.get(key, (np.inf,))[0]:
            self.fits[key] = length, fit

    def fit(self, formula: Formula) -> Fit | None:
        """Fit the formula, and again with its exponents snapped. Both are kept, and the better is returned."""
        if not formula or complexity(formula) > MAX_COMPLEXITY:
            return None
        # A scan in logarithms cannot see the sign.
        with np.errstate(all="ignore"):
            formula = (
                scale(formula, -1) if evaluate(formula, self.rows) @ (self.target * self.weights**2) < 0 else formula
            )
        fit = fit_constants(formula, self.rows, self.target, self.weights)
        if fit is None or not fit.formula:
            return None
        self.keep(fit)
        if any(slot.fitted and slot.base is not None for slot in slots(fit.formula)):
            simpler = snapped(fit, self.rows, self.weights)
            if shape(simpler) != shape(fit.formula) and (
                other := fit_constants(simpler, self.rows, self.target, self.weights)
            ):
                self.keep(other)
                return min(fit, other, key=self.length)
        return fit

    def prune(self, fit: Fit | None) -> None:
        """Strike terms from the fit one at a time, for as long as that does not make it far worse."""
        # A shape is pruned again only when it has reached a clearly better minimum.
        while fit and fit.formula and fit.error < 0.99 * self._pruned.get(shape(fit.formula), np.inf):
            self._pruned[shape(fit.formula)] = fit.error
            limit = self.length(fit) + 5 * price(len(self.target))
            smaller = filter(None, map(self.fit, with_one_term_less(fit.formula, self.rows, self.weights)))
            fit = min((one for one in smaller if self.length(one) <= limit), key=self.length, default=None)

    def leaders(self, count: int = CARRIED) -> list[Formula]:
        """The best formulas and the Pareto front, and the best few that are not allowed."""
        ranked = self.ranked()
        fits = [*ranked[:count], *pareto_front(ranked), *self.ranked(everything=True)[:3]]
        return list(dict.fromkeys(fit.formula for fit in fits))

    def reweigh(self) -> None:
        """Estimate the noise from the best fits, and refit the leaders under the new weights."""
        self.start_from(self.leaders(CARRIED // 2))

    def start_from(self, formulas: list[Formula]) -> None:
        """Estimate the noise from formulas that are fitted already, and refit them under its weights."""
        self._start(noise_weights(formulas, self.rows, self.target))
        self.add(formulas)

    def add(self, formulas: Iterable[Formula]) -> list[Fit]:
        """Fit each formula. Returns the fits, the best first."""
        return sorted(filter(None, map(self.fit, dict.fromkeys(formulas))), key=self.length)
