from dataclasses import replace

import psutil
import pytest
import torch

from phyip import InputError
from phyip.fluids import backbones, cases
from phyip.fluids.models import ARCHITECTURES, build_network
from phyip.fluids.networks import needs
from phyip.runs.scale import plan
from phyip.runs.settings import Settings
from phyip.training import Schedule

PAPER = Settings("paper", device="cpu")
LARGE = [pytest.mark.large, pytest.mark.skipif(psutil.virtual_memory().total < 12e9, reason="needs 12 GB of memory")]


@pytest.mark.parametrize(
    ("architecture", "millions"), [("UNetConvNext", 18.6), ("UNetClassic", 17.5), ("FNO", 19.0), ("TFNO", 19.3)]
)
def test_each_model_has_the_size_that_the_benchmark_reports(architecture, millions):
    network = build_network(architecture, backbones.sizes("paper", architecture, 2), 4, (32, 32))
    assert sum(p.numel() for p in network.parameters()) / 1e6 == pytest.approx(millions, abs=0.1)


@pytest.mark.parametrize(
    ("data_set", "flow", "architecture"),
    [
        *(("turbulent_radiative_layer_2D", "layer", name) for name in ARCHITECTURES),
        *(pytest.param("supernova_explosion_64", "blast", name, marks=LARGE) for name in ARCHITECTURES),
    ],
)
def test_each_model_is_pretrained_for_one_step_at_full_size(
    data_set, flow, architecture, copy_of, monkeypatch, tmp_path
):
    monkeypatch.setenv("PHYIP_STORE", str(tmp_path / "store"))
    case = cases.choose(PAPER, copy_of(data_set), max_cells=16)[flow]
    short = replace(backbones.recipe(case, architecture), schedule=Schedule(1, 1e-3, weight_decay=0), batch=3)
    monkeypatch.setattr(backbones, "recipe", lambda *_: short)

    def probed(model):
        return [p.detach() for p in model.get_submodule(model.anatomy.probed).parameters()]

    before = probed(backbones.untrained(short))
    model, _ = backbones.load(case, architecture)
    assert all(
        new.isfinite().all() and not torch.equal(old, new) for old, new in zip(before, probed(model), strict=True)
    )
    for file in (tmp_path / "store" / "backbones").iterdir():
        file.unlink()  # gigabytes, which pytest would keep


def test_the_paper_profile_names_the_data_that_it_lacks(layer):
    with pytest.raises(InputError, match=r"(?s)GPU.*convective_envelope_rsg.*supernova_explosion_64") as refusal:
        plan.require(needs(cases.choose(PAPER, layer)), PAPER)
    assert layer.name not in str(refusal.value)
