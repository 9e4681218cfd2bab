import numpy as np
import pytest

from phyip import Estimate
from phyip.bound import claims
from phyip.runs import Results


def models(affine, nonlinear):
    """In each of two runs, models whose errors are these shares of the published bound, and others far below it."""
    return Results(
        [
            {"draw": draw, "affine": kind, "error": 2 * ratio, "published": 2.0, "repaired": 8.0}
            for draw in range(2)
            for kind, largest in {True: affine, False: nonlinear}.items()
            for ratio in (largest, 0.01)
        ]
    )


def sweeps(noise, curvature):
    """Sweeps in which the error rises by these amounts."""
    return Results(
        [
            {"draw": draw, "sweep": factor, "noise": 9, "curvature": 9, factor: value, "error": draw + rise * value}
            for draw in range(2)
            for factor, rise in {"noise": noise, "curvature": curvature}.items()
            for value in (1, 0, 0.5)
        ]
    )


def phases(in_phase, random):
    """Errors in which the time-dependent probe has these shares of the fixed probe's, in every replicate."""
    samples = np.linspace(0.1, 0.9, 21)
    return Results(
        [
            {"spread": spread, "method": method, "error": Estimate.from_samples(share * samples)}
            for spread, ratio in {0: in_phase, 0.5: 7, 1: random}.items()
            for method, share in {"probe": 1, "time_dependent_probe": ratio, "time_only": 3 + spread}.items()
        ]
    )


@pytest.mark.parametrize(
    ("planted", "networks", "verdict"),
    [
        ((0.99, 0.99), (0.99, 0.99), "reproduced"),
        ((1.01, 0.99), (0.99, 0.99), "not reproduced"),
        ((0.99, 1.01), (0.99, 0.99), "partly"),
        ((0.99, 0.99), (1.01, 0.99), "not reproduced"),
        ((0.99, 0.99), (0.99, 1.01), "partly"),
        ((1.01, 1.01), (0.99, 0.99), "not reproduced"),
    ],
)
def test_b1_fails_where_any_model_exceeds_the_published_bound(planted, networks, verdict):
    assert claims.B1.verdict(claims.B1.measure(models(*planted), models(*networks))) == verdict


def test_b1_reports_each_ratio_on_its_own_models():
    measured = claims.B1.measure(models(0.5, 3), models(0.1, 0.2))
    assert [ratio.value for ratio in measured.values()] == pytest.approx([0.5, 3, 0.2, 3 / 4])


@pytest.mark.parametrize(
    ("rises", "ratios", "verdict"),
    [
        ((0.01, 0.01), (0.49, 0.49), "reproduced"),
        ((-0.01, 0.01), (0.49, 0.49), "not reproduced"),
        ((0.01, -0.01), (0.49, 0.49), "partly"),
        ((0.01, 0.01), (0.51, 0.49), "partly"),
        ((0.01, 0.01), (0.49, 0.51), "partly"),
        ((-0.01, -0.01), (0.51, 0.51), "not reproduced"),
    ],
)
def test_b2_needs_both_rises_and_both_halvings(rises, ratios, verdict):
    assert claims.B2.verdict(claims.B2.measure(sweeps(*rises), phases(*ratios))) == verdict


def test_b2_reports_each_quantity_under_its_own_name():
    measured = claims.B2.measure(sweeps(0.1, 0.2), phases(0.3, 0.4))
    assert [quantity.value for quantity in measured.values()] == pytest.approx([0.1, 0.2, 0.3, 0.4, 3])


def test_summaries_are_taken_within_each_run():
    rows = [(0, 2, 6, 6), (0, 1, 1, 0.5), (1, 1, 2, 1), (1, 2, 5, 1)]
    results = Results([dict(zip(("draw", "k", "error", "published"), row, strict=True)) for row in rows])
    assert claims.largest_ratio(results, "published").value == (2 + 5) / 2
    assert claims.rise(results.assign(sweep="k"), "k").value == (5 + 3) / 2
