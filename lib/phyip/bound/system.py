"""The pendulum θ'' = −sin θ, solved exactly, and a quantity on it whose curvature can be set."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ellipj, ellipk

from phyip.arrays import Array
from phyip.errors import InputError

AMPLITUDES = (1.0, 1.5)  # radians
STEPS = 64


def swings(count: int, *, dt: float = 0.1, spread: float = 1.0, seed: int | Sequence[int] = 0) -> tuple[Array, Array]:
    """States x = (θ, ω) and their steps Δx, both of shape (count, 64, 2).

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


@dataclass(frozen=True, eq=False)
class Quadratic:
    """The quantity Φ(x) = slope·x + x·hessian·x / 2, whose curvature is known exactly."""

    slope: Array
    hessian: Array

    def __post_init__(self) -> None:
        if self.hessian.shape != self.slope.shape * 2 or not np.allclose(self.hessian, self.hessian.T):
            raise InputError(
                f"A slope of shape {self.slope.shape} does not fit this Hessian of shape {self.hessian.shape}. "
                "Give a slope of shape (n,) and a symmetric matrix of shape (n, n)."
            )

    @property
    def curvature(self) -> float:
        """K, the Lipschitz constant of the gradient."""
        return float(np.linalg.norm(self.hessian, 2))

    def gradient(self, x: Array) -> Array:
        """∇Φ at states of shape (..., n)."""
        return self.slope + x @ self.hessian

    def __call__(self, x: Array) -> Array:
        """Φ at states of shape (..., n)."""
        return x @ self.slope + ((x @ self.hessian) * x).sum(-1) / 2


def quantity(curvature: float) -> Quadratic:
    """Φ(θ, ω) = ω + K θ² / 2, whose curvature is exactly K."""
    if not 0 <= curvature < math.inf:
        raise InputError(f"Give a finite curvature of at least 0, not {curvature}.")
    return Quadratic(np.array([0.0, 1.0]), np.diag([float(curvature), 0.0]))
