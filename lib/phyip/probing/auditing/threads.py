"""Sharing the cores among the layers of an audit."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import torch
from threadpoolctl import threadpool_limits

ForEach = Callable[[Callable[[str], Any], Iterable[str]], Iterable[Any]]


@contextmanager
def across_layers(layers: int) -> Iterator[ForEach]:
    """A `map` that gives each layer a thread, and numpy only the cores that are left over.

    numpy's own threads keep spinning after a product, and would halve the speed of the next forward pass.
    """
    cores = torch.get_num_threads()
    if min(cores, layers) == 1:
        yield map
        return
    with threadpool_limits(max(1, cores // layers), "blas"), ThreadPoolExecutor(min(cores, layers)) as pool:
        yield pool.map
