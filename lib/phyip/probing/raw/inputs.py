"""The forms of the raw input, for each layout of the samples."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor

from phyip.arrays import Array
from phyip.probing.data.grids import regrid
from phyip.probing.data.layout import Layout, MisfitError
from phyip.probing.data.padding import time_axis, unpadded
from phyip.probing.data.samples import Samples, per_row_inputs
from phyip.probing.data.survey import Survey
from phyip.probing.raw.codes import MOST_FEATURES, Part, Span, real, with_indicators
from phyip.probing.raw.graphs import graph_forms
from phyip.probing.raw.sequences import sequence_forms


def lagged(values: Array, steps: int, padding: Any = "edge") -> Array:
    """At each time on axis 1, the last `steps` values side by side on the last axis, the latest first."""
    padded = np.pad(values, [(0, 0), (steps - 1, 0)] + [(0, 0)] * (values.ndim - 2), padding)
    return np.concatenate([padded[:, first : first + values.shape[1]] for first in reversed(range(steps))], -1)


def neighbourhood(values: Array, axes: range, reach: int, padding: Any) -> Array:
    """At each position, the values of all positions within `reach` along `axes`."""
    padded = np.pad(values, [(reach, reach) if axis in axes else (0, 0) for axis in range(values.ndim)], padding)
    offsets = product(*(range(2 * reach + 1) if axis in axes else [0] for axis in range(values.ndim)))
    return np.concatenate([padded[tuple(map(slice, at, np.add(at, values.shape)))] for at in offsets], -1)


@dataclass(frozen=True, eq=False)
class RawInputs:
    """The forms of the input that apply to a batch. Held-out trajectories choose among them, as among layers.

    Attributes:
        spans: The inputs to use, each with its range if it holds integers.
        history: How many steps a sample sees.
        causal: Unless the model is, the control may look ahead in time too.
        ragged: For each input whose length varies or is masked, its axis of steps and the most steps.
    """

    spans: dict[str, Span]
    history: int
    causal: bool
    ragged: dict[str, tuple[int, int]]

    def __call__(self, samples: Samples) -> dict[str, Tensor]:
        forms: dict[str, Tensor] = {}
        # With as many rows as times, a shape does not tell which are the rows, so a time-first layer gets both.
        for tie, suffix in enumerate(("", ", time first") if samples.layout.batch_axis == 1 else ("",)):
            inputs = per_row_inputs(samples.batch.inputs, len(samples.given), tie) if tie else samples.inputs
            parts = {name: (real(x), self.spans[name]) for name, x in inputs.items() if name in self.spans}
            found = self._forms(samples, parts) if parts else {}
            forms |= {name + suffix: torch.as_tensor(x) for name, x in found.items() if x.shape[-1] <= MOST_FEATURES}
        return forms

    def _forms(self, samples: Samples, parts: dict[str, Part]) -> Mapping[str, Array | Tensor]:
        if samples.layout.level and not samples.layout.positions:
            return graph_forms(samples.placement, parts)
        if samples.layout.level:
            parts = {name: part for name, part in parts.items() if len(part[0]) == len(samples.given)}
        if not samples.layout.pool and len(samples.grid) > 1:
            return _local(samples, list(parts.values()), self.history, self.causal) if parts else {}
        forms = _whole(samples, list(parts.values())) if parts else {}
        return forms | sequence_forms(samples, parts, self.ragged, self.history)


def ragged_inputs(surveys: Sequence[Survey], first: Samples) -> dict[str, tuple[int, int]]:
    """The inputs that are sequences of several lengths, each with its axis of steps and the most steps."""
    found, channels_first = {}, first.layout.feature_axis == 1
    masked = {steps for seen in surveys for steps in seen.masked_steps}
    for name in surveys[0].inputs:
        shapes = {(1, *shape) for seen in surveys for shape in seen.shapes.get(name, ())}
        varying = [axis for axis, sizes in enumerate(zip(*shapes, strict=False)) if len(set(sizes)) > 1]
        fitting = [time_axis(shape, steps, channels_first) for shape in shapes for steps in masked]
        # Without a mask, padding shows as zeros at the end of some rows.
        values = first.inputs[name]
        zeros = [1] if values.ndim == 3 and not channels_first and not values[:, -1].any(1).all() else []
        if len(varying) < 2 and (axes := varying or [axis for axis in fitting if axis] or zeros):
            found[name] = (axes[0], max(shape[axes[0]] for shape in shapes if len(shape) > axes[0]))
    return found


def _whole(samples: Samples, parts: list[Part]) -> dict[str, Array]:
    forms = {}
    if sum(values[0].size for values, _ in parts) <= MOST_FEATURES:
        flat = [with_indicators(values.reshape(len(values), -1), span) for values, span in parts]
        forms["flattened"] = np.concatenate(flat, -1)
    if samples.layout.pool and any(values.ndim > 2 or span for values, span in parts):
        # A shape does not say where its channels are, so an input that allows both readings gets both.
        positions = samples.layout.positions
        ambiguous = positions > 1 and any(values.ndim > positions + 1 for values, _ in parts)
        for name, last in {"pooled": False, **({"pooled, channels last": True} if ambiguous else {})}.items():
            pooled = []
            for values, span in parts:
                with suppress(MisfitError):
                    placed = with_indicators(_to_pool(values, samples.layout, last), span)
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
    return np.moveaxis(values.reshape(len(values), -1, *cells, values.shape[-1]), 1, -2).reshape(
        len(values), *cells, -1
    )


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


def _local(samples: Samples, parts: list[Part], history: int, causal: bool) -> dict[str, Tensor]:
    layout, grid = samples.layout, samples.grid
    channels_first = layout.feature_axis % (len(grid) + 1) == 1
    placed = [(_on_grid(values, grid, channels_first), span) for values, span in parts]
    if sum(values.shape[-1] for values, _ in placed) > MOST_FEATURES:
        return {}
    here = np.concatenate([with_indicators(values, span) for values, span in placed], -1)
    around = partial(_surroundings, sequence=bool(layout.sequence), history=history, causal=causal)
    if samples.valid is None or samples.valid.all() or len(grid) > 2:
        return {name: samples.features(name, values) for name, values in around(here).items()}
    # Each sequence has its own edges, wherever its padding starts.
    timed = [values for values, _ in placed if (values != values[:, :1]).any()]
    spans, forms = np.stack(unpadded(timed, samples.valid), 1), dict[str, Array]()
    for start, stop in np.unique(spans, axis=0):
        rows = (spans == (start, stop)).all(1)
        for name, values in around(here[rows, start:stop]).items():
            if name not in forms:
                forms[name] = np.zeros((*grid, values.shape[-1]), values.dtype)
            forms[name][rows, start:stop] = values
    return {name: samples.features(name, values) for name, values in forms.items()}


def _surroundings(here: Array, sequence: bool, history: int, causal: bool) -> dict[str, Array]:
    forms = {"current": here}
    # Whatever the model does at the edges, one of the paddings should match it.
    if sequence and (steps := min(history, MOST_FEATURES // 4 // here.shape[-1])) > 1:
        forms |= {
            f"last {steps} steps": lagged(here, steps),
            f"last {steps}, 0 before": lagged(here, steps, "constant"),
        }
    axes = range(2 if sequence and causal else 1, here.ndim - 1)
    reaches = [
        r for r in range(1, max(1, history // 2) + 1) if here.shape[-1] * (2 * r + 1) ** len(axes) <= MOST_FEATURES // 4
    ]
    if axes and reaches:
        paddings = {"neighbours": "edge", "neighbours, periodic": "wrap", "neighbours, 0 outside": "constant"}
        forms |= {name: neighbourhood(here, axes, reaches[-1], padding) for name, padding in paddings.items()}
    return forms
