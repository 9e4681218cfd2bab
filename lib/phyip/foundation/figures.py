"""The figures and tables of the chapter on pretrained models."""

from collections.abc import Iterable
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from phyip import style
from phyip.audited.row import Row
from phyip.estimate import Estimate
from phyip.examining import Examination
from phyip.foundation.motions import AHEAD, PERIODS, STEPS, TESTS
from phyip.runs import plots
from phyip.runs.results import Results

FORECASTERS: dict[str, dict[str, Any]] = {
    "the law": {"color": style.INK, "lw": 1.5},
    "copying": {"color": style.OLIVE, "ls": ":", "lw": 2},
    "Chronos": {"color": style.GREEN, "lw": 2.5},
}
PROBED = {"probe": "Probe on Chronos", "random_weights": "On random weights", "raw_input": "On the raw input"}
PLAIN = {"restoring force": "force", "log amplitude": "amplitude"}


def forecasts(exams: Results) -> Figure:
    """The first series of each motion, and what each forecaster says will follow."""
    examples = exams.groups("motion")
    figure, panels = plt.subplots(1, len(examples), figsize=(style.WIDTH, 2.8))
    for axes, (motion, rows) in zip(panels, examples.items(), strict=True):
        axes.plot(np.arange(-STEPS, 0) + 1, rows.values("past")[0], color=style.GREY, label="The past")
        for row in rows:
            name = row["forecaster"]
            axes.plot(np.arange(AHEAD) + 1, row["future"], label=plots.heading(name), **FORECASTERS[name])
        axes.set(xlim=(-72, AHEAD), xlabel="time (steps)", title=plots.heading(motion))
    panels[0].set_ylabel("angle (radians), or position")
    return plots.legend(figure, above=True)


def forecast_table(exams: Results) -> pd.DataFrame:
    """For each motion, the errors of Chronos and of copying, and whether Chronos matches the law."""
    lines = []
    for motion, rows in exams.groups("motion").items():
        [own] = rows.where(forecaster="Chronos")
        lines.append(
            {
                "Motion": plots.heading(motion),
                "Chronos's error": own["error"],
                "Copying's error": rows.one("error", forecaster="copying"),
                "Chronos matches the law": own["matches"],
            }
        )
    return pd.DataFrame(lines)


def calendar(scan: Results) -> Figure:
    """Chronos's error against the pendulum's period."""
    figure, axes = plt.subplots(figsize=(style.WIDTH, 2.6))
    axes.axvspan(*PERIODS["train"], color=style.GREY, alpha=0.15, lw=0)
    plots.band(axes, scan.levels("period"), scan.values("error"), color=style.GREEN, marker="o", ms=3)
    axes.set(xlabel="period (steps)", ylabel="forecast error", ylim=(0, None), xticks=range(12, 73, 12))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return figure


def _unexplained(r2: Iterable[Estimate]) -> list[Estimate]:
    """1 − R², kept above 0 for a logarithmic axis."""
    values, highs, lows = np.maximum(1 - plots.ends(r2), 1e-6)
    return [Estimate(*ends) for ends in zip(values, lows, highs, strict=True)]


def probes(audits: Results) -> Figure:
    """For each range of periods and each quantity, the error of the probe and of its controls, and the verdict."""
    figure, panels = plt.subplots(len(TESTS), figsize=(style.WIDTH, 4.6), sharex=True)
    for axes, split in zip(panels, TESTS, strict=True):
        rows = audits.where(split=split)
        places = np.arange(len(rows))
        for (method, label), shift in zip(PROBED.items(), (-0.2, 0, 0.2), strict=True):
            marks = plots.look(method) | {"label": label, "ms": 6}
            plots.dots(axes, places + shift, _unexplained(rows.values(method)), sideways=True, **marks)
        shortest, longest = PERIODS[split]
        fitted = "as in fitting" if split == TESTS[0] else "longer than in fitting"
        axes.set(title=f"Periods of {shortest} to {longest} steps, {fitted}", ylim=(len(rows) - 0.5, -0.5))
        axes.set_yticks(places, [plots.heading(PLAIN.get(name, name)) for name in rows.values("quantity")])
        axes.axvline(1, color=style.GREY, lw=0.8, ls=":", label="A constant guess")
        beside = axes.secondary_yaxis("right")
        beside.set_yticks(places, rows.values("verdict"))
    plots.log_axis(panels[-1], "x")
    panels[-1].set_xlabel("share of the variance left unexplained, 1 − R²")
    return plots.legend(figure, above=True)


def audited_table(rows: Iterable[Row]) -> pd.DataFrame:
    """A line for each row that holds an audit: its scores on its first split, and its verdict on each."""
    lines = []
    for row in sorted((row for row in rows if row.outcomes), key=lambda row: ("chronos" not in row.model, row.weights)):
        outcomes = list(row.outcomes.values())
        lines.append(
            {
                "Model": row.model,
                "Quantity": row.quantity,
                "Probe's R²": outcomes[0].r2().value,
                "On random weights": outcomes[0].r2("random_weights").value,
                "Verdicts": ", ".join(outcome.verdict for outcome in outcomes),
            }
        )
    return pd.DataFrame(lines)


def examined_table(rows: Iterable[Row]) -> pd.DataFrame:
    """A line for each row that holds an examination, with a column for each check."""
    exams = {row.model: row.examination for row in rows if row.examination}
    return Examination.compare(exams).rename(columns=plots.heading).reset_index(names="Model")
