"""Whatever takes in a stream of rows keeps nothing of the caller's arrays."""

import numpy as np
import pytest
import torch
from sklearn.metrics import r2_score

from phyip import Moments
from phyip.probing.readouts import Reservoir, TimeDependent
from phyip.probing.ridge import BLOCK_ROWS
from phyip.probing.scores import Tally


def stream(*arrays, rows=50):
    """The arrays in batches, each written into the same buffers, which end up as junk."""
    buffers = [np.empty_like(values[:rows]) for values in arrays]
    for first in range(0, len(arrays[0]), rows):
        for buffer, values in zip(buffers, arrays, strict=True):
            buffer[:] = values[first : first + rows]
        yield buffers
    for buffer in buffers:
        buffer[:] = 7


def data(rows=200):
    rng = np.random.default_rng(0)
    return rng.normal(size=(rows, 3)), rng.normal(size=(rows, 1)), rng.random(rows)


@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy])
@pytest.mark.parametrize("rows", [50, BLOCK_ROWS - 1, BLOCK_ROWS + 50])
def test_moments(rows, convert):
    x, y, w = data(3 * rows)
    moments = Moments(3, 1)
    for buffers in stream(x, y, w, rows=rows):
        moments.add(*map(convert, buffers))
    total, mean, scatter = moments.statistics()
    assert total == pytest.approx(w.sum())
    np.testing.assert_allclose(mean, np.average(np.hstack([x, y]), 0, w))
    np.testing.assert_allclose(scatter / total, np.cov(np.hstack([x, y]).T, aweights=w, ddof=0))


def test_later_rows_do_not_change_statistics_that_were_handed_out():
    x, y, _ = data()
    moments = Moments(3, 1)
    moments.add(x, y)
    scatter = moments.statistics()[2]
    moments.add(x, y)
    np.testing.assert_allclose(moments.statistics()[2], 2 * scatter)


def test_a_tally():
    x, y, w = data()
    tally = Tally()
    for buffers in stream(x[:, :1], y, np.arange(200), w):
        tally.add(*buffers)
    assert tally.scores()["r2"].value == pytest.approx(r2_score(y, x[:, :1], sample_weight=w))


def test_a_time_dependent_probe():
    x, _, w = data()
    times = np.arange(200) % 2
    y, probe = x[:, :1] * (1 - 2 * times[:, None]), TimeDependent()
    for buffers in stream(x, y, w, times, np.zeros(200, bool)):
        probe.add(*buffers)
    probe.solve(1e-9, standardise=False)
    np.testing.assert_allclose(probe.predict(x, times), y, atol=1e-6)


def test_a_reservoir():
    reservoir = Reservoir(200, seed=0)
    for buffers in stream(np.arange(200)):
        reservoir.add(*buffers)
    assert sorted(reservoir.rows()[0]) == list(range(200))
