"""Calling someone else's model without leaving a trace on it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from phyip.errors import InputError


def tensors_in(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Every tensor or numeric array inside nested tuples, lists, dicts and dataclasses, with its path.

    A packed sequence comes padded, with its rows first.
    """
    if isinstance(value, nn.utils.rnn.PackedSequence):
        yield name, nn.utils.rnn.pad_packed_sequence(value, batch_first=True)[0]
    elif isinstance(value, Tensor) or (isinstance(value, np.ndarray) and value.dtype.kind in "biufc"):
        yield name, value
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from tensors_in(item, f"{name}[{key!r}]")
    elif isinstance(value, tuple | list):
        yield from tensors_in(dict(enumerate(value)), name)
    elif hasattr(value, "__dataclass_fields__"):
        yield from tensors_in({key: getattr(value, key) for key in value.__dataclass_fields__}, name)


def map_tensors(change: Any, value: Any) -> Any:
    """Rebuild nested tuples, lists and dicts with `change` applied to each tensor or array."""
    if isinstance(value, Tensor | np.ndarray):
        return change(value)
    if isinstance(value, Mapping):
        return {key: map_tensors(change, item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        items = [map_tensors(change, item) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    return value


def call(model: nn.Module, inputs: Any) -> Any:
    """Run `model` on a copy of `inputs`: one argument, a tuple of them, or a dict of named ones.

    Inputs go to the model's device. Real inputs take its precision, unless it mixes several.
    """
    state: list[Tensor] = [*model.parameters()] or [*model.buffers()]
    device = state[0].device if state else None
    precisions = {tensor.dtype for tensor in state if tensor.is_floating_point()}

    def convert(value: Any) -> Tensor:
        # A copy, because a model may change its input in place.
        tensor = value.clone() if isinstance(value, Tensor) else torch.from_numpy(np.array(value))
        recast = tensor.is_floating_point() and len(precisions) == 1
        return tensor.to(device, next(iter(precisions)) if recast else None)

    def run() -> Any:
        arguments = map_tensors(convert, inputs)
        if isinstance(arguments, dict):
            return model(**arguments)
        return model(*arguments) if type(arguments) in (tuple, list) else model(arguments)

    try:
        return run()
    except RuntimeError as error:
        if torch.is_grad_enabled() or "does not require grad" not in str(error):
            raise
    # A Hamiltonian network or a learned potential differentiates inside its forward pass.
    with torch.enable_grad():
        return run()


@contextmanager
def frozen(model: nn.Module) -> Iterator[None]:
    """Evaluation mode without gradients. Modes, buffers and attributes are put back, even after an exception."""
    if not isinstance(model, nn.Module):
        raise InputError(f"The model must be a torch.nn.Module, not a {type(model).__name__}. Wrap it in one.")
    if any(isinstance(module, torch.jit.ScriptModule) for module in model.modules()):
        raise InputError("TorchScript modules cannot be hooked. Pass the model as it was before scripting or tracing.")
    if any(map(nn.parameter.is_lazy, chain(model.parameters(), model.buffers()))):
        raise InputError("The model has lazy layers that a forward pass would initialise. Run it once first.")
    modules = [(module, dict(vars(module)), dict(module._buffers)) for module in model.modules()]
    # An embedding with max_norm rewrites its own weights in a forward pass.
    rewritten = [m.weight for m in model.modules() if isinstance(m, nn.Embedding | nn.EmbeddingBag) and m.max_norm]
    values = [(tensor, tensor.detach().clone()) for tensor in chain(model.buffers(), rewritten)]
    fast_attention = torch.backends.mha.get_fastpath_enabled()
    try:
        # The fast path cuts padding off, so its activations would not line up with the targets.
        torch.backends.mha.set_fastpath_enabled(False)
        model.eval()
        with torch.inference_mode(False), torch.no_grad():
            yield
    finally:
        torch.backends.mha.set_fastpath_enabled(fast_attention)
        for module, attributes, buffers in modules:
            vars(module).clear()
            vars(module).update(attributes)
            module._buffers.clear()
            module._buffers.update(buffers)
        for tensor, value in values:
            if tensor.layout == torch.strided and not torch.equal(tensor, value):
                tensor.data.resize_as_(value).copy_(value)
