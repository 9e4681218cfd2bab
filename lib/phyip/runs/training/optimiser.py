"""AdamW with a clipped gradient. It gives the bits of `clip_grad_norm_` and `torch.optim.AdamW`.

Those spend a quarter of a small model's step on bookkeeping, and two seconds on importing torch's compiler.
"""

from collections import defaultdict
from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

_STATE = ("exp_avg", "exp_avg_sq", "step")


class AdamW:
    """Trains the parameters that require gradients. Only matrices decay, and one without a gradient is left alone.

    Attributes:
        state: For each parameter that has had a gradient, by its number, its two moments and its count of steps.
    """

    def __init__(self, model: nn.Module, betas: tuple[float, float], weight_decay: float, clip: float) -> None:
        self._all = list(model.parameters())
        self._trainable = sorted((p for p in self._all if p.requires_grad), key=lambda p: p.ndim < 2)
        self._betas, self._weight_decay, self._clip = betas, weight_decay, clip
        # The fused step has no complex kernel, and Fourier layers have complex weights.
        self._fused = all(p.is_floating_point() for p in self._trainable)
        self.state: dict[int, dict[str, Tensor]] = {}

    def zero_grad(self) -> None:
        """Drop the gradients."""
        for parameter in self._trainable:
            parameter.grad = None

    def load(self, state: Mapping[int, Mapping[str, Tensor]]) -> None:
        """Go on from an earlier `state`."""
        for number, saved in state.items():
            for name, tensor in self._started(number).items():
                tensor.copy_(saved[name])

    def _started(self, number: int) -> dict[str, Tensor]:
        parameter = self._trainable[number]
        count = torch.zeros((), dtype=torch.float32, device=parameter.device if self._fused else "cpu")
        zeros = torch.zeros_like(parameter), torch.zeros_like(parameter), count
        return self.state.setdefault(number, dict(zip(_STATE, zeros, strict=True)))

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Clip the gradient's norm, and move the parameters."""
        norm = nn.utils.get_total_norm([p.grad for p in self._all if p.grad is not None], foreach=True)
        # On a GPU, asking would cost more than scaling.
        if not (norm.is_cpu and norm.item() < 0.99 * self._clip - 1e-6):
            nn.utils.clip_grads_with_norm_(self._all, self._clip, norm, foreach=True)
        groups = defaultdict(list)
        for number, parameter in enumerate(self._trainable):
            if parameter.grad is not None:
                state = self.state.get(number) or self._started(number)
                groups[self._weight_decay * (parameter.ndim >= 2)].append((parameter, parameter.grad, *state.values()))
        for decay, rows in groups.items():
            parameters, gradients, means, squares, counts = map(list, zip(*rows, strict=True))
            adamw(
                *(parameters, gradients, means, squares, [], counts),
                fused=self._fused,
                has_complex=not self._fused,
                amsgrad=False,
                beta1=self._betas[0],
                beta2=self._betas[1],
                lr=rate,
                weight_decay=decay,
                eps=1e-8,
                maximize=False,
            )
