"""Tables as they are measured: with slips, error bars, scatter and offsets, or with a smooth error and no noise."""

import pickle

import numpy as np
import pytest
import sympy
from scipy.integrate import solve_ivp

from phyip.symbolic import discover, pysr_worker
from phyip.symbolic.engines import parse_formula
from phyip.symbolic.fitting import Data, Rows
from phyip.symbolic.outliers import suspects

pytest.importorskip("pyoperon", reason="Operon has no wheel for this platform.")

x, v = sympy.symbols("x v")


def terms(law):
    return {term: float(number) for term, number in law.expression.as_coefficients_dict().items()}


def parabola(rows):
    rng = np.random.default_rng(0)
    points = rng.uniform(1, 10, rows)
    return points, 3 * points**2 * rng.normal(1, 0.01, rows)


def test_slips_of_any_size_are_listed_and_do_not_bend_the_law():
    points, target = parabola(300)
    held_out = int(np.random.default_rng(0).permutation(300)[0])
    slips = {7: 10, 20: 1e20, 33: -1, 41: 0, 58: 1.15, held_out: 10}
    target[list(slips)] *= list(slips.values())
    law = discover({"x": points}, target)
    assert (terms(law), law.status) == (pytest.approx({x**2: 3}, rel=0.003), "law")
    assert law.outliers["row"].tolist() == sorted(slips)
    np.testing.assert_allclose(law.outliers["prediction"], 3 * points[sorted(slips)] ** 2, rtol=0.003)
    assert law.r2.low > 0.999


def test_a_lone_miss_at_the_edge_could_be_where_the_law_ends():
    points, target = parabola(20)
    target[points.argmax()] *= 2
    law = discover({"x": points}, target)
    assert (terms(law), law.status) == (pytest.approx({x**2: 3}, rel=0.01), "approximation")
    assert f"Row {points.argmax()} is an outlier" in repr(law)


def test_a_narrow_peak_is_no_outlier_and_a_single_row_is():
    points = np.linspace(1, 10, 200)[None]
    target = 1 + 5 * np.exp(-(((points[0] - 4) / 0.15) ** 2)) + np.random.default_rng(0).normal(0, 0.02, 200)
    target[150] = 6
    with np.errstate(all="ignore"):
        assert np.flatnonzero(suspects(points, target)).tolist() == [150]


def test_error_bars_weigh_the_rows_and_a_law_must_fit_within_them():
    rng = np.random.default_rng(0)
    points, bars = rng.uniform(0.2, 2, 40), np.tile([5.0, 300.0], 20)
    target = rng.normal(450 * points, bars)
    law = discover({"x": points}, target, errors=bars)
    assert terms(law) == pytest.approx({x: np.sum(points * target / bars**2) / np.sum(points**2 / bars**2)})
    assert (law.status, len(law.outliers)) == ("law", 0)
    assert "times their error bars" in discover({"x": points}, target, errors=bars / 3).reason


def test_a_target_with_no_noise_has_no_law_that_misses_it():
    points, target = parabola(20)
    assert discover({"x": points}, target, errors=0).status == "approximation"
    assert discover({"x": points}, np.float32(3 * points**2), errors=0).status == "law"


def test_a_scattered_line_is_found_from_32_rows_and_scatter_alone_makes_no_law():
    rng = np.random.default_rng(1)
    distance = rng.uniform(0, 2, 32)
    law = discover({"x": distance}, 450 * distance + rng.normal(0, 170, 32))
    assert (terms(law), law.status) == (pytest.approx({x: 450}, rel=0.15), "approximation")
    assert "Error bars" in law.reason


def test_a_power_law_is_found_under_scatter_by_a_factor_and_its_tail_holds_no_outlier():
    rng = np.random.default_rng(0)
    points = 10 ** rng.uniform(0, 3, 60)
    law = discover({"x": points}, 2 * points**1.5 * 10 ** rng.normal(0, 0.2, 60))
    assert (list(terms(law)), len(law.outliers)) == ([x ** sympy.Rational(3, 2)], 0)


def test_growth_far_from_zero_is_an_exponential_that_can_be_evaluated():
    start, rate = 1_700_000_000, 0.08
    times = start + np.arange(30.0)
    truth = 5 * np.exp(rate * (times - start))
    law = discover({"x": times}, truth * np.random.default_rng(4).normal(1, 0.02, 30))
    assert (law.status, law.expression.has(sympy.exp)) == ("law", True)
    assert f"(x - {start})" in law.text
    printed = eval(law.text, {"exp": np.exp, "x": times})
    expression = pickle.loads(pickle.dumps(law)).expression
    assert float(expression.diff(x).subs(x, start)) == pytest.approx(5 * rate, rel=0.03)
    for values in (printed, sympy.lambdify(x, expression, dummify=True)(times), law.predict({"x": times})):
        np.testing.assert_allclose(values, truth, rtol=0.03)


def test_a_narrow_range_shows_a_power_only_without_noise():
    rng = np.random.default_rng(0)
    kelvin = rng.uniform(290, 300, 25)
    assert discover({"x": kelvin}, 5.67e-8 * kelvin**4).text == "5.67e-8*x**4"
    assert discover({"x": kelvin}, 5.67e-8 * kelvin**4 * rng.normal(1, 0.003, 25)).status == "approximation"


@pytest.mark.usefixtures("without_status")
def test_a_baseline_does_not_hide_a_law():
    points = np.random.default_rng(0).uniform(2, 5, (3, 150))
    target = 100 + points[1] * points[2] / (points[0] - 1)
    law = discover(dict(zip("abc", points, strict=True)), target + np.random.default_rng(1).normal(0, 0.03, 150))
    assert law.predict({"a": 1.2, "b": 1, "c": 1}) == pytest.approx(105, abs=0.3)


def test_the_error_of_finite_differences_adds_no_terms():
    def rates(_, state):
        return [state[1], 1.5 * (1 - state[0] ** 2) * state[1] - state[0]]

    times = np.arange(0, 20, 0.02)
    place, speed = solve_ivp(rates, (0, 20), [0.3, 0.1], t_eval=times, rtol=1e-10, atol=1e-10).y
    law = discover({"x": place[1:-1], "v": speed[1:-1]}, np.gradient(speed, times)[1:-1])
    assert terms(law) == pytest.approx({x: -1, v: 1.5, v * x**2: -1.5}, rel=0.005)
    assert "another run" in law.reason


def test_a_networks_output_gives_the_formula_that_it_imitates():
    rng = np.random.default_rng(2)
    angle, speed = rng.uniform(-2.5, 2.5, (2, 300))
    hidden = np.tanh(np.c_[angle, speed, np.ones(300)] @ rng.normal(size=(3, 40)))
    output = hidden @ np.linalg.solve(hidden.T @ hidden + 0.03 * np.eye(40), hidden.T @ (-3 * np.sin(angle)))
    law = discover({"x": angle, "v": speed}, output)
    assert (terms(law), law.status) == (pytest.approx({sympy.sin(x): -3}, rel=0.01), "approximation")


def test_a_nearly_singular_fit_repeats_to_the_last_digit():
    rng = np.random.default_rng(0)
    data = Data(Rows(1 + 1e-7 * rng.random((1, 200))), rng.normal(size=200), np.ones(200))
    formula = parse_formula("1 + x0 + x0^2 + x0^3 + x0^4", 1)
    fits = set()
    for _ in range(60):
        # Freed memory is left holding other numbers each time.
        [rng.normal(size=size) * 10.0 ** rng.integers(-9, 9) for size in (1000, 1001, 1002, 1200, 1201, 1202)]
        fits.add(data.fit_constants(formula))
    assert len(fits) == 1


def test_pysr_scores_every_row():
    assert pysr_worker.options("2.7.2", {"functions": [], "seed": 0})["batching"] is False
