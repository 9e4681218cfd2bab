"""What a model's own forecast shows, with no probe: its error, the force that it implies, and the two gates."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import nn

from phyip.arrays import Array, to_numpy
from phyip.estimate import Estimate
from phyip.orbits import backbones
from phyip.orbits.claims import FORECAST_GATE, ORBIT_GATE
from phyip.orbits.simulation import BROAD, STEP, G, Orbits, gravity
from phyip.orbits.task import ROWS_AT_ONCE, WARM_UP, draw, present_force, seen, time_step
from phyip.orbits.transformer import OrbitTransformer
from phyip.probing import Scores, resampling, score
from phyip.runs.grid import run_grid
from phyip.runs.settings import Settings


@torch.no_grad()
def forecast(model: Any, orbits: Orbits) -> Array:
    """The model's forecast of the next position, after each position that it is given."""
    device = next(model.parameters()).device
    parts = [model.forecast(part.to(device)) for part in seen(orbits).split(ROWS_AT_ONCE)]
    return torch.cat(parts).numpy(force=True)


def one_step(model: nn.Module, orbits: Orbits) -> Scores:
    """The scores of every forecast from the second position on, where constant velocity is defined too."""
    return score(forecast(model, orbits)[:, 1:], orbits.position[:, 2:], vector=True)


def implied_force(position: ArrayLike, forecast: ArrayLike, step: float = STEP) -> Array:
    """The force that a forecast implies by its second difference, (x̂ₜ₊₁ − 2xₜ + xₜ₋₁) / (G step²).

    Both arrays and the result have the shape (trajectories, times, 2). At the first time it is NaN.
    """
    now = to_numpy(position).astype(float)
    before = np.pad(now[:, :-1], [(0, 0), (1, 0), (0, 0)], constant_values=np.nan)
    return np.asarray((to_numpy(forecast) - 2 * now + before) / (G * step**2))


def star_mass(position: ArrayLike, step: float = STEP) -> Array:
    """Each Newtonian orbit's star mass, from its positions alone.

    By Numerov's formula, a second difference is the mean of three accelerations with weights 1, 10 and 1. The median
    over time passes over a close approach, where that is least exact.
    """
    x = to_numpy(position).astype(float)
    pull = gravity(x, G) * step**2
    expected = (pull[:, :-2] + 10 * pull[:, 1:-1] + pull[:, 2:]) / 12  # for one solar mass
    masses = (np.diff(x, 2, 1) * expected).sum(-1) / (expected**2).sum(-1)
    return np.median(masses, 1)


def median(values: Array) -> Estimate:
    """The median of values of shape (trajectories, times), with a bootstrap over the trajectories."""
    order = np.argsort(values, axis=None)
    trajectory = order // values[0].size
    # A replicate's median is a weighted one, in which a value counts as often as its trajectory was drawn.
    cumulative = resampling(len(values), 0).astype(np.float32)[:, trajectory].cumsum(1)
    middle = (cumulative < cumulative[:, -1:] / 2).sum(1)
    return Estimate.from_samples(values.ravel()[order][middle])


def median_error(guess: Array, truth: Array) -> Estimate:
    """The median relative error of vectors, in percent. Unlike a mean, a few close passes do not sway it."""
    return median(100 * np.linalg.norm(guess - truth, axis=-1) / np.linalg.norm(truth, axis=-1))


def check_gate(model: OrbitTransformer, orbits: Orbits, step: float) -> dict[str, Estimate]:
    """The quantities of `ORBIT_GATE`, from the third position on. The last acceleration comes from exact positions."""
    position = orbits.position[:, :-1]
    truth = present_force(orbits)
    implied = implied_force(position, forecast(model, orbits), step)[:, WARM_UP:]
    copied = np.diff(position, 2, axis=1) / (G * step**2)
    footprint = median(np.linalg.norm(truth, axis=-1) * G * step**2 / model.architecture.bin_width)
    error = median_error(implied, truth)
    measured = (footprint, error, error / median_error(copied, truth))
    return {condition.quantity: value for condition, value in zip(ORBIT_GATE.conditions, measured, strict=True)}


def gate_of(backbone: int, settings: Settings) -> dict[str, Estimate]:
    """`check_gate` for one tokenised backbone, on broad orbits that nothing else uses."""
    step = time_step(settings)
    orbits = draw(BROAD, settings.pick(smoke=20, laptop=400), "gate", settings.seed, step=step)
    return check_gate(backbones.pretrained("tokens", backbone, settings), orbits, step)


def gate(settings: Settings) -> dict[str, Estimate]:
    """The worst that any tokenised backbone does on each condition of the gate, as `run.record` takes it."""
    return ORBIT_GATE.worst(run_grid(gate_of, backbone=backbones.seeds(settings, "tokens"), settings=settings))


def check_forecast(model: nn.Module, orbits: Orbits, noise: float, seed: int) -> dict[str, Estimate]:
    """The quantity of `FORECAST_GATE`, at the end of the context, on inputs with the noise of training."""
    noisy = orbits.position + noise * np.random.default_rng(seed).normal(size=orbits.position.shape)
    own = forecast(model, replace(orbits, position=noisy))[:, -1]
    straight = 2 * noisy[:, -2] - noisy[:, -3]

    def error(guess: Array) -> Estimate:
        return score(guess, orbits.position[:, -1], vector=True)["rmse"]

    [condition] = FORECAST_GATE.conditions
    return {condition.quantity: error(own) / error(straight)}
