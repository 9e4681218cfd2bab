"""How probes and scores read their arguments: a masked sample has a weight of 0, and DataFrames go by column name."""

import warnings
from collections import Counter
from typing import Any

import numpy as np

from phyip.arrays import Array, spread, to_numpy, unmasked
from phyip.errors import InputError


def sample_weights(weights: Any, samples: tuple[int, ...], *arrays: Any) -> Array:
    """A checked weight for each sample. It is 0 where it is masked, or where one of `arrays` has a masked entry.

    The weights have the shape `samples` or its leading axes, and the arrays have the shape (*samples, ...).
    """
    found = np.ones(samples[0]) if weights is None else to_numpy(weights)
    if found.dtype.kind not in "biuf" or found.shape != samples[: found.ndim]:
        raise InputError(f"Weights of shape {found.shape} do not fit {samples} samples. Give a real number for each.")
    found = spread(found.astype(float), samples)
    for visible in map(unmasked, (weights, *arrays)):
        if visible is not None:
            whole = np.asarray(visible.all(tuple(range(len(samples), visible.ndim))))
            found = np.where(spread(whole, samples), found, 0)
    if not (np.isfinite(found) & (found >= 0)).all():
        raise InputError("Some weights are negative, NaN or infinite. Give finite weights of at least 0.")
    return found


def names_of(values: Any) -> tuple[Any, ...] | None:
    """A DataFrame's column names, or None for anything else."""
    return tuple(values.columns) if hasattr(values, "columns") else None


def has_names(values: Any) -> bool:
    """Whether this is a DataFrame whose columns are named by words, as different quantities are."""
    return any(isinstance(name, str) for name in names_of(values) or ())


def in_order(values: Any, names: tuple[Any, ...] | None) -> Any:
    """`values` with its columns in the order of `names`. If either side has no names, it is taken as it is."""
    given = names_of(values)
    if names is not None and given is None and hasattr(values, "iloc") and set(values.index) == set(names):
        return values.loc[list(names)]  # one row of a DataFrame
    if given is None or names is None or given == names:
        return values
    if Counter(given) == Counter(names) and len(set(names)) == len(names):
        return values[list(names)]
    if _numbered(given) or _numbered(names):
        return values
    raise InputError(
        f"Expected the columns {list(names)}, each once, and got {list(given)}. "
        "Select or rename them, or pass .to_numpy() to match them by position."
    )


def aligned(prediction: Any, target: Any) -> Any:
    """`prediction` in the order of the target's columns. With no name in common, they are matched by position."""
    given, names = names_of(prediction), names_of(target)
    if given is None or names is None:
        return prediction
    if set(given) & set(names):
        return in_order(prediction, names)
    if len(given) == len(names) > 1 and not (_numbered(given) or _numbered(names)):
        warnings.warn(
            f"The prediction's columns {list(given)} were matched to the target's {list(names)} by position. "
            "Give them the same names, or pass .to_numpy().",
            stacklevel=3,
        )
    return prediction


def _numbered(names: tuple[Any, ...]) -> bool:
    """pandas numbers the columns of a frame that was given no names."""
    return names == tuple(range(len(names)))
