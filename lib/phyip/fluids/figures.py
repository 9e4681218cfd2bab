"""The still figures of the fluid chapters. Most have a panel for each flow."""

from collections.abc import Mapping

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from phyip import style
from phyip.fluids.cases import SEEN, Case
from phyip.fluids.claims import MAIN
from phyip.fluids.labels import UNSEEN, groups, runs_of, true_totals, windows_of
from phyip.fluids.worlds import PowerLaw, World
from phyip.runs import plots
from phyip.runs.results import Results

# For each method of the opening figure: its label, and the method whose colour it has.
SCORES = {
    MAIN: ("Probe: pretrained model", "probe"),
    "random_weights": ("Probe: random weights", "random_weights"),
    "raw_input": ("Probe: raw input", "raw_input"),
    "blind": ("Probe: blind model", "constant"),
    "full": ("Fine-tuned: pretrained model", "full"),
    "blind_full": ("Fine-tuned: blind model", "constant"),
}
COLOURS = (style.BLUE, style.GREEN, style.RED, style.INDIGO)


def solver_checks(sod: Results, sedov: Results, waves: Results) -> Figure:
    """Sod's tube, Sedov's radius and the order of convergence."""
    figure, (tube, blast, wave) = plt.subplots(1, 3, figsize=(style.WIDTH, 2.6))
    for axes, found, across, size in ((tube, sod.rows[0], "x", 2), (blast, sedov.table, "time", 4.5)):
        axes.plot(found[across], found["exact"], color=style.INK, lw=1, label="Exact")
        axes.plot(found[across], found["computed"], "o", ms=size, label="Solver")
    tube.set(title="A shock in a pipe", xlabel="Position", ylabel="Density")
    tube.legend()
    blast.set(title="A point explosion", xlabel="Time", ylabel="Radius of the shock")
    cells = np.array(waves.values("cells"))
    error = np.array(waves.values("error"))
    wave.loglog(cells, error[-1] * (cells[-1] / cells) ** 2.0, color=style.INK, lw=1, label="1 / cells²")
    wave.loglog(cells, error, "o")
    wave.set(title="A sound wave", xlabel="Cells along a side", ylabel="Error / amplitude")
    wave.set_xticks(cells, cells)
    wave.set_xticks([], minor=True)
    wave.legend()
    return figure


def forecast_errors(errors: Results, cases: Mapping[str, Case]) -> Figure:
    """Each model's error one frame ahead, on the test runs with familiar and with unfamiliar parameters."""
    figure, panels = plt.subplots(1, len(cases), figsize=(style.WIDTH, 2.3), sharex=True, sharey=True)
    names = errors.levels("network")
    looks = {SEEN: ("Familiar runs", style.GREY, "o", -0.13), UNSEEN: ("Unfamiliar runs", style.BLUE, "s", 0.13)}
    for axes, (flow, case) in zip(panels, cases.items(), strict=True):
        for group, rows in errors.where(case=flow).groups("group").items():
            label, colour, marker, shift = looks[group]
            places = np.arange(len(names)) + shift
            plots.dots(axes, places, rows.values("error"), sideways=True, color=colour, marker=marker, label=label)
        axes.set(title=case.title, xlabel="Forecast error ε")
    panels[0].set_xlim(left=0)
    panels[0].set_yticks(range(len(names)), [name.replace("persistence", "Repeat the last frame") for name in names])
    panels[0].invert_yaxis()
    return plots.legend(figure)


def scores(methods: Results, cases: Mapping[str, Case]) -> Figure:
    """A bar for the correlation of each of `SCORES` with the true energy."""
    figure, panels = plt.subplots(1, len(cases), figsize=(style.WIDTH, 3.1), sharex=True, sharey=True)
    places = [0, 1, 2, 3, 4.5, 5.5]
    colours = [style.COLOURS[like] for _, like in SCORES.values()]
    for axes, (flow, case) in zip(panels, cases.items(), strict=True):
        values, lows, highs = plots.ends(methods.mean("pearson", case=flow, method=method) for method in SCORES)
        axes.barh(places, values, color=colours)
        axes.hlines(places, lows, highs, color=style.INK, lw=1)
        for place, value in zip(places, values, strict=True):
            axes.text(1.04, place, f"{value:z.2f}", va="center", fontsize=10)
        axes.set(title=case.title, xlim=(0, 1.3), xticks=[0, 0.5, 1])
        axes.spines["bottom"].set_bounds(0, 1)
    panels[0].set_yticks(places, [label for label, _ in SCORES.values()], fontsize=10)
    panels[0].invert_yaxis()
    panels[1].set_xlabel("Correlation with the true energy", fontsize=10)
    return figure


def scatter(results: Results, cases: Mapping[str, Case]) -> Figure:
    """One probe's prediction against the true total energy, on the runs that are scored."""
    figure, panels = plt.subplots(1, len(cases), figsize=(style.WIDTH, 2.7))
    for axes, (flow, case) in zip(panels, cases.items(), strict=True):
        scored = windows_of(case, UNSEEN)
        truth = true_totals(case, "test")["energy"].to_numpy()[scored]
        prediction = results.one("prediction", case=flow)[scored]
        axes.plot(truth, prediction, "o", ms=3, alpha=0.5, mew=0, color=style.COLOURS["probe"])
        axes.axline((truth.mean(), truth.mean()), slope=1, color=style.INK, lw=0.8)
        axes.set(title=case.title, xlabel="True internal energy")
    panels[0].set_ylabel("The probe's estimate")
    return figure


def curves(methods: Results, formulas: Results, cases: Mapping[str, Case]) -> Figure:
    """The total energy along the first test run of the last group of parameters. Of several searches, the first."""
    figure, panels = plt.subplots(1, len(cases), figsize=(style.WIDTH, 2.8))
    for axes, (flow, case) in zip(panels, cases.items(), strict=True):
        test = true_totals(case, "test").assign(probe=methods.one("prediction", case=flow, method="probe"))
        if formulas:
            test["formula"] = formulas.one("prediction", case=flow, source="probe", level="box", draw=0)
        run = test[test["run"] == runs_of(case, "test", groups(case)[-1])[0]]
        axes.plot(run["time"], run["energy"], color=style.INK, lw=4, alpha=0.3, label="Truth")
        axes.plot(run["time"], run["probe"], color=style.COLOURS["probe"], label="Probe")
        if formulas:
            axes.plot(run["time"], run["formula"], "--", color=style.GREEN, label="The probe's formula")
        axes.set(title=case.title, xlabel="Time")
    panels[0].set_ylabel("Total internal energy")
    return plots.legend(figure)


def error_against_score(trained: Results, untrained: Results, cases: Mapping[str, Case]) -> Figure:
    """The probe's correlation against the forecast error, with a mark for each model, before and after pretraining."""
    figure, panels = plt.subplots(1, 2, figsize=(style.WIDTH, 3), sharey=True)
    for axes, (title, models) in zip(panels, {"Pretrained": trained, "Untrained": untrained}.items(), strict=True):
        for (flow, case), colour, marker in zip(cases.items(), COLOURS, "os^", strict=False):
            errors = [error.value for error in models.values("error", case=flow)]
            plots.dots(axes, errors, models.values("pearson", case=flow), color=colour, marker=marker, label=case.title)
        axes.set(title=title, xlabel="Forecast error ε")
    panels[0].set_ylabel("The probe's correlation")
    return plots.legend(figure)


def cooling_curves(fits: Results) -> Figure:
    """Each gas's true cooling curve, and the curves that its models' forecasts imply."""
    figure, panels = plt.subplots(1, 3, figsize=(style.WIDTH, 2.8), sharex=True)
    temperature = np.geomspace(0.33, 3, 200)
    kinds = fits.assign(peaked=lambda row: "peak" in row["true"]).groups("peaked", "frames")
    for axes, ((peaked, frames), models) in zip(panels, kinds.items(), strict=True):
        law = World if peaked else PowerLaw
        for rows, colour in zip(models.groups("gas").values(), COLOURS, strict=False):
            axes.plot(temperature, law(**rows.values("true")[0]).curve(temperature), color=colour, lw=6, alpha=0.25)
            for fitted in rows.values("fitted"):
                constants = {name: each.value for name, each in fitted.items()}
                axes.plot(temperature, law(**constants).curve(temperature), color=colour, lw=0.9)
        seen = "1 frame" if frames == 1 else f"{frames} frames"
        axes.set(title=f"{'Peaked' if peaked else 'Power'} laws, {seen} seen", xlabel="Temperature")
        plots.log_axis(axes, "x")
    panels[0].set_ylabel("How fast the gas cools, Λ")
    panels[0].plot([], [], color=style.INK, lw=6, alpha=0.25, label="A gas's true law")
    panels[0].plot([], [], color=style.INK, lw=0.9, label="Recovered from one network's forecasts")
    return plots.legend(figure)
