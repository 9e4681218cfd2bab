"""A probe with its own weights at each time step, as the trajectories drift out of phase."""

import numpy as np
import pandas as pd

from phyip.arrays import Array
from phyip.bound.pendulum import quantity, swings
from phyip.bound.planted import plant
from phyip.errors import InputError
from phyip.probing.probes.fit import fit_probe
from phyip.probing.scores import estimate, score
from phyip.runs.store.cache import stored

SPREADS = (0.0, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0)


@stored
def phase_sweep(trajectories: int, seed: int, *, curvature: float = 1.0, noise: float = 0.01) -> pd.DataFrame:
    """Errors in Δs on held-out trajectories, as shares of its variance, for each spread of the starting phases.

    The columns `probe`, `time_dependent_probe` and `time_only` hold estimates. The last of these methods ignores
    the model, and answers with the training mean at that time. `ratio` and `time_only_ratio` are the errors of the
    second and the third divided by that of the first.
    """
    if trajectories < 4:
        raise InputError(f"Each time step fits 3 parameters, so give at least 4 trajectories, not {trajectories}.")
    phi, rows = quantity(curvature), []
    for spread in SPREADS:
        x, dx = swings(2 * trajectories, spread=spread, seed=(seed, 1))
        h, h_test = np.split(plant(dx, noise=noise, seed=(seed, 2)).h, 2)
        ds, ds_test = np.split(phi(x + dx) - phi(x), 2)
        errors = {
            method: 1 - score(prediction, ds_test, seed=seed).samples["r2"]
            for method, prediction in _predictions(h, ds, h_test).items()
        }
        errors["ratio"] = errors["time_dependent_probe"] / errors["probe"]
        errors["time_only_ratio"] = errors["time_only"] / errors["probe"]
        rows.append({"spread": spread} | {name: estimate(samples) for name, samples in errors.items()})
    return pd.DataFrame(rows)


def _predictions(h: Array, ds: Array, h_test: Array) -> dict[str, Array]:
    each_time = [fit_probe(h[:, t], ds[:, t], alpha=0).predict(h_test[:, t]) for t in range(h.shape[1])]
    return {
        "probe": fit_probe(h, ds, alpha=0).predict(h_test),
        "time_dependent_probe": np.stack(each_time, axis=1),
        "time_only": np.broadcast_to(ds.mean(0), h_test.shape[:-1]),
    }
