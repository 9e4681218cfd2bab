"""Results of long experiments that ship with the package, as weights do.

A result in the store follows every line of the library and the version of each numerical package. A shipped one must
serve on any machine, so it follows only what the notebook says, the settings, and the shipped weights. It can
therefore go stale when the library changes, and `make test-shipped` looks for that.
"""

import os
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from phyip import archive
from phyip.errors import InputError
from phyip.files import DamagedFileError
from phyip.keys import PACKAGE, Key
from phyip.runs.results import Results
from phyip.runs.settings import Settings

FOLDER = PACKAGE / "shipped"


def remaking() -> bool:
    """Whether `make shipped` is running, which computes every shipped result and saves it in the package."""
    return os.environ.get("PHYIP_SHIP") == "1"


def files(chapter: str) -> list[Path]:
    """All that ships for a chapter."""
    return sorted((FOLDER / chapter).glob("*.npz"))


def place(chapter: str, experiment: Callable[..., Any], settings: Settings, given: object) -> Path:
    """The file that would hold the results of this experiment, with all that it is `given`."""
    key = Key(experiment, settings, given, portable=True)
    return FOLDER / chapter / f"{experiment.__name__}-{key}.npz"


def save(path: Path, results: Results) -> None:
    """Write results with the day on which they were made."""
    archive.save(path, {"date": datetime.now(UTC).date().isoformat(), "rows": list(results)})


def load(path: Path) -> tuple[Results, str]:
    """The results, and where they come from, as a phrase."""
    try:
        found = archive.load(path)
    except DamagedFileError as error:
        raise InputError(f"{error} It ships with phyip: reinstall the package, or run with --retrain.") from error
    return Results(found["rows"]), f"made on {found['date']}"
