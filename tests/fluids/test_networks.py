from unittest.mock import Mock

import h5py
import numpy as np
import pytest
import torch

import phyip
from phyip import InputError
from phyip.fluids import backbones, cases, networks, tables
from phyip.fluids.models import build_network
from phyip.fluids.networks import Network
from phyip.fluids.well import read_statistics
from phyip.probing.subject import affects_output
from phyip.runs.settings import Settings
from phyip.training import Schedule, seeded, train

SMOKE = Settings("smoke", device="cpu")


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


@pytest.mark.parametrize("architecture", networks.FOURIER)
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
        model.encode(frames), phyip.capture(model, frames, model.anatomy.probed, calls=-1)[model.anatomy.probed]
    )
    monkeypatch.setattr("phyip.fluids.tables.ARCHITECTURES", [architecture])
    assert ("never trained its spectral blocks" in tables.caveats({"layer": case})) == old


def test_a_checkpoint_that_is_missing_damaged_or_for_other_data_is_refused(layer, tmp_path):
    folder = tmp_path / "models" / f"UNetClassic-{layer.name}"
    build_network("UNetClassic", {"init_features": 1}, 3, (32, 48)).save_pretrained(folder)
    case = cases.choose(SMOKE, layer, checkpoints=folder.parent)["layer"]
    with pytest.raises(InputError, match="maps 12 channels to 3"):
        networks.load_published(case, "UNetClassic")
    with pytest.raises(InputError, match=r"FNO-turbulent_radiative_layer_2D did not load"):
        networks.load_published(case, "FNO")
    (folder / "model.safetensors").write_bytes(b"Not found")
    with pytest.raises(InputError, match="did not load"):
        networks.load_published(case, "UNetClassic")
    assert cases.choose(SMOKE, layer, checkpoints=folder.parent)["layer"] != case


def test_a_model_that_is_replaced_on_the_hub_makes_another_case(layer, hub, monkeypatch):
    def chosen():
        return cases.choose(SMOKE, layer, checkpoints="account")["layer"]

    first = chosen()
    hub.sha = "second"
    assert chosen() != first
    monkeypatch.setattr("huggingface_hub.model_info", Mock(side_effect=ConnectionError))
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: "snapshots/first/config.json")
    assert chosen() == first
