"""PaCMAP pictures of a block before and after fine-tuning, and a number for what they show."""

import logging
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from phyip.arrays import Array
from phyip.orbits.models import backbones
from phyip.orbits.observer import MAPPED_ORBITS, experiment
from phyip.orbits.task import Data, force
from phyip.runs.settings import Settings
from phyip.runs.store.cache import stored

NEIGHBOURS = 10


def read_from_neighbours(points: Array, values: Array) -> Array:
    """Each value as the mean of its ten nearest points from other trajectories, which run along axis 0."""
    flat, owner = points.reshape(-1, 2), np.repeat(np.arange(len(points)), points.shape[1])
    distances = np.where(owner[:, None] == owner, np.inf, cdist(flat, flat))
    return values.ravel()[np.argpartition(distances, NEIGHBOURS)[:, :NEIGHBOURS]].mean(1).reshape(values.shape)


@stored
def maps(settings: Settings, encoding: str) -> dict[str, Any]:
    """The true `log_force`, and for `before` and `after` each backbone's `points` and what they `read`."""
    import pacmap  # slow to import, and needed only here

    logging.getLogger("pacmap").setLevel(logging.ERROR)  # it warns that a seed is set
    truth = np.log10(np.linalg.norm(force(Data.draw(settings).test[:MAPPED_ORBITS]), axis=-1))
    steps = settings.pick(smoke=(5, 5, 5), laptop=(100, 100, 250))
    found: dict[str, Any] = {"log_force": truth, "before": [], "after": []}
    for backbone in backbones.seeds(settings, encoding):
        for when, features in experiment(settings, encoding, backbone)["activations"].items():
            projection = pacmap.PaCMAP(n_components=2, num_iters=steps, random_state=settings.seed)
            points = projection.fit_transform(features.reshape(truth.size, -1)).reshape(*truth.shape, 2)
            found[when].append({"points": points, "read": read_from_neighbours(points, truth)})
    return found
