"""Show how far a command has got: one plain line for each step, and under them a bar if the output is a terminal."""

import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

MARK = "[phyip] "
# A line of `phyip.progress`, which repeats while its work lasts.
COUNTED = re.compile(r"(?P<work>.*): (\d+/\d+, \d+ s left|\d+ done)")


class Steps:
    """The display of a number of steps, each of which executes a notebook. Open it with `shown`."""

    def __init__(self, total: int) -> None:
        self._title, self._ended, self._unfinished_line = "", 0, ""
        self._said: set[str] = set()
        self._bar = tqdm(
            total=total,
            file=sys.stdout,
            disable=not sys.stdout.isatty(),
            leave=False,
            smoothing=0,
            ncols=shutil.get_terminal_size().columns - 1,
            nrows=shutil.get_terminal_size().lines,
            bar_format="{percentage:3.0f}% |{bar:12}| about {remaining} left  {desc}",
        )

    def begin(self, title: str) -> None:
        """Start the next step."""
        self._title = title
        self._said.clear()
        self._bar.set_description_str(title)

    def reach(self, share: float) -> None:
        """Record that this share of the step is done."""
        self._bar.n = self._ended + share
        self._bar.set_description_str(self._title)

    def end(self, outcome: str) -> None:
        """Print the step's line."""
        if self._bar.n == self._ended and not self._bar.disable:
            self._bar.initial += 1  # it executed nothing, so it says nothing about the time left
        self._bar.n = self._ended = self._ended + 1
        self.say(f"{self._title}: {outcome}" if self._title else outcome)

    def write(self, text: str) -> None:
        """Take what a kernel writes to stderr. Counts go to the bar, and phyip's other lines are printed once."""
        *lines, self._unfinished_line = (self._unfinished_line + text).split("\n")
        # Two workers may write on one line.
        for message in (message.strip() for line in lines for message in line.split(MARK)[1:]):
            counted = COUNTED.fullmatch(message)
            if counted and not self._bar.disable:
                self._bar.set_description_str(message)
            elif (line := counted["work"] if counted else message) not in self._said:
                self._said.add(line)
                self.say(f"{self._title}: {line}")

    def flush(self) -> None:
        """papermill calls it after `write`."""
        sys.stdout.flush()

    def close(self) -> None:
        """Erase the bar."""
        self._bar.close()

    def say(self, line: str) -> None:
        """Print a line above the bar."""
        tqdm.write(line, file=sys.stdout)
        self.flush()


_open: list[Steps] = []


@contextmanager
def shown(total: int = 1, title: str = "") -> Iterator[Steps]:
    """The display that is open, or else a new one. Its bar is erased on the way out, before any error is printed."""
    if _open:
        yield _open[0]
        return
    _open.append(steps := Steps(total))
    try:
        steps.begin(title)
        yield steps
    finally:
        _open.pop().close()


def end(outcome: str) -> None:
    """End the current step."""
    with shown() as steps:
        steps.end(outcome)
