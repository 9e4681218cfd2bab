"""Tuning through a method such as `predict`, which switches gradients off or returns numpy."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from phyip.probing import Forward, activations, frozen
from phyip.training import seeded


class KeepingGradients(TorchFunctionMode):
    """While it is entered, every operation is differentiable, even under `no_grad` or `inference_mode`."""

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "")
        if name in ("numpy", "__array__"):
            args = (args[0].detach(), *args[1:])
        if name == "_set_grad_enabled":
            return func(*args, **(kwargs or {}))
        with torch.inference_mode(False), torch.enable_grad():
            return func(*args, **(kwargs or {}))


def differentiable(model: nn.Module, inputs: Any, layer: str, forward: Forward, *, forced: bool) -> Tensor:
    """A layer's output for a training step. If `forced`, it has gradients whatever `forward` says."""
    with KeepingGradients() if forced else nullcontext():
        return activations(model, inputs, [layer], forward=forward)[layer]


def has_gradient(model: nn.Module, inputs: Any, layer: str, forward: Forward, *, forced: bool) -> bool:
    """Whether a gradient could flow from the layer's output to a parameter."""
    with frozen(model), seeded(0), torch.enable_grad():
        try:
            return differentiable(model, inputs, layer, forward, forced=forced).requires_grad
        except RuntimeError as error:
            if "numpy() on Tensor that requires grad" not in str(error):
                raise
            return False


def must_force(model: nn.Module, inputs: Any, layer: str, forward: Forward) -> bool:
    """Whether `forward` leaves the layer no gradient at all. A model that stops only some of them is left to do so."""
    return forward is not None and not has_gradient(model, inputs, layer, forward, forced=False)
