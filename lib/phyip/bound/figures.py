"""The figures and tables of the chapter on the probe bound."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from phyip import style
from phyip.arrays import Array
from phyip.bound.models import quantity
from phyip.bound.terms import Terms
from phyip.runs import plots
from phyip.runs.results import Results

_ERROR = "probe error / Var Δs"
_LINES: dict[str, dict[str, Any]] = {
    "error": {"label": "Measured error", "color": style.COLOURS["probe"], "marker": "o"},
    "published": {"label": "Published bound", "color": style.INK, "linestyle": "--"},
    "repaired": {"label": "Repaired bound", "color": style.GREEN},
}
# For each sweep: the column on its x axis, its title and the axis's label.
_FACTORS = {
    "noise": ("epsilon", "Model error", "ε / E|Δx|²"),
    "curvature": ("curvature", "Curvature", "K"),
    "dt": ("dt", "Time step, with K = 0.1", "Δt"),
    "bend": ("bend", "Bend of the decoder", "β"),
}


def _shade_useless(axes: Axes) -> None:
    """Shade the errors above 1. Call it after drawing."""
    top = axes.get_ylim()[1]
    axes.axhspan(1, top, color="#eeeeee", zorder=0, label="Worse than a constant")
    axes.set_ylim(top=top)


def twins(ds: Array, predictions: Mapping[str, Array]) -> Figure:
    """A probe's prediction against the truth, with one panel for each named model."""
    figure, panels = plt.subplots(1, len(predictions), sharey=True, squeeze=False, figsize=(style.WIDTH, 2.9))
    for axes, (name, prediction) in zip(panels[0], predictions.items(), strict=True):
        axes.plot(ds, prediction, color=style.COLOURS["probe"], linewidth=3, label="Best linear probe")
        axes.plot(ds, ds, color=style.COLOURS["truth"], linewidth=1, label="Truth, and the model's forecast")
        axes.set(title=name, xlabel="true step")
        axes.locator_params(nbins=5)
    panels[0, 0].set_ylabel("step predicted by the probe")
    panels[0, 0].legend()
    return figure


def terms_table(lengths: Mapping[str, float], terms: Terms) -> pd.DataFrame:
    """The repaired bound's lengths and their sum, beside the published bound and the error, as root mean squares."""
    totals = {"Published bound": terms.published**0.5, "Measured error": terms.error**0.5}
    sizes = pd.Series({**lengths, "Repaired bound, their sum": sum(lengths.values()), **totals})
    return pd.DataFrame({"Term": sizes.index, "Size": sizes, "Share of the signal": sizes / terms.variance**0.5})


def sweeps(results: Results) -> Figure:
    """The error and both bounds as each factor varies, averaged over the runs."""
    figure, panels = plt.subplots(2, 2, sharey=True, figsize=(style.WIDTH, 5.2))
    for axes, (factor, (column, title, label)) in zip(panels.flat, _FACTORS.items(), strict=True):
        means = results.where(sweep=factor).table.groupby(factor, as_index=False).mean(numeric_only=True)
        for name, line in _LINES.items():
            axes.loglog(means[column], means[name], **line)
        axes.set(title=title, xlabel=label)
    for axes in panels.flat:
        _shade_useless(axes)
    for axes in panels[:, 0]:
        axes.set_ylabel(_ERROR)
    return plots.legend(figure)


def against_bounds(results: Results) -> Figure:
    """Every measured error against each bound. A point above the diagonal breaks the bound."""
    figure, panels = plt.subplots(1, 2, sharex=True, sharey=True, figsize=(style.WIDTH, 3.6))
    kinds = {True: ("Affine decoder", style.BLUE, "o"), False: ("Nonlinear decoder", style.RED, "x")}
    for axes, bound in zip(panels, ("published", "repaired"), strict=True):
        for affine, (label, colour, marker) in kinds.items():
            rows = results.where(affine=affine).table
            axes.loglog(rows[bound], rows["error"], marker, color=colour, label=label, alpha=0.6, markersize=4)
        axes.axline((1, 1), (10, 10), color=style.INK, linewidth=1, label="Error = bound")
        axes.set(title=_LINES[bound]["label"], xlabel="bound / Var Δs")
    right = panels[0].get_xlim()[1]
    for axes in panels:
        axes.axvspan(1, right, color="#eeeeee", zorder=0, label="The bound says nothing")
    panels[0].set(ylabel=_ERROR, xlim=(None, right), ylim=(None, 2))
    return plots.legend(figure)


def violations_table(results: Results) -> pd.DataFrame:
    """For each bound, how often the error exceeds it, and how often it says nothing."""
    table = results.table
    rows = []
    for bound in ("published", "repaired"):
        row = {"Bound": bound.capitalize()}
        exceeded = table["error"] > table[bound]
        for kind, chosen in {"affine": table["affine"], "nonlinear": ~table["affine"]}.items():
            row[f"Exceeded, {kind} decoder"] = f"{exceeded[chosen].sum()} of {chosen.sum()}"
        rows.append(row | {"Says nothing": f"{(table[bound] > 1).mean():.0%}"})
    return pd.DataFrame(rows)


def networks(results: Results) -> Figure:
    """Each layer's probe error against the network's own error, as medians over the runs."""
    figure, panels = plt.subplots(1, 2, sharey=True, figsize=(style.WIDTH, 3.6))
    looks = (style.SKY, "s"), (style.RED, "D"), (style.INDIGO, "o")
    for axes, (curvature, rows) in zip(panels, results.table.groupby("curvature"), strict=True):
        for (name, layer), (colour, marker) in zip(rows.groupby("layer", sort=False), looks, strict=True):
            medians = layer.groupby("step")[["epsilon", "error"]].median()
            axes.loglog(medians["epsilon"], medians["error"], color=colour, marker=marker, label=str(name).capitalize())
        lowest = rows.groupby(["layer", "step"])[["epsilon", "published"]].median().groupby("step").min()
        axes.loglog(lowest["epsilon"], lowest["published"], **_LINES["published"])
        axes.set(title=f"K = {curvature:g}", xlabel="ε / E|Δx|², falling as training goes on")
        axes.invert_xaxis()
    for axes in panels:
        _shade_useless(axes)
    panels[0].set_ylabel(_ERROR)
    return plots.legend(figure, 5)


def phases(results: Results) -> Figure:
    """The error of the fixed probe, the time-dependent probe and time alone, against the spread of the phases."""
    figure, axes = plt.subplots()
    for method, rows in results.groups("method").items():
        # A reader may add a method that has no colour of its own.
        marks = plots.look(method) if method in style.LABELS else {"label": method}
        if method == "probe":
            marks["label"] = "Fixed probe"
        plots.band(axes, rows.values("spread"), rows.values("error"), **marks)
    axes.set(xlabel="spread of the starting phases (periods)", ylabel=_ERROR, yscale="log")
    axes.legend()
    return figure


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
