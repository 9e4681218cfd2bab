"""Planets that are knocked onto a new orbit around the star of `ONE_STAR`."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.integrate import solve_ivp

from phyip.arrays import Array
from phyip.orbits.simulation import G, Orbits, gravity
from phyip.orbits.small import ONE_STAR_STEP

WATCHED = 2  # steps after a kick that a forecaster is shown, so that it has three positions of the new orbit


def kicked(orbits: Orbits, kick: ArrayLike, steps: int) -> Array:
    """The orbits' positions, and `steps` more after a kick at the last: shape (trajectories, times + steps, 2).

    `kick` changes each velocity along the motion and to its left, as shares of the speed. Its shape is (2,) or
    (trajectories, 2).
    """
    velocity = orbits.velocity[:, -1]
    along, left = np.moveaxis(np.asarray(kick)[..., None], -2, 0)
    leftward = velocity[:, ::-1] * [-1, 1]
    start = np.stack([orbits.position[:, -1], velocity + along * velocity + left * leftward])

    def rate(time: float, state: Array) -> Array:
        position, velocity = state.reshape(start.shape)
        return np.stack([velocity, gravity(position, G)]).ravel()

    times = ONE_STAR_STEP * np.arange(1, steps + 1)
    flown = solve_ivp(rate, (0, times[-1]), start.ravel(), "DOP853", times, rtol=1e-10, atol=1e-10)
    after = flown.y.reshape(*start.shape, steps)[0].swapaxes(1, 2)
    return np.concatenate([orbits.position, after], axis=1)
