"""Each rule on made-up measurements, either side of each of its thresholds."""

import numpy as np
import pytest

from phyip.plant import claims, over_seeds
from phyip.runs import Results
from phyip.runs.old_claims.rules import CLAIMS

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
MEASURES = {
    "R1": claims.one_step_error,
    "R2": claims.energy_error,
    "R3": claims.axiom,
    "R4": claims.imagined_collisions,
    "R5": claims.reach,
    "R6": claims.other_tasks,
}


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


@pytest.mark.parametrize("claim", MEASURES)
def test_each_claim_can_be_reproduced(claim):
    assert CLAIMS[claim].verdict(MEASURES[claim](made_up())) == "reproduced"


@pytest.mark.parametrize(
    ("claim", "score", "levels", "verdict"),
    [
        ("R1", "position_mse", (1, 1.1), "partly"),
        ("R1", "velocity_mse", (1, 1.1), "partly"),
        ("R2", "energy_mae", (1, 1.1), "not reproduced"),
        ("R3", "axiom_violations", (0.003, 0), "partly"),
        ("R3", "axiom_violations", (0, 0.003), "partly"),
        ("R3", "axiom_gap", (1.1e-12, 1.1e-12), "partly"),
        ("R4", "imagined_collisions", (0.01, 0.02), "partly"),
        ("R4", "imagined_collisions", (0.1, 0.03), "partly"),
        ("R5", "reach_success", (0.82, 0.8), "partly"),
        ("R5", "reach_success", (1, 1), "inconclusive"),
        ("R5", "best_distance", (1, 1.1), "partly"),
        ("R6", "near_miss_success", (0.89, 1), "partly"),
        ("R6", "home_success", (0.89, 1), "partly"),
        ("R6", "invert_and_home_success", (0.89, 1), "partly"),
        ("R6", "cataclysms", (0.07, 0), "partly"),
        ("R6", "cataclysms", (0, 0.07), "partly"),
    ],
)
def test_each_check_can_fail(claim, score, levels, verdict):
    assert CLAIMS[claim].verdict(MEASURES[claim](made_up(**{score: levels}))) == verdict


@pytest.mark.parametrize(
    ("parameters", "seconds", "verdict"), [(1476, 4.9, "reproduced"), (1477, 4.9, "partly"), (1476, 5.1, "partly")]
)
def test_the_cost(parameters, seconds, verdict):
    cost = {"parameters": parameters, "seconds": seconds}
    rows = [{"seed": seed, "model": model, **cost} for seed in range(3) for model in ("Pretrained", "Post-trained")]
    assert CLAIMS["R7"].verdict(claims.cost(Results(rows))) == verdict
