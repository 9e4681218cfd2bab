"""Fine-tuning a copy of any model, and measuring what that changed. It knows no physics."""

from phyip.adaptation.adapted import Adapted
from phyip.adaptation.drift import Drift, compare
from phyip.adaptation.extrapolation import InductiveBias, inductive_bias
from phyip.adaptation.protection import Protection
from phyip.adaptation.removal import removing
from phyip.adaptation.tuning import METHODS, adapt
from phyip.adaptation.weights import weight_change

__all__ = [
    "METHODS",
    "Adapted",
    "Drift",
    "InductiveBias",
    "Protection",
    "adapt",
    "compare",
    "inductive_bias",
    "removing",
    "weight_change",
]
