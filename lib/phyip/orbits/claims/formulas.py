"""Paper 1's claim on the formulas that are fitted to a predicted force (chapter 6)."""

from functools import partial

import numpy as np

from phyip.estimate import Estimate
from phyip.orbits.claims.parts import gated
from phyip.runs.claims import Condition, FirstReading
from phyip.runs.results import Results


def _inverse_squares(method: str, formulas: Results) -> Estimate:
    """The share of backbones most of whose searches found a 1/r² term. One backbone's searches are not independent."""
    backbones = formulas.where(method=method).groups("backbone").values()
    votes = sum(int(np.mean(searches.values("inverse_square")) > 0.5) for searches in backbones)
    return Estimate.share(votes, len(backbones))


O13 = gated(
    "O13",
    "A formula fitted to the probe has a 1/r² term, and one fitted to the fine-tuned model has none",
    "0.1/r² plus a residual",
    Condition(
        "share of probe formulas with a 1/r² term",
        ">",
        0.5,
        "Over {:.0%} of the probe's formulas have a 1/r² term.",
        partial(_inverse_squares, "probe"),
    ),
    Condition(
        "share of fine-tuned formulas with a 1/r² term",
        "<",
        0.5,
        "Under {:.0%} of the fine-tuned model's formulas have a 1/r² term.",
        partial(_inverse_squares, "full"),
    ),
    first=FirstReading(
        "The formulas were fitted on orbits from all 50 test sets. It is shown with one search for each model.",
        "On all 50 sets the models fail the competence check.",
    ),
)
