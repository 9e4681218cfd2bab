"""A claim's card, as its chapter and the ledger's page both show it."""

from html import escape

from phyip.runs.claims import ledger
from phyip.runs.claims.rules import CLAIMS
from phyip.runs.display.page import cell_html


def badge(verdict: str) -> str:
    """A verdict in its colour."""
    return f'<span class="phyip-verdict {verdict.replace(" ", "-")}">{verdict}</span>'


def verdict_html(entry: ledger.Entry) -> str:
    """An entry's badge, followed by the controls that meet its rule with no trained model."""
    if not (controls := entry.get("controls")):
        return badge(entry["verdict"])
    return f"{badge(entry['verdict'])} <small>Controls that meet this rule: {escape(', '.join(controls))}.</small>"


def _evidence(entry: ledger.Entry) -> str:
    """The measurements as a list. Those that the rule asks for come first, each with its outcome."""
    checks = {check.quantity: check for check in CLAIMS[entry["id"]].checks}
    if not (estimates := ledger.estimates(entry)):
        return f"<p>Rule: {escape('; '.join(entry['rule']))}.</p>" if entry["rule"] else ""
    items = []
    for name in [name for name in {**checks, **estimates} if name in estimates]:
        estimate, check = estimates[name], checks.get(name)
        item = f"{escape(name)}: {cell_html(estimate, '.4g' if abs(estimate.value) >= 100 else '.3g')}"
        if check:
            item += f" <em>(needs {escape(check.relation)} {check.threshold:g}: {check.outcome(estimate)})</em>"
        items.append(f"<li>{item}</li>")
    return f"<ul>{''.join(items)}</ul>"


def _gate(entry: ledger.Entry) -> str:
    """Whether the backbones passed their gate and, if not, on what they failed."""
    if not (passage := entry.get("gate")) or not (gate := CLAIMS[entry["id"]].gate):
        return ""
    if not passage["failed"]:
        return '<p class="phyip-gate">Every backbone passed its gate.</p>'
    found = ledger.estimates(passage)
    reasons = "; ".join(
        f"{escape(check.quantity)} is {cell_html(found[check.quantity], '.3g')}, and must be "
        f"{'above' if check.relation == '>' else 'below'} {check.threshold:g}"
        for check in gate.failures(found)
    )
    return (
        f'<p class="phyip-gate"><strong>A backbone failed its gate, so this test may not have been able to succeed:'
        f"</strong> {reasons}. The rule alone would give: {escape(passage['rule'])}.</p>"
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
