"""The bounds against the measured error: one dial at a time, all dials at once, and in trained networks.

Each table has a row for each measurement. `error`, `published` and `repaired` are mean squared errors
divided by the variance of Δs, so a constant scores 1. `epsilon` is ε divided by E|Δx|². `run` numbers
the independent repeats, each with its own trajectories, noise and initial weights.
"""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import torch

from phyip.arrays import Array
from phyip.bound.network import Hourglass
from phyip.bound.pendulum import quantity, swings
from phyip.bound.planted import plant
from phyip.bound.terms import Layer, measure
from phyip.errors import InputError
from phyip.estimate import Estimate
from phyip.runs.store.cache import stored
from phyip.runs.training.loop import Schedule, seeded, train

TRAJECTORIES = 48
DT = 0.1
BATCH = 128

# Each sweep turns one dial and holds the others at these values.
SWEEPS = {
    "noise": {"noise": np.geomspace(0.01, 1, 7), "curvature": [0.0], "dt": [DT], "bend": [0.0]},
    "curvature": {"noise": [0.01], "curvature": np.geomspace(0.003, 3, 7), "dt": [DT], "bend": [0.0]},
    "dt": {"noise": [0.01], "curvature": [0.1], "dt": np.geomspace(0.001, 1, 7), "bend": [0.0]},
    "bend": {"noise": [0.01], "curvature": [0.0], "dt": [DT], "bend": np.geomspace(0.1, 100, 7)},
}
GRID = {
    "noise": [0.01, 0.05, 0.3],
    "curvature": [0.0, 0.01, 0.1, 1.0],
    "dt": [0.03, 0.3],
    "bend": [0.0, 1.0, 3.0, 10.0],
}


def _numbered(runs: int) -> range:
    if runs < 1:
        raise InputError(f"Give at least 1 run, not {runs}. An interval needs 2.")
    return range(runs)


def _row(x: Array, dx: Array, layer: Layer, curvature: float) -> dict[str, float]:
    terms = measure(x, dx, layer, quantity(curvature))
    shares = {name: getattr(terms, name) / terms.variance for name in ("error", "published", "repaired")}
    return {**shares, "epsilon": terms.epsilon / (dx**2).sum(-1).mean(), "curvature": curvature}


def _planted(dials: dict[str, Any], runs: int, seed: int) -> pd.DataFrame:
    rows = []
    for run, dt in product(_numbered(runs), dials["dt"]):
        x, dx = swings(TRAJECTORIES, dt=dt, seed=(seed, run, 1))
        for noise, bend, curvature in product(dials["noise"], dials["bend"], dials["curvature"]):
            layer = plant(dx, noise=noise, bend=bend, seed=(seed, run, 2))
            setting = {"run": run, "dt": dt, "noise": noise, "bend": bend, "affine": bend == 0}
            rows.append(setting | _row(x, dx, layer, curvature))
    return pd.DataFrame(rows)


@stored
def sweeps(runs: int, seed: int) -> dict[str, pd.DataFrame]:
    """For each of `noise`, `curvature`, `dt` and `bend`, the planted model as that dial turns."""
    return {name: _planted(dials, runs, seed) for name, dials in SWEEPS.items()}


@stored
def grid(runs: int, seed: int) -> pd.DataFrame:
    """The planted model at every combination of the dials in `GRID`."""
    return _planted(GRID, runs, seed)


@stored
def networks(runs: int, steps: int, seed: int) -> pd.DataFrame:
    """Each hidden layer of an `Hourglass` before, during and after training, for K = 0 and K = 1."""
    return pd.concat([_network(steps, seed, run) for run in _numbered(runs)], ignore_index=True)


def _network(steps: int, seed: int, run: int) -> pd.DataFrame:
    schedule = Schedule(steps, learning_rate=0.01, weight_decay=0.0)
    states, changes = (torch.from_numpy(a.reshape(-1, 2)) for a in swings(4 * TRAJECTORIES, dt=DT, seed=(seed, run, 3)))
    x, dx = swings(TRAJECTORIES, dt=DT, seed=(seed, run, 1))
    with seeded(seed, run):
        model, batches = Hourglass(), torch.randint(len(states), (steps, BATCH))
    stops = {round(share * steps) for share in (0, 0.03, 0.1, 0.5, 0.8, 1)}
    rows = []

    def look(step: int) -> None:
        if step in stops:
            for (name, layer), curvature in product(model.layers(x, DT).items(), (0.0, 1.0)):
                setting = {"run": run, "step": step, "layer": name, "affine": name == "last layer"}
                rows.append(setting | _row(x, dx, layer, curvature))

    def loss_at(step: int) -> torch.Tensor:
        return torch.nn.functional.mse_loss(model(states[batches[step]]), changes[batches[step]] / DT)

    look(0)
    train(model, loss_at, schedule, after_step=look, label="pendulum network")
    return pd.DataFrame(rows)


def orders(seed: int) -> dict[str, float]:
    """The power p in error ∝ Δt^p, from Δt = 0.002 and 0.004, for models that forecast without error."""
    errors = []
    for dt in (0.002, 0.004):
        x, dx = (array[:, 0] for array in swings(40 * TRAJECTORIES, dt=dt, seed=seed))
        cases = {
            "Linear decoder, K = 1": (plant(dx), 1),
            "g(h) = sinh(20 h) / 20, K = 0": (Layer(np.arcsinh(20 * dx) / 20, dx, np.eye(2)), 0),
            "g(h) = Δt sinh(h), K = 0": (Layer(np.arcsinh(dx / dt), dx, dt * np.eye(2)), 0),
            "g(h) = h³, K = 0": (Layer(np.cbrt(dx), dx, np.zeros((2, 2))), 0),
        }
        errors.append({name: measure(x, dx, layer, quantity(k)).error for name, (layer, k) in cases.items()})
    return {name: float(np.log2(errors[1][name] / errors[0][name])) for name in errors[0]}


def largest_ratio(table: pd.DataFrame, bound: str) -> Estimate:
    """The largest error over the `published` or the `repaired` bound in each run, averaged over the runs."""
    return Estimate.mean_of((table["error"] / table[bound]).groupby(table["run"]).max())


def rise(table: pd.DataFrame, dial: str) -> Estimate:
    """The error at the highest value of `dial` minus that at the lowest, paired by run."""
    errors = table.pivot_table(index="run", columns=dial, values="error")
    return Estimate.mean_of(errors.iloc[:, -1] - errors.iloc[:, 0])
