"""What a run needs, beside what this machine has."""

import os
from collections.abc import Iterable, Sequence

from phyip.errors import InputError
from phyip.runs.scale.machine import Machine
from phyip.runs.scale.needs import Need
from phyip.runs.settings import Settings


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
