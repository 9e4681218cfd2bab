"""The claims ledger: one JSON entry for each claim, its file, its card on a page, and how two ledgers differ."""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from html import escape
from pathlib import Path
from typing import Any

from phyip.errors import InputError
from phyip.estimate import Estimate
from phyip.files import atomic
from phyip.runs.claims import Claim, Condition, Measured, outcome

LEDGER_FORMAT = 2  # format 1 has no `gate` and no `controls`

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
) -> Entry:
    """A claim's entry. Without measurements, or under the smoke profile, its verdict is `not run`.

    Args:
        rerun: How the run differs from the published one, if it does.
        gate: The worst backbone's measurements. If they fail the claim's gate, the verdict is `inconclusive`.
        controls: The rule's quantities with each named control in the model's place. Those that meet it are listed.
    """
    if gate is not None and claim.gate is None:
        raise InputError(f"Claim {claim.id} has no gate. Record it without one.")
    if measured and profile == "smoke":
        measured = None
        note = "The smoke profile only exercises the code, and gives no verdict."
    verdict = claim.verdict(measured) if measured else "not run"
    passage = None
    if measured and claim.gate and gate is not None:
        failed = [str(condition) for condition in claim.gate.failures(gate)]
        passage = {"measured": _numbers(gate), "failed": failed, "rule": verdict}
        verdict = "inconclusive" if failed else verdict
    return {
        "format": LEDGER_FORMAT,
        "id": claim.id,
        "claim": claim.statement,
        "paper": claim.paper,
        "rule": [str(condition) for condition in claim.conditions],
        "measured": _numbers(measured) if measured else None,
        "verdict": verdict,
        "profile": profile,
        "chapter": chapter,
        "seed": seed,
        "note": note,
        "rerun": rerun,
        "gate": passage,
        "controls": [name for name, its in (controls or {}).items() if measured and claim.verdict(its) == "reproduced"],
    }


def _numbers(measured: Measured) -> dict[str, dict[str, float | None]]:
    return {
        name: {end: float(number) if math.isfinite(number) else None for end, number in asdict(estimate).items()}
        for name, estimate in measured.items()
    }


def estimates(entry: Entry) -> dict[str, Estimate]:
    """The measurements of an entry, or of its gate. JSON's null becomes NaN again."""
    return {
        name: Estimate(**{end: math.nan if number is None else number for end, number in numbers.items()})
        for name, numbers in (entry["measured"] or {}).items()
    }


def complete(claims: Iterable[Claim], recorded: Iterable[Entry], profile: str) -> list[Entry]:
    """For every claim in order, its recorded entry, or else one that says `not run`."""
    found = {item["id"]: item for item in recorded}
    note = "Its chapter was not executed in this build."
    return [found.get(claim.id) or entry(claim, profile=profile, note=note) for claim in claims]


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
    if formats - {1, LEDGER_FORMAT}:
        raise InputError(f"{path} was written by a newer phyip. Upgrade to read it.")
    return [{"gate": None, "controls": []} | item for item in entries]


def _changed_conditions(before: Entry, after: Entry) -> list[str]:
    """A line for each condition of the later rule that came out differently."""
    old, new = estimates(before), estimates(after)
    lines = []
    for condition in after["rule"]:
        quantity, relation, threshold = condition.rsplit(" ", 2)
        if quantity not in old:
            continue
        was, now = (outcome(found[quantity], relation, float(threshold)) for found in (old, new))
        if was != now:
            lines.append(f"  {condition}: {old[quantity]} {was} → {new[quantity]} {now}")
    return lines


def _moved(before: Entry, after: Entry) -> tuple[int, list[str]]:
    """How many of the first entry's numbers with an interval the second has too, and a line for each that left it."""
    new = estimates(after)
    shared = {name: old for name, old in estimates(before).items() if name in new and old.low < old.high}
    return len(shared), [
        f"{before['id']}, {name}: {old} → {new[name]}"
        for name, old in shared.items()
        if not (math.isclose(new[name].value, old.value) or old.low <= new[name].value <= old.high)
    ]


def compare(first: list[Entry], second: list[Entry]) -> str:
    """Each verdict that differs, each number that lies outside the first ledger's interval, and a count of both.

    A claim that neither build ran is not agreement.
    """
    others = {item["id"]: item for item in second}
    pairs = [(item, others[item["id"]]) for item in first if item["id"] in others]
    published = [pair for pair in pairs if pair[0]["paper"]]
    judged = [(before, after) for before, after in published if before["measured"] and after["measured"]]
    differing = [(before, after) for before, after in judged if before["verdict"] != after["verdict"]]
    lines = []
    for before, after in differing:
        lines.append(f"{before['id']}: {before['verdict']} → {after['verdict']}")
        lines += _changed_conditions(before, after)
    lines.append(f"{len(judged) - len(differing)} of {len(judged)} verdicts agree.")
    if missing := len(published) - len(judged):
        lines.append(f"Claims that one build or both did not run: {missing}.")
    numbers = [_moved(before, after) for before, after in pairs]
    outside = [line for _, moved in numbers for line in moved]
    if total := sum(count for count, _ in numbers):
        lines += [*outside, f"{total - len(outside)} of {total} numbers lie inside the first build's interval."]
    return "\n".join(lines)


def estimate_html(estimate: Estimate, spec: str) -> str:
    """A number, with its interval set smaller."""
    number, _, interval = format(estimate, spec).partition(" ")
    return f"{number} <small>{interval}</small>".replace("nan", "n/a")


def badge(verdict: str) -> str:
    """A verdict in its colour."""
    return f'<span class="phyip-verdict {verdict.replace(" ", "-")}">{verdict}</span>'


def verdict_html(entry: Entry) -> str:
    """An entry's badge, followed by the controls that meet its rule with no trained model."""
    if not (controls := entry.get("controls")):
        return badge(entry["verdict"])
    named = f"Also met with no trained model, by: {escape(', '.join(controls))}."
    return f'{badge(entry["verdict"])} <span class="phyip-figure-of">{named}</span>'


def _figure(name: str, estimate: Estimate) -> str:
    return f"{escape(name)}: {estimate_html(estimate, '.4g' if abs(estimate.value) >= 100 else '.3g')}"


def _condition(condition: Condition, estimate: Estimate) -> str:
    said = f"<strong>{condition.outcome(estimate).capitalize()}:</strong> {escape(condition.sentence)}"
    return f'<li>{said} <span class="phyip-figure-of">{_figure(condition.quantity, estimate)}</span></li>'


def _evidence(claim: Claim, entry: Entry) -> str:
    """Each condition of the rule with its outcome and its measurement, and then any other measurements."""
    if not (found := estimates(entry)):
        rule = " ".join(condition.sentence for condition in claim.conditions)
        return f"<p>The rule: {escape(rule)}</p>" if rule else ""
    items = [_condition(condition, found.pop(condition.quantity)) for condition in claim.conditions]
    items += [f"<li>{_figure(name, estimate)}</li>" for name, estimate in found.items()]
    return f"<ul>{''.join(items)}</ul>"


def _gate(claim: Claim, entry: Entry) -> str:
    """Whether the backbones passed their gate and, if not, on what they failed."""
    if not (passage := entry.get("gate")) or not claim.gate:
        return ""
    if not passage["failed"]:
        return '<p class="phyip-gate">Every backbone passed its gate.</p>'
    found = estimates(passage)
    reasons = "".join(_condition(condition, found[condition.quantity]) for condition in claim.gate.failures(found))
    return (
        '<p class="phyip-gate"><strong>A model did not clearly pass its gate, so this test may not have been able '
        f"to succeed.</strong> The rule alone would give: {escape(passage['rule'])}.</p><ul>{reasons}</ul>"
    )


def card(claim: Claim, entry: Entry, label: str = "") -> str:
    """The claim, its verdict, the published figure and ours. `label` is HTML to stand in place of the id."""
    parts = [f"<p><strong>{label or claim.id}. {escape(entry['claim'])}</strong> {verdict_html(entry)}</p>"]
    if entry.get("rerun"):
        parts.append(f'<p class="phyip-rerun">This is no longer the published run: {escape(entry["rerun"])}.</p>')
    if entry["paper"]:
        parts.append(f'<p class="phyip-published">The paper: {escape(entry["paper"])}</p>')
    parts += [_evidence(claim, entry), _gate(claim, entry)]
    if entry["note"]:
        parts.append(f"<p>{escape(entry['note'])}</p>")
    return f'<div class="phyip-claim" id="claim-{claim.id}">{"".join(parts)}</div>'
