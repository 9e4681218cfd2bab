"""Linear centred kernel alignment (CKA) of two models' layers, from streamed trajectories.

CKA(x, y) = HSIC(x, y) / √(HSIC(x, x) HSIC(y, y)), where HSIC is the squared norm of the covariance of x and y. The
plain estimate multiplies each trajectory with itself, which brings any two layers close to 1 once they have more
features than there are trajectories. The unbiased one multiplies only distinct trajectories.

Of n trajectories, each has means x and y, here measured from the mean of all, and a covariance W about its own means.
With B = Σ x yᵀ, the estimate is the sum of three parts:

    between   (‖B‖² − n / (n − 2) Σ |x|² |y|² + Σ |x|² Σ |y|² / ((n − 1) (n − 2))) / (n (n − 3))
    mixed     2 (⟨Σ W, B⟩ − n / (n − 1) Σ xᵀ W y) / (n (n − 2))
    within    (‖Σ W‖² − Σ ‖W‖²) / (n (n − 1))

Independent samples are trajectories of one step. They leave the first part, which is the estimate of Song et al.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from phyip.arrays import Array

FEWEST_TRAJECTORIES = 4
BLOCK_ROWS = 4096  # the samples that are copied to float64 at a time
MOST_HELD = 20_000  # of the samples that have ids. Beyond that, a random choice of them is kept

Layer = tuple[str, str]  # "before" or "after", and the layer's name in that model


class Steps(NamedTuple):
    """One layer's samples: their `features`, of shape (n, width), and the trajectory that `owns` each."""

    features: Array
    owns: Array


class _Block:
    """Trajectories of one length, of shape (n, steps, width), as their means and their deviations from those.

    The mean of all is not known until the end. So each vector is extended by its product with the trajectory's mean,
    and the terms that are measured from the mean of all are then linear in the summed outer products.
    """

    def __init__(self, x: Array) -> None:
        count, steps, width = x.shape
        means = x.mean(1)
        self.means = np.column_stack([means, np.square(means).sum(1), np.ones(count)])
        self.deviations = (x - means[:, None]) / np.sqrt(steps)
        along_mean = self.deviations @ means[..., None]
        self.extended = np.concatenate([self.deviations, along_mean], -1).reshape(-1, width + 1)


class _Sums:
    """What the HSIC of two layers needs to know of the trajectories so far."""

    def __init__(self) -> None:
        self.count = 0
        self._between: Any = 0.0
        self._within: Any = None
        self._own = 0.0  # Σ ‖W‖²

    def add(self, a: _Block, b: _Block) -> None:
        count, steps, width = a.deviations.shape
        self.count += count
        self._between = self._between + a.means.T @ b.means
        if steps == 1:
            return
        within = a.extended.T @ b.extended
        self._within = within if self._within is None else self._within + within
        x, y = a.deviations, b.deviations
        by_gram = steps < width  # both ways give the same sum, and this is then the cheaper
        self._own += np.vdot(x @ x.mT, y @ y.mT) if by_gram else np.square(x.mT @ y).sum()

    def hsic(self) -> float:
        n, products = self.count, self._between
        if n < FEWEST_TRAJECTORIES:
            return np.nan
        mean_a = products[:-2, -1] / n
        mean_b = products[-1, :-2] / n
        scatter = products[:-2, :-2] - n * np.outer(mean_a, mean_b)
        # An extended mean times one of these is its squared distance from the mean of all.
        left = np.append(-2 * mean_a, [1, mean_a @ mean_a])
        right = np.append(-2 * mean_b, [1, mean_b @ mean_b])
        diagonal = left @ products @ right
        traces = (left @ products[:, -1]) * (products[-1] @ right)
        between = (np.square(scatter).sum() - n / (n - 2) * diagonal + traces / ((n - 1) * (n - 2))) / (n * (n - 3))
        if self._within is None:
            return float(between)
        covariances = self._within[:-1, :-1]
        with_own_means = np.append(-mean_a, 1) @ self._within @ np.append(-mean_b, 1)
        mixed = 2 * (np.vdot(covariances, scatter) - n / (n - 1) * with_own_means) / (n * (n - 2))
        within = (np.square(covariances).sum() - self._own) / (n * (n - 1))
        return float(between + mixed + within)


class _Held:
    """One layer's samples that have ids, which wait because any later batch may continue their trajectory."""

    def __init__(self) -> None:
        self._rng = np.random.default_rng(0)  # the same in both layers of a pair, so they keep the same samples
        self._parts: list[tuple[Array, Array, Array]] = []

    def add(self, steps: Steps) -> None:
        self._parts.append((*steps, self._rng.random(len(steps.owns))))
        if sum(len(lots) for *_, lots in self._parts) > 2 * MOST_HELD:
            self.chosen()

    def chosen(self) -> Steps:
        features, owns, lots = map(np.concatenate, zip(*self._parts, strict=True))
        kept = np.argsort(lots)[:MOST_HELD]
        self._parts = [(features[kept], owns[kept], lots[kept])]
        return Steps(*self._parts[0][:2])


class KernelAlignment:
    """The CKA of pairs of layers. Each trajectory counts alike, whatever its length."""

    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        self._origins: dict[Layer, Array] = {}
        self._held: dict[Layer, _Held] = defaultdict(_Held)
        self._sums: dict[tuple[Layer, Layer], _Sums] = {}
        for first, second in pairs:
            a, b = ("before", first), ("after", second)
            self._sums |= {pair: _Sums() for pair in [(a, b), (a, a), (b, b)]}

    def drop(self, first: str, second: str) -> None:
        """Give up a pair. Its CKA is NaN."""
        self._sums.pop((("before", first), ("after", second)), None)

    def add(self, before: Mapping[str, Steps], after: Mapping[str, Steps], *, whole: bool) -> None:
        """Take in each model's layers. With `whole`, no other batch holds a part of these trajectories."""
        layers = {("before", name): steps for name, steps in before.items()}
        layers |= {("after", name): steps for name, steps in after.items()}
        layers = {layer: steps for layer, steps in layers.items() if (layer, layer) in self._sums}
        if whole:
            self._count(layers)
            return
        for layer, steps in layers.items():
            self._held[layer].add(steps)

    def finish(self) -> None:
        """Count the trajectories that were waiting for more of their steps."""
        self._count({layer: held.chosen() for layer, held in self._held.items()})
        self._held.clear()

    def _count(self, layers: Mapping[Layer, Steps]) -> None:
        streams = {layer: self._blocks(layer, steps) for layer, steps in layers.items()}
        while blocks := {layer: block for layer, stream in streams.items() if (block := next(stream, None))}:
            for (a, b), sums in self._sums.items():
                if a in blocks and b in blocks:
                    sums.add(blocks[a], blocks[b])

    def _blocks(self, layer: Layer, steps: Steps) -> Iterator[_Block]:
        _, owner, lengths = np.unique(steps.owns, return_inverse=True, return_counts=True)
        order = np.argsort(owner, kind="stable")
        for length in np.unique(lengths):
            # Measured from the first sample, an offset costs no precision and a constant layer is exactly 0.
            origin = self._origins.setdefault(layer, steps.features[0].astype(float))
            places = order[lengths[owner[order]] == length].reshape(-1, length)
            size = max(BLOCK_ROWS // length, 1)
            for start in range(0, len(places), size):
                yield _Block(steps.features[places[start : start + size]] - origin)

    def trajectories(self, first: str) -> int:
        """How many this layer of the first model has had."""
        return self._sums[("before", first), ("before", first)].count

    def cka(self, first: str, second: str) -> float:
        """From -1 to 1. NaN if a layer is constant, or with too few trajectories."""
        a, b = ("before", first), ("after", second)
        own = np.array([self._sums[a, a].hsic(), self._sums[b, b].hsic()])
        if (a, b) not in self._sums or not (own > 0).all():
            return np.nan
        return float(np.clip(self._sums[a, b].hsic() / np.sqrt(own).prod(), -1, 1))

    def chance(self, first: str) -> float:
        """Two standard deviations of the CKA of independent layers, if each trajectory tells no more than one step."""
        n = self.trajectories(first)
        return min(2 * np.sqrt(2 / (n * (n - 3))), 1.0) if n >= FEWEST_TRAJECTORIES else np.nan
