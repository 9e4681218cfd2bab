"""The one definition of each score, with bootstrap intervals over trajectories.

Every score is a function of sums over trajectories. So predictions can be streamed into a `Tally`, and the bootstrap is
one matrix product: (replicates, units) counts times (units, sums). A unit is one trajectory or, past 1,000 of them, a
fixed bundle of several.

The second half of the file keeps those sums. A group of samples is one row: the `SUMS`, the relative range of the
target and of the prediction, and their two mean vectors. Scatters are taken about the row's own means and merged by
the formula of Chan, Golub and LeVeque, so that a large offset costs no digits.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from phyip.arrays import Array, spread, to_numpy
from phyip.errors import InputError
from phyip.estimate import Estimate, over_runs
from phyip.probing.arguments import aligned, has_names, sample_weights

# Errors below this share of the target's variance are rounding, and their ratios mean nothing.
LEAST_ERROR = 1e-6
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

# Past this many, trajectories are resampled in this many fixed bundles, which bounds the memory.
MOST_UNITS = 1000

SUMS = (
    *("weight", "yy", "pp", "yp", "error", "relative", "nonzero", "angles", "pointed"),
    # These four belong to finished trajectories. Until then, the first two count values that float32 cannot hold.
    *("scatter_within", "error_within", "correlations", "varying"),
)
SCATTERS, DOUBLE, WITHIN = slice(1, 4), slice(9, 11), slice(9, 13)
MOVES, MEANS = slice(13, 15), slice(15, None)
# A quantity whose range is below this share of its size is constant up to rounding.
SINGLE_ROUNDING, DOUBLE_ROUNDING = 16 * 2.0**-23, 64 * 2.0**-52
# The most numbers in one temporary table.
CHUNK = 2**16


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


def error_of(r2: Array) -> Array:
    """1 - R², no lower than rounding and no higher than a constant's."""
    return np.clip(1 - r2, LEAST_ERROR, 1)


def average(runs: Sequence[Scores], *, new_run: bool = False) -> Scores:
    """The mean of each score over independent runs, with the interval of `over_runs`."""
    return Scores({name: over_runs([run.samples[name] for run in runs], new_run=new_run) for name in runs[0]})


@lru_cache(maxsize=4)
def resampling(units: int, seed: int) -> Array:
    """How often each unit is drawn: a row of ones, then one row for each bootstrap replicate."""
    counts = np.random.default_rng(seed).multinomial(units, np.full(units, 1 / units), REPLICATES)
    # One unit has no spread to resample, so it gets no interval.
    return np.vstack([np.ones(units), counts if units > 1 else counts * np.nan])


def resampled_sums(keys: Array, rows: Array, seed: int) -> Array:
    """The sum of each column, followed by its sums over the resampled trajectories that a `Tally` draws."""
    ranks = np.unique(keys, return_inverse=True)[1]
    units = np.column_stack([np.bincount(ranks % MOST_UNITS, column) for column in rows.T])
    return np.asarray(resampling(len(units), seed) @ units).T


class Tally:
    """Running sums, from which every score follows.

    A trajectory may arrive in pieces, so two mean vectors are kept for each. Where none is split between calls of
    `add`, give the ids of all trajectories as `whole`. The tally then keeps only the bootstrap's units, and its memory
    all but stops growing at 1,000 trajectories. The scores are the same.
    """

    def __init__(self, whole: Array | None = None) -> None:
        self._whole = None if whole is None else np.unique(whole)
        self._arrived = np.zeros(0 if self._whole is None else len(self._whole), bool)
        self._table = np.zeros((0, 0))  # a row for each unit if trajectories come whole, and else for each of them
        # Runs of sorted ids with their places in the table. Each is under half as long as the one before.
        self._index: list[tuple[Array, Array]] = []

    @staticmethod
    def nbytes(trajectories: int, components: int, *, whole: bool = False) -> int:
        """The most that one tally holds between calls, for ids of 8 bytes."""
        rows = min(trajectories, MOST_UNITS) if whole else trajectories + trajectories // 16
        return 8 * rows * _row_length(components) + (9 if whole else 16) * trajectories + 8192

    @staticmethod
    def working_nbytes(components: int) -> int:
        """What `add` or `scores` takes while it runs, with the resampling that all tallies share."""
        counts = 3 * (REPLICATES + 1) * MOST_UNITS
        return 8 * (counts + 12 * CHUNK) + 3 * Tally.nbytes(MOST_UNITS, components, whole=True)

    def add(self, prediction: Array, target: Array, ids: Array, weights: Array) -> None:
        """Take in samples of shape (n, components), with each one's trajectory id and weight."""
        for distinct, rows in _by_trajectory(prediction, target, ids, weights):
            if self._whole is None:
                self._add_pieces(distinct, rows)
            else:
                self._add_whole(self._whole, distinct, rows)

    def _add_pieces(self, ids: Array, rows: Array) -> None:
        places = np.full(len(ids), -1)
        for known, where in self._index:
            nearest = np.searchsorted(known, ids).clip(max=len(known) - 1)
            places = np.where(known[nearest] == ids, where[nearest], places)
        new = places < 0
        before = sum(len(known) for known, _ in self._index)
        count = before + int(new.sum())
        if new.any():
            places[new] = np.arange(before, count)
            self._index.append((ids[new], places[new]))
        while len(self._index) > 1 and 2 * len(self._index[-1][0]) >= len(self._index[-2][0]):
            self._index[-2:] = [_joined(self._index[-2:])]
        if count > len(self._table):
            # In place, so that the table is never held twice. No view of it outlives a call.
            self._table.resize((count + count // 16, rows.shape[1]), refcheck=False)
        _merge_into(self._table, places, rows)

    def _add_whole(self, known: Array, ids: Array, rows: Array) -> None:
        ranks = np.searchsorted(known, ids)
        if ranks.max() == len(known) or (known[ranks] != ids).any() or self._arrived[ranks].any():
            raise InputError("A trajectory came twice, or was not announced. Give the same data on every pass.")
        self._arrived[ranks] = True
        if not len(self._table):
            self._table = np.zeros((min(len(known), MOST_UNITS), rows.shape[1]))
        _merge_into(self._table, ranks % MOST_UNITS, _finished(rows))

    def _units(self) -> Array:
        if self._whole is not None:
            return self._table
        places = _joined(self._index)[1]
        units = np.zeros((min(len(places), MOST_UNITS), self._table.shape[1]))
        bundles = np.arange(len(places)) % MOST_UNITS
        for chunk in _chunks(len(places), units.shape[1]):
            _merge_into(units, bundles[chunk], _finished(self._table[places[chunk]]))
        return units

    def scores(self, seed: int = 0) -> Scores:
        """Every score, on all that was added."""
        if not len(self._table):
            raise InputError("There is nothing to score: give at least one sample with a weight above 0.")
        units = self._units()
        total = _resampled(units, resampling(len(units), seed))
        return Scores(
            {
                "r2": 1 - _ratio(total["error"], total["yy"]),
                "pearson": _correlation(total["yy"], total["pp"], total["yp"]),
                "r2_within": 1 - _ratio(total["error_within"], total["scatter_within"]),
                "pearson_within": _ratio(total["correlations"], total["varying"]),
                "mape": 100 * _ratio(total["relative"], total["nonzero"]),
                "angle": _ratio(total["angles"], total["pointed"]),
                "rmse": np.sqrt(_ratio(total["error"], total["weight"])),
            }
        )


def score(prediction: Any, target: Any, *, vector: bool | None = None, weights: Any = None, seed: int = 0) -> Scores:
    """Score a prediction, with 95% intervals from resampling whole trajectories.

    Args:
        prediction: An array, tensor or DataFrame whose axis 0 runs over trajectories.
        target: Of the same shape. The columns of two DataFrames are matched by name, and their rows by position.
        vector: The last axis holds the components of a vector, not further samples. By default, named columns are
            components. Any other last axis holds samples, and must be declared if R² or ρ depends on it.
        weights: One for each sample or each trajectory. A weight of 0 leaves a sample out, and so does a mask.
        seed: Seeds the bootstrap.

    Returns:
        A mapping from each score's name to its `Estimate`. The glossary defines them.
    """
    prediction = aligned(prediction, target)
    if vector is None and (has_names(prediction) or has_names(target)) and np.ndim(weights) < 2:
        vector = True
    p, y = to_numpy(prediction), to_numpy(target)
    if p.shape != y.shape or y.ndim <= bool(vector) or y.size == 0:
        raise InputError(
            f"Cannot score a prediction of shape {p.shape} against a target of shape {y.shape}. "
            "Give both one shape, with trajectories on axis 0."
        )
    if not {p.dtype.kind, y.dtype.kind} <= set("biuf"):
        raise InputError("Scores need real numbers. Give a complex value as a vector of two components.")
    samples = y.shape[:-1] if vector else y.shape
    w = sample_weights(weights, samples, prediction, target)
    kept = w > 0
    if not kept.any():
        raise InputError("Every sample is masked or has a weight of 0, so there is nothing to score.")
    rows = [values[kept].reshape(kept.sum(), -1) for values in (p, y)]
    if not all(np.isfinite(values).all() for values in rows):
        raise InputError("The prediction or the target holds NaN or infinity. Give those samples a weight of 0.")
    ids = spread(np.arange(samples[0]), samples)[kept]
    tally = Tally(whole=ids)
    tally.add(rows[0], rows[1], ids, w[kept])
    scores = tally.scores(seed)
    # A weight for each entry of the last axis already says that they are samples.
    if vector is None and y.ndim > max(np.ndim(weights), 1) and y.shape[-1] > 1:
        _require_one_reading(scores, *(values.reshape(-1, y.shape[-1]) for values in (p, y, w)))
    return scores


def _require_one_reading(scores: Scores, prediction: Array, target: Array, weights: Array) -> None:
    """Refuse a last axis that gives another R² or ρ as a vector, whose components each have their own mean."""
    kept = weights > 0
    prediction, target = (np.where(kept, values, 0.0).astype(float) for values in (prediction, target))
    # Subtracting one of the values first makes a constant column exactly 0.
    p, y = (v - v[kept.argmax(0), np.arange(v.shape[1])] for v in (prediction, target))
    p, y = (v - np.nan_to_num(_ratio((weights * v).sum(0), weights.sum(0))) for v in (p, y))
    error, yy, pp, yp = ((weights * v).sum() for v in ((prediction - target) ** 2, y * y, p * p, y * p))
    read = np.array([scores.samples[name][0] for name in ("r2", "pearson")])
    other = np.array([1 - _ratio(error, yy), _correlation(yy, pp, yp)])
    if (np.abs(read - other) > DISAGREEMENT * np.maximum(1, np.abs(read))).any():
        raise InputError(
            f"As {y.shape[1]} samples of one quantity, such as time steps, the target's last axis gives "
            f"R² {read[0]:z.3f} and ρ {read[1]:z.3f}. As the components of a vector it gives R² {other[0]:z.3f} and "
            f"ρ {other[1]:z.3f}. Say which you mean with vector=False or vector=True."
        )


def _joined(runs: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    ids, places = (np.concatenate(parts) for parts in zip(*runs, strict=True))
    order = np.argsort(ids, kind="stable")
    return ids[order], places[order]


def _row_length(components: int) -> int:
    return MEANS.start + 2 * components


def _ratio(above: Array, below: Array) -> Array:
    """NaN where `below` is not positive."""
    return np.divide(above, below, out=np.full(np.shape(above), np.nan), where=below > 0)


def _correlation(yy: Array, pp: Array, yp: Array) -> Array:
    """A constant prediction scores 0, and a constant target has no correlation."""
    return _ratio(np.where(pp > 0, yp, 0), np.sqrt(yy) * np.sqrt(np.where(pp > 0, pp, 1)))


def _chunks(rows: int, length: int) -> Iterator[slice]:
    """Slices of a table with rows of `length`, each small enough for a temporary."""
    step = max(1, CHUNK // length)
    return (slice(first, first + step) for first in range(0, rows, step))


def _dot(a: Array, b: Array) -> Array:
    return np.einsum("ij,ij->i", a, b)


def _products(means: Array) -> Array:
    """y·y, p·p and y·p, for rows that hold a target y and a prediction p side by side."""
    y, p = np.split(means, 2, axis=1)
    return np.column_stack([_dot(y, y), _dot(p, p), _dot(y, p)])


def _of_samples(prediction: Array, target: Array, weights: Array) -> Array:
    """A row for each sample."""
    rows = np.zeros((len(target), _row_length(target.shape[1])))
    y, p = np.split(rows[:, MEANS], 2, axis=1)
    y[:] = target
    p[:] = prediction
    miss = p - y
    error = _dot(miss, miss)
    size = np.sqrt(_dot(y, y))
    nonzero = weights * (size > 0)
    sums = {"weight": weights, "error": weights * error, "nonzero": nonzero}
    sums["relative"] = nonzero * np.sqrt(error) / np.where(size > 0, size, 1)
    if y.shape[1] > 1:
        cosine = np.nan_to_num(_ratio(_dot(p, y), size * np.sqrt(_dot(p, p)))).clip(-1, 1)
        sums |= {"angles": nonzero * np.degrees(np.arccos(cosine)), "pointed": nonzero}
    for name, values in sums.items():
        rows[:, SUMS.index(name)] = values
    # Precision is read from the values, since float32 data is often widened on its way here. Integers are exact.
    with np.errstate(over="ignore"):
        for column, values in enumerate((target, prediction), DOUBLE.start):
            rows[:, column] = values.dtype.kind != "f" or (values.astype(np.float32) != values).any(1)
    return rows


def _merged(keys: Array, rows: Array) -> tuple[Array, Array]:
    """The distinct values of the sorted `keys`, and one row for each. All weights are above 0."""
    starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
    if len(starts) == len(keys):
        return keys, rows
    lengths = np.diff(starts, append=len(keys))
    weights = rows[:, :1]
    groups = rows[starts]
    groups[:, : len(SUMS)] = np.add.reduceat(rows[:, : len(SUMS)], starts)
    # Subtracting the group's first mean makes a constant exactly 0.
    first = np.repeat(groups[:, MEANS], lengths, axis=0)
    gaps = rows[:, MEANS] - first
    moves = np.abs(gaps) / (np.abs(first) + np.abs(gaps) + np.finfo(float).tiny)
    moves = np.maximum(moves.reshape(len(rows), 2, -1).max(2), rows[:, MOVES])
    groups[:, MOVES] = np.maximum.reduceat(moves, starts)
    shift = np.add.reduceat(weights * gaps, starts) / groups[:, :1]
    gaps -= np.repeat(shift, lengths, axis=0)
    groups[:, SCATTERS] += np.add.reduceat(weights * _products(gaps), starts)
    groups[:, MEANS] += shift
    return keys[starts], groups


def _by_trajectory(prediction: Array, target: Array, ids: Array, weights: Array) -> Iterator[tuple[Array, Array]]:
    """Sorted ids with a row for each, a chunk at a time. No id comes twice, and samples of weight 0 are left out."""
    order = np.argsort(ids, kind="stable")
    order = order[weights[order] > 0]
    length = _row_length(target.shape[1])
    keys = ids[:0]
    rows = np.empty((0, length))
    for chunk in _chunks(len(order), length):
        taken = order[chunk]
        fresh = _of_samples(prediction[taken], target[taken], weights[taken])
        keys, rows = _merged(np.concatenate([keys, ids[taken]]), np.concatenate([rows, fresh]))
        # The last trajectory may go on in the next chunk.
        done = len(keys) - (chunk.stop < len(order))
        if done:
            yield keys[:done], rows[:done]
        keys, rows = keys[done:], rows[done:]


def _merge_into(table: Array, places: Array, rows: Array) -> None:
    """Merge each row into the table's row at its place, which may still be empty."""
    occupied = np.unique(places[table[places, 0] > 0])
    if len(occupied):
        places = np.concatenate([occupied, places])
        rows = np.concatenate([table[occupied], rows])
    if (places[1:] < places[:-1]).any():
        order = np.argsort(places, kind="stable")
        places, rows = places[order], rows[order]
    places, rows = _merged(places, rows)
    table[places] = rows


def _finished(rows: Array) -> Array:
    """The rows of whole trajectories, with the sums for the scores within them."""
    moving = rows[:, MOVES] > np.where(rows[:, DOUBLE] > 0, DOUBLE_ROUNDING, SINGLE_ROUNDING)
    yy, pp, yp = (rows[:, SCATTERS] * np.column_stack([moving, moving.all(1)])).T
    rows = rows.copy()
    rows[:, WITHIN] = np.column_stack([yy, yy - 2 * yp + pp, np.nan_to_num(_correlation(yy, pp, yp)), yy > 0])
    return rows


def _resampled(units: Array, counts: Array) -> dict[str, Array]:
    """Each of `SUMS` in each bootstrap replicate. `counts` is (replicates, units), and its first row is all ones.

    A replicate's scatter is that within its units plus that between their means.
    """
    weights = units[:, :1]
    # About the median, a replicate that misses one far unit keeps its digits.
    gaps = units[:, MEANS] - np.median(units[weights[:, 0] > 0, MEANS], axis=0, overwrite_input=True)
    squares = weights * _products(gaps)
    gaps *= weights
    # Reading `counts` takes longer than the arithmetic, so one product takes all that is narrow.
    narrow = gaps.shape[1] * len(counts) <= CHUNK
    columns = np.hstack([units[:, : len(SUMS)], squares, gaps if narrow else gaps[:, :0]])
    used = columns.any(0)  # half are 0 for a scalar with no time axis
    table = np.zeros((len(counts), columns.shape[1]))
    table[:, used] = counts @ columns[:, used]
    sums, about_median, means = np.split(table, [len(SUMS), len(SUMS) + 3], axis=1)
    parts = [means] if narrow else (counts[chunk] @ gaps for chunk in _chunks(len(counts), gaps.shape[1]))
    between = about_median - _ratio(np.concatenate([_products(part) for part in parts]), sums[:, :1])
    real = between[:, :2] > 1e-13 * about_median[:, :2]
    sums[:, SCATTERS] += between * np.column_stack([real, real.all(1)])
    everything = _all_merged(units)
    sums[0, SCATTERS] = everything[SCATTERS]
    sums[:, SCATTERS][:, :2] *= everything[MOVES] > DOUBLE_ROUNDING
    return dict(zip(SUMS, sums.T, strict=True))


def _all_merged(units: Array) -> Array:
    everything = np.zeros((1, units.shape[1]))
    for chunk in _chunks(*units.shape):
        rows = units[chunk][units[chunk, 0] > 0]
        if len(rows):
            _merge_into(everything, np.zeros(len(rows), int), rows)
    return everything[0]
