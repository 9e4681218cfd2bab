"""Matching pursuit on a library of small formulas: sum a few, or add to a formula the one that helps it most."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import combinations, islice, product
from typing import NamedTuple

import numpy as np

from phyip.arrays import Array
from phyip.symbolic.fitting import Data, Fit, evaluate, price
from phyip.symbolic.formula import (
    BRACKET,
    FUNCTIONS,
    Formula,
    Term,
    add,
    apply,
    constant,
    monomial,
    multiply,
    normal,
    raised,
    scale,
)
from phyip.symbolic.regression import Table, best_subsets, symbols

PLAIN_PRODUCTS = 600
WAVE_ARGUMENTS = 36
OTHER_ARGUMENTS = 24
DECAYS = np.array([1.5, 4.0])
TURNS = np.arange(1.5, 64, 1.5)
"""The angles, in radians, through which a wave may turn from one end of its argument's range to the other."""
SATURATION = "1 / (1 + x)"


class Piece(NamedTuple):
    """kind(rate × argument) × exp(-decay × argument), where `kind` may also be `SATURATION`."""

    kind: str
    argument: Formula
    rate: float = 1.0
    decay: float = 0.0

    def formula(self, width: int) -> Formula:
        """A wave gets a small phase, which is then fitted or pruned."""
        inner = scale(self.argument, self.rate)
        if self.kind == SATURATION:
            return raised(add(constant(1.0, width), inner), -1)
        phase = constant(0.01 if self.kind in ("sin", "cos") else 0.0, width)
        damping = apply("exp", scale(self.argument, -self.decay), width)
        return multiply(apply(self.kind, add(inner, phase), width), damping)


class Pieces:
    """The library: 1, products of powers, and functions of the simplest of them on a grid of rates.

    Attributes:
        values: Of shape (pieces, rows).
        sizes: What each piece adds to a formula's complexity.
    """

    def __init__(self, table: Table) -> None:
        self.table = table
        powers, values = table.arguments
        self.pieces = [Piece(BRACKET, constant(1.0, table.width))]
        self.pieces += [Piece(BRACKET, monomial(1, row)) for row in powers[:PLAIN_PRODUCTS]]
        self._blocks = [np.ones((1, len(table))), values[:PLAIN_PRODUCTS]]
        self._sizes = [0, *symbols(powers[:PLAIN_PRODUCTS])]
        self._add_waves()
        for row, u in zip(powers[:OTHER_ARGUMENTS], values, strict=False):
            argument = monomial(1, row)
            rates = np.geomspace(0.3, 10, 6) / np.abs(u).mean()
            self._add("exp", argument, u, np.concatenate([-rates, rates[:3]]), symbols(row) + 3)
            self._add("log", argument, u, np.ones(1), symbols(row) + 3)
            self._add(SATURATION, argument, u, rates[::2], symbols(row) + 4)
        self.values = np.vstack(self._blocks)
        self.values[~(np.abs(self.values).max(axis=1) < 1e30)] = 0.0
        self.squares = self.values**2
        self.sizes = np.array(self._sizes)

    def term(self, index: int, coefficient: float) -> Formula:
        """A multiple of one piece."""
        return scale(self.pieces[index].formula(self.table.width), coefficient)

    def sums(self) -> list[Formula]:
        """The best sums of up to three pieces, and of exponentials alone, which others imitate on a coarse grid."""
        table = self.table
        variables = [monomial(1, row) for row in np.eye(table.width)]
        exponentials = np.flatnonzero([piece.kind == "exp" and piece.argument in variables for piece in self.pieces])
        proposals = []
        with suppress(ArithmeticError):
            for kept in (np.append(0, exponentials), np.arange(len(self.pieces))):
                columns = self.values[kept] * table.weights
                for chosen in islice(best_subsets(columns, table.target * table.weights, self.sizes[kept]), 3):
                    proposals.append(add(*(self.term(kept[index], number) for index, number in chosen)))
        return proposals

    def _add_waves(self) -> None:
        """Waves in a simple product or in a difference of variables, and damped waves in the first three variables."""
        table = self.table
        powers, values = table.arguments
        # A wave in 1/x turns ever faster, and can be bent to fit anything.
        rising = np.flatnonzero((powers > 0).any(axis=1) & (np.abs(powers) <= 2).all(axis=1))[:WAVE_ARGUMENTS]
        arguments = [(monomial(1, powers[index]), values[index], int(symbols(powers[index]))) for index in rising]
        for one, other in islice(combinations(np.diag(table.sizes), 2), 15):
            difference = add(monomial(one.sum(), one > 0), monomial(-other.sum(), other > 0))
            arguments.append((difference, (one - other) @ table.rows.points, 6))
        turns = TURNS[len(table) > TURNS]
        for argument, u, size in arguments:
            # Single precision is many times faster, and good enough for a first guess.
            precision = np.float32 if np.abs(u).max() < 100 * np.ptp(u) else np.float64
            for kind in ("sin", "cos"):
                self._add(kind, argument, u.astype(precision), (turns / np.ptp(u)).astype(precision), size + 4)
        if table.allows("exp"):
            for row, u in zip(np.eye(table.width)[:3], table.rows.points, strict=False):
                for decay, kind in product(DECAYS / np.ptp(u), ("sin", "cos")):
                    self._add(kind, monomial(1, row), u, turns / np.ptp(u), 12, decay)

    def _add(self, kind: str, argument: Formula, u: Array, rates: Array, size: Array | int, decay: float = 0.0) -> None:
        """One piece for each rate. `u` holds the argument's values."""
        if kind == SATURATION or self.table.allows(kind):
            inner = rates[:, None] * u
            values = 1 / (1 + inner) if kind == SATURATION else FUNCTIONS[kind].value(inner)
            self.pieces += [Piece(kind, argument, rate, decay) for rate in rates.tolist()]
            self._blocks.append(values * np.exp(-decay * u))
            self._sizes += [size] * len(rates)


def grown(fit: Fit, pieces: Pieces, weights: Array, count: int) -> list[Formula]:
    """The `count` most promising formulas with one more piece, wherever in the formula that piece fits.

    To first order, a piece changes the value by itself times the sensitivity of the place where it goes. What counts
    is the part of that change which refitting the present constants could not have made.
    """
    table = pieces.table
    value, basis, residuals = Data(table.rows, table.target, weights).unexplained(fit)
    options = []
    total = residuals @ residuals
    for sensitivity, insert in _places(fit.formula, value, table):
        weighted = sensitivity * weights
        overlaps = pieces.values @ (np.vstack([residuals, basis]) * weighted).T
        norms = pieces.squares @ weighted**2
        unspanned = norms - (overlaps[:, 1:] ** 2).sum(axis=1)
        misfit = np.maximum(total - overlaps[:, 0] ** 2 / unspanned, 1e-14 * total)
        lengths = len(residuals) / 2 * np.log(misfit) + price(len(residuals)) * pieces.sizes
        lengths = np.where((unspanned > 1e-10 * norms) & np.isfinite(lengths), lengths, np.inf)
        # The best piece, and the best that is a plain product.
        for index in {int(lengths.argmin()), int(lengths[: PLAIN_PRODUCTS + 1].argmin())}:
            options.append((lengths[index], index, float(overlaps[index, 0] / unspanned[index]), insert))
    proposals = []
    for length, index, coefficient, insert in sorted(options, key=lambda option: option[0])[:count]:
        if np.isfinite(length):
            with suppress(ArithmeticError):
                proposals.append(normal(insert(pieces.term(index, coefficient))))
    return proposals


def _places(formula: Formula, value: Array, table: Table) -> Iterator[tuple[Array, Callable[[Formula], Formula]]]:
    """Each place for a piece: how much the value depends on it, and a function that puts a piece there."""
    one = constant(1.0, table.width)

    def as_term(prefactor: Formula, piece: Formula) -> Formula:
        return add(formula, multiply(prefactor, piece))

    def as_factor(index: int, kind: str, piece: Formula) -> Formula:
        factor = add(one, piece) if kind == BRACKET else apply(kind, piece, table.width)
        return add(formula[:index] + formula[index + 1 :], multiply((formula[index],), factor))

    def inside_factor(index: int, place: int, piece: Formula) -> Formula:
        factors = list(formula[index].factors)
        factors[place] = factors[place]._replace(inner=factors[place].inner + piece)
        return (*formula[:index], formula[index]._replace(factors=tuple(factors)), *formula[index + 1 :])

    prefactors = [one, *((Term(1.0, term.powers),) for term in formula)]
    prefactors += [monomial(1, row) for row in np.eye(table.width)[:4]]
    for prefactor in dict.fromkeys(prefactors):
        yield evaluate(prefactor, table.rows), partial(as_term, prefactor)
    for index, term in enumerate(formula):
        if term.factors:
            for kind in filter(table.allows, (BRACKET, "exp")):
                yield evaluate((term,), table.rows), partial(as_factor, index, kind)
        for place in range(len(term.factors)):
            nudged = evaluate(inside_factor(index, place, scale(one, 1e-7)), table.rows)
            yield (nudged - value) / 1e-7, partial(inside_factor, index, place)
