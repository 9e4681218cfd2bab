"""The figures of the chapter on the probe bound."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from phyip import style
from phyip.arrays import Array

_ERROR = "probe error / Var Δs"
_LINES: dict[str, dict[str, Any]] = {
    "error": {"label": "Measured error", "color": style.COLOURS["probe"], "marker": "o"},
    "published": {"label": "Published bound", "color": style.INK, "linestyle": "--"},
    "repaired": {"label": "Repaired bound", "color": style.GREEN},
}
_DIALS = {
    "noise": ("epsilon", "Model error", "ε / E|Δx|²"),
    "curvature": ("curvature", "Curvature", "K"),
    "dt": ("dt", "Time step, with K = 0.1", "Δt"),
    "bend": ("bend", "Bend of the decoder", "β"),
}


def _shade_useless(axis: Axes) -> None:
    top = axis.get_ylim()[1]
    axis.axhspan(1, top, color="#eeeeee", zorder=0, label="Worse than a constant")
    axis.set_ylim(top=top)


def _legend(figure: Figure, columns: int) -> None:
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=columns)


def twins(ds: Array, readings: Mapping[str, Array]) -> Figure:
    """What a probe reads against the truth, with one panel for each named model."""
    figure, axes = plt.subplots(1, len(readings), sharey=True, squeeze=False, figsize=(style.WIDTH, 2.9))
    for axis, (name, reading) in zip(axes[0], readings.items(), strict=True):
        axis.plot(ds, reading, color=style.COLOURS["probe"], linewidth=3, label="Best linear probe")
        axis.plot(ds, ds, color=style.COLOURS["truth"], linewidth=1, label="Truth, and the model's forecast")
        axis.set(title=name, xlabel="true step")
        axis.locator_params(nbins=5)
    axes[0, 0].set_ylabel("step read from the model")
    axes[0, 0].legend()
    return figure


def sweeps(tables: Mapping[str, pd.DataFrame]) -> Figure:
    """The error and both bounds as each dial turns, averaged over the runs."""
    figure, axes = plt.subplots(2, 2, sharey=True, figsize=(style.WIDTH, 5.2))
    for axis, (dial, (column, title, label)) in zip(axes.flat, _DIALS.items(), strict=True):
        means = tables[dial].groupby(dial, as_index=False).mean()
        for name, line in _LINES.items():
            axis.loglog(means[column], means[name], **line)
        axis.set(title=title, xlabel=label)
    for axis in axes.flat:
        _shade_useless(axis)
    for axis in axes[:, 0]:
        axis.set_ylabel(_ERROR)
    _legend(figure, 4)
    return figure


def against_bounds(table: pd.DataFrame) -> Figure:
    """Every measured error against each bound. A point above the diagonal breaks the bound."""
    figure, axes = plt.subplots(1, 2, sharex=True, sharey=True, figsize=(style.WIDTH, 3.6))
    kinds = {True: ("Affine decoder", style.BLUE, "o"), False: ("Nonlinear decoder", style.RED, "x")}
    for axis, bound in zip(axes, ("published", "repaired"), strict=True):
        for affine, (label, colour, marker) in kinds.items():
            rows = table[table["affine"] == affine]
            axis.loglog(rows[bound], rows["error"], marker, color=colour, label=label, alpha=0.6, markersize=4)
        axis.axline((1, 1), (10, 10), color=style.INK, linewidth=1, label="Error = bound")
        axis.set(title=_LINES[bound]["label"], xlabel="bound / Var Δs")
    right = axes[0].get_xlim()[1]
    for axis in axes:
        axis.axvspan(1, right, color="#eeeeee", zorder=0, label="The bound says nothing")
    axes[0].set(ylabel=_ERROR, xlim=(None, right), ylim=(None, 2))
    _legend(figure, 4)
    return figure


def networks(table: pd.DataFrame) -> Figure:
    """Each layer's probe error against the network's own error, as medians over the runs."""
    figure, axes = plt.subplots(1, 2, sharey=True, figsize=(style.WIDTH, 3.6))
    looks = (style.SKY, "s"), (style.RED, "D"), (style.INDIGO, "o")
    for axis, (curvature, rows) in zip(axes, table.groupby("curvature"), strict=True):
        for (name, layer), (colour, marker) in zip(rows.groupby("layer", sort=False), looks, strict=True):
            medians = layer.groupby("step")[["epsilon", "error"]].median()
            axis.loglog(medians["epsilon"], medians["error"], color=colour, marker=marker, label=str(name).capitalize())
        lowest = rows.groupby(["layer", "step"])[["epsilon", "published"]].median().groupby("step").min()
        axis.loglog(lowest["epsilon"], lowest["published"], **_LINES["published"])
        axis.set(title=f"K = {curvature:g}", xlabel="ε / E|Δx|², falling as training goes on")
        axis.invert_xaxis()
    for axis in axes:
        _shade_useless(axis)
    axes[0].set_ylabel(_ERROR)
    _legend(figure, 5)
    return figure


def phases(table: pd.DataFrame) -> Figure:
    """The error of the fixed probe, the time-dependent probe and time alone, against the spread of the phases."""
    figure, axis = plt.subplots()
    for method in ("probe", "time_dependent_probe", "time_only"):
        value, low, high = np.transpose([(e.value, e.low, e.high) for e in table[method]])
        label = "Fixed probe" if method == "probe" else style.LABELS[method]
        axis.semilogy(table["spread"], value, marker=style.MARKERS[method], color=style.COLOURS[method], label=label)
        axis.fill_between(table["spread"], low, high, color=style.COLOURS[method], alpha=0.25, linewidth=0)
    axis.set(xlabel="spread of the starting phases (periods)", ylabel=_ERROR)
    axis.legend()
    return figure
