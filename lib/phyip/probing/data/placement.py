"""Pooling a batch's activations to the places where it has targets. It needs no target, and passes gradients."""

import numpy as np
import torch
from torch import Tensor

from phyip.arrays import Array, spread, to_numpy
from phyip.errors import InputError
from phyip.probing.data.batches import Batch
from phyip.probing.data.graphs import graph_of
from phyip.probing.data.grids import regrid
from phyip.probing.data.layout import Layout, MisfitError
from phyip.probing.data.patches import Patched


def precise(values: Tensor) -> Tensor:
    """In float64, on the tensor's own device if that has the type."""
    return (values.cpu() if values.is_mps else values).double()


class Placement:
    """One batch's mask, volumes and graphs.

    Attributes:
        mask: As floats, or None.
        cells: How much each position counts in the pooling. None means all alike.
    """

    def __init__(self, where: str, batch: Batch, layout: Layout) -> None:
        self.where, self.batch, self.layout = where, batch, layout
        self.graph = graph_of(batch) if layout.level else None
        if layout.level and not self.graph:
            raise InputError(f"The first batch holds graphs, and {where} does not. Give every batch one form.")
        self.mask = None if batch.mask is None else to_numpy(batch.mask)
        if self.mask is not None:
            if not np.isin(self.mask, (0, 1)).all():
                raise InputError(f"The mask of {where} must hold only True and False. Give other numbers as weights.")
            self.mask = self.mask.astype(float)
        self.cells = self._cell_weights() if layout.pool else None

    def _cell_weights(self) -> Array | None:
        volumes = None if self.batch.volumes is None else to_numpy(self.batch.volumes).astype(float)
        if volumes is not None and not (np.isfinite(volumes) & (volumes >= 0)).all():
            raise InputError(f"The volumes of {self.where} must be finite and at least 0.")
        if self.graph and self.layout.level == "graph":
            inside = self.mask is not None and len(self.mask) != self.graph.count("graph")
            parts = [part.ravel() for part in (volumes, self.mask if inside else None) if part is not None]
            if len({len(part) for part in parts}) > 1:
                raise InputError(f"The mask and the volumes of {self.where} differ in length. Give one for each node.")
            return np.prod(parts, 0) if parts else None
        if volumes is None:
            return self.mask if self.mask is not None and self.mask.ndim > 1 else None
        volumes = volumes[None] if volumes.ndim == self.layout.positions else volumes
        if volumes.ndim != self.layout.positions + 1:
            raise MisfitError(
                f"The volumes of {self.where} have shape {volumes.shape}. Give them the layer's "
                f"{self.layout.positions} cell axes, with or without the batch axis."
            )
        if self.mask is None:
            return volumes
        shape = (len(self.mask) if len(volumes) == 1 else len(volumes), *volumes.shape[1:])
        return volumes * self.spread("mask", self.mask, shape)

    def spread(self, name: str, values: Array, shape: tuple[int, ...]) -> Array:
        """A mask or weights over all of `shape`, of which they must have the leading axes."""
        if values.shape != shape[: values.ndim]:
            raise MisfitError(
                f"The {name} of {self.where} has shape {values.shape}, and the samples have shape {shape}. "
                "Give it that shape, or its leading axes."
            )
        return spread(values.astype(float), shape)

    def level_of(self, name: str, rows: int) -> str:
        """Whether a layer or an input with this many rows has one for each node, edge or graph."""
        assert self.graph
        fitting = self.graph.levels(rows)
        for level in (dict(self.layout.levels).get(name), *([self.layout.level] * (self.layout.level != "graph"))):
            if level in fitting:
                return level
        if not fitting:
            raise MisfitError(f"Layer {name!r} gives {rows} rows, and {self.where} has {self.graph}. Probe another.")
        return fitting[0]

    def features(self, name: str, values: Tensor) -> Tensor:
        """Features of shape (rows, positions..., width), with one row for each row of the target, and pooled."""
        if self.graph and self.layout.level:
            source, level = self.level_of(name, len(values)), self.layout.level
            if level != "graph":
                values = self.graph.moved(values, source, level, None)
            elif values.ndim > 2:
                raise MisfitError(
                    f"Layer {name!r} has shape {tuple(values.shape)}. Pool only (nodes, width) to graphs."
                )
            elif source != "graph" and self.cells is not None and len(self.cells) != len(values):
                raise MisfitError(f"The mask or volumes of {self.where} need one value for each {source} of {name!r}.")
            else:
                return self.graph.moved(precise(values), source, level, self.layout.pool, self.cells)
        if isinstance(self.batch, Patched) and values.ndim > 2:
            self.batch.patches.require_tokens(name, values.shape[1])
        values = self._padded_again(name, values)
        return self._pooled(name, precise(values)) if self.layout.pool and values.ndim > 2 else values

    def _padded_again(self, name: str, values: Tensor) -> Tensor:
        """Packing cuts a batch of sequences at its longest. Such a layer is shorter than the mask, and not coarser."""
        if self.mask is None or (self.mask.ndim, values.ndim) != (2, 3) or self.layout.axis_of(name) == 1:
            return values
        steps, missing = values.shape[1], self.mask.shape[1] - values.shape[1]
        cut = missing > 0 and self.mask[:, steps - 1].any() and not self.mask[:, steps:].any()
        return torch.nn.functional.pad(values, (0, 0, 0, missing)) if cut else values

    def _pooled(self, name: str, values: Tensor) -> Tensor:
        rows, *grid, width = values.shape
        cells = np.ones((rows, *grid)) if self.cells is None else self.cells
        if cells.ndim > values.ndim - 1 or len(cells) not in (1, rows):
            raise MisfitError(
                f"Layer {name!r} has {rows} rows and positions {tuple(grid)}, and the mask or volumes of {self.where} "
                f"have shape {cells.shape}. Give them the layer's axes."
            )
        cells = spread(regrid(cells, tuple(grid[: cells.ndim - 1])), (rows, *grid))
        if self.layout.pool == "last":
            present = cells.reshape(rows, grid[0], -1).any(2)
            last = np.arange(grid[0]) == (present * np.arange(grid[0])).max(1, keepdims=True)
            cells = cells * spread(last, cells.shape)
        weights = torch.tensor(cells.reshape(rows, -1)).to(values)
        counted = torch.where(weights[..., None] > 0, values.reshape(rows, -1, width), 0)
        sums, total = torch.einsum("rc,rcw->rw", weights, counted), weights.sum(1, keepdim=True)
        # Summing a probe over cells also sums its bias, so the total volume is one more feature.
        return torch.cat([sums, total], 1) if self.layout.pool == "sum" else sums / torch.where(total > 0, total, 1)
