"""Add to a formula the one piece that best explains its residuals, wherever in the formula that piece fits."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import combinations, islice, product

import numpy as np

from phyip.arrays import Array
from phyip.symbolic.fitting import Fit, evaluate, linearise
from phyip.symbolic.formula import Formula, Term, add, apply, constant, multiply, normal, reciprocal, scale
from phyip.symbolic.scans.subsets import best_subsets
from phyip.symbolic.scans.table import Table, basis_of, beyond, monomial, symbols
from phyip.symbolic.selection import price

PLAIN = 600
WAVE_ARGUMENTS = 36
OTHER_ARGUMENTS = 24
DECAYS = np.array([1.5, 4.0])
TURNS = np.arange(1.5, 64, 1.5)
"""The angles, in radians, through which a wave may turn from one end of its argument's range to the other."""


class Pieces:
    """Products of powers, and functions of the simplest of them on a grid of constants."""

    def __init__(self, table: Table) -> None:
        self.table = table
        powers, values = table.arguments
        self.recipes: list[tuple[str, Formula, float, float]] = [("times", constant(1.0, table.width), 1.0, 0.0)]
        self._blocks, self._sizes = [np.ones((1, len(table.target))), values[:PLAIN]], [0, *symbols(powers[:PLAIN])]
        self.recipes += [("times", monomial(1, row), 1.0, 0.0) for row in powers[:PLAIN]]
        with np.errstate(all="ignore"):
            self._add_waves()
            for row, u in zip(powers[:OTHER_ARGUMENTS], values, strict=False):
                rates, argument, size = np.geomspace(0.3, 10, 6) / np.abs(u).mean(), monomial(1, row), symbols(row)
                self._add("exp", argument, u, np.concatenate([-rates, rates[:3]]), np.exp, size + 3)
                self._add("log", argument, u, np.ones(1), np.log, size + 3)
                self._add("over", argument, u, rates[::2], lambda x: 1 / (1 + x), size + 4)
            self.values = np.vstack(self._blocks)
            self.values[~(np.abs(self.values).max(axis=1) < 1e30)] = 0.0
        self.squares, self.sizes = self.values**2, np.array(self._sizes)

    def formula(self, index: int) -> Formula:
        """One piece. A wave gets a small phase, which is then fitted or struck out."""
        (kind, argument, number, decay), width = self.recipes[index], self.table.width
        if kind == "over":
            return reciprocal(add(constant(1.0, width), scale(argument, number)))
        piece = apply(kind, add(scale(argument, number), constant(0.01 * (kind in ("sin", "cos")), width)), width)
        return multiply(piece, apply("exp", scale(argument, -decay), width))

    def sums(self) -> list[Formula]:
        """The best sums of a few pieces, and of exponentials alone, which others easily imitate on a coarse grid."""
        table, proposals = self.table, []
        variables = [monomial(1, row) for row in np.eye(table.width)]
        exponentials = np.flatnonzero([kind == "exp" and u in variables for kind, u, *_ in self.recipes])
        with np.errstate(all="ignore"), suppress(ArithmeticError):
            for kept in (np.append(0, exponentials), np.arange(len(self.recipes))):
                columns, goal = self.values[kept] * table.weights, table.target * table.weights
                for chosen in islice(best_subsets(columns, goal, self.sizes[kept]), 3):
                    proposals.append(add(*(scale(self.formula(kept[index]), number) for index, number in chosen)))
        return proposals

    def _add_waves(self) -> None:
        table, (powers, values) = self.table, self.table.arguments
        # A wave in 1/x turns ever faster, and can be bent to fit anything.
        rising = np.flatnonzero((powers > 0).any(axis=1) & (np.abs(powers) <= 2).all(axis=1))[:WAVE_ARGUMENTS]
        arguments = [(monomial(1, powers[i]), values[i], symbols(powers[i])) for i in rising]
        for one, other in list(combinations(np.diag(table.sizes), 2))[:15]:
            difference = add(monomial(one.sum(), one > 0), monomial(-other.sum(), other > 0))
            arguments.append((difference, (one - other) @ table.rows.points, np.array(6)))
        for argument, u, size in arguments:
            rates = TURNS[len(u) > TURNS] / np.ptp(u)
            # Single precision is many times faster, and good enough for a first guess.
            u = u.astype(np.float32) if np.abs(u).max() < 100 * np.ptp(u) else u
            self._add("sin", argument, u, rates.astype(u.dtype), np.sin, size + 4)
            self._add("cos", argument, u, rates.astype(u.dtype), np.cos, size + 4)
        for row, u in zip(np.eye(table.width)[:3], table.rows.points, strict=False) if "exp" in table.functions else ():
            for decay, kind in product(DECAYS / np.ptp(u), ("sin", "cos")):
                self._add(kind, monomial(1, row), u, TURNS[len(u) > TURNS] / np.ptp(u), getattr(np, kind), 12, decay)

    def _add(
        self,
        kind: str,
        argument: Formula,
        u: Array,
        numbers: Array,
        function: Callable[[Array], Array],
        size: Array | int,
        decay: float = 0.0,
    ) -> None:
        if kind in ("over", *self.table.functions) and len(numbers):
            self.recipes += [(kind, argument, number, decay) for number in numbers.tolist()]
            self._blocks.append(function(numbers[:, None] * u) * np.exp(-decay * u))
            self._sizes += [size] * len(numbers)


def grown(fit: Fit, pieces: Pieces, weights: Array, count: int) -> list[Formula]:
    """The `count` most promising formulas with one more piece.

    To first order, a piece changes the value by itself times the sensitivity of the place where it goes. What counts
    is the part of that change which refitting the present constants could not have made.
    """
    table, options = pieces.table, []
    value, slopes = linearise(fit.formula, table.rows, fit.free)
    with np.errstate(all="ignore"):
        basis = basis_of(slopes * weights)
        rest = beyond((table.target - value) * weights, basis)
        for sensitivity, insert in _places(fit.formula, value, table):
            pull = sensitivity * weights
            overlaps = pieces.values @ (np.vstack([rest, basis]) * pull).T
            whole = pieces.squares @ pull**2
            spare = whole - (overlaps[:, 1:] ** 2).sum(axis=1)
            misfit = np.maximum(rest @ rest - overlaps[:, 0] ** 2 / spare, 1e-14 * (rest @ rest))
            lengths = len(rest) / 2 * np.log(misfit) + price(len(rest)) * pieces.sizes
            lengths = np.where((spare > 1e-10 * whole) & np.isfinite(lengths), lengths, np.inf)
            for index in {int(lengths.argmin()), int(lengths[: PLAIN + 1].argmin())}:
                options.append((lengths[index], index, float(overlaps[index, 0] / spare[index]), insert))
    proposals = []
    for length, index, number, insert in sorted(options, key=lambda option: option[0])[:count]:
        if np.isfinite(length):
            with suppress(ArithmeticError):
                proposals.append(normal(insert(scale(pieces.formula(index), number))))
    return proposals


def _places(formula: Formula, value: Array, table: Table) -> Iterator[tuple[Array, Callable[[Formula], Formula]]]:
    """Each place for a piece: how much the value depends on it, and a function that puts a piece there."""
    one = constant(1.0, table.width)

    def beside(carrier: Formula, piece: Formula) -> Formula:
        return add(formula, multiply(carrier, piece))

    def onto(index: int, kind: str, piece: Formula) -> Formula:
        factor = add(one, piece) if kind == "times" else apply(kind, piece, table.width)
        return add(formula[:index] + formula[index + 1 :], multiply((formula[index],), factor))

    def within(index: int, place: int, piece: Formula) -> Formula:
        factors = list(formula[index].factors)
        factors[place] = factors[place]._replace(inner=factors[place].inner + piece)
        return (*formula[:index], formula[index]._replace(factors=tuple(factors)), *formula[index + 1 :])

    carriers = [one, *((Term(1.0, term.powers),) for term in formula)]
    for carrier in dict.fromkeys(carriers + [monomial(1, row) for row in np.eye(table.width)[:4]]):
        yield evaluate(carrier, table.rows), partial(beside, carrier)
    for index, term in enumerate(formula):
        for kind in ("times", "exp") if term.factors else ():
            if kind in ("times", *table.functions):
                yield evaluate((term,), table.rows), partial(onto, index, kind)
        for place in range(len(term.factors)):
            nudged = evaluate(within(index, place, scale(one, 1e-7)), table.rows)
            yield (nudged - value) / 1e-7, partial(within, index, place)
