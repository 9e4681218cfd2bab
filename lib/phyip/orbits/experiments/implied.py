"""The force that a model's own forecast states, with no probe: its error, its powers, and the orbit gate."""

from typing import Any

import numpy as np
import torch

from phyip.arrays import Array
from phyip.estimate import Estimate
from phyip.orbits.experiments.present_force import implied_force
from phyip.orbits.experiments.probes import ROWS_AT_ONCE
from phyip.orbits.experiments.task import WARM_UP, draw, seen
from phyip.orbits.models import backbones
from phyip.orbits.models.long_step import time_step
from phyip.orbits.models.transformer import OrbitTransformer
from phyip.orbits.system.kepler import G
from phyip.orbits.system.populations import BROAD, Orbits
from phyip.probing import resampling
from phyip.runs.grid import run_grid
from phyip.runs.old_claims.gates import ORBIT_GATE
from phyip.runs.settings import Settings


@torch.no_grad()
def forecast(model: Any, orbits: Orbits) -> Array:
    """The model's forecast after each position that it is given."""
    device = next(model.parameters()).device
    return torch.cat([model.forecast(part.to(device)) for part in seen(orbits).split(ROWS_AT_ONCE)]).numpy(force=True)


def median(values: Array) -> Estimate:
    """The median of all values, with replicates from resampling the trajectories along axis 0."""
    order = np.argsort(values, axis=None)
    counts = resampling(len(values), 0).astype(np.float32)[:, order // values[0].size].cumsum(1)
    return Estimate.from_samples(values.ravel()[order][(counts < counts[:, -1:] / 2).sum(1)])


def median_error(guess: Array, truth: Array) -> Estimate:
    """The median relative error of vectors, in percent. Unlike a mean, a few close passes do not sway it."""
    return median(100 * np.linalg.norm(guess - truth, axis=-1) / np.linalg.norm(truth, axis=-1))


def powers(force: Array, *, within: bool = False, **variables: Array) -> dict[str, Estimate]:
    """The power of each variable in a least-squares fit of log|F|. The variables broadcast against its samples.

    With `within`, each trajectory has its own factor, so only the changes along a trajectory count.
    """
    size = np.linalg.norm(force, axis=-1) + 1e-12
    columns = np.stack(np.broadcast_arrays(1.0, *map(np.log, (*variables.values(), size))), -1)
    if within:
        columns[..., 1:] -= columns[..., 1:].mean(1, keepdims=True)
    sums = np.tensordot(resampling(len(force), 0), columns.swapaxes(1, 2) @ columns, 1)
    fitted = np.linalg.solve(sums[:, :-1, :-1], sums[:, :-1, -1:])[:, 1:, 0].T
    return dict(zip(variables, map(Estimate.from_samples, fitted), strict=True))


def check_gate(model: OrbitTransformer, orbits: Orbits, step: float) -> dict[str, Estimate]:
    """The quantities of `ORBIT_GATE`, from the third position on. The last acceleration comes from exact positions."""
    position, truth = orbits.position[:, :-1], orbits.acceleration[:, WARM_UP:-1] / G
    error = median_error(implied_force(position, forecast(model, orbits), step)[:, WARM_UP:], truth)
    copied = median_error(np.diff(position, 2, axis=1) / (G * step**2), truth)
    footprint = median(np.linalg.norm(truth, axis=-1) * G * step**2 / model.architecture.bin_width)
    return dict(zip((check.quantity for check in ORBIT_GATE.checks), (footprint, error, error / copied), strict=True))


def gate_of(backbone: int, settings: Settings) -> dict[str, Estimate]:
    """`check_gate` for one tokenised backbone, on broad orbits that nothing else uses."""
    step = time_step(settings)
    orbits = draw(BROAD, settings.pick(smoke=20, laptop=400), "gate", settings.seed, step=step)
    return check_gate(backbones.pretrained("tokens", backbone, settings), orbits, step)


def gate(settings: Settings) -> dict[str, Estimate]:
    """The worst that any tokenised backbone does on each check, as `run.record` takes it."""
    return ORBIT_GATE.worst(run_grid(gate_of, backbone=backbones.seeds(settings, "tokens"), settings=settings))
