"""How a batch's targets line up with a layer's activations, sample by sample."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from phyip.arrays import Array, spread, to_numpy
from phyip.errors import InputError, require_choice
from phyip.probing.data.batches import Batch
from phyip.probing.data.grids import regrid
from phyip.probing.data.keys import of_content, of_ids
from phyip.probing.features.calling import tensors_in


class MisfitError(InputError):
    """A layer's shape does not fit the target's."""


@dataclass(frozen=True)
class Layout:
    """The audit's options on shapes, completed by `settled` from a first batch.

    Attributes:
        positions: The number of an activation's axes besides the batch and the features.
        component_axis: Where a target for each position has its components. None if it is a scalar.
    """

    feature_axis: int = -1
    batch_axis: int = 0
    pool: str | None = None
    predict: str = "current"
    sequence: bool | None = None
    positions: int = 0
    component_axis: int | None = None

    def __post_init__(self) -> None:
        require_choice("predict", self.predict, ("current", "next", "increment"))
        if self.pool is not None:
            require_choice("pool", self.pool, ("mean", "sum", "last"))

    def arrange(self, layer: str, activation: Any) -> Array:
        """The activation as (rows, positions..., width)."""
        values = to_numpy(activation)
        if values.dtype.kind == "c":
            values = np.concatenate([values.real, values.imag], self.feature_axis)
        axes = (self.batch_axis, self.feature_axis)
        if any(not -values.ndim <= axis < values.ndim for axis in axes) or (axes[0] - axes[1]) % values.ndim == 0:
            raise MisfitError(
                f"Layer {layer!r} gives shape {values.shape}, which has no separate batch axis {axes[0]} and "
                f"feature axis {axes[1]}. Set batch_axis and feature_axis, or probe another layer. "
                "If the data is a Dataset, wrap it in a DataLoader."
            )
        return np.moveaxis(values, axes, (0, -1))

    def settled(self, layer: str, activation: Any, batch: Batch) -> Self:
        """This layout with everything that was left open decided."""
        positions, shape = self.arrange(layer, activation).ndim - 2, to_numpy(batch.target).shape
        pool = self.pool or ("sum" if batch.volumes is not None else "mean" if shape[1:] in ((), (1,)) else None)
        component_axis = None
        if pool is None and len(shape) == positions + 2:
            axes = [self.batch_axis % len(shape), *(a for a in range(len(shape)) if a != self.batch_axis % len(shape))]
            component_axis = axes.index(self.feature_axis % len(shape))
        timed = positions == 1 or (positions > 1 and self.predict != "current")
        sequence = pool is None and positions > 0 and (timed if self.sequence is None else self.sequence)
        return replace(self, pool=pool, sequence=sequence, positions=positions, component_axis=component_axis)


def per_row_inputs(inputs: Any, rows: int, tie: int = 0) -> dict[str, Array]:
    """The inputs that have an entry for each row, with that axis first. `tie` decides between axes 0 and 1."""
    arrays = {name: to_numpy(tensor) for name, tensor in tensors_in(inputs)}
    axes = {
        name: [axis for axis in (tie, 1 - tie) if x.shape[axis : axis + 1] == (rows,)] for name, x in arrays.items()
    }
    return {name: x.swapaxes(0, axes[name][0]) for name, x in arrays.items() if axes[name]}


class Samples:
    """One batch, checked and laid out.

    Attributes:
        grid: The rows and positions that features must have. With pooling, only the rows.
        target: Of shape (rows, positions..., components).
        previous: The persistence control's prediction, of the same shape, or None.
        weights: Of shape (rows, positions...). They are 0 where the mask is off.
    """

    def __init__(self, where: str, batch: Batch, layout: Layout) -> None:
        self.where, self.batch, self.layout = where, batch, layout
        self.given = to_numpy(batch.target)
        if self.given.ndim == 0 or self.given.dtype.kind not in "biuf":
            raise InputError(f"The target of {where} must be an array of real numbers, with one row a trajectory.")
        mask = np.ones(len(self.given)) if batch.mask is None else self._per_sample(batch.mask)
        if not np.isin(mask, (0, 1)).all():
            raise InputError(f"The mask of {where} must hold only True and False. Give other numbers as weights.")
        self._cells = self._cell_weights(mask) if layout.pool else None
        self.target = self._canonical(self.given)
        self.previous = None if batch.previous is None else self._canonical(self._previous())
        self.grid = self.target.shape[:-1]
        self.weights = self._spread("mask", np.asarray(mask.any(tuple(range(1, mask.ndim)))) if layout.pool else mask)
        if batch.weights is not None:
            self.weights = np.where(self.weights > 0, self._spread("weights", self._per_sample(batch.weights)), 0)
        self._shifted = False
        if layout.predict != "current":
            self._look_ahead()
        self.kept = self.weights != 0
        self._check_values()

    def _per_sample(self, given: Any) -> Array:
        """A mask or weights, less the component axis that a copy of a one-component target's shape has."""
        values, axis = to_numpy(given), 1 if self.layout.pool else self.layout.component_axis
        lone = axis is not None and values.shape == self.given.shape and values.shape[axis : axis + 1] == (1,)
        return values.squeeze(axis) if lone else values

    def _cell_weights(self, mask: Array) -> Array | None:
        """How much each position counts in the pooling. None means all alike."""
        if self.batch.volumes is None:
            return mask.astype(float) if mask.ndim > 1 else None
        volumes = to_numpy(self.batch.volumes).astype(float)
        volumes = volumes[None] if volumes.ndim == self.layout.positions else volumes
        fits = volumes.ndim == self.layout.positions + 1 and len(volumes) in (1, len(self.given))
        if not fits or not (np.isfinite(volumes) & (volumes >= 0)).all():
            raise MisfitError(
                f"The volumes of {self.where} have shape {volumes.shape}. Give finite volumes of at least 0, "
                f"with the layer's {self.layout.positions} cell axes, and with or without the batch axis."
            )
        shape = (len(self.given), *volumes.shape[1:])
        return volumes * self._spread("mask", mask, shape)

    def _previous(self) -> Array:
        previous = to_numpy(self.batch.previous)
        if previous.shape != self.given.shape:
            raise InputError(
                f"In {self.where}, previous has shape {previous.shape} and the target {self.given.shape}. "
                "Give them one shape."
            )
        return previous

    def _canonical(self, values: Array) -> Array:
        values = values.astype(float)
        if not self.layout.pool:
            axis = self.layout.component_axis
            return values[..., None] if axis is None or axis >= values.ndim else np.moveaxis(values, axis, -1)
        if self.batch.volumes is not None and self._cells is not None and values.shape == self._cells.shape:
            return (np.where(self._cells > 0, values, 0) * self._cells).reshape(len(values), -1).sum(1, keepdims=True)
        if values.ndim > 2:
            raise InputError(
                f"With pooling, the target of {self.where} must be (rows,) or (rows, components), or a density "
                f"shaped like the volumes, not {values.shape}. Leave pool out for a target at each position."
            )
        return values.reshape(len(values), -1)

    def _spread(self, name: str, values: Array, shape: tuple[int, ...] | None = None) -> Array:
        shape = shape or self.grid
        if values.shape != shape[: values.ndim]:
            raise MisfitError(
                f"The {name} of {self.where} has shape {values.shape}, and the samples have shape {shape}. "
                "Give it that shape, or its leading axes."
            )
        return spread(values.astype(float), shape)

    def _look_ahead(self) -> None:
        """Turn the target into the next value or the increment."""
        if self.previous is not None and self.layout.predict == "increment":
            self.target, self.previous = self.target - self.previous, np.zeros_like(self.target)
            return
        if not self.layout.sequence or self.grid[1] < 2:
            raise InputError(
                f"predict={self.layout.predict!r} needs a target at each of two or more times, and {self.where} has "
                f"shape {self.given.shape}. Pass the later value as the target and the earlier one as `previous`."
            )
        self._shifted = True
        self.weights = self.weights[:, 1:] * (self.weights[:, :-1] != 0)
        now, later = self.target[:, :-1], self.target[:, 1:]
        if self.layout.predict == "next":
            self.target, self.previous = later, now
        else:
            self.target = later - now
            known = np.where(self.weights[..., None] != 0, self.target, 0)
            self.previous = np.concatenate([np.zeros_like(now[:, :1]), known[:, :-1]], 1)

    def _check_values(self) -> None:
        for name, values in {"target": self.target, "previous value": self.previous, "weight": self.weights}.items():
            if values is not None and not np.isfinite(values[self.kept]).all():
                raise InputError(f"A {name} in {self.where} is NaN or infinite. Fix it, or leave it out with a mask.")
        if (self.weights < 0).any():
            raise InputError(f"A weight in {self.where} is negative. Give weights of at least 0.")

    @cached_property
    def keys(self) -> Array:
        """A number for each row's trajectory: a hash of its id or, without ids, of its content.

        So the trajectories that are held out do not depend on the order in which a loader deals them.
        """
        rows = len(self.given)
        if self.batch.ids is None:
            return of_content([*per_row_inputs(self.batch.inputs, rows).values(), self.given])
        if (ids := to_numpy(self.batch.ids)).shape != (rows,):
            raise InputError(f"The ids of {self.where} have shape {ids.shape}. Give one for each of its {rows} rows.")
        return of_ids(ids)

    def each(self, per_row: Array) -> Array:
        """A value for each row, repeated for every sample of that row."""
        return spread(per_row, self.kept.shape)

    def features(self, name: str, values: Array) -> Array:
        """Features of shape (rows, positions..., width), pooled or cut so that they line up with `target`."""
        fits = len(values) == len(self.given) if self.layout.pool else values.shape[:-1] == self.grid
        if not fits:
            raise MisfitError(
                f"Layer {name!r} gives {values.shape[-1]} features at each of {values.shape[:-1]} samples, as shape "
                f"{values.shape}, but the target of {self.where} has shape {self.given.shape}. The target needs the "
                "activation's shape without the feature axis, or with components in its place. Check feature_axis and "
                "batch_axis; set pool for one target a trajectory, or calls='stack' for a layer called at every step."
            )
        if self.layout.pool:
            return self._pooled(name, values)
        return values[:, :-1] if self._shifted else values

    def _pooled(self, name: str, values: Array) -> Array:
        rows, *grid, width = values.shape
        if not grid:
            return values
        cells = np.ones((rows, *grid)) if self._cells is None else self._cells
        if cells.ndim > values.ndim - 1 or len(cells) != rows:
            raise MisfitError(
                f"Layer {name!r} has positions {tuple(grid)}, and the mask or volumes of {self.where} have shape "
                f"{cells.shape}. Give them the layer's axes."
            )
        cells = spread(regrid(cells, tuple(grid[: cells.ndim - 1])), (rows, *grid))
        if self.layout.pool == "last":
            present = cells.reshape(rows, grid[0], -1).any(2)
            last = np.arange(grid[0]) == (present * np.arange(grid[0])).max(1, keepdims=True)
            cells = cells * spread(last, cells.shape)
        cells = cells.reshape(rows, -1)
        sums = np.einsum("rc,rcw->rw", cells, np.where(cells[..., None] > 0, values.reshape(rows, -1, width), 0))
        total = cells.sum(1, keepdims=True)
        # Summing a probe over cells also sums its bias, so the total volume is one more feature.
        return np.hstack([sums, total]) if self.layout.pool == "sum" else sums / np.where(total > 0, total, 1)
