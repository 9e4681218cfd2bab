"""Execute a chapter only if what it was made from has changed. Its results come from the store either way.

A finished notebook carries a stamp in its metadata: its parameters, a key for all that made it, and its cost.
"""

import os
import platform
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import nbformat
import psutil
from IPython.core.inputtransformer2 import TransformerManager

from phyip.book import chapters, execution
from phyip.book.chapters import code_cells
from phyip.book.execution import SharedKernel, Steps
from phyip.files import atomic, plain
from phyip.keys import Key, Source
from phyip.runs import published, shipping
from phyip.runs.settings import Settings

# The library's files, other than its modules, that can change a page.
DATA = ("*.safetensors", "*.js", "*.css", "*.row.json", "record.json", "sizes.jsonl")
STAMP_KEY = "phyip_stamp"
STAMP_FORMAT = 1
# A shared kernel and its workers keep all that they have imported. Past this, the next chapter starts new ones.
MOST_SHARED_BYTES = 3.3e9
SECONDS_BETWEEN_SAMPLES = 0.25


@dataclass(frozen=True)
class Stamp:
    """How a notebook was executed.

    Attributes:
        parameters: Those that it was given.
        key: Covers all that made it, apart from files that a parameter names.
        reads_outside: Whether a parameter named a file or a folder.
        finished: The time, in ISO 8601.
    """

    parameters: dict[str, Any]
    key: str
    reads_outside: bool
    finished: str
    seconds: float
    peak_bytes: int


@dataclass
class Cost:
    """Wall-clock seconds, and the largest sum of resident bytes that was sampled."""

    seconds: float = 0.0
    peak_bytes: int = 0


def _resident_bytes() -> int:
    total = 0
    this = psutil.Process()
    for process in (this, *this.children(recursive=True)):
        # It may end between being listed and being asked.
        with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
            total += process.memory_info().rss
    return total


@contextmanager
def measured() -> Iterator[Cost]:
    """Yield the `Cost` of this process and its descendants, which is complete when the block ends."""
    cost = Cost(peak_bytes=_resident_bytes())
    finished = threading.Event()
    started = time.monotonic()

    def sample() -> None:
        while not finished.wait(SECONDS_BETWEEN_SAMPLES):
            cost.peak_bytes = max(cost.peak_bytes, _resident_bytes())

    sampler = threading.Thread(target=sample, daemon=True)
    sampler.start()
    try:
        yield cost
    finally:
        cost.seconds = time.monotonic() - started
        finished.set()
        sampler.join()


@cache
def versions() -> dict[str, str]:
    """The version of Python and of every installed package, by lower-case name."""
    # Reversed, since of two copies of a package the first on the path is the one imported.
    found = [package.metadata for package in reversed(list(distributions()))]
    named = {about["Name"].lower().replace("_", "-"): about["Version"] for about in found if "Name" in about}
    return {"python": platform.python_version(), **dict(sorted(named.items()))}


def key(notebook: Path, parameters: Mapping[str, object]) -> str:
    """The key of the notebook's code, its parameters, the part of the library that it reaches, and the packages."""
    cells = code_cells(nbformat.read(notebook, as_version=4))
    code = [Source(TransformerManager().transform_cell(cell.source)) for cell in cells]
    shipped = [file.read_bytes() for file in shipping.files(notebook.stem)]
    environment = [versions(), os.environ.get("PHYIP_PYSR_PYTHON")]
    return str(Key(code, plain(dict(parameters)), published.record(notebook.stem), shipped, environment, data=DATA))


def _reword(notebook: Path, executed: Path) -> None:
    """Give an executed notebook the present prose, comments and tags of its source, which has the same code."""
    source, done = (nbformat.read(path, as_version=4) for path in (notebook, executed))
    for cell, old in zip(code_cells(source), own_cells(done), strict=False):
        cell.update(outputs=old.outputs, execution_count=old.execution_count)
    after = 1 + source.cells.index(code_cells(source)[0])
    done.cells = [*source.cells[:after], *filter(_is_injected, done.cells), *source.cells[after:]]
    with atomic(executed) as scratch:
        nbformat.write(done, scratch)


def _is_injected(cell: nbformat.NotebookNode) -> bool:
    return "injected-parameters" in cell.metadata.get("tags", [])


def own_cells(executed: nbformat.NotebookNode) -> list[nbformat.NotebookNode]:
    """The code cells, without the one that papermill added."""
    return [cell for cell in code_cells(executed) if not _is_injected(cell)]


def _names_a_path(value: object) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return any(map(_names_a_path, value))
    return isinstance(value, str) and ("/" in value or "\\" in value or os.path.exists(os.path.expanduser(value)))


def _reads_outside(notebook: Path, parameters: Mapping[str, object]) -> bool:
    values = chapters.default_texts(notebook) | dict(parameters)
    return _names_a_path([value for name, value in values.items() if name not in Settings.__annotations__])


def stamp(executed: Path) -> Stamp | None:
    """The stamp of a finished notebook. None if it is missing, damaged, unfinished or of another format."""
    try:
        fields = dict(nbformat.read(executed, as_version=4).metadata[STAMP_KEY])
    except (FileNotFoundError, KeyError, ValueError):
        return None
    return Stamp(**fields) if fields.pop("format") == STAMP_FORMAT else None


def update(
    notebook: Path,
    executed: Path,
    parameters: Mapping[str, object],
    steps: Steps,
    *,
    force: bool = False,
    kernel: SharedKernel | None = None,
) -> None:
    """Bring `executed` up to date. It is replaced only by a notebook that ran to its end."""
    wanted = key(notebook, parameters)
    outside = _reads_outside(notebook, parameters)
    last = stamp(executed)
    if last and last.key == wanted and not (force or outside or last.reads_outside or chapters.wants_retry(executed)):
        _reword(notebook, executed)
        steps.end("up to date")
        return
    unfinished = executed.with_suffix(".unfinished.ipynb")
    with measured() as spent:
        execution.execute(notebook, unfinished, parameters, steps, kernel)
    now = datetime.now(UTC).isoformat(timespec="seconds")
    made = Stamp(plain(dict(parameters)), wanted, outside, now, spent.seconds, spent.peak_bytes)
    finished = nbformat.read(unfinished, as_version=4)
    finished.metadata[STAMP_KEY] = {"format": STAMP_FORMAT, **asdict(made)}
    with atomic(executed) as scratch:
        nbformat.write(finished, scratch)
    unfinished.unlink()
    if kernel and spent.peak_bytes > MOST_SHARED_BYTES:
        kernel.renew()
    steps.end(f"done in {spent.seconds:.0f} s, with {spent.peak_bytes / 1e9:.1f} GB at the peak")
