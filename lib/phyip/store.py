"""The result store: each artefact is a file named after everything that determines it."""

import functools
import inspect
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import ParamSpec, TypeVar

from phyip import archive, reads
from phyip.files import DamagedFileError, require_writable, user_path
from phyip.keys import PACKAGE, Key, Source
from phyip.progress import notice

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def store_folder() -> Path:
    """`PHYIP_STORE` if set, else `_build/store` in the clone, or in the working folder for an installed wheel."""
    clone = PACKAGE.parents[1]
    home = clone if (clone / "_toc.yml").exists() else Path.cwd()
    return user_path(os.environ.get("PHYIP_STORE") or home / "_build" / "store").absolute()


def place(function: Callable[..., object], key: Key) -> Path:
    """The file for a result of `function` with this key."""
    name = re.sub(r"\W", "", getattr(function, "__name__", "experiment"))
    return store_folder() / "results" / f"{name}-{key}.npz"


def result_path(function: Callable[Arguments, object], *args: Arguments.args, **kwargs: Arguments.kwargs) -> Path:
    """The file that holds, or will hold, the result of this call of a `stored` function."""
    call = inspect.signature(function).bind(*args, **kwargs)
    call.apply_defaults()
    return place(function, Key(vars(function)["code"], call.arguments))


def _reads_file(path: Path) -> Path:
    return path.with_suffix(".reads.npz")


def is_current(path: Path) -> bool:
    """Whether there is a result in `path`, and no file that was read to compute it has changed since."""
    if not (path.exists() and _reads_file(path).exists()):
        return path.exists()
    try:
        stamps = archive.load(_reads_file(path))
    except DamagedFileError:
        return False
    if reads.changed(stamps):
        return False
    reads.note(stamps)  # a result that is being computed from this one depends on them too
    return True


def fetch(path: Path, compute: Callable[[], Result]) -> Result:
    """The result in `path`, which is computed first if it is missing, out of date or damaged."""
    if is_current(path):
        try:
            return archive.load(path)
        except DamagedFileError:
            notice(f"{path.name} is damaged, so it is computed again")
    require_writable(path.parent)
    with reads.watched(ignored=[PACKAGE, store_folder()]) as stamps:
        result = compute()
    if stamps or _reads_file(path).exists():
        path.unlink(missing_ok=True)  # so that a kill cannot leave the old result beside the new stamps
        archive.save(_reads_file(path), stamps)
    archive.save(path, result)
    # Reading back makes a first run return exactly what later ones will.
    return archive.load(path)


def _code_of(function: Callable[..., object]) -> object:
    """What stands for a `stored` function in its key. A user's module is read now, since it may be edited later."""
    written = inspect.unwrap(function)
    file = Path(inspect.getfile(written))
    if file.is_relative_to(PACKAGE) or not (file.is_file() and "__file__" in written.__globals__):
        return function
    return Source(file.read_bytes()), written.__module__, written.__qualname__


def stored(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Keep a function's results in the store: any nesting of dicts, lists, scalars, arrays, tables and estimates.

    The key covers the arguments, the library code that the function reaches, the shipped weights, and the numerical
    libraries' versions. For a function in a module it also covers that module's code. For one in a notebook it covers
    its code and every variable that it reads.
    """

    @functools.wraps(function)
    def remembered(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return fetch(result_path(remembered, *args, **kwargs), lambda: function(*args, **kwargs))

    vars(remembered)["code"] = _code_of(function)
    return remembered
