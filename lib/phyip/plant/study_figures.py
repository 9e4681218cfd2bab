"""Pictures of the many-seed experiments."""

from collections.abc import Mapping, Sequence

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from phyip import style
from phyip.arrays import Array
from phyip.estimate import Estimate
from phyip.plant.evidence import change, direction, level, ratio
from phyip.plant.figures import COLOURS
from phyip.plant.probes import METHODS
from phyip.plant.protocol import Samples

TITLES = {
    "mse": "One-step MSE",
    "energy_mae": "Energy MAE",
    "imagined_collisions": "Imagined collisions",
    "reach_success": "Reach success",
}


def paired_seeds(before: Samples, after: Samples) -> Figure:
    """For four scores, a line for each seed from the pretrained model to the post-trained one."""
    figure, panels = plt.subplots(1, len(TITLES), figsize=(style.WIDTH, 2.8))
    for axes, (score, title) in zip(panels, TITLES.items(), strict=True):
        means = np.array([samples[score].mean(axis=1) for samples in (before, after)])
        axes.plot([0, 1], means, color=style.GREY, linewidth=0.7, alpha=0.7)
        for place, name in enumerate(("Pretrained", "Post-trained")):
            axes.plot(np.full(means.shape[1], place), means[place], "o", color=COLOURS[name], markersize=3.5)
        axes.set(title=title, xlim=(-0.3, 1.3), ylim=(0, 1.05 * means.max()))
        axes.set_xticks([0, 1], ["Pre", "Post"])
    return figure


def _interval(axes: Axes, row: int, estimate: Estimate, null: float) -> None:
    clear = direction(estimate, null=null) != "unclear"
    colour = style.INK if clear else style.GREY
    axes.plot([estimate.low, estimate.high], [row, row], color=colour)
    axes.plot(estimate.value, row, "o", color=colour, markerfacecolor=colour if clear else "white")


def effects(pairs: Mapping[str, tuple[Samples, Samples]]) -> Figure:
    """A row for each pair of arms: errors as ratios, rates as differences. Filled dots are clear of no effect."""
    figure, panels = plt.subplots(1, len(TITLES), figsize=(style.WIDTH, 0.9 + 0.25 * len(pairs)), sharey=True)
    for axes, (score, title) in zip(panels, TITLES.items(), strict=True):
        is_rate = next(iter(pairs.values()))[0][score].dtype == bool
        compare, null = (change, 0.0) if is_rate else (ratio, 1.0)
        for row, (before, after) in enumerate(pairs.values()):
            _interval(axes, row, compare(before[score], after[score]), null)
        axes.axvline(null, color=style.GREY, linewidth=0.8, zorder=0)
        axes.set(title=title, xlabel="Difference" if is_rate else "Ratio")
        axes.grid(axis="y", color="#eeeeee")
        axes.xaxis.set_major_locator(MaxNLocator(3))
    panels[0].set_yticks(range(len(pairs)), list(pairs))
    panels[0].invert_yaxis()
    return figure


def collisions(speeds: Sequence[float], hits: Mapping[str, Array], task_speeds: tuple[float, float]) -> Figure:
    """Against the starting speed: collision rates, and each model's rate of disagreement with the true plant."""
    figure, (rates, wrong) = plt.subplots(1, 2, sharey=True)
    for name, own in hits.items():
        for axes, events in ((rates, own), (wrong, own != hits["True plant"])):
            found = [level(events[:, index]) for index in range(len(speeds))]
            axes.plot(speeds, [rate.value for rate in found], "o-", color=COLOURS[name], label=name)
            low, high = [rate.low for rate in found], [rate.high for rate in found]
            axes.fill_between(speeds, low, high, color=COLOURS[name], alpha=0.2, linewidth=0)
    for axes, title in ((rates, "Rollouts that collide"), (wrong, "Rollouts on which the model is wrong")):
        axes.axvspan(*task_speeds, color="#eeeeee", zorder=0)
        axes.set(xlabel="Starting speed", title=title)
    rates.set_ylabel("Share of starts")
    rates.legend(loc="upper left")
    return figure


def audit_scores(table: pd.DataFrame) -> Figure:
    """For each quantity and model, the R² of the probe and of its two closest controls, a dot for each seed."""
    figure, panels = plt.subplots(1, table["quantity"].nunique(), figsize=(style.WIDTH, 3.3), sharey=True, sharex=True)
    for axes, (quantity, rows) in zip(panels, table.groupby("quantity", sort=False), strict=True):
        labels = []
        for place, ((features, stage), runs) in enumerate(rows.groupby(["features", "stage"], sort=False)):
            labels.append(f"{stage},\n{'with' if features else 'without'} features")
            for shift, method in zip((-0.22, 0, 0.22), METHODS, strict=True):
                marker = style.MARKERS[method]
                look = {"color": style.COLOURS[method], "label": None if place else style.LABELS[method]}
                axes.plot(
                    runs[method].clip(lower=0), np.full(len(runs), place + shift), marker, ms=3.5, alpha=0.7, **look
                )
            axes.axhline(place + 0.5, color="#dddddd", linewidth=0.8)
        axes.set(title=quantity, xlabel="Test R²", xlim=(-0.05, 1.05), ylim=(len(labels) - 0.5, -0.5))
        axes.set_yticks(range(len(labels)), labels)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=len(METHODS))
    return figure
