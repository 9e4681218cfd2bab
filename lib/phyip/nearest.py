"""Which of several laws a model's output sits on, if any. `examine` and `audit` both name a law by this rule.

The nearest law is not yet the model's. It is named only if the output lies at that law, and not on the way to another.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from phyip.arrays import Array, quantile
from phyip.estimate import Estimate, at_least, median_of, percent

BETWEEN = 0.1  # the largest share of the way to another law at which a law is still named
REMEDY = "Give states on which they differ more."


class Nearest(NamedTuple):
    """Where an output lies among the laws.

    Attributes:
        law: The nearest.
        ways: The share of the way from it to each other law.
        objections: Against naming it. Each is an answer, "no" or "unclear", and its reason.
    """

    law: str
    ways: dict[str, Estimate]
    objections: list[tuple[str, str]]


def lengths(rows: Array) -> Array:
    """The Euclidean length of each row."""
    return np.asarray(np.sqrt(np.einsum("rc,rc->r", rows, rows)))


def way_to(miss: Array, gap: Array) -> Array:
    """For each row, the share of `gap` that `miss` covers."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.einsum("rc,rc->r", miss, gap) / np.einsum("rc,rc->r", gap, gap))


def compare_laws(
    output: Array,
    laws: Mapping[str, Array],
    slack: Mapping[str, Array],
    *,
    between: float = BETWEEN,
    coverage: float = 0.9,
    median: Callable[[Array], Estimate] = median_of,
    decisive: float = 0.5,
) -> Nearest:
    """Place an output among the laws.

    Args:
        output: Of shape (states, components), divided by a scale that suits all the laws.
        laws: Their values, likewise.
        slack: For each law and state, the distance from it that rounding or noise could explain.
        between: The largest share of the way to another law that raises no objection. The output's scatter counts
            toward it, because a poor model is biased toward the smoother law.
        coverage: If surely fewer than this share of the states side with the nearest law, the answer is no.
        median: The median of a value for each state, passing over NaN. The default takes the states as independent.
        decisive: The share of the states, those on which two laws differ most, that places the output between them.
    """
    distance = {name: lengths(output - law) for name, law in laws.items()}
    defined = np.isfinite(sum(distance.values()))
    nearest = min(laws, key=lambda name: np.minimum(distance[name][defined], 10.0).sum())
    miss = output - laws[nearest]
    found = Nearest(nearest, {}, [])
    for rival in [name for name in laws if name != nearest]:
        gap = laws[rival] - laws[nearest]
        width = lengths(gap)
        differ = (width > slack[nearest]) & np.isfinite(width + distance[nearest])
        telling = differ & (width >= quantile(width, 1 - decisive, differ))
        ways = way_to(miss, gap)
        way = found.ways[rival] = median(np.where(telling, ways, np.nan))
        if telling.sum() < 6:
            found.objections.append(("unclear", f"Too few of these states tell {nearest} from {rival}. {REMEDY}"))
            continue
        # How far the rest of the miss could move that share, if it all pointed one way.
        scatter = float(np.median(way_to(abs(miss - way.value * gap), abs(gap))[telling]))
        if objection := _off_the_law(way, scatter, between, nearest, rival):
            found.objections.append(objection)
            continue
        # A model may obey one law here and the other there.
        clear = differ & (width > 8 * quantile(distance[nearest], 0.5))
        strays = int((ways[clear] > 0.5).sum())
        if strays > 0.02 * clear.sum():
            answer = "no" if at_least(strays, int(clear.sum())) > 1 - coverage else "unclear"
            reason = f"The model is nearer to {rival} on {strays} states. Examine those as their own set."
            found.objections.append((answer, reason))
    return found


def _off_the_law(way: Estimate, scatter: float, between: float, nearest: str, rival: str) -> tuple[str, str] | None:
    """An objection, unless the share of the way to the rival is surely small."""
    if max(way.low, -way.high) - scatter > between:
        place = f"{percent(way.value)} of the way from {nearest} to {rival}"
        place = place if way.value > 0 else f"beyond {nearest}, by {percent(-way.value)} of the way from {rival}"
        return "no", f"The model obeys none of these laws: it lies {place}. `phyip.checks.Fit` can say where."
    if scatter > 2 * between:
        return "unclear", f"The model's own error is too large to tell {nearest} from {rival}. {REMEDY}"
    if max(way.high, -way.low) + scatter / 2 > between:
        return (
            "unclear",
            f"The model may lie between {nearest} and {rival}, at {percent(way.value)} of the way. {REMEDY}",
        )
    return None
