"""Figures of what the fluid probes predict. Each has a panel for every case."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from phyip import style
from phyip.estimate import Estimate
from phyip.fluids.experiments.forecasts import cut
from phyip.fluids.experiments.scores import groups, windows_of
from phyip.fluids.figures.flows import ARCHITECTURE_MARKS, picture
from phyip.fluids.system.cases import GROUPS, Case
from phyip.fluids.system.labels import true_totals
from phyip.fluids.system.quantities import TARGETS
from phyip.runs.results import Results

GROUP_MARKS: dict[str, dict[str, Any]] = {
    group: {"color": colour, "marker": marker}
    for group, colour, marker in zip(GROUPS, (style.GREY, style.BLUE, style.WINE), "o^s", strict=True)
}


def _cross(axes: Axes, x: Estimate, y: Estimate, **marks: Any) -> None:
    axes.plot([x.low, x.high], [y.value] * 2, [x.value] * 2, [y.low, y.high], color=marks["color"], lw=0.8)
    axes.plot(x.value, y.value, ls="", **marks)


def scatter(results: Results, cases: Mapping[str, Case]) -> Figure:
    """One probe's prediction against the true total energy."""
    figure, panels = plt.subplots(1, len(cases), figsize=(style.WIDTH, 3.1))
    for axes, (flow, case) in zip(panels, cases.items(), strict=True):
        truth, prediction = true_totals(case, "test")["energy"].to_numpy(), results.one("prediction", case=flow)
        for group in groups(case):
            rows = windows_of(case, group)
            axes.plot(truth[rows], prediction[rows], ls="", ms=2, alpha=0.6, mew=0, label=group, **GROUP_MARKS[group])
        axes.axline((truth.mean(),) * 2, slope=1, color=style.INK, lw=0.8)
        axes.set(title=case.title, xlabel="True internal energy")
    panels[0].set_ylabel("Decoded by the probe")
    fullest = max(panels, key=lambda axes: len(axes.lines))
    figure.legend(*fullest.get_legend_handles_labels(), loc="outside lower center", ncols=3, markerscale=2.5)
    return figure


def curves(methods: Results, formulas: Results, cases: Mapping[str, Case]) -> Figure:
    """The total energy along the first test run of each group of unseen parameters. Of several draws, the first."""
    figure, grid = plt.subplots(2, len(cases), figsize=(style.WIDTH, 4.4))
    lines: dict[str, dict[str, Any]] = {
        "truth": {"lw": 3, "alpha": 0.35},
        "random_weights": {"lw": 1},
        "formula": {"color": style.GREEN, "ls": "--", "label": "The probe's formula"},
    }
    for column, (flow, case) in zip(grid.T, cases.items(), strict=True):
        test, present = true_totals(case, "test"), groups(case)
        totals = {"truth": test["energy"].to_numpy()}
        totals |= {
            name: methods.values("prediction", case=flow, method=name)[0] for name in ("probe", "random_weights")
        }
        if formulas:
            totals["formula"] = formulas.values("prediction", case=flow, source="probe", level="box")[0]
        for axes, group in zip(column, (present * 2)[-2:], strict=True):
            runs = test["run"][windows_of(case, group)].unique()
            rows = (test["run"] == runs[-(len(present) == 1 and axes is column[1])]).to_numpy()
            for name, total in totals.items():
                marks = {"color": style.COLOURS.get(name), "label": style.LABELS.get(name)} | lines.get(name, {})
                axes.plot(test["time"][rows], total[rows], **marks)
            axes.set(title=f"{case.title},\n{group}", xlabel="Time")
    figure.supylabel("Total internal energy", fontsize=9)
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def maps(results: Results, cases: Mapping[str, Case]) -> Figure:
    """The energy density that each kind of probe predicts in one test frame, beside the truth."""
    columns = 1 + len(results.groups("network", "fit"))
    figure, grid = plt.subplots(len(cases), columns, figsize=(style.WIDTH, 5.8), height_ratios=[1.6, 1, 1])
    for row, (flow, case) in zip(grid, cases.items(), strict=True):
        fields = {"Truth": results.values("truth", case=flow)[0]}
        fields |= {f"{each['network']},\nfitted to {each['fit']}": each["map"] for each in results.where(case=flow)}
        truth = cut(fields["Truth"], len(case.grid))
        for axes, (title, field) in zip(row, fields.items(), strict=True):
            extent = (0, truth.shape[1], 0, truth.shape[0])
            image = picture(axes, cut(field, len(case.grid)), vmin=truth.min(), vmax=truth.max(), extent=extent)
            axes.set_title(title if axes in grid[0] else "")
        row[0].set_ylabel(case.title.replace(" analogue", "\nanalogue"))
        figure.colorbar(image, ax=row, label="Energy density", shrink=0.8, extend="both")
    return figure


def against_controls(results: Results, cases: Mapping[str, Case]) -> Figure:
    """Each method's RMS error over a constant's, by flow and target."""
    figure, panels = plt.subplots(1, len(cases), figsize=(style.WIDTH, 3.6), sharey=True, sharex=True)
    methods, targets = [name for name in results.levels("method") if name != "constant"], results.levels("target")
    for axes, (flow, case) in zip(panels, cases.items(), strict=True):
        axes.axvline(1, color=style.COLOURS["constant"], lw=1)
        for place, target in enumerate(targets):
            rows = results.where(case=flow, target=target)
            axes.axhspan(place - 0.5, place + 0.5, color=style.GREY, alpha=0.1 * (place % 2), lw=0)
            for shift, name in zip(np.linspace(-0.3, 0.3, len(methods)), methods, strict=True):
                ratio = rows.mean("rmse", method=name) / rows.mean("rmse", method="constant")
                look = {"color": style.COLOURS.get(name, style.INK), "marker": style.MARKERS.get(name, "o")}
                label = None if place else style.LABELS.get(name, name)
                _cross(axes, ratio, Estimate.exact(place + shift), label=label, **look)
        axes.set(title=case.title, xscale="log", xlabel="Error / a constant's error")
        axes.xaxis.set_major_formatter("{x:g}")
    lowest = min(line.get_xdata()[0] for axes in panels for line in axes.lines if line.get_linestyle() == "None")
    panels[0].set(ylim=(len(targets) - 0.5, -0.5), xlim=(lowest / 2, None))
    panels[0].set_yticks(range(len(targets)), [TARGETS[target] for target in targets])
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def across_architectures(results: Results, cases: Mapping[str, Case]) -> Figure:
    """The probe's ρ against the forecast error, for each flow's backbones."""
    figure, panels = plt.subplots(1, len(cases), figsize=(style.WIDTH, 2.9))
    for axes, (flow, case) in zip(panels, cases.items(), strict=True):
        for name, rows in results.where(case=flow).groups("network").items():
            look = ARCHITECTURE_MARKS.get(name, {"color": style.INK, "marker": "x"})
            for place, row in enumerate(rows):
                _cross(axes, row["error"], row["pearson"], label=None if place else name, **look)
        axes.set(title=case.title, xlabel="Forecast error ε (VRMSE)")
        axes.locator_params(nbins=4)
    panels[0].set_ylabel("The probe's ρ")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def along_training(results: Results) -> Figure:
    """The probe's ρ on each target against the forecast error. Each network is labelled by its steps of pretraining."""
    steps, targets = results.levels("network"), results.levels("target")
    errors = [results.one("error", network=step).value for step in steps]
    colours = plt.get_cmap("Blues")(np.linspace(0.35, 1, len(steps)))
    figure, [panels] = plt.subplots(1, len(targets), figsize=(style.WIDTH, 2.6), sharey=True, squeeze=False)
    for axes, target in zip(panels, targets, strict=True):
        found = results.values("pearson", target=target)
        axes.plot(errors, [rho.value for rho in found], lw=0.8, color=style.GREY)
        for step, error, rho, colour in zip(steps, errors, found, colours, strict=True):
            _cross(axes, Estimate.exact(error), rho, color=colour, marker="o", label=f"{step:,} steps")
        axes.set(title=TARGETS[target], xlabel="ε (VRMSE)")
        axes.invert_xaxis()
    panels[0].set_ylabel("The probe's ρ")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    return figure
