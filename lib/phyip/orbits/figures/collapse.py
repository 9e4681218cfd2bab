"""Figures and tables for what the collapse means."""

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure

from phyip import style
from phyip.orbits.figures.parts import (
    TITLES,
    interval_dots,
    legend_below,
    log_axis,
    mean_scores,
    score_axis,
    score_panels,
    score_table,
)
from phyip.runs.results import Results

_CONTROL_SCORES = {"ρ": "pearson_within", "R² within": "r2_within", "MAPE": "mape", "Angle (°)": "angle"}
CONTROL_FORMATS = dict(zip(_CONTROL_SCORES, ("z.2f", "z.2f", ".0f", ".0f"), strict=True))


def method_by_data(results: Results) -> Figure:
    """Every method on each kind of labels."""
    kinds = results.levels("labels")
    scores = {
        case: [mean_scores(found, labels=labels) for labels in kinds]
        for case, found in results.groups("encoding", "method").items()
    }
    return score_panels(scores, [f"{labels} labels" for labels in kinds])


def rate_table(results: Results) -> pd.DataFrame:
    """The learning rate of each method, for one backbone of each encoding."""
    return pd.DataFrame(
        {"Models": encoding, "Labels": labels} | {style.LABELS[row["method"]]: row["rate"] for row in found}
        for (encoding, labels), found in results.groups("encoding", "labels").items()
    )


def control_table(frozen: Results, inputs: Results, laws: Results) -> pd.DataFrame:
    """The scores of the probes on models, of those on lagged inputs, and of the wrong laws."""
    models = frozen.where(readout="fresh").groups("encoding", "method")
    cases = {f"{TITLES[e]}: {style.LABELS[method].lower()}": found for (e, method), found in models.items()}
    for (binned, tuned), found in inputs.groups("binned", "tuned").items():
        cases[style.LABELS["raw_history"] + ", α tuned" * tuned + ", from token bins" * binned] = found
    cases |= {f"Wrong law, power {power:+g}": found for power, found in laws.groups("power").items()}
    return pd.DataFrame(
        {"Method": title} | {short: found.mean(name) for short, name in _CONTROL_SCORES.items()}
        for title, found in cases.items()
    )


def _titled_table(results: Results, titles: dict[tuple[str, str], str]) -> pd.DataFrame:
    found = results.groups("method", "readout")
    return score_table(Results([row | {"method": title} for case, title in titles.items() for row in found[case]]))


def erasure_table(results: Results) -> pd.DataFrame:
    """Each readout before and after the full fine-tune."""
    titles = {
        ("probe", "fresh"): "Before fine-tuning: probe",
        ("full", "head"): "After: the fine-tuned head",
        ("full", "old"): "After: the old probe",
        ("full", "fresh"): "After: a fresh probe",
        ("probe", "last"): "Before: a probe on the last block",
        ("full", "last"): "After: a fresh probe on the last block",
    }
    return _titled_table(results, titles)


def remedy_table(results: Results) -> pd.DataFrame:
    """The old probe and the new head after each kind of fine-tuning."""
    titles = {
        (method, readout): f"{style.LABELS[method]}: {words}"
        for method in results.where(readout="old").levels("method")
        for readout, words in (("old", "the old probe"), ("head", "its own head"))
    }
    return _titled_table(results, {("probe", "fresh"): "Before fine-tuning: probe"} | titles)


def along_pretraining(results: Results) -> Figure:
    """The probe's error against the forecast's, at each kept step."""
    figure, panels = plt.subplots(1, 2, figsize=(style.WIDTH, 3.2), sharey=True)
    for axes, (encoding, found) in zip(panels, results.groups("encoding").items(), strict=True):
        steps, errors = found.levels("step"), [error.value for error in found.values("forecast", split="test")]
        for split, label, line in (("test", "In distribution", "-"), ("ood", "OOD sets", "--")):
            scores = found.values("mape", split=split)
            interval_dots(axes, errors, scores, "probe", ls=line, label=label, mfc="white" if split == "ood" else None)
        for index, (step, error, score) in enumerate(zip(steps, errors, scores, strict=True)):
            shift = (0, 5 if index else 15)
            axes.annotate(step, (error, score.high), xytext=shift, textcoords="offset points", ha="center", size=8)
        axes.set(title=TITLES[encoding], xlabel="forecast's RMS error (AU), falling to the right", xscale="log")
        log_axis(axes, "x")
        axes.invert_xaxis()
    score_axis(panels[0], "mape", results.values("mape"))
    return legend_below(figure)


def worlds(results: Results) -> Figure:
    """Left: each model on its own world's orbits. Right: each model on Newton's orbits."""
    figure, panels = plt.subplots(1, 2, figsize=(style.WIDTH, 3.5), sharey=True)
    titles = {"own": "Each model on its own world's orbits", "newton": "Each model on Newton's orbits"}
    laws = results.levels("world")
    for axes, (tested_on, title) in zip(panels, titles.items(), strict=True):
        for method, found in results.where(tested_on=tested_on).groups("method").items():
            interval_dots(axes, laws, [found.one("p", world=law) for law in laws], method, ls="-")
        axes.plot(laws, laws, "--", color=style.INK, lw=1, label="The law of the model's world")
        axes.set(title=title, xlabel="exponent of the model's world", xticks=laws)
    panels[0].set_ylabel("fitted power of r outside the shell")
    return legend_below(figure)


def removal(ladders: Results, edits: Results) -> Figure:
    """The factor by which each edit multiplies the forecast's MSE on broad orbits."""
    figure, panels = plt.subplots(1, 2, figsize=(style.WIDTH, 2.4), sharey=True)
    for axes, (encoding, others) in zip(panels, edits.groups("encoding").items(), strict=True):
        rows = [row for row in ladders.where(encoding=encoding, split="broad") if "before" in row]
        factors = {
            "The force erased": ([1 + row["erased"] / row["before"] for row in rows], style.COLOURS["probe"]),
            "Random edits of that size": ([1 + row["random"] / row["before"] for row in rows], style.GREY),
            "A spring's pull erased": (others.values("spring"), style.COLOURS["raw_input"]),
            "The probe's weights projected out": (others.values("weights"), style.OLIVE),
        }
        for place, (values, colour) in enumerate(factors.values()):
            axes.plot(values, [place] * len(values), "o", color=colour, ms=6, alpha=0.7)
        axes.axvline(1, color=style.INK, lw=0.8, ls=":")
        axes.set_yticks(range(len(factors)), list(factors))
        axes.set(title=TITLES[encoding], xlabel="forecast MSE, after / before", ylim=(len(factors) - 0.5, -0.5))
        log_axis(axes, "x")
    return figure
