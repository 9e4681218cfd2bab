"""Which features a probe may use: not constant ones, and not nearly dead ones when it standardises."""

import numpy as np

from phyip.arrays import Array
from phyip.probing.probes.summary import Summary

# A range of at most this many epsilons of a feature's size is rounding.
ROUNDING = 4
# A feature is rare if fewer than this many samples carry it, taken as a share of all that lies within these limits.
FEW, SHARES = 100, (0.01, 0.25)
# A rare feature whose range is an ordinary feature's deviation needs this many samples, and a fainter one needs more.
HANDFUL = 10
# It is kept all the same if it removes this share of the squared error that the other features leave.
NEEDED = 0.9


def varying(summary: Summary, width: int, dtype: type = np.float64) -> Array:
    """True for each feature that varies by more than the rounding of `dtype`."""
    low, high = summary.low[:width], summary.high[:width]
    return (high - low > ROUNDING * float(np.finfo(dtype).eps) * np.abs(high)) & (
        summary.scatter.diagonal()[:width] > 0
    )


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
    rare = share < np.clip(FEW / max(summary.rows, 1), *SHARES)
    if rare.all():
        return alive
    ordinary = np.sqrt(np.quantile(variance[~rare], 0.9, method="lower"))
    faint = np.minimum(share * summary.rows, FEW) * (below + above) < HANDFUL * ordinary
    # Only a feature with two values reaches the Bhatia–Davis bound. Firing once does not show that it has two.
    indicator = (variance > (1 - 1e-9) * below * above) & (share * summary.rows > 1.5)
    doubtful = rare & faint & ~indicator
    if doubtful.any():
        alive[used[doubtful]] = _needed(summary, used[~doubtful], used[doubtful], width)
    return alive


def _needed(summary: Summary, trusted: Array, doubtful: Array, width: int) -> Array:
    """True for each doubtful feature that explains much of what the trusted ones leave of some target."""
    if summary.rows < len(trusted) + FEW:
        return np.zeros(len(doubtful), bool)
    scatter, count = summary.scatter, len(doubtful)
    rest = np.concatenate([doubtful, np.arange(width, len(scatter))])
    size = np.sqrt(scatter.diagonal()[trusted, None])
    gram, cross = scatter[np.ix_(trusted, trusted)] / size / size.T, scatter[np.ix_(trusted, rest)] / size
    gram[np.diag_indices_from(gram)] += 1e-10
    fitted = np.linalg.solve(gram, cross)
    # The floor keeps rounding error from passing for something to explain.
    left = (1 + 1e-6) * scatter.diagonal()[rest] - (cross * fitted).sum(0)
    shared = scatter[doubtful, width:] - cross[:, :count].T @ fitted[:, count:]
    return (shared**2 > NEEDED * np.outer(left[:count], left[count:])).any(1)
