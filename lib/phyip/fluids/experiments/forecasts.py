"""The frames that the backbones forecast, and pictures of the flows."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import torch

from phyip.arrays import Array
from phyip.fluids.models import backbones, published
from phyip.fluids.models.networks import Network
from phyip.fluids.system import analogues
from phyip.fluids.system.cases import SEEN, Case
from phyip.fluids.system.flows import simulate
from phyip.fluids.system.quantities import upward
from phyip.fluids.system.well.reader import HISTORY
from phyip.store import stored

FILM_FRAMES = 28


def cut(field: Array, axes: int) -> Array:
    """A picture of the last `axes` axes, with the last one upright. In 3-D it is the plane across the middle of y."""
    plane = field if axes == 2 else field[..., field.shape[-2] // 2, :]
    return plane.swapaxes(-1, -2).copy()


def _frames(case: Case, run: int, count: int) -> Iterator[Array]:
    pieces = case.reader("test").pieces(run)
    return islice((frame for piece in pieces for frame in piece.fields[HISTORY * (piece.start > 0) :]), count)


@stored
def example_run(case: Case) -> dict[str, Array]:
    """Cuts through the density and the upward velocity of one run. An analogue is shown before it is averaged."""
    reader, axes = case.reader("test"), len(case.grid)
    if case.path:
        shown, times = reader.require(["density", upward(reader.channels)]), reader.runs[0].times[:FILM_FRAMES]
        density, velocity = np.stack([cut(frame[shown], axes) for frame in _frames(case, 0, FILM_FRAMES)], 1)
    else:
        flow = analogues.sized(case.flow, case.settings.profile)
        seed = (case.settings.seed,)
        run, times = simulate(flow, flow.seen[len(flow.seen) // 2], seed), flow.times_of(seed)
        density, velocity = cut(run["density"], axes), cut(run["velocity"][..., -1], axes)
    return {"density": density, "velocity": velocity, "times": np.array(times)}


@stored
def pretraining(case: Case, architecture: str) -> dict[str, Any]:
    """A backbone's number of real weights, its training log, and whether it is a Fourier operator `without blocks`.

    One that is not shipped is trained now.
    """
    model, log = (Network(architecture).model(case), []) if case.checkpoints else backbones.load(case, architecture)
    return {
        "weights": sum(p.numel() * (1 + p.is_complex()) for p in model.parameters()),
        "log": np.array(log),
        "without blocks": bool(case.checkpoints) and published.trained_without_blocks(case, architecture),
    }


def first_frames(case: Case, channels: list[str], *, runs: int, frames: int) -> torch.Tensor:
    """The start of some in-distribution test runs, of shape (runs, frames, channels, cells...), or all there is."""
    reader = case.reader("test")
    chosen = [index for index, run in enumerate(reader.runs) if case.group(run) == SEEN][:runs]
    length = min(frames, *(reader.runs[run].frames for run in chosen))
    columns = reader.require(channels)
    return torch.from_numpy(np.array([[frame[columns] for frame in _frames(case, run, length)] for run in chosen]))


def upward_cut(frame: torch.Tensor, channels: list[str]) -> Array:
    """A `cut` through the upward velocity of one frame."""
    return cut(frame[channels.index(upward(channels))].numpy(), frame.ndim - 1)
