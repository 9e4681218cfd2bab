"""Moving values between a fine grid and a coarser one."""

import numpy as np

from phyip.arrays import Array


def regrid(values: Array, grid: tuple[int, ...]) -> Array:
    """Share out the values on axes 1, 2, ... among the cells of `grid`, by overlap. Their sum is kept."""
    for axis, cells in enumerate(grid, start=1):
        if (given := values.shape[axis]) != cells:
            edges = np.linspace(0, given, cells + 1)[:, None] - np.arange(given)
            overlap = np.diff(edges.clip(0, 1), axis=0)
            values = np.moveaxis(np.tensordot(overlap, values, (1, axis)), 0, axis)
    return values
