"""What the landing page and the README take from a run: the live figure, five findings, and the count of verdicts."""

import base64
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import nbformat

from phyip.book import chapters, record
from phyip.files import atomic
from phyip.runs.ledger import Entry, estimates
from phyip.runs.page import COVER_KEY

PICTURE = Path("book/_static/central-figure.png")
IN_README = re.compile(r"(?<=<!-- findings: written by `make record` -->\n).*(?=<!-- end of findings -->)", re.DOTALL)
PAPER_2 = tuple(f"R{number}" for number in range(1, 8))

Ledger = Mapping[str, Entry]


@dataclass(frozen=True)
class Finding:
    """A finding in plain words.

    Attributes:
        chapter: Has the evidence.
        claims: The ids of those that it rests on.
        say: Gives its evidence from the ledger, or "" if the run does not bear the headline out.
    """

    headline: str
    chapter: str
    claims: tuple[str, ...]
    say: Callable[[Ledger], str]


def _value(entry: Entry, quantity: str) -> float:
    return estimates(entry)[quantity].value


def _forecasts(ledger: Ledger) -> str:
    familiar = _value(ledger["X12"], "tokens, broad: error, %")
    unfamiliar = _value(ledger["X12"], "tokens, OOD: error, %")
    said = f"One network's gravity is {familiar:.0f}% off on familiar orbits, and {unfamiliar:.0f}% off on others."
    return said if unfamiliar > 2 * familiar else ""


def _scores(ledger: Ledger) -> str:
    spring = _value(ledger["O2"], "raw-input ρ")
    return f"A spring's pull, which is the wrong law, correlates with gravity at {spring:.2f}." if spring > 0.5 else ""


def _fine_tuning(ledger: Ledger) -> str:
    tuned = _value(ledger["O6"], "fine-tuned ρ")
    said = f"After it, the predicted force correlates with the truth at {tuned:.2f}. Paper 1 found 0.05."
    return said if ledger["O6"]["verdict"] == "not reproduced" else ""


def _fluids(ledger: Ledger) -> str:
    inside, inputs = (_value(ledger["F1"], quantity) for quantity in ("probe ρ", "raw-input ρ"))
    said = f"Its layers give a fluid's energy with a correlation of {inside:.2f}, and its inputs with {inputs:.2f}."
    return said if inputs > inside - 0.05 else ""


def _built_in(ledger: Ledger) -> str:
    held = [ledger[claim] for claim in PAPER_2 if ledger[claim]["verdict"] == "reproduced"]
    untrained = sum(bool(entry["controls"]) for entry in held)
    said = f"Of paper 2's seven claims, {len(held)} held, but {untrained} also hold with no trained network."
    return said if len(held) > untrained > 0 else ""


FINDINGS = (
    Finding("A good forecast is not a law", "13_when_is_a_law_learned", ("X12",), _forecasts),
    Finding("Nor is a high correlation", "01_first_probe", ("O2",), _scores),
    Finding("Further training did not erase the physics", "07_what_the_collapse_means", ("O6",), _fine_tuning),
    Finding("What a network seems to know may be in its inputs", "12_probing_fluids", ("F1",), _fluids),
    Finding("Building a law in can help", "10_what_the_prior_buys", PAPER_2, _built_in),
)


def findings(entries: list[Entry], root: str = "") -> str:
    """A Markdown list, with each finding linked to its chapter. `root` leads from the page to the repository."""
    ledger = {entry["id"]: entry for entry in entries}
    lines = []
    for finding in FINDINGS:
        headline = f"**[{finding.headline}]({root}notebooks/{finding.chapter}.ipynb)"
        if not all(ledger.get(claim, {}).get("measured") for claim in finding.claims):
            lines.append(f"{headline}?** This build did not measure it.")
        elif evidence := finding.say(ledger):
            lines.append(f"{headline}.** {evidence}")
        else:
            lines.append(f"{headline}?** This build came out otherwise.")
    return "".join(f"- {line}\n" for line in lines)


def what_held(entries: list[Entry]) -> str:
    """A sentence that counts the verdicts on the published claims."""
    verdicts = Counter(entry["verdict"] for entry in entries if entry["paper"])
    counts = ", ".join(f"{count} *{verdict}*" for verdict, count in verdicts.most_common())
    return f"We tested {verdicts.total()} published claims: {counts}.\n"


def cover(notebooks: Iterable[nbformat.NotebookNode]) -> str:
    """The HTML of the live figure that a chapter offers to the landing page."""
    offered = [output.data for notebook in notebooks for output in chapters.marked(notebook, COVER_KEY)]
    return "".join(data.get("text/html", "") for data in offered)


def readme_from_record(root: Path) -> tuple[str, bytes]:
    """The README with the recorded run's findings, and the still picture of that run's cover."""
    readme = (root / "README.md").read_text(encoding="utf-8")
    listed = findings(record.ledger_of(root))
    figure = cover(nbformat.read(path, as_version=4) for path in chapters.in_order(root))
    [picture] = re.findall(r'<img src="data:image/png;base64,([^"]+)"', figure)
    return IN_README.sub(lambda _: listed, readme), base64.b64decode(picture)


def update_readme(root: Path) -> None:
    """Write what `readme_from_record` gives."""
    readme, picture = readme_from_record(root)
    with atomic(root / "README.md") as scratch:
        scratch.write_text(readme, encoding="utf-8")
    with atomic(root / PICTURE) as scratch:
        scratch.write_bytes(picture)
