"""What this machine has to offer: devices, memory and disk."""

import platform
import re
import shutil
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Self

import joblib
import psutil
import torch

from phyip.store import store_folder

GIGABYTE = 1e9
# A container's limit, under cgroups 2 and 1.
MEMORY_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))
# For each of the two: the controller's name, the file of what is in use, and how a group's totals are prefixed.
MEMORY_USES = (("", "memory.current", ""), ("memory", "memory.usage_in_bytes", "total_"))
OWN_GROUPS = Path("/proc/self/cgroup")


def gpu_count() -> int:
    """How many GPUs torch can use. Its own count includes those that are too old for it, or whose driver is."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        found = range(torch.cuda.device_count() if torch.cuda.is_available() else 0)
        return len(list(takewhile(_has_kernels, found)))


def _has_kernels(index: int) -> bool:
    """Whether this build of torch was compiled for this GPU's compute capability, or for an older one."""
    names = torch.cuda.get_arch_list() if torch.backends.cuda.is_built() else []
    built = [int(number) for number in re.findall(r"(?:sm|compute)_(\d+)", " ".join(names))]
    if not built:
        return True
    major, minor = torch.cuda.get_device_capability(index)
    return 10 * major + minor >= min(built)


def devices() -> list[str]:
    """The device names that work on this machine."""
    numbered = [f"cuda:{index}" for index in range(gpu_count())]
    return ["auto", "cpu", *(["cuda", *numbered] if numbered else [])]


def describe_gpus() -> str:
    """What torch finds, as a clause for an error message."""
    if count := gpu_count():
        return f"torch finds {count} GPU{'s' * (count > 1)}, numbered from 0"
    if torch.cuda.device_count():
        return (
            f"torch finds a GPU and cannot use it. Check that its driver supports CUDA {torch.version.cuda}, and that "
            "torch.cuda.get_arch_list() reaches down to its compute capability"
        )
    return "torch finds no GPU" + ("" if torch.backends.cuda.is_built() else ", and is a build without CUDA")


def total_memory() -> int:
    """The bytes of main memory, or a container's limit if that is lower."""
    limits = [file.read_text().strip() for file in MEMORY_LIMITS if file.exists()]
    return min([psutil.virtual_memory().total, *(int(limit) for limit in limits if limit.isdigit())])


def describe() -> str:
    """The system, the processor and the memory, as a phrase."""
    processor = f"{platform.machine()} with {torch.backends.cpu.get_cpu_capability()}"
    return f"{platform.system()} {processor}, {joblib.cpu_count()} cores and {total_memory() / GIGABYTE:.0f} GB"


def free_memory() -> int:
    """The bytes of main memory that new work can take, within the limits of a container and of `ulimit`."""
    return max(0, min(psutil.virtual_memory().available, total_memory(), *_left_in_groups(), *_left_in_process()))


def _left_in_groups() -> Iterator[int]:
    """What is left under each memory limit on this process's control group, as a container or a scheduler sets it."""
    lines = OWN_GROUPS.read_text().splitlines() if OWN_GROUPS.exists() else []
    paths = {controllers: path for _, controllers, path in (line.split(":", 2) for line in lines)}
    for limit_file, (controller, usage, cache) in zip(MEMORY_LIMITS, MEMORY_USES, strict=False):
        own = Path(paths.get(controller, "").strip("/"))
        for folder in (limit_file.parent / group for group in (own, *own.parents)):
            # A group without a limit says "max", and one outside this container has no folder.
            with suppress(OSError, ValueError):
                left = int((folder / limit_file.name).read_text()) - int((folder / usage).read_text())
                statistics = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
                # Cached files count as used, and are dropped when memory is needed.
                yield left + sum(int(statistics.get(cache + name, 0)) for name in ("active_file", "inactive_file"))


def _left_in_process() -> Iterator[int]:
    """What `ulimit -v` and `ulimit -d` leave, on a system that enforces them."""
    if psutil.LINUX:
        process = psutil.Process()
        taken = process.memory_info()
        for kind, used in ((psutil.RLIMIT_AS, taken.vms), (psutil.RLIMIT_DATA, taken.data)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                yield limit - used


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
