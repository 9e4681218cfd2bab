"""Pictures of the many-seed experiments."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from phyip import style
from phyip.plant.experiments.intervals import SeedResults, direction
from phyip.plant.figures.one_run import COLOURS
from phyip.plant.figures.tables import MAIN_SCORES, TITLES
from phyip.plant.system.tasks import NEAR_MISS_SPEEDS
from phyip.runs.results import Results

METHODS = ("probe", "raw_input", "random_weights")


def paired_seeds(results: SeedResults) -> Figure:
    """For four scores, a line for each seed from the pretrained model to the post-trained one."""
    figure, panels = plt.subplots(1, len(MAIN_SCORES), figsize=(style.WIDTH, 2.8))
    models = ("Pretrained", "Post-trained")
    for axes, score in zip(panels, MAIN_SCORES, strict=True):
        means = np.mean(results.pairs(score, model=models), axis=-1).T
        axes.plot([0, 1], means, color=style.GREY, linewidth=0.7, alpha=0.7)
        for place, name in enumerate(models):
            axes.plot(np.full(means.shape[1], place), means[place], "o", color=COLOURS[name], markersize=3.5)
        axes.set(title=TITLES[score], xlim=(-0.3, 1.3), ylim=(0, 1.05 * means.max()))
        axes.set_xticks([0, 1], ["Pre", "Post"])
    return figure


def effects(results: SeedResults, comparisons: dict[str, dict[str, Any]]) -> Figure:
    """A row for each comparison, given as the labels of `effect`. Filled dots are clear of no effect."""
    figure, panels = plt.subplots(1, len(MAIN_SCORES), figsize=(style.WIDTH, 0.9 + len(comparisons) / 4), sharey=True)
    for axes, score in zip(panels, MAIN_SCORES, strict=True):
        for row, labels in enumerate(comparisons.values()):
            estimate, null = results.effect(score, **labels)
            colour, fill = (style.GREY, "white") if direction(estimate, null=null) == "unclear" else (style.INK,) * 2
            axes.plot([estimate.low, estimate.high], [row, row], color=colour)
            axes.plot(estimate.value, row, "o", color=colour, markerfacecolor=fill)
        axes.axvline(null, color=style.GREY, linewidth=0.8, zorder=0)
        axes.set(title=TITLES[score], xlabel="Ratio" if null else "Difference")
        axes.grid(axis="y", color="#eeeeee")
        axes.xaxis.set_major_locator(MaxNLocator(3))
    panels[0].set_yticks(range(len(comparisons)), list(comparisons))
    panels[0].invert_yaxis()
    return figure


def collisions(rollouts: SeedResults) -> Figure:
    """Against the starting speed: collision rates, and each model's rate of disagreement with the true plant."""
    figure, (rates, wrong) = plt.subplots(1, 2, sharey=True)
    speeds = rollouts.levels("speed")
    for name, rows in rollouts.groups("model").items():
        for axes, event in ((rates, "collides"), (wrong, "wrong")):
            found = [rows.mean(event, speed=speed) for speed in speeds]
            axes.plot(speeds, [rate.value for rate in found], "o-", color=COLOURS[name], label=name)
            low, high = [rate.low for rate in found], [rate.high for rate in found]
            axes.fill_between(speeds, low, high, color=COLOURS[name], alpha=0.2, linewidth=0)
    for axes, title in ((rates, "Rollouts that collide"), (wrong, "Rollouts on which the model is wrong")):
        axes.axvspan(*NEAR_MISS_SPEEDS, color="#eeeeee", zorder=0)
        axes.set(xlabel="Starting speed", title=title)
    rates.set_ylabel("Share of starts")
    rates.legend(loc="upper left")
    return figure


def audit_scores(audits: Results) -> Figure:
    """For each quantity and model, the R² of the probe and of its two closest controls, a dot for each seed."""
    quantities = audits.groups("quantity")
    figure, grid = plt.subplots(1, len(quantities), figsize=(style.WIDTH, 3.3), sharey=True, sharex=True, squeeze=False)
    for axes, (quantity, rows) in zip(grid[0], quantities.items(), strict=True):
        labels = []
        for place, ((features, stage), runs) in enumerate(rows.groups("features", "model").items()):
            labels.append(f"{stage},\n{'with' if features else 'without'} features")
            for shift, method in zip((-0.22, 0, 0.22), METHODS, strict=True):
                r2, heights = np.maximum(runs.values(method), 0), np.full(len(runs), place + shift)
                look = {"color": style.COLOURS[method], "label": None if place else style.LABELS[method]}
                axes.plot(r2, heights, style.MARKERS[method], ms=3.5, alpha=0.7, **look)
            axes.axhline(place + 0.5, color="#dddddd", linewidth=0.8)
        axes.set(title=quantity, xlabel="Test R²", xlim=(-0.05, 1.05), ylim=(len(labels) - 0.5, -0.5))
        axes.set_yticks(range(len(labels)), labels)
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=len(METHODS))
    return figure


def ladder_figures(ladders: Results) -> Figure:
    """For each recipe and world, the figures behind three rungs, a dot for each seed."""
    panels = {
        ("Default", "decodable"): ("Decodable: the barrier's force", "Test R²"),
        ("Reference", "specific"): ("Specific: against a reference", "Ratio of errors"),
        ("Whole law", "obeyed"): ("Obeyed: the whole law", "Error / spread"),
    }
    figure, grid = plt.subplots(1, len(panels), figsize=(style.WIDTH, 2.7), sharey=True)
    for axes, ((call, question), (title, xlabel)) in zip(grid, panels.items(), strict=True):
        cases = ladders.where(call=call, question=question).groups("training", "world")
        for place, rows in enumerate(cases.values()):
            # An objection by the audit's own rivals has another measure, and is left out.
            drawn = [row for row in rows if row["against"] != "distortions"]
            values, needed = ([row[name] for row in drawn] for name in ("value", "threshold"))
            heights = [place] * len(drawn)
            axes.plot(values, heights, "o", color=style.BLUE, alpha=0.6, label="A seed's model")
            axes.plot(needed, heights, "|", color=style.INK, ms=12, label="The audit's threshold")
        axes.set(title=title, xlabel=xlabel, ylim=(len(cases) - 0.5, -0.5))
        axes.set_yticks(range(len(cases)), [f"{training} recipe,\n{world.lower()}" for training, world in cases])
    handles, labels = grid[0].get_legend_handles_labels()
    figure.legend(handles[:2], labels[:2], loc="outside upper center", ncols=2)
    return figure
