"""The result store: each artefact is a file named after everything that determines it."""

import functools
import inspect
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import ParamSpec, TypeVar

from phyip.runs.store import archive
from phyip.runs.store.files import DamagedFileError, digest, require_writable
from phyip.runs.store.fingerprint import PACKAGE, fingerprint
from phyip.runs.store.inputs import Inputs

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def store_folder() -> Path:
    """`PHYIP_STORE` if set, else `_build/store` in the clone, or in the working folder for an installed wheel."""
    clone = PACKAGE.parents[1]
    home = clone if (clone / "_toc.yml").exists() else Path.cwd()
    return Path(os.environ.get("PHYIP_STORE") or home / "_build" / "store").absolute()


def place(function: Callable[..., object], key: str) -> Path:
    """The file for a result of `function` with this key."""
    name = re.sub(r"\W", "", getattr(function, "__name__", "experiment"))
    return store_folder() / "results" / f"{name}-{key}.npz"


def result_path(function: Callable[Arguments, object], *args: Arguments.args, **kwargs: Arguments.kwargs) -> Path:
    """The file that holds, or will hold, the result of this call of a `stored` function."""
    call = inspect.signature(function).bind(*args, **kwargs)
    call.apply_defaults()
    code = vars(function)["fingerprint"]
    if code is None:
        return place(function, Inputs([function, call.arguments]).key)
    code = code or fingerprint(Path(inspect.getfile(inspect.unwrap(function))))
    return place(function, digest([function.__module__, function.__qualname__, call.arguments, code]))


def fetch(path: Path, compute: Callable[[], Result]) -> Result:
    """The result in `path`, which is computed first if it is missing or damaged."""
    if path.exists():
        try:
            return archive.load(path)
        except DamagedFileError:
            print(f"[phyip] {path.name} is damaged, so it is computed again", file=sys.stderr)
    require_writable(path.parent)
    archive.save(path, compute())
    # Reading back makes a first run return exactly what later ones will.
    return archive.load(path)


def stored(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Keep a function's results in the store. They may be anything that `phyip.runs.store.archive.save` takes.

    The key covers the arguments, the library code that the function reaches, the shipped weights, and the numerical
    libraries' versions. For a function in a module it also covers that module's code, and the arguments must be
    scalars, sequences or dataclasses. For one in a notebook it covers its code and every variable that it reads.
    """

    @functools.wraps(function)
    def remembered(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return fetch(result_path(remembered, *args, **kwargs), lambda: function(*args, **kwargs))

    written = inspect.unwrap(function)
    source = Path(inspect.getfile(written))
    if not (source.is_file() and "__file__" in written.__globals__):
        code = None
    else:
        # A user's module is digested now, since its file may be edited later. The library guards its own.
        code = "" if source.is_relative_to(PACKAGE) else fingerprint(source)
    vars(remembered)["fingerprint"] = code
    return remembered
