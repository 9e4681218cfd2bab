"""The claims ledger: one JSON entry for each claim, its file, its card on a page, and how two ledgers differ."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from html import escape
from pathlib import Path
from typing import Any

from phyip.errors import InputError
from phyip.estimate import Estimate
from phyip.files import atomic
from phyip.runs.claims import NEGATIVE, Claim, Condition, Measured, outcome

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
    if formats - {1, 2, LEDGER_FORMAT}:
        raise InputError(f"{path} was written by a newer phyip. Upgrade to read it.")
    return list(map(upgraded, entries))


def upgraded(entry: Entry) -> Entry:
    """An entry of any format, with the fields that later formats added. Its verdict and its `format` stay."""
    since_2: Entry = {"gate": None, "controls": []}
    since_3: Entry = {"untrained": {}, "first": None, "untestable": ""}
    return since_2 | since_3 | entry


def _outcome(condition: str, measured: Measured) -> tuple[str, str]:
    """The quantity of a condition as the ledger writes it, and how the condition came out."""
    quantity, relation, threshold = condition.rsplit(" ", 2)
    if quantity not in measured:
        return quantity, "not measured"
    return quantity, outcome(measured[quantity], relation, float(threshold))


def _same_reading(entry: Entry, other: Entry) -> Entry:
    """The entry's first reading if the other entry was measured before that was replaced, and else the entry."""
    return entry["first"] if entry["first"] and not other["first"] else entry


def _why_different(before: Entry, after: Entry) -> list[str]:
    """Lines on a change of reading, on each condition that came out differently, and on a change of the rules."""
    earlier, later = _same_reading(before, after), _same_reading(after, before)
    lines = []
    if bool(before["first"]) != bool(after["first"]):
        lines.append(f"  the reading was changed; the first one gives {earlier['verdict']} → {later['verdict']}")
    old, new = estimates(earlier), estimates(later)
    for condition in later["rule"]:
        (quantity, was), (_, now) = _outcome(condition, old), _outcome(condition, new)
        if was != now and quantity in old and quantity in new:
            lines.append(f"  {condition}: {old[quantity]} {was} → {new[quantity]} {now}")
    if not lines and (before["format"] < 3) != (after["format"] < 3):
        lines.append("  no condition changed; a ledger before format 3 has other rules for gates and for `partly`")
    return lines


def _moved(before: Entry, after: Entry) -> tuple[int, list[str]]:
    """How many of the first entry's numbers with an interval the second has too, and a line for each that left it."""
    earlier, new = estimates(_same_reading(before, after)), estimates(_same_reading(after, before))
    shared = {name: old for name, old in earlier.items() if name in new and old.low < old.high}
    return len(shared), [
        f"{before['id']}, {name}: {old} → {new[name]}"
        for name, old in shared.items()
        if not (math.isclose(new[name].value, old.value) or old.low <= new[name].value <= old.high)
    ]


def compare(first: list[Entry], second: list[Entry]) -> str:
    """Each verdict that differs, each number that lies outside the first ledger's interval, and a count of both.

    A claim that neither build ran is not agreement. Numbers are compared under the same reading.
    """
    others = {item["id"]: item for item in second}
    pairs = [(item, others[item["id"]]) for item in first if item["id"] in others]
    published = [pair for pair in pairs if pair[0]["paper"]]
    judged = [(before, after) for before, after in published if "not run" not in (before["verdict"], after["verdict"])]
    differing = [(before, after) for before, after in judged if before["verdict"] != after["verdict"]]
    lines = []
    for before, after in differing:
        lines.append(f"{before['id']}: {before['verdict']} → {after['verdict']}")
        lines += _why_different(before, after)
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
    """An entry's badge, followed by the controls that meet its rule and by the verdict of its first reading."""
    remarks = []
    if entry["controls"]:
        remarks.append(f"Also met with no trained model, by: {escape(', '.join(entry['controls']))}.")
    if entry["first"]:
        remarks.append(f"On our first reading: {entry['first']['verdict']}.")
    return badge(entry["verdict"]) + "".join(f' <span class="phyip-figure-of">{remark}</span>' for remark in remarks)


def _figure(name: str, estimate: Estimate) -> str:
    return f"{escape(name)}: {estimate_html(estimate, '.4g' if abs(estimate.value) >= 100 else '.3g')}"


def _figures(part: Entry) -> str:
    """The measurements of a gate, a control or a first reading, on one line."""
    figures = "; ".join(_figure(name, estimate) for name, estimate in sorted(estimates(part).items()))
    return f'<span class="phyip-figure-of">{figures}</span>'


def _sentence(condition: str, known: Iterable[Condition]) -> str:
    """A condition in words. One from an older ledger, which the claim no longer has, stays as it was written."""
    return escape(next((each.sentence for each in known if str(each) == condition), condition))


def _conditions(rule: Sequence[str], known: Sequence[Condition], measured: Measured) -> str:
    """List items with each condition, its outcome and its measurement."""
    items = []
    for condition in rule:
        quantity, result = _outcome(condition, measured)
        figure = _figure(quantity, measured[quantity]) if quantity in measured else ""
        said = f"<strong>{result.capitalize()}:</strong> {_sentence(condition, known)}"
        items.append(f'<li>{said} <span class="phyip-figure-of">{figure}</span></li>')
    return "".join(items)


def _evidence(claim: Claim, entry: Entry) -> str:
    """Each condition of the rule with its outcome and its measurement, and then any other measurements."""
    if not (found := estimates(entry)):
        rule = " ".join(_sentence(condition, claim.conditions) for condition in entry["rule"])
        return f"<p>The rule: {rule}</p>" if rule else ""
    judged = [_outcome(condition, found)[0] for condition in entry["rule"]]
    others = [f"<li>{_figure(name, estimate)}</li>" for name, estimate in found.items() if name not in judged]
    return f"<ul>{_conditions(entry['rule'], claim.conditions, found)}{''.join(others)}</ul>"


def _gate(claim: Claim, entry: Entry) -> str:
    """Whether the models passed their gate and, if not, on what they failed and whether that changed the verdict."""
    if not (passage := entry["gate"]):
        return ""
    if not passage["failed"]:
        return '<p class="phyip-gate">The models passed their gate.</p>'
    if passage["rule"] == entry["verdict"] or entry["untestable"]:
        said = "The models did not clearly pass their gate, which matters only for a negative verdict."
        return f'<p class="phyip-gate">{said} {_figures(passage)}</p>'
    reasons = _conditions(passage["failed"], claim.gate.conditions if claim.gate else (), estimates(passage))
    return (
        '<p class="phyip-gate"><strong>The models did not clearly pass their gate, so this test may not have been able '
        f"to succeed.</strong> The rule alone would give: {escape(passage['rule'])}.</p><ul>{reasons}</ul>"
    )


def _untrained(entry: Entry) -> str:
    """What the rule says of each control."""
    if not entry["untrained"]:
        return ""
    words = {"reproduced": "meets it", "inconclusive": "unclear"}
    items = [
        f"<li>{escape(name)}: {words.get(its['verdict'], 'does not meet it')}. {_figures(its)}</li>"
        for name, its in sorted(entry["untrained"].items())
    ]
    return f"<p>The same rule with no trained model:</p><ul>{''.join(items)}</ul>"


def _first(claim: Claim, entry: Entry) -> str:
    """The first reading, with its own conditions and verdict, and why it was changed."""
    if not (first := entry["first"]):
        return ""
    known = claim.as_first_read().conditions if claim.first else ()
    return (
        f"<p><strong>We changed this test after the first results.</strong> {escape(first['why'])}</p>"
        f"<p>Our first reading: {escape(first['what'])} {badge(first['verdict'])}</p>"
        f"<ul>{_conditions(first['rule'], known, estimates(first))}</ul>"
    )


def card(claim: Claim, entry: Entry, label: str = "") -> str:
    """The claim, its verdict, the published figure and ours. `label` is HTML to stand in place of the id."""
    parts = [f"<p><strong>{label or claim.id}. {escape(entry['claim'])}</strong> {verdict_html(entry)}</p>"]
    if entry.get("rerun"):
        parts.append(f'<p class="phyip-rerun">This is no longer the published run: {escape(entry["rerun"])}.</p>')
    if entry["paper"]:
        parts.append(f'<p class="phyip-published">The paper: {escape(entry["paper"])}</p>')
    if entry["untestable"]:
        parts.append(f"<p><strong>Why it cannot be tested here:</strong> {escape(entry['untestable'])}</p>")
    parts += [_evidence(claim, entry), _gate(claim, entry), _untrained(entry)]
    if entry["note"]:
        parts.append(f"<p>{escape(entry['note'])}</p>")
    parts.append(_first(claim, entry))
    return f'<div class="phyip-claim" id="claim-{claim.id}">{"".join(parts)}</div>'
