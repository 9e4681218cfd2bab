import numpy as np
import pytest
from scipy import stats

from phyip import InputError
from phyip.plant.experiments.intervals import change, direction, level, over_seeds, ratio
from phyip.runs import Results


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


def test_a_table_pairs_samples_by_seed_and_not_by_position(rng):
    errors, hits = rng.uniform(1, 2, (5, 30)), rng.random((5, 30)) < 0.5
    rows = [{"model": "old", "seed": i, "error": errors[i], "hit": hits[i]} for i in range(5)]
    rows += [{"model": "new", "seed": i, "error": errors[i] / 2, "hit": hits[i] & False} for i in (3, 1, 4, 0, 2)]
    results = over_seeds(Results(rows))
    halved, null = results.effect("error", model=("new", "old"))
    assert (halved.low, halved.high, null) == pytest.approx((0.5, 0.5, 1))
    assert results.effect("hit", model=("new", "old")) == (change(hits, hits & False), 0)
    assert results.where(model="old").mean("hit") == level(hits)
    with pytest.raises(InputError, match="model"):
        results.mean("error")
