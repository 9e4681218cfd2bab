"""Where each chapter's page comes from, and the page that says so."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from html import escape
from pathlib import Path

import nbformat

from phyip import machine
from phyip.book import chapters, record, reuse
from phyip.book.record import Record
from phyip.runs.ledger import Entry
from phyip.runs.page import table_html

PACKAGES = (
    *("python", "phyip", "torch", "numpy", "scipy", "pandas", "matplotlib", "sympy", "numba"),
    *("the-well", "pyoperon", "pysr", "pacmap", "papermill", "jupyter-book"),
)


@dataclass(frozen=True)
class Shown:
    """A chapter as a build shows it: executed here, or else recorded, or else without outputs.

    Attributes:
        source: The chapter's own notebook.
        executed: Its copy that was executed here.
        stamp: That of the executed copy.
        stale: Whether the code or the packages have changed since it was executed.
        record: That of the source, if its outputs are shown.
    """

    source: Path
    executed: Path | None = None
    stamp: reuse.Stamp | None = None
    stale: bool = False
    record: Record | None = None

    def notebook(self) -> nbformat.NotebookNode:
        """The notebook with the outputs that the page shows."""
        notebook = nbformat.read(self.executed or self.source, as_version=4)
        return notebook if self.executed or self.record else chapters.without_outputs(notebook)

    def claims(self) -> list[Entry]:
        """The ledger entries in those outputs."""
        if self.executed:
            return chapters.claims_in(self.executed)
        return record.claims(self.source) if self.record else []


def announcement(shown: Sequence[Shown], profile: object) -> str:
    """What every page must say about its numbers, if anything."""
    if profile == "smoke":
        return "Smoke build: its numbers mean nothing, and it gives no verdicts."
    if not (records := [chapter.record for chapter in shown if chapter.record]):
        return ""
    part = "This is" if len(records) == len(shown) else f"Of the {len(shown)} chapters, {len(records)} show"
    day = escape(records[0].stamp.finished[:10])
    return f"{part} the recorded run of {day}. <code>make book</code> computes your own."


def _cost(seconds: float, peak_bytes: int) -> tuple[str, str]:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{rest} s", f"{peak_bytes / 1e9:.1f} GB"


def _row(chapter: Shown) -> tuple[str, ...]:
    link = f'<a href="../notebooks/{chapter.source.stem}.html">{chapter.source.stem}</a>'
    if chapter.record:
        stamp = chapter.record.stamp
        return link, *_cost(stamp.seconds, stamp.peak_bytes), f"Recorded: {escape(str(chapter.record))}"
    if not chapter.stamp:
        return link, "", "", "Not executed"
    when = f"{datetime.fromisoformat(chapter.stamp.finished):%Y-%m-%d %H:%M}"
    note = ", before the code or the packages changed" if chapter.stale else ""
    return link, *_cost(chapter.stamp.seconds, chapter.stamp.peak_bytes), when + note


def page(shown: Sequence[Shown], parameters: Mapping[str, object], agreement: str) -> str:
    """Markdown with the cost of each chapter, the build's parameters and machine, and the main packages.

    It opens with the `agreement` between this build and the recorded run, if there is one.
    """
    rows = list(map(_row, shown))
    if stamps := [chapter.stamp for chapter in shown if chapter.stamp]:
        total = _cost(sum(stamp.seconds for stamp in stamps), max(stamp.peak_bytes for stamp in stamps))
        rows.append((*(f"<strong>{cell}</strong>" for cell in ("All", *total)), ""))
    given = [(escape(name), f"<code>{escape(repr(value))}</code>") for name, value in parameters.items()]
    installed = [(name, escape(reuse.versions()[name])) for name in PACKAGES if name in reuse.versions()]
    sections: dict[str, tuple[Sequence[str], Sequence[Sequence[str]]]] = {
        "Chapters": (("Chapter", "Run time", "Peak memory", "Executed (UTC)"), rows),
        "Settings": (("Setting", "Value"), [*given, ("machine", machine.describe())]),
        "Versions": (("Package", "Version"), installed),
    }
    parts = [f"## Against the recorded run\n\n<pre>{escape(agreement)}</pre>"] if agreement else []
    parts += [f"## {title}\n\n{table_html(head, body, 'status')}" for title, (head, body) in sections.items()]
    return "\n\n".join(parts)
