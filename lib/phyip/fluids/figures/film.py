"""A slider that steps through the frames of each flow. It works with no kernel."""

import base64
import io
from collections.abc import Mapping
from pathlib import Path

import anywidget
import ipywidgets
import matplotlib.pyplot as plt
import traitlets

from phyip.arrays import Array
from phyip.fluids.figures.flows import colouring


class _Screen(anywidget.AnyWidget):
    _esm = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
    frame = traitlets.Int(0).tag(sync=True)
    flows: traitlets.List[dict[str, object]] = traitlets.List().tag(sync=True)


def _pictures(field: str, frames: Array) -> list[str]:
    colours, addresses = colouring(field, frames), []
    for frame in frames:
        plt.imsave(file := io.BytesIO(), colours["norm"](frame), vmin=0, vmax=1, cmap=colours["cmap"], origin="lower")
        addresses.append(f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}")
    return addresses


def frame_slider(films: Mapping[str, Mapping[str, Array]]) -> ipywidgets.VBox:
    """The density and upward velocity of each flow, by its title, at the frame that the slider picks."""
    flows = [
        {"title": title, "times": film["times"].tolist()}
        | {field: _pictures(field, film[field]) for field in ("density", "velocity")}
        for title, film in films.items()
    ]
    screen, last = _Screen(flows=flows), min(len(film["times"]) for film in films.values()) - 1
    slider = ipywidgets.IntSlider(0, 0, last, description="frame")
    ipywidgets.jslink((slider, "value"), (screen, "frame"))
    return ipywidgets.VBox([slider, screen])
