"""Worlds that differ only in how their gas cools: a stirred, periodic square of a few cells."""

import zlib
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.ndimage import gaussian_filter

from phyip.arrays import Array
from phyip.fluids.system.solver.gas import Box, Gas
from phyip.fluids.system.well.reader import HISTORY
from phyip.store import stored

SQUARE = Box((16, 16), (0, 0), 1, ("periodic", "periodic"))
FRAME_TIME, SUBSTEPS = 0.01, 2
COOLING = 16.0


@dataclass(frozen=True)
class World:
    """A gas whose cooling is fastest at the temperature `peak`, and falls off over `width` in log T on both sides."""

    peak: float
    width: float = 0.4

    def curve(self, temperature: Array) -> Array:
        """The cooling curve Λ, which is 1 at its peak."""
        return np.exp(-((np.log(temperature / self.peak) / self.width) ** 2) / 2)

    def loss(self, density: Array, pressure: Array) -> Array:
        """The heat that a unit of volume loses in a unit of time: `COOLING` ρ P Λ(T)."""
        return COOLING * density * pressure * self.curve(pressure / density)


WORLDS = {"cool peak": World(0.75), "middle peak": World(1.0), "hot peak": World(1.33)}
STRANGER = World(1.0, width=0.7)


def _cool(world: World, gas: Gas, step: float) -> None:
    energy = 1.5 * (pressure := gas.pressure)
    gas.conserved[4] += energy * np.expm1(-step * world.loss(gas.density, pressure) / energy)


def next_frame(frame: Array, world: World) -> Array:
    """What follows a frame in this world. Its fields are density, pressure and two velocities."""
    density, pressure, *velocity = frame.astype(float)
    gas = Gas(SQUARE, density, velocity, pressure, source=partial(_cool, world))
    for time in FRAME_TIME * np.arange(1, SUBSTEPS + 1) / SUBSTEPS:
        gas.advance(time)
    return np.array([gas.density, gas.pressure, *gas.velocity], np.float32)


@stored
def stirred_runs(world: World, count: int, purpose: str, seed: int) -> Array:
    """Short runs from random fields, of shape (runs, HISTORY + 1, fields, cells...). Each purpose has its own."""
    rng = np.random.default_rng((zlib.crc32(f"{purpose} {world}".encode()), seed))
    noise = gaussian_filter(rng.normal(size=(count, 4, *SQUARE.cells)), (0, 0, 2.5, 2.5), mode="wrap")
    density, temperature, *velocity = (noise / noise.std()).swapaxes(0, 1) * np.reshape(
        [0.3, 0.5, 0.3, 0.3], (4, 1, 1, 1)
    )
    frames = [np.stack([np.exp(density), np.exp(density + temperature), *velocity], 1).astype(np.float32)]
    for _ in range(HISTORY):
        frames.append(np.array([next_frame(frame, world) for frame in frames[-1]]))
    return np.stack(frames, 1)
