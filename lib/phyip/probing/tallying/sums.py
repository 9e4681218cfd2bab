"""The row of sums that stands for a group of samples, and how such rows merge.

A row holds `SUMS`, then how far the target and the prediction move, then their two mean vectors. Scatters are about the
row's own means, so no group's size or offset costs another group any digits.
"""

from collections.abc import Iterator

import numpy as np

from phyip.arrays import Array

SUMS = (
    *("weight", "yy", "pp", "yp", "error", "relative", "nonzero", "angles", "pointed"),
    # These four belong to finished trajectories. Until then, the first two count values that float32 cannot hold.
    *("scatter_within", "error_within", "correlations", "varying"),
)
SCATTERS, DOUBLE, WITHIN = slice(1, 4), slice(9, 11), slice(9, 13)
MOVES, MEANS = slice(13, 15), slice(15, None)
# A quantity that moves by less than this share of its size is constant up to rounding.
SINGLE_ROUNDING, DOUBLE_ROUNDING = 16 * 2.0**-23, 64 * 2.0**-52
# The most numbers in one temporary table.
CHUNK = 2**16


def row_length(components: int) -> int:
    """The numbers in one row."""
    return MEANS.start + 2 * components


def ratio(above: Array, below: Array) -> Array:
    """NaN where `below` is not positive."""
    return np.divide(above, below, out=np.full(np.shape(above), np.nan), where=below > 0)


def correlation(yy: Array, pp: Array, yp: Array) -> Array:
    """A constant prediction scores 0, and a constant target has no correlation."""
    return ratio(np.where(pp > 0, yp, 0), np.sqrt(yy) * np.sqrt(np.where(pp > 0, pp, 1)))


def chunks(rows: int, length: int) -> Iterator[slice]:
    """Slices of a table with rows of `length`, each small enough for a temporary."""
    step = max(1, CHUNK // length)
    return (slice(first, first + step) for first in range(0, rows, step))


def _dot(a: Array, b: Array) -> Array:
    return np.einsum("ij,ij->i", a, b)


def _products(means: Array) -> Array:
    y, p = np.split(means, 2, axis=1)
    return np.column_stack([_dot(y, y), _dot(p, p), _dot(y, p)])


def _of_samples(prediction: Array, target: Array, weights: Array) -> Array:
    """A row for each sample."""
    rows = np.zeros((len(target), row_length(target.shape[1])))
    y, p = np.split(rows[:, MEANS], 2, axis=1)
    y[:], p[:] = target, prediction
    miss = p - y
    error, size = _dot(miss, miss), np.sqrt(_dot(y, y))
    nonzero = weights * (size > 0)
    sums = {"weight": weights, "error": weights * error, "nonzero": nonzero}
    sums["relative"] = nonzero * np.sqrt(error) / np.where(size > 0, size, 1)
    if y.shape[1] > 1:
        cosine = np.nan_to_num(ratio(_dot(p, y), size * np.sqrt(_dot(p, p)))).clip(-1, 1)
        sums |= {"angles": nonzero * np.degrees(np.arccos(cosine)), "pointed": nonzero}
    for name, values in sums.items():
        rows[:, SUMS.index(name)] = values
    # Precision is read from the values, since float32 data is often widened on its way here. Integers are exact.
    with np.errstate(over="ignore"):
        for column, values in enumerate((target, prediction), DOUBLE.start):
            rows[:, column] = values.dtype.kind != "f" or (values.astype(np.float32) != values).any(1)
    return rows


def merged(keys: Array, rows: Array) -> tuple[Array, Array]:
    """The distinct values of the sorted `keys`, and one row for each. All weights are above 0."""
    starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
    if len(starts) == len(keys):
        return keys, rows
    lengths, weights = np.diff(starts, append=len(keys)), rows[:, :1]
    groups = rows[starts]
    groups[:, : len(SUMS)] = np.add.reduceat(rows[:, : len(SUMS)], starts)
    # Taking a group's first mean off leaves exact zeros of a constant.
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


def by_trajectory(prediction: Array, target: Array, ids: Array, weights: Array) -> Iterator[tuple[Array, Array]]:
    """Sorted ids with a row for each, a chunk at a time. No id comes twice, and samples of weight 0 are left out."""
    order = np.argsort(ids, kind="stable")
    order, length = order[weights[order] > 0], row_length(target.shape[1])
    keys, rows = ids[:0], np.empty((0, length))
    for chunk in chunks(len(order), length):
        taken = order[chunk]
        fresh = _of_samples(prediction[taken], target[taken], weights[taken])
        keys, rows = merged(np.concatenate([keys, ids[taken]]), np.concatenate([rows, fresh]))
        # The last trajectory may go on in the next chunk.
        done = len(keys) - (chunk.stop < len(order))
        if done:
            yield keys[:done], rows[:done]
        keys, rows = keys[done:], rows[done:]


def merge_into(table: Array, places: Array, rows: Array) -> None:
    """Merge each row into the table's row at its place, which may still be empty."""
    if len(held := places[table[places, 0] > 0]):
        held = np.unique(held)
        places, rows = np.concatenate([held, places]), np.concatenate([table[held], rows])
    if (places[1:] < places[:-1]).any():
        order = np.argsort(places, kind="stable")
        places, rows = places[order], rows[order]
    places, rows = merged(places, rows)
    table[places] = rows


def finished(rows: Array) -> Array:
    """The rows of whole trajectories, with the sums for the scores within them."""
    moving = rows[:, MOVES] > np.where(rows[:, DOUBLE] > 0, DOUBLE_ROUNDING, SINGLE_ROUNDING)
    yy, pp, yp = (rows[:, SCATTERS] * np.column_stack([moving, moving.all(1)])).T
    rows = rows.copy()
    rows[:, WITHIN] = np.column_stack([yy, yy - 2 * yp + pp, np.nan_to_num(correlation(yy, pp, yp)), yy > 0])
    return rows


def resampled(units: Array, counts: Array) -> dict[str, Array]:
    """Each of `SUMS`, for each row of `counts`, whose first row is all ones. Scatters are about each row's means."""
    weights = units[:, :1]
    [everything] = _all_merged(units)
    # About the median, a replicate that misses one far unit keeps its digits.
    gaps = units[:, MEANS] - np.median(units[weights[:, 0] > 0, MEANS], axis=0, overwrite_input=True)
    squares = weights * _products(gaps)
    gaps *= weights
    # Reading `counts` takes longer than the arithmetic, so one product takes all that is narrow.
    narrow = gaps.shape[1] * len(counts) <= CHUNK
    table = _product(counts, np.hstack([units[:, : len(SUMS)], squares, gaps if narrow else gaps[:, :0]]))
    sums, about_median, means = np.split(table, [len(SUMS), len(SUMS) + 3], axis=1)
    parts = [means] if narrow else (counts[chunk] @ gaps for chunk in chunks(len(counts), gaps.shape[1]))
    between = about_median - ratio(np.concatenate([_products(part) for part in parts]), sums[:, :1])
    real = between[:, :2] > 1e-13 * about_median[:, :2]
    sums[:, SCATTERS] += between * np.column_stack([real, real.all(1)])
    sums[0, SCATTERS] = everything[SCATTERS]
    sums[:, SCATTERS][:, :2] *= everything[MOVES] > DOUBLE_ROUNDING
    return dict(zip(SUMS, sums.T, strict=True))


def _product(counts: Array, columns: Array) -> Array:
    """`counts @ columns`, sparing the columns of zeros, which are half of them for a scalar with no time axis."""
    product, used = np.zeros((len(counts), columns.shape[1])), columns.any(0)
    product[:, used] = counts @ columns[:, used]
    return product


def _all_merged(units: Array) -> Array:
    everything = np.zeros((1, units.shape[1]))
    for chunk in chunks(*units.shape):
        if len(rows := units[chunk][units[chunk, 0] > 0]):
            merge_into(everything, np.zeros(len(rows), int), rows)
    return everything
