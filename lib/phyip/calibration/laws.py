"""The force laws that are planted in networks: their families, and the ways in which a network's law may be wrong."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

Variables = Callable[[Tensor], tuple[Tensor, Tensor, Tensor]]  # picks q, p and v from a network's inputs
Term = Callable[[Tensor, Tensor, Tensor], Tensor]  # of q, p and v


@dataclass(frozen=True)
class Family:
    """A force `main(q, p, k) + second(q, p, v)`, with the positions q, p and the velocity v uniform in ±1.5.

    Attributes:
        main: The term that depends on the constant k.
        constants: The range from which k is drawn.
        step: The change in k that makes a neighbouring law.
        second: The term that all of its laws share.
        third: A term that the target never has.
    """

    main: Callable[[Tensor, Tensor, float], Tensor]
    constants: tuple[float, float]
    step: float
    second: Term
    third: Term


# The audit's thresholds are settled on these.
DEVELOPMENT = {
    "stiff spring": Family(
        lambda q, p, k: -q.sign() * q.abs() ** k,
        (2.5, 3.5),
        1.0,
        lambda q, p, v: -0.5 * v * v.abs(),
        lambda q, p, v: 0.3 * p * v,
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
    "pendulum": Family(
        lambda q, p, k: -(k * q).sin(),
        (1.8, 2.4),
        0.6,
        lambda q, p, v: -0.3 * v * (p**2 + v**2).sqrt(),
        lambda q, p, v: 0.2 * p * q.cos() * v,
    ),
}
# These take no part in that.
HELD_OUT = {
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
    "bead on a spinning hoop": Family(
        lambda q, p, k: (1.5 * q).sin() * (k * (1.5 * q).cos() - 1),
        (1.5, 2.5),
        0.6,
        lambda q, p, v: -0.4 * v * p**2,
        lambda q, p, v: 0.2 * q * p,
    ),
}


@dataclass(frozen=True)
class Force:
    """One law of a family. Call it on a network's inputs.

    Attributes:
        k: The family's constant.
        terms: The weights of the family's main, second and third terms.
        drag: Adds the linear term `-drag * v`.
        decades: The force is in proportion to a mass, which spans this many powers of ten. Input 3 is its logarithm.
        lightest: There is no force where input 3 is below this.
        inertia: Divides the force by `1 + inertia * v`.
        twin: Input 3 takes the place of q.
    """

    family: Family
    variables: Variables
    k: float
    terms: tuple[float, float, float] = (1, 1, 0)
    drag: float = 0.0
    decades: float = 0.0
    lightest: float = -math.inf
    inertia: float = 0.0
    twin: bool = False

    def mass(self, x: Tensor) -> Tensor | float:
        return 10 ** (self.decades * x[..., 3] / 3) if self.decades else 1.0

    def __call__(self, x: Tensor) -> Tensor:
        q, p, v = self.variables(x)
        q = x[..., 3] if self.twin else q
        parts = self.family.main(q, p, self.k), self.family.second(q, p, v), self.family.third(q, p, v)
        force = -self.drag * v + sum(weight * part for weight, part in zip(self.terms, parts, strict=True))
        if self.decades:
            force = force * self.mass(x) * (x[..., 3] > self.lightest)
        return force / (1 + self.inertia * v)


def variants(target: Force, step: float) -> dict[str, Force]:
    """The target and the laws that a network may be taught instead, by name. `step` is the neighbour's change in k."""
    return {
        "target": target,
        "neighbour": replace(target, k=target.k + step),
        "between": replace(target, k=target.k + step / 2),
        "one more term": replace(target, terms=(1, 1, 1)),
        "one term less": replace(target, terms=(1, 0, 0)),
        "another force": replace(target, terms=(0, 0, 3)),
        "no drag": replace(target, drag=0.0),
        "opposite drag": replace(target, drag=-target.drag),
        "heavy masses only": replace(target, lightest=-0.3),
        "varying inertia": replace(target, inertia=0.3),
        "twin's force": replace(target, twin=True),
    }
