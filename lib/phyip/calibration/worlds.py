"""A small network trained in a world whose law is known, with the other laws to ask it about."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from phyip.calibration.laws import FAMILIES, Family
from phyip.calibration.networks import ARCHITECTURES, Perceptron, SideBranch, without_onednn
from phyip.errors import require_choice
from phyip.training import Schedule, seeded, train

Law = Callable[[Tensor], Tensor]
DESIGNS = list(product(ARCHITECTURES, ("regressor", "forecaster"), ("well", "well", "half")))
TIME_STEP = 0.4
HALF = (0.1, 0.5)  # a half-trained network gets such a share of the steps


@dataclass(frozen=True, eq=False)
class World:
    """A planted model, whose layers are `hidden.*`.

    Attributes:
        design: Its architecture, its task (`regressor` or `forecaster`), and whether it is `well` or `half` trained.
        force: The law with its knob moved by some steps, and with one, two or three terms. It was trained on (0, 2).
        states: Inputs to fit probes on, and to test them on.
    """

    model: nn.Module
    design: dict[str, str]
    force: Callable[[Tensor, float, int], Tensor]
    states: tuple[Tensor, Tensor]
    variables: Callable[[Tensor], tuple[Tensor, Tensor, Tensor]]

    def law(self, distance: float = 0.0, terms: int = 2) -> Law:
        """The model's own law or, `distance` steps of the knob away or with other `terms`, another."""
        return lambda x: self.force(x, distance, terms)

    def unmet(self, x: Tensor) -> Tensor:
        """A term that the model's world lacks."""
        return self.force(x, 0.0, 3) - self.force(x, 0.0, 2)

    def correlated(self, x: Tensor) -> Tensor:
        """The model's own force on a mass that varies with the state."""
        return self.force(x, 0.0, 2) / (1 + 0.3 * self.variables(x)[2])

    def data(self, target: Law | dict[str, Law]) -> list[list[tuple[Tensor, Any]]]:
        """Training and test batches for a law, or for several by name."""
        if isinstance(target, dict):
            return [[(x, {name: law(x) for name, law in target.items()})] for x in self.states]
        return [[(x, target(x))] for x in self.states]

    def distance(self, rival: Law) -> float:
        """How much of the model's law the best rescaling of `rival` leaves, as a share of its spread."""
        pair = torch.stack([law(self.states[0]).flatten().double() for law in (self.law(), rival)])
        return float((1 - torch.corrcoef(pair)[0, 1] ** 2).sqrt())

    def implied(self, x: Tensor, output: Tensor) -> Tensor:
        """The force that the model's output states."""
        return output[..., 0] if self.design["task"] == "regressor" else (output[..., 1] - x[..., 1]) / TIME_STEP


def _force(family: Family, knob: float, step: float, variables: Any, x: Tensor, distance: float, terms: int) -> Tensor:
    q, p, v = variables(x)
    others = [term(q, p, v) for term in (family.second, family.third)[: terms - 1]]
    return sum(others, family.main(q, p, knob + distance * step))


def world(family: str, index: int, seed: int, *, steps: int = 800) -> World:
    """Draw a law of the family and a network, and train that. `index` goes through the 18 designs in turn.

    A regressor gives the force. A forecaster gives the next position and velocity, of which the force is a small part.
    """
    require_choice("family", family, FAMILIES)
    seeds, laws = (list(FAMILIES).index(family), index, seed), FAMILIES[family]
    rng, (architecture, task, training) = np.random.default_rng(seeds), DESIGNS[index % len(DESIGNS)]
    kind, inputs = ARCHITECTURES[architecture], int(rng.integers(3, 7) if architecture == "MLP" else rng.integers(2, 4))
    force = partial(_force, laws, rng.uniform(*laws.knobs), rng.choice([-1, 1]) * laws.step, kind.variables)
    width, activation = int(rng.choice([24, 32, 48])), (nn.GELU, nn.SiLU, nn.Tanh)[rng.integers(3)]

    def draw(samples: int) -> Tensor:
        return 3 * torch.rand(samples // int(np.prod(kind.shape)), *kind.shape, inputs) - 1.5

    def loss_at(step: int) -> Tensor:
        x = draw(128)
        q, v, f = x[..., 0], x[..., 1], force(x, 0.0, 2)
        moved = [q + TIME_STEP * (v + TIME_STEP * f / 2), v + TIME_STEP * f]
        return (model(x) - torch.stack([f] if task == "regressor" else moved, -1)).square().mean()

    with seeded(*seeds):
        model, samples = kind(inputs, width, 1 if task == "regressor" else 2, activation), int(rng.integers(1200, 3000))
        states = draw(samples), draw(samples // 2)
    share = rng.uniform(*HALF) if training == "half" else 1
    with without_onednn():
        train(model, loss_at, Schedule(1 + int(steps * share), 2e-2), seed=index)
    design = {"architecture": architecture, "task": task, "training": training}
    return World(model.eval(), design, force, states, kind.variables)


def with_side_branch(base: World, law: Law, seed: int, *, steps: int = 300) -> World:
    """A planted MLP, whose layer `hidden.0` also carries a network that was trained on `law` and that nothing reads."""
    inputs = base.states[0].shape[1]

    def loss_at(step: int) -> Tensor:
        x = 3 * torch.rand(128, inputs) - 1.5
        return (carried(x)[:, 0] - law(x) / scale).square().mean()

    with seeded(seed):
        carried, scale = Perceptron(inputs, 24, 1, nn.GELU), law(base.states[0]).std()
    with without_onednn():
        train(carried, loss_at, Schedule(steps, 2e-2), seed=seed)
    return replace(base, model=SideBranch(base.model, carried).eval())
