"""Reading the same layers on many batches, without running the part of the model that comes after them."""

import pickle
import random
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from phyip.probing.calling import Forward, call, tensors_in
from phyip.probing.capturing import Calls, activations, recording, select

_OF_EVERY_MODULE = vars(nn.Module()).keys() - {"training", "_forward_hooks", "_forward_pre_hooks"}


class _Enough(BaseException):
    """Ends a forward pass. It is no `Exception`, so that a model's own handlers let it through."""


class Activations:
    """Some layers' outputs as a function of the model's inputs, in its present mode, with gradients if they are on.

    The first pass on inputs of each shape is a whole one. Later ones end at the last of the layers, if in that pass
    each layer ran once, no random number was drawn, and nothing after the layers changed the model.

    Args:
        calls: Which call to read. With any but None a layer may run again, so every pass is whole.
    """

    def __init__(self, model: nn.Module, layers: Sequence[str], calls: Calls | None, forward: Forward) -> None:
        self._model, self._layers, self._calls, self._forward = model, list(layers), calls, forward
        self._may_end: dict[tuple[Any, ...], bool] = {}

    def __call__(self, inputs: Any) -> dict[str, Tensor]:
        """Each layer's output, from one forward pass."""
        kind = (self._model.training, *(x.shape for _, x in tensors_in(inputs)))
        may_end = self._may_end.get(kind) if self._calls is None else False
        if may_end is False:
            chosen = -1 if self._calls is None else self._calls
            return activations(self._model, inputs, self._layers, chosen, self._forward)
        generators = None if may_end else _generators()
        ran: list[str] = []
        at_last_layer = []

        def note(layer: str) -> None:
            ran.append(layer)
            if len(ran) == len(self._layers) == len(set(ran)):
                if may_end:
                    raise _Enough
                at_last_layer.append(_traces(self._model))

        with recording(self._model, self._layers, then=note) as outputs, suppress(_Enough):
            call(self._model, inputs, self._forward)
            plain = len(ran) == len(self._layers) and generators == _generators()
            self._may_end[kind] = plain and at_last_layer == [_traces(self._model)]
        return {layer: select(layer, outputs[layer], -1) for layer in self._layers}


def _generators() -> list[object]:
    """The state of each global generator of random numbers."""
    on_gpus = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
    of_torch = [state.numpy().tobytes() for state in (torch.get_rng_state(), *on_gpus)]
    return [*of_torch, random.getstate(), pickle.dumps(np.random.get_state())]  # noqa: NPY002


def _traces(model: nn.Module) -> list[int]:
    """Numbers that change when an attribute or a buffer is replaced, grows or is written to."""
    traces = []
    for module in model.modules():
        own = [value for name, value in vars(module).items() if name not in _OF_EVERY_MODULE]
        for value in (*own, *module._buffers.values()):
            traces.append(id(value))
            if isinstance(value, list | dict):
                traces.append(len(value))
            elif isinstance(value, Tensor) and not value.is_inference():
                traces.append(value._version)
    return traces
