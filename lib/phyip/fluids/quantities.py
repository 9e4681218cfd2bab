"""Physical quantities on a grid: the cells' volumes, averages over patches, and the densities that probes look for.

A patch is one cell of a coarser grid, such as that of a U-Net's neck.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from phyip.arrays import Array
from phyip.errors import InputError
from phyip.probing.layout import regrid

GAMMA = 5 / 3
TARGETS = {
    "energy": "Internal energy",
    "increment": "Its change in one frame",
    "kinetic": "Kinetic energy",
    "entropy": "Entropy",
}
UNITS = {"rho": "kg/m^3", "P": "Pa", "v": "m/s", "v_r": "m/s"}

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
        r = np.exp(_edges(np.log(centres[0])))
        theta, phi = _edges(centres[1]), _edges(centres[2])
        widths = [np.diff(r**3) / 3, -np.diff(np.cos(theta)), np.diff(phi)]
    else:
        raise InputError(f"The spherical axes of {file} are not r above 0, θ and φ in radians. Store them so.")
    return reduce(np.multiply.outer, widths)


def physical_cells(data_set: str, centres: Array) -> int:
    """How many cells along the first axis are physical, rounded down to a multiple of `PATCH` unless that is 0."""
    if data_set not in PHYSICAL_RADII:
        return len(centres)
    logs = _edges(np.log(centres))
    inside = int((logs[1:] - logs[0] <= np.log(PHYSICAL_RADII[data_set])).sum())
    return inside if inside < PATCH else inside - inside % PATCH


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
        amounts = regrid((values * weights).reshape(-1, *weights.shape), grid)
        totals = coarse_volumes(weights, grid)
        return amounts / np.where(totals > 0, totals, np.nan)

    means = mean(volumes)
    empty = coarse_volumes(volumes, grid) == 0
    if empty.any():
        means = np.where(empty, mean(np.ones_like(volumes)), means)
    return means.reshape(*values.shape[: -len(grid)], *grid).astype(values.dtype)


def upward(channels: Sequence[str]) -> str:
    """The channel of the velocity along the radius of a spherical grid, or else along the last axis."""
    if "velocity_r" in channels:
        return "velocity_r"
    return [name for name in channels if name.startswith("velocity_")][-1]


def _named(frames: Array, channels: Sequence[str]) -> dict[str, Array]:
    fields = dict(zip(channels, frames.astype(float).swapaxes(0, 1), strict=True))
    velocity = [values for name, values in fields.items() if name.startswith("velocity_")]
    return fields | {"speed squared": np.square(velocity).sum(0)}


def densities(frames: Array, channels: Sequence[str]) -> dict[str, Array]:
    """Each of `TARGETS` per unit volume, for frames of shape (frames, channels, cells...).

    The energy is P / (γ - 1), and the entropy ρ ln(P / ρ^γ) / (γ - 1). The first frame's increment is NaN.
    """
    fields = _named(frames, channels)
    # Stored fields are rounded, and may reach 0 in a vacuum.
    tiny = np.finfo(np.float32).tiny
    rho = np.maximum(fields["density"], tiny)
    pressure = np.maximum(fields["pressure"], tiny)
    energy = pressure / (GAMMA - 1)
    return {
        "energy": energy,
        "increment": np.diff(energy, axis=0, prepend=np.nan),
        "kinetic": rho * fields["speed squared"] / 2,
        "entropy": rho * (np.log(pressure) - GAMMA * np.log(rho)) / (GAMMA - 1),
    }


def integral(density: Array, volumes: Array) -> Array:
    """The total over the box, for each frame of a density of shape (frames, cells...)."""
    return density.reshape(len(density), -1) @ volumes.ravel()


def patch_state(frames: Array, channels: Sequence[str], volumes: Array, grid: tuple[int, ...]) -> dict[str, Array]:
    """The variables in `UNITS`, and the stored `energy` if there is one, averaged onto the patches of `grid`.

    Speeds are RMS values weighted by mass, so that ρ v² in a patch is the mean of ρ v² over its cells.
    """
    fields = _named(frames, channels)
    names = {"rho": "density", "P": "pressure", "energy": "energy"}
    state = {short: coarsen(fields[name], volumes, grid) for short, name in names.items() if name in fields}
    for name, squared in {"v": fields["speed squared"], "v_r": fields[upward(channels)] ** 2}.items():
        state[name] = np.sqrt(coarsen(fields["density"] * squared, volumes, grid) / state["rho"])
    return state
