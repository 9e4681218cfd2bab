"""The audit's time against its floor, and the time and memory of the paper profile's steps against the plan."""

import gc
import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import nn

from phyip.benchmarks.gpu import models
from phyip.benchmarks.gpu.record import Rows
from phyip.benchmarks.memory import peak_bytes
from phyip.fluids.models.forecaster import ARCHITECTURES
from phyip.fluids.models.needs import REAL, network_gigabytes
from phyip.fluids.system.cases import Case
from phyip.orbits.models import backbones
from phyip.orbits.models.needs import PROCESS, pretraining_need
from phyip.probing import audit
from phyip.runs.settings import Settings
from phyip.training import Schedule, seeded, train

LAYERS, BATCH = 4, 1000


def _settings(device: str) -> Settings:
    """The paper's sizes on a GPU, and the smallest on a CPU."""
    return Settings("smoke" if Settings(device=device).device == "cpu" else "paper", device=device)


def _clock(settings: Settings) -> float:
    if settings.device != "cpu":
        torch.cuda.synchronize()
    return time.perf_counter()


def _best_seconds(settings: Settings, work: Callable[[], object]) -> float:
    times = []
    for _ in range(2):
        started = _clock(settings)
        work()
        times.append(_clock(settings) - started)
    return min(times)


@torch.no_grad()
def audit_speed(device: str) -> Rows:
    """The floor is one forward pass and each layer's scatter matrix in float64, all on the device."""
    settings = _settings(device)
    width, batches = settings.pick(smoke=(32, 4), laptop=(768, 55))
    with seeded(0):
        sizes = [32] + [width] * (LAYERS - 1)
        model = nn.Sequential(*(nn.Sequential(nn.Linear(size, width), nn.GELU()) for size in sizes)).to(settings.device)
        data = [(x, x[:, 0] * x[:, 1] + x[:, 2].sin()) for x in torch.randn(batches, BATCH, 32)]

    def floor() -> None:
        for x, _ in data:
            h = x.to(settings.device)
            for layer in model:
                h = layer(h)
                torch.mm(h.double().T, h.double())

    tested = math.ceil(batches / 11)
    least = _best_seconds(settings, floor)
    taken = _best_seconds(settings, partial(audit, model, data[tested:], data[:tested], "*", controls=()))
    found = {"width": width, "samples": batches * BATCH, "seconds": taken, "over the floor": taken / least}
    return {"without controls": {"status": "measured", **found}}


def _against_plan(
    settings: Settings, model: nn.Module, losses: models.Losses, planned: float, micro_batches: int = 1
) -> dict[str, Any]:
    """Two steps, of which the second is timed. A GPU's memory is the tensors' peak, and a CPU's that of the process."""
    gc.collect()
    if on_gpu := settings.device != "cpu":
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    model, times = model.to(settings.device), []
    train(
        model,
        losses(model),
        Schedule(2, 1e-4),
        after_step=lambda _: times.append(_clock(settings)),
        micro_batches=micro_batches,
        mixed_precision=settings.mixed_precision,
    )
    peak = (torch.cuda.max_memory_allocated() if on_gpu else peak_bytes()) / 1e9
    found = {"seconds a step": times[1] - times[0], "gigabytes": peak, "planned gigabytes": planned}
    if not on_gpu:
        return {"status": "measured", **found}
    reserved = {"reserved gigabytes": torch.cuda.max_memory_reserved() / 1e9}
    return {"status": "passed" if peak + PROCESS <= planned else "failed", **found, **reserved}


def orbit_step(device: str) -> Rows:
    """A whole batch of the token model, with the making of its data."""
    settings = _settings(device)
    recipe = backbones.recipe(settings, "tokens")
    need, model = pretraining_need(settings, [recipe]), backbones.untrained(recipe.architecture, 0)
    row = _against_plan(settings, model, recipe.losses, need.gpu_memory or need.memory, recipe.micro_batches)
    return {"tokens": row | {"days of pretraining": row["seconds a step"] * recipe.schedule.steps / 86_400}}


def fluid_steps(device: str) -> Rows:
    """One window of the envelope through each of The Well's models."""
    if not models.has_the_well():
        return {"The Well's models": models.NO_WELL}
    settings = _settings(device)
    grid = settings.pick(smoke=(32, 16, 16), laptop=REAL["convection"][1])
    planned = PROCESS + network_gigabytes(Case(settings, "convection", grid), "pretraining")
    return {
        name: _against_plan(settings, *models.fluid(name, settings.profile, grid, 1), planned) for name in ARCHITECTURES
    }
