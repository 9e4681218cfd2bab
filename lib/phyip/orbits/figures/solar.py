"""Figures for the solar system."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from phyip import style
from phyip.orbits import solar
from phyip.orbits.figures.parts import SCORE_LABELS, TITLES, arrows, legend_below, log_axis, score_axis, score_panels
from phyip.orbits.solar_results import SolarResults
from phyip.orbits.system.ephemeris import PRETRAINING_PERIODS, Planet
from phyip.orbits.system.populations import LONG_STEP, STEP
from phyip.orbits.task import WARM_UP, force

METHODS = ("probe", "full", "random_weights", "raw_input")
ARROWS = 14


def force_arrows(results: SolarResults, encoding: str) -> Figure:
    """Each planet's true orbit in AU, with Newton's force and the first backbone's two readings of it."""
    columns = min(4, len(results.tests))
    rows = -(-len(results.tests) // columns)
    figure = plt.figure(figsize=(style.WIDTH, 2.15 * rows + 0.35))
    for index, (name, windows) in enumerate(results.tests.items(), start=1):
        axes, planet = figure.add_subplot(rows, columns, index), Planet.named(name)
        position = windows.position[:, WARM_UP + 1 :].reshape(-1, 2) / planet.length_scale(planet.suited_step)
        # The samples nearest to evenly spaced directions, whatever their error.
        directions = np.exp(2j * np.pi * np.arange(ARROWS) / ARROWS)
        picks = np.abs(np.angle((position @ [1, 1j])[:, None] / directions)).argmin(0)
        forces = {method: results.runs[encoding][0]["forces"]["plain"][method][name] for method in ("full", "probe")}
        scale = 0.35 * planet.size / np.linalg.norm(force(windows), axis=-1).mean()
        axes.plot(*position.T, ".", color=style.GREY, ms=1)
        for method, values in (forces | {"truth": force(windows)}).items():
            shown = values.reshape(-1, 2)[picks]
            length = scale * np.linalg.norm(shown, axis=1, keepdims=True)
            label = "Newton" if method == "truth" else style.LABELS[method]
            arrows(axes, position[picks], shown * np.minimum(1, 0.7 * planet.size / length), method, scale, label=label)
        reach = (-1.6 * planet.size, 1.6 * planet.size)
        axes.set(
            title=name,
            xlim=reach,
            ylim=reach,
            aspect="equal",
            xlabel="x (AU)",
            ylabel="y (AU)" if index % columns == 1 else "",
        )
    return legend_below(figure)


def planet_scores(results: SolarResults) -> Figure:
    """ρ and MAPE for each planet, method and encoding."""
    scores = {(e, m): [results.planet(e, m, name) for name in results.tests] for e in TITLES for m in METHODS}
    return score_panels(scores, list(results.tests))


def step_sweep(results: SolarResults, encoding: str) -> Figure:
    """The probe's scores against the number of steps in one orbit, a line for each planet."""
    figure, panels = plt.subplots(1, 2, figsize=(style.WIDTH, 3.6))
    colours = (style.GREY, style.ORANGE, style.BLUE, style.RED, style.OLIVE, style.GREEN, style.SKY, style.INDIGO)
    drawn = []
    for planet, colour in zip(results.tests, colours, strict=False):
        steps = np.array([*solar.swept_steps(planet), LONG_STEP])
        counts, found = Planet.named(planet).period / steps, [results.at_step(encoding, planet, step) for step in steps]
        drawn += found
        for axes, name in zip(panels, SCORE_LABELS, strict=True):
            values = [each[name].value for each in found]
            axes.plot(counts[:-1], values[:-1], color=colour, lw=1, label=planet)
            axes.plot(counts[-1], values[-1], "o", color=colour, mec="white", ms=7, zorder=3)
    for axes, name in zip(panels, SCORE_LABELS, strict=True):
        axes.axvspan(*PRETRAINING_PERIODS / STEP, color=style.GREY, alpha=0.15, lw=0, label="Seen in pretraining")
        axes.set(xlabel="steps in one orbit", xscale="log")
        log_axis(axes, "x")
        score_axis(axes, name, [each[name] for each in drawn])
    return legend_below(figure, 5)
