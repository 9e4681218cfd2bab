"""Run times, memory and versions as tables, for the status page to include."""

import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from html import escape
from pathlib import Path

import joblib
import psutil

from phyip.book import reuse
from phyip.runs.page import table_html as table

PACKAGES = (
    *("python", "phyip", "torch", "numpy", "scipy", "pandas", "matplotlib", "sympy", "numba"),
    *("the-well", "pyoperon", "pysr", "pacmap", "papermill", "jupyter-book"),
)


@dataclass(frozen=True)
class Shown:
    """A chapter as a build shows it.

    Attributes:
        source: The notebook without outputs.
        notebook: The one on the page: the executed notebook, or else the source.
        stamp: That of the executed notebook.
        stale: Whether the code or the packages have changed since it was executed.
    """

    source: Path
    notebook: Path
    stamp: reuse.Stamp | None = None
    stale: bool = False


def _cost(seconds: float, peak_bytes: int) -> tuple[str, str]:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{rest} s", f"{peak_bytes / 1e9:.1f} GB"


def _row(chapter: Shown) -> tuple[str, ...]:
    link = f'<a href="../notebooks/{chapter.source.stem}.html">{chapter.source.stem}</a>'
    if not chapter.stamp:
        return link, "", "", "Not executed"
    when = f"{datetime.fromisoformat(chapter.stamp.finished):%Y-%m-%d %H:%M}"
    note = ", before the code or the packages changed" if chapter.stale else ""
    return link, *_cost(chapter.stamp.seconds, chapter.stamp.peak_bytes), when + note


def full(shown: Sequence[Shown], parameters: Mapping[str, object]) -> str:
    """Markdown with the cost of each chapter, the build's parameters and machine, and the main packages."""
    rows = list(map(_row, shown))
    if stamps := [chapter.stamp for chapter in shown if chapter.stamp]:
        total = _cost(sum(stamp.seconds for stamp in stamps), max(stamp.peak_bytes for stamp in stamps))
        rows.append((*(f"<strong>{cell}</strong>" for cell in ("All", *total)), ""))
    memory = psutil.virtual_memory().total / 1e9
    machine = f"{platform.system()} {platform.machine()}, {joblib.cpu_count()} cores, {memory:.0f} GB"
    given = [(escape(name), f"<code>{escape(repr(value))}</code>") for name, value in parameters.items()]
    installed = [(name, escape(reuse.versions()[name])) for name in PACKAGES if name in reuse.versions()]
    sections: dict[str, tuple[Sequence[str], Sequence[Sequence[str]]]] = {
        "Chapters": (("Chapter", "Run time", "Peak memory", "Executed (UTC)"), rows),
        "Settings": (("Setting", "Value"), [*given, ("machine", machine)]),
        "Versions": (("Package", "Version"), installed),
    }
    return "\n\n".join(f"## {title}\n\n{table(head, body, 'status')}" for title, (head, body) in sections.items())
