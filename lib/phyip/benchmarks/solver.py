"""The fluid solver beside pyro-hydro, on one core: an isentropic vortex that drifts once across a periodic box."""

import contextlib
import importlib.util
import tempfile
import time
from typing import Any

import numba
import numpy as np

from phyip.arrays import Array
from phyip.errors import InputError
from phyip.fluids.solver import Box, Gas

CELLS = 96
WIDTH = 10.0
GAMMA = 1.4
STRENGTH = 5.0
REQUIRED_SPEED_UP = 5


def vortex(x: Array, y: Array) -> tuple[Array, Array, Array, Array]:
    """Density, two velocities and pressure. It drifts at (1, 1), so this is also the answer at time `WIDTH`."""
    swirl = STRENGTH / (2 * np.pi) * np.exp((1 - x**2 - y**2) / 2)
    density = (1 - (GAMMA - 1) / (2 * GAMMA) * swirl**2) ** (1 / (GAMMA - 1))
    return density, 1 - swirl * y, 1 + swirl * x, density**GAMMA


def _box(cells: int) -> Box:
    return Box((cells, cells), (-WIDTH / 2, -WIDTH / 2), WIDTH, ("periodic", "periodic"))


def ours(cells: int) -> tuple[Array, int, float]:
    """The final density, the number of steps, and the processor's seconds."""
    density, u, v, pressure = vortex(*_box(cells).centres())
    gas = Gas(_box(cells), density, [u, v], pressure, gamma=GAMMA)
    started = time.process_time()
    gas.advance(WIDTH)
    return gas.density, gas.steps, time.process_time() - started


def pyro(cells: int) -> tuple[Array, int, float]:
    """The same from pyro's `compressible` solver, with its default settings."""
    from pyro import Pyro

    def start(data: Any, parameters: Any) -> None:
        density, u, v, pressure = vortex(data.grid.x2d, data.grid.y2d)
        data.get_var("density")[:] = density
        data.get_var("x-momentum")[:] = density * u
        data.get_var("y-momentum")[:] = density * v
        data.get_var("energy")[:] = pressure / (GAMMA - 1) + density * (u**2 + v**2) / 2

    options: dict[str, object] = {"driver.tmax": WIDTH, "eos.gamma": GAMMA}
    for axis in "xy":
        options |= {f"mesh.n{axis}": cells, f"mesh.{axis}min": -WIDTH / 2, f"mesh.{axis}max": WIDTH / 2}
        options |= {f"mesh.{axis}{side}boundary": "periodic" for side in "lr"}
    # pyro writes its settings into the working folder.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        run = Pyro("compressible")
        run.add_problem("vortex", start)
        run.initialize_problem("vortex", inputs_dict=options)
        started = time.process_time()
        run.run_sim()
        return np.array(run.get_var("density").v()), run.sim.n, time.process_time() - started


def main() -> int:
    """Print the figures. The status is 1 if our solver is less accurate, or not fast enough."""
    if not importlib.util.find_spec("pyro"):
        raise InputError("This benchmark compares with pyro. Install it with: pip install pyro-hydro")
    numba.set_num_threads(1)
    exact, *_ = vortex(*_box(CELLS).centres())
    rates, errors = [], []
    for name, solver in {"phyip": ours, "pyro-hydro": pyro}.items():
        solver(8)  # compiles it
        density, steps, seconds = solver(CELLS)
        rates.append(steps * CELLS**2 / seconds)
        errors.append(np.abs(density - exact).mean())
        print(f"{name}: {rates[-1] / 1e6:.2f} million cell updates a second, {steps} steps, error {errors[-1]:.2e}")
    print(f"{rates[0] / rates[1]:.0f} times the speed, at {errors[0] / errors[1]:.2f} times the mean error in density")
    return int(rates[0] < REQUIRED_SPEED_UP * rates[1] or errors[0] > errors[1])
