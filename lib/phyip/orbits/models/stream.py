"""Vafa et al.'s pretraining data: planetary systems as sequences of (x, y) tokens."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from phyip.arrays import Array
from phyip.orbits.system.kepler import Elements, G, propagate
from phyip.orbits.system.populations import ECCENTRICITY_SHAPE, LONG_STEP, SHORT_STEP, Range

# After the bins, the vocabulary has a token for each of these steps, and one for padding that is never used.
STEPS = (SHORT_STEP, LONG_STEP)


@dataclass(frozen=True)
class System:
    """A star and planets that do not pull on each other, sampled every `step` years.

    Attributes:
        elements: Each planet's orbit relative to the star.
        star_mass: In solar masses.
        planet_masses: In solar masses.
        centre: Where the system lies, in AU.
        step: One of `STEPS`.
    """

    elements: Elements
    star_mass: float
    planet_masses: Array
    centre: Array
    step: float

    def positions(self, count: int) -> Array:
        """The first `count` positions in the order of the stream: at each time the planets, and then the star."""
        planets = len(self.planet_masses)
        relative = propagate(self.elements, self.step * np.arange(-(-count // (planets + 1))))[0]
        # Only the star of a lone planet moves about the centre of mass.
        share = self.planet_masses[0] / (self.star_mass + self.planet_masses[0]) if planets == 1 else 0.0
        star = self.centre - share * relative[:1]
        return np.concatenate([star + relative, star]).swapaxes(0, 1).reshape(-1, 2)[:count]


@dataclass(frozen=True)
class Systems:
    """Where systems are drawn from. The defaults are Vafa et al.'s, in AU and solar masses.

    Attributes:
        planets: The least and the most in a system. Each number is equally likely.
        size: The semi-major axis is uniform in this range.
        star_mass: The 5%, 50% and 95% quantiles of a shifted log-normal distribution.
        star_limits: The star's mass is clipped to these.
        planet_mass: The shape and the scale of a gamma distribution.
        planet_limits: A planet's mass is clipped to these.
        scatter: The standard deviation of each coordinate of a system's centre.
    """

    planets: tuple[int, int] = (1, 10)
    size: Range = (0.3, 32.0)
    star_mass: tuple[float, float, float] = (0.49, 0.95, 1.58)
    star_limits: Range = (0.1, 5.0)
    planet_mass: tuple[float, float] = (0.32, 1.1e-3)
    planet_limits: Range = (1e-9, 1e-3)
    scatter: float = 1.0

    def draw(self, seed: int | Sequence[int]) -> System:
        """One system."""
        rng = np.random.default_rng(seed)
        count = rng.integers(*self.planets, endpoint=True)
        low, median, high = self.star_mass
        skew = (high - median) / (median - low)
        star = median + (high - median) * (skew ** (rng.normal() / ndtri(0.95)) - 1) / (skew - 1)
        star = float(np.clip(star, *self.star_limits))
        masses = rng.gamma(*self.planet_mass, count).clip(*self.planet_limits)
        periapsis, phase = rng.uniform(0, 2 * np.pi, (2, count))
        size, eccentricity = rng.uniform(*self.size, count), rng.beta(*ECCENTRICITY_SHAPE, count)
        elements = Elements(G * (star + masses), size, eccentricity, periapsis, phase)
        return System(elements, star, masses, rng.normal(0, self.scatter, 2), STEPS[rng.integers(len(STEPS))])


def sequences(systems: Iterable[System], length: int, bins: int, extent: float) -> NDArray[np.int64]:
    """Tokens of shape (systems, length, 2): the step's token, and then the bin of each position within ±`extent`."""
    rows = []
    for system in systems:
        binned = np.floor((system.positions(length - 1) + extent) * (bins / (2 * extent))).clip(0, bins - 1)
        rows.append(np.concatenate([np.full((1, 2), bins + STEPS.index(system.step)), binned]))
    return np.array(rows, dtype=np.int64)
