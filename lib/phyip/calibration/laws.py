"""Families of force laws, each with the near misses that an audit should not take for it."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

Term = Callable[[Tensor, Tensor, Tensor], Tensor]  # of a position, a second position and a velocity


@dataclass(frozen=True)
class Family:
    """A force `main(q, p, k) + second(q, p, v)`, with q, p and v uniform in ±1.5.

    Attributes:
        knobs: The range of k among the family's worlds.
        step: The change in k that makes a neighbouring law.
        third: A term that no world has.
    """

    main: Callable[[Tensor, Tensor, float], Tensor]
    knobs: tuple[float, float]
    step: float
    second: Term
    third: Term


def _power(x: Tensor, k: float) -> Tensor:
    return x.sign() * x.abs() ** k


# The audit's thresholds were settled on these.
DEVELOPMENT = {
    "stiff spring": Family(
        lambda q, p, k: -_power(q, k), (2.5, 3.5), 1.0, lambda q, p, v: -0.5 * v * v.abs(), lambda q, p, v: 0.3 * p * v
    ),
    "softened gravity": Family(
        lambda q, p, k: -3 * q * (q**2 + p**2 + 0.5) ** (-k / 2),
        (2.5, 3.5),
        1.0,
        lambda q, p, v: -0.2 * v**3,
        lambda q, p, v: -0.4 * (2 * p).sin(),
    ),
    "saturating coupling": Family(
        lambda q, p, k: (k * q * p).tanh(), (1.5, 2.0), 1.0, lambda q, p, v: -0.3 * p * v, lambda q, p, v: -0.2 * q**3
    ),
}
# These took no part in that.
HELD_OUT = {
    "pendulum": Family(
        lambda q, p, k: -(k * q).sin(),
        (1.8, 2.4),
        0.6,
        lambda q, p, v: -0.3 * v * (p**2 + v**2).sqrt(),
        lambda q, p, v: 0.2 * p * q.cos() * v,
    ),
    "Morse bond": Family(
        lambda q, p, k: (-k * (q + 1)).exp() * ((-k * (q + 1)).exp() - 1) * 2,
        (0.8, 1.1),
        0.4,
        lambda q, p, v: 0.4 * (1 - q**2) * v,
        lambda q, p, v: -0.15 * p**3,
    ),
    "screened charge": Family(
        lambda q, p, k: 6 * q * (-k * (q**2 + p**2 + 0.1).sqrt()).exp(),
        (1.4, 2.0),
        0.7,
        lambda q, p, v: -0.4 * (3 * v).tanh(),
        lambda q, p, v: 0.15 * q * v**2,
    ),
    "contact": Family(
        lambda q, p, k: -((q - p).relu() ** k) / 1.5 ** (k - 1),
        (1.8, 2.4),
        0.7,
        lambda q, p, v: -0.3 * v * q.abs(),
        lambda q, p, v: 0.2 * torch.cos(2 * v),
    ),
}
FAMILIES = DEVELOPMENT | HELD_OUT
