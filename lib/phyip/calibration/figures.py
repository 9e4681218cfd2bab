"""The figures of the chapter on examining and auditing a model."""

from collections.abc import Mapping

import matplotlib.pyplot as plt
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from phyip import Examination, style
from phyip.calibration.rates import FALSE, FOUND
from phyip.estimate import Estimate
from phyip.probing.figures import ANSWERS
from phyip.probing.report import Reports
from phyip.runs import plots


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


def error_rates(rates: Mapping[str, Estimate]) -> Figure:
    """How often each of four answers is given where it is false, and where it is true."""
    figure, panels = plt.subplots(1, 2, figsize=(style.WIDTH, 2.2), sharey=True)
    for axes, names, where in zip(panels, (FALSE, FOUND), ("false", "true"), strict=True):
        plots.dots(axes, range(len(names)), [rates[name] for name in names], sideways=True, clip_on=False)
        axes.set(xlabel=f"given where it is {where}", xlim=(0, 1 if names is FOUND else None))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    panels[0].set_yticks(range(4), ["learned", "a law", "used", "obeyed"])
    panels[0].set(ylabel="answer", ylim=(3.5, -0.5))
    return figure
