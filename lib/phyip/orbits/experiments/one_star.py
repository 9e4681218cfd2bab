"""Orbits cut to a small model's context, and what they are audited for."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from torch import nn

from phyip.arrays import Array, to_numpy
from phyip.estimate import Estimate
from phyip.orbits.experiments.implied import forecast
from phyip.orbits.experiments.task import STREAMS, seen
from phyip.orbits.models.small import ONE_STAR_STEP
from phyip.orbits.system.kepler import G, gravity
from phyip.orbits.system.populations import Orbits, Population
from phyip.probing import Batch, score
from phyip.runs.old_claims.gates import FORECAST_GATE

ROWS = 500


def one_star_orbits(
    populations: Population | Sequence[Population], context: int, samples: int, purpose: str, seed: int
) -> Orbits:
    """Orbits of `context` positions and the next, with about this many `samples` in their later halves."""
    parts = [populations] if isinstance(populations, Population) else populations
    count = max(12, samples // ((context - context // 2) * len(parts)))
    return Orbits.join(
        [
            part.sample(count, seed=(STREAMS[purpose], seed, index), length=context + 1, step=ONE_STAR_STEP)
            for index, part in enumerate(parts)
        ]
    )


def pull(position: ArrayLike, power: float) -> Array:
    """The force of one solar mass at each position, under the law with this power of the distance."""
    return gravity(to_numpy(position).astype(float), 1.0, power)


def ellipse(orbits: Orbits) -> Array:
    """What Kepler would say of each orbit, at each position seen: its two half-axes and its eccentricity vector."""
    x, v = orbits.position[:, :-1], orbits.velocity[:, :-1]
    speed, along = (v**2).sum(-1, keepdims=True), (x * v).sum(-1, keepdims=True)
    vector = (speed * x - along * v) / (G * orbits.mass[:, None, None]) - x / np.linalg.norm(x, axis=-1, keepdims=True)
    axes = np.stack([orbits.size, orbits.size * np.sqrt(1 - orbits.eccentricity**2)], -1)
    return np.dstack([np.broadcast_to(axes[:, None], x.shape), vector])


def windows(orbits: Orbits, targets: Callable[[Orbits], dict[str, Array]] | None = None) -> list[Batch]:
    """Batches in which only the later half of the context counts, so that the model has the earlier half to go on.

    Without named `targets`, the target is the force at each position, weighted for the relative error.
    """

    def batch(part: Orbits) -> Batch:
        inputs, force = seen(part), part.acceleration[:, :-1] / G
        mask = np.broadcast_to(np.arange(inputs.shape[1]) >= inputs.shape[1] // 2, inputs.shape[:2])
        if targets:
            return Batch(inputs, targets(part), mask=mask)
        return Batch(inputs, force, mask=mask, weights=1 / (force**2).sum(-1))

    return [batch(orbits[first : first + ROWS]) for first in range(0, len(orbits), ROWS)]


def check_forecast(model: nn.Module, orbits: Orbits, noise: float, seed: int) -> dict[str, Estimate]:
    """The quantity of `FORECAST_GATE`, at the end of the context, on inputs with the noise of training."""
    noisy = orbits.position + noise * np.random.default_rng(seed).normal(size=orbits.position.shape)
    guesses = forecast(model, replace(orbits, position=noisy))[:, -1], 2 * noisy[:, -2] - noisy[:, -3]
    own, straight = (score(guess, orbits.position[:, -1], vector=True)["rmse"] for guess in guesses)
    return {FORECAST_GATE.checks[0].quantity: own / straight}
