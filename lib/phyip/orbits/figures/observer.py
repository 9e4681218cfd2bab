"""Figures and tables for the observer effect."""

from collections import Counter
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from phyip import style
from phyip.estimate import Estimate
from phyip.orbits.experiments.task import force, score
from phyip.orbits.figures.parts import (
    SCORE_LABELS,
    TITLES,
    interval_dots,
    legend_below,
    mean_scores,
    score_axis,
    score_panels,
)
from phyip.orbits.system.populations import BROAD, OOD, Orbits
from phyip.runs.results import Results

COLUMNS = {"ρ": "pearson_within", "MAPE": "mape", "pooled ρ": "pearson"}
MATRICES = {
    "attn.c_attn": "attention in",
    "attn.c_proj": "attention out",
    "mlp.c_fc": "MLP in",
    "mlp.c_proj": "MLP out",
}


def _family(name: str) -> str:
    kind, span = name.split()
    pretraining = {
        "mass": BROAD.star_mass,
        "G": BROAD.gravity_scale,
        "size": BROAD.size,
        "eccentricity": BROAD.eccentricity,
    }
    return f"{'low' if float(span.split('-')[0]) < pretraining[kind][0] else 'high'}\n{kind}"


def method_table(results: Results, encoding: str, published: dict[str, str]) -> pd.DataFrame:
    """Each method's scores on one encoding, beside the published ones."""
    return pd.DataFrame(
        {TITLES[encoding]: style.LABELS.get(method, method), "The paper's ρ, MAPE": published.get(method, "")}
        | {short: rows.mean(name) for short, name in COLUMNS.items()}
        for method, rows in results.where(encoding=encoding).groups("method").items()
    )


def other_targets(results: Results) -> pd.DataFrame:
    """The scores of each target, encoding and method."""
    return pd.DataFrame(
        {"Target": target, "Method": f"{TITLES[encoding]}: {style.LABELS.get(method, method).lower()}"}
        | {short: rows.mean(name) for short, name in COLUMNS.items()}
        for target, of_target in results.groups("target").items()
        for encoding, of_encoding in of_target.groups("encoding").items()
        for method, rows in of_encoding.groups("method").items()
    )


def by_set(results: Results, ood: Orbits) -> Figure:
    """The scores of the probe, the full fine-tune and the raw input on each OOD set, from their `prediction`s."""

    def on(method: str, part: np.ndarray) -> dict[str, Estimate]:
        found = [score(prediction[part], ood[part]) for prediction in results.values("prediction", method=method)]
        return {name: Estimate.across([each[name] for each in found]) for name in SCORE_LABELS}

    figure, panels = plt.subplots(2, 1, figsize=(style.WIDTH, 4.6), sharex=True)
    sets = np.split(np.arange(len(ood)), len(OOD))
    scores = {method: [on(method, part) for part in sets] for method in ("raw_input", "full", "probe")}
    families = Counter(map(_family, OOD))
    edges = np.cumsum([0, *families.values()]) - 0.5
    for axes, name in zip(panels, SCORE_LABELS, strict=True):
        for method, found in scores.items():
            interval_dots(axes, np.arange(len(OOD)), [each[name] for each in found], method, ms=3)
        score_axis(axes, name, [each[name] for found in scores.values() for each in found])
        for edge in edges[1:-1]:
            axes.axvline(edge, color=style.GREY, lw=0.6)
    panels[1].set_xticks((edges[1:] + edges[:-1]) / 2, list(families))
    panels[1].set(
        xlim=edges[[0, -1]], xlabel="the 50 OOD sets, with the parameter rising from left to right in each group"
    )
    return legend_below(figure)


def by_block(results: Results) -> Figure:
    """Each probe at each block."""
    groups = results.groups("encoding", "method")
    scores = {key: [mean_scores(rows) for rows in group.groups("layer").values()] for key, group in groups.items()}
    count = max(map(len, scores.values()))
    return score_panels(scores, [str(block) for block in range(count)], xlabel="block", joined=True)


def maps(results: Results, log_force: np.ndarray) -> Figure:
    """Backbone 0's PaCMAP pictures, coloured by the true force."""
    figure, panels = plt.subplots(1, 4, figsize=(style.WIDTH, 2.4))
    for axes, (encoding, when) in zip(panels, [(e, when) for e in TITLES for when in ("before", "after")], strict=True):
        points = results.one("points", encoding=encoding, backbone=0, when=when).reshape(-1, 2)
        dots = axes.scatter(*points.T, c=log_force.ravel(), s=2, lw=0)
        axes.set(title=f"{TITLES[encoding]}, {when}", xticks=[], yticks=[], xlabel="PaCMAP 1", ylabel="PaCMAP 2")
    figure.colorbar(dots, ax=panels, label="log₁₀ of the true force")
    return figure


def _heat_map(axes: Axes, table: pd.DataFrame, spec: str, **colours: Any) -> None:
    image = axes.imshow(table, aspect="auto", **colours)
    for (row, column), value in np.ndenumerate(table.to_numpy()):
        dark = np.mean(image.to_rgba(np.array(value))[:3]) < 0.5
        colour, turn = "white" if dark else style.INK, 90 if table.shape[1] > 8 else 0
        axes.text(column, row, format(value, spec), ha="center", va="center", color=colour, size=7.5, rotation=turn)
    axes.set_yticks(range(len(table)), table.index)
    axes.set_xticks(range(table.shape[1]))


def drift(results: Results) -> Figure:
    """Weight change, CKA and erasure at each block, as means over backbones."""
    figure, panels = plt.subplots(
        3, 2, figsize=(style.WIDTH, 5.8), sharex="col", sharey="row", height_ratios=(4, 3.4, 3)
    )
    for (weights, similarity, erasure), (encoding, rows) in zip(
        panels.T, results.groups("encoding").items(), strict=True
    ):
        blocks = rows.table.dropna(subset="cka")["layer"].unique()
        change = rows.table.groupby("parameter")["weight_change"].mean()
        table = pd.DataFrame(
            {b: {label: change[f"{b}.{name}.weight"] for name, label in MATRICES.items()} for b in blocks}
        )
        _heat_map(weights, table, ".2f", cmap="Oranges", vmin=0, vmax=0.3)
        weights.set_title(f"{TITLES[encoding]}: relative weight change")
        interval_dots(similarity, np.arange(len(blocks)), [rows.mean("cka", layer=b) for b in blocks], "full", ls="-")
        similarity.set(ylim=(0, 1.03), title="similarity to the pretrained model")
        erased = rows.table.pivot_table("change", "quantity", "layer", sort=False)
        _heat_map(erasure, erased, "+z.2f", cmap="RdBu", vmin=-0.3, vmax=0.3)
        erasure.set(xlabel="block", title="erasure, Δρ")
    panels[1, 0].set_ylabel("linear CKA")
    return figure


def distributions(broad: Orbits, narrow: Orbits) -> Figure:
    """Star mass, eccentricity and force in the two kinds of labels."""
    figure, panels = plt.subplots(1, 3, figsize=(style.WIDTH, 2.6))
    quantities = {
        "star's mass (solar masses)": lambda orbits: orbits.mass,
        "eccentricity": lambda orbits: orbits.eccentricity,
        "log₁₀ of the force": lambda orbits: np.log10(np.linalg.norm(force(orbits), axis=-1)).ravel(),
    }
    kinds = {"Pretraining and probe": (broad, style.COLOURS["probe"]), "Fine-tuning": (narrow, style.COLOURS["full"])}
    for axes, (label, measure) in zip(panels, quantities.items(), strict=True):
        bins = np.histogram_bin_edges(measure(broad), 20)
        for kind, (orbits, colour) in kinds.items():
            values = measure(orbits)
            axes.hist(values, bins, weights=np.full(len(values), 1 / len(values)), color=colour, alpha=0.6, label=kind)
        axes.set(xlabel=label)
    panels[0].set_ylabel("share of the samples")
    return legend_below(figure)
