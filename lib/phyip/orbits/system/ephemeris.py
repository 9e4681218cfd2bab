"""The eight planets from JPL's DE421 ephemeris, in the model's units."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Self

import numpy as np
from jplephem.spk import SPK

from phyip.arrays import Array
from phyip.errors import InputError, require_choice
from phyip.orbits.system.kepler import G, gravity
from phyip.orbits.system.populations import BROAD, CONTEXT, LONG_STEP, SHORT_STEP, STEP, Orbits

PLANETS = ("Mercury", "Venus", "Earth", "Mars", "Jupiter", "Saturn", "Uranus", "Neptune")
FIRST_YEAR, LAST_YEAR = 1900.0, 2053.0

_KM_PER_AU = 149_597_870.7
_DAYS_PER_YEAR = 365.25
_J2000 = 2_451_545.0
_SUN = 10


def planet_names(given: str | Sequence[str]) -> list[str]:
    """Planets in order from the Sun, from `"all"`, a list, or names between commas or spaces in any case."""
    words = given.replace(",", " ").split() if isinstance(given, str) else given
    names = [
        str(word).strip().capitalize() for word in (words if isinstance(words, list | tuple) and words else [given])
    ]
    if names == ["All"]:
        return list(PLANETS)
    for name in names:
        require_choice("planet", name, PLANETS)
    return [planet for planet in PLANETS if planet in names]


def heliocentric(planet: str, years: Array) -> tuple[Array, Array]:
    """Position in AU and velocity in AU/yr from the Sun, of shape (*years.shape, 3), in the ICRF.

    A planet is the barycentre of itself and its moons. Years are Julian, with 2000.0 at the epoch J2000.
    """
    require_choice("planet", planet, PLANETS)
    if years.min() < FIRST_YEAR or years.max() > LAST_YEAR:
        raise InputError(f"The ephemeris is read from {FIRST_YEAR:.0f} to {LAST_YEAR:.0f}. Ask for years between them.")
    days = (years.ravel() - 2000) * _DAYS_PER_YEAR
    with SPK.open(str(files("skyfield_data") / "data" / "de421.bsp")) as kernel:
        body, sun = (
            kernel[0, code].compute_and_differentiate(_J2000, days) for code in (PLANETS.index(planet) + 1, _SUN)
        )
    position, velocity = (np.subtract(body, sun) / _KM_PER_AU).swapaxes(1, 2).reshape(2, *years.shape, 3)
    return position, velocity * _DAYS_PER_YEAR


@dataclass(frozen=True)
class Planet:
    """A planet's mean orbit over the ephemeris. `plane` holds two unit vectors that span it."""

    name: str
    size: float
    eccentricity: float
    plane: Array

    @classmethod
    @cache
    def named(cls, name: str) -> Self:
        """Average the osculating elements over 2,000 dates."""
        position, velocity = heliocentric(name, np.linspace(FIRST_YEAR, LAST_YEAR, 2000))
        distance, momentum = np.linalg.norm(position, axis=-1), np.cross(position, velocity)
        size = np.mean(1 / (2 / distance - (velocity**2).sum(-1) / G))
        runge_lenz = np.cross(velocity, momentum) / G - position / distance[:, None]
        normal = momentum.mean(0) / np.linalg.norm(momentum.mean(0))
        first = np.eye(3)[0] - normal[0] * normal
        first /= np.linalg.norm(first)
        return cls(
            name, float(size), float(np.linalg.norm(runge_lenz.mean(0))), np.stack([first, np.cross(normal, first)])
        )

    @property
    def period(self) -> float:
        """In years, by Kepler's third law."""
        return float(self.size**1.5)

    @property
    def suited_step(self) -> float:
        """Of the two steps, the one that gives a number of steps an orbit nearer to those of pretraining."""
        return min(
            (SHORT_STEP, LONG_STEP),
            key=lambda step: abs(np.log(self.period / step * STEP / np.sqrt(np.prod(PRETRAINING_PERIODS)))),
        )

    def sampling_step(self, model_step: float) -> float:
        """`suited_step`, stretched with the model's step, so that every model is given the same scaled orbit."""
        return self.suited_step * (model_step / STEP)

    def length_scale(self, step: float, model_step: float = STEP) -> float:
        """Model AU for each real AU, when `step` real years become one model step.

        Scaling lengths by L and times by T gives an exact Kepler orbit about a star of L³/T² times
        the mass. The step fixes T. L puts the orbit on the diagonal of the pretraining range, from
        its smallest and fastest orbit to its largest and slowest, or at the nearer end.
        """
        period = self.period / step * model_step
        log_size = np.interp(np.log(period), np.log(PRETRAINING_PERIODS), np.log(BROAD.size))
        return float(np.exp(log_size) / self.size)

    def windows(self, starts: Array, step: float, model_step: float = STEP) -> Orbits:
        """A trajectory from each starting year, in the planet's own plane, with the pull of the Sun alone."""
        position, velocity = heliocentric(self.name, starts[:, None] + step * np.arange(CONTEXT + 1))
        length, time = self.length_scale(step, model_step), model_step / step
        position, mass, ones = length * position @ self.plane.T, length**3 / time**2, np.ones(len(starts))
        return Orbits(
            position,
            length / time * velocity @ self.plane.T,
            gravity(position, G * mass),
            mass * ones,
            length * self.size * ones,
            self.eccentricity * ones,
        )


# The shortest and the longest period of pretraining, in years.
PRETRAINING_PERIODS = np.sqrt(np.power(BROAD.size, 3) / BROAD.star_mass[::-1])
