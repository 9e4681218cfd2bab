"""Which axis of a layer's output holds its features."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from phyip.errors import InputError
from phyip.probing.features.axis_flow import AxisFlow
from phyip.probing.features.calling import Forward, call, frozen
from phyip.probing.features.capture import Calls, hooked
from phyip.probing.features.naming import resolve
from phyip.probing.features.selectors import Selector
from phyip.training import seeded

# By the file of torch.nn that defines a type.
CHANNELS_FIRST = ("conv", "batchnorm", "instancenorm", "pooling")
FEATURES_LAST = ("rnn", "transformer", "sparse")


def _axis_of_type(kind: type) -> int | None:
    """The feature axis of one of torch's own types of module, if the type settles it."""
    family = kind.__module__.removeprefix("torch.nn.modules.") if kind.__module__.startswith("torch.") else ""
    if family in CHANNELS_FIRST or kind is nn.GroupNorm:
        return 1
    last = (nn.Linear, nn.Bilinear, nn.LayerNorm, nn.RMSNorm, nn.MultiheadAttention)
    return -1 if family in FEATURES_LAST or kind in last else None


def has_channels_first(model: nn.Module) -> bool:
    """Whether any module is a convolution, a normalisation of channels, or pooling."""
    return any(_axis_of_type(base) == 1 for kind in set(map(type, model.modules())) for base in kind.__mro__)


def feature_axes(
    model: nn.Module, inputs: Any, layers: Sequence[str], calls: Calls = -1, forward: Forward = None
) -> dict[str, int | None]:
    """Each layer's feature axis: 1 for channels first, -1 for last, and None where it cannot be told.

    Convolutions, their normalisations and pooling put it first. Linear maps, LayerNorm, recurrent layers, attention
    and embeddings put it last. Any other layer takes it from those that produced its output, through transposes and
    reshapes, so channels behind an axis of time or of stacked calls are axis 2. The answer is -1 for an output of
    two axes, a layer that never ran, and every layer of a model that has no channels-first module.
    """
    if not has_channels_first(model):
        return dict.fromkeys(layers, -1)
    flow = AxisFlow()
    seen: dict[str, list[tuple[Tensor, int | None]]] = {layer: [] for layer in layers}

    def note(selector: Selector, output: Any) -> None:
        if (tensor := selector.pick(output)) is not None:
            seen[selector.layer].append((tensor, flow.axes.get(tensor)))

    def from_start(tensor: Tensor, axis: int | None) -> int | None:
        axis = flow.axes.get(tensor) if axis is None else axis  # what read it later may have told
        if tensor.ndim <= 2 or axis == tensor.ndim - 1:
            return -1
        return axis + (calls == "stack") if axis else None

    with frozen(model), seeded(0), hooked(model, layers, note), flow:
        call(model, inputs, forward)
    axes: dict[str, int | None] = {}
    for layer, outputs in seen.items():
        if calls != "stack":
            outputs = [outputs[calls]] if calls in range(-len(outputs), len(outputs)) else []
        found = {from_start(*output) for output in outputs} or {-1}
        axes[layer] = found.pop() if len(found) == 1 else None
    return axes


def unknown_axis(layer: str) -> InputError:
    """The error for a layer whose feature axis cannot be told."""
    return InputError(
        f"The feature axis of layer {layer!r} cannot be told from the model. "
        "Set feature_axis: 1 if channels come first, as after a convolution, or -1 if they come last."
    )


def settled_axes(
    model: nn.Module, inputs: Any, layers: Sequence[str], given: int | None, forward: Forward = None
) -> dict[str, int]:
    """The axis that was `given` for every layer, or else each one's own, or else an error that asks for it."""
    found = feature_axes(model, inputs, layers, forward=forward) if given is None else dict.fromkeys(layers, given)
    axes = {layer: axis for layer, axis in found.items() if axis is not None}
    if unknown := [layer for layer in layers if layer not in axes]:
        raise unknown_axis(unknown[0])
    return axes


def axis_of_width(model: nn.Module, layer: str, shape: Sequence[int], width: int) -> int:
    """The feature axis of an output that is known to have `width` features, without running the model."""
    if len(shape) <= 2 or not has_channels_first(model):
        return -1
    module, selector = resolve(model, layer)
    if (axis := _axis_of_type(type(module))) and not (selector.steps and axis == 1):
        return axis
    fitting = [axis for axis in (1, -1) if shape[axis] == width]
    if len(fitting) > 1:
        raise unknown_axis(layer)
    return fitting[0] if fitting else -1
