"""Names for unfinished writes, and the removal of those that a killed process left behind."""

import hashlib
import os
import re
import shutil
import socket
import time
import uuid
from contextlib import suppress
from pathlib import Path

import psutil

# A process on another machine cannot be looked up, so it is taken for dead once its file has lain this long.
ABANDONED_SECONDS = 24 * 3600

_NAME = re.compile(r"\..+\.(?P<machine>[0-9a-f]{8})-(?P<process>\d{1,9})-[0-9a-f]{12}\.partial")


def _machine() -> str:
    return hashlib.sha256(socket.gethostname().encode()).hexdigest()[:8]


def beside(path: Path) -> Path:
    """A new hidden name in the folder of `path`, which says who is writing."""
    return path.with_name(f".{path.name}.{_machine()}-{os.getpid()}-{uuid.uuid4().hex[:12]}.partial")


def remove(scratch: Path) -> None:
    """Delete an unfinished file or folder, if it is there."""
    if scratch.is_dir():
        shutil.rmtree(scratch, ignore_errors=True)
    else:
        scratch.unlink(missing_ok=True)


def sweep(folder: Path) -> None:
    """Delete the unfinished writes in `folder` whose process has died."""
    for match in filter(None, map(_NAME.fullmatch, os.listdir(folder))):
        scratch = folder / match.string
        # Another process may sweep it first, or another user may own it.
        with suppress(FileNotFoundError, PermissionError):
            if match["machine"] == _machine():
                dead = not psutil.pid_exists(int(match["process"]))
            else:
                dead = time.time() - scratch.stat().st_mtime > ABANDONED_SECONDS
            if dead:
                remove(scratch)
