"""The size series, drawn from its record."""

from typing import Any

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

from phyip import style
from phyip.orbits.figures.observer import published_rho
from phyip.orbits.sizes import LONG, SHORT
from phyip.runs import plots
from phyip.runs.results import Results

PAPER_PARAMETERS = 109e6
_LINES: dict[str, dict[str, Any]] = {
    style.LABELS["probe"]: {"method": "probe"},
    f"New probe after {LONG:,} steps": {"method": "fresh_probe", "steps": LONG},
    "Probe on an untrained model": {"method": "untrained"},
    f"Fine-tune, {SHORT} steps": {"method": "full", "steps": SHORT},
    f"Fine-tune, {LONG:,} steps": {"method": "full", "steps": LONG},
}


def rho_against_size(scores: Results) -> Figure:
    """Each method's ρ under one reading. A line joins the means over seeds, and each small dot is one model."""
    figure, axes = plt.subplots(figsize=(style.WIDTH, 3.8))
    for label, chosen in _LINES.items():
        refitted = chosen["method"] == "fresh_probe"
        look: dict[str, Any] = plots.look("probe" if refitted else chosen["method"]) | {"label": label}
        if refitted or chosen.get("steps") == SHORT:
            look |= {"ls": "--", "markerfacecolor": "white"}
        rows = scores.where(**chosen)
        means = rows.table.groupby("parameters")["rho"].mean()
        axes.plot(means.index, means, **look)
        axes.plot(rows.values("parameters"), rows.values("rho"), ".", color=look["color"], markersize=4, alpha=0.6)
    for method in ("probe", "full"):
        star: dict[str, Any] = {"color": style.COLOURS[method], "marker": "*", "markersize": 13}
        plots.dots(axes, [PAPER_PARAMETERS], [published_rho(method)], **star)
    axes.plot([], [], "*", color=style.INK, markersize=11, label="The paper, with its ±")
    axes.set(xscale="log", xlabel="weights in the model", ylabel="ρ with the true force", ylim=(-0.35, 1))
    return plots.legend(figure, 3)
