"""The claim about formulas."""

import numpy as np

from phyip.estimate import Estimate
from phyip.runs.results import Results

_WORDS = {
    "probe": "probe",
    "full": "fine-tuned",
    "untrained": "untrained-model",
    "searched_probe": "grid-searched-probe",
}


def inverse_squares(formulas: Results) -> dict[str, Estimate]:
    """O13. The searches of one backbone are not independent, so each tokenised backbone casts one vote."""
    shares = {}
    for method, word in _WORDS.items():
        backbones = formulas.where(encoding="tokens", method=method).groups("backbone").values()
        votes = sum(int(np.mean(searches.values("inverse_square")) > 0.5) for searches in backbones)
        shares[f"share of {word} formulas with a 1/r² term"] = Estimate.share(votes, len(backbones))
    return shares
