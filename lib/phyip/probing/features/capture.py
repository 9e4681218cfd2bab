"""Activations of any module, by name."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from numbers import Integral
from typing import Any, Literal

import pandas as pd
import torch
from torch import Tensor, nn

from phyip.errors import InputError
from phyip.probing.features.calling import Forward, call, frozen
from phyip.probing.features.compiled import eagerly
from phyip.probing.features.naming import find_layers as find_layers
from phyip.probing.features.naming import module_of as module_of
from phyip.probing.features.naming import named_layers, resolve
from phyip.probing.features.selectors import Selector, has_several_keys, leaves, padded, written
from phyip.training import seeded

Calls = int | Literal["stack"]


def main_tensor(output: Any) -> Tensor | None:
    """A module's output, or the first tensor in it, which for an LSTM or attention is the sequence."""
    return Selector("").pick(output)


def shared_modules(model: nn.Module, layers: Sequence[str], calls: Calls) -> list[str]:
    """A warning for each layer that is one module under several names, unless a call was picked."""
    modules, chosen = named_layers(model), {layer: module_of(model, layer) for layer in layers}
    aliases = {layer: [name for name, module in modules.items() if module is chosen[layer]] for layer in layers}
    return [
        f"Layers {', '.join(map(repr, names))} are one module, so {layer!r} gives its last call. Set calls."
        for layer, names in aliases.items()
        if len(names) > 1 and calls == -1
    ]


@contextmanager
def hooked(model: nn.Module, layers: Sequence[str], hook: Callable[[Selector, Any], Any]) -> Iterator[None]:
    """Inside the block, `hook(selector, output)` follows each call of each layer. What it returns is the new output."""
    with eagerly(), ExitStack() as hooks:
        for layer in dict.fromkeys(layers):
            module, selector = resolve(model, layer)
            after = partial(lambda selector, module, arguments, output: hook(selector, output), selector)
            hooks.enter_context(module.register_forward_hook(after))
        yield


@contextmanager
def warning_of_keys(model: nn.Module, layers: Sequence[str]) -> Iterator[None]:
    """After the block, warn of each layer that gave the first of several named tensors because none was chosen."""
    unchosen: dict[str, list[str]] = {}

    def note(selector: Selector, output: Any) -> None:
        if not selector.steps and has_several_keys(output):
            unchosen[selector.layer] = [selector.layer + written(path) for path, _ in leaves(output)]

    with hooked(model, layers, note):
        yield
    for layer, names in unchosen.items():
        choices = ", ".join(map(repr, names))
        warnings.warn(
            f"Layer {layer!r} returns several tensors, and the first is taken. Name one: {choices}.", stacklevel=4
        )


@contextmanager
def recording(model: nn.Module, layers: Sequence[str], calls: Calls = -1) -> Iterator[dict[str, list[Tensor]]]:
    """Inside the block, each layer's outputs are gathered. With `calls=-1` only the latest is kept."""
    if not (calls == "stack" or isinstance(calls, Integral)):
        raise InputError(f'calls must be "stack" or the number of a call, such as 0 or -1, not {calls!r}.')
    outputs: dict[str, list[Tensor]] = {layer: [] for layer in layers}

    def keep(selector: Selector, output: Any) -> None:
        if (tensor := selector.pick(output)) is not None:
            if calls == -1:
                outputs[selector.layer].clear()
            # A copy, because an in-place activation may come next. It is an ordinary tensor even in inference mode.
            with torch.inference_mode(False) if torch.is_inference_mode_enabled() else ExitStack():
                outputs[selector.layer].append(tensor.clone())

    with hooked(model, layers, keep):
        yield outputs


def select(layer: str, outputs: list[Tensor], calls: Calls) -> Tensor:
    """One call's output, or all of them along a new axis 1."""
    if not outputs:
        raise InputError(
            f"Layer {layer!r} was never called in the forward pass, or returned no tensor. If it is a container, "
            f"name its children, as in '{layer.partition('[')[0]}.*'. "
            "phyip.list_layers(model, inputs) shows which layers run."
        )
    if calls == "stack":
        if len(shapes := {tuple(output.shape) for output in outputs}) > 1:
            raise InputError(f"Layer {layer!r} returns shapes {sorted(shapes)}, which do not stack. Pick one call.")
        return torch.stack(outputs, 1)
    if not -len(outputs) <= calls < len(outputs):
        raise InputError(f"Layer {layer!r} is called {len(outputs)} times, so it has no call {calls}. Count from 0.")
    return outputs[calls]


def activations(
    model: nn.Module, inputs: Any, layers: Sequence[str], calls: Calls = -1, forward: Forward = None
) -> dict[str, Tensor]:
    """One forward pass in the model's present mode, with gradients if they are on."""
    with recording(model, layers, calls) as outputs:
        call(model, inputs, forward)
    return {layer: select(layer, outputs[layer], calls) for layer in layers}


def with_keys(model: nn.Module, inputs: Any, layers: Sequence[str], forward: Forward = None) -> list[str]:
    """`layers`, with one name for each floating tensor of those that return several by name and choose none."""
    names: dict[str, list[str]] = {}

    def note(selector: Selector, output: Any) -> None:
        if not selector.steps and has_several_keys(output):
            tensors = {selector.layer + written(path): leaf.data for path, leaf in leaves(output)}
            names[selector.layer] = [name for name, x in tensors.items() if x.is_floating_point() or x.is_complex()]

    with frozen(model), seeded(0), hooked(model, layers, note):
        call(model, inputs, forward)
    return list(dict.fromkeys(name for layer in layers for name in names.get(layer) or [layer]))


def capture(
    model: nn.Module, inputs: Any, layers: str | Sequence[str], *, calls: Calls = -1, forward: Forward = None
) -> dict[str, Tensor]:
    """The outputs of `layers` in one forward pass, made in evaluation mode.

    The model's weights, buffers, gradients, modes and hooks are left as they were, even after an exception.

    Args:
        model: Any module, compiled or not.
        inputs: A tensor, array, table, dataclass or graph, a tuple of arguments, or a dict of named ones.
        layers: Module names or globs. `"blocks.*"` means the children of `blocks`, and
            `"blocks.**"` everything beneath it. Either may end in a key, an item or a token,
            as in `"blocks.*[hidden]"`, `"gru[1]"` and `"encoder[:, 0]"`.
        calls: For a layer that runs several times, which call to take. `"stack"` puts them all
            along a new axis 1.
        forward: How to run the model, if not by calling it: a method such as `model.predict`, its
            name, a `functools.partial` of it, or a function `(model, inputs)`.

    Returns:
        A tensor for each layer. Where a name picks none of several, it is the first.
    """
    with frozen(model):
        names = find_layers(model, layers)
        for caution in shared_modules(model, names, calls):
            warnings.warn(caution, stacklevel=2)
        with warning_of_keys(model, names):
            return {name: output.detach() for name, output in activations(model, inputs, names, calls, forward).items()}


@contextmanager
def editing(model: nn.Module, layer: str, change: Callable[[Tensor], Tensor]) -> Iterator[None]:
    """Inside the `with` block, what follows `layer` sees `change(output)`, at every call.

    Args:
        model: Any module. No weight is changed, and compiled code runs uncompiled until the block ends.
        layer: A name or glob, as for `capture`. With a key or a token, only that part is changed.
        change: From the tensor that `capture` would give, to the one that takes its place.
    """
    with editing_each(model, dict.fromkeys(find_layers(model, layer), change)):
        yield


@contextmanager
def editing_each(model: nn.Module, changes: Mapping[str, Callable[[Tensor], Tensor]]) -> Iterator[None]:
    """`editing`, with a change for each full name. A module that has several names is edited once."""
    parts = {layer: resolve(model, layer) for layer in changes}
    layers = list({(id(module), repr(selector.steps)): layer for layer, (module, selector) in parts.items()}.values())
    edited: set[str] = set()

    def edit(selector: Selector, output: Any) -> Any:
        edited.add(selector.layer)
        return selector.edit(output, changes[selector.layer])

    with warning_of_keys(model, layers), hooked(model, layers, edit):
        yield
    if not edited:
        warnings.warn(
            f"Layer {layers[0]!r} was never called, so nothing was edited. phyip.list_layers shows which layers run.",
            stacklevel=5,
        )


def list_layers(model: nn.Module, inputs: Any, *, forward: Forward = None) -> pd.DataFrame:
    """A table of every module: its name, its type, how often it runs on `inputs`, and its last output's shape.

    A module that returns several tensors is followed by a row for each, under the name that picks it.
    `forward` is as for `capture`.
    """
    modules = {name: module for name, module in named_layers(model).items() if name}
    shapes: dict[str, list[dict[str, tuple[int, ...]]]] = {name: [] for name in modules}

    def note(selector: Selector, output: Any) -> None:
        shapes[selector.layer].append({written(path): tuple(padded(leaf).shape) for path, leaf in leaves(output)})

    with frozen(model), hooked(model, list(modules), note):
        call(model, inputs, forward)
    rows = []
    for name, module in modules.items():
        last = shapes[name][-1] if shapes[name] else {}
        parts = {"": next(iter(last.values()), None), **(last if len(last) > 1 else {})}
        rows += [(name + key, type(module).__name__, len(shapes[name]), shape) for key, shape in parts.items()]
    return pd.DataFrame(rows, columns=["layer", "type", "calls", "shape"])
