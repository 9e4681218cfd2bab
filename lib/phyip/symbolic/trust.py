"""Whether a formula that fits is a law: by its residuals, by the edge of the data, and by other searches."""

from typing import Literal, TypeAlias

import numpy as np
from scipy.spatial import KDTree
from scipy.special import fdtrc
from scipy.stats import rankdata

from phyip.arrays import Array
from phyip.symbolic.bending import bent
from phyip.symbolic.fitting import RESOLUTION, Fit, Rows, covariance, evaluate, fit_constants, linearise
from phyip.symbolic.formula import Formula, used_variables
from phyip.symbolic.pool import Pool
from phyip.symbolic.problem import Problem
from phyip.symbolic.scans.table import basis_of, beyond
from phyip.symbolic.selection import is_overgrown
from phyip.symbolic.slots import slots

Status: TypeAlias = Literal["law", "approximation", "none"]

SIGNIFICANCE = 1e-3
EDGE_SHARE = 0.2
RIVAL_MARGIN = 6.0
"""In nats. A formula this close to the chosen one is a rival, if it says something else beyond the data."""
LONGER_MARGIN = 38.0
"""The same for a formula that is longer, but fits as well with no more constants."""
SECOND_MARGIN = 20.0
"""In nats. A second search that ends this far behind has failed, and is no evidence against the first."""
DISAGREEMENT = 0.05
RIVAL_SHARE = 0.1
BENT_SHARE = 0.02
"""On what share of the points beyond the data a rival, or a bent formula, must disagree."""
NEIGHBOURS = 4
USUAL = (0, 0.5, 1, 2, 3, 4)


def judge(problem: Problem, pool: Pool, chosen: Fit) -> tuple[Status, str]:
    """`"law"` or `"approximation"`, and the sentence that says why."""
    if is_overgrown(chosen):
        return "approximation", "It has so many constants that it could follow any smooth curve."
    if _is_undetermined(chosen, pool):
        return "approximation", "The data do not determine all of its constants."
    if _has_too_few_settings(chosen, pool.rows):
        return "approximation", "Its variables take so few different values that many formulas pass through them."
    further = _further(pool.rows, np.random.default_rng(problem.task.seed))
    if chosen.error <= RESOLUTION:
        return _rivalled(problem, pool, chosen, further) or ("law", "It gives every row to within rounding.")
    if _has_pattern(chosen, pool):
        return "approximation", "Its residuals follow a pattern, so it misses something that is not noise."

    edge = _edge(chosen.formula, pool.rows)
    inner = problem.on(~edge)
    refit = fit_constants(chosen.formula, inner.rows, inner.task.target, pool.weights[~edge], chosen.pinned)
    if refit is None or len(inner.task.target) < 3:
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

    _, other = inner.solve(None)
    if _differ(refit.formula, other.formula, further):
        whole = fit_constants(other.formula, pool.rows, pool.target, pool.weights, other.pinned)
        if whole and pool.length(whole) < pool.length(chosen) + SECOND_MARGIN:
            return "approximation", f"A second search, without the outermost rows, chose {problem.quote(other)}."
        last = "a second search found nothing nearly as good"
    else:
        last = "a second search agrees"
    return "law", f"Its residuals look like noise, it holds at the edge of the data, and {last}."


def _rivalled(problem: Problem, pool: Pool, chosen: Fit, further: Rows) -> tuple[Status, str] | None:
    for rival in pool.ranked():
        if _is_close(rival, chosen, pool) and _differ(chosen.formula, rival.formula, further):
            return "approximation", f"{problem.quote(rival)} fits about as well, and parts from it beyond the data."
    return None


def _bends_unseen(fit: Fit, pool: Pool, further: Rows) -> bool:
    """Whether some part could be bent so that the noise hides it, and yet it matters beyond the data."""
    signals, values = bent(fit, pool.rows, pool.weights, further)
    straight = evaluate(fit.formula, further)
    return any(_share_apart(straight, each) > BENT_SHARE for each in values[signals < 2 * RIVAL_MARGIN])


def _has_too_few_settings(fit: Fit, rows: Rows) -> bool:
    """Rows that repeat a setting measure the noise, and say nothing more about the form."""
    used = used_variables(fit.formula)
    return np.unique(rows.points[used], axis=1).shape[1] <= max(len(used) + 1, len(fit.free) + len(fit.pinned))


def _is_close(rival: Fit, chosen: Fit, pool: Pool) -> bool:
    """Whether only a little stands between them, or only our price on symbols."""
    gap = pool.length(rival) - pool.length(chosen)
    misfit = len(pool.target) * np.log(rival.error / chosen.error)
    as_few = any(_freedom(rival, ones) <= _freedom(chosen, ones) for ones in (True, False))
    return bool(gap < RIVAL_MARGIN or (as_few and misfit < RIVAL_MARGIN and gap + 3 * misfit < LONGER_MARGIN))


def _freedom(fit: Fit, ones: bool) -> int:
    """The constants, with or without those pinned at 1, and the exponents unusual enough to have been fitted."""
    count = sum(slot.fitted or (slot.base is not None and abs(slot.value) not in USUAL) for slot in slots(fit.formula))
    return count if ones else count - sum(abs(value) == 1 for _, value in fit.pinned)


def _is_undetermined(fit: Fit, pool: Pool) -> bool:
    """Whether some coefficient is smaller than its own standard error."""
    numbers, variances = slots(fit.formula), np.diag(covariance(fit, pool.rows, pool.weights, fit.free))
    pairs = zip((numbers[index] for index in fit.free), variances, strict=True)
    return any(slot.base is None and np.sqrt(abs(variance)) > abs(slot.value) for slot, variance in pairs)


def _has_pattern(fit: Fit, pool: Pool) -> bool:
    """Whether the residuals follow a polynomial in a variable or in the value, or resemble their neighbours'."""
    value, slopes = linearise(fit.formula, pool.rows, fit.free)
    rest, count = (pool.target - value) * pool.weights, len(value)
    ranks = rankdata(np.vstack([pool.rows.points, value]), axis=1) / count * 2 - 1
    with np.errstate(all="ignore"):
        basis = basis_of(slopes * pool.weights)
    rest = beyond(rest, basis)
    for rank in ranks:
        extra = basis_of(beyond(np.polynomial.legendre.legvander(rank, min(6, count // 8)).T, basis))
        explained, spare = ((extra @ rest) ** 2).sum(), count - len(basis) - len(extra)
        ratio = explained * spare / max(len(extra) * (rest @ rest - explained), 1e-300)
        if len(extra) and spare > 0 and fdtrc(len(extra), spare, ratio) < SIGNIFICANCE / len(ranks):
            return True
    # Rows that repeat another share its noise, and count once.
    distinct = np.unique(np.vstack([ranks, rest]), axis=1)
    if distinct.shape[1] <= 4 * NEIGHBOURS:
        return False
    scores = rankdata(distinct[-1]) - (distinct.shape[1] + 1) / 2
    return any(_resemblance(scores, place.T) > 4 for place in (distinct[:-2], *distinct[:-1, None]))


def _resemblance(scores: Array, places: Array) -> float:
    """Moran's statistic over nearest neighbours, in standard deviations under independence."""
    nearest = KDTree(places).query(places, NEIGHBOURS + 1)[1]
    pairs = np.sort(np.column_stack([np.repeat(np.arange(len(places)), NEIGHBOURS + 1), nearest.ravel()]), axis=1)
    one, other = np.unique(pairs[pairs[:, 0] != pairs[:, 1]], axis=0).T
    return float(scores[one] @ scores[other] / max(np.mean(scores**2) * np.sqrt(len(one)), 1e-300))


def _edge(formula: Formula, rows: Rows) -> Array:
    """The rows that are most extreme in any variable of the formula."""
    count = rows.points.shape[1]
    outwards = np.abs(rankdata(rows.points[used_variables(formula)], axis=1) - count / 2).max(axis=0)
    return np.isin(np.arange(count), np.argsort(-outwards, kind="stable")[: max(1, round(EDGE_SHARE * count))])


def _fails_at_edge(whole: Fit, inner: Fit, pool: Pool, edge: Array) -> bool:
    """Chow's test of prediction, which allows for the uncertainty of the constants."""
    if not np.isfinite(evaluate(inner.formula, pool.rows)).all():
        return True
    kept = int((~edge).sum())
    spare, inside = kept - len(inner.free), kept * inner.error**2
    ratio = (len(edge) * whole.error**2 - inside) / edge.sum() / (inside / spare)
    return bool(ratio > 2 and fdtrc(edge.sum(), spare, ratio) < SIGNIFICANCE)


def _further(rows: Rows, rng: np.random.Generator) -> Rows:
    """Points from ranges twice as wide, in the logarithm for a positive variable. A switch keeps its two values."""
    columns = []
    for column in rows.points:
        if len(levels := np.unique(column)) <= 2:
            columns.append(rng.choice(levels, 400))
            continue
        positive = column.min() > 0
        place = np.log(column) if positive else column
        drawn = place.min() + np.ptp(place) * rng.uniform(-0.5, 1.5, 400)
        columns.append(np.exp(drawn) if positive else np.abs(drawn) if column.min() == 0 else drawn)
    return Rows(np.array(columns))


def _differ(one: Formula, other: Formula, further: Rows) -> bool:
    return _share_apart(evaluate(one, further), evaluate(other, further)) > RIVAL_SHARE


def _share_apart(a: Array, b: Array) -> float:
    """The share of the points at which two formulas disagree. Where neither has a value, they agree."""
    with np.errstate(all="ignore"):
        apart = ~(np.abs(a - b) <= DISAGREEMENT * (np.abs(a) + 0.1))
    return float(np.mean(apart & (np.isfinite(a) | np.isfinite(b))))
