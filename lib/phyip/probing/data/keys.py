"""64-bit hashes of ids and of values."""

import hashlib
from collections.abc import Iterable

import numpy as np

from phyip.arrays import Array


def mixed(keys: Array) -> Array:
    """The finaliser of SplitMix64: each bit of the result depends on every bit given."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys = (keys ^ (keys >> np.uint64(shift))) * np.uint64(factor)
    return keys ^ (keys >> np.uint64(31))


def of_ids(ids: Array) -> Array:
    """A hash of each id, be it a number or a string. 3 and 3.0 are one id."""
    names = (int(name) if isinstance(name, float) and name.is_integer() else name for name in ids.tolist())
    return np.frombuffer(b"".join(hashlib.blake2b(repr(n).encode(), digest_size=8).digest() for n in names), np.uint64)


def of_content(parts: Iterable[Array]) -> Array:
    """A hash of each row's values in single precision, over arrays that share axis 0. Trailing zeros do not count."""
    keys = np.zeros(1, np.uint64)
    for index, part in enumerate(parts):
        with np.errstate(over="ignore"):
            values = np.ascontiguousarray(part, np.complex64 if part.dtype.kind == "c" else np.float32)
        # Adding 0 turns -0 into 0.
        words = (values[..., None] + 0).view(np.uint32)
        while words.ndim > 1:
            places = np.arange(1, words.shape[-1] + 1, dtype=np.uint64) + np.uint64((64 * index + words.ndim) << 40)
            words = words @ (mixed(places) | np.uint64(1))
        keys = keys + words
    return mixed(keys)
