"""The figures and tables of the chapter on pretrained models."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from phyip import style
from phyip.arrays import Array
from phyip.audited.row import Row
from phyip.estimate import Estimate
from phyip.foundation.claims import NEGATIVE_CONTROL
from phyip.foundation.models import SOURCES
from phyip.foundation.system import AHEAD, PERIODS, STEPS, SYSTEMS, TESTS, draw
from phyip.probing import QUESTIONS
from phyip.runs.results import Results

ERROR = "error, 1 − R²"
RUNGS = {question: question.replace("_", " ").capitalize() for question in QUESTIONS}
ENDS = {"oscillator": "damping rate", "pendulum": "energy", "orbit": "eccentricity"}


def _ends(estimates: Iterable[Estimate]) -> Array:
    """Values, lows and highs, as three rows."""
    return np.array([[each.value, each.low, each.high] for each in estimates]).T


def _errors(axes: Axes, x: Sequence[float], r2: Iterable[Estimate], **look: Any) -> None:
    value, high, low = np.maximum(1 - _ends(r2), 1e-6)
    axes.errorbar(x, value, np.abs([value - low, high - value]), elinewidth=0.8, **look)
    axes.set_yscale("log")
    axes.yaxis.set_minor_formatter(NullFormatter())


def _look(method: str) -> dict[str, str]:
    return {"color": style.COLOURS[method], "marker": style.MARKERS[method], "label": style.LABELS[method]}


def calendar(scan: Results, shown: Sequence[int]) -> Figure:
    """The first pendulum of two periods with its forecast, above the forecast's error at every period."""
    figure, panels = plt.subplot_mosaic([["0", "1"], ["all", "all"]], figsize=(style.WIDTH, 4.4))
    for axes, period in zip((panels["0"], panels["1"]), shown, strict=True):
        axes.plot(np.arange(-STEPS, AHEAD) + 1, scan.one("truth", period=period), color=style.INK, lw=1, label="Truth")
        axes.plot(np.arange(AHEAD) + 1, scan.one("forecast", period=period), "--", color=style.GREEN, label="Forecast")
        axes.axvline(0, color=style.GREY, lw=0.8)
        axes.set(xlim=(-64, AHEAD), xlabel="step", ylabel="angle (rad)", title=f"A period of {period} steps")
    figure.legend(*panels["0"].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    axes, (value, low, high) = panels["all"], _ends(scan.values("error"))
    axes.axvspan(*PERIODS["train"], color=style.GREY, alpha=0.15, lw=0)
    axes.axhline(1, color=style.GREY, lw=0.8, ls=":")
    axes.fill_between(scan.levels("period"), low, high, color=style.GREEN, alpha=0.25, lw=0)
    axes.plot(scan.levels("period"), value, "o-", color=style.GREEN, ms=3)
    axes.set(xlabel="period (steps)", ylabel="forecast error / spread", ylim=(0, None), xticks=range(12, 73, 12))
    return figure


def motions(seed: int) -> Figure:
    """Of each motion, the two series with the least and the most of its quantity, among twenty."""
    figure, panels = plt.subplots(1, 3, figsize=(style.WIDTH, 2.5))
    for axes, system in zip(panels, SYSTEMS, strict=True):
        series = draw(system, "train", 20, seed)
        values = series.quantities[ENDS[system]]
        for at, dashes, colour in ((values.argmin(), "-", style.INK), (values.argmax(), "--", style.SKY)):
            past = series.past[at]
            label = f"{ENDS[system]} {values[at]:.{3 if system == 'oscillator' else 2}f}"
            axes.plot((past - past.mean()) / past.std(), dashes, color=colour, label=label)
        axes.set(title=system.capitalize(), xlabel="step", ylim=(-3, 4.6), yticks=[-2, 0, 2])
        axes.legend(loc="upper right")
    panels[0].set_ylabel("series, standardised")
    return figure


def _verdicts(audits: Results) -> list[tuple[dict[str, str], dict[str, Any]]]:
    """The row of each split and quantity, after the names that begin its line."""
    rows = [row for split in TESTS for row in audits.where(split=split) if "verdict" in row]
    return [({"Periods": row["split"].split()[0], "Quantity": row["quantity"]}, row) for row in rows]


def score_table(audits: Results) -> pd.DataFrame:
    """The R² of the probe and of its two main controls."""
    return pd.DataFrame(
        names | {"Probe": row["probe"], "Random weights": row["random_weights"], "Raw input": row["raw_input"].value}
        for names, row in _verdicts(audits)
    )


def ladder_table(audits: Results) -> pd.DataFrame:
    """The answers and the verdict. A question that was not asked is blank."""
    return pd.DataFrame(names | _answers(row) | {"Verdict": row["verdict"]} for names, row in _verdicts(audits))


def _answers(answers: Mapping[str, str]) -> dict[str, str]:
    return {title: answers[question].replace("not asked", "") for question, title in RUNGS.items()}


def _blocks(axes: Axes, layers: Sequence[str]) -> None:
    """Name the blocks E0, E1, ... and D0, D1, ..., with a line between the stacks."""
    axes.set_xticks(range(len(layers)), [f"{x[0].upper()}{x.rpartition('.')[2]}" for x in layers])
    axes.axvline(sum(layer.startswith("encoder") for layer in layers) - 0.5, color=style.GREY, lw=0.8)


def depth(audits: Results) -> Figure:
    """For each split and quantity, the probe's error on each block, and that of random weights on their best."""
    quantities = [name for name in audits.levels("quantity") if name != NEGATIVE_CONTROL]
    figure, panels = plt.subplots(len(TESTS), len(quantities), figsize=(style.WIDTH, 4.3), sharex=True, sharey="row")
    for line, split in zip(panels, TESTS, strict=True):
        for axes, quantity in zip(line, quantities, strict=True):
            rows = audits.where(split=split, quantity=quantity)
            layers, chance = rows.levels("layer"), 1 - rows.one("random_weights").value
            _errors(axes, range(len(layers)), rows.values("r2"), **_look("probe"))
            colour = style.COLOURS["random_weights"]
            axes.axhline(chance, color=colour, ls="--", label="Random weights, at their chosen block")
            at = layers.index(rows.one("chosen"))
            error = 1 - rows.values("r2")[at].value
            axes.plot(at, error, "o", ms=10, mfc="none", color=style.INK, label="The chosen block")
            _blocks(axes, layers)
            axes.tick_params(axis="x", labelsize=7)
            axes.set_title(quantity.capitalize() * (split == TESTS[0]))
        line[0].set_ylabel(f"{ERROR}\n{split}")
    figure.supxlabel("block of the encoder (E) or the decoder (D)", fontsize=9)
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def sizes(rows: Mapping[str, Row]) -> Figure:
    """For each split, the error against the number of weights, and beneath it against depth for each size."""
    figure, panels = plt.subplots(2, len(TESTS), figsize=(style.WIDTH, 5))
    millions = [(row.weights or 0) / 1e6 for row in rows.values()]
    for (above, below), split in zip(panels.T, TESTS, strict=True):
        for method, shift in (("probe", 0.98), ("random_weights", 1.02)):
            r2 = [row.outcomes[split].r2(method) for row in rows.values()]
            _errors(above, [shift * each for each in millions], r2, **_look(method))
        above.set(xscale="log", title=split.capitalize(), xlabel="size, and millions of weights", ylabel=ERROR)
        above.set_xticks(millions, [f"{size}\n{count:.0f}" for size, count in zip(rows, millions, strict=True)])
        above.set_xticks([], minor=True)
        shades = plt.get_cmap("Blues")(np.linspace(0.4, 1, len(rows)))
        for (size, row), shade, marker in zip(rows.items(), shades, "osDv", strict=False):
            errors = 1 - _ends(row.outcomes[split].by_layer().values())[0]
            below.plot((np.arange(len(errors)) + 0.5) / len(errors), errors, marker=marker, ms=3, c=shade, label=size)
        below.axvline(0.5, color=style.GREY, lw=0.8)
        below.set(yscale="log", ylabel=ERROR, xlabel="depth", xlim=(0, 1))
        for axes in (above, below):
            axes.yaxis.set(major_locator=LogLocator(subs=(1, 3)), major_formatter="{x:g}", minor_formatter="")
        below.set_xticks([0.25, 0.75], ["encoder", "decoder"])
        below.tick_params(axis="x", length=0)
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    figure.legend(*panels[1, 0].get_legend_handles_labels(), loc="outside lower center", ncols=len(rows))
    return figure


def tuning(results: Results) -> Figure:
    """CKA by block for each learning rate, and the three probes' ρ for each quantity."""
    quantities, rates, layers = (results.levels(name) for name in ("quantity", "rate", "layer"))
    figure, (left, *others) = plt.subplots(1, 1 + len(quantities), figsize=(style.WIDTH, 3))
    probes = {"before": "before", "old": "after, old\nprobe", "fresh": "after, fresh\nprobe"}
    for at, (rate, colour, marker) in enumerate(zip(rates, (style.WINE, style.RED), "vs", strict=False)):
        rows, look = results.where(rate=rate), {"color": colour, "marker": marker, "ls": "none"}
        for place, layer in enumerate(layers):
            left.plot([place] * len(cka := rows.values("cka", layer=layer)), cka, ms=3, alpha=0.5, **look)
        means = [rows.mean("cka", layer=layer).value for layer in layers]
        left.plot(means, color=colour, marker=marker, label=f"learning rate {rate:g}")
        for axes, quantity in zip(others, quantities, strict=True):
            for place, probe in enumerate(probes):
                rho = [each.value for each in rows.values("pearson", quantity=quantity, probe=probe)]
                axes.plot([place + 0.24 * at - 0.12] * len(rho), rho, alpha=0.8, **look)
    _blocks(left, layers)
    left.set(ylabel="CKA with the original", xlabel="block", ylim=(-0.05, 1.05))
    for axes, quantity in zip(others, quantities, strict=True):
        axes.set_xticks(range(len(probes)), probes.values(), fontsize=7.5)
        axes.axhline(0, color=style.GREY, lw=0.8)
        axes.set(title=quantity.capitalize(), ylabel="ρ", xlim=(-0.5, 2.5), ylim=(-1.05, 1.05))
    figure.legend(*left.get_legend_handles_labels(), loc="outside upper center", ncols=len(rates))
    return figure


def head_table(results: Results) -> pd.DataFrame:
    """The two ways to use the narrow labels, by their R² for the damping rate on each split."""
    ways = {"Frozen probe": results.where(method="probe", rate=results.levels("rate")[0])}
    ways |= {f"Full fine-tune, rate {r:g}": results.where(method="full", rate=r) for r in results.levels("rate")}
    return pd.DataFrame(
        {"From the same labels": name} | {f"R², {split}": rows.mean("r2", split=split) for split in TESTS}
        for name, rows in ways.items()
    )


def audited_table(rows: Iterable[Row]) -> pd.DataFrame:
    """A line for each row: its ladder on its first split, and its verdict on each."""
    lines = []
    for row in rows:
        outcomes = list(row.outcomes.values())
        names = {"Model (system, quantity)": f"{row.model} ({row.system}, {row.quantity})"}
        verdicts = {"Verdicts": ", ".join(outcome.verdict for outcome in outcomes)}
        lines.append(names | _answers(outcomes[0].answers) | verdicts)
    return pd.DataFrame(lines)


def origins(rows: Iterable[Row]) -> pd.DataFrame:
    """When, on what and by which command each row was made."""
    names = ("command", "date", "machine", "processor time")
    return pd.DataFrame({name.capitalize(): row.made[name] for name in names} for row in rows)


def credits() -> pd.DataFrame:
    """Each model's makers, licence and pinned revision."""
    return pd.DataFrame(
        {"Model": each.repository, "Makers": each.makers, "Licence": each.licence}
        | {"Revision": each.revision[:8], "Download, MB": each.megabytes}
        for each in SOURCES.values()
    )
