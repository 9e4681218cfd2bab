"""How the backbones do at their own task, and pictures of the flows."""

from itertools import islice
from typing import Any

import numpy as np
import torch

from phyip.arrays import Array
from phyip.fluids import analogues, backbones
from phyip.fluids.cases import SEEN, Case
from phyip.fluids.flows import simulate
from phyip.fluids.labels import input_channels
from phyip.fluids.models import vrmse
from phyip.fluids.quantities import upward
from phyip.fluids.subjects import Subject
from phyip.fluids.well.reader import HISTORY
from phyip.runs.store.cache import stored

ROLLOUT_RUNS, ROLLOUT_STEPS, FILM_FRAMES = 4, 12, 28


def cut(field: Array, axes: int) -> Array:
    """A picture of the last `axes` axes, with the last one upright. In 3-D it is the plane across the middle of y."""
    plane = field if axes == 2 else field[..., field.shape[-2] // 2, :]
    return plane.swapaxes(-1, -2).copy()


def _frames(case: Case, run: int, count: int) -> tuple[Array, Array]:
    reader = case.reader("test")
    pieces = (reader.piece(run, start) for start in reader.starts(run))
    later = (
        pair for p in pieces for pair in islice(zip(p.fields, p.times, strict=True), HISTORY * (p.start > 0), None)
    )
    fields, times = zip(*islice(later, count), strict=True)
    return np.stack(fields), np.array(times)


@stored
def film(case: Case) -> dict[str, Array]:
    """Cuts through the density and the upward velocity of one run. An analogue is shown before it is averaged."""
    reader = case.reader("test")
    if case.path:
        fields, times = _frames(case, 0, FILM_FRAMES)
        density, velocity = fields[:, reader.require(["density", upward(reader.channels)])].swapaxes(0, 1)
    else:
        flow = analogues.sized(case.flow, case.settings.profile)
        run = simulate(flow, flow.seen[len(flow.seen) // 2], (case.settings.seed,))
        density, velocity, times = run["density"], run["velocity"][..., -1], np.array(flow.times)
    return {"density": cut(density, len(case.grid)), "velocity": cut(velocity, len(case.grid)), "times": times}


@stored
def pretraining(case: Case, architecture: str) -> dict[str, Any]:
    """A backbone's number of real weights, and its training log. One that is not shipped is trained now."""
    model, log = (Subject(architecture).model(case), []) if case.checkpoints else backbones.load(case, architecture)
    return {"weights": sum(p.numel() * (1 + p.is_complex()) for p in model.parameters()), "log": np.array(log)}


@stored
def rollout(case: Case, architecture: str) -> dict[str, Array]:
    """Feed a backbone its own forecasts, on in-distribution test runs.

    Returns:
        The mean VRMSE at each step of the `model` and of `persistence`, and cuts through the first run's
        `true` and `forecast` upward velocity.
    """
    model, reader = Subject(architecture).model(case), case.reader("test")
    runs = [index for index, run in enumerate(reader.runs) if case.group(run) == SEEN][:ROLLOUT_RUNS]
    length = min(HISTORY + ROLLOUT_STEPS, *(reader.runs[run].frames for run in runs))
    truth = torch.from_numpy(
        np.stack([_frames(case, run, length)[0][:, reader.require(model.channels)] for run in runs])
    )
    frames = truth.clone()
    with torch.no_grad():
        for step in range(HISTORY, length):
            frames[:, step] = model(frames[:, step - HISTORY : step].to(case.settings.device))
    scored, up = (
        [model.channels.index(name) for name in input_channels(case)],
        model.channels.index(upward(model.channels)),
    )

    def errors(forecast: torch.Tensor) -> Array:
        return np.array([vrmse(forecast[:, t], truth[:, t])[:, scored].mean().item() for t in range(HISTORY, length)])

    return {
        "model": errors(frames),
        "persistence": errors(truth[:, [HISTORY - 1] * length]),
        "true": cut(truth[0, HISTORY:, up].numpy(), len(case.grid)),
        "forecast": cut(frames[0, HISTORY:, up].numpy(), len(case.grid)),
    }
