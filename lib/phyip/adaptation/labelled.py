"""The labelled batches of a fine-tune: reading them, joining those that are too small, and shuffling them.

A list is used where it lies. Any other source is streamed, and only a few of its batches are held at a time.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import compress, islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from phyip.arrays import Array, to_numpy
from phyip.errors import InputError
from phyip.probing.batches import Batch, Split
from phyip.probing.calling import map_tensors, tensors_in
from phyip.probing.layout import Layout
from phyip.probing.samples import Samples

WINDOW = 8  # the batches of a stream that are held and shuffled at a time


class Spread:
    """The mean and variance of each column, over rows that come in parts (Chan, Golub and LeVeque's update).

    Unlike `Moments`, it keeps no covariances, so a target may have any number of components.
    """

    def __init__(self) -> None:
        self.count = 0
        self._origin, self._offset, self._squares = np.zeros((3, 1))

    def add(self, rows: Array) -> None:
        """Take in rows of shape (n, columns)."""
        if not len(rows):
            return
        if not self.count:
            self._origin = rows[0].astype(float)  # measured from here, a constant has a variance of exactly 0
        rows = rows - self._origin
        total = self.count + len(rows)
        gap = rows.mean(0) - self._offset
        self._squares = self._squares + len(rows) * (rows.var(0) + gap**2 * self.count / total)
        self._offset = self._offset + gap * len(rows) / total
        self.count = total

    @property
    def mean(self) -> Array:
        """Each column's mean. It is 0 before any row."""
        return self._origin + self._offset

    @property
    def variance(self) -> Array:
        """Each column's variance. It is 0 before any row."""
        return self._squares / max(self.count, 1)


class Labelled:
    """Training batches that can be read many times.

    Args:
        train: As for `adapt`.
        refused: Whether the model cannot train on these inputs of one row. Such a batch joins a neighbour.
        prepare: Applied to each batch, after any joining.
    """

    def __init__(self, train: Iterable[Any], refused: Callable[[Any], bool], prepare: Callable[[Batch], Batch]) -> None:
        self.split = Split("train", train)
        self._refused, self._prepare = refused, prepare
        self._in_memory = isinstance(train, list | tuple)
        self._kept: list[Samples] | None = None

    def batches(self) -> Iterator[tuple[str, Batch]]:
        """One pass. Each batch comes with the words that name it in an error."""
        parts = (self._joinable(index, batch) for index, (_, batch) in enumerate(self.split.read("reading")))
        for group in regrouped(parts, lambda part: self._refused(part["inputs"])):
            number = group.pop("number").max(initial=0)
            yield f"train batch {number}", self._prepare(Batch(**group))

    def _joinable(self, index: int, batch: Batch) -> dict[str, Any]:
        """The batch's fields as arrays, with its `number` repeated for each row so that it survives a join."""
        if isinstance(batch.target, Mapping):
            raise InputError("adapt tunes on one target. Pick one, or stack those of one unit as components.")
        part = {}
        for name in ("target", "mask", "weights", "volumes"):
            if (values := getattr(batch, name)) is not None:
                part[name] = values if np.ma.isMaskedArray(values) else to_numpy(values)
        if batch.ids is not None:  # they tell the graphs of one batch apart
            part["ids"] = np.unique(to_numpy(batch.ids), return_inverse=True)[1]
        part["number"] = np.full(part["target"].shape[:1], index)
        part["inputs"] = batch.inputs
        if self._in_memory:
            return part
        # A loader may fill the same buffer again.
        return map_tensors(lambda x: x.clone() if isinstance(x, Tensor) else x.copy(), part)

    def samples(self, layout: Layout) -> Iterable[Samples]:
        """One pass over the batches that have an unmasked label. Every call must give the same layout."""
        if self._kept is not None:
            return self._kept
        every = (Samples(where, batch, layout) for where, batch in self.batches())
        labelled = (samples for samples in every if samples.kept.any())
        if not self._in_memory:
            return labelled
        self._kept = list(labelled)
        self._refused = lambda inputs: False  # it may hold a copy of the model, and is not asked again
        return self._kept

    def shuffled(self, layout: Layout, count: int, steps: int, seed: int) -> Iterator[Samples]:
        """`steps` batches in random order, from as many passes as that takes. A pass has about `count` batches.

        Each pass gives every batch a random rank. A list is served in order of rank, and a stream in that order within
        each window. The last pass keeps only the lowest ranks, so it samples the whole of a stream that is sorted.
        """
        rng = np.random.default_rng(seed)
        size = count if self._in_memory else WINDOW
        while steps:
            wanted = steps
            ranks = rng.permutation(count).argsort()
            drawn = compress(zip(ranks, self.samples(layout), strict=False), ranks < wanted)
            while window := sorted(islice(drawn, size), key=lambda pair: -pair[0]):
                while window:
                    steps -= 1
                    yield window.pop()[1]
            if steps == wanted:  # this pass was shorter than the first, and ended before any batch that was drawn
                count = sum(1 for _ in self.samples(layout))
                if not count:
                    raise InputError("The train data gave labels in its first pass and none in a later one.")


def regrouped(batches: Iterable[Any], refused: Callable[[Any], bool]) -> Iterator[Any]:
    """The batches, with each of one row that is `refused` joined to the next, or at the end to the one before.

    A batch is any nesting of tuples, lists and dicts, whose first array has its rows on axis 0.
    """
    latest = None  # held back, in case the last batch has to join it
    lone = None
    for batch in batches:
        if lone is None and _rows(batch) == (1,) and refused(batch):
            lone = batch
            continue
        if latest is not None:
            yield latest
        latest = batch if lone is None else _joined(lone, batch)
        lone = None
    if lone is not None:
        yield _joined(latest, lone)
    elif latest is not None:
        yield latest


def _rows(batch: Any) -> tuple[int, ...]:
    return next((tuple(values.shape[:1]) for _, values in tensors_in(batch)), ())


def _joined(first: Any, second: Any) -> Any:
    """Two batches of one form, concatenated on axis 0. An input without rows, such as a grid, must be equal in both."""
    problem = InputError(
        "The model's batch normalisation cannot take a batch of one row, and there is no batch of the same form "
        "beside it to join it to. Choose a batch size that leaves at least two rows in every batch."
    )
    if map_tensors(type, first) != map_tensors(type, second):
        raise problem
    others: list[Any] = []
    map_tensors(others.append, second)

    def join(values: Any) -> Any:
        other = others.pop(0)
        by_row = values.shape[:1] == _rows(first) and other.shape[:1] == _rows(second)
        if by_row and values.shape[1:] == other.shape[1:]:
            if np.ma.isMaskedArray(values):
                return np.ma.concatenate([values, other])
            return torch.cat([values, other]) if isinstance(values, Tensor) else np.concatenate([values, other])
        if values.shape != other.shape or (values != other).any():
            raise problem
        return values

    return map_tensors(join, first)
