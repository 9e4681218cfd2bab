"""The one definition of each score, with bootstrap intervals over trajectories.

Every score is a function of sums over trajectories. So predictions can be streamed, and a
bootstrap replicate is one matrix product.
"""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from phyip.arrays import Array, spread, to_numpy
from phyip.errors import InputError
from phyip.estimate import Estimate, over_runs

REPLICATES = 1000
# Past this many, trajectories are resampled in this many fixed bundles, which bounds the memory.
MOST_UNITS = 1000
# Two readings of a target's last axis disagree if R² or ρ differs by more than this.
DISAGREEMENT = 0.01

RANGES = {
    "r2": (-np.inf, 1),
    "pearson": (-1, 1),
    "r2_within": (-np.inf, 1),
    "pearson_within": (-1, 1),
    "mape": (0, np.inf),
    "angle": (0, 180),
    "rmse": (0, np.inf),
}


@dataclass(frozen=True, eq=False)
class Scores(Mapping[str, Estimate]):
    """Maps `r2`, `pearson`, `r2_within`, `pearson_within`, `mape`, `angle` and `rmse` to estimates.

    Attributes:
        samples: For each score, its value followed by its bootstrap replicates. Two sets of scores
            on the same trajectories with the same seed are paired, replicate by replicate.
    """

    samples: dict[str, Array]

    def __getitem__(self, name: str) -> Estimate:
        return Estimate.from_samples(self.samples[name], RANGES[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self.samples)

    def __len__(self) -> int:
        return len(self.samples)

    def __repr__(self) -> str:
        return "\n".join(f"{name:>14}  {value}" for name, value in self.items())

    def minus(self, other: "Scores", name: str) -> Estimate:
        """The paired difference in one score."""
        return estimate(self.samples[name] - other.samples[name])


def estimate(samples: Array) -> Estimate:
    """The estimate from a value followed by its replicates."""
    return Estimate.from_samples(samples)


def average(runs: Sequence[Scores], *, new_run: bool = False) -> Scores:
    """`over_runs` for every score."""
    return Scores({name: over_runs([run.samples[name] for run in runs], new_run=new_run) for name in runs[0]})


@lru_cache(maxsize=4)
def resampling(units: int, seed: int) -> Array:
    """How often each unit is drawn: a row of ones, then one row for each bootstrap replicate."""
    counts = np.random.default_rng(seed).multinomial(units, np.full(units, 1 / units), REPLICATES)
    # One unit has no spread to resample, so it gets no interval.
    return np.vstack([np.ones(units), counts if units > 1 else counts * np.nan])


def sum_by(keys: Array, rows: Array) -> tuple[Array, Array]:
    """The distinct keys, and the sum of the rows of each."""
    order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    return distinct, np.add.reduceat(rows[order], starts)


def _ratio(above: Array, below: Array) -> Array:
    return np.divide(above, below, out=np.full(np.shape(above), np.nan), where=below > 0)


def _centred(sums: Array) -> tuple[Array, Array, Array]:
    """From rows that start as a `Tally`'s do: the scatter of the target, of the prediction, and across."""
    weight, yy, pp, yp = sums[:, :4].T
    y, p = np.split(sums[:, 9:], 2, axis=1)
    yy_c, pp_c, yp_c = (raw - _ratio((a * b).sum(1), weight) for raw, a, b in ((yy, y, y), (pp, p, p), (yp, y, p)))
    # What is left of a constant after centring is rounding error.
    yy_c, pp_c = np.where(yy_c > 1e-12 * yy, yy_c, 0), np.where(pp_c > 1e-12 * pp, pp_c, 0)
    return yy_c, pp_c, np.where((yy_c > 0) & (pp_c > 0), yp_c, 0)


def _correlation(yy: Array, pp: Array, yp: Array) -> Array:
    """A constant prediction scores 0, and a constant target has no correlation."""
    return _ratio(yp, np.sqrt(yy) * np.sqrt(np.where(pp > 0, pp, 1)))


class Tally:
    """Running sums for each trajectory, from which every score follows."""

    def __init__(self) -> None:
        self._parts: list[tuple[Array, Array]] = []
        self._origin: Array | None = None

    def add(self, prediction: Array, target: Array, ids: Array, weights: Array) -> None:
        """Take in samples of shape (n, components), with each one's trajectory id and weight."""
        if not len(ids):
            return
        prediction, target = prediction.astype(float), target.astype(float)
        if self._origin is None:
            self._origin = target[0]
        y, p = target - self._origin, prediction - self._origin
        error, size, predicted_size = (np.linalg.norm(v, axis=1) for v in (prediction - target, target, prediction))
        pointed = (size > 0) & (target.shape[1] > 1)
        cosine = np.nan_to_num(_ratio((prediction * target).sum(1), size * predicted_size)).clip(-1, 1)
        columns = [np.ones(len(y)), (y * y).sum(1), (p * p).sum(1), (y * p).sum(1), error**2]
        columns += [np.nan_to_num(_ratio(error, size)), size > 0, np.degrees(np.arccos(cosine)) * pointed, pointed]
        self._parts.append(sum_by(ids, np.column_stack([*columns, y, p]) * weights[:, None]))

    def scores(self, seed: int = 0) -> Scores:
        """Every score, on all that was added."""
        ids, sums = zip(*self._parts, strict=True)
        trajectories = sum_by(np.concatenate(ids), np.concatenate(sums))[1]
        yy, pp, yp = _centred(trajectories)
        within = [yy, yy - 2 * yp + pp, np.nan_to_num(_correlation(yy, pp, yp)), yy > 0]
        units = sum_by(np.arange(len(yy)) % MOST_UNITS, np.column_stack([*within, trajectories]))[1]
        totals = resampling(len(units), seed) @ units
        scatter_within, error_within, correlations, varying = totals[:, :4].T
        weight, _, _, _, error, relative, nonzero, angles, pointed = totals[:, 4:13].T
        yy, pp, yp = _centred(totals[:, 4:])
        return Scores(
            {
                "r2": 1 - _ratio(error, yy),
                "pearson": _correlation(yy, pp, yp),
                "r2_within": 1 - _ratio(error_within, scatter_within),
                "pearson_within": _ratio(correlations, varying),
                "mape": 100 * _ratio(relative, nonzero),
                "angle": _ratio(angles, pointed),
                "rmse": np.sqrt(_ratio(error, weight)),
            }
        )


def score(prediction: Any, target: Any, *, vector: bool | None = None, weights: Any = None, seed: int = 0) -> Scores:
    """Score a prediction, with 95% intervals from resampling whole trajectories.

    Args:
        prediction: An array or tensor whose axis 0 runs over trajectories.
        target: Of the same shape.
        vector: The last axis holds the components of a vector, not further samples. If this is not given, they
            are samples, and there is a warning if R² or ρ would differ by over 0.01 for a vector.
        weights: One for each sample or each trajectory. A weight of 0 leaves a sample out.
        seed: Seeds the bootstrap.

    Returns:
        A mapping from each score's name to its `Estimate`. The notation page defines them.
    """
    p, y = to_numpy(prediction), to_numpy(target)
    if p.shape != y.shape or y.ndim <= bool(vector) or y.size == 0:
        raise InputError(
            f"Cannot score a prediction of shape {p.shape} against a target of shape {y.shape}. "
            "Give both one shape, with trajectories on axis 0."
        )
    if not {p.dtype.kind, y.dtype.kind} <= set("biuf"):
        raise InputError("Scores need real numbers. Give a complex value as a vector of two components.")
    samples = y.shape[:-1] if vector else y.shape
    w = np.ones(len(y)) if weights is None else to_numpy(weights).astype(float)
    if w.shape != samples[: w.ndim] or not (np.isfinite(w).all() and (w >= 0).all() and w.any()):
        raise InputError(
            f"Give finite weights of at least 0, not all 0, for the {samples} samples. Got shape {w.shape}."
        )
    kept = spread(w, samples) > 0
    # A weight for each entry of the last axis already says that they are samples.
    components = y.shape[-1] if vector is None and y.ndim > w.ndim else 1
    p, y = (values[kept].reshape(kept.sum(), -1) for values in (p, y))
    if not (np.isfinite(p).all() and np.isfinite(y).all()):
        raise InputError("The prediction or the target holds NaN or infinity. Give those samples a weight of 0.")
    tally = Tally()
    w = spread(w, samples)[kept]
    tally.add(p, y, spread(np.arange(samples[0]), samples)[kept], w)
    scores = tally.scores(seed)
    if components > 1:
        _warn_if_vectors_differ(scores, p.reshape(-1, components), y.reshape(-1, components), w[::components])
    return scores


def _warn_if_vectors_differ(scores: Scores, prediction: Array, target: Array, weights: Array) -> None:
    """As vectors, the errors stay the same, and each component is centred on its own mean."""
    prediction, target = prediction.astype(float), target.astype(float)
    # Taking the first row off leaves exact zeros of a constant.
    p, y = (v - v[0] - np.average(v - v[0], 0, weights) for v in (prediction, target))
    error, yy, pp, yp = (weights @ v.sum(1) for v in ((prediction - target) ** 2, y * y, p * p, y * p))
    read = np.array([scores.samples[name][0] for name in ("r2", "pearson")])
    other = np.array([1 - _ratio(error, yy), _correlation(yy, pp, yp)])
    if (np.abs(read - other) > DISAGREEMENT * np.maximum(1, np.abs(read))).any():
        warnings.warn(
            f"The target's last axis was read as {y.shape[1]} samples of one quantity, such as time steps, which gives "
            f"R² {read[0]:z.3f} and ρ {read[1]:z.3f}. As the components of a vector it gives R² {other[0]:z.3f} and "
            f"ρ {other[1]:z.3f}. Say which you mean with vector=False or vector=True.",
            stacklevel=3,
        )
