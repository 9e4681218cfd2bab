"""What this machine has to offer: devices, memory and disk."""

import shutil
import warnings
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import psutil
import torch

from phyip.store import store_folder

GIGABYTE = 1e9
# A container's limit, under cgroups 2 and 1.
MEMORY_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def gpu_count() -> int:
    """How many GPUs torch can use. Its own count includes those whose driver is too old for it."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return torch.cuda.device_count() if torch.cuda.is_available() else 0


def devices() -> list[str]:
    """The device names that work on this machine."""
    numbered = [f"cuda:{index}" for index in range(gpu_count())]
    return ["auto", "cpu", *(["cuda", *numbered] if numbered else [])]


def describe_gpus() -> str:
    """What torch finds, as a clause for an error message."""
    if count := gpu_count():
        return f"torch finds {count} GPU{'s' * (count > 1)}, numbered from 0"
    if torch.cuda.device_count():
        return f"torch finds a GPU and cannot start it. Check that its driver supports CUDA {torch.version.cuda}"
    return "torch finds no GPU" + ("" if torch.backends.cuda.is_built() else ", and is a build without CUDA")


def total_memory() -> int:
    """The bytes of main memory, or a container's limit if that is lower."""
    limits = [file.read_text().strip() for file in MEMORY_LIMITS if file.exists()]
    return min([psutil.virtual_memory().total, *(int(limit) for limit in limits if limit.isdigit())])


def free_memory() -> int:
    """The bytes of main memory that new work can take."""
    return min(psutil.virtual_memory().available, total_memory())


@dataclass(frozen=True)
class Machine:
    """Sizes are in gigabytes.

    Attributes:
        store: The folder of the result store.
        disk: The free space in its file system.
        stored: What the store holds already.
        memory: The main memory, or a container's limit if that is lower.
        gpus: The memory of each GPU.
    """

    store: Path
    disk: float
    stored: float
    memory: float
    gpus: tuple[float, ...]

    @classmethod
    def here(cls) -> Self:
        """Measure this machine. Nothing is written."""
        store = store_folder()
        nearest = next(folder for folder in (store, *store.parents) if folder.exists())
        gpus = [torch.cuda.get_device_properties(index).total_memory for index in range(gpu_count())]
        return cls(
            store=store,
            disk=shutil.disk_usage(nearest).free / GIGABYTE,
            stored=_size(store) / GIGABYTE,
            memory=total_memory() / GIGABYTE,
            gpus=tuple(size / GIGABYTE for size in gpus),
        )


def _size(folder: Path) -> int:
    size = 0
    # Another process may move a file while the store is being measured.
    with suppress(FileNotFoundError):
        for path in folder.rglob("*"):
            size += path.stat().st_size if path.is_file() else 0
    return size
