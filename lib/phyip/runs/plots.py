"""The marks, axes and legends that the studies' figures share."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter
from numpy.typing import ArrayLike

from phyip import style
from phyip.arrays import Array
from phyip.estimate import Estimate


def look(method: str) -> dict[str, Any]:
    """A method's colour, marker and label, as keywords for matplotlib."""
    return {"color": style.COLOURS[method], "marker": style.MARKERS[method], "label": style.LABELS[method]}


def ends(estimates: Iterable[Estimate]) -> Array:
    """The values, the lows and the highs, of shape (3, estimates)."""
    return np.reshape([(each.value, each.low, each.high) for each in estimates], (-1, 3)).T


def dots(axes: Axes, places: ArrayLike, estimates: Iterable[Estimate], *, sideways: bool = False, **marks: Any) -> None:
    """A dot with its interval at each place on the x axis, or `sideways` on the y axis. `ls="-"` joins the dots."""
    value, low, high = ends(estimates)
    x, y = (value, places) if sideways else (places, value)
    marks = {"marker": "o", "ls": ""} | marks
    [line] = axes.plot(x, y, **marks)
    draw = axes.hlines if sideways else axes.vlines
    draw(places, low, high, color=line.get_color(), lw=1, alpha=0.7)


def band(axes: Axes, places: ArrayLike, estimates: Iterable[Estimate], **marks: Any) -> None:
    """A line through the values, with their intervals shaded."""
    value, low, high = ends(estimates)
    [line] = axes.plot(places, value, **marks)
    axes.fill_between(places, low, high, color=line.get_color(), alpha=0.22, lw=0)


def log_axis(axes: Axes, which: str = "y") -> None:
    """A logarithmic axis with plain numbers, and with ticks at 2 and 5 when it is short. Call it after drawing."""
    axes.set(**{f"{which}scale": "log"})
    axis = axes.yaxis if which == "y" else axes.xaxis
    low, high = axis.get_view_interval()
    ticks = np.outer(10.0 ** np.arange(-8, 9), [1, 2, 5] if high / low < 200 else [1]).ravel()
    axis.set_ticks(ticks[(ticks >= low) & (ticks <= high)])
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def legend(figure: Figure, columns: int = 4, *, above: bool = False, **options: Any) -> Figure:
    """One legend for all panels, with each label once."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    options["loc"] = "outside upper center" if above else "outside lower center"
    figure.legend(entries.values(), entries.keys(), ncols=columns, **options)
    return figure


def counted(values: Iterable[object]) -> str:
    """How often each value occurs, as in "2 learned, 1 trivial"."""
    return ", ".join(f"{number} {value}" for value, number in Counter(values).most_common())


def heading(name: str) -> str:
    """A label as a column's heading: "beyond_controls" becomes "Beyond controls"."""
    return name.replace("_", " ").capitalize()
