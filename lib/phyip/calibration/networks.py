"""The architectures in which laws are planted. Each takes states of shape (rows, positions..., inputs)."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

POSITIONS = 4  # cells on a ring, or steps in time


@contextmanager
def without_onednn() -> Iterator[None]:
    """In networks this small, starting oneDNN for each activation takes a quarter of a training step."""
    before, torch.backends.mkldnn.enabled = torch.backends.mkldnn.enabled, False  # type: ignore[assignment]
    try:
        yield
    finally:
        torch.backends.mkldnn.enabled = before


class Perceptron(nn.Module):
    """Each row is one state (q, v, p, ...)."""

    shape: tuple[int, ...] = ()

    def __init__(self, inputs: int, width: int, outputs: int, activation: Callable[[], nn.Module]) -> None:
        super().__init__()
        self.hidden = nn.Sequential(*(nn.Sequential(nn.Linear(size, width), activation()) for size in (inputs, width)))
        self.head = nn.Linear(width, outputs)

    @staticmethod
    def variables(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The q, p and v of each sample."""
        return x[..., 0], x[..., 2], x[..., 1]

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.hidden(x))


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
        """The q, p and v of each sample."""
        return x[..., 0], x[..., 0].roll(-1, 1), x[..., 1]

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return self.head(self.hidden(x.transpose(1, 2))).transpose(1, 2)
        # The same sums as matrix products, which at this size train twice as fast.
        x = torch.stack([x.roll(1, 1), x, x.roll(-1, 1)], -1).flatten(2)
        for convolution, activation in (*cast(Iterable[Any], self.hidden), (self.head, lambda x: x)):
            x = activation(functional.linear(x, convolution.weight.flatten(1), convolution.bias))
        return x


class Transformer(nn.Module):
    """One causal block over a few steps, in which p is the first step's q."""

    shape = (POSITIONS,)

    def __init__(self, inputs: int, width: int, outputs: int, activation: Callable[[], nn.Module]) -> None:
        super().__init__()
        self.embed, self.places = nn.Linear(inputs, width), nn.Parameter(torch.randn(POSITIONS, width) / 2)
        block = nn.TransformerEncoderLayer(width, 4, 2 * width, 0.0, activation(), batch_first=True, norm_first=True)
        self.hidden, self.head = nn.ModuleList([block, nn.LayerNorm(width)]), nn.Linear(width, outputs)

    @staticmethod
    def variables(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The q, p and v of each sample."""
        return x[..., 0], x[:, :1, 0].expand(x.shape[:2]), x[..., 1]

    def forward(self, x: Tensor) -> Tensor:
        future = nn.Transformer.generate_square_subsequent_mask(POSITIONS, x.device)
        return self.head(self.hidden[1](self.hidden[0](self.embed(x) + self.places, future, is_causal=True)))


class SideBranch(nn.Module):
    """Two networks side by side in the layer `hidden.0`. The output reads only the first."""

    def __init__(self, used: nn.Module, carried: nn.Module) -> None:
        super().__init__()
        self.used, self.carried, self.hidden = used, carried, nn.ModuleList([nn.Identity()])

    def forward(self, x: Tensor) -> Tensor:
        first, second = (network.get_submodule("hidden")(x) for network in (self.used, self.carried))
        return self.used.get_submodule("head")(self.hidden[0](torch.cat([first, second], -1))[..., : first.shape[-1]])


ARCHITECTURES: dict[str, type[Perceptron | Convolution | Transformer]] = {
    "MLP": Perceptron,
    "convolution": Convolution,
    "transformer": Transformer,
}
