"""Writing files safely: atomic replacement of only our own, locks, and remedies for a full or read-only disk."""

import dataclasses
import errno
import hashlib
import json
import os
import re
import shutil
import socket
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock
import psutil

from phyip.errors import InputError
from phyip.progress import notice

# A process on another machine cannot be looked up, so it is taken for dead once its file has lain this long.
ABANDONED_SECONDS = 24 * 3600
OPENING_BYTES = 4096  # of a file, by which its kind is known

_PARTIAL_NAME = re.compile(r"\..+\.(?P<machine>[0-9a-f]{8})-(?P<process>\d{1,9})-[0-9a-f]{12}\.partial")
_REMEDIES = {
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT), "Free some space there"),
    **dict.fromkeys((errno.EACCES, errno.EPERM, errno.EROFS), "Make it writable"),
    **dict.fromkeys((errno.EEXIST, errno.ENOTDIR), "Move the file that stands in its place"),
    errno.EFBIG: "Raise the limit on the size of a file",
}


class DamagedFileError(InputError):
    """A file is cut short, or some of its bytes have changed."""


class WriteError(OSError):
    """A folder is full or read-only. The message names it and the remedy."""

    def _render_traceback_(self) -> list[str]:
        return [f"{type(self).__name__}: {self}"]


@contextmanager
def writing_in(folder: Path) -> Iterator[None]:
    """Make `folder`, and raise `WriteError` if the block finds it full or read-only."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        if error.errno not in _REMEDIES:
            raise
        raise WriteError(
            f"Cannot write in {folder}: {os.strerror(error.errno)}. {_REMEDIES[error.errno]}, or use another folder "
            "(PHYIP_STORE moves the result store). Finished files are unharmed."
        ) from error


def require_writable(folder: Path) -> None:
    """Make `folder`, and refuse it now if nothing could be saved in it after the work."""
    with writing_in(folder), tempfile.TemporaryFile(dir=folder) as trial:
        trial.write(b"0")


def copy_folder(source: Path, target: Path) -> None:
    """Copy every file. On a full disk, `shutil.copytree` would go on, and then list a failure for each."""
    target.mkdir(parents=True, exist_ok=True)
    for file in filter(Path.is_file, source.rglob("*")):
        copy = target / file.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)


def _machine() -> str:
    return hashlib.sha256(socket.gethostname().encode()).hexdigest()[:8]


def partial_path(path: Path) -> Path:
    """A new hidden name beside `path`, which says which machine and process is writing."""
    return path.with_name(f".{path.name}.{_machine()}-{os.getpid()}-{uuid.uuid4().hex[:12]}.partial")


def _remove(partial: Path) -> None:
    if partial.is_dir():
        shutil.rmtree(partial, ignore_errors=True)
    else:
        partial.unlink(missing_ok=True)


def remove_abandoned(folder: Path) -> None:
    """Delete the unfinished writes in `folder` whose process has died."""
    for match in filter(None, map(_PARTIAL_NAME.fullmatch, os.listdir(folder))):
        partial = folder / match.string
        # Another process may delete it first, or another user may own it.
        with suppress(FileNotFoundError, PermissionError):
            if match["machine"] == _machine():
                dead = not psutil.pid_exists(int(match["process"]))
            else:
                dead = time.time() - partial.stat().st_mtime > ABANDONED_SECONDS
            if dead:
                _remove(partial)


@contextmanager
def _unfinished(path: Path) -> Iterator[Path]:
    with writing_in(path.parent):
        remove_abandoned(path.parent)
        partial = partial_path(path)
        try:
            yield partial
        finally:
            _remove(partial)


def user_path(given: str | os.PathLike[str]) -> Path:
    """A path as a user typed it, in which `~` is the home folder."""
    return Path(os.path.expanduser(given))


def require_replaceable(path: Path) -> None:
    """Refuse to put a file in the place of anything but a writable file."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file.")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file. Name another.")
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"{path} is read-only. Name another file.")


def require_ours(given: str | Path, kind: str, opening: str) -> Path:
    """The path, once it is known that saving there loses nothing but an earlier file of this `kind`.

    Such a file starts as the regular expression `opening` says. An empty file may be replaced too.
    """
    path = user_path(given)
    require_replaceable(path)
    if path.exists():
        with path.open("rb") as file:
            start = file.read(OPENING_BYTES)
        if start and not re.match(opening.encode(), start):
            raise InputError(f"{path} exists and is not {kind}, so it is left as it is. Name another file.")
    return path


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block finishes.

    As if the file were written in place, a symbolic link is followed, and the mode and the group stay.
    """
    path = Path(os.path.realpath(user_path(path)))
    with _unfinished(path) as unfinished:
        if path.exists():  # before any content, which the mode may be there to hide
            unfinished.touch(0o600)
            with suppress(PermissionError, AttributeError):  # we are not in that group, or Windows has none
                os.chown(unfinished, -1, path.stat().st_gid)
            shutil.copymode(path, unfinished)
        yield unfinished
        # A network disk may report that it is full only now.
        with unfinished.open("rb+") as file:
            os.fsync(file.fileno())
        os.replace(unfinished, path)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield an empty scratch folder that becomes `path` only if the block finishes.

    If `path` is a folder with files by then, it is kept, since another process may be reading it.
    """
    with _unfinished(path) as unfinished:
        unfinished.mkdir()
        yield unfinished
        try:
            unfinished.rename(path)
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                raise


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait until no other process is in a block for the same `path`. A killed process lets go at once."""
    lock = filelock.FileLock(path.with_name(f".{path.name}.lock"))
    with writing_in(path.parent):
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            notice(f"waiting for another process to finish {path.name}")
            lock.acquire()
    try:
        yield
    finally:
        lock.release()


def plain(recipe: Any) -> Any:
    """Turn nested dataclasses, tuples and numpy scalars into what JSON gives back."""

    def convert(value: Any) -> Any:
        return value.item() if hasattr(value, "item") else dataclasses.asdict(value)

    return json.loads(json.dumps(recipe, default=convert, sort_keys=True))


def digest(recipe: Any) -> str:
    """A short name that changes when any field of `recipe` does."""
    return hashlib.sha256(json.dumps(plain(recipe)).encode()).hexdigest()[:16]


def require_format(path: Path, found: object, supported: int) -> None:
    """Refuse a file that this release cannot read in full."""
    if found != supported:
        raise InputError(
            f"{path} has format version {found!r}, and this phyip reads version {supported}. "
            "Upgrade phyip, or point it at another file."
        )
