"""How well the pretrained models forecast."""

from typing import Any

import torch

from phyip.orbits.experiments.task import draw, seen
from phyip.orbits.models import backbones
from phyip.orbits.models.transformer import OrbitTransformer
from phyip.orbits.system.populations import BROAD, Orbits
from phyip.probing.scores import Scores, estimate, score
from phyip.runs.settings import Settings
from phyip.runs.store.cache import stored


@torch.no_grad()
def one_step(model: OrbitTransformer, orbits: Orbits) -> Scores:
    """The scores of every forecast from the second position on, where constant velocity is defined too."""
    forecast = model.forecast(seen(orbits).to(model.pos_emb.weight.device))
    return score(forecast[:, 1:], orbits.position[:, 2:], vector=True)


@stored
def forecast_quality(settings: Settings, encoding: str, backbone: int) -> dict[str, Any]:
    """On fresh broad orbits: the mean squared error in AU², how many times larger each baseline's is, and the log."""
    model, log = backbones.with_log(settings, encoding, backbone)
    orbits = draw(BROAD, settings.pick(smoke=50, laptop=1500), "test", settings.seed, 1)
    before, now, following = orbits.position[:, :-2], orbits.position[:, 1:-1], orbits.position[:, 2:]
    error = one_step(model, orbits).samples["rmse"] ** 2
    baselines = {"persistence": now, "constant velocity": 2 * now - before}
    gains = {
        name: estimate(score(guess, following, vector=True).samples["rmse"] ** 2 / error)
        for name, guess in baselines.items()
    }
    return {"mse": estimate(error), **gains, "log": log}
