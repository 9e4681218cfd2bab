"""PySR, run in a worker process so that Julia never shares one with torch. The worker serves every later search."""

import atexit
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from phyip.errors import InputError
from phyip.progress import notice, progress
from phyip.symbolic.engines.task import Task
from phyip.symbolic.formula import Formula
from phyip.symbolic.parsing import parse_formula
from phyip.symbolic.units import format_unit

INSTALL = "For PySR, run `pip install pysr`, or set PHYIP_PYSR_PYTHON to a Python interpreter that has it."
WORKER = Path(__file__).with_name("pysr_worker.py")


class Worker:
    """A process that answers each line of JSON with another. Whatever else it prints goes to a log."""

    def __init__(self, python: str) -> None:
        self.python = python
        self.log = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the process
        self.process = subprocess.Popen(
            [python, str(WORKER)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self.log, text=True
        )

    def ask(self, request: dict[str, Any]) -> list[str]:
        """Run one search and return its formulas."""
        assert self.process.stdout
        with suppress(BrokenPipeError):  # A worker that has died explains itself below.
            print(json.dumps(request), file=self.process.stdin, flush=True)
        # Start-up scripts of the interpreter may print before the worker takes over its output.
        reply = next((json.loads(line) for line in self.process.stdout if line.startswith('{"phyip"')), None)
        if reply is None:
            status = self.process.wait()
            self.log.seek(0)
            tail = self.log.read().decode(errors="replace")[-2000:]
            raise RuntimeError(f"PySR stopped with status {status} under {self.python}. Its last output:\n{tail}")
        if reply["phyip"] == "missing":
            raise InputError(f"The engine 'pysr' is not installed under {self.python}. {INSTALL}")
        return list(reply["formulas"])

    def close(self) -> None:
        """End the process."""
        self.process.kill()
        with suppress(BrokenPipeError), self.log, self.process:
            pass


_workers: dict[str, Worker] = {}
_turn = threading.Lock()


def interpreter(named: str | os.PathLike[str] | None) -> str | None:
    """The interpreter to run PySR under: the argument, the environment's choice, or this one if it has PySR."""
    python = named or os.environ.get("PHYIP_PYSR_PYTHON") or (find_spec("pysr") and sys.executable)
    return os.path.expanduser(python) if python else None


def search(task: Task, *, python: str) -> list[Formula]:
    """The Pareto fronts of `task.effort` runs."""
    program = shutil.which(python)
    if program is None:
        raise InputError(f"There is no Python interpreter at {python!r}. {INSTALL}")
    program = os.path.abspath(program)
    request = {
        "points": task.points.T.tolist(),
        "target": task.target.tolist(),
        # Caps the pull of the few largest targets, which could otherwise hide a term that matters everywhere else.
        "weights": (1 / (1 + task.target**2)).tolist(),
        "functions": task.common_functions,
        "units": [format_unit(dimension) for dimension in task.dimensions] if task.dimensions else None,
        "target_unit": task.target_dimension and format_unit(task.target_dimension),
    }
    with _turn:
        if program not in _workers:
            notice("Starting PySR. Its first search compiles Julia code for a few minutes.")
            _workers[program] = Worker(program)
        try:
            runs = progress(range(task.effort), "PySR runs")
            texts = [text for run in runs for text in _workers[program].ask(request | {"seed": task.seed + run})]
        except BaseException:
            # After an interrupt too, or the next search would read this one's answer.
            _workers.pop(program).close()
            raise
    return [formula for text in texts if (formula := parse_formula(text, len(task.points)))]


@atexit.register
def close_workers() -> None:
    """End every worker."""
    while _workers:
        _workers.popitem()[1].close()
