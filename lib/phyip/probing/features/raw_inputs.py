"""The raw-input control: the model's inputs, laid out as if they were a layer's activations."""

from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np

from phyip.arrays import Array
from phyip.probing.data.grids import regrid
from phyip.probing.data.samples import Layout, MisfitError, Samples, per_row_inputs

MOST_FEATURES = 4096
MOST_CODES = 512


def lagged(values: Array, steps: int, padding: Any = "edge") -> Array:
    """At each time on axis 1, the last `steps` values side by side on the last axis, the latest first."""
    padded = np.pad(values, [(0, 0), (steps - 1, 0)] + [(0, 0)] * (values.ndim - 2), padding)
    return np.concatenate([padded[:, first : first + values.shape[1]] for first in reversed(range(steps))], -1)


def neighbourhood(values: Array, axes: range, reach: int, padding: Any) -> Array:
    """At each position, the values of all positions within `reach` along `axes`."""
    padded = np.pad(values, [(reach, reach) if axis in axes else (0, 0) for axis in range(values.ndim)], padding)
    offsets = product(*(range(2 * reach + 1) if axis in axes else [0] for axis in range(values.ndim)))
    return np.concatenate([padded[tuple(map(slice, at, np.add(at, values.shape)))] for at in offsets], -1)


def raw_features(
    samples: Samples, spans: dict[str, tuple[int, int] | None], history: int, causal: bool
) -> dict[str, Array]:
    """The forms of the input that apply to this batch. Held-out trajectories choose among them, as among layers.

    `spans` names the inputs to use. Unless the model is `causal`, the control may look ahead in time too.
    """
    forms: dict[str, Array] = {}
    # With as many rows as times, an input's shape does not tell its rows, so a time-first layer gets both readings.
    for tie, suffix in enumerate(("", ", time first") if samples.layout.batch_axis == 1 else ("",)):
        inputs = per_row_inputs(samples.batch.inputs, len(samples.given), tie)
        # A masked position may hold NaN, and its neighbours still read it.
        parts = [
            (np.nan_to_num(_real(x), posinf=0, neginf=0), spans[name]) for name, x in inputs.items() if name in spans
        ]
        if parts:
            whole = samples.layout.pool or len(samples.grid) == 1
            found = _whole(samples, parts) if whole else _local(samples, parts, history, causal)
            forms |= {name + suffix: values for name, values in found.items() if values.shape[-1] <= MOST_FEATURES}
    return forms


def _real(values: Array) -> Array:
    return np.stack([values.real, values.imag], -1) if values.dtype.kind == "c" else values


def _with_indicators(values: Array, span: tuple[int, int] | None) -> Array:
    """Integer codes get an indicator for each value too, since their order may mean nothing."""
    if span is None or span[1] - span[0] >= MOST_CODES or values.shape[-1] * (span[1] - span[0] + 2) > MOST_FEATURES:
        return values
    indicators = values[..., None] == np.arange(span[0], span[1] + 1)
    return np.concatenate([values, indicators.reshape(*values.shape[:-1], -1)], -1, dtype=np.float32)


def _whole(samples: Samples, parts: list[tuple[Array, tuple[int, int] | None]]) -> dict[str, Array]:
    flat = [_with_indicators(values.reshape(len(values), -1), span) for values, span in parts]
    forms = {"flattened": np.concatenate(flat, -1)}
    if samples.layout.pool and any(values.ndim > 2 or span for values, span in parts):
        # A shape does not say where its channels are, so an input that allows both readings gets both.
        positions = samples.layout.positions
        ambiguous = positions > 1 and any(values.ndim > positions + 1 for values, _ in parts)
        for name, last in {"pooled": False, **({"pooled, channels last": True} if ambiguous else {})}.items():
            pooled = []
            for values, span in parts:
                with suppress(MisfitError):
                    pooled.append(
                        samples.features("input", _with_indicators(_to_pool(values, samples.layout, last), span))
                    )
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


def _local(
    samples: Samples, parts: list[tuple[Array, tuple[int, int] | None]], history: int, causal: bool
) -> dict[str, Array]:
    layout, grid = samples.layout, samples.grid
    channels_first = layout.feature_axis % (len(grid) + 1) == 1
    placed = [(_on_grid(values, grid, channels_first), span) for values, span in parts]
    if sum(values.shape[-1] for values, _ in placed) > MOST_FEATURES:
        return {}
    here = np.concatenate([_with_indicators(values, span) for values, span in placed], -1)
    forms = {"current": here}
    # Whatever the model does at the edges, one of the paddings should match it.
    if layout.sequence and (steps := min(history, MOST_FEATURES // 4 // here.shape[-1])) > 1:
        forms |= {
            f"last {steps} steps": lagged(here, steps),
            f"last {steps}, 0 before": lagged(here, steps, "constant"),
        }
    axes = range(2 if layout.sequence and causal else 1, len(grid))
    reaches = [
        r for r in range(1, max(1, history // 2) + 1) if here.shape[-1] * (2 * r + 1) ** len(axes) <= MOST_FEATURES // 4
    ]
    if axes and reaches:
        paddings = {"neighbours": "edge", "neighbours, periodic": "wrap", "neighbours, 0 outside": "constant"}
        forms |= {name: neighbourhood(here, axes, reaches[-1], padding) for name, padding in paddings.items()}
    return {name: samples.features(name, values) for name, values in forms.items()}
