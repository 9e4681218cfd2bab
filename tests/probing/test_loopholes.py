"""A lead over the controls that rests on inputs out of their sight, or on near copies, is not `learned`."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter1d
from torch import nn

import phyip
from phyip import Batch


class Holding(nn.Module):
    """Its layer holds `law(inputs)` exactly. With its weights drawn afresh, it holds nothing."""

    def __init__(self, law):
        super().__init__()
        self.law, self.layer = law, nn.Identity()
        self.key = nn.Parameter(torch.arange(12.0))

    def forward(self, *inputs):
        return self.layer(self.law(*inputs) * torch.equal(self.key, torch.arange(12.0)))


def ask(law, splits, **options):
    report = phyip.audit(Holding(law), *splits, "layer", history=2, **options)
    return report.verdict["test"], report.explanation["test"]


def shifted(x):
    return x.roll((7, 5), (1, 2))


@pytest.mark.parametrize(
    ("law", "shape", "rows", "verdict"),
    [
        (shifted, (16, 16, 1), 6, "trivial"),
        (lambda x: shifted(x) ** 2, (16, 16, 1), 6, "learned"),
        (lambda x: shifted(x) + 0.2 * x**2, (16, 16, 1), 6, "inconclusive"),
        (lambda x: x.roll(400, 1), (600, 1), 6, "trivial"),
        (lambda x: x.flip(1), (30, 1), 20, "trivial"),
        (lambda x: x[:, :1], (300,), 30, "trivial"),
        (lambda x: x[:, :1] * x[:, 1:2], (300,), 100, "learned"),
    ],
)
def test_a_linear_target_is_found_out_at_any_distance_and_width(data, law, shape, rows, verdict):
    assert ask(law, data(law, shape, rows))[0] == verdict


def test_rows_that_come_one_at_a_time_are_mixed_across_batches(data):
    splits = (
        [(row[None], shifted(row[None])) for x, _ in split for row in x] for split in data(shifted, (16, 16, 1), 6)
    )
    assert ask(shifted, splits)[0] == "trivial"


def test_codes_beyond_the_controls_sight_need_raw_features():
    codes = torch.randint(4, (24, 16, 16, 1), generator=torch.Generator().manual_seed(0))
    verdict, reason = ask(lambda x: shifted(x).float(), ([(x, shifted(x))] for x in codes.chunk(2)))
    assert verdict == "inconclusive"
    assert "raw=" in reason


@pytest.mark.parametrize(
    ("pack", "unpack"),
    [(lambda x: SimpleNamespace(values=x), lambda box: box.values), (torch.flatten, lambda x: x.view(-1, 2))],
)
def test_an_input_that_the_control_cannot_read_withholds_learned(data, pack, unpack):
    def audit(raw):
        def batch(x, y):
            return Batch((x[:, 2:], pack(x[:, :2])), y, raw=x if raw else None)

        splits = ([batch(*pair) for pair in split] for split in data(rows=100))
        return ask(lambda _, hidden: unpack(hidden).prod(1, keepdim=True), splits)

    verdict, reason = audit(raw=False)
    assert verdict == "inconclusive"
    assert "cannot read all of the inputs" in reason
    assert audit(raw=True)[0] == "learned"


def test_leaving_the_raw_input_out_withholds_learned(trained, data):
    assert phyip.audit(trained, *data(), controls=["constant"]).verdict["test"] == "inconclusive"


def wavy(x):
    return (3 * x[:, :1]).sin() * x[:, 1:2]


def test_one_recording_split_at_random_is_not_learned_until_ids_vouch_for_it():
    rng = np.random.default_rng(0)
    smooth = gaussian_filter1d(rng.normal(size=(1200, 6)), 30, axis=0)
    halves = torch.tensor(rng.permutation(smooth / smooth.std(0))).chunk(2)
    verdict, reason = ask(wavy, ([(x, wavy(x))] for x in halves))
    assert verdict == "inconclusive"
    assert "split at random" in reason
    vouched = ([Batch(x, wavy(x), ids=600 * at + np.arange(600))] for at, x in enumerate(halves))
    assert ask(wavy, vouched)[0] == "learned"


def test_a_noisy_recording_is_found_out_by_a_look_up():
    rng = np.random.default_rng(0)
    smooth = gaussian_filter1d(rng.normal(size=(1200, 7)), 30, axis=0)
    rows = torch.tensor(rng.permutation(smooth / smooth.std(0)))
    x, y = rows[:, :6] + 0.15 * torch.tensor(rng.normal(size=(1200, 6))), rows[:, 6]

    def remembered(new):
        return y[:400, None][torch.cdist(new.double(), x[:400]).topk(3, largest=False).indices].mean(1)

    assert (
        "split at random" in ask(remembered, ([(x[part], y[part])] for part in (slice(400, 900), slice(900, None))))[1]
    )


@pytest.mark.parametrize("columns", [1, 2, 3])
def test_independent_rows_are_no_near_copies_however_dense(data, columns):
    def law(x):
        return (3 * x).cos().sum(1, keepdim=True)

    assert ask(law, data(law, (columns,), 400))[0] == "learned"


@pytest.mark.parametrize("steps", [1, 3])
def test_independent_angles_are_no_recording(steps):
    angles = torch.tensor(np.random.default_rng(0).uniform(0, 2 * np.pi, (1200, 1))) + 0.5 * torch.arange(steps)
    halves = torch.cat([angles.cos(), angles.sin()], 1).chunk(2)
    assert ask(wavy, ([(x, wavy(x))] for x in halves))[0] == "learned"


def test_a_test_on_the_training_rows_is_not_learned(trained, data):
    train, _ = data()
    with pytest.warns(UserWarning, match="also in the training data"):
        assert phyip.audit(trained, train, train[:1]).verdict["test"] == "inconclusive"


@pytest.mark.filterwarnings("ignore:.*also in the training data")
def test_a_lead_that_rests_on_a_few_remembered_rows_or_shared_ids_is_not_learned():
    x = torch.randn(1000, 4, generator=torch.Generator().manual_seed(0))
    known, new = x[:500], x[350:850]

    def remembered(rows):
        return wavy(rows) * torch.isin(rows[:, :1], known)

    assert "also training rows" in ask(remembered, ([(rows, wavy(rows))] for rows in (known, new)))[1]
    assert "renumber" in ask(wavy, ([Batch(rows, wavy(rows), ids=np.arange(500))] for rows in x.chunk(2)))[1]


def test_a_small_component_that_is_not_read_withholds_learned(data):
    def both(x):
        return torch.stack([30 * x[:, 0] ** 2, x[:, 1] * x[:, 2]], 1)

    splits = data(both, (4,), 200)
    verdict, reason = ask(lambda x: both(x)[:, :1], splits)
    assert verdict == "inconclusive"
    assert "small component 1" in reason
    assert ask(both, splits)[0] == "learned"


def test_a_reading_with_another_zero_is_said_to_follow_the_target(trained, data):
    train, [(x, y)] = data()
    assert "wrong zero or scale" in phyip.audit(trained, train, [(x, y + 5)], controls=()).explanation["test"]
