"""The laws that physicists write, small tables, and the status of each result."""

import numpy as np
import pytest
import sympy
from scipy import special

from phyip.errors import InputError
from phyip.symbolic import discover

pytest.importorskip("pyoperon", reason="Operon has no wheel for this platform.")

X, Y = np.random.default_rng(0).uniform([[0.2], [1]], [[5], [4]], (2, 300))
NOISE = np.random.default_rng(1).normal(1, 0.01, 300)
SIZES = np.array([0.387, 0.723, 1.0, 1.524, 5.203, 9.537, 19.19, 30.07])
PERIODS = np.array([0.241, 0.615, 1.0, 1.881, 11.86, 29.45, 84.02, 164.8])
x, y = sympy.symbols("x y")


def form(expression):
    """With every measured number to two digits."""
    return expression.xreplace({n: sympy.Rational(f"{float(n):.2g}") for n in expression.atoms(sympy.Float)})


@pytest.mark.parametrize(
    ("truth", "noise"),
    [
        (6.3 * sympy.sqrt(x) / sympy.sqrt(y), NOISE),
        (2 * y * sympy.exp(-0.7 * x), NOISE),
        (3 * sympy.exp(-0.4 * x) * sympy.cos(5 * x + 0.6), 1),
        (2 * x * sympy.log(y), 1),
        (2 * x * y + 3 * y**2 - 1.5 * x / y + 4 * sympy.sqrt(x), 1),
        (2 * x / sympy.sqrt(x**2 + y**2), 1),
    ],
    ids=["pendulum", "decay", "damped wave", "logarithm", "four terms", "root of a sum"],
)
def test_a_law_is_found_and_called_one(truth, noise):
    law = discover({"x": X, "y": Y}, sympy.lambdify([x, y], truth)(X, Y) * noise)
    assert form(law.expression) == form(truth)
    assert law.status == "law"
    assert f"A law. {law.reason}" in repr(law)


@pytest.mark.parametrize("power", [-2.5, -1.97])
@pytest.mark.usefixtures("without_status")
def test_an_exponent_has_an_interval_and_is_a_fraction_only_if_it_lies_in_it(power):
    law = discover({"r": X}, X**power * NOISE)
    [row] = law.exponents.itertuples()
    (slope, _), covariance = np.polyfit(np.log(X), np.log(X**power * NOISE), 1, cov=True)
    assert row.estimate == pytest.approx(slope, abs=1e-3)
    assert (row.high - row.low) / 2 == pytest.approx(1.97 * covariance[0, 0] ** 0.5, rel=0.3)
    assert (row.base, row.power) == ("r", -2.5 if power == -2.5 else pytest.approx(power, abs=0.003))


@pytest.mark.parametrize("rows", [8, 4])
def test_the_planets_give_keplers_third_law(rows):
    law = discover({"a": SIZES[-rows:]}, PERIODS[-rows:], units={"a": "AU"}, target_unit="yr")
    assert form(law.expression) == sympy.Symbol("a") ** sympy.Rational(3, 2)
    assert (law.status, law.factor_unit) == ("law", "m^(-3/2)*s")


@pytest.mark.parametrize("rows", [3, 5, 8, 20])
def test_a_small_table_of_noise_gives_none(rows):
    law = discover({"x": X[:rows]}, np.random.default_rng(rows).normal(3, 1, rows))
    assert (law.status, law.found, law.reason) == ("none", False, law.note)


def test_a_table_that_any_power_law_fits_is_refused():
    with pytest.raises(InputError, match="at least 4 rows"):
        discover({"x": X[:3], "y": Y[:3]}, X[:3])


@pytest.mark.parametrize(("function", "noise"), [(special.k0, 1), (special.gamma, NOISE), (special.erf, NOISE)])
def test_a_function_outside_the_space_is_an_approximation_however_well_it_is_fitted(function, noise):
    law = discover({"x": X}, function(X) * noise)
    assert law.r2.value > 0.98
    assert (law.status, law.found) == ("approximation", True)


def test_naming_functions_keeps_the_others_out():
    law = discover({"x": X}, np.exp(-X), functions=["sqrt"])
    assert not any(expression.atoms(sympy.Function) for expression in law.front["expression"])
    assert law.status == "approximation"


@pytest.mark.usefixtures("without_status")
def test_groups_find_a_law_in_six_variables_from_few_rows():
    names = {"n": "m^-3", "m": "kg", "g": "m/s^2", "h": "m", "k": "J/K", "T": "K"}
    n, m, g, h, k, temperature = points = np.random.default_rng(2).uniform(1, 2, (6, 14))
    target = n * np.exp(-m * g * h / (k * temperature)) * NOISE[:14]
    law = discover(dict(zip(names, points, strict=True)), target, units=names, target_unit="m^-3")
    assert law.predict({"n": 1, "m": 5, "g": 5, "h": 4, "k": 10, "T": 10}) == pytest.approx(np.exp(-1), rel=0.02)
    assert law.factor_unit == "1"


def test_a_printed_formula_keeps_the_digits_that_a_timestamp_needs():
    t = 1.7e9 + 60 * X
    law = discover({"t": t}, 0.51234567 * (t - 1.7e9) + 20)
    for text in (law.text, law.front.query("selected")["formula"].item()):
        assert float(sympy.parse_expr(text).subs("t", t[0])) == pytest.approx(law.predict({"t": t[0]}), abs=0.3)
    assert law.predict({"t": 1.7e9}) == pytest.approx(20, abs=0.01)


def test_names_stay_text_in_every_display():
    law = discover({"<b>m1+m2": X, "r-r0 ($%`)": Y}, 3 * X / Y**2)
    assert law.text == "3.0*(<b>m1+m2)/(r-r0 ($%`))**2"
    assert law._repr_markdown_().startswith(f"`` {law.text} ``")
    assert r"{<}b{>}m1+m2" in law.latex
    assert r"\$\%" in law.latex


def test_exact_rows_at_two_settings_are_no_law():
    settings = np.tile([1.0, 3.0], 30)
    law = discover({"x": settings}, settings**2 + 1)
    assert law.status == "approximation"
    assert "few different values" in law.reason


def test_tied_variables_give_the_shortest_formula_and_name_its_rival():
    law = discover({"x": X, "v": X**-0.5}, 3 / X**2)
    assert (law.text, law.status) == ("3.0/x**2", "approximation")
    assert "3.0*v**4" in law.reason


def test_a_tie_among_unused_variables_leaves_the_law_alone():
    law = discover({"x": X, "y": Y, "d": 2 * Y}, 3 / X**2)
    assert (law.text, law.status) == ("3.0/x**2", "law")


def test_the_first_terms_of_a_series_are_no_law():
    t, place, u, c = np.random.default_rng(0).uniform([[1], [1], [1], [3]], [[5], [5], [2], [10]], (4, 300))
    lorentz = (t - u * place / c**2) / np.sqrt(1 - u**2 / c**2)
    law = discover({"t": t, "x": place, "u": u, "c": c}, lorentz + 3 * (NOISE - 1))
    assert law.r2.value > 0.99
    assert law.status == "approximation"
    assert "only to first order" in law.reason


def test_dates_and_durations_count_in_seconds_at_any_resolution():
    seconds = np.arange(1, 11)
    law = discover({"t": (1000 * seconds).astype("timedelta64[ms]")}, 4.9 * seconds**2)
    assert law.text == "4.9*t**2"
    assert law.predict({"t": np.datetime64("1970-01-01T00:01")}) == pytest.approx(4.9 * 60**2)
    with pytest.raises(InputError, match="first in row 1"):
        discover({"t": np.array([1, "NaT", 3], "timedelta64[s]")}, seconds[:3])


@pytest.mark.parametrize(
    ("variables", "target", "message"), [({"x": X}, "y", "column itself"), ({"x": X, "g": 9.81}, Y, "single number")]
)
def test_a_name_or_a_number_in_place_of_a_column_is_explained(variables, target, message):
    with pytest.raises(InputError, match=message):
        discover(variables, target, functions=None)
