"""The time and the peak memory of work that runs in this process and its descendants."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil

SECONDS_BETWEEN_SAMPLES = 0.25


@dataclass
class Cost:
    """Wall-clock seconds, and the largest sum of resident bytes that was sampled."""

    seconds: float = 0.0
    peak_bytes: int = 0


def _resident_bytes() -> int:
    total, this = 0, psutil.Process()
    for process in (this, *this.children(recursive=True)):
        # It may end between being listed and being asked.
        with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
            total += process.memory_info().rss
    return total


@contextmanager
def measured() -> Iterator[Cost]:
    """Yield a `Cost` that is complete when the block ends."""
    cost, finished, started = Cost(peak_bytes=_resident_bytes()), threading.Event(), time.monotonic()

    def sample() -> None:
        while not finished.wait(SECONDS_BETWEEN_SAMPLES):
            cost.peak_bytes = max(cost.peak_bytes, _resident_bytes())

    sampler = threading.Thread(target=sample, daemon=True)
    sampler.start()
    try:
        yield cost
    finally:
        cost.seconds = time.monotonic() - started
        finished.set()
        sampler.join()
