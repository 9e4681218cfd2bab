"""Gather formulas from the scans, and improve the best of them and of an engine's."""

from dataclasses import replace

import numpy as np

from phyip.arrays import Array
from phyip.symbolic.fitting import RESOLUTION, Fit, Rows, evaluate
from phyip.symbolic.formula import Formula, Shape, Term, add, constant, is_constant, shape
from phyip.symbolic.pool import Pool
from phyip.symbolic.scans.growth import Pieces, grown
from phyip.symbolic.scans.products import power_law, products, tied_power_laws
from phyip.symbolic.scans.sums import sums
from phyip.symbolic.scans.table import Table, monomial
from phyip.symbolic.selection import is_overgrown
from phyip.symbolic.snapping import released, rounded

SEARCHED_ROWS = 400
SCANNED_ROWS = 200
ROUNDS = 4
PARENTS = 3
CHILDREN = 4


def search(
    points: Array, target: Array, sizes: Array, functions: tuple[str, ...], proposals: list[Formula], effort: int = 1
) -> list[Formula]:
    """The best formulas for rescaled rows in random order, starting from the scans and from `proposals`.

    Args:
        sizes: What each variable was divided by.
    """
    points, target = points[:, :SEARCHED_ROWS], target[:SEARCHED_ROWS]
    # Until a fit shows what the noise is like, take it to be partly fixed and partly in proportion to the target.
    weights = 1 / np.hypot(target, np.median(np.abs(target)) or 1.0)
    pool = Pool(Rows(points), target, weights / np.exp(np.log(weights).mean()))
    table = Table(Rows(points[:, :SCANNED_ROWS]), target[:SCANNED_ROWS], pool.weights[:SCANNED_ROWS], sizes, functions)

    plane = power_law(table)
    line = add(constant(1.0, table.width), *(monomial(1.0, row) for row in np.eye(table.width)))
    for fit in pool.add([plane, rounded(plane, 1), rounded(plane, 2), line, *tied_power_laws(table)]):
        pool.prune(fit)
    if _is_exact(pool):
        return pool.leaders()
    pool.reweigh()
    # Misfit passes for noise so far, so the scans meet the two sets of weights halfway.
    table = replace(table, weights=np.sqrt(table.weights * pool.weights[:SCANNED_ROWS]))
    pieces, done = Pieces(table), set[Shape]()
    for formulas in (sums(replace(table, roots=False)), products(table, 16), pieces.sums(), proposals):
        for fit in pool.add(formulas)[:3]:
            pool.prune(fit)

    for turn in range(ROUNDS * effort):
        if _is_exact(pool):
            break
        if turn < 2:
            pool.reweigh()
        best = pool.ranked()[0]
        parents = [fit for fit in pool.ranked() if fit.formula and shape(fit.formula) not in done][:PARENTS]
        if turn == 0:
            # A wave averages out of a power law, and may leave it no better than a constant.
            parents += [
                Fit(start, 1.0) for start in dict.fromkeys([plane, rounded(plane, 1), constant(1.0, table.width)])
            ]
        for parent in parents:
            done.add(shape(parent.formula))
            _improve(parent, pool, pieces)
        if turn % ROUNDS == 0 and not _is_exact(pool):
            _scan_again(pool, table, turn // ROUNDS + 1)
        if turn >= effort and pool.length(pool.ranked()[0]) > pool.length(best) - 1:
            break
    for fit in pool.ranked()[:3]:
        pool.prune(fit)
    return pool.leaders()


def _scan_again(pool: Pool, table: Table, repeat: int) -> None:
    """Scan other rows under the present weights, and look for one more factor of the best formula."""
    kept = np.roll(np.arange(len(pool.target)), -SCANNED_ROWS - 67 * (repeat - 1))[:SCANNED_ROWS]
    rows, best = Rows(pool.rows.points[:, kept]), pool.ranked()[0]
    pilot = evaluate(best.formula, rows) if best.error < pool.spread / 5 else None
    table = replace(table, rows=rows, target=pool.target[kept], weights=pool.weights[kept], pilot=pilot)
    known = (Term(1.0, (0,) * table.width, best.formula[0].factors),) if len(best.formula) == 1 else best.formula
    for formulas in (sums(table), products(table, 16), [] if is_constant(known) else products(table, 4, known)):
        for fit in pool.add(formula for formula in formulas if shape(formula) not in pool.fits)[:2]:
            pool.prune(fit)


def _is_exact(pool: Pool) -> bool:
    return pool.ranked()[0].error <= RESOLUTION


def _improve(parent: Fit, pool: Pool, pieces: Pieces) -> None:
    """Prune it, free its exponents, and add a piece."""
    pool.prune(parent)
    loose = pool.fit(released(parent.formula, pool.rows))
    if loose:
        pool.add([rounded(loose.formula, 1), rounded(loose.formula, 2)])
    if is_overgrown(parent):
        return
    children = pool.add(grown(parent, pieces, pool.weights[:SCANNED_ROWS], CHILDREN))
    for child in children[:1]:
        pool.prune(child)
        pool.prune(pool.fit(released(child.formula, pool.rows)))
