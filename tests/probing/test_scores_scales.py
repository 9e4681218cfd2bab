"""Scores in any units and any order."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import pearsonr
from sklearn.metrics import r2_score

from phyip import InputError, score
from phyip.probing.scores import Tally, resampling

seeds, exponents = st.integers(0, 9999), st.integers(-20, 20)
UNITLESS = ("r2", "pearson", "r2_within", "pearson_within")


def pair(seed=0, shape=(30, 12)):
    rng = np.random.default_rng(seed)
    y = rng.normal(size=shape) + rng.normal(size=(shape[0], 1, *shape[2:]))
    return y + 0.5 * rng.normal(size=shape), y


def values(p, y, names=UNITLESS, vector=False, **options):
    found = score(p, y, vector=vector, **options)
    return [found[name].value for name in names]


def oracle(p, y):
    within = [(v - v.mean(1, keepdims=True)).ravel() for v in (y, p)]
    pooled = [r2_score(y.ravel(), p.ravel()), pearsonr(p.ravel(), y.ravel()).statistic]
    return [*pooled, r2_score(*within), pearsonr(p, y, axis=1).statistic.mean()]


@given(seeds, exponents, exponents)
def test_any_two_scales(seed, first, second):
    p, y = pair(seed)
    p, y = p * 10.0**first, y * 10.0**second
    assert values(p, y) == pytest.approx(oracle(p, y), rel=1e-9, abs=1e-12)


@given(seeds, st.integers(0, 12), st.integers(0, 12), exponents)
def test_any_two_shifts(seed, first, second, power):
    p, y = pair(seed)
    found = values((p + 10.0**first) * 10.0**power, (y + 10.0**second) * 10.0**power)
    checked = slice(first != second, None)
    assert found[checked] == pytest.approx(oracle(p, y)[checked], abs=1e-10 + 1e-15 * 10.0 ** max(first, second))


@given(seeds, exponents)
def test_half_the_trajectories_at_another_scale_in_any_order(seed, power):
    p, y = pair(seed)
    p[:15], y[:15] = -p[:15] * 10.0**power, y[:15] * 10.0**power
    rng = np.random.default_rng(seed)
    order = np.ix_(rng.permutation(30), rng.permutation(12))
    assert values(p[order], y[order]) == pytest.approx(oracle(p, y), rel=1e-9)


@given(seeds, exponents)
def test_each_replicate_is_the_score_of_its_resample(seed, power):
    p, y = pair(seed, (8, 12))
    p[0], y[0] = p[0] * 10.0**power, y[0] * 10.0**power
    found = score(p, y, vector=False, seed=seed).samples
    for replicate in range(1, 6):
        drawn = np.repeat(np.arange(8), resampling(8, seed)[replicate].astype(int))
        assert [found[name][replicate] for name in UNITLESS] == pytest.approx(oracle(p[drawn], y[drawn]), rel=1e-8)


@given(seeds, st.sampled_from([20, 1300]), st.integers(1, 9), st.sampled_from([1, 40]))
def test_any_cuts_give_the_same_replicates(seed, count, pieces, components):
    p, y = pair(seed, (count, 3, components))
    rng = np.random.default_rng(seed)
    weights, ids = rng.random((count, 3)), np.repeat(np.sort(rng.normal(size=count)), 3)
    rows = (p.reshape(-1, components), y.reshape(-1, components), ids, weights.ravel())
    scattered, whole = Tally(), Tally(whole=ids)
    for part in np.array_split(rng.permutation(3 * count), pieces):
        scattered.add(*(column[part] for column in rows))
    for part in np.array_split(rng.permutation(np.unique(ids)), pieces):
        whole.add(*(column[np.isin(ids, part)] for column in rows))
    expected = score(p, y, vector=True, weights=weights).samples
    for tally in scattered, whole:
        np.testing.assert_allclose(list(tally.scores().samples.values()), list(expected.values()), rtol=1e-9)


def test_a_trajectory_longer_than_a_chunk():
    p, y = pair(shape=(3, 20_000))
    assert values(p, y) == pytest.approx(oracle(p, y))


def test_a_trajectory_that_was_promised_whole_cannot_come_twice():
    tally, one = Tally(whole=np.arange(3)), np.ones((1, 1))
    tally.add(one, one, np.array([1]), np.ones(1))
    for wrong in 1, 7:
        with pytest.raises(InputError, match="twice, or was not announced"):
            tally.add(one, one, np.array([wrong]), np.ones(1))


@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
@pytest.mark.parametrize(("computed", "given_as"), [("f4", "f4"), ("f4", "f8"), ("f8", "f8")])
def test_a_conserved_quantity_has_no_scores_within(computed, given_as, scale):
    p, angle = (v.astype(computed) for v in pair())
    y = (angle[:, :1] * scale * (np.sin(angle) ** 2 + np.cos(angle) ** 2)).astype(given_as)
    assert np.ptp(y, axis=1).any()
    r2, _, *within = values(y + 0.01 * scale * p, y)
    assert r2 > 0.99
    assert np.isnan(within).all()


def test_small_changes_that_the_precision_holds_are_scored():
    p, y = pair()
    assert values(*((v + 1e4).astype("f4") for v in (p, y))) == pytest.approx(oracle(p, y), abs=1e-3)
    p, y = np.round(p), np.round(y)
    assert values(*(v.astype(int) + 10**7 for v in (p, y))) == pytest.approx(oracle(p, y))


def test_a_large_constant_component_hides_no_other():
    p, y = pair()
    stacked = (np.stack([v, np.full(v.shape, 1e20 / 3)], -1) for v in (p, y))
    assert values(*stacked, vector=True) == pytest.approx(oracle(p, y))


def test_a_constant_target_has_no_r2():
    p, angle = pair()
    assert np.isnan(values(p, np.sin(angle) ** 2 + np.cos(angle) ** 2)).all()


@pytest.mark.parametrize("whole", [False, True])
def test_a_tally_keeps_within_its_stated_memory(whole):
    p, y = pair(shape=(6000, 100))
    ids, weights = np.arange(6000), np.ones(6000)
    resampling.cache_clear()
    tracemalloc.start()
    tally = Tally(ids if whole else None)
    for rows in slice(100), slice(100, 6000):
        tally.add(p[rows], y[rows], ids[rows], weights[rows])
    held = tracemalloc.get_traced_memory()[0]
    tally.scores()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert held == pytest.approx(Tally.nbytes(6000, 100, whole=whole), rel=0.03)
    assert peak <= held + Tally.working_nbytes(100)
