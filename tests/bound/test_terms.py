from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phyip import InputError
from phyip.bound import Layer, Quadratic, measure

IDENTITY = Quadratic(np.ones(1), np.zeros((1, 1)))
SQUARE = Quadratic(np.zeros(1), np.eye(1))
UNIFORM = np.linspace(-1, 1, 20001)[:, None]
SIZES = st.sampled_from([0.0, 0.01, 0.3, 3.0])


def perfect(dx):
    return Layer(dx, dx, np.eye(dx.shape[-1]))


def random_case(seed, noise, curvature, bend):
    rng = np.random.default_rng(seed)
    n, width = rng.integers(1, 5, 2)
    h, jacobian, mixing = rng.normal(size=(200, width)), rng.normal(size=(n, width)), rng.normal(size=(n, n))
    prediction = h @ jacobian.T + bend * h**3 @ rng.normal(size=(width, n))
    dx = prediction + noise * rng.normal(size=(200, n))
    x = rng.normal(size=(200, n)) + rng.normal(size=n) + rng.normal() * dx
    return x, dx, Layer(h, prediction, jacobian), Quadratic(rng.normal(size=n), curvature * (mixing + mixing.T))


@given(st.integers(0, 10**6), SIZES, SIZES, SIZES)
def test_the_repaired_bound_holds_for_any_decoder(seed, noise, curvature, bend):
    terms = measure(*random_case(seed, noise, curvature, bend))
    assert terms.error <= terms.repaired * (1 + 1e-9) + 1e-18


@given(st.integers(0, 10**6), SIZES, SIZES)
def test_the_published_bound_holds_for_a_linear_decoder(seed, noise, curvature):
    terms = measure(*random_case(seed, noise, curvature, bend=0))
    assert terms.eta < 1e-9
    assert terms.error <= terms.published + 1e-18


@pytest.mark.parametrize("power", [3, 5, 9])
def test_a_power_decoder_breaks_the_published_bound_and_meets_the_repaired_one(power):
    h = np.sign(UNIFORM) * np.abs(UNIFORM) ** (1 / power)
    terms = measure(0 * UNIFORM, UNIFORM, Layer(h, h**power, np.zeros((1, 1))), IDENTITY)
    assert terms.error / terms.variance == pytest.approx(((power - 1) / (2 * power + 1)) ** 2, rel=2e-3)
    assert terms.published < 1e-25
    assert terms.repaired == pytest.approx(terms.error)


def test_the_model_error_term_is_attained_by_an_empty_layer():
    terms = measure(0 * UNIFORM, UNIFORM, Layer(0 * UNIFORM, 0 * UNIFORM, np.eye(1)), IDENTITY)
    assert terms.error == pytest.approx(1 / 3, rel=1e-3)
    assert terms.repaired == pytest.approx(terms.error)


def test_the_turning_gradient_term_is_attained_by_short_steps_of_one_length():
    x, dx = np.array([[-1.0], [-1], [1], [1]]), 1e-4 * np.array([[-1.0], [1], [-1], [1]])
    terms = measure(x, dx, perfect(dx), SQUARE)
    assert terms.error == pytest.approx(1e-8)
    assert terms.error / terms.repaired == pytest.approx(1, rel=1e-3)


def test_the_taylor_term_is_all_that_covers_steps_from_one_state():
    terms = measure(0 * UNIFORM, UNIFORM, perfect(UNIFORM), SQUARE)
    assert terms.error == pytest.approx(1 / 45, rel=1e-3)
    assert terms.repaired == pytest.approx(1 / 20, rel=1e-3)
    assert replace(terms, fourth_moment=0).repaired == 0


def test_every_ingredient_on_two_samples_worked_by_hand():
    x, dx = np.array([[0.0, 0], [2, 0]]), np.array([[3.0, 4], [0, 1]])
    layer = Layer(np.array([[1.0], [-2]]), dx + np.array([[0, 2], [2, 0]]), np.array([[0.0], [3]]))
    terms = measure(x, dx, layer, Quadratic(np.array([1.0, 0]), np.diag([1.0, -2])))
    assert (terms.epsilon, terms.curvature, terms.state_variance, terms.fourth_moment) == (4, 2, 1, 313)
    assert (terms.mean_gradient, terms.largest_gradient, terms.largest_step, terms.largest_linear_step) == (2, 3, 5, 6)
    assert terms.published == pytest.approx(3 * (9 * 4 + 36 * 4 * 1 + 4 * 313 / 4))
    assert terms.repaired == pytest.approx((2 * 2 + 2 * 5 * 1 + 313**0.5) ** 2)


def test_the_gradient_is_the_derivative_of_the_quantity():
    x, _, _, phi = random_case(1, 0, 1, 0)
    differences = [(phi(x + shift) - phi(x - shift)) / 2 for shift in np.eye(x.shape[1])]
    np.testing.assert_allclose(phi.gradient(x), np.transpose(differences), atol=1e-9)


def test_bad_shapes_are_named():
    with pytest.raises(InputError, match=r"dx \(5, 1\)"):
        measure(UNIFORM, UNIFORM[:5], perfect(UNIFORM), IDENTITY)
    with pytest.raises(InputError, match="symmetric"):
        Quadratic(np.ones(2), np.array([[0.0, 1], [0, 0]]))
