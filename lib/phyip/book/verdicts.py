"""The claims as the book lists them: a tally, and the ledger page."""

import base64
from collections.abc import Iterable

from phyip.runs import ledger
from phyip.runs.cards import badge, card
from phyip.runs.claims import VERDICTS, Claim
from phyip.runs.ledger import Entry
from phyip.runs.page import table_html

# The ledger's sections in order, by the letter of a claim's id.
GROUPS = {
    "B": "Paper 1: the probe bound",
    "O": "Paper 1: orbits",
    "S": "Paper 1: orbits",
    "F": "Paper 1: fluids",
    "R": "Paper 2: the plant",
    "L": "Neighbouring papers",
    "X": "Our own questions",
}


def _link(entry: Entry, words: str = "") -> str:
    address = f"../notebooks/{entry['chapter']}.html#claim-{entry['id']}"
    return f'<a href="{address}">{words or entry["id"]}</a>' if entry["chapter"] else str(entry["id"])


def _grouped(entries: list[Entry]) -> dict[str, list[Entry]]:
    groups: dict[str, list[Entry]] = {}
    for entry in entries:
        groups.setdefault(GROUPS[entry["id"][0]], []).append(entry)
    return groups


def _by_verdict(entries: list[Entry]) -> dict[str, list[Entry]]:
    groups = {verdict: [entry for entry in entries if entry["verdict"] == verdict] for verdict in VERDICTS}
    return {verdict: group for verdict, group in groups.items() if group}


def _named(entries: list[Entry]) -> str:
    return f"{len(entries)} ({', '.join(map(_link, entries))})"


def _remarks(published: list[Entry]) -> list[str]:
    """Sentences on the reproduced claims that need no trained model, and on the claims whose test was changed."""
    reproduced = [entry for entry in published if entry["verdict"] == "reproduced"]
    unmet = [entry for entry in reproduced if not entry["controls"]]
    kinds = {
        "Reproduced, but also met with no trained model": [entry for entry in reproduced if entry["controls"]],
        "Reproduced, and not clearly met by any control": [entry for entry in unmet if entry["untrained"]],
        "Reproduced, with no control measured": [entry for entry in unmet if not entry["untrained"]],
        "Tested in a way that we changed after the first results": [entry for entry in published if entry["first"]],
    }
    return [f"{words}: {_named(found)}." for words, found in kinds.items() if found]


def tally(entries: list[Entry]) -> str:
    """For each verdict, the published claims that have it, and then what qualifies that count."""
    published = [entry for entry in entries if entry["paper"]]
    rows = [
        (badge(verdict), str(len(found)), ", ".join(map(_link, found)))
        for verdict, found in _by_verdict(published).items()
    ]
    remarks = "".join(f"<li>{remark}</li>" for remark in _remarks(published))
    return table_html(("Verdict", f"Of {len(published)}", "Claims"), rows, "tally") + f"<ul>{remarks}</ul>"


def _filter(entries: list[Entry]) -> str:
    """A radio button for each verdict, which phyip.js brings to life."""
    radio = '<label><input type="radio" name="verdict" autocomplete="off" value="{}"{}> {} ({})</label>'
    options = [radio.format("", " checked", "all", len(entries))]
    options += [radio.format(verdict, "", verdict, len(found)) for verdict, found in _by_verdict(entries).items()]
    return f'<fieldset class="phyip-filter pst-js-only"><legend>Show</legend>{"".join(options)}</fieldset>'


def _download(entries: list[Entry]) -> str:
    """A link that holds the file. From `file://`, a browser would show a linked file in place of saving it."""
    content = f"data:application/json;base64,{base64.b64encode(ledger.as_json(entries).encode()).decode()}"
    return f'<p><a download="claims.json" href="{content}">Download the ledger as claims.json</a></p>'


def _way_to_chapter(entry: Entry) -> str:
    return f"<p>{_link(entry, 'Go to the experiment')}</p>" if entry["chapter"] else ""


def ledger_page(entries: list[Entry], claims: Iterable[Claim]) -> str:
    """Markdown with the download, the filter, and a section of cards for each group of claims."""
    by_id = {claim.id: claim for claim in claims}
    sections = [_download(entries), _filter(entries)]
    for title, group in _grouped(entries).items():
        cards = "".join(card(by_id[entry["id"]], entry, _way_to_chapter(entry)) for entry in group)
        sections.append(f"## {title}\n\n{cards}")
    return "\n\n".join(sections) + "\n"
