"""The genetic-programming engines that propose formulas: Operon in this process, and PySR in a worker process."""

import ast
import atexit
import json
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from phyip.arrays import Array
from phyip.errors import InputError, require_choice
from phyip.progress import notice, progress
from phyip.symbolic.fitting import Rows, root_mean_square
from phyip.symbolic.formula import (
    FUNCTIONS,
    Formula,
    Powers,
    Term,
    add,
    apply,
    constant,
    is_constant,
    multiply,
    numbers_of,
    raised,
    scale,
    tidy,
)
from phyip.symbolic.units import Dimension, format_unit

INSTALL = {
    "operon": "For Operon, run `pip install pyoperon` (Linux x86-64 and Apple silicon).",
    "pysr": "For PySR, run `pip install pysr`, or set PHYIP_PYSR_PYTHON to a Python interpreter that has it.",
}
OPERON_RUNS = (
    # May it use functions? Is the target divided by a term? From what share of the rows, by smallest target?
    (False, False, 0.8),
    (True, False, 1.0),
    (True, True, 0.95),
)
OPERON_ROWS = 128


class Task(NamedTuple):
    """A search on rescaled rows in random order. `points` has shape (variables, rows), and `errors` are error bars."""

    points: Array
    target: Array
    functions: tuple[str, ...]
    dimensions: list[Dimension] | None
    target_dimension: Dimension | None
    effort: int
    seed: int
    errors: Array | None = None

    def on(self, kept: Array | slice) -> "Task":
        """The same search on some of the rows."""
        errors = None if self.errors is None else self.errors[kept]
        return self._replace(points=self.points[:, kept], target=self.target[kept], errors=errors)

    @property
    def common_functions(self) -> list[str]:
        """The functions for an engine. Rarer ones would dilute its search, and are left to the scans."""
        return [name for name in self.functions if name in ("sin", "cos", "exp", "log", "sqrt")]


Engine: TypeAlias = Callable[[Task], list[Formula]]


def available_engines() -> tuple[str, ...]:
    """The engines that are installed, with the default first. Empty if there is none.

    PySR counts if this interpreter has it or `PHYIP_PYSR_PYTHON` names another. No engine is started to find out.
    """
    return tuple(_installed(pysr_interpreter()))


def choose_engine(name: str, pysr_python: str | os.PathLike[str] | None) -> tuple[str, Engine]:
    """The engine's name, with `"auto"` resolved, and its search."""
    require_choice("engine", name, ["auto", *INSTALL])
    installed = _installed(pysr_interpreter(pysr_python))
    if name == "auto":
        if not installed:
            raise InputError(f"No formula search engine is installed. {' '.join(INSTALL.values())}")
        name = next(iter(installed))
    if name not in installed:
        raise InputError(f"The engine {name!r} is not installed. {INSTALL[name]}")
    return name, installed[name]


def pysr_interpreter(named: str | os.PathLike[str] | None = None) -> str | None:
    """The interpreter to run PySR under: the argument, the environment's choice, or this one if it has PySR."""
    python = named or os.environ.get("PHYIP_PYSR_PYTHON") or (find_spec("pysr") and sys.executable)
    return os.path.expanduser(python) if python else None


def _installed(pysr_python: str | None) -> dict[str, Engine]:
    engines: dict[str, Engine] = {}
    if find_spec("pyoperon"):
        engines["operon"] = operon_search
    if pysr_python:
        engines["pysr"] = partial(pysr_search, python=pysr_python)
    return engines


def operon_search(task: Task) -> list[Formula]:
    """The Pareto fronts of a few short runs, since one long run tends to settle on a polynomial that is wrong.

    One run sees the target divided by a term that an earlier run proposed. That turns a sum of two terms into a
    constant plus one term. It also evens out a target that spans decades, as does leaving out the largest targets,
    which matters because Operon weighs all rows alike.
    """
    from pyoperon.sklearn import SymbolicRegressor

    rng = np.random.default_rng(task.seed)
    rows = Rows(task.points)
    width = len(task.points)
    formulas: list[Formula] = []
    for with_functions, divided, share in progress(OPERON_RUNS * task.effort, "Operon runs"):
        divisor = _most_proportional(formulas if divided else [], rows, task.target)
        target = task.target / rows.product(divisor)
        smallest = np.argsort(np.abs(target), kind="stable")[: round(share * len(target))]
        sample = rng.permutation(smallest)[:OPERON_ROWS]
        if np.ptp(target[sample]) == 0:
            sample = np.arange(len(target))
        # Operon gives every variable a signed weight, so it needs no subtraction.
        symbols = ["add", "mul", "div", "constant", "variable"]
        if with_functions:
            symbols += ["square", *task.common_functions]
        regressor = SymbolicRegressor(
            allowed_symbols=",".join(symbols),
            objectives=["r2", "length"],
            population_size=200,
            generations=20,
            optimizer_iterations=3,
            max_length=21,
            n_threads=1,
            random_state=int(rng.integers(2**31)),
        )
        size = root_mean_square(target[sample])
        regressor.fit(task.points[:, sample].T, target[sample] / size)
        for text in operon_front(regressor):
            if formula := parse_formula(f"{size!r} * ({text})", width):
                formulas.append(multiply((Term(1.0, divisor),), formula))
    return formulas


def operon_front(regressor: Any) -> list[str]:
    """The distinct formulas on a fitted regressor's front, with its variables X1, X2, ... as x0, x1, ..."""
    texts = dict.fromkeys(member["model"] for member in regressor.pareto_front_)
    return [re.sub(r"X(\d+)", lambda name: f"x{int(name[1]) - 1}", text) for text in texts]


def _most_proportional(formulas: list[Formula], rows: Rows, target: Array) -> Powers:
    """Of the products of powers in the formulas, the one most nearly proportional to the target, or else 1."""
    spreads = {}
    for powers in sorted({term.powers for formula in formulas for term in formula}):
        quotient = np.abs(target / rows.product(powers))
        if np.isfinite(quotient**2).all() and quotient[target != 0].all():
            spreads[powers] = float(np.log(quotient[target != 0]).std())
    return min(spreads, key=lambda powers: spreads[powers], default=(0,) * len(rows.points))


class Worker:
    """A process that runs `pysr_worker.py`, so that Julia never shares one with torch.

    It answers each line of JSON with another. Whatever else it prints goes to a log.
    """

    def __init__(self, python: str) -> None:
        self.python = python
        self.log = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the process
        command = [python, str(Path(__file__).with_name("pysr_worker.py"))]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self.log, text=True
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
            raise InputError(f"The engine 'pysr' is not installed under {self.python}. {INSTALL['pysr']}")
        return list(reply["formulas"])

    def close(self) -> None:
        """End the process."""
        self.process.kill()
        with suppress(BrokenPipeError), self.log, self.process:
            pass


# One worker for each interpreter serves every search, so that Julia compiles once.
_workers: dict[str, Worker] = {}
_workers_lock = threading.Lock()


def pysr_search(task: Task, *, python: str) -> list[Formula]:
    """The Pareto fronts of `task.effort` runs."""
    program = shutil.which(python)
    if program is None:
        raise InputError(f"There is no Python interpreter at {python!r}. {INSTALL['pysr']}")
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
    texts = []
    with _workers_lock:
        if program not in _workers:
            notice("Starting PySR. Its first search compiles Julia code for a few minutes.")
            _workers[program] = Worker(program)
        try:
            for run in progress(range(task.effort), "PySR runs"):
                texts += _workers[program].ask(request | {"seed": task.seed + run})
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


def parse_formula(text: str, width: int) -> Formula | None:
    """Read what an engine prints, without running it: arithmetic, powers and functions of `x0`, `x1`, ...

    Returns:
        The formula, or None if it divides by zero or holds a number that is not finite. Engines do propose those.

    Raises:
        ValueError: The text holds anything else.
    """
    tree = ast.parse(text.strip().replace("^", "**"), mode="eval")
    try:
        formula = _read(tree.body, width)
    except ArithmeticError:
        return None
    return formula if all(map(math.isfinite, numbers_of(formula))) else None


def _read(node: ast.expr, width: int) -> Formula:
    names = [f"x{index}" for index in range(width)]
    match node:
        case ast.Constant(value=int() | float() as value):
            return constant(float(value), width)
        case ast.Name(id="inf" | "nan" | "Inf" | "NaN"):
            raise FloatingPointError
        case ast.Name(id=name) if name in names:
            return (Term(1.0, tuple(int(other == name) for other in names)),)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return scale(_read(operand, width), -1)
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            return add(_read(left, width), _read(right, width))
        case ast.BinOp(left=left, op=ast.Sub(), right=right):
            return add(_read(left, width), scale(_read(right, width), -1))
        case ast.BinOp(left=left, op=ast.Mult(), right=right):
            return multiply(_read(left, width), _read(right, width))
        case ast.BinOp(left=left, op=ast.Div(), right=right):
            return multiply(_read(left, width), raised(_read(right, width), -1))
        case ast.BinOp(left=left, op=ast.Pow(), right=right):
            base, exponent = _read(left, width), _read(right, width)
            if is_constant(exponent):
                return raised(base, tidy(sum(term.coefficient for term in exponent)))
            return apply("exp", multiply(exponent, apply("log", base, width)), width)
        case ast.Call(func=ast.Name(id="sqrt" | "square" as name), args=[argument], keywords=[]):
            return raised(_read(argument, width), 0.5 if name == "sqrt" else 2)
        case ast.Call(func=ast.Name(id=name), args=[argument], keywords=[]) if name in FUNCTIONS:
            return apply(name, _read(argument, width), width)
    raise ValueError(f"The engine wrote {ast.unparse(node)!r}, which is not one of the operators that it was given.")
