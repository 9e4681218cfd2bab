"""Figures and tables for when a model learns the law (chapter 13)."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle

from phyip import style
from phyip.orbits.claims.law import KINDS, PHASES, abroad, fit_answer, phase, slope
from phyip.orbits.figures.parts import TITLES, arrows
from phyip.orbits.simulation import G
from phyip.orbits.small import EXTENT, ONE_STAR, ONE_STAR_STEP
from phyip.runs import plots
from phyip.runs.results import Results

_MODELS = {
    "short": "Transformer with a short step\nand coarse bins",
    "long": "Transformer with a long step\nand finer bins",
    "perceptron": "Perceptron that sees\ntwo positions",
}
_FORCES = {"probe": "Read by a probe", "implied": "Implied by the forecast", "truth": "Newton's force"}
_WIDTHS = {"probe": 4, "implied": 2.2, "truth": 0.9}  # so that all three show where they agree
_WORLDS = {-1.5: style.ORANGE, -2.0: style.BLUE, -2.5: style.PURPLE}
_SHADES = dict(zip(PHASES, ("#B5E3D3", "#FBE3AE", "#ECECEC"), strict=True))
_ERRORS = {"Forecast": "implied", "Copying": "copied", "Probe": "probe"}
_POWERS = {
    "Forecast's p": ("implied", "p"),
    "Forecast's q": ("implied", "q"),
    "Probe's p": ("probe", "p"),
    "Probe's q": ("probe", "q"),
}
IMPLIED_FORMATS = dict.fromkeys(_ERRORS, ".0f") | dict.fromkeys(_POWERS, "z.2f")
WORLD_FORMATS = {
    "Slope along an orbit": "z.2f",
    "Slope across orbits": "z.2f",
    "Error at home": ".1f",
    "Abroad, against Newton": ".1f",
    "Abroad, against the law shown": ".1f",
}


def around_an_orbit(results: Results) -> Figure:
    """For each model, arrows around one orbit, and the size of each force against time."""
    models = results.groups("name")
    figure, panels = plt.subplots(2, len(models), figsize=(style.WIDTH, 4.9), sharey="row", height_ratios=(1.25, 1))
    for (orbit, size), (name, rows) in zip(panels.T, models.items(), strict=True):
        position = rows.one("position", method="truth")
        time = np.arange(len(position)) / len(position) - 0.5
        orbit.plot(*np.vstack([position, position[:1]]).T, color=style.GREY, lw=0.8)
        orbit.plot(0, 0, "*", color=style.INK, ms=9)
        for method, label in _FORCES.items():
            vectors = rows.one("force", method=method)
            arrows(orbit, position[::3], vectors[::3], method, 1.0, label="_")
            lengths = np.linalg.norm(vectors, axis=-1)
            size.plot(time, lengths, color=style.COLOURS[method], lw=_WIDTHS[method], label=label)
        orbit.set(title=_MODELS[name], xlabel="x (AU)", aspect="equal", xlim=(-2.3, 1.4), ylim=(-1.8, 1.8))
        size.set(xlabel="time (orbits)", xticks=(-0.5, 0, 0.5), ylim=(0, 1.35))
    panels[0, 0].set_ylabel("y (AU)")
    panels[1, 0].set_ylabel("force (the Sun's at 1 AU)")
    return plots.legend(figure)


def implied_table(asked: Results) -> pd.DataFrame:
    """For each kind of backbone on one split, each reading's error and powers. `IMPLIED_FORMATS` suits it."""
    table = []
    for (setup, encoding), rows in asked.groups("setup", "encoding").items():
        errors = {title: rows.mean("error", method=method) for title, method in _ERRORS.items()}
        powers = {title: rows.mean(column, method=method).value for title, (method, column) in _POWERS.items()}
        table.append({"Models": f"{TITLES[encoding]}, {setup} step", **errors, **powers})
    return pd.DataFrame(table)


def other_worlds(results: Results) -> Figure:
    """For each kind of model, the implied exponent against the one shown, with a line for each world of pretraining."""
    figure, panels = plt.subplots(1, len(KINDS), figsize=(style.WIDTH, 3.1), sharey=True)
    shown = results.levels("shown")
    for axes, (name, title) in zip(panels, KINDS.items(), strict=True):
        for world, rows in results.where(name=name).groups("world").items():
            implied = [rows.mean("p", shown=each) for each in shown]
            label = f"Own exponent {world:g}".replace("-", "−")
            plots.dots(axes, shown, implied, ls="-", color=_WORLDS[world], label=label)
        axes.plot(shown, shown, ":", color=style.INK, lw=1)
        axes.set(title=title, xlabel="exponent shown", xticks=shown)
    panels[0].set_ylabel("implied exponent")
    return plots.legend(figure)


def world_table(worlds: Results) -> pd.DataFrame:
    """For each kind of model of Newton's world, its slopes and errors. `WORLD_FORMATS` suits it."""
    table = []
    for name, rows in worlds.groups("name").items():
        slopes = [slope(rows), slope(rows, "across")]
        errors = [rows.mean("truth", shown=-2), abroad(rows, "newton"), abroad(rows, "truth")]
        table.append([KINDS[name], *slopes, *errors])
    return pd.DataFrame(table, columns=["Model", *WORLD_FORMATS])


def _input_title(bins: int, noise: float) -> str:
    if not bins:
        return f"Real numbers,\nnoise {noise:g} AU" if noise else "Real numbers,\nno noise"
    bend = G * ONE_STAR_STEP**2 / np.mean(ONE_STAR.size) ** 2  # in AU, in one step of a middling orbit
    return f"{bins} bins,\nfootprint {bend * bins / (2 * EXTENT):.1f}"


def _cell(axes: Axes, x: int, y: int, cell: Results) -> None:
    axes.add_patch(Rectangle((x - 0.48, y - 0.48), 0.96, 0.96, color=_SHADES[phase(cell)], lw=0))
    for row, rungs in enumerate(cell.groups("backbone").values()):
        for column, answer in enumerate(rungs.values("answer")):
            marks = style.ANSWERS.get(answer, style.ANSWERS["unclear"])
            axes.plot(x + 0.15 * (column - 2), y - 0.39 + 0.1 * row, color=style.INK, ms=5, mew=0.8, **marks)
    power = f"p = {cell.mean('exponent').value:.2f}".replace("-", "−")
    lines = [
        f"home {cell.mean('newton', shown=-2).value:.0f}%",
        f"abroad {abroad(cell, 'newton').value:.0f}%",
        {"yes": power, "unclear": f"{power}, unclear", "no": "no power law fits"}[fit_answer(cell)],
        f"valid steps: {cell.mean('valid').value:.0f}",
    ]
    axes.text(x, y + 0.17, "\n".join(lines), ha="center", va="center", size=7.8)


def phase_diagram(cells: Results) -> Figure:
    """A cell for each context and kind of input, with each seed's five answers, and what `examine` found."""
    contexts = cells.levels("context")
    inputs = list(cells.groups("bins", "noise"))
    figure, axes = plt.subplots(figsize=(style.WIDTH, 1.2 + 1.35 * len(contexts)))
    for (context, bins, noise), cell in cells.groups("context", "bins", "noise").items():
        _cell(axes, inputs.index((bins, noise)), contexts.index(context), cell)
    axes.set(xlim=(-0.5, len(inputs) - 0.5), ylim=(len(contexts) - 0.5, -0.5), ylabel="positions of context")
    axes.set_xticks(range(len(inputs)), [_input_title(*kind) for kind in inputs])
    axes.set_yticks(range(len(contexts)), contexts)
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    shades = [Patch(color=shade, label=name.capitalize()) for name, shade in _SHADES.items()]
    marks = [Line2D([], [], ls="", color=style.INK, label=name, **mark) for name, mark in style.ANSWERS.items()]
    figure.legend(handles=[*shades, *marks], loc="outside lower center", ncols=6, columnspacing=1.2)
    return figure


def examined_table(results: Results) -> pd.DataFrame:
    """What `examine` found for each forecaster at each context, with its error abroad."""
    names = KINDS | {"truth": "True simulator", "extrapolation": "Extrapolation", "transformer": "Transformer"}
    cases = results.groups("context", "name")
    return pd.DataFrame(
        {
            "Context": context,
            "Forecaster": names[name],
            "p": "n/a" if fit_answer(rows) == "no" else rows.mean("exponent"),
            "Confirmed": plots.counted(rows.values("fits")),
            "Response": rows.mean("gain"),
            "Like the truth's": plots.counted(rows.values("responds")),
            "Abroad": abroad(rows, "newton").value,
            "Valid steps": rows.mean("valid"),
        }
        for (context, name), rows in sorted(cases.items(), key=lambda case: case[0][0])
    )


def exponent_table(controls: Results) -> pd.DataFrame:
    """For each world, the error and the formulas of the probe and of its control."""
    return pd.DataFrame(
        {
            "World's exponent": str(world),
            "Read from": style.LABELS[method],
            "MAPE": float(np.mean(rows.values("mape"))),
            "Exponents found": ", ".join(f"{power:.2f}" for power in rows.values("p")),
            "Status": plots.counted(rows.values("status")),
        }
        for (world, method), rows in controls.groups("world", "method").items()
    )


def bias_curves(results: Results) -> Figure:
    """For each kind of model, each method's distances between predictions against those between the true labels."""
    kinds = results.groups("name")
    figure, [panels] = plt.subplots(1, len(kinds), figsize=(style.WIDTH, 3.5), sharey=True, squeeze=False)
    for axes, (name, of_kind) in zip(panels, kinds.items(), strict=True):
        for method, rows in of_kind.groups("method").items():
            marks = plots.look(method)
            marks["label"] += f": {rows.mean('alignment').value:z.2f}"
            for curve in rows.values("curve"):
                axes.plot(curve["true"], curve["predicted"], ms=3, lw=1, **marks)
                marks["label"] = "_"  # the legend names a method once
        axes.axline((0, 0), slope=1, color=style.INK, lw=1, ls=":")
        axes.set(title=KINDS[name], xlabel="distance between the true labels")
        axes.legend(loc="upper left")
    panels[0].set_ylabel("distance between the predictions")
    return figure
