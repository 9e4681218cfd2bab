"""Inputs as real features."""

import numpy as np

from phyip.arrays import Array

MOST_FEATURES = 4096
MOST_CODES = 512

Span = tuple[int, int] | None  # the range of an input that holds integers
Part = tuple[Array, Span]


def real(values: Array) -> Array:
    """Finite real numbers. A masked position may hold NaN, and its neighbours still read it."""
    values = np.stack([values.real, values.imag], -1) if values.dtype.kind == "c" else values
    return np.nan_to_num(values, posinf=0, neginf=0) if values.dtype.kind == "f" else values.astype(float)


def with_indicators(values: Array, span: Span) -> Array:
    """Integer codes get an indicator for each value too, since their order may mean nothing."""
    if span is None or span[1] - span[0] >= MOST_CODES or values.shape[-1] * (span[1] - span[0] + 2) > MOST_FEATURES:
        return values
    indicators = values[..., None] == np.arange(span[0], span[1] + 1)
    return np.concatenate([values - span[0], indicators.reshape(*values.shape[:-1], -1)], -1, dtype=np.float32)
