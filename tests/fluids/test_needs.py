"""The plan, on stand-in files and on tensors that have the real shapes and no contents."""

import weakref
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from phyip import InputError, pretrain
from phyip.benchmarks.well import SHAPES, write_stand_in
from phyip.fluids import backbones
from phyip.fluids.backbones import MAIN
from phyip.fluids.cases import Case, choose
from phyip.fluids.models import ARCHITECTURES, Forecaster, build_network, network_class, vrmse
from phyip.fluids.networks import needs, network_gigabytes
from phyip.machine import Machine
from phyip.probing.capturing import recording
from phyip.runs import settings
from phyip.runs.scale import plan


class Peak(TorchDispatchMode):
    """The most bytes that the tensors made inside the block held together."""

    def __init__(self):
        super().__init__()
        self.live, self.bytes = {}, 0

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **options or {})
        for storage in (leaf.untyped_storage() for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor)):
            if id(storage) not in self.live:
                self.live[id(storage)] = storage.nbytes()
                weakref.finalize(storage, self.live.pop, id(storage))
        self.bytes = max(self.bytes, sum(self.live.values()))
        return result


def peak(profile, architecture, grid, work):
    network_class(architecture)
    with torch.device("meta"):
        network = build_network(architecture, backbones.sizes(profile, architecture, 3), 6, grid)
        model = Forecaster(network, list("abcdef"), dict.fromkeys(("mean", "std", "std_delta"), np.ones(6)))
    with Peak() as found:
        frames = torch.empty(1, 5, 6, *grid, device="meta")
        if work == "pretraining":
            vrmse(model(frames[:, :-1]), frames[:, -1]).mean().backward()
        elif architecture == MAIN:
            model.encode(frames[:, :-1]).mean().backward()
        else:
            with torch.no_grad(), recording(model, [model.anatomy.probed]):
                model(frames[:, :-1])
    return found.bytes / 1e9


@pytest.mark.parametrize("profile", ["laptop", "paper"])
@pytest.mark.parametrize(("work", "grid"), [("pretraining", (128, 128, 256)), ("chapters", (256, 128, 256))])
def test_the_plan_covers_the_largest_network_on_the_envelope(profile, work, grid):
    case = Case(settings.Settings(profile, device="cpu"), "convection", grid, path="the envelope")
    largest = max(peak(profile, architecture, grid, work) for architecture in ARCHITECTURES)
    assert 0.7 < largest / network_gigabytes(case, work) < 1


@pytest.fixture(scope="module")
def well(tmp_path_factory):
    folder = tmp_path_factory.mktemp("well")
    for name in SHAPES:
        for split in ("train", "valid", "test"):
            write_stand_in(folder, name, split, frames=12)
    return folder


@pytest.fixture
def gpu(monkeypatch):
    """gpu(gigabytes) makes this a machine with one such GPU, 16 cores and 256 GB of memory."""
    monkeypatch.setattr("phyip.machine.gpu_count", lambda: 1)
    monkeypatch.setattr("joblib.cpu_count", lambda: 16)
    return lambda size: monkeypatch.setattr(Machine, "here", lambda: Machine(Path("store"), 100, 0, 256, (size,)))


@pytest.mark.parametrize(
    ("profile", "checkpoints", "remedy"),
    [("paper", "", "grid, give max_cells, such as 64"), ("laptop", "account", "leave out checkpoints and give")],
)
def test_the_guides_commands_fit_80_gigabytes_and_a_smaller_gpu_gets_a_remedy(well, gpu, profile, checkpoints, remedy):
    chosen = settings.Settings(profile, device="cuda")
    wanted = pretrain.needs(chosen, well_path=well, checkpoints=checkpoints)
    gpu(80)
    plan.require(wanted, chosen)
    gpu(40)
    with pytest.raises(InputError, match=f"For convective_envelope_rsg .*{remedy}"):
        plan.require(wanted, chosen)
    plan.require(needs(choose(chosen, well / "convective_envelope_rsg", max_cells=64))[1:2], chosen)


def test_the_gpu_memory_in_the_guide_is_planned_even_before_the_data_is_there(well, gpu):
    paper, laptop = settings.Settings("paper"), settings.Settings("laptop")
    found = [choose(paper), choose(paper, well), choose(laptop, well, checkpoints="account")]
    planned = [[round(need.gpu_memory) for need in needs(cases)] for cases in found]
    assert planned == [[14, 56, 22], [14, 56, 22], [4, 69, 22]]
