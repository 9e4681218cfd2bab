"""The result store: each artefact is a file named after everything that determines it."""

import functools
import inspect
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import ParamSpec, TypeVar

from phyip.errors import InputError
from phyip.runs import archive
from phyip.runs.files import DamagedFileError, digest, require_writable
from phyip.runs.fingerprint import PACKAGE, fingerprint

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def store_folder() -> Path:
    """`PHYIP_STORE` if set, else `_build/store` in the clone, or in the working folder for an installed wheel."""
    clone = PACKAGE.parents[1]
    home = clone if (clone / "_toc.yml").exists() else Path.cwd()
    return Path(os.environ.get("PHYIP_STORE") or home / "_build" / "store").absolute()


def result_path(function: Callable[Arguments, object], *args: Arguments.args, **kwargs: Arguments.kwargs) -> Path:
    """The file that holds, or will hold, the result of this call of a `stored` function."""
    call = inspect.signature(function).bind(*args, **kwargs)
    call.apply_defaults()
    code = vars(function)["fingerprint"]
    key = digest([function.__module__, function.__qualname__, call.arguments, code, archive.ARCHIVE_FORMAT])
    return store_folder() / "results" / f"{function.__name__}-{key}.npz"


def stored(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Keep an experiment's results in the store.

    The key covers the arguments (scalars, sequences and dataclasses), the source of the function's
    module and of every phyip module it imports, the shipped weights, and the numerical libraries'
    versions. The result may be anything that `phyip.runs.archive.save` takes.
    """
    source = Path(inspect.getfile(inspect.unwrap(function)))
    if not source.is_file():
        raise InputError(f"{function.__name__} has no source file to key its results by. Define it in a module.")

    @functools.wraps(function)
    def fetch(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        path = result_path(fetch, *args, **kwargs)
        if path.exists():
            try:
                return archive.load(path)
            except DamagedFileError:
                print(f"[phyip] {path.name} is damaged, so it is computed again", file=sys.stderr)
        require_writable(path.parent)
        archive.save(path, function(*args, **kwargs))
        # Reading back makes a first run return exactly what later ones will.
        return archive.load(path)

    # Taken at import, so that it describes the code that runs even if the files are edited later.
    vars(fetch)["fingerprint"] = fingerprint(source)
    return fetch
