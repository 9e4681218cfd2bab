"""Figures of what the fluid probes read."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from phyip import style
from phyip.arrays import Array
from phyip.estimate import Estimate
from phyip.fluids.activity import activity
from phyip.fluids.cases import GROUPS
from phyip.fluids.figures.flows import ARCHITECTURE_MARKS, picture
from phyip.fluids.forecasts import cut
from phyip.fluids.quantities import TARGETS
from phyip.fluids.results import Results, cell_probe
from phyip.fluids.subjects import MAIN, Subject
from phyip.probing.scores import Scores, estimate

GROUP_MARKS: dict[str, dict[str, Any]] = {
    group: {"color": colour, "marker": marker}
    for group, colour, marker in zip(GROUPS, (style.GREY, style.BLUE, style.WINE), "o^s", strict=True)
}


def _cross(axes: Axes, x: Estimate, y: Estimate, **marks: Any) -> None:
    axes.plot([x.low, x.high], [y.value] * 2, [x.value] * 2, [y.low, y.high], color=marks["color"], lw=0.8)
    axes.plot(x.value, y.value, ls="", **marks)


def scatter(flows: Sequence[Results], readings: Sequence[Array]) -> Figure:
    """The decoded against the true total energy, with a panel for each flow."""
    figure, panels = plt.subplots(1, len(flows), figsize=(style.WIDTH, 3.1))
    for axes, results, reading in zip(panels, flows, readings, strict=True):
        truth = results.test["energy"].to_numpy()
        for group in results.groups:
            rows = results.rows(group)
            axes.plot(truth[rows], reading[rows], ls="", ms=2, alpha=0.6, mew=0, label=group, **GROUP_MARKS[group])
        axes.axline((truth.mean(),) * 2, slope=1, color=style.INK, lw=0.8)
        axes.set(title=results.case.title, xlabel="True internal energy")
    panels[0].set_ylabel("Decoded by the probe")
    fullest = max(panels, key=lambda axes: len(axes.lines))
    figure.legend(*fullest.get_legend_handles_labels(), loc="outside lower center", ncols=3, markerscale=2.5)
    return figure


def curves(flows: Sequence[Results], readings: Sequence[Mapping[str, Array]]) -> Figure:
    """The total energy along the first test run of each group of unseen parameters."""
    figure, grid = plt.subplots(2, len(flows), figsize=(style.WIDTH, 4.4))
    lines: dict[str, dict[str, Any]] = {
        "truth": {"lw": 3, "alpha": 0.35},
        "probe": {},
        "random_weights": {"lw": 1},
        "formula": {"color": style.GREEN, "ls": "--", "label": "The probe's formula"},
    }
    for column, results, found in zip(grid.T, flows, readings, strict=True):
        for axes, group in zip(column, (results.groups * 2)[-2:], strict=True):
            runs = results.test["run"][results.rows(group)].unique()
            rows = (results.test["run"] == runs[-(len(results.groups) == 1 and axes is column[1])]).to_numpy()
            for method, reading in {"truth": results.test["energy"].to_numpy(), **found}.items():
                marks = {"color": style.COLOURS.get(method), "label": style.LABELS.get(method)} | lines[method]
                axes.plot(results.test["time"][rows], reading[rows], **marks)
            axes.set(title=f"{results.case.title},\n{group}", xlabel="Time")
    figure.supylabel("Total internal energy", fontsize=9)
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def maps(flows: Sequence[Results]) -> Figure:
    """The energy density that each kind of probe reads in one test frame, beside the truth."""
    figure, grid = plt.subplots(len(flows), 5, figsize=(style.WIDTH, 5.8), height_ratios=[1.6, 1, 1])
    for row, results in zip(grid, flows, strict=True):
        case = results.case
        [pressure] = case.reader("test").require(["pressure"])
        fields = {"Truth": 1.5 * activity(case, Subject())["example"]["frame"][pressure]}
        for name in (MAIN, "FNO"):
            found = activity(case, Subject(name))
            features = found["example"]["features"]
            fields[f"{name},\nfitted to totals"] = results.total_probe(Subject(name)).predict(features) / results.volume
            fields[f"{name},\nfitted to cells"] = cell_probe(found["cells"]).predict(features)
        truth = cut(fields["Truth"], len(case.grid))
        for axes, (title, field) in zip(row, fields.items(), strict=True):
            extent = (0, truth.shape[1], 0, truth.shape[0])
            image = picture(axes, cut(field, len(case.grid)), vmin=truth.min(), vmax=truth.max(), extent=extent)
            axes.set_title(title if axes in grid[0] else "")
        row[0].set_ylabel(case.title.replace(" analogue", "\nanalogue"))
        figure.colorbar(image, ax=row, label="Energy density", shrink=0.8, extend="both")
    return figure


def contests(found: Mapping[str, Mapping[str, Mapping[str, Scores]]]) -> Figure:
    """Each method's RMS error over a constant's, by flow and target."""
    figure, panels = plt.subplots(1, len(found), figsize=(style.WIDTH, 3.6), sharey=True, sharex=True)
    methods = ("probe", "random_weights", "raw_input", "persistence")
    for axes, (title, targets) in zip(panels, found.items(), strict=True):
        axes.axvline(1, color=style.COLOURS["constant"], lw=1)
        for place, scores in enumerate(targets.values()):
            axes.axhspan(place - 0.5, place + 0.5, color=style.GREY, alpha=0.1 * (place % 2), lw=0)
            for shift, method in zip(np.linspace(-0.3, 0.3, 4), methods, strict=True):
                ratio = estimate(scores[method].samples["rmse"] / scores["constant"].samples["rmse"])
                label = None if place else style.LABELS[method]
                look = {"color": style.COLOURS[method], "marker": style.MARKERS[method], "label": label}
                _cross(axes, ratio, Estimate.exact(place + shift), **look)
        axes.set(title=title, xscale="log", xlabel="Error / a constant's error")
        axes.xaxis.set_major_formatter("{x:g}")
    lowest = min(line.get_xdata()[0] for axes in panels for line in axes.lines if line.get_linestyle() == "None")
    panels[0].set(ylim=(len(TARGETS) - 0.5, -0.5), xlim=(lowest / 2, None))
    panels[0].set_yticks(range(len(TARGETS)), TARGETS.values())
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def across_architectures(points: Mapping[str, Mapping[str, tuple[Estimate, Estimate]]]) -> Figure:
    """The probe's ρ against the forecast error, for each flow's four backbones."""
    figure, panels = plt.subplots(1, len(points), figsize=(style.WIDTH, 2.9))
    for axes, (title, models) in zip(panels, points.items(), strict=True):
        for name, (error, rho) in models.items():
            _cross(axes, error, rho, label=name, **ARCHITECTURE_MARKS[name])
        axes.set(title=title, xlabel="Forecast error ε (VRMSE)")
        axes.locator_params(nbins=4)
    panels[0].set_ylabel("The probe's ρ")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def along_training(errors: Mapping[int, Estimate], scores: Mapping[str, Sequence[Estimate]]) -> Figure:
    """The probe's ρ on each target against the forecast error, as one backbone is pretrained."""
    figure, panels = plt.subplots(1, len(scores), figsize=(style.WIDTH, 2.6), sharey=True)
    for axes, (target, found) in zip(panels, scores.items(), strict=True):
        axes.plot([e.value for e in errors.values()], [rho.value for rho in found], lw=0.8, color=style.GREY)
        for (step, error), rho, colour in zip(
            errors.items(), found, plt.get_cmap("Blues")(np.linspace(0.35, 1, len(found))), strict=True
        ):
            _cross(axes, Estimate.exact(error.value), rho, color=colour, marker="o", label=f"{step:,} steps")
        axes.set(title=TARGETS[target], xlabel="ε (VRMSE)")
        axes.invert_xaxis()
    panels[0].set_ylabel("The probe's ρ")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    return figure
