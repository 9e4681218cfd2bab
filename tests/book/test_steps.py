import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, redirect_stderr, redirect_stdout, suppress

import pytest

from phyip.book.execution import Steps
from phyip.cli import main

LONG_WORK = """
from phyip import progress
progress.QUIET_SECONDS = progress.LOG_SECONDS = 0
for step in progress.progress(range(3), "training"):
    if step == 1:
        progress.notice("a file is damaged")
"""


def on_a_terminal(command):
    """All that `command()` writes to a terminal."""
    controller, device = pytest.importorskip("pty").openpty()

    def read():
        written = b""
        with suppress(OSError):  # how Linux says that the terminal was closed
            while part := os.read(controller, 4096):
                written += part
        os.close(controller)
        return written.decode()

    with ThreadPoolExecutor() as pool:
        reading = pool.submit(read)
        with open(device, "w", encoding="utf-8") as terminal, redirect_stdout(terminal), redirect_stderr(terminal):
            command()
        return reading.result()


def screen(written):
    """The lines that stay visible. A carriage return writes over its line, and the cursor can move up."""
    lines, row, column = [""], 0, 0
    for piece in re.split(r"(\r|\n|\x1b\[A)", written):
        if piece == "\n":
            row, column = row + 1, 0
            lines += [""] * (row == len(lines))
        elif piece == "\r":
            column = 0
        elif piece == "\x1b[A":
            row -= 1
        else:
            lines[row] = lines[row][:column].ljust(column) + piece + lines[row][column + len(piece) :]
            column += len(piece)
    return "\n".join(line.rstrip() for line in lines).rstrip().split("\n")


def without_costs(lines):
    return [re.sub(r" in \d+ s, with .* peak$", "", line) for line in lines]


def test_a_piped_build_prints_one_plain_line_for_each_step(stand_ins, capfd, monkeypatch):
    monkeypatch.setenv("TQDM_MININTERVAL", "0")
    stand_ins.write(1, LONG_WORK)
    assert [main(["book"]), main(["book"])] == [0, 0]
    out, err = capfd.readouterr()
    assert ("training:  67%" in err, screen(err)) == (True, ["phyip: a file is damaged"])
    assert without_costs(line for line in out.split("\n") if not line.startswith("Open ")) == [
        "Chapter 1 of 1, 01_demo: done",
        "Rendering",
        "Chapter 1 of 1, 01_demo: up to date",
        "",
    ]


def test_a_terminal_gets_one_bar_with_the_time_left_and_an_error_gets_a_clean_line(stand_ins):
    stand_ins.write(1, LONG_WORK)
    stand_ins.write(2, "raise ValueError('no good')")
    written = on_a_terminal(lambda: main(["book"]))
    shares = [int(share) for share in re.findall(r"\r *(\d+)% \|.{12}\| about \d\d:\d\d left", written)]
    assert shares == sorted(shares)
    assert {17, 33, 50, 67} <= set(shares)  # three code cells in each of two chapters
    assert "training:  67%" in written
    note, done, error, traceback = without_costs(screen(written))
    assert (note, done) == ("phyip: a file is damaged", "Chapter 1 of 2, 01_demo: done")
    assert re.fullmatch("phyip: Chapter 02_demo failed .* no good", error)
    assert traceback.startswith("The traceback is in")


def test_steps_that_were_up_to_date_do_not_shorten_the_time_left(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(sys.modules["tqdm.std"], "time", lambda: clock[0])

    def command():
        with closing(Steps(5)) as steps:
            for _ in range(3):
                steps.end("up to date")
            clock[0] += 60
            steps.reach(0.5)

    assert re.findall(r"about (\S+) left", on_a_terminal(command))[-1] == "03:00"
