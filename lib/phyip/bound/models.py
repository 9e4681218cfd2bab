"""Two world models, seen through a layer: one planted, with any error and decoder, and one to train."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise

import numpy as np
import torch
from torch import nn

from phyip.arrays import Array, to_numpy
from phyip.errors import InputError

WIDTHS = {"first layer": 32, "bottleneck": 2, "last layer": 32}


@dataclass(frozen=True, eq=False)
class Layer:
    """What the bound needs to know of the probed layer.

    Attributes:
        h: The activations, of shape (..., width).
        prediction: The predicted steps g(h), of shape (..., n).
        jacobian: J, the decoder's derivative at h = 0, of shape (n, width).
    """

    h: Array
    prediction: Array
    jacobian: Array


def plant(dx: Array, *, noise: float = 0.0, bend: float = 0.0, seed: int | Sequence[int] = 0) -> Layer:
    """A layer that holds the step Δx and nothing else, under the decoder g(h) = d sinh(βh) / β.

    Here d is the RMS length of the steps. The decoder is smooth, with g(0) = 0 and J = d I.

    Args:
        dx: The true steps, of shape (..., n).
        noise: The RMS error of the predicted step as a share of d, so that ε is about (noise d)².
            The noise is uniform, since the published bound needs |Jh| to have a maximum.
        bend: β. At 0 the decoder is linear. It changes h, and leaves the prediction as it is.
        seed: Seeds the noise.
    """
    if not (0 <= noise < math.inf and 0 <= bend < math.inf):
        raise InputError(f"Give a finite noise and bend of at least 0, not {noise} and {bend}.")
    n, length = dx.shape[-1], math.sqrt((dx**2).sum(-1).mean())
    if not 0 < length < math.inf:
        raise InputError("The steps are all 0, or hold NaN or infinity. Give the steps of a system that moves.")
    prediction = dx + noise * length * math.sqrt(3 / n) * np.random.default_rng(seed).uniform(-1, 1, dx.shape)
    h = np.arcsinh(bend * prediction / length) / bend if bend else prediction / length
    return Layer(h, prediction, length * np.eye(n))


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
