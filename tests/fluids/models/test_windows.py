from dataclasses import replace

import numpy as np
import pytest

from phyip.fluids.models import windows as pools
from phyip.fluids.models.windows import Windows
from phyip.fluids.system import cases
from phyip.fluids.system.well.reader import Reader
from phyip.runs.settings import Settings

ALL = slice(None)


@pytest.fixture
def case(copy_of):
    return cases.choose(Settings("smoke", device="cpu"), copy_of("supernova_explosion_64", frames=19))["blast"]


def test_a_pool_serves_many_steps_and_keeps_to_its_memory(case, monkeypatch):
    stretch, read, piece = 12 * 4 * 16**3, [], Reader.piece
    monkeypatch.setattr(pools, "REAL", replace(pools.REAL, gigabytes=3.5e-9 * stretch))
    monkeypatch.setattr(Reader, "piece", lambda self, *place: read.append(place[2]) or piece(self, *place))
    windows = Windows(case, ["pressure"], batch=8, seed=0)
    for step in range(12):
        windows.at(step, ALL)
    assert (windows.pool_bytes, len(read)) == (3 * stretch, 2 * 3)
    assert sum(read) < 12 * 8  # under one frame for each window of five


def test_every_window_can_be_drawn_and_a_step_is_the_same_after_a_restart(case):
    runs = [case.reader("train").piece(run, 0, 19).fields[:, [1]] for run in (0, 1)]
    real = {fields[start : start + 5].tobytes() for fields in runs for start in range(15)}
    windows, restarted = (Windows(case, ["pressure"], batch=64, seed=0) for _ in range(2))
    batches = [windows.at(step, ALL) for step in range(windows.steps + 1)]
    assert {window.tobytes() for batch in batches for window in batch} == real
    np.testing.assert_array_equal(restarted.at(windows.steps, slice(1, None, 2)), batches[-1][1::2])
