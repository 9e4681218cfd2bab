"""Vafa et al.'s transformer, and the stream of tokens that it is pretrained on.

A sequence starts with a token for the time step. Then come the (x, y) bins of each planet and of the star, time after
time. The model also answers for one planet's positions, as an `OrbitTransformer` does, so the chapters can run on it.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import ndtri
from torch import Tensor, nn
from torch.nn import functional

from phyip.arrays import Array
from phyip.orbits.simulation import ECCENTRICITY_SHAPE, LONG_STEP, SHORT_STEP, STEP, Elements, G, Range, propagate
from phyip.orbits.transformer import Architecture, Block, OrbitTransformer, binned

# After the bins, the vocabulary has a token for each of these steps, and one for padding that is never used.
STEPS = (SHORT_STEP, LONG_STEP)
EXTRA_TOKENS = len(STEPS) + 1
# The model's AU for each of the book's. Stretching one step of the book to the long step, and lengths
# by this, gives an exact orbit about a star of the same mass.
LENGTH_SCALE = (LONG_STEP / STEP) ** (2 / 3)
SEQUENCES_AT_ONCE = 32


@dataclass(frozen=True)
class System:
    """A star and planets that do not pull on each other, sampled every `step` years.

    Attributes:
        elements: Each planet's orbit relative to the star.
        star_mass: In solar masses.
        planet_masses: In solar masses.
        centre: Where the system lies, in AU.
        step: One of `STEPS`.
    """

    elements: Elements
    star_mass: float
    planet_masses: Array
    centre: Array
    step: float

    def positions(self, count: int) -> Array:
        """The first `count` positions in the order of the stream: at each time the planets, and then the star."""
        planets = len(self.planet_masses)
        times = self.step * np.arange(math.ceil(count / (planets + 1)))
        relative, _ = propagate(self.elements, times)
        # Only the star of a lone planet moves about the centre of mass.
        share = self.planet_masses[0] / (self.star_mass + self.planet_masses[0]) if planets == 1 else 0.0
        star = self.centre - share * relative[:1]
        return np.concatenate([star + relative, star]).swapaxes(0, 1).reshape(-1, 2)[:count]


@dataclass(frozen=True)
class Systems:
    """Where systems are drawn from. The defaults are Vafa et al.'s, in AU and solar masses.

    Attributes:
        planets: The least and the most in a system. Each number is equally likely.
        size: The semi-major axis is uniform in this range.
        star_mass: The 5%, 50% and 95% quantiles of a shifted log-normal distribution.
        star_limits: The star's mass is clipped to these.
        planet_mass: The shape and the scale of a gamma distribution.
        planet_limits: A planet's mass is clipped to these.
        scatter: The standard deviation of each coordinate of a system's centre.
    """

    planets: tuple[int, int] = (1, 10)
    size: Range = (0.3, 32.0)
    star_mass: tuple[float, float, float] = (0.49, 0.95, 1.58)
    star_limits: Range = (0.1, 5.0)
    planet_mass: tuple[float, float] = (0.32, 1.1e-3)
    planet_limits: Range = (1e-9, 1e-3)
    scatter: float = 1.0

    def draw(self, seed: int | Sequence[int]) -> System:
        """One system."""
        rng = np.random.default_rng(seed)
        count = rng.integers(*self.planets, endpoint=True)
        low, median, high = self.star_mass
        skew = (high - median) / (median - low)
        star = median + (high - median) * (skew ** (rng.normal() / ndtri(0.95)) - 1) / (skew - 1)
        star = float(np.clip(star, *self.star_limits))
        masses = rng.gamma(*self.planet_mass, count).clip(*self.planet_limits)
        periapsis, phase = rng.uniform(0, 2 * np.pi, (2, count))
        size = rng.uniform(*self.size, count)
        eccentricity = rng.beta(*ECCENTRICITY_SHAPE, count)
        elements = Elements(G * (star + masses), size, eccentricity, periapsis, phase)
        centre = rng.normal(0, self.scatter, 2)
        step = STEPS[rng.integers(len(STEPS))]
        return System(elements, star, masses, centre, step)


def sequences(systems: Iterable[System], length: int, bins: int, extent: float) -> NDArray[np.int64]:
    """Tokens of shape (systems, length, 2): the step's token, and then the bin of each position within ±`extent`."""
    rows = []
    for system in systems:
        step_token = np.full((1, 2), bins + STEPS.index(system.step))
        position = torch.from_numpy(system.positions(length - 1))
        rows.append(np.concatenate([step_token, binned(position, bins, extent).numpy()]))
    return np.array(rows, dtype=np.int64)


@dataclass(frozen=True)
class StreamArchitecture(Architecture):
    """The defaults are Vafa et al.'s sizes. `context` counts tokens, and `extent` is in the model's own AU."""

    encoding: str = "tokens"
    blocks: int = 12
    width: int = 768
    heads: int = 12
    context: int = 999
    bins: int = 7000
    extent: float = 50.0

    @property
    def vocabulary(self) -> int:
        return self.bins + EXTRA_TOKENS

    @property
    def bin_width(self) -> float:
        """In the book's AU."""
        return float(super().bin_width / LENGTH_SCALE)

    @property
    def times(self) -> int:
        return (self.context - 1) // 2


def _split(sequence: Tensor) -> tuple[Tensor, Tensor]:
    """Of a one-planet sequence: the step's token with the star's tokens, and the planet's tokens."""
    return sequence[:, ::2], sequence[:, 1::2]


def _join(others: Tensor, planet: Tensor) -> Tensor:
    """The inverse of `_split`."""
    step, star = others[:, :1], others[:, 1:]
    by_turns = torch.stack([planet, star], 2).flatten(1, 2)
    return torch.cat([step, by_turns], 1)


def _unhooked(hidden: Tensor, *modules: nn.Module) -> Tensor:
    """Pass through these modules in turn without calling their hooks, which are to see the planet's tokens alone."""
    for module in modules:
        hidden = module.forward(hidden)
    return hidden


class StreamBlock(Block):
    """A block that can return the planet's tokens alone, so that a hook sees one activation for each time."""

    def forward(self, hidden: Tensor, aside: list[Tensor] | None = None) -> Tensor:
        """With `aside`, `hidden` is the planet's tokens alone. The list holds the rest, and is updated in place."""
        if aside is None:
            return super().forward(hidden)
        sequence = _join(aside.pop(), hidden)
        others, hidden = _split(sequence + self.attn(self.ln_1(sequence)))
        aside.append(others + _unhooked(others, self.ln_2, *self.mlp))
        return hidden + self.mlp(self.ln_2(hidden))


class StreamTransformer(OrbitTransformer):
    """`logits` takes tokens. `forward` and `forecast` take one planet's positions, in the book's units.

    Those positions are scaled by `LENGTH_SCALE`, and laid out as the long step's token and then the
    planet and the star by turns. Each block, and `ln_f`, puts out one activation for each time: that of
    the planet's token, where Vafa et al. put their labels. The forecast comes from the star's token after it.
    """

    block_type = StreamBlock

    def reset_parameters(self) -> None:
        """GPT-2's scheme, which Vafa et al. use."""
        for name, module in self.named_modules():
            if isinstance(module, nn.Linear | nn.Embedding):
                shrink = math.sqrt(2 * len(self.blocks)) if name.endswith("c_proj") else 1
                nn.init.normal_(module.weight, std=0.02 / shrink)
            if isinstance(module, nn.Linear):
                nn.init.zeros_(module.bias)

    def logits(self, tokens: Tensor) -> Tensor:
        """For tokens of shape (sequences, length, 2), the next one's logits, with the vocabulary as a last axis."""
        hidden = self.embed(tokens)
        for block in self.blocks:
            hidden = block(hidden)
        return self.output_head(self.ln_f(hidden)).unflatten(-1, (2, -1))

    def stream_loss(self, tokens: Tensor) -> Tensor:
        """The mean cross-entropy of each next token."""
        return functional.cross_entropy(self.logits(tokens[:, :-1]).flatten(0, 2), tokens[:, 1:].flatten())

    def tokenise(self, position: Tensor) -> Tensor:
        """The bin of each coordinate, once it is scaled."""
        return binned(position * LENGTH_SCALE, self.architecture.bins, self.architecture.extent)

    def forward(self, position: Tensor) -> Tensor:
        """The logits of the planet's next position, at every time."""
        self.require_positions(position)
        planet, star = self.tokenise(position), self.tokenise(torch.zeros_like(position))
        step = torch.full_like(planet[:, :1], self.architecture.bins + STEPS.index(LONG_STEP))
        tokens = _join(torch.cat([step, star], 1), planet)
        others, hidden = _split(self.embed(tokens))
        aside = [others]
        for block in self.blocks:
            hidden = block(hidden, aside)
        logits = self.output_head(_unhooked(aside.pop()[:, 1:], self.ln_f))
        self.ln_f(hidden)  # for the hook through which a fine-tune's new head reads
        return logits

    def forecast(self, position: Tensor) -> Tensor:
        """The mean of the predicted distribution over the bins, in the book's AU."""
        self.require_positions(position)
        forecast = super().forecast
        return torch.cat([forecast(part) for part in position.split(SEQUENCES_AT_ONCE)]) / LENGTH_SCALE
