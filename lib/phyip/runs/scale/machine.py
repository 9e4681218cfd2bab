"""What this machine has to offer."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import psutil
import torch

from phyip.runs.settings import gpu_count
from phyip.runs.store.cache import store_folder

GIGABYTE = 1e9
# A container's limit, under cgroups 2 and 1.
MEMORY_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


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
        disk = shutil.disk_usage(next(folder for folder in (store, *store.parents) if folder.exists())).free
        limits = [file.read_text().strip() for file in MEMORY_LIMITS if file.exists()]
        memory = min([psutil.virtual_memory().total, *(int(limit) for limit in limits if limit.isdigit())])
        gpus = [torch.cuda.get_device_properties(index).total_memory for index in range(gpu_count())]
        return cls(
            store, disk / GIGABYTE, _size(store) / GIGABYTE, memory / GIGABYTE, tuple(g / GIGABYTE for g in gpus)
        )


def _size(folder: Path) -> int:
    size = 0
    # Another process may move a file while the store is being measured.
    with suppress(FileNotFoundError):
        for path in folder.rglob("*"):
            size += path.stat().st_size if path.is_file() else 0
    return size
