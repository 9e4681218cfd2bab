"""Five problems with known answers, which the solver must meet."""

from typing import Any

import numpy as np
from scipy.optimize import brentq

from phyip.arrays import Array
from phyip.fluids.solver.gas import Box, Gas

SOD_TIME = 0.2
SEDOV_CONSTANT = 1.15167  # R = this × (E t² / ρ)^(1/5), for γ = 5/3 in three dimensions


def exact_sod(x: Array, time: float) -> Array:
    """The density in Sod's tube, γ = 1.4, which starts as ρ, P = 1, 1 below x = 0.5 and 0.125, 0.1 above."""
    gamma, sound, mu = 1.4, 1.4**0.5, 1 / 6

    def behind_fan(p: float) -> float:
        return 2 * sound / (gamma - 1) * (1 - p ** ((gamma - 1) / (2 * gamma)))

    p = brentq(lambda p: behind_fan(p) - (p - 0.1) * ((1 - mu) / (0.125 * (p + mu * 0.1))) ** 0.5, 0.1, 1)
    u, shocked, speed = behind_fan(p), 0.125 * (p + mu * 0.1) / (0.1 + mu * p), (x - 0.5) / time
    fan = np.clip(1 - mu - mu * speed / sound, 0, 1) ** (2 / (gamma - 1))
    shock = u * shocked / (shocked - 0.125)
    return np.select([speed < u, speed < shock], [np.maximum(fan, p ** (1 / gamma)), shocked], 0.125)


def sod(cells: int = 200) -> dict[str, Array]:
    """The computed and the exact density along the tube."""
    box = Box((cells,), (0,), 1, ("open",))
    [x] = box.centres()
    gas = Gas(box, np.where(x < 0.5, 1, 0.125), [0], np.where(x < 0.5, 1, 0.1), gamma=1.4)
    gas.advance(SOD_TIME)
    return {"x": x, "computed": gas.density, "exact": exact_sod(x, SOD_TIME)}


def sedov(cells: int = 32) -> dict[str, Array]:
    """The radius of a point explosion's shock in three dimensions, from one octant."""
    box = Box((cells,) * 3, (0, 0, 0), 1, ("wall",) * 3)
    radius = np.linalg.norm(box.centres(), axis=0)
    core = radius < 2 * box.spacing
    gas = Gas(box, 1, [0, 0, 0], 1e-5 + 2 / 3 * core / (8 * core.sum() * box.spacing**3))
    times, shocks = np.geomspace(0.05, 0.5, 6), []
    for time in times:
        gas.advance(time)
        # The front is where the pressure, coming from outside, first reaches half of its peak in the shell.
        front = radius[gas.pressure > np.median(np.sort(gas.pressure, axis=None)[-cells:]) / 2].max()
        shocks.append(front)
    return {"time": times, "computed": np.array(shocks), "exact": SEDOV_CONSTANT * times**0.4}


def smooth_wave(sizes: tuple[int, ...] = (16, 32, 64, 128)) -> dict[str, Array]:
    """The mean error in density, over the amplitude, of a weak sound wave after one period along a diagonal."""
    errors, amplitude = [], 1e-6
    for cells in sizes:
        box = Box((cells, cells), (0, 0), 1, ("periodic",) * 2)
        wave = amplitude * np.sin(2 * np.pi * np.sum(box.centres(), axis=0))
        gas = Gas(box, 1 + wave, [wave / 2**0.5] * 2, 0.6 + wave)
        gas.advance(2**-0.5)
        errors.append(np.abs(gas.density - 1 - wave).mean() / amplitude)
    return {"cells": np.array(sizes), "error": np.array(errors)}


def conservation(seed: int = 0) -> dict[str, float]:
    """The relative drift of each conserved total, in a violently stirred box with a floor, a lid and gravity."""
    box, rng = Box((12, 10, 8), (0, 0, 0), 1.5, ("periodic", "periodic", "wall")), np.random.default_rng(seed)
    density, u, v, w, pressure = rng.uniform(0.5, 1.5, (5, *box.cells))
    gas = Gas(box, density, [u, v, w - 1], pressure, gravity=1)

    def totals() -> Array:
        potential = gas.density * box.centres()[2]
        return np.sum([*gas.conserved[:3], gas.conserved[4] + potential], axis=(1, 2, 3))

    before = totals()
    gas.advance(5)
    return dict(zip(("mass", "x momentum", "y momentum", "energy"), np.abs(totals() / before - 1), strict=True))


def balanced_pressure(density: Array, top: float, fall: float) -> Array:
    """The pressure that holds up `density` exactly, along the last axis. `fall` is gravity times the cell's side."""
    weight_above = np.flip(np.flip(density, -1).cumsum(-1), -1) - density / 2
    return top + fall * weight_above


def atmosphere() -> float:
    """The largest Mach number in an isothermal atmosphere of three scale heights, after 20 sound crossings."""
    box = Box((4, 4, 32), (0, 0, 0), 3 / 8, ("periodic", "periodic", "wall"))
    density = np.exp(-box.centres()[2])
    gas = Gas(box, density, [0, 0, 0], balanced_pressure(density, np.exp(-3), box.spacing), gravity=1)
    gas.advance(20 * 3 / gas.gamma**0.5)
    return float(np.abs(gas.velocity).max() / gas.gamma**0.5)


def run_all() -> dict[str, Any]:
    """Every check at its default size."""
    return {check.__name__: check() for check in (sod, sedov, smooth_wave, conservation, atmosphere)}
