"""The files that a computation opens for reading, so that its stored result lapses when one of them changes."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any

Stamps = dict[str, list[int]]  # each file's name as it was given, with its size and the time of its last change

CODE = (".py", ".pyc")  # a key covers these already
_watching: list[Stamps] = []


def _stamp(name: str) -> list[int] | None:
    try:
        found = os.stat(name)
    except (OSError, ValueError):
        return None
    return [found.st_size, found.st_mtime_ns] if stat.S_ISREG(found.st_mode) else None


def note(stamps: Mapping[str, list[int]]) -> None:
    """Count these files as read by every computation that is under way."""
    for watched in _watching:
        for name, stamp in stamps.items():
            watched.setdefault(name, stamp)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or not _watching:
        return
    path, _, flags = arguments
    if isinstance(path, int) or flags & (os.O_WRONLY | os.O_RDWR):
        return
    name = os.fsdecode(path)
    if not name.endswith(CODE) and (stamp := _stamp(name)):
        note({name: stamp})


@cache
def _listen() -> None:
    sys.addaudithook(_on_event)


@contextmanager
def watched(ignored: Iterable[str | os.PathLike[str]]) -> Iterator[Stamps]:
    """After the block, the files that Python opened in it, but for the system's and those in the `ignored` folders."""
    _listen()
    stamps: Stamps = {}
    _watching.append(stamps)
    try:
        yield stamps
    finally:
        _watching[:] = [other for other in _watching if other is not stamps]
    folders = (*ignored, sys.prefix, sys.base_prefix, "/proc", "/sys")
    starts = tuple(os.path.join(os.path.abspath(folder), "") for folder in folders)
    for name in [name for name in stamps if os.path.abspath(name).startswith(starts) or not _stamp(name)]:
        del stamps[name]


def changed(stamps: Mapping[str, list[int]]) -> list[str]:
    """The files that are no longer as they were. One that is gone, as on another machine, contradicts nothing."""
    return [name for name, stamp in stamps.items() if _stamp(name) not in (stamp, None)]
