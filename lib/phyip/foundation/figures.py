"""The figures and tables of the chapter on pretrained models."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from phyip import style
from phyip.audited.row import Row
from phyip.estimate import Estimate
from phyip.examining import Examination
from phyip.foundation.claims import NEGATIVE_CONTROL
from phyip.foundation.models import SOURCES
from phyip.foundation.motions import AHEAD, PERIODS, STEPS, SYSTEMS, TESTS, draw
from phyip.probing.questions import QUESTIONS
from phyip.runs import plots
from phyip.runs.results import Results

ERROR = "error, 1 − R²"
SHOWN = {"oscillator": "damping rate", "pendulum": "energy", "orbit": "eccentricity"}  # for each motion's panel
FORECASTERS: dict[str, dict[str, Any]] = {
    "true motion": {"color": style.INK, "lw": 1},
    "copying": {"color": style.OLIVE, "ls": ":"},
    "Chronos": {"color": style.GREEN, "ls": "--"},
}


def _errors(r2: Iterable[Estimate]) -> list[Estimate]:
    """1 − R², kept above 0 for a logarithmic axis."""
    values, highs, lows = np.maximum(1 - plots.ends(r2), 1e-6)
    return [Estimate(*ends) for ends in zip(values, lows, highs, strict=True)]


def forecasts(exams: Results) -> Figure:
    """The first series of each motion, and what each forecaster says will follow."""
    examples = exams.where(check="forecast").groups("motion")
    figure, panels = plt.subplots(1, len(examples), figsize=(style.WIDTH, 2.6))
    for axes, (motion, rows) in zip(panels, examples.items(), strict=True):
        axes.plot(np.arange(-STEPS, 0) + 1, rows.values("past")[0], color=style.GREY, label="the past")
        for row in rows:
            name = row["forecaster"]
            axes.plot(np.arange(AHEAD) + 1, row["future"], label=name, **FORECASTERS[name])
        axes.set(xlim=(-96, AHEAD), xlabel="step", title=plots.heading(motion))
    panels[0].set_ylabel("angle (rad), or position")
    return plots.legend(figure, above=True)


def forecast_table(exams: Results) -> pd.DataFrame:
    """A line for each motion and forecaster, with each check's answer."""
    lines = []
    for motion in exams.levels("motion"):
        for name, rows in exams.where(motion=motion).groups("forecaster").items():
            forecast, mirror, law = rows
            lines.append(
                {
                    "Motion": motion,
                    "Forecaster": name,
                    "Predicts (error)": f"{forecast['answer']}: {forecast['value']:.0%}",
                    "Symmetric (asymmetry)": f"{mirror['answer']}: {mirror['value'].value:.0%}",
                    "Follows": law["law"] or {"no": "neither"}.get(law["answer"], "unclear"),
                }
            )
    return pd.DataFrame(lines)


def calendar(scan: Results) -> Figure:
    """Chronos's error against the pendulum's period."""
    figure, axes = plt.subplots(figsize=(style.WIDTH, 2.6))
    axes.axvspan(*PERIODS["train"], color=style.GREY, alpha=0.15, lw=0)
    plots.band(axes, scan.levels("period"), scan.values("error"), color=style.GREEN, marker="o", ms=3)
    axes.set(xlabel="period (steps)", ylabel="forecast error", ylim=(0, None), xticks=range(12, 73, 12))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return figure


def motions(seed: int) -> Figure:
    """Of each motion, the two series with the least and the most of its quantity, among twenty."""
    figure, panels = plt.subplots(1, 3, figsize=(style.WIDTH, 2.5))
    for axes, system in zip(panels, SYSTEMS, strict=True):
        series = draw(system, "train", 20, seed)
        values = series.quantities[SHOWN[system]]
        decimals = 3 if system == "oscillator" else 2
        for at, dashes, colour in ((values.argmin(), "-", style.INK), (values.argmax(), "--", style.SKY)):
            past = series.past[at]
            label = f"{SHOWN[system]} {values[at]:.{decimals}f}"
            axes.plot((past - past.mean()) / past.std(), dashes, color=colour, label=label)
        axes.set(title=system.capitalize(), xlabel="step", ylim=(-3, 4.6), yticks=[-2, 0, 2])
        axes.legend(loc="upper right")
    panels[0].set_ylabel("series, standardised")
    return figure


def _verdict_rows(audits: Results) -> list[dict[str, Any]]:
    return [row for split in TESTS for row in audits.where(split=split) if "verdict" in row]


def _names(row: Mapping[str, Any]) -> dict[str, str]:
    return {"Periods": row["split"].removesuffix(" periods"), "Quantity": row["quantity"]}


def _answers(answers: Mapping[str, str]) -> dict[str, str]:
    return {plots.heading(question): answers[question].replace("not asked", "") for question in QUESTIONS}


def score_table(audits: Results) -> pd.DataFrame:
    """The R² of the probe and of its two main controls."""
    lines = []
    for row in _verdict_rows(audits):
        scores = {"Probe": row["probe"], "Random weights": row["random_weights"], "Raw input": row["raw_input"].value}
        lines.append(_names(row) | scores)
    return pd.DataFrame(lines)


def ladder_table(audits: Results) -> pd.DataFrame:
    """The answers and the verdict. A question that was not asked is blank."""
    return pd.DataFrame(_names(row) | _answers(row) | {"Verdict": row["verdict"]} for row in _verdict_rows(audits))


def _name_blocks(axes: Axes, layers: Sequence[str]) -> None:
    """Name the blocks E0, E1, ... and D0, D1, ..., with a line between the encoder and the decoder."""
    axes.set_xticks(range(len(layers)), [layer[0].upper() + layer.rpartition(".")[2] for layer in layers])
    axes.axvline(sum(layer.startswith("encoder") for layer in layers) - 0.5, color=style.GREY, lw=0.8)


def depth(audits: Results) -> Figure:
    """For each split and quantity, the probe's error on each block, and that of random weights on their best."""
    quantities = [name for name in audits.levels("quantity") if name != NEGATIVE_CONTROL]
    figure, panels = plt.subplots(len(TESTS), len(quantities), figsize=(style.WIDTH, 4.3), sharex=True, sharey="row")
    for line, split in zip(panels, TESTS, strict=True):
        for axes, quantity in zip(line, quantities, strict=True):
            _error_by_block(axes, audits.where(split=split, quantity=quantity))
        plots.log_axis(line[0])
        line[0].set_ylabel(f"{ERROR}\n{split}")
    for axes, quantity in zip(panels[0], quantities, strict=True):
        axes.set_title(plots.heading(quantity))
    figure.supxlabel("block of the encoder (E) or the decoder (D)", fontsize=9)
    return plots.legend(figure, 3, above=True)


def _error_by_block(axes: Axes, audit: Results) -> None:
    layers = audit.levels("layer")
    errors = _errors(audit.values("r2"))
    plots.dots(axes, range(len(layers)), errors, ls="-", **plots.look("probe"))
    control = 1 - audit.one("random_weights").value
    axes.axhline(control, color=style.COLOURS["random_weights"], ls="--", label="Random weights, at their chosen block")
    chosen = layers.index(audit.one("chosen"))
    axes.plot(chosen, errors[chosen].value, "o", ms=10, mfc="none", color=style.INK, label="The chosen block")
    _name_blocks(axes, layers)
    axes.tick_params(axis="x", labelsize=7)


def sizes(rows: Mapping[str, Row]) -> Figure:
    """For each split, the error against the number of weights, and beneath it against depth for each size."""
    figure, panels = plt.subplots(2, len(TESTS), figsize=(style.WIDTH, 5))
    for (above, below), split in zip(panels.T, TESTS, strict=True):
        _error_by_size(above, rows, split)
        _error_by_depth(below, rows, split)
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    figure.legend(*panels[1, 0].get_legend_handles_labels(), loc="outside lower center", ncols=len(rows))
    return figure


def _error_by_size(axes: Axes, rows: Mapping[str, Row], split: str) -> None:
    millions = np.array([row.weights for row in rows.values()]) / 1e6
    for method, shift in {"probe": 0.98, "random_weights": 1.02}.items():
        errors = _errors(row.outcomes[split].r2(method) for row in rows.values())
        plots.dots(axes, shift * millions, errors, ls="-", **plots.look(method))
    axes.set(xscale="log", title=plots.heading(split), xlabel="size, and millions of weights", ylabel=ERROR)
    axes.set_xticks(millions, [f"{size}\n{count:.0f}" for size, count in zip(rows, millions, strict=True)])
    axes.set_xticks([], minor=True)
    plots.log_axis(axes)


def _error_by_depth(axes: Axes, rows: Mapping[str, Row], split: str) -> None:
    shades = plt.get_cmap("Blues")(np.linspace(0.4, 1, len(rows)))
    for (size, row), shade, marker in zip(rows.items(), shades, "osDv", strict=False):
        errors = [1 - r2.value for r2 in row.outcomes[split].by_layer().values()]
        depths = (np.arange(len(errors)) + 0.5) / len(errors)
        axes.plot(depths, errors, marker=marker, ms=3, color=shade, label=size)
    axes.axvline(0.5, color=style.GREY, lw=0.8)
    axes.set(ylabel=ERROR, xlabel="depth", xlim=(0, 1))
    axes.set_xticks([0.25, 0.75], ["encoder", "decoder"])
    axes.tick_params(axis="x", length=0)
    plots.log_axis(axes)


def tuning(results: Results) -> Figure:
    """CKA by block for each learning rate, and the three probes' ρ for each quantity."""
    quantities = results.levels("quantity")
    figure, (first, *others) = plt.subplots(1, 1 + len(quantities), figsize=(style.WIDTH, 3))
    looks = [{"color": style.WINE, "marker": "v"}, {"color": style.RED, "marker": "s"}]
    rates = dict(zip(results.levels("rate"), looks, strict=False))
    _cka_by_block(first, results, rates)
    for axes, quantity in zip(others, quantities, strict=True):
        _correlation_by_probe(axes, results.where(quantity=quantity), rates)
        axes.set_title(plots.heading(quantity))
    return plots.legend(figure, len(rates), above=True)


def _cka_by_block(axes: Axes, results: Results, rates: Mapping[float, dict[str, Any]]) -> None:
    layers = results.levels("layer")
    for rate, look in rates.items():
        draws = np.array([results.values("cka", rate=rate, layer=layer) for layer in layers])
        axes.plot(draws, ls="none", ms=3, alpha=0.5, **look)
        axes.plot(draws.mean(1), label=f"learning rate {rate:g}", **look)
    _name_blocks(axes, layers)
    axes.set(ylabel="CKA with the original", xlabel="block", ylim=(-0.05, 1.05))


def _correlation_by_probe(axes: Axes, results: Results, rates: Mapping[float, dict[str, Any]]) -> None:
    probes = {"before": "before", "old": "after, old\nprobe", "fresh": "after, fresh\nprobe"}
    for (rate, look), shift in zip(rates.items(), (-0.12, 0.12), strict=False):
        for place, probe in enumerate(probes):
            draws = [each.value for each in results.values("pearson", rate=rate, probe=probe)]
            axes.plot([place + shift] * len(draws), draws, ls="none", alpha=0.8, **look)
    axes.set_xticks(range(len(probes)), probes.values(), fontsize=7.5)
    axes.axhline(0, color=style.GREY, lw=0.8)
    axes.set(ylabel="ρ", xlim=(-0.5, 2.5), ylim=(-1.05, 1.05))


def head_table(results: Results) -> pd.DataFrame:
    """The two ways to use the narrow labels, by their R² for the damping rate on each split."""
    rates = results.levels("rate")
    ways = {"Frozen probe": results.where(method="probe", rate=rates[0])}
    ways |= {f"Full fine-tune, rate {rate:g}": results.where(method="full", rate=rate) for rate in rates}
    lines = []
    for name, rows in ways.items():
        scores = {f"R², {split}": rows.mean("r2", split=split) for split in TESTS}
        lines.append({"From the same labels": name} | scores)
    return pd.DataFrame(lines)


def audited_table(rows: Iterable[Row]) -> pd.DataFrame:
    """A line for each row that holds an audit: its ladder on its first split, and its verdict on each."""
    lines = []
    for row in rows:
        if not row.outcomes:
            continue
        outcomes = list(row.outcomes.values())
        names = {"Model (system, quantity)": f"{row.model} ({row.system}, {row.quantity})"}
        verdicts = {"Verdicts": ", ".join(outcome.verdict for outcome in outcomes)}
        lines.append(names | _answers(outcomes[0].answers) | verdicts)
    return pd.DataFrame(lines)


def examined_table(rows: Iterable[Row]) -> pd.DataFrame:
    """A line for each row that holds an examination, with a column for each check."""
    exams = {f"{row.model} ({row.system})": row.examination for row in rows if row.examination}
    return Examination.compare(exams).rename(columns=plots.heading).reset_index(names="Model (system)")


def origins(rows: Iterable[Row]) -> pd.DataFrame:
    """When, on what and by which command each row was made."""
    names = ("command", "date", "machine", "processor time")
    return pd.DataFrame({name.capitalize(): row.made[name] for name in names} for row in rows)


def credits() -> pd.DataFrame:
    """Each model's makers, licence and pinned revision."""
    lines = [
        (each.repository, each.makers, each.licence, each.revision[:8], each.megabytes) for each in SOURCES.values()
    ]
    return pd.DataFrame(lines, columns=["Model", "Makers", "Licence", "Revision", "Download, MB"])
