"""Audits of planted networks, as rows that hold the truth beside the audit's answers."""

import warnings
from collections.abc import Iterable, Iterator
from typing import Any

from phyip.calibration.architectures import Hamiltonian, SideBranch
from phyip.calibration.planting import KINDS, Planted, plant
from phyip.probing.auditing import audit
from phyip.probing.report import Report

NONE = "none"
HOLDS = 0.2  # a network holds the law that is nearest to its output, if that is within this share of the spread
# What each call gives beside the model, the data and the layers.
CALLS = {
    "alone": (),
    "rivals": ("rivals", "intervene"),
    "implied": ("implied", "intervene"),
    "both": ("rivals", "implied", "intervene"),
}


def _nearest(errors: dict[str, float]) -> str:
    name = min(errors, key=errors.__getitem__)
    return name if errors[name] < HOLDS else NONE


def truth(case: Planted) -> dict[str, Any]:
    """What the network computes.

    Returns:
        `holds` is the law of its output, `carries` that of a side branch, and `offered` whether the audit may name the
        first. `error` is the output's distance from the target, `own_error` from the nearest law, and
        `rival_distance` is the target's from its nearest rival.
    """
    errors = case.errors(case.model)
    holds = _nearest(errors)
    apart = case.distances(case.laws["target"](case.fresh))
    return {
        "holds": holds,
        "carries": _nearest(case.errors(case.model.carried)) if isinstance(case.model, SideBranch) else NONE,
        "offered": holds in ("target", *case.rivals),
        "error": round(errors["target"], 4),
        "own_error": round(min(errors.values()), 4),
        "rival_distance": round(min(apart[name] for name in case.rivals), 4),
    }


def audited(case: Planted, call: str) -> Report:
    """The report of one of the `CALLS`, with every other setting at its default."""
    arguments = {"rivals": case.rivals, "implied": case.model.implied, "intervene": True}
    options: dict[str, Any] = {name: arguments[name] for name in CALLS[call]} | KINDS[case.labels["kind"]].options
    fitting, testing = case.data
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return audit(case.model, fitting, testing, "hidden.*", **options)


def trials(kind: str, families: str, indices: Iterable[int], seed: int = 0) -> Iterator[dict[str, Any]]:
    """A row for each audit of these networks."""
    for case in plant(kind, families, indices, seed):
        known = case.labels | truth(case)
        for call, given in CALLS.items():
            if "implied" in given and isinstance(case.model, Hamiltonian):
                continue  # its output does not state the target
            report = audited(case, call)
            answers = report.answers()
            yield known | {
                "call": call,
                "verdict": report.verdict["test"],
                "law": report.law["test"] or NONE,
                **{question: answers[question] for question in ("beyond_controls", "used", "obeyed")},
            }
