"""PaCMAP pictures of a block's activations, and a number for what they show."""

import logging

import numpy as np
from scipy.spatial.distance import cdist

from phyip.arrays import Array
from phyip.runs.settings import Settings

NEIGHBOURS = 10
MAPPED_ORBITS = 100


def pacmap_points(activations: Array, settings: Settings) -> Array:
    """Two coordinates for each sample of `activations`, which have the shape (trajectories, times, width)."""
    import pacmap  # slow to import, and needed only here

    logging.getLogger("pacmap").setLevel(logging.ERROR)  # it warns that a seed is set
    steps = settings.pick(smoke=(5, 5, 5), laptop=(100, 100, 250))
    projection = pacmap.PaCMAP(n_components=2, num_iters=steps, random_state=settings.seed)
    return projection.fit_transform(activations.reshape(-1, activations.shape[-1])).reshape(*activations.shape[:2], 2)


def read_from_neighbours(points: Array, values: Array) -> Array:
    """Each value as the mean of its ten nearest points from other trajectories, which run along axis 0."""
    flat, owner = points.reshape(-1, 2), np.repeat(np.arange(len(points)), points.shape[1])
    distances = np.where(owner[:, None] == owner, np.inf, cdist(flat, flat))
    return values.ravel()[np.argpartition(distances, NEIGHBOURS)[:, :NEIGHBOURS]].mean(1).reshape(values.shape)
