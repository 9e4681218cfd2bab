"""Orbits in worlds whose gravity falls off with another power of the distance."""

import numpy as np

from phyip.arrays import Array
from phyip.errors import InputError
from phyip.orbits.system.kepler import Elements, gravity, propagate

SUBSTEPS = 24


def potential(radius: Array, gm: Array, exponent: float) -> Array:
    """The potential energy per unit mass under an attraction of size gm * r**exponent."""
    return gm * radius ** (exponent + 1) / (exponent + 1)


def integrate(elements: Elements, exponent: float, step: float, length: int) -> tuple[Array, Array]:
    """Positions and velocities at `length` times `step` apart, by the classical Runge-Kutta method.

    Each orbit starts where its Kepler ellipse does and turns at the same two radii, a(1 - e) and
    a(1 + e), so every world covers the same distances.
    """
    if not -3 < exponent < -1:
        raise InputError(f"The force exponent must lie strictly between -3 and -1, not {exponent}.")
    gm = elements.arrays()[0]

    def rate(state: Array) -> Array:
        return np.stack([state[1], gravity(state[0], gm, exponent)])

    states, h = [_start(elements, exponent)], step / SUBSTEPS
    for _ in range(length - 1):
        state = states[-1]
        for _ in range(SUBSTEPS):
            k1 = rate(state)
            k2 = rate(state + h / 2 * k1)
            k3 = rate(state + h / 2 * k2)
            state = state + h / 6 * (k1 + 2 * k2 + 2 * k3 + rate(state + h * k3))
        states.append(state)
    position, velocity = np.stack(states, axis=-2)
    return position, velocity


def _start(elements: Elements, exponent: float) -> Array:
    gm, size, eccentricity, *_ = elements.arrays()
    position, kepler_velocity = (array[..., 0, :] for array in propagate(elements, [0.0]))
    radius = np.linalg.norm(position, axis=-1)
    # The floor keeps a circle's 0/0 away.
    inner, outer = size * (1 - np.maximum(eccentricity, 1e-6)), size * (1 + np.maximum(eccentricity, 1e-6))
    momentum_squared = 2 * (potential(outer, gm, exponent) - potential(inner, gm, exponent)) / (inner**-2 - outer**-2)
    energy = potential(inner, gm, exponent) + momentum_squared / (2 * inner**2)
    radial_squared = 2 * (energy - potential(radius, gm, exponent)) - momentum_squared / radius**2
    radial = np.sign((position * kepler_velocity).sum(-1)) * np.sqrt(np.maximum(radial_squared, 0))
    outward = position / radius[..., None]
    along = outward[..., ::-1] * [-1, 1]
    return np.stack([position, radial[..., None] * outward + (np.sqrt(momentum_squared) / radius)[..., None] * along])
