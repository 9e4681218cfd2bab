"""Two exact solutions for the solver to meet: Sod's shock tube, and an atmosphere at rest."""

import numpy as np
from scipy.optimize import brentq

from phyip.arrays import Array
from phyip.fluids.system.solver.gas import Box, Gas

SOD_TIME = 0.2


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


def balanced_pressure(density: Array, top: float, fall: float) -> Array:
    """The pressure that holds up `density` exactly, along the last axis. `fall` is gravity times the cell's side."""
    weight_above = np.flip(np.flip(density, -1).cumsum(-1), -1) - density / 2
    return top + fall * weight_above
