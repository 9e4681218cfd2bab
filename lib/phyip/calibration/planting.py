"""Networks whose content is known: the kinds, how each is planted, and the truth about it.

The truth is measured from the network's own output, with none of the audit's code.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm, weight_norm

from phyip.calibration import architectures as nets
from phyip.calibration.architectures import Network, Perceptron
from phyip.calibration.laws import DEVELOPMENT, HELD_OUT, Force, variants
from phyip.errors import require_choice
from phyip.training import seeded

FAMILIES = {"development": DEVELOPMENT, "held-out": HELD_OUT}
NOTHING = "nothing"  # what an untrained network is taught
MIXED = ("target", "neighbour", "target", "between", NOTHING)
TRAINING, FITTING, TESTING, MEASURING = 16384, 1500, 750, 6000  # samples


@dataclass(frozen=True)
class Kind:
    """One kind of case.

    Attributes:
        network: Builds the architecture.
        taught: The networks take turns at these laws, from `laws.variants`.
        steps: Of training.
        rivals: The laws that the audit is offered beside the target.
        closeness: The range of the neighbour's distance, in the family's steps.
        force: Further fields of the target's `Force`.
        noise: The most noise on the audit's labels, as a share of their spread.
        twins: Whether input 3 closely follows q.
        side_branch: Whether the layer also carries a network that was taught the target, and that nothing reads.
        parametrised: Whether trained layers get a weight norm, and untrained ones a spectral norm.
        options: What the audit must be told about the architecture.
    """

    network: Callable[[], Network]
    taught: tuple[str, ...] = MIXED
    steps: int = 1000
    rivals: tuple[str, ...] = ("neighbour", "one more term")
    closeness: tuple[float, float] = (0.8, 1.0)
    force: dict[str, Any] = field(default_factory=dict)
    noise: float = 0.0
    twins: bool = False
    side_branch: bool = False
    parametrised: bool = False
    options: dict[str, Any] = field(default_factory=dict)


def _turns(first: str, second: str) -> tuple[str, ...]:
    """Five turns, since a number that shares no factor with the four families meets every one of them."""
    return first, second, first, second, first


KINDS = {
    "trained on the target": Kind(partial(Perceptron, 6), ("target",)),
    "untrained": Kind(partial(Perceptron, 3, nn.Tanh), (NOTHING,)),
    "poorly trained": Kind(Perceptron, ("target",) * 4 + ("neighbour",), steps=120),
    "trained on a rival": Kind(partial(Perceptron, 5, nn.SiLU), _turns("neighbour", "one more term")),
    "close rival": Kind(Perceptron, _turns("target", "neighbour"), closeness=(0.08, 0.5)),
    "law not offered": Kind(Perceptron, _turns("between", "one term less")),
    "trained on a correlate": Kind(Perceptron, _turns("twin's force", "varying inertia"), twins=True),
    "side branch": Kind(Perceptron, _turns("varying inertia", "another force"), steps=600, side_branch=True),
    "linear term": Kind(
        partial(Perceptron, 6),
        ("target", "opposite drag", "target", "no drag", "opposite drag"),
        rivals=("neighbour", "no drag"),
        force={"drag": 0.4},
    ),
    "heavy tails": Kind(
        Perceptron,
        ("target", "heavy masses only", "target", "neighbour", "heavy masses only"),
        steps=2500,
        force={"decades": 2},
    ),
    "noisy labels": Kind(partial(Perceptron, 4, nn.ReLU), noise=0.2),
    "layer norm": Kind(partial(Perceptron, 4, nn.SiLU, norm=True)),
    "parametrised layers": Kind(partial(Perceptron, 3, nn.Tanh), (*MIXED[:3], NOTHING, NOTHING), parametrised=True),
    "residual forecaster": Kind(nets.Forecaster),
    "gradient of the target": Kind(nets.Hamiltonian),
    "gradient of a potential": Kind(nets.Potential),
    "convolution": Kind(nets.Convolution, options={"sequence": False}),
    "recurrent": Kind(nets.Recurrent),
    "transformer": Kind(nets.Transformer),
}


def _states(kind: Kind, network: Network, samples: int) -> Tensor:
    """Uniform in ±1.5. In a sequence, each time resembles the one before."""
    x = torch.randn(samples // (nets.POSITIONS if len(network.shape) > 1 else 1), *network.shape)
    if isinstance(network, nets.SequenceModel):
        for time in range(1, nets.POSITIONS):
            x[:, time] = 0.6 * x[:, time - 1] + 0.8 * x[:, time]
    if kind.twins:
        x[:, 3] = 0.96 * x[:, 0] + 0.28 * x[:, 3]
    return 3 * torch.special.ndtr(x) - 1.5


@dataclass(eq=False)
class Planted:
    """A network, and what an audit of it is given.

    Attributes:
        labels: Its kind, index, family and the law that it was taught.
        laws: The target, the rivals and the law that it was taught, by name.
        rivals: Those of the laws that the audit is offered.
        data: Batches to fit probes on, and to test them on.
        fresh: Other states, on which the truth is measured.
    """

    labels: dict[str, Any]
    model: Network
    laws: dict[str, Force]
    rivals: dict[str, Force]
    data: list[list[tuple[Tensor, Tensor]]]
    fresh: Tensor

    def distances(self, values: Tensor, *, any_zero: bool = False) -> dict[str, float]:
        """The root mean square of values on the fresh states less each law, over the target's spread. Per unit mass."""
        target = self.laws["target"]
        mass = target.mass(self.fresh)
        spread = (target(self.fresh) / mass).std()
        misses = {name: (values.detach() - law(self.fresh)) / mass / spread for name, law in self.laws.items()}
        return {name: float(miss.std() if any_zero else miss.square().mean().sqrt()) for name, miss in misses.items()}

    def errors(self, network: Any) -> dict[str, float]:
        """How far the force that the model, or a branch of it, computes is from each law."""
        return self.distances(network.force(self.fresh), any_zero=isinstance(network, nets.Hamiltonian))


def _untrained(name: str, families: str, index: int, seeds: tuple[int, ...]) -> Planted:
    kind, rng = KINDS[name], np.random.default_rng(seeds)
    title, family = list(FAMILIES[families].items())[index % len(FAMILIES[families])]
    taught = kind.taught[index % len(kind.taught)]
    step = rng.choice([-1, 1]) * family.step * np.exp(rng.uniform(*np.log(kind.closeness)))
    noise = kind.noise * rng.uniform(0.25, 1)
    with seeded(*seeds):
        model = kind.network().eval()
        target = Force(family, model.variables, rng.uniform(*family.constants), **kind.force)
        *audited, fresh = (_states(kind, model, samples) for samples in (FITTING, TESTING, MEASURING))
        data = [[(x, target(x) + noise * target(fresh).std() * torch.randn_like(target(x)))] for x in audited]
    if taught == NOTHING:
        # So that it is not simply a draw from torch's default.
        gain = rng.uniform(0.5, 3)
        model.load_state_dict({key: gain * weight for key, weight in model.state_dict().items()})
    laws = {key: law for key, law in variants(target, float(step)).items() if key in ("target", taught, *kind.rivals)}
    labels = {"kind": name, "index": index, "family": title, "taught": taught}
    return Planted(labels, model, laws, {key: laws[key] for key in kind.rivals}, data, fresh)


def _teach(kind: Kind, pupils: list[tuple[Network, Force]], seeds: tuple[int, ...]) -> None:
    if not pupils:
        return
    with seeded(*seeds):
        x = _states(kind, pupils[0][0], TRAINING)
    labels = torch.stack([network.labels(law, x) for network, law in pupils])
    mass = torch.ones_like(labels) * pupils[0][1].mass(x)
    nets.train_together([network for network, _ in pupils], x, labels, mass, kind.steps)


def plant(name: str, families: str, indices: Iterable[int], seed: int = 0) -> list[Planted]:
    """Draw and train networks of one kind, on the `development` or the `held-out` families."""
    require_choice("kind", name, KINDS)
    require_choice("families", families, FAMILIES)
    kind, seeds = KINDS[name], (seed, list(FAMILIES).index(families), list(KINDS).index(name))
    cases = [_untrained(name, families, index, (*seeds, index, 1)) for index in indices]
    pupils = [(case.model, case.laws[case.labels["taught"]]) for case in cases if case.labels["taught"] != NOTHING]
    for case in cases if kind.side_branch else ():
        with seeded(*seeds, case.labels["index"], 2):
            carried = kind.network()
        case.model = nets.SideBranch(case.model, carried).eval()
        pupils.append((carried, case.laws["target"]))
    _teach(kind, pupils, seeds)
    for case in cases if kind.parametrised else ():
        parametrise: Any = spectral_norm if case.labels["taught"] == NOTHING else weight_norm
        with seeded(*seeds, case.labels["index"], 2):
            for layer in case.model.hidden:
                parametrise(layer[0])
        case.model.eval()
    return cases
