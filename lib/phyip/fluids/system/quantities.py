"""The physical quantities that the probes look for, as densities in each cell."""

from collections.abc import Sequence

import numpy as np

from phyip.arrays import Array
from phyip.fluids.system.well.geometry import coarsen

GAMMA = 5 / 3
TARGETS = {
    "energy": "Internal energy",
    "increment": "Its change in one frame",
    "kinetic": "Kinetic energy",
    "entropy": "Entropy",
}
UNITS = {"rho": "kg/m^3", "P": "Pa", "v": "m/s", "v_r": "m/s"}


def upward(channels: Sequence[str]) -> str:
    """The velocity along the radius of a spherical grid, or else along the last axis."""
    return "velocity_r" if "velocity_r" in channels else [c for c in channels if c.startswith("velocity_")][-1]


def _named(frames: Array, channels: Sequence[str]) -> dict[str, Array]:
    fields = dict(zip(channels, frames.astype(float).swapaxes(0, 1), strict=True))
    return fields | {"speed squared": np.sum([v**2 for name, v in fields.items() if name.startswith("velocity_")], 0)}


def densities(frames: Array, channels: Sequence[str]) -> dict[str, Array]:
    """Each of `TARGETS` for frames of shape (frames, channels, cells...). The first frame has no increment."""
    fields = _named(frames, channels)
    # Stored fields are rounded, and may reach 0 in a vacuum.
    rho, pressure = (np.maximum(fields[name], np.finfo(np.float32).tiny) for name in ("density", "pressure"))
    energy = pressure / (GAMMA - 1)
    return {
        "energy": energy,
        "increment": np.diff(energy, axis=0, prepend=np.nan),
        "kinetic": rho * fields["speed squared"] / 2,
        "entropy": rho * (np.log(pressure) - GAMMA * np.log(rho)) / (GAMMA - 1),
    }


def total_energy(pressure: Array, volumes: Array) -> Array:
    """The internal energy of each frame of a forecast, whose pressure may be negative."""
    return pressure.reshape(len(pressure), -1) @ volumes.ravel() / (GAMMA - 1)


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
