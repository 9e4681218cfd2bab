"""Turn executed notebooks and the book's sources into HTML, with the pages that list the claims and the run times."""

import errno
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from html import escape
from pathlib import Path

import joblib
import nbformat
import yaml

from phyip import bound, calibration, fluids, foundation, orbits, plant
from phyip.book import assets, chapter_page, chapters, reuse
from phyip.book.verdicts import GROUPS, ledger_page, tally, verdict_summary
from phyip.errors import BuildError
from phyip.files import copy_folder
from phyip.keys import PACKAGE, Key
from phyip.machine import GIGABYTE, total_memory
from phyip.runs.claims import Claim
from phyip.runs.ledger import Entry
from phyip.runs.page import table_html

STUDIES = (bound, calibration, fluids, foundation, orbits, plant)
ANSWERING = "13_when_is_a_law_learned"  # its cover opens the landing page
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


def all_claims() -> list[Claim]:
    """Every `Claim` in the studies' `claims` modules, in the ledger's order."""
    members = [getattr(study.claims, name) for study in STUDIES for name in dir(study.claims)]
    claims = [member for member in members if isinstance(member, Claim)]
    return sorted(claims, key=lambda claim: (list(GROUPS).index(claim.id[0]), int(claim.id[1:])))


def _cost(seconds: float, peak_bytes: int) -> tuple[str, str]:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{rest} s", f"{peak_bytes / 1e9:.1f} GB"


def _status_row(chapter: Shown) -> tuple[str, ...]:
    link = f'<a href="../notebooks/{chapter.source.stem}.html">{chapter.source.stem}</a>'
    if not chapter.stamp:
        return link, "", "", "Not executed"
    when = f"{datetime.fromisoformat(chapter.stamp.finished):%Y-%m-%d %H:%M}"
    note = ", before the code or the packages changed" if chapter.stale else ""
    return link, *_cost(chapter.stamp.seconds, chapter.stamp.peak_bytes), when + note


def _status_page(shown: Sequence[Shown], parameters: Mapping[str, object]) -> str:
    """Markdown with the cost of each chapter, the build's parameters and machine, and the main packages."""
    rows = list(map(_status_row, shown))
    if stamps := [chapter.stamp for chapter in shown if chapter.stamp]:
        total = _cost(sum(stamp.seconds for stamp in stamps), max(stamp.peak_bytes for stamp in stamps))
        rows.append((*(f"<strong>{cell}</strong>" for cell in ("All", *total)), ""))
    memory = total_memory() / GIGABYTE
    machine = f"{platform.system()} {platform.machine()}, {joblib.cpu_count()} cores, {memory:.0f} GB"
    given = [(escape(name), f"<code>{escape(repr(value))}</code>") for name, value in parameters.items()]
    installed = [(name, escape(reuse.versions()[name])) for name in PACKAGES if name in reuse.versions()]
    sections: dict[str, tuple[Sequence[str], Sequence[Sequence[str]]]] = {
        "Chapters": (("Chapter", "Run time", "Peak memory", "Executed (UTC)"), rows),
        "Settings": (("Setting", "Value"), [*given, ("machine", machine)]),
        "Versions": (("Package", "Version"), installed),
    }
    return "\n\n".join(f"## {title}\n\n{table_html(head, body, 'status')}" for title, (head, body) in sections.items())


def stage(
    root: Path, source: Path, shown: Sequence[Shown], entries: list[Entry], parameters: Mapping[str, object]
) -> None:
    """Fill the empty folder `source` with all that Jupyter Book reads."""
    copy_folder(root / "book", source / "book")
    shutil.copy(root / "_toc.yml", source)
    (source / "notebooks").mkdir()
    for chapter in shown:
        notebook = chapter_page.for_the_page(chapter.notebook, chapter.source)
        nbformat.write(notebook, source / "notebooks" / chapter.source.name)
    covers = {chapter.source.stem: chapters.cover(chapter.notebook) for chapter in shown}
    included = {
        "ledger": ledger_page(entries, all_claims()),
        "tally": f"{tally(entries)}\n",
        "verdicts": verdict_summary(entries),
        "answer": covers.pop(ANSWERING, "This build did not run the chapter that gives the answer.\n"),
        "cover": "".join(covers.values()),
        "status": _status_page(shown, parameters),
    }
    for name, text in included.items():
        (source / "book" / f"{name}.inc").write_text(text, encoding="utf-8")
    config = yaml.safe_load((root / "_config.yml").read_bytes())
    config["sphinx"]["config"] |= assets.install(source / "book" / "_static")
    config["html"]["extra_footer"] = f"Built with the <code>{parameters['profile']}</code> profile."
    if parameters["profile"] == "smoke":
        config["html"]["announcement"] = "Smoke build: its numbers mean nothing, and it gives no verdicts."
    (source / "_config.yml").write_text(yaml.safe_dump(config, sort_keys=False), encoding="utf-8")


def key(source: Path) -> str:
    """The key of all that the pages are made from: what `stage` wrote, the library's docstrings and the packages."""
    files = {file.relative_to(source): file for file in source.rglob("*") if file.is_file()}
    files |= {file.relative_to(PACKAGE.parent): file for file in PACKAGE.rglob("*.py")}
    return str(Key({name.as_posix(): files[name].read_bytes() for name in sorted(files)}, reuse.versions()))


def render(source: Path, shown: Sequence[Shown]) -> Path:
    """Render what `stage` wrote, and return the folder of pages."""
    command = ["build", str(source), "--warningiserror", "--keep-going", "--quiet"]
    entry_point = "from jupyter_book.cli.main import main; main()"
    rendering = subprocess.run([sys.executable, "-c", entry_point, *command], capture_output=True, text=True)
    if rendering.returncode:
        # On a full disk, Sphinx warns of every file.
        if (full := os.strerror(errno.ENOSPC)) in rendering.stderr:
            raise OSError(errno.ENOSPC, full)
        raise BuildError(f"Rendering failed:\n{rendering.stderr.strip()}")
    html = source / "_build" / "html"
    # The theme's own button must not offer the executed notebook, where papermill's cell overrides a reader's edits.
    for chapter in shown:
        (html / "_sources" / "notebooks" / chapter.source.name).write_bytes(chapter_page.download(chapter.source))
    return html
