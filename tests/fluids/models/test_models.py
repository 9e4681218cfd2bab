from dataclasses import replace

import h5py
import numpy as np
import pytest
import torch

import phyip
from phyip import InputError
from phyip.fluids import figures
from phyip.fluids.models import backbones, published
from phyip.fluids.models.forecaster import ARCHITECTURES, build_network, vrmse
from phyip.fluids.models.networks import Network
from phyip.fluids.system import cases
from phyip.fluids.system.well.statistics import read_statistics
from phyip.probing import affects_output
from phyip.runs.settings import Settings
from phyip.training import Schedule, seeded, train

SMOKE, LAPTOP = Settings("smoke", device="cpu"), Settings(device="cpu")


def test_vrmse_is_the_wells():
    from the_well.benchmark.metrics import VRMSE
    from the_well.data.datasets import WellMetadata

    prediction, truth = torch.randn(2, 3, 4, 8, 6, generator=torch.Generator().manual_seed(0))
    about = WellMetadata("", 2, (8, 6), [], [], {}, {}, [], 1, [1], [1])
    torch.testing.assert_close(
        vrmse(prediction, truth), VRMSE()(prediction.movedim(1, -1), truth.movedim(1, -1), about)
    )


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("flow", ["layer", "convection", "blast"])
def test_each_shipped_backbone_loads_with_its_normaliser_and_uses_the_probed_layer(flow, architecture, monkeypatch):
    monkeypatch.setattr("phyip.runs.training.pretraining.train", None)
    case = cases.choose(LAPTOP)[flow]
    loaded = [backbones.load(case, architecture, seed=seed) for seed in backbones.seeds(case)]
    assert len({log[-1] for _, log in loaded if log[-1] < log[0]}) == 3
    model = loaded[0][0]
    assert (model.std_delta != 1).all()
    frames = model.mean + model.std * torch.randn(1, 4, len(model.channels), *case.grid)
    captured = phyip.capture(model, frames, model.anatomy.probed)[model.anatomy.probed]
    torch.testing.assert_close(model.encode(frames), captured)
    assert min(captured.shape[2:]) >= 4
    assert affects_output(model, model.anatomy.probed, frames)


@pytest.mark.parametrize(("files", "megabytes"), [("*/weights/*", 60), ("shipped/*/*", 10)])
def test_what_ships_stays_small(files, megabytes):
    assert 0 < sum(file.stat().st_size for file in backbones.SHIPPED.parents[1].glob(files)) <= megabytes * 1e6


def test_a_silent_network_gives_persistence():
    case = cases.choose(SMOKE)["layer"]
    model = backbones.untrained(backbones.recipe(case, "UNetConvNext"), 0)
    for parameter in model.network.out_proj.parameters():
        parameter.data.zero_()
    frames = torch.randn(2, 4, 4, *case.grid)
    torch.testing.assert_close(model(frames), frames[:, -1])


def test_pretraining_on_real_data_takes_its_statistics_and_leaves_out_the_stored_energy(copy_of):
    root = copy_of("convective_envelope_rsg")
    model, _ = backbones.load(cases.choose(SMOKE, root, max_cells=16)["convection"], "UNetClassic")
    assert model.channels == ["density", "pressure", "velocity_r", "velocity_theta", "velocity_phi"]
    np.testing.assert_allclose(model.mean.flatten(), read_statistics(str(root), model.channels)["mean"], rtol=1e-6)


@pytest.mark.parametrize("architecture", ["UNetConvNext", "UNetClassic"])
def test_a_saved_pretrained_model_predicts_the_state(layer, tmp_path, architecture):
    network = build_network(architecture, backbones.sizes("smoke", architecture, 2), 4, (32, 48)).eval()
    network.save_pretrained(tmp_path / "models" / f"{architecture}-{layer.name}")
    case = cases.choose(SMOKE, layer, checkpoints=tmp_path / "models")["layer"]
    found = read_statistics(str(layer), case.reader("test").channels)
    mean, std = (torch.tensor(found[name], dtype=torch.float32)[:, None, None] for name in ("mean", "std"))
    frames = torch.from_numpy(case.reader("test").piece(0, 0).windows()[0])
    expected = mean + std * network(((frames - mean) / std).flatten(1, 2))
    torch.testing.assert_close(Network(architecture).model(case)(frames), expected, atol=1e-4, rtol=1e-4)
    assert {case.group(run) for run in case.reader("test").runs} == {cases.SEEN}


@pytest.mark.parametrize("architecture", published.FOURIER)
@pytest.mark.parametrize("old", [True, False])
def test_a_fourier_checkpoint_is_run_as_it_was_trained(layer, tmp_path, monkeypatch, architecture, old):
    for path in layer.rglob("*.hdf5"):  # a steady flow, which either kind can learn
        with h5py.File(path, "r+") as file:
            for field in ("t0_fields/density", "t0_fields/pressure", "t1_fields/velocity"):
                file[field][0] = file[field][0, :1]
    case = cases.choose(SMOKE, layer, checkpoints=tmp_path / "models")["layer"]
    found = read_statistics(str(layer), case.reader("test").channels)
    mean, std = (torch.tensor(found[name], dtype=torch.float32)[:, None, None] for name in ("mean", "std"))
    frames = torch.from_numpy(np.stack([case.reader("test").piece(run, 0, 4).fields for run in range(5)]))
    scaled = (frames - mean) / std
    with seeded(0):
        network = build_network(architecture, {"modes1": 2, "modes2": 2, "hidden_channels": 8}, 4, (32, 48))

    def as_trained(x):
        return network.model.projection(network.model.lifting(x.flatten(1, 2))) if old else network(x.flatten(1, 2))

    part = scaled[..., :4, :4]
    train(network, lambda _: (as_trained(part) - part[:, -1]).square().mean(), Schedule(40, 1e-2))
    network.save_pretrained(tmp_path / "models" / f"{architecture}-{layer.name}")
    model = Network(architecture).model(case)
    torch.testing.assert_close(model(frames), mean + std * as_trained(scaled), atol=1e-4, rtol=1e-4)
    assert affects_output(model, model.anatomy.probed, frames)
    torch.testing.assert_close(
        model.encode(frames), phyip.capture(model, frames, model.anatomy.probed)[model.anatomy.probed]
    )
    monkeypatch.setattr("phyip.fluids.figures.tables.ARCHITECTURES", [architecture])
    assert ("never trained its spectral blocks" in figures.caveats({"layer": case})) == old


def test_too_many_processes_for_batch_normalisation_are_refused():
    recipe = backbones.recipe(cases.choose(LAPTOP)["blast"], "UNetClassic")
    backbones._require_two_values(recipe, 4)
    recipe = replace(recipe, sizes=backbones.sizes("paper", "UNetClassic", 3), batch=8)
    backbones._require_two_values(recipe, 4)
    with pytest.raises(InputError, match="at most 4 processes"):
        backbones._require_two_values(recipe, 5)


def test_a_checkpoint_that_is_missing_damaged_or_for_other_data_is_refused(layer, tmp_path):
    folder = tmp_path / "models" / f"UNetClassic-{layer.name}"
    build_network("UNetClassic", {"init_features": 1}, 3, (32, 48)).save_pretrained(folder)
    case = cases.choose(SMOKE, layer, checkpoints=folder.parent)["layer"]
    with pytest.raises(InputError, match="maps 12 channels to 3"):
        published.load(case, "UNetClassic")
    with pytest.raises(InputError, match=r"FNO-turbulent_radiative_layer_2D did not load"):
        published.load(case, "FNO")
    (folder / "model.safetensors").write_bytes(b"Not found")
    with pytest.raises(InputError, match="did not load"):
        published.load(case, "UNetClassic")
    assert cases.choose(SMOKE, layer, checkpoints=folder.parent)["layer"] != case
