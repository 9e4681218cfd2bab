"""Where orbits are drawn from: the broad, the narrow and the 50 out-of-distribution populations."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.special import betainc, betaincinv

from phyip.arrays import Array
from phyip.errors import InputError
from phyip.orbits.system import power_law
from phyip.orbits.system.kepler import Elements, G, gravity, propagate

STEP = 0.04  # years between two positions
SHORT_STEP, LONG_STEP = 0.0189, 0.486  # years: the two steps that Vafa et al. pretrain with
CONTEXT = 24  # positions that a model sees
ECCENTRICITY_SHAPE = (0.867, 3.03)  # Kipping's (2013) Beta fit to exoplanets
EXPONENTS = (-1.5, -2.0, -2.5)  # of the distance, in the force laws of the three worlds

Range = tuple[float, float]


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
        rng, shape = np.random.default_rng(seed), (systems, planets)
        gm = G * rng.uniform(*self.gravity_scale, (systems, 1)) * rng.uniform(*self.star_mass, (systems, 1))
        low, high = betainc(*ECCENTRICITY_SHAPE, self.eccentricity)
        eccentricity = betaincinv(*ECCENTRICITY_SHAPE, rng.uniform(low, high, shape))
        periapsis, phase = rng.uniform(0, 2 * np.pi, (2, *shape))
        return Elements(gm, rng.uniform(*self.size, shape), eccentricity, periapsis, phase)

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
            position, velocity = power_law.integrate(drawn, self.exponent, step, length)
        return Orbits(position, velocity, gravity(position, gm[:, None], self.exponent), gm / G, size, eccentricity)


BROAD = Population()

# Like the paper's fine-tuning data, which is the solar system: one star mass and nearly circular orbits.
NARROW = Population(star_mass=(1.0, 1.0), eccentricity=(0.0, 0.21))


def _bands(name: str, parameter: str, span: Range, count: int, base: Population = BROAD) -> dict[str, Population]:
    edges = np.linspace(*span, count + 1).round(3).tolist()
    return {f"{name} {low:g}-{high:g}": replace(base, **{parameter: (low, high)}) for low, high in pairwise(edges)}  # type: ignore[arg-type]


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
