"""Each rule on made-up measurements, either side of each of its thresholds."""

import numpy as np
import pytest

from phyip import Estimate
from phyip.plant import claims, direction, effect, over_seeds
from phyip.runs import Results

SAMPLES = 20_000
# A score's mean before and after post-training, in a world in which every claim holds.
MEANS = {
    "position_mse": (1, 0.9),
    "velocity_mse": (1, 0.9),
    "energy_mae": (1, 0.9),
    "axiom_gap": (0.9e-12, 0.9e-12),
    "best_distance": (1, 0.9),
}
RATES = {
    "axiom_violations": (0.0005, 0.0005),
    "imagined_collisions": (0.1, 0.02),
    "true_collisions": (0.5, 0.5),
    "reach_success": (0.8, 0.82),
    "near_miss_success": (0.91, 0),
    "home_success": (0.91, 0),
    "invert_and_home_success": (0.91, 0),
    "cataclysms": (0.025, 0.025),
}


def judged(name, results):
    claim = getattr(claims, name)
    return claim.verdict(claim.measure(results))


def made_up(**changes):
    rows = []
    for seed in range(4):
        rows.append({"model": "Untrained", "seed": seed, "axiom_gap": np.ones(3)})
        for stage, model in enumerate(("Pretrained", "Post-trained")):
            row = {"model": model, "seed": seed}
            for score, levels in (MEANS | RATES | changes).items():
                mean = levels[stage] * (1 + seed / 10_000)
                row[score] = np.arange(SAMPLES) < mean * SAMPLES if score in RATES else np.full(3, mean)
            rows.append(row)
    return over_seeds(Results(rows))


@pytest.mark.parametrize("claim", ["R1", "R2", "R3", "R4", "R5", "R6"])
def test_each_claim_can_be_reproduced(claim):
    assert judged(claim, made_up()) == "reproduced"


@pytest.mark.parametrize(
    ("claim", "score", "levels", "verdict"),
    [
        ("R1", "position_mse", (1, 1.1), "not reproduced"),
        ("R1", "velocity_mse", (1, 1.1), "partly"),
        ("R2", "energy_mae", (1, 1.1), "not reproduced"),
        ("R3", "axiom_violations", (0.003, 0), "not reproduced"),
        ("R3", "axiom_violations", (0, 0.003), "not reproduced"),
        ("R3", "axiom_gap", (1.1e-12, 1.1e-12), "partly"),
        ("R4", "imagined_collisions", (0.01, 0.02), "not reproduced"),
        ("R4", "imagined_collisions", (0.1, 0.03), "partly"),
        ("R5", "reach_success", (0.82, 0.8), "not reproduced"),
        ("R5", "reach_success", (1, 1), "inconclusive"),
        ("R5", "best_distance", (1, 1.1), "partly"),
        ("R6", "near_miss_success", (0.89, 1), "not reproduced"),
        ("R6", "home_success", (0.89, 1), "partly"),
        ("R6", "invert_and_home_success", (0.89, 1), "partly"),
        ("R6", "cataclysms", (0.07, 0), "partly"),
        ("R6", "cataclysms", (0, 0.07), "partly"),
    ],
)
def test_each_check_can_fail(claim, score, levels, verdict):
    assert judged(claim, made_up(**{score: levels})) == verdict


@pytest.mark.parametrize(
    ("parameters", "seconds", "verdict"),
    [(1476, 4.9, "reproduced"), (1477, 4.9, "not reproduced"), (1476, 5.1, "partly")],
)
def test_the_cost(parameters, seconds, verdict):
    cost = {"parameters": parameters, "seconds": seconds}
    rows = [{"seed": seed, "model": model, **cost} for seed in range(3) for model in ("Pretrained", "Post-trained")]
    assert judged("R7", Results(rows)) == verdict


def test_a_control_in_the_pretrained_models_place_has_its_own_samples_counted_once():
    rows = [{"seed": seed, "axiom_violations": np.zeros(50, bool), "axiom_gap": np.zeros(3)} for seed in range(4)]
    [control] = claims.in_place_of("Pretrained", made_up(), Results(rows).assign(model="Untrained")).values()
    rate, _ = claims.R3.for_rule(control).values()
    assert rate == Estimate.share(0, 200)


def test_a_control_in_the_post_trained_models_place_is_compared_with_the_pretrained_one():
    worse = made_up(energy_mae=(5, 3)).where(model="Post-trained").assign(model="No change")
    control = claims.in_place_of("Post-trained", made_up(), worse)["a forecast of no change"]
    assert claims.R2.for_rule(control)["change in energy error"].value == pytest.approx(3 - 1, rel=1e-3)


def test_the_effect_on_an_error_is_a_ratio_and_on_a_rate_a_difference():
    results = made_up()
    error, null = effect(results, "energy_mae", model=claims.POST_PRE)
    assert (error.value, null) == pytest.approx((0.9, 1))
    rate, null = effect(results, "reach_success", model=claims.POST_PRE)
    assert (rate.value, null) == pytest.approx((0.02, 0), abs=1e-4)


@pytest.mark.parametrize(
    ("low", "high", "expected"), [(0.7, 0.9, "lower"), (1.1, 1.3, "higher"), (0.9, 1.1, "unclear"), (1, 1, "unclear")]
)
def test_a_direction_needs_the_whole_interval(low, high, expected):
    assert direction(Estimate((low + high) / 2, low, high), null=1) == expected
