"""Vafa et al.'s transformer. It trains on their token stream, and answers the chapters as a one-planet model does."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from phyip.orbits.models.stream import STEPS
from phyip.orbits.models.transformer import Architecture, Block, OrbitTransformer, binned
from phyip.orbits.system.populations import LONG_STEP, STEP

# The model's AU for each of the book's. Stretching one step of the book to the long step, and lengths
# by this, gives an exact orbit about a star of the same mass.
LENGTH_SCALE = (LONG_STEP / STEP) ** (2 / 3)
EXTRA_TOKENS = len(STEPS) + 1
SEQUENCES_AT_ONCE = 32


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
    return torch.cat([others[:, :1], torch.stack([planet, others[:, 1:]], 2).flatten(1, 2)], 1)


class StreamBlock(Block):
    """A block that can keep part of its sequence out of its output, and so out of the sight of a hook."""

    def forward(self, hidden: Tensor, aside: list[Tensor] | None = None) -> Tensor:
        """With `aside`, `hidden` is the planet's tokens alone. The list holds the rest, and is updated in place."""
        if aside is None:
            return super().forward(hidden)
        sequence = _join(aside.pop(), hidden)
        others, hidden = _split(sequence + self.attn(self.ln_1(sequence)))
        aside.append(others + self.mlp(self.ln_2(others)))
        # The planet's tokens go last, since a layer that runs twice is read at its last call.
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
        others, hidden = _split(self.embed(_join(torch.cat([step, star], 1), planet)))
        aside = [others]
        for block in self.blocks:
            hidden = block(hidden, aside)
        logits = self.output_head(self.ln_f(aside.pop()[:, 1:]))
        self.ln_f(hidden)  # for the hook through which a fine-tune's new head reads
        return logits

    def forecast(self, position: Tensor) -> Tensor:
        """The mean of the predicted distribution over the bins, in the book's AU."""
        self.require_positions(position)
        forecast = super().forecast
        return torch.cat([forecast(part) for part in position.split(SEQUENCES_AT_ONCE)]) / LENGTH_SCALE
