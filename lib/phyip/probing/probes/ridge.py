"""The one ridge solver. It works on sufficient statistics, so its memory does not grow with the data."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from phyip.arrays import Array, to_numpy
from phyip.errors import InputError

# Rows are gathered into blocks of about this many, since small matrix products are slow.
BLOCK_ROWS = 4096


@dataclass(frozen=True, eq=False)
class Probe:
    """A fitted affine map, `features @ weight.T + bias`.

    Attributes:
        weight: Of shape (width,) for a scalar target and (components, width) otherwise, as in scikit-learn.
        bias: A scalar, or of shape (components,).
        alpha: The ridge strength that it was fitted with.
    """

    weight: Array
    bias: Array
    alpha: float

    def predict(self, features: Any) -> Array:
        """Read the target from an array or tensor of shape (..., width)."""
        values = to_numpy(features)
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
        self._total = 0.0
        self._mean = np.zeros(width + components)
        self._scatter = np.zeros((width + components, width + components))
        self._waiting: list[list[Array]] = []
        self._waiting_rows = 0

    def add(self, features: Array, targets: Array, weights: Array | None = None) -> None:
        """Take in rows of shape (n, width) and (n, components). The caller may then reuse the arrays."""
        weights = np.ones(len(features)) if weights is None else weights
        for first in range(0, len(features), BLOCK_ROWS):
            block = [to_numpy(values[first : first + BLOCK_ROWS]) for values in (features, targets, weights)]
            self._waiting_rows += len(block[0])
            full = self._waiting_rows >= BLOCK_ROWS
            # Only rows that outlast this call need a copy.
            self._waiting.append(block if full else [values.copy() for values in block])
            if full:
                self._flush()

    def statistics(self) -> tuple[float, Array, Array]:
        """The total weight, the mean and the scatter matrix. Rows that are added later do not change them."""
        self._flush()
        return self._total, self._mean, self._scatter

    def __add__(self, other: Self) -> Self:
        self._flush()
        both = copy.deepcopy(self)
        total, mean, scatter = other.statistics()
        if total > 0:
            both._scatter += scatter + np.outer(offset := both._absorb(total, mean), offset)
        return both

    def across_ranks(self) -> Self:
        """The moments of the rows of all processes in the group, which must all make this call.

        Each gets the same result, even one that has no rows. A lone process gets a copy.
        """
        from phyip.runs.scale.distributed import Team  # here, so that the solver loads without torch

        team = Team.current()
        sizes = team.gathered((self.width, len(self._mean) - self.width))
        if len(set(sizes)) > 1:
            raise InputError(f"The ranks' (width, components) differ: {sizes}. Probe the same layer and target in all.")
        total, mean, scatter = self.statistics()
        merged = copy.deepcopy(self)
        sums = team.summed_array(total * np.append(mean, 1.0))
        if sums[-1] > 0:
            merged._total, merged._mean = float(sums[-1]), sums[:-1] / sums[-1]
            # Scatters add up once they are all taken about the common mean.
            gap = mean - merged._mean
            merged._scatter = team.summed_array(scatter + total * np.outer(gap, gap))
        return merged

    def _absorb(self, total: float, mean: Array) -> Array:
        """Move the mean. The outer square of the result is the scatter between the two means."""
        gap, share = mean - self._mean, total / (self._total + total)
        offset = gap * np.sqrt(self._total * share)
        self._mean, self._total = self._mean + share * gap, self._total + total
        return offset

    def _flush(self) -> None:
        if not self._waiting:
            return
        features, targets, weight_parts = zip(*self._waiting, strict=True)
        self._waiting, self._waiting_rows = [], 0
        weights = np.concatenate(weight_parts, dtype=float)
        if (total := weights.sum()) == 0:
            return
        # The spare last row carries the merge term through the same product.
        block = np.empty((len(weights) + 1, len(self._mean)))
        rows = block[:-1]
        np.concatenate(features, out=rows[:, : self.width])
        np.concatenate(targets, out=rows[:, self.width :])
        mean = weights @ rows / total
        rows -= mean
        if (weights != 1).any():
            rows *= np.sqrt(weights)[:, None]
        block[-1] = self._absorb(total, mean)
        scatter = block.T @ block
        scatter += self._scatter
        self._scatter = scatter

    def solve(self, alphas: Sequence[float], *, standardise: bool = False) -> list[Probe]:
        """One probe for each strength, from a single decomposition.

        Each minimises the weighted sum of squared errors plus `alpha` times the squared weights.
        With `standardise` the penalty is that of features scaled to unit variance.
        """
        total, mean, scatter = self.statistics()
        if total == 0:
            raise InputError("There is nothing to fit: give at least one sample with a weight above 0.")
        d = self.width
        deviation = np.sqrt(scatter.diagonal()[:d] / total)
        varies = deviation > 1e-13 * np.abs(mean[:d])
        scale = varies / np.where(varies & standardise, deviation, 1)
        solutions = _solutions(scatter[:d, :d] * np.outer(scale, scale), scale[:, None] * scatter[:d, d:], alphas)
        weights = [solution.T * scale for solution in solutions]
        return [Probe(w, mean[d:] - w @ mean[:d], float(alpha)) for w, alpha in zip(weights, alphas, strict=True)]

    def squared_error(self, probe: Probe) -> Array:
        """The probe's weighted sum of squared errors on these rows, for each component."""
        total, mean, scatter = self.statistics()
        residual = np.concatenate([-probe.weight, np.eye(len(probe.weight))], axis=1)
        return ((residual @ scatter) * residual).sum(1) + total * (residual @ mean - probe.bias) ** 2

    def strengths(self, *, standardise: bool) -> list[float]:
        """Thirteen strengths a decade apart, from 1e-10 to 100 times the mean eigenvalue of the scatter."""
        total, _, scatter = self.statistics()
        typical = total if standardise else scatter.diagonal()[: self.width].mean()
        return (typical * np.logspace(-10, 2, 13)).tolist()


def _solutions(gram: Array, cross: Array, alphas: Sequence[float]) -> list[Array]:
    """(gram + alpha I)⁻¹ cross for each strength."""
    if len(alphas) == 1 and alphas[0] > 1e-13 * gram.trace():
        # One well-posed system is solved ten times faster directly.
        return [np.linalg.solve(gram + alphas[0] * np.eye(len(gram)), cross)]
    eigenvalues, vectors = np.linalg.eigh(gram)
    shifted = np.maximum(eigenvalues, 0) + np.array(alphas)[:, None]
    # Below this, an eigenvalue is rounding error. Dropping it gives the least-norm solution at alpha = 0.
    noise = abs(eigenvalues[-1]) * len(gram) * np.finfo(float).eps
    projected = vectors.T @ cross
    return [vectors @ (projected / np.where(values > noise, values, np.inf)[:, None]) for values in shifted]
