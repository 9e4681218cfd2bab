"""The quantities that the fluid claims are judged on. Scores are combined replicate by replicate."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from scipy.stats import rankdata

from phyip import style
from phyip.arrays import Array
from phyip.estimate import Estimate, over_runs
from phyip.fluids.models.forecaster import ARCHITECTURES
from phyip.fluids.models.networks import MAIN
from phyip.fluids.system.cases import SEEN, Case
from phyip.runs.old_claims.gates import FLUID_GATE, POOR_FLUID_GATE
from phyip.runs.results import Results

Measured = dict[str, Estimate]

INVASIVE = ["mlp_probe", "last_layer", "full"]
CONTROLS = ("constant", "random_weights", "raw_input", "persistence")
RESTS_ON: dict[str, dict[str, object]] = {
    "F1": {"case": "layer", "network": MAIN},
    "F2": {"case": "layer", "network": MAIN},
    "F3": {"case": "convection", "network": MAIN},
    "F4": {"case": "convection", "network": MAIN},
    "F5": {"case": "blast"},
    "F6": {},
    "F7": {"case": ["layer", "convection"], "network": MAIN},
}
_SOURCES = {"": "probe", "random-weights ": "random_weights"}


def _samples(scores: Iterable[Estimate]) -> Array:
    return np.array([score.samples for score in scores])


def recovery(methods: Results) -> Measured:
    """F1 and F3, from one flow's methods."""
    return {
        "probe ρ": methods.mean("pearson", method=MAIN),
        "probe MAPE": methods.mean("mape", method=MAIN),
        "probe ρ within a run": methods.mean("pearson_within", method=MAIN),
        "random-weights ρ": methods.mean("pearson", method="random_weights"),
        "raw-input ρ": methods.mean("pearson", method="raw_input"),
        "constant's MAPE": methods.mean("mape", method="constant"),
    }


def recovery_by_controls(methods: Results) -> dict[str, Measured]:
    """What the rules of F1 and F3 ask, with each control in the probe's place."""
    return {
        style.LABELS[control].lower(): {
            "probe ρ": methods.mean("pearson", method=control),
            "probe MAPE": methods.mean("mape", method=control),
        }
        for control in CONTROLS
    }


def by_random_weights(measured: Measured) -> dict[str, Measured]:
    """What the rule of F2 or F4 asks, with random weights in the backbone's place."""
    theirs = {name.replace("random-weights ", ""): each for name, each in measured.items() if "random-weights" in name}
    return {"random weights": theirs} if theirs else {}


def gate(gates: Results, claim: str) -> Measured:
    """The worst measurements among the backbones that a claim rests on."""
    return (POOR_FLUID_GATE if claim == "F5" else FLUID_GATE).worst(gates.where(**RESTS_ON[claim]))


def gas_law(formulas: Results) -> Measured:
    """F2: the mean gap of the mixing layer's formulas. Finding no formula counts as a gap of 1.

    Its interval covers the spread between the searches.
    """
    measured = {}
    for word, source in _SOURCES.items() if formulas else ():
        rows = formulas.where(case="layer", level="box", source=source)
        gaps = [row["gap"].samples if row["found"] else 1 + 0 * row["gap"].samples for row in rows]
        measured[f"{word}formula's relative gap to 1.5 P"] = Estimate.from_samples(over_runs(gaps), (0, np.inf))
    return measured


def kinetic_term(formulas: Results) -> Measured:
    """F4: how many of the convection's formulas have one."""
    measured = {}
    for word, source in _SOURCES.items() if formulas else ():
        found = formulas.values("kinetic", case="convection", level="box", source=source)
        measured[f"share of {word}formulas with a kinetic term"] = Estimate.share(sum(found), len(found))
    return measured


def flattery(methods: Results) -> Measured:
    """F5: in the blast, the best of the four probes and the full fine-tune, each as its mean over the seeds."""
    blast = methods.where(case="blast")
    probes = _samples(blast.mean("pearson", method=name) for name in ARCHITECTURES)
    return {
        "best probe ρ": Estimate.from_samples(probes.max(0), (-1, 1)),
        "fine-tuned ρ": blast.mean("pearson", method="full"),
        "probe ρ on the backbone that is fine-tuned": blast.mean("pearson", method=MAIN),
        "ε of that backbone": blast.mean("error", method=MAIN),
    }


def rank_correlation(backbones: Results) -> Estimate:
    """Spearman's correlation of the forecast error with the probe's ρ across one flow's networks, seed by seed."""

    def of_one_seed(rows: Results) -> Estimate:
        a, b = (rankdata(_samples(rows.values(column)), axis=0) for column in ("error", "pearson"))
        a, b = a - a.mean(0), b - b.mean(0)
        spread = np.sqrt(np.maximum((a * a).sum(0) * (b * b).sum(0), 1e-300))
        return Estimate.from_samples((a * b).sum(0) / spread, (-1, 1))

    return backbones.each_run(of_one_seed)


def ranking(backbones: Results, cases: Mapping[str, Case]) -> Measured:
    """F6: the mean `rank_correlation`, with the spread between the flows, and then each flow's."""
    each = {
        f"in the {case.title.lower()}": rank_correlation(backbones.where(case=flow)) for flow, case in cases.items()
    }
    return {"rank correlation of ε and probe ρ": Estimate.across(list(each.values()))} | each


def invasive_lead(methods: Results) -> Measured:
    """F7: the largest lead of an invasive method over the probe, in the mixing layer and in convection."""
    leads = [
        rows.difference("pearson", method=(method, MAIN))
        for rows in methods.where(case=["layer", "convection"]).groups("case").values()
        for method in INVASIVE
    ]
    return {"best invasive ρ − probe ρ": Estimate.from_samples(_samples(leads).max(0))}


def outcomes(comparisons: Results) -> dict[str, list[str]]:
    """Against each control, the probe's `win`, `loss` or `unclear` in RMS error, for each flow and target."""

    def outcome(rows: Results, control: str) -> str:
        ours, theirs = _samples(rows.mean("rmse", method=method) for method in ("probe", control))
        ratio = Estimate.from_samples(ours / np.maximum(theirs, 1e-300))
        return "win" if ratio.high < 1 else "loss" if ratio.low > 1 else "unclear"

    return {name: [outcome(rows, name) for rows in comparisons.groups("case", "target").values()] for name in CONTROLS}


def wins(comparisons: Results) -> Measured:
    """X8: how often the probe beats each control, and all of them at once."""
    found = outcomes(comparisons)
    together = ["win" if set(each) == {"win"} else "" for each in zip(*found.values(), strict=True)]
    named = {style.LABELS[control].lower(): each for control, each in found.items()} | {"all four": together}
    return {f"wins of {len(each)} against {name}": Estimate.exact(each.count("win")) for name, each in named.items()}


def local_verdicts(ladders: Results) -> Measured:
    """X19: how many audits of each quantity say `learned`, and how far the change of energy climbs."""
    if not ladders:
        return {}
    seen, measured = ladders.where(split=SEEN), {}
    for quantity, rows in seen.groups("quantity").items():
        verdicts = rows.values("verdict")
        measured[f"{quantity}: verdicts of learned, of {len(verdicts)}"] = Estimate.exact(verdicts.count("learned"))
    for split, rows in ladders.groups("split").items():
        verdicts = rows.values("verdict")
        measured[f"{split}: verdicts of learned, of {len(verdicts)}"] = Estimate.exact(verdicts.count("learned"))
    obeyed = seen.values("obeyed", quantity="increment")
    measured[f"increment: obeyed, of {len(obeyed)}"] = Estimate.exact(obeyed.count("yes"))
    return measured


def worlds_named(audits: Results) -> Measured:
    """X18: for each context, how often the third rung and the forecast name the right world, or a wrong one."""
    measured: Measured = {}
    for frames, rows in audits.groups("frames").items():
        listed = [row for row in rows if row["world"] in row["errors"]]
        counts = {
            "right world": sum(row["named"] == row["world"] for row in listed),
            "wrong world": sum(row["named"] not in (row["world"], None) for row in listed),
            "forecast closest to its own world": sum(closest(row) == row["world"] for row in listed),
        }
        context = f"{frames} frame{'s' * (frames > 1)}"
        measured |= {f"{context}: {name}, of {len(listed)}": Estimate.exact(count) for name, count in counts.items()}
    strangers = [row["named"] is not None for row in audits if row["world"] not in row["errors"]]
    return measured | {
        f"unlisted world: mistaken for a listed one, of {len(strangers)}": Estimate.exact(sum(strangers))
    }


def closest(row: Mapping[str, Any]) -> str:
    """The world from whose next frames a model's forecasts depart the least."""
    return str(min(row["errors"], key=row["errors"].get))
