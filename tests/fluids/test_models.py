import numpy as np
import pytest
import torch

import phyip
from phyip import InputError
from phyip.fluids import backbones, cases, published, study
from phyip.fluids.models import ARCHITECTURES, build_network, vrmse
from phyip.fluids.subjects import Subject
from phyip.fluids.well.statistics import read_statistics
from phyip.probing.inspection import affects_output
from phyip.runs import plan
from phyip.runs.settings import Settings
from phyip.runs.training import Schedule, train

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
    monkeypatch.setattr("phyip.runs.backbones.train", None)
    case = cases.choose(LAPTOP)[flow]
    model, log = backbones.load(case, architecture)
    assert log[-1] < log[0]
    assert (model.std_delta != 1).all()
    frames = model.mean + model.std * torch.randn(1, 4, len(model.channels), *case.grid)
    captured = phyip.capture(model, frames, model.anatomy.probed)[model.anatomy.probed]
    torch.testing.assert_close(model.encode(frames), captured)
    assert affects_output(model, model.anatomy.probed, frames)


def test_all_shipped_weights_fit_in_40_megabytes():
    assert sum(file.stat().st_size for file in backbones.SHIPPED.parents[1].glob("*/weights/*")) <= 40e6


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


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_saved_pretrained_model_predicts_the_state(layer, tmp_path, architecture):
    network = build_network(architecture, backbones.sizes("smoke", architecture, 2), 4, (32, 48)).eval()
    network.save_pretrained(tmp_path / "models" / f"{architecture}-{layer.name}")
    case = cases.choose(SMOKE, layer, checkpoints=tmp_path / "models")["layer"]
    found = read_statistics(str(layer), case.reader("test").channels)
    mean, std = (torch.tensor(found[name], dtype=torch.float32)[:, None, None] for name in ("mean", "std"))
    frames = torch.from_numpy(case.reader("test").piece(0, 0).windows()[0])
    expected = mean + std * network(((frames - mean) / std).flatten(1, 2))
    torch.testing.assert_close(Subject(architecture).model(case)(frames), expected, atol=1e-4, rtol=1e-4)
    assert {case.group(run) for run in case.reader("test").runs} == {cases.SEEN}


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


@pytest.mark.parametrize(
    ("architecture", "millions"), [("UNetConvNext", 18.6), ("UNetClassic", 17.5), ("FNO", 19.0), ("TFNO", 19.3)]
)
def test_each_model_has_the_benchmarks_size_and_takes_a_step(architecture, millions):
    network = build_network(architecture, backbones.sizes("paper", architecture, 2), 4, (32, 32))
    assert sum(p.numel() for p in network.parameters()) / 1e6 == pytest.approx(millions, abs=0.1)
    frames, before = torch.randn(2, 16, 32, 32), next(network.parameters()).clone()
    train(network, lambda step: vrmse(network(frames), frames[:, :4]).mean(), Schedule(1, 1e-3))
    assert not torch.equal(next(network.parameters()), before)


@pytest.mark.parametrize("architecture", ["UNetConvNext", "UNetClassic", "FNO"])
def test_the_benchmark_sizes_also_take_a_step_in_three_dimensions(architecture):
    # At 16 modes a 3-D Fourier operator has 300 million weights, so its width alone is cut here.
    sizes = backbones.sizes("paper", architecture, 3) | ({"hidden_channels": 16} if architecture == "FNO" else {})
    network, frames = build_network(architecture, sizes, 6, (16, 16, 16)), torch.randn(2, 24, 16, 16, 16)
    before = next(network.parameters()).clone()
    train(network, lambda step: vrmse(network(frames), frames[:, :6]).mean(), Schedule(1, 1e-3))
    assert not torch.equal(next(network.parameters()), before)


def test_the_paper_profile_names_the_data_that_it_lacks(layer):
    paper = Settings("paper", device="cpu")
    with pytest.raises(InputError, match=r"(?s)GPU.*convective_envelope_rsg.*supernova_explosion_64") as refusal:
        plan.require(study.needs(cases.choose(paper, layer)), paper)
    assert layer.name not in str(refusal.value)
