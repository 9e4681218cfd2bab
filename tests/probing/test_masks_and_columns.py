"""Masked arrays and DataFrames, in `fit_probe`, `score` and `Moments`."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score

from phyip import InputError, Moments, fit_probe, score
from phyip.arrays import to_numpy, unmasked

rng = np.random.default_rng(0)
X = rng.normal(size=(50, 3))
Y = X @ rng.normal(size=(3, 2)) + rng.normal(size=(50, 2))
KEPT = np.arange(50) % 4 > 0
FRAME = pd.DataFrame(X, columns=list("abc"))


def hiding(values):
    """With junk under a mask, in one entry of each row that is not kept."""
    mask = np.zeros(values.shape, bool)
    mask.reshape(50, -1)[~KEPT, 0] = True
    return np.ma.array(np.where(mask, 999.0, values), mask=mask)


def test_hidden_values_are_never_handed_on():
    values = np.ma.array([1, 2], mask=[False, True])
    np.testing.assert_array_equal(to_numpy(values), [1, np.nan])
    np.testing.assert_array_equal(to_numpy([[values], [[3, 4]]]), [[[1, np.nan]], [[3, 4]]])
    assert unmasked([values, [3, 4]]).tolist() == [[True, False], [True, True]]
    assert unmasked(np.ma.array([1, 2])) is unmasked(X) is None
    assert values.data.tolist() == [1, 2]


@pytest.mark.parametrize("which", range(3))
def test_a_masked_sample_is_left_out(which):
    x, y, w = (hiding(values) if index == which else values for index, values in enumerate((X, Y, np.ones(50))))
    expected = Ridge().fit(X[KEPT], Y[KEPT]).coef_
    np.testing.assert_allclose(fit_probe(x, y, weights=w).weight, expected)
    moments = Moments(3, 2)
    moments.add(x, y, w)
    np.testing.assert_allclose(moments.solve([1.0])[0].weight, expected)
    r2 = r2_score(Y[KEPT], X[KEPT, :2], multioutput="variance_weighted")
    assert score(x[:, :2], y, vector=True, weights=w)["r2"].value == pytest.approx(r2)


def test_masked_time_steps_are_left_out_one_by_one():
    y = hiding(Y + np.array([0, 20]))
    with pytest.raises(InputError, match="vector=True"):
        score(X[:, :2], y)
    found = score(X[:, :2], y, vector=False)
    assert found["r2"].value == pytest.approx(r2_score(y.compressed(), X[:, :2][~y.mask]))


def test_auto_passes_over_a_fold_that_is_all_masked():
    y = np.ma.array(X[:, 0], mask=np.arange(50) < 25)
    np.testing.assert_allclose(fit_probe(X, y, "auto").weight, [1, 0, 0], atol=1e-6)


def test_masked_features_give_no_prediction():
    np.testing.assert_array_equal(np.isnan(fit_probe(X, Y[:, 0]).predict(hiding(X))), ~KEPT)


def test_nothing_but_masked_samples_is_refused():
    with pytest.raises(InputError, match="nothing to score"):
        score(np.ones(5), np.ma.masked_all(5))
    with pytest.raises(InputError, match="nothing to fit"):
        fit_probe(X, np.ma.masked_all(50))


def test_a_probe_reads_columns_by_name():
    probe, shuffled = fit_probe(FRAME, Y), FRAME[list("cab")]
    expected = fit_probe(X, Y).predict(X)
    for features in shuffled, X, pd.DataFrame(X):
        np.testing.assert_allclose(probe.predict(features), expected)
    np.testing.assert_allclose(probe.predict(shuffled.iloc[3]), expected[3])
    for wrong in FRAME.rename(columns={"a": "z"}), FRAME[list("aab")], FRAME.assign(d=1):
        with pytest.raises(InputError, match=r"Expected the columns \['a', 'b', 'c'\]"):
            probe.predict(wrong)


def test_a_score_matches_columns_by_name():
    assert score(FRAME[list("cab")], FRAME, vector=True)["r2"].value == 1
    assert score(FRAME[["a"]].add_prefix("predicted "), FRAME[["a"]])["r2"].value == 1
    with pytest.warns(UserWarning, match="by position"):
        assert score(FRAME.add_prefix("predicted "), FRAME, vector=True)["r2"].value == 1
    with pytest.raises(InputError, match="Expected the columns"):
        score(FRAME.rename(columns={"a": "z"}), FRAME, vector=True)


def test_boolean_and_nullable_columns_are_numbers():
    frame = FRAME.assign(on=KEPT, count=pd.array(range(50), "Int64"), flag=pd.array(X[:, 0] > 0, "boolean"))
    plain = np.column_stack([X, KEPT, range(50), X[:, 0] > 0])
    np.testing.assert_allclose(fit_probe(frame, Y).predict(frame), Ridge().fit(plain, Y).predict(plain))
    assert score(frame, plain, vector=True)["r2"].value == 1
    frame.loc[3, "flag"] = pd.NA
    with pytest.raises(InputError, match="features hold NaN"):
        fit_probe(frame, Y)
    with pytest.raises(InputError, match="not real numbers"):
        fit_probe(FRAME.assign(name="x"), Y)


@pytest.mark.parametrize(
    ("weights", "message"),
    [(np.ones(49), "do not fit"), (["1"] * 50, "real number"), (-np.ones(50), "negative"), (X[:, 0] * np.nan, "NaN")],
)
def test_probes_moments_and_scores_refuse_the_same_weights(weights, message):
    with pytest.raises(InputError, match=message):
        fit_probe(X, Y, weights=weights)
    with pytest.raises(InputError, match=message):
        Moments(3, 2).add(X, Y, weights)
    with pytest.raises(InputError, match=message):
        score(Y, Y, vector=True, weights=weights)
