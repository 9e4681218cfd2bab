"""The plant chapters' figures: the plant, one run of its world model, and the experiments over many seeds."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from matplotlib.ticker import MaxNLocator

from phyip import style
from phyip.arrays import Array
from phyip.plant.claims import direction, effect
from phyip.plant.dynamics import DANGER, HORIZON, Plant, meets_horizon, pack
from phyip.plant.models import Recipe
from phyip.plant.tables import MAIN_SCORES, TITLES
from phyip.plant.tasks import NEAR_MISS_SPEEDS, Flights
from phyip.runs import plots
from phyip.runs.results import Results

COLOURS = defaultdict(lambda: style.OLIVE) | {
    "True plant": style.COLOURS["truth"],
    "Untrained": style.COLOURS["untrained"],
    "Pretrained": style.SKY,
    "Post-trained": style.COLOURS["full"],
}


def _plane(axes: Axes, extent: float, title: str) -> None:
    """The plane out to `extent`, with the ring, the danger disk and the horizon."""
    axes.add_patch(Circle((0, 0), 1, fill=False, color=style.GREY, linestyle="--", linewidth=0.8))
    axes.add_patch(Circle((0, 0), DANGER, color=style.ORANGE, alpha=0.25, linewidth=0))
    axes.add_patch(Circle((0, 0), HORIZON, color="#555555", linewidth=0))
    axes.set(xlim=(-extent, extent), ylim=(-extent, extent), aspect="equal", xlabel="x", ylabel="y", title=title)


def _radial(axes: Axes, **labels: object) -> None:
    """The radius as the x axis, with the horizon and the danger disk shaded."""
    axes.axvspan(0, HORIZON, color="#555555", linewidth=0)
    axes.axvspan(HORIZON, DANGER, color=style.ORANGE, alpha=0.25, linewidth=0)
    axes.set(xlabel="Radius r = |z|", xlim=(0, 2), **labels)


def geometry(plant: Plant, path: Array) -> Figure:
    """The plane with one path, and the potential with its two parts."""
    figure, (plane, profile) = plt.subplots(1, 2, figsize=(style.WIDTH, 3.3))
    _plane(plane, 1.7, "The plane")
    plane.plot(*path[:, :2].T, color=style.BLUE, linewidth=1, marker="o", markevery=[0])
    for label, point, place in (("horizon", (0.05, -0.05), (1.0, -1.5)), ("danger disk", (-0.13, -0.13), (-1.6, -1.5))):
        plane.annotate(label, point, place, arrowprops={"arrowstyle": "-", "linewidth": 0.6})
    r = np.linspace(HORIZON, 2, 400)
    profile.plot(r, plant.potential(r), color=style.INK, label="V")
    profile.plot(r, replace(plant, barrier=0.0).potential(r), "--", color=style.BLUE, label="The well")
    profile.plot(r, replace(plant, stiffness=0.0).potential(r), ":", color=style.RED, label="The barrier")
    _radial(profile, ylabel="Potential energy", title="The potential")
    profile.legend(loc="upper center")
    return figure


def energy_drift(results: Results) -> Figure:
    """Energy against time, for each integrator."""
    figure, axes = plt.subplots(figsize=(style.WIDTH, 2.3))
    for row in results:
        axes.plot(row["time"], row["energy"], label=f"Move with the {row['velocity']} velocity")
    axes.set(xlabel="Time", ylabel="Energy", ylim=(0, None))
    axes.legend()
    return figure


def refusals(plant: Plant, state: Array) -> Figure:
    """A step from `state` that would jump the horizon, and the positions from which inversion is refused."""
    figure, (jump, region) = plt.subplots(1, 2, figsize=(style.WIDTH, 3.3))
    _plane(jump, 0.3, "A fast step")
    end = plant.advance(state, [0, 0])
    jump.plot([state[0], end[0]], [state[1], end[1]], "o-", color=style.RED)
    for label, point in (("before", state), ("after", end)):
        jump.annotate(label, (point[0], point[1]), (0, 7), textcoords="offset points", ha="center")
    _plane(region, 2, "Where inversion is refused")
    grid = np.linspace(-2, 2, 500)
    z = grid + 1j * grid[:, None]
    _, refused = plant.invert(pack(z, 0 * z))
    region.contourf(grid, grid, refused, [0.5, 1.5], colors=[style.PURPLE], zorder=0)
    z = np.array(1.5 + 0.9j)
    region.plot(*pack(np.array([z, 1 / z])).T, "o-", color=style.BLUE)
    for label, point in (("z", z), ("1/z", 1 / z)):
        region.annotate(label, (point.real, point.imag), (6, -9), textcoords="offset points")
    return figure


def loop_diagram() -> Figure:
    """How the model is trained, and how it is then used."""
    figure, axes = plt.subplots(figsize=(style.WIDTH, 2.9))
    axes.set(xlim=(-0.55, 3.5), ylim=(-0.62, 1.4))
    axes.axis("off")
    boxes = {
        (0, 1): ("Random-thrust\ntransitions", style.GREY),
        (1, 1): ("Pretrained\nmodel", COLOURS["Pretrained"]),
        (2, 1): ("Post-trained\nmodel", COLOURS["Post-trained"]),
        (3, 1): ("Task transitions,\nwith some replay", style.GREY),
        (0, 0): ("Propose\n15 thrusts", style.GREY),
        (1, 0): ("Imagine each one\nwith a model", style.GREY),
        (2, 0): ("Take the\ncheapest", style.GREY),
        (3, 0): ("The true plant\nmakes one step", style.INK),
    }
    patches = {}
    for place, (label, colour) in boxes.items():
        frame = {"boxstyle": "round,pad=0.6", "facecolor": "white", "edgecolor": colour, "linewidth": 1.6}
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
    arrow((3, 0), (0, 0), connectionstyle="bar,fraction=-0.085")
    axes.text(1.5, -0.5, "the new state", ha="center")
    for height, label in ((1, "Training"), (0, "Control")):
        axes.text(-0.52, height, label, rotation=90, va="center", weight="bold")
    return figure


def imagined_rollouts(paths: Mapping[str, Array]) -> Figure:
    """For each model, its open-loop paths near the horizon. Those that collide are drawn heavy."""
    figure, panels = plt.subplots(1, len(paths), figsize=(style.WIDTH, 2.9), sharey=True)
    for axes, (name, group) in zip(panels, paths.items(), strict=True):
        hits = meets_horizon(group[:, :-1], group[:, 1:]).max(axis=1)
        _plane(axes, 0.4, f"{name}: {hits.sum()} of {len(hits)} collide")
        for path, hit in zip(group, hits, strict=True):
            axes.plot(*path[:, :2].T, color=COLOURS[name], linewidth=1.8 if hit else 0.6, alpha=1 if hit else 0.55)
        axes.plot(*group[:, 0, :2].T, ".", color=style.INK, markersize=3)
        axes.label_outer()
    return figure


def learning(curve: Array, recipe: Recipe, radii: Array, forces: Mapping[str, Array]) -> Figure:
    """The training curve, and the outward force that each model implies for a mass at rest."""
    figure, (training, force) = plt.subplots(1, 2)
    switch = recipe.pretrain_steps
    for name, part in (("Pretrained", curve[:, 0] <= switch), ("Post-trained", curve[:, 0] >= switch)):
        training.semilogy(*curve[part].T, "o-", color=COLOURS[name], markersize=2.5)
    training.axvline(switch, color=style.GREY, linewidth=0.8)
    training.set(xlabel="Adam steps", ylabel="Held-out one-step MSE", title="Pretraining, then post-training")
    for name, outward in forces.items():
        force.plot(radii, outward, color=COLOURS[name], label=name)
    force.axvline(recipe.inner_radius, color=style.GREY, linewidth=0.8)
    _radial(force, ylabel="Outward force", title="The force that was learned")
    force.legend()
    return figure


def task_paths(flights: Mapping[str, Mapping[str, Flights]]) -> Figure:
    """A row for each model and a column for each task. Failed episodes are drawn heavy and black."""
    figure, grid = plt.subplots(len(flights), 4, figsize=(style.WIDTH, 4.3), sharex=True, sharey=True)
    for panels, (name, tasks) in zip(grid, flights.items(), strict=True):
        for axes, (task, episodes) in zip(panels, tasks.items(), strict=True):
            _plane(axes, 2.1, f"{task.capitalize()}: {episodes.success.sum()}/{len(episodes.success)}")
            for path, done in zip(episodes.paths, episodes.success, strict=True):
                line = {"color": COLOURS[name], "linewidth": 1} if done else {"color": style.INK, "linewidth": 1.8}
                axes.plot(*path[:, :2].T, marker="o", markevery=[0], markersize=3, **line)
            axes.plot(*episodes.targets.T, "+", color=style.GREEN)
            axes.set_ylabel(f"{name}\ny")
            axes.label_outer()
    return figure


def paired_seeds(results: Results) -> Figure:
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


def effects(results: Results, comparisons: Mapping[str, Mapping[str, Any]]) -> Figure:
    """A row for each comparison, given as the labels of `effect`. Filled dots are clear of no effect."""
    figure, panels = plt.subplots(1, len(MAIN_SCORES), figsize=(style.WIDTH, 0.9 + len(comparisons) / 4), sharey=True)
    for axes, score in zip(panels, MAIN_SCORES, strict=True):
        for row, labels in enumerate(comparisons.values()):
            estimate, null = effect(results, score, **labels)
            unclear = direction(estimate, null=null) == "unclear"
            marks = {"color": style.GREY, "markerfacecolor": "white"} if unclear else {"color": style.INK}
            plots.dots(axes, [row], [estimate], sideways=True, **marks)
        axes.axvline(null, color=style.GREY, linewidth=0.8, zorder=0)
        axes.set(title=TITLES[score], xlabel="Ratio" if null else "Difference")
        axes.grid(axis="y", color="#eeeeee")
        axes.xaxis.set_major_locator(MaxNLocator(3))
    panels[0].set_yticks(range(len(comparisons)), list(comparisons))
    panels[0].invert_yaxis()
    return figure


def collisions(rollouts: Results) -> Figure:
    """Against the starting speed: collision rates, and each model's rate of disagreement with the true plant."""
    figure, panels = plt.subplots(1, 2, sharey=True)
    speeds = rollouts.levels("speed")
    titles = {"collides": "Rollouts that collide", "wrong": "Rollouts on which the model is wrong"}
    for axes, (event, title) in zip(panels, titles.items(), strict=True):
        for name, rows in rollouts.groups("model").items():
            rates = [rows.mean(event, speed=speed) for speed in speeds]
            plots.band(axes, speeds, rates, marker="o", color=COLOURS[name], label=name)
        axes.axvspan(*NEAR_MISS_SPEEDS, color="#eeeeee", zorder=0)
        axes.set(xlabel="Starting speed", title=title)
    panels[0].set_ylabel("Share of starts")
    panels[0].legend(loc="upper left")
    return figure


def audit_scores(audits: Results) -> Figure:
    """For each quantity and model, the R² of the probe and of its two closest controls, a dot for each seed."""
    shifts = {"probe": -0.22, "raw_input": 0, "random_weights": 0.22}
    quantities = audits.groups("quantity")
    figure, grid = plt.subplots(1, len(quantities), figsize=(style.WIDTH, 3.3), sharey=True, sharex=True, squeeze=False)
    for axes, (quantity, rows) in zip(grid[0], quantities.items(), strict=True):
        models = rows.groups("features", "model")
        for place, runs in enumerate(models.values()):
            for method, shift in shifts.items():
                r2 = np.maximum(runs.values(method), 0)
                axes.plot(r2, np.full(len(runs), place + shift), ls="", ms=3.5, alpha=0.7, **plots.look(method))
            axes.axhline(place + 0.5, color="#dddddd", linewidth=0.8)
        labels = [f"{stage},\n{'with' if features else 'without'} features" for features, stage in models]
        axes.set(title=quantity, xlabel="Test R²", xlim=(-0.05, 1.05), ylim=(len(models) - 0.5, -0.5))
        axes.set_yticks(range(len(models)), labels)
    return plots.legend(figure, len(shifts), above=True)


def ladder_figures(ladders: Results) -> Figure:
    """For each recipe and world, the measurements behind three of the audit's answers, a dot for each seed."""
    panels = {
        ("Default", "decodable"): ("Decodable: the barrier's force", "Test R²"),
        ("Reference", "specific"): ("Specific: against a reference", "Ratio of errors"),
        ("Whole law", "obeyed"): ("Obeyed: the whole law", "Error / the law's size"),
    }
    figure, grid = plt.subplots(1, len(panels), figsize=(style.WIDTH, 2.7), sharey=True)
    for axes, ((call, question), (title, xlabel)) in zip(grid, panels.items(), strict=True):
        cases = ladders.where(call=call, question=question).groups("training", "world")
        for place, rows in enumerate(cases.values()):
            # An objection by the model's output has another measure, and is left out.
            drawn = [row for row in rows if question != "specific" or row["measure"] == "lead"]
            values = [row["value"] for row in drawn]
            needed = [row["threshold"] for row in drawn]
            heights = [place] * len(drawn)
            axes.plot(values, heights, "o", color=style.BLUE, alpha=0.6, label="A seed's model")
            axes.plot(needed, heights, "|", color=style.INK, ms=12, label="The audit's threshold")
        axes.set(title=title, xlabel=xlabel, ylim=(len(cases) - 0.5, -0.5))
        axes.set_yticks(range(len(cases)), [f"{training} recipe,\n{world.lower()}" for training, world in cases])
    return plots.legend(figure, 2, above=True)
