"""How an activation lines up with a target.

A `Layout` says which axes are rows, positions and features. A `Placement` pools one batch's activations to the places
where it has targets; it needs no target, and passes gradients. The last functions find the ends of padded sequences.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from phyip.arrays import Array, spread, to_numpy
from phyip.errors import InputError, require_choice
from phyip.probing.batches import LEVELS, Batch, MisfitError, Patched, graph_of, named_targets


@dataclass(frozen=True)
class Layout:
    """The audit's options on shapes, completed by `settled` from a first batch.

    Attributes:
        positions: The number of an activation's axes besides the batch and the features.
        component_axis: Where a target for each position has its components. None if it is a scalar.
        level: In a batch of graphs, whether the target is one for each `node`, `edge` or `graph`.
        axes: The layers whose feature axis is their own, and not `feature_axis`.
        levels: In a batch of graphs, what each layer has a row for.
        unread: The entries of a graph object that the model does not read, such as its labels.
    """

    feature_axis: int = -1
    batch_axis: int = 0
    pool: str | None = None
    predict: str = "current"
    sequence: bool | None = None
    positions: int = 0
    component_axis: int | None = None
    level: str | None = None
    axes: tuple[tuple[str, int], ...] = ()
    levels: tuple[tuple[str, str], ...] = ()
    unread: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        require_choice("predict", self.predict, ("current", "next", "increment"))
        if self.pool is not None:
            require_choice("pool", self.pool, ("mean", "sum", "last"))
        if self.level is not None:
            require_choice("level", self.level, LEVELS)

    def axis_of(self, layer: str) -> int:
        """The layer's feature axis."""
        return int(dict(self.axes).get(layer, self.feature_axis))

    def arrange(self, layer: str, activation: Tensor) -> Tensor:
        """The activation as (rows, positions..., width)."""
        axes = (int(self.batch_axis), self.axis_of(layer))
        ndim = activation.ndim
        if any(not -ndim <= axis < ndim for axis in axes) or (axes[0] - axes[1]) % ndim == 0:
            raise MisfitError(
                f"Layer {layer!r} gives shape {tuple(activation.shape)}, which has no separate batch axis {axes[0]} "
                f"and feature axis {axes[1]}. Set batch_axis and feature_axis, or probe another layer. "
                "If the data is a Dataset, wrap it in a DataLoader."
            )
        values = activation if axes == (0, -1) else activation.movedim(axes, (0, -1))
        return torch.cat([values.real, values.imag], -1) if values.is_complex() else values

    def settled(self, layer: str, activation: Tensor, batch: Batch) -> Self:
        """This layout with everything that was left open decided."""
        positions = self.arrange(layer, activation).ndim - 2
        axis = self.axis_of(layer)
        shapes = sorted((tuple(np.shape(values)) for values in named_targets(batch.target).values()), key=len)
        level = self._level(batch, shapes[0])
        if level in ("node", "edge"):
            pool = self.pool or ("mean" if positions and shapes[0][1:] in ((), (1,)) else None)
        else:
            whole = level == "graph" or shapes[0][1:] in ((), (1,))
            pool = self.pool or ("sum" if batch.volumes is not None else "mean" if whole else None)
        component_axis = None
        ndim = len(shapes[-1])
        if pool is None and ndim == positions + 2:
            # A target has its components where the activation has its features, once the rows are moved to the front.
            order = [self.batch_axis % ndim, *(a for a in range(ndim) if a != self.batch_axis % ndim)]
            component_axis = order.index(axis % ndim)
        timed = positions == 1 or (positions > 1 and self.predict != "current")
        if self.sequence is not None:
            timed = self.sequence
        sequence = pool is None and positions > 0 and timed
        return replace(
            self,
            feature_axis=axis,
            pool=pool,
            sequence=sequence,
            positions=positions,
            component_axis=component_axis,
            level=level,
        )

    def _level(self, batch: Batch, shape: tuple[int, ...]) -> str | None:
        graph = graph_of(batch)
        if graph is None and self.level:
            raise InputError("level is for graphs, and the inputs have no edge_index or batch vector. Leave it out.")
        if graph is None or self.level or not shape:
            return self.level
        fitting = graph.levels(shape[0])
        if len(fitting) != 1:
            remedy = "Say which with level=" if fitting else "Give one for each node, edge or graph"
            raise InputError(f"The target has {shape[0]} rows, and the first batch has {graph}. {remedy}.")
        return fitting[0]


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
        self.where = where
        self.batch = batch
        self.layout = layout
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
        known = dict(self.layout.levels).get(name)
        if known in fitting:
            return known
        if self.layout.level in fitting and self.layout.level != "graph":
            return self.layout.level
        if not fitting:
            raise MisfitError(f"Layer {name!r} gives {rows} rows, and {self.where} has {self.graph}. Probe another.")
        return fitting[0]

    def features(self, name: str, values: Tensor) -> Tensor:
        """Features of shape (rows, positions..., width), with one row for each row of the target, and pooled."""
        if self.graph and self.layout.level:
            source = self.level_of(name, len(values))
            level = self.layout.level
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
        """Pad a layer back to the mask's length, if packing has cut the batch at its longest sequence."""
        if self.mask is None or (self.mask.ndim, values.ndim) != (2, 3) or self.layout.axis_of(name) == 1:
            return values
        steps = values.shape[1]
        missing = self.mask.shape[1] - values.shape[1]
        cut = missing > 0 and self.mask[:, steps - 1].any() and not self.mask[:, steps:].any()
        return torch.nn.functional.pad(values, (0, 0, 0, missing)) if cut else values

    def _pooled(self, name: str, values: Tensor) -> Tensor:
        """The weighted mean or sum over positions, or the last position that counts."""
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
        sums = torch.einsum("rc,rcw->rw", weights, counted)
        total = weights.sum(1, keepdim=True)
        # Summing a probe over cells also sums its bias, so the total volume is one more feature.
        return torch.cat([sums, total], 1) if self.layout.pool == "sum" else sums / torch.where(total > 0, total, 1)


def regrid(values: Array, grid: tuple[int, ...]) -> Array:
    """Conservative regridding of axes 1, 2, ... to `grid`: each value is split among the cells that it overlaps."""
    for axis, cells in enumerate(grid, start=1):
        if (given := values.shape[axis]) != cells:
            edges = np.linspace(0, given, cells + 1)[:, None] - np.arange(given)
            overlap = np.diff(edges.clip(0, 1), axis=0)
            values = np.moveaxis(np.tensordot(overlap, values, (1, axis)), 0, axis)
    return values


def time_axis(shape: tuple[int, ...], steps: int, channels_first: bool) -> int | None:
    """The axis of an input that has `steps` entries, if it has one beside its rows."""
    axes = [axis for axis in range(1, len(shape)) if shape[axis] == steps]
    return axes[-1 if channels_first and len(shape) == 3 else 0] if axes else None


def steps_in(mask: Array) -> Array:
    """For each row and step on axis 1, whether the mask keeps anything there."""
    return np.asarray(mask.any(tuple(range(2, mask.ndim))))


def ends(valid: Array) -> tuple[Array, Array]:
    """The first valid step of each row, and one past its last."""
    return valid.argmax(1), valid.shape[1] - valid[:, ::-1].argmax(1)


def unpadded(sequences: Iterable[Array], valid: Array) -> tuple[Array, Array]:
    """Where each sequence starts and stops. Masked steps at either end belong to it unless they hold padding.

    Padding is NaN, one value throughout the batch, or a repeat of the nearest valid step. A mask that only leaves a
    real step out of the score does not hide it from the model, so it must not hide it from a control.
    """
    start, stop = ends(valid)
    steps = np.arange(valid.shape[1])
    rows = np.arange(len(valid))
    if valid.all():
        return start, stop
    sides = [(steps < start[:, None], start), (steps >= stop[:, None], stop - 1)]
    padded = [True, True]
    for values in sequences:
        for side, (outside, nearest) in enumerate(sides):
            held = values[outside]
            repeated = values[rows, nearest][outside.nonzero()[0]]
            uniform = (held.ravel() == held.ravel()[:1]).all() or np.isnan(held).all()
            padded[side] &= bool(uniform or (held == repeated).all())
    if not padded[0]:
        start = np.zeros_like(start)
    if not padded[1]:
        stop = np.full(len(valid), len(steps))
    return start, stop


def window(values: Array, steps: Array, start: Array, stop: Array) -> Array:
    """The entries at `steps` on axis 1, which differ by row, with 0 for any outside `start` to `stop`."""
    inside = (steps >= start[:, None]) & (steps < stop[:, None])
    taken = values[np.arange(len(values))[:, None], steps.clip(0, values.shape[1] - 1)]
    return np.where(spread(inside, taken.shape), taken, 0)
