"""The memory planner: what a run needs, beside what this machine has. Each study states its sizes as `Need`s."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from phyip.errors import InputError
from phyip.machine import Machine
from phyip.runs.settings import Settings

FLOAT = 4e-9  # the gigabytes of one float32. Sizes in it also cover mixed precision.
PROCESS = 1.0  # the gigabytes that Python and torch take in a process, and as much again on its GPU


@dataclass(frozen=True)
class Need:
    """One line of a plan. Sizes are estimates, in gigabytes.

    Attributes:
        work: What is to be done.
        data: What it reads, in words.
        disk: What it writes.
        host: What it holds in main memory on any device, with all its workers.
        network: What one worker's network takes on its device: weights, gradients, moments and activations.
        on_gpu: Whether that device is a GPU.
        workers: How many processes run a network at once.
        lacking: If its data is not there, a sentence with the remedy.
        smaller: A sentence that says how to do with less memory, if there is a way.
    """

    work: str
    data: str
    disk: float
    host: float
    network: float = 0.0
    on_gpu: bool = False
    workers: int = 1
    lacking: str = ""
    smaller: str = ""

    @property
    def memory(self) -> float:
        """The main memory that it needs."""
        return self.host + (0.0 if self.on_gpu else self.workers * self.network)

    @property
    def gpu_memory(self) -> float:
        """The memory that it needs on one GPU."""
        return self.workers * (PROCESS + self.network) if self.on_gpu else 0.0


def on_gpu(settings: Settings) -> bool:
    """Whether to plan for a GPU. The `paper` profile is planned for one even on a machine that has none."""
    return settings.profile == "paper" or settings.device != "cpu"


def describe(needs: Sequence[Need], settings: Settings) -> str:
    """A table of the disk and memory that each piece of work needs, with its data and all that is lacking."""
    machine = Machine.here()
    sizes = [(need.work, need.disk, need.memory, need.gpu_memory) for need in needs]
    sizes += [("Needed", *_totals(needs)), ("This machine", machine.disk, machine.memory, _gpu(machine, settings))]
    rows = [("Work", "Disk", "Memory", "GPU memory"), *((name, *map(_gigabytes, size)) for name, *size in sizes)]
    width = max(len(row[0]) for row in rows)
    lacking = _lacking(needs, settings, machine)
    return "\n".join(
        [
            f"Profile {settings.profile}, on {settings.device}. Sizes are estimates.",
            "",
            *(name.ljust(width) + "".join(cell.rjust(12) for cell in cells) for name, *cells in rows),
            "",
            *(f"{need.work} reads: {need.data}" for need in needs),
            f"The store is {machine.store}, and holds {machine.stored:,.1f} GB.",
            "",
            "Lacking:" if lacking else "Nothing is lacking.",
            *(f"- {line}" for line in lacking),
        ]
    )


def require(needs: Sequence[Need], settings: Settings) -> None:
    """Refuse a run that this machine cannot finish, and list all that it lacks."""
    if lacking := _lacking(needs, settings, Machine.here()):
        raise InputError("\n- ".join([f"The {settings.profile} profile cannot run here:", *lacking]))


def _gigabytes(size: float) -> str:
    return f"{size:,.1f} GB" if size else "none"


def _totals(needs: Sequence[Need]) -> tuple[float, float, float]:
    """Work runs in turn, so its disk adds up and its memory does not. Each process of torchrun needs its own."""
    processes = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    return (
        sum(need.disk for need in needs),
        processes * max((need.memory for need in needs), default=0),
        max((need.gpu_memory for need in needs), default=0),
    )


def _gpu(machine: Machine, settings: Settings) -> float:
    """The memory of the GPU that the settings name, or else of the smallest."""
    _, _, index = settings.device.partition(":")
    return machine.gpus[int(index)] if index else min(machine.gpus, default=0)


def _ways(needs: Iterable[Need]) -> str:
    """How the work that is too large could do with less."""
    return "".join(dict.fromkeys(f" {need.smaller}" for need in needs if need.smaller))


def _lacking(needs: Sequence[Need], settings: Settings, machine: Machine) -> list[str]:
    disk, memory, gpu_memory = _totals(needs)
    lacking = []
    if settings.device == "cpu":
        if settings.profile == "paper" or gpu_memory:
            remedy = "Choose the device cuda." if machine.gpus else "On a CPU, choose from: smoke, laptop."
            lacking.append(f"It needs a GPU. {remedy}")
    elif gpu_memory > (present := _gpu(machine, settings)):
        lacking.append(
            f"It needs a GPU with {_gigabytes(gpu_memory)}, and this one has {_gigabytes(present)}. "
            "Use a larger GPU or a smaller profile." + _ways(need for need in needs if need.gpu_memory > present)
        )
    lacking += dict.fromkeys(need.lacking for need in needs if need.lacking)
    # What the store holds counts as written, so that a half-finished run can resume.
    if disk > machine.disk + machine.stored:
        lacking.append(
            f"It writes {_gigabytes(disk - machine.stored)} more, and {machine.store} has {machine.disk:,.1f} GB free. "
            "Free some space, or set PHYIP_STORE to a folder on a larger disk."
        )
    if memory > machine.memory:
        lacking.append(
            f"It needs {_gigabytes(memory)} of memory, and this machine has {_gigabytes(machine.memory)}. "
            "Use a larger machine, fewer processes or a smaller profile."
            + _ways(need for need in needs if _totals([need])[1] > machine.memory)
        )
    return lacking
