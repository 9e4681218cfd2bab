"""Targets that are linear in the input, in layouts that could hide this from the raw-input control."""

import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence

import phyip
from phyip import Batch

ECHO = nn.Sequential(nn.Identity())


class Taking(nn.Sequential):
    def forward(self, x, extra):
        return super().forward(x)


def raw_r2(model, splits, make, **options):
    report = phyip.audit(model, *([make(x) for x, _ in split] for split in splits), draws=4, **options)
    assert report.verdict["test"] == "trivial"
    return report.estimate(method="raw_input").value


def test_time_first_inputs_with_as_many_rows_as_times(data):
    assert raw_r2(ECHO, data(shape=(16, 3), rows=16), lambda x: (x, x[..., 0].T), batch_axis=1) > 0.999


def test_packed_sequences(data):
    lengths = torch.arange(20) % 4 + 3

    def pack(x):
        return Batch(pack_padded_sequence(x, lengths, True, False), x[..., 0], torch.arange(6) < lengths[:, None])

    assert raw_r2(nn.Sequential(nn.GRU(3, 16)), data(shape=(6, 3), rows=20), pack) > 0.999


def test_a_shared_mask_that_looks_like_rows_in_one_batch(data):
    train, test = data(shape=(16, 3), rows=20)
    splits = ([(train[0][0][:16], None), *train[1:]], test)
    assert raw_r2(Taking(nn.Identity()), splits, lambda x: ((x, torch.eye(16)), x[..., 0])) > 0.999


@pytest.mark.parametrize("sequence", [None, False])
def test_a_wide_stencil_that_looks_both_ways(data, sequence):
    model = nn.Sequential(nn.Conv1d(1, 1, 7, padding=3)).requires_grad_(False)
    splits = data(shape=(1, 12), rows=20)
    assert raw_r2(model, splits, lambda x: (x, model(x)[:, 0]), feature_axis=1, sequence=sequence) > 0.999


def test_without_the_raw_control_nothing_is_learned(data):
    model = nn.Sequential(nn.Linear(4097, 2)).requires_grad_(False)
    model[0].weight.copy_(torch.eye(2, 4097))
    report = phyip.audit(model, *data(lambda x: x[:, 0], (4097,), 60), draws=4)
    assert report.verdict["test"] == "inconclusive"
    assert "raw_input" in report.explanation["test"]


@pytest.mark.parametrize("channels", [2, -1])
@pytest.mark.parametrize("target", ["sum", "mean", "each cell"])
def test_the_raw_control_reads_stacked_frames_with_their_channels_first_or_last(channels, target):
    class Stacked(nn.Module):
        def __init__(self):
            super().__init__()
            self.mix = nn.Conv2d(6, 8, 1)

        def forward(self, frames):
            return self.mix(frames.movedim(channels, 2).flatten(1, 2))

    frames = torch.randn(100, 2, 3, 16, 12, generator=torch.Generator().manual_seed(0))
    labels = frames[:, -1, 1].mean((1, 2)) if target == "mean" else frames[:, -1, 1]
    frames, volumes = frames.movedim(2, channels), torch.ones(16, 12) if target == "sum" else None
    train, test = ([phyip.Batch(frames[rows], labels[rows], volumes=volumes)] for rows in (slice(70), slice(70, 100)))
    report = phyip.audit(Stacked(), train, test, "mix", feature_axis=1, controls=["raw_input"], history=2)
    assert report.estimate(method="raw_input").value > 0.999
    assert report.verdict["test"] == "trivial"


@pytest.mark.parametrize(("shift", "wrap"), [(10, False), (31, False), (-13, False), (17, True)])
def test_a_delay_or_shift_of_any_length(data, shift, wrap):
    def shifted(x):
        padded = x if wrap else nn.functional.pad(x, (0, 0, 0, 40))
        return padded.roll(shift, 1)[:, :40]

    class Shift(nn.Sequential):
        def forward(self, x):
            return super().forward(shifted(x))

    report = phyip.audit(Shift(nn.Identity()), *data(shifted, (40, 1), 20))
    assert report.verdict["test"] == "trivial"
    assert report.estimate(method="raw_input").value > 0.999


def test_the_shuffled_control_reads_the_time_and_is_no_draw(data):
    clock = torch.arange(6.0)[:, None]

    def shuffled_r2(change):
        def batch(at, x):
            x = torch.cat([x, clock.expand(len(x), 6, 1)], 2)
            return Batch(change(x), x[..., 2] + x[..., 0], ids=100 * at + torch.arange(len(x)))

        train, test = data(lambda x: x, (6, 2), 40)
        batches = [batch(at, x) for at, (x, _) in enumerate(train + test)]
        return phyip.audit(ECHO, batches[:3], batches[3:], controls=["shuffled"]).estimate(method="shuffled").value

    r2 = shuffled_r2(lambda x: x)
    assert r2 == pytest.approx(35 / 47, abs=0.05)  # the clock's share of the variance
    assert shuffled_r2(lambda x: x.nextafter(x + 1)) == pytest.approx(r2, abs=1e-6)
