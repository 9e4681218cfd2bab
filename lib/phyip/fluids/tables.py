"""The tables of the fluid chapters, and the sentences that sum them up."""

from collections.abc import Mapping
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd

from phyip.fluids import claims
from phyip.fluids.cases import SEEN, Case
from phyip.fluids.flows import FLOWS
from phyip.fluids.labels import groups
from phyip.fluids.models import ARCHITECTURES
from phyip.fluids.networks import pretraining
from phyip.fluids.worlds import AnyWorld, PowerLaw
from phyip.runs.plots import counted
from phyip.runs.results import Results

METHODS = {name: f"Probe on {name}" for name in ARCHITECTURES} | {
    "flattened": "(i) Raw input, flattened",
    "time_dependent_probe": "(ii) A probe per frame",
    "mlp_probe": "(iii) Nonlinear probe",
    "last_layer": "(iv) Last-layer fine-tune",
    "full": "(v) Full fine-tune",
}
SEARCHES = {
    ("truth", "box"): "True energy",
    ("probe", "box"): "Probe",
    ("random_weights", "box"): "Probe on random weights",
    ("probe", "patch"): "Probe, patch by patch",
}


def in_each_flow(results: Results, column: str, spec: str, **labels: Any) -> str:
    """The column's mean in each case, as "1, 2 and 3"."""
    *first, last = (format(rows.mean(column).value, spec) for rows in results.where(**labels).groups("case").values())
    return f"{', '.join(first)} and {last}"


def caveats(cases: Mapping[str, Case]) -> str:
    """What a reader must know of real data and published models, as sentences that each start with a space."""
    text = ""
    if seen := [case.title for case in cases.values() if groups(case) == [SEEN]]:
        text += f" No run of {' or '.join(seen)} has unseen parameters."
    for title in (case.title for case in cases.values() if case.one_trajectory):
        text += f" The runs of {title} are cuts of one trajectory, so its scores have no interval and settle no claim."
    published = [case for case in cases.values() if case.checkpoints]
    if old := [name for name in ARCHITECTURES if any(pretraining(case, name)["without blocks"] for case in published)]:
        names = " or ".join(old)
        text += f" A published {names} that never trained its spectral blocks is run and probed without them."
    return text


def beside_paper(methods: Results) -> pd.DataFrame:
    """The paper's Table 1 in its own layout, with our figures below each of its rows."""
    columns = {"mape": ".1f", "pearson": "z.2f", "error": "z.2f"}
    table = []
    for method, cells in claims.TABLE_1.items():
        paper, ours = [METHODS[method], "Paper"], ["", "Ours"]
        for flow, published in zip(FLOWS, cells, strict=True):
            for (column, spec), value in zip_longest(columns.items(), published):
                paper.append("" if value is None else format(value, spec))
                ours.append("" if value is None else format(methods.mean(column, case=flow, method=method).value, spec))
        table += [paper, ours]
    headings = [heading for flow in FLOWS for heading in (f"{flow.capitalize()} MAPE", "ρ", "ε")]
    return pd.DataFrame(table, columns=["Method", "Source", *headings])


def formula_table(formulas: Results, cases: Mapping[str, Case]) -> str:
    """In Markdown, the first formula of each of `SEARCHES` in each flow."""
    lines = [["Fitted to", *(case.title for case in cases.values())], ["---"] * (1 + len(cases))]
    for (source, level), name in SEARCHES.items():
        rows = formulas.where(source=source, level=level, draw=0)
        lines.append([name, *(f"${row['latex']}$" if row["found"] else "None beats a constant" for row in rows)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def kinetic_terms(formulas: Results) -> str:
    """How many of the convection's formulas have a kinetic term, for each probe that was searched."""
    searched = formulas.where(case="convection", level="box").groups("source")
    sentences = {
        "probe": "In convection, {} formulas from the probe have a kinetic term.",
        "probe_of_total": "From a probe of the total energy, {} have one.",
        "random_of_total": "From random weights fitted to the total, {} do.",
    }
    counts = {source: f"{sum(rows.values('kinetic'))} of {len(rows)}" for source, rows in searched.items()}
    return " ".join(sentence.format(counts[source]) for source, sentence in sentences.items() if source in counts)


def map_correlations(maps: Results) -> Results:
    """For each flow, the mean correlation within a frame of the `truth` with the maps of `totals` and of `cells`."""

    def mean(frames: Results, name: str) -> float:
        return float(np.mean([np.corrcoef(row["truth"].ravel(), row[name].ravel())[0, 1] for row in frames]))

    flows = maps.groups("case").items()
    return Results([{"case": flow} | {name: mean(rows, name) for name in ("totals", "cells")} for flow, rows in flows])


def naming_table(fits: Results, audits: Results, gases: Mapping[str, AnyWorld]) -> pd.DataFrame:
    """For each kind of gas model, how often each test names the right law, a wrong one, or none."""

    def kind(row: Mapping[str, Any]) -> str:
        if not row["listed"]:
            return "Not on the list"
        return "Power law" if isinstance(gases[row["gas"]], PowerLaw) else "Peaked"

    table: dict[tuple[str, int], dict[str, Any]] = {}
    for test, models in {"From forecasts": fits, "By the audit": audits}.items():
        for (law, frames), rows in models.assign(kind=kind).groups("kind", "frames").items():
            shown = table.setdefault((law, frames), {"True law": law, "Frames seen": frames})
            shown[test] = counted(sorted(map(claims.naming, rows)))
    return pd.DataFrame(table.values())
