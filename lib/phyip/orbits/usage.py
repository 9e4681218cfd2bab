"""Does the forecast need the directions that the probe reads?"""

from functools import partial

import numpy as np
import pandas as pd
from scipy.linalg import orth

from phyip.adaptation import removing
from phyip.orbits.experiments.forecasts import one_step
from phyip.orbits.models import backbones
from phyip.orbits.readers import blocks, choose_probe, remembering
from phyip.orbits.task import Data, force
from phyip.runs.settings import Settings
from phyip.runs.store.cache import stored


@stored
def experiment(settings: Settings, encoding: str, backbone: int) -> pd.DataFrame:
    """Remove planes from the probed block. Each row has the `damage`, MSE after over before, and the `variance` share.

    `weights` is the plane of the probe's weights, and `pattern` the plane in which the activations co-vary
    with the force. Each is set against the same plane for random quantities that the block holds, and
    `uniform` planes are added for comparison.
    """
    model, data = backbones.pretrained(encoding, backbone, settings), Data.draw(settings)
    extract = remembering(partial(blocks, model))
    reader = choose_probe(extract, data.train, data.validation)
    features = extract(data.train)[reader.layer].reshape(-1, model.architecture.width)
    centre = features.mean(0)
    covariance = np.cov(features.T)
    noise = np.random.default_rng(settings.seed).normal(size=(settings.pick(smoke=2, laptop=10), 2, len(centre)))
    planes = [
        ("weights", False, reader.probe.weight),
        ("pattern", False, force(data.train).reshape(-1, 2).T @ (features - centre)),
    ]
    variances, axes = np.linalg.eigh(covariance + np.eye(len(centre)) / len(features))
    for kind, power in (("weights", -0.5), ("uniform", 0), ("pattern", 0.5)):
        planes += [(kind, True, draw * variances**power @ axes.T) for draw in noise]
    orbits = data.test[:100]
    intact, rows = one_step(model, orbits)["rmse"].value, []
    for kind, random, plane in planes:
        with removing(model, reader.layer, plane, centre=centre):
            damage = (one_step(model, orbits)["rmse"].value / intact) ** 2
        basis = orth(plane.T)
        rows.append((kind, random, damage, np.trace(basis.T @ covariance @ basis) / np.trace(covariance)))
    return pd.DataFrame(rows, columns=["plane", "random", "damage", "variance"])
