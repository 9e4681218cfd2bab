"""Worlds that differ only in how their gas cools, and one small Fourier operator that is pretrained in each.

A world is a stirred, periodic square of 16 × 16 cells. Its frames hold the density, the pressure and two velocities.
"""

import zlib
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import torch
from scipy.ndimage import gaussian_filter
from torch import Tensor, nn

from phyip.arrays import Array
from phyip.errors import InputError
from phyip.fluids.backbones import SHIPPED
from phyip.fluids.models import narrow_ends, network_class
from phyip.fluids.reader import HISTORY
from phyip.fluids.solver import Box, Gas
from phyip.runs.settings import Settings
from phyip.runs.training import Pretraining
from phyip.store import stored
from phyip.training import Schedule, seeded

SQUARE = Box((16, 16), (0, 0), 1, ("periodic", "periodic"))
FRAME_TIME = 0.01
SUBSTEPS = 2
COOLING = 16.0

FIELDS = 4
WIDTH = 16
MODES = 8
CHANGE = 0.05  # the usual size of a field's change in one frame


@dataclass(frozen=True)
class World:
    """A gas whose cooling is fastest at the temperature `peak`, and falls off over `width` in log T on both sides."""

    peak: float
    width: float = 0.4

    def curve(self, temperature: Array) -> Array:
        """The cooling curve Λ(T) = exp(-ln²(T / peak) / (2 width²))."""
        return np.exp(-((np.log(temperature / self.peak) / self.width) ** 2) / 2)


@dataclass(frozen=True)
class PowerLaw:
    """A gas whose cooling has no peak."""

    exponent: float

    def curve(self, temperature: Array) -> Array:
        """The cooling curve Λ(T) = T^exponent."""
        return temperature**self.exponent


AnyWorld = World | PowerLaw

WORLDS = {"cool peak": World(0.75), "middle peak": World(1.0), "hot peak": World(1.33)}
STRANGER = World(1.0, width=0.7)
POWER_LAWS = {"falling": PowerLaw(-0.5), "flat": PowerLaw(0.0), "rising": PowerLaw(0.5)}
POWER_STRANGER = PowerLaw(0.25)


def _cool(world: AnyWorld, gas: Gas, step: float) -> None:
    """A unit of volume loses `COOLING` ρ P Λ(T) of heat in a unit of time."""
    pressure = gas.pressure
    loss = COOLING * gas.density * pressure * world.curve(pressure / gas.density)
    energy = 1.5 * pressure
    gas.conserved[4] += energy * np.expm1(-step * loss / energy)


def next_frame(frame: Array, world: AnyWorld) -> Array:
    """What follows a frame in this world. Its fields are density, pressure and two velocities."""
    density, pressure, *velocity = frame.astype(float)
    gas = Gas(SQUARE, density, velocity, pressure, source=partial(_cool, world))
    for time in FRAME_TIME * np.arange(1, SUBSTEPS + 1) / SUBSTEPS:
        gas.advance(time)
    return np.array([gas.density, gas.pressure, *gas.velocity], np.float32)


@stored
def stirred_runs(world: AnyWorld, count: int, purpose: str, seed: int) -> Array:
    """Short runs from random fields, of shape (runs, HISTORY + 1, fields, cells...). Each purpose has its own."""
    rng = np.random.default_rng((zlib.crc32(f"{purpose} {world}".encode()), seed))
    noise = gaussian_filter(rng.normal(size=(count, FIELDS, *SQUARE.cells)), (0, 0, 2.5, 2.5), mode="wrap")
    spreads = np.reshape([0.3, 0.5, 0.3, 0.3], (FIELDS, 1, 1, 1))
    log_density, log_temperature, *velocity = (noise / noise.std()).swapaxes(0, 1) * spreads
    start = np.stack([np.exp(log_density), np.exp(log_density + log_temperature), *velocity], 1)
    frames = [start.astype(np.float32)]
    for _ in range(HISTORY):
        frames.append(np.array([next_frame(frame, world) for frame in frames[-1]]))
    return np.stack(frames, 1)


class GasModel(nn.Module):
    """the_well's FNO. From (rows, frames, fields, cells...) it gives the change of each field in the next frame.

    Its last hidden layer is `operator.model.projection.1`.
    """

    mean: Tensor

    def __init__(self, frames: int) -> None:
        super().__init__()
        self.operator = network_class("FNO")(frames * FIELDS, FIELDS, 2, SQUARE.cells, MODES, MODES, 0, WIDTH)
        narrow_ends(self.operator, 2 * WIDTH)
        # The same projection, with its activation as a module that a probe can read.
        hidden, last = self.operator.model.projection.fcs
        self.operator.model.projection = nn.Sequential(hidden, nn.GELU(), last)
        self.register_buffer("mean", torch.tensor([1.0, 1.0, 0.0, 0.0]).view(-1, 1, 1))

    def forward(self, frames: Tensor) -> Tensor:
        """The operator sees the fields, and gives their changes, at about unit size."""
        return CHANGE * self.operator(2 * (frames - self.mean).flatten(1, 2))


@dataclass(frozen=True)
class GasRecipe:
    """Everything that determines a pretrained `GasModel`. Raise `revision` if the worlds or the loss change."""

    world: AnyWorld
    frames: int
    schedule: Schedule
    runs: int
    seed: int
    batch: int = 8
    revision: int = 1


def gas_model(settings: Settings, world: AnyWorld, frames: int, seed: int) -> GasModel:
    """A forecaster of one world that sees so many `frames`. One that is not shipped is trained now."""
    if frames not in range(1, HISTORY + 1):
        raise InputError(f"A gas model sees 1 to {HISTORY} frames, not {frames!r}.")
    schedule = Schedule(settings.pick(smoke=3, laptop=1500), 1e-2)
    recipe = GasRecipe(world, frames, schedule, settings.pick(smoke=8, laptop=1000), seed)
    with seeded(seed):
        model = GasModel(frames).to(settings.device)

    @cache
    def runs() -> Tensor:
        return torch.from_numpy(stirred_runs(world, recipe.runs, "pretraining", 0)).to(settings.device)

    def loss_at(step: int) -> Tensor:
        batch = runs()[np.random.default_rng((seed, step)).integers(recipe.runs, size=recipe.batch)]
        miss = model(batch[:, -1 - frames : -1]) - (batch[:, -1] - batch[:, -2])
        return miss.square().mean((0, 2, 3)).sqrt().mean() / CHANGE

    pretraining = Pretraining(f"gas-{seed}", recipe, schedule, seed, half_precision=True)
    pretraining.load(model, loss_at, shipped=None if settings.retrain else SHIPPED)
    return model
