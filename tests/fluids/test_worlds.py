from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.integrate import solve_ivp

from phyip import InputError, fluids
from phyip.fluids import claims
from phyip.fluids.worlds import FRAME_TIME, GasModel
from phyip.runs.results import Results
from phyip.runs.settings import Settings

LAPTOP = Settings(device="cpu")


@pytest.mark.parametrize("world", [*fluids.WORLDS.values(), fluids.STRANGER])
def test_a_uniform_gas_cools_by_the_chapters_equation(world):
    def rate(time, pressure):
        return -16 * 1.2 * pressure * np.exp(-(np.log(pressure / 1.2 / world.peak) ** 2) / (2 * world.width**2)) / 1.5

    exact = solve_ivp(rate, (0, FRAME_TIME), [1.1], rtol=1e-9).y[0, -1]
    frame = np.ones((4, 16, 16)) * np.reshape([1.2, 1.1, 0.3, 0], (4, 1, 1))
    np.testing.assert_allclose(fluids.next_frame(frame, world)[1] - 1.1, exact - 1.1, rtol=0.06)


def test_a_worlds_law_gives_its_own_next_frame_and_no_others(chapter_functions):
    law, (own, other, _) = chapter_functions("15").law, fluids.WORLDS.values()
    runs = fluids.stirred_runs(own, 2, "test", 0)
    change = runs[:, -1, 1] - runs[:, -2, 1]
    np.testing.assert_array_equal(law(own, runs[:, :-1]), change)
    assert (law(other, runs[:, :-1]) - change).std() > 0.1 * change.std()
    assert not np.allclose(runs, fluids.stirred_runs(own, 2, "fit", 0))


@pytest.mark.parametrize("world", ["cool peak", "middle peak"])
def test_a_shipped_model_of_one_frame_is_named_for_its_world(chapter_functions, monkeypatch, world):
    """The positive control: without it, the ladder's silence on the three flows would mean nothing."""
    monkeypatch.setattr("phyip.runs.training.train", None)
    chapter = chapter_functions("15", run=SimpleNamespace(settings=LAPTOP))
    row = chapter.identify(fluids.WORLDS[world], 1, 0, LAPTOP)
    assert row["named"] == claims.closest(row) == world


def test_an_untrained_model_is_named_for_no_world(chapter_functions):
    torch.manual_seed(0)
    report = chapter_functions("15", run=SimpleNamespace(settings=LAPTOP)).interrogate(GasModel(1), 1)
    assert report.law["test"] is None


def test_a_context_longer_than_a_run_is_refused():
    with pytest.raises(InputError, match="1 to 4 frames"):
        fluids.gas_model(LAPTOP, fluids.STRANGER, 5, 0)


def test_right_wrong_and_withheld_names_are_counted_apart():
    named = [("a", "a"), ("a", None), ("b", "a"), ("b", "b"), ("stranger", "a"), ("stranger", None)]
    rows = Results([{"world": world, "named": name, "frames": 1, "errors": {"a": 1, "b": 2}} for world, name in named])
    assert [count.value for count in claims.X18.measure(rows).values()] == [2, 1, 2, 1]
