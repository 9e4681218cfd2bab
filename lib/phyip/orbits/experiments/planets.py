"""Windows of the real planets, to fine-tune on and to test on."""

from collections.abc import Iterable

import numpy as np

from phyip.arrays import Array
from phyip.orbits.system.ephemeris import FIRST_YEAR, LAST_YEAR, PLANETS, Planet
from phyip.orbits.system.populations import CONTEXT, LONG_STEP, STEP, Orbits

WINDOWS = 12  # at the long step, the ephemeris holds twelve windows side by side


def _starts(planet: Planet, step: float, seed: int, most: int = WINDOWS) -> Array:
    """A start in each of `most` equal slots, so that no two windows overlap. Fewer if so many do not fit."""
    span = step * CONTEXT
    count = min(most, int((LAST_YEAR - FIRST_YEAR) / span))
    edges = np.linspace(FIRST_YEAR, LAST_YEAR, count + 1)
    return np.random.default_rng((seed, PLANETS.index(planet.name))).uniform(edges[:-1], edges[1:] - span)


def planet_windows(name: str, step: float, seed: int, model_step: float = STEP) -> Orbits:
    """The planet's windows at any step, in years, for which one fits in the ephemeris."""
    planet = Planet.named(name)
    return planet.windows(_starts(planet, step, seed), step, model_step)


def split_windows(name: str, seed: int, model_step: float = STEP) -> tuple[Orbits, Orbits]:
    """At the step that suits the planet: one window to fine-tune on, and the others to test on.

    Every planet gets as many as fit for the outer ones, which is twelve at the shortest model step.
    """
    planet = Planet.named(name)
    step, fitting = (
        planet.sampling_step(model_step),
        (LAST_YEAR - FIRST_YEAR) * STEP / (LONG_STEP * model_step * CONTEXT),
    )
    windows = planet.windows(_starts(planet, step, seed, min(WINDOWS, int(fitting))), step, model_step)
    tuning = np.arange(len(windows)) == np.random.default_rng((seed, PLANETS.index(name), 1)).integers(len(windows))
    return windows[tuning], windows[~tuning]


def swept_steps(name: str, steps_per_orbit: Iterable[float]) -> list[float]:
    """The steps, in years, that cut the planet's orbit so. Those at which two windows do not fit are left out."""
    steps = [Planet.named(name).period / count for count in steps_per_orbit]
    return [step for step in steps if 2 * step * CONTEXT < LAST_YEAR - FIRST_YEAR]
