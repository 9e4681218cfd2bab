"""Atomic writes, locks, canonical recipes and versioned tensor files."""

import dataclasses
import errno
import hashlib
import json
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from phyip.errors import InputError
from phyip.runs.store import scratch

TENSOR_FORMAT = 1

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


@contextmanager
def _unfinished(path: Path) -> Iterator[Path]:
    with writing_in(path.parent):
        scratch.sweep(path.parent)
        unfinished = scratch.beside(path)
        try:
            yield unfinished
        finally:
            scratch.remove(unfinished)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block finishes."""
    with _unfinished(path) as unfinished:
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
            print(f"[phyip] waiting for another process to finish {path.name}", file=sys.stderr, flush=True)
            lock.acquire()
    try:
        yield
    finally:
        lock.release()


def plain(recipe: Any) -> Any:
    """Turn nested dataclasses, tuples and numpy scalars into what JSON gives back."""
    return json.loads(
        json.dumps(recipe, default=lambda x: x.item() if hasattr(x, "item") else dataclasses.asdict(x), sort_keys=True)
    )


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


def _checksum(tensors: Mapping[str, torch.Tensor], about: Mapping[str, Any]) -> int:
    checksum = zlib.crc32(json.dumps(about, sort_keys=True).encode())
    for name, tensor in sorted(tensors.items()):
        checksum = zlib.crc32(f"{name} {tensor.dtype} {list(tensor.shape)}".encode(), checksum)
        checksum = zlib.crc32(tensor.flatten().view(torch.uint8).numpy().data, checksum)
    return checksum


def save_tensors(path: Path, tensors: Mapping[str, torch.Tensor], about: Mapping[str, Any]) -> None:
    """Write a safetensors file whose header holds `about` and a checksum as JSON."""
    # The clones separate tied weights, which safetensors refuses.
    copies = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    header = {"format": TENSOR_FORMAT, **plain(dict(about))}
    with atomic(path) as unfinished:
        unfinished.write_bytes(save(copies, {"phyip": json.dumps({**header, "crc32": _checksum(copies, header)})}))


def load_tensors(path: Path) -> tuple[dict[str, torch.Tensor], dict[str, Any]]:
    """Read back what `save_tensors` wrote, and verify its checksum if it has one. No code in the file is run."""
    try:
        with safe_open(path, framework="pt") as file:
            about = json.loads((file.metadata() or {})["phyip"])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, KeyError, ValueError) as error:
        raise DamagedFileError(f"{path} is damaged, or phyip did not write it ({error}).") from error
    if "crc32" in about and about.pop("crc32") != _checksum(tensors, about):
        raise DamagedFileError(f"{path} is damaged: its checksum does not match.")
    require_format(path, about.get("format"), TENSOR_FORMAT)
    return tensors, about
