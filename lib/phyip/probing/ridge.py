"""The one ridge regression: minimise Σ w ‖y - W h - b‖² + alpha ‖W‖².

It works on the mean and the scatter matrix of the rows [h, y], so its memory does not grow with the data. `Moments` is
the interface. Beneath it, `Stream` sums rows into a `Summary`, `live` picks the features that a probe may use, and
`solutions` solves the normal equations.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any, Self

import numpy as np
import scipy

from phyip.arrays import Array, is_tensor, to_numpy
from phyip.errors import InputError
from phyip.probing.arguments import in_order, sample_weights

# Rows are gathered into blocks, since small matrix products are slow.
BLOCK_ROWS = 1024
# With fewer features than this, waking scipy's threads beside numpy's costs more than its solver saves.
WIDE = 512
_ARRAYS = ("origin", "offset", "scatter", "low", "high")

# A range of at most this many epsilons of a feature's size is rounding.
ROUNDING = 4
# A feature is rare if it is active on fewer samples than this, with their share of all clipped to these limits.
FEW_SAMPLES = 100
RARE_SHARES = (0.01, 0.25)
# A rare feature is faint if (active samples × its range) is below this many deviations of an ordinary feature.
HANDFUL = 10
# A rare, faint feature is still kept if it removes this share of the squared error that the other features leave.
NEEDED_SHARE = 0.9
# So is one that is active on this many samples, explains this share of a target, and has this t² for its weight.
SEVERAL_SAMPLES, MATERIAL_SHARE, CLEAR_T2 = 8, 0.01, 25
# All of them are kept if together they leave only this share of that error.
EXACT_SHARE = 1e-4

EPSILON = np.finfo(float).eps
# Eigenvalues are accurate only beside the largest, so they serve features whose variances lie within this ratio.
EVEN_RATIO = 1e5


def block_rows(columns: int) -> int:
    """The rows in a block. Wide rows take more, since each block also costs a few passes over the scatter."""
    return BLOCK_ROWS * (1 if columns < 512 else 2)


@dataclass(frozen=True, eq=False)
class Summary:
    """The sufficient statistics of some weighted rows. Its arrays are never written to.

    Attributes:
        total: The sum of the weights.
        rows: How many rows had a weight above 0.
        single: Whether any features came in single precision or less.
        origin: A point near the mean.
        offset: The mean less the origin. Kept apart, the two hold more digits than their sum.
        scatter: Σ w (x - mean)(x - mean)ᵀ, of shape (columns, columns).
        low: Each column's least value.
        high: Each column's greatest value.
    """

    total: float
    rows: int
    single: bool
    origin: Any
    offset: Any
    scatter: Any
    low: Any
    high: Any

    @staticmethod
    def empty(columns: int) -> "Summary":
        """The summary of no rows."""
        zeros = np.zeros(columns)
        square = np.broadcast_to(0.0, (columns, columns))
        return Summary(0.0, 0, False, zeros, zeros, square, zeros + np.inf, zeros - np.inf)

    def converted(self, convert: Callable[[Any], Any]) -> "Summary":
        """This summary with each array moved to another library or device."""
        return replace(self, **{name: convert(getattr(self, name)) for name in _ARRAYS})

    def select(self, columns: Array) -> "Summary":
        """The summary of these columns alone."""
        if np.array_equal(columns, np.arange(len(self.origin))):
            return self
        vectors = {name: getattr(self, name)[columns] for name in _ARRAYS if name != "scatter"}
        return replace(self, scatter=self.scatter.take(columns, 0).take(columns, 1), **vectors)

    def __add__(self, other: "Summary") -> "Summary":
        if not (self.total and other.total):
            return self if self.total else other
        total = self.total + other.total
        gap = (other.origin - self.origin) + (other.offset - self.offset)
        share = other.total / total
        between = gap * np.sqrt(self.total * share)
        scatter = np.outer(between, between)
        scatter += self.scatter
        scatter += other.scatter
        low = np.minimum(self.low, other.low)
        high = np.maximum(self.high, other.high)
        rows = self.rows + other.rows
        single = self.single or other.single
        return Summary(total, rows, single, self.origin, self.offset + share * gap, scatter, low, high)


class Stream:
    """Accumulates a `Summary`. Rows are buffered in one block of float64, on the device of the features."""

    def __init__(self, summary: Summary, like: Any) -> None:
        self._weights = np.empty(block_rows(len(summary.origin)))
        self._waiting = 0
        # The spare last row carries the term that merges two means through the block's own product.
        shape = (len(self._weights) + 1, len(summary.origin))
        self._block: Any
        if is_tensor(like):
            import torch

            # A block made in inference mode could not be written to outside it.
            with torch.inference_mode(False):
                device = "cpu" if like.device.type == "mps" else like.device
                self._block = torch.empty(shape, dtype=torch.float64, device=device)
        else:
            self._block = np.empty(shape)
        self._summary = summary.converted(self._here)

    def add(self, features: Any, targets: Any, weights: Array) -> None:
        """Take in the rows whose weight is above 0."""
        features, targets = (v.detach() if is_tensor(v) else to_numpy(v) for v in (features, targets))
        if "float" in str(features.dtype) and features.dtype.itemsize < 8:
            self._summary = replace(self._summary, single=True)
        kept = None if weights.all() else np.flatnonzero(weights)
        width = features.shape[1]
        first = 0
        count = len(weights if kept is None else kept)
        while first < count:
            last = min(count, first + len(self._weights) - self._waiting)
            rows = slice(first, last) if kept is None else kept[first:last]
            room = slice(self._waiting, self._waiting + last - first)
            self._block[room, :width] = self._here(features[rows])
            self._block[room, width:] = self._here(targets[rows])
            self._weights[room] = weights[rows]
            first = last
            self._waiting = room.stop
            if self._waiting == len(self._weights):
                self._flush()

    def finish(self) -> Summary:
        """The summary of all rows, in numpy."""
        if self._waiting:
            self._flush()
        return self._summary.converted(to_numpy)

    def _here(self, values: Any) -> Any:
        """`values` in the block's library and on its device."""
        if not is_tensor(self._block):
            return to_numpy(values)
        if is_tensor(values):
            return values.to(self._block.device)
        return self._block.new_tensor(np.ascontiguousarray(values, float))

    def _flush(self) -> None:
        """Centre the buffered rows, and merge their statistics into the summary."""
        old = self._summary
        count = self._waiting
        self._waiting = 0
        block = self._block[: count + 1]
        rows = self._block[:count]
        weights = self._weights[:count]
        low, high = (rows.amin(0), rows.amax(0)) if is_tensor(rows) else (rows.min(0), rows.max(0))
        added = float(weights.sum())
        total = old.total + added
        shares = self._here(weights / added)
        origin = old.origin if old.total else shares @ rows
        rows -= origin
        mean = shares @ rows
        rows -= mean
        if (weights != 1).any():
            rows *= self._here(np.sqrt(weights))[:, None]
        gap = mean - old.offset
        share = added / total
        block[-1] = gap * (old.total * share) ** 0.5
        scatter = _gram(block)
        scatter += old.scatter
        low, high = low.clip(max=old.low), high.clip(min=old.high)
        self._summary = Summary(
            total, old.rows + count, old.single, origin, old.offset + share * gap, scatter, low, high
        )


def _gram(block: Any) -> Any:
    if is_tensor(block) and block.is_cpu:
        import torch

        # numpy computes one triangle of this product, and torch both.
        return torch.from_numpy(_gram(block.numpy()))
    return block.T @ block


def varying(summary: Summary, width: int, dtype: type = np.float64) -> Array:
    """True for each feature that varies by more than the rounding of `dtype`."""
    low, high = summary.low[:width], summary.high[:width]
    moves = high - low > ROUNDING * float(np.finfo(dtype).eps) * np.abs(high)
    return moves & (summary.scatter.diagonal()[:width] > 0)


def live(summary: Summary, width: int) -> Array:
    """True for each feature that it is safe to scale to unit variance.

    A nearly dead unit rests at one end of its range, and leaves it faintly on a few samples. Scaled up, it is fitted
    to those, and the first new sample that truly wakes it is predicted thousands of times too far out. So a feature
    that is both rare and faint is left out, unless it is an indicator or a target needs it.
    """
    alive = varying(summary, width, np.float32 if summary.single else np.float64)
    used = np.flatnonzero(alive)
    variance = summary.scatter.diagonal()[used] / summary.total
    below = (summary.origin - summary.low + summary.offset)[used]
    above = (summary.high - summary.origin - summary.offset)[used]
    # (E x)² / E x², with x measured from the nearer end. For an indicator it is the share of samples that have it.
    rest = np.minimum(below, above) ** 2
    share = rest / (rest + variance)
    rare = share < np.clip(FEW_SAMPLES / max(summary.rows, 1), *RARE_SHARES)
    if rare.all():
        return alive
    ordinary = np.sqrt(np.quantile(variance[~rare], 0.9, method="lower"))
    faint = np.minimum(share * summary.rows, FEW_SAMPLES) * (below + above) < HANDFUL * ordinary
    # Only a feature with two values reaches the Bhatia–Davis bound. Firing once does not show that it has two.
    indicator = (variance > (1 - 1e-9) * below * above) & (share * summary.rows > 1.5)
    doubtful = rare & faint & ~indicator
    several = share * summary.rows >= SEVERAL_SAMPLES
    # Each feature that is kept lowers the error, against which the next one may stand out.
    while (
        doubtful.any() and (needed := _needed(summary, used[~doubtful], used[doubtful], several[doubtful], width)).any()
    ):
        doubtful[np.flatnonzero(doubtful)[needed]] = False
    alive[used[doubtful]] = False
    return alive


def _needed(summary: Summary, trusted: Array, doubtful: Array, several: Array, width: int) -> Array:
    """True for each doubtful feature that explains much of what the trusted ones leave of some target.

    `several` says which are active on enough samples for a clear weight to be believed.
    """
    count = len(doubtful)
    if summary.rows < len(trusted) + FEW_SAMPLES:
        return np.zeros(count, bool)
    scatter = summary.scatter
    targets = width + np.flatnonzero(varying(summary, len(scatter))[width:])
    order = np.concatenate([trusted, doubtful, targets])
    size = np.sqrt(scatter.diagonal()[order])
    correlation = scatter[np.ix_(order, order)] / size / size[:, None]
    left = _left_after(correlation, len(trusted))
    # The floor keeps rounding error from passing for something to explain.
    errors = left.diagonal() + 1e-6
    removed = left[:count, count:] ** 2 / errors[:count, None]
    errors = errors[count:]
    clear = removed * (summary.rows - len(trusted)) > CLEAR_T2 * errors
    needed = (removed > NEEDED_SHARE * errors) | (several[:, None] & clear & (removed > MATERIAL_SHARE))
    spare = summary.rows >= len(trusted) + count + FEW_SAMPLES
    exact = spare and (_left_after(left, count).diagonal() + 1e-6 < EXACT_SHARE * errors).any()
    return np.asarray(needed.any(1) | exact)


def _left_after(scatter: Array, count: int) -> Array:
    """The scatter of the later columns once they have been regressed on the first `count`."""
    cross = scatter[:count, count:]
    fitted = np.linalg.solve(scatter[:count, :count] + 1e-10 * np.eye(count), cross)
    return np.asarray(scatter[count:, count:] - cross.T @ fitted)


def solutions(gram: Array, cross: Array, alphas: Sequence[float]) -> list[Array]:
    """(gram + alpha I)⁻¹ cross for each strength, and the solution of least norm at 0. The diagonal is positive."""
    if not len(gram) or not len(alphas):
        return [cross for _ in alphas]
    even = gram.diagonal().max() <= EVEN_RATIO * gram.diagonal().min()
    well_posed = min(alphas) > (1e-13 if even else 1e-9) * gram.trace()
    if well_posed and len(alphas) == 1:
        # One well-posed system is solved ten times faster directly.
        return [_equilibrated(gram + alphas[0] * np.eye(len(gram)), cross)]
    if well_posed and even and len(gram) > WIDE:
        return _by_tridiagonal(gram, cross, alphas)
    if even:
        return _by_eigenvalues(gram, cross, alphas)
    return _by_basis(gram, cross, alphas)


def _equilibrated(matrix: Array, right: Array) -> Array:
    """Solve with the diagonal scaled to 1, which overwrites `matrix`."""
    scale = matrix.diagonal()[:, None] ** -0.5
    matrix *= scale
    matrix *= scale.T
    return scale * np.linalg.solve(matrix, scale * right)


def _by_tridiagonal(gram: Array, cross: Array, alphas: Sequence[float]) -> list[Array]:
    """With gram = Q T Qᵀ and T tridiagonal, each strength costs next to nothing.

    That reduction is a third of the work of finding the eigenvectors.
    """
    lapack = scipy.linalg.lapack
    room = 64 * len(gram)
    packed, diagonal, beside, factors, _ = lapack.dsytrd(gram.T, lower=True, lwork=room)
    reflectors = np.asfortranarray(packed[1:, :-1])

    def rotated(right: Array, transpose: str) -> Array:
        rest, _, _ = lapack.dormqr("L", transpose, reflectors, factors, right[1:], room + 64 * right.shape[1])
        return np.vstack([right[:1], rest])  # Q leaves the first row as it is

    projected = rotated(cross, "T")
    above, below = np.append(0, beside), np.append(beside, 0)
    solved = [scipy.linalg.solve_banded((1, 1), [above, diagonal + alpha, below], projected) for alpha in alphas]
    return np.hsplit(rotated(np.hstack(solved), "N"), len(alphas))


def _by_eigenvalues(gram: Array, cross: Array, alphas: Sequence[float]) -> list[Array]:
    eigenvalues, vectors = np.linalg.eigh(gram)
    # Below this, an eigenvalue is rounding error, and so is the target's share in its direction.
    real = eigenvalues > eigenvalues[-1] * max(len(gram), 8) * EPSILON
    projected = vectors.T @ cross
    shrunk = projected[:, None] / np.where(real[:, None], eigenvalues[:, None] + alphas, np.inf)[..., None]
    return list((vectors @ shrunk.reshape(len(gram), -1)).reshape(shrunk.shape).swapaxes(0, 1))


def _by_basis(gram: Array, cross: Array, alphas: Sequence[float]) -> list[Array]:
    """Ridge solutions for features of very different scales, which may be collinear.

    The system is solved on a linearly independent basis of the features. The others are `basis @ A`, and a weight u on
    the basis can be spread over all features at a squared norm of uᵀ(I + AAᵀ)⁻¹u, which takes the place of the penalty.
    """
    size = np.sqrt(gram.diagonal())
    noise = 32 * len(gram) * EPSILON
    correlation = gram / size / size[:, None]
    basis = _independent(correlation, size, noise)
    others = np.setdiff1d(np.arange(len(gram)), basis)
    mixing = np.empty((len(basis), 0))
    penalty = np.eye(len(basis))
    if len(others):
        mixing = np.linalg.solve(correlation[np.ix_(basis, basis)], correlation[np.ix_(basis, others)])
        # Left in, rounding error would let a large feature stand in for a small one that it has nothing of.
        mixing[mixing**2 < noise] = 0
        mixing *= size[others] / size[basis, None]
        root = np.linalg.inv(np.linalg.qr(np.vstack([mixing.T, penalty]), mode="r"))
        penalty = root @ root.T
    del correlation
    gram = gram[np.ix_(basis, basis)]
    found = []
    for alpha in alphas:
        joint = _equilibrated(gram + alpha * penalty, cross[basis])
        weight = np.empty_like(cross)
        weight[others] = mixing.T @ (penalty @ joint)
        weight[basis] = joint - mixing @ weight[others]
        found.append(weight)
    return found


def _independent(correlation: Array, size: Array, noise: float) -> Array:
    """An independent set of features, by pivoted Cholesky factorisation. Of good pivots it takes the largest."""
    factor = np.empty_like(correlation)
    unexplained = np.ones(len(size))
    pivots: list[int] = []
    while (most := unexplained.max()) > noise:
        pivot = int(np.argmax(size * (unexplained > max(0.1 * most, noise))))
        done = len(pivots)
        factor[done] = (correlation[pivot] - factor[:done, pivot] @ factor[:done]) / np.sqrt(unexplained[pivot])
        unexplained -= factor[done] ** 2
        unexplained[pivot] = 0
        pivots.append(pivot)
    return np.array(pivots)


@dataclass(frozen=True, eq=False)
class Probe:
    """A fitted affine map, `features @ weight.T + bias`.

    Attributes:
        weight: Of shape (width,) for a scalar target and (components, width) otherwise, as in scikit-learn.
        bias: A scalar, or of shape (components,).
        alpha: The ridge strength that it was fitted with.
        columns: The features' names, if it was fitted on a DataFrame.
    """

    weight: Array
    bias: Array
    alpha: float
    columns: tuple[Any, ...] | None = None

    def predict(self, features: Any) -> Array:
        """Read the target from an array or tensor of shape (..., width). A DataFrame is read by name."""
        values = to_numpy(in_order(features, self.columns))
        if values.shape[-1:] != self.weight.shape[-1:]:
            raise InputError(
                f"The probe reads {self.weight.shape[-1]} features, but the last axis of {values.shape} differs. "
                "Give it the layer that it was fitted on."
            )
        return values @ self.weight.T + self.bias


class Moments:
    """The weighted mean and centred scatter matrix of rows [features, targets], in float64.

    Each block is centred on its own mean before it is squared, and blocks are merged by the
    formula of Chan, Golub and LeVeque. Features with a large mean therefore lose no digits.
    """

    def __init__(self, width: int, components: int) -> None:
        self.width = width
        self._columns = width + components
        self._state: Summary | Stream = Summary.empty(self._columns)

    @staticmethod
    def nbytes(width: int, components: int) -> int:
        """The most that one instance holds between calls: its sums and one block of waiting rows.

        While it runs, `add` takes one more square matrix of float64, and `solve` up to eight.
        """
        columns = width + components
        return 8 * (columns * (columns + 6) + (columns + 1) * block_rows(columns)) + 4096

    def add(self, features: Any, targets: Any, weights: Any = None) -> None:
        """Take in rows of shape (n, width) and (n, components). The caller may then reuse the arrays.

        If `features` is a tensor, the sums are formed and kept on its device, or on the CPU for `mps`.
        A row that is masked anywhere, or has a weight of 0, is left out.
        """
        shapes = [tuple(np.shape(values)) for values in (features, targets)]
        rows = len(features)
        if shapes != [(rows, self.width), (rows, self._columns - self.width)]:
            raise InputError(
                f"Give features of shape (n, {self.width}) and targets of shape (n, {self._columns - self.width}). "
                f"Got {shapes[0]} and {shapes[1]}."
            )
        weights = sample_weights(weights, (rows,), features, targets)
        if weights.any():
            if isinstance(self._state, Summary):
                self._state = Stream(self._state, like=features)
            self._state.add(features, targets, weights)

    def statistics(self) -> tuple[float, Array, Array]:
        """The total weight, the mean and the scatter matrix. Rows that are added later do not change them."""
        summary = self._summary()
        return summary.total, summary.origin + summary.offset, summary.scatter

    def select(self, features: Any = slice(None), targets: Any = slice(None)) -> Self:
        """The moments of some feature columns and some target columns, each given as indices or a slice."""
        columns = np.arange(self._columns)
        left, right = np.atleast_1d(columns[: self.width][features], columns[self.width :][targets])
        return self._holding(self._summary().select(np.concatenate([left, right])), len(left))

    def __add__(self, other: Self) -> Self:
        if (self.width, self._columns) != (other.width, other._columns):
            raise InputError("These moments differ in width or components. Add those of one layer and one target.")
        return self._holding(self._summary() + other._summary(), self.width)

    def across_ranks(self) -> Self:
        """The moments of the rows of all processes in the group, which must all make this call.

        Each gets the same result, even one that has no rows. A lone process gets a copy.
        """
        from phyip.distributed import Team  # here, so that the solver loads without torch

        team = Team.current()
        sizes = team.gathered((self.width, self._columns - self.width))
        if len(set(sizes)) > 1:
            raise InputError(f"The ranks' (width, components) differ: {sizes}. Probe the same layer and target in all.")
        own = self._summary()
        # Without their scatters, the summaries are small enough to send, and merge into the scatter between the means.
        merged = reduce(add, team.gathered(replace(own, scatter=0.0)))
        within = team.summed_array(own.scatter.copy())
        return self._holding(replace(merged, scatter=merged.scatter + within), self.width)

    def _summary(self) -> Summary:
        if isinstance(self._state, Stream):
            self._state = self._state.finish()
        return self._state

    def _holding(self, summary: Summary, width: int) -> Self:
        moments = type(self)(width, len(summary.origin) - width)
        moments._state = summary
        return moments

    def solve(self, alphas: Sequence[float], *, standardise: bool = False) -> list[Probe]:
        """One probe for each strength.

        Each minimises the weighted sum of squared errors plus `alpha` times the squared weights.
        With `standardise` the penalty is that of features scaled to unit variance, and nearly dead units get no weight.
        """
        summary = self._summary()
        d = self.width
        total, mean, scatter = self.statistics()
        if total == 0:
            raise InputError("There is nothing to fit: give at least one sample with a weight above zero.")
        if not np.isfinite(scatter.diagonal()).all():
            raise InputError("The rows hold NaN, infinity or values too large to square. Give those a weight of 0.")
        used = np.flatnonzero(live(summary, d) if standardise else varying(summary, d))
        scale = np.sqrt(total / scatter.diagonal()[used]) if standardise else np.ones(len(used))
        gram = (scatter[:d, :d] if len(used) == d else scatter[np.ix_(used, used)]) * scale
        gram *= scale[:, None]
        weights = np.zeros((len(alphas), self._columns - d, d))
        for weight, solution in zip(weights, solutions(gram, scale[:, None] * scatter[used, d:], alphas), strict=True):
            weight[:, used] = solution.T * scale
        biases = mean[d:] - weights @ mean[:d]
        return [Probe(weight, bias, float(alpha)) for weight, bias, alpha in zip(weights, biases, alphas, strict=True)]

    def squared_error(self, probe: Probe) -> Array:
        """The probe's weighted sum of squared errors on these rows, for each component."""
        return np.asarray(self.squared_errors([probe])[0])

    def squared_errors(self, probes: Sequence[Probe]) -> Array:
        """`squared_error` of several probes, of shape (probes, components). They share one matrix product."""
        total, mean, scatter = self.statistics()
        d = self.width
        weights = np.array([np.atleast_2d(probe.weight) for probe in probes])
        biases = np.array([np.atleast_1d(probe.bias) for probe in probes])
        spread = (np.concatenate(weights) @ scatter[:d, :d]).reshape(weights.shape)
        centred = scatter.diagonal()[d:] + ((spread - 2 * scatter[d:, :d]) * weights).sum(2)
        return centred + total * (mean[d:] - weights @ mean[:d] - biases) ** 2

    def strengths(self, *, standardise: bool) -> list[float]:
        """Thirteen strengths a decade apart, from 1e-10 to 100 times the scatter of a typical feature.

        Without `standardise`, that is the mean scatter, or ten times the median if a few large features raise the mean
        past that. The weakest strength is lowered, if need be, until it spares the smallest feature.
        """
        summary = self._summary()
        ladder = np.logspace(-10, 2, 13)
        if standardise:
            return (summary.total * ladder).tolist()
        scatters = summary.scatter.diagonal()[: self.width]
        alive = scatters[live(summary, self.width)]
        if not len(alive):
            return ladder.tolist()
        ladder *= min(scatters.mean(), 10 * np.quantile(alive, 0.5, method="lower"))
        ladder[0] = min(ladder[0], 1e-6 * alive.min())
        return ladder.tolist()
