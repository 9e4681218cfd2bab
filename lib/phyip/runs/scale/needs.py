"""What a piece of work needs from the machine."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Need:
    """One line of a plan. Sizes are estimates, in gigabytes.

    Attributes:
        work: What is to be done.
        data: What it reads, in words.
        disk: What it writes.
        memory: The main memory of one process, with its workers.
        gpu_memory: The memory of one GPU, or 0 if it needs none.
        lacking: If its data is not there, a sentence with the remedy.
        smaller: A sentence that says how to do with less memory, if there is a way.
    """

    work: str
    data: str
    disk: float
    memory: float
    gpu_memory: float = 0.0
    lacking: str = ""
    smaller: str = ""
