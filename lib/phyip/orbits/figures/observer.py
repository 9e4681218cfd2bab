"""Figures for the observer effect."""

from collections import Counter
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from phyip import style
from phyip.estimate import Estimate
from phyip.orbits.experiments.task import force
from phyip.orbits.figures.parts import SCORE_LABELS, TITLES, interval_dots, legend_below, score_axis, score_panels
from phyip.orbits.results import Study, pick
from phyip.orbits.system.populations import BROAD, OOD, Orbits

Runs = dict[str, list[dict[str, Any]]]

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


def by_set(study: Study, runs: list[dict[str, Any]]) -> Figure:
    """The scores of the probe, the full fine-tune and the raw input on each OOD set."""
    figure, panels = plt.subplots(2, 1, figsize=(style.WIDTH, 4.6), sharex=True)
    scores = {method: study.by_set(pick(runs, "forces", method)) for method in ("raw_input", "full", "probe")}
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


def by_block(study: Study, runs: Runs) -> Figure:
    """The linear and the MLP probe at each block."""
    scores = {
        (encoding, method): [
            study.scores(pick(found, "by_block", method, block)) for block in found[0]["by_block"][method]
        ]
        for encoding, found in runs.items()
        for method in ("probe", "mlp_probe")
    }
    count = max(map(len, scores.values()))
    return score_panels(scores, [str(block) for block in range(count)], xlabel="block", joined=True)


def maps(found: dict[str, dict[str, Any]]) -> Figure:
    """The first backbone's PaCMAP pictures, coloured by the true force."""
    figure, panels = plt.subplots(1, 4, figsize=(style.WIDTH, 2.4))
    for axes, (encoding, when) in zip(panels, [(e, when) for e in TITLES for when in ("before", "after")], strict=True):
        points = found[encoding][when][0]["points"].reshape(-1, 2)
        dots = axes.scatter(*points.T, c=found[encoding]["log_force"].ravel(), s=2, lw=0)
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


def drift(runs: Runs) -> Figure:
    """Weight change, CKA and erasure at each block, as means over backbones."""
    figure, panels = plt.subplots(
        3, 2, figsize=(style.WIDTH, 5.8), sharex="col", sharey="row", height_ratios=(4, 3.4, 3)
    )
    for (weights, similarity, erasure), (encoding, found) in zip(panels.T, runs.items(), strict=True):
        blocks = list(found[0]["drift"]["layers"]["layer"])
        change = pd.concat(pick(found, "drift", "matrices")).groupby("parameter")["weight_change"].mean()
        table = pd.DataFrame(
            {b: {label: change[f"{b}.{name}.weight"] for name, label in MATRICES.items()} for b in blocks}
        )
        _heat_map(weights, table, ".2f", cmap="Oranges", vmin=0, vmax=0.3)
        weights.set_title(f"{TITLES[encoding]}: relative weight change")
        cka = np.array([layers["cka"] for layers in pick(found, "drift", "layers")])
        interval_dots(similarity, np.arange(len(blocks)), map(Estimate.mean_of, cka.T), "full", ls="-")
        similarity.set(ylim=(0, 1.03), title="similarity to the pretrained model")
        erased = pd.concat(pick(found, "drift", "erasure")).pivot_table("change", "quantity", "layer", sort=False)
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
