"""The normal form, its fitting and its sympy form, against the text that they came from."""

import numpy as np
import pytest
import sympy
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from phyip.symbolic.fitting import Fit, Rows, evaluate, fit_constants
from phyip.symbolic.formula import complexity, shape
from phyip.symbolic.noise import noise_weights
from phyip.symbolic.parsing import parse_formula
from phyip.symbolic.pruning import refit_and_prune
from phyip.symbolic.scaling import Scaling
from phyip.symbolic.selection import pareto_front, select

POINTS = np.random.default_rng(0).uniform(0.5, 2, (2, 200))
X0, X1 = POINTS
ROWS, EVEN = Rows(POINTS), np.ones(200)


def parse(text):
    return parse_formula(text, 2)


def combine(children):
    signs = st.sampled_from([("+", np.add), ("-", np.subtract), ("*", np.multiply), ("/", np.divide)])
    waves = st.sampled_from([("sin", np.sin), ("cos", np.cos)])
    binary = st.builds(lambda a, op, b: (f"({a[0]} {op[0]} {b[0]})", op[1](a[1], b[1])), children, signs, children)
    return binary | st.builds(lambda op, a: (f"{op[0]}({a[0]})", op[1](a[1])), waves, children)


LEAVES = st.sampled_from([("x0", X0), ("x1", X1), ("0.7", 0.7 * EVEN), ("-2.3", -2.3 * EVEN), ("4.1", 4.1 * EVEN)])
TREES = st.recursive(LEAVES, combine, max_leaves=9)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@settings(max_examples=200, derandomize=True, deadline=None)
@given(TREES)
def test_normal_form_and_sympy_form_keep_the_value(tree):
    text, expected = tree
    formula = parse(text)
    assume(formula is not None and np.abs(expected).max() < 1e4)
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
    ],
)
def test_two_spellings_coincide(one, other):
    assert parse(one) == parse(other)


@pytest.mark.parametrize(
    ("text", "size"), [("2", 1), ("2*x0", 3), ("2*x0/x1/x1", 7), ("2*x0+1", 5), ("2*sin(3*x0)", 6)]
)
def test_complexity_counts_symbols(text, size):
    assert complexity(parse(text)) == size


@pytest.mark.parametrize("text", ["x0 / (x1 - x1)", "nan * x0", "-Inf + x0", "1e308 * 1e308 * x0"])
def test_formulas_that_are_not_finite_are_passed_over(text):
    assert parse(text) is None


@pytest.mark.parametrize("text", ["exp(x0)", "x2", "x0.real", "x0 ** 2"])
def test_other_text_is_refused(text):
    with pytest.raises(ValueError, match="not one of the operators"):
        parse(text)


def test_constants_are_fitted_at_every_depth():
    target = 3 * np.sin(1.2 * X0) * (X1 + 0.4) / (X0 + 0.5 * X1) + 2
    fit = fit_constants(parse("2.5 * sin(1.1 * x0) * (x1 + 0.3) / (x0 + 0.6 * x1) + 1"), ROWS, target, EVEN)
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
    chosen = select(pareto_front(refit_and_prune([parse(proposal)], ROWS, noisy, EVEN)), 200)
    assert shape(chosen.formula) == shape(parse(expected))


def test_pruning_invents_no_term():
    fits = refit_and_prune([parse("x0 + x1 + 1")], ROWS, X0 * X1, EVEN)
    assert {term.powers for fit in fits for term in fit.formula} == {(1, 0), (0, 1), (0, 0)}


@pytest.mark.parametrize(("error", "rows", "longer_wins"), [(0.97, 400, True), (0.99, 400, False), (0.97, 30, False)])
def test_two_more_symbols_must_earn_their_price(error, rows, longer_wins):
    short, long = Fit(parse("x0"), 1.0), Fit(parse("x0 + 1"), error)
    assert (select([short, long], rows) is long) == longer_wins


def test_weights_follow_the_kind_of_noise():
    truth, noise = X0**3, np.random.default_rng(2).normal(0, 0.01, 200)
    pilots = [parse("x0 * x0 * x0")]
    relative, fixed = noise_weights(pilots, ROWS, truth * (1 + noise)), noise_weights(pilots, ROWS, truth + noise)
    assert np.std(np.log(relative * truth)) < 0.2
    assert np.std(np.log(fixed)) < 0.2
