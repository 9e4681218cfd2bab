"""Simulated orbits, in astronomical units, years and solar masses, and the populations that they are drawn from.

Under Newton's law the motion is Kepler's exact solution. Under any other power of the distance it is integrated.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, betaincinv

from phyip.arrays import Array, to_numpy
from phyip.errors import InputError

G = 4 * np.pi**2
STEP = 0.04  # years between two positions
SHORT_STEP, LONG_STEP = 0.0189, 0.486  # years: the two steps that Vafa et al. pretrain with
CONTEXT = 24  # positions that a model sees
WARM_UP = 2  # a trajectory shows its star's mass only from the third position on
ECCENTRICITY_SHAPE = (0.867, 3.03)  # Kipping's (2013) Beta fit to exoplanets
EXPONENTS = (-1.5, -2.0, -2.5)  # of the distance, in the force laws of the three worlds
SUBSTEPS = 24  # of the integrator, between two positions

Range = tuple[float, float]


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
        arrays = self.arrays()
        gm, size, eccentricity, *_ = arrays
        if not (np.isfinite(arrays).all() and (gm > 0).all() and (size > 0).all()):
            raise InputError("Orbital elements must be finite, with gm and size above 0.")
        if not ((eccentricity >= 0) & (eccentricity < 1)).all():
            raise InputError("Only bound orbits are generated: give an eccentricity of at least 0 and below 1.")

    def arrays(self) -> tuple[Array, ...]:
        """The five fields, broadcast to one shape."""
        values = [np.asarray(getattr(self, field.name), dtype=float) for field in fields(self)]
        return tuple(np.broadcast_arrays(*values))


def gravity(position: Array, gm: ArrayLike, exponent: float = -2.0) -> Array:
    """The acceleration toward the origin, of size gm * r**exponent. `gm` broadcasts against r."""
    radius = np.linalg.norm(position, axis=-1)
    return -(np.asarray(gm) * radius ** (exponent - 1))[..., None] * position


def implied_force(position: ArrayLike, forecast: ArrayLike, step: float = STEP) -> Array:
    """The force that a forecast implies by its second difference, (x̂ₜ₊₁ − 2xₜ + xₜ₋₁) / (G step²).

    Both arrays and the result have the shape (trajectories, times, 2). At the first time it is NaN.
    """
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
    expected = (pull[:, :-2] + 10 * pull[:, 1:-1] + pull[:, 2:]) / 12  # for one solar mass
    masses = (np.diff(x, 2, 1) * expected).sum(-1) / (expected**2).sum(-1)
    return np.median(masses, 1)


def potential(radius: Array, gm: Array, exponent: float) -> Array:
    """The potential energy per unit mass under an attraction of size gm * r**exponent."""
    return gm * radius ** (exponent + 1) / (exponent + 1)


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
    """Positions and velocities on Kepler's ellipses, each of shape (the elements' shape..., len(times), 2)."""
    gm, size, eccentricity, periapsis, phase = (field[..., None] for field in elements.arrays())
    mean_motion = np.sqrt(gm / size**3)
    anomaly = eccentric_anomaly(phase + mean_motion * np.asarray(times), eccentricity)
    cos, sin = np.cos(anomaly), np.sin(anomaly)
    axis_ratio = np.sqrt(1 - eccentricity**2)
    # In the complex plane, a product turns the ellipse to its periapsis.
    major_axis = size * np.exp(1j * periapsis)
    position = major_axis * (cos - eccentricity + 1j * axis_ratio * sin)
    velocity = major_axis * (-sin + 1j * axis_ratio * cos) * mean_motion / (1 - eccentricity * cos)
    return np.stack([position.real, position.imag], -1), np.stack([velocity.real, velocity.imag], -1)


def integrate(elements: Elements, exponent: float, step: float, length: int) -> tuple[Array, Array]:
    """Positions and velocities at `length` times `step` apart, under a force that goes as r**exponent.

    It uses the classical Runge-Kutta method. Each orbit starts where its Kepler ellipse does and turns at the same two
    radii, a(1 - e) and a(1 + e), so every world covers the same distances.
    """
    if not -3 < exponent < -1:
        raise InputError(f"The force exponent must lie strictly between -3 and -1, not {exponent}.")
    gm = elements.arrays()[0]
    h = step / SUBSTEPS

    def rate(state: Array) -> Array:
        position, velocity = state
        return np.stack([velocity, gravity(position, gm, exponent)])

    states = [_initial_state(elements, exponent)]
    for _ in range(length - 1):
        state = states[-1]
        for _ in range(SUBSTEPS):
            k1 = rate(state)
            k2 = rate(state + h / 2 * k1)
            k3 = rate(state + h / 2 * k2)
            k4 = rate(state + h * k3)
            state = state + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        states.append(state)
    position, velocity = np.stack(states, axis=-2)
    return position, velocity


def _initial_state(elements: Elements, exponent: float) -> Array:
    """Kepler's position at time 0, stacked on the velocity that makes the orbit turn at a(1 - e) and a(1 + e)."""
    gm, size, eccentricity, *_ = elements.arrays()
    position, kepler_velocity = (array[..., 0, :] for array in propagate(elements, [0.0]))
    radius = np.linalg.norm(position, axis=-1)

    # The energy is the same at both turning points, which fixes the angular momentum.
    eccentricity = np.maximum(eccentricity, 1e-6)  # a circle would give 0/0
    inner, outer = size * (1 - eccentricity), size * (1 + eccentricity)
    momentum_squared = 2 * (potential(outer, gm, exponent) - potential(inner, gm, exponent)) / (inner**-2 - outer**-2)
    energy = potential(inner, gm, exponent) + momentum_squared / (2 * inner**2)

    radial_squared = 2 * (energy - potential(radius, gm, exponent)) - momentum_squared / radius**2
    radial = np.sign((position * kepler_velocity).sum(-1)) * np.sqrt(np.maximum(radial_squared, 0))
    tangential = np.sqrt(momentum_squared) / radius
    outward = position / radius[..., None]
    along = outward[..., ::-1] * [-1, 1]
    return np.stack([position, radial[..., None] * outward + tangential[..., None] * along])


@dataclass(frozen=True)
class Orbits:
    """Sampled trajectories, one a row.

    Attributes:
        position: In AU, of shape (trajectories, times, 2).
        velocity: In AU/yr, of the same shape.
        acceleration: In AU/yr², of the same shape.
        mass: The star's mass in solar masses, times G in units of its true value. A trajectory
            shows only that product.
        size: The semi-major axis, in AU.
        eccentricity: Of each trajectory.
    """

    position: Array
    velocity: Array
    acceleration: Array
    mass: Array
    size: Array
    eccentricity: Array

    def __len__(self) -> int:
        return len(self.position)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """The trajectories of all `parts`, in order."""
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


@dataclass(frozen=True)
class Population:
    """Ranges of orbital parameters. The defaults are the broad population of pretraining.

    Eccentricity follows a Beta(0.867, 3.03) distribution cut to its range. The rest are uniform.
    `gravity_scale` multiplies G, and `exponent` is the power of r in the force law.
    """

    star_mass: Range = (0.5, 2.0)
    gravity_scale: Range = (1.0, 1.0)
    size: Range = (0.8, 3.0)
    eccentricity: Range = (0.0, 0.5)
    exponent: float = -2.0

    def elements(self, systems: int, *, seed: int | Sequence[int], planets: int = 1) -> Elements:
        """Draw elements of shape (systems, planets). The planets of a system share its star."""
        if systems < 1 or planets < 1:
            raise InputError(f"Ask for at least 1 system and 1 planet, not {systems} and {planets}.")
        rng = np.random.default_rng(seed)
        shape = (systems, planets)
        gm = G * rng.uniform(*self.gravity_scale, (systems, 1)) * rng.uniform(*self.star_mass, (systems, 1))
        # Inverse transform sampling of the truncated Beta distribution.
        low, high = betainc(*ECCENTRICITY_SHAPE, self.eccentricity)
        eccentricity = betaincinv(*ECCENTRICITY_SHAPE, rng.uniform(low, high, shape))
        periapsis, phase = rng.uniform(0, 2 * np.pi, (2, *shape))
        size = rng.uniform(*self.size, shape)
        return Elements(gm, size, eccentricity, periapsis, phase)

    def sample(
        self,
        systems: int,
        *,
        seed: int | Sequence[int],
        planets: int = 1,
        length: int = CONTEXT + 1,
        step: float = STEP,
    ) -> Orbits:
        """Draw `systems * planets` trajectories. The planets of a system are neighbouring rows."""
        systems_by_planets = self.elements(systems, seed=seed, planets=planets).arrays()
        return self.follow(Elements(*(field.ravel() for field in systems_by_planets)), length=length, step=step)

    def follow(self, drawn: Elements, *, length: int = CONTEXT + 1, step: float = STEP) -> Orbits:
        """The trajectories of one row of elements, under this population's force law."""
        gm, size, eccentricity, *_ = drawn.arrays()
        if self.exponent == -2:
            position, velocity = propagate(drawn, step * np.arange(length))
        else:
            position, velocity = integrate(drawn, self.exponent, step, length)
        acceleration = gravity(position, gm[:, None], self.exponent)
        return Orbits(position, velocity, acceleration, gm / G, size, eccentricity)


BROAD = Population()

# Like the paper's fine-tuning data, which is the solar system: one star mass and nearly circular orbits.
NARROW = Population(star_mass=(1.0, 1.0), eccentricity=(0.0, 0.21))


def _bands(name: str, parameter: str, span: Range, count: int, base: Population = BROAD) -> dict[str, Population]:
    """Populations like `base` that cut `span` of one parameter into equal bands, named as in "mass 2.1-2.2"."""
    bands = {}
    for low, high in pairwise(np.linspace(*span, count + 1).round(3).tolist()):
        change: dict[str, Any] = {parameter: (low, high)}
        bands[f"{name} {low:g}-{high:g}"] = replace(base, **change)
    return bands


# Each set moves one parameter wholly outside its pretraining range. Only the product of G and the
# star's mass shapes an orbit, so the G sets also narrow the mass until the product lies outside too.
OOD: dict[str, Population] = {
    **_bands("mass", "star_mass", (0.25, 0.45), 5),
    **_bands("mass", "star_mass", (2.1, 3.1), 10),
    **_bands("G", "gravity_scale", (0.25, 0.4), 5, Population(star_mass=(0.9, 1.1))),
    **_bands("G", "gravity_scale", (2.4, 3.0), 5, Population(star_mass=(0.9, 1.1))),
    **_bands("size", "size", (0.6, 0.75), 5),
    **_bands("size", "size", (3.1, 3.9), 10),
    **_bands("eccentricity", "eccentricity", (0.52, 0.72), 10),
}
