"""Reading and editing the activations of any module, by name.

A layer's name is a module's name or a glob, followed by selectors that pick a part of its output, as in
`blocks.*[hidden][:, 0]`. Selectors are parsed, and never evaluated as Python.
"""

import difflib
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, Literal

import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence

from phyip.errors import InputError, listed
from phyip.probing.calling import (
    Forward,
    call,
    eagerly,
    frozen,
    is_scripted,
    items_of,
    on_retry,
    plain_name,
    require_module,
    uncompiled,
    with_items,
)

Calls = int | Literal["stack"]

Step = str | int | tuple[Any, ...]  # a key, a position, or an index into a tensor
Path = tuple[Any, ...]  # the keys that lead to one tensor

BRACKETS = re.compile(r"""\[\s*(?:'([^']*)'|"([^"]*)"|([^\[\]'"]+?))\s*\]""")
INTEGER = re.compile(r"-?\d+")
SLICE = re.compile(r"(-?\d+)?:(-?\d+)?(?::([1-9]\d*)?)?")


@contextmanager
def hooked(model: nn.Module, layers: Sequence[str], hook: Callable[["Selector", Any], Any]) -> Iterator[None]:
    """Inside the block, `hook(selector, output)` follows each call of each layer. What it returns is the new output."""

    def after(selector: Selector, module: nn.Module, arguments: Any, output: Any) -> Any:
        return hook(selector, output)

    with eagerly(), ExitStack() as hooks:
        for layer in dict.fromkeys(layers):
            module, selector = resolve(model, layer)
            hooks.enter_context(module.register_forward_hook(partial(after, selector)))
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
def recording(
    model: nn.Module, layers: Sequence[str], calls: Calls | None = -1, then: Callable[[str], None] = lambda layer: None
) -> Iterator[dict[str, list[Tensor]]]:
    """Inside the block, each layer's outputs are gathered, and `then` is told. `calls=-1` keeps only the latest."""
    if not (calls in ("stack", None) or isinstance(calls, Integral)):
        raise InputError(f'calls must be "stack" or the number of a call, such as 0 or -1, not {calls!r}.')
    outputs: dict[str, list[Tensor]] = {layer: [] for layer in layers}

    def keep(selector: Selector, output: Any) -> None:
        if (tensor := selector.pick(output)) is not None:
            if calls == -1:
                outputs[selector.layer].clear()
            # A copy, because an in-place activation may come next. It is an ordinary tensor even in inference mode.
            with torch.inference_mode(False) if torch.is_inference_mode_enabled() else nullcontext():
                outputs[selector.layer].append(tensor.clone())
            then(selector.layer)

    with on_retry(*(found.clear for found in outputs.values())), hooked(model, layers, keep):
        yield outputs


def select(layer: str, outputs: list[Tensor], calls: Calls | None) -> Tensor:
    """One call's output, or all of them along a new axis 1. With None, all calls must give the same."""
    if not outputs:
        raise InputError(
            f"Layer {layer!r} was never called in the forward pass, or returned no tensor. If it is a container, "
            f"name its children, as in '{layer.partition('[')[0]}.*'. "
            "phyip.list_layers(model, inputs) shows which layers run."
        )
    if calls is None:
        if not all(output is outputs[0] or torch.equal(output, outputs[0]) for output in outputs):
            raise InputError(
                f"Layer {layer!r} runs {len(outputs)} times in one forward pass. Choose with calls=0 for the first, "
                "calls=-1 for the last, or calls='stack' for all of them along axis 1."
            )
        return outputs[0]
    if calls == "stack":
        if len(shapes := {tuple(output.shape) for output in outputs}) > 1:
            raise InputError(f"Layer {layer!r} returns shapes {sorted(shapes)}, which do not stack. Pick one call.")
        return torch.stack(outputs, 1)
    if not -len(outputs) <= calls < len(outputs):
        raise InputError(f"Layer {layer!r} is called {len(outputs)} times, so it has no call {calls}. Count from 0.")
    return outputs[calls]


def activations(
    model: nn.Module, inputs: Any, layers: Sequence[str], calls: Calls | None = -1, forward: Forward = None
) -> dict[str, Tensor]:
    """One forward pass in the model's present mode, with gradients if they are on."""
    with recording(model, layers, calls) as outputs:
        call(model, inputs, forward)
    return {layer: select(layer, outputs[layer], calls) for layer in layers}


@contextmanager
def noting_keys(model: nn.Module, layers: Sequence[str]) -> Iterator[list[str]]:
    """Gives a copy of `layers`. After the block, one that returned several named tensors has a name for each."""
    names: dict[str, list[str]] = {}
    found = list(layers)

    def note(selector: Selector, output: Any) -> None:
        if not selector.steps and has_several_keys(output):
            tensors = {selector.layer + written(path): leaf.data for path, leaf in leaves(output)}
            names[selector.layer] = [name for name, x in tensors.items() if x.is_floating_point() or x.is_complex()]

    with hooked(model, layers, note):
        yield found
    found[:] = dict.fromkeys(name for layer in layers for name in names.get(layer) or [layer])


def capture(
    model: nn.Module, inputs: Any, layers: str | Sequence[str], *, calls: Calls | None = None, forward: Forward = None
) -> dict[str, Tensor]:
    """The outputs of `layers` in one forward pass, made in evaluation mode.

    The model's weights, buffers, gradients, modes and hooks are left as they were, even after an exception.

    Args:
        model: Any module, compiled or not.
        inputs: A tensor, array, table, dataclass or graph, a tuple of arguments, or a dict of named ones.
        layers: Module names or globs. `"blocks.*"` means the children of `blocks`, and
            `"blocks.**"` everything beneath it. Either may end in a key, an item or a token,
            as in `"blocks.*[hidden]"`, `"gru[1]"` and `"encoder[:, 0]"`.
        calls: Which call to take, which must be said if a layer runs several times. `"stack"` puts
            them all along a new axis 1.
        forward: How to run the model, if not by calling it: a method such as `model.predict`, its
            name, a `functools.partial` of it, or a function `(model, inputs)`.

    Returns:
        A tensor for each layer. Where a name picks none of several, it is the first.
    """
    with frozen(model):
        names = find_layers(model, layers)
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
    distinct = {}
    for layer in changes:
        module, selector = resolve(model, layer)
        distinct[id(module), repr(selector.steps)] = layer
    layers = list(distinct.values())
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

    with frozen(model), on_retry(*(found.clear for found in shapes.values())), hooked(model, list(modules), note):
        call(model, inputs, forward)
    rows = []
    for name, module in modules.items():
        last = shapes[name][-1] if shapes[name] else {}
        parts = {"": next(iter(last.values()), None), **(last if len(last) > 1 else {})}
        rows += [(name + key, type(module).__name__, len(shapes[name]), shape) for key, shape in parts.items()]
    return pd.DataFrame(rows, columns=["layer", "type", "calls", "shape"])


def named_layers(model: nn.Module) -> dict[str, nn.Module]:
    """Every module that can be hooked, under each of its names, as if nothing were compiled. The model is named ""."""
    require_module(model)
    modules = model.named_modules(remove_duplicate=False)
    return {plain_name(name): uncompiled(module) for name, module in modules if not is_scripted(module)}


def _splits(layer: str) -> Iterator[tuple[str, str]]:
    """Each way to cut a name from its selectors, longest name first, since a ModuleDict's keys may hold brackets."""
    for cut in [len(layer), *(index for index in reversed(range(len(layer))) if layer[index] == "[")]:
        yield layer[:cut], layer[cut:]


def _unknown(model: nn.Module, layer: str) -> InputError:
    name = layer.partition("[")[0]
    if is_scripted(dict(model.named_modules()).get(name)):
        return InputError(f"Layer {name!r} is TorchScript, which cannot be hooked. Name a layer around it or after it.")
    nearest = difflib.get_close_matches(plain_name(name), list(named_layers(model))[1:], n=3, cutoff=0)
    return InputError(
        f"The model has no layer {name!r}. The nearest are: {', '.join(map(repr, nearest or ['']))}. "
        "phyip.list_layers(model, inputs) lists them all with their shapes."
    )


def find_layers(model: nn.Module, patterns: str | Sequence[str]) -> list[str]:
    """The layers that match, in the model's order and with their selectors. `*` stops at a dot, and `**` does not."""
    order = {name: index for index, name in enumerate(named_layers(model))}
    found: dict[str, int] = {}
    for pattern in listed(patterns):
        if not isinstance(pattern, str):
            raise InputError(f"Name each layer by a string such as 'blocks.0', not {pattern!r}.")
        for glob, selectors in _splits(pattern):
            plain = plain_name(glob)
            regex = re.escape(plain).replace(r"\*\*", ".+").replace(r"\*", "[^.]*").replace(r"\?", "[^.]")
            # No glob means the model itself, and none swallows a selector.
            if matches := [name for name in order if re.fullmatch(regex, name) and (name or not plain)]:
                parse(pattern, selectors)
                break
        else:
            raise _unknown(model, pattern)
        # A name comes back as it was spelled, with or without the compiler's prefix.
        spelled = {plain_name(name): name for name, _ in model.named_modules(remove_duplicate=False) if glob != plain}
        for name in matches:
            spelling = glob if name == plain else spelled.get(name, name)
            found[spelling + selectors] = order[name]
    if not found:
        raise InputError("Name at least one layer. phyip.list_layers(model, inputs) lists them with their shapes.")
    return sorted(found, key=found.__getitem__)


def resolve(model: nn.Module, layer: str) -> tuple[nn.Module, "Selector"]:
    """The module of a full name, and what the name picks from its output."""
    for name, selectors in _splits(layer):
        module: nn.Module | None = model
        for part in filter(None, plain_name(name).split(".")):
            module = None if module is None or is_scripted(module) else uncompiled(module)._modules.get(part)
        if module is not None and not is_scripted(module):
            return uncompiled(module), Selector(layer, parse(layer, selectors))
    raise _unknown(model, layer)


def module_of(model: nn.Module, layer: str) -> nn.Module:
    """The module of a full name, whatever its selectors."""
    return resolve(model, layer)[0]


def parse(layer: str, text: str) -> tuple[Step, ...]:
    """The steps in `text`, which is the end of the name `layer`."""
    if not text:
        return ()
    problem = InputError(
        f"Cannot read {text!r} in layer {layer!r}. After a module's name, write a key as [hidden], a tuple's item "
        "as [1], or a token as [:, 0]."
    )

    def index(part: str) -> Any:
        if bounds := SLICE.fullmatch(part):
            return slice(*(bound and int(bound) for bound in bounds.groups()))
        if part != "..." and not INTEGER.fullmatch(part):
            raise problem
        return ... if part == "..." else int(part)

    def step(single: str | None, double: str | None, bare: str | None) -> Step:
        if bare is None:
            return single or double or ""
        if "," in bare or ":" in bare:
            return tuple(map(index, bare.replace(" ", "").removesuffix(",").split(",")))
        return int(bare) if INTEGER.fullmatch(bare) else bare

    if BRACKETS.sub("", text):
        raise problem
    return tuple(step(*found.groups()) for found in BRACKETS.finditer(text))


def written(path: Path) -> str:
    """The selectors that `parse` reads as this path."""

    def word(key: Any) -> str:
        if type(key) is int or str(key).isidentifier():
            return str(key)
        return f'"{key}"' if "'" in str(key) else f"'{key}'"

    return "".join(f"[{word(key)}]" for key in path)


def leaves(output: Any, path: Path = ()) -> Iterator[tuple[Path, Tensor | PackedSequence]]:
    """Each tensor or packed sequence in a module's output, with its path."""
    if isinstance(output, Tensor | PackedSequence):
        yield path, output
    else:
        for key, item in (items_of(output) or {}).items():
            yield from leaves(item, (*path, key))


def has_several_keys(output: Any) -> bool:
    """Whether this is a dict, dataclass or graph of several tensors, whose order says nothing of their importance."""
    return not isinstance(output, tuple | list) and len(list(leaves(output))) > 1


def padded(leaf: Tensor | PackedSequence) -> Tensor:
    """A tensor as it is, and a packed sequence padded with its rows first."""
    return pad_packed_sequence(leaf, batch_first=True)[0] if isinstance(leaf, PackedSequence) else leaf


@dataclass(frozen=True)
class Selector:
    """The parsed selectors of the name `layer`, which pick one tensor from an output. With none, it is the first."""

    layer: str
    steps: tuple[Step, ...] = ()

    def pick(self, output: Any) -> Tensor | None:
        """The chosen part, or None if the output holds no tensor."""
        _, leaf, indices = self._locate(output)
        return None if leaf is None else self._indexed(padded(leaf), indices)

    def edit(self, output: Any, change: Callable[[Tensor], Tensor]) -> Any:
        """An output like this one, with `change` applied to the chosen part and to nothing else."""
        path, leaf, indices = self._locate(output)
        if leaf is None:
            raise InputError(f"Layer {self.layer!r} returns no tensor to edit. Choose another layer.")

        def changed(tensor: Tensor) -> Tensor:
            # Copies, because the tensor may be held elsewhere too and `change` may work in place.
            if not indices:
                return change(tensor.clone())
            whole = tensor.clone(memory_format=torch.contiguous_format)
            self._indexed(whole, indices)[...] = change(self._indexed(tensor, indices).clone())
            return whole

        if not isinstance(leaf, PackedSequence):
            return _replaced(output, path, changed(leaf))
        if not indices:
            return _replaced(output, path, leaf._replace(data=changed(leaf.data)))
        # Padding the row numbers 1, 2, ... shows where each row of the packed data lies in the padded tensor.
        places = padded(leaf._replace(data=torch.arange(1, len(leaf.data) + 1, device=leaf.data.device)))
        data = changed(padded(leaf))[places > 0][places[places > 0].argsort()]
        return _replaced(output, path, leaf._replace(data=data))

    def _locate(self, output: Any) -> tuple[Path, Tensor | PackedSequence | None, list[Step]]:
        """The path to the chosen tensor, that tensor, and the steps that index it."""
        path: Path = ()
        steps = list(self.steps)
        while steps and not isinstance(steps[0], tuple) and not isinstance(output, Tensor | PackedSequence):
            items = items_of(output) or {}
            key = self._key(output, items, steps.pop(0))
            path = (*path, key)
            output = items[key]
        if self.steps and has_several_keys(output):
            keys = ", ".join(written(inner) for inner, _ in leaves(output, path))
            raise InputError(
                f"Layer {self.layer!r} could mean several tensors. Begin its selectors with one of {keys}."
            )
        if steps and not path and isinstance(steps[0], int):
            raise InputError(
                f"Layer {self.layer!r} asks for an item, but the module returns one tensor. Drop [{steps[0]}], or "
                f"write [:, {steps[0]}] for a token on axis 1 and [{steps[0]}, :] for one on axis 0."
            )
        path, leaf = next(leaves(output, path), (path, None))
        return path, leaf, steps

    def _key(self, container: Any, items: dict[Any, Any], step: Step) -> Any:
        names = {str(key): key for key in items}
        if isinstance(container, tuple | list):
            names |= {str(key - len(items)): key for key in items}
            names |= {name: key for key, name in enumerate(getattr(container, "_fields", ()))}
        if step in items or str(step) in names:
            return step if step in items else names[str(step)]
        keys = ", ".join(written((key,)) for key in getattr(type(container), "_fields", items)) or "no items"
        raise InputError(
            f"Layer {self.layer!r} has no {written((step,))}. The {type(container).__name__} there has {keys}."
        )

    def _indexed(self, tensor: Tensor, indices: list[Step]) -> Tensor:
        for index in indices:
            shape = tuple(tensor.shape)
            if isinstance(index, str):
                raise InputError(f"Layer {self.layer!r} has no key {index!r}, only a tensor of shape {shape}. Drop it.")
            try:
                tensor = tensor[index]
            except IndexError as error:
                raise InputError(f"Layer {self.layer!r} does not fit a tensor of shape {shape}: {error}.") from None
        return tensor


def _replaced(output: Any, path: Path, leaf: Any) -> Any:
    if not path:
        return leaf
    return with_items(output, {path[0]: _replaced((items_of(output) or {})[path[0]], path[1:], leaf)})
