"""The eight planets from JPL's DE421 ephemeris, scaled to the models' range and cut into windows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Self

import numpy as np
from jplephem.spk import SPK

from phyip.arrays import Array
from phyip.errors import InputError, require_choice
from phyip.orbits.simulation import BROAD, CONTEXT, LONG_STEP, SHORT_STEP, STEP, G, Orbits, gravity

PLANETS = ("Mercury", "Venus", "Earth", "Mars", "Jupiter", "Saturn", "Uranus", "Neptune")
FIRST_YEAR, LAST_YEAR = 1900.0, 2053.0
YEARS = LAST_YEAR - FIRST_YEAR
WINDOWS = 12  # at the long step, the ephemeris holds twelve windows side by side
MOST_STEPS = 28  # in one orbit. With more, the force moves a scaled planet by too few bins for the gate

# The shortest and the longest period of pretraining, in years.
PRETRAINING_PERIODS = np.sqrt(np.power(BROAD.size, 3) / BROAD.star_mass[::-1])

_KM_PER_AU = 149_597_870.7
_DAYS_PER_YEAR = 365.25
_J2000 = 2_451_545.0
_SUN = 10


def planet_names(given: str | Sequence[str]) -> list[str]:
    """Planets in order from the Sun, from `"all"`, a list, or names between commas or spaces in any case."""
    words = given.replace(",", " ").split() if isinstance(given, str) else given
    if not (isinstance(words, list | tuple) and words):
        words = [str(given)]  # it is refused below, by name
    names = [str(word).strip().capitalize() for word in words]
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
        body = kernel[0, PLANETS.index(planet) + 1].compute_and_differentiate(_J2000, days)
        sun = kernel[0, _SUN].compute_and_differentiate(_J2000, days)
    relative = np.subtract(body, sun) / _KM_PER_AU
    position, velocity = relative.swapaxes(1, 2).reshape(2, *years.shape, 3)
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
        distance = np.linalg.norm(position, axis=-1)
        momentum = np.cross(position, velocity)
        size = np.mean(1 / (2 / distance - (velocity**2).sum(-1) / G))  # the vis-viva equation
        runge_lenz = np.cross(velocity, momentum) / G - position / distance[:, None]
        eccentricity = np.linalg.norm(runge_lenz.mean(0))

        normal = momentum.mean(0) / np.linalg.norm(momentum.mean(0))
        first = np.eye(3)[0] - normal[0] * normal
        first /= np.linalg.norm(first)
        plane = np.stack([first, np.cross(normal, first)])
        return cls(name, float(size), float(eccentricity), plane)

    @property
    def period(self) -> float:
        """In years, by Kepler's third law."""
        return float(self.size**1.5)

    @property
    def suited_step(self) -> float:
        """Of Vafa et al.'s two steps, the one that cuts an orbit into a number of steps nearer to pretraining's."""
        typical = np.sqrt(np.prod(PRETRAINING_PERIODS)) / STEP
        return min((SHORT_STEP, LONG_STEP), key=lambda step: abs(np.log(self.period / step / typical)))

    def sampling_step(self, model_step: float, *, visible: bool = False) -> float:
        """`suited_step`, stretched with the model's step, so that every model is given the same scaled orbit.

        With `visible` it is lengthened, if need be, until an orbit takes `MOST_STEPS`.
        """
        step = self.suited_step * (model_step / STEP)
        return max(step, self.period / MOST_STEPS) if visible else step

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
        length = self.length_scale(step, model_step)
        time = model_step / step
        mass = length**3 / time**2
        position = length * position @ self.plane.T
        ones = np.ones(len(starts))
        return Orbits(
            position=position,
            velocity=length / time * velocity @ self.plane.T,
            acceleration=gravity(position, G * mass),
            mass=mass * ones,
            size=length * self.size * ones,
            eccentricity=self.eccentricity * ones,
        )


def _starts(planet: Planet, step: float, seed: int, most: int = WINDOWS) -> Array:
    """A starting year in each of `most` equal slots, so that no two windows overlap. Fewer if so many do not fit."""
    span = step * CONTEXT
    count = min(most, int(YEARS / span))
    edges = np.linspace(FIRST_YEAR, LAST_YEAR, count + 1)
    rng = np.random.default_rng((seed, PLANETS.index(planet.name)))
    return rng.uniform(edges[:-1], edges[1:] - span)


def planet_windows(name: str, step: float, seed: int, model_step: float = STEP) -> Orbits:
    """The planet's windows at any step, in years, for which one fits in the ephemeris."""
    planet = Planet.named(name)
    return planet.windows(_starts(planet, step, seed), step, model_step)


def split_windows(name: str, seed: int, model_step: float = STEP, *, visible: bool = False) -> tuple[Orbits, Orbits]:
    """At the planet's `sampling_step`: one window to fine-tune on, and the others to test on.

    Every planet gets as many as fit side by side for the outer ones, which is twelve at the shortest model step.
    With `visible` the windows are drawn anew, and those of Uranus and Neptune are so long that they overlap.
    """
    planet = Planet.named(name)
    step = planet.sampling_step(model_step, visible=visible)
    count = min(WINDOWS, int(YEARS * STEP / (LONG_STEP * model_step * CONTEXT)))
    rng = np.random.default_rng((seed, PLANETS.index(name), 2 if visible else 1))
    if visible:
        edges = np.linspace(FIRST_YEAR, LAST_YEAR - step * CONTEXT, count + 1)
        starts = rng.uniform(edges[:-1], edges[1:])
    else:
        starts = _starts(planet, step, seed, count)
    windows = planet.windows(starts, step, model_step)
    tuning = np.arange(len(windows)) == rng.integers(len(windows))
    return windows[tuning], windows[~tuning]
