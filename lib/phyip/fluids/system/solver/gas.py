"""A box of gas, and its motion in time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numba
import numpy as np
from numpy.typing import ArrayLike

from phyip.arrays import Array
from phyip.errors import InputError, require_choice
from phyip.fluids.system.solver import kernel

COURANT = 0.8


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
        if min(self.cells) < kernel.GHOSTS or not self.width > 0:
            raise InputError(f"A box needs a width above 0 and at least {kernel.GHOSTS} cells a side, not {self}.")
        for boundary in self.boundaries:
            require_choice("boundary", boundary, kernel.BOUNDARIES)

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
        self.box, self.gamma, self.gravity, self.source = box, float(gamma), gravity, source
        self.time, self.steps = 0.0, 0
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
        return kernel.fastest(self.conserved.reshape(5, -1), self.gamma)

    def _step(self, step: float, order: int) -> None:
        cells, dx = self.box.cells, self.box.spacing
        for axis in range(len(cells) + 1)[:: -1 if self.steps % 2 else 1]:
            if axis < len(cells):
                lines = self.conserved.reshape(5, math.prod(cells[:axis]), cells[axis], -1)
                fall = self.gravity * dx / 2 if axis == len(cells) - 1 else 0.0
                boundary = kernel.BOUNDARIES.index(self.box.boundaries[axis])
                kernel.sweep(lines, axis, boundary, step / dx, fall, self.gamma, order, numba.get_num_threads())
            elif self.source:
                with np.errstate(invalid="ignore"):
                    self.source(self, step)

    def advance(self, until: float) -> None:
        """Step to the time `until`. A step that leaves a negative pressure is retaken, halved and at first order."""
        speed, before = self._fastest(), np.empty_like(self.conserved)
        while self.time < until:
            left = math.ceil((until - self.time) * speed / (COURANT * self.box.spacing))
            before[...] = self.conserved
            for order, parts in ((2, left), (1, 2 * left)):
                self._step(step := (until - self.time) / parts, order)
                if math.isfinite(speed := self._fastest()):
                    break
                self.conserved[...] = before
            else:
                raise InputError(
                    f"The density or pressure turns negative at time {self.time:.4g}. Use a finer grid or milder flow."
                )
            self.time, self.steps = until if parts == 1 else self.time + step, self.steps + 1
