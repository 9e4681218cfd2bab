"""How many of the Feynman equations `discover` recovers, beside its two engines on their own.

Every search is stored, so a run can resume.
"""

import threading
import time
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import psutil

from phyip.arrays import Array
from phyip.benchmarks.feynman.equations import Equation, by_name, half, is_recovered, other_laws
from phyip.benchmarks.feynman.tables import FLAWS, NOISES, table_of
from phyip.estimate import Estimate
from phyip.keys import Key
from phyip.progress import progress
from phyip.store import fetch, place, stored
from phyip.symbolic import available_engines, discover
from phyip.symbolic.engines import Worker, operon_front, parse_formula, pysr_interpreter
from phyip.symbolic.expressions import Scaling

LEAST_SECONDS = 2.0
"""A plain engine gets the CPU time that `discover` took on the same rows, and at least this."""
NEGLIGIBLE = 0.01
"""A plain engine is forgiven any term below this share of the target. `discover` is forgiven none."""
HEADER = """\
| Method | Table | Recovered | 95% interval | Called a law | Of those, wrong | Right, but not called a law \
| CPU seconds, mean and most |
|---|---|---|---|---|---|---|---|"""

STALLED = 120.0
"""After this many seconds on the clock, a PySR search is ended and counts as a miss."""
FUNCTIONS = ["sqrt", "square", "exp", "log", "sin", "cos", "tanh"]
OPERON = {
    "allowed_symbols": ",".join(["add", "sub", "mul", "div", "constant", "variable", "asin", *FUNCTIONS]),
    "objectives": ["r2", "length"],
    "population_size": 500,
    "max_length": 30,
    "optimizer_iterations": 3,
}
_NOT_NESTED = dict.fromkeys(["exp", "log", "sin", "cos", "tanh"], 0)
PYSR = {
    "binary_operators": ["+", "-", "*", "/"],
    "constraints": None,
    "nested_constraints": dict.fromkeys(_NOT_NESTED, _NOT_NESTED),
    "maxsize": 30,
    "niterations": 10**6,
    "precision": 32,
    # At the defaults, 15 and 550, a few seconds end before the first round does, and most of its work is never read.
    "populations": 4,
    "ncyclesperiteration": 100,
}
# PySR's own limit is on the clock. This one is on CPU time, and is defined once so that Julia compiles it once. It
# counts from PySR's first look at it, so setting up a search is free.
_STOP = """begin
    global allowed, deadline = {microseconds}, 0
    isdefined(Main, :spent) || @eval function spent(loss, size)
        now = ccall(:clock, Clong, ())
        deadline == 0 && (global deadline = now + allowed)
        now > deadline
    end
    spent
end"""


def plain_operon(points: Array, target: Array, seconds: float) -> tuple[list[str], float]:
    """The front and the CPU seconds. Operon's own limit is on the clock, so one population evolves in short stages."""
    from pyoperon.sklearn import SymbolicRegressor

    regressor = SymbolicRegressor(generations=5, warm_start=True, n_threads=1, **OPERON)
    started = time.process_time()
    stage = 0
    while time.process_time() - started < seconds:
        stage += 1
        regressor.set_params(random_state=stage).fit(points.T, target)
    return operon_front(regressor), time.process_time() - started


def plain_pysr(points: Array, target: Array, seconds: float, *, python: str) -> tuple[list[str], float]:
    """The front and the CPU seconds, which include PySR's work before and after its search."""
    worker = _warm_worker(python)
    process = psutil.Process(worker.process.pid)
    before = sum(process.cpu_times()[:2])
    watchdog = threading.Timer(STALLED, worker.process.kill)
    watchdog.start()
    try:
        texts = worker.ask(_request(points, target, seconds))
    except RuntimeError:
        if not watchdog.finished.wait(1):
            raise
        _warm_worker.cache_clear()
        worker.close()
        return [], seconds
    finally:
        watchdog.cancel()
    return texts, sum(process.cpu_times()[:2]) - before


@cache
def _warm_worker(python: str) -> Worker:
    """A worker that has compiled its search, so that no equation pays for that."""
    worker = Worker(python)
    points = np.random.default_rng(0).uniform(1, 2, (2, 100))
    for _ in range(3):
        worker.ask(_request(points, points[0] ** points[1], 2.0))
    return worker


def _request(points: Array, target: Array, seconds: float) -> dict[str, object]:
    return {
        "points": points.T.tolist(),
        "target": target.tolist(),
        "weights": None,
        "functions": FUNCTIONS,
        "units": None,
        "target_unit": None,
        "seed": 0,
        "options": PYSR | {"early_stop_condition": _STOP.format(microseconds=round(seconds * 1e6))},
    }


@stored
def discover_row(name: str, kind: str) -> dict[str, Any]:
    """One search at the default settings, without units."""
    table = table_of(by_name()[name], kind)
    variables = {symbol.name: column for symbol, column in zip(table.equation.symbols, table.points, strict=True)}
    started = time.process_time()
    law = discover(variables, table.target, errors=table.errors)
    seconds = time.process_time() - started
    listed = law.outliers["row"].isin(table.slipped)
    return {
        "right": table.is_right(law.expression),
        "seconds": seconds,
        "status": law.status,
        "formula": law.text,
        "reason": law.reason,
        "slipped": len(table.slipped),
        "caught": int(listed.sum()),
        "accused": int((~listed).sum()),
    }


def plain_row(label: str, search: Callable[..., Any], equation: Equation, kind: str) -> dict[str, Any]:
    """One search by an engine on the raw rows. It counts as right if any formula on its front is."""
    points, target = equation.observe(NOISES[kind])
    budget = max(discover_row(equation.name, kind)["seconds"], LEAST_SECONDS)
    key = Key(label, FUNCTIONS, OPERON, PYSR, budget, target)
    texts, seconds = fetch(place(plain_row, key), partial(search, points, target, budget))
    names = tuple(symbol.name for symbol in equation.symbols)
    unscaled = Scaling(names, (1.0,) * len(names), 1.0)
    formulas = filter(None, (parse_formula(text, len(names)) for text in texts))
    right = any(is_recovered(unscaled.expression(each), equation, negligible=NEGLIGIBLE) for each in formulas)
    return {"right": right, "seconds": seconds}


def main() -> int:
    """Print the table a row at a time, and then the equations that `discover` missed."""
    engines: dict[str, Callable[..., Any]] = {
        "Operon": plain_operon,
        "PySR": partial(plain_pysr, python=pysr_interpreter() or ""),
    }
    reported = half(True)
    print(HEADER)
    remarks = []
    for kind in NOISES:
        remarks += _print_discover("`discover`", reported, kind)
        for label, search in engines.items():
            if label.lower() in available_engines():
                rows = [plain_row(label, search, each, kind) for each in progress(reported, label)]
                _print_row(f"Plain {label}", kind, rows, " | | ")
            else:
                print(f"| Plain {label} | {kind} | not installed | | | | | |")
    for kind in FLAWS:
        remarks += _print_discover("`discover`", reported, kind)
    remarks += _print_discover("`discover`, other laws", other_laws(), "1% noise")
    print("", "Outliers, and what discover missed or did not call a law:", *remarks, sep="\n")
    return 0


def _print_discover(method: str, cases: list[Equation], kind: str) -> list[str]:
    """Returns a line on the outliers, and one for each result that is wrong or is not called a law."""
    rows = {each.name: discover_row(each.name, kind) for each in progress(cases, "discover")}
    laws = [row["right"] for row in rows.values() if row["status"] == "law"]
    doubted = sum(row["right"] for row in rows.values()) - sum(laws)
    _print_row(method, kind, list(rows.values()), f"{len(laws)} | {laws.count(False)} | {doubted}")
    caught, slipped, accused = (sum(row[key] for row in rows.values()) for key in ("caught", "slipped", "accused"))
    return [f"{kind}: {caught} of {slipped} outliers listed, and {accused} good rows."] + [
        f"{kind}, {name}: {'right' if row['right'] else 'wrong'}, {row['status']}, {row['formula']}. {row['reason']}"
        for name, row in rows.items()
        if not (row["right"] and row["status"] == "law")
    ]


def _print_row(method: str, kind: str, rows: list[dict[str, Any]], laws: str) -> None:
    right = sum(row["right"] for row in rows)
    seconds = [row["seconds"] for row in rows]
    share = Estimate.share(right, len(rows))
    print(
        f"| {method} | {kind} | {right}/{len(rows)} | {share.low:.0%} to {share.high:.0%} | {laws} | "
        f"{np.mean(seconds):.1f}, {max(seconds):.1f} |",
        flush=True,
    )
