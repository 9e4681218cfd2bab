"""Figures and tables for the solar system."""

from collections.abc import Mapping

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from phyip import style
from phyip.orbits.claims.solar import probe_and_fine_tune
from phyip.orbits.experiments.task import WARM_UP, force
from phyip.orbits.figures.parts import (
    SCORE_LABELS,
    TITLES,
    arrows,
    legend_below,
    log_axis,
    mean_scores,
    score_axis,
    score_panels,
)
from phyip.orbits.system.ephemeris import PRETRAINING_PERIODS, Planet
from phyip.orbits.system.populations import LONG_STEP, STEP, Orbits
from phyip.runs.old_claims.rules import CLAIMS
from phyip.runs.results import Results

METHODS = ("probe", "full", "untrained", "raw_input")
ARROWS = 14
_FITS = {"plain": "Force, squared error", "relative": "Force, relative error", "rescaled": "Force over its peak"}


def planet_table(tests: Mapping[str, Orbits], model_step: float = STEP) -> pd.DataFrame:
    """Each planet's orbit, as it is and as the model sees it in these windows."""
    return pd.DataFrame(
        {
            "Planet": planet.name,
            "Size (AU)": planet.size,
            "Eccentricity": planet.eccentricity,
            "Step (yr)": planet.sampling_step(model_step),
            "Steps an orbit": planet.period / planet.sampling_step(model_step),
            "Scaled size (AU)": windows.size[0],
            "Scaled star mass": windows.mass[0],
            "Mean force": np.linalg.norm(force(windows), axis=-1).mean(),
        }
        for planet, windows in zip(map(Planet.named, tests), tests.values(), strict=True)
    )


def force_arrows(results: Results, tests: Mapping[str, Orbits]) -> Figure:
    """Each planet's true orbit in AU, with Newton's force and two predictions of it, from one backbone's rows."""
    columns = min(4, len(tests))
    rows = -(-len(tests) // columns)
    figure = plt.figure(figsize=(style.WIDTH, 2.15 * rows + 0.35))
    for index, (name, windows) in enumerate(tests.items(), start=1):
        axes, planet = figure.add_subplot(rows, columns, index), Planet.named(name)
        position = windows.position[:, WARM_UP + 1 :].reshape(-1, 2) / planet.length_scale(planet.suited_step)
        # The samples nearest to evenly spaced directions, whatever their error.
        directions = np.exp(2j * np.pi * np.arange(ARROWS) / ARROWS)
        picks = np.abs(np.angle((position @ [1, 1j])[:, None] / directions)).argmin(0)
        forces = {method: results.one("force", method=method, planet=name) for method in ("full", "probe")}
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


def planet_scores(results: Results) -> Figure:
    """ρ and MAPE for each planet, method and encoding."""
    planets = [name for name in results.levels("planet") if name != "all"]
    scores = {
        case: [mean_scores(rows, planet=name) for name in planets]
        for method in METHODS
        for case, rows in results.where(method=method).groups("encoding", "method").items()
    }
    return score_panels(scores, planets)


def protocol_table(results: Results, *, judged: bool) -> pd.DataFrame:
    """For each encoding and protocol, the quantities of claim S1 and, if it is `judged`, the verdict they would get."""
    table = []
    for encoding, title in TITLES.items():
        for protocol, rows in results.where(encoding=encoding, planet="all").groups("protocol").items():
            measured = probe_and_fine_tune(rows)
            table.append(
                {
                    "Models": title,
                    "Fit": _FITS.get(protocol, protocol),
                    **measured,
                    "probe MAPE": rows.mean("mape", method="probe"),
                    "S1 would be": CLAIMS["S1"].verdict(measured) if judged else "none",
                }
            )
    return pd.DataFrame(table)


def step_sweep(sweep: Results, model_step: float = STEP) -> Figure:
    """The probe's scores against the number of steps in one orbit, a line for each planet."""
    figure, panels = plt.subplots(1, 2, figsize=(style.WIDTH, 3.6))
    colours = (style.GREY, style.ORANGE, style.BLUE, style.RED, style.OLIVE, style.GREEN, style.SKY, style.INDIGO)
    drawn = []
    for (planet, rows), colour in zip(sweep.groups("planet").items(), colours, strict=False):
        period, steps = Planet.named(planet).period, sorted(set(rows.values("step", swept=True)))
        line, dot = [mean_scores(rows, step=step) for step in steps], mean_scores(rows, step=LONG_STEP)
        drawn += [*line, dot]
        for axes, name in zip(panels, SCORE_LABELS, strict=True):
            axes.plot(period / np.array(steps), [each[name].value for each in line], color=colour, lw=1, label=planet)
            axes.plot(period / LONG_STEP, dot[name].value, "o", color=colour, mec="white", ms=7, zorder=3)
    for axes, name in zip(panels, SCORE_LABELS, strict=True):
        axes.axvspan(*PRETRAINING_PERIODS / model_step, color=style.GREY, alpha=0.15, lw=0, label="Seen in pretraining")
        axes.set(xlabel="steps in one orbit", xscale="log")
        log_axis(axes, "x")
        score_axis(axes, name, [each[name] for each in drawn])
    return legend_below(figure, 5)
