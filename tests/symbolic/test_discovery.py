"""`discover` from end to end, with real Operon searches."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import sympy

from phyip.errors import InputError
from phyip.symbolic import discover
from phyip.symbolic.discovery import is_mostly_closer

pytest.importorskip("pyoperon", reason="Operon has no wheel for this platform.")

NAMES = ("E", "lambda", "I")


def log_uniform(rng, low, high):
    return np.exp(rng.uniform(np.log(low), np.log(high), 500))


def energy_data():
    rng = np.random.default_rng(0)
    pressure, density, speed = log_uniform(rng, 5e4, 2e5), log_uniform(rng, 0.5, 2), rng.uniform(-500, 500, 500)
    target = (1.5 * pressure + 0.5 * density * speed**2) * rng.normal(1, 0.01, 500)
    return dict(zip(NAMES, [pressure, density, speed], strict=True)), target


def search_energy(data, target):
    return discover(data, target, units=dict(zip(NAMES, ["Pa", "kg/m^3", "m/s"], strict=True)), target_unit="J/m^3")


def coefficients(law):
    return {term: float(number) for term, number in law.expression.as_coefficients_dict().items()}


@pytest.fixture(scope="module")
def law():
    return search_energy(*energy_data())


def test_two_terms_are_recovered_under_names_that_mean_something_elsewhere(law):
    pressure, density, speed = map(sympy.Symbol, NAMES)
    assert coefficients(law) == pytest.approx({pressure: 1.5, density * speed**2: 0.5}, rel=0.01)
    assert (law.found, law.engine, law.factor_unit, law.note) == (True, "operon", "1", "")
    assert 0.99 < law.r2.low < law.r2.value < law.r2.high < 1


@pytest.mark.usefixtures("without_status")
def test_held_out_rows_change_the_score_and_nothing_else(law):
    data, target = energy_data()
    target[np.random.default_rng(0).permutation(500)[:100]] *= 1.1
    again = search_energy(pd.DataFrame(data), target)
    pd.testing.assert_frame_equal(again.front.drop(columns="r2"), law.front.drop(columns="r2"))
    assert again.r2.high < law.r2.low


def test_the_front_is_a_plain_pareto_table(law):
    front = law.front
    assert (np.diff(front.complexity) > 0).all()
    assert (np.diff(front.error) < 0).all()
    row = front[front.selected].squeeze()
    assert (row.expression, row.latex, row.r2) == (law.expression, law.latex, law.r2.value)
    assert row.formula in json.dumps(front.drop(columns="expression").to_dict("records"))
    assert row.formula in repr(law)
    assert "operon" in repr(law)
    assert r"\lambda" in law._repr_markdown_()


def test_predict_broadcasts_agrees_with_the_expression_and_survives_pickling(law):
    speeds = np.array([[1e3, -2e3, 0.0]])
    prediction = pickle.loads(pickle.dumps(law)).predict({"E": [[1.0], [1e7]], "lambda": 9.0, "I": speeds, "tag": "a"})
    assert prediction.shape == (2, 3)
    expected = law.expression.subs(zip(map(sympy.Symbol, NAMES), [1e7, 9.0, -2e3], strict=True))
    assert prediction[1, 1] == pytest.approx(float(expected), rel=1e-12)


def test_score_tells_the_right_law_from_a_wrong_one_outside_the_range(law):
    data = {name: 10 * column for name, column in energy_data()[0].items()}
    assert law.score(data, 1.5 * data["E"] + 0.5 * data["lambda"] * data["I"] ** 2).low > 0.999
    assert law.score(data, 1.5 * data["E"]).high < 0


def test_predict_and_score_explain_bad_input(law):
    data, target = energy_data()
    with pytest.raises(InputError, match=r"needs \['I', 'lambda'\]"):
        law.predict({"E": [1.0]})
    with pytest.raises(InputError, match="broadcast"):
        law.predict(data | {"E": [1.0, 2.0]})
    with pytest.raises(InputError, match="same rows"):
        law.score(data, target[:10])


@pytest.mark.usefixtures("without_status")
def test_gravity_in_si_units_leaves_its_dimension_to_the_constant():
    rng = np.random.default_rng(0)
    data = {"m1": log_uniform(rng, 1e23, 1e27), "m2": log_uniform(rng, 1e29, 1e31), "r": log_uniform(rng, 1e10, 1e12)}
    target = 6.674e-11 * data["m1"] * data["m2"] / data["r"] ** 2 * rng.normal(1, 0.01, 500)
    data = {"fixed": np.zeros(500)} | data
    law = discover(data, target, units={"fixed": "K", "m1": "kg", "m2": "kg", "r": "m"}, target_unit="N")
    m1, m2, r = sympy.symbols("m1 m2 r")
    assert coefficients(law) == pytest.approx({m1 * m2 / r**2: 6.674e-11}, rel=0.005, abs=0)
    assert law.factor_unit == "kg^-1*m^3*s^-2"


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.usefixtures("without_status")
def test_random_terms_at_random_scales_are_recovered(seed):
    rng = np.random.default_rng(seed)
    powers = np.array(np.unravel_index(rng.choice(125, 2, replace=False), (5, 5, 5))).T - 2
    scales = 10.0 ** rng.uniform(-15, 15, 3)
    sizes = rng.uniform(0.3, 1, 2) * rng.choice([-1, 1], 2) / np.prod(scales**powers, axis=1)
    points = np.array([scale * log_uniform(rng, 5**-0.5, 5**0.5) for scale in scales])
    target = sizes @ np.prod(points ** powers[..., None], axis=1) * rng.normal(1, 0.01, 500)
    law = discover(dict(zip("abc", points, strict=True)), target)
    terms = [sympy.Mul(*map(pow, sympy.symbols("a b c"), row)) for row in powers.tolist()]
    assert coefficients(law) == pytest.approx(dict(zip(terms, sizes, strict=True)), rel=0.02, abs=0)


def test_a_denominator_is_recovered_exactly_from_clean_data_with_zeros():
    a, b = np.random.default_rng(0).integers(0, 9, (2, 60))
    law = discover({"a": a, "b b": b}, 3 * a / (b + 2))
    assert law.predict({"a": 100, "b b": 0.5}) == pytest.approx(120, rel=1e-6)


@pytest.mark.usefixtures("without_status")
def test_a_sine_is_found_when_allowed():
    rng = np.random.default_rng(0)
    a, angle = rng.uniform(1, 3, 500), rng.uniform(0, 5, 500)
    law = discover({"a": a, "gamma": angle}, 2 * a * np.sin(angle) + rng.normal(0, 0.02, 500), functions=["sin", "cos"])
    assert law.score({"a": a + 3, "gamma": angle + 10}, 2 * (a + 3) * np.sin(angle + 10)).value > 0.99


def test_metres_are_never_added_to_seconds():
    x, t = np.random.default_rng(0).uniform(1, 5, (2, 500))
    law = discover({"x": x, "t": t}, x + t, units={"x": "m", "t": "s"}, target_unit="m")
    assert law.front.r2.max() < 0.99
    assert "units rule out `1.0*t + 1.0*x`" in law.note


def test_noise_gives_the_mean_and_says_so():
    data, _ = energy_data()
    law = discover(data, np.random.default_rng(1).normal(5, 1, 500))
    assert not law.found
    assert "No formula found by operon" in repr(law)
    assert law.predict(data) == pytest.approx(np.full(500, 5), abs=0.2)


def test_a_formula_that_fails_on_held_out_rows_is_not_found():
    x = np.random.default_rng(1).uniform(1, 2, 300)
    target = x.copy()
    held_out = np.random.default_rng(0).permutation(300)[:60]
    target[held_out] = 3 - x[held_out]
    law = discover({"x": x}, target)
    assert not law.found
    assert law.expression.is_number
    assert "held-out" in law.note


@pytest.mark.parametrize("value", [0.0, 7.0])
def test_a_constant_target_is_no_law(value):
    law = discover({"x": np.arange(40)}, np.full(40, value))
    assert not law.found
    assert float(law.expression) == pytest.approx(value)


def test_variables_that_never_change_are_refused():
    with pytest.raises(InputError, match="No variable changes"):
        discover({"x": np.ones(40)}, np.arange(40))


@pytest.mark.parametrize("rows", [8, 30, 100])
def test_an_unrelated_prediction_is_not_mostly_closer(rows):
    rng = np.random.default_rng(0)
    assert not any(is_mostly_closer(*rng.lognormal(0, spread, (2, rows))) for spread in rng.uniform(0.01, 3, 300))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.usefixtures("without_status")
def test_a_few_huge_targets_do_not_hide_a_law(seed):
    rng = np.random.default_rng(seed)
    r, mass = rng.lognormal(0, 0.9, 500), rng.uniform(0.5, 2, 500)
    law = discover({"r": r, "M": mass}, mass / r**2 * rng.lognormal(0, 0.5, 500), seed=seed)
    assert law.found
    near, far = law.predict({"r": np.array([0.5, 2]), "M": np.ones(2)})
    assert near / far == pytest.approx(16, rel=0.2)
