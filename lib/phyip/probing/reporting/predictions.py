"""A report's predictions: their shape, and their form in a file."""

import base64
from typing import Any

import numpy as np

from phyip.arrays import Array
from phyip.probing.probes.ridge import Probe


class ScalarProbe(Probe):
    """The probe of a target that came without an axis of components. Its predictions have none either."""

    def predict(self, features: Any) -> Array:
        """Read the target, of shape (...), from features of shape (..., width)."""
        return super().predict(features)[..., 0]


def joined(batches: list[Array]) -> Array:
    """The batches along axis 0. Shorter ones are filled up with NaN."""
    shape = np.max([batch.shape[1:] for batch in batches], 0).astype(int)
    whole, first = np.full((sum(map(len, batches)), *shape), np.nan), 0
    for batch in batches:
        whole[(slice(first, first + len(batch)), *map(slice, batch.shape[1:]))] = batch
        first += len(batch)
    return whole


def packed(values: Array) -> dict[str, Any]:
    """An array for JSON: its shape, and its little-endian doubles in Base64."""
    return {"shape": values.shape, "doubles": base64.b64encode(values.astype("<f8").tobytes()).decode()}


def unpacked(content: dict[str, Any]) -> Array:
    """The array that `packed` was given."""
    return np.frombuffer(base64.b64decode(content["doubles"], validate=True), "<f8").reshape(content["shape"]).copy()
