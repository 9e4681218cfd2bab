"""A small model of each study, with a loss that draws the same batch on any device."""

import importlib.util
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor, nn

from phyip.bound.models import Hourglass
from phyip.calibration import networks
from phyip.fluids.models import backbones as fluid_backbones
from phyip.fluids.models.forecaster import ARCHITECTURES, Forecaster, build_network, vrmse
from phyip.fluids.system.well.reader import HISTORY
from phyip.orbits.models import backbones
from phyip.orbits.models.stream_model import StreamArchitecture
from phyip.orbits.models.transformer import ENCODINGS
from phyip.plant.models import training
from phyip.plant.models.torch_copy import TorchStep
from phyip.runs.settings import Settings
from phyip.training import Schedule

Losses = Callable[..., Callable[[int], Tensor]]  # from a model to its `loss_at`
CHANNELS = 6
NO_WELL = {"status": "not run", "reason": "the_well is not installed."}


def has_the_well() -> bool:
    """Whether The Well's models can be built. The rest of the check does without them."""
    return importlib.util.find_spec("the_well") is not None


class _Spectral(nn.Module):
    """What is unusual in The Well's models, in torch alone: a 3-D convolution, FFTs and complex weights."""

    def __init__(self) -> None:
        super().__init__()
        self.lift, self.modes = nn.Conv3d(2, 4, 3, padding=1), nn.Parameter(torch.randn(4, 8, 8, 5, dtype=torch.cfloat))

    def forward(self, x: Tensor) -> Tensor:
        return torch.fft.irfftn(torch.fft.rfftn(self.lift(x), dim=(2, 3, 4)) * self.modes, dim=(2, 3, 4))


def _drawn(model: nn.Module, *shape: int) -> Tensor:
    like = next(model.parameters())
    return torch.randn(shape, generator=torch.Generator().manual_seed(0)).to(like.device, like.real.dtype)


def _towards_one(*shape: int) -> Losses:
    return lambda model: lambda _: (model(_drawn(model, *shape)) - 1).square().mean()


def fluid(architecture: str, profile: str, grid: tuple[int, ...], rows: int) -> tuple[nn.Module, Losses]:
    """One of The Well's models at a profile's size, with the loss of pretraining on random frames."""
    network = build_network(architecture, fluid_backbones.sizes(profile, architecture, len(grid)), CHANNELS, grid)
    statistics = {"mean": np.zeros(CHANNELS), "std": np.ones(CHANNELS), "std_delta": np.ones(CHANNELS)}

    def losses(model: nn.Module) -> Callable[[int], Tensor]:
        frames = _drawn(model, rows, HISTORY + 1, CHANNELS, *grid)
        return lambda _: vrmse(model(frames[:, :-1]), frames[:, -1]).mean()

    return Forecaster(network, list(map(str, range(CHANNELS))), statistics), losses


def of_each_study() -> Iterator[tuple[str, nn.Module, Losses]]:
    """Each with its name, on the CPU. The plant trains in numpy, so it gives the torch copy that audits open."""
    recipes = {name: backbones.recipe(Settings("smoke", device="cpu"), name) for name in ENCODINGS}
    stream = StreamArchitecture(blocks=2, width=32, heads=2, context=49, bins=50)
    recipes["token stream"] = backbones.StreamRecipe(stream, Schedule(1, 1e-3), 4, 0)
    for name, recipe in recipes.items():
        yield f"orbits, {name}", backbones.untrained(recipe.architecture, 0), recipe.losses
    yield "bound", Hourglass(), _towards_one(64, 2)
    for name, network in networks.ARCHITECTURES.items():
        yield f"calibration, {name}", network(3, 16, 1, nn.GELU), _towards_one(64, *network.shape, 3)
    trained = training.train(recipe=training.Recipe(pretrain_steps=20, posttrain_steps=20))
    yield "plant", TorchStep(trained.posttrained).float(), _towards_one(64, 8)
    yield "fluids, a Fourier layer", _Spectral(), _towards_one(2, 2, 8, 8, 8)
    for name in ARCHITECTURES if has_the_well() else ():
        yield f"fluids, {name}", *fluid(name, "smoke", (32, 16, 16), 2)
