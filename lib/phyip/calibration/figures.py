"""The figures and tables of the chapter on examining and auditing a model."""

from collections.abc import Callable, Mapping

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from torch import Tensor

from phyip import Examination, style
from phyip.calibration.claims import OWN, among_rivals, near_misses, share
from phyip.probing.figures import ANSWERS
from phyip.probing.report import Reports
from phyip.runs import plots
from phyip.runs.results import Results

DISTANCE_EDGES = (0, 0.01, 0.02, 0.04, 0.08, 0.16, np.inf)


def drift(exams: Mapping[str, Examination], check: str) -> Figure:
    """The drift that a `Conserves` check found in each model, beside the truth's and the tolerance."""
    figure, axes = plt.subplots(figsize=(style.WIDTH, 2.8))
    for name, exam in exams.items():
        found = exam[check]
        axes.plot(*found.curves["model"], label=f"{name} network")
    axes.plot(*found.curves["truth"], "--", color=style.COLOURS["truth"], label="truth")
    axes.axhline(found.tolerance, color=style.GREY, ls=":", label="tolerance")
    axes.set(xlabel="step", ylabel=f"drift of the {check}", yscale="log", ylim=(1e-5, None))
    axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    return plots.legend(figure)


def springs(laws: Mapping[str, Callable[[Tensor], Tensor]], edge: float) -> Figure:
    """Each law's force on a mass at rest, against its stretch, and the range of training."""
    x = torch.zeros(200, 2)
    x[:, 0] = torch.linspace(-1.3 * edge, 1.3 * edge, 200)
    figure, axes = plt.subplots(figsize=(style.WIDTH, 2.6))
    axes.axvspan(-edge, edge, color=style.GREY, alpha=0.12, lw=0, label="range of training")
    for (name, law), dashes in zip(laws.items(), ("-", "--", ":", "-."), strict=False):
        axes.plot(x[:, 0], law(x), dashes, label=name)
    axes.set(xlabel="stretch q", ylabel="force at rest")
    axes.legend()
    return figure


def ladders(reports: Reports, split: str) -> Figure:
    """A row of answers for each model, and its verdict."""
    figure, axes = plt.subplots(figsize=(style.WIDTH, 0.5 + 0.36 * len(reports)))
    for row, report in enumerate(reports.values()):
        for column, answer in enumerate(report.answers(split).values()):
            marker, colour = ANSWERS[answer]
            axes.plot(column - 0.25, row, marker, color=colour, ms=8)
            axes.text(column - 0.14, row, answer, va="center")
        axes.text(5, row, report.verdict[split], va="center", ha="center", weight="bold")
    questions = [question.replace("_", " ") for question in next(iter(reports.values())).answers(split)]
    axes.set_xticks(range(6), [*questions, "verdict"])
    axes.set_yticks(range(len(reports)), list(reports))
    axes.set(xlim=(-0.5, 5.5), ylim=(len(reports) - 0.5, -0.5), frame_on=False)
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    return figure


def acceptance(results: Results) -> pd.DataFrame:
    """For the model's own law and for each near miss, how often each rule accepts it."""

    def row(title: str, alone: Results, named: Results) -> dict[str, object]:
        return {
            "The audit is asked about": title,
            "Models": len(alone),
            "Beyond controls": share(alone, "yes", "beyond_controls"),
            "Learned, with no rivals": share(alone, "learned"),
            "Named, among rivals": share(named, alone.rows[0]["asked"]),
        }

    table = []
    for training in ("well", "half"):
        rows = results.where(training=training)
        table.append(row(f"{OWN}, {training} trained", rows.where(call="alone", asked=OWN), rows.where(call="rivals")))
    for asked, rows in near_misses(results).groups("asked").items():
        table.append(row(asked, rows, among_rivals(results)))
    return pd.DataFrame(table)


def closeness(results: Results) -> Figure:
    """How often the own law is named, by its distance from a lone rival."""
    figure, axes = plt.subplots(figsize=(style.WIDTH, 2.8))
    calls = results.where(call="one rival")
    binned = calls.assign(bin=lambda row: np.searchsorted(DISTANCE_EDGES, row["distance"]))
    groups = binned.groups("training", "bin")
    for training, marker in (("well", "o"), ("half", "s")):
        bins = [groups[key] for key in sorted(groups) if key[0] == training]
        middles = [np.median(rows.values("distance")) for rows in bins]
        shares = [share(rows, OWN) for rows in bins]
        plots.dots(axes, middles, shares, marker=marker, ls="-", label=f"{training} trained")
    axes.set(xscale="log", xlabel="distance from the rival, as a share of the law's spread", ylabel="own law named")
    axes.set_xticks(DISTANCE_EDGES[1:-1], minor=False)
    axes.set_xticks([], minor=True)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.legend()
    return figure
