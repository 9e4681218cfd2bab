"""Calling someone else's model without leaving a trace on it.

`call` runs it and `frozen` restores it. The rest of the file copes with the containers in which models take and return
tensors, with `torch.compile`, and with Hugging Face's models, whose classes are known by name so that nothing imports
`transformers`.
"""

import copy
import inspect
import sys
from collections import UserDict
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import partial
from itertools import chain
from operator import attrgetter
from types import MethodType
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from phyip.arrays import Array
from phyip.errors import InputError

# How a model is run: None for `model(inputs)`, a method or its name, or a function `(model, inputs) -> output`.
Forward = str | Callable[..., Any] | None

WRAPPED = "_orig_mod"  # the child under which torch.compile keeps a module
_ON_RETRY: ContextVar[tuple[Callable[[], None], ...]] = ContextVar("on_retry", default=())


def tensors_in(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Every tensor or numeric array inside nested tuples, lists, dicts, dataclasses and graphs, with its path.

    A packed sequence comes padded, with its rows first. A pandas table is one array, and so is one of xarray's.
    """
    if isinstance(value, nn.utils.rnn.PackedSequence):
        yield name, nn.utils.rnn.pad_packed_sequence(value, batch_first=True)[0]
    elif isinstance(value, pd.DataFrame | pd.Series):
        yield name, table_values(value)
    elif _is_xarray(value, "DataArray"):
        yield from tensors_in(value.to_numpy(), name)
    elif _is_numeric(value):
        yield name, value
    else:
        for key, item in (items_of(value) or {}).items():
            yield from tensors_in(item, f"{name}[{key!r}]")


def map_tensors(change: Any, value: Any) -> Any:
    """Rebuild the containers that `tensors_in` opens, with `change` applied to each tensor or array."""
    if isinstance(value, pd.DataFrame | pd.Series):
        return change(table_values(value))
    if _is_xarray(value, "DataArray", "Dataset"):
        return map_tensors(change, dict(value) if isinstance(value, Mapping) else value.to_numpy())
    if _is_numeric(value):
        return change(value)
    if items := items_of(value):
        return with_items(value, {key: map_tensors(change, item) for key, item in items.items()})
    return value


def _is_numeric(value: Any) -> bool:
    return isinstance(value, Tensor) or (isinstance(value, np.ndarray) and value.dtype.kind in "biufc")


def _is_xarray(value: Any, *kinds: str) -> bool:
    return type(value).__name__ in kinds and type(value).__module__.startswith("xarray.")


@contextmanager
def on_retry(*resets: Callable[[], None]) -> Iterator[None]:
    """Inside the block, these are called whenever `call` starts a forward pass afresh, so that hooks can forget."""
    token = _ON_RETRY.set((*_ON_RETRY.get(), *resets))
    try:
        yield
    finally:
        _ON_RETRY.reset(token)


def call(model: nn.Module, inputs: Any, forward: Forward = None) -> Any:
    """Run `model` on a copy of `inputs`: one argument, a tuple of them, or a dict of named ones.

    Inputs go to the model's device. Real inputs take its precision, unless it mixes several. A model in half precision
    is first offered single precision, since it may scale its inputs before it rounds them. A model that differentiates
    inside its forward pass, as a Hamiltonian network does, is run again with gradients on, and then with inputs that
    take them.
    """
    state: list[Tensor] = _parameters(model) or [*model.buffers()]
    device = state[0].device if state else None
    precisions = {tensor.dtype for tensor in state if tensor.is_floating_point()}
    precision = precisions.pop() if len(precisions) == 1 else None
    method = method_of(model, forward)
    wide = precision is not None and precision.itemsize < 4
    gradients = torch.is_grad_enabled()
    tracked = False

    def convert(value: Any) -> Tensor:
        # A copy, because a model may change its input in place.
        tensor = value.clone() if isinstance(value, Tensor) else torch.from_numpy(np.array(value))
        if not tensor.is_floating_point():
            return tensor.to(device)
        tensor = tensor.to(device, torch.float32 if wide and tensor.dtype.itemsize >= 4 else precision)
        return tensor.requires_grad_() if tracked else tensor

    def run() -> Any:
        arguments = map_tensors(convert, inputs)
        if method is None:
            return forward(model, arguments)  # type: ignore[misc, operator]
        if isinstance(arguments, Mapping):
            return method(**arguments)
        return method(*arguments) if _are_arguments(arguments) else method(arguments)

    while True:
        try:
            with torch.set_grad_enabled(gradients):
                return run()
        except RuntimeError as error:
            if "does not require grad" in str(error) and not tracked:
                tracked, gradients = gradients, True
            elif wide:
                wide = False
            else:
                raise
        for reset in _ON_RETRY.get():
            reset()


def _parameters(model: nn.Module) -> list[Tensor]:
    """`model.parameters()`, with shared ones repeated. It makes no names, and so takes a fifth of the time."""
    found: list[Tensor] = []
    waiting: list[nn.Module | None] = [model]
    seen = set()
    while waiting:
        if (module := waiting.pop()) is not None and module not in seen:
            seen.add(module)
            found += [parameter for parameter in module._parameters.values() if parameter is not None]
            waiting += [*module._modules.values()][::-1]
    return found


def _are_arguments(inputs: Any) -> bool:
    """A tuple holds several arguments. So does a list, as a DataLoader collates one, unless it is of like objects."""
    if type(inputs) is not list:
        return type(inputs) is tuple
    kinds = {type(item) for item in inputs}
    return len(kinds) != 1 or issubclass(kinds.pop(), Tensor | Mapping | tuple | list | int | float)


def method_of(model: nn.Module, forward: Forward) -> Callable[..., Any] | None:
    """What `forward` means on this model, which may be a copy. None for a function of (model, inputs)."""
    if forward is None or forward == "forward":
        return model
    if isinstance(forward, str):
        try:
            method = attrgetter(forward)(model)
        except AttributeError:
            method = None
        if not callable(method):
            kind = type(uncompiled(model))
            own = [name for name, _ in inspect.getmembers(kind, inspect.isfunction) if not hasattr(nn.Module, name)]
            names = ", ".join(repr(name) for name in ["forward", *own] if name[0] != "_")
            raise InputError(f"The model has no method {forward!r}. Set forward= to one of {names}.")
        return method
    if not callable(forward):
        raise InputError(f"forward= takes a method, its name or a function (model, inputs), not {forward!r}.")
    if isinstance(forward, partial):
        method = method_of(model, forward.func)
        return None if method is None else partial(method, *forward.args, **forward.keywords)
    return _rebound(model, uncompiled_function(forward))


def _rebound(model: nn.Module, function: Any) -> Callable[..., Any] | None:
    """The method of `model` that corresponds to a module or its bound method. None for any other function."""
    owner = function if isinstance(function, nn.Module) else getattr(function, "__self__", None)
    if not isinstance(owner, nn.Module):
        return None
    name = "forward" if owner is function else function.__name__
    # In a copy, nothing would tell which submodule was meant.
    for path, module in model.named_modules():
        if module is owner and plain_name(path):
            path = plain_name(path) + ("" if name == "forward" else f".{name}")
            raise InputError(f"This forward= belongs to a part of the model. Give it by name: forward={path!r}.")
    if name == "forward" or getattr(owner, name, None) == function:
        return method_of(model, name)
    return MethodType(function.__func__, uncompiled(model))  # a decorator has hidden its name


def require_module(model: Any) -> None:
    """Refuse what is not a module. Of a model's method, say how to pass it."""
    if isinstance(model, nn.Module):
        return
    function = uncompiled_function(model.func if isinstance(model, partial) else model)
    if isinstance(getattr(function, "__self__", None), nn.Module):
        raise InputError(
            f"The model must be a torch.nn.Module, and this is its method. Pass the module, with "
            f"forward={function.__name__!r}."
        )
    if isinstance(getattr(model, "model", None), nn.Module):
        raise InputError(
            f"The model must be a torch.nn.Module, not a {type(model).__name__}. Pass its `.model`, with the "
            "tensors that this takes as inputs."
        )
    remedy = "Pass the module that it runs, with forward=, or wrap it in one" if callable(model) else "Wrap it in one"
    raise InputError(f"The model must be a torch.nn.Module, not a {type(model).__name__}. {remedy}.")


@contextmanager
def frozen(model: nn.Module) -> Iterator[None]:
    """Evaluation mode without gradients. Modes, buffers and attributes are put back, even after an exception."""
    require_module(model)
    if is_scripted(model):
        raise InputError("TorchScript modules cannot be hooked. Pass the model as it was before scripting or tracing.")
    every, buffers = list(model.modules()), list(model.buffers())
    if any(map(nn.parameter.is_lazy, chain(_parameters(model), buffers))):
        raise InputError("The model has lazy layers that a forward pass would initialise. Run it once first.")
    modules = [(module, dict(vars(module)), dict(module._buffers)) for module in every if not is_scripted(module)]
    scripted = [(module, module.training) for module in every if is_scripted(module)]
    # An embedding with max_norm rewrites its own weights in a forward pass.
    rewritten = [m.weight for m in every if isinstance(m, nn.Embedding | nn.EmbeddingBag) and m.max_norm]
    values = [(tensor, tensor.detach().clone()) for tensor in chain(buffers, rewritten)]
    # Asked for hidden states, a Hugging Face model hooks itself for good, and notes that in an attribute.
    hooks = [(m._forward_hooks, set(m._forward_hooks)) for part in hub_models(model) for m in part.modules()]
    fast_attention = torch.backends.mha.get_fastpath_enabled()
    try:
        # The fast path cuts padding off, so its activations would not line up with the targets.
        torch.backends.mha.set_fastpath_enabled(False)
        _evaluate(model)
        with eagerly(), torch.inference_mode(False), torch.no_grad():
            yield
    finally:
        torch.backends.mha.set_fastpath_enabled(fast_attention)
        for module, attributes, own_buffers in modules:
            vars(module).clear()
            vars(module).update(attributes)
            module._buffers.clear()
            module._buffers.update(own_buffers)
        for module, training in scripted:
            module.training = training
        for present, known in hooks:
            for key in present.keys() - known:
                del present[key]
        for tensor, value in values:
            if tensor.layout == torch.strided and not torch.equal(tensor, value):
                tensor.data.resize_as_(value).copy_(value)


def _evaluate(model: nn.Module) -> None:
    try:
        model.eval()
    except NotImplementedError:
        raise InputError(
            "The model has no evaluation mode, like a graph from torch.export, whose layers never run. Pass the model "
            "as it was before exporting, or torch.export.unflatten(program)."
        ) from None


def is_scripted(module: object) -> bool:
    """Whether this is TorchScript, which runs as it is and takes no hooks."""
    return isinstance(module, torch.jit.ScriptModule)


def is_opaque(value: Any) -> bool:
    """Whether these inputs hold an object that may have data, and that `tensors_in` cannot open."""
    if (items := items_of(value)) is not None:
        return any(map(is_opaque, items.values()))
    plain = (
        value is None or np.isscalar(value) or callable(value) or isinstance(value, Enum | torch.dtype | torch.device)
    )
    return not (plain or any(True for _ in tensors_in(value)))


def is_graph(value: Any) -> bool:
    """Whether this is like PyTorch Geometric's `Data` or `Batch`: no dict, but with `keys()` and items."""
    if isinstance(value, Mapping | pd.DataFrame | pd.Series | nn.Module):
        return False
    return all(hasattr(type(value), name) for name in ("keys", "__getitem__", "__setitem__"))


def items_of(value: Any) -> dict[Any, Any] | None:
    """A container's items by key, field or position. None for anything else."""
    if isinstance(value, Mapping):
        return dict(value.items())
    if isinstance(value, tuple | list):
        return dict(enumerate(value))
    if is_graph(value):
        # PyTorch Geometric's keys() come in another order in each process, and its to_dict() does not.
        return value.to_dict() if hasattr(value, "to_dict") else {key: value[key] for key in list(value.keys())}
    if is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in fields(value) if hasattr(value, field.name)}
    return None


def with_items(container: Any, changed: dict[Any, Any]) -> Any:
    """A container of the same type with some items replaced. The original stays as it is."""
    if isinstance(container, tuple | list):
        items = [changed.get(index, item) for index, item in enumerate(container)]
        kind: Any = type(container)
        return kind._make(items) if hasattr(kind, "_make") else kind(items)
    if isinstance(container, Mapping) and not isinstance(container, dict | UserDict):
        # A shallow copy of an unknown mapping might share its storage.
        try:
            return type(container)({**container, **changed})  # type: ignore[call-arg]
        except TypeError:
            return {**container, **changed}
    fresh: Any = copy.copy(container)
    for key, item in changed.items():
        if isinstance(fresh, Mapping):
            attributes = vars(fresh) if type(fresh).__dictoffset__ else {}
            if key in attributes and attributes[key] is container[key]:  # a dict that mirrors its items as attributes
                attributes[key] = item
            fresh[key] = item  # type: ignore[index]
        elif not is_graph(fresh):
            object.__setattr__(fresh, key, item)  # also where the dataclass is frozen
        elif key in list(fresh.keys()):
            fresh[key] = item
        else:  # a heterogeneous graph has a store for each type of node and edge, and one for the whole
            (fresh._global_store if key == "_global_store" else fresh[key]).update(item)
    return fresh


def table_values(table: pd.DataFrame | pd.Series) -> Array:
    """A table as one array. Columns of different types become floats, and missing values NaN."""
    frame = table.to_frame() if isinstance(table, pd.Series) else table
    for name, dtype in frame.dtypes.items():
        if not pd.api.types.is_numeric_dtype(dtype):
            raise InputError(f"Column {name!r} holds {dtype}, and a model takes numbers. Encode it or drop it.")
    values = table.to_numpy()
    return table.astype(float).to_numpy() if values.dtype == object else values


def eagerly() -> AbstractContextManager[Any]:
    """Inside the block, compiled code runs as plain Python, since a graph skips hooks added after its trace."""
    # Nothing is compiled before the compiler is imported, which takes seconds.
    if "torch._dynamo" not in sys.modules or torch.compiler.is_compiling():
        return nullcontext()
    return torch.compiler.set_stance("force_eager")


def uncompiled(module: nn.Module) -> nn.Module:
    """The module that `torch.compile` wrapped, or `module` itself."""
    inner = None if is_scripted(module) else module._modules.get(WRAPPED)
    return module if inner is None else uncompiled(inner)


def uncompiled_function(function: Any) -> Any:
    """The function or method that `torch.compile` wrapped, or `function` itself."""
    inner = getattr(function, "__dict__", {}).get("_torchdynamo_orig_callable")
    return function if inner is None else uncompiled_function(inner)


def plain_name(name: str) -> str:
    """A module's or parameter's name as it was before compiling."""
    return ".".join(part for part in name.split(".") if part != WRAPPED)


def is_a(module: object, name: str) -> bool:
    """Whether this is an instance of the class that has this name in `transformers`."""
    return any(kind.__name__ == name and kind.__module__.startswith("transformers.") for kind in type(module).__mro__)


def hub_models(model: object) -> list[Any]:
    """The outermost `PreTrainedModel`s in a module, which may be one itself."""
    if is_a(model, "PreTrainedModel"):
        return [model]
    if not isinstance(model, nn.Module):
        return []
    return [found for child in model.children() for found in hub_models(child)]
