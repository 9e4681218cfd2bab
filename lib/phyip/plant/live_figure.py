"""The live plant, which runs in a static page with no kernel."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from phyip import style
from phyip.plant import figures
from phyip.plant.dynamics import DANGER, HORIZON, Plant
from phyip.plant.models import Training, WorldModel
from phyip.plant.tasks import FORBIDDEN_COST, REACH_TOLERANCE, SHOVE, TARGET_GAINS, Planner, fly
from phyip.runs.page import Live

SOURCES = Path(__file__).with_name("live")
START = (1.5, 0.0, 0.0, 0.7)
TARGET = (-0.6, 0.8)
PATIENCE = 150  # steps before a target counts as missed: enough to settle on the far side of the ring

# For each constant: its label, its least and greatest value, and its step.
SLIDERS = {
    "barrier": ("Barrier", 0.0, 0.3, 0.01),
    "stiffness": ("Stiffness", 0.5, 12.0, 0.1),
    "max_thrust": ("Thrust limit", 0.0, 6.0, 0.1),
    "drag": ("Drag", 0.0, 1.5, 0.01),
    "dt": ("Time step", 0.01, 0.2, 0.01),
}


def _network(model: WorldModel) -> dict[str, Any]:
    layers = [{"weights": weights.tolist(), "biases": biases[:, 0].tolist()} for weights, biases in model.layers]
    return {"mean": model.mean.tolist(), "gain": model.gain.tolist(), "layers": layers}


def _slider(name: str, value: float) -> dict[str, Any]:
    """A slider on which `value` is a stop, since a browser moves any other value to the nearest one."""
    label, least, most, step = SLIDERS[name]
    stops_below = max(int((value - least) / step + 1e-9), 0)
    least = round(value - stops_below * step, 12)
    return {"name": name, "label": label, "min": least, "max": max(most, value), "step": step, "value": value}


def specification(plant: Plant, training: Training) -> dict[str, Any]:
    """Every constant and weight that the JavaScript needs."""
    return {
        "plant": {**asdict(plant), "horizon": HORIZON, "danger": DANGER},
        "planner": {**asdict(Planner()), "gains": TARGET_GAINS, "forbidden_cost": FORBIDDEN_COST},
        "networks": {"Trained": _network(training.posttrained), "Untrained": _network(training.untrained)},
        "sliders": [_slider(name, getattr(plant, name)) for name in SLIDERS],
        "start": START,
        "target": TARGET,
        "shove": SHOVE,
        "tolerance": REACH_TOLERANCE,
        "patience": PATIENCE,
        "colours": {"mass": style.SKY, "danger": style.ORANGE, "future": style.RED, "target": style.GREEN},
    }


def live_plant(plant: Plant, training: Training) -> Live:
    """For `page.live`: the plant with its sliders, steered with the trained, the untrained or the exact model."""
    controller = Planner().controller(training.posttrained, plant)
    flight = fly(plant, controller, {"reach": (np.array([START]), np.array([TARGET]))})["reach"]
    scripts = [SOURCES / name for name in ("engine.js", "drawing.js", "view.js")]
    return Live(scripts, specification(plant, training), figures.steered(flight), [SOURCES / "view.css"])
