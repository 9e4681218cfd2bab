"""The recorded run: the outputs of one default build, kept in the chapters' own notebooks.

The record's facts are the last output of the cell that starts a chapter, so running that cell again removes them.
"""

from dataclasses import asdict, dataclass
from html import escape
from importlib.metadata import version
from pathlib import Path

import nbformat

from phyip import machine
from phyip.book import chapters, reuse
from phyip.errors import BuildError
from phyip.files import atomic, digest
from phyip.keys import PACKAGE, source_digest
from phyip.runs import published
from phyip.runs.chapter import SETTINGS_KEY
from phyip.runs.ledger import Entry, upgraded

RECORD_KEY = "phyip_record"
RECORD_FORMAT = 1


@dataclass(frozen=True)
class Record:
    """Where a notebook's outputs come from.

    Attributes:
        stamp: That of the executed notebook.
        version: The release of phyip.
        code: A digest of the chapter's code and the library's.
    """

    stamp: reuse.Stamp
    machine: str
    version: str
    code: str

    def __str__(self) -> str:
        return f"{self.stamp.finished[:10]}, on {self.machine}, with phyip {self.version}"


def _code(notebook: nbformat.NotebookNode) -> dict[str, object]:
    return published.describe([cell.source for cell in chapters.code_cells(notebook)])


def _save(notebook: nbformat.NotebookNode, path: Path) -> None:
    with atomic(path) as scratch:
        nbformat.write(notebook, scratch)


def of(path: Path) -> Record | None:
    """A notebook's record. None if it has none, or if its code was edited or run since."""
    notebook = nbformat.read(path, as_version=4)
    marks = chapters.marked(notebook, RECORD_KEY)
    if not marks or notebook.metadata.get(published.KEY) != _code(notebook):
        return None
    fields = dict(marks[0].metadata[RECORD_KEY])
    if fields.pop("format") != RECORD_FORMAT:
        return None
    return Record(reuse.Stamp(**fields.pop("stamp")), **fields)


def claims(path: Path) -> list[Entry]:
    """The ledger entries of a notebook's record, each marked as `recorded`."""
    return [upgraded(entry) | {"recorded": True} for entry in chapters.claims_in(path)] if of(path) else []


def ledger_of(root: Path) -> list[Entry]:
    """The entries of the whole recorded run."""
    return [entry for path in chapters.in_order(root) for entry in claims(path)]


def declare(path: Path) -> None:
    """Make a notebook's present code the published one, so that a run of it is not marked as edited."""
    notebook = nbformat.read(path, as_version=4)
    if notebook.metadata.get(published.KEY) != _code(notebook):
        notebook.metadata[published.KEY] = _code(notebook)
        _save(chapters.without_outputs(notebook), path)


def keep(path: Path, executed: Path) -> None:
    """Give a notebook the outputs of its executed copy, and their record."""
    stamp = reuse.stamp(executed)
    if not stamp or chapters.wants_retry(executed):
        raise BuildError(f"{path.stem} left experiments out, so it is not recorded. Its page says why.")
    notebook = nbformat.read(path, as_version=4)
    cells = chapters.code_cells(notebook)
    for cell, ran in zip(cells, reuse.own_cells(nbformat.read(executed, as_version=4)), strict=True):
        # What goes to stderr is progress, which the pages leave out too.
        cell.outputs = [output for output in ran.outputs if output.get("name") != "stderr"]
        cell.execution_count = ran.execution_count
    code = digest([_code(notebook), source_digest(PACKAGE.rglob("*.py"))])
    record = Record(stamp, machine.describe(), version("phyip"), code)
    banner = f'<p class="phyip-banner">The recorded run: {escape(str(record))} (code <code>{code}</code>).</p>'
    facts = {SETTINGS_KEY: True, RECORD_KEY: {"format": RECORD_FORMAT, **asdict(record)}}
    cells[1].outputs.append(nbformat.v4.new_output("display_data", {"text/html": banner}, metadata=facts))
    _save(notebook, path)
