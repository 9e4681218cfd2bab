"""The features of the raw-input control: what a linear probe can read without the model.

A batch's inputs are offered in several forms, such as the last few steps or a cell's neighbours. Held-out trajectories
choose among the forms as they do among a model's layers.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from phyip.arrays import Array
from phyip.probing.batches import LEVELS, Graph, MisfitError, Split, summed_into
from phyip.probing.layout import Layout, Placement, ends, regrid, steps_in, time_axis, unpadded, window
from phyip.probing.samples import RAW, Samples, per_row_inputs
from phyip.probing.subject import Saved, Subject, is_causal
from phyip.probing.survey import Survey

MOST_FEATURES = 4096
MOST_CODES = 512
# The most features in a form that gives each position its surroundings, and in one that gives it its whole row.
MOST_AROUND = 1024
MOST_OF_ROW = 512
NO_RAW_INPUT = (
    f"No form of the inputs has an entry for each row and a steady width of at most {MOST_FEATURES}. "
    "Give features of your own, as phyip.Batch(inputs, target, raw=...)."
)

Span = tuple[int, int] | None  # the range of an input that holds integers
Part = tuple[Array, Span]


def lagged(values: Array, steps: int, padding: Any = "edge") -> Array:
    """At each time on axis 1, the last `steps` values side by side on the last axis, the latest first."""
    padded = np.pad(values, [(0, 0), (steps - 1, 0)] + [(0, 0)] * (values.ndim - 2), padding)
    return np.concatenate([padded[:, first : first + values.shape[1]] for first in reversed(range(steps))], -1)


def _neighbourhood(values: Array, axes: range, reach: int, padding: Any) -> Array:
    """At each position, the values of all positions within `reach` along `axes`."""
    padded = np.pad(values, [(reach, reach) if axis in axes else (0, 0) for axis in range(values.ndim)], padding)
    offsets = product(*(range(2 * reach + 1) if axis in axes else [0] for axis in range(values.ndim)))
    return np.concatenate([padded[tuple(map(slice, at, np.add(at, values.shape)))] for at in offsets], -1)


@dataclass(frozen=True, eq=False)
class RawInputs:
    """Maps a batch to each form of its inputs that applies, as features of shape (rows, positions..., width).

    Attributes:
        spans: The inputs to use, each with its range if it holds integers.
        history: How many steps a sample sees.
        causal: Whether the model is. If not, the control may look ahead in time too.
        ragged: For each input whose length varies or is masked, its axis of steps and the most steps.
        longest: The most samples in one row.
        whole_rows: Give only the forms in which each sample sees its whole row.
    """

    spans: dict[str, Span]
    history: int
    causal: bool
    ragged: dict[str, tuple[int, int]]
    longest: int
    whole_rows: bool = False

    @classmethod
    def of(cls, subject: Subject, first: Samples, surveys: Mapping[Split, Survey], history: int) -> Self:
        """The forms for these splits, of which the first is for training. They look ahead only if the model does."""
        seen = list(surveys.values())
        saved = isinstance(subject.model, Saved)
        spans = {name: span for name, span in seen[0].inputs.items() if name.startswith(RAW) or not saved}
        causal = not first.layout.sequence or is_causal(subject, first)
        one_target_a_row = (first.layout.pool or len(first.grid) == 1) and not first.layout.level
        ragged = _ragged_inputs(seen, first) if one_target_a_row else {}
        return cls(spans, history, causal, ragged, seen[0].longest)

    @property
    def further(self) -> Self:
        """The forms that show each step or cell on a line all of its row, where `history` does not."""
        return replace(self, whole_rows=True)

    def sees_whole_row(self, samples: Samples) -> bool:
        """Whether some form gives each step or cell all that lies before it or, if the model looks ahead, around it."""
        near = self.longest <= (self.history if self.causal and samples.layout.sequence else self.history // 2 + 1)
        return len(samples.grid) == 2 and not samples.layout.level and (near or bool(self.further(samples)))

    def __call__(self, samples: Samples) -> dict[str, Tensor]:
        """Each form by its name."""
        forms: dict[str, Tensor] = {}
        readings = {"": {name: x for name, x in samples.inputs.items() if not name.startswith(RAW)}}
        readings[", given"] = {name: x for name, x in samples.inputs.items() if name.startswith(RAW)}
        if all(readings.values()) and not readings[""].keys().isdisjoint(self.spans):
            readings[", with given"] = samples.inputs
        # With as many rows as times, a shape does not tell which are the rows, so a time-first layer gets both.
        if samples.layout.batch_axis == 1:
            readings[", time first"] = per_row_inputs(samples.batch.inputs, len(samples.given), tie=1)
        for suffix, inputs in readings.items():
            parts = {name: (_real(x), self.spans[name]) for name, x in inputs.items() if name in self.spans}
            found = self._forms(samples, parts) if parts else {}
            forms |= {name + suffix: torch.as_tensor(x) for name, x in found.items() if x.shape[-1] <= MOST_FEATURES}
        return forms

    def _forms(self, samples: Samples, parts: dict[str, Part]) -> Mapping[str, Array | Tensor]:
        if self.whole_rows and len(samples.grid) != 2:
            return {}
        if samples.layout.level and not samples.layout.positions:
            return _graph_forms(samples.placement, parts)
        if samples.layout.level:
            parts = {name: part for name, part in parts.items() if len(part[0]) == len(samples.given)}
        if not samples.layout.pool and len(samples.grid) > 1:
            causal = bool(samples.layout.sequence) and self.causal
            around = partial(_surroundings, sequence=bool(samples.layout.sequence), history=self.history, causal=causal)
            if self.whole_rows:
                around = partial(_whole_row, longest=self.longest, history=self.history, causal=causal)
            return _local(samples, list(parts.values()), around) if parts else {}
        forms = _whole(samples, list(parts.values())) if parts else {}
        return forms | _sequence_forms(samples, parts, self.ragged, self.history)


def _ragged_inputs(surveys: Sequence[Survey], first: Samples) -> dict[str, tuple[int, int]]:
    """The inputs that are sequences of several lengths, each with its axis of steps and the most steps."""
    found = {}
    channels_first = first.layout.feature_axis == 1
    masked = {steps for seen in surveys for steps in seen.masked_steps}
    for name in surveys[0].inputs:
        shapes = {(1, *shape) for seen in surveys for shape in seen.shapes.get(name, ())}
        varying = [axis for axis, sizes in enumerate(zip(*shapes, strict=False)) if len(set(sizes)) > 1]
        fitting = [time_axis(shape, steps, channels_first) for shape in shapes for steps in masked]
        # Without a mask, padding shows as zeros at the end of some rows.
        values = first.inputs[name]
        zeros = [1] if values.ndim == 3 and not channels_first and not values[:, -1].any(1).all() else []
        axes = varying or [axis for axis in fitting if axis] or zeros
        if axes and len(varying) < 2:
            longest = max(shape[axes[0]] for shape in shapes if len(shape) > axes[0])
            found[name] = (axes[0], longest)
    return found


def _whole(samples: Samples, parts: list[Part]) -> dict[str, Array]:
    """The forms for a target with one value a row: all inputs flattened, and pooled as the layer is."""
    forms = {}
    if sum(values[0].size for values, _ in parts) <= MOST_FEATURES:
        flat = [_with_indicators(values.reshape(len(values), -1), span) for values, span in parts]
        forms["flattened"] = np.concatenate(flat, -1)
    if not (samples.layout.pool and any(values.ndim > 2 or span for values, span in parts)):
        return forms
    # A shape does not say where its channels are, so an input that allows both readings gets both.
    readings = {"pooled": False}
    positions = samples.layout.positions
    if positions > 1 and any(values.ndim > positions + 1 for values, _ in parts):
        readings["pooled, channels last"] = True
    for name, channels_last in readings.items():
        pooled = []
        for values, span in parts:
            with suppress(MisfitError):
                placed = _with_indicators(_to_pool(values, samples.layout, channels_last), span)
                pooled.append(samples.features("input", placed).numpy())
        if pooled:
            forms[name] = np.concatenate(pooled, -1)
    return forms


def _to_pool(values: Array, layout: Layout, channels_last: bool) -> Array:
    """An input as (rows, positions..., channels). Stacked frames count as channels."""
    if values.ndim in (1, layout.positions + 1):
        return values[..., None]
    if channels_last and values.ndim > layout.positions + 1:
        return _frames_as_channels(values, layout.positions)
    if layout.feature_axis != 1:
        return values
    if 0 < layout.positions < values.ndim - 2:
        values = values.reshape(len(values), -1, *values.shape[-layout.positions :])
    return np.moveaxis(values, 1, -1)


def _frames_as_channels(values: Array, positions: int) -> Array:
    """(rows, frames..., positions..., channels), as The Well's loader gives it, with the frames moved to the end."""
    cells = values.shape[-positions - 1 : -1]
    frames = values.reshape(len(values), -1, *cells, values.shape[-1])
    return np.moveaxis(frames, 1, -2).reshape(len(values), *cells, -1)


def _on_grid(values: Array, grid: tuple[int, ...], channels_first: bool) -> Array:
    """An input as (*grid, channels). One that lacks the grid's axes is repeated at every position."""
    rows, *positions = grid
    trailing = values.ndim >= len(grid) and list(values.shape[-len(positions) :]) == positions
    if values.shape[: len(grid)] == grid and not (channels_first and trailing):
        return values.reshape(*grid, -1)
    if trailing:
        return np.moveaxis(values.reshape(rows, -1, *positions), 1, -1)
    if values.ndim > len(grid) and list(values.shape[-len(positions) - 1 : -1]) == positions:
        return _frames_as_channels(values, len(positions))
    if len(positions) > 1 and values.ndim == len(grid) + 1:
        return regrid(np.moveaxis(values, 1, -1) if channels_first else values, tuple(positions))
    return np.broadcast_to(values.reshape(rows, *[1] * len(positions), -1), (*grid, values[0].size))


def _local(samples: Samples, parts: list[Part], around: Callable[[Array], dict[str, Array]]) -> dict[str, Tensor]:
    """The forms for a target at each step or cell: the inputs at that position, and at those around it."""
    layout, grid = samples.layout, samples.grid
    channels_first = layout.feature_axis % (len(grid) + 1) == 1
    placed = [(_on_grid(values, grid, channels_first), span) for values, span in parts]
    if sum(values.shape[-1] for values, _ in placed) > MOST_FEATURES:
        return {}
    here = np.concatenate([_with_indicators(values, span) for values, span in placed], -1)
    if samples.valid is None or samples.valid.all() or len(grid) > 2:
        return {name: samples.features(name, values) for name, values in around(here).items()}
    # Each sequence has its own edges, wherever its padding starts.
    timed = [values for values, _ in placed if (values != values[:, :1]).any()]
    spans = np.stack(unpadded(timed, samples.valid), 1)
    forms = dict[str, Array]()
    for start, stop in np.unique(spans, axis=0):
        rows = (spans == (start, stop)).all(1)
        for name, values in around(here[rows, start:stop]).items():
            if name not in forms:
                forms[name] = np.zeros((*grid, values.shape[-1]), values.dtype)
            forms[name][rows, start:stop] = values
    return {name: samples.features(name, values) for name, values in forms.items()}


def _surroundings(here: Array, sequence: bool, history: int, causal: bool) -> dict[str, Array]:
    """The inputs at each position, with the steps before it, and with its neighbours."""
    forms = {"current": here}
    # Whatever the model does at the edges, one of the paddings should match it.
    steps = min(history, MOST_AROUND // here.shape[-1]) if sequence else 1
    if steps > 1:
        forms |= {
            f"last {steps} steps": lagged(here, steps),
            f"last {steps}, 0 before": lagged(here, steps, "constant"),
        }
    axes = range(2 if sequence and causal else 1, here.ndim - 1)
    widths = {reach: here.shape[-1] * (2 * reach + 1) ** len(axes) for reach in range(1, max(1, history // 2) + 1)}
    reaches = [reach for reach, width in widths.items() if width <= MOST_AROUND]
    if axes and reaches:
        paddings = {"neighbours": "edge", "neighbours, periodic": "wrap", "neighbours, 0 outside": "constant"}
        forms |= {name: _neighbourhood(here, axes, reaches[-1], padding) for name, padding in paddings.items()}
    return forms


def _whole_row(here: Array, longest: int, history: int, causal: bool) -> dict[str, Array]:
    """At each step or cell on a line, the inputs at every lag or shift, if `history` is less and they are few."""
    if longest <= (history if causal else history // 2 + 1):
        return {}
    if here.shape[-1] * (longest if causal else 2 * longest - 1) > MOST_OF_ROW:
        return {}
    if causal:
        return {"all steps": lagged(here, longest), "all steps, 0 before": lagged(here, longest, "constant")}
    paddings = {"whole row": "edge", "whole row, periodic": "wrap", "whole row, 0 outside": "constant"}
    return {name: _neighbourhood(here, range(1, 2), longest - 1, padding) for name, padding in paddings.items()}


def _sequence_forms(
    samples: Samples, parts: dict[str, Part], ragged: dict[str, tuple[int, int]], history: int
) -> dict[str, Array]:
    """The forms for sequences of several lengths with one target each: first steps, last steps, mean and sum."""
    timed = [name for name in parts if name in ragged]
    if not timed or samples.batch.volumes is not None:
        return {}
    still = [_with_indicators(x.reshape(len(x), -1), span) for name, (x, span) in parts.items() if name not in ragged]
    most = MOST_FEATURES // 2 // len(timed)
    found = [_of_sequence(samples, parts[name], *ragged[name], history, most) for name in timed]
    return {form: np.concatenate([*(each[form] for each in found), *still], -1) for form in found[0]}


def _of_sequence(samples: Samples, part: Part, axis: int, longest: int, history: int, most: int) -> dict[str, Array]:
    values = np.moveaxis(part[0], axis, 1)
    values = values.reshape(*values.shape[:2], -1)
    if samples.valid is not None and samples.valid.shape == values.shape[:2]:
        valid = samples.valid
    else:
        # With no mask, zeros at the end are taken as padding. An integer 0 is a code like any other.
        valid = np.arange(values.shape[1]) < ends(steps_in(values) | (part[1] is not None))[1][:, None]
    first, after = ends(valid)
    start, stop = unpadded([values], valid)
    values = _with_indicators(values, part[1])
    count = valid.sum(1, keepdims=True)
    total = np.where(valid[..., None], values, 0).sum(1, dtype=float)
    forms = {"mean": total / np.maximum(count, 1), "sum": total}
    fitting = max(1, min(longest, most // values.shape[-1]))
    for title, steps in {"few steps": np.arange(min(history, fitting)), "steps": np.arange(fitting)}.items():
        forms[f"last {title}"] = window(values, after[:, None] - 1 - steps, start, stop).reshape(len(values), -1)
        forms[f"first {title}"] = window(values, first[:, None] + steps, start, stop).reshape(len(values), -1)
    return {name: np.concatenate([form, count], -1) for name, form in forms.items()}


def _graph_forms(placement: Placement, parts: dict[str, Part]) -> dict[str, Tensor]:
    """The forms for graphs, as linear message passing gives them: a node's inputs, and those 1 and 2 edges away."""
    graph = placement.graph
    level = placement.layout.level
    assert graph
    assert level
    given = {kind: [torch.zeros(graph.count(kind), 0).double()] for kind in LEVELS}
    for name, (values, span) in parts.items():
        flat = _with_indicators(values.reshape(len(values), int(np.prod(values.shape[1:]))), span)
        given[placement.level_of(name, len(values))].append(torch.tensor(flat).double())
    nodes, edges, whole = (torch.cat(given[kind], 1) for kind in LEVELS)
    near = torch.cat([nodes, _gathered(graph, nodes, edges)], 1)
    further = torch.cat([near, _gathered(graph, near[:, nodes.shape[1] :], edges[:, :0], both_ways=False)], 1)
    forms = {}
    for name, rows in {"own nodes": nodes, "neighbours": near, "neighbours, 2 edges": further}.items():
        if level == "graph":
            cells = placement.cells if placement.cells is not None and len(placement.cells) == graph.nodes else None
            placed = [graph.moved(rows, "node", level, pool, cells) for pool in ("mean", "sum")]
            placed += [graph.moved(edges, "edge", level, pool) for pool in ("mean", "sum")]
        else:
            placed = [graph.moved(rows, "node", level, None), *([edges] if level == "edge" else [])]
        forms[name] = torch.cat([*placed, graph.moved(whole, "graph", level, None)], 1)
    return {name: values for name, values in forms.items() if values.shape[1]}


def _gathered(graph: Graph, nodes: Tensor, edges: Tensor, both_ways: bool = True) -> Tensor:
    """At each node, the sums and means over its edges. Its own input times its degree completes a Laplacian."""
    found = []
    directions = [graph.edges, graph.edges[::-1]] if both_ways else [graph.edges]
    for source, destination in directions:
        messages = torch.cat([nodes[torch.tensor(source)], edges, edges.new_ones(len(edges), 1)], 1)
        sums = summed_into(graph.nodes, destination, messages)
        degree = sums[:, -1:]
        found += [sums, sums / degree.clamp(min=1), nodes * degree]
    return torch.cat(found, 1)


def _real(values: Array) -> Array:
    """Finite real numbers. A masked position may hold NaN, and its neighbours still read it."""
    values = np.stack([values.real, values.imag], -1) if values.dtype.kind == "c" else values
    return np.nan_to_num(values, posinf=0, neginf=0) if values.dtype.kind == "f" else values.astype(float)


def _with_indicators(values: Array, span: Span) -> Array:
    """The values with a one-hot encoding beside them if they are integer codes, whose order may mean nothing."""
    if span is None or span[1] - span[0] >= MOST_CODES or values.shape[-1] * (span[1] - span[0] + 2) > MOST_FEATURES:
        return values
    indicators = values[..., None] == np.arange(span[0], span[1] + 1)
    return np.concatenate([values - span[0], indicators.reshape(*values.shape[:-1], -1)], -1, dtype=np.float32)
