"""The tables of the fluid chapters, and the sentences that sum them up."""

import statistics
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from phyip import style
from phyip.fluids import claims
from phyip.fluids.cases import GROUPS, SEEN, Case
from phyip.fluids.flows import FLOWS
from phyip.fluids.labels import UNSEEN, groups, runs_of
from phyip.fluids.models import ARCHITECTURES
from phyip.fluids.networks import pretraining
from phyip.fluids.quantities import TARGETS
from phyip.runs import plots
from phyip.runs.plots import counted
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
    "stored": "Stored total energy",
    "probe_of_total": "Probe of the total",
    "random_of_total": "Random weights, of the total",
}
QUANTITIES = {
    "cooling": "Cooling rate",
    "work": "Pressure work",
    "flux": "Kinetic-energy flux",
    "increment": "Change of energy",
}


def _by_flow(rows: Iterable[dict[str, Any]] | pd.DataFrame) -> pd.DataFrame:
    """A table that names each flow only in its first row."""
    table = pd.DataFrame(rows).fillna("")
    return table.assign(Flow=table["Flow"].mask(table["Flow"].duplicated(), ""))


def _in_groups(rows: Results, column: str) -> dict[str, Any]:
    present = rows.levels("group")
    return {group.capitalize(): rows.mean(column, group=group) if group in present else "" for group in GROUPS}


def in_each_flow(results: Results, column: str, spec: str, **labels: Any) -> str:
    """The column's mean in each case, as "1, 2 and 3"."""
    *first, last = (format(rows.mean(column).value, spec) for rows in results.where(**labels).groups("case").values())
    return f"{', '.join(first)} and {last}"


def describe_runs(case: Case) -> str:
    """The test runs that are scored."""
    count = len(runs_of(case, "test", UNSEEN))
    if groups(case) == [SEEN]:
        return f"{count} test runs, none of which has unseen parameters"
    return f"{count} test runs with unseen parameters"


def caveats(cases: Mapping[str, Case]) -> str:
    """What a reader must know of real data and published models, as sentences that each start with a space."""
    text = ""
    if seen := [case.title for case in cases.values() if groups(case) == [SEEN]]:
        text += f" No run of {' or '.join(seen)} has unseen parameters."
    for title in (case.title for case in cases.values() if case.one_trajectory):
        text += f" The runs of {title} are cuts of one trajectory, so its scores have no interval and pass no gate."
    published = [case for case in cases.values() if case.checkpoints]
    if old := [name for name in ARCHITECTURES if any(pretraining(case, name)["without blocks"] for case in published)]:
        names = " or ".join(old)
        text += f" A published {names} that never trained its spectral blocks is run and probed without them."
    return text


def _parameters_in(case: Case, group: str) -> str:
    names = FLOWS[case.flow].parameters
    runs = [case.reader("test").runs[run] for run in runs_of(case, "test", group)]
    if not runs:
        return "none"
    known = [run.parameters for run in runs if set(names) <= set(run.parameters)]
    if not known:
        return f"{len(runs)} runs"
    rounded = {tuple(float(f"{parameters[name]:.3g}") for name in names) for parameters in known}
    listed = ["/".join(f"{value:g}" for value in values) for values in sorted(rounded)]
    return f"{len(runs)} runs: {', '.join(listed)}"


def parameter_table(cases: Mapping[str, Case]) -> pd.DataFrame:
    """How many test runs each group has, and their parameters."""
    table = []
    for flow, case in cases.items():
        row = {"Flow": case.title, "Varies": " / ".join(FLOWS[flow].parameters)}
        table.append(row | {group.capitalize(): _parameters_in(case, group) for group in GROUPS})
    return pd.DataFrame(table)


def forecast_table(results: Results, cases: Mapping[str, Case]) -> pd.DataFrame:
    """Each forecaster's error in each group. A ⚠ marks one that does not clearly beat persistence in distribution."""
    table = []
    for flow, case in cases.items():
        for name, rows in results.where(case=flow).groups("network").items():
            row = {"Flow": case.title, "Model": "Persistence"}
            if name != "persistence":
                ratio = results.ratio("error", case=flow, network=(name, "persistence"), group=SEEN)
                row["Model"] = name if ratio.high < 1 else f"{name} ⚠"
                row["Weights"] = f"{rows.values('weights')[0]:,}"
            table.append(row | _in_groups(rows, "error"))
    return _by_flow(table)


def backbone_table(gates: Results, cases: Mapping[str, Case]) -> pd.DataFrame:
    """Each architecture's mean measurements on the gate, and how many of its seeds pass."""
    ordered = Results([row | {"case": case.title} for flow, case in cases.items() for row in gates.where(case=flow)])
    by = {"case": "Flow", "network": "Backbone"}
    table = plots.gate_table(claims.FLUID_GATE, ordered, by, ["Error (%)", "Over the error of copying"])
    return _by_flow(table.rename(columns={"Pass": "Seeds that pass"}))


def beside_paper(methods: Results) -> pd.DataFrame:
    """The paper's Table 1 in its own layout, with our figures below each of its rows."""
    columns = {"mape": "MAPE", "pearson": "ρ", "error": "ε"}
    table = []
    for method, cells in claims.TABLE_1.items():
        paper = {"Method": METHODS[method], "Source": "Paper"}
        ours = {"Method": "", "Source": "Ours"}
        for flow, published in zip(FLOWS, cells, strict=True):
            for (column, name), value in zip(columns.items(), published, strict=False):
                heading = f"{flow.capitalize()} {name}"
                spec = ".1f" if column == "mape" else "z.2f"
                paper[heading] = format(value, spec)
                ours[heading] = format(methods.mean(column, case=flow, method=method).value, spec)
        table += [paper, ours]
    return pd.DataFrame(table).fillna("")


def method_table(results: Results) -> pd.DataFrame:
    """One flow's scores with their intervals. A ⚠ marks a backbone that forecasts no better than persistence."""
    errors = {row["method"]: results.mean("error", method=row["method"]) for row in results if "error" in row}
    found = [name for name in results.levels("method") if name != "probe"]  # which is there under its backbone's name
    table = []
    for name in dict.fromkeys([*METHODS, *found]):
        if name not in found:
            continue
        label = METHODS.get(name, name)
        weak = name in errors and name != "persistence" and errors[name].value >= errors["persistence"].value
        table.append(
            {
                "Method": f"{label} ⚠" if weak else label,
                "MAPE (%)": results.mean("mape", method=name),
                "ρ": results.mean("pearson", method=name),
                "ρ within a run": results.mean("pearson_within", method=name),
            }
        )
    return pd.DataFrame(table)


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


def group_table(results: Results, cases: Mapping[str, Case]) -> pd.DataFrame:
    """The MAPE of each probe in each group of test runs."""
    table = []
    for flow, case in cases.items():
        for name, rows in results.where(case=flow).groups("network").items():
            table.append({"Flow": case.title, "Probe on": style.LABELS.get(name, name)} | _in_groups(rows, "mape"))
    return _by_flow(table)


def local_table(results: Results, cases: Mapping[str, Case]) -> pd.DataFrame:
    """The ρ over single patches, for each network and fit."""
    table = []
    for flow, case in cases.items():
        scores = {f"{row['network']}, {row['fit']}": row["pearson"] for row in results.where(case=flow)}
        table.append({"Flow": case.title} | scores)
    return pd.DataFrame(table)


def formula_tables(results: Results, cases: Mapping[str, Case]) -> str:
    """In Markdown, the first formula from each source at each level, with its status and the MAPE of its total."""
    lines = []
    for flow, case in cases.items():
        lines += ["", f"| {case.title} | From | Formula |", "|---|---|---|"]
        for source, rows in results.where(case=flow, draw=0).groups("source").items():
            for place, row in enumerate(rows):
                name = "" if place else SOURCES.get(source, source)
                level = "the box" if row["level"] == "box" else "patches"
                formula = "None beats a constant"
                if row["found"]:
                    formula = f"${row['latex']}$ ({row['status']}, {row['mape'].value:.1f}%)"
                lines.append(f"| {name} | {level} | {formula} |")
    return "\n".join(lines)


def win_table(results: Results) -> pd.DataFrame:
    """How often the probe wins and loses against each control."""
    return pd.DataFrame(
        {
            "Against": style.LABELS[control],
            "The probe wins": found.count("win"),
            "Unclear": found.count("unclear"),
            "The probe loses": found.count("loss"),
        }
        for control, found in claims.outcomes(results).items()
    )


def local_ladder_table(ladders: Results, cases: Mapping[str, Case]) -> pd.DataFrame:
    """For each flow and quantity, three methods' R² in distribution, and the verdicts in each split."""
    table = []
    for (flow, quantity), rows in ladders.groups("case", "quantity").items():
        row: dict[str, Any] = {"Flow": cases[flow].title, "Quantity": QUANTITIES.get(quantity, quantity)}
        for method in ("probe", "raw_input", "random_weights"):
            row[style.LABELS[method]] = rows.mean(method, split=SEEN).value
        for split, own in rows.groups("split").items():
            row["Verdicts" if split == SEEN else f"{split} verdicts"] = counted(own.values("verdict"))
        table.append(row)
    return _by_flow(table)


def local_ladder_summary(ladders: Results) -> str:
    """In Markdown, the verdicts on each quantity, and the answers on the higher rungs."""
    seen = ladders.where(split=SEEN)
    verdicts = "\n".join(
        f"- {QUANTITIES.get(name, name)}: {counted(rows.values('verdict'))}."
        for name, rows in seen.groups("quantity").items()
    )
    beyond = seen.values("beyond_controls").count("yes")
    obeyed = [answer for answer in seen.values("obeyed") if answer != "not asked"]
    return (
        f"In distribution, the verdicts over the flows and seeds are these.\n\n{verdicts}\n\n"
        f"The neck is beyond its controls in {beyond} of the {len(seen)} audits. The forecast obeys the change of "
        f"energy in {obeyed.count('yes')} of {len(obeyed)}."
    )


def flattery_table(frozen: Results, tuned: Results, cases: Mapping[str, Case]) -> pd.DataFrame:
    """The scores of each backbone under a frozen probe, and after full fine-tuning."""
    table = []
    for flow, case in cases.items():
        for row in frozen.where(case=flow):
            after = tuned.where(case=flow, network=row["network"])
            table.append(
                {
                    "Flow": case.title,
                    "Backbone": "Pretrained" if row["network"] == "trained" else plots.heading(row["network"]),
                    "Probe ρ": row["pearson"],
                    "Fine-tuned ρ": after.one("pearson"),
                    "Probe MAPE": row["mape"].value,
                    "Fine-tuned MAPE": after.one("mape").value,
                }
            )
    return _by_flow(table)


def naming_table(fits: Results, audits: Results) -> pd.DataFrame:
    """For each context and world of pretraining, the true and the fitted constants, and what each test names."""
    table = []
    for (frames, world), rows in fits.groups("frames", "world").items():
        true = rows.values("true")[0]
        fitted = [statistics.fmean(each[name].value for each in rows.values("fitted")) for name in true]
        row = {"Frames seen": frames, "Trained on": world}
        row["True"] = ", ".join(f"{name} {value:.2f}" for name, value in true.items())
        row["Fitted"] = ", ".join(f"{value:z.2f}" for value in fitted)
        row["Misfit"] = rows.mean("misfit").value
        for test, models in {"WhichLaw names": fits, "The audit names": audits}.items():
            row[test] = counted(name or "none" for name in models.values("named", frames=frames, world=world))
        table.append(row)
    return pd.DataFrame(table)


def naming_summary(test: str, models: Results) -> str:
    """How often a test names the right world in each group of gas models, and what it makes of the strangers."""
    groups = claims.gas_groups(models)
    one, four, powers = (
        f"{claims.naming_counts(groups[name])[0]} of the {len(groups[name])}"
        for name in ("1 frame", "4 frames", "power laws")
    )
    strangers = groups["unlisted world"] + groups["unlisted power law"]
    return (
        f"{test} names the right peak for {one} models that see one frame, and for {four} that see four. It names the "
        f"right power law for {powers}. It names a wrong world for {claims.naming_counts(models)[1]} of all "
        f"{len(models)} models, of which {len(strangers)} are strangers."
    )
