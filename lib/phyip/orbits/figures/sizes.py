"""The size series, drawn from its record."""

from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure

from phyip import style
from phyip.orbits import size_record
from phyip.orbits.figures.observer import published_rho
from phyip.orbits.sizes import LONG, SHORT
from phyip.runs import plots
from phyip.runs.results import Results

PAPER_PARAMETERS = 109e6
_LINES: dict[str, dict[str, Any]] = {
    style.LABELS["probe"]: {"method": "probe"},
    "Probe on random weights": {"method": "untrained"},
    style.LABELS["raw_input"]: {"method": "raw_input"},
    f"Fine-tune, {SHORT} steps": {"method": "full", "steps": SHORT},
    f"Fine-tune, {LONG:,} steps": {"method": "full", "steps": LONG},
}
_ERROR = "Forecast's error (%)"
SIZE_FORMATS = {_ERROR: ".0f"} | dict.fromkeys(
    ("Weight change", "CKA", "Fresh probe's ρ", "Slow fine-tune's ρ"), "z.2f"
)


def rho_against_size(scores: Results) -> Figure:
    """Each method's ρ under one reading. A line joins the means over seeds, and each small dot is one model."""
    figure, axes = plt.subplots(figsize=(style.WIDTH, 4.4))
    for label, chosen in _LINES.items():
        look: dict[str, Any] = plots.look(chosen["method"]) | {"label": label}
        if chosen.get("steps") == SHORT:
            look |= {"ls": "--", "markerfacecolor": "white"}
        rows = scores.where(**chosen)
        means = rows.table.groupby("parameters")["rho"].mean()
        axes.plot(means.index, means, **look)
        axes.plot(rows.values("parameters"), rows.values("rho"), ".", color=look["color"], markersize=4, alpha=0.6)
    for method in ("probe", "raw_input", "full"):
        star: dict[str, Any] = {"color": style.COLOURS[method], "marker": "*", "markersize": 13}
        plots.dots(axes, [PAPER_PARAMETERS], [published_rho(method)], **star)
    axes.plot([], [], "*", color=style.INK, markersize=11, label="The paper, with its ±")
    axes.set(xscale="log", xlabel="weights in the model", ylabel="ρ with the true force", ylim=(-0.35, 1))
    return plots.legend(figure, 3)


def size_table(scores: Results) -> pd.DataFrame:
    """Means for each size and device: the forecast's error, what the long fine-tune moved, and two scores."""
    errors = size_record.table("gate").where(quantity="error of the implied force, %")
    drift = size_record.table("drift").where(steps=LONG)
    table = []
    for (blocks, width, device), rows in scores.groups("blocks", "width", "device").items():
        last = drift.where(width=width, device=device, layer=f"blocks.{blocks - 1}")
        means = [
            errors.mean("value", width=width, device=device),
            last.mean("weight_change"),
            last.mean("cka"),
            rows.mean("rho", method="fresh_probe", steps=LONG),
            rows.mean("rho", method="full_low_rate"),
        ]
        seeds = f"{len(rows.levels('backbone'))} on a {'CPU' if device == 'cpu' else 'GPU'}"
        row = {"Blocks × width": f"{blocks} × {width}", "Seeds": seeds}
        table.append(row | {title: mean.value for title, mean in zip(SIZE_FORMATS, means, strict=True)})
    return pd.DataFrame(table)
