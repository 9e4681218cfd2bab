"""Sliders that step through the frames of each flow. They work with no kernel."""

import base64
import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import anywidget
import ipywidgets
import matplotlib.pyplot as plt
import numpy as np
import traitlets
from matplotlib.colors import Normalize

from phyip.arrays import Array
from phyip.fluids.figures.flows import colouring
from phyip.fluids.system.cases import Case
from phyip.runs.results import Results


class _Screen(anywidget.AnyWidget):
    _esm = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
    frame = traitlets.Int(0).tag(sync=True)
    side_by_side = traitlets.Bool(False).tag(sync=True)
    flows: traitlets.List[dict[str, object]] = traitlets.List().tag(sync=True)


def _picture(values: Array, colours: Mapping[str, Any]) -> str:
    plt.imsave(file := io.BytesIO(), colours["norm"](values), vmin=0, vmax=1, cmap=colours["cmap"], origin="lower")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


def _with_slider(flows: list[dict[str, Any]], *, side_by_side: bool) -> ipywidgets.VBox:
    screen = _Screen(flows=flows, side_by_side=side_by_side)
    slider = ipywidgets.IntSlider(0, 0, min(len(flow["times"]) for flow in flows) - 1, description="frame")
    ipywidgets.jslink((slider, "value"), (screen, "frame"))
    return ipywidgets.VBox([slider, screen])


def frame_slider(films: Mapping[str, Mapping[str, Array]]) -> ipywidgets.VBox:
    """The density and upward velocity of each flow, by its title, at the frame that the slider picks."""

    def panel(field: str, label: str, film: Mapping[str, Array]) -> dict[str, object]:
        colours = colouring(field, film[field])
        return {"label": label, "pictures": [_picture(frame, colours) for frame in film[field]]}

    labels = {"density": "Density", "velocity": "Upward velocity"}
    flows = [
        {"title": title, "times": film["times"].tolist(), "panels": [panel(*pair, film) for pair in labels.items()]}
        for title, film in films.items()
    ]
    return _with_slider(flows, side_by_side=False)


def forecast_film(frames: Results, cases: Mapping[str, Case]) -> ipywidgets.VBox:
    """The `truth`, `forecast` and `probed` field of each flow, side by side, on the colour scale of the truth."""

    def panel(rows: Results, column: str) -> dict[str, object]:
        scales = [
            {"cmap": "viridis", "norm": Normalize(np.min(truth), np.max(truth))} for truth in rows.values("truth")
        ]
        return {"label": column.capitalize(), "pictures": list(map(_picture, rows.values(column), scales))}

    flows = [
        {
            "title": cases[flow].title,
            "times": rows.values("time"),
            "panels": [panel(rows, column) for column in ("truth", "forecast", "probed")],
        }
        for flow, rows in frames.groups("case").items()
    ]
    return _with_slider(flows, side_by_side=True)
