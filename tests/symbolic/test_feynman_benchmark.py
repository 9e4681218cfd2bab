"""The benchmark's equations and its judge. No search runs here."""

import sys

import numpy as np
import pytest
import sympy

from phyip.benchmarks import feynman
from phyip.benchmarks.feynman.equations import by_name, half, is_recovered, other_laws
from phyip.benchmarks.feynman.tables import table_of

STALLING = """
import time

__version__ = "0.16.8"

class PySRRegressor:
    equations_ = {"equation": []}

    def __init__(self, **options): ...

    def fit(self, X, y, **extras):
        time.sleep(600 * (len(y) == 3))
"""


def test_the_halves_share_nothing_and_every_equation_is_finite_in_all_its_variables():
    tuned, reported = ({equation.name for equation in half(side)} for side in (False, True))
    assert (len(tuned), len(reported), len(tuned | reported)) == (50, 50, 100)
    assert len({equation.name for equation in other_laws()} - tuned - reported) == 20
    for equation in by_name().values():
        assert equation.truth.free_symbols == set(equation.symbols)
        assert np.isfinite(equation.observe(0.01)[1]).all()


def test_the_truth_with_rounded_constants_is_recovered():
    cases = by_name()
    assert len(cases) == 120
    assert [name for name, each in cases.items() if not is_recovered(each.truth.evalf(5), each)] == []


@pytest.mark.parametrize(
    ("name", "text", "right"),
    [
        ("I.10.7", "0.707*x0*x2/sqrt(0.5*x2**2 - 0.502*x1**2)", True),
        ("I.10.7", "x0/cos(1.047*x1/x2)", False),
        ("I.10.7", "x0*(1 + 0.55*x1**2/x2**2)", False),
        ("I.10.7", "x0/sqrt(1 - 1.1*x1**2/x2**2)", False),
        ("I.12.1", "1.1*x0*x1", False),
        ("I.12.1", "x0*x1 + 0.001", False),
        ("I.12.1", "x0*x1**1.001", True),
        ("Michaelis-Menten", "3.99*x0/(1.24*x0 + 1)", True),
        ("Michaelis-Menten", "3.2*x0/(x0 + 0.72)", False),
        ("III.15.12", "3.99*x0*sin(0.501*x1*x2)**2", True),
        ("II.35.18", "0.499*x0/cosh(1.002*x3*x4/(x1*x2))", True),
    ],
)
def test_another_spelling_is_right_and_a_close_fit_is_wrong(name, text, right):
    equation = by_name()[name]
    assert is_recovered(sympy.parse_expr(text, {s.name: s for s in equation.symbols}), equation) == right


def test_a_plain_engine_is_forgiven_a_small_term():
    equation = by_name()["I.12.1"]
    assert is_recovered(equation.truth + 0.001, equation, negligible=0.01)


@pytest.mark.parametrize(("phase", "right"), [(0.0002, True), (0.04, False)])
def test_a_plain_engine_is_forgiven_a_small_term_inside_a_function(phase, right):
    equation = by_name()["I.18.12"]
    r, force, angle = equation.symbols
    assert is_recovered(r * force * sympy.sin(angle + phase), equation, negligible=0.01) == right
    assert not is_recovered(r * force * sympy.sin(angle + phase), equation)


@pytest.mark.parametrize("name", ["I.39.11", "II.11.28"], ids=["in the target", "in a variable"])
def test_an_offset_is_taken_off_before_a_formula_is_judged(name):
    table = table_of(by_name()[name], "offsets")
    truth = sympy.parse_expr(str(table.equation.truth))
    moved = truth.subs("x0", sympy.Symbol("x0") - table.origin) + table.baseline
    assert np.std(sympy.lambdify(sorted(moved.free_symbols, key=str), moved)(*table.points) - table.target) < 0.1
    assert table.is_right(moved + 0.001)
    assert not table.is_right(truth)


def test_a_stalled_pysr_search_is_a_miss_and_the_next_starts_afresh(tmp_path, monkeypatch):
    (tmp_path / "pysr.py").write_text(STALLING)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(feynman, "STALLED", 0.2)
    assert feynman.plain_pysr(np.ones((1, 3)), np.ones(3), 2.0, python=sys.executable) == ([], 2.0)
    assert feynman._warm_worker.cache_info().currsize == 0
