"""Masked arrays: a sample that is masked anywhere has a weight of 0."""

from typing import Any

import numpy as np

from phyip.arrays import Array, spread, to_numpy, unmasked


def visible_weights(weights: Any) -> Array:
    """The weights as an array, with 0 for each masked one."""
    visible = unmasked(weights)
    return to_numpy(weights) if visible is None else np.where(visible, to_numpy(weights), 0)


def without_masked(weights: Array, samples: tuple[int, ...], *arrays: Any) -> Array:
    """A weight for every sample, with 0 where one of `arrays`, of shape (*samples, ...), has a masked entry."""
    weights = spread(weights, samples)
    for visible in map(unmasked, arrays):
        if visible is not None:
            weights = np.where(visible.reshape(*samples, -1).all(-1), weights, 0)
    return weights
