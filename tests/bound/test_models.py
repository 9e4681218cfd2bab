import numpy as np
import pytest
import torch
from scipy.integrate import solve_ivp

from phyip import InputError
from phyip.bound import Hourglass, plant, quantity, swings
from phyip.training import seeded


def test_swings_solve_the_pendulum_equation():
    x, dx = swings(3, dt=0.2, seed=1)
    times = 0.2 * np.arange(x.shape[1] + 1)
    for states, steps in zip(x, dx, strict=True):
        path = solve_ivp(
            lambda _, y: [y[1], -np.sin(y[0])], times[[0, -1]], states[0], t_eval=times, rtol=1e-10, atol=1e-12
        ).y.T
        np.testing.assert_allclose(states, path[:-1], atol=1e-7)
        np.testing.assert_allclose(states + steps, path[1:], atol=1e-7)


def test_time_tells_the_state_only_in_phase():
    together, apart = (swings(2000, spread=spread)[0] for spread in (0, 1))
    np.testing.assert_allclose(together[:, 0, 1], 0, atol=1e-12)
    assert together.var(0).mean() < 0.05 * together.var((0, 1)).mean()
    assert apart.var(0).mean() > 0.99 * apart.var((0, 1)).mean()


def test_the_quantity_has_the_curvature_asked_for():
    assert quantity(0.7).curvature == pytest.approx(0.7)
    assert quantity(0.7)(np.array([2.0, 3.0])) == pytest.approx(3 + 1.4)


@pytest.mark.parametrize("bend", [1e-6, 1.0, 30.0])
def test_the_planted_decoder_gives_the_planted_prediction(bend):
    dx = swings(100)[1]
    length = np.sqrt((dx**2).sum(-1).mean())
    layer = plant(dx, noise=0.2, bend=bend)
    np.testing.assert_allclose(length * np.sinh(bend * layer.h) / bend, layer.prediction)
    np.testing.assert_allclose(layer.jacobian, length * np.eye(2))
    assert ((layer.prediction - dx) ** 2).sum(-1).mean() == pytest.approx((0.2 * length) ** 2, rel=0.03)


def test_each_layer_of_the_network_has_the_decoder_that_it_reports():
    with seeded(0):
        model = Hourglass()
    for index, layer in enumerate(model.layers(swings(2)[0], dt=0.1).values()):

        def decoder(h, later=model.maps[index + 1 :]):
            for linear in later[:-1]:
                h = linear(h).tanh()
            return 0.1 * later[-1](h)

        origin = torch.zeros(layer.h.shape[-1], dtype=torch.float64)
        assert not decoder(origin).any()
        np.testing.assert_allclose(decoder(torch.from_numpy(layer.h)).detach(), layer.prediction)
        np.testing.assert_allclose(torch.autograd.functional.jacobian(decoder, origin), layer.jacobian)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: swings(0), "count >= 1"),
        (lambda: swings(2, dt=0), "dt > 0"),
        (lambda: swings(2, spread=2), "spread <= 1"),
        (lambda: quantity(-1), "curvature"),
        (lambda: plant(np.ones((4, 2)), noise=np.nan), "noise"),
        (lambda: plant(np.zeros((4, 2))), "all 0"),
    ],
)
def test_bad_settings_are_refused(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
