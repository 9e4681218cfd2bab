"""Figures and tables for the first probes: on simulated orbits (chapter 1), and on the solar system (chapter 2)."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from phyip import style
from phyip.arrays import Array
from phyip.orbits.figures.parts import arrows
from phyip.orbits.gates import ORBIT_GATE
from phyip.orbits.planets import Planet
from phyip.orbits.simulation import Elements, Orbits, gravity, propagate
from phyip.orbits.task import at_next_step, force, force_over_peak, radius
from phyip.runs import page, plots
from phyip.runs.claims import Measured
from phyip.runs.results import Results

_TARGET_COLUMNS = {
    "pearson_within": ("ρ along an orbit", "z.2f"),
    "pearson": ("Pooled ρ", "z.2f"),
    "r2": ("R²", "z.2f"),
    "mape": ("MAPE (%)", ".0f"),
}
_METHOD_COLUMNS = {"rho": ("Correlation ρ", "z.2f"), "mape": ("Mean error (%)", ".0f")}
TARGET_FORMATS = dict(_TARGET_COLUMNS.values())
METHOD_FORMATS = dict(_METHOD_COLUMNS.values())
_ARROWS = 10  # around a planet's orbit


def rival_law() -> page.Live:
    """An orbit with gravity and a rival power law on it, and their correlation. It starts with a spring."""
    samples, every, scale, power, eccentricity = 48, 3, 0.35, 1, 0.2
    position, _ = propagate(Elements(1, 1, eccentricity), 2 * np.pi * np.arange(samples + 1) / samples)
    still, axes = plt.subplots(figsize=(style.WIDTH, 2.8))
    axes.plot(*position.T, color=style.GREY, lw=0.8)
    shown = position[:-1:every]
    arrows(axes, shown, gravity(shown, 1, power), "raw_input", scale, label="Spring")
    arrows(axes, shown, gravity(shown, 1), "truth", scale, label="Gravity")
    axes.plot(0, 0, "*", color=style.INK, ms=9)
    axes.set(xlabel="x (AU)", ylabel="y (AU)", aspect="equal")
    data = {"samples": samples, "every": every, "scale": scale, "power": power, "eccentricity": eccentricity}
    script = Path(__file__).with_name("rival_law.js")
    return page.Live([script], data | {"colour": style.COLOURS["raw_input"]}, plots.legend(still))


def rollouts(truth: Array, forecast: Array, given: int) -> Figure:
    """A model's own continuation of a few orbits, after so many true positions."""
    figure, panels = plt.subplots(1, len(truth), figsize=(style.WIDTH, 2.8))
    for axes, true, predicted in zip(panels, truth, forecast, strict=True):
        axes.plot(*true.T, color=style.GREY, lw=0.8, label="True orbit")
        axes.plot(*true[:given].T, "o", color=style.INK, ms=4, label="Given to the model")
        axes.plot(*predicted[given:].T, "o", color=style.BLUE, ms=3, label="The model's own forecasts")
        axes.plot(0, 0, "*", color=style.INK, ms=9)
        axes.set(xlabel="x (AU)")
        axes.set_aspect("equal", "datalim")
    panels[0].set_ylabel("y (AU)")
    return plots.legend(figure)


def competence_table(measured: Measured) -> pd.DataFrame:
    """Each condition of `ORBIT_GATE` beside its measurement."""
    titles = (
        "How far the force bends the path in one step (bins)",
        "Error of the implied force (%)",
        "That error, divided by the copy's",
    )
    return pd.DataFrame(
        {
            "Quantity": title,
            "Must be": f"{'over' if condition.relation == '>' else 'under'} {condition.threshold:g}",
            "Our models": measured[condition.quantity],
        }
        for title, condition in zip(titles, ORBIT_GATE.conditions, strict=True)
    )


def target_table(results: Results) -> pd.DataFrame:
    """The scores of each target and method. `TARGET_FORMATS` suits it."""
    table = []
    for row in results:
        scores = {title: row[name] for name, (title, _) in _TARGET_COLUMNS.items()}
        table.append({"Target": row["target"], "Method": style.LABELS.get(row["method"], row["method"]), **scores})
    return pd.DataFrame(table)


def laws(orbits: Orbits, predictions: Mapping[str, Array]) -> Figure:
    """The size of each method's force against the distance: its quartiles in twelve equally full ranges of distance."""
    figure, axes = plt.subplots()
    distance = radius(orbits).ravel()
    ranges = np.array_split(distance.argsort(), 12)
    middles = [np.median(distance[rows]) for rows in ranges]
    for method, predicted in ({"truth": force(orbits)} | dict(predictions)).items():
        size = (np.linalg.norm(predicted, axis=-1) / orbits.mass[:, None]).ravel()
        low, median, high = np.transpose([np.quantile(size[rows], [0.25, 0.5, 0.75]) for rows in ranges])
        label = {"truth": "Gravity", "raw_input": "Raw input (the spring)"}.get(method, style.LABELS[method])
        axes.plot(middles, median, lw=2.5, color=style.COLOURS[method], label=label)
        if method != "truth":
            axes.fill_between(middles, low, high, color=style.COLOURS[method], alpha=0.2, lw=0)
    axes.set(xlabel="distance from the star (AU)", ylabel="force / star's mass (AU⁻²)")
    axes.set(xscale="log", yscale="log")
    plots.log_axis(axes, "y")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("{x:g}")
    return plots.legend(figure)


def _planet_arrows(axes: Axes, planet: Planet, windows: Orbits, rows: Results) -> None:
    position = at_next_step(windows.position).reshape(-1, 2) * planet.size / windows.size[0]
    angle = np.angle(position @ [1, 1j])
    axes.fill(*position[angle.argsort()].T, fill=False, color=style.GREY, lw=0.8)
    axes.plot(0, 0, "*", color=style.INK, ms=9)
    # The samples nearest to evenly spaced directions, whatever their error.
    directions = 2 * np.pi * np.arange(_ARROWS) / _ARROWS
    picks = np.cos(angle[:, None] - directions).argmax(0)
    forces = {method: rows.one("force", method=method) for method in ("full", "probe")}
    forces["truth"] = force_over_peak(windows)
    for method, values in forces.items():
        label = {"full": "Fine-tuning", "probe": "Probe", "truth": "Newton"}[method]
        arrows(axes, position[picks], values.reshape(-1, 2)[picks], method, 0.55 * planet.size, label=label)
    reach = (-1.3 * planet.size, 1.3 * planet.size)
    axes.set(title=planet.name, xlim=reach, ylim=reach, aspect="equal", xlabel="x (AU)")


def force_arrows(results: Results, tests: Mapping[str, Orbits]) -> Figure:
    """Each planet's true orbit in AU, with Newton's force and two predictions of it, from one backbone's rows."""
    figure, [panels] = plt.subplots(1, len(tests), figsize=(style.WIDTH, 2.9), squeeze=False)
    for axes, (name, windows) in zip(panels, tests.items(), strict=True):
        _planet_arrows(axes, Planet.named(name), windows, results.where(planet=name))
    panels[0].set_ylabel("y (AU)")
    return plots.legend(figure)


def planet_scores(results: Results) -> Figure:
    """Each method's correlation and error on each planet."""
    planets = [name for name in results.levels("planet") if name != "all"]
    methods = results.groups("method")
    offsets = np.linspace(-0.22, 0.22, len(methods))
    figure, panels = plt.subplots(1, 2, sharey=True, figsize=(style.WIDTH, 1 + 0.36 * len(planets)))
    for axes, (name, (title, _)) in zip(panels, _METHOD_COLUMNS.items(), strict=True):
        for (method, rows), offset in zip(methods.items(), offsets, strict=True):
            means = [rows.mean(name, planet=planet) for planet in planets]
            plots.dots(axes, np.arange(len(planets)) + offset, means, sideways=True, **plots.look(method))
        for row in range(0, len(planets), 2):
            axes.axhspan(row - 0.5, row + 0.5, color=style.GREY, alpha=0.1, lw=0)
        axes.set_xlabel(title)
    panels[0].set_xlim(left=min(0, panels[0].get_xlim()[0]))
    panels[1].set_xlim(left=0)
    panels[0].set_yticks(range(len(planets)), planets)
    panels[0].set_ylim(len(planets) - 0.5, -0.5)
    return plots.legend(figure)


def method_table(results: Results, methods: Iterable[str]) -> pd.DataFrame:
    """Each method's scores on all planets together. `METHOD_FORMATS` suits it."""
    table = []
    for method in methods:
        rows = results.where(method=method, planet="all")
        scores = {title: rows.mean(name) for name, (title, _) in _METHOD_COLUMNS.items()}
        table.append({"Method": style.LABELS[method], **scores})
    return pd.DataFrame(table)
