from dataclasses import replace

import numpy as np
import pytest
import torch

import phyip
from phyip import InputError
from phyip.fluids import backbones, cases
from phyip.fluids.backbones import Windows
from phyip.fluids.models import ARCHITECTURES
from phyip.fluids.reader import Reader
from phyip.fluids.well import read_statistics
from phyip.probing.subject import affects_output
from phyip.runs.settings import Settings

SMOKE, LAPTOP = Settings("smoke", device="cpu"), Settings(device="cpu")
ALL = slice(None)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("flow", ["layer", "convection", "blast"])
def test_each_shipped_backbone_loads_with_its_normaliser_and_uses_the_probed_layer(flow, architecture, monkeypatch):
    monkeypatch.setattr("phyip.runs.training.train", None)
    case = cases.choose(LAPTOP)[flow]
    loaded = [backbones.load(case, architecture, seed=seed) for seed in backbones.seeds(case)]
    assert len({log[-1] for _, log in loaded if log[-1] < log[0]}) == 3
    model = loaded[0][0]
    assert (model.std_delta != 1).all()
    frames = model.mean + model.std * torch.randn(1, 4, len(model.channels), *case.grid)
    captured = phyip.capture(model, frames, model.anatomy.probed, calls=-1)[model.anatomy.probed]
    torch.testing.assert_close(model.encode(frames), captured)
    assert min(captured.shape[2:]) >= 4
    assert affects_output(model, model.anatomy.probed, frames)


@pytest.mark.parametrize(("files", "megabytes"), [("*/weights/*", 60), ("shipped/*/*", 10)])
def test_what_ships_stays_small(files, megabytes):
    assert 0 < sum(file.stat().st_size for file in backbones.SHIPPED.parents[1].glob(files)) <= megabytes * 1e6


def test_pretraining_on_real_data_takes_its_statistics_and_leaves_out_the_stored_energy(copy_of):
    root = copy_of("convective_envelope_rsg")
    model, _ = backbones.load(cases.choose(SMOKE, root, max_cells=16)["convection"], "UNetClassic")
    assert model.channels == ["density", "pressure", "velocity_r", "velocity_theta", "velocity_phi"]
    np.testing.assert_allclose(model.mean.flatten(), read_statistics(str(root), model.channels)["mean"], rtol=1e-6)


def test_too_many_processes_for_batch_normalisation_are_refused():
    recipe = backbones.recipe(cases.choose(LAPTOP)["blast"], "UNetClassic")
    backbones._require_two_rows(recipe, 4)
    recipe = replace(recipe, sizes=backbones.sizes("paper", "UNetClassic", 3), batch=8)
    backbones._require_two_rows(recipe, 4)
    with pytest.raises(InputError, match="at most 4 processes"):
        backbones._require_two_rows(recipe, 5)


@pytest.fixture
def case(copy_of):
    return cases.choose(Settings("smoke", device="cpu"), copy_of("supernova_explosion_64", frames=19))["blast"]


def test_a_pool_serves_many_steps_and_keeps_to_its_memory(case, monkeypatch):
    stretch, read, piece = 12 * 4 * 16**3, [], Reader.piece
    monkeypatch.setattr(backbones, "REAL_POOL", replace(backbones.REAL_POOL, gigabytes=3.5e-9 * stretch))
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
