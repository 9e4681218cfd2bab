"""The search: gather formulas from the scans and an engine, refit and improve the best of them, and choose one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import sympy

from phyip.arrays import Array
from phyip.symbolic import scans
from phyip.symbolic.engines import Engine, Task
from phyip.symbolic.expressions import Scaling, as_code
from phyip.symbolic.fitting import (
    RESOLUTION,
    Data,
    Fit,
    Rows,
    description_length,
    evaluate,
    inverse_sizes,
    noise_weights,
    pareto_front,
    price,
    root_mean_square,
)
from phyip.symbolic.formula import (
    Formula,
    Shape,
    Term,
    add,
    all_terms,
    complexity,
    constant,
    is_constant,
    monomial,
    normal_or_zero,
    numbers_of,
    rebuilt,
    scale,
    shape,
    slots,
)
from phyip.symbolic.growth import Pieces, grown
from phyip.symbolic.regression import Table
from phyip.symbolic.snapping import freed, pinned, rejected_exponent, released, rounded, snapped
from phyip.symbolic.units import Dimension, Groups, combine, dimension_of, like_parts

SEARCHED_ROWS = 400
SCANNED_ROWS = 200
ROUNDS = 4
PARENTS = 3
CHILDREN = 4
LEADERS = 30
PINNED = 12
OFFSET = 3.0
"""A target may sit on a baseline if its mean is this many standard deviations from zero."""
MAX_COMPLEXITY = 64
"""Multiplying out can make a short tree huge. Such a formula is slow to fit and would never be selected."""


class Pool(Data):
    """The best fit so far of each shape, to one table under one set of weights. `allowed` says which are ranked.

    Attributes:
        spread: The error of a constant.
        fits: For each shape, the description length and the fit.
        errors: The target's error bars, which fix the weights. Without them the noise is estimated.
    """

    def __init__(
        self,
        rows: Rows,
        target: Array,
        weights: Array,
        allowed: Callable[[Formula], bool] = lambda _: True,
        errors: Array | None = None,
    ) -> None:
        self.rows = rows
        self.target = target
        self.allowed = allowed
        self.errors = errors
        self._reset(weights if errors is None else inverse_sizes(errors))

    def _reset(self, weights: Array) -> None:
        self.weights = weights
        self.fits: dict[Shape, tuple[float, Fit]] = {}
        self._pruned: dict[Shape, float] = {}
        mean = float(np.average(self.target, weights=weights**2))
        self.spread = max(root_mean_square((self.target - mean) * weights), RESOLUTION)
        self.keep(Fit(constant(mean, len(self.rows.points)), self.spread))

    def restart(self, formulas: list[Formula]) -> None:
        """Estimate the noise from formulas that are fitted already, and keep only them, refitted under its weights."""
        self._reset(noise_weights(formulas, self.rows, self.target) if self.errors is None else self.weights)
        self.add(formulas)

    def length(self, fit: Fit) -> float:
        """The fit's description length."""
        return description_length(fit, len(self), self.spread)

    def ranked(self, *, everything: bool = False) -> list[Fit]:
        """The best first. With `everything`, also those that are not allowed."""
        fits = (fit for _, fit in sorted(self.fits.values(), key=lambda entry: entry[0]))
        return [fit for fit in fits if everything or self.allowed(fit.formula)]

    @property
    def best(self) -> Fit:
        """The allowed fit with the least description length."""
        return self.ranked()[0]

    @property
    def is_exact(self) -> bool:
        """Whether the best fit gives every row to within rounding."""
        return self.best.error <= RESOLUTION

    def leaders(self, count: int = LEADERS) -> list[Formula]:
        """The best formulas and the Pareto front, and the best few that are not allowed."""
        ranked = self.ranked()
        fits = [*ranked[:count], *pareto_front(ranked), *self.ranked(everything=True)[:3]]
        return list(dict.fromkeys(fit.formula for fit in fits))

    def keep(self, fit: Fit) -> None:
        """Remember the fit, if it is the best of its shape."""
        key = shape(fit.formula)
        length = self.length(fit)
        if length < self.fits.get(key, (np.inf,))[0]:
            self.fits[key] = length, fit

    def fit(self, formula: Formula) -> Fit | None:
        """Fit the formula, and again with its exponents snapped. Both are kept, and the better is returned."""
        if not formula or complexity(formula) > MAX_COMPLEXITY:
            return None
        # A scan in logarithms cannot see the sign.
        if evaluate(formula, self.rows) @ (self.target * self.weights**2) < 0:
            formula = scale(formula, -1)
        fit = self.fit_constants(formula)
        if fit is None or not fit.formula:
            return None
        self.keep(fit)
        if not any(slot.fitted and slot.is_exponent for slot in slots(fit.formula)):
            return fit
        simpler = snapped(fit, self)
        if shape(simpler) == shape(fit.formula):
            return fit
        other = self.fit_constants(simpler)
        if other is None:
            return fit
        self.keep(other)
        return min(fit, other, key=self.length)

    def add(self, formulas: Iterable[Formula], *, prune: int = 0) -> list[Fit]:
        """Fit each formula, and prune the best `prune` of them. Returns the fits, the best first."""
        fits = sorted(filter(None, map(self.fit, dict.fromkeys(formulas))), key=self.length)
        for fit in fits[:prune]:
            self.prune(fit)
        return fits

    def prune(self, fit: Fit | None) -> None:
        """Backward elimination: drop terms one at a time, for as long as that does not make the fit far worse."""
        # A shape is pruned again only when it has reached a clearly better minimum.
        while fit and fit.formula and fit.error < 0.99 * self._pruned.get(shape(fit.formula), np.inf):
            self._pruned[shape(fit.formula)] = fit.error
            limit = self.length(fit) + 5 * price(len(self))
            smaller = filter(None, map(self.fit, self._with_one_term_less(fit.formula)))
            fit = min((one for one in smaller if self.length(one) <= limit), key=self.length, default=None)

    def _with_one_term_less(self, formula: Formula) -> list[Formula]:
        """The formula without each of the two terms, at any depth, with the least Wald statistic c² / var(c)."""
        fit = Fit(formula, 1.0)
        entries = slots(formula)
        numbers = numbers_of(formula)
        wald = np.square(numbers)[fit.free] / np.diag(self.covariance(fit, fit.free))
        weakest = [index for _, index in sorted(zip(wald, fit.free, strict=True)) if not entries[index].is_exponent]
        smaller = [rebuilt(formula, [*numbers[:index], 0.0, *numbers[index + 1 :]]) for index in weakest[:2]]
        # A sine and a cosine of one argument are one wave with a phase.
        kinds = {factor.kind for term in all_terms(formula) for factor in term.factors}
        if smaller and {"sin", "cos"} <= kinds:
            smaller.append(normal_or_zero(_with_phases(smaller[0])))
        return smaller


def _with_phases(formula: Formula) -> Formula:
    """The formula with a small phase to fit in each wave that has none."""
    terms = []
    for term in formula:
        factors = []
        for factor in term.factors:
            inner = _with_phases(factor.inner)
            if factor.kind in ("sin", "cos") and not any(is_constant((part,)) for part in inner):
                inner = add(inner, constant(0.01, len(term.powers)))
            factors.append(factor._replace(inner=inner))
        terms.append(term._replace(factors=tuple(factors)))
    return tuple(terms)


def search(task: Task, sizes: Array, engine: Engine | None) -> list[Formula]:
    """The best formulas, without regard to units. `sizes` holds what each variable was divided by."""
    evolved = engine(task) if engine else []
    task = task.on(slice(SEARCHED_ROWS))
    points, target = task.points, task.target
    # Until a fit shows what the noise is like, take it to be partly fixed and partly in proportion to the target.
    weights = inverse_sizes(np.hypot(target, np.median(np.abs(target)) or 1.0))
    pool = Pool(Rows(points), target, weights, errors=task.errors)
    scanned = slice(SCANNED_ROWS)
    table = Table(Rows(points[:, scanned]), target[scanned], pool.weights[scanned], sizes, task.functions)

    one = constant(1.0, table.width)
    power_law = table.in_logs.power_law()
    linear = add(one, *(monomial(1.0, row) for row in np.eye(table.width)))
    starts = [power_law, rounded(power_law, 1), rounded(power_law, 2), linear]
    starts += scans.collinear_power_laws(table.in_logs)
    pool.add(starts, prune=len(starts))
    if pool.is_exact:
        return pool.leaders()

    pool.restart(pool.leaders(LEADERS // 2))
    # Misfit passes for noise so far, so the scans meet the two sets of weights halfway.
    table = replace(table, weights=np.sqrt(table.weights * pool.weights[scanned]))
    pieces = Pieces(table)
    for formulas in (scans.sums(replace(table, roots=False)), scans.products(table), pieces.sums(), evolved):
        pool.add(formulas, prune=3)

    improved: set[Shape] = set()
    for turn in range(ROUNDS * task.effort):
        if pool.is_exact:
            break
        if turn < 2:
            pool.restart(pool.leaders(LEADERS // 2))
        before = pool.best
        parents = [fit for fit in pool.ranked() if fit.formula and shape(fit.formula) not in improved][:PARENTS]
        if turn == 0:
            # A wave averages out of a power law, and may leave it no better than a constant.
            parents += [Fit(start, 1.0) for start in dict.fromkeys([power_law, rounded(power_law, 1), one])]
        for parent in parents:
            improved.add(shape(parent.formula))
            _improve(parent, pool, pieces)
        if turn % ROUNDS == 0 and not pool.is_exact:
            _scan_again(pool, table, turn // ROUNDS)
        if turn >= task.effort and pool.length(pool.best) > pool.length(before) - 1:
            break
    for fit in pool.ranked()[:3]:
        pool.prune(fit)
    return pool.leaders()


def _improve(parent: Fit, pool: Pool, pieces: Pieces) -> None:
    """Prune it, free its exponents, and add a piece."""
    pool.prune(parent)
    if loose := pool.fit(released(parent.formula, pool.rows)):
        pool.add([rounded(loose.formula, 1), rounded(loose.formula, 2)])
    if parent.is_too_flexible:
        return
    if children := pool.add(grown(parent, pieces, pool.weights[:SCANNED_ROWS], CHILDREN), prune=1):
        pool.prune(pool.fit(released(children[0].formula, pool.rows)))


def _scan_again(pool: Pool, table: Table, repeat: int) -> None:
    """Scan other rows under the present weights, with the best formula as the pilot if it fits well."""
    kept = np.roll(np.arange(len(pool)), -SCANNED_ROWS - 67 * repeat)[:SCANNED_ROWS]
    rows = Rows(pool.rows.points[:, kept])
    best = pool.best
    pilot = evaluate(best.formula, rows) if best.error < pool.spread / 5 else None
    table = replace(table, rows=rows, target=pool.target[kept], weights=pool.weights[kept], pilot=pilot)
    for formulas in (scans.sums(table), scans.products(table)):
        pool.add([formula for formula in formulas if shape(formula) not in pool.fits], prune=2)


@dataclass(frozen=True, eq=False)
class Problem:
    """A task with its units, and the scaling that made it."""

    task: Task
    scaling: Scaling

    @cached_property
    def rows(self) -> Rows:
        """The task's points."""
        return Rows(self.task.points)

    @cached_property
    def groups(self) -> Groups | None:
        """The reduction to dimensionless groups, if the variables can make the target's dimension."""
        if self.task.dimensions and self.task.target_dimension:
            return Groups.of(self.task.dimensions, self.task.target_dimension, self.rows)
        return None

    def on(self, kept: Array) -> Self:
        """The same problem on some of the rows."""
        return replace(self, task=self.task.on(kept))

    def factor_dimension(self, formula: Formula) -> Dimension | None:
        """What the overall constant must carry, if the units tell."""
        dimension = self.task.dimensions and dimension_of(formula, self.task.dimensions)
        target = self.task.target_dimension
        return combine(target, dimension, -1) if target and dimension else None

    def allows(self, formula: Formula) -> bool:
        """Whether the formula can be written in the user's units, and evaluated there."""
        return self.scaling.can_write(formula) and self.obeys_units(formula)

    def obeys_units(self, formula: Formula) -> bool:
        """Whether the units allow the formula. A factor has fractional units only if it must have units at all."""
        if self.groups:
            factor = self.factor_dimension(formula)
            return factor is not None and not any(power % 1 for power in factor)
        return not self.task.dimensions or dimension_of(formula, self.task.dimensions) is not None

    def written(self, fit: Fit) -> tuple[sympy.Expr, str, str]:
        """The formula in the user's units and names: for sympy, as text and as LaTeX."""
        return self.scaling.written(fit.formula, fit.pinned, self.task.points)

    def quote(self, fit: Fit) -> str:
        """The formula for use in a sentence, as a code span."""
        _, text, _ = self.written(fit)
        return as_code(text)

    def solve(self, engine: Engine | None) -> tuple[Pool, Fit]:
        """Every good formula that the scans and the engine lead to, fitted on all the rows, and the chosen one."""
        return self.choose(self.proposals(engine) if np.ptp(self.task.target) > 0 else [])

    def choose(self, formulas: list[Formula]) -> tuple[Pool, Fit]:
        """The formulas fitted on all the rows, and the chosen one."""
        target = self.task.target
        pool = Pool(self.rows, target, np.ones(len(target)), self.allows, self.task.errors)
        pool.restart(formulas)
        for fit in pool.ranked()[:3]:
            pool.prune(fit)
        for fit in pool.ranked()[:PINNED]:
            pool.keep(pinned(fit, pool, self.scaling))
        # Simplicity alone would keep a fraction that the data refute by a few standard errors.
        chosen = pool.best
        while (index := rejected_exponent(chosen, pool)) is not None:
            loose = pool.fit_constants(freed(chosen.formula, [index]))
            if loose is None or loose.error >= chosen.error or not self.allows(loose.formula):
                break
            chosen = pinned(loose, pool, self.scaling)
        return pool, chosen

    def proposals(self, engine: Engine | None) -> list[Formula]:
        """The best formulas of each search that the units call for."""
        formulas = []
        if self.groups and self.groups.groups:
            formulas += self._search_groups(self.groups, engine)
            engine = None
        # The groups cannot give a law whose constant has a unit, nor show that the units rule out a better fit.
        formulas += search(self.task, np.array(self.scaling.variables), engine)
        if not (dimensions := self.task.dimensions):
            return formulas + self._search_above_baseline(formulas)
        if not self.groups:
            # With no dimension to aim for, aim for that of the best formula's first allowed term.
            parts = (part for formula in formulas for part in like_parts(formula, dimensions))
            dimension = dimension_of(next(parts, ()), dimensions)
            own = dimension and Groups.of(dimensions, dimension, self.rows)
            if own and own.groups:
                formulas += self._search_groups(own, None)
        formulas += [part for formula in formulas for part in like_parts(formula, dimensions)]
        if self.groups:
            formulas.append((Term(1.0, self.groups.prefactor),))
        return formulas

    def _search_above_baseline(self, formulas: list[Formula]) -> list[Formula]:
        """Search again without the constant term of the best formula that has one, since it misleads the scans."""
        target = self.task.target
        constants = (term for formula in formulas if len(formula) > 1 for term in formula if is_constant((term,)))
        baseline = next((term for term in constants if abs(term.coefficient) > target.std()), None)
        is_exact = root_mean_square(evaluate(formulas[0], self.rows) - target) <= RESOLUTION
        if baseline is None or is_exact or abs(target.mean()) < OFFSET * target.std():
            return []
        size = root_mean_square(target - baseline.coefficient)
        errors = None if self.task.errors is None else self.task.errors / size
        task = self.task._replace(target=(target - baseline.coefficient) / size, errors=errors)
        return [
            add(scale(formula, size), (baseline,)) for formula in search(task, np.array(self.scaling.variables), None)
        ]

    def _search_groups(self, groups: Groups, engine: Engine | None) -> list[Formula]:
        points, target = groups.reduce(self.rows, self.task.target)
        if np.ptp(target) == 0 or not np.ptp(points, axis=1).all():
            return []
        size = root_mean_square(target)
        task = self.task._replace(points=points, target=target / size, dimensions=None, target_dimension=None)
        if task.errors is not None:
            task = task._replace(errors=np.abs(groups.reduce(self.rows, task.errors)[1]) / size)
        sizes = np.exp(np.array(groups.groups) @ np.log(self.scaling.variables))
        return [scale(groups.restore(formula), size) for formula in search(task, sizes, engine)]
