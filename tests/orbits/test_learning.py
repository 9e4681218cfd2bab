"""The gate, the long step, and the parts of chapter 13."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from phyip import InputError, keys, orbits
from phyip.orbits import backbones, claims, gates
from phyip.orbits.gates import ORBIT_GATE
from phyip.orbits.stream import StreamArchitecture
from phyip.runs import Results, Settings

SHORT = Settings(device="cpu")
LONG = orbits.with_long_step(SHORT)


@pytest.mark.parametrize(
    ("kind", "bins", "failed"), [("true", 384, []), ("true", 32, [0]), ("straight", 384, [1, 2]), ("copy", 384, None)]
)
def test_the_gate_passes_the_true_forecast_and_no_lawless_one(kind, bins, failed):
    sample = orbits.Population((1, 1), size=(1.5, 1.5), eccentricity=(0, 1e-6)).sample(20, seed=0, step=0.1)
    x = sample.position
    now, before, earlier = (np.roll(x, lag, 1)[:, :-1] for lag in range(3))
    answers = {"true": x[:, 1:], "straight": 2 * now - before, "copy": 3 * now - 3 * before + earlier + 1e-9}[kind]
    measured = gates.check_gate(lambda _: answers, sample, 0.1, 8 / bins)
    footprint, error, ratio = (each.value for each in measured.values())
    turn = 2 * np.pi * 0.1 / 1.5**1.5
    assert footprint == pytest.approx(1.5 * turn**2 * bins / 8, rel=1e-4)
    if kind == "copy":  # it is the control itself, so its ratio may fall on either side of 1
        assert (ratio, error) == pytest.approx((1, 100 * turn), rel=0.02)
        return
    assert error == pytest.approx(100 if kind == "straight" else 100 * turn**2 / 12, rel=0.01)
    assert ORBIT_GATE.failures(measured) == [ORBIT_GATE.conditions[index] for index in failed]


def test_every_shipped_long_step_backbone_passes_and_the_coarse_ones_fail():
    assert not any(ORBIT_GATE.failures(orbits.gate_of(seed, LONG)) for seed in backbones.seeds(LONG, "tokens"))
    assert len(ORBIT_GATE.failures(orbits.gate_of(0, SHORT))) == 3


@pytest.mark.parametrize(("share", "failed"), [(0.5, False), (1.2, True)])
def test_the_weaker_gate_compares_with_constant_velocity_on_the_same_noisy_inputs(share, failed):
    sample = orbits.one_star_orbits(orbits.ONE_STAR, 6, 300, "test", 0)
    true = sample.position[:, -1]
    measured = orbits.check_forecast(lambda x: true + share * (2 * x[:, -1] - x[:, -2] - true), sample, 0.1, 0)
    assert [each.value for each in measured.values()] == pytest.approx([share])
    assert bool(orbits.FORECAST_GATE.failures(measured)) == failed


def test_no_stored_measurement_depends_on_the_wording_of_a_claim():
    reached = keys._reach(keys.Key(orbits.gate_of, orbits.check_forecast, orbits.forecast, orbits.median_error).library)
    assert "gates.py" in {file.name for file in reached}
    assert "claims" not in {file.parent.name for file in reached}


def test_the_long_step_changes_models_and_data_together_and_only_when_asked():
    assert [orbits.time_step(each) for each in (SHORT, LONG)] == [0.04, 0.1]
    short, long = (orbits.Data.draw(each).narrow for each in (SHORT, LONG))
    for sample, step in ((short, 0.04), (long, 0.1)):  # at another step, the star would seem to have another mass
        np.testing.assert_allclose(orbits.star_mass(sample.position, step), 1, rtol=0.01)
    assert not np.isin(long.size, short.size).any()
    assert [backbones.recipe(each, "tokens").step for each in (SHORT, LONG)] == [0.04, 0.1]
    paper = Settings("paper", device="cpu")
    assert orbits.with_long_step(paper) is paper
    assert StreamArchitecture().bin_width == pytest.approx(100 / 7000 / 5.285, rel=1e-3)


@pytest.mark.parametrize("name", ["Venus", "Neptune"])
def test_a_planet_is_the_same_scaled_orbit_at_either_step(name):
    (_, short), (tuning, long) = (orbits.split_windows(name, 0, step) for step in (0.04, 0.1))
    assert (len(tuning), len(long)) == (1, 4)
    assert (long.mass[0], long.size[0]) == pytest.approx((short.mass[0], short.size[0]))
    assert orbits.star_mass(long.position, 0.1) == pytest.approx(long.mass, rel=0.03)


def test_the_median_and_its_replicates_match_numpy():
    values = np.random.default_rng(0).normal(size=(15, 7))
    counts = gates.resampling(15, 0)[:4].astype(int)
    assert gates.median(values).samples[:4] == pytest.approx([np.median(values.repeat(c, 0)) for c in counts])


def test_the_ellipse_is_constant_and_points_at_the_periapsis():
    sample = orbits.ONE_STAR.follow(orbits.Elements([orbits.G], 1.5, 0.6, np.pi / 2, 1.0))
    np.testing.assert_allclose(orbits.ellipse(sample)[0], [[1.5, 1.2, 0, 0.6]] * 24, atol=1e-9)


def test_the_perceptron_sees_two_positions_and_no_more():
    model, x = orbits.step_network(SHORT, -2, 0), torch.randn(5, 6, 2)
    torch.testing.assert_close(model.forecast(x)[:, 3], model.forecast(x[:, 2:4])[:, 1])


def test_noise_reaches_the_inputs_and_not_the_targets():
    model, x = orbits.small_transformer(SHORT, 2, 0, 0.0, 0), torch.ones(20_000, 3, 2)
    model.forecast = lambda position: position
    assert model.loss(x, 0.06).item() == pytest.approx((0.06 / 0.3) ** 2, rel=0.03)
    with pytest.raises(InputError, match="context"):
        orbits.small_transformer(SHORT, 1, 0, 0.0, 0)


@pytest.fixture(scope="module")
def page(chapter_functions):
    return chapter_functions("13", run=SimpleNamespace(settings=SHORT), shipped=SHORT)


def test_only_a_forecaster_that_needs_the_past_is_upset_by_the_kick(page):
    def averaging(x):
        """Exact on any circle, since it turns the last move by the mean angle of all."""
        moves = np.diff(x @ [1, 1j])
        move = moves[:, -1] * np.exp(1j * np.angle(moves[:, 1:] / moves[:, :-1]).mean(1))
        return x[:, -1] + np.column_stack([move.real, move.imag])

    circles = orbits.ONE_STAR.follow(orbits.Elements([orbits.G] * 3, 1.5, 0.0), length=24, step=orbits.ONE_STAR_STEP)
    calm, upset = (orbits.kicked(circles, (kick, 0), 2)[:, 2:] for kick in (0, 0.1))
    assert page.force_error(averaging, calm).value < 1 < 10 < page.force_error(averaging, upset).value
    for x in page.histories().values():
        assert max(page.force_error(step, x).value for step in (page.power_law, page.newtonian)) < 1


def test_the_kick_is_in_sight_only_just_after_it(page):
    bends = {moment: np.diff(x, 2, axis=1) for moment, x in page.histories().items()}
    for moment, x in page.histories().items():
        lawful = orbits.gravity(x[:, 1:-1], orbits.G * orbits.ONE_STAR_STEP**2)
        odd = np.median(np.linalg.norm(bends[moment] - lawful, axis=-1) / np.linalg.norm(lawful, axis=-1), 0) > 0.1
        assert np.flatnonzero(odd).tolist() == ([20] if moment == "kicked" else [])


def test_the_pages_true_simulator_follows_keplers_ellipses_for_a_whole_rollout(page):
    exact = orbits.ONE_STAR.sample(100, seed=0, length=62, step=orbits.ONE_STAR_STEP).position
    path = exact[:, :2]
    for _ in range(60):
        path = np.concatenate([path, page.power_law(path)[:, None]], axis=1)
    misses = np.linalg.norm(path - exact, axis=-1).max(1)
    assert np.median(misses) < 0.005  # AU. A rollout is valid to about 0.1


def test_the_examination_confirms_a_kept_exponent_and_never_that_of_extrapolation(page):
    true = page.examined(page.power_law, 4, steps=20)
    assert (true["confirmed"], true["before"].value, true["kicked"].value) == ("yes", 20, 20)
    steeper = page.examined(lambda windows: page.power_law(windows, p=-2.5), 2, steps=20)
    assert (steeper["confirmed"], steeper["exponent"]) == ("yes", pytest.approx(-2.5, abs=1e-3))
    assert steeper["before"].value < 10
    lawless = page.examined(page.extrapolation, 4, steps=20)
    assert lawless["confirmed"] != "yes"
    assert lawless["before"].value < 6


def test_a_newtonian_who_weighs_the_star_stays_on_course_and_cannot_be_confirmed(page):
    found = page.examined(page.newtonian, 24, steps=20)
    assert (found["confirmed"], found["before"].value, found["kicked"].value) == ("unclear", 20, 20)
    assert found["exponent"] == pytest.approx(-2, abs=0.01)


def test_the_audit_names_the_law_that_the_network_was_trained_on(page):
    assert page.audit_mlp(-2, 0, SHORT) == {"passed": True, "law": "target"}
    assert page.audit_mlp(-2.5, 0, SHORT) == {"passed": False, "law": "power -2.5"}


@pytest.mark.parametrize(("short", "long", "said"), [(3, 50, "it when"), (3, 4, "whether"), (30, 50, "cannot tell")])
def test_the_answer_follows_the_errors_after_the_kick(short, long, said):
    errors = {(24, "before"): 2, (2, "kicked"): short, (24, "kicked"): long}
    rows = [
        {"name": "Transformer", "context": context, "moment": moment, "error": error, "backbone": backbone}
        for (context, moment), error in errors.items()
        for backbone in range(3)
    ]
    answer = claims.when_learned(Results(rows))
    assert said in answer
    assert f"by {long}%, and by {short}% if it is trained to see only two" in answer


@pytest.mark.parametrize(
    ("force", "ellipse", "verdict"), [(0.9, 0.9, "reproduced"), (0.9, 0.4, "partly"), (0.999, 0.9, "not reproduced")]
)
def test_l1_compares_the_shortest_context_with_the_longest(force, ellipse, verdict):
    scores = {("force", 2): 0.995, ("force", 24): force, ("ellipse", 2): 0.5, ("ellipse", 24): ellipse}
    rows = [{"target": t, "context": c, "r2": r2, "backbone": b} for (t, c), r2 in scores.items() for b in range(3)]
    assert claims.L1.verdict(claims.L1.measure(Results(rows))) == verdict


@pytest.mark.parametrize(
    ("tuned", "oracle", "verdict"), [(0.7, 0.98, "reproduced"), (0.7, 0.6, "partly"), (0.9, 0.98, "not reproduced")]
)
def test_l2_needs_the_fine_tune_to_fall_short_of_the_oracle(tuned, oracle, verdict):
    scores = {"full": tuned, "oracle": oracle, "probe": 0.1, "scratch": 0.2}
    rows = [{"method": m, "alignment": value, "backbone": b} for m, value in scores.items() for b in range(3)]
    assert claims.L2.verdict(claims.L2.measure(Results(rows))) == verdict


def test_a_refitted_head_finds_a_law_that_the_old_head_has_lost_and_none_in_a_blank_layer(page):
    model = orbits.step_network(SHORT, -2, 0)
    train, test = (page.sample_for(2, purpose) for purpose in ("train", "test"))

    def error():
        return page.force_error(page.refitted(model, train), test.position[:, :2])

    torch.nn.init.zeros_(model.output_head.weight)
    assert error().value < 2
    torch.nn.init.zeros_(model.blocks[2][0].weight)
    assert error().value > 90
