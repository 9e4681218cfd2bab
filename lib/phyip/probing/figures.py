"""The figures of audits. Errors lie on a log axis, so that R² of 0.98 and 0.9995 look different."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from numbers import Real
from typing import TYPE_CHECKING, Any, cast

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from phyip import style
from phyip.arrays import Array
from phyip.probing.scores import LEAST_ERROR

FLOOR = -1.0  # any R² below this is drawn at the edge
ERROR = "error, 1 − R²"
ANSWERS = {
    "yes": ("o", style.GREEN),
    "no": ("X", style.RED),
    "unclear": ("D", style.ORANGE),
    "not asked": (".", style.GREY),
}


if TYPE_CHECKING:
    from phyip.probing.report import Report


def _styled() -> AbstractContextManager[None]:
    # Layer and split names are the user's text, so a dollar sign must not start maths.
    return plt.rc_context(style.RC | {"text.parse_math": False})


def _errors(r2: Any) -> Array:
    return np.clip(1 - np.asarray(r2, float), LEAST_ERROR, 1 - FLOOR)


def _bars(rows: pd.DataFrame) -> tuple[Array, Array]:
    """Each row's error, and how far its interval reaches below and above that."""
    value = _errors(rows["r2"])
    return value, np.maximum([value - _errors(rows["r2_high"]), _errors(rows["r2_low"]) - value], 0)


def _log_axis(axes: Axes, which: str) -> None:
    axes.set(**{f"{which}scale": "log", f"{which}label": ERROR})
    axis = axes.xaxis if which == "x" else axes.yaxis
    low, high = axis.get_data_interval()
    axes.set(**{f"{which}lim": (min(low / 2, 0.08), max(2 * high, 1.5))})
    axis.set(major_locator=LogLocator(numticks=4), minor_formatter=NullFormatter())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.grid(alpha=0.25)


def draw(report: "Report", splits: list[str]) -> Figure:
    """A row of three panels for each split: the errors by layer, the errors by method, and the ladder's answers."""
    with _styled():
        figure = plt.figure(figsize=(style.WIDTH, 2.4 * len(splits)))
        grid = figure.add_gridspec(len(splits), 3, width_ratios=(3, 3, 1.2))
        panels = [[figure.add_subplot(grid[at, column]) for column in (0, 1)] for at in range(len(splits))]
        for at, split in enumerate(splits):
            left, middle = panels[at]
            right = figure.add_subplot(grid[at, 2])
            scores = report.scores_of(split)
            probes = scores[scores["method"] == "probe"]
            chosen = scores[scores["chosen"]]
            singles = _errors(report.draws.loc[report.draws["split"] == split, "r2"])
            for row in np.flatnonzero(chosen["method"] == "random_weights"):
                middle.plot(singles, np.full(len(singles), row), "|", color=style.COLOURS["random_weights"], ms=9)
            _dots(left, probes, list(probes["layer"]))
            _dots(middle, chosen, [style.LABELS[method] for method in chosen["method"]])
            _ladder(right, report.answers(split))
            left.set_title(f"{split}: by layer")
            middle.set_title("against the controls")
            right.set_title(report.verdict[split])
    return figure


def _dots(axes: Axes, rows: pd.DataFrame, labels: list[str]) -> None:
    for index, row in enumerate(rows.to_dict("records")):
        colour = style.COLOURS[row["method"]]
        value, low, high = _errors([row["r2"], row["r2_low"], row["r2_high"]])
        axes.plot([low, high], [index, index], color=colour)
        marker = ">" if row["r2"] < FLOOR else "<" if value == LEAST_ERROR else "o"
        axes.plot(value, index, marker, color=colour, mfc=colour if row["chosen"] else "white", ms=6)
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    _log_axis(axes, "x")


def _ladder(axes: Axes, answers: Mapping[str, str]) -> None:
    for index, answer in enumerate(answers.values()):
        marker, colour = ANSWERS[answer]
        axes.plot(0, index, marker, color=colour, ms=7)
        axes.text(0.2, index, answer, va="center")
    axes.set_yticks(range(len(answers)), [question.replace("_", " ") for question in answers])
    axes.set(xlim=(-0.15, 1), ylim=(max(len(answers), 1) - 0.5, -0.5), xticks=[], frame_on=False)
    axes.tick_params(length=0)


def overlay(axes: Axes, scores: pd.DataFrame, label: str | None) -> Figure:
    """One split's errors by method, beside those that `axes` already shows."""
    chosen = scores[scores["chosen"]]
    earlier = len(axes.containers)
    names = [style.LABELS[method] for method in chosen["method"]]
    shown = list(dict.fromkeys([tick.get_text() for tick in axes.get_yticklabels() if earlier] + names))
    value, spans = _bars(chosen)
    places = np.array([shown.index(name) for name in names]) + 0.14 * (0, 1, -1, 2, -2, 3, -3)[earlier % 7]
    with _styled():
        axes.errorbar(value, places, xerr=spans, fmt="os^Dv"[earlier % 5], label=label)
        axes.set_yticks(range(len(shown)), shown)
        axes.set_ylim(len(shown) - 0.5, -0.5)
        _log_axis(axes, "x")
        if label is not None:
            axes.legend()
    return cast(Figure, axes.get_figure(root=True))


def along(axes: Axes | None, labels: Sequence[Any], scores: Sequence[pd.DataFrame], xlabel: str) -> Figure:
    """Each method's error across reports. Labels that are numbers, such as training steps, are joined by lines."""
    numeric = all(isinstance(label, Real) for label in labels)
    places = np.array(labels, float) if numeric else np.arange(len(labels))
    rows = pd.concat([table[table["chosen"]].assign(place=place) for table, place in zip(scores, places, strict=True)])
    rows = rows[~rows["method"].isin(["constant", "shuffled"])].sort_values("place", kind="stable")
    with _styled():
        axes = axes or plt.subplots()[1]
        for method, found in rows.groupby("method", sort=False):
            name = str(method)
            value, spans = _bars(found)
            look: dict[str, Any] = {"color": style.COLOURS[name], "marker": style.MARKERS[name]}
            axes.errorbar(found["place"], value, spans, label=style.LABELS[name], ls="-" if numeric else "", **look)
        if not numeric:
            axes.set_xticks(places, [", ".join(map(str, x)) if isinstance(x, tuple) else str(x) for x in labels])
            axes.set_xlim(-0.5, len(labels) - 0.5)
        axes.set_xlabel(xlabel)
        _log_axis(axes, "y")
        axes.legend()
    return cast(Figure, axes.get_figure(root=True))
