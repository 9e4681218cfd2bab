"""One small Fourier operator, pretrained in each of several worlds."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

from phyip.errors import InputError
from phyip.fluids.models.backbones import SHIPPED
from phyip.fluids.models.forecaster import network_class
from phyip.fluids.models.trimmed import narrow_ends
from phyip.fluids.system.gases import SQUARE, World, stirred_runs
from phyip.fluids.system.well.reader import HISTORY
from phyip.runs.settings import Settings
from phyip.runs.training import Pretraining
from phyip.training import Schedule, seeded

FIELDS, WIDTH, MODES = 4, 16, 8


class GasModel(nn.Module):
    """the_well's FNO. From (rows, frames, fields, cells...) it gives the change of each field in the next frame.

    Its last hidden layer is `operator.model.projection.1`.
    """

    mean: Tensor

    def __init__(self, frames: int) -> None:
        super().__init__()
        self.operator = network_class("FNO")(frames * FIELDS, FIELDS, 2, SQUARE.cells, MODES, MODES, 0, WIDTH)
        narrow_ends(self.operator, 2 * WIDTH)
        hidden, last = self.operator.model.projection.fcs
        self.operator.model.projection = nn.Sequential(hidden, nn.GELU(), last)
        self.register_buffer("mean", torch.tensor([1.0, 1.0, 0.0, 0.0]).view(-1, 1, 1))

    def forward(self, frames: Tensor) -> Tensor:
        """The factors bring the fields and their changes to about unit size."""
        return 0.05 * self.operator(2 * (frames - self.mean).flatten(1, 2))


@dataclass(frozen=True)
class GasRecipe:
    """Everything that determines a pretrained `GasModel`. Raise `revision` if the worlds or the loss change."""

    world: World
    frames: int
    schedule: Schedule
    runs: int
    seed: int
    batch: int = 8
    revision: int = 1


def gas_model(settings: Settings, world: World, frames: int, seed: int) -> GasModel:
    """A forecaster of one world that sees so many `frames`. One that is not shipped is trained now."""
    if frames not in range(1, HISTORY + 1):
        raise InputError(f"A gas model sees 1 to {HISTORY} frames, not {frames!r}.")
    schedule = Schedule(settings.pick(smoke=3, laptop=1500), 1e-2)
    recipe = GasRecipe(world, frames, schedule, settings.pick(smoke=8, laptop=1000), seed)
    with seeded(seed):
        model = GasModel(frames).to(settings.device)

    @cache
    def runs() -> Tensor:
        return torch.from_numpy(stirred_runs(world, recipe.runs, "pretraining", 0)).to(settings.device)

    def loss_at(step: int) -> Tensor:
        batch = runs()[np.random.default_rng((seed, step)).integers(recipe.runs, size=recipe.batch)]
        miss = model(batch[:, -1 - frames : -1]) - (batch[:, -1] - batch[:, -2])
        return miss.square().mean((0, 2, 3)).sqrt().mean() / 0.05

    pretraining = Pretraining(f"gas-{seed}", recipe, schedule, seed, half_precision=True)
    pretraining.load(model, loss_at, shipped=None if settings.retrain else SHIPPED)
    return model
