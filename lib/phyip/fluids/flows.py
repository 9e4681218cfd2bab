"""The three built-in flows. Each is a small analogue of one of The Well's data sets, and none is The Well's data."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.ndimage import gaussian_filter

from phyip.arrays import Array
from phyip.fluids.solver import Box, Gas, balanced_pressure

Values = tuple[tuple[float, ...], ...]

FRAMES = 28
BLAST_FRAMES = 15


@dataclass(frozen=True)
class Flow:
    """One family of simulations.

    Attributes:
        title: Its name on a page.
        counterpart: The data set of The Well that it resembles.
        start: Gives the gas at time 0, from a generator, the cells along each axis and the parameters.
        cells: Of the simulation.
        grid: Of the files, to which the simulation is averaged.
        times: Of the frames.
        extra_field: A scalar that the counterpart stores beside density and pressure.
        parameters: The names of what varies between runs.
        seen: Their values in pretraining.
        between: Unseen values inside that range.
        beyond: Unseen values outside it.
        unevenness: Each run stretches or shrinks every gap between frames, in log time, by up to this share.
    """

    title: str
    counterpart: str
    start: Callable[..., Gas]
    cells: tuple[int, ...]
    grid: tuple[int, ...]
    times: tuple[float, ...]
    extra_field: str | None
    parameters: tuple[str, ...]
    seen: Values
    between: Values
    beyond: Values
    unevenness: float = 0.0

    def times_of(self, seed: tuple[int, ...]) -> tuple[float, ...]:
        """The times of one run's frames. The first and the last are those of `times`."""
        if not self.unevenness:
            return self.times
        gaps = np.diff(np.log(self.times))
        jitter = np.random.default_rng((*seed, 1)).uniform(-1, 1, len(gaps))
        stretched = gaps * (1 + self.unevenness * jitter)
        elapsed = np.r_[0, stretched.cumsum()] * gaps.sum() / stretched.sum()
        return tuple((self.times[0] * np.exp(elapsed)).tolist())


def _noise(rng: np.random.Generator, cells: tuple[int, ...], blur: float) -> Array:
    """A smooth random field of unit variance. `blur` is a share of the first axis."""
    field = gaussian_filter(rng.normal(size=cells), blur * cells[0], mode="wrap")
    return (field - field.mean()) / field.std()


CONTRAST = 100.0  # the cold gas's density over the hot gas's
SHEAR = 0.645  # the hot gas's speed
PEAK_TEMPERATURE = CONTRAST ** (1 / 3) / CONTRAST  # where cooling is fastest; the hot gas has P / ρ = 1


def net_loss(temperature: Array) -> Array:
    """The mixing layer's cooling less its heating, in units of 1.5 P² / tcool."""
    theta = temperature / PEAK_TEMPERATURE
    loss = np.where(theta < 1, theta**2, 1 / (theta**2 * theta)) - 0.005995 / (theta * np.cbrt(theta))
    return loss * (temperature < 0.85)


def _radiate(tcool: float, gas: Gas, step: float) -> None:
    pressure = gas.pressure
    gas.conserved[4] += 1.5 * pressure * np.expm1(-step * pressure / tcool * net_loss(pressure / gas.density))
    # The top row is a reservoir of hot gas, which replaces what cools.
    top = gas.conserved[:, :, -1]
    top[2] /= top[0]
    top[0] = 1
    top[1] = SHEAR
    top[4] = 1.5 + (SHEAR**2 + top[2] ** 2) / 2


def mixing_layer(rng: np.random.Generator, cells: tuple[int, ...], tcool: float) -> Gas:
    """Hot gas slides over resting gas 100 times denser. What mixes, cools."""
    box = Box(cells, (-0.5, -1), 1, ("periodic", "open"))
    x, y = box.centres()
    side = np.tanh(y / 0.05)
    ripples = sum(rng.normal() * np.sin(2 * np.pi * (k * x + rng.random())) for k in (1, 2, 3))
    velocity = [SHEAR * (1 + side) / 2, 0.04 * SHEAR * ripples * np.exp(-((y / 0.1) ** 2))]
    return Gas(box, 1 + (CONTRAST - 1) * (1 - side) / 2, velocity, 1, source=partial(_radiate, tcool))


FLOOR_TEMPERATURE = 0.55
LAPSE = 0.4  # the adiabatic fall of temperature with height
LID_TIME = 0.5  # in which the lid relaxes to its temperature at rest


def _heat_and_cool(heating: Array, lid: Array, temperature: Array, gas: Gas, step: float) -> None:
    excess = gas.pressure - gas.density * temperature
    gas.conserved[4] += step * heating + 1.5 * excess * np.expm1(-step * lid / LID_TIME)


def atmosphere(layers: int, spacing: float) -> tuple[Array, Array, Array, Array]:
    """The density and pressure of the convection at rest, and the shapes of its heated floor and its cooled lid."""
    height = (np.arange(layers) + 0.5) * spacing
    density = (1 - LAPSE * height / FLOOR_TEMPERATURE) ** 1.5
    pressure = balanced_pressure(density, FLOOR_TEMPERATURE * (1 - LAPSE / FLOOR_TEMPERATURE) ** 2.5, spacing)
    floor = np.exp(-((height / 0.15) ** 2))
    lid = np.exp(-(((1 - height) / 0.2) ** 2))
    return density, pressure, floor, lid


def convection(rng: np.random.Generator, cells: tuple[int, ...], heating: float) -> Gas:
    """An adiabatic atmosphere under gravity. The heat flux `heating` enters near the floor and leaves at the lid."""
    box = Box(cells, (0, 0, 0), 2, ("periodic", "periodic", "wall"))
    density, pressure, floor, lid = atmosphere(cells[2], box.spacing)
    source = partial(_heat_and_cool, heating * floor / (floor.sum() * box.spacing), lid, pressure / density)
    return Gas(box, density * (1 + 0.02 * _noise(rng, cells, 0.05)), [0, 0, 0], pressure, gravity=1, source=source)


AMBIENT_TEMPERATURE = 0.005


def _cool(cooling: float, gas: Gas, step: float) -> None:
    excess = gas.pressure - gas.density * AMBIENT_TEMPERATURE
    gas.conserved[4] += 1.5 * excess * np.expm1(-step * cooling * gas.density)


def blast(rng: np.random.Generator, cells: tuple[int, ...], density: float, cooling: float) -> Gas:
    """One unit of heat is released in a clumpy, stirred cloud, which loses heat at a rate that grows as ρ²."""
    box = Box(cells, (-1, -1, -1), 2, ("open",) * 3)
    core = np.exp(-np.square(box.centres()).sum(0) / 0.12**2)
    pressure = density * AMBIENT_TEMPERATURE + 2 / 3 * core / (core.sum() * box.spacing**3)
    clumps = np.exp(1.2 * _noise(rng, cells, 0.03))
    velocity = [0.05 * _noise(rng, cells, 0.06) for _ in range(3)]
    return Gas(box, density * clumps / clumps.mean(), velocity, pressure, source=partial(_cool, cooling))


FLOWS = {
    "layer": Flow(
        title="Mixing layer",
        counterpart="turbulent_radiative_layer_2D",
        start=mixing_layer,
        cells=(32, 96),
        grid=(32, 96),
        times=tuple(5 + 0.5 * frame for frame in range(FRAMES)),
        extra_field=None,
        parameters=("tcool",),
        seen=((0.06,), (0.1,), (0.32,), (1.0,), (1.78,)),
        between=((0.18,), (0.56,)),
        beyond=((0.03,), (3.16,)),
    ),
    "convection": Flow(
        title="Convection",
        counterpart="convective_envelope_rsg",
        start=convection,
        cells=(32, 32, 16),
        grid=(16, 16, 16),
        times=tuple(12 + 0.5 * frame for frame in range(FRAMES)),
        extra_field="energy",
        parameters=("heating",),
        seen=((0.001,), (0.002,), (0.004,)),
        between=((0.0014,), (0.0028,)),
        beyond=((0.0005,), (0.006,)),
    ),
    "blast": Flow(
        title="Blast wave",
        counterpart="supernova_explosion_64",
        start=blast,
        cells=(32, 32, 32),
        grid=(16, 16, 16),
        times=tuple(np.geomspace(0.005, 0.9, BLAST_FRAMES).tolist()),
        extra_field="temperature",
        parameters=("density", "cooling"),
        seen=((1.0, 0.3), (1.0, 1.0), (2.0, 0.3), (2.0, 1.0), (3.0, 0.3), (3.0, 1.0)),
        between=((1.5, 0.5), (2.5, 0.7)),
        beyond=((0.5, 0.5), (5.0, 0.5), (2.0, 0.1), (2.0, 2.0)),
        unevenness=0.5,
    ),
}


def sized(name: str, profile: str) -> Flow:
    """One of `FLOWS` at the size of `profile`."""
    flow = FLOWS[name]
    if profile != "smoke":
        return flow
    cells = tuple(count // 2 for count in flow.cells)
    return replace(flow, cells=cells, grid=tuple(max(16, count) for count in cells), times=flow.times[:7])


def simulate(flow: Flow, values: tuple[float, ...], seed: tuple[int, ...]) -> dict[str, Array]:
    """One run. Scalar fields have shape (frames, cells...), and the velocity (frames, cells..., axes)."""
    gas = flow.start(np.random.default_rng(seed), flow.cells, *values)
    frames = []
    for time in flow.times_of(seed):
        gas.advance(time)
        scalars = {"density": gas.density, "pressure": gas.pressure}
        if flow.extra_field == "energy":
            scalars["energy"] = gas.conserved[4]
        elif flow.extra_field == "temperature":
            scalars["temperature"] = gas.pressure / gas.density
        fields = dict(sorted(scalars.items())) | {"velocity": np.moveaxis(gas.velocity, 0, -1)}
        frames.append({name: field.astype(np.float32) for name, field in fields.items()})
    return {name: np.stack([frame[name] for frame in frames]) for name in frames[0]}
