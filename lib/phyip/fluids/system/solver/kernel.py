"""One MUSCL-Hancock sweep along one axis, compiled: limited slopes, a half step, and HLLC fluxes.

Lines of cells are copied end to end into one buffer, each with its ghost cells. The loops over that
buffer have no branches, so they vectorise even when lines are short. What they give at the seams is ignored.

Gravity is well balanced: only the pressure's departure from hydrostatic balance is reconstructed.
"""

import math

import numpy as np
from numba import njit, prange
from numpy.typing import NDArray

from phyip.arrays import Array

BOUNDARIES = ("periodic", "open", "wall")
GHOSTS = 3
BUFFER = 512  # cells, so that a block's scratch arrays stay in the cache

# NaN must survive, so that `fastest` can report a run that has broken down.
_FAST = {"nsz", "arcp", "contract", "afn", "reassoc"}
compiled = njit(cache=True, fastmath=_FAST, error_model="numpy")
threaded = njit(cache=True, fastmath=_FAST, error_model="numpy", parallel=True)


@compiled
def _limited(slope: float, below: float, above: float) -> float:
    bound = 2 * min(abs(below), abs(above))
    return math.copysign(min(abs(slope), bound), below) if below * above > 0 else 0.0


@compiled
def _slope(a: float, b: float, c: float, d: float) -> float:
    """Colella's fourth-order monotonised central slope, from the four differences around a cell."""
    neighbours = _limited((a + b) / 2, a, b) + _limited((c + d) / 2, c, d)
    return _limited(2 / 3 * (b + c) - neighbours / 6, b, c)


@compiled
def _slopes(w: Array, slopes: Array, jumps: Array, size: int) -> None:
    """Rows of `w` are density, three velocities (the sweep's first), pressure, and ρ g dx / 2."""
    for row in range(5):
        balance = 1.0 if row == 4 else 0.0
        for i in range(size - 1):
            jumps[i] = w[row, i + 1] - w[row, i] + balance * (w[5, i] + w[5, i + 1])
        for i in range(size - 4):
            slopes[row, i + 2] = _slope(jumps[i], jumps[i + 1], jumps[i + 2], jumps[i + 3])


@compiled
def _faces(w: Array, s: Array, low: Array, high: Array, ratio: float, gamma: float, size: int) -> None:
    """Each cell's state at its two faces, half a step on. A cell that would turn negative stays flat."""
    # Several short loops, because the compiler will not vectorise one that touches many rows.
    rho, u, p, fall, keep = w[0], w[1], w[4], w[5], low[5]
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
        rho, u, v, w, p, s = (rho_l, u_l, v_l, w_l, p_l, s_l) if contact >= 0 else (rho_r, u_r, v_r, w_r, p_r, s_r)
        # In supersonic flow, putting the contact at u turns the star state into the upwind one.
        contact = u if (s_l >= 0) | (s_r <= 0) else contact
        star = p + rho * (s - u) * (contact - u)
        squeeze = contact / (s - contact)
        mass = rho * (s - u) * squeeze
        energy = p / (gamma - 1) + rho * (u * u + v * v + w * w) / 2
        flux[0, i], flux[1, i], flux[2, i], flux[3, i] = mass, mass * contact + star, mass * v, mass * w
        flux[4, i] = squeeze * ((s - u) * energy - p * u + star * s)


@compiled
def _copy(cells: Array, lines: Array, starts: NDArray[np.int64], length: int, stride: int, back: bool) -> None:
    """Copy one quantity into the buffer, or back. Lines advance together, as neighbours share cache lines."""
    for j in range(length):
        for k in range(len(starts)):
            cell, slot = np.uint64(starts[k] + j * stride), np.uint64(k * (length + 2 * GHOSTS) + GHOSTS + j)
            if back:
                cells[cell] = lines[slot]
            else:
                lines[slot] = cells[cell]


@compiled
def _fill_ghosts(row: Array, count: int, length: int, boundary: int, odd: bool) -> None:
    sign = -1.0 if boundary == 2 and odd else 1.0
    for line in range(count):
        first = line * (length + 2 * GHOSTS) + GHOSTS
        last = first + length - 1
        for k in range(GHOSTS):
            below = last - k if boundary == 0 else first if boundary == 1 else first + k
            row[first - 1 - k], row[last + 1 + k] = sign * row[below], sign * row[first + last - below]


@compiled
def _primitive(q: Array, w: Array, gamma: float, size: int) -> None:
    for i in range(size):
        w[0, i] = q[0, i]
        w[4, i] = (gamma - 1) * (q[4, i] - (q[1, i] ** 2 + q[2, i] ** 2 + q[3, i] ** 2) / (2 * q[0, i]))
    for row in range(1, 4):
        for i in range(size):
            w[row, i] = q[row, i] / q[0, i]


@compiled
def _update(q: Array, flux: Array, low: Array, high: Array, ratio: float, fall: float, size: int) -> None:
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
    length, stride, flat = cells.shape[2], cells.shape[3], cells.reshape(5, -1)
    rows = (0, 1 + axis, 1 + (axis + 1) % 3, 1 + (axis + 2) % 3, 4)
    together = max(1, BUFFER // (length + 2 * GHOSTS))
    shape = (6, together * (length + 2 * GHOSTS))
    q, w, low, high = np.empty(shape), np.empty(shape), np.empty(shape), np.empty(shape)
    slopes, flux, jumps = np.zeros(shape), np.zeros(shape), np.empty(shape[1])
    for first in range(start, stop, together):
        lines = np.arange(first, min(first + together, stop))
        starts, size = lines // stride * length * stride + lines % stride, len(lines) * (length + 2 * GHOSTS)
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
def sweep(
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
def fastest(cells: Array, gamma: float) -> float:
    """The greatest signal speed along any axis in `cells`, of shape (5, count). NaN if a cell is unphysical."""
    speeds = np.empty(cells.shape[1])
    for i in range(len(speeds)):
        rho = cells[0, i]
        u, v, w = cells[1, i] / rho, cells[2, i] / rho, cells[3, i] / rho
        squared = gamma * (gamma - 1) * (cells[4, i] / rho - (u * u + v * v + w * w) / 2)
        speeds[i] = max(abs(u), abs(v), abs(w)) + math.sqrt(squared) if rho > 0 else math.nan
    return speeds.max()
