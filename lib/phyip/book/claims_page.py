"""The ledger as HTML, for the claims page and the landing page to include."""

from collections import Counter
from html import escape

from phyip.runs.chapter import evidence_html, verdict_html
from phyip.runs.claims import GROUPS
from phyip.runs.ledger import Entry
from phyip.runs.tables import table
from phyip.runs.verdicts import VERDICTS


def _link(entry: Entry, text: str) -> str:
    return (
        f'<a href="../notebooks/{entry["chapter"]}.html#claim-{entry["id"]}">{text}</a>' if entry["chapter"] else text
    )


def _row(entry: Entry) -> tuple[str, ...]:
    paper = f'<p class="phyip-published">The paper: {escape(entry["paper"])}</p>' if entry["paper"] else ""
    rule = f"<p>Rule: {escape('; '.join(entry['rule']))}.</p>" if entry["rule"] and not entry["measured"] else ""
    claim, evidence = escape(entry["claim"]) + paper, evidence_html(entry) + rule
    return _link(entry, entry["id"]), claim, evidence, verdict_html(entry["verdict"])


def full(entries: list[Entry]) -> str:
    """Markdown with one table for each group of claims."""
    by_id = {entry["id"]: entry for entry in entries}
    head = ("Id", "Claim", "We measure", "Verdict")
    return "\n\n".join(
        f"## {title}\n\n{table(head, [_row(by_id[claim.id]) for claim in claims], 'ledger')}"
        for title, claims in GROUPS.items()
    )


def summary(entries: list[Entry]) -> str:
    """The count of each verdict, and the published claims that have one."""
    counts = Counter(entry["verdict"] for entry in entries)
    tally = " ".join(f"{verdict_html(verdict)}&nbsp;{counts[verdict]}&emsp;" for verdict in VERDICTS if counts[verdict])
    rows = [
        (_link(entry, entry["id"]), escape(entry["claim"]), verdict_html(entry["verdict"]))
        for entry in entries
        if entry["paper"] and entry["measured"]
    ]
    return f"<p>{tally}</p>\n{table((), rows, 'summary')}\n"
