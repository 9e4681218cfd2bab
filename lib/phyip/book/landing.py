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
REMOVED = ("law inputs", "task data")  # from paper 2's network, in turn
PAPER_2 = tuple(f"R{number}" for number in range(1, 8))

Ledger = Mapping[str, Entry]


@dataclass(frozen=True)
class Finding:
    """A finding in plain words.

    Attributes:
        chapter: Has the evidence.
        say: Gives that evidence from the ledger, or "" if the run does not bear the headline out.
    """

    headline: str
    chapter: str
    say: Callable[[Ledger], str]


def _values(ledger: Ledger, claim: str, *quantities: str) -> list[float]:
    measured = estimates(ledger[claim])
    return [measured[quantity].value for quantity in quantities]


def _forecasts(ledger: Ledger) -> str:
    names = (f"force error {when} a kick, of the transformer that sees 24, %" for when in ("before", "after"))
    before, after = _values(ledger, "X14", *names)
    [short] = _values(ledger, "X14", "force error after a kick, of the transformer that sees 2, %")
    said = f"Network B misjudges the star's pull by {before:.0f}% before a kick, and by {after:.0f}% after."
    cure = f"Trained to see only two positions, it errs by {short:.0f}%."
    return f"{said} {cure}" if after > 5 * max(before, short) else ""


def _scores(ledger: Ledger) -> str:
    [spring] = _values(ledger, "X20", "a spring's correlation with gravity")
    said = f"A spring's pull, the wrong law, correlates with gravity at {spring:.2f} along an orbit."
    return said if spring > 0.8 else ""


def _fine_tuning(ledger: Ledger) -> str:
    after, change = _values(ledger, "X4", "a new probe's ρ after fine-tuning", "change in a new probe's ρ")
    [own] = _values(ledger, "O6", "fine-tuned ρ")
    said = f"The network's own force correlates at {own:.2f}."
    probed = f"But a new probe gets {after:.2f}, against {after - change:.2f} before."
    return f"{said} {probed}" if change > -0.05 else ""


def _fluids(ledger: Ledger) -> str:
    layers, inputs = _values(ledger, "F1", "probe's correlation", "correlation from the raw input")
    said = f"A probe for a fluid's energy gets {layers:.2f} from the layers, and {inputs:.2f} from the inputs."
    return said if inputs > layers - 0.05 else ""


def _built_in(ledger: Ledger) -> str:
    held = all(ledger[claim]["verdict"] == "reproduced" for claim in PAPER_2)
    law, data = _values(ledger, "X9", *(f"forecast error with no {part}, times the full model's" for part in REMOVED))
    said = f"Their error rises by {law - 1:.0%} without the rule, and by {data - 1:.0%} without the steering data."
    return said if held and data > law else ""


FINDINGS = (
    Finding("A good forecast is not a law", "13_when_is_a_law_learned", _forecasts),
    Finding("Nor is a high correlation", "01_first_probe", _scores),
    Finding("Fine-tuning on the force erased little that a probe can read", "07_what_the_collapse_means", _fine_tuning),
    Finding("What a network seems to know may be in its inputs", "12_probing_fluids", _fluids),
    Finding(
        "Paper 2's results hold, but its forecasts owe more to data than to its rule",
        "10_what_the_prior_buys",
        _built_in,
    ),
)


def findings(entries: list[Entry], root: str = "") -> str:
    """A Markdown list, with each finding linked to its chapter. `root` leads from the page to the repository."""
    ledger = {entry["id"]: entry for entry in entries if entry["measured"]}
    lines = []
    for finding in FINDINGS:
        try:
            evidence, doubt = finding.say(ledger), "This build came out otherwise."
        except KeyError:
            evidence, doubt = "", "This build did not measure it."
        headline = f"[{finding.headline}]({root}notebooks/{finding.chapter}.ipynb)"
        lines.append(f"- **{headline}.** {evidence}\n" if evidence else f"- **{headline}?** {doubt}\n")
    return "".join(lines)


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
