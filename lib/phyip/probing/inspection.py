"""What an audit learns from a single batch: which layers fit, how much memory they need, and whether they matter."""

from collections.abc import Sequence

import psutil
import torch
from torch import nn

from phyip.errors import InputError
from phyip.probing.batches import Batch
from phyip.probing.calling import call, tensors_in
from phyip.probing.capture import Calls, editing, find_layers, recording, select
from phyip.probing.ridge import BLOCK_ROWS
from phyip.probing.samples import Layout, MisfitError, Samples
from phyip.runs.training import seeded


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
    named = [] if patterns is None else [patterns] if isinstance(patterns, str) else list(patterns)
    layers = (_default_layers(model) or [""]) if patterns is None else find_layers(model, named)
    with recording(model, layers, calls) as outputs:
        call(model, batch.inputs)
    samples, widths, errors = None, {}, {}
    for layer in layers:
        try:
            output = select(layer, outputs[layer], calls)
            trial = samples or Samples(where, batch, layout.settled(layer, output, batch))
            widths[layer] = trial.features(layer, layout.arrange(layer, output)).shape[-1]
            samples = trial
        except InputError as error:
            if layer in named or (outputs[layer] and not isinstance(error, MisfitError)):
                raise
            errors[layer] = error
    if samples is None:
        raise next(iter(errors.values()))
    return samples, widths, list(errors)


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
        if output.is_nested:
            return 2 * output
        return output + (1 + output.abs()) * torch.randn(output.shape, generator=generator).to(output)

    def run() -> list[torch.Tensor]:
        with seeded(0):
            return [torch.as_tensor(tensor).nan_to_num() for _, tensor in tensors_in(call(model, inputs))]

    before = run()
    with editing(model, layer, disturb):
        after = run()
    return not before or len(before) != len(after) or not all(map(torch.equal, before, after))
