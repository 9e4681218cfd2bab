"""The figure of an audit."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from phyip import style

FLOOR = -0.1  # any R² below this is drawn at the edge


def draw(splits: list[tuple[str, pd.DataFrame, str]], draws: pd.DataFrame) -> Figure:
    """A row of two panels for each split's name, scores and verdict."""
    # Layer and split names are the user's text, so a dollar sign must not start maths.
    with plt.rc_context(style.RC | {"text.parse_math": False}):
        figure, rows = plt.subplots(len(splits), 2, figsize=(style.WIDTH, 2.5 * len(splits)), squeeze=False)
        for (left, right), (split, scores, verdict) in zip(rows, splits, strict=True):
            probes, chosen = scores[scores["method"] == "probe"], scores[scores["chosen"]]
            _dots(left, probes, list(probes["layer"]))
            _dots(right, chosen, [style.LABELS[method] for method in chosen["method"]])
            singles = draws.loc[draws["split"] == split, "r2"].clip(lower=FLOOR)
            for row in np.flatnonzero(chosen["method"] == "random_weights"):
                right.plot(singles, np.full(len(singles), row), "|", color=style.COLOURS["random_weights"], ms=9)
            left.set_title(f"{split}: the probe at each layer")
            right.set_title(f"against the controls: {verdict}")
    return figure


def _dots(axes: Axes, rows: pd.DataFrame, labels: list[str]) -> None:
    for index, row in enumerate(rows.to_dict("records")):
        colour = style.COLOURS[row["method"]]
        value, low, high = np.maximum([row["r2"], row["r2_low"], row["r2_high"]], FLOOR)
        axes.plot([low, high], [index, index], color=colour)
        marker = "<" if row["r2"] < FLOOR else "o"
        axes.plot(value, index, marker, color=colour, mfc=colour if row["chosen"] else "white", ms=6)
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlim=(FLOOR - 0.04, 1.04), ylim=(len(labels) - 0.5, -0.5), xlabel="R² with 95% interval")
    axes.grid(axis="x", alpha=0.25)
