"""Cell volumes, the cells that count, and averaging onto a coarser grid."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from phyip.arrays import Array
from phyip.errors import InputError
from phyip.probing import regrid

PATCH = 16  # a U-Net halves its grid four times
# The envelope's card says that nothing beyond about 1,500 solar radii is physical. Its grid starts at 300.
PHYSICAL_RADII = {"convective_envelope_rsg": 1500 / 300}


def _edges(centres: Array) -> Array:
    middles = (centres[1:] + centres[:-1]) / 2
    return np.concatenate([[2 * centres[0] - middles[0]], middles, [2 * centres[-1] - middles[-1]]])


def cell_volumes(centres: Sequence[Array], grid_type: str, file: str) -> Array:
    """The volume of every cell, from the centres along each axis. A spherical grid is (r, θ, φ), even in log r."""
    if grid_type not in ("cartesian", "spherical"):
        raise InputError(f"{file} has grid type {grid_type!r}. Use a cartesian or a spherical data set.")
    if not all(len(axis) > 1 and (np.diff(axis) > 0).all() for axis in centres):
        raise InputError(f"The coordinates in {file} do not rise along every axis. Download the file again.")
    if grid_type == "cartesian":
        widths = [np.diff(_edges(axis)) for axis in centres]
    elif len(centres) == 3 and centres[0][0] > 0 and 0 < centres[1][0] < centres[1][-1] < np.pi:
        r, theta, phi = np.exp(_edges(np.log(centres[0]))), _edges(centres[1]), _edges(centres[2])
        widths = [np.diff(r**3) / 3, -np.diff(np.cos(theta)), np.diff(phi)]
    else:
        raise InputError(f"The spherical axes of {file} are not r above 0, θ and φ in radians. Store them so.")
    return reduce(np.multiply.outer, widths)


def physical_cells(data_set: str, centres: Array) -> int:
    """How many cells along the first axis hold physics. They are whole patches, if there is room for one."""
    if data_set not in PHYSICAL_RADII:
        return len(centres)
    logs = _edges(np.log(centres))
    inside = int((logs[1:] - logs[0] <= np.log(PHYSICAL_RADII[data_set])).sum())
    return inside - inside % PATCH or inside


def coarse_volumes(volumes: Array, grid: tuple[int, ...]) -> Array:
    """The volumes of the cells of `grid`."""
    return regrid(volumes[None], grid)[0]


def coarsen(values: Array, volumes: Array, grid: tuple[int, ...]) -> Array:
    """Average the last axes of `values` onto `grid`, by volume. The integral of a density is kept.

    A coarse cell with no volume gets the plain mean.
    """
    if volumes.shape == grid:
        return values

    def mean(weights: Array) -> Array:
        amounts, totals = regrid((values * weights).reshape(-1, *weights.shape), grid), coarse_volumes(weights, grid)
        return amounts / np.where(totals > 0, totals, np.nan)

    means = mean(volumes)
    if (empty := coarse_volumes(volumes, grid) == 0).any():
        means = np.where(empty, mean(np.ones_like(volumes)), means)
    return means.reshape(*values.shape[: -len(grid)], *grid).astype(values.dtype)
