"""Worlds with other laws of gravity: does the probe's exponent follow the one that the model grew up in?"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from phyip.estimate import Estimate
from phyip.orbits import backbones
from phyip.orbits.kepler import Array
from phyip.orbits.populations import Orbits, Population
from phyip.orbits.readers import Features, blocks, positions
from phyip.orbits.task import draw, exponent_samples, force, radius
from phyip.probing.fit import fit_probe
from phyip.probing.ridge import Probe
from phyip.probing.scores import estimate
from phyip.runs.settings import Settings
from phyip.runs.store import stored

EXPONENTS = (-1.5, -2.0, -2.5)
SHELL, HALF_WIDTH = 1.5, 0.03  # AU


def in_shell(orbits: Orbits) -> np.ndarray:
    """Which of `force`'s samples lie in the shell."""
    return np.abs(radius(orbits) - SHELL) < HALF_WIDTH


def flat_labels(orbits: Orbits, exponent: float) -> Array:
    """The force as it would be at the shell's centre, so that the labels do not vary with the distance at all."""
    return force(orbits) * (SHELL / radius(orbits)[..., None]) ** exponent


def _joined(features: Features) -> Array:
    return np.concatenate(list(features.values()), -1)


def _outside(probe: Probe, extract: Callable[[Orbits], Features], orbits: Orbits) -> Estimate:
    return estimate(exponent_samples(probe.predict(_joined(extract(orbits))), orbits, ~in_shell(orbits))[0])


@stored
def experiment(settings: Settings, exponent: float) -> dict[str, Any]:
    """Fit on the shell in the model's own world, from all blocks at once.

    Returns:
        The number of `labels`, and `fitted[method][world]`: the power of r outside the shell, on that world's orbits.
    """
    recipe = backbones.recipe(settings, "continuous", 0, Population(exponent=exponent))
    untrained = backbones.untrained(recipe.architecture, 0).to(settings.device)
    sources: dict[str, Callable[[Orbits], Features]] = {
        "probe": partial(blocks, backbones.load(recipe, settings)[0]),
        "random_weights": partial(blocks, untrained),
        "raw_history": partial(positions, steps=3),
    }
    pool, count = settings.pick(smoke=(300, 20), laptop=(4000, 250))
    train = draw(recipe.population, pool, "train", settings.seed, 1)
    train = train[np.flatnonzero(in_shell(train).any(1))]
    tests = {world: draw(Population(exponent=world), count, "test", settings.seed, 2) for world in EXPONENTS}
    fitted, kept = {}, in_shell(train)
    for method, extract in sources.items():
        probe = fit_probe(_joined(extract(train))[kept], flat_labels(train, exponent)[kept], "auto", standardise=True)
        fitted[method] = {world: _outside(probe, extract, orbits) for world, orbits in tests.items()}
    return {"labels": kept.sum(), "fitted": fitted}
