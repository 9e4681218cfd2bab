"""A small network that is trained on the pendulum, seen through each of its hidden layers."""

from functools import reduce
from itertools import pairwise

import numpy as np
import torch
from torch import nn

from phyip.arrays import Array, to_numpy
from phyip.bound.terms import Layer

WIDTHS = {"first layer": 32, "bottleneck": 2, "last layer": 32}


class Hourglass(nn.Module):
    """Predicts Δx / Δt through three tanh layers. Only the first has a bias, so each layer's decoder has g(0) = 0."""

    def __init__(self) -> None:
        super().__init__()
        sizes = enumerate(pairwise([2, *WIDTHS.values(), 2]))
        self.maps = nn.ModuleList(nn.Linear(*size, bias=index == 0, dtype=torch.float64) for index, size in sizes)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """The mean rate of change over the next step, at states of shape (..., 2)."""
        *hidden, head = self.maps
        for linear in hidden:
            x = linear(x).tanh()
        return head(x)

    @torch.no_grad()
    def layers(self, x: Array, dt: float) -> dict[str, Layer]:
        """Each hidden layer on these states, with everything after it as its decoder."""
        h = torch.from_numpy(x)
        prediction, found = dt * to_numpy(self(h)), {}
        weights = [to_numpy(linear.weight) for linear in self.maps]
        for index, name in enumerate(WIDTHS):
            h = self.maps[index](h).tanh()
            # tanh has slope 1 at 0, so J is the product of the later weights.
            found[name] = Layer(to_numpy(h), prediction, dt * reduce(np.matmul, weights[:index:-1]))
        return found
