"""The normal form, its fitting and its sympy form, against the text that they came from."""

import numpy as np
import pytest
import sympy
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from phyip.symbolic.engines import parse_formula
from phyip.symbolic.expressions import Scaling
from phyip.symbolic.fitting import Data, Fit, Rows, description_length, evaluate, linearise, noise_weights
from phyip.symbolic.formula import complexity, shape, slots, with_numbers
from phyip.symbolic.search import Pool
from phyip.symbolic.snapping import snapped

POINTS = np.random.default_rng(0).uniform(0.5, 2, (2, 200))
X0, X1 = POINTS
ROWS, EVEN = Rows(POINTS), np.ones(200)


def parse(text):
    return parse_formula(text, 2)


EXPONENTS = st.sampled_from([0.5, -1.5, 2, 0.37])


def combine(children):
    signs = st.sampled_from([("+", np.add), ("-", np.subtract), ("*", np.multiply), ("/", np.divide)])
    waves = st.sampled_from([("sin", np.sin), ("cos", np.cos), ("tanh", np.tanh), ("atan", np.arctan)])
    powers = st.builds(lambda a, p: (f"(1 + ({a[0]})^2)^{p}", (1 + a[1] ** 2) ** p), children, EXPONENTS)
    powers = powers.map(lambda pair: (f"({pair[0]})", pair[1]))
    waves |= st.sampled_from([("exp", np.exp), ("cosh", np.cosh)])
    binary = st.builds(lambda a, op, b: (f"({a[0]} {op[0]} {b[0]})", op[1](a[1], b[1])), children, signs, children)
    return binary | powers | st.builds(lambda op, a: (f"{op[0]}({a[0]})", op[1](a[1])), waves, children)


LEAVES = st.sampled_from([("x0", X0), ("x1", X1), ("0.7", 0.7 * EVEN), ("-2.3", -2.3 * EVEN), ("4.1", 4.1 * EVEN)])
TREES = st.recursive(LEAVES, combine, max_leaves=9)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@settings(max_examples=200, derandomize=True, deadline=None)
@given(TREES)
def test_normal_form_and_sympy_form_keep_the_value(tree):
    text, expected = tree
    formula = parse(text)
    assume(formula is not None and np.abs(expected).max() < 1e4)
    assume(np.abs(evaluate(formula, Rows(POINTS * (1 + 1e-12))) - evaluate(formula, ROWS)).max() < 1e-7)
    np.testing.assert_allclose(evaluate(formula, ROWS), expected, rtol=1e-6, atol=1e-6)
    expression = Scaling(("a", "b"), (1e10, 1e-7), 3.0).expression(formula)
    value = expression.xreplace({sympy.Symbol("a"): 1e10 * X0[0], sympy.Symbol("b"): 1e-7 * X1[0]})
    assert float(value) == pytest.approx(3 * expected[0], rel=1e-6, abs=1e-6)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("x0 * (x1 + 2)", "2 * x0 + x1 * x0"),
        ("x0 / (x1 / x0)", "x0 * x0 / x1"),
        ("1 / (1 / x0 + 2)", "x0 / (1 + 2 * x0)"),
        ("1 / (1 / (x0 + 2))", "x0 + 2"),
        ("x0 * sqrt(1 + (x1 / x0)^2)", "sqrt(x0^2 + x1^2)"),
        ("exp(x0) * exp(x1)^2", "exp(x0 + 2 * x1)"),
        ("log(1 / x0)", "-log(x0)"),
        ("sin(-x0) * sin(x0)", "-square(sin(x0))"),
    ],
)
def test_two_spellings_coincide(one, other):
    assert parse(one) == parse(other)


@pytest.mark.parametrize(
    ("text", "size"),
    [("2", 1), ("2*x0", 3), ("2*x0/x1/x1", 6), ("2*x0+1", 5), ("2*sin(3*x0)", 7), ("x0^1.87", 6), ("x0*x1 + x0", 7)],
)
def test_complexity_counts_symbols(text, size):
    assert complexity(parse(text)) == size


@pytest.mark.parametrize(
    "text", ["x0 / (x1 - x1)", "nan * x0", "-Inf + x0", "1e308 * 1e308 * x0", "sqrt(-2) * x0", "log(-1)"]
)
def test_formulas_that_are_not_finite_are_passed_over(text):
    assert parse(text) is None


@pytest.mark.parametrize("text", ["erf(x0)", "x2", "x0.real", "x0 % 2"])
def test_other_text_is_refused(text):
    with pytest.raises(ValueError, match="not one of the operators"):
        parse(text)


def pruned(text, target):
    pool = Pool(ROWS, target, EVEN)
    pool.prune(pool.fit(parse(text)))
    return pool.ranked()


def test_every_slope_matches_a_finite_difference():
    inner = "tan(0.3 * x0) + asin(0.2 * x1) * atan(x0) + sinh(x0) / cosh(x1) + log(3 * x1)^2 * tanh(x0)"
    formula = parse(f"x0^0.7 * sqrt(x0 + 2 * x1^2) * exp(-x1) + cos(x0 * x1) * sin(x0 + 0.2) + {inner}")
    numbers = np.array([slot.value for slot in slots(formula)])
    # The logarithm changes sign, so it has no fractional power.
    wanted = [index for index, slot in enumerate(slots(formula)) if getattr(slot.base, "kind", "") != "log"]
    for index, slope in zip(wanted, linearise(formula, ROWS, wanted)[1], strict=True):
        up, down = (numbers + step * (np.arange(len(numbers)) == index) for step in (1e-6, -1e-6))
        change = evaluate(with_numbers(formula, iter(up)), ROWS) - evaluate(with_numbers(formula, iter(down)), ROWS)
        real = np.isfinite(change)
        np.testing.assert_allclose(slope[real], change[real] / 2e-6, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(("power", "expected"), [(1.5, 1.5), (-2 / 3, -2 / 3), (1.54, pytest.approx(1.54, abs=0.006))])
def test_an_exponent_snaps_only_if_the_data_allow(power, expected):
    target = X0**power * np.random.default_rng(3).normal(1, 0.01, 200)
    data = Data(ROWS, target, 1 / X0**power)
    fit = data.fit_constants(parse("x0^1.01 * x1^0.01"))
    assert snapped(fit, data)[0].powers == (expected, 0)


def test_constants_are_fitted_at_every_depth():
    target = 3 * np.sin(1.2 * X0) * (X1 + 0.4) / (X0 + 0.5 * X1) + 2
    fit = Data(ROWS, target, EVEN).fit_constants(parse("2.5 * sin(1.1 * x0) * (x1 + 0.3) / (x0 + 0.6 * x1) + 1"))
    assert fit.error < 1e-8


@pytest.mark.parametrize(
    ("proposal", "target", "expected"),
    [
        ("x0 / (x1 * (x1 + 0.01)) + 0.02 * x1 + 0.01", X0 / X1**2, "x0 / x1 / x1"),
        ("x0 + 0.03 * x1 * x1 + 0.01", X0 + 0.03 * X1**2, "x0 + x1 * x1"),
        ("cos(x0 + 4.7)", np.sin(X0), "sin(x0)"),
    ],
)
def test_pruning_drops_what_is_needless_and_keeps_a_small_real_term(proposal, target, expected):
    noisy = target + np.random.default_rng(1).normal(0, 0.01, 200)
    chosen = pruned(proposal, noisy)[0]
    assert shape(chosen.formula) == shape(parse(expected))


def test_pruning_invents_no_term():
    fits = pruned("x0 + x1 + 1", X0 * X1)
    assert {term.powers for fit in fits for term in fit.formula} == {(1, 0), (0, 1), (0, 0)}


@pytest.mark.parametrize(("error", "rows", "longer_wins"), [(0.96, 400, True), (0.99, 400, False), (0.96, 30, False)])
def test_two_more_symbols_must_earn_their_price(error, rows, longer_wins):
    short, long = Fit(parse("x0"), 1.0), Fit(parse("x0 + 1"), error)
    assert (description_length(long, rows) < description_length(short, rows)) == longer_wins


def test_weights_follow_the_kind_of_noise():
    truth, noise = X0**3, np.random.default_rng(2).normal(0, 0.01, 200)
    pilots = [parse("x0 * x0 * x0")]
    relative, fixed = noise_weights(pilots, ROWS, truth * (1 + noise)), noise_weights(pilots, ROWS, truth + noise)
    assert np.std(np.log(relative * truth)) < 0.2
    assert np.std(np.log(fixed)) < 0.2
