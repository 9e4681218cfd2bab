"""Figures and tables for the observer effect (chapter 5), and for what its collapse means (chapter 7)."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from phyip import style
from phyip.arrays import Array
from phyip.estimate import Estimate
from phyip.orbits.claims.observer import TABLE_2
from phyip.orbits.figures.parts import SCORE_LABELS, TITLES, score_axis, score_table
from phyip.orbits.observer import QUANTITIES
from phyip.orbits.simulation import BROAD, OOD, Orbits
from phyip.orbits.task import Target, force_over_peak, score
from phyip.runs import plots
from phyip.runs.results import Results

_MATRICES = {
    "attn.c_attn": ("Attention in", style.SKY),
    "attn.c_proj": ("Attention out", style.INDIGO),
    "mlp.c_fc": ("MLP in", style.OLIVE),
    "mlp.c_proj": ("MLP out", style.GREEN),
}
_HEADLINE = ("raw_input", "full", "probe")
CONTROL_FORMATS = {"ρ": "z.2f", "MAPE": ".0f"}
_LADDER_METHODS = ("probe", "raw_input", "random_weights", "reference")
_IMPLIED = "Implied force's error (%)"
LADDER_FORMATS = {style.LABELS[method]: "z.2f" for method in _LADDER_METHODS} | {_IMPLIED: ",.0f"}


def distributions(broad: Orbits, narrow: Orbits) -> Figure:
    """Star mass, eccentricity, and the scaled force's size and components, in the two kinds of labels."""
    figure, (*panels, plane) = plt.subplots(1, 4, figsize=(style.WIDTH, 2.4))
    quantities = {
        "star's mass (solar masses)": lambda orbits: orbits.mass,
        "eccentricity": lambda orbits: orbits.eccentricity,
        "force over its peak": lambda orbits: np.linalg.norm(force_over_peak(orbits), axis=-1).ravel(),
    }
    kinds = {"Pretraining and probe": (broad, style.COLOURS["probe"]), "Fine-tuning": (narrow, style.COLOURS["full"])}
    for kind, (orbits, colour) in kinds.items():
        for axes, (label, measure) in zip(panels, quantities.items(), strict=True):
            values, bins = measure(orbits), np.histogram_bin_edges(measure(broad), 20)
            axes.hist(values, bins, weights=np.full(len(values), 1 / len(values)), color=colour, alpha=0.6, label=kind)
            axes.set(xlabel=label)
        plane.plot(*force_over_peak(orbits[:30]).reshape(-1, 2).T, ".", ms=2.5, color=colour, alpha=0.8)
    panels[0].set_ylabel("share of the samples")
    plane.set(xlabel="its x component", ylabel="its y component", aspect="equal")
    return plots.legend(figure)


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


def by_set(results: Results, ood: Orbits, target: Target, counted: Array) -> Figure:
    """The scores of three methods' `prediction`s on each OOD set. It is shaded if most of its orbits are left out."""

    def on(method: str, part: np.ndarray) -> dict[str, Estimate]:
        found = [score(each[part], ood[part], target) for each in results.values("prediction", method=method)]
        columns = {"rho": "pearson_within", "mape": "mape"}
        return {name: Estimate.across([each[column] for each in found]) for name, column in columns.items()}

    figure, panels = plt.subplots(2, 1, figsize=(style.WIDTH, 4.6), sharex=True)
    sets = np.split(np.arange(len(ood)), len(OOD))
    scores = {method: [on(method, part) for part in sets] for method in _HEADLINE}
    families = Counter(map(_family, OOD))
    edges = np.cumsum([0, *families.values()]) - 0.5
    left_out = [place for place, part in enumerate(sets) if counted[part].mean() < 0.5]
    for axes, name in zip(panels, SCORE_LABELS, strict=True):
        for method, found in scores.items():
            plots.dots(axes, np.arange(len(OOD)), [each[name] for each in found], ms=3, **plots.look(method))
        score_axis(axes, name, [each[name] for found in scores.values() for each in found])
        for edge in edges[1:-1]:
            axes.axvline(edge, color=style.GREY, lw=0.6)
        for place in left_out:
            axes.axvspan(place - 0.5, place + 0.5, color=style.GREY, alpha=0.2, lw=0, label="Force mostly under 3 bins")
    panels[1].set_xticks((edges[1:] + edges[:-1]) / 2, list(families))
    panels[1].set_xlim(edges[0], edges[-1])
    panels[1].set_xlabel("the 50 OOD sets, with the parameter rising from left to right in each group")
    return plots.legend(figure)


def by_reading(cases: Mapping[str, Mapping[str, Results]]) -> Figure:
    """The ρ of three methods, with a titled panel for each group of readings and a row for each. The first is bold."""
    heights = [len(group) for group in cases.values()]
    size = (style.WIDTH, 0.9 + 0.2 * sum(heights) + 0.32 * len(cases))
    figure, panels = plt.subplots(len(cases), figsize=size, sharex=True, height_ratios=heights)
    for axes, (title, group) in zip(panels, cases.items(), strict=True):
        for method, shift in zip(_HEADLINE, (0.18, 0, -0.18), strict=True):
            found = [rows.mean("rho", method=method) for rows in group.values()]
            plots.dots(axes, np.arange(len(group)) + shift, found, sideways=True, **plots.look(method))
            axes.axvline(published_rho(method).value, color=style.COLOURS[method], lw=1, ls="--")
        axes.set_yticks(range(len(group)), list(group))
        axes.set_ylim(len(group) - 0.4, -0.6)
        axes.set_title(title, loc="left")
        axes.grid(axis="y", alpha=0.25)
    panels[0].get_yticklabels()[0].set_fontweight("bold")
    panels[-1].plot([], [], color=style.INK, lw=1, ls="--", label="The paper")
    panels[-1].set(xlabel="ρ with the true force", xlim=(max(panels[-1].get_xlim()[0], -0.3), 1))
    return plots.legend(figure)


def published_rho(method: str) -> Estimate:
    """A method's ρ in the paper's Table 2, with its ± as the interval."""
    value, spread = map(float, TABLE_2[method][1].split("±"))
    return Estimate(value, value - spread, value + spread)


def table_2(results: Results) -> pd.DataFrame:
    """The paper's Table 2 in its own order and numbering, beside our mean ± half of its 95% interval."""

    def ours(method: str, column: str, spec: str) -> str:
        found = results.mean(column, method=method)
        return f"{found.value:{spec}} ± {(found.high - found.low) / 2:{spec}}"

    numbers = ("I.", "II (i)", "II (ii)", "II (iii)", "II (iv)", "II (v)")
    return pd.DataFrame(
        {
            "Method": f"{number} {style.LABELS[method]}",
            "The paper's MAPE": mape,
            "The paper's ρ": rho,
            "Our MAPE": ours(method, "mape", ".1f"),
            "Our ρ": ours(method, "rho", "z.2f"),
        }
        for number, (method, (mape, rho)) in zip(numbers, TABLE_2.items(), strict=True)
    )


def _heat_map(axes: Axes, table: pd.DataFrame, spec: str, **colours: Any) -> None:
    image = axes.imshow(table, aspect="auto", **colours)
    turn = 90 if table.shape[1] > 8 else 0
    for (row, column), value in np.ndenumerate(table.to_numpy()):
        dark = np.mean(image.to_rgba(np.array(value))[:3]) < 0.5
        colour = "white" if dark else style.INK
        axes.text(column, row, format(value, spec), ha="center", va="center", color=colour, size=7.5, rotation=turn)
    axes.set_yticks(range(len(table)), table.index)
    axes.set_xticks(range(table.shape[1]))


def drift(cases: Mapping[str, Results]) -> Figure:
    """Weight change, CKA and erasure at each block, as means over backbones, with a column for each titled case."""
    size = (style.WIDTH, 5.8)
    figure, panels = plt.subplots(3, len(cases), figsize=size, sharex="col", sharey="row", squeeze=False)
    for (weights, similarity, erasure), (title, rows) in zip(panels.T, cases.items(), strict=True):
        blocks = list(rows.groups("layer").values())
        places = np.arange(len(blocks))
        whole: dict[str, Any] = plots.look("full") | {"ls": "-", "label": "Whole block"}
        for matrix, (label, colour) in _MATRICES.items():
            if matrix in rows.rows[0]:
                weights.plot(places, [block.mean(matrix).value for block in blocks], color=colour, lw=0.9, label=label)
        plots.dots(weights, places, [block.mean("weight_change") for block in blocks], **whole)
        weights.set_title(title)
        plots.dots(similarity, places, [block.mean("cka") for block in blocks], **whole)
        erased = [[block.mean(quantity).value for block in blocks] for quantity in QUANTITIES]
        _heat_map(erasure, pd.DataFrame(erased, list(QUANTITIES)), "+z.2f", cmap="RdBu", vmin=-0.3, vmax=0.3)
        erasure.set_xlabel("block")
    panels[0, 0].set(ylabel="relative weight change", ylim=(0, None))
    panels[1, 0].set(ylabel="linear CKA", ylim=(0, 1.03))
    panels[2, 0].set_ylabel("erasure, Δρ")
    return plots.legend(figure, 5)


def maps(results: Results, log_force: Array) -> Figure:
    """One backbone's PaCMAP pictures, coloured by the true force."""
    figure, panels = plt.subplots(1, 2, figsize=(style.WIDTH, 2.8))
    for axes, row in zip(panels, results, strict=True):
        dots = axes.scatter(*row["points"].reshape(-1, 2).T, c=log_force.ravel(), s=2, lw=0)
        title = "Fine-tuned" if row["steps"] else "Pretrained"
        axes.set(title=title, xticks=[], yticks=[], xlabel="PaCMAP 1", ylabel="PaCMAP 2")
    figure.colorbar(dots, ax=panels, label="log₁₀ of the true force")
    return figure


def control_table(frozen: Results, inputs: Results, laws: Results) -> pd.DataFrame:
    """The scores of the probes on models, of those on lagged inputs, and of the wrong laws."""
    cases = {}
    for (encoding, method), rows in frozen.where(readout="fresh").groups("encoding", "method").items():
        cases[f"{TITLES[encoding]}: {style.LABELS[method].lower()}"] = rows
    for binned, rows in inputs.groups("binned").items():
        cases[style.LABELS["raw_history"] + (", from token bins" if binned else "")] = rows
    for power, rows in laws.groups("power").items():
        cases[f"Wrong law, power {power:+g}"] = rows
    table = [[title, *map(rows.mean, SCORE_LABELS)] for title, rows in cases.items()]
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
            shift = (0, 5 if index % 2 else 15)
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
