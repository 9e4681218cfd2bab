"""Pictures of the plant, and of one run of its world model."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from phyip import style
from phyip.arrays import Array
from phyip.plant.experiments.protocol import collides
from phyip.plant.models.training import Recipe
from phyip.plant.system.dynamics import DANGER, HORIZON, Plant, pack
from phyip.plant.system.tasks import Flights
from phyip.runs.results import Results

COLOURS = defaultdict(lambda: style.OLIVE) | {
    "True plant": style.COLOURS["truth"],
    "Untrained": style.COLOURS["untrained"],
    "Pretrained": style.SKY,
    "Post-trained": style.COLOURS["full"],
}


def _plane(axes: Axes, extent: float, title: str) -> None:
    axes.add_patch(Circle((0, 0), 1, fill=False, color=style.GREY, linestyle="--", linewidth=0.8))
    axes.add_patch(Circle((0, 0), DANGER, color=style.ORANGE, alpha=0.25, linewidth=0))
    axes.add_patch(Circle((0, 0), HORIZON, color="#555555", linewidth=0))
    axes.set(xlim=(-extent, extent), ylim=(-extent, extent), aspect="equal", xlabel="x", ylabel="y", title=title)


def _radial(axes: Axes, **labels: object) -> None:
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
    region.contourf(grid, grid, plant.invert(pack(z, 0 * z))[1], [0.5, 1.5], colors=[style.PURPLE], zorder=0)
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
    solid = [((0, 1), (1, 1)), ((1, 1), (2, 1)), ((3, 1), (2, 1)), *(((i, 0), (i + 1, 0)) for i in range(3))]
    arrows: list[tuple[Any, Any, dict[str, str]]] = [(start, end, {}) for start, end in solid]
    arrows += [((i, 1), (1, 0), {"linestyle": ":"}) for i in (1, 2)]
    arrows += [((3, 0), (0, 0), {"connectionstyle": "bar,fraction=-0.085"})]
    for start, end, options in arrows:
        ends = {"patchA": patches[start], "patchB": patches[end]}
        axes.annotate("", end, start, arrowprops={"arrowstyle": "-|>", "color": style.INK, **ends, **options})
    axes.text(1.5, -0.5, "the new state", ha="center")
    for height, label in ((1, "Training"), (0, "Control")):
        axes.text(-0.52, height, label, rotation=90, va="center", weight="bold")
    return figure


def imagined_rollouts(paths: Mapping[str, Array]) -> Figure:
    """For each model, its open-loop paths near the horizon. Those that collide are drawn heavy."""
    figure, panels = plt.subplots(1, len(paths), figsize=(style.WIDTH, 2.9), sharey=True)
    for axes, (name, group) in zip(panels, paths.items(), strict=True):
        hits = collides(group)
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
