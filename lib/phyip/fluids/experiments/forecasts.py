"""The frames that the backbones forecast, and pictures of the flows."""

from itertools import islice
from typing import Any

import numpy as np
import torch

from phyip.arrays import Array
from phyip.fluids.models import backbones
from phyip.fluids.models.networks import Network
from phyip.fluids.system import analogues
from phyip.fluids.system.cases import SEEN, Case
from phyip.fluids.system.flows import simulate
from phyip.fluids.system.quantities import upward
from phyip.fluids.system.well.reader import HISTORY
from phyip.runs.store.cache import stored

FILM_FRAMES = 28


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
def example_run(case: Case) -> dict[str, Array]:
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
    model, log = (Network(architecture).model(case), []) if case.checkpoints else backbones.load(case, architecture)
    return {"weights": sum(p.numel() * (1 + p.is_complex()) for p in model.parameters()), "log": np.array(log)}


def first_frames(case: Case, channels: list[str], *, runs: int, frames: int) -> torch.Tensor:
    """The start of some in-distribution test runs, of shape (runs, frames, channels, cells...), or all there is."""
    reader = case.reader("test")
    chosen = [index for index, run in enumerate(reader.runs) if case.group(run) == SEEN][:runs]
    length = min(frames, *(reader.runs[run].frames for run in chosen))
    return torch.from_numpy(np.stack([_frames(case, run, length)[0][:, reader.require(channels)] for run in chosen]))


def upward_cut(frame: torch.Tensor, channels: list[str]) -> Array:
    """A `cut` through the upward velocity of one frame."""
    return cut(frame[channels.index(upward(channels))].numpy(), frame.ndim - 1)
