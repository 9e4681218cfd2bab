"""Progress for long work, as plain lines that read well in a terminal, a notebook and a log."""

import sys
import time
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

Item = TypeVar("Item")

SECONDS_BETWEEN_LINES = 10.0


def progress(items: Iterable[Item], label: str) -> Iterator[Item]:
    """Yield `items`, with a line on stderr every ten seconds. Short work prints nothing."""
    total = len(items) if isinstance(items, Sized) else None
    started = printed = time.monotonic()
    for done, item in enumerate(items, start=1):
        yield item
        now = time.monotonic()
        if now - printed >= SECONDS_BETWEEN_LINES:
            printed = now
            status = (
                f"{done}/{total}, {(now - started) * (total - done) / done:.0f} s left" if total else f"{done} done"
            )
            print(f"[phyip] {label}: {status}", file=sys.stderr, flush=True)
