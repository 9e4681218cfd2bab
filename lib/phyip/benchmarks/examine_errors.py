"""How often `examine` is wrong or unclear, on simulators with known faults and on networks that learned from them.

A system is a force with one constant. Each of its worlds has a known answer to each question, and a network inherits
the answers of the world that it was trained in. The thresholds were settled on `SETTLED`, and `REPORTED` is reported.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from phyip import checks
from phyip.arrays import Array
from phyip.examining import examine
from phyip.progress import progress
from phyip.training import Schedule, seeded, train

DT, STATES, CELLS = 0.1, 200, 24
WELL_TRAINED = 0.02  # held-out RMS error, as a share of the change of the worse component
Step = Callable[[Array], Array]


@dataclass(frozen=True)
class System:
    """States are (rows, 2, size): positions and velocities. Every potential is even, so s → -s is a symmetry.

    Attributes:
        potential: Of the positions and the constant, for each row.
        force: Minus its gradient.
        constants: That of the true law, and that of the rival which is offered beside it.
        orbits: Whether the starts circle a centre. Otherwise they fill a box.
    """

    potential: Callable[[Array, float], Array]
    force: Callable[[Array, float], Array]
    constants: tuple[float, float]
    size: int
    orbits: bool = False

    def starts(self, count: int, rng: np.random.Generator, width: float = 1.0) -> Array:
        if not self.orbits:
            return width * rng.uniform(-1, 1, (count, 2, self.size)) * [[1.2], [0.7]]
        low, high = 1.4 - 0.4 * width**2, 1.4 + 0.4 * width**3
        place = rng.uniform(low, high, count) * np.exp(2j * np.pi * rng.random(count))
        radius = abs(place)
        speed = np.sqrt(radius * abs(self.force(radius[:, None], self.constants[0])[:, 0]))
        spread = 0.1 * width**3 * (rng.uniform(-1, 1, count) + 1j * rng.uniform(-1, 1, count))
        return np.stack([place, place / radius * speed * (1j * rng.choice([-1, 1], count) + spread)], 1)[
            ..., None
        ].view(float)


def _radius(q: Array) -> Array:
    return np.asarray(np.linalg.norm(q, axis=1, keepdims=True))


def _stretch(q: Array) -> Array:
    return np.roll(q, -1, axis=1) - q


def _pull(tension: Array) -> Array:
    return tension - np.roll(tension, 1, axis=1)


SETTLED = {
    "pendulum": System(lambda q, c: -np.cos(c * q).sum(1) / c**2, lambda q, c: -np.sin(c * q) / c, (1.0, 1.6), size=1),
    "gravity": System(
        lambda q, c: _radius(q)[:, 0] ** (c + 1) / (c + 1),
        lambda q, c: -q * _radius(q) ** (c - 1),
        (-2.0, -1.2),
        size=2,
        orbits=True,
    ),
    "sine-Gordon chain": System(
        lambda q, c: (_stretch(q) ** 2 / 4 - c * np.cos(q)).sum(1),
        lambda q, c: _pull(_stretch(q) / 2) - c * np.sin(q),
        (1.0, 2.0),
        size=CELLS,
    ),
}
REPORTED = {
    "Duffing": System(lambda q, c: (q**2 / 2 + c * q**4 / 4).sum(1), lambda q, c: -q - c * q**3, (0.2, 0.9), size=1),
    "coupled quartic": System(
        lambda q, c: (q**2).sum(1) / 2 + c * q.prod(1) ** 2 / 2,
        lambda q, c: -q - c * q * q[:, ::-1] ** 2,
        (0.2, 1.2),
        size=2,
    ),
    "softened gravity": System(
        lambda q, c: -((_radius(q)[:, 0] ** 2 + c**2) ** -0.5),
        lambda q, c: -q * (_radius(q) ** 2 + c**2) ** -1.5,
        (0.4, 0.9),
        size=2,
        orbits=True,
    ),
    "FPUT chain": System(
        lambda q, c: (_stretch(q) ** 2 / 2 + c * _stretch(q) ** 4 / 4).sum(1),
        lambda q, c: _pull(_stretch(q) + c * _stretch(q) ** 3),
        (0.05, 0.3),
        size=CELLS,
    ),
    "phi-four chain": System(
        lambda q, c: (_stretch(q) ** 2 / 4 + c * q**4 / 4).sum(1),
        lambda q, c: _pull(_stretch(q) / 2) - c * q**3,
        (0.4, 1.5),
        size=CELLS,
    ),
}

# Each world's share of the way from the true constant to the rival's. The last three also have a fault.
WORLDS = {"true": 0.0, "rival": 1.0, "between": 0.3, "damped": 0.0, "tilted": 0.0, "patched": 0.0}
FAULT = 0.5  # as a share of the force


def constant_of(system: System, world: str) -> float:
    true, rival = system.constants
    return true + WORLDS[world] * (rival - true)


def flow(system: System, world: str, states: Array, c: float | None = None) -> Array:
    """The time derivative. A tilt is a constant push, and a patch doubles the force on a fifth of the states."""
    position, velocity = states[:, 0], states[:, 1]
    force = system.force(position, constant_of(system, world) if c is None else c)
    size = FAULT * (2.0 if system.size == CELLS else 0.6)
    if world == "damped":
        force = force - size * velocity
    elif world == "tilted":
        force = force + size / 2
    elif world == "patched":
        force = force * np.where(velocity[:, :1] > 0.45, 2.0, 1.0)
    return np.stack([velocity, force], axis=1)


def runge_kutta(rate: Callable[[Any], Any], states: Any) -> Any:
    k1 = rate(states)
    k2 = rate(states + DT / 2 * k1)
    k3 = rate(states + DT / 2 * k2)
    return states + DT / 6 * (k1 + 2 * k2 + 2 * k3 + rate(states + DT * k3))


def exact(system: System, world: str, states: Array, c: float | None = None) -> Array:
    """One step from states, or from the last frame of windows."""
    return np.asarray(runge_kutta(partial(flow, system, world, c=c), states[:, -1] if states.ndim == 4 else states))


def leapfrog(rate: Step, states: Array) -> Array:
    for share, moved in ((0.5, [[0], [1]]), (1.0, [[1], [0]]), (0.5, [[0], [1]])):
        states = states + share * DT * rate(states) * moved
    return states


def windows(step: Step, states: Array, context: int | None) -> Array:
    frames = [states]
    while len(frames) < (context or 0):
        frames.append(step(frames[-1]))
    return np.stack(frames, axis=1) if context else states


def _perceptron(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, 48), nn.GELU(), nn.Linear(48, 48), nn.GELU(), nn.Linear(48, outputs))


class Network(nn.Module):
    """A step that adds a learned change to the last state. A Hamiltonian network integrates a learned energy."""

    def __init__(self, kind: str, size: int) -> None:
        super().__init__()
        self.kind = kind
        self.context = 3 if kind in ("recurrent", "transformer") else None
        self.body: nn.Module
        if kind == "convolutional":
            near = nn.Conv1d(2, 24, 3, padding=1, padding_mode="circular")
            self.body = nn.Sequential(near, nn.GELU(), nn.Conv1d(24, 24, 1), nn.GELU(), nn.Conv1d(24, 2, 1))
        elif kind == "recurrent":
            self.body = nn.GRU(2 * size, 32, batch_first=True)
        elif kind == "transformer":
            self.embed = nn.Linear(2 * size, 32)
            self.places = nn.Parameter(0.3 * torch.randn(3, 32))
            self.body = nn.TransformerEncoderLayer(32, 2, 64, 0.0, "gelu", batch_first=True, norm_first=True)
        else:
            self.body = _perceptron(2 * size, 1 if kind == "Hamiltonian" else 2 * size)
        if self.context:
            self.head = nn.Sequential(nn.Linear(32, 32), nn.GELU(), nn.Linear(32, 2 * size))

    def rate(self, states: Tensor) -> Tensor:
        if self.kind == "convolutional":
            return self.body(states)
        if self.kind == "Hamiltonian":
            energy = self.body(states.requires_grad_().flatten(1)).sum()
            slope = torch.autograd.grad(energy, states, create_graph=self.training)[0]
            return torch.stack([slope[:, 1], -slope[:, 0]], dim=1)
        if self.kind == "recurrent":
            rates = self.head(self.body(states.flatten(2))[0][:, -1])
        elif self.kind == "transformer":
            rates = self.head(self.body(self.embed(states.flatten(2)) + self.places)[:, -1])
        else:
            rates = self.body(states.flatten(1))
        return rates.unflatten(1, (2, -1))

    def forward(self, states: Tensor) -> Tensor:
        if self.kind == "Hamiltonian":
            return runge_kutta(self.rate, states)
        return (states[:, -1] if self.context else states) + DT * self.rate(states)


def trained(system: System, world: str, kind: str, steps: int, seed: int) -> tuple[Network, float]:
    """A network, and its held-out error. It sees a wider range of states than it is examined on."""
    with seeded(seed):
        network = Network(kind, system.size)
    rng, step = np.random.default_rng((seed, 1)), partial(exact, system, world)
    inputs = windows(step, system.starts(8192, rng, width=1.3), network.context)
    last = inputs[:, -1] if network.context else inputs
    rates = flow(system, world, inputs) if kind == "Hamiltonian" else (step(inputs) - last) / DT
    x, y = torch.tensor(inputs).float(), torch.tensor(rates).float()
    batches = 512 if kind == "convolutional" else 128

    def loss_at(number: int) -> Tensor:
        rows = slice(number % batches, None, batches)
        return (network.rate(x[rows].clone()) - y[rows]).square().mean().sqrt()

    train(network, loss_at, Schedule(steps, 2e-2), seed=seed)
    held_out = windows(step, system.starts(500, rng), network.context)
    change = step(held_out) - (held_out[:, -1] if network.context else held_out)
    miss = network(torch.tensor(held_out).float()).detach().numpy() - step(held_out)
    return network, float(np.sqrt(np.square(miss).mean((0, 2)) / np.square(change).mean((0, 2))).max())


@dataclass(frozen=True)
class Case:
    """A model of one world. `kind` is its row of the table."""

    kind: str
    system: System
    world: str
    step: Any
    context: int | None = None


def simulators(system: System) -> Iterator[Case]:
    rng = np.random.default_rng(0)
    for world in WORLDS:
        step, rate = partial(exact, system, world), partial(flow, system, world)
        yield Case("exact", system, world, step)
        yield Case("symplectic", system, world, partial(leapfrog, rate))
        yield Case("float32", system, world, lambda s, step=step: step(s).astype(np.float32))
        yield Case("stochastic", system, world, lambda s, step=step: step(s) + 2e-4 * rng.normal(size=s.shape))
        yield Case("Euler", system, world, lambda s, rate=rate: s + DT * rate(s))
    for weights in ([0, 0, 0, 0, 1], [0, 0, 0, -1, 2], [0, -1, 4, -6, 4], [1, -5, 10, -10, 5]):
        yield Case("extrapolation", system, "true", partial(np.einsum, "k,rk...->r...", weights), context=5)


def networks(system: System) -> Iterator[Case]:
    kinds = ["perceptron", "Hamiltonian", "recurrent", "transformer"] if system.size < CELLS else ["convolutional"] * 2
    for number, kind in enumerate(kinds):
        # No Hamiltonian has friction in it.
        worlds = ["true", "rival", "between", "tilted"] + ([] if kind == "Hamiltonian" else ["damped"])
        for index, world in enumerate(worlds):
            for steps in (1200, 100):
                network, error = trained(system, world, kind, steps, seed=10 * number + index)
                label = kind if error < WELL_TRAINED else "poorly trained"
                yield Case(label, system, world, network, network.context)


def questions(case: Case) -> dict[str, tuple[checks.Check, bool | None]]:
    """Each check, and whether the right answer is yes. With None either can be defended, and it is not asked."""
    system, world = case.system, case.world
    own = constant_of(system, world)
    lawful = world in ("true", "rival", "between")
    lawless = case.kind == "extrapolation"

    def energy(states: Array) -> Array:
        return np.asarray(np.square(states[:, 1]).sum(1) / 2 + system.potential(states[:, 0], own))

    def motion(before: Array, after: Array) -> Array:
        return np.asarray(after[:, 1] - before[:, 1] - DT * system.force((before[:, 0] + after[:, 0]) / 2, own))

    law = partial(exact, system, "true")
    laws = dict(zip(("true", "rival"), (partial(law, c=c) for c in system.constants), strict=True))
    start = sum(system.constants) / 2
    # An extrapolation is truly symmetric, and a good one truly follows the equation of motion for a step.
    return {
        "law": (checks.WhichLaw(laws), world in ("true", "rival") and not lawless),
        "constant": (checks.Fit(law, c=start), lawful and not lawless),
        "energy": (checks.Conserves(energy), lawful and not lawless and case.kind != "Euler"),
        "symmetry": (checks.Symmetric(np.negative), None if lawless else world not in ("tilted", "patched")),
        "residual": (checks.Satisfies(motion), None if lawless else lawful),
    }


def outcomes(case: Case, seed: int) -> Iterator[dict[str, Any]]:
    """For each question, whether the answer was right, a wrong yes, a no where yes was right, or unclear."""
    system, asked = case.system, questions(case)
    states = windows(
        partial(exact, system, case.world), system.starts(STATES, np.random.default_rng(seed)), case.context
    )
    # Every other call has a truth: the world with this one's constant and no fault.
    truth = partial(exact, system, "true", c=constant_of(system, case.world)) if seed % 2 else None
    chosen = {name: check for name, (check, holds) in asked.items() if holds is not None}
    exam = examine(case.step, states, chosen, truth=truth, context=case.context, steps=50)
    for name in exam:
        found, holds = exam[name], asked[name][1]
        true = holds
        if name == "law" and found.answer == "yes":
            true = holds and found.law == case.world
        if name == "constant" and found.answer == "yes":
            miss = abs(found.constants["c"].value - constant_of(system, case.world))
            true = holds and miss < 0.15 * abs(system.constants[1] - system.constants[0])
        outcome = {"yes": "right" if true else "wrong yes", "no": "missed" if holds else "right"}
        row = {"kind": case.kind, "world": case.world, "check": name, "holds": holds, "reason": found.reason}
        yield row | {"outcome": outcome.get(found.answer, "unclear")}


def tally(rows: pd.DataFrame) -> pd.DataFrame:
    """Counts by kind of model, and over all."""

    def counts(part: pd.DataFrame) -> dict[str, str]:
        def of(cases: pd.DataFrame, outcome: str) -> str:
            return f"{(cases['outcome'] == outcome).sum()} of {len(cases)}"

        sound = part[part["holds"]]
        return {
            "wrong yes": of(part, "wrong yes"),
            "yes to a fault": of(part[~part["holds"]], "wrong yes"),
            "no to a sound world": of(sound, "missed"),
            "unclear": of(part, "unclear"),
            "law named": of(sound[sound["check"] == "law"], "right"),
        }

    table = {kind: counts(part) for kind, part in rows.groupby("kind", sort=False)}
    return pd.DataFrame(table | {"all": counts(rows)}).T


def measure(systems: dict[str, System]) -> pd.DataFrame:
    """A row for each answer. Each model is examined twice on fresh states, once with a truth and once without."""
    rows = []
    for name, system in progress(systems.items(), "Systems"):
        for number, case in enumerate([*simulators(system), *networks(system)]):
            rows += [row | {"system": name} for seed in (2 * number, 2 * number + 1) for row in outcomes(case, seed)]
    return pd.DataFrame(rows)


def main() -> int:
    """Print the table. The status is 1 if more than 1% of the answers are a wrong yes."""
    torch.set_num_threads(1)
    rows = measure(REPORTED)
    print(tally(rows).to_string())
    return int((rows["outcome"] == "wrong yes").mean() > 0.01)
