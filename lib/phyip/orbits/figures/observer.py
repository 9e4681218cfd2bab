"""Still figures and tables for the observer effect (chapter 5)."""

from collections import Counter
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from phyip import style
from phyip.arrays import Array
from phyip.estimate import Estimate
from phyip.orbits.claims.observer import TABLE_2
from phyip.orbits.observer import QUANTITIES
from phyip.orbits.simulation import BROAD, OOD, Orbits
from phyip.orbits.task import Target, score
from phyip.runs import plots
from phyip.runs.results import Results

HEADLINE = ("raw_input", "full", "probe")
_SCORES = {"rho": "ρ with the true force", "mape": "mean error, MAPE (%)"}


def _family(name: str) -> str:
    """The group of an OOD set, such as "low mass", on two lines."""
    kind, span = name.split()
    pretraining = {
        "mass": BROAD.star_mass,
        "G": BROAD.gravity_scale,
        "size": BROAD.size,
        "eccentricity": BROAD.eccentricity,
    }
    side = "low" if float(span.split("-")[0]) < pretraining[kind][0] else "high"
    return f"{side}\n{kind}"


def by_set(results: Results, ood: Orbits, target: Target, counted: Array) -> Figure:
    """The scores of three methods' `prediction`s on each OOD set. It is shaded if most of its orbits are left out."""
    figure, panels = plt.subplots(2, 1, figsize=(style.WIDTH, 4.4), sharex=True)
    sets = np.split(np.arange(len(ood)), len(OOD))
    for method in HEADLINE:
        # Every model is scored on the same orbits, so one score of all their predictions is the mean of theirs.
        predictions = np.stack(results.values("prediction", method=method))
        found = [
            score(np.concatenate(predictions[:, part]), ood[np.tile(part, len(predictions))], target) for part in sets
        ]
        for axes, column in zip(panels, ("pearson_within", "mape"), strict=True):
            axes.plot([each[column].value for each in found], ls="", ms=3.5, **plots.look(method))
    families = Counter(map(_family, OOD))
    edges = np.cumsum([0, *families.values()]) - 0.5
    left_out = [place for place, part in enumerate(sets) if counted[part].mean() < 0.5]
    for axes, label in zip(panels, _SCORES.values(), strict=True):
        axes.set_ylabel(label)
        for edge in edges[1:-1]:
            axes.axvline(edge, color=style.GREY, lw=0.6)
        for place in left_out:
            axes.axvspan(place - 0.5, place + 0.5, color=style.GREY, alpha=0.2, lw=0, label="Force mostly not visible")
    panels[1].set_yscale("log")
    plots.log_axis(panels[1])
    panels[1].set_xticks((edges[1:] + edges[:-1]) / 2, list(families))
    panels[1].set_xlim(edges[0], edges[-1])
    panels[1].set_xlabel("the 50 test sets, with the quantity rising from left to right in each group")
    return plots.legend(figure)


def published_rho(method: str) -> Estimate:
    """A method's ρ in the paper's Table 2, with its ± as the interval."""
    value, spread = map(float, TABLE_2[method][1].split("±"))
    return Estimate(value, value - spread, value + spread)


def table_2(results: Results) -> pd.DataFrame:
    """The paper's Table 2 in its own order, beside our mean ± half of its 95% interval."""

    def ours(method: str, column: str, spec: str) -> str:
        found = results.mean(column, method=method)
        return f"{found.value:{spec}}±{(found.high - found.low) / 2:{spec}}"

    return pd.DataFrame(
        {
            "Method": style.LABELS[method],
            "Paper's ρ": rho.replace(" ", ""),
            "Our ρ": ours(method, "rho", "z.2f"),
            "Paper's MAPE (%)": mape.replace(" ", ""),
            "Our MAPE (%)": ours(method, "mape", ".0f"),
        }
        for method, (mape, rho) in TABLE_2.items()
    )


def by_block(results: Results) -> Figure:
    """Each method's ρ and MAPE at each `layer`."""
    figure, panels = plt.subplots(1, 2, figsize=(style.WIDTH, 2.8))
    for axes, (column, label) in zip(panels, _SCORES.items(), strict=True):
        for method, rows in results.groups("method").items():
            found = [block.mean(column) for block in rows.groups("layer").values()]
            plots.dots(axes, range(len(found)), found, ls="-", ms=6, **plots.look(method))
        axes.set(xlabel="block", ylabel=label)
    return plots.legend(figure)


def drift(results: Results) -> Figure:
    """Weight change, CKA and erasure at each block, as means over backbones."""
    figure, (weights, similarity, erasure) = plt.subplots(1, 3, figsize=(style.WIDTH, 2.8), sharex=True)
    blocks = list(results.groups("layer").values())
    places = np.arange(len(blocks))
    marks: dict[str, Any] = {"color": style.COLOURS["full"], "marker": "s", "ls": "-"}
    plots.dots(weights, places, [block.mean("weight_change") for block in blocks], **marks)
    plots.dots(similarity, places, [block.mean("cka") for block in blocks], **marks)
    looks = zip(QUANTITIES, (style.GREEN, style.INDIGO, style.OLIVE), "o^D", (-0.15, 0, 0.15), strict=True)
    for quantity, colour, marker, shift in looks:
        found = [block.mean(quantity) for block in blocks]
        plots.dots(erasure, places + shift, found, color=colour, marker=marker, label=quantity)
    erasure.axhline(0, color=style.INK, lw=0.8)
    weights.set(xlabel="block", ylabel="weight change", ylim=(0, None), xticks=places)
    similarity.set(xlabel="block", ylabel="similarity, CKA", ylim=(0, 1.03))
    erasure.set(xlabel="block", ylabel="erasure score, Δρ")
    erasure.legend(loc="lower center", bbox_to_anchor=(0.4, 1), ncols=3, columnspacing=0.6, handletextpad=0)
    return figure


def maps(results: Results, log_force: Array) -> Figure:
    """One backbone's PaCMAP pictures, coloured by the true force."""
    figure, panels = plt.subplots(1, 2, figsize=(style.WIDTH, 2.8))
    for axes, row in zip(panels, results, strict=True):
        dots = axes.scatter(*row["points"].reshape(-1, 2).T, c=log_force.ravel(), s=4, lw=0)
        title = "Fine-tuned" if row["steps"] else "Pretrained"
        axes.set(title=title, xticks=[], yticks=[], xlabel="the map's first axis", ylabel="its second axis")
    figure.colorbar(dots, ax=panels, label="log₁₀ of the true force")
    return figure
