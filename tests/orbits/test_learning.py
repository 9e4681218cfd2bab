"""The gate, the long step, and the parts of chapter 13."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import sympy
import torch

from phyip import Estimate, InputError, keys, orbits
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


def test_a_power_within_orbits_ignores_each_orbits_own_factor():
    r = np.random.default_rng(0).uniform(1, 1.5, (30, 6)) * np.linspace(1, 3, 30)[:, None]
    force = (r**-2.0 * r.mean(1, keepdims=True))[..., None]
    assert orbits.powers(force, p=r, within=True)["p"].value == pytest.approx(-2)
    assert orbits.powers(force, p=r)["p"].value > -1.3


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
    return chapter_functions("13", run=SimpleNamespace(settings=SHORT), shipped=SHORT, step=0.1)


@pytest.mark.parametrize(("lawful", "expected"), [(True, 0), (False, 1)])
def test_the_slope_is_0_for_a_law_and_1_for_a_curve_fitter(page, lawful, expected):
    class Forecaster(torch.nn.Linear):
        def forecast(self, x):
            newton = torch.tensor(orbits.pull(x, -2)) * orbits.G * orbits.ONE_STAR_STEP**2
            bends = [x.roll(k, 1) - 2 * x.roll(k + 1, 1) + x.roll(k + 2, 1) for k in range(3)]
            return 2 * x - x.roll(1, 1) + (newton if lawful else 3 * bends[0] - 3 * bends[1] + bends[2])

    rows = Results([row | {"backbone": 0} for row in page.exponents_shown(page.as_step(Forecaster(1, 1)), 6)])
    assert claims.slope(rows).value == pytest.approx(expected, abs=0.1)
    assert [claims.abroad(rows, law).value < 5 for law in ("newton", "truth")] == [lawful, not lawful]


def test_the_pages_true_simulator_follows_keplers_ellipses_for_a_whole_rollout(page):
    exact = orbits.ONE_STAR.sample(100, seed=0, length=62, step=orbits.ONE_STAR_STEP).position
    path = exact[:, :2]
    for _ in range(60):
        path = np.concatenate([path, page.power_law(path)[:, None]], axis=1)
    misses = np.linalg.norm(path - exact, axis=-1).max(1)
    assert np.median(misses) < 0.005  # AU. A rollout is valid to about 0.1


@pytest.mark.parametrize("context", [2, 6])
def test_the_examination_confirms_a_kept_exponent_and_never_that_of_extrapolation(page, context):
    true = page.examined(page.power_law, context)
    assert (true["fits"], true["responds"], true["valid"].value) == ("yes", "yes", 60)
    steeper = page.examined(lambda windows: page.power_law(windows, p=-2.5), context)
    assert (steeper["fits"], steeper["exponent"]) == ("yes", pytest.approx(-2.5, abs=1e-3))
    assert steeper["valid"].value < 10
    lawless = page.examined(page.extrapolation, context)
    assert lawless["fits"] != "yes"
    assert lawless["gain"].value == pytest.approx(0, abs=0.01)
    assert lawless["valid"].value < 6


def test_a_newtonian_who_weighs_the_star_stays_valid_and_cannot_be_confirmed(page):
    found = page.examined(page.weighing, 6)
    assert (found["fits"], found["valid"].value) == ("unclear", 60)
    assert found["exponent"] == pytest.approx(-2, abs=0.01)


@pytest.mark.parametrize(("answers", "expected"), [("no yes yes", "yes"), ("no yes unclear", "unclear"), ("no", "no")])
def test_a_cells_exponent_takes_the_answer_of_most_seeds(answers, expected):
    assert claims.fit_answer(Results([{"fits": answer} for answer in answers.split()])) == expected


def test_the_ladder_names_the_law_of_the_world_that_trained_the_model(page):
    train, test = (page.sample_for(2, purpose) for purpose in ("train", "test"))
    for world, law in ((-2, "target"), (-2.5, "power -2.5")):
        report = page.climb(orbits.step_network(SHORT, world, 0), train, {"test": test}, "blocks.*")
        assert report.law["test"] == law
        assert report.answers()["obeyed"] == ("yes" if world == -2 else "no")


def test_the_ood_orbits_lie_outside_the_range_of_training():
    for outside in orbits.ONE_STAR_OOD:
        spans = [(getattr(outside, name), getattr(orbits.ONE_STAR, name)) for name in ("size", "eccentricity")]
        assert any(new[1] < old[0] or new[0] > old[1] for new, old in spans)
        assert replace(outside, size=(1.0, 2.0), eccentricity=(0.0, 0.4)) == orbits.ONE_STAR


def test_the_exponent_of_the_best_single_power(page):
    formulas = sympy.sympify(["0.4", "0.7 / r", "1.1 * r**-1.97", "1/r**2 + sin(r)", "r**r"])
    front = pd.DataFrame({"expression": formulas, "error": [5, 4, 3, 2, 1]})
    assert page.best_power(SimpleNamespace(front=front)) == pytest.approx(-1.97)
    assert np.isnan(page.best_power(SimpleNamespace(front=front[3:])))


@pytest.mark.parametrize(("obeying", "error", "expected"), [(2, 9, 0), (2, 11, 1), (1, 0, 2)])
def test_phases(obeying, error, expected):
    rows = [{"backbone": b, "question": "obeyed", "answer": "yes" if b < obeying else "unclear"} for b in range(3)]
    for shown in orbits.EXPONENTS:
        found = Estimate.from_samples([0 if shown == -2 else error] * 3)
        rows += [{"backbone": b, "shown": shown, "newton": found} for b in range(3)]
    assert claims.phase(Results(rows)) == claims.PHASES[expected]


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
        return orbits.median_error(page.refitted(model, train, test)[:, 1:], orbits.pull(test.position[:, 1:2], -2))

    torch.nn.init.zeros_(model.output_head.weight)
    assert error().value < 2
    torch.nn.init.zeros_(model.blocks[2][0].weight)
    assert error().value > 90
