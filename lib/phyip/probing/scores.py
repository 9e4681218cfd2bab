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
from phyip.probing.columns import aligned
from phyip.probing.masks import visible_weights, without_masked
from phyip.probing.tallying.sums import CHUNK, by_trajectory, correlation, ratio, resampled
from phyip.probing.tallying.trajectories import MOST_UNITS, OpenTrajectories, WholeTrajectories

REPLICATES = 1000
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


def resampled_sums(keys: Array, rows: Array, seed: int) -> Array:
    """The sum of each column, followed by its sums over the resampled trajectories that a `Tally` draws."""
    trajectories = sum_by(keys, rows)[1]
    units = sum_by(np.arange(len(trajectories)) % MOST_UNITS, trajectories)[1]
    return np.asarray(resampling(len(units), seed) @ units).T


class Tally:
    """Running sums, from which every score follows.

    A trajectory may arrive in pieces, so two mean vectors are kept for each. Where none is split between calls of
    `add`, give the ids of all trajectories as `whole`. The tally then keeps only the bootstrap's units, and its memory
    all but stops growing at 1,000 trajectories. The scores are the same.
    """

    def __init__(self, whole: Array | None = None) -> None:
        self._sums = OpenTrajectories() if whole is None else WholeTrajectories(whole)

    @staticmethod
    def nbytes(trajectories: int, components: int, *, whole: bool = False) -> int:
        """The most that one tally holds between calls."""
        return (WholeTrajectories if whole else OpenTrajectories).nbytes(trajectories, components)

    @staticmethod
    def working_nbytes(components: int) -> int:
        """What `add` or `scores` takes while it runs, with the resampling that all tallies share."""
        return 8 * (3 * (REPLICATES + 1) * MOST_UNITS + 12 * CHUNK) + 3 * WholeTrajectories.nbytes(
            MOST_UNITS, components
        )

    def add(self, prediction: Array, target: Array, ids: Array, weights: Array) -> None:
        """Take in samples of shape (n, components), with each one's trajectory id and weight."""
        for distinct, rows in by_trajectory(prediction, target, ids, weights):
            self._sums.add(distinct, rows)

    def scores(self, seed: int = 0) -> Scores:
        """Every score, on all that was added."""
        units = self._sums.units()
        if not len(units):
            raise InputError("There is nothing to score: give at least one sample with a weight above 0.")
        total = resampled(units, resampling(len(units), seed))
        return Scores(
            {
                "r2": 1 - ratio(total["error"], total["yy"]),
                "pearson": correlation(total["yy"], total["pp"], total["yp"]),
                "r2_within": 1 - ratio(total["error_within"], total["scatter_within"]),
                "pearson_within": ratio(total["correlations"], total["varying"]),
                "mape": 100 * ratio(total["relative"], total["nonzero"]),
                "angle": ratio(total["angles"], total["pointed"]),
                "rmse": np.sqrt(ratio(total["error"], total["weight"])),
            }
        )


def score(prediction: Any, target: Any, *, vector: bool | None = None, weights: Any = None, seed: int = 0) -> Scores:
    """Score a prediction, with 95% intervals from resampling whole trajectories.

    Args:
        prediction: An array, tensor or DataFrame whose axis 0 runs over trajectories.
        target: Of the same shape. The columns of two DataFrames are matched by name, and their rows by position.
        vector: The last axis holds the components of a vector, not further samples. If this is not given, they
            are samples, and there is a warning if R² or ρ would differ by over 0.01 for a vector.
        weights: One for each sample or each trajectory. A weight of 0 leaves a sample out, and so does a mask.
        seed: Seeds the bootstrap.

    Returns:
        A mapping from each score's name to its `Estimate`. The notation page defines them.
    """
    prediction = aligned(prediction, target)
    p, y = to_numpy(prediction), to_numpy(target)
    if p.shape != y.shape or y.ndim <= bool(vector) or y.size == 0:
        raise InputError(
            f"Cannot score a prediction of shape {p.shape} against a target of shape {y.shape}. "
            "Give both one shape, with trajectories on axis 0."
        )
    if not {p.dtype.kind, y.dtype.kind} <= set("biuf"):
        raise InputError("Scores need real numbers. Give a complex value as a vector of two components.")
    samples = y.shape[:-1] if vector else y.shape
    w = np.ones(len(y)) if weights is None else visible_weights(weights).astype(float)
    if w.shape != samples[: w.ndim] or not (np.isfinite(w).all() and (w >= 0).all() and w.any()):
        raise InputError(
            f"Give finite weights of at least 0, not all 0, for the {samples} samples. Got shape {w.shape}."
        )
    # A weight for each entry of the last axis already says that they are samples.
    components = y.shape[-1] if vector is None and y.ndim > w.ndim else 1
    w = without_masked(w, samples, prediction, target)
    if not (kept := w > 0).any():
        raise InputError("Every sample is masked or has a weight of 0, so there is nothing to score.")
    rows = [values[kept].reshape(kept.sum(), -1) for values in (p, y)]
    if not all(np.isfinite(values).all() for values in rows):
        raise InputError("The prediction or the target holds NaN or infinity. Give those samples a weight of 0.")
    ids = spread(np.arange(samples[0]), samples)[kept]
    tally = Tally(whole=ids)
    tally.add(rows[0], rows[1], ids, w[kept])
    scores = tally.scores(seed)
    if components > 1:
        _warn_if_vectors_differ(scores, *(values.reshape(-1, components) for values in (p, y, w)))
    return scores


def _warn_if_vectors_differ(scores: Scores, prediction: Array, target: Array, weights: Array) -> None:
    """As vectors, the errors stay the same, and each component is centred on its own mean."""
    kept = weights > 0
    prediction, target = (np.where(kept, values, 0.0).astype(float) for values in (prediction, target))
    # Taking a row's own value off leaves exact zeros of a constant.
    p, y = (v - v[kept.argmax(0), np.arange(v.shape[1])] for v in (prediction, target))
    p, y = (v - np.nan_to_num(ratio((weights * v).sum(0), weights.sum(0))) for v in (p, y))
    error, yy, pp, yp = ((weights * v).sum() for v in ((prediction - target) ** 2, y * y, p * p, y * p))
    read = np.array([scores.samples[name][0] for name in ("r2", "pearson")])
    other = np.array([1 - ratio(error, yy), correlation(yy, pp, yp)])
    if (np.abs(read - other) > DISAGREEMENT * np.maximum(1, np.abs(read))).any():
        warnings.warn(
            f"The target's last axis was read as {y.shape[1]} samples of one quantity, such as time steps, which gives "
            f"R² {read[0]:z.3f} and ρ {read[1]:z.3f}. As the components of a vector it gives R² {other[0]:z.3f} and "
            f"ρ {other[1]:z.3f}. Say which you mean with vector=False or vector=True.",
            stacklevel=3,
        )
