"""Whether a formula that fits is a law: by its constants, its residuals, the edge of the data, and its rivals."""

import math
from typing import Literal, TypeAlias

import numpy as np
from scipy.special import chdtrc, fdtrc
from scipy.stats import rankdata

from phyip.arrays import Array
from phyip.symbolic.fitting import RESOLUTION, Data, Fit, Rows, description_length, evaluate, linearise, pareto_front
from phyip.symbolic.formula import Formula, is_constant, leading, numbers_of, slots, used_variables
from phyip.symbolic.outliers import ROUNDING
from phyip.symbolic.residuals import SIGNIFICANCE, has_pattern, has_streaks
from phyip.symbolic.search import Pool, Problem
from phyip.symbolic.snapping import pinned, snapped
from phyip.symbolic.solution import Solution

Status: TypeAlias = Literal["law", "approximation", "none"]

GAIN_OF_A_SYMBOL = 0.04
"""In an approximation, each symbol must add this share to the number of digits that are right."""
INDEPENDENT_ROWS = 20
"""About how many rows of noise a smooth misfit is worth, however many rows show it."""
UNEXPLAINED = 0.05
"""The share of the variance that a law may leave to noise, unless error bars vouch for more."""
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
"""On what share of the points beyond the data a rival, or a bent formula, must differ by `DISAGREEMENT`."""
BEND = 1 / 8
"""The multiple of w² that `bent` adds. It is what lies between exp(w) and (1 + w/4)⁴."""
USUAL_EXPONENTS = (0, 0.5, 1, 2, 3, 4)
RIVALLED = "{} fits about as well, and parts from it beyond the data. A wider range or less noise would tell."


def judge(solution: Solution, positions: Array, *, exact: bool = False) -> tuple[Fit, Status, str]:
    """The formula to give, `"law"` or `"approximation"`, and the sentence that says why.

    Args:
        positions: Where each of the solution's rows stands in the user's table.
        exact: Whether the target is known to have no noise.
    """
    pool, chosen = solution.pool, solution.chosen
    streaks = chosen.error > ROUNDING and has_streaks(chosen, pool, positions[solution.kept])
    if streaks:
        doubt = (
            "Its residuals follow a pattern down the table, so it misses something or the rows share their noise. Then "
            "`r2` and the intervals are too hopeful, and `score` on another run would tell."
        )
    elif has_pattern(chosen, pool):
        doubt = "Its residuals follow a pattern, so it misses something that is not noise."
    elif chosen.is_too_flexible:
        doubt = "A formula that fits to within the noise needs so many constants that it could follow any smooth curve."
    elif exact and chosen.error > ROUNDING:
        doubt = "The target has no noise, and it misses the rows by more than rounding."
    elif doubt := _doubt_from_table(solution) or _doubt_from_origin(solution):
        return chosen, "approximation", doubt
    else:
        return chosen, *_judge_form(solution.problem, pool, chosen)
    return _plainest(solution), "approximation", doubt


def _plainest(solution: Solution) -> Fit:
    """The approximation that gets the most digits right for its length.

    Misfit, unlike noise, shrinks with every term that is added, so the description length would never stop adding.
    """
    pool, chosen = solution.pool, solution.chosen
    shorter = [fit for fit in pareto_front(pool.ranked()) if fit.complexity < chosen.complexity]
    fits = [fit for fit in (*shorter, chosen) if not is_constant(fit.formula) and fit.error < pool.spread]
    few = pool.on(slice(INDEPENDENT_ROWS))
    for fit in list(fits):
        rough = few.fit_constants(fit.formula)
        rough = rough and few.fit_constants(snapped(rough, few))
        rough = rough and pinned(rough, few, solution.whole.scaling)
        rough = rough and pool.fit_constants(rough.formula, rough.pinned)
        if rough and rough.error < pool.spread and pool.allowed(rough.formula) and not is_constant(rough.formula):
            fits.append(rough)

    def merit(fit: Fit) -> float:
        return math.log(math.log(pool.spread / fit.error)) - GAIN_OF_A_SYMBOL * (fit.complexity - len(fit.pinned))

    return max(fits, key=merit, default=chosen)


def _doubt_from_table(solution: Solution) -> str:
    """What the rows leave open whatever the form: their outliers and their scatter."""
    pool, chosen, task = solution.pool, solution.chosen, solution.whole.task
    value = evaluate(chosen.formula, solution.whole.rows)
    axes = np.vstack([task.points[used_variables(chosen.formula)], value])
    inner = axes[:, ~solution.outliers]
    beyond = ((axes < inner.min(axis=1, keepdims=True)) | (axes > inner.max(axis=1, keepdims=True))).any(axis=0)
    if solution.outliers.any() and beyond[solution.outliers].all():
        return (
            "It misses only at the very edge of the data, where either a row is wrong or the formula ends. Check the "
            "outliers, or measure there again."
        )
    residuals = (task.target - value)[~solution.outliers]
    if task.errors is not None:
        chi_square = float(np.sum((residuals / task.errors[~solution.outliers]) ** 2))
        degrees = len(residuals) - len(chosen.free)
        if not chdtrc(degrees, chi_square) > SIGNIFICANCE:
            return (
                f"It misses the rows by {math.sqrt(chi_square / degrees):.2g} times their error bars, so either it "
                "lacks something or the bars are too short."
            )
        return ""
    share = np.max([np.mean(residuals**2) / task.target[~solution.outliers].var(), (chosen.error / pool.spread) ** 2])
    if not share <= UNEXPLAINED:
        return (
            f"It leaves {np.fmin(share, 1):.0%} of the variance unexplained, which could be noise or something that it "
            "lacks. Error bars, given as `errors`, would tell which."
        )
    return ""


def _doubt_from_origin(solution: Solution) -> str:
    """A formula in x - x₀ may be only the first terms of a series for some power of x."""
    if solution.unshifted is None:
        return ""
    plain = solution.unshifted.whole.on(solution.kept)
    formulas = solution.unshifted.pool.leaders()
    pool, _ = plain.choose([formula for formula in formulas if len(formula) == 1 and not formula[0].factors])
    further = _wider_rows(pool.rows, np.random.default_rng(plain.task.seed))
    rows = solution.whole.scaling.rows(further.points * np.array(plain.scaling.variables)[:, None])
    values = evaluate(solution.chosen.formula, rows)
    for rival in pool.ranked():
        close = description_length(rival, len(pool)) < solution.length + RIVAL_MARGIN
        if close and _share_apart(values, evaluate(rival.formula, further), pool.target) > RIVAL_SHARE:
            return RIVALLED.format(plain.quote(rival))
    return ""


def _judge_form(problem: Problem, pool: Pool, chosen: Fit) -> tuple[Status, str]:
    """Whether the data single out this form, given that it fits to within the noise."""
    if _is_undetermined(chosen, pool):
        return "approximation", "The data do not determine all of its constants."
    if _has_too_few_settings(chosen, pool.rows):
        return "approximation", "Its variables take so few different values that many formulas pass through them."
    further = _wider_rows(pool.rows, np.random.default_rng(problem.task.seed))
    if chosen.error <= RESOLUTION:
        return _rivalled(problem, pool, chosen, further) or ("law", "It gives every row to within rounding.")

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
            "it beyond the data. A wider range or less noise would tell."
        )

    _, other = problem.on(~edge).solve(None)
    passed = "Its residuals look like noise, it holds at the edge of the data, and a second search"
    if not _differ(refit.formula, other.formula, pool, further):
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
        if _is_close(rival, chosen, pool) and _differ(chosen.formula, rival.formula, pool, further):
            return "approximation", RIVALLED.format(problem.quote(rival))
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
    # As far as the noise would hide, up to the w²/2 that lies between exp(w) and 1 + w.
    times = np.sqrt(2 * RIVAL_MARGIN / signals).clip(max=0.5 / BEND)
    hidden = (straight + times[:, None] * (values - straight))[times > 1]
    return any(_share_apart(straight, each, pool.target) > BENT_SHARE for each in hidden)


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
    # Beside two terms or more, a constant is an offset, and they are no corrections to it.
    parts = tuple(term for term in fit.formula if len(fit.formula) < 3 or not is_constant((term,)))
    terms = np.array([evaluate((term,), rows) for term in parts])
    # Terms that cancel do not make each other large corrections, so their sizes stand in for f.
    size = np.copysign(np.abs(terms).sum(axis=0), terms[leading(parts)])
    return value, slopes, BEND * (constants[:, None] * slopes) ** 2 / size


def _wider_rows(rows: Rows, rng: np.random.Generator, count: int = 400) -> Rows:
    """Points from ranges twice as wide, in the logarithm for a positive variable. A switch keeps its two values.

    Over a narrow range every power is a straight line, so a positive variable's range counts as at least a factor of 2.
    """
    columns = []
    for column in rows.points:
        if len(levels := np.unique(column)) <= 2:
            columns.append(rng.choice(levels, count))
            continue
        shares = rng.uniform(-0.5, 1.5, count)
        if column.min() > 0:
            logs = np.log(column)
            columns.append(np.exp((logs.min() + logs.max()) / 2 + max(np.ptp(logs), math.log(2)) * (shares - 0.5)))
        else:
            drawn = column.min() + np.ptp(column) * shares
            columns.append(np.abs(drawn) if column.min() == 0 else drawn)
    return Rows(np.array(columns))


def _differ(one: Formula, other: Formula, data: Data, further: Rows) -> bool:
    return _share_apart(evaluate(one, further), evaluate(other, further), data.target) > RIVAL_SHARE


def _share_apart(one: Array, other: Array, target: Array) -> float:
    """The share of the points at which two formulas disagree. Where neither has a value, they agree."""
    # Under a large offset, what counts is how the target varies.
    size = np.minimum(np.abs(one) + 0.1, np.abs(one - target.mean()) + 2 * target.std())
    close = np.abs(one - other) <= DISAGREEMENT * size
    return float(np.mean(~close & (np.isfinite(one) | np.isfinite(other))))
