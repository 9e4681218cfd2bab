import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stderr, redirect_stdout, suppress

import pytest

from phyip.book import steps
from phyip.cli import main

LONG_WORK = """
import sys, phyip.progress
phyip.progress.SECONDS_BETWEEN_LINES = 0
for _ in phyip.progress.progress(range(3), "training"):
    print("[phyip] a file is damaged", file=sys.stderr)
    print("another library's warning", file=sys.stderr)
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
    """The lines that stay visible, where a carriage return writes over its line."""
    lines = []
    for line in written.split("\n"):
        visible = ""
        for part in line.split("\r"):
            visible = part + visible[len(part) :]
        lines.append(visible.rstrip())
    return lines


def without_costs(lines):
    return [re.sub(r" in \d+ s, with .* peak$", "", line) for line in lines]


def test_a_piped_build_prints_one_plain_line_for_each_step(stand_ins, capfd):
    stand_ins.write(1, LONG_WORK)
    assert [main(["book"]), main(["book"])] == [0, 0]
    out, err = capfd.readouterr()
    assert not err
    assert without_costs(line for line in out.split("\n") if not line.startswith("Open ")) == [
        "Chapter 1 of 1, 01_demo: a file is damaged",
        "Chapter 1 of 1, 01_demo: training",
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
    assert "training: 2/3" in written
    note, done, early, error, traceback, last = without_costs(screen(written))
    assert early.startswith("While the rest is computed")
    assert (note, done, last) == ("Chapter 1 of 2, 01_demo: a file is damaged", "Chapter 1 of 2, 01_demo: done", "")
    assert re.fullmatch("phyip: Chapter 02_demo failed .* no good", error)
    assert traceback.startswith("The traceback is in")


def test_steps_that_were_up_to_date_do_not_shorten_the_time_left(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(sys.modules["tqdm.std"], "time", lambda: clock[0])

    def command():
        with steps.shown(5) as display:
            for _ in range(3):
                steps.end("up to date")
            clock[0] += 60
            display.reach(0.5)

    assert re.findall(r"about (\S+) left", on_a_terminal(command))[-1] == "03:00"


def test_lines_that_arrive_in_pieces_or_run_together_are_told_apart(capsys):
    with steps.shown(title="demo") as display:
        for piece in ("[phy", "ip] first: 1/9, 8 s left[phyip] second: 4 done\n\n", "[phyip] first: 2/9, 7 s left\n"):
            display.write(piece)
    assert capsys.readouterr().out == "demo: first\ndemo: second\n"
