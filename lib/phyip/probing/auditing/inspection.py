"""What an audit learns from a single batch: which layers fit, what the model reads, and whether a layer matters."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import nn

from phyip.errors import InputError, listed
from phyip.probing.data.batches import Batch
from phyip.probing.data.layout import Layout, MisfitError
from phyip.probing.data.patches import Patched
from phyip.probing.data.samples import Samples
from phyip.probing.features.axes import feature_axes, unknown_axis
from phyip.probing.features.calling import Forward, call, is_graph, map_tensors, tensors_in
from phyip.probing.features.capture import Calls, editing, find_layers, recording, select, with_keys
from phyip.probing.features.compiled import uncompiled
from phyip.probing.features.sources import Extract, layer_features
from phyip.training import seeded


def _default_layers(model: nn.Module, prefix: str = "") -> list[str]:
    """The model's children, with containers opened."""
    containers = nn.ModuleList | nn.ModuleDict | nn.Sequential
    return [
        layer
        for name, child in uncompiled(model).named_children()
        for layer in (
            _default_layers(child, f"{prefix}{name}.") if isinstance(uncompiled(child), containers) else [prefix + name]
        )
    ]


def fitting_layers(
    model: nn.Module,
    patterns: str | Sequence[str] | None,
    calls: Calls,
    layout: Layout,
    where: str,
    batch: Batch,
    *,
    forward: Forward = None,
    find_axes: bool = False,
) -> tuple[Samples, dict[str, int], list[str]]:
    """The first batch under the settled layout, the width of each layer that fits it, and the layers that do not.

    A layer that was named in full must fit. One that a glob matched may be passed over, and so may each of a layer's
    keys. With `find_axes`, each layer's feature axis comes from the model and not from `layout`.
    """
    named = listed(patterns)
    layers = (_default_layers(model) or [""]) if patterns is None else find_layers(model, named)
    layers = with_keys(model, batch.inputs, layers, forward)
    axes = feature_axes(model, batch.inputs, layers, calls, forward) if find_axes and not layout.batch_axis else {}
    unknown = [layer for layer, axis in axes.items() if axis is None]
    if unknown and (patterns is None or len(unknown) == len(layers) or set(unknown) & set(named)):
        raise unknown_axis(next((layer for layer in unknown if layer in named), unknown[0]))
    layers = [layer for layer in layers if layer not in unknown]
    layout = replace(layout, axes=tuple((layer, axis) for layer, axis in axes.items() if axis is not None))
    with recording(model, layers, calls) as outputs:
        call(model, batch.inputs, forward)
    errors: dict[str, InputError] = {}
    laid_out: dict[Layout, Samples] = {}

    def width(layer: str, samples: Samples | None) -> tuple[Samples, int] | None:
        try:
            output = select(layer, outputs[layer], calls)
            if samples is None:
                settled = layout.settled(layer, output, batch)
                samples = laid_out[settled] = laid_out.get(settled) or Samples(where, batch, settled)
            return samples, samples.features(layer, layout.arrange(layer, output)).shape[-1]
        except InputError as error:
            if outputs[layer] and not isinstance(error, MisfitError):
                raise
            errors.setdefault(layer, error)
            return None

    # A layer can fit by a coincidence of sizes, so the layout is the one that suits the most layers.
    proposed = {fit[0].layout: fit[0] for layer in layers if (fit := width(layer, None))}.values()
    options = [(samples, {layer: fit[1] for layer in layers if (fit := width(layer, samples))}) for samples in proposed]
    if not options:
        raise next(errors[layer] for layer in [*named, *layers] if layer in errors)
    samples, widths = max(options, key=lambda option: (len(option[1]), option[0].layout.positions))
    misfits = [layer for layer in layers if layer not in widths]
    for layer in misfits:
        if layer in named:
            raise errors[layer]
    if samples.layout.level:
        rows = {layer: len(layout.arrange(layer, select(layer, outputs[layer], calls))) for layer in widths}
        levels = tuple((layer, samples.placement.level_of(layer, count)) for layer, count in rows.items())
        unread = _unread(layer_features(model, list(widths), calls, forward), samples)
        samples = Samples(where, batch, replace(samples.layout, levels=levels, unread=unread))
    return samples, widths, misfits + unknown


def _unread(extract: Extract, samples: Samples) -> tuple[str, ...]:
    """A graph object carries labels beside the inputs. They are the entries on which no activation depends."""
    graphs, found = samples.batch.inputs, []
    if not is_graph(graphs):
        return ()
    before = extract(samples)
    for key in [key for key in list(graphs.keys()) if f"[{key!r}]" in samples.inputs]:
        changed, values = copy.copy(graphs), torch.as_tensor(graphs[key])
        changed[key] = 1.5 * values + torch.rand_like(values) if values.is_floating_point() else values.roll(1, 0)
        after = extract(Samples(samples.where, replace(samples.batch, inputs=changed), samples.layout))
        if all(_alike(before[name], after[name]) for name in before):
            found.append(f"[{key!r}]")
    return tuple(found)


def _alike(before: torch.Tensor, after: torch.Tensor) -> bool:
    """Equal up to rounding, in any units."""
    size = float(before.nan_to_num().abs().max()) if before.numel() else 0.0
    return before.shape == after.shape and torch.allclose(before, after, atol=1e-5 * size, equal_nan=True)


def is_causal(extract: Extract, samples: Samples) -> bool:
    """Whether the activations of the earlier times stay the same when the later inputs change."""
    layout, (rows, times) = samples.layout, samples.grid[:2]
    half = cut = times // 2
    if isinstance(samples.batch, Patched):
        patches = samples.batch.patches
        times, cut = patches.steps, max(0, half * patches.size - patches.missing)

    def scrambled(values: Any) -> Any:
        row_axis = int(layout.batch_axis == 1 and values.shape[1:2] == (rows,))
        axes = [axis for axis, size in enumerate(values.shape) if size == times and axis != row_axis]
        if not axes or values.shape[row_axis] != rows or "bool" in str(values.dtype):
            return values
        axis = axes[-1 if layout.feature_axis == 1 else 0]
        return values[(slice(None),) * axis + ([*range(cut), *range(times - cut)],)]

    changed = Samples(
        samples.where, replace(samples.batch, inputs=map_tensors(scrambled, samples.batch.inputs)), layout
    )
    before, after = extract(samples), extract(changed)
    return all(_alike(before[name][:, :half], after[name][:, :half]) for name in before)


def affects_output(model: nn.Module, layer: str, inputs: object, forward: Forward = None) -> bool:
    """Whether noise in the layer's output changes the model's. True if the model returns no tensor to compare."""
    generator = torch.Generator().manual_seed(0)

    def disturb(output: torch.Tensor) -> torch.Tensor:
        return output + (1 + output.abs()) * torch.randn(output.shape, generator=generator).to(output)

    def run() -> list[torch.Tensor]:
        with seeded(0):
            return [torch.as_tensor(tensor).nan_to_num() for _, tensor in tensors_in(call(model, inputs, forward))]

    before = run()
    with editing(model, layer, disturb):
        after = run()
    return not before or len(before) != len(after) or not all(map(torch.equal, before, after))
