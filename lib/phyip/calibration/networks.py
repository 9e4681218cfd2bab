"""The architectures in which laws are planted.

Each takes states of shape (rows, *shape, inputs), and its hidden layers are `hidden.*`. Its `variables` picks from the
states the position q, the second position p and the velocity v on which a law depends.
"""

from collections.abc import Callable, Iterable
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

POSITIONS = 4  # cells on a ring, or steps in time


class Perceptron(nn.Module):
    """Each row is one state (q, v, p, ...)."""

    shape: tuple[int, ...] = ()

    def __init__(self, inputs: int, width: int, outputs: int, activation: Callable[[], nn.Module]) -> None:
        super().__init__()
        self.hidden = nn.Sequential(*(nn.Sequential(nn.Linear(size, width), activation()) for size in (inputs, width)))
        self.head = nn.Linear(width, outputs)

    @staticmethod
    def variables(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return x[..., 0], x[..., 2], x[..., 1]

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.hidden(x))


class Regressor(Perceptron):
    """A perceptron with one output. With `lag`, it takes (rows, times, inputs), and each time also sees the last."""

    def __init__(self, inputs: int, width: int, activation: Callable[[], nn.Module], lag: bool) -> None:
        super().__init__(2 * inputs if lag else inputs, width, 1, activation)
        self.lag = lag

    def seen(self, x: Tensor) -> Tensor:
        """What the first layer is given."""
        if not self.lag:
            return x
        previous = functional.pad(x, (0, 0, 1, -1))
        return torch.cat([x, previous], -1)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(self.seen(x))[..., 0]


class Convolution(nn.Module):
    """A ring of cells, in which p is the next cell's q."""

    shape = (POSITIONS,)

    def __init__(self, inputs: int, width: int, outputs: int, activation: Callable[[], nn.Module]) -> None:
        super().__init__()
        convolutions = nn.Conv1d(inputs, width, 3, padding=1, padding_mode="circular"), nn.Conv1d(width, width, 1)
        self.hidden = nn.Sequential(*(nn.Sequential(each, activation()) for each in convolutions))
        self.head = nn.Conv1d(width, outputs, 1)

    @staticmethod
    def variables(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return x[..., 0], x[..., 0].roll(-1, 1), x[..., 1]

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return self.head(self.hidden(x.transpose(1, 2))).transpose(1, 2)
        # The same sums as matrix products, which at this size train twice as fast.
        x = torch.stack([x.roll(1, 1), x, x.roll(-1, 1)], -1).flatten(2)
        for convolution, activation in cast(Iterable[Any], self.hidden):
            x = activation(functional.linear(x, convolution.weight.flatten(1), convolution.bias))
        return functional.linear(x, self.head.weight.flatten(1), self.head.bias)


class Transformer(nn.Module):
    """One causal block over a few steps, in which p is the first step's q."""

    shape = (POSITIONS,)

    def __init__(self, inputs: int, width: int, outputs: int, activation: Callable[[], nn.Module]) -> None:
        super().__init__()
        self.embed = nn.Linear(inputs, width)
        self.places = nn.Parameter(torch.randn(POSITIONS, width) / 2)
        block = nn.TransformerEncoderLayer(width, 4, 2 * width, 0.0, activation(), batch_first=True, norm_first=True)
        self.hidden = nn.ModuleList([block, nn.LayerNorm(width)])
        self.head = nn.Linear(width, outputs)

    @staticmethod
    def variables(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return x[..., 0], x[:, :1, 0].expand(x.shape[:2]), x[..., 1]

    def forward(self, x: Tensor) -> Tensor:
        future = nn.Transformer.generate_square_subsequent_mask(POSITIONS, x.device)
        block, norm = self.hidden
        h = block(self.embed(x) + self.places, future, is_causal=True)
        return self.head(norm(h))


class SideBranch(nn.Module):
    """Two networks side by side in the layer `hidden.0`. The output reads only the first."""

    def __init__(self, used: nn.Module, carried: nn.Module) -> None:
        super().__init__()
        self.used = used
        self.carried = carried
        self.hidden = nn.ModuleList([nn.Identity()])

    def forward(self, x: Tensor) -> Tensor:
        used = self.used.get_submodule("hidden")(x)
        carried = self.carried.get_submodule("hidden")(x)
        both = self.hidden[0](torch.cat([used, carried], -1))
        return self.used.get_submodule("head")(both[..., : used.shape[-1]])


ARCHITECTURES: dict[str, type[Perceptron | Convolution | Transformer]] = {
    "MLP": Perceptron,
    "convolution": Convolution,
    "transformer": Transformer,
}
