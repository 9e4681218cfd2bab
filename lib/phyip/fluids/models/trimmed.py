"""The Well's architectures cut down for small grids and small machines. The benchmark's sizes use none of this."""

from typing import Any

import torch
from scipy.fft import next_fast_len
from torch import Tensor, nn
from torch.nn import functional

from phyip.errors import InputError


class UNetClassic(nn.Module):
    """The outer `levels` of the_well's four, so that the neck of a small grid keeps some cells along each axis.

    Its innermost modules have the names of the_well's, so both are probed at the same place.
    """

    def __init__(self, whole: Any, levels: int) -> None:
        super().__init__()
        if levels not in (1, 2, 3):
            raise InputError(f"A trimmed UNetClassic has 1, 2 or 3 levels, not {levels!r}.")
        self.n_spatial_dims, self.pool = whole.n_spatial_dims, whole.pool1
        self.encoders = nn.ModuleList(getattr(whole, f"encoder{level + 1}") for level in range(levels))
        self.bottleneck, self.upconv4 = getattr(whole, f"encoder{levels + 1}"), getattr(whole, f"upconv{levels}")
        self.decoders = nn.ModuleList(getattr(whole, f"decoder{level}") for level in range(levels, 0, -1))
        self.following = nn.ModuleList(
            [*(getattr(whole, f"upconv{level}") for level in range(levels - 1, 0, -1)), whole.conv]
        )

    def forward(self, x: Tensor) -> Tensor:
        """Down, through the neck, and up again beside each level's skip."""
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


class _ByFourier(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(x, weight)
        return functional.conv3d(x, weight, padding="same", groups=len(weight))

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor]:
        (x, weight), (gradient,) = context.saved_tensors, gradients
        side = weight.shape[-1]
        shape = [next_fast_len(max(cells + side // 2, side), real=True) for cells in x.shape[2:]]
        spectrum = (torch.fft.rfftn(x, shape) * torch.fft.rfftn(gradient, shape).conj()).sum(0)
        correlation = torch.fft.irfftn(spectrum, shape).roll((side // 2,) * 3, (1, 2, 3))
        back = functional.conv3d(gradient, weight.flip(2, 3, 4), padding="same", groups=len(weight))
        return back, correlation[:, None, :side, :side, :side]


class Depthwise3d(nn.Conv3d):
    """ConvNext's wide convolution. On a CPU its kernel's gradient is taken by FFT, which is several times faster."""

    def forward(self, input: Tensor) -> Tensor:
        """The same output as `nn.Conv3d` gives."""
        if not (self.training and input.is_cpu) or self.bias is None or torch.is_autocast_enabled("cpu"):
            return super().forward(input)
        return _ByFourier.apply(input, self.weight) + self.bias.view(-1, 1, 1, 1)


def quicken(network: nn.Module) -> None:
    """Make every depthwise 3-D convolution a `Depthwise3d`, with the same weights."""
    for module in network.modules():
        if isinstance(module, nn.Conv3d) and 1 < module.groups == module.in_channels == module.out_channels:
            module.__class__ = Depthwise3d
