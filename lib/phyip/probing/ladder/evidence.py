"""One rung of the ladder: a question, its answer, and the figure behind it."""

from dataclasses import dataclass

import numpy as np

from phyip.arrays import Array
from phyip.estimate import Estimate
from phyip.probing.features.sources import LEAST_ERROR

QUESTIONS = ("decodable", "beyond_controls", "specific", "used", "obeyed")
NO_FIGURE = Estimate(np.nan, np.nan, np.nan)


@dataclass(frozen=True)
class Rung:
    """An answer of `yes`, `no`, `unclear` or `not asked`.

    Attributes:
        reason: A sentence that gives the figure.
        measure: What `figure` is.
        threshold: The figure that parts yes from no, if one does.
        against: The control, rival or reference that came closest.
    """

    answer: str
    reason: str
    measure: str = ""
    figure: Estimate = NO_FIGURE
    threshold: float = np.nan
    layer: str = ""
    against: str = ""


def error_of(r2: Array) -> Array:
    """1 - R², no lower than rounding and no higher than a constant's."""
    return np.clip(1 - r2, LEAST_ERROR, 1)


def above(figure: Estimate, threshold: float) -> str:
    """Whether the whole interval lies above the threshold, below it, or across it."""
    return "yes" if figure.low > threshold else "no" if figure.high < threshold else "unclear"


def times(ratio: Estimate) -> str:
    """A ratio and its interval, with no more digits than they deserve."""
    return f"{ratio:,.0f}" if ratio.value >= 20 else f"{ratio:.2g}" if ratio.value < 0.5 else f"{ratio:.1f}"
