"""Figures and tables for what the collapse means."""

import matplotlib.pyplot as plt
import numpy as np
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
from phyip.runs.grid.results import Results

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


def audit_table(audits: Results) -> pd.DataFrame:
    """The verdict on each encoding and split, with the R² of each method."""
    return pd.DataFrame(
        {"Models, split": f"{TITLES[encoding]}, {split}", "Verdict": found.one("verdict", method="probe")}
        | {style.LABELS[row["method"]]: row["r2"] for row in found}
        for (encoding, split), found in audits.groups("encoding", "split").items()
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


def removal(results: Results) -> Figure:
    """The damage from removing each plane, against the share of the variance that it holds."""
    figure, panels = plt.subplots(1, 2, figsize=(style.WIDTH, 3.4))
    marks = {
        ("weights", "random"): ("Probe weights for a random quantity", "o", style.OLIVE, 4),
        ("uniform", "random"): ("Uniformly random plane", "x", style.GREY, 4),
        ("pattern", "random"): ("Pattern of a random quantity", "s", style.PURPLE, 4),
        ("weights", "force"): ("The probe's weights", "o", style.COLOURS["probe"], 7),
        ("pattern", "force"): ("The force's pattern", "s", style.COLOURS["probe"], 7),
    }
    for axes, (encoding, found) in zip(panels, results.groups("encoding").items(), strict=True):
        for (plane, quantity), (label, marker, colour, size) in marks.items():
            rows = found.where(plane=plane, quantity=quantity)
            percent = 100 * np.array(rows.values("variance"))
            axes.plot(percent, rows.values("damage"), marker, color=colour, ms=size, label=label, alpha=0.85)
        axes.set(
            title=TITLES[encoding],
            xlabel="variance removed (%)",
            ylabel="forecast MSE, after / before",
            xscale="log",
            yscale="log",
        )
        log_axis(axes, "x")
        log_axis(axes, "y")
    return legend_below(figure, 3)
