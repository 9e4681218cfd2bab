from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.integrate import solve_ivp

from phyip import Estimate, InputError, fluids
from phyip.fluids import claims
from phyip.fluids.backbones import SHIPPED
from phyip.fluids.worlds import FRAME_TIME, GasModel
from phyip.runs.results import Results
from phyip.runs.settings import Settings
from phyip.runs.training import Pretraining

LAPTOP = Settings(device="cpu")


@pytest.mark.parametrize("world", [*fluids.WORLDS.values(), fluids.STRANGER, *fluids.POWER_LAWS.values()])
def test_a_uniform_gas_cools_by_the_chapters_equation(world):
    def rate(time, pressure):
        if isinstance(world, fluids.PowerLaw):
            return -16 * 1.2 * pressure * (pressure / 1.2) ** world.exponent / 1.5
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
    """The positive control: without it, the audit's silence on the three flows would mean nothing."""
    monkeypatch.setattr("phyip.runs.training.train", None)
    chapter = chapter_functions("15", run=SimpleNamespace(settings=LAPTOP))
    row = chapter.identify(fluids.WORLDS[world], 1, 0, LAPTOP)
    assert row["named"] == world


@pytest.mark.parametrize(
    ("world", "named"),
    [
        (fluids.WORLDS["hot peak"], "hot peak"),
        (fluids.STRANGER, None),
        (fluids.POWER_LAWS["falling"], "falling"),
        (fluids.POWER_STRANGER, None),
    ],
)
def test_a_shipped_models_forecasts_give_back_its_constants(chapter_functions, monkeypatch, world, named):
    monkeypatch.setattr("phyip.runs.training.train", None)
    row = chapter_functions("15", run=SimpleNamespace(settings=LAPTOP)).fit_law(world, 1, 0, LAPTOP)
    assert {name: fitted.value for name, fitted in row["fitted"].items()} == pytest.approx(vars(world), abs=0.05)
    assert row["named"] == named


def test_the_shipped_gas_weights_are_those_that_the_chapter_loads(chapter_functions, monkeypatch):
    loaded = set()
    monkeypatch.setattr(Pretraining, "load", lambda self, *_, **__: loaded.add(self.file_name()))
    chapter = chapter_functions("15")
    for frames, worlds in {1: chapter.GASES, 4: fluids.WORLDS}.items():
        for world, seed in product(worlds.values(), range(3)):
            fluids.gas_model(LAPTOP, world, frames, seed)
    assert loaded == {file.name for file in SHIPPED.glob("gas-*")}


def test_an_untrained_model_is_named_for_no_world(chapter_functions):
    torch.manual_seed(0)
    report = chapter_functions("15", run=SimpleNamespace(settings=LAPTOP)).interrogate(GasModel(1), fluids.World, 1)
    assert report.law["test"] is None


def test_a_context_longer_than_a_run_is_refused():
    with pytest.raises(InputError, match="1 to 4 frames"):
        fluids.gas_model(LAPTOP, fluids.STRANGER, 5, 0)


def test_right_wrong_and_withheld_names_are_counted_apart():
    named = [("a", "a"), ("a", None), ("b", "a"), ("b", "b"), ("stranger", "a"), ("stranger", None)]
    rows = Results([{"gas": gas, "named": name, "frames": 1, "listed": gas != "stranger"} for gas, name in named])
    fits = rows.assign(true={"peak": 1.0}, fitted={"peak": Estimate.exact(0.75)}, named=None)
    assert {name: found.value for name, found in claims.X18.measure(fits, rows).items()} == {
        "largest error of a fitted constant, one frame seen": 0.25,
        "right law named from forecasts, of 4 models that see one frame": 0,
        "right law named by the audit, of 4 models that see one frame": 2,
        "wrong law named, in 12 tests": 2,
    }
