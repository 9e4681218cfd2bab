"""The Well's four architectures as forecasters in physical units, and the layer of each that the paper probes."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from phyip.arrays import Array
from phyip.fluids.system.well.imports import import_models
from phyip.fluids.system.well.reader import HISTORY


@dataclass(frozen=True)
class Anatomy:
    """Where an architecture is probed, and the module that takes that layer's last output."""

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
    # Under mixed precision their indexing passes through our module, which then gets the blame.
    warnings.filterwarnings("ignore", "Using a non-tuple sequence", module="neuralop|tltorch|phyip.runs.training")
    return getattr(import_models(), architecture)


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
        self.network, self.channels, self.residual = network, list(channels), residual
        self.anatomy = ARCHITECTURES[type(network).__name__]
        shape = (len(channels), *[1] * int(network.n_spatial_dims))  # type: ignore[arg-type]
        for name in ("mean", "std", "std_delta"):
            self.register_buffer(name, torch.tensor(statistics[name], dtype=torch.float32).reshape(shape))

    def forward(self, frames: Tensor) -> Tensor:
        """The next frame, in the units of the data."""
        stacked = ((frames - self.mean) / self.std).flatten(1, 2)
        # Convolutions are up to twice as fast with the channels innermost in memory.
        output = self.network(stacked.movedim(1, -1).contiguous().movedim(-1, 1))
        return frames[:, -1] + self.std_delta * output if self.residual else self.mean + self.std * output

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
    """The Well's error, for each row and channel: the RMS error over the truth's deviation in space."""
    return ((prediction - truth).square().flatten(2).mean(2) / (truth.flatten(2).var(2) + 1e-7)).sqrt()
