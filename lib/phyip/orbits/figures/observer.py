"""Figures and tables for the observer effect (chapter 5), and for what its collapse means (chapter 7)."""

from collections import Counter
from itertools import product
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from phyip import style
from phyip.arrays import Array
from phyip.estimate import Estimate
from phyip.orbits.figures.parts import SCORE_LABELS, TITLES, Column, mean_table, score_axis, score_table
from phyip.orbits.simulation import BROAD, OOD, Orbits
from phyip.orbits.task import force, score
from phyip.runs import plots
from phyip.runs.results import Results

_MATRICES = {
    "attn.c_attn": "attention in",
    "attn.c_proj": "attention out",
    "mlp.c_fc": "MLP in",
    "mlp.c_proj": "MLP out",
}
CONTROL_FORMATS = {"ρ": "z.2f", "R² within": "z.2f", "MAPE": ".0f", "Angle (°)": ".0f"}
_LADDER_METHODS = ("probe", "raw_input", "random_weights", "reference")
_IMPLIED = "Implied force's error (%)"
LADDER_FORMATS = {style.LABELS[method]: "z.2f" for method in _LADDER_METHODS} | {_IMPLIED: ",.0f"}


def distributions(broad: Orbits, narrow: Orbits) -> Figure:
    """Star mass, eccentricity and force in the two kinds of labels."""
    figure, panels = plt.subplots(1, 3, figsize=(style.WIDTH, 2.6))
    quantities = {
        "star's mass (solar masses)": lambda orbits: orbits.mass,
        "eccentricity": lambda orbits: orbits.eccentricity,
        "log₁₀ of the force": lambda orbits: np.log10(np.linalg.norm(force(orbits), axis=-1)).ravel(),
    }
    kinds = {"Pretraining and probe": (broad, style.COLOURS["probe"]), "Fine-tuning": (narrow, style.COLOURS["full"])}
    for axes, (label, measure) in zip(panels, quantities.items(), strict=True):
        bins = np.histogram_bin_edges(measure(broad), 20)
        for kind, (orbits, colour) in kinds.items():
            values = measure(orbits)
            axes.hist(values, bins, weights=np.full(len(values), 1 / len(values)), color=colour, alpha=0.6, label=kind)
        axes.set(xlabel=label)
    panels[0].set_ylabel("share of the samples")
    return plots.legend(figure)


def audit_table(audits: Results) -> pd.DataFrame:
    """For each target and encoding, the mean R² of the probe and of two controls, and the verdicts."""
    columns = {"probe": "r2", "raw_input": "raw_input", "random_weights": "random_weights"}
    table = []
    for target, of_target in audits.groups("target").items():
        for encoding, rows in of_target.groups("encoding").items():
            r2 = {style.LABELS[method]: rows.mean(column).value for method, column in columns.items()}
            verdicts = plots.counted(rows.values("verdict"))
            table.append({"Target": target, "Models": TITLES[encoding], **r2, "Verdict": verdicts})
    return pd.DataFrame(table)


def _family(name: str) -> str:
    """The group of an OOD set, such as "low mass", on two lines."""
    kind, span = name.split()
    pretraining = {
        "mass": BROAD.star_mass,
        "G": BROAD.gravity_scale,
        "size": BROAD.size,
        "eccentricity": BROAD.eccentricity,
    }
    side = "low" if float(span.split("-")[0]) < pretraining[kind][0] else "high"
    return f"{side}\n{kind}"


def by_set(results: Results, ood: Orbits) -> Figure:
    """The scores of the probe, the full fine-tune and the raw input on each OOD set, from their `prediction`s."""

    def on(method: str, part: np.ndarray) -> dict[str, Estimate]:
        found = [score(prediction[part], ood[part]) for prediction in results.values("prediction", method=method)]
        return {name: Estimate.across([each[name] for each in found]) for name in SCORE_LABELS}

    figure, panels = plt.subplots(2, 1, figsize=(style.WIDTH, 4.6), sharex=True)
    sets = np.split(np.arange(len(ood)), len(OOD))
    scores = {method: [on(method, part) for part in sets] for method in ("raw_input", "full", "probe")}
    families = Counter(map(_family, OOD))
    edges = np.cumsum([0, *families.values()]) - 0.5
    for axes, name in zip(panels, SCORE_LABELS, strict=True):
        for method, found in scores.items():
            plots.dots(axes, np.arange(len(OOD)), [each[name] for each in found], ms=3, **plots.look(method))
        score_axis(axes, name, [each[name] for found in scores.values() for each in found])
        for edge in edges[1:-1]:
            axes.axvline(edge, color=style.GREY, lw=0.6)
    panels[1].set_xticks((edges[1:] + edges[:-1]) / 2, list(families))
    panels[1].set_xlim(edges[0], edges[-1])
    panels[1].set_xlabel("the 50 OOD sets, with the parameter rising from left to right in each group")
    return plots.legend(figure)


def method_table(results: Results, **by: str) -> pd.DataFrame:
    """Each method's scores, for each combination of any other labels `by`."""
    columns: dict[str, Column] = {"ρ": ("pearson_within", {}), "MAPE": ("mape", {}), "pooled ρ": ("pearson", {})}
    return mean_table(results, columns, **by, method="Method")


def _heat_map(axes: Axes, table: pd.DataFrame, spec: str, **colours: Any) -> None:
    image = axes.imshow(table, aspect="auto", **colours)
    turn = 90 if table.shape[1] > 8 else 0
    for (row, column), value in np.ndenumerate(table.to_numpy()):
        dark = np.mean(image.to_rgba(np.array(value))[:3]) < 0.5
        colour = "white" if dark else style.INK
        axes.text(column, row, format(value, spec), ha="center", va="center", color=colour, size=7.5, rotation=turn)
    axes.set_yticks(range(len(table)), table.index)
    axes.set_xticks(range(table.shape[1]))


def drift(results: Results) -> Figure:
    """Weight change, CKA and erasure at each block, as means over backbones."""
    size = (style.WIDTH, 5.8)
    figure, panels = plt.subplots(3, 2, figsize=size, sharex="col", sharey="row", height_ratios=(4, 3.4, 3))
    for column, (encoding, rows) in zip(panels.T, results.groups("encoding").items(), strict=True):
        weights, similarity, erasure = column
        blocks = rows.table.dropna(subset="cka")["layer"].unique()

        change = rows.table.groupby("parameter")["weight_change"].mean()
        by_matrix = {block: [change[f"{block}.{name}.weight"] for name in _MATRICES] for block in blocks}
        _heat_map(weights, pd.DataFrame(by_matrix, list(_MATRICES.values())), ".2f", cmap="Oranges", vmin=0, vmax=0.3)
        weights.set_title(f"{TITLES[encoding]}: relative weight change")

        cka = [rows.mean("cka", layer=block) for block in blocks]
        plots.dots(similarity, np.arange(len(blocks)), cka, ls="-", **plots.look("full"))
        similarity.set(ylim=(0, 1.03), title="similarity to the pretrained model")

        erased = rows.table.pivot_table("change", "quantity", "layer", sort=False)
        _heat_map(erasure, erased, "+z.2f", cmap="RdBu", vmin=-0.3, vmax=0.3)
        erasure.set(xlabel="block", title="erasure, Δρ")
    panels[1, 0].set_ylabel("linear CKA")
    return figure


def maps(results: Results, log_force: Array) -> Figure:
    """Backbone 0's PaCMAP pictures, coloured by the true force."""
    figure, panels = plt.subplots(1, 4, figsize=(style.WIDTH, 2.4))
    for axes, (encoding, when) in zip(panels, product(TITLES, ("before", "after")), strict=True):
        points = results.one("points", encoding=encoding, backbone=0, when=when).reshape(-1, 2)
        dots = axes.scatter(*points.T, c=log_force.ravel(), s=2, lw=0)
        axes.set(title=f"{TITLES[encoding]}, {when}", xticks=[], yticks=[], xlabel="PaCMAP 1", ylabel="PaCMAP 2")
    figure.colorbar(dots, ax=panels, label="log₁₀ of the true force")
    return figure


def control_table(frozen: Results, inputs: Results, laws: Results) -> pd.DataFrame:
    """The scores of the probes on models, of those on lagged inputs, and of the wrong laws."""
    cases = {}
    for (encoding, method), rows in frozen.where(readout="fresh").groups("encoding", "method").items():
        cases[f"{TITLES[encoding]}: {style.LABELS[method].lower()}"] = rows
    for (binned, tuned), rows in inputs.groups("binned", "tuned").items():
        title = style.LABELS["raw_history"]
        if tuned:
            title += ", α tuned"
        if binned:
            title += ", from token bins"
        cases[title] = rows
    for power, rows in laws.groups("power").items():
        cases[f"Wrong law, power {power:+g}"] = rows
    scores = ("pearson_within", "r2_within", "mape", "angle")
    table = [[title, *map(rows.mean, scores)] for title, rows in cases.items()]
    return pd.DataFrame(table, columns=["Method", *CONTROL_FORMATS])


def along_pretraining(results: Results) -> Figure:
    """The probe's error against the forecast's, at each kept step."""
    figure, panels = plt.subplots(1, 2, figsize=(style.WIDTH, 3.2), sharey=True)
    for axes, (encoding, rows) in zip(panels, results.groups("encoding").items(), strict=True):
        errors = [error.value for error in rows.values("forecast", split="test")]
        inside = rows.values("mape", split="test")
        outside = rows.values("mape", split="ood")
        colour = style.COLOURS["probe"]
        plots.dots(axes, errors, inside, color=colour, ls="-", label="In distribution")
        plots.dots(axes, errors, outside, color=colour, ls="--", mfc="white", label="OOD sets")
        for index, (step, error, mape) in enumerate(zip(rows.levels("step"), errors, outside, strict=True)):
            shift = (0, 5 if index else 15)
            axes.annotate(step, (error, mape.high), xytext=shift, textcoords="offset points", ha="center", size=8)
        axes.set(title=TITLES[encoding], xlabel="forecast's RMS error (AU), falling to the right")
        plots.log_axis(axes, "x")
        axes.invert_xaxis()
    score_axis(panels[0], "mape", results.values("mape"))
    return plots.legend(figure)


def _readout_table(results: Results, titles: dict[tuple[str, str], str]) -> pd.DataFrame:
    """`score_table` with a row for each (method, readout) that has a title."""
    cases = results.groups("method", "readout")
    titled = Results([])
    for case, title in titles.items():
        titled += cases[case].assign(method=title)
    return score_table(titled)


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
    return _readout_table(results, titles)


def remedy_table(results: Results) -> pd.DataFrame:
    """The old probe and the new head after each kind of fine-tuning."""
    titles = {("probe", "fresh"): "Before fine-tuning: probe"}
    for method in results.where(readout="old").levels("method"):
        titles[method, "old"] = f"{style.LABELS[method]}: the old probe"
        titles[method, "head"] = f"{style.LABELS[method]}: its own head"
    return _readout_table(results, titles)


def worlds(results: Results) -> Figure:
    """The fitted power of r. Left: each model on its own world's orbits. Right: each model on Newton's orbits."""
    figure, panels = plt.subplots(1, 2, figsize=(style.WIDTH, 3.5), sharey=True)
    titles = {"own": "Each model on its own world's orbits", "newton": "Each model on Newton's orbits"}
    laws = results.levels("world")
    for axes, (tested_on, title) in zip(panels, titles.items(), strict=True):
        for method, rows in results.where(tested_on=tested_on).groups("method").items():
            plots.dots(axes, laws, [rows.one("p", world=law) for law in laws], ls="-", **plots.look(method))
        axes.plot(laws, laws, "--", color=style.INK, lw=1, label="The law of the model's world")
        axes.set(title=title, xlabel="exponent of the model's world", xticks=laws)
    panels[0].set_ylabel("fitted power of r outside the shell")
    return plots.legend(figure)


def ladder_scores(ladders: Results) -> pd.DataFrame:
    """For each encoding and split, each method's R² and the implied force's error. `LADDER_FORMATS` suits it."""
    table = []
    for (encoding, split), rows in ladders.groups("encoding", "split").items():
        line: dict[str, Any] = {"Models, split": f"{TITLES[encoding]}, {split}"}
        for method in _LADDER_METHODS:
            fitted = any(method in row for row in rows)
            line[style.LABELS[method]] = rows.mean(method).value if fitted else "n/a"
        line[_IMPLIED] = 100 * rows.mean("value", question="obeyed").value
        table.append(line)
    return pd.DataFrame(table)


def reason_table(ladder: Results) -> pd.DataFrame:
    """One audit's answers, each with its reason."""
    return pd.DataFrame(
        {"Question": plots.heading(question), "Answer": rung.one("answer"), "Why": rung.one("reason")}
        for question, rung in ladder.groups("question").items()
    )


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
        plots.log_axis(axes, "x")
    return figure
