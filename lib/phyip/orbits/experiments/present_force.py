"""The force at the latest position, which is the one that a forecast needs, and what positions alone say about it."""

import numpy as np
from numpy.typing import ArrayLike

from phyip.arrays import Array, to_numpy
from phyip.orbits.experiments.task import WARM_UP
from phyip.orbits.system.kepler import G, gravity
from phyip.orbits.system.populations import STEP, Orbits


def present_force(orbits: Orbits) -> Array:
    """A target like `force`, one step earlier: at each position seen, and not at the next."""
    return orbits.acceleration[:, WARM_UP:-1] / G


def implied_force(position: ArrayLike, forecast: ArrayLike, step: float = STEP) -> Array:
    """The force that a forecast of each next position states by its second difference. At the first time it is NaN."""
    now = to_numpy(position).astype(float)
    before = np.pad(now[:, :-1], [(0, 0), (1, 0), (0, 0)], constant_values=np.nan)
    return np.asarray((to_numpy(forecast) - 2 * now + before) / (G * step**2))


def star_mass(position: ArrayLike, step: float = STEP) -> Array:
    """Each Newtonian orbit's star mass, from its positions alone.

    By Numerov's formula, a second difference is the mean of three accelerations with weights 1, 10 and 1. The median
    over time passes over a close approach, where that is least exact.
    """
    x = to_numpy(position).astype(float)
    pull = gravity(x, G) * step**2
    expected = (pull[:, :-2] + 10 * pull[:, 1:-1] + pull[:, 2:]) / 12
    return np.median((np.diff(x, 2, 1) * expected).sum(-1) / (expected**2).sum(-1), 1)
