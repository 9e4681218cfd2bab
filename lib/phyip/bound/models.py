"""The pendulum θ'' = −sin θ, a quantity on it, and two world models of it: one planted, and one to train."""

import math
from collections.abc import Sequence
from functools import reduce
from itertools import pairwise

import numpy as np
import torch
from scipy.special import ellipj, ellipk
from torch import nn

from phyip.arrays import Array, to_numpy
from phyip.bound.terms import Layer, Quadratic
from phyip.errors import InputError

AMPLITUDES = (1.0, 1.5)  # radians
STEPS = 64
WIDTHS = {"first layer": 32, "bottleneck": 2, "last layer": 32}


def swings(count: int, *, dt: float = 0.1, spread: float = 1.0, seed: int | Sequence[int] = 0) -> tuple[Array, Array]:
    """States x = (θ, ω) and their steps Δx, both of shape (count, 64, 2), solved exactly with elliptic functions.

    Args:
        count: The number of trajectories. Each has its own amplitude, between 1 and 1.5 radians.
        dt: The time step. Small swings have a period of 2π.
        spread: The share of a period over which the starting phases are drawn. At 0 every pendulum
            is let go from rest at time 0, and at 1 the phases are random.
        seed: Seeds the amplitudes and the phases.
    """
    if count < 1 or not 0 < dt < math.inf or not 0 <= spread <= 1:
        raise InputError(f"Give count >= 1, a finite dt > 0 and 0 <= spread <= 1, not {count}, {dt} and {spread}.")
    rng = np.random.default_rng(seed)
    modulus = np.sin(rng.uniform(*AMPLITUDES, (count, 1)) / 2)
    start = ellipk(modulus**2) * (1 + 4 * spread * rng.random((count, 1)))
    sn, cn, _, _ = ellipj(start + dt * np.arange(STEPS + 1), modulus**2)
    states = 2 * np.stack([np.arcsin(modulus * sn), modulus * cn], axis=-1)
    return states[:, :-1], np.diff(states, axis=1)


def quantity(curvature: float) -> Quadratic:
    """Φ(θ, ω) = ω + K θ² / 2, whose curvature is exactly K."""
    if not 0 <= curvature < math.inf:
        raise InputError(f"Give a finite curvature of at least 0, not {curvature}.")
    return Quadratic(np.array([0.0, 1.0]), np.diag([float(curvature), 0.0]))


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
    n = dx.shape[-1]
    length = math.sqrt((dx**2).sum(-1).mean())
    if not 0 < length < math.inf:
        raise InputError("The steps are all 0, or hold NaN or infinity. Give the steps of a system that moves.")
    half_width = noise * length * math.sqrt(3 / n)
    prediction = dx + half_width * np.random.default_rng(seed).uniform(-1, 1, dx.shape)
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
        prediction = dt * to_numpy(self(h))
        weights = [to_numpy(linear.weight) for linear in self.maps]
        found = {}
        for index, name in enumerate(WIDTHS):
            h = self.maps[index](h).tanh()
            # tanh has slope 1 at 0, so J is the product of the later weights.
            found[name] = Layer(to_numpy(h), prediction, dt * reduce(np.matmul, weights[:index:-1]))
        return found
