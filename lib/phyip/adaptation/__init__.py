"""Fine-tuning a copy of any model, and measuring what that changed. It knows no physics."""

from typing import TYPE_CHECKING

from phyip.exports import lazily

if TYPE_CHECKING:
    from phyip.adaptation.directions import Protection, removing
    from phyip.adaptation.drift import Drift, compare
    from phyip.adaptation.extrapolation import InductiveBias, inductive_bias
    from phyip.adaptation.measures import weight_change
    from phyip.adaptation.tuning import METHODS, Adapted, adapt

__all__, __getattr__, __dir__ = lazily(__name__)
