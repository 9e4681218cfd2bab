"""Worlds with other laws of gravity: does the probe's exponent follow the one that the model grew up in?"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from phyip.estimate import Estimate
from phyip.orbits.models import backbones
from phyip.orbits.readers import Features, blocks, positions
from phyip.orbits.system.kepler import Elements
from phyip.orbits.system.populations import BROAD, Orbits, Population
from phyip.orbits.task import STREAMS, draw, exponent_samples, force
from phyip.probing.probes.fit import fit_probe
from phyip.probing.scores import estimate
from phyip.runs.settings import Settings
from phyip.runs.store.cache import stored

SHELL = 1.5  # AU


def ending_on_shell(population: Population, count: int, seed: int) -> Orbits:
    """Those of `count` orbits that cross the shell, each timed so that its last position lies exactly on it."""
    rng = np.random.default_rng((STREAMS["shell"], seed))
    gm, size, eccentricity, periapsis, _ = (
        f.ravel() for f in population.elements(count, seed=int(rng.integers(2**32))).arrays()
    )
    crosses = np.abs(size - SHELL) < size * eccentricity
    gm, size, eccentricity, periapsis = (field[crosses] for field in (gm, size, eccentricity, periapsis))
    anomaly = np.arccos((1 - SHELL / size) / eccentricity) * rng.choice([-1, 1], len(size))
    leaving = population.follow(Elements(gm, size, eccentricity, periapsis, anomaly - eccentricity * np.sin(anomaly)))
    # Played backwards in a mirror, an orbit that leaves the shell is an anticlockwise orbit that arrives on it.
    mirror = np.array([1, -1])
    vectors = (leaving.position * mirror, -leaving.velocity * mirror, leaving.acceleration * mirror)
    position, velocity, acceleration = (vector[:, ::-1].copy() for vector in vectors)
    return replace(leaving, position=position, velocity=velocity, acceleration=acceleration)


def _exponent(extract: Callable[[Orbits], Features], train: Orbits, test: Orbits) -> Estimate:
    """Only the last step is fitted and scored, since that is the one on the shell."""
    fitting, testing = (np.concatenate([*extract(orbits).values()], -1) for orbits in (train, test))
    probe = fit_probe(fitting[:, -1], force(train)[:, -1], "auto", standardise=True)
    last = np.arange(testing.shape[1]) == testing.shape[1] - 1
    return estimate(exponent_samples(probe.predict(testing), test, last[None])[0])


@stored
def experiment(settings: Settings, exponent: float) -> dict[str, dict[str, Estimate]]:
    """The power of r at all radii, from a probe of all blocks that had labels only on the shell.

    The result is by method, on the orbits of the model's `own` world and on those of `newton`.
    """
    world = Population(exponent=exponent)
    recipe = backbones.recipe(settings, "continuous", 0, world)
    untrained = backbones.untrained(recipe.architecture, 0).to(settings.device)
    sources: dict[str, Callable[[Orbits], Features]] = {
        "probe": partial(blocks, backbones.load(recipe, settings)[0]),
        "random_weights": partial(blocks, untrained),
        "raw_history": partial(positions, steps=3),
    }
    pool, count = settings.pick(smoke=(200, 30), laptop=(8000, 800))
    found = {}
    for name, population in (("own", world), ("newton", BROAD)):
        train, test = (
            ending_on_shell(population, pool, settings.seed),
            draw(population, count, "test", settings.seed, 2),
        )
        found[name] = {method: _exponent(extract, train, test) for method, extract in sources.items()}
    return found
