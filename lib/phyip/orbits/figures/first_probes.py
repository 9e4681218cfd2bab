"""Figures and tables for the first probes: on simulated orbits (chapter 1), and on the solar system (chapter 2)."""

import math
from collections.abc import Mapping
from pathlib import Path

import anywidget
import ipywidgets
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import traitlets
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from phyip import style
from phyip.arrays import Array
from phyip.estimate import Estimate
from phyip.orbits.figures.parts import SCORE_LABELS, TITLES, arrows, score_axis
from phyip.orbits.planets import PRETRAINING_PERIODS, Planet
from phyip.orbits.simulation import LONG_STEP, STEP, Orbits
from phyip.orbits.task import at_next_step, force, force_over_peak, radius
from phyip.runs import plots
from phyip.runs.results import Results
from phyip.training import SEGMENT

_TARGET_COLUMNS = {
    "pearson_within": ("ρ within an orbit", "z.2f"),
    "pearson": ("Pooled ρ", "z.2f"),
    "r2": ("R²", "z.2f"),
    "mape": ("MAPE (%)", ".0f"),
    "power": ("Power of r", "+.2f"),
}
TARGET_FORMATS = dict(_TARGET_COLUMNS.values())
_ARROWS = 14  # around a planet's orbit


def laws(orbits: Orbits, predictions: dict[str, Array]) -> Figure:
    """Left: each method's arrows on one orbit. Right: the size of its force against the distance."""
    figure, (left, right) = plt.subplots(1, 2, figsize=(style.WIDTH, 3.5), width_ratios=(1, 1.25))
    # A middling orbit, eccentric enough for the two laws to differ.
    oddness = np.abs(orbits.size - 1.7) + 3 * np.abs(orbits.eccentricity - 0.25) + np.abs(orbits.mass - 1.5)
    shown = int(np.argmin(oddness))
    position = at_next_step(orbits.position)[shown]
    distance = radius(orbits)
    scale = 0.7 * distance[shown].min() ** 3 / orbits.mass[shown]
    for method, predicted in (predictions | {"truth": force(orbits)}).items():
        arrows(left, position, predicted[shown], method, scale)
        size = np.linalg.norm(predicted, axis=-1) / orbits.mass[:, None]
        right.plot(distance[:, ::3].ravel(), size[:, ::3].ravel(), ".", ms=2, alpha=0.5, color=style.COLOURS[method])
    left.plot(*position.T, ".", color=style.GREY, ms=3)
    left.plot(0, 0, "*", color=style.INK, ms=9)
    left.set(xlabel="x (AU)", ylabel="y (AU)")
    left.margins(0.1)
    left.set_aspect("equal", "datalim")
    right.set(xlabel="distance r (AU)", ylabel="size of the force / star's mass (AU⁻²)", yscale="log", xscale="log")
    plots.log_axis(right, "x")
    plots.log_axis(right, "y")
    return plots.legend(figure)


class _RivalLaw(anywidget.AnyWidget):
    _esm = Path(__file__).with_name("rival_law.js").read_text(encoding="utf-8")
    eccentricity = traitlets.Float(0.1).tag(sync=True)
    exponent = traitlets.Float(1.0).tag(sync=True)
    colour = traitlets.Unicode(style.COLOURS["raw_input"]).tag(sync=True)


def rival_law() -> ipywidgets.VBox:
    """An orbit with gravity and a rival power law on it, and their correlation. Its sliders work with no kernel."""
    picture = _RivalLaw()
    sliders = {
        "exponent": ipywidgets.FloatSlider(picture.exponent, min=-3, max=2, step=0.1),
        "eccentricity": ipywidgets.FloatSlider(picture.eccentricity, min=0, max=0.5, step=0.01),
    }
    for name, slider in sliders.items():
        slider.description = name
        ipywidgets.jslink((slider, "value"), (picture, name))
    return ipywidgets.VBox([*sliders.values(), picture])


def _training_curves(axes: Axes, logs: list[list[float]], encoding: str) -> None:
    for log in logs:
        axes.plot(SEGMENT * np.arange(1, len(log) + 1), log, color=style.BLUE, lw=0.8)
    loss = "cross-entropy" if encoding == "tokens" else "scaled MSE"
    axes.set(xlabel="step", ylabel=loss, title=TITLES[encoding])
    plots.log_axis(axes)
    if not any(logs):
        axes.set(xticks=[], yticks=[])
        axes.minorticks_off()
        axes.text(0.5, 0.5, "The checkpoint\nhas no log", ha="center", va="center", transform=axes.transAxes)


def rollouts(truth: Array, forecasts: dict[str, Array], given: int, checks: Results) -> Figure:
    """For each encoding: its training curves, and its own continuation of a few orbits."""
    figure, rows = plt.subplots(len(forecasts), 1 + len(truth), figsize=(style.WIDTH, 4.3), squeeze=False)
    for (curves, *panels), (encoding, forecast) in zip(rows, forecasts.items(), strict=True):
        _training_curves(curves, checks.values("log", encoding=encoding), encoding)
        for axes, true, predicted in zip(panels, truth, forecast, strict=True):
            axes.plot(*true.T, color=style.INK, lw=0.8, label="Truth")
            axes.plot(*true[:given].T, "o", color=style.INK, ms=2.5, label="Given to the model")
            axes.plot(*predicted[given:].T, ".", color=style.BLUE, ms=3.5, label="The model's own forecasts")
            axes.plot(0, 0, "*", color=style.INK)
            axes.set(xlabel="x (AU)")
            axes.set_aspect("equal", "datalim")
        panels[0].set_ylabel("y (AU)")
    return plots.legend(figure)


def forecast_table(checks: Results) -> pd.DataFrame:
    """Each backbone's one-step error, and how many times larger the baselines' errors are."""
    return pd.DataFrame(
        {
            "Encoding": row["encoding"],
            "Backbone": row["backbone"],
            "One-step MSE (10⁻⁶ AU²)": Estimate.from_samples(1e6 * row["mse"].samples),
            "Persistence / model": row["persistence"],
            "Constant velocity / model": row["constant_velocity"],
        }
        for row in checks
    )


def target_table(results: Results) -> pd.DataFrame:
    """The scores of each target and method. `TARGET_FORMATS` suits it."""
    table = []
    for row in results:
        scores = {title: row.get(name, "n/a") for name, (title, _) in _TARGET_COLUMNS.items()}
        table.append({"Target": row["target"], "Method": style.LABELS.get(row["method"], row["method"]), **scores})
    return pd.DataFrame(table)


def planet_table(tests: Mapping[str, Orbits], model_step: float, bin_width: float) -> pd.DataFrame:
    """Each planet's orbit, as it is and as the model sees it in these windows."""
    table = []
    for name, windows in tests.items():
        planet = Planet.named(name)
        steps = np.sqrt(windows.size[0] ** 3 / windows.mass[0]) / model_step
        pull = np.median(np.linalg.norm(windows.acceleration, axis=-1))
        table.append(
            {
                "Planet": name,
                "Size (AU)": planet.size,
                "Eccentricity": planet.eccentricity,
                "Step (yr)": planet.period / steps,
                "Steps an orbit": steps,
                "Scaled size (AU)": windows.size[0],
                "Scaled star mass": windows.mass[0],
                "Footprint (bins)": pull * model_step**2 / bin_width,
            }
        )
    return pd.DataFrame(table)


def _planet_arrows(axes: Axes, planet: Planet, windows: Orbits, rows: Results) -> None:
    position = at_next_step(windows.position).reshape(-1, 2) * planet.size / windows.size[0]
    axes.plot(*position.T, ".", color=style.GREY, ms=1)
    # The samples nearest to evenly spaced directions, whatever their error.
    directions = np.exp(2j * np.pi * np.arange(_ARROWS) / _ARROWS)
    angles = np.angle((position @ [1, 1j])[:, None] / directions)
    picks = np.abs(angles).argmin(0)
    forces = {method: rows.one("force", method=method) for method in ("full", "probe")}
    forces["truth"] = force_over_peak(windows)
    scale = 0.35 * planet.size / np.linalg.norm(forces["truth"], axis=-1).mean()
    for method, values in forces.items():
        shown = values.reshape(-1, 2)[picks]
        length = scale * np.linalg.norm(shown, axis=1, keepdims=True)
        capped = shown * np.minimum(1, 0.7 * planet.size / length)
        arrows(axes, position[picks], capped, method, scale, label="Newton" if method == "truth" else "")
    reach = (-1.6 * planet.size, 1.6 * planet.size)
    axes.set(title=planet.name, xlim=reach, ylim=reach, aspect="equal", xlabel="x (AU)")


def force_arrows(results: Results, tests: Mapping[str, Orbits]) -> Figure:
    """Each planet's true orbit in AU, with Newton's force and two predictions of it, from one backbone's rows."""
    columns = min(4, len(tests))
    rows = math.ceil(len(tests) / columns)
    figure = plt.figure(figsize=(style.WIDTH, 2.15 * rows + 0.35))
    for index, (name, windows) in enumerate(tests.items()):
        axes = figure.add_subplot(rows, columns, index + 1)
        _planet_arrows(axes, Planet.named(name), windows, results.where(planet=name))
        if index % columns == 0:
            axes.set_ylabel("y (AU)")
    return plots.legend(figure)


def step_sweep(sweep: Results, model_step: float = STEP) -> Figure:
    """The probe's scores against the number of steps in one orbit, a line for each planet."""
    figure, panels = plt.subplots(1, 2, figsize=(style.WIDTH, 3.6))
    colours = (style.GREY, style.ORANGE, style.BLUE, style.RED, style.OLIVE, style.GREEN, style.SKY, style.INDIGO)
    drawn: dict[str, list[Estimate]] = {name: [] for name in SCORE_LABELS}
    for (planet, rows), colour in zip(sweep.groups("planet").items(), colours, strict=False):
        period = Planet.named(planet).period
        steps = sorted(set(rows.values("step", swept=True)))
        for axes, name in zip(panels, SCORE_LABELS, strict=True):
            *line, dot = (rows.mean(name, step=step) for step in [*steps, LONG_STEP])
            axes.plot(period / np.array(steps), [each.value for each in line], color=colour, lw=1, label=planet)
            axes.plot(period / LONG_STEP, dot.value, "o", color=colour, mec="white", ms=7, zorder=3)
            drawn[name] += [*line, dot]
    for axes, name in zip(panels, SCORE_LABELS, strict=True):
        axes.axvspan(*PRETRAINING_PERIODS / model_step, color=style.GREY, alpha=0.15, lw=0, label="Seen in pretraining")
        axes.set_xlabel("steps in one orbit")
        plots.log_axis(axes, "x")
        score_axis(axes, name, drawn[name])
    return plots.legend(figure, 5)
