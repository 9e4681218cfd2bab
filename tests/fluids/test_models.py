import copy
import subprocess
import sys

import pytest
import torch
from torch import nn

from phyip import InputError, vision
from phyip.fluids import backbones, cases, models
from phyip.fluids.models import build_network, vrmse
from phyip.runs.settings import Settings
from phyip.training import seeded

SMOKE = Settings("smoke", device="cpu")


def test_vrmse_is_the_wells():
    from the_well.benchmark.metrics import VRMSE
    from the_well.data.datasets import WellMetadata

    prediction, truth = torch.randn(2, 3, 4, 8, 6, generator=torch.Generator().manual_seed(0))
    about = WellMetadata("", 2, (8, 6), [], [], {}, {}, [], 1, [1], [1])
    torch.testing.assert_close(
        vrmse(prediction, truth), VRMSE()(prediction.movedim(1, -1), truth.movedim(1, -1), about)
    )


def test_a_silent_network_gives_persistence():
    case = cases.choose(SMOKE)["layer"]
    model = backbones.untrained(backbones.recipe(case, "UNetConvNext"))
    for parameter in model.network.out_proj.parameters():
        parameter.data.zero_()
    frames = torch.randn(2, 4, 4, *case.grid)
    torch.testing.assert_close(model(frames), frames[:, -1])


@pytest.mark.parametrize("cells", [(9, 8, 12), (4, 4, 4), (1, 2, 3)])
def test_the_quick_convolution_has_torchs_output_and_gradients(cells):
    with seeded(0):
        plain = nn.Conv3d(3, 3, 7, padding=3, groups=3).double()
        x, along = torch.randn(2, 2, 3, *cells, dtype=torch.double)
    models.use_fft_gradients(quick := nn.Sequential(copy.deepcopy(plain)))
    found = []
    for layer in (plain, quick):
        output = layer(x.requires_grad_())
        found.append([output, *torch.autograd.grad(output, [x, *layer.parameters()], along)])
    assert "Convolution" not in type(found[1][0].grad_fn).__name__
    torch.testing.assert_close(*found)


def test_a_trimmed_unet_is_the_whole_one_with_its_inner_levels_bypassed():
    with seeded(0):
        whole, x = build_network("UNetClassic", {"init_features": 2}, 1, (16, 16)).eval(), torch.randn(2, 4, 16, 16)
    short, neck = models.UNetClassic(whole, 2), []
    whole.encoder3.register_forward_hook(lambda module, inputs, output: neck.append(output))
    whole.decoder3.register_forward_hook(lambda *_: neck[0])
    torch.testing.assert_close(whole(x), short(x))
    assert neck[0].shape[2:] == (4, 4)
    with pytest.raises(InputError, match="1, 2 or 3 levels"):
        models.UNetClassic(whole, 4)


# In a new process, whatever builds are installed, torchvision's extension fails to load as it does beside a CPU torch.
WITHOUT_THE_EXTENSION = """
import pytest, torch
from phyip.fluids.models import network_class
from phyip.vision import import_torchvision

def refuse(path):
    raise OSError("libcudart.so: cannot open shared object file")

torch.ops.load_library = refuse
with pytest.raises(RuntimeError, match="torchvision::nms does not exist"):
    import torchvision

network = network_class("UNetConvNext")(2, 3, 2, (8, 8), stages=1, init_features=4)
assert network(torch.ones(1, 2, 8, 8)).shape == (1, 3, 8, 8)
with pytest.raises(RuntimeError, match="Couldn't load custom C"):
    import_torchvision().ops.nms(torch.ones(1, 4), torch.ones(1), 0.5)
"""


def test_the_wells_models_run_where_torchvisions_extension_cannot_load():
    done = subprocess.run([sys.executable, "-c", WITHOUT_THE_EXTENSION], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_any_other_failure_of_torchvision_is_raised_at_once(tmp_path, monkeypatch, capsys):
    (tmp_path / "torchvision.py").write_text("print('tried')\nraise RuntimeError('different CUDA major versions')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "torchvision", raising=False)
    with pytest.raises(RuntimeError, match="different CUDA"):
        vision.import_torchvision()
    assert capsys.readouterr().out == "tried\n"
