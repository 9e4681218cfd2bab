"""One causal transformer that forecasts a planet's next position, from tokens or from real numbers.

Module names follow Vafa et al. (2025), so `blocks.3` means here what it means in the papers.
"""

import math
from collections import OrderedDict
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from phyip.errors import InputError, require_choice
from phyip.orbits.simulation import CONTEXT

ENCODINGS = ("tokens", "continuous")


@dataclass(frozen=True)
class Architecture:
    """The transformer's sizes, and the constants that normalise its input and output.

    Attributes:
        encoding: `tokens` cuts each axis into `bins` between ±`extent` AU and classifies the next
            bin. `continuous` reads positions in units of `position_scale` AU, and predicts the
            displacement in units of `displacement_scale` AU.
    """

    encoding: str
    blocks: int = 6
    width: int = 64
    heads: int = 4
    context: int = CONTEXT
    bins: int = 192
    extent: float = 6.0
    position_scale: float = 1.5
    displacement_scale: float = 0.15

    def __post_init__(self) -> None:
        require_choice("encoding", self.encoding, ENCODINGS)

    @property
    def vocabulary(self) -> int:
        """The number of tokens for each axis."""
        return self.bins

    @property
    def bin_width(self) -> float:
        """In AU."""
        return 2 * self.extent / self.bins

    @property
    def times(self) -> int:
        """The most positions of one planet that the model can be given."""
        return self.context


def binned(position: Tensor, bins: int, extent: float) -> Tensor:
    """Which of `bins` between ±`extent` each coordinate lies in. Beyond them, it is the outermost."""
    return ((position + extent) * (bins / (2 * extent))).floor().long().clamp(0, bins - 1)


class Attention(nn.Module):
    """Causal multi-head self-attention."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.c_attn = nn.Linear(width, 3 * width)
        self.c_proj = nn.Linear(width, width)

    def forward(self, hidden: Tensor) -> Tensor:
        projected = self.c_attn(hidden).unflatten(-1, (3, self.heads, -1))
        query, key, value = projected.permute(2, 0, 3, 1, 4)  # each (rows, heads, times, width of a head)
        mixed = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        return self.c_proj(mixed.transpose(1, 2).flatten(2))


class Block(nn.Module):
    """A pre-norm residual block."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.ln_1 = nn.LayerNorm(width)
        self.attn = Attention(width, heads)
        self.ln_2 = nn.LayerNorm(width)
        layers = OrderedDict(c_fc=nn.Linear(width, 4 * width), gelu=nn.GELU(), c_proj=nn.Linear(4 * width, width))
        self.mlp = nn.Sequential(layers)

    def forward(self, hidden: Tensor) -> Tensor:
        hidden = hidden + self.attn(self.ln_1(hidden))
        return hidden + self.mlp(self.ln_2(hidden))


class OrbitTransformer(nn.Module):
    """Takes positions in AU, of shape (trajectories, times, 2), under either encoding."""

    block_type: type[Block] = Block

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.tokenised = architecture.encoding == "tokens"
        width = architecture.width
        if self.tokenised:
            self.embeddings = nn.ModuleList(nn.Embedding(architecture.vocabulary, width) for _ in "xy")
        self.input_combiner = nn.Linear(2 * width if self.tokenised else 2, width)
        self.pos_emb = nn.Embedding(architecture.context, width)
        self.blocks = nn.ModuleList(self.block_type(width, architecture.heads) for _ in range(architecture.blocks))
        self.ln_f = nn.LayerNorm(width)
        self.output_head = nn.Linear(width, 2 * architecture.vocabulary if self.tokenised else 2)
        self.reset_parameters()

    @property
    def device(self) -> torch.device:
        """Where the weights are."""
        return self.pos_emb.weight.device

    def reset_parameters(self) -> None:
        """Redraw the weights that start differently from torch's defaults."""
        if self.tokenised:
            for weight in self.embeddings.parameters():
                nn.init.normal_(weight, std=0.05)
        # Sinusoids give attention an easy way to the previous position. They are then trained.
        context, width = self.pos_emb.weight.shape
        # Once transformers has loaded a model, `linspace` no longer follows `with torch.device(...)`.
        rates = torch.linspace(math.pi / (2 * context), math.pi / 2, width // 2, device=self.device)
        angles = torch.arange(context, device=self.device)[:, None] * rates
        amplitude = 0.1 if self.tokenised else 0.5
        with torch.no_grad():
            self.pos_emb.weight.copy_(amplitude * torch.cat([angles.sin(), angles.cos()], -1))

    def tokenise(self, position: Tensor) -> Tensor:
        """The bin of each coordinate. Positions beyond the extent fall in the outermost bin."""
        return binned(position, self.architecture.bins, self.architecture.extent)

    def require_positions(self, position: Tensor) -> None:
        """Refuse a tensor that is not a batch of trajectories within the context."""
        times = position.shape[1] if position.ndim == 3 else 0
        if position.shape[-1] != 2 or not 0 < times <= self.architecture.times:
            raise InputError(
                f"Give positions of shape (trajectories, 1 to {self.architecture.times} times, 2), "
                f"not {tuple(position.shape)}. Cut a longer trajectory into windows."
            )

    def embed(self, pairs: Tensor) -> Tensor:
        """What the first block is given, from (x, y) pairs of tokens or of scaled positions."""
        if self.tokenised:
            pairs = torch.cat([table(axis) for table, axis in zip(self.embeddings, pairs.unbind(-1), strict=True)], -1)
        return self.input_combiner(pairs) + self.pos_emb.weight[: pairs.shape[1]]

    def forward(self, position: Tensor) -> Tensor:
        """The head's output at every time: logits for tokens, a scaled displacement otherwise."""
        self.require_positions(position)
        pairs = self.tokenise(position) if self.tokenised else position / self.architecture.position_scale
        hidden = self.embed(pairs)
        for block in self.blocks:
            hidden = block(hidden)
        return self.output_head(self.ln_f(hidden))

    def forecast(self, position: Tensor) -> Tensor:
        """The next position after each time, in AU. For tokens, the mean of the predicted distribution."""
        output = self(position)
        if not self.tokenised:
            return position + self.architecture.displacement_scale * output
        edges = torch.linspace(-1, 1, self.architecture.bins + 1, device=output.device) * self.architecture.extent
        centres = (edges[1:] + edges[:-1]) / 2
        logits = output.unflatten(-1, (2, -1))[..., : self.architecture.bins]
        return logits.softmax(-1) @ centres

    def loss(self, position: Tensor, noise: float = 0.0) -> Tensor:
        """Cross-entropy or squared error of each next position, from positions with Gaussian `noise` in AU.

        The first forecast is left out, since one position says nothing about the speed.
        """
        seen, following = position[:, :-1], position[:, 2:]
        if noise:
            seen = seen + noise * torch.randn_like(seen)
        if self.tokenised:
            logits = self(seen)[:, 1:].reshape(-1, self.architecture.vocabulary)
            return functional.cross_entropy(logits, self.tokenise(following).flatten())
        return functional.mse_loss(self.forecast(seen)[:, 1:], following) / self.architecture.displacement_scale**2

    @torch.no_grad()
    def rollout(self, position: Tensor, steps: int) -> Tensor:
        """Extend each trajectory by `steps` forecasts, each fed back as the next input."""
        for _ in range(steps):
            following = self.forecast(position[:, -self.architecture.times :])[:, -1:]
            position = torch.cat([position, following], 1)
        return position
