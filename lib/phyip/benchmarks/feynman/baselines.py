"""Operon and PySR on their own, on the raw rows, for a given CPU time."""

import threading
import time
from functools import cache

import numpy as np
import psutil

from phyip.arrays import Array
from phyip.symbolic.engines.operon_engine import renumbered
from phyip.symbolic.engines.pysr_engine import Worker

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


def operon(points: Array, target: Array, seconds: float) -> tuple[list[str], float]:
    """The front and the CPU seconds. Operon's own limit is on the clock, so one population evolves in short stages."""
    from pyoperon.sklearn import SymbolicRegressor

    regressor, stage = SymbolicRegressor(generations=5, warm_start=True, n_threads=1, **OPERON), 0
    started = time.process_time()
    while time.process_time() - started < seconds:
        regressor.set_params(random_state=(stage := stage + 1)).fit(points.T, target)
    texts = dict.fromkeys(renumbered(member["model"]) for member in regressor.pareto_front_)
    return list(texts), time.process_time() - started


def pysr(points: Array, target: Array, seconds: float, *, python: str) -> tuple[list[str], float]:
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
    worker, points = Worker(python), np.random.default_rng(0).uniform(1, 2, (2, 100))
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
