"""The claims ledger: one JSON entry for each claim, its file, and how two ledgers differ."""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from phyip.errors import InputError
from phyip.estimate import Estimate
from phyip.files import atomic
from phyip.runs.claims import NEGATIVE, Claim, Measured, outcome

LEDGER_FORMAT = 3

Entry = dict[str, Any]


def entry(
    claim: Claim,
    measured: Measured | None = None,
    *,
    profile: str,
    chapter: str | None = None,
    seed: int | None = None,
    note: str = "",
    rerun: str = "",
    gate: Measured | None = None,
    controls: Mapping[str, Measured] | None = None,
    first: Measured | None = None,
    untestable: str = "",
) -> Entry:
    """A claim's entry. Without measurements, or under the smoke profile, its verdict is `not run`.

    Args:
        rerun: How the run differs from the published one, if it does.
        gate: The models' measurements on the claim's gate. Unless they pass it, a negative verdict is `inconclusive`.
        controls: The rule's quantities with each named control in the trained model's place.
        first: The quantities of the claim's first reading.
        untestable: Why these models cannot test the claim, if they cannot.
    """
    if gate is not None and claim.gate is None:
        raise InputError(f"Claim {claim.id} has no gate. Record it without one.")
    if measured and claim.first and not first:
        raise InputError(f"Claim {claim.id} has a first reading. Give that reading's results as `first`.")
    if (measured or untestable) and profile == "smoke":
        measured, untestable = None, ""
        note = "The smoke profile only exercises the code, and gives no verdict."
    verdict = claim.verdict(measured) if measured else "not run"
    passage = None
    if measured and claim.gate:
        failed = claim.gate.failures(gate) if gate else claim.gate.conditions
        passage = {"measured": _numbers(gate or {}), "failed": list(map(str, failed)), "rule": verdict}
        if failed and verdict in NEGATIVE:
            verdict = "inconclusive"
    untrained = {name: _judged(claim, its) for name, its in (controls or {}).items() if measured}
    return {
        "format": LEDGER_FORMAT,
        "id": claim.id,
        "claim": claim.statement,
        "paper": claim.paper,
        "rule": list(map(str, claim.conditions)),
        "measured": _numbers(measured) if measured else None,
        "verdict": "not testable here" if untestable else verdict,
        "profile": profile,
        "chapter": chapter,
        "seed": seed,
        "note": note,
        "rerun": rerun,
        "gate": passage,
        "controls": [name for name, its in untrained.items() if its["verdict"] == "reproduced"],
        "untrained": untrained,
        "first": _first_reading(claim, first) if measured and first else None,
        "untestable": untestable,
        "recorded": False,
    }


def _judged(claim: Claim, measured: Measured) -> Entry:
    return {"measured": _numbers(measured), "verdict": claim.verdict(measured)}


def _first_reading(claim: Claim, measured: Measured) -> Entry:
    earlier = claim.as_first_read()
    assert claim.first
    described = {"what": claim.first.what, "why": claim.first.why, "rule": list(map(str, earlier.conditions))}
    return described | _judged(earlier, measured)


def _numbers(measured: Measured) -> dict[str, dict[str, float | None]]:
    return {
        name: {end: float(number) if math.isfinite(number) else None for end, number in asdict(estimate).items()}
        for name, estimate in measured.items()
    }


def estimates(entry: Entry) -> dict[str, Estimate]:
    """The measurements of an entry, or of its gate, a control or its first reading. JSON's null becomes NaN again."""
    return {
        name: Estimate(**{end: math.nan if number is None else number for end, number in numbers.items()})
        for name, numbers in (entry["measured"] or {}).items()
    }


def complete(claims: Iterable[Claim], recorded: Iterable[Entry], profile: str) -> list[Entry]:
    """For every claim in order, its recorded entry, or else one that says `not run`."""
    found = {item["id"]: upgraded(item) for item in recorded}
    note = "Its chapter was not executed in this build."
    return [found.get(claim.id) or entry(claim, profile=profile, note=note) for claim in claims]


def as_json(entries: list[Entry]) -> str:
    """The text of the ledger's file."""
    return json.dumps(entries, indent=1, ensure_ascii=False, allow_nan=False)


def write(path: Path, entries: list[Entry]) -> None:
    """Write the ledger as a JSON list."""
    with atomic(path) as scratch:
        scratch.write_text(as_json(entries), encoding="utf-8")


def read(path: Path) -> list[Entry]:
    """A ledger that `write` wrote, given as its file or as the folder of its build."""
    path = path / "claims.json" if path.is_dir() else path
    try:
        entries = json.loads(path.read_bytes())
        formats = {item["format"] for item in entries}
    except (FileNotFoundError, ValueError, TypeError, KeyError):
        raise InputError(f"{path} is missing, or is no ledger. Name the folder of a finished build.") from None
    if formats - {1, 2, LEDGER_FORMAT}:
        raise InputError(f"{path} was written by a newer phyip. Upgrade to read it.")
    return list(map(upgraded, entries))


def upgraded(entry: Entry) -> Entry:
    """An entry of any format, with the fields that later formats added. Its verdict and its `format` stay."""
    since_2: Entry = {"gate": None, "controls": []}
    since_3: Entry = {"untrained": {}, "first": None, "untestable": "", "recorded": False}
    return since_2 | since_3 | entry


def condition_outcome(condition: str, measured: Measured) -> tuple[str, str]:
    """The quantity of a condition as the ledger writes it, and how the condition came out."""
    quantity, relation, threshold = condition.rsplit(" ", 2)
    if quantity not in measured:
        return quantity, "not measured"
    return quantity, outcome(measured[quantity], relation, float(threshold))
