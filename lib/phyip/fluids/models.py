"""The Well's four architectures as forecasters in physical units, and the changes that fit them to small grids.

The benchmark's sizes and the published checkpoints use the_well's classes unchanged.
"""

import importlib
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from scipy.fft import next_fast_len
from torch import Tensor, nn
from torch.nn import functional

from phyip.arrays import Array
from phyip.errors import InputError
from phyip.fluids.reader import HISTORY
from phyip.vision import import_torchvision


@dataclass(frozen=True)
class Anatomy:
    """The layer of an architecture that the paper probes, and the module that takes that layer's last output."""

    probed: str
    following: str


ARCHITECTURES = {
    "UNetConvNext": Anatomy("network.neck", "network.decoder.0"),
    "UNetClassic": Anatomy("network.bottleneck", "network.upconv4"),
    "FNO": Anatomy("network.model.fno_blocks", "network.model.projection"),
    "TFNO": Anatomy("network.model.fno_blocks", "network.model.projection"),
}


def network_class(architecture: str) -> Any:
    """the_well's own class. Importing it takes several seconds."""
    # Their indexing may pass through our training loop or our tracing of axes, to which torch ascribes the warning.
    warnings.filterwarnings("ignore", "Using a non-tuple sequence", module="neuralop|tltorch|phyip")
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        import_torchvision()  # the_well imports timm, which imports torchvision
        return getattr(importlib.import_module("the_well.benchmark.models"), architecture)


def build_network(architecture: str, sizes: Mapping[str, int], channels: int, grid: Sequence[int]) -> nn.Module:
    """An untrained network that takes `HISTORY` frames stacked on the channel axis."""
    return network_class(architecture)(HISTORY * channels, channels, len(grid), tuple(grid), **sizes)


class _Reached(Exception):
    """Carries the probed layer's output out of a forward pass that need not finish."""


class Forecaster(nn.Module):
    """Maps frames of shape (rows, HISTORY, channels, cells...) to the next one. The normaliser is among its buffers.

    Args:
        network: One of `ARCHITECTURES`.
        channels: The names of the fields that it takes, in order.
        statistics: Each channel's `mean`, `std` and `std_delta`.
        residual: The network gives the change from the last frame, as the paper's theory needs, and not the state.
    """

    mean: Tensor
    std: Tensor
    std_delta: Tensor

    def __init__(
        self, network: nn.Module, channels: Sequence[str], statistics: Mapping[str, Array], *, residual: bool = True
    ) -> None:
        super().__init__()
        self.network = network
        self.channels = list(channels)
        self.residual = residual
        self.anatomy = ARCHITECTURES[type(network).__name__]
        shape = (len(channels), *[1] * int(network.n_spatial_dims))  # type: ignore[arg-type]
        for name in ("mean", "std", "std_delta"):
            self.register_buffer(name, torch.tensor(statistics[name], dtype=torch.float32).reshape(shape))

    def forward(self, frames: Tensor) -> Tensor:
        """The next frame, in the units of the data."""
        stacked = ((frames - self.mean) / self.std).flatten(1, 2)
        # Convolutions are up to twice as fast with the channels innermost in memory.
        output = self.network(stacked.movedim(1, -1).contiguous().movedim(-1, 1))
        if self.residual:
            return frames[:, -1] + self.std_delta * output
        return self.mean + self.std * output

    def encode(self, frames: Tensor) -> Tensor:
        """The probed layer's output, of shape (rows, width, patches...). The rest of the network is not run."""

        def stop(module: nn.Module, arguments: tuple[Tensor, ...]) -> None:
            raise _Reached(arguments[0])

        with self.get_submodule(self.anatomy.following).register_forward_pre_hook(stop):
            try:
                self(frames)
            except _Reached as reached:
                return reached.args[0]
        raise AssertionError(f"{self.anatomy.following} did not run")


def vrmse(prediction: Tensor, truth: Tensor) -> Tensor:
    """The Well's error, for each row and channel: sqrt(mean squared error / the truth's variance in space)."""
    squared_error = (prediction - truth).square().flatten(2).mean(2)
    return (squared_error / (truth.flatten(2).var(2) + 1e-7)).sqrt()


class UNetClassic(nn.Module):
    """The outer `levels` of the_well's U-Net, whose fixed four would leave a grid of 16³ with a neck of one cell.

    It has the name of the_well's class, and so do its innermost modules, so both have the same `Anatomy`.
    """

    def __init__(self, whole: Any, levels: int) -> None:
        super().__init__()
        if levels not in (1, 2, 3):
            raise InputError(f"A trimmed UNetClassic has 1, 2 or 3 levels, not {levels!r}.")
        self.n_spatial_dims = whole.n_spatial_dims
        self.pool = whole.pool1
        self.encoders = nn.ModuleList(getattr(whole, f"encoder{level + 1}") for level in range(levels))
        self.bottleneck = getattr(whole, f"encoder{levels + 1}")
        self.upconv4 = getattr(whole, f"upconv{levels}")
        self.decoders = nn.ModuleList(getattr(whole, f"decoder{level}") for level in range(levels, 0, -1))
        upsamplings = [getattr(whole, f"upconv{level}") for level in range(levels - 1, 0, -1)]
        self.following = nn.ModuleList([*upsamplings, whole.conv])

    def forward(self, x: Tensor) -> Tensor:
        """Down, through the neck, and up again beside each level's skip connection."""
        skips = []
        for encoder in self.encoders:
            skips.append(encoder(x))
            x = self.pool(skips[-1])
        x = self.upconv4(self.bottleneck(x))
        for decoder, following in zip(self.decoders, self.following, strict=True):
            x = following(decoder(torch.cat([x, skips.pop()], 1)))
        return x


def narrow_ends(operator: Any, channels: int) -> None:
    """Give a Fourier operator's lifting and projection this many hidden `channels`.

    the_well fixes 256, which is twice the benchmark's width, and would be most of a narrow model's work.
    """
    for name in ("lifting", "projection"):
        old = getattr(operator.model, name)
        new = type(old)(old.in_channels, old.out_channels, channels, n_dim=operator.n_spatial_dims)
        setattr(operator.model, name, new)


class _GradientByFFT(torch.autograd.Function):
    """A depthwise convolution. Its kernel's gradient is the cross-correlation of the input with the output's."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(x, weight)
        return functional.conv3d(x, weight, padding="same", groups=len(weight))

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor]:
        x, weight = context.saved_tensors
        [gradient] = gradients
        side = weight.shape[-1]
        padded = [next_fast_len(max(cells + side // 2, side), real=True) for cells in x.shape[2:]]
        spectrum = (torch.fft.rfftn(x, padded) * torch.fft.rfftn(gradient, padded).conj()).sum(0)
        correlation = torch.fft.irfftn(spectrum, padded).roll((side // 2,) * 3, (1, 2, 3))
        of_input = functional.conv3d(gradient, weight.flip(2, 3, 4), padding="same", groups=len(weight))
        return of_input, correlation[:, None, :side, :side, :side]


class Depthwise3d(nn.Conv3d):
    """ConvNext's 7³ depthwise convolution. On a CPU torch is slow at its kernel's gradient, so that is taken by FFT."""

    def forward(self, input: Tensor) -> Tensor:
        """The same output as `nn.Conv3d` gives."""
        if not (self.training and input.is_cpu) or self.bias is None or torch.is_autocast_enabled("cpu"):
            return super().forward(input)
        return _GradientByFFT.apply(input, self.weight) + self.bias.view(-1, 1, 1, 1)


def use_fft_gradients(network: nn.Module) -> None:
    """Replace every depthwise 3-D convolution in a network by a `Depthwise3d` with the same weights."""
    for name, old in list(network.named_modules()):
        if isinstance(old, nn.Conv3d) and 1 < old.groups == old.in_channels == old.out_channels:
            width, side = old.groups, old.kernel_size[0]
            new = Depthwise3d(width, width, side, padding=side // 2, groups=width, device="meta")
            new.weight = old.weight
            new.bias = old.bias
            network.set_submodule(name, new)
