"""Progress bars and notices for long work. Both go to stderr."""

import os
import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")

QUIET_SECONDS = 3.0  # work that ends sooner shows nothing
LOG_SECONDS = 10.0  # between two updates, where stderr is a file or a notebook
WIDTH = 79  # the same for every bar, so that those of several workers overwrite each other cleanly


def progress(items: Iterable[Item], label: str) -> Iterable[Item]:
    """Yield `items`, with a bar that is erased at the end."""
    interval = 0.1 if sys.stderr.isatty() else LOG_SECONDS
    interval = float(os.environ.get("TQDM_MININTERVAL", interval))
    return tqdm(items, label, leave=False, ncols=WIDTH, mininterval=interval, miniters=1, delay=QUIET_SECONDS)


def notice(message: str) -> None:
    """Print a line that stays, above any bar."""
    tqdm.write(f"phyip: {message}", file=sys.stderr)
