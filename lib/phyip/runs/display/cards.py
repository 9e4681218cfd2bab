"""A claim's card, as its chapter and the ledger's page both show it."""

from html import escape

from phyip.estimate import Estimate
from phyip.runs.claims import ledger
from phyip.runs.claims.rules import CLAIMS
from phyip.runs.claims.sentences import sentence
from phyip.runs.claims.verdicts import Check
from phyip.runs.display.page import cell_html


def badge(verdict: str) -> str:
    """A verdict in its colour."""
    return f'<span class="phyip-verdict {verdict.replace(" ", "-")}">{verdict}</span>'


def verdict_html(entry: ledger.Entry) -> str:
    """An entry's badge, followed by the controls that meet its rule with no trained model."""
    if not (controls := entry.get("controls")):
        return badge(entry["verdict"])
    named = f"Also met with no trained model, by: {escape(', '.join(controls))}."
    return f'{badge(entry["verdict"])} <span class="phyip-figure-of">{named}</span>'


def _figure(name: str, estimate: Estimate) -> str:
    return f"{escape(name)}: {cell_html(estimate, '.4g' if abs(estimate.value) >= 100 else '.3g')}"


def _condition(check: Check, estimate: Estimate) -> str:
    outcome = f"<strong>{check.outcome(estimate).capitalize()}:</strong> {escape(sentence(check))}"
    return f'<li>{outcome} <span class="phyip-figure-of">{_figure(check.quantity, estimate)}</span></li>'


def _evidence(entry: ledger.Entry) -> str:
    """Each condition of the rule with its outcome and its measurement, and then any other measurements."""
    checks = CLAIMS[entry["id"]].checks
    if not (estimates := ledger.estimates(entry)):
        return f"<p>The rule: {escape(' '.join(map(sentence, checks)))}</p>" if checks else ""
    items = [_condition(check, estimates.pop(check.quantity)) for check in checks]
    items += [f"<li>{_figure(name, estimate)}</li>" for name, estimate in estimates.items()]
    return f"<ul>{''.join(items)}</ul>"


def _gate(entry: ledger.Entry) -> str:
    """Whether the backbones passed their gate and, if not, on what they failed."""
    if not (passage := entry.get("gate")) or not (gate := CLAIMS[entry["id"]].gate):
        return ""
    if not passage["failed"]:
        return '<p class="phyip-gate">Every backbone passed its gate.</p>'
    found = ledger.estimates(passage)
    reasons = "".join(_condition(check, found[check.quantity]) for check in gate.failures(found))
    return (
        '<p class="phyip-gate"><strong>A model did not clearly pass its gate, so this test may not have been able '
        f"to succeed.</strong> The rule alone would give: {escape(passage['rule'])}.</p><ul>{reasons}</ul>"
    )


def card(entry: ledger.Entry, label: str = "") -> str:
    """The claim, its verdict, the published figure and ours. `label` is HTML to stand in place of the id."""
    title = f"<p><strong>{label or entry['id']}. {escape(entry['claim'])}</strong> {verdict_html(entry)}</p>"
    paper = f'<p class="phyip-published">The paper: {escape(entry["paper"])}</p>' if entry["paper"] else ""
    note = f"<p>{escape(entry['note'])}</p>" if entry["note"] else ""
    if entry.get("rerun"):
        title += f'<p class="phyip-rerun">This is no longer the published run: {escape(entry["rerun"])}.</p>'
    return (
        f'<div class="phyip-claim" id="claim-{entry["id"]}">{title}{paper}{_evidence(entry)}{_gate(entry)}{note}</div>'
    )
