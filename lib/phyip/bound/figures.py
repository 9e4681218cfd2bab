"""The figures of the chapter on the probe bound."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from phyip import style
from phyip.arrays import Array
from phyip.bound.models import plant, quantity, swings
from phyip.bound.terms import measure
from phyip.runs import page, plots
from phyip.runs.results import Results

LIVE_SWINGS = 16  # they travel with the page
LEAST_DRAWN = 1e-6  # a smaller error is drawn at this one

_ERROR = "probe's error"
_LINES: dict[str, dict[str, Any]] = {
    "error": {"label": "Probe's error", "color": style.COLOURS["probe"], "marker": "o"},
    "published": {"label": "Published bound", "color": style.RED, "linestyle": "--"},
    "repaired": {"label": "Repaired bound", "color": style.GREEN},
}
_FACTORS = {
    "noise": "model's error, as a share of the step",
    "curvature": "curvature K",
    "dt": "time step Δt, with K = 0.1",
    "bend": "bend of the decoder β",
}


def _in_percent(axis: Axis) -> None:
    axis.set_major_formatter(lambda share, _: f"{100 * share:g}%")


def live_bound(seed: int) -> page.Live:
    """The error and both bounds of one planted model, with sliders for its noise, its curvature and its bend."""
    first = {"noise": 0.02, "curvature": 0.01, "bend": 8.0}
    ticks = [1e-4, 1e-3, 1e-2, 0.1, 1, 10]
    x, dx = swings(LIVE_SWINGS, seed=seed)
    layer = plant(dx, noise=first["noise"], bend=first["bend"], seed=(seed, 1))
    terms = measure(x, dx, layer, quantity(first["curvature"]))
    bars = [{"name": name, "label": line["label"], "colour": line["color"]} for name, line in _LINES.items()]

    still, axes = plt.subplots(figsize=(style.WIDTH, 1.7))
    for bar in bars:
        axes.barh(bar["label"], getattr(terms, bar["name"]) / terms.variance, color=bar["colour"])
    axes.set(xscale="log", xlim=(ticks[0], ticks[-1]), xlabel="squared error (logarithmic scale)")
    axes.invert_yaxis()
    _in_percent(axes.xaxis)

    arrays = {"x": x, "dx": dx, "unitNoise": (layer.prediction - dx) / first["noise"]}
    sample = {name: array.reshape(-1, 2).round(6).tolist() for name, array in arrays.items()}
    data = {"sample": sample, "first": first, "bars": bars, "ticks": ticks}
    return page.Live([Path(__file__).with_name("live_bound.js")], data, still)


def twins(ds: Array, predictions: Mapping[str, Array]) -> Figure:
    """A probe's prediction against the truth, with one panel for each named model."""
    figure, panels = plt.subplots(1, len(predictions), sharey=True, squeeze=False, figsize=(style.WIDTH, 2.9))
    for axes, (name, prediction) in zip(panels[0], predictions.items(), strict=True):
        axes.plot(ds, prediction, color=style.COLOURS["probe"], linewidth=3, label="Best linear probe")
        axes.plot(ds, ds, color=style.COLOURS["truth"], linewidth=1, label="Truth, and the model's forecast")
        axes.set(title=name, xlabel="true step")
        axes.locator_params(nbins=5)
    panels[0, 0].set_ylabel("step predicted by the probe")
    return plots.legend(figure)


def sweeps(results: Results) -> Figure:
    """The error and both bounds as each factor varies, averaged over the runs."""
    figure, panels = plt.subplots(2, 2, sharey=True, figsize=(style.WIDTH, 4.8))
    for axes, (factor, label) in zip(panels.flat, _FACTORS.items(), strict=True):
        means = results.where(sweep=factor).table.groupby(factor, as_index=False).mean(numeric_only=True)
        for name, line in _LINES.items():
            axes.loglog(means[factor], means[name], **line)
        axes.set_xlabel(label)
        axes.xaxis.set_major_formatter("{x:g}")
    top = panels[0, 0].get_ylim()[1]
    for axes in panels.flat:
        axes.axhspan(1, top, color="#eeeeee", zorder=0, label="A bound here says nothing")
        axes.set_ylim(top=top)
    for axes in panels[:, 0]:
        axes.set_ylabel(_ERROR)
    _in_percent(panels[0, 0].xaxis)
    _in_percent(panels[0, 0].yaxis)
    return plots.legend(figure)


def against_bounds(planted: Results, networks: Results) -> Figure:
    """Every measured error against each bound. A point above the diagonal breaks the bound."""
    figure, panels = plt.subplots(1, 2, sharex=True, sharey=True, figsize=(style.WIDTH, 3.8))
    kinds = {
        "Network": (networks.table, style.GREY, "^"),
        "By hand, straight": (planted.where(affine=True).table, style.BLUE, "o"),
        "By hand, bent": (planted.where(affine=False).table, style.ORANGE, "x"),
    }
    for axes, bound in zip(panels, ("published", "repaired"), strict=True):
        for label, (rows, colour, marker) in kinds.items():
            errors = rows["error"].clip(lower=LEAST_DRAWN)
            axes.loglog(rows[bound], errors, marker, color=colour, label=label, alpha=0.7, markersize=4)
        axes.axline((1, 1), (10, 10), color=style.INK, linewidth=1, label="Error = bound")
        axes.set_xlabel(_LINES[bound]["label"].lower())
    panels[0].set(ylabel=_ERROR, ylim=(LEAST_DRAWN / 2, 2))
    panels[0].set_yticks([LEAST_DRAWN, 1e-4, 1e-2, 1], [f"≤ {100 * LEAST_DRAWN:g}%", "0.01%", "1%", "100%"])
    panels[0].set_xticks([1e-4, 1e-2, 1, 100])
    _in_percent(panels[0].xaxis)
    return plots.legend(figure)


def diagram() -> Figure:
    """One panel for each of steps 1 to 3 of the derivation. It shows no measurement."""
    figure, panels = plt.subplots(1, 3, figsize=(style.WIDTH, 2.9))
    for axes, draw in zip(panels, (_tangent, _gradients, _decoder), strict=True):
        draw(axes)
        axes.set(xticks=[], yticks=[])
    return figure


def _arrow(axes: Axes, start: ArrayLike, end: ArrayLike, colour: str, heads: str = "->") -> None:
    shape = {"arrowstyle": heads, "color": colour, "shrinkA": 0, "shrinkB": 0, "linewidth": 1.3}
    axes.annotate("", tuple(np.asarray(end)), tuple(np.asarray(start)), arrowprops=shape)


def _tangent(axes: Axes) -> None:
    x = np.linspace(0, 1.3, 50)
    axes.plot(x, x**2, color=style.INK)
    axes.plot(x, 0.16 + 0.8 * (x - 0.4), color=style.BLUE)
    axes.plot([0.4, 1.2], [0.16, 1.44], "o", color=style.INK)
    _arrow(axes, (0.4, 0.16), (1.2, 0.16), style.GREY)
    _arrow(axes, (1.2, 0.16), (1.2, 0.8), style.BLUE, "<->")
    _arrow(axes, (1.2, 0.8), (1.2, 1.44), style.RED, "<->")
    axes.text(0.8, 0.02, "Δx", ha="center")
    axes.text(1.25, 0.45, "∇Φ·Δx", color=style.BLUE)
    axes.text(1.25, 1.1, "R", color=style.RED)
    axes.set(title="1. A step leaves the tangent", xlabel="state x", ylabel="quantity Φ", xlim=(0, 1.7))


def _gradients(axes: Axes) -> None:
    phi = quantity(0.9)
    angles = np.linspace(0, 2 * np.pi, 81)
    plane = np.stack(np.meshgrid(*[np.linspace(-2.4, 2.4, 40)] * 2), axis=-1)
    axes.contour(plane[..., 0], plane[..., 1], phi(plane), 9, colors="#dddddd", linewidths=0.7, linestyles="solid")
    orbit = 1.2 * np.column_stack([np.cos(angles), np.sin(angles)])
    axes.plot(*orbit.T, color=style.GREY, linewidth=1)
    points = orbit[5::10]
    gradients = 0.6 * phi.gradient(points)
    for point, gradient in zip(points, gradients, strict=True):
        _arrow(axes, point, point + gradient, style.INK)
        _arrow(axes, point, point + gradients.mean(0), style.BLUE)
        axes.plot(*np.transpose([point + gradient, point + gradients.mean(0)]), color=style.RED)
    axes.text(1.5, 0.5, "∇Φ")
    axes.text(0.8, 0.0, "μ", color=style.BLUE)
    axes.text(1.0, 1.25, "μ − ∇Φ", color=style.RED)
    axes.set(title="2. The gradient turns", xlabel="angle θ", ylabel="angular velocity ω", ylim=(-2.1, 2.4))
    axes.set_xlim(-2.1, 2.1)


def _decoder(axes: Axes) -> None:
    h = np.linspace(-1, 1.05, 50)
    axes.plot(h, 0.2 * h + h**3, color=style.INK)
    axes.plot(h, 0.9 * h, color=style.BLUE)
    axes.plot(h, 0.2 * h, color=style.GREY, linestyle="--")
    axes.plot(0.45, -0.45, "o", color=style.INK)
    _arrow(axes, (0.45, 0.181), (0.45, -0.45), style.RED, "<->")
    _arrow(axes, (-0.5, -0.225), (-0.5, -0.45), style.RED, "-")
    axes.annotate(
        "η", (-0.5, -0.34), (-0.3, -0.85), color=style.RED, arrowprops={"arrowstyle": "-", "color": style.RED}
    )
    axes.text(0.5, -0.25, "√ε", color=style.RED)
    axes.text(0.45, -0.68, "true Δx", ha="center")
    axes.text(0.7, 1.15, "g(h)")
    axes.text(0.15, 0.5, "A(h)", color=style.BLUE)
    axes.text(0.9, 0.27, "Jh", color="#666666")
    axes.set(title="3. The decoder bends and errs", xlabel="activation h", ylabel="step")
