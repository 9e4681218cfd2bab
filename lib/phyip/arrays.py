"""The one name for a numpy array, and the way to one from a tensor."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def to_numpy(values: Any) -> Array:
    """An array with the same values, shared where possible. numpy has no bfloat16, so that becomes float32."""
    # A tensor is known by its method, so that ridge and scores load without torch.
    if not hasattr(values, "requires_grad_"):
        return np.asarray(values)
    return (values.float() if str(values.dtype) == "torch.bfloat16" else values).numpy(force=True)


def spread(values: Array, shape: tuple[int, ...]) -> Array:
    """Broadcast from the left: values per trajectory, or per time, apply to everything beneath them."""
    return np.broadcast_to(values.reshape(values.shape + (1,) * (len(shape) - values.ndim)), shape)
