"""Activations of any module, by name."""

import difflib
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from numbers import Integral
from typing import Any, Literal

import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from phyip.errors import InputError, listed
from phyip.probing.features.calling import call, frozen, map_tensors, tensors_in

Calls = int | Literal["stack"]


def find_layers(model: nn.Module, patterns: str | Sequence[str]) -> list[str]:
    """The modules that match, in the model's order. `*` stops at a dot, and `**` does not."""
    names = [name for name, _ in model.named_modules(remove_duplicate=False)]
    found: set[str] = set()
    for pattern in listed(patterns):
        if not isinstance(pattern, str):
            raise InputError(f"Name each layer by a string such as 'blocks.0', not {pattern!r}.")
        regex = re.escape(pattern).replace(r"\*\*", ".+").replace(r"\*", "[^.]*").replace(r"\?", "[^.]")
        # The model itself is named "", and no glob means that.
        matches = [name for name in names if re.fullmatch(regex, name) and (name or not pattern)]
        if not matches:
            nearest = difflib.get_close_matches(pattern, names[1:], n=3, cutoff=0)
            raise InputError(
                f"The model has no layer {pattern!r}. The nearest are: {', '.join(map(repr, nearest or ['']))}. "
                "phyip.list_layers(model, inputs) lists them all with their shapes."
            )
        found.update(matches)
    if not found:
        raise InputError("Name at least one layer. phyip.list_layers(model, inputs) lists them with their shapes.")
    return [name for name in names if name in found]


def main_tensor(output: Any) -> Tensor | None:
    """A module's output, or the first tensor in it, which for an LSTM or attention is the sequence."""
    return next((tensor for _, tensor in tensors_in(output) if isinstance(tensor, Tensor)), None)


def shared_modules(model: nn.Module, layers: Sequence[str], calls: Calls) -> list[str]:
    """A warning for each layer that is one module under several names, unless a call was picked."""
    modules = list(model.named_modules(remove_duplicate=False))
    aliases = {layer: [name for name, m in modules if m is model.get_submodule(layer)] for layer in layers}
    return [
        f"Layers {', '.join(map(repr, names))} are one module, so {layer!r} gives its last call. Set calls."
        for layer, names in aliases.items()
        if len(names) > 1 and calls == -1
    ]


@contextmanager
def recording(model: nn.Module, layers: Sequence[str], calls: Calls = -1) -> Iterator[dict[str, list[Tensor]]]:
    """Inside the block, each layer's outputs are gathered. With `calls=-1` only the latest is kept."""
    if not (calls == "stack" or isinstance(calls, Integral)):
        raise InputError(f'calls must be "stack" or the number of a call, such as 0 or -1, not {calls!r}.')
    outputs: dict[str, list[Tensor]] = {layer: [] for layer in layers}

    def hook(layer: str) -> Callable[..., None]:
        def keep(module: nn.Module, arguments: Any, output: Any) -> None:
            if (tensor := main_tensor(output)) is not None:
                if calls == -1:
                    outputs[layer].clear()
                # A copy, because an in-place activation may come next.
                outputs[layer].append(tensor.clone())

        return keep

    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(model.get_submodule(layer).register_forward_hook(hook(layer)))
        yield outputs


def select(layer: str, outputs: list[Tensor], calls: Calls) -> Tensor:
    """One call's output, or all of them along a new axis 1."""
    if not outputs:
        raise InputError(
            f"Layer {layer!r} was never called in the forward pass, or returned no tensor. If it is a container, "
            f"name its children, as in '{layer}.*'. phyip.list_layers(model, inputs) shows which layers run."
        )
    if calls == "stack":
        if len(shapes := {tuple(output.shape) for output in outputs}) > 1:
            raise InputError(f"Layer {layer!r} returns shapes {sorted(shapes)}, which do not stack. Pick one call.")
        return torch.stack(outputs, 1)
    if not -len(outputs) <= calls < len(outputs):
        raise InputError(f"Layer {layer!r} is called {len(outputs)} times, so it has no call {calls}. Count from 0.")
    return outputs[calls]


def activations(model: nn.Module, inputs: Any, layers: Sequence[str], calls: Calls = -1) -> dict[str, Tensor]:
    """One forward pass in the model's present mode, with gradients if they are on."""
    with recording(model, layers, calls) as outputs:
        call(model, inputs)
    return {layer: select(layer, outputs[layer], calls) for layer in layers}


def capture(model: nn.Module, inputs: Any, layers: str | Sequence[str], *, calls: Calls = -1) -> dict[str, Tensor]:
    """The outputs of `layers` in one forward pass, made in evaluation mode.

    The model's weights, buffers, gradients, modes and hooks are left as they were, even after an exception.

    Args:
        model: Any module.
        inputs: A tensor or array, a tuple of arguments, or a dict of named ones.
        layers: Module names or globs. `"blocks.*"` means the children of `blocks`, and
            `"blocks.**"` everything beneath it.
        calls: For a layer that runs several times, which call to take. `"stack"` puts them all
            along a new axis 1.

    Returns:
        A tensor for each layer. From a tuple or a dict, it is the first tensor.
    """
    with frozen(model):
        names = find_layers(model, layers)
        for caution in shared_modules(model, names, calls):
            warnings.warn(caution, stacklevel=2)
        return {name: output.detach() for name, output in activations(model, inputs, names, calls).items()}


@contextmanager
def editing(model: nn.Module, layer: str, change: Callable[[Tensor], Tensor]) -> Iterator[None]:
    """Inside the block, what follows `layer` sees `change(output)`. Of several outputs, the first is changed."""

    def hook(module: nn.Module, arguments: Any, output: Any) -> Any:
        first = next(tensors_in(output))[1]
        packed = output if isinstance(output, PackedSequence) else output[0] if isinstance(output, tuple) else None
        first = packed.data if isinstance(packed, PackedSequence) else first
        if isinstance(output, dict):  # edited in place, to keep a subclass and its attributes
            for key, item in output.items():
                output[key] = change(item) if item is first else item
            return output
        return map_tensors(lambda tensor: change(tensor) if tensor is first else tensor, output)

    with model.get_submodule(layer).register_forward_hook(hook):
        yield


def list_layers(model: nn.Module, inputs: Any) -> pd.DataFrame:
    """A table of every module: its name, its type, how often it runs on `inputs`, and its last output's shape."""
    shapes: dict[str, list[tuple[int, ...] | None]] = {}
    with frozen(model), ExitStack() as hooks:
        modules = dict(model.named_modules(remove_duplicate=False))
        for name, module in modules.items():

            def note(module: nn.Module, arguments: Any, output: Any, name: str = name) -> None:
                tensor = main_tensor(output)
                shapes.setdefault(name, []).append(None if tensor is None else tuple(tensor.shape))

            hooks.enter_context(module.register_forward_hook(note))
        call(model, inputs)
    rows = [
        (name, type(module).__name__, len(shapes.get(name, [])), shapes.get(name, [None])[-1])
        for name, module in modules.items()
        if name
    ]
    return pd.DataFrame(rows, columns=["layer", "type", "calls", "shape"])
