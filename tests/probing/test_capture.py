import pytest
import torch
from torch import nn

from phyip import InputError, capture, list_layers
from phyip.probing.capturing import editing, find_layers


class Restless(nn.Module):
    """Changes its own state in every way that a forward pass can."""

    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(5, 4, max_norm=0.1)
        self.blocks = nn.ModuleList(nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4)) for _ in range(2))
        self.register_buffer("count", torch.zeros(()))
        self.register_buffer("last", torch.zeros(1))

    def forward(self, tokens, fail=False):
        self.count += 1
        hidden = self.last = self.table(tokens)
        for block in self.blocks:
            hidden = block(hidden)
        if fail:
            raise RuntimeError("the model broke")
        return hidden


def state(model):
    return (
        {name: tensor.tolist() for name, tensor in model.state_dict().items()},
        [(p.requires_grad, None if p.grad is None else p.grad.tolist()) for p in model.parameters()],
        [(module.training, list(module._forward_hooks)) for module in model.modules()],
    )


@pytest.mark.parametrize("fail", [False, True])
def test_the_model_is_left_as_it_was(fail):
    model = Restless()
    model.blocks[0](torch.randn(3, 4)).square().sum().backward()
    model.blocks[1].eval().requires_grad_(False).register_forward_hook(lambda *_: None)
    before = state(model)
    if fail:
        with pytest.raises(RuntimeError, match="broke"):
            capture(model, (torch.arange(5), True), "blocks.*")
    else:
        assert not capture(model, torch.arange(5), "blocks.*")["blocks.0"].requires_grad
    assert state(model) == before
    assert torch.is_grad_enabled()


def test_the_values_are_the_layers_own():
    model, x = nn.Sequential(nn.Linear(3, 4), nn.ReLU(inplace=True)), torch.randn(9, 3)
    found = capture(model, x.numpy(), ["0", "1"])
    assert torch.equal(found["0"], model[0](x))
    assert torch.equal(found["1"], model(x))


def test_a_single_star_stops_at_a_dot():
    assert find_layers(Restless(), "blocks.*") == ["blocks.0", "blocks.1"]
    assert len(find_layers(Restless(), "blocks.**")) == 6


def test_the_listing_gives_shapes_and_calls():
    table = list_layers(Restless(), torch.arange(5)).set_index("layer")
    assert table.loc["blocks.0.1"].tolist() == ["BatchNorm1d", 1, (5, 4)]
    assert table.loc["blocks", "calls"] == 0


def test_editing_changes_the_first_of_several_outputs_and_then_stops():
    model, x = nn.Sequential(nn.GRU(2, 3)), torch.randn(4, 1, 2)
    with editing(model, "0", torch.zeros_like):
        sequence, last = model(x)
    assert not sequence.any()
    assert last.any()
    assert model(x)[0].any()


def test_a_lazy_model_is_refused():
    with pytest.raises(InputError, match="Run it once"):
        capture(nn.Sequential(nn.LazyLinear(2)), torch.ones(1, 3), "0")
