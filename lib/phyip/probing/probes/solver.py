"""The normal equations of ridge regression, for features of any sizes."""

from collections.abc import Sequence

import numpy as np

from phyip.arrays import Array

EPSILON = np.finfo(float).eps
# Eigenvalues are accurate only beside the largest, so they serve features whose variances lie within this ratio.
EVEN = 1e5


def solutions(gram: Array, cross: Array, alphas: Sequence[float]) -> list[Array]:
    """(gram + alpha I)⁻¹ cross for each strength, and the solution of least norm at 0. The diagonal is positive."""
    if not (len(gram) and len(alphas)):
        return [cross for _ in alphas]
    even = gram.diagonal().max() <= EVEN * gram.diagonal().min()
    if len(alphas) == 1 and alphas[0] > (1e-13 if even else 1e-9) * gram.trace():
        # One well-posed system is solved ten times faster directly.
        return [_equilibrated(gram + alphas[0] * np.eye(len(gram)), cross)]
    return (_by_eigenvalues if even else _by_basis)(gram, cross, alphas)


def _equilibrated(matrix: Array, right: Array) -> Array:
    """Solve with the diagonal scaled to 1, which overwrites `matrix`."""
    scale = matrix.diagonal()[:, None] ** -0.5
    matrix *= scale
    matrix *= scale.T
    return scale * np.linalg.solve(matrix, scale * right)


def _by_eigenvalues(gram: Array, cross: Array, alphas: Sequence[float]) -> list[Array]:
    eigenvalues, vectors = np.linalg.eigh(gram)
    # Below this, an eigenvalue is rounding error, and so is the target's share in its direction.
    real = eigenvalues > eigenvalues[-1] * max(len(gram), 8) * EPSILON
    projected = vectors.T @ cross
    return [vectors @ (projected / np.where(real, eigenvalues + alpha, np.inf)[:, None]) for alpha in alphas]


def _by_basis(gram: Array, cross: Array, alphas: Sequence[float]) -> list[Array]:
    """Solve on independent features, judged at unit variance, then share the weights with those that depend on them.

    If the others are `basis @ A`, a weight u on the basis can be shared out at a squared norm of uᵀ(I + AAᵀ)⁻¹u.
    """
    size, noise = np.sqrt(gram.diagonal()), 32 * len(gram) * EPSILON
    correlation = gram / size / size[:, None]
    basis = _independent(correlation, size, noise)
    others = np.setdiff1d(np.arange(len(gram)), basis)
    mixing, penalty = np.empty((len(basis), 0)), np.eye(len(basis))
    if len(others):
        mixing = np.linalg.solve(correlation[np.ix_(basis, basis)], correlation[np.ix_(basis, others)])
        # Left in, rounding error would let a large feature stand in for a small one that it has nothing of.
        mixing[mixing**2 < noise] = 0
        mixing *= size[others] / size[basis, None]
        root = np.linalg.inv(np.linalg.qr(np.vstack([mixing.T, penalty]), mode="r"))
        penalty = root @ root.T
    del correlation
    gram, found = gram[np.ix_(basis, basis)], []
    for alpha in alphas:
        joint, weight = _equilibrated(gram + alpha * penalty, cross[basis]), np.empty_like(cross)
        weight[others] = mixing.T @ (penalty @ joint)
        weight[basis] = joint - mixing @ weight[others]
        found.append(weight)
    return found


def _independent(correlation: Array, size: Array, noise: float) -> Array:
    """The pivots of a Cholesky factorisation. Of the features that are still well unexplained, it takes the largest."""
    factor, unexplained = np.empty_like(correlation), np.ones(len(size))
    pivots: list[int] = []
    while (most := unexplained.max()) > noise:
        pivot, done = int(np.argmax(size * (unexplained > max(0.1 * most, noise)))), len(pivots)
        factor[done] = (correlation[pivot] - factor[:done, pivot] @ factor[:done]) / np.sqrt(unexplained[pivot])
        unexplained -= factor[done] ** 2
        unexplained[pivot] = 0
        pivots.append(pivot)
    return np.array(pivots)
