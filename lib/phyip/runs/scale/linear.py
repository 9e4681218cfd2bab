"""Linear maps that use oneDNN where no gradient is needed. On AMD processors it is twice as fast as torch's default."""

from typing import TypeVar

import torch
from torch import Tensor, nn

Model = TypeVar("Model", bound=nn.Module)

FEWEST_PRODUCTS = 2**21  # below this, oneDNN takes longer to start than it saves


class Linear(nn.Linear):
    """`nn.Linear`, up to rounding. Training takes torch's own path, and so keeps its bits."""

    def forward(self, input: Tensor) -> Tensor:
        if _watched(input) or not self._suits(input):
            return super().forward(input)
        return torch.ops.mkldnn._linear_pointwise.default(input, self.weight, self.bias, "none", [], "")

    def _suits(self, rows: Tensor) -> bool:
        trained = rows.requires_grad or self.weight.requires_grad or (self.bias is not None and self.bias.requires_grad)
        return (
            not (trained and torch.is_grad_enabled())
            and rows.is_cpu
            and rows.numel() * self.out_features >= FEWEST_PRODUCTS
            and rows.dtype == self.weight.dtype == torch.float32
            and torch.backends.mkldnn.is_available()
        )


def _watched(rows: Tensor) -> bool:
    """Whether something traces, transforms or recasts the operations, and so needs one that it knows."""
    return (
        torch.compiler.is_compiling()
        or torch.jit.is_tracing()
        or torch.overrides.has_torch_function_unary(rows)
        or torch.is_autocast_enabled("cpu")
        or torch.autograd.forward_ad._current_level >= 0
        or torch._C._are_functorch_transforms_active()
    )


def quickened(model: Model) -> Model:
    """The same model, in which each `nn.Linear` has become a `Linear`."""
    for module in model.modules():
        if type(module) is nn.Linear:
            module.__class__ = Linear
    return model
