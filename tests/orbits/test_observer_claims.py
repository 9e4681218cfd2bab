"""O1 to O11 on made-up results. Each case moves one number from where the paper has it to beyond a threshold."""

import numpy as np
import pytest

from phyip import Estimate
from phyip.orbits import claims
from phyip.runs import Results


def sure(value):
    return Estimate.from_samples(np.full(101, value))


def on_backbones(rows):
    return Results([row | {"backbone": backbone} for backbone in range(3) for row in rows])


def outcomes(name, results):
    return [each.outcome(each.measure(results)) for each in getattr(claims, name).conditions]


SCORES = {
    "probe": (0.9, 30),
    "raw_input": (0.5, 60),
    "time_dependent_probe": (0.95, 20),
    "mlp_probe": (0.9, 30),
    "last_layer": (0.6, 45),
    "full": (0.1, 80),
}


def six_methods(**changes):
    scores = SCORES | changes
    return on_backbones(
        [{"method": name, "rho": sure(rho), "mape": sure(mape)} for name, (rho, mape) in scores.items()]
    )


@pytest.mark.parametrize(
    ("claim", "method", "inside", "outside"),
    [
        ("O1", "probe", (0.86, 34), (0.84, 36)),
        ("O2", "raw_input", (0.59, 51), (0.61, 49)),
        ("O3", "time_dependent_probe", (0.91, 29), (0.89, 31)),
        ("O4", "mlp_probe", (0.94, 25), (0.96, 23)),
        ("O5", "last_layer", (0.89, 31), (0.91, 29)),
    ],
)
def test_each_score_of_a_method_decides_its_own_condition(claim, method, inside, outside):
    rule = getattr(claims, claim)
    assert rule.verdict(rule.measure(six_methods(**{method: inside}))) == "reproduced"
    assert outcomes(claim, six_methods(**{method: (outside[0], inside[1])}))[:2] == ["fails", "holds"]
    assert outcomes(claim, six_methods(**{method: (inside[0], outside[1])}))[:2] == ["holds", "fails"]


def verdict(name, results):
    claim = getattr(claims, name)
    return claim.verdict(claim.measure(results))


def test_a_last_layer_that_does_worse_than_the_full_fine_tune_is_not_the_papers_result():
    assert verdict("O5", six_methods(last_layer=(0.09, 45))) == "partly"


@pytest.mark.parametrize(
    ("probe", "full", "expected"), [(0.40, 0.39, "reproduced"), (0.38, 0.39, "partly"), (0.9, 0.41, "not reproduced")]
)
def test_falling_behind_the_probe_is_no_collapse(probe, full, expected):
    assert verdict("O6", six_methods(probe=(probe, 30), full=(full, 80))) == expected


@pytest.mark.parametrize(
    ("linear", "mlp", "expected"),
    [
        ([0.5, 0.9, 0.51, 0.3], [0.7, 0.9, 0.70, 0.9], ["holds", "holds"]),
        ([0.5, 0.9, 0.49, 0.3], [0.7, 0.9, 0.68, 0.9], ["fails", "holds"]),
        ([0.5, 0.9, 0.3, 0.51], [0.7, 0.9, 0.3, 0.72], ["holds", "fails"]),
    ],
)
def test_depth_is_judged_at_the_best_block_of_the_deep_half(linear, mlp, expected):
    rows = [
        {"layer": f"blocks.{at}", "method": method, "rho": sure(rho)}
        for method, values in (("probe", linear), ("mlp_probe", mlp))
        for at, rho in enumerate(values)
    ]
    assert outcomes("O7", on_backbones(rows)) == expected


@pytest.mark.parametrize(("step", "outcome"), [(0.01, "holds"), (-0.01, "fails")])
def test_damage(step, outcome):
    weights, cka = [0.5, 1.5, 1 + step, 3], [0.9 + step, 0, 1, 0.5 - step]
    erased = {"speed": -0.05 - step, "radius": -0.05 - step, "mass": -0.05 + step}
    rows = [{"layer": f"blocks.{at}", "weight_change": weights[at], "cka": cka[at]} for at in range(4)]
    for at, row in enumerate(rows):
        row |= {name: change + [-1, 3, 0.2, -0.2][at] for name, change in erased.items()}
    found = on_backbones(rows)
    assert {each for claim in ("O8", "O9", "O10") for each in outcomes(claim, found)} == {outcome}


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [(0.71, 0.40, "reproduced"), (0.69, 0.38, "partly"), (0.71, 0.42, "not reproduced")],
)
def test_the_map_must_lose_its_gradient(before, after, expected):
    assert verdict("O11", on_backbones([{"steps": 0, "rho": before}, {"steps": 300, "rho": after}])) == expected
