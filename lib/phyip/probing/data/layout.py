"""Which axes of an activation and of a target are rows, positions and features."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from phyip.errors import InputError, require_choice
from phyip.probing.data.batches import Batch, named_targets
from phyip.probing.data.graphs import LEVELS, graph_of


class MisfitError(InputError):
    """A layer's shape does not fit the target's."""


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
        axes, ndim = (int(self.batch_axis), self.axis_of(layer)), activation.ndim
        if any(not -ndim <= axis < ndim for axis in axes) or (axes[0] - axes[1]) % ndim == 0:
            raise MisfitError(
                f"Layer {layer!r} gives shape {tuple(activation.shape)}, which has no separate batch axis {axes[0]} "
                f"and feature axis {axes[1]}. Set batch_axis and feature_axis, or probe another layer. "
                "If the data is a Dataset, wrap it in a DataLoader."
            )
        values = activation.movedim(axes, (0, -1))
        return torch.cat([values.real, values.imag], -1) if values.is_complex() else values

    def settled(self, layer: str, activation: Tensor, batch: Batch) -> Self:
        """This layout with everything that was left open decided."""
        positions, axis = self.arrange(layer, activation).ndim - 2, self.axis_of(layer)
        shapes = sorted((tuple(np.shape(values)) for values in named_targets(batch.target).values()), key=len)
        level = self._level(batch, shapes[0])
        if level in ("node", "edge"):
            pool = self.pool or ("mean" if positions and shapes[0][1:] in ((), (1,)) else None)
        else:
            whole = level == "graph" or shapes[0][1:] in ((), (1,))
            pool = self.pool or ("sum" if batch.volumes is not None else "mean" if whole else None)
        component_axis = None
        if pool is None and (ndim := len(shapes[-1])) == positions + 2:
            order = [self.batch_axis % ndim, *(a for a in range(ndim) if a != self.batch_axis % ndim)]
            component_axis = order.index(axis % ndim)
        timed = positions == 1 or (positions > 1 and self.predict != "current")
        sequence = pool is None and positions > 0 and (timed if self.sequence is None else self.sequence)
        found: Mapping[str, Any] = {"positions": positions, "component_axis": component_axis, "level": level}
        return replace(self, feature_axis=axis, pool=pool, sequence=sequence, **found)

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
