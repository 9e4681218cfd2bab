"""Sums of up to four products, for the target or for a function of it, ratios of such sums, and products of factors."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from phyip.arrays import Array
from phyip.symbolic.fitting import log_size
from phyip.symbolic.formula import (
    Factor,
    Formula,
    add,
    apply,
    constant,
    multiply,
    raised,
    reciprocal,
    scale,
    with_factors,
)
from phyip.symbolic.scans.products import power_law
from phyip.symbolic.scans.subsets import best_subsets
from phyip.symbolic.scans.table import Table, basis_of, beyond, monomial, symbols

PRODUCTS = 1500
PRODUCTS_WITH_A_WAVE = 3000
FACTORS = 200
_FACTORS = [
    *(("times", multiple, sign, FACTORS) for multiple in (1, 2, -2) for sign in (1, -1)),
    *((kind, 1, number, 20) for kind in ("sin", "cos") for number in (0.5, 1, 2)),
]
"""The kind of factor, the power of the product, its coefficient, and how many products to try."""


def sums(table: Table) -> list[Formula]:
    """The best sum of each length, for each way of reading the target."""
    centre = np.array(power_law(table)[0].powers)
    scans = [_plain(table, centre), _ratio(table, centre), _factors(table)]
    if np.mean(table.target > 0) > 0.8 or np.mean(table.target < 0) > 0.8:
        scans += [_powered(table, centre, exponent) for exponent in (-1, 2)]
        scans += [_exponential(table)] if "exp" in table.functions else []
    proposals: list[Formula] = []
    with np.errstate(all="ignore"):
        for scan in scans:
            with suppress(ArithmeticError):
                proposals.extend(scan)
    return proposals


def _plain(table: Table, centre: Array) -> Iterator[Formula]:
    """Products, some of which hold the sine or cosine of a variable that could be an angle."""
    powers = table.near(centre, PRODUCTS)
    waves: list[Formula] = [constant(1.0, table.width)]
    blocks, values, which = [powers], [table.values(powers)], [0] * len(powers)
    spans = np.ptp(table.rows.points, axis=1) * table.sizes
    angles = [(axis, kind) for axis in np.flatnonzero((spans > 0.5) & (spans < 100)) for kind in ("sin", "cos")]
    for axis, kind in (angle for angle in angles if angle[1] in table.functions):
        block = table.near(np.where(np.arange(table.width) == axis, 0, centre), 3 * PRODUCTS_WITH_A_WAVE // len(angles))
        block = block[block[:, axis] == 0]
        which += [len(waves)] * len(block)
        waves.append(apply(kind, monomial(table.sizes[axis], np.eye(table.width)[axis]), table.width))
        blocks.append(block)
        values.append(table.values(block) * getattr(np, kind)(table.sizes[axis] * table.rows.points[axis]))
    powers = np.vstack(blocks)
    sizes = symbols(powers) + 4 * (np.array(which) > 0)
    for chosen in best_subsets(np.vstack(values) * table.weights, table.target * table.weights, sizes, thorough=True):
        yield add(*(multiply(monomial(number, powers[index]), waves[which[index]]) for index, number in chosen))


def _powered(table: Table, centre: Array, exponent: float) -> Iterator[Formula]:
    """The target's reciprocal or its square is a sum."""
    sign = np.sign(np.median(table.target))
    size = np.maximum(sign * table.target, 0.0)
    typical = np.maximum(size, 0.1 * np.median(size))
    weights = table.weights * (size if exponent < 0 else typical) ** (1 - exponent)
    powers = table.near(exponent * centre, PRODUCTS)
    goal = np.nan_to_num(size**exponent * weights)
    for chosen in best_subsets(table.values(powers) * weights, goal, symbols(powers)):
        yield scale(raised(_total(chosen, powers), 1 / exponent), float(sign))


def _ratio(table: Table, centre: Array) -> Iterator[Formula]:
    """y = P / (1 + Q), which is linear as y = P - y Q."""
    above, (below, values) = table.near(centre, PRODUCTS // 2), table.arguments
    below, values = below[:200], values[:200]
    columns = np.vstack([table.values(above), -table.target * values]) * table.weights
    powers = np.vstack([above, below])
    for chosen in best_subsets(columns, table.target * table.weights, symbols(powers)):
        top, bottom = ([pair for pair in chosen if (pair[0] >= len(above)) == side] for side in (False, True))
        if top and bottom:
            yield multiply(_total(top, powers), reciprocal(add(constant(1.0, table.width), _total(bottom, powers))))


def _exponential(table: Table) -> Iterator[Formula]:
    """A power law times the exponential of a sum."""
    logs, weights, design, axes = table.in_logs()
    basis, (powers, values) = basis_of(design), table.arguments
    columns = np.nan_to_num(values * weights)
    for chosen in best_subsets(beyond(columns, basis), beyond(logs * weights, basis), symbols(powers), thorough=True):
        left = logs * weights - sum(number * columns[index] for index, number in chosen)
        front = table.power_law(np.linalg.lstsq(design.T, left, rcond=None)[0], axes)
        yield multiply(front, apply("exp", _total(chosen, powers), table.width))


def _factors(table: Table) -> Iterator[Formula]:
    """A power law times powers of 1 ± u, sin u and cos u, for products u as they stand in the user's units."""
    logs, weights, design, axes = table.in_logs()
    basis, (powers, values), width = basis_of(design), table.directions, table.width
    simplest = np.argsort(symbols(powers), kind="stable")[:FACTORS]
    recipes, blocks, sizes = [], [], []
    for kind, multiple, number, count in _FACTORS:
        if kind in ("times", *table.functions):
            block = multiple * powers[simplest[:count]]
            numbers = number * np.exp(block @ np.log(table.sizes))
            u = numbers[:, None] * values[simplest[:count]] ** multiple
            blocks.append(1 + u if kind == "times" else getattr(np, kind)(u))
            recipes += [(kind, *pair) for pair in zip(numbers, block, strict=True)]
            sizes.append(symbols(block) + 4)
    plain = np.vstack(blocks)
    columns = np.nan_to_num(log_size(plain) * weights, posinf=0.0)
    spare = beyond(columns, basis) * (np.ptp(log_size(plain), axis=1) > 1e-3)[:, None]
    for chosen in best_subsets(spare, beyond(logs * weights, basis), np.concatenate(sizes)):
        if len(chosen) > 3 or not all(0.25 < abs(power) < 5 for _, power in chosen):
            continue
        factors, left = [], logs * weights
        for index, power in chosen:
            kind, number, row = recipes[index]
            power = round(2 * power) / 2 if kind == "times" and plain[index].min() > 0 else round(power)
            factors.append(Factor(kind, add(monomial(number, row), constant(float(kind == "times"), width)), power))
            left = left - power * columns[index]
        front = table.power_law(np.linalg.lstsq(design.T, left, rcond=None)[0], axes)
        yield with_factors(front, factors)


def _total(chosen: list[tuple[int, float]], powers: Array) -> Formula:
    return add(*(monomial(number, powers[index]) for index, number in chosen))
