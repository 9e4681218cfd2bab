"""The tables of the fluid chapters, and the lists in their sentences."""

import statistics
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from phyip import style
from phyip.fluids.claims import outcomes
from phyip.fluids.experiments.forecasts import pretraining
from phyip.fluids.experiments.scores import UNSEEN, groups, windows_of
from phyip.fluids.models.forecaster import ARCHITECTURES
from phyip.fluids.system.cases import GROUPS, SEEN, Case
from phyip.fluids.system.flows import FLOWS
from phyip.fluids.system.labels import true_totals
from phyip.fluids.system.quantities import TARGETS
from phyip.runs.old_claims.gates import FLUID_GATE, POOR_FLUID_GATE
from phyip.runs.results import Results

METHODS = {name: f"Probe on {name}" for name in ARCHITECTURES} | {
    "flattened": "(i) Raw input, flattened",
    "time_dependent_probe": "(ii) Time-dependent probe",
    "mlp_probe": "(iii) MLP probe",
    "last_layer": "(iv) Last-layer fine-tune",
    "full": "(v) Full fine-tune",
    "cells": "Probe, fitted to cells",
    "raw_input": "Raw input, in each cell",
    "random_weights": "Random weights",
    "time_only": "Frame number alone",
    "persistence": "Persistence",
    "constant": "Constant",
}
SOURCES = {
    "truth": "True labels",
    "probe": "Probe",
    "random_weights": "Random weights",
    "stored": "Stored energy field",
}


def in_each_flow(results: Results, column: str, spec: str, **labels: Any) -> str:
    """The column's mean in each case, as "1, 2 and 3"."""
    *first, last = (format(rows.mean(column).value, spec) for rows in results.where(**labels).groups("case").values())
    return f"{', '.join(first)} and {last}"


def describe_runs(case: Case) -> str:
    """The test runs that are scored."""
    count = true_totals(case, "test")["run"][windows_of(case, UNSEEN)].nunique()
    return f"{count} test runs{', none of which has' if groups(case) == [SEEN] else ' with'} unseen parameters"


def _by_flow(rows: Iterable[dict[str, Any]]) -> pd.DataFrame:
    """A table that names each flow only in its first row."""
    table = pd.DataFrame(rows).fillna("")
    return table.assign(Flow=table["Flow"].mask(table["Flow"].duplicated(), ""))


def _in_groups(rows: Results, column: str) -> dict[str, Any]:
    return {g.capitalize(): rows.mean(column, group=g) if g in rows.levels("group") else "" for g in GROUPS}


def parameter_table(cases: Mapping[str, Case]) -> pd.DataFrame:
    """How many test runs each group has, and their parameters."""

    def values_in(case: Case, group: str) -> str:
        names, runs = FLOWS[case.flow].parameters, [r for r in case.reader("test").runs if case.group(r) == group]
        known = [run.parameters for run in runs if set(names) <= set(run.parameters)]
        values = sorted({tuple(float(f"{each[name]:.3g}") for name in names) for each in known})
        listed = ", ".join("/".join(f"{value:g}" for value in each) for each in values)
        return f"{len(runs)} runs: {listed}".rstrip(": ") if runs else "none"

    return pd.DataFrame(
        {"Flow": case.title, "Varies": " / ".join(FLOWS[flow].parameters)}
        | {group.capitalize(): values_in(case, group) for group in GROUPS}
        for flow, case in cases.items()
    )


def forecast_table(results: Results, cases: Mapping[str, Case]) -> pd.DataFrame:
    """Each forecaster's error in each group. A ⚠ marks one that does not clearly beat persistence in distribution."""

    def row(flow: str, name: str, rows: Results) -> dict[str, Any]:
        if name == "persistence":
            return {"Model": "Persistence"} | _in_groups(rows, "error")
        clear = results.ratio("error", case=flow, network=(name, "persistence"), group=SEEN).high < 1
        return {"Model": name + " ⚠" * (not clear), "Weights": f"{rows.values('weights')[0]:,}"} | _in_groups(
            rows, "error"
        )

    return _by_flow(
        {"Flow": case.title} | row(flow, name, rows)
        for flow, case in cases.items()
        for name, rows in results.where(case=flow).groups("network").items()
    )


def counted(values: Iterable[object]) -> str:
    """How often each value occurs, as "2 learned, 1 trivial"."""
    return ", ".join(f"{number} {value}" for value, number in Counter(values).most_common())


def gate_table(gates: Results, cases: Mapping[str, Case]) -> pd.DataFrame:
    """Each architecture's worst measurements on the gate, and how many of its seeds pass."""
    error, ratio, epsilon = (check.quantity for check in POOR_FLUID_GATE.checks)
    return _by_flow(
        {
            "Flow": case.title,
            "Backbone": name,
            "Error (%)": FLUID_GATE.worst(rows)[error],
            "Over the error of copying": FLUID_GATE.worst(rows)[ratio],
            "Seeds that pass": f"{sum(not FLUID_GATE.failures(row) for row in rows)} of {len(rows)}",
            "Mean ε": rows.mean(epsilon).value,
        }
        for flow, case in cases.items()
        for name, rows in gates.where(case=flow).groups("network").items()
    )


def caveats(cases: Mapping[str, Case]) -> str:
    """What a reader must know of real data and published models, as sentences that each start with a space."""
    seen = [case.title for case in cases.values() if groups(case) == [SEEN]]
    cuts = [case.title for case in cases.values() if case.one_trajectory]
    text = f" No run of {' or '.join(seen)} has unseen parameters." * bool(seen)
    for title in cuts:
        text += f" The runs of {title} are cuts of one trajectory, so its scores have no interval and pass no gate."
    published = [case for case in cases.values() if case.checkpoints]
    if old := [name for name in ARCHITECTURES if any(pretraining(c, name)["without blocks"] for c in published)]:
        text += (
            f" A published {' or '.join(old)} that never trained its spectral blocks is run and probed without them."
        )
    return text


def method_table(results: Results) -> pd.DataFrame:
    """One flow's Table 1. A ⚠ marks a backbone that forecasts no better than persistence."""
    errors = {row["method"]: results.mean("error", method=row["method"]) for row in results if "error" in row}
    weak = [
        name for name, error in errors.items() if name != "persistence" and error.value >= errors["persistence"].value
    ]
    found = [name for name in results.levels("method") if name != "probe"]  # which is there under its backbone's name
    return pd.DataFrame(
        {
            "Method": METHODS.get(name, name) + " ⚠" * (name in weak),
            "MAPE (%)": results.mean("mape", method=name),
            "ρ": results.mean("pearson", method=name),
            "ρ within a run": results.mean("pearson_within", method=name),
            "ε": errors.get(name, ""),
        }
        for name in dict.fromkeys([*METHODS, *found])
        if name in found
    )


def group_table(results: Results, cases: Mapping[str, Case]) -> pd.DataFrame:
    """The MAPE of each probe in each group of test runs."""
    return _by_flow(
        {"Flow": case.title, "Probe on": style.LABELS.get(name, name)} | _in_groups(rows, "mape")
        for flow, case in cases.items()
        for name, rows in results.where(case=flow).groups("network").items()
    )


def local_table(results: Results, cases: Mapping[str, Case]) -> pd.DataFrame:
    """The ρ over single patches, for each network and fit."""
    return pd.DataFrame(
        {"Flow": case.title} | {f"{row['network']}, {row['fit']}": row["pearson"] for row in results.where(case=flow)}
        for flow, case in cases.items()
    )


def formula_tables(results: Results, cases: Mapping[str, Case]) -> str:
    """In Markdown, the first formula from each source at each level, with its status and the MAPE of its total."""
    lines = []
    for flow, case in cases.items():
        lines += ["", f"| {case.title} | From | Formula |", "|---|---|---|"]
        for source, rows in results.where(case=flow, draw=0).groups("source").items():
            for name, r in zip([SOURCES.get(source, source), ""], rows, strict=False):
                cell = (
                    f"${r['latex']}$ ({r['status']}, {r['mape'].value:.1f}%)" if r["found"] else "None beats a constant"
                )
                lines.append(f"| {name} | {'the box' if r['level'] == 'box' else 'patches'} | {cell} |")
    return "\n".join(lines)


def win_table(results: Results) -> pd.DataFrame:
    """How often the probe wins and loses against each control."""
    columns = {"The probe wins": "win", "Unclear": "unclear", "The probe loses": "loss"}
    return pd.DataFrame(
        {"Against": style.LABELS.get(control, control)} | {title: found.count(word) for title, word in columns.items()}
        for control, found in outcomes(results).items()
    )


def flattery_table(frozen: Results, tuned: Results, cases: Mapping[str, Case]) -> pd.DataFrame:
    """The scores of each backbone under a frozen probe, and after full fine-tuning."""
    return _by_flow(
        {
            "Flow": case.title,
            "Backbone": {"trained": "Pretrained"}.get(row["network"], row["network"].capitalize()),
            "Probe ρ": row["pearson"],
            "Fine-tuned ρ": tuned.one("pearson", case=flow, network=row["network"]),
            "Probe MAPE": row["mape"].value,
            "Fine-tuned MAPE": tuned.one("mape", case=flow, network=row["network"]).value,
        }
        for flow, case in cases.items()
        for row in frozen.where(case=flow)
    )


def audit_table(audits: Results, cases: Mapping[str, Case]) -> pd.DataFrame:
    """A row for each flow and target: the audit's verdicts and, if it ran, the figures of its first two rungs."""
    table = []
    for (flow, target), rows in audits.groups("case", "target").items():
        shown: dict[str, Any] = {"Flow": cases[flow].title, "Target": TARGETS[target]}
        shown["Verdicts"] = counted(rows.values("verdict"))
        if ran := [row for row in rows if "r2" in row]:
            shown["Probe R²"] = statistics.fmean(row["r2"].value for row in ran)
        if judged := [row for row in rows if isinstance(row.get("against"), str)]:
            shown["Closest control"] = style.LABELS[statistics.mode(row["against"] for row in judged)]
            shown["Gain"] = statistics.fmean(row["value"] for row in judged)
        table.append(shown)
    return _by_flow(table)
