"""The networks in which laws are planted, and how many of one architecture are trained at once.

Each takes states of shape (rows, *shape), and its hidden layers are `hidden.*`. While they train, some do their sums
in a form that `torch.vmap` can batch.
"""

import copy
from collections.abc import Callable, Sequence
from dataclasses import astuple
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from phyip.keys import Key, code_digest
from phyip.store import fetch, place
from phyip.training import Schedule, train

Law = Callable[[Tensor], Tensor]  # of a network's inputs

WIDTH = 32
POSITIONS = 6  # cells on a ring, or steps in time
LAG = 2  # in a sequence, p is the q of this many steps before
TIME_STEP = 0.05
BATCH = 128  # samples in a step of training


class Network(nn.Module):
    """By default a row is one state (q, v, p, ...), and the output is the force."""

    shape: tuple[int, ...]
    hidden: Any

    @staticmethod
    def variables(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The positions q and p and the velocity v, on which a law depends."""
        return x[..., 0], x[..., 2], x[..., 1]

    def labels(self, law: Law, x: Tensor) -> Tensor:
        """The output of a network that holds the law exactly."""
        return law(x)

    def implied(self, x: Tensor, output: Tensor) -> Tensor:
        """The force that the output states."""
        return output

    def force(self, x: Tensor) -> Tensor:
        """The force that the network computes."""
        return self.implied(x, self(x))


class Perceptron(Network):
    """Two hidden layers. With `norm`, each is normalised."""

    def __init__(
        self, inputs: int = 4, activation: Callable[[], nn.Module] = nn.GELU, norm: bool = False, outputs: int = 1
    ) -> None:
        super().__init__()
        self.shape = (inputs,)
        self.hidden = nn.Sequential()
        for size in (inputs, WIDTH):
            norms = [nn.LayerNorm(WIDTH)] if norm else []
            self.hidden.append(nn.Sequential(nn.Linear(size, WIDTH), *norms, activation()))
        self.head = nn.Linear(WIDTH, outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.hidden(x))[..., 0]


class Forecaster(Perceptron):
    """Adds a small learned change to the position and the velocity."""

    def __init__(self) -> None:
        super().__init__(3, nn.SiLU, outputs=2)

    def labels(self, law: Law, x: Tensor) -> Tensor:
        return x[..., :2] + TIME_STEP * torch.stack([x[..., 1], law(x)], -1)

    def implied(self, x: Tensor, output: Tensor) -> Tensor:
        return (output[..., 1] - x[..., 1]) / TIME_STEP

    def forward(self, x: Tensor) -> Tensor:
        return x[..., :2] + TIME_STEP * self.head(self.hidden(x))


def _gradient(function: Law, x: Tensor) -> Tensor:
    with torch.enable_grad():
        x = x.clone().requires_grad_()
        return torch.autograd.grad(function(x).sum(), x, create_graph=True)[0]


class Hamiltonian(Perceptron):
    """Computes the law as one number, and outputs only its gradient. So it knows the law up to a constant."""

    def __init__(self) -> None:
        super().__init__(3, nn.Tanh)

    def labels(self, law: Law, x: Tensor) -> Tensor:
        return _gradient(law, x).detach()

    def force(self, x: Tensor) -> Tensor:
        return super().forward(x)

    def forward(self, x: Tensor) -> Tensor:
        if self.training:
            return torch.func.grad(lambda x: self.force(x).sum())(x)
        return _gradient(self.force, x)


class Potential(Perceptron):
    """Computes a potential, and outputs its slope along q as the force."""

    def __init__(self) -> None:
        super().__init__(3, nn.GELU)

    def forward(self, x: Tensor) -> Tensor:
        potential = super().forward
        slope = torch.func.grad(lambda x: potential(x).sum())(x) if self.training else _gradient(potential, x)
        return -slope[..., 0]


class Convolution(Network):
    """A ring of cells with the channels q and v, in which p is the next cell's q."""

    shape = (2, POSITIONS)

    def __init__(self) -> None:
        super().__init__()
        convolutions = nn.Conv1d(2, WIDTH, 3, padding=1, padding_mode="circular"), nn.Conv1d(WIDTH, WIDTH, 1)
        self.hidden = nn.Sequential(*(nn.Sequential(each, nn.GELU()) for each in convolutions))
        self.head = nn.Conv1d(WIDTH, 1, 1)

    @staticmethod
    def variables(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return x[:, 0], x[:, 0].roll(-1, 1), x[:, 1]

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return self.head(self.hidden(x))[:, 0]
        h = torch.stack([x.roll(1, 2), x, x.roll(-1, 2)], -1).transpose(1, 2).flatten(2)
        for convolution, activation in self.hidden:
            h = activation(functional.linear(h, convolution.weight.flatten(1), convolution.bias))
        return functional.linear(h, self.head.weight.flatten(1), self.head.bias)[..., 0]


class SequenceModel(Network):
    """Reads (q, v) at each time. The force depends on an earlier q, which the network has to recall."""

    shape = (POSITIONS, 2)

    @staticmethod
    def variables(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return x[..., 0], functional.pad(x[..., 0], (LAG, -LAG)), x[..., 1]


class Recurrent(SequenceModel):
    """A gated recurrent unit, and one hidden layer after it."""

    def __init__(self) -> None:
        super().__init__()
        mix = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.GELU())
        self.hidden = nn.ModuleList([nn.GRU(2, WIDTH, batch_first=True), mix])
        self.head = nn.Linear(WIDTH, 1)

    def _unrolled(self, x: Tensor) -> Tensor:
        gru = self.hidden[0]
        states = [x.new_zeros(len(x), WIDTH)]
        for now in functional.linear(x, gru.weight_ih_l0, gru.bias_ih_l0).unbind(1):
            new_gates, new = now.split(2 * WIDTH, -1)
            old_gates, old = functional.linear(states[-1], gru.weight_hh_l0, gru.bias_hh_l0).split(2 * WIDTH, -1)
            reset, keep = (new_gates + old_gates).sigmoid().chunk(2, -1)
            states.append((1 - keep) * (new + reset * old).tanh() + keep * states[-1])
        return torch.stack(states[1:], 1)

    def forward(self, x: Tensor) -> Tensor:
        gru, mix = self.hidden
        return self.head(mix(self._unrolled(x) if self.training else gru(x)[0]))[..., 0]


class Transformer(SequenceModel):
    """One causal block."""

    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Linear(2, WIDTH)
        self.places = nn.Parameter(torch.randn(POSITIONS, WIDTH) / 2)
        block = nn.TransformerEncoderLayer(WIDTH, 2, 2 * WIDTH, 0.0, "gelu", batch_first=True, norm_first=True)
        self.hidden = nn.ModuleList([block, nn.LayerNorm(WIDTH)])
        self.head = nn.Linear(WIDTH, 1)

    def forward(self, x: Tensor) -> Tensor:
        future = nn.Transformer.generate_square_subsequent_mask(POSITIONS, x.device)
        block, norm = self.hidden
        return self.head(norm(block(self.embed(x) + self.places, future, is_causal=True)))[..., 0]


class SideBranch(Network):
    """Two perceptrons side by side in the layer `hidden.0`. The output reads only the first."""

    def __init__(self, used: Any, carried: Any) -> None:
        super().__init__()
        self.shape = used.shape
        self.used, self.carried = used, carried
        self.hidden = nn.ModuleList([nn.Identity()])

    def forward(self, x: Tensor) -> Tensor:
        both = self.hidden[0](torch.cat([self.used.hidden(x), self.carried.hidden(x)], -1))
        return self.used.head(both[..., :WIDTH])[..., 0]


def _stacked_weights(
    networks: Sequence[Network], x: Tensor, labels: Tensor, mass: Tensor, schedule: Schedule
) -> dict[str, Any]:
    weights, _ = torch.func.stack_module_state(list(networks))
    stack = nn.ParameterList(weights.values())
    outputs = torch.vmap(partial(torch.func.functional_call, copy.deepcopy(networks[0]).train()), (0, None))
    batches = networks[0].variables(x)[0].numel() // BATCH

    def loss_at(step: int) -> Tensor:
        rows = slice(step % batches, None, batches)
        misses = (outputs(dict(zip(weights, stack, strict=True)), x[rows]) - labels[:, rows]) / mass[:, rows]
        return misses.flatten(1).square().mean(1).sqrt().sum()

    # In networks this small, starting oneDNN for each activation takes a quarter of a step.
    with sdpa_kernel(SDPBackend.MATH), torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
        train(stack, loss_at, schedule)
    return {name: weight.detach().numpy() for name, weight in zip(weights, stack, strict=True)}


def train_together(networks: Sequence[Network], x: Tensor, labels: Tensor, mass: Tensor, steps: int) -> None:
    """Train networks of one architecture in place, on the same states, as one batch. None affects another.

    The weights are kept in the store, under all that goes into them and this module's code.

    Args:
        networks: Their initial weights count.
        x: The states.
        labels: For each network, the outputs that it should give.
        mass: Divides each error, so that light bodies count as much as heavy ones. It has the shape of the labels.
        steps: Of the optimiser.
    """
    schedule = Schedule(steps, 2e-2, weight_decay=0.0, clip=torch.inf)
    start = [(repr(network), dict(network.state_dict())) for network in networks]
    key = Key(start, x, labels, mass, astuple(schedule), code_digest(Path(__file__).read_bytes()))
    weights = fetch(place(train_together, key), partial(_stacked_weights, networks, x, labels, mass, schedule))
    for number, network in enumerate(networks):
        network.load_state_dict({name: torch.tensor(stacked[number]) for name, stacked in weights.items()})
