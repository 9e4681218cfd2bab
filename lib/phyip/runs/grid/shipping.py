"""Results of long experiments that ship with the package, as weights do.

A result in the store follows every line of the library and the version of each numerical package. A shipped one must
serve on any machine, so it follows only what the notebook says, the settings, and the shipped weights.
"""

import inspect
import os
import textwrap
from collections.abc import Callable
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from types import CodeType
from typing import Any

from phyip.errors import InputError
from phyip.runs.grid.results import Results
from phyip.runs.settings import Settings
from phyip.runs.store import archive
from phyip.runs.store.files import DamagedFileError, digest
from phyip.runs.store.fingerprint import PACKAGE, beside, code_digest
from phyip.runs.store.inputs import Inputs

FOLDER = PACKAGE / "shipped"


class _Portable(Inputs):
    """A description that is the same for every device, and for every version of Python and of a package."""

    def _content(self, value: Any) -> object:
        if isinstance(value, Settings):
            return asdict(value) | {"device": None}
        if isinstance(value, CodeType):
            try:
                return code_digest(textwrap.dedent(inspect.getsource(value)))
            except OSError:  # made by exec, so no published chapter's
                pass
        return super()._content(value)

    def _elsewhere(self, home: str) -> str | None:
        return super()._elsewhere(home) and home.partition(".")[0]

    def _in_order(self, variables: dict[str, Any]) -> list[tuple[str, Any]]:
        return [(name, variables[name]) for name in sorted(variables)]


def remaking() -> bool:
    """Whether `make shipped` is running, which computes every shipped result and saves it in the package."""
    return os.environ.get("PHYIP_SHIP") == "1"


def files(chapter: str) -> list[Path]:
    """All that ships for a chapter."""
    return sorted((FOLDER / chapter).glob("*.npz"))


def place(chapter: str, experiment: Callable[..., Any], given: object) -> Path:
    """The file that would hold the results of this experiment, with all that it is `given`."""
    inputs = _Portable([experiment, given])
    key = digest([inputs.description, beside(inputs.library, "*.safetensors")])
    return FOLDER / chapter / f"{experiment.__name__}-{key}.npz"


def save(path: Path, results: Results) -> None:
    """Write results with the day and the release that made them."""
    made = {"date": datetime.now(UTC).date().isoformat(), "version": version("phyip")}
    archive.save(path, made | {"rows": list(results)})


def load(path: Path) -> tuple[Results, str]:
    """The results, and where they come from, as a phrase."""
    try:
        found = archive.load(path)
    except DamagedFileError as error:
        raise InputError(f"{error} It ships with phyip: reinstall the package, or run with --retrain.") from error
    return Results(found["rows"]), f"made on {found['date']} by phyip {found['version']}"
