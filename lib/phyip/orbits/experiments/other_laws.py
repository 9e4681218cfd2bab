"""Worlds with other laws of gravity: their models, and orbits whose labels do not show the law."""

from dataclasses import replace

import numpy as np

from phyip.orbits.experiments.task import STREAMS
from phyip.orbits.models import backbones
from phyip.orbits.models.transformer import OrbitTransformer
from phyip.orbits.system.kepler import Elements
from phyip.orbits.system.populations import STEP, Orbits, Population
from phyip.runs.settings import Settings

SHELL = 1.5  # AU


def pretrained_on(population: Population, settings: Settings) -> OrbitTransformer:
    """Continuous backbone 0, pretrained on this population. One is shipped for each of `EXPONENTS`."""
    return backbones.load(backbones.recipe(settings, "continuous", 0, population), settings)[0]


def ending_on_shell(population: Population, count: int, seed: int, step: float = STEP) -> Orbits:
    """Those of `count` orbits that cross the shell, each timed so that its last position lies exactly on it."""
    rng = np.random.default_rng((STREAMS["shell"], seed))
    gm, size, eccentricity, periapsis, _ = (
        f.ravel() for f in population.elements(count, seed=int(rng.integers(2**32))).arrays()
    )
    crosses = np.abs(size - SHELL) < size * eccentricity
    gm, size, eccentricity, periapsis = (field[crosses] for field in (gm, size, eccentricity, periapsis))
    anomaly = np.arccos((1 - SHELL / size) / eccentricity) * rng.choice([-1, 1], len(size))
    leaving = population.follow(
        Elements(gm, size, eccentricity, periapsis, anomaly - eccentricity * np.sin(anomaly)), step=step
    )
    # Played backwards in a mirror, an orbit that leaves the shell is an anticlockwise orbit that arrives on it.
    mirror = np.array([1, -1])
    vectors = (leaving.position * mirror, -leaving.velocity * mirror, leaving.acceleration * mirror)
    position, velocity, acceleration = (vector[:, ::-1].copy() for vector in vectors)
    return replace(leaving, position=position, velocity=velocity, acceleration=acceleration)
