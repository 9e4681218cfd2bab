"""Each check on steps whose faults are known, and on steps and states chosen to fool it."""

import gc
import weakref
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

import phyip
from phyip import checks


def find(step, states, check, **options):
    return phyip.examine(step, states, {"it": check}, **options)["it"]


def test_a_symplectic_step_conserves_energy_and_eulers_does_not(pendulum):
    check = checks.Conserves(pendulum.energy)
    good = find(pendulum.step, pendulum.states, check)
    bad = find(pendulum.euler, pendulum.states, check, truth=pendulum.step)
    assert (good.answer, bad.answer) == ("yes", "no")
    assert good.floor is None
    assert bad.floor.high < 0.002 < 0.1 < bad.value.low < bad.value.value < bad.value.high


@pytest.mark.parametrize("offset", [0.0, 0.5, 1e6, "zero at every start"])
def test_the_zero_of_a_quantity_does_not_matter(pendulum, offset):
    states = pendulum.states
    if isinstance(offset, str):
        angle = np.linspace(-1.5, 1.5, 50)
        states, offset = np.stack([angle, np.sqrt(2 * np.cos(angle))], axis=1), 0.0
    check = checks.Conserves(lambda s: pendulum.energy(s) + offset)
    assert find(pendulum.step, states, check).answer == "yes"
    assert find(pendulum.swing(drag=0.05), states, check).answer == "no"


def test_a_short_rollout_hides_no_drift(pendulum):
    coasting = pendulum.swing(lambda angle: 0 * angle)
    assert find(coasting, pendulum.states, checks.Conserves(pendulum.energy), steps=2).answer == "no"


def test_a_drift_can_be_measured_against_the_starting_value(pendulum):
    check = checks.Conserves(lambda s: (s**2).sum(axis=1), scale=lambda s: (s**2).sum(axis=1))
    assert find(lambda s: 1.01 * s, pendulum.states, check, steps=10).value.value == pytest.approx(1.01**20 - 1)


def test_a_truth_that_drifts_excuses_only_a_model_that_matches_it(pendulum):
    check = checks.Conserves(pendulum.energy)
    same = find(pendulum.euler, pendulum.states, check, truth=pendulum.euler)
    assert same.answer == "yes"
    assert same.reason.startswith("The truth itself fails")
    assert find(pendulum.step, pendulum.states, check, truth=pendulum.euler).answer == "yes"
    damped = pendulum.swing(drag=0.3)
    assert find(pendulum.swing(drag=0.05), pendulum.states, check, truth=damped).answer == "unclear"


@pytest.mark.parametrize("given", [True, False])
@pytest.mark.parametrize("jitter", [0.0, 1e-7])
def test_persistence_passes_nothing(pendulum, given, jitter):
    battery = {
        "predicts": checks.Predicts(),
        "tracks": checks.Tracks(),
        "energy": checks.Conserves(pendulum.energy),
        "mirror": checks.Symmetric(lambda s: -s),
        "top": checks.Avoids(lambda s: abs(s[:, 0]) > 2.5),
        "balance": checks.Satisfies(lambda a, b: pendulum.energy(b) - pendulum.energy(a)),
        "push": checks.Responds(lambda s: 1.1 * s),
        "law": checks.WhichLaw(pendulum.laws),
        "g": checks.Fit(pendulum.family, g=2.0),
    }
    truth = pendulum.step if given else None
    exam = phyip.examine(lambda s: s + jitter * np.cos(s), pendulum.states, battery, truth=truth)
    assert [name for name in exam if exam[name].answer == "yes"] == []


def orbit_checks(orbits):
    return {
        "predicts": checks.Predicts(),
        "tracks": checks.Tracks(),
        "energy": checks.Conserves(orbits.energy, window=True),
        "rotation": checks.Symmetric(orbits.rotate),
        "distance": checks.Responds(orbits.outward),
        "law": checks.WhichLaw(orbits.laws),
        "exponent": checks.Fit(orbits.step, p=-1.0),
    }


@pytest.mark.parametrize("context", [2, 8])
def test_a_perfect_model_of_windows_passes_everything(orbits, context):
    exam = phyip.examine(orbits.step, orbits.windows(context), orbit_checks(orbits), truth=orbits.step, context=context)
    assert {exam[name].answer for name in exam} == {"yes"}
    assert exam["law"].law == "square"
    assert exam["exponent"].constants["p"].value == pytest.approx(-2)
    assert exam["distance"].constants["gain"].value == pytest.approx(1)
    assert exam.rollout.valid.value == 100 > exam.rollout.controls["linear extrapolation"].value


@pytest.mark.parametrize("weights", [[-1, 2], [1, -3, 3], [-1, 4, -6, 4]])
@pytest.mark.parametrize("given", [True, False])
def test_extrapolation_passes_nothing(orbits, weights, given):
    def step(windows):
        return np.einsum("k,rkc->rc", weights, windows[:, -len(weights) :])

    exam = phyip.examine(step, orbits.windows(6), orbit_checks(orbits), truth=orbits.step if given else None, context=6)
    assert [name for name in exam if exam[name].answer == "yes"] == []


def test_an_extrapolation_that_beats_every_control_is_given_no_law(orbits):
    def step(windows):
        return np.einsum("k,rkc->rc", [-1, 6, -15, 20, -15, 6], windows)

    exam = phyip.examine(step, orbits.windows(6), orbit_checks(orbits), truth=orbits.step, context=6)
    assert exam["predicts"].value.high < exam["predicts"].control.low
    assert exam["predicts"].trivial
    assert [exam[name].answer for name in ("law", "exponent", "distance")] == ["unclear", "unclear", "no"]
    assert exam["law"].law is None


def test_inertia_hides_no_error_in_the_force(orbits):
    found = find(lambda w: orbits.step(w, mass=1.3), orbits.windows(2), checks.Predicts(), truth=orbits.step, context=2)
    assert found.answer == "no"
    assert found.value.value == pytest.approx(0.3)
    assert found.controls["linear extrapolation"].value == pytest.approx(1)


def test_a_baseline_takes_out_inertia_that_the_states_do_not_show(orbits):
    def step(flat, mass=1.0):
        return orbits.step(flat.reshape(-1, 2, 2), mass=mass)

    states = orbits.windows(2).reshape(-1, 4)
    found = find(lambda s: step(s, 1.3), states, checks.Predicts(), truth=step, baseline=lambda s: step(s, 0.0))
    assert found.value.value == pytest.approx(0.3)


@pytest.mark.parametrize(("share", "answer"), [(0.3, "no"), (0.05, "unclear"), (0.0, "yes")])
def test_a_model_that_is_wrong_on_some_states(pendulum, share, answer):
    states = np.random.default_rng(0).uniform(-2, 2, (1000, 2))

    def step(s):
        return np.where(s[:, 1:] > 2 - 4 * share, pendulum.swing(np.cos)(s), pendulum.step(s))

    battery = {"step": checks.Predicts(), "law": checks.WhichLaw(pendulum.laws), "g": checks.Fit(pendulum.family, g=2)}
    exam = phyip.examine(step, states, battery, truth=pendulum.step)
    assert {exam[name].answer for name in exam} == {answer}
    assert (states[exam["step"].errors > 0, 1] > 2 - 4 * share).all()


def test_large_values_hide_no_error_in_small_ones():
    states = np.random.default_rng(0).uniform(1, 2, (200, 2)) * np.where(np.arange(200) < 40, 1e-6, 1)[:, None]
    found = find(lambda s: np.where(s < 0.01, s, 0.9 * s), states, checks.Predicts(), truth=lambda s: 0.9 * s)
    assert found.answer == "no"


@pytest.mark.parametrize("shape", [(50, 2), (50, 2, 32), (50, 20, 20, 2)])
def test_a_large_component_hides_no_error_in_a_tiny_one(shape):
    pair = [-1 if size == 2 else 1 for size in shape]
    states = np.random.default_rng(0).normal(size=shape) * np.reshape([1e6, 1e-6], pair)
    found = find(lambda s: s * np.reshape([0.9, 0.95], pair), states, checks.Predicts(), truth=lambda s: 0.9 * s)
    assert found.value.value == pytest.approx(0.5)


@pytest.mark.parametrize("level", [0.0, 3.0])
@pytest.mark.parametrize(("leak", "answer"), [(0.0, "yes"), (1e-5, "yes"), (0.05, "no")])
def test_a_component_that_never_changes(pendulum, level, leak, answer):
    def step(s, leak=0.0):
        return np.column_stack([pendulum.step(s), s[:, 2] + leak])

    states = np.column_stack([pendulum.states, np.full(100, level)])
    assert find(lambda s: step(s, leak), states, checks.Predicts(), truth=step).answer == answer


def test_a_conserved_column_that_barely_leaks_is_not_failed(pendulum):
    states = np.column_stack([pendulum.states, np.linspace(1, 2, 100)])
    answers = [
        find(lambda s, leak=leak: np.c_[pendulum.step(s), s[:, 2] + leak], states, checks.Conserves(lambda s: s[:, 2]))
        for leak in (0.0, 1e-7, 1e-2)
    ]
    assert [found.answer for found in answers] == ["yes", "unclear", "no"]


def test_the_mass_of_a_field():
    def heat(u):
        return u + 0.2 * (np.roll(u, 1, -1) - 2 * u + np.roll(u, -1, -1))

    fields = 5 + np.random.default_rng(0).normal(size=(40, 1, 64))
    battery = {"mass": checks.Conserves(lambda u: u.sum(-1)), "shift": checks.Symmetric(lambda u: np.roll(u, 7, -1))}
    good = phyip.examine(heat, fields, battery, steps=20)
    bad = phyip.examine(lambda u: heat(u) * np.linspace(0.96, 1, 64), fields, battery, steps=20)
    assert [exam[name].answer for exam in (good, bad) for name in battery] == ["yes", "yes", "no", "no"]


@pytest.mark.parametrize("angle", [1.0, 0.001])
def test_a_broken_symmetry_shows_under_a_small_rotation_too(orbits, angle):
    def squashed(w):
        return orbits.step(w) + (orbits.step(w) - orbits.step(w, mass=0.0)) * [0.5, 0]

    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    for window in (False, True):
        check = checks.Symmetric(lambda x: x @ turn, window=window)
        assert [find(step, orbits.windows(2), check, context=2).answer for step in (orbits.step, squashed)] == [
            "yes",
            "no",
        ]


def test_a_symmetry_that_leaves_the_states_alone_is_not_tested(pendulum):
    found = find(pendulum.step, pendulum.states * [1, 0], checks.Symmetric(lambda s: s * [1, -1], lambda s: s))
    assert found.answer == "unclear"
    assert "Give states that the transformation changes" in found.reason


def test_a_potential_is_a_map_to_another_shape(orbits):
    def potential(atoms, stretch=1.0):
        return np.linalg.norm((atoms[:, 0] - atoms[:, 1]) * [1, stretch], axis=1) ** 2 + 1000

    atoms = np.random.default_rng(0).normal(size=(60, 2, 2))
    battery = {"rotation": checks.Symmetric(orbits.rotate, lambda e: e), "energy": checks.Predicts()}
    good, bad = (phyip.examine(lambda a, k=k: potential(a, k), atoms, battery, truth=potential) for k in (1, 1.5))
    assert [exam[name].answer for exam in (good, bad) for name in battery] == ["yes", "yes", "no", "no"]


def test_the_forbidden_set(pendulum):
    states = np.column_stack([np.linspace(-0.2, 0.2, 60), np.full(60, 1.0)])
    wall, far = checks.Avoids(lambda s: abs(s[:, 0]) > 1.2), checks.Avoids(lambda s: abs(s[:, 0]) > 50)
    assert find(pendulum.step, states, wall).answer == "yes"
    assert find(pendulum.euler, states, wall, truth=pendulum.step, steps=200).answer == "no"
    assert find(pendulum.euler, states, wall, truth=pendulum.euler, steps=200).answer == "yes"
    assert "none headed for it" in find(pendulum.step, states, far).reason
    assert find(pendulum.step, states + 5, wall).answer == "unclear"
    blown_up = find(lambda s: np.where(s[:, 1:] < 0, np.nan, pendulum.step(s)), states, wall)
    assert blown_up.answer == "unclear"
    assert np.isnan(blown_up.errors).all()


def test_a_model_that_jumps_over_the_forbidden_set_gets_no_yes():
    def leaps(x):
        return np.where(abs(x + 0.1) < 0.1, x + 0.3, x + 0.1)

    def halts(x):
        return x + 0.1 * np.clip(-0.2 - x, 0, 1)

    states, wall = np.linspace(-2, -1, 60)[:, None], checks.Avoids(lambda x: abs(x) < 0.1)
    found = find(leaps, states, wall, truth=halts)
    assert found.answer == "unclear"
    assert "passes through it" in found.reason
    assert find(halts, states, wall, truth=halts).answer == "yes"
    assert find(leaps, states, wall, truth=leaps).answer == "yes"


def test_a_residual(pendulum):
    motion = checks.Satisfies(lambda a, b: b[:, 1] - a[:, 1] + 0.05 * np.sin((a[:, 0] + b[:, 0]) / 2))
    assert find(pendulum.step, pendulum.states, motion).answer == "yes"
    assert find(pendulum.laws["spring"], pendulum.states, motion).answer == "no"
    assert find(pendulum.step, pendulum.states, checks.Satisfies(lambda a, b: 0 * b)).answer == "unclear"
    balance = checks.Satisfies(lambda a, b: pendulum.energy(b) - pendulum.energy(a))
    found = find(pendulum.step, pendulum.states, balance)
    assert (found.answer, found.trivial) == ("yes", True)
    assert find(pendulum.swing(drag=1.0), pendulum.states, balance).answer == "no"


def test_a_response(orbits):
    def respond(step, change, **options):
        return find(step, orbits.windows(2), checks.Responds(change), context=2, **options)

    assert respond(orbits.laws["cube"], orbits.outward, truth=orbits.step).answer == "no"
    assert respond(orbits.step, lambda w: w, truth=orbits.step).answer == "unclear"
    assert "`truth`" in respond(orbits.step, orbits.outward).reason


@pytest.mark.parametrize(
    ("p", "answer", "law"),
    [(-2, "yes", "square"), (-3, "yes", "cube"), (-2.2, "no", None), (-2.5, "no", None), (-1, "no", None)],
)
def test_which_law(orbits, p, answer, law):
    found = find(lambda w: orbits.step(w, p), orbits.windows(2), checks.WhichLaw(orbits.laws), context=2)
    assert (found.answer, found.law) == (answer, law)


def test_a_model_between_two_close_laws_is_given_neither(orbits):
    laws = {"square": orbits.step, "steeper": lambda w: orbits.step(w, -2.06)}
    found = find(lambda w: orbits.step(w, -2.02), orbits.windows(2), checks.WhichLaw(laws), context=2)
    assert (found.answer, found.law) == ("no", None)
    assert found.constants["steeper"].value == pytest.approx(1 / 3, abs=0.02)


def test_laws_that_do_not_differ_on_these_states(pendulum):
    twins = checks.WhichLaw({"sine": pendulum.step, "same": pendulum.swing()})
    assert find(pendulum.step, pendulum.states, twins).answer == "unclear"
    rough = pendulum.swing(lambda angle: np.sin(angle) * (1 + 0.01 * np.sin(900 * angle)))
    assert find(rough, 0.02 * pendulum.states, checks.WhichLaw(pendulum.laws)).answer == "unclear"


@pytest.mark.parametrize(
    ("miss", "answer"),
    [
        (lambda s, change: 0.3 * change * np.sin(900 * s), "unclear"),
        (lambda s, change: 2 * change * np.sin(900 * s), "no"),
        (lambda s, change: 0.02 * change * np.sin(900 * s) - [0, 0.025] * s, "no"),
        (lambda s, change: 0.02 * change * np.sin(900 * s) + change * (s[:, 1:] > 0.4), "no"),
    ],
    ids=["rough", "mostly noise", "a drag", "another law on a quarter of the states"],
)
def test_a_rough_model_of_the_law_is_unclear_and_a_model_of_something_else_is_not(pendulum, miss, answer):
    def model(states):
        return pendulum.step(states) + miss(states, pendulum.step(states) - states)

    for check in (checks.WhichLaw(pendulum.laws), checks.Fit(pendulum.family, g=2.0)):
        found = find(model, pendulum.states, check)
        assert found.answer == answer
        assert ("too rough to tell" in found.reason) == (answer == "unclear")


def test_a_fit_finds_the_constants_and_its_interval_covers_them(orbits):
    covered = 0
    for seed in range(30):
        noise = 1 + 0.01 * np.random.default_rng(seed).normal(size=(80, 1))
        found = find(
            lambda w, noise=noise: orbits.step(w, -2.3, 1.5 * noise),
            orbits.windows(2),
            checks.Fit(orbits.step, p=-1.0, mass=1.0),
            context=2,
        )
        assert found.answer == "yes"
        assert found.constants["mass"].value == pytest.approx(1.5, abs=0.02)
        covered += found.constants["p"].low < -2.3 < found.constants["p"].high
    assert covered >= 26


@pytest.mark.parametrize("law", [lambda a, b: a * b, lambda a, b: a])
def test_a_constant_that_the_states_cannot_determine(pendulum, law):
    check = checks.Fit(lambda s, a, b: pendulum.family(s, law(a, b)), a=2.0, b=1.0)
    found = find(pendulum.step, pendulum.states, check)
    assert found.answer == "unclear"
    assert found.constants["b"].high == np.inf


def test_a_fit_of_the_wrong_law_fails_even_if_the_truth_shares_the_fault(pendulum):
    spring = pendulum.laws["spring"]
    found = find(spring, pendulum.states, checks.Fit(pendulum.family, g=1.0), truth=spring)
    assert found.answer == "no"
    assert found.true_constants["g"].value == pytest.approx(found.constants["g"].value)


def test_a_task_gets_the_step_with_its_further_inputs(pendulum):
    def plant(states, push=0.0, gain=1.0):
        return pendulum.step(states) + gain * push * np.array([0, 1])

    def brake(step):
        pushes = np.linspace(-1, 1, 21)
        speeds = [abs(step(pendulum.states, np.full((100, 1), push))[:, 1]) for push in pushes]
        return abs(plant(pendulum.states, pushes[np.argmin(speeds, axis=0), None])[:, 1]) < 0.06

    good = find(plant, pendulum.states, checks.Task(brake), truth=plant)
    bad = find(lambda s, push=0.0: plant(s, push, 0.3), pendulum.states, checks.Task(brake), truth=plant)
    easy = find(plant, pendulum.states, checks.Task(lambda step: np.ones(100, bool)), truth=plant)
    assert (good.answer, bad.answer, easy.answer) == ("yes", "no", "unclear")
    assert good.value.value == good.floor.value == 1 > good.control.high


@pytest.mark.skipif(not phyip.symbolic.available_engines(), reason="No engine for phyip.discover is installed.")
def test_the_simplest_formula_within_the_tolerance():
    states = np.random.default_rng(0).uniform(1, 3, (120, 1))
    check = checks.Formula(lambda s: {"r": s[:, 0]}, lambda a, b: a - b, options={"functions": ["sqrt"]})
    found = find(lambda s: s - 3 / s**2 * (1 + 0.005 * np.sin(40 * s)), states, check)
    assert found.answer == "yes"
    assert eval(found.law, {"r": 10.0}) == pytest.approx(0.03, rel=0.03)


@pytest.mark.parametrize("rows", [1, 2, 5, 28])
def test_few_states_give_no_yes(pendulum, rows):
    battery = {
        "step": checks.Predicts(),
        "energy": checks.Conserves(pendulum.energy),
        "mirror": checks.Symmetric(lambda s: -s),
        "push": checks.Responds(lambda s: 1.1 * s),
        "law": checks.WhichLaw(pendulum.laws),
        "g": checks.Fit(pendulum.family, g=2.0),
    }
    for states in (pendulum.states[:rows], np.tile(pendulum.states[:rows], (40, 1))):
        exam = phyip.examine(pendulum.step, states, battery, truth=pendulum.step)
        assert {exam[name].answer for name in exam} == {"unclear"}
        assert "29 different states" in exam["step"].reason


def test_a_user_can_write_a_check(pendulum):
    @dataclass
    class Reversible(checks.Check):
        flip: tuple

        def errors(self, step, trial):
            back = step(step(trial.states) * self.flip) * self.flip
            return trial.yardstick.errors(back - trial.states)

    class Small(checks.Check):
        tolerance = 5.0

        def errors(self, step, trial):
            return step(trial.states)[:, 0]

    assert find(pendulum.step, pendulum.states, Reversible((1, -1))).answer == "yes"
    assert find(pendulum.swing(drag=1.0), pendulum.states, Reversible((1, -1))).answer == "no"
    assert find(pendulum.step, pendulum.states, Small()).answer == "yes"
    assert find(pendulum.step, pendulum.states, Small(tolerance=0.1)).answer == "no"
    assert find(lambda s: np.where(s > 0, np.nan, pendulum.step(s)), pendulum.states, Small()).answer == "no"


def test_a_quantity_that_cannot_change_is_not_tested(pendulum):
    def drowned(states):
        return pendulum.energy(states) + np.float32(1e9)

    states, damped = pendulum.states.astype(np.float32), pendulum.swing(drag=0.3)
    for quantity in (lambda s: 0 * s[:, 0], drowned):
        assert find(damped, states, checks.Conserves(quantity)).answer == "unclear"


def test_a_constant_output_passes_nothing(pendulum):
    for check in (checks.Symmetric(lambda s: -s), checks.Avoids(lambda s: abs(s[:, 0]) > 2.5)):
        assert "cannot be told from a constant" in find(lambda s: 0 * s, pendulum.states, check).reason


def test_a_stochastic_truth_does_not_fail_beside_itself(pendulum):
    rng = np.random.default_rng(0)

    def kicked(states):
        return pendulum.step(states) + 0.01 * rng.normal(size=states.shape)

    for check in (checks.Conserves(pendulum.energy), checks.Tracks()):
        assert find(kicked, pendulum.states, check, truth=kicked).answer == "unclear"


def test_a_law_is_judged_where_it_is_defined(pendulum):
    laws = pendulum.laws | {"sine": lambda s: np.where(s[:, :1] > 0.5, np.nan, pendulum.step(s))}
    assert find(pendulum.step, pendulum.states, checks.WhichLaw(laws)).law == "sine"


def test_a_fit_escapes_a_local_minimum(pendulum):
    def law(states, k):
        return pendulum.swing(lambda angle: np.sin(k * angle))(states)

    found = find(lambda s: law(s, 3.0), pendulum.states, checks.Fit(law, k=0.5))
    assert found.constants["k"].value == pytest.approx(3)


def test_a_window_of_whole_states_is_measured_as_a_single_state_is(pendulum):
    rough = pendulum.swing(drag=0.02)
    windows = np.stack([pendulum.states, pendulum.step(pendulum.states)], axis=1)
    alone = find(rough, windows[:, -1], checks.Predicts(), truth=pendulum.step)
    check = checks.Predicts()
    in_context = find(lambda w: rough(w[:, -1]), windows, check, truth=lambda w: pendulum.step(w[:, -1]), context=2)
    assert in_context.value == alone.value


def test_a_users_check_can_follow_the_shared_rollout(pendulum):
    class Bounded(checks.Check):
        def run(self, trial):
            excess = dict.fromkeys(trial.subjects, 0.0)
            while frame := (yield):
                excess = {name: np.maximum(excess[name], abs(frame.after[name][:, 1]) - 2) for name in excess}
            return self.judge(trial, excess)

    assert find(pendulum.step, pendulum.states, Bounded(), steps=1000).answer == "yes"
    assert find(pendulum.euler, pendulum.states, Bounded(), steps=1000).answer == "no"


def test_a_misfit_where_a_constant_has_no_effect_leaves_it_determined():
    def law(states, rate):
        return states * [0.9, 0.9 - 0.01 * rate]

    states = np.random.default_rng(0).uniform(1, 2, (100, 2))
    found = find(lambda s: law(s, 1.0) * [1.005, 1], states, checks.Fit(law, rate=0.5))
    assert found.answer == "yes"
    assert found.constants["rate"].value == pytest.approx(1)


def test_a_fit_stays_where_its_law_is_defined():
    def law(x, a):
        if a <= 0:
            raise ValueError("a must be positive")
        return x + a * x**2

    x = np.linspace(0.5, 1, 50)
    inside, outside = (
        phyip.examine(lambda x, a=a: x + a * x**2, x, {"a": checks.Fit(law, a=1.0)})["a"] for a in (0.01, -1)
    )
    assert (inside.answer, outside.answer) == ("yes", "no")
    assert inside.constants["a"].value == pytest.approx(0.01, rel=1e-3)


@pytest.mark.parametrize(("limit", "blown_up"), [(None, 1), (1e9, 1), (1e11, 0)])
def test_the_limit_says_when_a_rollout_has_blown_up(limit, blown_up):
    asked = {"sign": checks.Avoids(lambda x: x < 0)}
    exam = phyip.examine(lambda x: 10 * x, np.linspace(1, 2, 30), asked, steps=10, limit=limit)
    assert exam.rollout.blown_up.value == blown_up


def test_an_examination_keeps_no_copy_of_the_states():
    seen = []

    class Watching(checks.Check):
        def errors(self, step, trial):
            seen.append(weakref.ref(trial.states))
            return np.zeros(len(trial.states))

    gc.disable()
    try:
        phyip.examine(lambda x: 2 * x, np.linspace(1, 2, 30), {"watch": Watching()}, truth=lambda x: 2 * x)
        assert seen[0]() is None
    finally:
        gc.enable()


def test_another_librarys_arrays_reach_every_function_as_they_are():
    class Foreign:
        """As JAX's arrays are: immutable, single precision, and with a namespace of the array standard."""

        def __init__(self, values):
            self.values = np.array(values, np.float32)
            self.values.flags.writeable = False
            self.dtype = self.values.dtype

        def __array__(self, dtype=None, copy=None):
            return self.values

        def __getitem__(self, index):
            return Foreign(self.values[index])

        def __array_namespace__(self):
            return SimpleNamespace(asarray=Foreign)

    def decay(x, k=0.9):
        return Foreign(k * x.values)

    found = phyip.examine(decay, Foreign(np.linspace(1, 2, 40)), {"k": checks.Fit(decay, k=0.5)})["k"]
    assert found.answer == "yes"
    assert found.constants["k"].value == pytest.approx(0.9, rel=1e-4)
