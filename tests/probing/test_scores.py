import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.stats import pearsonr
from sklearn.metrics import mean_absolute_percentage_error, r2_score

from phyip import InputError, score
from phyip.estimate import over_runs
from phyip.probing.scores import REPLICATES, Tally, estimate


def pair(seed=0, shape=(30, 12)):
    rng = np.random.default_rng(seed)
    y = 5 + rng.normal(size=shape) + rng.normal(size=(shape[0], *[1] * (len(shape) - 1)))
    return y + 0.5 * rng.normal(size=shape), y


def test_scalar_scores_match_other_libraries():
    p, y = pair()
    expected = {
        "r2": r2_score(y.ravel(), p.ravel()),
        "pearson": pearsonr(p.ravel(), y.ravel()).statistic,
        "r2_within": r2_score((y - y.mean(1, keepdims=True)).ravel(), (p - p.mean(1, keepdims=True)).ravel()),
        "pearson_within": pearsonr(p, y, axis=1).statistic.mean(),
        "mape": 100 * mean_absolute_percentage_error(y.ravel(), p.ravel()),
        "rmse": np.sqrt(np.mean((p - y) ** 2)),
    }
    assert {name: score(p, y)[name].value for name in expected} == pytest.approx(expected)


def test_vector_and_weighted_r2_match_scikit_learn():
    p, y = pair(shape=(40, 3))
    w = np.random.default_rng(1).random(40)
    expected = r2_score(y, p, sample_weight=w, multioutput="variance_weighted")
    assert score(p, y, vector=True, weights=w)["r2"].value == pytest.approx(expected)


def test_a_rotated_vector_has_known_scores():
    y = np.random.default_rng(0).normal(size=(10, 20, 2))
    angle = np.radians(60)
    found = score(y @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]], y, vector=True)
    assert [found[name].value for name in ("angle", "mape", "pearson")] == pytest.approx([60, 100, 0.5])


def test_a_large_offset_costs_no_digits():
    p, y = pair()
    assert score(p + 1e8, y + 1e8)["r2"].value == pytest.approx(score(p, y)["r2"].value, abs=1e-6)


def test_knowing_only_each_trajectorys_mean_scores_nothing_within():
    _, y = pair()
    found = score(np.broadcast_to(y.mean(1, keepdims=True), y.shape), y, vector=False)
    assert found["r2"].value > 0.3
    assert (found["r2_within"].value, found["pearson_within"].value) == pytest.approx((0, 0))


def test_intervals_cover_the_truth_and_ignore_repeated_samples():
    found = [score(*pair(seed, (100, 6)))["r2"] for seed in range(150)]
    assert 0.88 <= np.mean([e.low < 1 - 0.25 / 2 < e.high for e in found]) <= 0.99
    p, y = pair()
    assert score(np.tile(p, 50), np.tile(y, 50))["r2"].low == pytest.approx(score(p, y)["r2"].low)


def test_bundling_many_trajectories_keeps_the_width():
    errors = np.random.default_rng(0).normal(size=20_000)
    found = score(errors + 1, np.ones(20_000))["rmse"]
    assert found.high - found.low == pytest.approx(2 * 1.96 / np.sqrt(2 * 20_000), rel=0.15)


def test_trajectories_may_arrive_in_pieces():
    p, y = pair()
    tally = Tally()
    for time in range(12):
        tally.add(p[:, time, None], y[:, time, None], np.arange(30), np.ones(30))
    for name in ("r2", "r2_within"):
        np.testing.assert_allclose(tally.scores().samples[name], score(p, y).samples[name])


def test_differences_are_paired():
    p, y = pair()
    lead = score(p, y).minus(score(p + 1e-4, y), "r2")
    assert lead.high - lead.low < 1e-4


def test_the_spread_between_runs_gives_students_interval():
    runs = [np.full(1 + REPLICATES, value) for value in (1.0, 2.0, 3.0)]
    assert estimate(over_runs(runs)).high == pytest.approx(2 + 4.303 / np.sqrt(3), rel=0.01)
    assert estimate(over_runs(runs, new_run=True)).high == pytest.approx(2 + 4.303 * np.sqrt(4 / 3), rel=0.01)


def test_bad_input():
    with pytest.raises(InputError, match=r"\(3,\).*\(3, 1\)"):
        score(np.ones(3), np.ones((3, 1)))
    with pytest.raises(InputError, match="NaN"):
        score([1, np.nan], [1, 2])


@pytest.mark.parametrize("shape", [(200, 2), (20, 10, 2)])
def test_columns_with_their_own_means_are_refused_unless_the_caller_says_what_they_are(shape):
    y = np.random.default_rng(0).normal([0, 20], 1, shape)
    constant = np.broadcast_to(y.reshape(-1, 2).mean(0), shape)
    with pytest.raises(InputError, match=r"R² 0\.99\d.*R² 0\.000 and ρ 0\.000.*vector=False or vector=True"):
        score(constant, y)
    samples, vectors = (score(constant, y, vector=vector) for vector in (False, True))
    assert samples["r2"].value == pytest.approx(r2_score(y.ravel(), constant.ravel()))
    assert score(constant, y, weights=np.ones(shape))["r2"].value == samples["r2"].value
    assert vectors["r2"].value == pytest.approx(0)


def test_named_columns_are_components():
    y = pd.DataFrame(np.random.default_rng(0).normal([0, 20], [1, 3], (200, 2)), columns=["energy", "pressure"])
    assert score(0 * y + y.mean(), y)["r2"].value == pytest.approx(0)
    guess = (y + y.shift(1, fill_value=0) / 50).to_numpy()
    assert score(guess, y)["r2"].value == pytest.approx(r2_score(y, guess, multioutput="variance_weighted"))


def test_the_refusal_gives_the_weighted_scores_of_the_other_reading():
    p, y = (values + np.array([0, 3, 6]) for values in pair(shape=(40, 3)))
    w = np.random.default_rng(1).random(40) * (np.arange(40) > 0)
    y[0] = np.nan
    r2, pearson = (score(p, y, vector=True, weights=w)[name].value for name in ("r2", "pearson"))
    with pytest.raises(InputError, match=f"vector it gives R² {r2:.3f} and ρ {pearson:.3f}"):
        score(p, y, weights=w)


@pytest.mark.parametrize("shape", [(200,), (200, 1), (200, 2), (1, 50), (100, 12, 3)])
def test_no_warning_if_the_readings_agree_or_only_one_makes_sense(shape):
    with warnings.catch_warnings(action="error"):
        score(*pair(shape=shape))
