"""Check what the user hands to `discover`, and turn it into arrays."""

from collections.abc import Iterable, Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from phyip.arrays import Array, to_numpy
from phyip.errors import InputError, require_choice
from phyip.symbolic.functions import NAMED
from phyip.symbolic.units import Dimension, parse_unit

Variables: TypeAlias = Mapping[str, ArrayLike] | pd.DataFrame

FUNCTIONS = (*NAMED, "sqrt")
MIN_ROWS = 3


def as_array(values: object, label: str) -> Array:
    """Real numbers in float64, from an array, a list, a series or a tensor. Dates and durations become seconds."""
    try:
        array = to_numpy(values)
        if array.dtype.kind in "mM":
            return (array - np.zeros((), array.dtype)) / np.timedelta64(1, "s")
        if not np.iscomplexobj(array):
            return np.asarray(array, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{label} is not an array of numbers ({error}). Pass one number for each row.") from None
    raise InputError(f"{label} is complex. Pass its real part or its modulus.")


def names_of(variables: Variables) -> tuple[str, ...]:
    """The variables' names, in order."""
    if not isinstance(variables, Mapping | pd.DataFrame) or not list(variables):
        raise InputError('Pass the variables by name, as in {"r": r, "m": m}, or as a DataFrame.')
    names = [name for name in variables if isinstance(name, str) and name.strip()]
    if len(set(names)) < len(list(variables)):
        raise InputError(f"The variables are named {list(variables)}. Give each its own non-empty string as a name.")
    return tuple(names)


def read_table(variables: Variables, target: ArrayLike) -> tuple[tuple[str, ...], Array, Array]:
    """The names, the points of shape (variables, rows), and the target."""
    names, values = names_of(variables), _column(target, "The target")
    columns = [_column(variables[name], f"Variable {name!r}") for name in names]
    for name, column in zip(names, columns, strict=True):
        if len(column) != len(values):
            raise InputError(
                f"Variable {name!r} has {len(column)} rows and the target has {len(values)}. Give both the same rows."
            )
    if len(values) < MIN_ROWS:
        raise InputError(f"{len(values)} rows are too few to fit a formula and test it. Pass at least {MIN_ROWS}.")
    return names, np.array(columns), values


def read_units(
    names: tuple[str, ...], units: Mapping[str, str] | None, target_unit: str | None
) -> tuple[list[Dimension] | None, Dimension | None]:
    """The dimensions of the variables and of the target, each None if not given."""
    if units is None:
        if target_unit is not None:
            raise InputError("`target_unit` needs `units` as well. Give the unit of each variable.")
        return None, None
    if not isinstance(units, Mapping):
        raise InputError('Pass `units` by name, as in {"r": "m", "m": "kg"}.')
    if extra := [name for name in units if name not in names]:
        raise InputError(
            f"`units` names {extra}, but the variables are {list(names)}. Use `target_unit` for the target."
        )
    if missing := [name for name in names if name not in units]:
        raise InputError(f"`units` lacks {missing}. Give every variable a unit, with '1' for a pure number.")
    return [parse_unit(units[name]) for name in names], None if target_unit is None else parse_unit(target_unit)


def read_functions(functions: Iterable[str] | None) -> tuple[str, ...]:
    """The chosen functions, in a fixed order, or all of them if none is named."""
    chosen = [functions] if isinstance(functions, str) else [] if functions is None else list(functions)
    for name in chosen:
        require_choice("function", name, FUNCTIONS)
    return tuple(name for name in FUNCTIONS if name in chosen or not chosen)


def require_whole(label: str, value: object, least: int) -> None:
    """Raise unless `value` is a whole number of at least `least`."""
    if not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"`{label}` is {value!r}. Pass a whole number of at least {least}.")


def _column(values: object, label: str) -> Array:
    if isinstance(values, str):
        raise InputError(f"{label} is the text {values!r}. Pass the column itself, as in table[{values!r}].")
    column = as_array(values, label)
    if column.ndim == 0:
        raise InputError(f"{label} is a single number. Pass one for each row, and leave out what never changes.")
    if column.ndim == 2 and column.shape[1] == 1:
        column = column[:, 0]
    if column.ndim != 1:
        raise InputError(f"{label} has shape {column.shape}. Pass one number for each row, for instance with .ravel().")
    if len(bad := np.flatnonzero(~np.isfinite(column))):
        raise InputError(f"{label} has {len(bad)} NaN or infinite values, the first in row {bad[0]}. Drop those rows.")
    return column
