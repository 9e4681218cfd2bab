"""64-bit names for trajectories, which do not depend on the order or the batches in which they come."""

import hashlib
from collections.abc import Iterable

import numpy as np

from phyip.arrays import Array


def of_ids(ids: Array) -> Array:
    """A hash of each id, be it a number or a string."""
    digests = (hashlib.blake2b(repr(name).encode(), digest_size=8).digest() for name in ids.tolist())
    return np.frombuffer(b"".join(digests), np.uint64)


def of_content(parts: Iterable[Array]) -> Array:
    """A hash of each row's values in single precision, over arrays that share axis 0."""
    rng, keys = np.random.default_rng(0), np.zeros(1, np.uint64)
    for part in parts:
        values = np.ascontiguousarray(part, np.complex64 if part.dtype.kind == "c" else np.float32)
        words = values.reshape(len(part), part[:1].size).view(np.uint32)
        keys = keys + words @ rng.integers(2**64, size=words.shape[1], dtype=np.uint64)
    # The sum's low bits are poorly mixed, so the high ones are folded into them.
    return keys ^ (keys >> np.uint64(32))
