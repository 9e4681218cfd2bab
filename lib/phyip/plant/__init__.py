"""The reciprocity plant, a small world model of it, and a protocol that scores any such model."""

from phyip.plant.dynamics import Plant
from phyip.plant.protocol import evaluate
from phyip.plant.training import Recipe, train

__all__ = ["Plant", "Recipe", "evaluate", "train"]
