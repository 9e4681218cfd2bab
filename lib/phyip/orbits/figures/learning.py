"""Figures for when a model learns the law."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle

from phyip import style
from phyip.orbits.claims.learning import KINDS, PHASES, abroad, phase
from phyip.orbits.figures.parts import arrows, interval_dots, legend_below
from phyip.orbits.models.small import ONE_STAR, ONE_STAR_STEP
from phyip.orbits.system.kepler import G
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


def around_an_orbit(results: Results) -> Figure:
    """For each model, arrows around one orbit, and the size of each force against time."""
    models = results.groups("name")
    figure, panels = plt.subplots(2, len(models), figsize=(style.WIDTH, 4.9), sharey="row", height_ratios=(1.25, 1))
    for (orbit, size), (name, rows) in zip(panels.T, models.items(), strict=True):
        position = rows.one("position", method="truth")
        orbit.plot(*np.vstack([position, position[:1]]).T, color=style.GREY, lw=0.8)
        orbit.plot(0, 0, "*", color=style.INK, ms=9)
        for method, label in _FORCES.items():
            force = rows.one("force", method=method)
            arrows(orbit, position[::3], force[::3], method, 1.0, label="_")
            time, width = np.arange(len(force)) / len(force) - 0.5, _WIDTHS[method]
            size.plot(time, np.linalg.norm(force, axis=-1), color=style.COLOURS[method], lw=width, label=label)
        orbit.set(title=_MODELS[name], xlabel="x (AU)", aspect="equal", xlim=(-2.3, 1.4), ylim=(-1.8, 1.8))
        size.set(xlabel="time (orbits)", xticks=(-0.5, 0, 0.5), ylim=(0, 1.35))
    panels[0, 0].set_ylabel("y (AU)")
    panels[1, 0].set_ylabel("force (the Sun's at 1 AU)")
    return legend_below(figure)


def other_worlds(results: Results) -> Figure:
    """For each kind of model, the implied exponent against the one shown, with a line for each world of pretraining."""
    figure, panels = plt.subplots(1, len(KINDS), figsize=(style.WIDTH, 3.1), sharey=True)
    shown = results.levels("shown")
    for axes, (name, title) in zip(panels, KINDS.items(), strict=True):
        for world, rows in results.where(name=name).groups("world").items():
            marks = {"color": _WORLDS[world], "label": f"Own exponent {world:g}".replace("-", "−")}
            interval_dots(axes, shown, [rows.mean("p", shown=each) for each in shown], "implied", ls="-", **marks)
        axes.plot(shown, shown, ":", color=style.INK, lw=1)
        axes.set(title=title, xlabel="exponent shown", xticks=shown)
    panels[0].set_ylabel("implied exponent")
    return legend_below(figure)


def _input_title(bins: int, noise: float) -> str:
    if not bins:
        return "Real numbers,\n" + (f"noise {noise:g} AU" if noise else "no noise")
    footprint = G * ONE_STAR_STEP**2 / np.mean(ONE_STAR.size) ** 2 * bins / 6
    return f"{bins} bins,\nfootprint {footprint:.1f}"


def _cell(axes: Axes, x: int, y: int, cell: Results) -> None:
    axes.add_patch(Rectangle((x - 0.48, y - 0.48), 0.96, 0.96, color=_SHADES[phase(cell)], lw=0))
    for row, rungs in enumerate(cell.groups("backbone").values()):
        for column, answer in enumerate(rungs.values("answer")):
            marks = style.ANSWERS.get(answer, style.ANSWERS["unclear"])
            axes.plot(x + 0.15 * (column - 2), y - 0.34 + 0.14 * row, color=style.INK, ms=5, mew=0.8, **marks)
    home, away = cell.mean("newton", shown=-2).value, abroad(cell, "newton").value
    axes.text(x, y + 0.26, f"home {home:.0f}%\nabroad {away:.0f}%", ha="center", va="center", size=8.5)


def phase_diagram(cells: Results) -> Figure:
    """A cell for each context and kind of input, with each seed's five answers."""
    contexts, inputs = cells.levels("context"), list(cells.groups("bins", "noise"))
    figure, axes = plt.subplots(figsize=(style.WIDTH, 1.2 + 1.1 * len(contexts)))
    for (context, *kind), cell in cells.groups("context", "bins", "noise").items():
        _cell(axes, inputs.index(tuple(kind)), contexts.index(context), cell)
    axes.set(xlim=(-0.5, len(inputs) - 0.5), ylim=(len(contexts) - 0.5, -0.5), ylabel="positions of context")
    axes.set_xticks(range(len(inputs)), [_input_title(*kind) for kind in inputs])
    axes.set_yticks(range(len(contexts)), contexts)
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    handles = [Patch(color=shade, label=name.capitalize()) for name, shade in _SHADES.items()]
    marks = [Line2D([], [], ls="", color=style.INK, label=name, **mark) for name, mark in style.ANSWERS.items()]
    figure.legend(handles=[*handles, *marks], loc="outside lower center", ncols=6, columnspacing=1.2)
    return figure


def bias_curves(results: Results) -> Figure:
    """For each kind of model, each method's distances against the true ones."""
    kinds = results.groups("name")
    figure, [panels] = plt.subplots(1, len(kinds), figsize=(style.WIDTH, 3.5), sharey=True, squeeze=False)
    for axes, (name, found) in zip(panels, kinds.items(), strict=True):
        for method, rows in found.groups("method").items():
            label = f"{style.LABELS[method]}: {rows.mean('alignment').value:z.2f}"
            for index, curve in enumerate(rows.values("curve")):
                marks = {"color": style.COLOURS[method], "marker": style.MARKERS[method], "ms": 3, "lw": 1}
                axes.plot(curve["true"], curve["predicted"], label="_" if index else label, **marks)
        axes.axline((0, 0), slope=1, color=style.INK, lw=1, ls=":")
        axes.set(title=KINDS[name], xlabel="distance between the true labels")
        axes.legend(loc="upper left")
    panels[0].set_ylabel("distance between the predictions")
    return figure
