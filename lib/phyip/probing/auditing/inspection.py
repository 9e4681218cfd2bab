"""What an audit learns from a single batch: which layers fit, how much memory they need, and whether they matter."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import psutil
import torch
from torch import nn

from phyip.errors import InputError, listed
from phyip.probing.data.batches import Batch
from phyip.probing.data.samples import Layout, MisfitError, Samples
from phyip.probing.features.calling import call, map_tensors, tensors_in
from phyip.probing.features.capture import Calls, editing, find_layers, recording, select
from phyip.probing.features.sources import Extract
from phyip.probing.probes.ridge import BLOCK_ROWS
from phyip.runs.training.loop import seeded


def _default_layers(model: nn.Module, prefix: str = "") -> list[str]:
    """The model's children, with containers opened."""
    containers = nn.ModuleList | nn.ModuleDict | nn.Sequential
    return [
        layer
        for name, child in model.named_children()
        for layer in (_default_layers(child, f"{prefix}{name}.") if isinstance(child, containers) else [prefix + name])
    ]


def fitting_layers(
    model: nn.Module, patterns: str | Sequence[str] | None, calls: Calls, layout: Layout, where: str, batch: Batch
) -> tuple[Samples, dict[str, int], list[str]]:
    """The first batch under the settled layout, the width of each layer that fits it, and the layers that do not.

    A layer that was named in full must fit. One that a glob matched may be passed over.
    """
    named = listed(patterns)
    layers = (_default_layers(model) or [""]) if patterns is None else find_layers(model, named)
    with recording(model, layers, calls) as outputs:
        call(model, batch.inputs)
    errors: dict[str, InputError] = {}

    def width(layer: str, samples: Samples | None) -> tuple[Samples, int] | None:
        try:
            output = select(layer, outputs[layer], calls)
            samples = samples or Samples(where, batch, layout.settled(layer, output, batch))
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
    return samples, widths, misfits


def is_causal(extract: Extract, samples: Samples) -> bool:
    """Whether the activations of the earlier times stay the same when the later inputs change."""
    layout, (rows, times) = samples.layout, samples.grid[:2]
    half = times // 2

    def scrambled(values: Any) -> Any:
        row_axis = int(layout.batch_axis == 1 and values.shape[1:2] == (rows,))
        axes = [axis for axis, size in enumerate(values.shape) if size == times and axis != row_axis]
        if not axes or values.shape[row_axis] != rows or "bool" in str(values.dtype):
            return values
        axis = axes[-1 if layout.feature_axis == 1 else 0]
        return values[(slice(None),) * axis + ([*range(half), *range(times - half)],)]

    changed = Samples(
        samples.where, replace(samples.batch, inputs=map_tensors(scrambled, samples.batch.inputs)), layout
    )
    before, after = extract(samples), extract(changed)
    return all(np.allclose(before[name][:, :half], after[name][:, :half], atol=1e-5, equal_nan=True) for name in before)


def require_memory(model: nn.Module, widths: dict[str, int], copies: int, steps: int, limit_gb: float | None) -> None:
    """Refuse an audit whose statistics would not fit, before any are allocated.

    `copies` counts the random-weights models, and `steps` the time-dependent probe's time steps.
    """
    widest = max(widths, key=lambda layer: widths[layer])
    # Each layer of each model has two scatter matrices and two waiting blocks. Solving one takes six more matrices.
    statistics = sum(16 * width * (width + BLOCK_ROWS // 2) for width in widths.values())
    weights = sum(parameter.nbytes for parameter in model.parameters() if parameter.is_cpu)
    needed = ((1 + copies) * statistics + copies * weights + (48 + 16 * steps) * widths[widest] ** 2) / 1e9
    limit = psutil.virtual_memory().available / 1e9 if limit_gb is None else limit_gb
    if needed > limit:
        raise InputError(
            f"The audit needs about {needed:.3g} GB of memory, and {limit:.3g} GB is available. Its widest layer, "
            f"{widest!r}, has {widths[widest]} features, and memory grows with the square of that. Check feature_axis, "
            "probe narrower or fewer layers, lower draws, or raise memory_gb."
        )


def affects_output(model: nn.Module, layer: str, inputs: object) -> bool:
    """Whether noise in the layer's output changes the model's. True if the model returns no tensor to compare."""
    generator = torch.Generator().manual_seed(0)

    def disturb(output: torch.Tensor) -> torch.Tensor:
        return output + (1 + output.abs()) * torch.randn(output.shape, generator=generator).to(output)

    def run() -> list[torch.Tensor]:
        with seeded(0):
            return [torch.as_tensor(tensor).nan_to_num() for _, tensor in tensors_in(call(model, inputs))]

    before = run()
    with editing(model, layer, disturb):
        after = run()
    return not before or len(before) != len(after) or not all(map(torch.equal, before, after))
