"""Rows as one HTML page that needs no other file and has no script. Every name and label is escaped."""

from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

from phyip.audited.row import Outcome, Row
from phyip.errors import InputError
from phyip.files import atomic
from phyip.probing import QUESTIONS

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
    "Specific": "The model holds this law, and not a rival.",
    "Used": "Erasing the quantity from the layer changes the model's output.",
    "Obeyed": "The model's own output states the law, with no probe.",
    "Verdict": "It sums up the first three. Learned: all that were asked say yes. Trivial: decodable, but a control "
    "or a rival does as well. Absent: not decodable. Inconclusive: the data cannot tell.",
    "R²": "The share of the quantity's variance that the probe explains, with its 95% interval. Below 0, the probe is "
    "worse than a constant.",
}


def _tag(name: str, text: object) -> str:
    return f"<{name}>{escape(str(text))}</{name}>"


def _terms(terms: dict[str, str]) -> str:
    return f"<dl>{''.join(_tag('dt', term) + _tag('dd', text) for term, text in terms.items() if text)}</dl>"


def _cells(split: str, outcome: Outcome) -> str:
    # An outcome has checked that its answers are among four fixed words.
    answers = (outcome.answers[question] for question in QUESTIONS)
    rungs = "".join(f'<td class="answer {answer.replace(" ", "-")}">{answer}</td>' for answer in answers)
    value, _, interval = f"{outcome.r2():z.4f}".partition(" ")
    return f"{_tag('td', split)}{rungs}<td>{_tag('b', outcome.verdict)}</td><td>{value} <small>{interval}</small></td>"


def _lines(number: int, row: Row) -> str:
    link = f'<a href="#row-{number}">{escape(row.model) or "unnamed"}</a>'
    names = "".join(
        f'<td rowspan="{len(row.outcomes)}">{cell}</td>' for cell in (link, escape(row.system), escape(row.quantity))
    )
    lines = [names * (at == 0) + _cells(*pair) for at, pair in enumerate(row.outcomes.items())]
    return f"<tbody>{''.join(f'<tr>{line}</tr>' for line in lines)}</tbody>"


def _section(number: int, row: Row) -> str:
    parts = [f'<h2 id="row-{number}">{escape(" · ".join(filter(None, (row.model, row.system, row.quantity))))}</h2>']
    about = {"credit": row.credit, "weights": f"{row.weights:,}" if row.weights else "", "layer": row.layer}
    parts.append(_terms(about | row.made))
    for split, outcome in row.outcomes.items():
        rungs = (f"{q.replace('_', ' ').capitalize()}: {outcome.answers[q]}." for q in QUESTIONS)
        reasons = (outcome.reasons[q] * (outcome.answers[q] != "not asked") for q in QUESTIONS)
        items = "".join(_tag("li", f"{rung} {reason}") for rung, reason in zip(rungs, reasons, strict=True))
        scores = {method.replace("_", " "): f"{outcome.r2(method):z.4f}" for method in outcome.methods}
        parts += [_tag("h3", f"{split}: {outcome.verdict}"), f"<ol>{items}</ol>"]
        parts.append(f"<details><summary>R² of the probe and the controls</summary>{_terms(scores)}</details>")
    parts += [f"<p>{_tag('small', note)}</p>" for note in row.notes]
    recipe = f"<details><summary>The recipe</summary>{_tag('pre', row.recipe)}</details>" if row.recipe else ""
    return "\n".join([*parts, recipe])


def html(rows: Iterable[Row], title: str = "Audited models") -> str:
    """The page: a table with a column for each rung, and then each row's reasons, controls and origin."""
    numbered = list(enumerate(rows, start=1))
    columns = ["Model", "System", "Quantity", "Test split", *MEANINGS]
    head = f"<thead><tr>{''.join(_tag('th', name) for name in columns)}</tr></thead>"
    return "\n".join(
        [
            f"{START}<head>{HEAD}{_tag('title', title)}</head><body>{_tag('h1', title)}",
            "<p>Does a model hold a physical quantity? phyip asks five questions, explained below the table. "
            "A model's name leads to the reasons.</p>",
            f'<div class="wide"><table>{head}{"".join(_lines(*pair) for pair in numbered)}</table></div>',
            f"<h2>How to read it</h2>{_terms(MEANINGS)}",
            *(_section(*pair) for pair in numbered),
            "</body></html>\n",
        ]
    )


def write(rows: Sequence[Row], out: Path, title: str) -> None:
    """Save the page. It replaces only a page of this kind."""
    if out.exists() and not (out.is_file() and out.read_bytes().startswith(START.encode())):
        raise InputError(f"{out} exists and is not a page that `phyip table` wrote. Give another --out.")
    with atomic(out) as scratch:
        scratch.write_bytes(html(rows, title).encode(errors="replace"))
