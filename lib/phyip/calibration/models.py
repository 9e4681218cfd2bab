"""Small models whose content is planted, with the data to audit them on."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from phyip.errors import require_choice
from phyip.training import Schedule, seeded, train

KINDS = ("trained on the quantity", "trained on something else", "untrained", "linear in the input", "pure noise")

# Each takes three standard normal variables.
QUANTITIES: dict[str, Callable[[Tensor, Tensor, Tensor], Tensor]] = {
    "product": lambda a, b, c: a * b,
    "kinetic energy": lambda a, b, c: a**2 + b**2 + c**2,
    "softened potential": lambda a, b, c: (1 + a**2 + b**2) ** -0.5,
    "wave": lambda a, b, c: torch.cos(a + b),
    "distance": lambda a, b, c: (a - b).abs() + c.abs(),
}
TIMES = 8


class Network(nn.Module):
    """Two hidden layers and a head. With `lag`, each time step also sees the one before it."""

    def __init__(self, inputs: int, width: int, activation: Callable[[], nn.Module], lag: bool) -> None:
        super().__init__()
        self.lag = lag
        sizes = (inputs * (1 + lag), width)
        self.hidden = nn.Sequential(*(nn.Sequential(nn.Linear(size, width), activation()) for size in sizes))
        self.head = nn.Linear(width, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.hidden(_with_previous(x) if self.lag else x))[..., 0]


def _with_previous(x: Tensor) -> Tensor:
    return torch.cat([x, nn.functional.pad(x, (0, 0, 1, -1))], -1)


@dataclass(frozen=True, eq=False)
class Case:
    """A model, and one batch each to fit and to test on."""

    model: Network
    quantity: str
    train: list[tuple[Tensor, Tensor]]
    test: list[tuple[Tensor, Tensor]]


def plant(kind: str, index: int, seed: int, *, steps: int = 300) -> Case:
    """Draw an architecture, a quantity and a sample size, and train the model as `kind` says.

    `trained on something else` learns the same formula of other variables. `untrained` has its
    weights scaled by 0.5 to 3, so that it is not simply a draw from torch's default.
    """
    require_choice("kind", kind, KINDS)
    rng = np.random.default_rng((index, KINDS.index(kind), seed, 1))
    inputs, width, lag = int(rng.integers(6, 11)), int(rng.choice([16, 32, 48])), bool(rng.integers(2))
    quantity, activation = str(rng.choice(list(QUANTITIES))), (nn.GELU, nn.ReLU, nn.SiLU)[rng.integers(3)]
    columns, shape = rng.permutation(inputs * (1 + lag)), (TIMES, inputs) if lag else (inputs,)
    formula = (lambda a, b, c: a - 2 * b + c) if kind == "linear in the input" else QUANTITIES[quantity]

    def value(x: Tensor, first: int = 0) -> Tensor:
        return formula(*(_with_previous(x) if lag else x)[..., columns[first : first + 3]].unbind(-1))

    def draw(samples: int) -> Tensor:
        return torch.randn(samples // TIMES if lag else samples, *shape)

    with seeded(index, KINDS.index(kind), seed, 2):
        model, typical = Network(inputs, width, activation, lag), value(draw(2000))
        samples, noise = int(rng.integers(400, 2000)), rng.uniform(0, 0.3) * typical.std()
        splits = [
            [(x, (kind != "pure noise") * value(x) + noise * torch.randn(x.shape[:-1]))]
            for x in map(draw, (samples, samples // 2))
        ]

    def loss_at(step: int) -> Tensor:
        x = draw(96)
        label = value(x, 3 if kind == "trained on something else" else 0)
        return (model(x) - (label - typical.mean()) / typical.std()).square().mean()

    if kind == "untrained":
        gain = rng.uniform(0.5, 3)
        model.load_state_dict({name: gain * weight for name, weight in model.state_dict().items()})
    else:
        train(model, loss_at, Schedule(int(steps * rng.uniform(0.5, 1.5)) + 1, 1e-2), seed=index)
    return Case(model, quantity, *splits)
