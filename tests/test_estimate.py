"""Intervals over seeds, for runs that give arrays of samples."""

import numpy as np
import pytest
from scipy import stats

from phyip import Estimate, InputError
from phyip.runs import Results


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def by_seed(first, second):
    return list(zip(first, second, strict=True))


def test_intervals_over_seeds_match_scipy(rng):
    before = rng.uniform(1, 2, (12, 30))
    after = before * rng.uniform(0.4, 0.6, (12, 1))
    ours = Estimate.difference(by_seed(after, before))
    theirs = stats.ttest_rel(after.mean(1), before.mean(1)).confidence_interval()
    assert (ours.low, ours.high) == pytest.approx(tuple(theirs))
    assert Estimate.ratio(by_seed(before / 2, before)).value == pytest.approx(0.5)
    assert ours.high < 0 < Estimate.difference(by_seed(before, after)).low


def test_seeds_that_agree_still_leave_doubt():
    wins = np.ones((20, 25), dtype=bool)
    assert Estimate.across(list(wins)).low == pytest.approx(0.025 ** (1 / 500))
    change = Estimate.difference(by_seed(wins, wins))
    assert change.high == -change.low == pytest.approx(1 - 0.025 ** (1 / 500))


def test_the_interval_stops_at_0_only_for_samples_that_are_never_negative():
    runs = [np.zeros(3), np.ones(3)]
    assert Estimate.across(runs).low == 0
    assert Estimate.across([run - 0.25 for run in runs]).low < 0


def test_the_paired_interval_covers_when_seeds_differ(rng):
    covered = 0
    for _ in range(300):
        luck = rng.random((20, 25))
        found = Estimate.difference(by_seed(luck < 0.75 + rng.uniform(-0.2, 0.2, (20, 1)), luck < 0.7))
        covered += found.low <= 0.05 <= found.high
    assert 0.92 <= covered / 300 < 1


def test_a_table_pairs_samples_by_seed_and_not_by_position(rng):
    errors, hits = rng.uniform(1, 2, (5, 30)), rng.random((5, 30)) < 0.5
    rows = [{"model": "old", "seed": i, "error": errors[i], "hit": hits[i]} for i in range(5)]
    rows += [{"model": "new", "seed": i, "error": errors[i] / 2, "hit": hits[i] & False} for i in (3, 1, 4, 0, 2)]
    results = Results(rows).over("seed")
    halved = results.ratio("error", model=("new", "old"))
    assert (halved.low, halved.high) == pytest.approx((0.5, 0.5))
    change = results.difference("hit", model=("old", "new"))
    assert change == Estimate.difference(by_seed(hits, hits & False))
    assert results.where(model="old").mean("hit") == Estimate.across(list(hits))
    with pytest.raises(InputError, match="model"):
        results.mean("error")
