import copy

import pytest
import torch
from torch import nn

from phyip import InputError
from phyip.fluids.models import trimmed
from phyip.fluids.models.forecaster import build_network
from phyip.training import seeded


@pytest.mark.parametrize("cells", [(9, 8, 12), (4, 4, 4), (1, 2, 3)])
def test_the_quick_convolution_has_torchs_output_and_gradients(cells):
    with seeded(0):
        plain = nn.Conv3d(3, 3, 7, padding=3, groups=3).double()
        x, along = torch.randn(2, 2, 3, *cells, dtype=torch.double)
    trimmed.quicken(quick := copy.deepcopy(plain))
    found = []
    for layer in (plain, quick):
        output = layer(x.requires_grad_())
        found.append([output, *torch.autograd.grad(output, [x, *layer.parameters()], along)])
    assert "Convolution" not in type(found[1][0].grad_fn).__name__
    torch.testing.assert_close(*found)


def test_a_trimmed_unet_is_the_whole_one_with_its_inner_levels_bypassed():
    with seeded(0):
        whole, x = build_network("UNetClassic", {"init_features": 2}, 1, (16, 16)).eval(), torch.randn(2, 4, 16, 16)
    short, neck = trimmed.UNetClassic(whole, 2), []
    whole.encoder3.register_forward_hook(lambda module, inputs, output: neck.append(output))
    whole.decoder3.register_forward_hook(lambda *_: neck[0])
    torch.testing.assert_close(whole(x), short(x))
    assert neck[0].shape[2:] == (4, 4)
    with pytest.raises(InputError, match="1, 2 or 3 levels"):
        trimmed.UNetClassic(whole, 4)
