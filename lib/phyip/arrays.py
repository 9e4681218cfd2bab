"""The one name for a numpy array, and the way to one from a tensor."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def is_tensor(values: Any) -> bool:
    """A tensor is known by its method, so that ridge and scores load without torch."""
    return hasattr(values, "requires_grad_")


def to_numpy(values: Any) -> Array:
    """An array with the same values, shared where possible.

    Masked entries and pandas' missing values become NaN. numpy has no bfloat16, so that becomes float32.
    """
    if type(values) is np.ndarray:
        return values
    if is_tensor(values):
        return (values.float() if str(values.dtype) == "torch.bfloat16" else values).numpy(force=True)
    if _holds_masked(values) and isinstance(values, list | tuple):
        return np.array([to_numpy(part) for part in values])
    array = np.asarray(values)
    if (visible := unmasked(values)) is not None:
        return np.where(visible, array if array.dtype.kind in "biufc" else array.astype(object), np.nan)
    if array.dtype == object and hasattr(values, "iloc"):
        dtypes = values.dtypes if array.ndim == 2 else [values.dtype]
        if all(dtype.kind in "biuf" for dtype in dtypes):
            return values.to_numpy(float, na_value=np.nan)
    return array


def unmasked(values: Any) -> Array | None:
    """True at each visible entry of a masked array, or of a list of them. None if nothing is masked."""
    if not _holds_masked(values):
        return None
    if isinstance(values, np.ma.MaskedArray):
        return ~np.ma.getmaskarray(values)
    return np.array([np.ones(np.shape(part), bool) if (seen := unmasked(part)) is None else seen for part in values])


def _holds_masked(values: Any) -> bool:
    if isinstance(values, list | tuple):
        return any(_holds_masked(part) for part in values if not isinstance(part, float | int))
    return isinstance(values, np.ma.MaskedArray) and bool(np.ma.is_masked(values))


def spread(values: Array, shape: tuple[int, ...]) -> Array:
    """Broadcast from the left: values per trajectory, or per time, apply to everything beneath them."""
    return np.broadcast_to(values.reshape(values.shape + (1,) * (len(shape) - values.ndim)), shape)


def quantile(values: Array, share: float, where: Array | None = None) -> Array:
    """A quantile over the rows, of the finite entries at which `where` holds. It is 0 where there are none."""
    kept = np.isfinite(values) if where is None else np.isfinite(values) & where
    ranks = (share * kept.sum(axis=0, keepdims=True)).astype(int)
    ordered = np.sort(np.where(kept, values, np.inf), axis=0)
    return np.where(kept.any(axis=0), np.take_along_axis(ordered, ranks, axis=0)[0], 0.0)
