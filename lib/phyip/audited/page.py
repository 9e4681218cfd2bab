"""Rows as one HTML page that needs no other file and has no script. Every name and label is escaped."""

import re
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

from phyip.audited.row import Outcome, Row
from phyip.files import atomic, require_ours
from phyip.probing.questions import QUESTIONS

START = '<!doctype html>\n<html lang="en" class="phyip-audited">'
HEAD = """<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #222; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
h1, h2, p, li, dd { overflow-wrap: anywhere } h2 { font-size: 1.15rem; margin-top: 2.5rem } h3 { font-size: 1rem }
.wide, pre { overflow-x: auto } pre { background: #f4f4f4; padding: .7rem }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .5rem; text-align: left; vertical-align: top } tbody { border-top: 1px solid #ccc }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .1rem 1rem } dd { margin: 0 }
dt, small, .not-asked { color: #666 } td.answer, td small { white-space: nowrap }
td.yes { background: #d4efe6 } td.no { background: #f8e0cc } td.unclear { background: #fbf1cf }
</style>"""
MEANINGS = {
    "Decodable": "A linear probe reads the quantity from a layer of the model.",
    "Beyond controls": "It does so clearly better than from the raw input, and from the network with random weights.",
    "Specific": "The model's output follows this law, and not a rival.",
    "Used": "Erasing the quantity from the layer changes the output, and no correlate is the cause.",
    "Obeyed": "The model's own output states the law, with no probe.",
    "Verdict": "Learned: those of the first three that were asked say yes. Trivial: decodable, but a control does as "
    "well, or the output does not follow the law. Absent: not decodable. Inconclusive: the data cannot tell.",
    "R²": "The share of the quantity's variance that the probe explains, with its 95% interval. Below 0, the probe is "
    "worse than a constant.",
}


def html(rows: Iterable[Row], title: str = "Audited models") -> str:
    """The page: a table with a column for each rung, and then each row's reasons, controls and origin."""
    numbered = list(enumerate(rows, start=1))
    audited = [(number, row) for number, row in numbered if row.outcomes]
    parts = [
        f"{START}<head>{HEAD}{_tag('title', title)}</head><body>{_tag('h1', title)}",
        *(_audits(audited) if audited else []),
        *_examinations(numbered),
        *(_section(number, row) for number, row in numbered),
        "</body></html>\n",
    ]
    return "\n".join(parts)


def write(rows: Sequence[Row], out: Path, title: str) -> None:
    """Save the page. It replaces only a page of this kind."""
    with atomic(require_ours(out, "a page that `phyip table` wrote", re.escape(START))) as scratch:
        scratch.write_bytes(html(rows, title).encode(errors="replace"))


def _tag(name: str, text: object) -> str:
    """An element that holds escaped text."""
    return f"<{name}>{escape(str(text))}</{name}>"


def _heading(question: str) -> str:
    return question.replace("_", " ").capitalize()


def _answer(answer: str) -> str:
    """A coloured cell. An answer is one of a few fixed words, so it needs no escaping."""
    return f'<td class="answer {answer.replace(" ", "-")}">{answer}</td>'


def _definitions(terms: dict[str, str]) -> str:
    """A definition list of the terms that have a text."""
    items = "".join(_tag("dt", term) + _tag("dd", text) for term, text in terms.items() if text)
    return f"<dl>{items}</dl>"


def _table(columns: Iterable[str], body: Iterable[str]) -> str:
    head = "".join(_tag("th", name) for name in columns)
    return f'<div class="wide"><table><thead><tr>{head}</tr></thead>{"".join(body)}</table></div>'


def _audits(numbered: Sequence[tuple[int, Row]]) -> list[str]:
    body = (_table_lines(number, row) for number, row in numbered)
    return [
        "<p>Does a model hold a physical quantity? phyip's questions are explained below the table. "
        "A model's name leads to the reasons.</p>",
        _table(["Model", "System", "Quantity", "Test split", *map(_heading, QUESTIONS), "Verdict", "R²"], body),
        f"<h2>How to read it</h2>{_definitions(MEANINGS)}",
    ]


def _examinations(numbered: Sequence[tuple[int, Row]]) -> list[str]:
    """A table with a line for each check of each examined model, if there are any."""
    body = []
    for number, row in numbered:
        if exam := row.examination:
            lines = [
                _tag("td", exam.title(*key)) + _answer(found.answer) + _tag("td", found.gist)
                for key, found in exam.findings.items()
            ]
            body.append(_spanned([_link(number, row), escape(row.system)], lines))
    if not body:
        return []
    return [
        "<h2>Experiments from the outside</h2><p>Does the model's output obey the law? Each figure is a median over "
        "starting states, or a rate. A model's name leads to the reasons, the floors and the controls.</p>",
        _table(["Model", "System", "Check", "Answer", "Found"], body),
    ]


def _link(number: int, row: Row) -> str:
    return f'<a href="#row-{number}">{escape(row.model) or "unnamed"}</a>'


def _table_lines(number: int, row: Row) -> str:
    """A line of the table for each split. The row's names span them all, and the model's links to its section."""
    names = [_link(number, row), escape(row.system), escape(row.quantity)]
    return _spanned(names, [_outcome_cells(split, outcome) for split, outcome in row.outcomes.items()])


def _spanned(names: list[str], lines: list[str]) -> str:
    """Lines of a table, after cells that span them all."""
    spanning = "".join(f'<td rowspan="{len(lines)}">{name}</td>' for name in names)
    lines[0] = spanning + lines[0]
    body = "".join(f"<tr>{line}</tr>" for line in lines)
    return f"<tbody>{body}</tbody>"


def _outcome_cells(split: str, outcome: Outcome) -> str:
    cells = [_tag("td", split)]
    cells += [_answer(outcome.answers[question]) for question in QUESTIONS]
    cells.append(f"<td>{_tag('b', outcome.verdict)}</td>")
    value, _, interval = f"{outcome.r2():z.4f}".partition(" ")
    cells.append(f"<td>{value} <small>{interval}</small></td>")
    return "".join(cells)


def _section(number: int, row: Row) -> str:
    """All that a row says: its origin, each split's reasons and controls, its notes and its recipe."""
    title = " · ".join(name for name in (row.model, row.system, row.quantity) if name)
    about = {"credit": row.credit, "weights": f"{row.weights:,}" if row.weights else "", "layer": row.layer}
    parts = [f'<h2 id="row-{number}">{escape(title)}</h2>', _definitions(about | row.made)]
    for split, outcome in row.outcomes.items():
        scores = {method.replace("_", " "): f"{outcome.r2(method):z.4f}" for method in outcome.methods}
        parts.append(_tag("h3", f"{split}: {outcome.verdict}"))
        parts.append(_reasons(outcome))
        parts.append(f"<details><summary>R² of the probe and the controls</summary>{_definitions(scores)}</details>")
    if row.examination:
        items = "".join(_tag("li", sentence) for sentence in row.examination.sentences())
        parts.append(f"<h3>Experiments from the outside</h3><ul>{items}</ul>")
    parts += [f"<p>{_tag('small', note)}</p>" for note in row.notes]
    if row.recipe:
        parts.append(f"<details><summary>The recipe</summary>{_tag('pre', row.recipe)}</details>")
    return "\n".join(parts)


def _reasons(outcome: Outcome) -> str:
    """The ladder as a numbered list, with the reason for each question that was asked."""
    items = []
    for question in QUESTIONS:
        answer = outcome.answers[question]
        reason = "" if answer == "not asked" else outcome.reasons[question]
        items.append(_tag("li", f"{_heading(question)}: {answer}. {reason}"))
    return f"<ol>{''.join(items)}</ol>"
