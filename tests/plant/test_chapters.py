"""The experiments that chapters 8 to 10 define on the page."""

from dataclasses import replace

import numpy as np
import pytest

from phyip.plant import PLANT_GATE, EvaluationSet, Planner, Plant, Recipe, claims, train
from phyip.plant.dynamics import meets_horizon
from phyip.plant.protocol import collides
from phyip.plant.tasks import STEPS, near_misses
from phyip.runs import Results

SHORT = Recipe(pretrain_steps=10, posttrain_steps=10)


@pytest.fixture
def ten(chapter_functions):
    sizes = {"seeds": [0, 1], "fewer_seeds": [0], "episodes": 1, "starts": 4}
    usual = {"plant": Plant(), "recipe": SHORT, "planner": Planner(), **sizes}
    return lambda **changes: chapter_functions("10", **usual | changes)


def table(rows):
    return Results(list(rows))


def test_the_step_on_the_page_is_the_plants_and_only_a_barrier_stops_the_shove(chapter_functions):
    chapter = chapter_functions("08", plant=Plant())
    z, v = chapter.step(1.5, 0.7j, thrust=1j)
    np.testing.assert_allclose([z.real, z.imag, v.real, v.imag], Plant().advance([1.5, 0, 0, 0.7], [0, 1]))
    assert [chapter.shove(barrier)["collided"] for barrier in (0, 0.3)] == [True, False]


def test_the_force_implied_by_the_true_plant_is_its_force(chapter_functions):
    plant, radii = Plant(), np.array([0.1, 1, 2])
    found = chapter_functions("09", plant=plant, recipe=SHORT).implied_force(plant.advance, radii)
    np.testing.assert_allclose(found, plant.force(radii), atol=1e-12)


def test_the_drawn_paths_collide_where_the_protocol_says(chapter_functions, training, rng):
    states = near_misses(rng, 200, speeds=(0.5, 3))
    paths = chapter_functions("09", plant=Plant(), recipe=SHORT).roll_out(training.pretrained, states)
    hits = collides(training.pretrained, Plant(), states)
    assert 0 < hits.sum() < 200
    np.testing.assert_array_equal(hits, meets_horizon(paths[:, :-1], paths[:, 1:]).any(axis=1))


def test_one_run_scores_the_stage_that_its_row_names(chapter_functions):
    recipe = replace(SHORT, pretrain_steps=20, posttrain_steps=20)
    chapter = chapter_functions("09", plant=Plant(), recipe=recipe, episodes=1, starts=2)
    errors = {row["model"]: row["mse"].value for row in chapter.train_and_evaluate(3)}
    _, before, after = train(recipe=recipe, seed=3).curve[:, 1]
    assert errors == pytest.approx({"Pretrained": before, "Post-trained": after}, rel=1e-3)


def test_models_are_paired_and_each_ablation_changes_only_its_own_part(ten):
    chapter = ten()
    results = table(chapter.train_and_score(SHORT, chapter.MODELS))
    assert {np.shape(results.values("reach_success", model=name)) for name in chapter.MODELS} == {(2, 1)}
    assert not np.any(results.values("mse", model="True plant"))
    assert [row["model"] for row in results if "held out" in row] == ["Post-trained"] * 2
    full = results.one("mse", model="Post-trained", seed=0)
    one = {"Post-trained": []}
    errors = {name: next(chapter.train_and_score(recipe, one, [0]))["mse"] for name, recipe in chapter.REMOVALS.items()}
    unchanged = {name for name, mse in errors.items() if np.array_equal(mse, full)}
    assert unchanged == {"No law term"}


@pytest.mark.parametrize(("share", "error", "failures"), [(1, 0, 0), (0.9, 10, 0), (0.7, 30, 1), (-1, 200, 2)])
def test_the_gate_measures_how_much_of_the_true_change_is_missed(share, error, failures):
    def step(states, thrusts):
        return states + share * (Plant().advance(states, thrusts) - states)

    test = EvaluationSet(Plant(), 0, episodes=1, starts=4)
    rows = claims.competence(step, test, {}, ["held out", "open loop"], seed=0)
    assert [row["error"].value for row in rows.values()] == pytest.approx([error] * 2)
    assert len(PLANT_GATE.failures(PLANT_GATE.worst([rows["held out"]]))) == failures


def test_the_gates_cases_are_the_scored_ones_step_by_step(training):
    test = EvaluationSet(Plant(), 0, episodes=2, starts=3)
    flights = test.flights(training.posttrained, Planner())
    cases = test.cases(flights)
    assert list(cases) == ["held out", "open loop", *STEPS]
    for states, thrusts in cases.values():
        np.testing.assert_allclose(Plant().advance(states, thrusts)[:, :-1], states[:, 1:], atol=1e-12)
    np.testing.assert_array_equal(cases["held out"][0].reshape(-1, 4), test.transitions.states)
    np.testing.assert_array_equal(cases["open loop"][0][:, 0], test.near_misses)
    np.testing.assert_array_equal(cases["reach"][0], flights["reach"].paths[:, :-1])


def test_a_weaker_thrust_reaches_the_plant_that_is_flown(ten):
    strong, weak = (table(ten().reach(limit, {"True plant": []}, [0], 4)) for limit in (2.0, 0.6))
    assert weak.mean("best_distance").value > strong.mean("best_distance").value


def test_controllers_with_no_model_fly_the_same_tasks(ten):
    chapter = ten(episodes=5)
    flown = {name: table(chapter.fly_without_model(each)) for name, each in chapter.RULES.items()}
    assert np.shape(flown["Spring and damper"].values("success")) == (2, 5 * len(STEPS))
    assert flown["No thrust"].mean("home_success").value < flown["Spring and damper"].mean("home_success").value == 1


def test_every_variation_names_real_constants(ten):
    known = {name for settings in (Plant(), Recipe()) for name in vars(settings)}
    assert all(set(factors) <= known for factors in ten().VARIATIONS)


def test_a_variation_reaches_the_plant_or_the_recipe(ten):
    chapter = ten()
    factors = {"same": {}, "plant": {"stiffness": 0.5}, "recipe": {"replay": 3}}
    found = {name: table(chapter.vary(each)) for name, each in factors.items()}

    def changed(model, score):
        samples = {name: rows.one(score, model=model) for name, rows in found.items()}
        return [name for name in found if not np.array_equal(samples[name], samples["same"])]

    assert changed("Pretrained", "mse") == ["plant"]
    assert changed("Post-trained", "mse") == ["plant", "recipe"]


def test_the_true_plant_collides_only_when_fast(ten):
    rollouts = table(ten(starts=100).roll_out([0.1, 5], [0]))
    assert [hits.any() for hits in rollouts.values("collides", model="True plant")] == [False, True]
