"""Linear centred kernel alignment with the unbiased estimator of HSIC, from streamed sums.

The plain estimator counts each sample's similarity with itself. That brings any two layers close to 1 once they have
more features than there are samples. The unbiased one leaves the diagonal of both Gram matrices out.
"""

from collections.abc import Hashable, Iterable, Mapping

import numpy as np

from phyip.arrays import Array

BLOCK_ROWS = 4096


class Alignment:
    """The sums that give the CKA of some pairs of layers. Their size does not depend on the number of samples.

    Each sample is extended to (x, |x|², 1). Its squared distance from any point is linear in that, so the products of
    extended samples give the diagonal's share once the mean is known.
    """

    def __init__(self, pairs: Iterable[tuple[Hashable, Hashable]]) -> None:
        needed = (pair for a, b in pairs for pair in ((a, b), (a, a), (b, b)))
        self._products: dict[tuple[Hashable, Hashable], Array] = dict.fromkeys(needed, np.zeros(()))
        self._origins: dict[Hashable, Array] = {}

    def drop(self, a: Hashable, b: Hashable) -> None:
        """Give up a pair. Its CKA is NaN."""
        self._products.pop((a, b), None)

    def add(self, samples: Mapping[Hashable, Array]) -> None:
        """Take in each layer's rows, of shape (n, width). The layers of a pair have the same samples."""
        for first in range(0, max(map(len, samples.values()), default=0), BLOCK_ROWS):
            blocks = {
                key: rows[first : first + BLOCK_ROWS]
                for key, rows in samples.items()
                if first < len(rows) and (key, key) in self._products
            }
            extended = {key: self._extended(key, rows) for key, rows in blocks.items()}
            for a, b in self._products:
                if a in extended and b in extended:
                    self._products[a, b] = self._products[a, b] + extended[a].T @ extended[b]

    def _extended(self, key: Hashable, rows: Array) -> Array:
        # Measured from the first sample, an offset costs no precision and a constant layer is exactly 0.
        x = rows - self._origins.setdefault(key, rows[0].astype(float))
        return np.column_stack([x, np.einsum("ij,ij->i", x, x), np.ones(len(x))])

    def hsic(self, a: Hashable, b: Hashable) -> float:
        """The unbiased HSIC of two linear kernels. It takes four samples."""
        products = self._products.get((a, b), np.zeros(()))
        if products.ndim == 0 or (n := products[-1, -1]) < 4:
            return np.nan
        means = products[:-2, -1] / n, products[-1, :-2] / n
        scatter = products[:-2, :-2] - n * np.outer(*means)
        left, right = (np.append(-2 * mean, [1, mean @ mean]) for mean in means)  # these give |x - mean|²
        diagonal, traces = left @ products @ right, (left @ products[:, -1]) * (products[-1] @ right)
        return float((scatter**2).sum() - n / (n - 2) * diagonal + traces / ((n - 1) * (n - 2))) / (n * (n - 3))

    def cka(self, a: Hashable, b: Hashable) -> float:
        """From -1 to 1, and near 0 for independent layers. NaN if one is constant, or with under four samples."""
        own = np.array([self.hsic(a, a), self.hsic(b, b)])
        return float(np.clip(self.hsic(a, b) / np.sqrt(own).prod(), -1, 1)) if (own > 0).all() else np.nan
