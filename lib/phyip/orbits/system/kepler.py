"""Exact Kepler motion, in astronomical units, years and solar masses."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from phyip.arrays import Array
from phyip.errors import InputError

G = 4 * np.pi**2


@dataclass(frozen=True)
class Elements:
    """Anticlockwise orbits in a plane, about a star fixed at the origin.

    The fields broadcast against each other. For systems of several planets, which do not pull on
    each other, give `gm` the shape (systems, 1) and the rest (systems, planets).

    Attributes:
        gm: The gravitational constant times the star's mass, in AU³/yr².
        size: The semi-major axis, in AU.
        eccentricity: At least 0 and below 1.
        periapsis: The direction of closest approach, in radians.
        phase: The mean anomaly at time 0, in radians.
    """

    gm: ArrayLike
    size: ArrayLike
    eccentricity: ArrayLike
    periapsis: ArrayLike = 0.0
    phase: ArrayLike = 0.0

    def __post_init__(self) -> None:
        gm, size, eccentricity, *_ = fields = self.arrays()
        if not (np.isfinite(fields).all() and (gm > 0).all() and (size > 0).all()):
            raise InputError("Orbital elements must be finite, with gm and size above 0.")
        if not ((eccentricity >= 0) & (eccentricity < 1)).all():
            raise InputError("Only bound orbits are generated: give an eccentricity of at least 0 and below 1.")

    def arrays(self) -> tuple[Array, ...]:
        """The five fields, broadcast to one shape."""
        fields = (self.gm, self.size, self.eccentricity, self.periapsis, self.phase)
        return tuple(np.broadcast_arrays(*(np.asarray(field, dtype=float) for field in fields)))


def eccentric_anomaly(mean_anomaly: Array, eccentricity: Array) -> Array:
    """Solve Kepler's equation, M = E - e sin E, by Newton's method."""
    mean = np.mod(mean_anomaly, 2 * np.pi)
    # The equation's inflection is at π, so from there the iterates approach the root from one side for any e < 1.
    anomaly = np.full_like(mean, np.pi)
    for _ in range(60):
        residual = anomaly - eccentricity * np.sin(anomaly) - mean
        anomaly = anomaly - residual / (1 - eccentricity * np.cos(anomaly))
        if np.abs(residual).max(initial=0) < 1e-12:
            break
    return anomaly


def propagate(elements: Elements, times: ArrayLike) -> tuple[Array, Array]:
    """Positions and velocities, each of shape (the elements' shape..., len(times), 2)."""
    gm, size, eccentricity, periapsis, phase = (field[..., None] for field in elements.arrays())
    mean_motion = np.sqrt(gm / size**3)
    anomaly = eccentric_anomaly(phase + mean_motion * np.asarray(times), eccentricity)
    cos, sin, squash = np.cos(anomaly), np.sin(anomaly), np.sqrt(1 - eccentricity**2)
    major_axis = size * np.exp(1j * periapsis)
    position = major_axis * (cos - eccentricity + 1j * squash * sin)
    velocity = major_axis * (-sin + 1j * squash * cos) * mean_motion / (1 - eccentricity * cos)
    return np.stack([position.real, position.imag], -1), np.stack([velocity.real, velocity.imag], -1)


def gravity(position: Array, gm: ArrayLike, exponent: float = -2.0) -> Array:
    """The acceleration toward the origin, of size gm * r**exponent. `gm` broadcasts against r."""
    radius = np.linalg.norm(position, axis=-1)
    return -(np.asarray(gm) * radius ** (exponent - 1))[..., None] * position
