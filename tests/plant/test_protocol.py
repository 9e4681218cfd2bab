import numpy as np
import pytest

from phyip import InputError
from phyip.plant import Plant, evaluate, tasks
from phyip.plant.dynamics import DANGER, position, radius, velocity
from phyip.plant.protocol import EvaluationSet, collides, open_loop
from phyip.plant.tasks import (
    FORBIDDEN_COST,
    STEPS,
    Flights,
    Planner,
    candidates,
    coast,
    draw_starts,
    fly,
    near_misses,
    pd_controller,
)

PLANT = Plant()
SMALL = {"episodes": 6, "starts": 50}


def values(step, **options):
    return {name: estimate.value for name, estimate in evaluate(step, **SMALL | options).items()}


def test_the_fifteen_candidates():
    thrusts = position(candidates(np.array([[0, 2.0, 0, 0]]), np.array([[0.75, 2]]), 2)[0])
    np.testing.assert_allclose(thrusts[:7], [0, 0.75, 2, 2j, -2j, -2, 2], atol=1e-12)
    np.testing.assert_allclose(thrusts[7:], 2 * np.exp(1j * np.radians(np.arange(0, 360, 45))))


@pytest.mark.parametrize(
    ("imagined", "each_step"),
    [
        ([4, 4, 1, 2], 5 + 0.05 * 5),
        ([0.12, 0, 0, 0], 0.88 + 10 * 0.1),
        ([0.02, 0, 0, 0], 0.98 + 10 * 0.2 + FORBIDDEN_COST),
        ([1, 0, np.nan, 0], FORBIDDEN_COST),
    ],
)
def test_the_cost_in_closed_form(imagined, each_step):
    state, target, thrust = np.ones((1, 4)), np.array([[1.0, 0]]), np.array([[[0, 2.0]]])
    cost = Planner(lookahead=3).costs(lambda s, a: np.array([imagined]), state, target, thrust)
    assert cost.item() == pytest.approx(3 * (each_step + 0.001 * 4))


def test_starts_fit_their_tasks(rng):
    starts = draw_starts(rng, dict.fromkeys(STEPS, 200))
    assert all(np.allclose(radius(targets), 1) for _, targets in starts.values())
    assert radius(starts["reach"][0]).min() > 1
    misses = starts["near miss"][0]
    assert radius(misses).max() <= DANGER
    assert (np.real(position(misses).conj() * velocity(misses)) < 0).all()
    assert abs(radius(starts["home"][0]) - 1).min() >= 0.3
    before, refused = PLANT.invert(starts["invert and home"][0])
    assert not refused.any()
    assert radius(before).max() <= 0.8


@pytest.mark.parametrize(
    ("task", "xs", "speed", "cataclysm", "expected"),
    [
        ("reach", [-1.5, 0.9, 0.1], 0, False, True),
        ("reach", [-1.5, 0.1, 0.9], 0, False, False),
        ("reach", [-1.5, 0.5, 0.8], 0, False, False),
        ("near miss", [0.2, 0.6], 0, False, True),
        ("near miss", [0.6, 0.4], 0, False, False),
        ("near miss", [0.2, 1.0], 0, True, False),
        ("home", [1.5, 1.05], 0.2, False, True),
        ("home", [1.5, 1.05], 0.4, False, False),
        ("invert and home", [1.5, 0.95], 0.4, False, True),
        ("invert and home", [1.0, 0.8], 0, False, False),
    ],
)
def test_success_rules(task, xs, speed, cataclysm, expected):
    path = np.array([[[x, 0, 0, speed] for x in xs]])
    assert (
        Flights(task, path, np.array([[1.0, 0]]), np.array([cataclysm]), 0 * path[:, 1:, :2]).success.item() is expected
    )


def test_a_flight_counts_cataclysms_and_has_its_tasks_length():
    states, targets = np.array([[1.0, 0, -4, 0], [1, 0, 0, 0]]), np.array([[1.0, 0]] * 2)
    flights = fly(PLANT, coast, {"near miss": (states, targets), "home": (states[1:], targets[1:])})
    assert flights["near miss"].cataclysm.tolist() == [True, False]
    assert [episodes.paths.shape for episodes in flights.values()] == [(2, 31, 4), (1, 61, 4)]
    assert fly(PLANT, pd_controller(PLANT), EvaluationSet(PLANT, 0, 10, 1).episodes)["home"].success.all()


def test_batching_changes_no_thrust_and_no_outcome(training):
    starts, mpc = EvaluationSet(PLANT, 0, 300, 1).episodes, Planner().controller(PLANT.advance, PLANT)
    thrusts = candidates(*starts["home"], PLANT.max_thrust)
    costs = np.hstack([Planner().costs(PLANT.advance, *starts["home"], one[:, None]) for one in thrusts.swapaxes(0, 1)])
    np.testing.assert_allclose(mpc(*starts["home"]), thrusts[np.arange(len(thrusts)), costs.argmin(1)])
    starts, mpc = EvaluationSet(PLANT, 0, 3, 1).episodes, Planner().controller(training.untrained, PLANT)
    together = fly(PLANT, mpc, starts)
    for task, (states, targets) in starts.items():
        for at in range(3):
            alone = fly(PLANT, mpc, {task: (states[[at]], targets[[at]])})[task]
            assert (alone.success[0], alone.cataclysm[0]) == (together[task].success[at], together[task].cataclysm[at])
    assert {success for flights in together.values() for success in flights.success} == {True, False}


def test_the_true_plant_gets_a_perfect_model_score():
    scores = values(PLANT.advance)
    exact = ("mse", "energy_mae", "axiom_gap", "balance_gap", "axiom_violations", "false_alarms", "missed_collisions")
    assert max(scores[name] for name in exact) < 1e-14
    assert scores["home_success"] == 1


def test_a_known_error_gives_known_scores():
    scores = values(lambda s, a: PLANT.advance(s, a) + np.array([0, 0, 0.1, 0]))
    truth = tasks.held_out(PLANT, 0).next_states
    assert [scores[name] for name in ("position_mse", "velocity_mse", "mse")] == pytest.approx([0, 0.005, 0.0025])
    assert scores["energy_mae"] == pytest.approx(abs(0.1 * truth[:, 2] + 0.005).mean())
    assert scores["balance_gap"] == pytest.approx(abs(0.1 * truth[:, 1]).mean())


def test_random_numbers_pass_the_axiom_and_fail_the_balance(rng):
    scores = values(lambda s, a: rng.normal(size=s.shape))
    assert scores["axiom_violations"] == 0
    assert scores["axiom_gap"] < 1e-15 < 0.5 < scores["balance_gap"]
    assert scores["home_success"] < 0.5


@pytest.mark.parametrize(("fill", "inside"), [(0.0, 1), (np.nan, 0), (np.inf, 0)])
def test_a_broken_model_is_scored_without_a_warning(fill, inside, recwarn):
    scores = values(lambda s, a: np.full(s.shape, fill))
    assert (scores["axiom_violations"], scores["imagined_collisions"], scores["inside_horizon"]) == (1, 1, inside)
    assert not recwarn.list


def test_a_model_that_never_moves_misses_every_true_collision(rng):
    states = near_misses(rng, 200, speeds=(3, 4))
    samples = open_loop(lambda s, a: s, PLANT, states)
    assert 0 < samples["true_collisions"].sum() < 200
    assert np.array_equal(samples["missed_collisions"], samples["true_collisions"])
    assert not samples["false_alarms"].any()


@pytest.mark.parametrize(("factor", "expected"), [(-1, True), (-1e30, True), (1e30, True), (3, False)])
def test_a_jump_over_the_horizon_or_an_overflow_is_a_collision_and_mere_growth_is_not(factor, expected, rng):
    assert collides(lambda s, a: factor * s, PLANT, near_misses(rng, 5)).tolist() == [expected] * 5


def test_a_stochastic_model_is_scored_with_its_noise(rng):
    scores = values(lambda s, a: PLANT.advance(s, a) + rng.normal(0, 0.1, s.shape) * [0, 0, 1, 1])
    distance = radius(tasks.held_out(PLANT, 0).next_states).mean()
    assert scores["velocity_mse"] == pytest.approx(0.01, rel=0.1)
    assert scores["balance_gap"] == pytest.approx(0.1 * np.sqrt(2 / np.pi) * distance, rel=0.1)


def test_violations_that_fill_whole_episodes_have_the_interval_of_that_few_episodes():
    def broken_in_three_episodes(states, actions):
        after = PLANT.advance(states, actions)
        if len(states) == tasks.HELD_OUT_TRANSITIONS:
            after[: 3 * tasks.EPISODE_STEPS] = np.nan
        return after

    found = evaluate(broken_in_three_episodes, episodes=1, starts=1)["axiom_violations"]
    assert found.value == pytest.approx(0.1)
    assert found.high > 0.2  # it would be 0.12 for 90 of 900 independent transitions


def test_a_stochastic_models_flights_repeat():
    def noisy(states, actions):
        return PLANT.advance(states, actions) + np.random.normal(0, 0.1, states.shape)  # noqa: NPY002

    first, second = (EvaluationSet(PLANT, 0, 1, 1).flights(noisy, Planner(lookahead=1)) for _ in range(2))
    np.testing.assert_array_equal(first["reach"].paths, second["reach"].paths)


def test_a_step_function_may_work_in_place_and_the_seed_sets_the_evaluation_set():
    def in_place(states, actions):
        states[:], actions[:] = PLANT.advance(states, actions), 0
        return states

    assert values(in_place) == values(PLANT.advance) != values(PLANT.advance, seed=1)


@pytest.mark.parametrize(
    ("step", "options", "message"),
    [
        (PLANT, {}, "Cannot call a Plant"),
        (PLANT.step, {}, "tuple"),
        (lambda s, a: s[:, :2], {}, "shape"),
        (lambda s, a: s[0], {}, "a row for each"),
        (lambda s, a: None, {}, "real numbers"),
        (PLANT.advance, {"episodes": 0}, "episodes"),
        (PLANT.advance, {"episodes": {"reach": 3}}, "near miss"),
        (PLANT.advance, {"starts": 2.5}, "starts"),
    ],
)
def test_bad_input_names_its_cause(step, options, message):
    with pytest.raises(InputError, match=message):
        evaluate(step, **options)
