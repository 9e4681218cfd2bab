import copy

import pytest
import torch
from torch import nn

from phyip.runs.scale.linear import quickened

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")


@pytest.fixture
def pair():
    torch.manual_seed(0)
    plain = nn.Sequential(nn.Linear(64, 96), nn.GELU(), nn.Linear(96, 64, bias=False))
    return plain, quickened(copy.deepcopy(plain))


def calls(function):
    with torch.profiler.profile() as profile:
        function()
    return sum(event.name == "mkldnn::_linear_pointwise" for event in profile.events())


@pytest.mark.parametrize(
    "view", [lambda x: x, lambda x: x.transpose(0, 1), lambda x: x[::2], lambda x: x[:1].expand_as(x)]
)
@torch.no_grad()
def test_without_gradients_it_takes_onednn_and_agrees_with_torch(pair, view):
    (plain, quick), x = pair, view(torch.randn(60, 24, 64))
    assert calls(lambda: quick(x)) == 2
    torch.testing.assert_close(quick(x), plain(x))


def test_training_keeps_its_bits(pair):
    x = torch.randn(600, 64)
    assert calls(lambda: [model(x).square().sum().backward() for model in pair]) == 0
    torch.testing.assert_close(*([p.grad for p in model.parameters()] for model in pair), rtol=0, atol=0)


@pytest.mark.parametrize(
    "use",
    [
        lambda model, x: model.double()(x.double()),
        lambda model, x: torch.autocast("cpu")(model)(x),
        lambda model, x: torch.func.jvp(model, (x,), (x,))[1],
        lambda model, x: torch.vmap(model)(torch.stack([x, x])),
        lambda model, x: torch.export.export(model, (x,)).module()(x),
        lambda model, x: model(x[:3]),
    ],
)
@torch.no_grad()
def test_any_other_use_is_left_to_torch(pair, use):
    x = torch.randn(600, 64)
    torch.testing.assert_close(*(use(model, x) for model in pair), rtol=0, atol=0)


@torch.no_grad()
def test_a_dual_number_keeps_its_tangent(pair):
    x, forward = torch.randn(600, 64), torch.autograd.forward_ad
    with forward.dual_level():
        torch.testing.assert_close(*(forward.unpack_dual(model(forward.make_dual(x, x))).tangent for model in pair))
