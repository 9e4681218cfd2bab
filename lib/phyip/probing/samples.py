"""One batch as checked samples: a target, a weight and a trajectory for each row of a layer's features.

Trajectories are told apart by 64-bit hashes of their ids or their content. So the held-out split and the bootstrap do
not depend on the order of the rows, the size of the batches, the padding or the target's units.
"""

import copy
import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from phyip.arrays import Array, spread, to_numpy
from phyip.errors import InputError
from phyip.probing.batches import Batch, Graph, MisfitError, Patched, named_targets, numbers_from_zero
from phyip.probing.calling import tensors_in
from phyip.probing.layout import Layout, Placement, ends, steps_in, time_axis, unpadded, window

# Only a key's lowest bits depend on the target. The others set its place in the held-out split and the bootstrap.
TARGET_BITS = np.uint64(2**24 - 1)
RAW = "raw"  # how the names of a batch's own raw features start. Those of inputs are "" or start with "[".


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
        given: The target as it came. Of named targets, the first.
        grid: The rows and positions that features must have. With pooling, only the rows.
        target: Of shape (rows, positions..., components). Named targets lie side by side.
        columns: The components of each named target. A target without a name is "".
        previous: The persistence control's prediction, of the same shape as `target`, or None.
        weights: Of shape (rows, positions...). They are 0 where the mask is off.
        kept: True for each sample whose weight is above 0.
        valid: Which steps on axis 1 the mask keeps, of shape (rows, steps). None if it does not say.
    """

    def __init__(self, where: str, batch: Batch, layout: Layout) -> None:
        self.where = where
        self.batch = batch
        self.layout = layout
        given = named_targets(batch.target)
        self._given = {name: self._numbers("target", values) for name, values in given.items()}
        self.given = next(iter(self._given.values()))
        mask = None if batch.mask is None else self._per_sample(batch.mask)
        if batch.volumes is not None and self.given.ndim > 1 and np.ma.is_masked(batch.target):
            shown = ~np.ma.getmaskarray(batch.target)
            # The masked cells of a density add nothing to its total.
            if shown.shape[1:] == np.shape(batch.volumes)[-layout.positions :]:
                mask = shown if mask is None else shown * spread(mask, shown.shape)
                given = self._given
        self.placement = Placement(where, replace(batch, mask=mask), layout)
        parts = [self._canonical(values) for values in self._given.values()]
        grids = {part.shape[:-1] for part in parts}
        if len(grids) > 1:
            raise MisfitError(f"The targets of {where} have samples of shapes {sorted(grids)}. Audit each shape apart.")
        bounds = np.cumsum([0, *(part.shape[-1] for part in parts)]).tolist()
        self.columns = {name: slice(bounds[at], bounds[at + 1]) for at, name in enumerate(given)}
        self.target = np.concatenate(parts, -1)
        self.grid = grids.pop()
        self.previous = None if batch.previous is None else self._previous()
        self.weights = self._mask() * self._unmasked(given)
        steps = self.placement.mask if layout.pool else self.weights
        self.valid = None if steps is None or steps.ndim < 2 else steps_in(steps)
        if batch.weights is not None:
            weights = self.placement.spread("weights", self._per_sample(batch.weights), self.grid)
            self.weights = np.where(self.weights > 0, weights, 0)
        self._shifted = False
        if layout.predict != "current":
            self._look_ahead()
        self.kept = self.weights != 0
        self._check_values()

    def _numbers(self, what: str, given: Any) -> Array:
        values = to_numpy(given)
        if values.ndim == 0 or values.dtype.kind not in "biuf":
            raise InputError(f"The {what} of {self.where} must be an array of real numbers, with one row a trajectory.")
        return values

    def _per_sample(self, given: Any) -> Array:
        """A mask or weights as an array. If shaped like a target with one component, they lose that axis."""
        values = to_numpy(given)
        axis = 1 if self.layout.pool else self.layout.component_axis
        lone = axis is not None and values.shape == self.given.shape and values.shape[axis : axis + 1] == (1,)
        return values.squeeze(axis) if lone else values

    def _mask(self) -> Array:
        mask, graph = self.placement.mask, self.placement.graph
        if mask is None:
            return np.ones(self.grid)
        if graph and self.layout.level == "graph" and (levels := graph.levels(len(mask))):
            mask = np.bincount(graph.owners(levels[-1]), mask.ravel(), graph.count("graph")) > 0
        rows = np.asarray(mask.any(tuple(range(1, mask.ndim))))
        return self.placement.spread("mask", rows if self.layout.pool else mask, self.grid)

    def _unmasked(self, given: Mapping[str, Any]) -> Array:
        """Where no masked array hides a component."""
        if not any(map(np.ma.is_masked, given.values())):
            return np.ones(self.grid, bool)
        first, *others = (~self._canonical(np.ma.getmaskarray(values)).any(-1) for values in given.values())
        if not all(np.array_equal(first, other) for other in others):
            raise InputError(f"The targets of {self.where} are masked in different places. Audit each on its own.")
        return np.asarray(first)

    def _previous(self) -> Array:
        previous = named_targets(self.batch.previous)
        if previous.keys() != self._given.keys():
            raise InputError(f"In {self.where}, previous and the target have different names. Give both the same.")
        return np.concatenate([self._like(name, "previous", previous[name]) for name in self._given], -1)

    def _like(self, name: str, what: str, given: Any) -> Array:
        values = self._numbers(what, given)
        shape = self._given[name].shape
        if values.shape != shape:
            raise InputError(
                f"In {self.where}, {what} has shape {values.shape} and the target {shape}. Give one shape."
            )
        return self._canonical(values)

    def _is_density(self, values: Array) -> bool:
        cells = None if self.batch.volumes is None or self.layout.level else self.placement.cells
        return cells is not None and values.shape[1:] == cells.shape[1:]

    def _canonical(self, values: Array) -> Array:
        """Values shaped like a target, as floats of shape (rows, positions..., components). A density is integrated."""
        values = values.astype(float)
        axis = self.layout.component_axis
        if not self.layout.pool:
            scalar = axis is None or values.ndim != self.layout.positions + 2
            return values[..., None] if scalar or axis is None else np.moveaxis(values, axis, -1)
        cells = self.placement.cells
        if cells is not None and self._is_density(values):
            return (np.where(cells > 0, values, 0) * cells).reshape(len(values), -1).sum(1, keepdims=True)
        if values.ndim > 2:
            raise InputError(
                f"With pooling, the target of {self.where} must be (rows,) or (rows, components), or a density "
                f"shaped like the volumes, not {values.shape}. Leave pool out for a target at each position."
            )
        return values.reshape(len(values), -1)

    def _look_ahead(self) -> None:
        """Turn the target into the next value or the increment."""
        if self.previous is not None and self.layout.predict == "increment":
            self.target, self.previous = self.target - self.previous, np.zeros_like(self.target)
            return
        if isinstance(self.batch, Patched):
            raise InputError("With patch, predict cannot look one step ahead. Pass the later values as the target.")
        if not self.layout.sequence or self.grid[1] < 2:
            raise InputError(
                f"predict={self.layout.predict!r} needs a target at each of two or more times, and {self.where} has "
                f"shape {self.given.shape}. Pass the later value as the target and the earlier one as `previous`."
            )
        self._shifted = True
        self.weights = self.weights[:, 1:] * (self.weights[:, :-1] != 0)
        now = self.target[:, :-1]
        later = self.target[:, 1:]
        if self.layout.predict == "next":
            self.target = later
            self.previous = now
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
    def inputs(self) -> dict[str, Array]:
        """The inputs and raw features that have an entry for each row or, of graphs, for each node, edge or graph."""
        graph = self.placement.graph
        raw = {name: to_numpy(x) for name, x in tensors_in(self.batch.raw, RAW)}
        rows = {len(x) if x.ndim else -1 for x in raw.values()}
        fits = all(map(graph.levels, rows)) if graph else rows == {len(self.given)}
        if self.batch.raw is not None and not (raw and fits):
            raise InputError(
                f"The raw features of {self.where} have shapes {[x.shape for x in raw.values()]}. Give an array of "
                f"numbers with a row for each of the target's {len(self.given)}."
            )
        if not graph:
            found = per_row_inputs(self.batch.inputs, len(self.given)) | raw
            return {name: self._by_token(x) for name, x in found.items()}
        skipped = graph.structure.union(self.layout.unread)
        found = {name: to_numpy(x) for name, x in tensors_in(self.batch.inputs) if name not in skipped and x.ndim}
        return {name: values for name, values in found.items() if graph.levels(len(values))} | raw

    def _by_token(self, values: Array) -> Array:
        return self.batch.patches.folded(values) if isinstance(self.batch, Patched) else values

    @cached_property
    def identity(self) -> "Identity":
        """What tells each row's trajectory from the others."""
        return identify(self)

    @property
    def keys(self) -> Array:
        """A number for each row's trajectory, which depends on no order, batch size or padding."""
        return self.identity.keys

    def each(self, per_row: Array) -> Array:
        """A value for each row, repeated for every kept sample of that row."""
        return np.asarray(spread(per_row, self.kept.shape)[self.kept])

    def labels(self) -> tuple[Array, Array]:
        """The target and the weight of each kept sample."""
        return self.target[self.kept], self.weights[self.kept]

    def copied_inputs(self) -> Any:
        """The inputs for a user's function, which may change them in place."""
        tensors = [x for _, x in tensors_in(self.batch.inputs) if isinstance(x, Tensor) and x.requires_grad]
        return copy.deepcopy(self.batch.inputs, {id(x): x.detach().clone() for x in tensors})

    def like_target(self, what: str, given: Any, *, forecast: bool = False) -> Array:
        """Values shaped like the target, such as a rival law's, laid out as the target is and cut to the kept samples.

        A `forecast` already looks one step ahead, as a probe's prediction does.
        """
        values = self._by_token(to_numpy(given))
        if values.shape in (self.given.shape[:-1], (*self.given.shape, 1)) and values.size == self.given.size:
            values = values.reshape(self.given.shape)
        values = self._like("", what, values)
        if self._shifted and forecast:
            values = values[:, :-1]
        elif self._shifted:
            values = np.diff(values, axis=1) if self.layout.predict == "increment" else values[:, 1:]
        elif self.layout.predict == "increment":
            values = values - self._previous()
        if not np.isfinite(values[self.kept]).all():
            raise InputError(
                f"In {self.where}, {what} is NaN or infinite. Fix it, or leave those samples out with a mask."
            )
        return values[self.kept]

    def has_components(self, name: str) -> bool:
        """Whether that target came with an axis of components."""
        values = self._given[name]
        return values.ndim > len(self.grid) and not self._is_density(values)

    def as_given(self, name: str, rows: Array) -> Array:
        """The kept samples' values of one target, put back in its shape, with NaN elsewhere."""
        whole = np.full((*self.grid, rows.shape[-1]), np.nan)
        scored = whole[:, 1:] if self._shifted else whole
        scored[self.kept] = rows
        if isinstance(self.batch, Patched) and name in self.batch.trailing:
            return np.asarray(self.batch.patches.unfolded(whole, self.batch.trailing[name]))
        return np.moveaxis(whole, -1, self.layout.component_axis or -1) if self.has_components(name) else whole[..., 0]

    def features(self, name: str, values: Tensor | Array) -> Tensor:
        """Features of shape (rows, positions..., width), pooled or cut so that they line up with `target`."""
        given = values if isinstance(values, Tensor) else torch.from_numpy(np.array(values))
        fits = self.layout.level or len(given) == len(self.given)
        placed = self.placement.features(name, given) if fits else given
        if not fits or tuple(placed.shape[:-1]) != self.grid:
            raise MisfitError(
                f"Layer {name!r} gives {given.shape[-1]} features at each of {tuple(given.shape[:-1])} samples, as "
                f"shape {tuple(given.shape)}, but the target of {self.where} has shape {self.given.shape}. The target "
                "needs the activation's shape without the feature axis, or with components in its place. Check "
                "feature_axis and batch_axis; set pool for one target a trajectory, or calls='stack' for a layer "
                "called at every step. Where a token covers several steps, set patch, and slice off any special "
                "token by name, as in 'block[:, :-1]'."
            )
        return placed[:, :-1] if self._shifted else placed


@dataclass(frozen=True, eq=False)
class Identity:
    """Hashes that identify each row of a batch.

    Attributes:
        keys: The hash of its trajectory's id or, without ids, of its content.
        inputs: The hash of its inputs alone.
        content: The hash of its inputs and its target. A node or an edge has that of its whole graph.
        ids: The ids that the keys come from, if any.
    """

    keys: Array
    inputs: Array
    content: Array
    ids: Array | None


def identify(samples: Samples) -> Identity:
    """Hash one batch."""
    placement, inputs, valid = samples.placement, samples.inputs, samples.valid
    target = np.where(samples.kept[..., None], samples.target, 0)
    graph = placement.graph
    level = placement.layout.level
    rows = len(target)
    ids = None if placement.batch.ids is None else to_numpy(placement.batch.ids)
    if graph and level:
        if graph.count(level) != rows:
            raise InputError(f"The target of {placement.where} has {rows} rows for {graph}. Give one for each {level}.")
        own, of_inputs, of_target = _of_graphs(placement, graph, level, inputs, of_content([target]))
        ids = None if ids is None else _graph_ids(graph, level, ids)
    else:
        parts = list(inputs.values())
        if valid is not None and not valid.all():
            parts = _left_aligned(parts, valid, placement.layout.feature_axis == 1)
            if target.ndim > 2:
                start, stop = ends(steps_in(samples.kept))
                target = window(target, start[:, None] + np.arange(target.shape[1]), start, stop)
        of_target = of_content([target])
        own = of_content(parts) if parts else of_target
        of_inputs = own
    content = mixed(of_inputs + mixed(of_target))
    if ids is None:
        return Identity(of_inputs & ~TARGET_BITS | of_target & TARGET_BITS, own, content, None)
    if ids.shape != (rows,):
        raise InputError(f"The ids of {placement.where} have shape {ids.shape}. Give one for each of its {rows} rows.")
    return Identity(of_ids(ids), own, content, ids)


def _left_aligned(parts: list[Array], valid: Array, channels_first: bool) -> list[Array]:
    """The inputs with each sequence moved to the start of its row and its padding set to 0."""
    axes = [time_axis(part.shape, valid.shape[1], channels_first) for part in parts]
    start = unpadded([part.swapaxes(1, axis) for part, axis in zip(parts, axes, strict=True) if axis], valid)[0]
    steps = start[:, None] + np.arange(valid.shape[1])
    stop = ends(valid)[1]
    return [
        window(part.swapaxes(1, axis), steps, start, stop).swapaxes(1, axis) if axis else part
        for part, axis in zip(parts, axes, strict=True)
    ]


def _of_graphs(
    placement: Placement, graph: Graph, level: str, inputs: dict[str, Array], of_target: Array
) -> tuple[Array, Array, Array]:
    """Hashes of each row's own inputs, its graph's inputs and its graph's targets, whatever the nodes' order."""
    hashes = {kind: np.ones(graph.count(kind), np.uint64) for kind in ("node", "edge", "graph")}
    for name, values in inputs.items():
        kind = placement.level_of(name, len(values))
        hashes[kind] = mixed(hashes[kind] + of_content([values]))
    source, destination = hashes["node"][graph.edges]
    hashes["edge"] = mixed(hashes["edge"] + source + mixed(destination))
    if graph.owner is None and level != "graph":
        return hashes[level], hashes[level], of_target
    of_inputs = hashes["graph"].copy()
    whole = np.zeros(graph.count("graph"), np.uint64)
    for kind in ("node", "edge"):
        np.add.at(of_inputs, graph.owners(kind), hashes[kind])
    owners = graph.owners(level)
    np.add.at(whole, owners, of_target)
    return mixed(hashes[level] + of_inputs[owners]), mixed(of_inputs)[owners], whole[owners]


def _graph_ids(graph: Graph, level: str, ids: Array) -> Array | None:
    """An id for each row. A `batch` vector starts again in each batch, so it names no trajectory."""
    if ids.shape == (graph.count("graph"),) and graph.owner is not None:
        return ids[graph.owners(level)]
    if graph.owner is None or ids.ndim != 1 or not (levels := graph.levels(len(ids))):
        return ids
    kind = level if level in levels else levels[0]
    if numbers_from_zero(ids) and (ids == graph.owners(kind)).all():
        return None
    if kind == level:
        return ids
    first = np.zeros(graph.count("graph"), int)
    first[graph.owners(kind)] = np.arange(len(ids))
    return ids[first][graph.owners(level)]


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
