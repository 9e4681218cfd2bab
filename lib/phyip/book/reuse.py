"""Execute a chapter only if what it was made from has changed.

A finished notebook carries a stamp in its metadata: its parameters, a key for all that made it, and its cost.
"""

import hashlib
import os
import platform
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import nbformat

from phyip.book import chapters, cost
from phyip.book.kernel import SharedKernel
from phyip.runs.files import atomic, digest, plain
from phyip.runs.fingerprint import PACKAGE
from phyip.runs.settings import Settings

STAMP_KEY = "phyip_stamp"
STAMP_FORMAT = 1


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


@cache
def versions() -> dict[str, str]:
    """The version of Python and of every installed package, by lower-case name."""
    # Reversed, since of two copies of a package the first on the path is the one imported.
    found = [package.metadata for package in reversed(list(distributions()))]
    named = {about["Name"].lower().replace("_", "-"): about["Version"] for about in found if "Name" in about}
    return {"python": platform.python_version(), **named}


def _library() -> dict[str, str]:
    """A hash of each file in the package: Python, JavaScript, styles and weights alike."""
    files = [file.relative_to(PACKAGE) for file in PACKAGE.rglob("*") if file.is_file()]
    return {
        file.as_posix(): hashlib.sha256((PACKAGE / file).read_bytes()).hexdigest()
        for file in files
        if not {"__pycache__", "_sources"} & set(file.parts)
    }


def key(notebook: Path, parameters: Mapping[str, object]) -> str:
    """A digest of the notebook's cells, its parameters, the library and the installed packages."""
    cells = [(c.cell_type, c.source, c.metadata.get("tags")) for c in nbformat.read(notebook, as_version=4).cells]
    return digest([cells, dict(parameters), _library(), versions(), os.environ.get("PHYIP_PYSR_PYTHON")])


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
    *,
    force: bool = False,
    kernel: SharedKernel | None = None,
) -> None:
    """Bring `executed` up to date. It is replaced only by a notebook that ran to its end."""
    wanted, outside, last = key(notebook, parameters), _reads_outside(notebook, parameters), stamp(executed)
    if last and last.key == wanted and not (force or outside or last.reads_outside):
        print("  up to date", flush=True)
        return
    unfinished = executed.with_suffix(".unfinished.ipynb")
    with cost.measured() as spent:
        chapters.execute(notebook, unfinished, parameters, kernel)
    now = datetime.now(UTC).isoformat(timespec="seconds")
    made = Stamp(plain(dict(parameters)), wanted, outside, now, spent.seconds, spent.peak_bytes)
    finished = nbformat.read(unfinished, as_version=4)
    finished.metadata[STAMP_KEY] = {"format": STAMP_FORMAT, **asdict(made)}
    with atomic(executed) as scratch:
        nbformat.write(finished, scratch)
    unfinished.unlink()
    print(f"  done in {spent.seconds:.0f} s, with {spent.peak_bytes / 1e9:.1f} GB at the peak", flush=True)
