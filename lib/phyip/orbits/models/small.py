"""Small models of planets around one kind of star, where two positions are the whole state."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise, product

import torch
from torch import Tensor, nn
from torch.nn import functional

from phyip.errors import InputError
from phyip.orbits.models.backbones import SHIPPED, OnePlanetRecipe, fresh_batches, load
from phyip.orbits.models.transformer import Architecture, OrbitTransformer
from phyip.orbits.system.kepler import G
from phyip.orbits.system.populations import EXPONENTS, Population
from phyip.runs.settings import Settings
from phyip.runs.training import Pretraining
from phyip.training import Schedule, seeded

ONE_STAR = Population(star_mass=(1.0, 1.0), size=(1.0, 2.0), eccentricity=(0.0, 0.4))
ONE_STAR_STEP = 0.064  # years, or 0.4 in units where GM is 1
# Each moves the size or the eccentricity wholly outside `ONE_STAR`'s range.
ONE_STAR_OOD = (
    replace(ONE_STAR, size=(0.8, 0.95), eccentricity=(0.0, 0.2)),
    replace(ONE_STAR, size=(2.1, 2.5), eccentricity=(0.0, 0.2)),
    replace(ONE_STAR, size=(1.5, 2.0), eccentricity=(0.45, 0.55)),
)
POSITIONS_A_STEP = 512

# The cells that are shipped. An input is a number of bins, with 0 for real numbers, and a noise in AU.
CONTEXTS = (2, 6, 24)
INPUTS = ((0, 0.0), (0, 0.01), (0, 0.1), (512, 0.0), (128, 0.0), (32, 0.0))
SEEDS = (0, 1, 2)


@dataclass(frozen=True)
class NoisyRecipe(OnePlanetRecipe):
    """Pretraining with Gaussian noise on the positions that the model reads, and none on those that it forecasts."""

    noise: float = 0.0

    def pretraining(self, settings: Settings) -> Pretraining:
        return Pretraining(f"small-{self.seed}", self, self.schedule, self.seed, half_precision=True)

    def losses(self, model: OrbitTransformer) -> Callable[[int], Tensor]:
        batch = fresh_batches(self.population, self.batch, self.architecture.context + 1, self.step, self.seed)
        return lambda step: model.loss(batch(step).to(model.pos_emb.weight.device), self.noise)


def _recipe(settings: Settings, context: int, bins: int, noise: float, seed: int) -> NoisyRecipe:
    if not 2 <= context <= POSITIONS_A_STEP or bins < 0 or noise < 0:
        raise InputError(
            f"Give a context of 2 to {POSITIONS_A_STEP}, and bins and noise of at least 0, not {context, bins, noise}."
        )
    encoding = "tokens" if bins else "continuous"
    sizes = Architecture(encoding, 2, 32, 2, context, bins, extent=3.0, displacement_scale=0.3)
    schedule = Schedule(settings.pick(smoke=5, laptop=2000, paper=30_000), 1e-2)
    return NoisyRecipe(sizes, schedule, POSITIONS_A_STEP // context, seed, ONE_STAR, ONE_STAR_STEP, noise=float(noise))


def small_transformer(settings: Settings, context: int, bins: int, noise: float, seed: int) -> OrbitTransformer:
    """Two blocks of width 32, pretrained on `ONE_STAR`. With 0 bins it reads real numbers.

    Three seeds of each of `CONTEXTS` and `INPUTS` are shipped, and any other is trained.
    """
    return load(_recipe(settings, context, bins, noise, seed), settings)[0]


class StepNetwork(nn.Module):
    """A perceptron that reads the last two positions, and forecasts how far the next departs from a straight line.

    It is told no law and no force. Like the transformers, it takes (trajectories, times, 2) and answers at each time.
    """

    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.blocks = nn.Sequential(*(nn.Sequential(nn.Linear(*pair), nn.GELU()) for pair in pairwise((4, *widths))))
        self.output_head = nn.Linear(widths[-1], 2)

    def forward(self, position: Tensor) -> Tensor:
        """The second difference of position, in units of the Sun's at 1 AU."""
        return self.output_head(self.blocks(torch.cat([position, _last_move(position)], -1)))

    def forecast(self, position: Tensor) -> Tensor:
        """The next position after each time, in AU."""
        return position + _last_move(position) + G * ONE_STAR_STEP**2 * self(position)


def _last_move(position: Tensor) -> Tensor:
    return position.diff(dim=1, prepend=position[:, :1])


@dataclass(frozen=True)
class StepRecipe:
    """Everything that determines a pretrained `StepNetwork`."""

    population: Population
    schedule: Schedule
    seed: int
    widths: tuple[int, ...] = (64, 64, 64)
    step: float = ONE_STAR_STEP
    batch: int = POSITIONS_A_STEP // 2
    revision: int = 1

    def pretraining(self, settings: Settings) -> Pretraining:
        """The run that this recipe describes."""
        return Pretraining(f"step-{self.seed}", self, self.schedule, self.seed)


def _step_recipe(settings: Settings, exponent: float, seed: int) -> StepRecipe:
    schedule = Schedule(settings.pick(smoke=5, laptop=6000, paper=30_000), 1e-2)
    return StepRecipe(replace(ONE_STAR, exponent=float(exponent)), schedule, seed)


def step_network(settings: Settings, exponent: float, seed: int) -> StepNetwork:
    """Pretrained on `ONE_STAR` under a force that goes as r to this power. Three seeds of `EXPONENTS` are shipped."""
    recipe = _step_recipe(settings, exponent, seed)
    with seeded(seed):
        model = StepNetwork(recipe.widths).to(settings.device)
    batch = fresh_batches(recipe.population, recipe.batch, 3, recipe.step, seed)

    def loss_at(step: int) -> Tensor:
        position = batch(step).to(settings.device)
        return functional.mse_loss(model.forecast(position[:, :2])[:, 1], position[:, 2]) / (G * recipe.step**2) ** 2

    recipe.pretraining(settings).load(model, loss_at, shipped=None if settings.retrain else SHIPPED)
    return model


def shipped_files(settings: Settings) -> list[str]:
    """The names of the files of the small models that ship."""
    recipes: list[NoisyRecipe | StepRecipe] = [
        *(_recipe(settings, context, *kind, seed) for context, kind, seed in product(CONTEXTS, INPUTS, SEEDS)),
        *(_step_recipe(settings, exponent, seed) for exponent, seed in product(EXPONENTS, SEEDS)),
    ]
    return [recipe.pretraining(settings).file_name() for recipe in recipes]
