"""How well a model forecasts."""

import torch

from phyip.orbits.experiments.task import seen
from phyip.orbits.models.transformer import OrbitTransformer
from phyip.orbits.system.populations import Orbits
from phyip.probing import Scores, score


@torch.no_grad()
def one_step(model: OrbitTransformer, orbits: Orbits) -> Scores:
    """The scores of every forecast from the second position on, where constant velocity is defined too."""
    forecast = model.forecast(seen(orbits).to(model.pos_emb.weight.device))
    return score(forecast[:, 1:], orbits.position[:, 2:], vector=True)
