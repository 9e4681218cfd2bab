"""Figures and tables for when a model learns the law (chapter 13)."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, PercentFormatter

from phyip import style
from phyip.estimate import Estimate
from phyip.runs import plots
from phyip.runs.results import Results

ON_COURSE = {"before": "Steps on course", "kicked": "After a kick"}
MOMENTS = {
    "before": {"label": "Before the kick", "color": style.GREY, "marker": "o"},
    "kicked": {"label": "Just after it", "color": style.RED, "marker": "D"},
    "later": {"label": "24 steps later", "color": style.SKY, "marker": "s"},
}
TUNED = {
    "none": "As it was",
    "force": "Fine-tuned on the force",
    "speed": "Fine-tuned on the speed",
    "untrained": "Untrained",
}


def implied_errors(asked: Results) -> Figure:
    """The error of the force that each kind of transformer implies, beside that of repeating the last bend."""
    figure, axes = plt.subplots(figsize=(style.WIDTH, 2.8))
    splits = zip(asked.groups("split").items(), (-0.19, 0.19), (style.SKY, style.ORANGE), strict=True)
    for (split, rows), shift, colour in splits:
        errors = {
            "Exact coordinates": rows.mean("implied", encoding="continuous"),
            "Tokens": rows.mean("implied", encoding="tokens", setup="long"),
            "No law: repeat the last bend": rows.one("repeated", encoding="continuous", backbone=0),
            "Coarse tokens, shorter step": rows.mean("implied", setup="short"),
        }
        places = np.arange(len(errors))
        value, low, high = plots.ends(errors.values())
        axes.barh(places + shift, value, 0.36, color=colour, label=f"{split.capitalize()} orbits")
        axes.hlines(places + shift, low, high, color=style.INK, lw=1)
        for place, number, end in zip(places + shift, value, high, strict=True):
            axes.annotate(f"{number:.0f}%", (end, place), xytext=(4, 0), textcoords="offset points", va="center")
    axes.set_yticks(places, errors)
    axes.invert_yaxis()
    axes.set(xlabel="error of the implied force", xlim=(0, 1.05 * axes.get_xlim()[1]))
    axes.xaxis.set_major_formatter(PercentFormatter())
    axes.legend(loc="upper right")
    return figure


def _forecasters(results: Results) -> dict[str, Results]:
    return {f"{name}, sees {context}": rows for (name, context), rows in results.groups("name", "context").items()}


def kick_errors(kicks: Results) -> Figure:
    """Each forecaster's force error at three moments around a kick."""
    figure, axes = plt.subplots(figsize=(style.WIDTH, 3.3))
    cases = _forecasters(kicks)
    places = np.arange(len(cases))
    for (moment, marks), shift in zip(MOMENTS.items(), (-0.2, 0, 0.2), strict=True):
        errors = [rows.mean("error", moment=moment) for rows in cases.values()]
        plots.dots(axes, places + shift, errors, sideways=True, ms=7, **marks)
    for place in places[::2]:
        axes.axhspan(place - 0.5, place + 0.5, color=style.GREY, alpha=0.1, lw=0)
    axes.set_yticks(places, cases)
    largest = max(error.value for error in kicks.values("error"))
    axes.set(xlabel="error of the implied force", ylim=(len(cases) - 0.5, -0.5), xlim=(0.1, 2 * largest))
    plots.log_axis(axes, "x")
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}%"))
    return plots.legend(figure, above=True)


def examined_table(exams: Results) -> pd.DataFrame:
    """Each forecaster's fitted exponent, unless no power law fits, and how long it stays on course."""
    return pd.DataFrame(
        {
            "Forecaster": name,
            "Exponent": "none fits" if set(rows.values("confirmed")) == {"no"} else rows.mean("exponent").value,
            "Confirmed": plots.counted(rows.values("confirmed")),
            **{heading: rows.mean(moment).value for moment, heading in ON_COURSE.items()},
        }
        for name, rows in _forecasters(exams).items()
    )


def _share(percent: Estimate) -> Estimate:
    return Estimate(percent.value / 100, max(percent.low, 0) / 100, percent.high / 100)


def tuned_table(tuned: Results) -> pd.DataFrame:
    """The force error with each output layer, as a share, after each kind of fine-tune."""
    return pd.DataFrame(
        {
            "The MLP": TUNED[labels],
            "With its old output layer": _share(rows.mean("old")),
            "With a new one": _share(rows.mean("new")),
        }
        for labels, rows in tuned.groups("labels").items()
    )


def description_table(probed: Results) -> pd.DataFrame:
    """A probe's R² for the force and for the ellipse at each context, with and without training."""
    return pd.DataFrame(
        {
            "Probe for": f"The {target}",
            "Context": context,
            "Trained": rows.mean("r2"),
            "Untrained": rows.mean("untrained"),
        }
        for (target, context), rows in sorted(probed.groups("target", "context").items(), key=lambda case: case[0])
    )


def bias_curves(biases: Results) -> Figure:
    """Each learner's distances between predictions, against those between the true labels."""
    figure, axes = plt.subplots(figsize=(style.WIDTH, 3.4))
    for method, rows in biases.groups("method").items():
        marks = plots.look(method)
        marks["label"] += f": {rows.mean('alignment').value:z.2f}".replace("-", "−")
        for curve in rows.values("curve"):
            axes.plot(curve["true"], curve["predicted"], ms=3, lw=1, **marks)
            marks["label"] = "_"  # the legend names a method once
    axes.axline((0, 0), slope=1, color=style.INK, lw=1, ls=":")
    axes.set(xlabel="distance between the true labels", ylabel="distance between the answers")
    axes.legend(loc="upper left", title="Learner, and its alignment", alignment="left")
    return figure
