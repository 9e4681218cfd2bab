"""The plant chapters' figures: the plant, one run of its world model, and the experiments over many seeds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from phyip import style
from phyip.arrays import Array
from phyip.plant.claims import direction, effect
from phyip.plant.dynamics import DANGER, HORIZON, Plant, meets_horizon
from phyip.plant.models import Recipe
from phyip.plant.tables import MAIN_SCORES, TITLES
from phyip.plant.tasks import NEAR_MISS_SPEEDS, Flights
from phyip.runs import plots
from phyip.runs.results import Results

WIDTH = 5.8  # inches: narrower than the style's, so that the labels can be read on a phone
DISK = "#555555"
COLOURS = {"True plant": style.COLOURS["truth"], "Pretrained": style.SKY, "Post-trained": style.COLOURS["full"]}


def _plane(axes: Axes, extent: float, title: str = "") -> None:
    """The plane out to `extent`, with the ring, the danger zone and the forbidden disk."""
    axes.add_patch(Circle((0, 0), 1, fill=False, color=style.GREY, linestyle="--", linewidth=0.8))
    axes.add_patch(Circle((0, 0), DANGER, color=style.ORANGE, alpha=0.25, linewidth=0))
    axes.add_patch(Circle((0, 0), HORIZON, color=DISK, linewidth=0))
    axes.set(xlim=(-extent, extent), ylim=(-extent, extent), aspect="equal", xlabel="x", ylabel="y", title=title)


def _radial(ylabel: str) -> tuple[Figure, Axes]:
    """A figure with the radius as its x axis, and the two zones shaded."""
    figure, axes = plt.subplots(figsize=(WIDTH, 2.6))
    axes.axvspan(0, HORIZON, color=DISK, linewidth=0, label="Forbidden disk")
    axes.axvspan(HORIZON, DANGER, color=style.ORANGE, alpha=0.25, linewidth=0, label="Danger zone")
    axes.set(xlabel="Distance from the centre, r", xlim=(0, 2), ylabel=ylabel)
    return figure, axes


def steered(flight: Flights) -> Figure:
    """The plane, with the path of one episode to its target."""
    figure, axes = plt.subplots(figsize=(WIDTH, 2.8))
    _plane(axes, 1.9)
    axes.plot(*flight.paths[0, :, :2].T, color=style.SKY, marker="o", markevery=[0])
    axes.plot(*flight.targets[0], "+", color=style.GREEN, markersize=12, markeredgewidth=2)
    return figure


def potential(plant: Plant) -> Figure:
    """The potential along a radius, with its two parts."""
    figure, axes = _radial("Potential energy, V")
    r = np.linspace(HORIZON, 2, 400)
    axes.plot(r, plant.potential(r), color=style.INK, label="Valley and barrier")
    axes.plot(r, replace(plant, barrier=0.0).potential(r), "--", color=style.BLUE, label="Valley alone")
    axes.plot(r, replace(plant, stiffness=0.0).potential(r), ":", color=style.RED, label="Barrier alone")
    axes.legend(loc="upper center")
    return figure


def loop_diagram() -> Figure:
    """How the model is trained, and how it is then used."""
    figure, axes = plt.subplots(figsize=(WIDTH, 2.2))
    axes.set(xlim=(-0.6, 3.45), ylim=(-0.7, 1.4))
    axes.axis("off")
    boxes = {
        (0, 1): ("Data from\nrandom thrusts", style.GREY),
        (1, 1): ("Pretrained\nmodel", COLOURS["Pretrained"]),
        (2, 1): ("Post-trained\nmodel", COLOURS["Post-trained"]),
        (3, 1): ("Data from\nthe tasks", style.GREY),
        (0, 0): ("Propose\n15 thrusts", style.GREY),
        (1, 0): ("Forecast each\nwith a model", style.GREY),
        (2, 0): ("Take the\ncheapest", style.GREY),
        (3, 0): ("The plant\ntakes a step", style.INK),
    }
    patches = {}
    for place, (label, colour) in boxes.items():
        frame = {"boxstyle": "round,pad=0.5", "facecolor": "white", "edgecolor": colour, "linewidth": 1.6}
        patches[place] = axes.text(*place, label, ha="center", va="center", bbox=frame).get_bbox_patch()

    def arrow(start: tuple[int, int], end: tuple[int, int], **options: str) -> None:
        ends = {"patchA": patches[start], "patchB": patches[end]}
        axes.annotate("", end, start, arrowprops={"arrowstyle": "-|>", "color": style.INK, **ends, **options})

    for start, end in ((0, 1), (1, 2), (3, 2)):
        arrow((start, 1), (end, 1))
    for start in range(3):
        arrow((start, 0), (start + 1, 0))
    for model in (1, 2):
        arrow((model, 1), (1, 0), linestyle=":")
    arrow((3, 0), (0, 0), connectionstyle="bar,fraction=-0.1")
    axes.text(1.5, -0.62, "the new state", ha="center")
    for height, label in ((1, "Training"), (0, "Control")):
        axes.text(-0.6, height, label, rotation=90, va="center", weight="bold")
    return figure


def near_miss_paths(paths: Mapping[str, Array]) -> Figure:
    """For each model, its rollouts near the forbidden disk. Those that collide are drawn heavy."""
    figure, panels = plt.subplots(1, len(paths), figsize=(WIDTH, 2.5), sharey=True)
    for axes, (name, group) in zip(panels, paths.items(), strict=True):
        hits = meets_horizon(group[:, :-1], group[:, 1:]).max(axis=1)
        _plane(axes, 0.35, f"{name}\n{hits.sum()} of {len(hits)} collide")
        for path, hit in zip(group, hits, strict=True):
            axes.plot(*path[:, :2].T, color=COLOURS[name], linewidth=2 if hit else 0.6, alpha=1 if hit else 0.55)
        axes.label_outer()
    return figure


def learning(curve: Array, recipe: Recipe) -> Figure:
    """The error on held-out task data through both stages of training."""
    figure, axes = plt.subplots(figsize=(WIDTH, 2.1))
    switch = recipe.pretrain_steps
    stages = {
        "Pretraining": (curve[:, 0] <= switch, COLOURS["Pretrained"]),
        "Post-training": (curve[:, 0] >= switch, COLOURS["Post-trained"]),
    }
    for label, (part, colour) in stages.items():
        axes.plot(*curve[part].T, "o-", color=colour, markersize=2.5, label=label)
    plots.log_axis(axes)
    axes.set(xlabel="Training steps", ylabel="Mean squared error")
    axes.legend()
    return figure


def forces(radii: Array, outward: Mapping[str, Array]) -> Figure:
    """The outward force on a mass at rest, as the plant and each model have it."""
    figure, axes = _radial("Outward force")
    for name, force in outward.items():
        axes.plot(radii, force, color=COLOURS[name], label="Truth" if name == "True plant" else name, linewidth=2)
    axes.legend()
    return figure


def _score_panels(height: float, *, sharey: bool = False) -> tuple[Figure, dict[str, Axes]]:
    figure, grid = plt.subplots(2, 2, figsize=(WIDTH, height), sharey=sharey)
    figure.set_layout_engine("constrained", hspace=0.1)
    panels = dict(zip(MAIN_SCORES, grid.flat, strict=True))
    for score, axes in panels.items():
        axes.set_title(TITLES[score])
    return figure, panels


def paired_seeds(results: Results) -> Figure:
    """For four scores, a line for each seed from the pretrained model to the post-trained one."""
    figure, panels = _score_panels(3.8)
    models = ("Pretrained", "Post-trained")
    for score, axes in panels.items():
        samples = np.array(results.pairs(score, model=models))
        means = samples.mean(axis=-1).T
        axes.plot([0, 1], means, color=style.GREY, linewidth=0.7, alpha=0.7)
        for place, name in enumerate(models):
            axes.plot(np.full(means.shape[1], place), means[place], "o", color=COLOURS[name], markersize=3.5)
        axes.set(xlim=(-0.3, 1.3), ylim=(0, 1.05 * means.max() or 1))
        axes.set_xticks([0, 1], models)
        if samples.dtype == bool:
            axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return figure


def cost_of_removing(ablated: Results, recipes: Mapping[str, str]) -> Figure:
    """A bar for each recipe, under the label that it maps to: how much its forecast error exceeds the full one's."""
    figure, axes = plt.subplots(figsize=(WIDTH, 2.0))
    ratios = [ablated.ratio("mse", recipe=(name, "Full")) for name in recipes]
    rise, low, high = plots.ends(ratios) - 1
    bars = axes.barh(list(recipes.values()), rise, 0.6, xerr=[rise - low, high - rise], color=style.BLUE)
    axes.bar_label(bars, [f"{each:+.0%}" if each else "no change" for each in rise], padding=4, weight="bold")
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set_xlabel("Rise in forecast error when it is removed")
    axes.margins(x=0.2)
    axes.invert_yaxis()
    return figure


def effects(ablated: Results, recipes: Sequence[str]) -> Figure:
    """For four scores, each recipe against the full one. Filled dots are clear of no effect."""
    figure, panels = _score_panels(4.4, sharey=True)
    for score, axes in panels.items():
        for row, name in enumerate(recipes):
            estimate, null = effect(ablated, score, recipe=(name, "Full"))
            unclear = direction(estimate, null=null) == "unclear"
            marks = {"color": style.GREY, "markerfacecolor": "white"} if unclear else {"color": style.INK}
            plots.dots(axes, [row], [estimate], sideways=True, **marks)
        axes.axvline(null, color=style.GREY, linewidth=0.8, zorder=0)
        axes.set(xlabel="Change, %" if null else "Change, percentage points", ylim=(len(recipes) - 0.5, -0.5))
        axes.set_yticks(range(len(recipes)), recipes)
        axes.grid(axis="y", color="#eeeeee")
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _, null=null: f"{100 * (value - null):.3g}"))
    return figure


def collisions(rollouts: Results) -> Figure:
    """The share of rollouts that collide against the starting speed, for the plant and each model."""
    figure, axes = plt.subplots(figsize=(WIDTH, 2.7))
    speeds = rollouts.levels("speed")
    axes.axvspan(*NEAR_MISS_SPEEDS, color="#eeeeee", zorder=0, label="Speeds of the test")
    for name, rows in rollouts.groups("model").items():
        rates = [rows.mean("collides", speed=speed) for speed in speeds]
        plots.band(axes, speeds, rates, marker="o", color=COLOURS[name], label=name)
    axes.set(xlabel="Starting speed", ylabel="Rollouts that collide")
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return plots.legend(figure, above=True)
