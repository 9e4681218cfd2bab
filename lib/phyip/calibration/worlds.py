"""Small models whose content is known, with the data to audit them on.

`world` trains a network on a force law, and gives the near misses that an audit should not take for that law. `plant`
makes the easy cases: a network that holds a quantity, or that plainly does not.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from phyip.calibration.claims import KINDS
from phyip.calibration.networks import ARCHITECTURES, Perceptron, Regressor, SideBranch
from phyip.errors import require_choice
from phyip.training import Schedule, seeded, train

Law = Callable[[Tensor], Tensor]  # of a model's inputs
Term = Callable[[Tensor, Tensor, Tensor], Tensor]  # of three variables, such as q, p and v

DESIGNS = list(product(ARCHITECTURES, ("regressor", "forecaster"), ("well", "well", "half")))
TIME_STEP = 0.4
HALF = (0.1, 0.5)  # a half-trained network gets such a share of the steps
TIMES = 8  # in a trajectory of an easy case


@dataclass(frozen=True)
class Family:
    """A force `main(q, p, k) + second(q, p, v)`, with the positions q, p and the velocity v uniform in ±1.5.

    Attributes:
        main: The term that depends on the constant k, which is called the knob.
        knobs: The range of k among the family's worlds.
        step: The change in k that makes a neighbouring law.
        second: The term that all of its worlds share.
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

# The quantities of the easy cases. Each takes three standard normal variables.
QUANTITIES: dict[str, Term] = {
    "product": lambda a, b, c: a * b,
    "kinetic energy": lambda a, b, c: a**2 + b**2 + c**2,
    "softened potential": lambda a, b, c: (1 + a**2 + b**2) ** -0.5,
    "wave": lambda a, b, c: torch.cos(a + b),
    "distance": lambda a, b, c: (a - b).abs() + c.abs(),
}


@dataclass(frozen=True, eq=False)
class World:
    """A planted model, whose layers are `hidden.*`.

    Attributes:
        design: Its architecture, its task (`regressor` or `forecaster`), and whether it is `well` or `half` trained.
        force: `force(x, distance, terms)`, as for `law`.
        states: Inputs to fit probes on, and to test them on.
        variables: Picks q, p and v from the inputs.
    """

    model: nn.Module
    design: dict[str, str]
    force: Callable[[Tensor, float, int], Tensor]
    states: tuple[Tensor, Tensor]
    variables: Callable[[Tensor], tuple[Tensor, Tensor, Tensor]]

    def law(self, distance: float = 0.0, terms: int = 2) -> Law:
        """By default the model's own law. `distance` moves the knob by so many steps, and `terms` may be 1 to 3."""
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
        if self.design["task"] == "regressor":
            return output[..., 0]
        return (output[..., 1] - x[..., 1]) / TIME_STEP


def _uniform(*shape: int) -> Tensor:
    return 3 * torch.rand(*shape) - 1.5


def _train(model: nn.Module, loss_at: Callable[[int], Tensor], steps: int, seed: int) -> None:
    # In networks this small, starting oneDNN for each activation takes a quarter of a training step.
    with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
        train(model, loss_at, Schedule(steps, 2e-2), seed=seed)


def world(family: str, index: int, seed: int, *, steps: int = 800) -> World:
    """Draw a law of the family and a network, and train that. `index` goes through the 18 designs in turn.

    A regressor gives the force. A forecaster gives the next position and velocity, of which the force is a small part.
    """
    require_choice("family", family, FAMILIES)
    laws = FAMILIES[family]
    architecture, task, training = DESIGNS[index % len(DESIGNS)]
    network = ARCHITECTURES[architecture]
    seeds = (list(FAMILIES).index(family), index, seed)
    rng = np.random.default_rng(seeds)
    inputs = int(rng.integers(3, 7) if architecture == "MLP" else rng.integers(2, 4))
    knob = rng.uniform(*laws.knobs)
    knob_step = rng.choice([-1, 1]) * laws.step
    width = int(rng.choice([24, 32, 48]))
    activation = (nn.GELU, nn.SiLU, nn.Tanh)[rng.integers(3)]
    samples = int(rng.integers(1200, 3000))
    share = rng.uniform(*HALF) if training == "half" else 1

    def force(x: Tensor, distance: float, terms: int) -> Tensor:
        q, p, v = network.variables(x)
        total = laws.main(q, p, knob + distance * knob_step)
        for term in (laws.second, laws.third)[: terms - 1]:
            total = total + term(q, p, v)
        return total

    def draw(count: int) -> Tensor:
        return _uniform(count // math.prod(network.shape), *network.shape, inputs)

    def loss_at(step: int) -> Tensor:
        x = draw(128)
        q, _, v = network.variables(x)
        f = force(x, 0.0, 2)
        moved = [q + TIME_STEP * (v + TIME_STEP * f / 2), v + TIME_STEP * f]
        labels = torch.stack([f] if task == "regressor" else moved, -1)
        return (model(x) - labels).square().mean()

    with seeded(*seeds):
        model = network(inputs, width, 1 if task == "regressor" else 2, activation)
        states = draw(samples), draw(samples // 2)
    _train(model, loss_at, 1 + int(steps * share), seed=index)
    design = {"architecture": architecture, "task": task, "training": training}
    return World(model, design, force, states, network.variables)


def with_side_branch(base: World, law: Law, seed: int, *, steps: int = 300) -> World:
    """A planted MLP, whose layer `hidden.0` also carries a network that was trained on `law` and that nothing reads."""
    inputs = base.states[0].shape[1]
    scale = law(base.states[0]).std()
    with seeded(seed):
        carried = Perceptron(inputs, 24, 1, nn.GELU)

    def loss_at(step: int) -> Tensor:
        x = _uniform(128, inputs)
        return (carried(x)[:, 0] - law(x) / scale).square().mean()

    _train(carried, loss_at, steps, seed)
    return replace(base, model=SideBranch(base.model, carried).eval())


@dataclass(frozen=True, eq=False)
class Case:
    """An easy case: a model, and one batch each to fit and to test on."""

    model: Regressor
    train: list[tuple[Tensor, Tensor]]
    test: list[tuple[Tensor, Tensor]]


def plant(kind: str, index: int, seed: int, *, steps: int = 300) -> Case:
    """Draw an architecture, a quantity and a sample size, and train the model as `kind` says.

    `trained on something else` learns the same formula of other variables. `untrained` has its
    weights scaled by 0.5 to 3, so that it is not simply a draw from torch's default.
    """
    require_choice("kind", kind, KINDS)
    seeds = (index, KINDS.index(kind), seed)
    rng = np.random.default_rng((*seeds, 1))
    inputs = int(rng.integers(6, 11))
    width = int(rng.choice([16, 32, 48]))
    lag = bool(rng.integers(2))
    quantity = QUANTITIES[rng.choice(list(QUANTITIES))]
    activation = (nn.GELU, nn.ReLU, nn.SiLU)[rng.integers(3)]
    columns = rng.permutation(2 * inputs if lag else inputs)
    samples = int(rng.integers(400, 2000))
    noise_share = rng.uniform(0, 0.3)
    asked = columns[:3]
    taught = columns[3:6] if kind == "trained on something else" else asked

    def value(x: Tensor, variables: Any) -> Tensor:
        a, b, c = model.seen(x)[..., variables].unbind(-1)
        return a - 2 * b + c if kind == "linear in the input" else quantity(a, b, c)

    def draw(count: int) -> Tensor:
        return torch.randn(count // TIMES, TIMES, inputs) if lag else torch.randn(count, inputs)

    def labelled(count: int) -> list[tuple[Tensor, Tensor]]:
        x = draw(count)
        noise = noise_share * typical.std() * torch.randn(x.shape[:-1])
        return [(x, noise if kind == "pure noise" else value(x, asked) + noise)]

    def loss_at(step: int) -> Tensor:
        x = draw(96)
        labels = (value(x, taught) - typical.mean()) / typical.std()
        return (model(x) - labels).square().mean()

    with seeded(*seeds, 2):
        model = Regressor(inputs, width, activation, lag)
        typical = value(draw(2000), asked)
        case = Case(model, labelled(samples), labelled(samples // 2))
    if kind == "untrained":
        gain = rng.uniform(0.5, 3)
        model.load_state_dict({name: gain * weight for name, weight in model.state_dict().items()})
    else:
        train(model, loss_at, Schedule(int(steps * rng.uniform(0.5, 1.5)) + 1, 1e-2), seed=index)
    return case
