"""Whether a formula that fits is a law: by its constants, its residuals, the edge of the data, and its rivals."""

from typing import Literal, TypeAlias

import numpy as np
from scipy.spatial import KDTree
from scipy.special import fdtrc
from scipy.stats import rankdata

from phyip.arrays import Array
from phyip.symbolic.fitting import RESOLUTION, Data, Fit, Rows, evaluate, linearise, orthonormal, project_out
from phyip.symbolic.formula import Formula, leading, numbers_of, slots, used_variables
from phyip.symbolic.search import Pool, Problem

Status: TypeAlias = Literal["law", "approximation", "none"]

SIGNIFICANCE = 1e-3
EDGE_SHARE = 0.2
NEIGHBOURS = 4
RIVAL_MARGIN = 6.0
"""In nats. A formula this close to the chosen one is a rival, if it says something else beyond the data."""
LONGER_MARGIN = 38.0
"""The same for a formula that is longer, but fits as well with no more constants."""
SECOND_MARGIN = 20.0
"""In nats. A second search that ends this far behind has failed, and is no evidence against the first."""
DISAGREEMENT = 0.05
RIVAL_SHARE = 0.1
BENT_SHARE = 0.02
"""On what share of the points beyond the data a rival, or a bent formula, must differ by `DISAGREEMENT`."""
BEND = 1 / 8
"""The multiple of w² that `bent` adds. It is what lies between exp(w) and (1 + w/4)⁴."""
USUAL_EXPONENTS = (0, 0.5, 1, 2, 3, 4)


def judge(problem: Problem, pool: Pool, chosen: Fit) -> tuple[Status, str]:
    """`"law"` or `"approximation"`, and the sentence that says why."""
    if chosen.is_too_flexible:
        return "approximation", "It has so many constants that it could follow any smooth curve."
    if _is_undetermined(chosen, pool):
        return "approximation", "The data do not determine all of its constants."
    if _has_too_few_settings(chosen, pool.rows):
        return "approximation", "Its variables take so few different values that many formulas pass through them."
    further = _wider_rows(pool.rows, np.random.default_rng(problem.task.seed))
    if chosen.error <= RESOLUTION:
        return _rivalled(problem, pool, chosen, further) or ("law", "It gives every row to within rounding.")
    if _has_pattern(chosen, pool):
        return "approximation", "Its residuals follow a pattern, so it misses something that is not noise."

    edge = _outermost(chosen.formula, pool.rows)
    refit = pool.on(~edge).fit_constants(chosen.formula, chosen.pinned)
    if refit is None or (~edge).sum() < 3:
        return "approximation", "There are too few rows to test it at the edge of the data."
    if _fails_at_edge(chosen, refit, pool, edge):
        return "approximation", "Fitted without the outermost rows, it misses them by more than the noise."

    if verdict := _rivalled(problem, pool, chosen, further):
        return verdict
    if _bends_unseen(chosen, pool, further):
        return "approximation", (
            "The data show one of its parts only to first order, so other functions would fit as well and part from "
            "it beyond the data."
        )

    _, other = problem.on(~edge).solve(None)
    passed = "Its residuals look like noise, it holds at the edge of the data, and a second search"
    if not _differ(refit.formula, other.formula, further):
        return "law", f"{passed} agrees."
    whole = pool.fit_constants(other.formula, other.pinned)
    if whole and pool.length(whole) < pool.length(chosen) + SECOND_MARGIN:
        return "approximation", f"A second search, without the outermost rows, chose {problem.quote(other)}."
    return "law", f"{passed} found nothing nearly as good."


def _is_undetermined(fit: Fit, pool: Pool) -> bool:
    """Whether some coefficient is smaller than its own standard error."""
    entries = slots(fit.formula)
    errors = pool.standard_errors(fit).items()
    return any(error > abs(entries[index].value) for index, error in errors if not entries[index].is_exponent)


def _has_too_few_settings(fit: Fit, rows: Rows) -> bool:
    """Rows that repeat a setting measure the noise, and say nothing more about the form."""
    used = used_variables(fit.formula)
    settings = np.unique(rows.points[used], axis=1).shape[1]
    return settings <= max(len(used) + 1, fit.constants)


def _has_pattern(fit: Fit, pool: Pool) -> bool:
    """Whether the residuals follow a polynomial in a variable or in the value, or resemble their neighbours'."""
    value, basis, residuals = pool.unexplained(fit)
    count = len(pool)
    ranks = rankdata(np.vstack([pool.rows.points, value]), axis=1) / count * 2 - 1
    # An F test for Legendre polynomials in each rank, with Bonferroni's correction.
    for rank in ranks:
        polynomials = np.polynomial.legendre.legvander(rank, min(6, count // 8)).T
        extra = orthonormal(project_out(polynomials, basis))
        explained = ((extra @ residuals) ** 2).sum()
        degrees = count - len(basis) - len(extra)
        ratio = explained * degrees / max(len(extra) * (residuals @ residuals - explained), 1e-300)
        if len(extra) and degrees > 0 and fdtrc(len(extra), degrees, ratio) < SIGNIFICANCE / len(ranks):
            return True
    # Rows that repeat another share its noise, and count once.
    distinct = np.unique(np.vstack([ranks, residuals]), axis=1)
    if distinct.shape[1] <= 4 * NEIGHBOURS:
        return False
    scores = rankdata(distinct[-1]) - (distinct.shape[1] + 1) / 2
    # Neighbours in all the variables at once, in each alone, and in the value.
    spaces = (distinct[:-2], *distinct[:-1, None])
    return any(_moran(scores, space.T) > 4 for space in spaces)


def _moran(scores: Array, places: Array) -> float:
    """Moran's I over pairs of nearest neighbours, in standard deviations under independence."""
    nearest = KDTree(places).query(places, NEIGHBOURS + 1)[1]
    own = np.repeat(np.arange(len(places)), NEIGHBOURS + 1)
    pairs = np.sort(np.column_stack([own, nearest.ravel()]), axis=1)
    one, other = np.unique(pairs[pairs[:, 0] != pairs[:, 1]], axis=0).T
    return float(scores[one] @ scores[other] / max(np.mean(scores**2) * np.sqrt(len(one)), 1e-300))


def _outermost(formula: Formula, rows: Rows) -> Array:
    """A mask of the rows that are most extreme in any variable of the formula."""
    count = rows.points.shape[1]
    ranks = rankdata(rows.points[used_variables(formula)], axis=1)
    outwards = np.abs(ranks - count / 2).max(axis=0)
    edge = np.argsort(-outwards, kind="stable")[: max(1, round(EDGE_SHARE * count))]
    return np.isin(np.arange(count), edge)


def _fails_at_edge(whole: Fit, inner: Fit, pool: Pool, edge: Array) -> bool:
    """Chow's test of prediction, which allows for the uncertainty of the constants."""
    if not np.isfinite(evaluate(inner.formula, pool.rows)).all():
        return True
    kept = int((~edge).sum())
    degrees = kept - len(inner.free)
    inner_squares = kept * inner.error**2
    ratio = (len(edge) * whole.error**2 - inner_squares) / edge.sum() / (inner_squares / degrees)
    return bool(ratio > 2 and fdtrc(edge.sum(), degrees, ratio) < SIGNIFICANCE)


def _rivalled(problem: Problem, pool: Pool, chosen: Fit, further: Rows) -> tuple[Status, str] | None:
    for rival in pool.ranked():
        if _is_close(rival, chosen, pool) and _differ(chosen.formula, rival.formula, further):
            return "approximation", f"{problem.quote(rival)} fits about as well, and parts from it beyond the data."
    return None


def _is_close(rival: Fit, chosen: Fit, pool: Pool) -> bool:
    """Whether the rival's description is hardly longer, or is longer only by the price of its symbols."""
    gap = pool.length(rival) - pool.length(chosen)
    misfit = len(pool) * np.log(rival.error / chosen.error)
    extra = _adjustable(rival) - _adjustable(chosen)
    as_few = extra <= 0 or extra <= rival.pinned_ones - chosen.pinned_ones
    return bool(gap < RIVAL_MARGIN or (as_few and misfit < RIVAL_MARGIN and gap + 3 * misfit < LONGER_MARGIN))


def _adjustable(fit: Fit) -> int:
    """The number of constants, and of exponents so unusual that they were in effect fitted."""
    return sum(
        slot.fitted or (slot.is_exponent and abs(slot.value) not in USUAL_EXPONENTS) for slot in slots(fit.formula)
    )


def _bends_unseen(fit: Fit, pool: Pool, further: Rows) -> bool:
    """Whether some part could be bent so that the noise hides it, and yet it matters beyond the data."""
    signals, values = bent(fit, pool, further)
    straight = evaluate(fit.formula, further)
    return any(_share_apart(straight, each) > BENT_SHARE for each in values[signals < 2 * RIVAL_MARGIN])


def bent(fit: Fit, data: Data, further: Rows) -> tuple[Array, Array]:
    """Add a second-order term to the part that each constant governs, and refit all the constants to first order.

    Where w is small, 1 + w, exp(w) and 1 / (1 - w) differ only by multiples of w², and a fitted constant inside w
    hides much of that. A search returns whichever is shortest, whether or not the data can tell them apart.

    Returns:
        For each constant, the χ² by which `data` would show the bend, and the bent formula's values at `further`.
    """
    _, slopes, bends = (np.nan_to_num(part * data.weights).clip(-1e100, 1e100) for part in _bends(fit, data.rows))
    norms = np.linalg.norm(slopes, axis=1).clip(1e-100)
    absorbed = np.linalg.lstsq(slopes.T / norms, bends.T, rcond=None)[0].T / norms
    signals = ((bends - absorbed @ slopes) ** 2).sum(axis=1) / fit.error**2
    value, slopes, bends = _bends(fit, further)
    return signals, value + bends - absorbed @ slopes


def _bends(fit: Fit, rows: Rows) -> tuple[Array, Array, Array]:
    """The value f, its slopes, and BEND f w² for each constant c, where w = (c / f) ∂f/∂c."""
    value, slopes = linearise(fit.formula, rows, fit.free)
    constants = np.array(numbers_of(fit.formula))[fit.free]
    terms = np.array([evaluate((term,), rows) for term in fit.formula])
    # Terms that cancel do not make each other large corrections, so their sizes stand in for f.
    size = np.copysign(np.abs(terms).sum(axis=0), terms[leading(fit.formula)])
    return value, slopes, BEND * (constants[:, None] * slopes) ** 2 / size


def _wider_rows(rows: Rows, rng: np.random.Generator, count: int = 400) -> Rows:
    """Points from ranges twice as wide, in the logarithm for a positive variable. A switch keeps its two values."""
    columns = []
    for column in rows.points:
        if len(levels := np.unique(column)) <= 2:
            columns.append(rng.choice(levels, count))
            continue
        shares = rng.uniform(-0.5, 1.5, count)
        if column.min() > 0:
            logs = np.log(column)
            columns.append(np.exp(logs.min() + np.ptp(logs) * shares))
        else:
            drawn = column.min() + np.ptp(column) * shares
            columns.append(np.abs(drawn) if column.min() == 0 else drawn)
    return Rows(np.array(columns))


def _differ(one: Formula, other: Formula, further: Rows) -> bool:
    return _share_apart(evaluate(one, further), evaluate(other, further)) > RIVAL_SHARE


def _share_apart(one: Array, other: Array) -> float:
    """The share of the points at which two formulas disagree. Where neither has a value, they agree."""
    close = np.abs(one - other) <= DISAGREEMENT * (np.abs(one) + 0.1)
    return float(np.mean(~close & (np.isfinite(one) | np.isfinite(other))))
