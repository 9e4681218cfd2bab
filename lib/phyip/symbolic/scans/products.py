"""A power law, alone or times one function of one product. In logarithms only that function is not linear."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from phyip.arrays import Array
from phyip.symbolic.fitting import evaluate
from phyip.symbolic.formula import Formula, add, apply, constant, multiply, raised, scale
from phyip.symbolic.functions import KINDS
from phyip.symbolic.scans.table import Table, basis_of, beyond, monomial, symbols
from phyip.symbolic.selection import price
from phyip.symbolic.snapping import rounded

DIRECTIONS = 3
NEAR = 0.08
MULTIPLES = (1, -1, 2, -2, 0.5, -0.5, 3, -3)
_WIDE = np.geomspace(0.03, 30, 19)
_BELOW_ONE = np.array([0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99])


class Form(NamedTuple):
    """(offset + kind(inner_offset + sign a u))^s for a product u, with s among `exponents`.

    Attributes:
        grid: The values of a to try, from those of u.
    """

    kind: str
    grid: Callable[[Array], Array]
    exponents: tuple[float, ...] = (1, -1)
    offset: float = 0.0
    sign: float = 1.0
    inner_offset: float = 0.0

    def values(self, argument: Array) -> Array:
        """Before the exponent."""
        return self.offset + KINDS[self.kind].value(self.inner_offset + self.sign * argument)

    def formula(self, argument: Formula, width: int) -> Formula:
        """Before the exponent."""
        argument = add(constant(self.inner_offset, width), scale(argument, self.sign))
        return add(apply(self.kind, argument, width), constant(self.offset, width))

    @property
    def size(self) -> int:
        """About what it adds to a formula's complexity."""
        return 2 + (self.kind != "times") * KINDS[self.kind].size + 2 * bool(self.offset or self.inner_offset)


def _typical(u: Array) -> Array:
    return _WIDE / np.abs(u).mean()


def _bounded(u: Array) -> Array:
    return _BELOW_ONE / np.abs(u).max()


def _either_side(u: Array) -> Array:
    size = np.abs(u)
    return np.concatenate([_bounded(u), 1 / np.quantile(size, [0.1, 0.3, 0.5, 0.7, 0.9]), 1 / _BELOW_ONE / size.min()])


_BRACKET = (1, -1, 0.5, -0.5, 2, -2, 1.5, -1.5)
FORMS = (
    Form("times", _typical, _BRACKET, offset=1),
    Form("times", _either_side, _BRACKET, offset=1, sign=-1),
    Form("times", _either_side, (0.5, -0.5, 1.5, -1.5), offset=-1),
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


def power_law(table: Table) -> Formula:
    """The least-squares plane in logarithms."""
    logs, weights, design, axes = table.in_logs()
    return table.power_law(np.linalg.lstsq(design.T, logs * weights, rcond=None)[0], axes)


def tied_power_laws(table: Table) -> list[Formula]:
    """If some variables are products of powers of others, planes that each do without as many as they can."""
    logs, weights, design, axes = table.in_logs()
    if len(basis_of(design)) == len(design):
        return []
    planes = []
    for first in range(len(axes)):
        kept = [0]
        for row in np.roll(np.arange(1, len(design)), -first).tolist():
            if len(basis_of(design[[*kept, row]])) > len(kept):
                kept.append(row)
        solution = np.linalg.lstsq(design[kept].T, logs * weights, rcond=None)[0]
        planes.append(table.power_law(solution, [axes[row - 1] for row in kept[1:]]))
    return planes


def products(table: Table, count: int, known: Formula | None = None) -> list[Formula]:
    """The `count` most promising products of a power law, one form and the `known` part."""
    known = known or constant(1.0, table.width)
    logs, weights, design, axes = table.in_logs(evaluate(known, table.rows))
    if (weights > 0).sum() < len(design) + 3:
        return []
    proposals = []
    with np.errstate(all="ignore"):
        options = sorted(_options(table, logs * weights, weights, design), key=lambda option: option[0])
        for _, form, argument, exponent in options[:count]:
            with suppress(ArithmeticError):
                factor = raised(form.formula(argument, table.width), exponent)
                left = (logs - _log(evaluate(factor, table.rows))) * weights
                if np.isfinite(left).all():
                    front = table.power_law(np.linalg.lstsq(design.T, left, rcond=None)[0], axes)
                    # Multiplied out into a sum, the power law would get exponents of its own in each term.
                    near = (np.abs((2 * np.array(front[0].powers) + 0.5) % 1 - 0.5) < 2 * NEAR).all()
                    front = rounded(front, 2) if near or len(factor) > 1 else front
                    proposals.append(multiply(multiply(front, factor), known))
    return proposals


def _log(values: Array) -> Array:
    return np.log(np.abs(values) + 1e-300)


def _options(table: Table, goal: Array, weights: Array, design: Array) -> Iterator[tuple[float, Form, Formula, float]]:
    """For each product and form, the best constant at each exponent, after a rough description length."""
    basis, solver = basis_of(design), np.linalg.pinv(design)[:, 1:]
    rest, plane = beyond(goal, basis), goal @ solver
    powers = np.array([k * direction for direction in _directions(table, rest, weights, basis) for k in MULTIPLES])
    powers = powers.reshape(-1, table.width)
    least, zero = table.rows.points.min(axis=1), (table.rows.points == 0).any(axis=1)
    powers = powers[~(((powers % 1 != 0) & (least < 0)) | ((powers < 0) & zero)).any(axis=1)]
    if not len(powers):
        return
    values, sizes, rows = table.values(powers), symbols(powers), len(rest)
    units = np.exp(powers @ np.log(table.sizes))
    for form in (form for form in FORMS if form.kind in ("times", *table.functions)):
        grids = np.column_stack([[form.grid(u) for u in values], *([units] if form.exponents else [])])
        plain = form.values(grids[..., None] * values[:, None])
        raw = _log(plain).reshape(-1, rows) * weights
        columns, tilts = beyond(raw, basis), (raw @ solver).reshape(*grids.shape, solver.shape[1])
        overlap, square = (columns @ rest).reshape(grids.shape), (columns**2).sum(axis=1).reshape(grids.shape)
        positive = (plain >= 0).all(axis=-1)
        for exponent in [np.full(grids.shape, each) for each in form.exponents] or [overlap / square]:
            misfit = rest @ rest - 2 * exponent * overlap + exponent**2 * square
            misfit = np.where(np.isfinite(misfit) & (positive | (exponent % 1 == 0)), np.abs(misfit), np.inf)
            bests = np.arange(len(powers)), misfit.argmin(axis=1)
            fronts = _front_sizes(plane - exponent[bests][:, None] * tilts[bests])
            for index, best in enumerate(bests[1]):
                if np.isfinite(misfit[index, best]):
                    a, s = float(grids[index, best]), float(exponent[index, best])
                    a, s = (a, s) if form.exponents else (a * s, 1.0)
                    size = fronts[index] + sizes[index] + form.size + (abs(s) != 1)
                    length = rows / 2 * np.log(misfit[index, best] + 1e-300) + price(rows) * size / 2
                    yield length, form, monomial(a, powers[index]), s


def _front_sizes(powers: Array) -> Array:
    """About how many symbols each power law takes, if its exponents are only roughly known."""
    halves = np.round(2 * powers) / 2
    return np.where(np.abs(powers - halves) < NEAR, 2 * (halves != 0) + (halves % 1 != 0), 4).sum(axis=1)


def _directions(table: Table, rest: Array, weights: Array, basis: Array) -> Array:
    """The products on which the rest depends most, judged by a polynomial. No two are powers of each other."""
    powers, values = table.directions
    z = np.where((values > 0).all(axis=1, keepdims=True), _log(values), np.arcsinh(values))
    z = np.nan_to_num((z - z.mean(axis=1, keepdims=True)) / z.std(axis=1, keepdims=True))
    degree = min(6, max(2, len(rest) // 4))
    stack = np.cumprod(np.repeat(z[:, None], degree, axis=1), axis=1) * weights
    columns = beyond(stack.reshape(-1, len(rest)), basis).reshape(stack.shape)
    gram, overlap = columns @ columns.swapaxes(1, 2), columns @ rest
    gram += (1e-10 * np.trace(gram, axis1=1, axis2=2) + 1e-200)[:, None, None] * np.eye(degree)
    misfit = rest @ rest - (np.linalg.solve(gram, overlap[..., None])[..., 0] * overlap).sum(axis=1)
    length = len(rest) / 2 * np.log(np.abs(misfit) + 1e-300) + price(len(rest)) * symbols(powers) / 2
    return powers[np.argsort(length, kind="stable")[:DIRECTIONS]]
