"""The result store: each artefact is a file named after everything that determines it."""

import functools
import inspect
import os
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import ParamSpec, TypeVar

from phyip.runs import archive
from phyip.runs.files import digest
from phyip.runs.fingerprint import PACKAGE, fingerprint

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def store_folder() -> Path:
    """`PHYIP_STORE` if set, else `_build/store` in the clone, or in the working folder for an installed wheel."""
    clone = PACKAGE.parents[1]
    home = clone if (clone / "_toc.yml").exists() else Path.cwd()
    return Path(os.environ.get("PHYIP_STORE") or home / "_build" / "store").absolute()


def result_path(function: Callable[Arguments, object], *args: Arguments.args, **kwargs: Arguments.kwargs) -> Path:
    """The file that holds, or will hold, the result of this call."""
    call = inspect.signature(function).bind(*args, **kwargs)
    call.apply_defaults()
    code = fingerprint(Path(inspect.getfile(inspect.unwrap(function))))
    key = digest([function.__module__, call.arguments, code, archive.ARCHIVE_FORMAT])
    return store_folder() / "results" / f"{function.__name__}-{key}.npz"


def stored(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Keep an experiment's results in the store.

    The key covers the arguments (scalars, sequences and dataclasses), the source of the function's
    module and of every phyip module it imports, the shipped weights, and the numerical libraries'
    versions. The result may be anything that `phyip.runs.archive.save` takes.
    """

    @functools.wraps(function)
    def fetch(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        path = result_path(function, *args, **kwargs)
        if path.exists():
            try:
                return archive.load(path)
            except (zipfile.BadZipFile, ValueError, EOFError, KeyError):
                print(f"[phyip] {path.name} is damaged, so it is computed again", file=sys.stderr)
        archive.save(path, function(*args, **kwargs))
        # Reading back makes a first run return exactly what later ones will.
        return archive.load(path)

    return fetch
