"""The claims ledger: one JSON entry for each claim, measured or not."""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from phyip.errors import InputError, require_choice
from phyip.estimate import Estimate
from phyip.runs.claims.rules import CLAIMS
from phyip.runs.store.files import atomic

LEDGER_FORMAT = 2  # format 1 has no `gate` and no `controls`

Entry = dict[str, Any]


def entry(
    claim_id: str,
    measured: Mapping[str, Estimate] | None = None,
    *,
    profile: str,
    chapter: str | None = None,
    seed: int | None = None,
    note: str = "",
    rerun: str = "",
    gate: Mapping[str, Estimate] | None = None,
    controls: Mapping[str, Mapping[str, Estimate]] | None = None,
) -> Entry:
    """A claim's entry. Without measurements, or under the smoke profile, its verdict is `not run`.

    `rerun` says how the run differs from the published one, if it does. `gate` holds the measurements that the claim's
    gate asks for. If they fail it, the verdict is `inconclusive`, whatever the rule gives. `controls` holds
    the rule's measurements with each named control in the model's place. The entry lists those that meet the rule.
    """
    require_choice("claim", claim_id, CLAIMS)
    claim = CLAIMS[claim_id]
    verdict = claim.verdict(measured) if measured else "not run"
    if gate is not None and claim.gate is None:
        raise InputError(f"Claim {claim.id} has no gate. Record it without one.")
    passage = None
    if measured and claim.gate and gate is not None:
        failed = [str(check) for check in claim.gate.failures(gate)]
        passage = {"measured": {name: _numbers(each) for name, each in gate.items()}, "failed": failed, "rule": verdict}
        verdict = "inconclusive" if failed else verdict
    if measured and profile == "smoke":
        measured, passage, verdict = None, None, "not run"
        note = "The smoke profile only exercises the code, and gives no verdict."
    return {
        "format": LEDGER_FORMAT,
        "id": claim.id,
        "claim": claim.claim,
        "paper": claim.paper,
        "rule": [str(check) for check in claim.checks],
        "measured": {name: _numbers(estimate) for name, estimate in measured.items()} if measured else None,
        "verdict": verdict,
        "profile": profile,
        "chapter": chapter,
        "seed": seed,
        "note": note,
        "rerun": rerun,
        "gate": passage,
        "controls": [name for name, its in (controls or {}).items() if measured and claim.verdict(its) == "reproduced"],
    }


def _numbers(estimate: Estimate) -> dict[str, float | None]:
    return {name: float(number) if math.isfinite(number) else None for name, number in asdict(estimate).items()}


def estimates(entry: Entry) -> dict[str, Estimate]:
    """The measurements of an entry, or of its gate. JSON's null becomes NaN again."""
    return {
        name: Estimate(**{end: math.nan if number is None else number for end, number in numbers.items()})
        for name, numbers in (entry["measured"] or {}).items()
    }


def complete(recorded: Iterable[Entry], profile: str) -> list[Entry]:
    """Every claim in order: its recorded entry, or else one that says `not run`."""
    found = {item["id"]: item for item in recorded}
    return [
        found.get(id) or entry(id, profile=profile, note="Its chapter was not executed in this build.") for id in CLAIMS
    ]


def write(path: Path, entries: list[Entry]) -> None:
    """Write the ledger as a JSON list."""
    with atomic(path) as scratch:
        scratch.write_text(json.dumps(entries, indent=1, ensure_ascii=False, allow_nan=False), encoding="utf-8")


def read(path: Path) -> list[Entry]:
    """A ledger that `write` wrote, given as its file or as the folder of its build."""
    path = path / "claims.json" if path.is_dir() else path
    try:
        entries = json.loads(path.read_bytes())
        formats = {item["format"] for item in entries}
    except (FileNotFoundError, ValueError, TypeError, KeyError):
        raise InputError(f"{path} is missing, or is no ledger. Name the folder of a finished build.") from None
    if formats - {1, LEDGER_FORMAT} or any(item["id"] not in CLAIMS for item in entries):
        raise InputError(f"{path} was written by a newer phyip. Upgrade to read it.")
    return [{"gate": None, "controls": []} | item for item in entries]
