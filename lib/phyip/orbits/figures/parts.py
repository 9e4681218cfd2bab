"""Marks and tables that several orbit figures share."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from phyip import style
from phyip.arrays import Array
from phyip.estimate import Estimate
from phyip.runs.results import Results

TITLES = {"tokens": "Tokens", "continuous": "Continuous"}
SCORE_LABELS = {"pearson_within": "ρ within an orbit", "mape": "MAPE (%)"}
_COLUMNS = {
    f"{title}: {short}": (encoding, name)
    for encoding, title in TITLES.items()
    for short, name in (("ρ", "pearson_within"), ("MAPE", "mape"))
}
SCORE_FORMATS = {title: ".0f" if name == "mape" else "z.2f" for title, (_, name) in _COLUMNS.items()}


def score_table(results: Results, by: str = "method") -> pd.DataFrame:
    """A row for each value of the label `by`, with ρ and MAPE for each encoding. `SCORE_FORMATS` suits it."""
    return pd.DataFrame(
        {by.capitalize(): style.LABELS.get(label, label)}
        | {title: rows.mean(name, encoding=encoding) for title, (encoding, name) in _COLUMNS.items()}
        for label, rows in results.groups(by).items()
    )


def mean_scores(results: Results, **labels: Any) -> dict[str, Estimate]:
    """ρ and MAPE of the rows with these labels, as means over backbones."""
    return {name: results.mean(name, **labels) for name in SCORE_LABELS}


def interval_dots(
    axes: Axes, places: Sequence[float] | np.ndarray, estimates: Iterable[Estimate], method: str, **marks: Any
) -> None:
    """A dot and an upright interval at each place, in the method's colour."""
    value, low, high = np.array([(e.value, e.low, e.high) for e in estimates]).T
    marks = {
        "marker": style.MARKERS[method],
        "ls": "",
        "color": style.COLOURS[method],
        "label": style.LABELS[method],
    } | marks
    axes.vlines(places, low, high, color=marks["color"], lw=1, alpha=0.7)
    axes.plot(places, value, **marks)


def log_axis(axes: Axes, which: str = "y") -> None:
    """A logarithmic axis with plain numbers, and with ticks at 2 and 5 when it is short. Call it after drawing."""
    axes.set(**{f"{which}scale": "log"})
    axis = axes.yaxis if which == "y" else axes.xaxis
    low, high = axis.get_view_interval()
    ticks = np.outer(10.0 ** np.arange(-8, 9), [1, 2, 5] if high / low < 200 else [1]).ravel()
    axis.set_ticks(ticks[(ticks >= low) & (ticks <= high)])
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def score_axis(axes: Axes, name: str, estimates: Iterable[Estimate]) -> None:
    """Label and scale the y axis for ρ or MAPE. The limits follow the values, so a long interval may be cut."""
    values = [estimate.value for estimate in estimates]
    axes.set_ylabel(SCORE_LABELS[name])
    axes.grid(axis="y", alpha=0.25)
    if name == "mape":
        axes.set_ylim(min(values) / 1.5, max(values) * 1.5)
        log_axis(axes)
    else:
        axes.set_ylim(max(-1.03, min(values) - 0.12), 1.03)


def arrows(axes: Axes, position: Array, vectors: Array, method: str, scale: float, label: str = "") -> None:
    """Vectors drawn from positions, `scale` data units for each unit of force."""
    width, label = 0.006 if method == "truth" else 0.012, label or style.LABELS[method]
    lengths: dict[str, Any] = {
        "angles": "xy",
        "scale_units": "xy",
        "scale": 1 / scale,
        "headwidth": 3,
        "headlength": 3,
        "headaxislength": 3,
    }
    axes.quiver(*position.T, *vectors.T, color=style.COLOURS[method], width=width, label=label, **lengths)


def legend_below(figure: Figure, columns: int = 4) -> Figure:
    """One legend for all panels."""
    entries = {
        label: handle for axes in figure.axes for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries.keys(), loc="outside lower center", ncols=columns)
    return figure


def score_panels(
    scores: Mapping[tuple[str, str], Sequence[Mapping[str, Estimate]]],
    ticks: Sequence[str],
    *,
    xlabel: str = "",
    joined: bool = False,
) -> Figure:
    """ρ above MAPE, with a column for each encoding. `scores[encoding, method]` has an entry for each tick.

    A model with fewer blocks than the other may stop short of the last tick.
    """
    figure, panels = plt.subplots(2, 2, figsize=(style.WIDTH, 4.8), sharex=True, sharey="row")
    methods = list(dict.fromkeys(method for _, method in scores))
    slanted: dict[str, Any] = {"rotation": 40, "ha": "right"} if sum(map(len, ticks)) > 40 else {}
    for row, name in zip(panels, SCORE_LABELS, strict=True):
        for axes, encoding in zip(row, TITLES, strict=True):
            for index, method in enumerate(methods):
                places = np.arange(len(ticks)) + (0.04 if joined else 0.16 if len(ticks) > 2 else 0.11) * (
                    index - (len(methods) - 1) / 2
                )
                found = [each[name] for each in scores[encoding, method]]
                interval_dots(axes, places[: len(found)], found, method, ms=4.5, ls="-" if joined else "")
            axes.set_xticks(range(len(ticks)), ticks, **slanted)
            axes.grid(axis="y", alpha=0.25)
            if name == "mape":
                axes.axhline(100, color=style.GREY, lw=0.8, ls=":", label="Always answering 0")
            axes.set(**({"xlabel": xlabel} if name == "mape" else {"title": TITLES[encoding]}))
        score_axis(row[0], name, [each[name] for found in scores.values() for each in found])
    return legend_below(figure, 3 if len(methods) > 4 else 5)
