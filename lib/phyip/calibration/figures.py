"""The figures of the chapter on examining and auditing a model."""

from collections.abc import Mapping

import matplotlib.pyplot as plt
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from phyip import Examination, style
from phyip.calibration.rates import FALSE, FOUND
from phyip.estimate import Estimate
from phyip.probing.report import Reports
from phyip.runs import plots

_QUESTIONS = {
    "decodable": "Can the force\nbe read?",
    "beyond_controls": "Better than\nif untrained?",
    "specific": "This law, and\nno other?",
    "used": "Is the force\nused?",
    "obeyed": "Is the output\nright?",
}
_ANSWERS = {"yes": (style.BLUE, "white"), "no": (style.ORANGE, style.INK), "unclear": ("#e4e4e4", style.INK)}


def drift(exams: Mapping[str, Examination], check: str) -> Figure:
    """The drift that a `Conserves` check found in each model, beside the truth's and the tolerance."""
    figure, axes = plt.subplots(figsize=(style.WIDTH, 2.8))
    for name, exam in exams.items():
        found = exam[check]
        axes.plot(*found.curves["model"], label=f"{name} network")
    axes.plot(*found.curves["truth"], "--", color=style.COLOURS["truth"], label="true pendulum")
    axes.axhline(found.tolerance, color=style.GREY, ls=":", label="the most that the check allows")
    axes.set(xlabel="step", ylabel=f"drift of the {check}", yscale="log", ylim=(1e-5, None))
    axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    return plots.legend(figure)


def questions(reports: Reports) -> Figure:
    """A row for each model, with its probe's R² and its answers."""
    figure, axes = plt.subplots(figsize=(style.WIDTH, 0.55 + 0.3 * len(reports)))
    for row, report in enumerate(reports.values()):
        score = f"{report.estimate().value:z.3f}".replace("-", "−")
        axes.text(0, row, score, ha="center", va="center", size=11)
        answers = report.answers()
        for column, question in enumerate(_QUESTIONS, start=1):
            fill, ink = _ANSWERS[answers[question]]
            axes.add_patch(Rectangle((column - 0.47, row - 0.44), 0.94, 0.88, color=fill, lw=0))
            axes.text(column, row, answers[question], ha="center", va="center", size=11, color=ink)
    axes.set_xticks(range(6), ["The probe's\nscore", *_QUESTIONS.values()])
    axes.set_yticks(range(len(reports)), [name.capitalize() for name in reports])
    axes.set(xlim=(-0.5, 5.5), ylim=(len(reports) - 0.5, -0.5), frame_on=False)
    axes.tick_params(length=0, labeltop=True, labelbottom=False, labelsize=10.5)
    return figure


def error_rates(rates: Mapping[str, Estimate]) -> Figure:
    """How often each of four answers is given where it is false, and where it is true."""
    figure, panels = plt.subplots(1, 2, figsize=(style.WIDTH, 2.2), sharey=True)
    for axes, names, where in zip(panels, (FALSE, FOUND), ("false", "true"), strict=True):
        plots.dots(axes, range(len(names)), [rates[name] for name in names], sideways=True, clip_on=False)
        axes.set(xlabel=f"how often, where it is {where}", xlim=(0, 1 if names is FOUND else None))
        axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
        axes.locator_params("x", nbins=4)
    panels[0].set_yticks(range(4), ["“It is learned”", "“The law is this one”", "“It is used”", "“It is obeyed”"])
    panels[0].set(ylabel="the audit says", ylim=(3.5, -0.5))
    return figure
