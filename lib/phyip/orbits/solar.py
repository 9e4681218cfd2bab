"""The solar-system experiment: every method on every planet, and the effect of the sampling step."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from phyip.arrays import Array
from phyip.orbits.models import backbones
from phyip.orbits.readers import Features, blocks, choose_probe, fine_tune, head, positions, remembering
from phyip.orbits.system.ephemeris import FIRST_YEAR, LAST_YEAR, PLANETS, Planet
from phyip.orbits.system.populations import CONTEXT, LONG_STEP, SHORT_STEP, Orbits
from phyip.orbits.task import Data, few_labels, force, over_peak, relative_weights
from phyip.runs.settings import Settings
from phyip.runs.store.cache import stored

WINDOWS = 12  # at the long step, the ephemeris holds twelve windows side by side
STEPS_PER_ORBIT = (1.3, 2.6, 5, 8, 13, 24, 48, 96, 180, 340, 650)
# The first is the protocol that the claims are judged on. The others show how much rests on it.
PROTOCOLS = ("plain", "relative", "rescaled")
COMMON_STEPS = (SHORT_STEP, LONG_STEP)


def _starts(planet: Planet, step: float, seed: int) -> Array:
    """A start in each of twelve equal slots, so that no two windows overlap. Fewer if twelve do not fit."""
    span = step * CONTEXT
    count = min(WINDOWS, int((LAST_YEAR - FIRST_YEAR) / span))
    edges = np.linspace(FIRST_YEAR, LAST_YEAR, count + 1)
    return np.random.default_rng((seed, PLANETS.index(planet.name))).uniform(edges[:-1], edges[1:] - span)


def split(name: str, seed: int) -> tuple[Orbits, Orbits]:
    """At the step that suits the planet: one window to fine-tune on, and the eleven others to test on."""
    planet = Planet.named(name)
    windows = planet.windows(_starts(planet, planet.suited_step, seed), planet.suited_step)
    tuning = np.arange(len(windows)) == np.random.default_rng((seed, PLANETS.index(name), 1)).integers(len(windows))
    return windows[tuning], windows[~tuning]


def at_step(name: str, step: float, seed: int) -> Orbits:
    """The planet's windows at any step for which one fits in the ephemeris."""
    planet = Planet.named(name)
    return planet.windows(_starts(planet, step, seed), step)


def swept_steps(name: str) -> list[float]:
    """The steps of the sweep, in years, at which the ephemeris holds at least two windows of this planet."""
    steps = [Planet.named(name).period / count for count in STEPS_PER_ORBIT]
    return [step for step in steps if 2 * step * CONTEXT < LAST_YEAR - FIRST_YEAR]


def labelled(orbits: Orbits, protocol: str) -> Orbits:
    """The orbits with the protocol's target."""
    return over_peak(orbits) if protocol == "rescaled" else orbits


@stored
def predictions(settings: Settings, encoding: str, backbone: int) -> dict[str, Any]:
    """One backbone's predictions.

    Returns:
        `forces[protocol][method][planet]` on the test windows; `by_step[planet][step]` from the
        frozen probe of the plain protocol; and the `layer` that this probe reads.
    """
    model, data = backbones.pretrained(encoding, backbone, settings), Data.draw(settings)
    untrained = backbones.untrained(model.architecture, backbone).to(settings.device)
    tuning_windows, test_windows = zip(*(split(name, settings.seed) for name in PLANETS), strict=True)
    tuning, tests = Orbits.join(tuning_windows), Orbits.join(test_windows)
    labels = few_labels(tuning, settings.seed)
    sources: dict[str, Callable[[Orbits], Features]] = {
        "probe": remembering(partial(blocks, model)),
        "random_weights": remembering(partial(blocks, untrained)),
        "raw_input": positions,
        "raw_history": partial(positions, steps=3),
    }

    forces, probes = {}, {}
    for protocol in PROTOCOLS:
        train, validation, few = (labelled(orbits, protocol) for orbits in (data.train, data.validation, tuning))
        relative = protocol == "relative"
        readers = {name: choose_probe(source, train, validation, relative=relative) for name, source in sources.items()}
        found = {name: reader(sources[name](tests)) for name, reader in readers.items()}
        found["probe_few"] = choose_probe(sources["probe"], few, validation, labels=labels, relative=relative)(
            sources["probe"](tests)
        )
        weights = labels * (relative_weights(force(few)) if relative else 1)
        found["full"] = head(fine_tune(model, few, "full", settings, weights=weights), tests)
        forces[protocol] = {
            name: dict(zip(PLANETS, np.split(values, len(PLANETS)), strict=True)) for name, values in found.items()
        }
        probes[protocol] = readers["probe"]

    by_step = {
        name: {
            step: probes["plain"](blocks(model, at_step(name, step, settings.seed)))
            for step in (*COMMON_STEPS, *swept_steps(name))
        }
        for name in PLANETS
    }
    return {"forces": forces, "by_step": by_step, "layer": probes["plain"].layer}
