"""The feature axis, where every axis has the same size so that shapes tell nothing."""

import pytest
import torch
from torch import nn

from phyip import InputError, removing
from phyip.probing.axes import feature_axes

N = 4
X = torch.linspace(-1, 1, N**3).reshape(N, N, N)


class Custom(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.conv, self.linear, self.gru = nn.Conv1d(N, N, 1), nn.Linear(N, N), nn.GRU(N, N, batch_first=True)
        self.function = function

    def forward(self, x):
        return self.function(self, x)


@pytest.mark.parametrize(
    ("function", "axis"),
    [
        (lambda m, x: x + m.conv(x).relu_(), 1),
        (lambda m, x: m.conv(x).transpose(1, 2).contiguous().tanh(), -1),
        (lambda m, x: m.conv(x).mT, -1),
        (lambda m, x: m.linear(m.conv(x).permute(0, 2, 1)).movedim(-1, 1), 1),
        (lambda m, x: m.gru(m.conv(x).swapaxes(1, 2)), -1),
        (lambda m, x: m.conv(x) * m.linear(x.mean(-1))[:, :, None].sigmoid(), 1),
        (lambda m, x: torch.cat([m.conv(x), x], 1)[:, :N, ::2], 1),
        (lambda m, x: m.conv(x).reshape(N, N, 2, 2).mean(-1), 1),
        (lambda m, x: torch.stack([m.conv(x)] * N, 1), 2),
        (lambda m, x: torch.stack([m.conv(x)] * N, 1).sum(dim=1), 1),
        (lambda m, x: torch.einsum("bi...,io->b...o", m.conv(x), m.linear.weight), -1),
        (lambda m, x: torch.fft.irfft(torch.fft.rfft(m.conv(x))), 1),
        (lambda m, x: m.linear.weight @ m.conv(x), 1),
        (lambda m, x: nn.functional.layer_norm(m.conv(x), (N, N)), 1),
        (lambda m, x: m.conv(x).flatten(1), -1),
        (lambda m, x: m.conv(x) + m.linear(x), None),
        (lambda m, x: x.sin(), None),
    ],
)
def test_a_block_takes_the_axis_from_what_produced_its_output(function, axis):
    assert feature_axes(nn.Sequential(Custom(function)), X, ["0"]) == {"0": axis}


def test_each_type_of_module_gives_its_axis():
    first = [nn.Identity(), nn.Conv1d(N, N, 1), nn.BatchNorm1d(N), nn.GELU(), nn.GroupNorm(2, N)]
    first += [nn.InstanceNorm1d(N), nn.MaxPool1d(1), nn.AdaptiveAvgPool1d(N), nn.ConvTranspose1d(N, N, 1)]
    last = [nn.Linear(N, N), nn.Dropout(), nn.LayerNorm(N), nn.TransformerEncoderLayer(N, 2, 8), nn.LSTM(N, N)]
    model = nn.Sequential(*first, *last)
    axes = feature_axes(model, X, [str(index) for index in range(len(model))])
    assert list(axes.values()) == [1] * len(first) + [-1] * len(last)


def test_an_axis_that_cannot_be_followed_is_told_by_what_comes_next():
    mixer = nn.Sequential(Custom(lambda m, x: m.gru(x)[0] + m.linear(x.mT).mT), nn.LayerNorm(N))
    assert feature_axes(mixer, X, ["0"]) == {"0": -1}
    residual = Custom(lambda m, x: m.branch(x.sin()) + m.conv(x))
    residual.branch = nn.Tanh()
    assert feature_axes(residual, X, ["branch"]) == {"branch": 1}


def test_stacked_calls_tokens_and_idle_layers():
    model = Custom(lambda m, x: m.linear(m.conv(m.conv(x))))
    assert feature_axes(model, X, ["conv", "linear", "gru"], "stack") == {"conv": 2, "linear": -1, "gru": -1}
    assert feature_axes(model, X, ["conv[..., 1:]", "conv[..., 0]"], 0) == {"conv[..., 1:]": 1, "conv[..., 0]": -1}
    assert feature_axes(nn.Sequential(nn.Tanh()), X, ["0"]) == {"0": -1}


def test_removing_takes_the_axis_from_the_type_or_the_width_or_asks():
    model, direction = nn.Sequential(nn.Conv1d(N, N, 1), nn.Tanh()), torch.eye(N)[0]
    for layer, x in ("0", X), ("1", X[..., :3]):
        with removing(model, layer, direction):
            assert model(x).abs().amax((0, 2)).bool().tolist() == [False, True, True, True]
    with pytest.raises(InputError, match="Set feature_axis"), removing(model, "1", direction):
        model(X)
