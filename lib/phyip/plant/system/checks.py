"""Checks on the plant's arguments and settings."""

import math
from dataclasses import fields
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from phyip.arrays import Array
from phyip.errors import InputError


def require_count(name: str, value: object, least: int = 1) -> None:
    """Refuse anything but a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def require_settings(settings: Any, *, positive: tuple[str, ...] = (), shares: tuple[str, ...] = ()) -> None:
    """Hold each field of a dataclass to its type: a flag, a count, or a finite number of at least 0."""
    for field in fields(settings):
        name, value = field.name, getattr(settings, field.name)
        if field.type is bool:
            if not isinstance(value, bool):
                raise InputError(f"{name} must be True or False, not {value!r}.")
        elif field.type is int:
            require_count(name, value, least=int(name in positive))
        elif not (isinstance(value, Real) and 0 <= float(value) < math.inf) or (name in positive and value == 0):
            floor = "above 0" if name in positive else "of at least 0"
            raise InputError(f"{name} must be a finite number {floor}, not {value!r}.")
        elif name in shares and float(value) > 1:
            raise InputError(f"{name} is a share, so it must lie between 0 and 1, not {value!r}.")


def rows(values: ArrayLike, name: str, columns: tuple[str, ...]) -> Array:
    """`values` as floats, whose last axis must hold `columns`."""
    remedy = f"Give real numbers of shape (..., {len(columns)}): {', '.join(columns)}."
    try:
        array = np.asarray(values).astype(float, casting="same_kind", copy=False)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"Cannot read the {name}: {error}. {remedy}") from None
    if array.shape[-1:] != (len(columns),):
        raise InputError(f"The {name} have shape {array.shape}. {remedy}")
    return array


def as_states(states: ArrayLike) -> Array:
    """States as floats of shape (..., 4)."""
    return rows(states, "states", ("x", "y", "vx", "vy"))


def paired(states: ArrayLike, actions: ArrayLike) -> tuple[Array, Array]:
    """States and actions as floats, broadcast to one batch shape."""
    s, a = as_states(states), rows(actions, "actions", ("thrust x", "thrust y"))
    if s.shape[:-1] == a.shape[:-1]:
        return s, a
    try:
        batch = np.broadcast_shapes(s.shape[:-1], a.shape[:-1])
    except ValueError:
        raise InputError(
            f"States of shape {s.shape} do not fit actions of shape {a.shape}. Give one action, or one for each state."
        ) from None
    return np.broadcast_to(s, (*batch, 4)), np.broadcast_to(a, (*batch, 2))
