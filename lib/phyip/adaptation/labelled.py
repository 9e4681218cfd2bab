"""The labelled batches of a fine-tune. A list is used where it lies, and any other source is streamed."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import compress, islice
from typing import Any

import numpy as np
from torch import Tensor

from phyip.adaptation.lone_rows import regrouped
from phyip.arrays import Array, to_numpy
from phyip.errors import InputError
from phyip.probing import Batch, Layout, Samples, Split, map_tensors

WINDOW = 8  # the batches of a stream that are held and shuffled at a time


class Spread:
    """The count, mean and variance of rows that come in parts."""

    def __init__(self) -> None:
        self.count = 0
        self._origin, self._mean, self._squares = np.zeros((3, 1))

    def add(self, rows: Array) -> "Spread":
        """Take in rows of shape (n, columns)."""
        if len(rows):
            # Measured from the first row, a constant has a variance of exactly 0.
            self._origin = self._origin if self.count else rows[0].astype(float)
            rows, total = rows - self._origin, self.count + len(rows)
            gap = rows.mean(0) - self._mean
            self._squares = self._squares + len(rows) * (rows.var(0) + gap**2 * self.count / total)
            self._mean, self.count = self._mean + gap * len(rows) / total, total
        return self

    @property
    def mean(self) -> Array:
        """Of each column."""
        return self._origin + self._mean

    @property
    def variance(self) -> Array:
        """Of each column. It is 0 before any row."""
        return self._squares / max(self.count, 1)


class Labelled:
    """Batches that can be read again and again, with those that are `refused` as too small joined to a neighbour."""

    def __init__(
        self,
        train: Iterable[Any],
        refused: Callable[[Any], bool],
        prepare: Callable[[Batch], Batch] = lambda batch: batch,
    ) -> None:
        self.split, self._refused, self._prepare = Split("train", train), refused, prepare
        self._in_memory = isinstance(train, list | tuple)
        self._kept: list[Samples] | None = None

    def batches(self) -> Iterator[tuple[str, Batch]]:
        """One pass. Each batch comes with the words that name it in an error."""
        parts = (self._own(index, batch) for index, (_, batch) in enumerate(self.split.read("reading")))
        for group in regrouped(parts, lambda part: self._refused(part["inputs"])):
            yield f"train batch {group.pop('number').max(initial=0)}", self._prepare(Batch(**group))

    def _own(self, index: int, batch: Batch) -> dict[str, Any]:
        if isinstance(batch.target, Mapping):
            raise InputError("adapt tunes on one target. Pick one, or stack those of one unit as components.")
        labels = {name: getattr(batch, name) for name in ("target", "mask", "weights", "volumes")}
        part = {name: x if np.ma.isMaskedArray(x) else to_numpy(x) for name, x in labels.items() if x is not None}
        if batch.ids is not None:  # they tell the graphs of one batch apart
            part["ids"] = np.unique(to_numpy(batch.ids), return_inverse=True)[1]
        part |= {"number": np.full(part["target"].shape[:1], index), "inputs": batch.inputs}
        # A loader may fill the same buffer again.
        return (
            part if self._in_memory else map_tensors(lambda x: x.clone() if isinstance(x, Tensor) else x.copy(), part)
        )

    def samples(self, layout: Layout) -> Iterable[Samples]:
        """One pass over the batches that have a label. Every call must give the same layout."""
        if self._kept is not None:
            return self._kept
        found = (samples for where, batch in self.batches() if (samples := Samples(where, batch, layout)).kept.any())
        if not self._in_memory:
            return found
        self._kept = list(found)
        self._refused = lambda inputs: False  # it may hold a copy of the model, and is not asked again
        return self._kept

    def shuffled(self, layout: Layout, count: int, steps: int, seed: int) -> Iterator[Samples]:
        """`steps` batches, from passes over about `count` each.

        A stream is shuffled within each window. Where the steps end before a pass does, its batches are drawn from the
        whole of it, since it may be sorted.
        """
        rng = np.random.default_rng(seed)
        while steps:
            ranks, wanted = rng.permutation(count).argsort(), steps
            drawn = compress(zip(ranks, self.samples(layout), strict=False), ranks < wanted)
            while window := sorted(islice(drawn, count if self._in_memory else WINDOW), key=lambda pair: -pair[0]):
                while window:
                    steps -= 1
                    yield window.pop()[1]
            if steps == wanted:
                count = sum(1 for _ in self.samples(layout))  # this pass was shorter than the first
                if not count:
                    raise InputError("The train data gave labels in its first pass and none in a later one.")
