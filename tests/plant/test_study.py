import numpy as np
import pytest
from scipy import stats

from phyip.plant import Plant, Recipe, probes, study, train
from phyip.plant.control import Planner
from phyip.plant.evidence import change, direction, level, ratio
from phyip.plant.tasks import STEPS

SHORT = Recipe(pretrain_steps=10, posttrain_steps=10)


def test_intervals_over_seeds_match_scipy(rng):
    before = rng.uniform(1, 2, (12, 30))
    after = before * rng.uniform(0.4, 0.6, (12, 1))
    ours, theirs = change(before, after), stats.ttest_rel(after.mean(1), before.mean(1)).confidence_interval()
    assert (ours.low, ours.high) == pytest.approx(tuple(theirs))
    assert ratio(before, before / 2).value == pytest.approx(0.5)
    assert [direction(change(*pair)) for pair in [(before, after), (after, before)]] == ["lower", "higher"]


def test_seeds_that_agree_still_leave_doubt():
    wins = np.ones((20, 25), dtype=bool)
    assert level(wins).low == pytest.approx(0.025 ** (1 / 500))
    assert change(wins, wins).high == pytest.approx(1 - 0.025 ** (1 / 500))
    assert direction(change(wins, wins)) == "unclear"


def test_the_paired_interval_covers_when_seeds_differ(rng):
    covered = 0
    for _ in range(300):
        luck = rng.random((20, 25))
        found = change(luck < 0.7, luck < 0.75 + rng.uniform(-0.2, 0.2, (20, 1)))
        covered += found.low <= 0.05 <= found.high
    assert 0.92 <= covered / 300 < 1


def test_arms_are_paired_and_each_ablation_changes_only_its_own_part():
    arms = study.arms(Plant(), SHORT, [0, 1], episodes=1, starts=3)
    assert {arm["reach_success"].shape for arm in arms.values()} == {(2, 1)}
    unchanged = {name for name, arm in arms.items() if np.array_equal(arm.get("mse"), arms["Post-trained"]["mse"])}
    assert {"Post-trained", "No axiom term"} <= unchanged <= {"Post-trained", "No axiom term", "No hinge term"}
    assert not arms["True plant"]["mse"].any()


def test_every_variation_names_real_constants():
    known = {name for settings in (Plant(), Recipe(), Planner()) for name in vars(settings)}
    assert all(set(factors) <= known for factors in study.VARIATIONS.values())


def test_a_variation_reaches_the_plant_the_recipe_or_the_planner(monkeypatch):
    factors = {"same": {}, "plant": {"stiffness": 0.5}, "recipe": {"replay": 3}, "planner": {"lookahead": 0.5}}
    monkeypatch.setattr(study, "VARIATIONS", factors)
    found = study.variations(Plant(stiffness=1), SHORT, [0], episodes=dict.fromkeys(STEPS, 2), starts=3)

    def changed(stage, score):
        return [name for name in found if not np.array_equal(found[name][stage][score], found["same"][stage][score])]

    assert changed("Pretrained", "mse") == ["plant"]
    assert changed("Post-trained", "mse") == ["plant", "recipe"]
    assert "planner" in changed("Pretrained", "best_distance")


def test_the_true_plant_collides_only_when_fast():
    hits = study.collisions_by_speed(Plant(), SHORT, [0], speeds=[0.1, 5], starts=50)["True plant"]
    assert hits[0].any(axis=1).tolist() == [False, True]


def test_the_probed_quantities_in_closed_form():
    found = probes.quantities(Plant(), np.array([[0, 0.5, 1, 0]]))
    assert found["Energy"] == pytest.approx(0.5 + 0.5 + 0.025)
    np.testing.assert_allclose(found["Barrier force"], [[0, 0.15]])


def test_the_raw_input_control_sees_the_reciprocity_features_only_when_the_model_does():
    table = probes.audits(Plant(), SHORT, [0], samples=200).query("quantity == 'Barrier strength'")
    assert table.query("features")["raw_input"].min() > 0.9
    assert table.query("not features")["raw_input"].max() < 0.1


def test_the_decoy_is_the_audit_of_a_model_trained_without_the_barrier():
    decoy = probes.audits_without_barrier(Plant(), SHORT, [0], samples=100)["probe"].item()
    models = [train(plant=Plant(barrier=barrier), recipe=SHORT).posttrained for barrier in (0, 0.05)]
    without, with_it = (probes.audit_model(m, Plant(), "Barrier force", samples=100, seed=0) for m in models)
    assert without.estimate().value == decoy != with_it.estimate().value
