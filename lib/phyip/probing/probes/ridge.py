"""The one ridge regression. It works on sufficient statistics, so its memory does not grow with the data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from phyip.arrays import Array, to_numpy
from phyip.errors import InputError
from phyip.probing.columns import in_order
from phyip.probing.masks import visible_weights, without_masked
from phyip.probing.probes.liveness import live, varying
from phyip.probing.probes.solver import solutions
from phyip.probing.probes.summary import BLOCK_ROWS as BLOCK_ROWS
from phyip.probing.probes.summary import Stream, Summary, block_rows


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
        weights = np.ones(rows) if weights is None else visible_weights(weights)
        if [*shapes, weights.shape] != [(rows, self.width), (rows, self._columns - self.width), (rows,)]:
            raise InputError(
                f"Give features of shape (n, {self.width}), targets of shape (n, {self._columns - self.width}) and "
                f"weights of shape (n,). Got {shapes[0]}, {shapes[1]} and {weights.shape}."
            )
        if not (np.isfinite(weights) & (weights >= 0)).all():
            raise InputError("Some weights are negative, NaN or infinite. Give finite weights of at least 0.")
        weights = without_masked(weights, (rows,), features, targets)
        if weights.any():
            if isinstance(self._state, Summary):
                self._state = Stream(self._state, like=features)
            self._state.add(features, targets, weights)

    def statistics(self) -> tuple[float, Array, Array]:
        """The total weight, the mean and the scatter matrix. Rows that are added later do not change them."""
        summary = self._summary()
        return summary.total, summary.mean, summary.scatter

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
        return self._holding(self._summary().across(team), self.width)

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
        summary, d = self._summary(), self.width
        total, mean, scatter = self.statistics()
        if total == 0:
            raise InputError("There is nothing to fit: give at least one sample with a weight above zero.")
        if not np.isfinite(scatter.diagonal()).all():
            raise InputError("The rows hold NaN, infinity or values too large to square. Give those a weight of 0.")
        used = np.flatnonzero(live(summary, d) if standardise else varying(summary, d))
        scale = np.sqrt(total / scatter.diagonal()[used]) if standardise else np.ones(len(used))
        gram = scatter[np.ix_(used, used)]
        gram *= scale
        gram *= scale[:, None]
        probes = []
        for alpha, solution in zip(alphas, solutions(gram, scale[:, None] * scatter[used, d:], alphas), strict=True):
            weight = np.zeros((self._columns - d, d))
            weight[:, used] = solution.T * scale
            probes.append(Probe(weight, mean[d:] - weight @ mean[:d], float(alpha)))
        return probes

    def squared_error(self, probe: Probe) -> Array:
        """The probe's weighted sum of squared errors on these rows, for each component."""
        total, mean, scatter = self.statistics()
        d, weight = self.width, np.atleast_2d(probe.weight)
        centred = scatter.diagonal()[d:] + ((weight @ scatter[:d, :d] - 2 * scatter[d:, :d]) * weight).sum(1)
        return centred + total * (mean[d:] - weight @ mean[:d] - probe.bias) ** 2

    def strengths(self, *, standardise: bool) -> list[float]:
        """Thirteen strengths a decade apart, from 1e-10 to 100 times the scatter of a typical feature.

        Without `standardise`, that is the mean scatter, or ten times the median if a few large features raise the mean
        past that. The weakest strength is lowered, if need be, until it spares the smallest feature.
        """
        summary, ladder = self._summary(), np.logspace(-10, 2, 13)
        if standardise:
            return (summary.total * ladder).tolist()
        scatters = summary.scatter.diagonal()[: self.width]
        if not len(alive := scatters[live(summary, self.width)]):
            return ladder.tolist()
        ladder *= min(scatters.mean(), 10 * np.quantile(alive, 0.5, method="lower"))
        ladder[0] = min(ladder[0], 1e-6 * alive.min())
        return ladder.tolist()
