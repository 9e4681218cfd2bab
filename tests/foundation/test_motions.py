import numpy as np
import pytest
import torch
from scipy.integrate import solve_ivp
from scipy.special import ellipk

from phyip import foundation
from phyip.foundation import motions


def integrated(acceleration, start, times):
    def rate(t, state):
        return [*state[len(state) // 2 :], *acceleration(state[: len(state) // 2])]

    return solve_ivp(rate, (0, times[-1]), start, t_eval=times, rtol=1e-10, atol=1e-12).y


def test_the_pendulum_solves_its_equation():
    phase = np.tile(np.arange(160) / 50, (4, 1))
    angles, known = motions.pendulum(phase, np.random.default_rng(0))
    for angle, [energy], [force] in zip(angles, known["energy"], known["restoring force"], strict=True):
        expected = integrated(lambda x: -np.sin(x), [0, np.sqrt(2 * energy)], 4 * ellipk(energy / 2) * phase[0])[0]
        np.testing.assert_allclose(angle, expected, atol=1e-6)
        assert force == pytest.approx(-np.sin(expected[motions.STEPS - 1]), abs=1e-6)


def test_the_orbit_is_one_coordinate_of_newtons():
    phase = np.tile(np.arange(160) / 50, (8, 1))
    values, known = motions.orbit(phase, np.random.default_rng(0))
    for seen, [e] in zip(values, known["eccentricity"], strict=True):
        start = [1 - e, 0, 0, np.sqrt((1 + e) / (1 - e))]
        plane = integrated(lambda x: -x / np.linalg.norm(x) ** 3, start, 2 * np.pi * phase[0])[:2].T
        direction = np.linalg.lstsq(plane, seen)[0]
        np.testing.assert_allclose(plane @ direction / np.linalg.norm(direction), seen, atol=1e-5)


def test_the_oscillator_shrinks_by_its_damping_rate_in_each_period():
    series = foundation.draw("oscillator", "train", 10, period=50)
    shrunk = series.past[:, :50] * torch.exp(-50 * series.quantities["damping rate"])[:, None]
    np.testing.assert_allclose(series.past[:, 50:100], shrunk, atol=1e-5)


def test_splits_and_seeds_share_nothing_and_the_period_gives_nothing_away():
    drawn = [foundation.draw("pendulum", split, 2000, seed) for split in motions.PERIODS for seed in (0, 1)]
    assert len(torch.cat([each.quantities["energy"] for each in drawn]).unique()) == 2000 * len(drawn)
    assert abs(np.corrcoef(drawn[0].quantities["energy"], drawn[0].quantities["period"])[0, 1]) < 0.08
    assert drawn[4].quantities["period"].min() > drawn[0].quantities["period"].max()


@pytest.mark.parametrize("split", foundation.TESTS)
def test_the_true_motion_states_its_force_and_a_straight_line_does_not(split):
    series = foundation.draw("pendulum", split, 300)
    force, straight = series.quantities["restoring force"], 2 * series.past[:, -1:] - series.past.flip(1)[:, 1:]
    errors = [
        (foundation.stated_force(series.past, x) - force).square().mean().sqrt() for x in (series.future, straight)
    ]
    assert errors[0] < 0.1 * force.std()
    assert errors[1] > 0.9 * force.std()


def test_text_keeps_the_last_step_and_not_the_size():
    past = torch.tensor([[9.0, -2, 9, 1, 9, 2]])
    assert foundation.as_text(past, 2) == foundation.as_text(7 * past, 2) == ["10,70,90"]


@pytest.mark.parametrize(
    ("system", "period", "error"),
    [("oscillator", None, 1e-4), ("pendulum", None, 1e-4), ("pendulum", 160, 1e-4), ("pendulum", 24, 1e-2)],
)
def test_the_law_that_is_fitted_to_the_past_gives_the_true_future(system, period, error):
    series = foundation.draw(system, "train", 50, period=period)
    missed = (foundation.continued(series.past) - series.future).norm(dim=1) / series.future.norm(dim=1)
    assert missed.max() < error
