"""The plant: a unit mass in the complex plane without 0, in a ring-shaped well around a barrier.

A state is a row x, y, vx, vy, and an action is a row of two thrusts. The equations use z = x + iy and v = vx + i vy.
"""

import math
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from phyip.arrays import Array
from phyip.errors import InputError, require_switch

HORIZON = 0.07  # the radius of the forbidden disk
DANGER = 0.22  # the radius of the disk that the controllers should avoid

STATE_COLUMNS = ("x", "y", "vx", "vy")


def position(rows: Array) -> Array:
    """The first two columns as a complex number: z of a state, or a thrust, or a target."""
    return rows[..., 0] + 1j * rows[..., 1]


def velocity(states: Array) -> Array:
    """The velocity as a complex number."""
    return states[..., 2] + 1j * states[..., 3]


def pack(*numbers: Array) -> Array:
    """Complex numbers as real columns: `pack(z, v)` is a state."""
    columns = []
    for number in numbers:
        columns += [np.real(number), np.imag(number)]
    return np.stack(columns, axis=-1)


def radius(states: Array) -> Array:
    """The distance from the origin, ‖z‖."""
    return np.sqrt(states[..., 0] ** 2 + states[..., 1] ** 2)


def clip(thrust: Array, limit: float) -> Array:
    """A complex thrust, shortened to `limit` if it is longer."""
    return thrust * np.minimum(1, limit / np.maximum(abs(thrust), 1e-100))


@np.errstate(all="ignore")
def meets_horizon(start: Array, end: Array) -> Array:
    """Whether the segment between two states' positions touches the horizon disk, or `end` is not finite."""
    z = position(start)
    stop = position(end)
    heading = np.exp(1j * np.angle(stop - z))
    nearest = z + heading * np.clip(-np.real(z / heading), 0, abs(stop - z))
    clear = (abs(nearest) > HORIZON) & (abs(stop) > HORIZON)
    return ~(clear & np.isfinite(end).all(axis=-1))


def require_count(name: str, value: object, least: int = 1) -> None:
    """Refuse anything but a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def require_settings(settings: Any, *, positive: tuple[str, ...] = (), shares: tuple[str, ...] = ()) -> None:
    """Hold each field of a dataclass to its type: a flag, a count, or a finite number of at least 0."""
    for field in fields(settings):
        name = field.name
        value = getattr(settings, name)
        if field.type is bool:
            require_switch(name, value)
        elif field.type is int:
            require_count(name, value, least=1 if name in positive else 0)
        elif not (isinstance(value, Real) and 0 <= float(value) < math.inf) or (name in positive and value == 0):
            floor = "above 0" if name in positive else "of at least 0"
            raise InputError(f"{name} must be a finite number {floor}, not {value!r}.")
        elif name in shares and float(value) > 1:
            raise InputError(f"{name} is a share, so it must lie between 0 and 1, not {value!r}.")


def as_rows(values: ArrayLike, name: str, columns: tuple[str, ...]) -> Array:
    """`values` as floats, whose last axis must hold `columns`."""
    remedy = f"Give real numbers of shape (..., {len(columns)}): {', '.join(columns)}."
    try:
        array = np.asarray(values).astype(float, casting="same_kind", copy=False)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"Cannot read the {name}: {error}. {remedy}") from None
    if array.shape[-1:] != (len(columns),):
        raise InputError(f"The {name} have shape {array.shape}. {remedy}")
    return array


def paired(states: ArrayLike, actions: ArrayLike) -> tuple[Array, Array]:
    """States and actions as floats, broadcast to one batch shape."""
    s = as_rows(states, "states", STATE_COLUMNS)
    a = as_rows(actions, "actions", ("thrust x", "thrust y"))
    if s.shape[:-1] == a.shape[:-1]:
        return s, a
    try:
        batch = np.broadcast_shapes(s.shape[:-1], a.shape[:-1])
    except ValueError:
        raise InputError(
            f"States of shape {s.shape} do not fit actions of shape {a.shape}. Give one action, or one for each state."
        ) from None
    return np.broadcast_to(s, (*batch, 4)), np.broadcast_to(a, (*batch, 2))


def _legal(states: ArrayLike) -> Array:
    s = as_rows(states, "states", STATE_COLUMNS)
    if not np.isfinite(s).all():
        raise InputError("Some states are not finite: they hold NaN or infinity. Remove those states.")
    if (position(s) == 0).any():
        raise InputError("Some states are at the origin, where 1/z does not exist. Give states with |z| > 0.")
    return s


@dataclass(frozen=True, kw_only=True)
class Plant:
    """A unit mass at z = x + iy, in the potential V = stiffness (r - 1)² / 2 + barrier (r - 1)² / r, with r = ‖z‖.

    States have shape (..., 4) and hold x, y, vx, vy. Actions have shape (..., 2) and hold the thrust.
    Paper 2 states the mass, the drag, and the radii of the forbidden disk (its "horizon") and of the danger zone.
    We chose the form of V and the other defaults, for the reasons below, before measuring anything.

    Attributes:
        stiffness: Of the valley at r = 1. A reach episode lasts about one and a half swings across it.
        barrier: The strength of the 1/r wall at the origin. It about doubles the climb through the danger zone.
        drag: The linear drag coefficient.
        dt: The time step. A swing takes about 60.
        max_thrust: A longer thrust is shortened to this length. It takes the mass half way round in one episode.
        bounce: The share of the velocity that a collision reverses: midway between a dead stop and an elastic rebound.
    """

    stiffness: float = 4.0
    barrier: float = 0.05
    drag: float = 0.16
    dt: float = 0.05
    max_thrust: float = 2.0
    bounce: float = 0.5

    def __post_init__(self) -> None:
        require_settings(self, positive=("dt",), shares=("bounce",))

    def potential(self, r: Array) -> Array:
        """V at radius `r`. Its only minimum is V(1) = 0."""
        return (r - 1) ** 2 * (self.stiffness / 2 + self.barrier / r)

    def force(self, r: Array) -> Array:
        """The outward force -dV/dr at radius `r`."""
        return self.stiffness * (1 - r) + self.barrier * (1 / r**2 - 1)

    def energy(self, states: ArrayLike) -> Array:
        """‖v‖² / 2 + V, of shape (...)."""
        s = _legal(states)
        return abs(velocity(s)) ** 2 / 2 + self.potential(abs(position(s)))

    @np.errstate(all="ignore")
    def advance(self, states: ArrayLike, actions: ArrayLike) -> Array:
        """One step of symplectic Euler, velocity first, with no horizon and no check on the values.

        This is the perfect world model: what a model's step function tries to be.
        """
        s, a = paired(states, actions)
        z, v = position(s), velocity(s)
        r = abs(z)
        thrust = clip(position(a), self.max_thrust)
        v = v + self.dt * (self.force(r) / r * z + thrust - self.drag * v)
        return pack(z + self.dt * v, v)

    def step(self, states: ArrayLike, actions: ArrayLike) -> tuple[Array, Array]:
        """Take one step, unless its segment meets the horizon or its result is not finite.

        That is a collision, the paper's "cataclysm": the mass returns to radius 1 at its old angle, with velocity
        `-bounce * v`.

        Returns:
            The next states, and for each whether its step was refused.
        """
        s, a = paired(states, actions)
        if not np.isfinite(a).all():
            raise InputError("Some actions are not finite: they hold NaN or infinity. Give finite thrusts.")
        moved = self.advance(_legal(s), a)
        refused = meets_horizon(s, moved)
        return np.where(refused[..., None], self._put_back(s), moved), refused

    @np.errstate(all="ignore")
    def invert(self, states: ArrayLike) -> tuple[Array, Array]:
        """Map z to 1/z and v to -v/z², unless the segment from z to 1/z meets the horizon.

        A refused state stays where it was, or, if that is inside the horizon, is put back as by `step`.

        Returns:
            The next states, and for each whether its move was refused.
        """
        s = _legal(states)
        z = position(s)
        moved = pack(1 / z, -velocity(s) / z**2)
        refused = meets_horizon(s, moved)
        kept = np.where((abs(z) <= HORIZON)[..., None], self._put_back(s), s)
        return np.where(refused[..., None], kept, moved), refused

    def _put_back(self, states: Array) -> Array:
        return pack(np.exp(1j * np.angle(position(states))), -self.bounce * velocity(states))
