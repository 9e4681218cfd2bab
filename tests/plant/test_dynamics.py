import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

from phyip import InputError
from phyip.plant import Plant
from phyip.plant.dynamics import HORIZON, meets_horizon, pack, position, radius
from phyip.plant.tasks import polar

finite = st.floats(allow_nan=False, allow_infinity=False)
angles = st.floats(0, 2 * np.pi)
plants = st.builds(
    Plant, stiffness=st.floats(0, 20), barrier=st.floats(0, 1), drag=st.floats(0, 2), dt=st.floats(0.001, 0.5)
)


@given(plants, st.tuples(finite, finite, finite, finite).filter(lambda s: s[0] or s[1]), st.tuples(finite, finite))
def test_no_move_ends_inside_the_horizon_from_any_state(plant, state, thrust):
    for after, _ in (plant.step(state, thrust), plant.invert(state)):
        assert np.isfinite(after).all()
        assert abs(position(after)) > HORIZON


@given(plants, st.integers(0, 1000))
def test_no_flight_through_the_centre_ends_inside_the_horizon(plant, seed):
    rng = np.random.default_rng(seed)
    states, refusals = pack(polar(rng, (0.01, 0.4), 200), polar(rng, (0, 4), 200)), 0
    for _ in range(10):
        states, refused = plant.step(states, rng.normal(size=(200, 2)))
        refusals += refused.sum()
        assert (radius(states) > HORIZON).all()
    assert refusals


@given(angles, st.floats(2, 250), st.floats(-0.069, 0.069))
def test_a_fast_step_cannot_tunnel(angle, exponent, offset):
    turn, plant = np.exp(1j * angle), Plant(stiffness=0, barrier=0)
    state = pack((1 + 1j * offset) * turn, -(10**exponent) * turn)
    assert abs(position(plant.advance(state, [0, 0]))) > 1
    assert plant.step(state, [0, 0])[1]
    assert not plant.step(state + pack(0.15j * turn, 0j), [0, 0])[1]


def test_segment_test_agrees_with_dense_sampling(rng):
    start, end = polar(rng, (0, 0.5), 2000), polar(rng, (0, 0.5), 2000)
    nearest = abs(start + np.linspace(0, 1, 2001)[:, None] * (end - start)).min(axis=0)
    clear = abs(nearest - HORIZON) > 1e-5
    assert np.array_equal(meets_horizon(pack(start, start), pack(end, end))[clear], (nearest < HORIZON)[clear])


def test_cataclysm_returns_to_the_ring_at_the_same_angle():
    after, refused = Plant(bounce=0.25).step([[0.06, 0.08, -3, -4], [1, 0, 0, 0]], [0, 0])
    assert refused.tolist() == [True, False]
    np.testing.assert_allclose(after, [[0.6, 0.8, 0.75, 1], [1, 0, 0, 0]])


@given(plants, st.floats(0.1, 3), angles)
def test_the_step_applies_the_gradient_of_the_energy(plant, r, angle):
    z = torch.tensor(pack(r * np.exp(1j * angle)), requires_grad=True)
    plant.potential(z.norm()).backward()
    state = [*z.tolist(), 0, 0]
    np.testing.assert_allclose(plant.advance(state, [0, 0])[2:] / plant.dt, -z.grad.numpy(), atol=1e-9)
    assert plant.energy([*z.tolist(), 3, 4]) == pytest.approx(12.5 + plant.potential(r))


@given(st.floats(0.3, 2), angles, st.sampled_from([0, 0.16, 1]))
def test_the_step_is_symplectic_without_drag_and_contracts_with_it(r, angle, drag):
    plant, state, nudges = Plant(drag=drag), pack(r * np.exp(1j * angle), 0.5j), 1e-6 * np.eye(4)
    jacobian = (plant.advance(state + nudges, [1, 0]) - plant.advance(state - nudges, [1, 0])).T / 2e-6
    area = np.kron([[0, 1], [-1, 0]], np.eye(2))
    np.testing.assert_allclose(jacobian.T @ area @ jacobian, (1 - drag * plant.dt) * area, atol=1e-7)


def test_the_integrator_converges_at_first_order():
    def slope(_, s):
        r = np.hypot(*s[:2])
        return [*s[2:], *((4 * (1 - r) + 0.05 * (r**-2 - 1)) * s[:2] / r - 0.16 * s[2:] + [0.3, 0])]

    start, errors = [1.5, 0, 0, 0.7], []
    exact = solve_ivp(slope, (0, 1), start, rtol=1e-10, atol=1e-12).y[:, -1]
    for steps in (100, 200):
        state, plant = start, Plant(dt=1 / steps)
        for _ in range(steps):
            state = plant.step(state, [0.3, 0])[0]
        errors.append(np.linalg.norm(state - exact))
    assert errors[0] / errors[1] == pytest.approx(2, abs=0.05)


def test_thrust_is_clipped_by_its_length():
    velocities = Plant(max_thrust=1, dt=1).advance([1, 0, 0, 0], [[30, 40], [0.3, 0.4]])[:, 2:]
    np.testing.assert_allclose(velocities, [[0.6, 0.8], [0.3, 0.4]])


@given(st.floats(0.08, 12), angles, st.floats(-5, 5), st.floats(-5, 5))
def test_inverting_twice_is_the_identity(r, angle, vx, vy):
    state = pack(r * np.exp(1j * angle), vx + 1j * vy)
    np.testing.assert_allclose(Plant().invert(Plant().invert(state)[0])[0], state, atol=1e-12)


def test_inversion_in_closed_form():
    states = np.array([[2, 0, 0, 1], [0.6, 0.8, 0, 0], [0, 2, 1, 0], [20, 0, 0, 0]])
    after, refused = Plant().invert(states)
    assert refused.tolist() == [False, False, True, True]
    np.testing.assert_allclose(after, [[0.5, 0, 0, -0.25], [0.6, -0.8, 0, 0], *states[2:]])


@pytest.mark.parametrize("batch", [(), (0,), (3,), (2, 3)])
def test_any_batch_shape_works_and_the_input_is_untouched(batch, rng):
    states = rng.normal(size=(*batch, 4))
    before = states.copy()
    for after, refused in (Plant().step(states, [1, 0]), Plant().invert(states)):
        assert (after.shape, refused.shape, Plant().energy(states).shape) == (states.shape, batch, batch)
    assert np.array_equal(states, before)


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ([0, 0, 1, 1], "origin"),
        ([1, np.nan, 0, 0], "not finite"),
        ([1, 0, np.inf, 0], "not finite"),
        ([1, 0, 0], "shape"),
        ([1j, 0, 0, 0], "real numbers"),
        ("here", "real numbers"),
    ],
)
def test_illegal_states_are_errors(state, message):
    for call in (Plant().invert, Plant().energy, lambda s: Plant().step(s, [0, 0])):
        with pytest.raises(InputError, match=message):
            call(state)


@pytest.mark.parametrize(("actions", "message"), [([np.nan, 0], "not finite"), (np.zeros((2, 2)), "do not fit")])
def test_illegal_actions_are_errors(actions, message):
    with pytest.raises(InputError, match=message):
        Plant().step(np.ones((3, 4)), actions)


@pytest.mark.parametrize(("name", "value"), [("dt", 0), ("drag", -1), ("barrier", np.nan), ("bounce", 2), ("dt", "1")])
def test_illegal_constants_are_errors(name, value):
    with pytest.raises(InputError, match=name):
        Plant(**{name: value})


def test_the_package_imports_without_notebooks_or_torch():
    code = (
        "import sys; from phyip.plant import Plant, Recipe, evaluate, train; "
        "print(*{'IPython', 'torch'} & set(sys.modules))"
    )
    assert not subprocess.check_output([sys.executable, "-c", code]).strip()
