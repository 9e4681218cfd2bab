"""The sufficient statistics of a ridge regression, and their accumulation in numpy or on a tensor's device."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from phyip.arrays import Array, is_tensor, to_numpy

# Rows are gathered into blocks, since small matrix products are slow.
BLOCK_ROWS = 1024
_ARRAYS = ("origin", "offset", "scatter", "low", "high")


def block_rows(columns: int) -> int:
    """The rows in a block. Wide rows take more, since each block also costs a few passes over the scatter."""
    return BLOCK_ROWS * (1 if columns < 512 else 2)


@dataclass(frozen=True, eq=False)
class Summary:
    """What is known of some weighted rows. Its arrays are never written to.

    Attributes:
        total: The sum of the weights.
        rows: How many rows had a weight above 0.
        single: Whether any features came in single precision or less.
        origin: A point near the mean.
        offset: The mean less the origin. Kept apart, the two hold more digits than their sum.
        scatter: The weighted sum of the outer squares of the centred rows.
        low: Each column's least value.
        high: Each column's greatest value.
    """

    total: float
    rows: int
    single: bool
    origin: Any
    offset: Any
    scatter: Any
    low: Any
    high: Any

    @staticmethod
    def empty(columns: int) -> "Summary":
        """Of no rows."""
        zeros, square = np.zeros(columns), np.broadcast_to(0.0, (columns, columns))
        return Summary(0.0, 0, False, zeros, zeros, square, zeros + np.inf, zeros - np.inf)

    @property
    def mean(self) -> Array:
        """The weighted mean of the rows."""
        return self.origin + self.offset

    def converted(self, convert: Callable[[Any], Any]) -> "Summary":
        """With each array moved to another library or device."""
        return replace(self, **{name: convert(getattr(self, name)) for name in _ARRAYS})

    def select(self, columns: Array) -> "Summary":
        """Of these columns alone."""
        vectors = {name: getattr(self, name)[columns] for name in _ARRAYS if name != "scatter"}
        return replace(self, scatter=self.scatter[np.ix_(columns, columns)], **vectors)

    def __add__(self, other: "Summary") -> "Summary":
        if not (self.total and other.total):
            return self if self.total else other
        total = self.total + other.total
        gap, share = (other.origin - self.origin) + (other.offset - self.offset), other.total / total
        between = gap * np.sqrt(self.total * share)
        scatter = np.outer(between, between)
        scatter += self.scatter
        scatter += other.scatter
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        rows, single = self.rows + other.rows, self.single or other.single
        return Summary(total, rows, single, self.origin, self.offset + share * gap, scatter, low, high)

    def across(self, team: Any) -> "Summary":
        """Of the rows of all processes in a `Team`."""
        # Without its scatter, a summary is small enough to send to everyone.
        parts = [part for part in team.gathered(replace(self, scatter=None)) if part.total]
        if not parts:
            return self
        origin, total = parts[0].origin, sum(part.total for part in parts)
        offset = sum(part.total / total * (part.origin - origin + part.offset) for part in parts)
        # Scatters add up once they are all taken about the common mean.
        gap = self.origin - origin + self.offset - offset
        scatter = team.summed_array(self.scatter + self.total * np.outer(gap, gap))
        low, high = np.min([part.low for part in parts], 0), np.max([part.high for part in parts], 0)
        rows, single = sum(part.rows for part in parts), any(part.single for part in parts)
        return Summary(total, rows, single, origin, offset, scatter, low, high)


class Stream:
    """A summary that is taking in rows, which wait in one block of float64 beside the features."""

    def __init__(self, summary: Summary, like: Any) -> None:
        self._weights, self._waiting = np.empty(block_rows(len(summary.origin))), 0
        # The spare last row carries the term that merges two means through the block's own product.
        shape = (len(self._weights) + 1, len(summary.origin))
        self._block: Any
        if is_tensor(like):
            import torch

            # A block made in inference mode could not be written to outside it.
            with torch.inference_mode(False):
                device = "cpu" if like.device.type == "mps" else like.device
                self._block = torch.empty(shape, dtype=torch.float64, device=device)
        else:
            self._block = np.empty(shape)
        self._summary = summary.converted(self._here)

    def add(self, features: Any, targets: Any, weights: Array) -> None:
        """Take in the rows whose weight is above 0."""
        features, targets = (v.detach() if is_tensor(v) else to_numpy(v) for v in (features, targets))
        if "float" in str(features.dtype) and features.dtype.itemsize < 8:
            self._summary = replace(self._summary, single=True)
        kept, width, first = None if weights.all() else np.flatnonzero(weights), features.shape[1], 0
        count = len(weights if kept is None else kept)
        while first < count:
            last = min(count, first + len(self._weights) - self._waiting)
            rows = slice(first, last) if kept is None else kept[first:last]
            room = slice(self._waiting, self._waiting + last - first)
            self._block[room, :width] = self._here(features[rows])
            self._block[room, width:] = self._here(targets[rows])
            self._weights[room] = weights[rows]
            first, self._waiting = last, room.stop
            if self._waiting == len(self._weights):
                self._flush()

    def finish(self) -> Summary:
        """The summary of all rows, in numpy."""
        if self._waiting:
            self._flush()
        return self._summary.converted(to_numpy)

    def _here(self, values: Any) -> Any:
        """`values` in the block's library and on its device."""
        if not is_tensor(self._block):
            return to_numpy(values)
        if is_tensor(values):
            return values.to(self._block.device)
        return self._block.new_tensor(np.ascontiguousarray(values, float))

    def _flush(self) -> None:
        old, count, self._waiting = self._summary, self._waiting, 0
        block, rows, weights = self._block[: count + 1], self._block[:count], self._weights[:count]
        low, high = (rows.amin(0), rows.amax(0)) if is_tensor(rows) else (rows.min(0), rows.max(0))
        added = float(weights.sum())
        total, shares = old.total + added, self._here(weights / added)
        origin = old.origin if old.total else shares @ rows
        rows -= origin
        mean = shares @ rows
        rows -= mean
        if (weights != 1).any():
            rows *= self._here(np.sqrt(weights))[:, None]
        gap, share = mean - old.offset, added / total
        block[-1] = gap * (old.total * share) ** 0.5
        scatter = _gram(block)
        scatter += old.scatter
        low, high = low.clip(max=old.low), high.clip(min=old.high)
        self._summary = Summary(
            total, old.rows + count, old.single, origin, old.offset + share * gap, scatter, low, high
        )


def _gram(block: Any) -> Any:
    if is_tensor(block) and block.is_cpu:
        import torch

        # numpy computes one triangle of this product, and torch both.
        return torch.from_numpy(_gram(block.numpy()))
    return block.T @ block
