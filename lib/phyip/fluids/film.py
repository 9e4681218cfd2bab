"""The films of the fluid chapters: pictures of each flow that a slider runs through, with no kernel."""

import math
import string
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure

from phyip import style
from phyip.arrays import Array
from phyip.fluids.cases import Case
from phyip.runs.page import Live
from phyip.runs.results import Results

SCRIPT = Path(__file__).with_suffix(".js")
SHADES = string.ascii_letters + string.digits + "+/"  # a cell travels as one of these, which stands for its colour
MOST_CELLS = 48  # along a side of a picture
LAYER_BAND = (1 / 12, 7 / 12)  # the part of the mixing layer's tall box in which the two gases meet
FIRST_SHOWN = 0.75  # how far through its run a film stands when the page opens
ENERGY_MAPS = {
    "truth": "True energy",
    "forecast": "The model's forecast",
    "totals": "Probe fitted to totals",
    "cells": "Probe fitted to cells",
}


@dataclass(frozen=True)
class Panel:
    """One field through time, of shape (frames, rows, columns), with its colour map and each frame's scale."""

    label: str
    frames: Array
    palette: str
    scales: Sequence[Normalize]


@dataclass(frozen=True)
class Reel:
    """One flow's panels, and the time of each frame."""

    title: str
    times: Sequence[float]
    panels: Sequence[Panel]

    @property
    def first_shown(self) -> int:
        """The frame that the page opens with."""
        return int(FIRST_SHOWN * len(self.times))


def _framed(flow: str, frames: Array) -> Array:
    """The part of each picture that is shown, on at most `MOST_CELLS` evenly spaced cells a side."""
    if flow == "layer":
        bottom, top = (round(share * frames.shape[1]) for share in LAYER_BAND)
        frames = frames[:, bottom:top]
    stride = math.ceil(max(frames.shape[1:]) / MOST_CELLS)
    return frames[:, ::stride, ::stride]


def _shades(panel: Panel) -> str:
    """A letter for each cell, frame by frame and from the top row down. A value off the scale takes its nearer end."""
    shares = [scale(frame[::-1]).filled(0) for frame, scale in zip(panel.frames, panel.scales, strict=True)]
    levels = np.rint(np.clip(shares, 0, 1) * (len(SHADES) - 1)).astype(int)
    return "".join(np.array(list(SHADES))[levels.ravel()])


def _for_script(panel: Panel) -> dict[str, Any]:
    colours = plt.get_cmap(panel.palette)(np.linspace(0, 1, len(SHADES)), bytes=True)
    return {
        "label": panel.label,
        "size": panel.frames.shape[1:],
        "colours": colours[:, :3].tolist(),
        "cells": _shades(panel),
        "ends": [[f"{end:.3g}" for end in (scale.vmin, scale.vmax)] for scale in panel.scales],
    }


def _still(reels: Sequence[Reel]) -> Figure:
    """A column for each flow and a row for each field, at the frame that the film opens with."""
    rows = len(reels[0].panels)
    figure, grid = plt.subplots(rows, len(reels), figsize=(style.WIDTH, 1.9 * rows), squeeze=False)
    for column, reel in zip(grid.T, reels, strict=True):
        column[0].set_title(reel.title)
        for axes, panel in zip(column, reel.panels, strict=True):
            frame, scale = panel.frames[reel.first_shown], panel.scales[reel.first_shown]
            image = axes.imshow(frame, panel.palette, scale, origin="lower", interpolation="nearest")
            axes.set_axis_off()
            figure.colorbar(image, label=panel.label, shrink=0.8)
    return figure


def _film(reels: Sequence[Reel]) -> Live:
    flows = [
        {
            "title": reel.title,
            "times": [f"{time:.3g}" for time in reel.times],
            "first": reel.first_shown,
            "panels": list(map(_for_script, reel.panels)),
        }
        for reel in reels
    ]
    return Live([SCRIPT], {"shades": SHADES, "flows": flows}, _still(reels), [SCRIPT.with_suffix(".css")])


def flow_film(runs: Mapping[str, Mapping[str, Array]], cases: Mapping[str, Case]) -> Live:
    """Each flow's `example_run`: its density on a logarithmic scale, and its upward velocity on one centred on 0."""
    reels = []
    for flow, run in runs.items():
        density, velocity = _framed(flow, run["density"]), _framed(flow, run["velocity"])
        if flow == "layer":  # its sides join, so a billow may lie across them
            density, velocity = np.tile(density, 2), np.tile(velocity, 2)
        by_ratio = LogNorm(*np.quantile(density[density > 0], [0.005, 0.999]))
        reaches = np.quantile(np.abs(velocity), 0.995, axis=(1, 2))
        panels = [
            Panel("Density", density, "viridis", [by_ratio] * len(density)),
            Panel("Upward velocity", velocity, "RdBu_r", [Normalize(-reach, reach) for reach in reaches]),
        ]
        reels.append(Reel(cases[flow].title, run["times"].tolist(), panels))
    return _film(reels)


def energy_film(frames: Results, cases: Mapping[str, Case]) -> Live:
    """Each flow's `ENERGY_MAPS` side by side. In every frame all have the colour scale of the truth."""
    reels = []
    for flow, rows in frames.groups("case").items():
        maps = {name: _framed(flow, np.array(rows.values(name))) for name in ENERGY_MAPS}
        scales = [Normalize(truth.min(), truth.max()) for truth in maps["truth"]]
        panels = [Panel(label, maps[name], "viridis", scales) for name, label in ENERGY_MAPS.items()]
        reels.append(Reel(cases[flow].title, rows.values("time"), panels))
    return _film(reels)
