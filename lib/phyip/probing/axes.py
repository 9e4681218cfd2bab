"""Which axis of a layer's output holds its features.

Sizes alone cannot tell, since a sequence may be as long as it is wide. So `AxisFlow` traces one forward pass, and
follows the feature axis from each convolution or linear map through the operations after it.
"""

import re
from collections.abc import Callable, Sequence
from math import prod
from typing import Any

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from phyip.errors import InputError, listed
from phyip.probing.calling import Forward, call, frozen
from phyip.probing.capturing import Calls, Selector, hooked, leaves, resolve
from phyip.training import seeded

# Types of module, by the file of torch.nn that defines them.
CHANNELS_FIRST_FILES = ("conv", "batchnorm", "instancenorm", "pooling")
FEATURES_LAST_FILES = ("rnn", "transformer", "sparse")

# The functions that torch's modules call.
CHANNELS_FIRST = re.compile(r"conv(_transpose)?\dd|(batch|group|instance)_norm|\w+_(un)?pool\dd(_with_indices)?")
FEATURES_LAST = re.compile(
    r"(bi)?linear|(layer|rms)_norm|embedding(_bag)?|(gru|lstm|rnn_tanh|rnn_relu)(_cell)?|_pad_packed_sequence"
    r"|multi_head_attention_forward|scaled_dot_product_attention|addmm"
)
VIEWS = {"permute", "transpose", "swapaxes", "swapdims", "movedim", "moveaxis", "t", "T", "mT", "select", "unbind"}
RESHAPES = {"view", "view_as", "reshape", "reshape_as", "flatten", "unflatten", "squeeze", "unsqueeze"}
REDUCTIONS = {"sum", "mean", "max", "min", "amax", "amin", "std", "var", "median", "prod", "logsumexp"}
SUMS = {"add", "__add__", "__iadd__"}
# These take only a type, a device or a shape from their other arguments.
FIRST_ONLY = {"to", "type_as", "expand_as", "view_as", "reshape_as", "__getitem__"}
UNRELATED = re.compile(r"new_\w+|tensordot|rot90|as_strided|unfold|fold")


def _axis_of_type(kind: type) -> int | None:
    """The feature axis of one of torch's own types of module, if the type settles it."""
    family = kind.__module__.removeprefix("torch.nn.modules.") if kind.__module__.startswith("torch.") else ""
    if family in CHANNELS_FIRST_FILES or kind is nn.GroupNorm:
        return 1
    last = (nn.Linear, nn.Bilinear, nn.LayerNorm, nn.RMSNorm, nn.MultiheadAttention)
    return -1 if family in FEATURES_LAST_FILES or kind in last else None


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

    def reported_axis(tensor: Tensor, axis: int | None) -> int | None:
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
        found = {reported_axis(*output) for output in outputs} or {-1}
        axes[layer] = found.pop() if len(found) == 1 else None
    return axes


def unknown_axis(layer: str) -> InputError:
    """The error for a layer whose feature axis cannot be told."""
    return InputError(
        f"The feature axis of layer {layer!r} cannot be told from the model. "
        "Set feature_axis: 1 if channels come first, as after a convolution, or -1 if they come last."
    )


def settled_axes(
    model: nn.Module, inputs: Any, layers: Sequence[str], given: int | None, forward: Forward = None, calls: Calls = -1
) -> dict[str, int]:
    """The axis that was `given` for every layer, or else each one's own, or else an error that asks for it."""
    found = feature_axes(model, inputs, layers, calls, forward) if given is None else dict.fromkeys(layers, given)
    axes = {layer: axis for layer, axis in found.items() if axis is not None}
    if unknown := [layer for layer in layers if layer not in axes]:
        raise unknown_axis(unknown[0])
    return axes


def axis_of_width(model: nn.Module, layer: str, shape: Sequence[int], width: int) -> int:
    """The feature axis of an output that is known to have `width` features, without running the model."""
    if len(shape) <= 2 or not has_channels_first(model):
        return -1
    module, selector = resolve(model, layer)
    axis = _axis_of_type(type(module))
    if axis and not (selector.steps and axis == 1):
        return axis
    fitting = [axis for axis in (1, -1) if shape[axis] == width]
    if len(fitting) > 1:
        raise unknown_axis(layer)
    return fitting[0] if fitting else -1


class AxisFlow(TorchFunctionMode):
    """While it is entered, `axes` gives each tensor's feature axis from 0, or None where two operands disagreed."""

    def __init__(self) -> None:
        super().__init__()
        self.axes = WeakIdKeyDictionary()

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        name = _name(func)
        outputs = [x for _, x in leaves(args[0] if name == "__setitem__" else result) if isinstance(x, Tensor)]
        operands = [x for _, x in leaves((args, kwargs)) if isinstance(x, Tensor)] if outputs else []
        # A LayerNorm over several axes does not single one out.
        wide = name in ("layer_norm", "rms_norm") and len(args) > 1 and len(args[1]) > 1
        if operands and not wide and (CHANNELS_FIRST.fullmatch(name) or FEATURES_LAST.fullmatch(name)):
            # What such a function reads has its features there too, unless that is known to be otherwise.
            read = operands[:1] if self.axes.get(operands[0]) is None and operands[0].is_floating_point() else []
            for tensor in (*outputs, *read):
                self.axes[tensor] = 1 if CHANNELS_FIRST.fullmatch(name) and tensor.ndim > 1 else tensor.ndim - 1
        elif not UNRELATED.fullmatch(name):
            for output in outputs:
                self._inherit(name, args, kwargs or {}, operands[:1] if name in FIRST_ONLY else operands, output)
        return result

    def _inherit(self, name: str, args: Any, kwargs: dict[str, Any], operands: list[Tensor], output: Tensor) -> None:
        """Give `output` the feature axis on which its operands agree."""
        found: set[int | None] = set()
        for place, operand in enumerate(operands):
            if operand not in self.axes:
                continue
            if (axis := self.axes[operand]) is None:
                found.add(None)
            elif name == "einsum":
                found.update(_through_einsum(args[0], place, operand.ndim, axis, output.ndim))
            elif name in ("matmul", "__matmul__", "bmm", "mm"):
                # Features that are summed against a weight are replaced where they stood.
                summed = axis == operand.ndim - 1 - place
                if output.ndim >= operand.ndim and not (summed and operands[1 - place] in self.axes):
                    found.add(axis + output.ndim - operand.ndim)
            else:
                found.update(_moved(name, args, kwargs, operand, axis, output))
        if found:
            self.axes[output] = found.pop() if len(found) == 1 else None
        if name in SUMS and (axis := self.axes.get(output)) is not None:
            # A branch that could not be followed has its features where the residual stream has.
            for operand in operands:
                if operand.shape == output.shape and operand not in self.axes:
                    self.axes[operand] = axis


def _name(func: Any) -> str:
    """A function's or property's name, the same whether it works in place or not."""
    name = getattr(func, "__name__", "")
    if name == "__get__":
        return getattr(func.__self__, "__name__", "")
    return name if name.endswith("__") else name.removesuffix("_")


def _moved(name: str, args: Any, kwargs: dict[str, Any], source: Tensor, axis: int, output: Tensor) -> list[int]:
    """Where `axis` of `source` is in `output`: one axis, or none if it is gone or cannot be followed."""
    if axis < 0:
        return []
    width = source.shape[axis]
    gained = output.ndim - source.ndim
    alike = [a for a, size in enumerate(output.shape) if size == width]
    dim = kwargs.get("dim", kwargs.get("axis", args[1] if len(args) > 1 else None))
    if name in RESHAPES:
        return [a for a in alike if prod(output.shape[:a]) == prod(source.shape[:axis])][-1:]
    if name in VIEWS:
        return [a for a in alike if output.stride(a) == source.stride(axis)][-1:]
    if name == "__getitem__" and (index := _basic(dim, source.ndim)) is not None:
        place = [at for at, part in enumerate(index) if part is not None][axis]
        return [] if isinstance(index[place], int) else [sum(not isinstance(part, int) for part in index[:place])]
    if name == "stack":
        return [axis + (axis >= (dim or 0) % output.ndim)]
    if name in REDUCTIONS and gained < 0:
        gone = [d % source.ndim for d in listed(dim)]
        return [] if axis in gone or not output.ndim else [axis - sum(d < axis for d in gone)]
    if gained == 0:
        return [axis]
    if name in ("view_as_real", "view_as_complex"):
        return [axis] if axis < output.ndim else []
    if gained > 0 and all(size in (1, to) for size, to in zip(source.shape, output.shape[gained:], strict=True)):
        return [axis + gained]  # broadcast
    return alike if len(alike) == 1 and list(source.shape).count(width) == 1 else []


def _basic(index: Any, ndim: int) -> list[Any] | None:
    """An index of integers, slices and None, with an entry for every axis. None for any other."""
    parts = list(index) if isinstance(index, tuple) else [index]
    if not all(part is None or part is ... or isinstance(part, int | slice) for part in parts):
        return None
    rest = [slice(None)] * (ndim - sum(isinstance(part, int | slice) for part in parts))
    at = parts.index(...) if ... in parts else len(parts)
    return parts[:at] + rest + parts[at + 1 :]


def _through_einsum(equation: Any, place: int, ndim: int, axis: int, output_ndim: int) -> list[int]:
    """Where `axis` of operand number `place` is in the output of an einsum. Empty if it cannot be followed."""
    if not isinstance(equation, str) or "->" not in equation:
        return []

    def letters(term: str, count: int) -> str:
        return term.replace("...", "9876543210"[10 - (count - len(term) + 3) :])

    left, right = equation.replace(" ", "").split("->")
    source = letters(left.split(",")[place], ndim)
    output = letters(right, output_ndim)
    kept = [source[axis]] if source[axis] in output else [letter for letter in output if letter not in source]
    return [output.index(kept[0])] if len(kept) == 1 else []
