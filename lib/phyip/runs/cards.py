"""A claim's card: one line with its statement and verdict, which unfolds to the evidence."""

import math
import re
from collections.abc import Sequence
from html import escape

from phyip.estimate import Estimate
from phyip.runs.claims import Claim, Condition
from phyip.runs.ledger import Entry, condition_outcome, estimates

MEANINGS = {
    "reproduced": "Every condition that we set for this claim holds.",
    "partly": "The main condition that we set for this claim holds, and another fails.",
    "not reproduced": "The main condition fails with our small models. That does not refute the paper at its scale.",
    "inconclusive": "Our experiment cannot tell.",
    "not testable here": "Our models cannot test this claim.",
    "measured": "A question of our own, with no published figure to match.",
    "not run": "This build has no measurement.",
}
PERCENT_SUFFIX = re.compile(r",? (?:in )?%$| \(%\)$")
COMPETENCE = "the check that they are good enough for this test"


def badge(verdict: str) -> str:
    """A verdict in its colour."""
    return f'<span class="phyip-verdict {verdict.replace(" ", "-")}" title="{MEANINGS[verdict]}">{verdict}</span>'


def verdict_html(entry: Entry) -> str:
    """An entry's badge, after a mark for each thing that qualifies it."""
    marks = {}
    if entry["controls"]:
        marks["a control passes too"] = f"Also met with no trained model, by: {', '.join(entry['controls'])}."
    if entry["first"]:
        marks["test changed"] = f"Our first test gave: {entry['first']['verdict']}."
    shown = [f'<span class="phyip-mark" title="{escape(why)}">{mark}</span>' for mark, why in marks.items()]
    return " ".join([*shown, badge(entry["verdict"])])


def _unit(name: str, known: Sequence[Condition]) -> tuple[int, str]:
    """The factor and the sign with which a quantity is shown. Its condition's sentence or its name says which."""
    says = " ".join(each.says for each in known if each.quantity == name)
    if "%}" in says or name.startswith("share of"):
        return 100, "%"
    if "}%" in says or PERCENT_SUFFIX.search(name) or ("MAPE" in name and "/" not in name):
        return 1, "%"
    return 1, ""


def _number(number: float, sign: str) -> str:
    if math.isnan(number):
        return "n/a"
    return format(number, ",.0f" if 100 <= abs(number) < 1e7 else ".3g").replace("-", "−") + sign


def _measurement(name: str, estimate: Estimate, known: Sequence[Condition]) -> str:
    """A quantity's name, its value and any interval."""
    factor, sign = _unit(name, known)
    value, low, high = (_number(factor * number, sign) for number in (estimate.value, estimate.low, estimate.high))
    interval = f" <small>({low} to {high})</small>" if estimate.low < estimate.high else ""
    words = re.sub("^[a-z](?=[a-z ])", lambda first: first[0].upper(), PERCENT_SUFFIX.sub("", name))
    return f"{escape(words)}: {value}{interval}"


def _measurements(part: Entry, known: Sequence[Condition]) -> str:
    """Those of the competence check or of a control, a line each."""
    lines = [_measurement(name, estimate, known) for name, estimate in sorted(estimates(part).items())]
    return f'<span class="phyip-aside">{"<br>".join(lines)}</span>'


def _sentence(condition: str, known: Sequence[Condition]) -> str:
    """A condition in words. One from an older ledger, which the claim no longer has, stays as it was written."""
    return escape(next((each.sentence for each in known if str(each) == condition), condition))


def _conditions(rule: Sequence[str], part: Entry, known: Sequence[Condition]) -> str:
    """A list of conditions, each with its outcome and its measurement."""
    measured, items = estimates(part), []
    for condition in rule:
        quantity, result = condition_outcome(condition, measured)
        figure = _measurement(quantity, measured[quantity], known) if quantity in measured else ""
        said = f"<strong>{result.capitalize()}:</strong> {_sentence(condition, known)}"
        items.append(f'<li>{said} <span class="phyip-aside">{figure}</span></li>')
    return f"<ul>{''.join(items)}</ul>"


def _evidence(claim: Claim, entry: Entry) -> str:
    """Each condition of the rule with its outcome, and then any other measurements."""
    if not (found := estimates(entry)):
        rule = " ".join(_sentence(condition, claim.conditions) for condition in entry["rule"])
        return f"<p>What would count as reproducing it: {rule}</p>" if rule else ""
    judged = [condition_outcome(condition, found)[0] for condition in entry["rule"]]
    others = "".join(f"<li>{_measurement(name, found[name], ())}</li>" for name in found if name not in judged)
    brackets = " (with 95% intervals)" if any(each.low < each.high for each in found.values()) else ""
    parts = [f"<p><strong>We measure</strong>{brackets}:</p>"]
    if entry["rule"]:
        parts.append(_conditions(entry["rule"], entry, claim.conditions))
    if others:
        parts.append(f"{'<p>For comparison:</p>' if judged else ''}<ul>{others}</ul>")
    return f'<div class="phyip-ours">{"".join(parts)}</div>'


def _competence(claim: Claim, entry: Entry) -> str:
    """Whether the models were good enough and, if not, on what they failed and whether that changed the verdict."""
    if not (passage := entry["gate"]):
        return ""
    if not passage["failed"]:
        return f"<p>The models passed {COMPETENCE}.</p>"
    known = claim.gate.conditions if claim.gate else ()
    failed = f"The models did not clearly pass {COMPETENCE}"
    if passage["rule"] == entry["verdict"] or entry["untestable"]:
        return f"<p>{failed}. That matters only for a negative verdict. {_measurements(passage, known)}</p>"
    return (
        f"<p><strong>{failed}, so a failure says little.</strong> The conditions alone would give: "
        f"{escape(passage['rule'])}.</p>{_conditions(passage['failed'], passage, known)}"
    )


def _controls(claim: Claim, entry: Entry) -> str:
    """What the rule says of each control."""
    words = {"reproduced": "passes too", "inconclusive": "unclear"}
    items = [
        f"<li>{escape(name)}: {words.get(its['verdict'], 'does not pass')}. {_measurements(its, claim.conditions)}</li>"
        for name, its in sorted(entry["untrained"].items())
    ]
    parts = []
    if items:
        parts.append(f"<p>As a control, we ran the same test with no trained model:</p><ul>{''.join(items)}</ul>")
    if entry["controls"]:
        parts.append("<p>A result that a control matches is no evidence that the model learned anything.</p>")
    return "".join(parts)


def _first_test(claim: Claim, entry: Entry) -> str:
    """The test as it was before we changed it, with its own conditions and verdict, and why it was changed."""
    if not (first := entry["first"]):
        return ""
    known = claim.as_first_read().conditions if claim.first else ()
    return (
        f"<p><strong>We changed this test after the first results.</strong> {escape(first['why'])}</p>"
        f"<p>Our first test: {escape(first['what'])} {badge(first['verdict'])}</p>"
        f"{_conditions(first['rule'], first, known)}"
    )


def card(claim: Claim, entry: Entry, footer: str = "") -> str:
    """The claim and its verdict, folded over the published figure and ours. `footer` is HTML."""
    edited = '<span class="phyip-mark">not the published run</span> ' if entry.get("rerun") else ""
    line = (
        f'<span class="phyip-id">{claim.id}</span> <span class="phyip-statement">{escape(entry["claim"])}</span> '
        f'<span class="phyip-marks">{edited}{verdict_html(entry)}</span>'
    )
    parts = [f"<p>{MEANINGS[entry['verdict']]} {escape(entry['untestable'] or entry['note'])}</p>"]
    if entry["untestable"] and entry["note"]:
        parts.append(f"<p>{escape(entry['note'])}</p>")
    if entry.get("rerun"):
        parts.append(f"<p><strong>This is no longer the published run: {escape(entry['rerun'])}.</strong></p>")
    if entry["paper"]:
        parts.append(f'<p class="phyip-paper"><strong>The paper reports:</strong> {escape(entry["paper"])}</p>')
    parts += [_evidence(claim, entry), _competence(claim, entry), _controls(claim, entry), _first_test(claim, entry)]
    attributes = f'class="phyip-claim" id="claim-{claim.id}" data-verdict="{entry["verdict"]}"'
    return f"<details {attributes}><summary>{line}</summary>{''.join(parts)}{footer}</details>"
