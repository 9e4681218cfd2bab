"""The experiments that chapters 8 to 10 define on the page."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from phyip.plant import PLANT_GATE, EvaluationSet, Planner, Plant, Recipe, tables, torch_features, train
from phyip.plant.dynamics import meets_horizon
from phyip.plant.protocol import collides
from phyip.plant.tasks import STEPS, near_misses
from phyip.runs import Results, plots

SHORT = Recipe(pretrain_steps=10, posttrain_steps=10)


@pytest.fixture
def ten(chapter_functions):
    sizes = {"seeds": [0, 1], "fewer_seeds": [0], "episodes": 1, "few": 1, "starts": 4, "samples": 200}
    usual = {"plant": Plant(), "recipe": SHORT, "planner": Planner(), **sizes}
    return lambda **changes: chapter_functions("10", **usual | changes)


def table(rows):
    return Results(list(rows))


def test_only_the_new_velocity_keeps_the_energy(chapter_functions):
    chapter = chapter_functions("08", plant=Plant())
    assert chapter.coast("new")["drift"] < 0.1 < 1 < chapter.coast("old")["drift"]
    z, v = chapter.step(1.5, 0.7j, thrust=1j, drag=0.16)
    np.testing.assert_allclose([z.real, z.imag, v.real, v.imag], Plant().advance([1.5, 0, 0, 0.7], [0, 1]))


def test_the_force_implied_by_the_true_plant_is_its_force(chapter_functions):
    plant, radii = Plant(), np.array([0.1, 1, 2])
    found = chapter_functions("09", plant=plant, recipe=SHORT).implied_force(plant.advance, radii)
    np.testing.assert_allclose(found, plant.force(radii), atol=1e-12)


def test_the_drawn_paths_collide_where_the_protocol_says(chapter_functions, training, rng):
    states = near_misses(rng, 200, speeds=(0.5, 3))
    paths = chapter_functions("09", plant=Plant(), recipe=SHORT).imagine(training.pretrained, states)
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
    full = results.one("mse", model="Post-trained", seed=0)
    errors = {name: next(chapter.train_and_score(recipe))["mse"] for name, recipe in chapter.ABLATIONS.items()}
    unchanged = {name for name, mse in errors.items() if np.array_equal(mse, full)}
    assert {"No axiom term"} <= unchanged <= {"No axiom term", "No hinge term"}


@pytest.mark.parametrize(("share", "error", "failures"), [(1, 0, 0), (0.9, 10, 0), (0.7, 30, 1), (-1, 200, 2)])
def test_the_gate_measures_how_much_of_the_true_change_is_missed(ten, monkeypatch, share, error, failures):
    def step(states, thrusts):
        return states + share * (Plant().advance(states, thrusts) - states)

    trained = SimpleNamespace(stages={"Pretrained": step, "Post-trained": step})
    monkeypatch.setattr("phyip.plant.train_many", lambda *_: [trained] * 2)
    rows = Results(list(ten().gate({"Pretrained": ["held out"], "Post-trained": ["held out"]})))
    assert [PLANT_GATE.conditions[0].measure(row).value for row in rows] == pytest.approx([error] * 4)
    assert len(PLANT_GATE.failures(PLANT_GATE.worst(rows))) == failures
    shown = plots.gate_table(PLANT_GATE, rows, {"model": "Model"}, ["Error", "Ratio"])
    assert set(shown["Pass"]) == {"0 of 2" if failures else "2 of 2"}


def test_the_gates_cases_are_the_scored_ones_step_by_step(training):
    test = EvaluationSet(Plant(), 0, episodes=2, starts=3)
    cases = test.cases(training.posttrained, Planner())
    assert list(cases) == ["held out", "open loop", *STEPS]
    for states, thrusts in cases.values():
        np.testing.assert_allclose(Plant().advance(states, thrusts)[:, :-1], states[:, 1:], atol=1e-12)
    np.testing.assert_array_equal(cases["held out"][0].reshape(-1, 4), test.transitions.states)
    np.testing.assert_array_equal(cases["open loop"][0][:, 0], test.near_misses)
    np.testing.assert_array_equal(
        cases["reach"][0], test.flights(training.posttrained, Planner())["reach"].paths[:, :-1]
    )


def test_a_weaker_thrust_reaches_the_plant_that_is_flown(ten):
    chapter = ten(sizes={"episodes": 4, "starts": 1})
    strong, weak = (table(chapter.reach(limit, ["True plant"], [0])) for limit in (2.0, 0.6))
    assert weak.mean("best_distance").value > strong.mean("best_distance").value


def test_controllers_with_no_model_fly_the_same_tasks(ten):
    chapter = ten(episodes=5)
    flown = {name: table(chapter.fly_without_model(each)) for name, each in chapter.CONTROLLERS.items()}
    assert np.shape(flown["PD"].values("success")) == (2, 5 * len(STEPS))
    assert flown["No thrust"].mean("home_success").value < flown["PD"].mean("home_success").value == 1


def test_every_variation_names_real_constants(ten):
    known = {name for settings in (Plant(), Recipe(), Planner()) for name in vars(settings)}
    assert all(set(factors) <= known for factors in ten().VARIATIONS.values())


def test_a_variation_reaches_the_plant_the_recipe_or_the_planner(ten):
    chapter = ten(plant=Plant(stiffness=1), episodes=2)
    factors = {"same": {}, "plant": {"stiffness": 0.5}, "recipe": {"replay": 3}, "planner": {"lookahead": 0.5}}
    found = {name: table(chapter.vary(each)) for name, each in factors.items()}

    def changed(model, score):
        samples = {name: rows.one(score, model=model) for name, rows in found.items()}
        return [name for name in found if not np.array_equal(samples[name], samples["same"])]

    assert changed("Pretrained", "mse") == ["plant"]
    assert changed("Post-trained", "mse") == ["plant", "recipe"]
    assert "planner" in changed("Pretrained", "best_distance")


def test_the_true_plant_collides_only_when_fast_and_is_never_wrong(ten):
    rollouts = table(ten(seeds=[0], starts=100).roll_out([0.1, 5]))
    assert [hits.any() for hits in rollouts.values("collides", model="True plant")] == [False, True]
    assert not np.any(rollouts.values("wrong", model="True plant"))
    assert rollouts.one("missed", model="Untrained", speed=5).any()


def test_the_probed_quantities_in_closed_form(ten):
    found = {name: quantity(np.array([[0, 0.5, 1, 0]])) for name, quantity in ten().QUANTITIES.items()}
    assert found["Energy"] == pytest.approx(0.5 + 0.5 + 0.025)
    np.testing.assert_allclose(found["Barrier force"], [[0, 0.15]])


def test_the_raw_input_control_sees_the_reciprocity_features_only_when_the_model_does(ten):
    chapter = ten()
    shown, hidden = (table(chapter.audit_models(chapter.barrier_strength, features)) for features in (True, False))
    assert min(shown.values("raw_input")) > 0.9
    assert max(hidden.values("raw_input")) < 0.1


def test_the_barrier_is_what_parts_the_whole_law_from_its_rival(ten):
    chapter, state, thrust = ten(), np.array([[0, 0.5, 1, 0]]), np.array([[0.25, 0]])
    inputs, calls = torch_features(state, thrust), chapter.calls(reference=None)
    whole, options = calls["Whole law"]
    np.testing.assert_allclose(whole(inputs), [[0.25 - 0.16, 2 + 0.15]])
    np.testing.assert_allclose(options["rivals"]["no barrier"](inputs), [[0.25 - 0.16, 2]])
    np.testing.assert_allclose(calls["Default"][0](inputs), chapter.barrier_force(state), atol=1e-12)
    np.testing.assert_allclose(options["implied"](inputs, Plant().advance(state, thrust) - state), whole(inputs))


def test_the_barrier_is_credited_only_to_a_model_that_met_it(ten):
    chapter = ten(recipe=Recipe(), samples=1000)
    ladders = Results(
        [
            row | {"world": name}
            for name, world in chapter.WORLDS.items()
            for row in chapter.climb(chapter.RECIPES["Thorough"], world)
        ]
    )
    found = tables.ladder_answers(ladders).set_index(["Trained with", "Call"])
    assert found.loc[("Barrier", "Whole law"), ["Law", "Verdict"]].tolist() == ["1 target", "1 learned"]
    unmet = found.loc["No barrier"]
    assert set(unmet["Beyond controls"]) == {"1 yes"}
    assert "1 learned" not in set(unmet["Verdict"])
    assert unmet.loc["Whole law", ["Law", "Obeyed"]].tolist() == ["1 no barrier", "1 no"]
