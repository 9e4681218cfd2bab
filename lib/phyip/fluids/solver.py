"""A finite-volume solver for the Euler equations of an ideal gas, in one to three dimensions.

The scheme is MUSCL-Hancock, with limited slopes and HLLC fluxes, swept along one axis at a time. Gravity is well
balanced: only the pressure's departure from hydrostatic balance is reconstructed.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numba
import numpy as np
from numba import njit, prange
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import brentq

from phyip.arrays import Array
from phyip.errors import InputError, require_choice

BOUNDARIES = ("periodic", "open", "wall")
PERIODIC, OPEN, WALL = range(3)
COURANT = 0.8
GHOSTS = 3  # cells beyond each end of a line
BUFFER = 512  # cells swept together, so that their scratch arrays stay in the cache
SOD_TIME = 0.2


@dataclass(frozen=True)
class Box:
    """A grid of equal cubic cells.

    Attributes:
        cells: Their number along each of one to three axes.
        corner: The lowest coordinate on each axis.
        width: The box's length along the first axis.
        boundaries: `periodic`, `open` or `wall`, for each axis.
    """

    cells: tuple[int, ...]
    corner: tuple[float, ...]
    width: float
    boundaries: tuple[str, ...]

    def __post_init__(self) -> None:
        if not 1 <= len(self.cells) == len(self.corner) == len(self.boundaries) <= 3:
            raise InputError(f"Give cells, corner and boundaries for the same one to three axes, not {self}.")
        if min(self.cells) < GHOSTS or not self.width > 0:
            raise InputError(f"A box needs a width above 0 and at least {GHOSTS} cells a side, not {self}.")
        for boundary in self.boundaries:
            require_choice("boundary", boundary, BOUNDARIES)

    @property
    def spacing(self) -> float:
        """The side of a cell."""
        return self.width / self.cells[0]

    def centres(self) -> tuple[Array, ...]:
        """Each coordinate of every cell's centre."""
        axes = [
            low + (np.arange(count) + 0.5) * self.spacing for low, count in zip(self.corner, self.cells, strict=True)
        ]
        return tuple(np.meshgrid(*axes, indexing="ij"))


class Gas:
    """An ideal gas under the Euler equations, to second order in space and time.

    Axes are swept one after another, in reverse order on every other step. All of numba's threads are used.

    Args:
        box: The grid.
        density: In each cell, or one number for all.
        velocity: The same, for each axis.
        pressure: The same.
        gamma: The ratio of specific heats.
        gravity: The downward acceleration along the last axis.
        source: Called with this gas and each time step, to heat or cool it in place.

    Attributes:
        conserved: Density, three momenta and the thermal plus kinetic energy, of shape (5, cells...).
    """

    def __init__(
        self,
        box: Box,
        density: ArrayLike,
        velocity: Sequence[ArrayLike],
        pressure: ArrayLike,
        *,
        gamma: float = 5 / 3,
        gravity: float = 0.0,
        source: Callable[["Gas", float], None] | None = None,
    ) -> None:
        self.box = box
        self.gamma = float(gamma)
        self.gravity = gravity
        self.source = source
        self.time = 0.0
        self.steps = 0
        self.conserved = np.zeros((5, *box.cells))
        self.conserved[0] = density
        for axis, component in zip(range(len(box.cells)), velocity, strict=True):
            self.conserved[1 + axis] = self.density * np.asarray(component)
        with np.errstate(all="ignore"):
            self.conserved[4] = np.divide(pressure, gamma - 1) + self._kinetic()
        if not self._fastest() > 0:
            raise InputError("A gas needs a finite velocity, and a density and pressure above 0, in every cell.")

    @property
    def density(self) -> Array:
        """Of shape (cells...)."""
        return self.conserved[0]

    @property
    def velocity(self) -> Array:
        """Of shape (axes, cells...)."""
        return self.conserved[1 : 1 + len(self.box.cells)] / self.density

    @property
    def pressure(self) -> Array:
        """Of shape (cells...)."""
        return (self.gamma - 1) * (self.conserved[4] - self._kinetic())

    def _kinetic(self) -> Array:
        return (self.conserved[1:4] ** 2).sum(0) / (2 * self.density)

    def _fastest(self) -> float:
        return _fastest_signal(self.conserved.reshape(5, -1), self.gamma)

    def _step(self, step: float, order: int) -> None:
        cells, dx = self.box.cells, self.box.spacing
        # The source counts as one more axis. Reversing the order on every other step is Strang splitting.
        stages = range(len(cells) + 1)
        for axis in reversed(stages) if self.steps % 2 else stages:
            if axis < len(cells):
                lines = self.conserved.reshape(5, math.prod(cells[:axis]), cells[axis], -1)
                fall = self.gravity * dx / 2 if axis == len(cells) - 1 else 0.0
                boundary = BOUNDARIES.index(self.box.boundaries[axis])
                _sweep(lines, axis, boundary, step / dx, fall, self.gamma, order, numba.get_num_threads())
            elif self.source:
                with np.errstate(invalid="ignore"):
                    self.source(self, step)

    def advance(self, until: float) -> None:
        """Step to the time `until`. A step that leaves a negative pressure is retaken, halved and at first order."""
        speed = self._fastest()
        before = np.empty_like(self.conserved)
        while self.time < until:
            left = math.ceil((until - self.time) * speed / (COURANT * self.box.spacing))
            before[...] = self.conserved
            for order, parts in ((2, left), (1, 2 * left)):
                step = (until - self.time) / parts
                self._step(step, order)
                speed = self._fastest()
                if math.isfinite(speed):
                    break
                self.conserved[...] = before
            else:
                raise InputError(
                    f"The density or pressure turns negative at time {self.time:.4g}. Use a finer grid or milder flow."
                )
            self.time = until if parts == 1 else self.time + step
            self.steps += 1


def balanced_pressure(density: Array, top: float, fall: float) -> Array:
    """The pressure that holds up `density` exactly, along the last axis. `fall` is gravity times the cell's side."""
    weight_above = np.flip(np.flip(density, -1).cumsum(-1), -1) - density / 2
    return top + fall * weight_above


def exact_sod(x: Array, time: float) -> Array:
    """The density in Sod's shock tube, γ = 1.4, which starts as ρ, P = 1, 1 below x = 0.5 and 0.125, 0.1 above."""
    gamma = 1.4
    sound = gamma**0.5
    mu = 1 / 6  # (γ - 1) / (γ + 1)

    def speed_behind_fan(p: float) -> float:
        return 2 * sound / (gamma - 1) * (1 - p ** ((gamma - 1) / (2 * gamma)))

    def speed_behind_shock(p: float) -> float:
        return (p - 0.1) * ((1 - mu) / (0.125 * (p + mu * 0.1))) ** 0.5

    # Pressure and velocity are the same on both sides of the contact.
    p = brentq(lambda p: speed_behind_fan(p) - speed_behind_shock(p), 0.1, 1)
    contact = speed_behind_fan(p)
    shocked = 0.125 * (p + mu * 0.1) / (0.1 + mu * p)
    shock = contact * shocked / (shocked - 0.125)
    speed = (x - 0.5) / time
    fan = np.clip(1 - mu - mu * speed / sound, 0, 1) ** (2 / (gamma - 1))
    return np.select([speed < contact, speed < shock], [np.maximum(fan, p ** (1 / gamma)), shocked], 0.125)


def sod(cells: int = 200) -> dict[str, Array]:
    """The computed and the exact density along Sod's shock tube."""
    box = Box((cells,), (0,), 1, ("open",))
    [x] = box.centres()
    gas = Gas(box, np.where(x < 0.5, 1, 0.125), [0], np.where(x < 0.5, 1, 0.1), gamma=1.4)
    gas.advance(SOD_TIME)
    return {"x": x, "computed": gas.density, "exact": exact_sod(x, SOD_TIME)}


# The compiled sweep. Lines of cells are copied end to end into one buffer, each with its ghost cells. The loops over
# that buffer have no branches, so they vectorise even when lines are short. What they give at the seams is ignored.

# NaN must survive, so that `_fastest_signal` can report a run that has broken down.
_FAST = {"nsz", "arcp", "contract", "afn", "reassoc"}
compiled = njit(cache=True, fastmath=_FAST, error_model="numpy")
threaded = njit(cache=True, fastmath=_FAST, error_model="numpy", parallel=True)


@compiled
def _limited(slope: float, below: float, above: float) -> float:
    """The monotonised central limiter: at most twice the smaller one-sided difference, and 0 at an extremum."""
    bound = 2 * min(abs(below), abs(above))
    return math.copysign(min(abs(slope), bound), below) if below * above > 0 else 0.0


@compiled
def _slope(a: float, b: float, c: float, d: float) -> float:
    """Colella's fourth-order monotonised central slope, from the four differences around a cell."""
    neighbours = _limited((a + b) / 2, a, b) + _limited((c + d) / 2, c, d)
    return _limited(2 / 3 * (b + c) - neighbours / 6, b, c)


@compiled
def _slopes(w: Array, slopes: Array, jumps: Array, size: int) -> None:
    """Each cell's limited slopes.

    The rows of `w` are the density, three velocities (first the one along the sweep), the pressure and ρ g dx / 2.
    """
    for row in range(5):
        balance = 1.0 if row == 4 else 0.0
        for i in range(size - 1):
            jumps[i] = w[row, i + 1] - w[row, i] + balance * (w[5, i] + w[5, i + 1])
        for i in range(size - 4):
            slopes[row, i + 2] = _slope(jumps[i], jumps[i + 1], jumps[i + 2], jumps[i + 3])


@compiled
def _faces(w: Array, s: Array, low: Array, high: Array, ratio: float, gamma: float, size: int) -> None:
    """Hancock's predictor: each cell's state at its `low` and `high` face, half a step on, from the slopes `s`.

    A cell whose density or pressure would turn negative keeps no slope.
    """
    # Several short loops, because the compiler will not vectorise one that touches many rows.
    rho, u, p, fall = w[0], w[1], w[4], w[5]
    keep = low[5]  # a spare row: 1/2 where the slopes are kept, and 0 elsewhere
    for i in range(size):
        rho_half = rho[i] - ratio / 2 * (u[i] * s[0, i] + rho[i] * s[1, i])
        p_half = p[i] - ratio / 2 * (u[i] * (s[4, i] - 2 * fall[i]) + gamma * p[i] * s[1, i])
        keep[i] = 0.5 if (rho_half > abs(s[0, i]) / 2) & (p_half > abs(s[4, i] / 2 - fall[i])) else 0.0
    for i in range(size):
        half = rho[i] - keep[i] * ratio * (u[i] * s[0, i] + rho[i] * s[1, i])
        low[0, i], high[0, i] = half - keep[i] * s[0, i], half + keep[i] * s[0, i]
    for row in range(1, 4):
        push = 1.0 if row == 1 else 0.0
        for i in range(size):
            half = w[row, i] - keep[i] * ratio * (u[i] * s[row, i] + push * s[4, i] / rho[i])
            low[row, i], high[row, i] = half - keep[i] * s[row, i], half + keep[i] * s[row, i]
    for i in range(size):
        half = p[i] - keep[i] * ratio * (u[i] * (s[4, i] - 2 * fall[i]) + gamma * p[i] * s[1, i])
        tilt = keep[i] * s[4, i] - fall[i] * (low[0, i] + high[0, i]) / (2 * rho[i])
        low[4, i], high[4, i] = half - tilt, half + tilt


@compiled
def _fluxes(low: Array, high: Array, flux: Array, gamma: float, size: int) -> None:
    """The HLLC flux between cells i and i + 1."""
    for i in range(size - 1):
        rho_l, u_l, v_l, w_l, p_l = high[0, i], high[1, i], high[2, i], high[3, i], high[4, i]
        rho_r, u_r, v_r, w_r, p_r = low[0, i + 1], low[1, i + 1], low[2, i + 1], low[3, i + 1], low[4, i + 1]
        c_l, c_r = math.sqrt(gamma * p_l / rho_l), math.sqrt(gamma * p_r / rho_r)
        s_l, s_r = min(u_l - c_l, u_r - c_r), max(u_l + c_l, u_r + c_r)
        m_l, m_r = rho_l * (s_l - u_l), rho_r * (s_r - u_r)
        contact = (p_r - p_l + m_l * u_l - m_r * u_r) / (m_l - m_r)
        # The state, and the outer wave's speed, on the upwind side of the contact.
        rho, u, v, w, p, s = (rho_l, u_l, v_l, w_l, p_l, s_l) if contact >= 0 else (rho_r, u_r, v_r, w_r, p_r, s_r)
        # In supersonic flow, putting the contact at u turns the star state into the upwind one.
        contact = u if (s_l >= 0) | (s_r <= 0) else contact
        star = p + rho * (s - u) * (contact - u)
        squeeze = contact / (s - contact)
        mass = rho * (s - u) * squeeze
        energy = p / (gamma - 1) + rho * (u * u + v * v + w * w) / 2
        flux[0, i] = mass
        flux[1, i] = mass * contact + star
        flux[2, i] = mass * v
        flux[3, i] = mass * w
        flux[4, i] = squeeze * ((s - u) * energy - p * u + star * s)


@compiled
def _copy(cells: Array, lines: Array, starts: NDArray[np.int64], length: int, stride: int, back: bool) -> None:
    """Copy one quantity into the buffer, or back. Lines advance together, as neighbours share cache lines."""
    for j in range(length):
        for k in range(len(starts)):
            cell = np.uint64(starts[k] + j * stride)
            slot = np.uint64(k * (length + 2 * GHOSTS) + GHOSTS + j)
            if back:
                cells[cell] = lines[slot]
            else:
                lines[slot] = cells[cell]


@compiled
def _fill_ghosts(row: Array, count: int, length: int, boundary: int, odd: bool) -> None:
    """Fill the ghost cells at both ends of each line. A wall reverses the sign of an `odd` quantity."""
    sign = -1.0 if boundary == WALL and odd else 1.0
    for line in range(count):
        first = line * (length + 2 * GHOSTS) + GHOSTS
        last = first + length - 1
        for k in range(GHOSTS):
            if boundary == PERIODIC:
                source = last - k
            elif boundary == OPEN:
                source = first
            else:
                source = first + k
            row[first - 1 - k] = sign * row[source]
            row[last + 1 + k] = sign * row[first + last - source]


@compiled
def _primitive(q: Array, w: Array, gamma: float, size: int) -> None:
    """From the conserved quantities `q`, the density, velocities and pressure `w`."""
    for i in range(size):
        w[0, i] = q[0, i]
        w[4, i] = (gamma - 1) * (q[4, i] - (q[1, i] ** 2 + q[2, i] ** 2 + q[3, i] ** 2) / (2 * q[0, i]))
    for row in range(1, 4):
        for i in range(size):
            w[row, i] = q[row, i] / q[0, i]


@compiled
def _update(q: Array, flux: Array, low: Array, high: Array, ratio: float, fall: float, size: int) -> None:
    """Apply the fluxes, and then gravity."""
    for row in range(5):
        for i in range(size - 1):
            q[row, i + 1] -= ratio * (flux[row, i + 1] - flux[row, i])
    for i in range(size - 1):
        q[1, i + 1] -= ratio * fall * (low[0, i + 1] + high[0, i + 1])
        # Gravity's work is charged to the mass that crosses the faces, which conserves the total energy.
        q[4, i + 1] -= ratio * fall * (flux[0, i + 1] + flux[0, i])


@compiled
def _sweep_lines(
    cells: Array, start: int, stop: int, axis: int, boundary: int, ratio: float, fall: float, gamma: float, order: int
) -> None:
    """Advance the lines from `start` to `stop`, as many at a time as fill the buffer."""
    length, stride = cells.shape[2], cells.shape[3]
    flat = cells.reshape(5, -1)
    rows = (0, 1 + axis, 1 + (axis + 1) % 3, 1 + (axis + 2) % 3, 4)
    together = max(1, BUFFER // (length + 2 * GHOSTS))
    shape = (6, together * (length + 2 * GHOSTS))
    q, w, low, high = np.empty(shape), np.empty(shape), np.empty(shape), np.empty(shape)
    slopes, flux = np.zeros(shape), np.zeros(shape)
    jumps = np.empty(shape[1])
    for first in range(start, stop, together):
        lines = np.arange(first, min(first + together, stop))
        starts = lines // stride * length * stride + lines % stride
        size = len(lines) * (length + 2 * GHOSTS)
        for row in range(5):
            _copy(flat[rows[row]], q[row], starts, length, stride, False)
            _fill_ghosts(q[row], len(lines), length, boundary, row == 1)
        _primitive(q, w, gamma, size)
        for i in range(size):
            w[5, i] = fall * q[0, i]
        _fill_ghosts(w[5], len(lines), length, boundary, True)  # a wall mirrors gravity too
        if order == 2:
            _slopes(w, slopes, jumps, size)
        _faces(w, slopes, low, high, ratio, gamma, size)
        _fluxes(low, high, flux, gamma, size)
        _update(q, flux, low, high, ratio, fall, size)
        for row in range(5):
            _copy(flat[rows[row]], q[row], starts, length, stride, True)


@threaded
def _sweep(
    cells: Array, axis: int, boundary: int, ratio: float, fall: float, gamma: float, order: int, threads: int
) -> None:
    """Advance `cells`, of shape (5, outer, length, inner), along its third axis.

    `ratio` is dt / dx, `fall` is g dx / 2, `boundary` is an index into `BOUNDARIES`, and `order` is 1 or 2.
    """
    lines = cells.shape[1] * cells.shape[3]
    for part in prange(threads):
        start, stop = part * lines // threads, (part + 1) * lines // threads
        _sweep_lines(cells, start, stop, axis, boundary, ratio, fall, gamma, order)


@compiled
def _fastest_signal(cells: Array, gamma: float) -> float:
    """The greatest signal speed along any axis in `cells`, of shape (5, count). NaN if a cell is unphysical."""
    speeds = np.empty(cells.shape[1])
    for i in range(len(speeds)):
        rho = cells[0, i]
        u, v, w = cells[1, i] / rho, cells[2, i] / rho, cells[3, i] / rho
        squared = gamma * (gamma - 1) * (cells[4, i] / rho - (u * u + v * v + w * w) / 2)
        speeds[i] = max(abs(u), abs(v), abs(w)) + math.sqrt(squared) if rho > 0 else math.nan
    return speeds.max()
