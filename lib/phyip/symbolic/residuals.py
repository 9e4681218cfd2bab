"""Whether what a formula leaves unexplained looks like noise."""

import numpy as np
from scipy.spatial import KDTree
from scipy.special import fdtrc
from scipy.stats import rankdata

from phyip.arrays import Array
from phyip.symbolic.fitting import RESOLUTION, Data, Fit, orthonormal, project_out

SIGNIFICANCE = 1e-3
NEIGHBOURS = 4
MORAN_LIMIT = 4.0


def has_pattern(fit: Fit, data: Data) -> bool:
    """Whether the residuals follow a polynomial in a variable or in the value, or resemble their neighbours'."""
    if fit.error <= RESOLUTION:
        return False
    value, basis, residuals = data.unexplained(fit)
    count = len(data)
    ranks = rankdata(np.vstack([data.rows.points, value]), axis=1) / count * 2 - 1
    # An F test for Legendre polynomials in each rank, with Bonferroni's correction.
    for rank in ranks:
        polynomials = np.polynomial.legendre.legvander(rank, min(6, count // 8)).T
        extra = orthonormal(project_out(polynomials, basis))
        explained = ((extra @ residuals) ** 2).sum()
        degrees = count - len(basis) - len(extra)
        ratio = explained * degrees / max(len(extra) * (residuals @ residuals - explained), 1e-300)
        if len(extra) and degrees > 0 and fdtrc(len(extra), degrees, ratio) < SIGNIFICANCE / len(ranks):
            return True
    # Rows that repeat another share its noise, and count once.
    distinct = np.unique(np.vstack([ranks, residuals]), axis=1)
    if distinct.shape[1] <= 4 * NEIGHBOURS:
        return False
    scores = rankdata(distinct[-1]) - (distinct.shape[1] + 1) / 2
    # Neighbours in all the variables at once, in each alone, and in the value.
    spaces = (distinct[:-2], *distinct[:-1, None])
    return any(_moran(scores, space.T) > MORAN_LIMIT for space in spaces)


def _moran(scores: Array, places: Array) -> float:
    """Moran's I over pairs of nearest neighbours, in standard deviations under independence."""
    nearest = KDTree(places).query(places, NEIGHBOURS + 1)[1]
    own = np.repeat(np.arange(len(places)), NEIGHBOURS + 1)
    pairs = np.sort(np.column_stack([own, nearest.ravel()]), axis=1)
    one, other = np.unique(pairs[pairs[:, 0] != pairs[:, 1]], axis=0).T
    return float(scores[one] @ scores[other] / max(np.mean(scores**2) * np.sqrt(len(one)), 1e-300))


def has_streaks(fit: Fit, data: Data, positions: Array) -> bool:
    """Whether the residuals resemble those of the rows next to them in the table, where they have these `positions`."""
    scores = rankdata(data.unexplained(fit)[2]) - (len(data) + 1) / 2
    return len(data) > 4 * NEIGHBOURS and _moran(scores, positions[:, None]) > MORAN_LIMIT
