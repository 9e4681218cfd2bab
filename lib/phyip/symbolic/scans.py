"""Scans: each ranks thousands of formulas of one kind at once, by linear algebra, and proposes the best few."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from phyip.arrays import Array
from phyip.symbolic.fitting import evaluate, log_abs, orthonormal, price, project_out
from phyip.symbolic.formula import (
    BRACKET,
    KINDS,
    Factor,
    Formula,
    add,
    apply,
    constant,
    monomial,
    multiply,
    raised,
    scale,
    with_factors,
)
from phyip.symbolic.regression import LogProblem, Table, best_subsets, symbols
from phyip.symbolic.snapping import rounded

PRODUCTS = 1500
PRODUCTS_WITH_A_WAVE = 9000
SIMPLE_FACTORS = [
    *((BRACKET, power, sign, 200) for power in (1, 2, -2) for sign in (1, -1)),
    *((kind, 1, number, 20) for kind in ("sin", "cos") for number in (0.5, 1, 2)),
]
"""For 1 + a uᵖ, sin(a uᵖ) or cos(a uᵖ): the kind, p, a, and how many products u to try."""
PROPOSALS = 16
DIRECTIONS = 3
MULTIPLES = (1, -1, 2, -2, 0.5, -0.5, 3, -3)
"""`products` tries these powers of each of its `DIRECTIONS` best products as a function's argument."""
NEAR = 0.08
"""An exponent this close to a multiple of 1/2 is likely to be one."""


def collinear_power_laws(problem: LogProblem) -> list[Formula]:
    """If some variables are products of powers of others, planes that each do without as many as they can."""
    design = problem.design
    if len(problem.basis) == len(design):
        return []
    planes = []
    for first in range(len(problem.axes)):
        kept = [0]
        for row in np.roll(np.arange(1, len(design)), -first).tolist():
            if len(orthonormal(design[[*kept, row]])) > len(kept):
                kept.append(row)
        fewer = replace(problem, design=design[kept], axes=[problem.axes[row - 1] for row in kept[1:]])
        planes.append(fewer.power_law())
    return planes


def sums(table: Table) -> list[Formula]:
    """The best sums of up to four terms for the target y, for 1/y and for y², and two kinds of sum for log y."""
    centre = np.array(table.in_logs.power_law()[0].powers)
    scans = [_sum_of_products(table, centre), _product_of_factors(table)]
    if np.mean(table.target > 0) > 0.8 or np.mean(table.target < 0) > 0.8:
        scans += [_power_of_a_sum(table, centre, exponent) for exponent in (-1, 2)]
        if table.allows("exp"):
            scans.append(_exponential_of_a_sum(table))
    proposals: list[Formula] = []
    for scan in scans:
        with suppress(ArithmeticError):
            proposals.extend(scan)
    return proposals


def _sum_of_products(table: Table, centre: Array) -> Iterator[Formula]:
    """y = Σ c u for products u, some of which hold the sine or cosine of a variable that could be an angle."""
    powers = table.near(centre, PRODUCTS)
    values = table.values(powers)
    sizes = symbols(powers)
    waves = [constant(1.0, table.width)] * len(powers)
    spans = np.ptp(table.rows.points, axis=1) * table.sizes
    angles = [(axis, kind) for axis in np.flatnonzero((spans > 0.5) & (spans < 100)) for kind in ("sin", "cos")]
    for axis, kind in angles:
        if not table.allows(kind):
            continue
        unit_vector = np.eye(table.width)[axis]
        block = table.near(np.where(unit_vector, 0, centre), PRODUCTS_WITH_A_WAVE // len(angles))
        block = block[block[:, axis] == 0]
        wave = apply(kind, monomial(table.sizes[axis], unit_vector), table.width)
        powers = np.vstack([powers, block])
        values = np.vstack([values, table.values(block) * evaluate(wave, table.rows)])
        sizes = np.append(sizes, symbols(block) + 4)
        waves += [wave] * len(block)
    for chosen in best_subsets(values * table.weights, table.target * table.weights, sizes, thorough=True):
        yield add(*(multiply(monomial(number, powers[index]), waves[index]) for index, number in chosen))


def _power_of_a_sum(table: Table, centre: Array, exponent: float) -> Iterator[Formula]:
    """|y|^exponent = Σ c u, with the weights carried over to first order."""
    sign = np.sign(np.median(table.target))
    size = np.maximum(sign * table.target, 0.0)
    # For the square, a target near zero would get an enormous weight.
    floored = size if exponent < 0 else np.maximum(size, 0.1 * np.median(size))
    weights = table.weights * floored ** (1 - exponent)
    powers = table.near(exponent * centre, PRODUCTS)
    goal = np.nan_to_num(size**exponent * weights)
    for chosen in best_subsets(table.values(powers) * weights, goal, symbols(powers)):
        yield scale(raised(_total(chosen, powers), 1 / exponent), float(sign))


def _exponential_of_a_sum(table: Table) -> Iterator[Formula]:
    """y = power law × exp(Σ c u)."""
    problem = table.in_logs
    powers, values = table.arguments
    columns = np.nan_to_num(values * problem.weights)
    for chosen in best_subsets(project_out(columns, problem.basis), problem.residuals, symbols(powers), thorough=True):
        rest = problem.goal - sum(number * columns[index] for index, number in chosen)
        yield multiply(problem.power_law(rest), apply("exp", _total(chosen, powers), table.width))


def _product_of_factors(table: Table) -> Iterator[Formula]:
    """y = power law × powers of up to three `SIMPLE_FACTORS`, whose constants are simple in the user's units."""
    problem = table.in_logs
    powers, values = table.directions
    simplest = np.argsort(symbols(powers), kind="stable")
    candidates, blocks, sizes = [], [], []
    for kind, multiple, number, count in SIMPLE_FACTORS:
        if table.allows(kind):
            block = multiple * powers[simplest[:count]]
            coefficients = number * np.exp(block @ np.log(table.sizes))
            inner = coefficients[:, None] * values[simplest[:count]] ** multiple
            blocks.append(1 + inner if kind == BRACKET else KINDS[kind].value(inner))
            candidates += [(kind, *pair) for pair in zip(coefficients, block, strict=True)]
            sizes.append(symbols(block) + 4)
    factor_values = np.vstack(blocks)
    logs = log_abs(factor_values)
    columns = np.nan_to_num(logs * problem.weights, posinf=0.0)
    varies = np.ptp(logs, axis=1, keepdims=True) > 1e-3
    for chosen in best_subsets(project_out(columns, problem.basis) * varies, problem.residuals, np.concatenate(sizes)):
        if len(chosen) > 3 or not all(0.25 < abs(power) < 5 for _, power in chosen):
            continue
        factors = []
        rest = problem.goal
        for index, estimate in chosen:
            kind, coefficient, row = candidates[index]
            has_root = kind == BRACKET and factor_values[index].min() > 0
            power = round(2 * estimate) / 2 if has_root else round(estimate)
            offset = constant(1.0 if kind == BRACKET else 0.0, table.width)
            factors.append(Factor(kind, add(monomial(coefficient, row), offset), power))
            rest = rest - power * columns[index]
        yield with_factors(problem.power_law(rest), factors)


def _total(chosen: list[tuple[int, float]], powers: Array) -> Formula:
    return add(*(monomial(number, powers[index]) for index, number in chosen))


class Form(NamedTuple):
    """(offset + kind(inner_offset + sign a u))^s for a product u.

    Attributes:
        grid: The values of a to try, given those of u.
        exponents: The values of s to try. With none, s is fitted and moved into a, as suits an exponential.
    """

    kind: str
    grid: Callable[[Array], Array]
    exponents: tuple[float, ...] = (1, -1)
    offset: float = 0.0
    sign: float = 1.0
    inner_offset: float = 0.0

    def values(self, argument: Array) -> Array:
        """The values for s = 1, given a u."""
        return self.offset + KINDS[self.kind].value(self.inner_offset + self.sign * argument)

    def formula(self, argument: Formula, width: int) -> Formula:
        """The formula for s = 1, given a u."""
        argument = add(constant(self.inner_offset, width), scale(argument, self.sign))
        return add(apply(self.kind, argument, width), constant(self.offset, width))

    @property
    def size(self) -> int:
        """About what it adds to a formula's complexity."""
        return KINDS[self.kind].size + (4 if self.offset or self.inner_offset else 2)


_WIDE = np.geomspace(0.03, 30, 19)
_BELOW_ONE = np.array([0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99])
_BRACKET_EXPONENTS = (1, -1, 0.5, -0.5, 2, -2, 1.5, -1.5)


def _typical(u: Array) -> Array:
    """So that a u is of order 1."""
    return _WIDE / np.abs(u).mean()


def _bounded(u: Array) -> Array:
    """So that |a u| stays below 1."""
    return _BELOW_ONE / np.abs(u).max()


def _either_side(u: Array) -> Array:
    """So that |a u| stays below 1, crosses it, or stays above it."""
    size = np.abs(u)
    return np.concatenate([_bounded(u), 1 / np.quantile(size, [0.1, 0.3, 0.5, 0.7, 0.9]), 1 / _BELOW_ONE / size.min()])


FORMS = (
    Form(BRACKET, _typical, _BRACKET_EXPONENTS, offset=1),
    Form(BRACKET, _either_side, _BRACKET_EXPONENTS, offset=1, sign=-1),
    Form(BRACKET, _either_side, (0.5, -0.5, 1.5, -1.5), offset=-1),
    Form("exp", lambda u: 1 / np.abs(u).max(keepdims=True), ()),
    *(Form("exp", _typical, offset=offset, sign=sign) for offset in (1, -1) for sign in (1, -1)),
    Form("sinh", _typical),
    Form("cosh", _typical, (1, -1, -2)),
    Form("log", _typical),
    Form("log", _typical, inner_offset=1),
    Form("tanh", _typical, (1,)),
    Form("atan", _typical, (1,)),
    Form("asin", _bounded, (1,)),
    Form("tan", lambda u: np.pi / 2 * _bounded(u)),
    *(Form(kind, lambda u: np.arange(0.5, 8, 0.4) / np.abs(u).max(), (1, -1, 2, -2)) for kind in ("sin", "cos")),
)


def products(table: Table) -> list[Formula]:
    """The most promising y = power law × one of the `FORMS`. In logarithms only the form is not linear."""
    problem = table.in_logs
    if (problem.weights > 0).sum() < len(problem.design) + 3:
        return []
    proposals = []
    options = sorted(_grid_search(table), key=lambda option: option[0])
    for _, form, argument, exponent in options[:PROPOSALS]:
        with suppress(ArithmeticError):
            factor = raised(form.formula(argument, table.width), exponent)
            rest = (problem.logs - _log(evaluate(factor, table.rows))) * problem.weights
            if not np.isfinite(rest).all():
                continue
            prefactor = problem.power_law(rest)
            powers = np.array(prefactor[0].powers)
            # Multiplied out into a sum, the power law would get exponents of its own in each term.
            if len(factor) > 1 or (np.abs(powers - _halves(powers)) < NEAR).all():
                prefactor = rounded(prefactor, 2)
            proposals.append(multiply(prefactor, factor))
    return proposals


def _grid_search(table: Table) -> Iterator[tuple[float, Form, Formula, float]]:
    """For each form, product u and exponent s, at the best a: a rough description length, the form, a u, and s."""
    problem = table.in_logs
    residuals = problem.residuals
    rows = len(table)
    to_exponents = np.linalg.pinv(problem.design)[:, 1:]
    plane = problem.goal @ to_exponents
    powers = _arguments(table)
    if not len(powers):
        return
    values = table.values(powers)
    sizes = symbols(powers)
    for form in FORMS:
        if not table.allows(form.kind):
            continue
        # The arrays below have the axes (products, values of a, ...).
        grids = np.array([form.grid(u) for u in values])
        if form.exponents:
            one_in_user_units = np.exp(powers @ np.log(table.sizes))
            grids = np.column_stack([grids, one_in_user_units])
        form_values = form.values(grids[..., None] * values[:, None])
        positive = (form_values >= 0).all(axis=-1)
        logs = _log(form_values).reshape(-1, rows) * problem.weights
        tilts = (logs @ to_exponents).reshape(*grids.shape, len(plane))
        columns = project_out(logs, problem.basis)
        overlap = (columns @ residuals).reshape(grids.shape)
        square = (columns**2).sum(axis=1).reshape(grids.shape)
        for exponent in [np.full(grids.shape, each) for each in form.exponents] or [overlap / square]:
            misfit = residuals @ residuals - 2 * exponent * overlap + exponent**2 * square
            misfit = np.where(np.isfinite(misfit) & (positive | (exponent % 1 == 0)), np.abs(misfit), np.inf)
            best = np.arange(len(powers)), misfit.argmin(axis=1)
            prefactor_sizes = _rough_sizes(plane - exponent[best][:, None] * tilts[best])
            for index, (a, s, least) in enumerate(zip(grids[best], exponent[best], misfit[best], strict=True)):
                if not np.isfinite(least):
                    continue
                if not form.exponents:
                    a, s = a * s, 1.0
                size = prefactor_sizes[index] + sizes[index] + form.size + (abs(s) != 1)
                length = rows / 2 * np.log(least + 1e-300) + price(rows) * size / 2
                yield length, form, monomial(a, powers[index]), float(s)


def _arguments(table: Table) -> Array:
    """The exponents of the products on which the residuals depend most, judged by a polynomial, and their powers."""
    powers, values = table.directions
    residuals = table.in_logs.residuals
    rows = len(table)
    z = np.where((values > 0).all(axis=1, keepdims=True), _log(values), np.arcsinh(values))
    z = np.nan_to_num((z - z.mean(axis=1, keepdims=True)) / z.std(axis=1, keepdims=True))
    degree = min(6, max(2, rows // 4))
    polynomials = np.cumprod(np.repeat(z[:, None], degree, axis=1), axis=1) * table.in_logs.weights
    columns = project_out(polynomials.reshape(-1, rows), table.in_logs.basis).reshape(polynomials.shape)
    overlap = columns @ residuals
    gram = columns @ columns.swapaxes(1, 2)
    gram += (1e-10 * np.trace(gram, axis1=1, axis2=2) + 1e-200)[:, None, None] * np.eye(degree)
    misfit = residuals @ residuals - (np.linalg.solve(gram, overlap[..., None])[..., 0] * overlap).sum(axis=1)
    length = rows / 2 * np.log(np.abs(misfit) + 1e-300) + price(rows) * symbols(powers) / 2

    best = powers[np.argsort(length, kind="stable")[:DIRECTIONS]]
    powers = np.array([multiple * row for row in best for multiple in MULTIPLES]).reshape(-1, table.width)
    roots_negative = (powers % 1 != 0) & (table.rows.points < 0).any(axis=1)
    divides_by_zero = (powers < 0) & (table.rows.points == 0).any(axis=1)
    return powers[~(roots_negative | divides_by_zero).any(axis=1)]


def _rough_sizes(powers: Array) -> Array:
    """About how many symbols each power law takes, if its exponents are only roughly known."""
    halves = _halves(powers)
    return np.where(np.abs(powers - halves) < NEAR, 2 * (halves != 0) + (halves % 1 != 0), 4).sum(axis=1)


def _halves(powers: Array) -> Array:
    return np.round(2 * powers) / 2


def _log(values: Array) -> Array:
    """Unlike `log_abs`, it makes a zero fit very badly."""
    return np.log(np.abs(values) + 1e-300)
