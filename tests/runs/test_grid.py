import importlib
import os

import joblib
import pandas as pd
import pytest

import phyip
from phyip import InputError
from phyip.runs import run_grid

CELL = """
import numpy as np, phyip
SCALE = 2
def helper(x):
    return np.round(SCALE * x, decimals=2)
def experiment(size, seed):
    with open(LOG, "a") as log:
        print(size, file=log)
    if size == FAIL():
        raise phyip.InputError("too large")
    yield {"method": "a", "value": helper(size + seed)}
    yield {"method": "b", "value": -1.0}
"""


@pytest.fixture
def notebook(store, tmp_path):
    """notebook(code) gives the experiment that a cell defines, and a list of the sizes computed since."""
    log = tmp_path / "log"

    def define(code=CELL):
        log.write_text("")
        names = {"__name__": "__main__", "LOG": str(log)}
        exec(code + "import os\nFAIL = lambda: int(os.environ.get('FAIL', -1))", names)
        return names["experiment"], lambda: sorted(map(int, log.read_text().split()))

    return define


def test_workers_give_every_combination_with_its_labels(notebook):
    experiment, computed = notebook()
    results = run_grid(experiment, size={"small": 1, "large": 10}, seed=range(2))
    assert results.table.columns.tolist() == ["size", "seed", "method", "value"]
    assert results.values("value", method="a") == [2, 4, 20, 22]
    assert results.one("value", size="large", seed=1, method="a") == 22
    assert computed() == [1, 1, 10, 10]


def test_points_are_crossed_with_the_axes_and_may_return_a_table(store):
    def experiment(a, b, c):
        return pd.DataFrame({"sum": [a + b + c]})

    assert run_grid(experiment, [{"a": 1, "b": 2}, {"a": 3, "b": 4}], c=(0, 10), in_turn=True).values("sum") == [
        3,
        13,
        7,
        17,
    ]


@pytest.mark.parametrize(
    ("old", "new", "again"),
    [
        ("SCALE = 2", "# twice\n\n\nSCALE = 2  # really", False),
        ("def helper(x):", 'def helper(x):\n    """Scaled."""\n    # a comment', False),
        ("x, decimals=2)", "x,\n decimals=2,\n)", False),
        ("SCALE = 2", "SCALE = 2\nunrelated = 5", False),
        ("SCALE = 2", "SCALE = 3", True),
        ("SCALE = 2", "SCALE = np.array(2)", True),
        ("SCALE * x", "SCALE + x", True),
        ("np.round(SCALE * x, decimals=2)", "np.round(a=SCALE * x, decimals=2)", True),
        ("-1.0", "-2.0", True),
    ],
)
def test_only_an_edit_that_can_change_the_result_computes_it_again(notebook, old, new, again):
    run_grid(notebook()[0], size=1, seed=0, in_turn=True)
    experiment, computed = notebook(CELL.replace(old, new))
    run_grid(experiment, size=1, seed=0, in_turn=True)
    assert computed() == [1] * again


def test_a_run_that_failed_goes_on_from_the_points_that_finished(notebook, monkeypatch):
    monkeypatch.setenv("FAIL", "3")
    with pytest.raises(InputError, match=r"(?s)too large.*'size': 3"):
        run_grid(notebook()[0], size=[1, 2, 3, 4], seed=0, in_turn=True)
    monkeypatch.delenv("FAIL")
    experiment, computed = notebook()
    assert len(run_grid(experiment, size=[1, 2, 3, 4], seed=0, in_turn=True)) == 8
    assert computed() == [3, 4]


def test_a_worker_runs_the_users_module_as_it_was_reloaded(store, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    found = []
    for answer in (1, 22):
        (tmp_path / "mine.py").write_text(f"import os\ndef answer(n): return dict(x={answer}, process=os.getpid())")
        found += run_grid(importlib.reload(importlib.import_module("mine")).answer, n=range(2))
    assert [row["x"] for row in found] == [1, 1, 22, 22]
    assert (os.getpid() in {row["process"] for row in found}) == (joblib.cpu_count() == 1)


def test_a_score_keeps_its_replicates_through_the_store(store):
    def experiment(power):
        return phyip.score([float(x**power) for x in range(9)], list(range(9)))

    results = run_grid(experiment, power=[1, 2], in_turn=True)
    assert results.difference("pearson", power=(1, 2)) == experiment(1).minus(experiment(2), "pearson")


@pytest.mark.parametrize(
    ("experiment", "axes", "message"),
    [
        (lambda a: {"x": 1}, {"b": 1}, "does not fit"),
        (lambda a: {"x": 1}, {"a": []}, "empty or repeats"),
        (lambda a: {"x": 1}, {"a": [1, 1]}, "empty or repeats"),
        (lambda a: {"x": 1}, {"a": [min, max]}, "Name them"),
        (lambda a: 0.5, {"a": 1}, "returns or yields rows"),
        (lambda a: {"a": 2}, {"a": 1}, "also an axis"),
        (lambda a: {"x": object()}, {"a": 1}, "cannot be stored"),
    ],
)
def test_a_bad_grid(store, experiment, axes, message):
    with pytest.raises(InputError, match=message):
        run_grid(experiment, in_turn=True, **axes)
