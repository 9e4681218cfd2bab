"""The ledger as HTML, for the claims page and the landing page to include."""

from collections import Counter
from html import escape

from phyip.runs.ledger import Entry, badge, card, verdict_html
from phyip.runs.old_claims.rules import GROUPS
from phyip.runs.old_claims.verdicts import VERDICTS
from phyip.runs.page import table_html as table


def _link(entry: Entry) -> str:
    address = f"../notebooks/{entry['chapter']}.html#claim-{entry['id']}"
    return f'<a href="{address}">{entry["id"]}</a>' if entry["chapter"] else str(entry["id"])


def _grouped(entries: list[Entry]) -> dict[str, list[Entry]]:
    by_id = {entry["id"]: entry for entry in entries}
    groups = {title: [by_id[claim.id] for claim in claims if claim.id in by_id] for title, claims in GROUPS.items()}
    return {title: group for title, group in groups.items() if group}


def full(entries: list[Entry]) -> str:
    """Markdown with a section of cards for each group of claims."""
    return "\n\n".join(
        f"## {title}\n\n{''.join(card(entry, _link(entry)) for entry in group)}"
        for title, group in _grouped(entries).items()
    )


def summary(entries: list[Entry]) -> str:
    """The count of each verdict among the published claims, and a table of each group of them."""
    published = [entry for entry in entries if entry["paper"]]
    counts = Counter(entry["verdict"] for entry in published)
    tally = " ".join(f"{badge(verdict)}&nbsp;{counts[verdict]}&emsp;" for verdict in VERDICTS if counts[verdict])
    tables = [
        table(("", title, ""), [(_link(e), escape(e["claim"]), verdict_html(e)) for e in group], "summary")
        for title, group in _grouped(published).items()
    ]
    return f"<p>{tally}</p>\n{''.join(tables)}\n"
