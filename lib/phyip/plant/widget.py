"""The live plant. Its sliders are linked in the browser, so it runs in a static page with no kernel."""

import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

import anywidget
import ipywidgets
import traitlets

from phyip import style
from phyip.plant.dynamics import DANGER, HORIZON, Plant
from phyip.plant.models import Training, WorldModel
from phyip.plant.tasks import FORBIDDEN_COST, TARGET_GAINS, Planner

SOURCES = Path(__file__).with_name("live")

# For each constant: its label, its least and greatest value, and its step.
SLIDERS = {
    "stiffness": ("Well stiffness", 0.5, 12.0, 0.1),
    "barrier": ("Barrier", 0.0, 0.3, 0.01),
    "drag": ("Drag", 0.0, 1.5, 0.01),
    "dt": ("Time step", 0.01, 0.2, 0.01),
    "max_thrust": ("Thrust limit", 0.0, 6.0, 0.1),
}


def _source(name: str) -> str:
    return (SOURCES / name).read_text(encoding="utf-8")


class _View(anywidget.AnyWidget):
    # anywidget loads one module from a string, where a relative import cannot resolve.
    _esm = _source("engine.js") + re.sub(r"(?m)^import .*$", "", _source("view.js"))
    _css = _source("view.css")
    spec = traitlets.Dict().tag(sync=True)
    stiffness = traitlets.Float().tag(sync=True)
    barrier = traitlets.Float().tag(sync=True)
    drag = traitlets.Float().tag(sync=True)
    dt = traitlets.Float().tag(sync=True)
    max_thrust = traitlets.Float().tag(sync=True)


def _network(model: WorldModel) -> dict[str, Any]:
    layers = [{"weights": weights.tolist(), "biases": biases[:, 0].tolist()} for weights, biases in model.layers]
    return {"mean": model.mean.tolist(), "gain": model.gain.tolist(), "layers": layers}


def specification(plant: Plant, training: Training) -> dict[str, Any]:
    """Every constant and weight that the JavaScript needs."""
    return {
        "plant": {**asdict(plant), "horizon": HORIZON, "danger": DANGER},
        "planner": {**asdict(Planner()), "gains": list(TARGET_GAINS), "forbidden_cost": FORBIDDEN_COST},
        "networks": {name: _network(model) for name, model in training.stages.items()},
        # A saved notebook sorts the keys of a dict, so the order travels as a list.
        "stages": list(training.stages),
        "sliders": list(SLIDERS),
        "colours": {"mass": style.SKY, "danger": style.ORANGE, "imagined": style.RED, "target": style.GREEN},
    }


def live_plant(plant: Plant, training: Training) -> ipywidgets.VBox:
    """The plant with its sliders, flown by MPC on any of one run's three models."""
    view = _View(spec=specification(plant, training), **{name: getattr(plant, name) for name in SLIDERS})
    sliders = []
    for name, (label, least, most, step) in SLIDERS.items():
        value = getattr(plant, name)
        slider = ipywidgets.FloatSlider(value, min=min(least, value), max=max(most, value), step=step)
        slider.description = label
        slider.style.description_width = "92px"
        slider.layout.max_width = "98%"
        ipywidgets.jslink((slider, "value"), (view, name))
        sliders.append(slider)
    return ipywidgets.VBox([view, ipywidgets.Box(sliders, layout={"flex_flow": "row wrap"})])
