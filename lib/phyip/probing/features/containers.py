"""The containers in which models take and return tensors: tuples, lists, dicts, dataclasses and graphs."""

import copy
from collections import UserDict
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import pandas as pd
from torch import nn

from phyip.arrays import Array
from phyip.errors import InputError


def is_graph(value: Any) -> bool:
    """Whether this is like PyTorch Geometric's `Data` or `Batch`: no dict, but with `keys()` and items."""
    if isinstance(value, Mapping | pd.DataFrame | pd.Series | nn.Module):
        return False
    return all(hasattr(type(value), name) for name in ("keys", "__getitem__", "__setitem__"))


def items_of(value: Any) -> dict[Any, Any] | None:
    """A container's items by key, field or position. None for anything else."""
    if isinstance(value, Mapping):
        return dict(value.items())
    if isinstance(value, tuple | list):
        return dict(enumerate(value))
    if is_graph(value):
        # PyTorch Geometric's keys() come in another order in each process, and its to_dict() does not.
        return value.to_dict() if hasattr(value, "to_dict") else {key: value[key] for key in list(value.keys())}
    if is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in fields(value) if hasattr(value, field.name)}
    return None


def with_items(container: Any, changed: dict[Any, Any]) -> Any:
    """A container of the same type with some items replaced. The original stays as it is."""
    if isinstance(container, tuple | list):
        items = [changed.get(index, item) for index, item in enumerate(container)]
        kind: Any = type(container)
        return kind._make(items) if hasattr(kind, "_make") else kind(items)
    if isinstance(container, Mapping) and not isinstance(container, dict | UserDict):
        # A shallow copy of an unknown mapping might share its storage.
        try:
            return type(container)({**container, **changed})  # type: ignore[call-arg]
        except TypeError:
            return {**container, **changed}
    fresh: Any = copy.copy(container)
    for key, item in changed.items():
        if isinstance(fresh, Mapping):
            attributes = vars(fresh) if type(fresh).__dictoffset__ else {}
            if key in attributes and attributes[key] is container[key]:  # a dict that mirrors its items as attributes
                attributes[key] = item
            fresh[key] = item  # type: ignore[index]
        elif not is_graph(fresh):
            object.__setattr__(fresh, key, item)  # also where the dataclass is frozen
        elif key in list(fresh.keys()):
            fresh[key] = item
        else:  # a heterogeneous graph has a store for each type of node and edge, and one for the whole
            (fresh._global_store if key == "_global_store" else fresh[key]).update(item)
    return fresh


def table_values(table: pd.DataFrame | pd.Series) -> Array:
    """A table as one array. Columns of different types become floats, and missing values NaN."""
    frame = table.to_frame() if isinstance(table, pd.Series) else table
    for name, dtype in frame.dtypes.items():
        if not pd.api.types.is_numeric_dtype(dtype):
            raise InputError(f"Column {name!r} holds {dtype}, and a model takes numbers. Encode it or drop it.")
    values = table.to_numpy()
    return table.astype(float).to_numpy() if values.dtype == object else values
