"""How far values miss a law: sample by sample, in any units, and apart from the noise on its labels."""

from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from phyip.arrays import Array, quantile
from phyip.estimate import Estimate
from phyip.probing.fitting import moments_of
from phyip.probing.scores import resampled_sums

# An error is the least bound that 9 in 10 samples keep, and that 99 in 100 keep within 4 times.
MOST, NEARLY_ALL, GROSS = 0.9, 0.99, 4
SMALLEST = 1e-3  # of a law's mean size. No value is held to a share of less.
FOLDS = 4
WAVES = 96
CURVES = 12  # so many inputs each get so many harmonics


def sizes(law: Array, up_to_constant: bool = False) -> Array:
    """What each miss is a share of: the law's own size at that sample and component.

    A value near zero is raised to the component's median if the law changes sign, and to its lower quartile if not. So
    a law that spans decades must hold in all of them. Under a large offset, its variation takes the place of its size.
    """
    deviation = abs(law - quantile(law, 0.5))
    variation = np.maximum(deviation, 2 * quantile(deviation, 0.75, deviation > 0))
    size = deviation if up_to_constant else np.minimum(abs(law), variation)
    changes_sign = up_to_constant | ((quantile(law, 0.01) < 0) & (quantile(law, 0.99) > 0))
    floor = np.where(changes_sign, quantile(size, 0.5, size > 0), quantile(size, 0.25, size > 0))
    floor = np.maximum(floor, SMALLEST * size.mean(0))
    # A component that never changes is held to the scale of the others.
    floor = np.where(floor > 0, floor, floor.max() or 1.0)
    return np.asarray(np.maximum(size, floor))


def rescaled(values: Array, law: Array, *, factor: bool = True) -> tuple[Array, Array]:
    """For each component, the factor and the offset that take `values` closest to the law, relative to its size."""
    weights = np.ones_like(law)
    for _ in range(3):
        x, y = (np.average(each, 0, weights) for each in (values, law))
        variance = (weights * (values - x) ** 2).sum(0)
        slope = (weights * (values - x) * (law - y)).sum(0) / np.where(variance > 0, variance, np.inf)
        slope = slope if factor else np.ones_like(slope)
        fitted = y + slope * (values - x)
        # Sizes come from the fit, since weights that knew the labels' noise would bias it.
        weights = 1 / (sizes(fitted) ** 2 + (law - fitted) ** 2)
    return slope, y - slope * x


@dataclass(frozen=True, eq=False)
class Trajectories:
    """The trajectory of each sample, by which intervals are resampled and fits are held out."""

    keys: Array
    seed: int

    def quantiles(self, values: Array, shares: list[float]) -> Array:
        """Each quantile of the values that are not NaN, followed by its bootstrap replicates (Woodruff's method)."""
        counted = ~np.isnan(values)
        ordered = np.sort(values[counted])
        below = values.argsort(kind="stable").argsort()[:, None] < np.multiply(shares, len(ordered))
        count, *found = resampled_sums(self.keys, np.column_stack([counted, below]), self.seed)
        drawn = np.array(found) / np.maximum(count, 1)
        places = np.nan_to_num(np.array(shares)[:, None] + drawn[:, :1] - drawn) * len(ordered)
        return np.asarray(ordered[places.clip(0, len(ordered) - 1).astype(int)])

    def median(self, values: Array) -> Estimate:
        """Of the values that are not NaN."""
        if np.isnan(values).all():
            return Estimate(np.nan, np.nan, np.nan)
        return Estimate.from_samples(self.quantiles(values, [0.5])[0])

    def error(self, shares: Array) -> Estimate:
        """The error of the worst component, from each miss as a share of its size."""
        shares = np.maximum(abs(shares), np.finfo(np.float32).eps)
        most, nearly_all = np.quantile(shares, [MOST, NEARLY_ALL], axis=0)
        most, nearly_all = self.quantiles(shares[:, np.maximum(most, nearly_all / GROSS).argmax()], [MOST, NEARLY_ALL])
        # So rare a miss has no upper bound worth the name. It counts as far as it was seen.
        return Estimate.from_samples(np.maximum(most, np.minimum(nearly_all, nearly_all[0]) / GROSS))

    def predicted(self, features: Array, values: Array, weights: Array | None = None) -> Array:
        """Each sample's values, by a ridge regression that was fitted on other trajectories."""
        folds = np.unique(self.keys, return_inverse=True)[1] % FOLDS
        if not (features.shape[1] and folds.any()):
            return np.zeros_like(values) + values.mean(0)
        weights = np.ones(len(values)) if weights is None else weights
        held = [folds == fold for fold in range(folds.max() + 1)]
        parts = [moments_of(features[rows], values[rows], weights[rows]) for rows in held]
        strengths = reduce(add, parts).strengths(standardise=True)
        found = np.empty((len(strengths), *values.shape))
        for rows, part in zip(held, parts, strict=True):
            probes = reduce(add, (other for other in parts if other is not part)).solve(strengths, standardise=True)
            found[:, rows] = [probe.predict(features[rows]) for probe in probes]
        best = np.einsum("r,src->sc", weights, (found - values) ** 2).argmin(0)
        return np.asarray(np.take_along_axis(found, best[None, None], 0)[0])

    def without_noise(self, labels: Array, stated: Array, others: Array, units: Array, inputs: Array) -> Array:
        """The part of the labels that can be predicted at all. The rest may be noise.

        Args:
            labels: The target's values.
            stated: The model's values for it.
            others: Further columns that may be close to it, such as the rivals'.
            units: Of the probed layer.
            inputs: The raw input.
        """
        scale = sizes(stated)
        weights = 1 / (scale / np.median(scale, 0)).max(1) ** 2
        close = np.hstack([stated, others])
        found = stated + self.predicted(close, labels - stated, weights)
        features = np.hstack([close, units, inputs, _patterns(inputs, self.seed)])
        return np.asarray(found + self.predicted(features, labels - found, weights))


def _patterns(inputs: Array, seed: int) -> Array:
    """Functions of the input that may explain a miss: waves along two or three inputs, and any curve in one."""
    rng = np.random.default_rng(seed)
    scaled = (inputs - inputs.mean(0)) / np.where(inputs.std(0) > 0, inputs.std(0), 1)
    rates = rng.normal(size=(inputs.shape[1], WAVES))
    rates *= rng.random(rates.shape) < 2.5 / max(inputs.shape[1], 1)
    waves = np.sin(scaled @ rates + rng.uniform(0, 2 * np.pi, WAVES))
    ranks = [np.sort(column).searchsorted(column) / len(inputs) for column in inputs.T[:CURVES]]
    return np.hstack([waves, *(np.cos(np.pi * np.outer(rank, np.arange(1, CURVES + 1))) for rank in ranks)])
