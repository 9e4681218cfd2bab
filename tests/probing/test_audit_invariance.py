"""An audit's numbers do not depend on units, order, batches or padding."""

import copy

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import RidgeCV
from torch import nn

import phyip
from phyip import Batch
from phyip.training import seeded

quick = settings(max_examples=5, derandomize=True, deadline=None, database=None)
powers = st.integers(-20, 20)
UNITLESS = ["r2", "r2_low", "r2_high", "pearson"]


def assert_same(first, second, atol=1e-5):
    assert first.verdict == second.verdict
    assert list(first.scores["method"]) == list(second.scores["method"])
    np.testing.assert_allclose(first.scores[UNITLESS], second.scores[UNITLESS], atol=atol)


@pytest.fixture(scope="module")
def plain(trained, data):
    return phyip.audit(trained, *data(rows=100), "3")


class Then(nn.Module):
    """A model's last hidden layer, changed in double precision."""

    def __init__(self, model, change):
        super().__init__()
        self.body, self.change, self.seen = copy.deepcopy(model[:4]), change, nn.Identity()
        self.head, self.undo = copy.deepcopy(model[4]), lambda h: h[:, :24]

    def forward(self, x):
        return self.head(self.undo(self.seen(self.change(self.body(x).double(), x.double()))).float())


@quick
@given(powers, st.sampled_from([0, 1e7, -3]))
def test_the_targets_units_do_not_matter(trained, data, plain, power, shift):
    splits = ([(x, (y.double() + shift) * 10.0**power) for x, y in split] for split in data(rows=100))
    assert_same(phyip.audit(trained, *splits, "3"), plain)


@quick
@given(st.lists(powers, min_size=24, max_size=24), st.sampled_from([0, 1e5]))
def test_the_features_units_do_not_matter(trained, data, plain, exponents, shift):
    scales = 10.0 ** torch.tensor(exponents).double()
    model = Then(trained, lambda h, x: (h + shift) * scales)
    model.undo = lambda h: h / scales - shift
    found = phyip.audit(model, *data(rows=100), "seen", rivals={"near": lambda x: x[:, 0] * x[:, 1].tanh()})
    assert found.law == {"test": "target"}
    assert found.verdict == plain.verdict
    assert found.estimate().value == pytest.approx(plain.estimate().value, abs=1e-6)


@quick
@given(st.integers(0, 1000), st.integers(7, 200))
def test_order_and_batches_do_not_matter(trained, data, plain, seed, size):
    def dealt(split):
        x, y = map(torch.cat, zip(*split, strict=True))
        order = torch.randperm(len(x), generator=torch.Generator().manual_seed(seed))
        return [(x[rows], y[rows]) for rows in order.split(size)]

    assert_same(phyip.audit(trained, *map(dealt, data(rows=100)), "3"), plain, atol=1e-4)


@quick
@given(st.integers(0, 1000))
def test_dead_nearly_dead_and_duplicated_units_do_not_matter(trained, data, plain, seed):
    with seeded(seed):
        weight, bias = torch.randn(8, 32).double() / 2, -6 - 2 * torch.rand(32).double()
    model = Then(trained, lambda h, x: torch.cat([h, h[:, :9], 0 * x + 3, nn.functional.gelu(x @ weight + bias)], 1))
    train, [(x, y)] = data(rows=100)
    found = phyip.audit(model, train, [(x, y)], "seen")
    assert found.verdict == plain.verdict
    h, labels = (torch.cat(part) for part in zip(*train, strict=True))
    h, x = (phyip.capture(trained, inputs, "3")["3"].double() for inputs in (h, x))
    expected = RidgeCV(np.logspace(-8, 2, 11)).fit(h, labels).score(x, y)
    assert found.estimate().value == pytest.approx(expected, abs=2e-3)


class Recurrent(nn.Module):
    """A GRU that skips padding on either side, which is NaN or 0."""

    def __init__(self):
        super().__init__()
        self.cell, self.states = nn.GRUCell(2, 12), nn.Identity()

    def forward(self, x):
        x, state, states = x.nan_to_num(), x.new_zeros(len(x), 12), []
        for step in x.unbind(1):
            state = torch.where(step.any(1, keepdim=True), self.cell(step, state), state)
            states.append(state)
        return self.states(torch.stack(states, 1))


def sequences(seed, lengths, count=120):
    generator = torch.Generator().manual_seed(seed)
    return [torch.randn(lengths[row % len(lengths)], 2, generator=generator) for row in range(count)]


def bucketed(rows, target):
    groups = ([row for row in rows if len(row) == length] for length in sorted({len(row) for row in rows}))
    return [(torch.stack(group), torch.stack([target(row) for row in group])) for group in groups]


def padded(rows, target, side="right", fill=0.0, extra=0):
    def pad(values, fill):
        longest = max(map(len, values)) + extra
        fills = [torch.full((longest - len(row), *row.shape[1:]), fill, dtype=row.dtype) for row in values]
        return torch.stack(
            [torch.cat([a, b] if side == "right" else [b, a]) for a, b in zip(values, fills, strict=True)]
        )

    targets = [target(row) for row in rows]
    mask = pad([torch.ones(len(row), dtype=bool) for row in rows], False)
    return [Batch(pad(rows, fill), pad(targets, 77.0) if targets[0].ndim else torch.stack(targets), mask)]


TARGETS = {
    "last": lambda x: x[-1, 0] - x[-2, 0],
    "mean": lambda x: x[:, 1].mean(),
    "sum": lambda x: x[:, 1].sum() + len(x),
    None: lambda x: x[:, 0] - torch.cat([x[:1, 1], x[:-1, 1]]),
}


@pytest.mark.parametrize("pool", TARGETS)
def test_padded_and_bucketed_sequences_give_the_same_scores(pool):
    with seeded(0):
        model = Recurrent()
    splits = [sequences(seed, (4, 7, 11)) for seed in (0, 1)]
    first = phyip.audit(model, *(bucketed(rows, TARGETS[pool]) for rows in splits), "states", pool=pool)
    assert first.verdict == {"test": "trivial"}
    assert first.estimate(method="raw_input").value == pytest.approx(1, abs=1e-6)
    for options in [{}, {"side": "left"}, {"fill": torch.nan, "extra": 3}]:
        data = (padded(rows, TARGETS[pool], **options) for rows in splits)
        assert_same(first, phyip.audit(model, *data, "states", pool=pool))


@pytest.mark.parametrize("target", [TARGETS["last"], TARGETS["mean"], lambda x: x[0, 1] + x[1, 0]])
@pytest.mark.parametrize("length", [6, 20])
def test_the_raw_control_follows_a_test_split_of_another_length(target, length):
    train, test = bucketed(sequences(0, [12]), target), bucketed(sequences(1, [length]), target)
    report = phyip.audit(Recurrent(), train, test, "states", pool="last")
    assert report.estimate(method="raw_input").value == pytest.approx(1, abs=1e-6)


def test_the_raw_control_finds_the_end_of_sequences_that_are_padded_without_a_mask():
    [train], [test] = (padded(sequences(seed, (4, 7, 11)), TARGETS["last"]) for seed in (0, 1))
    report = phyip.audit(
        Recurrent(), [(train.inputs, train.target)], [(test.inputs, test.target)], "states", pool="last"
    )
    assert report.estimate(method="raw_input").value == pytest.approx(1, abs=1e-6)


def test_a_masked_step_that_is_real_stays_in_the_raw_controls_sight(data):
    def masked(x, _):
        return Batch(x, x[..., 0].roll(1, 1), mask=(torch.arange(6) > 0).expand(len(x), 6))

    splits = ([masked(*batch) for batch in split] for split in data(shape=(6, 2), rows=30))
    assert phyip.audit(nn.Sequential(nn.Identity()), *splits).estimate(method="raw_input").value == pytest.approx(1)


@pytest.mark.parametrize("pool", TARGETS)
def test_a_layer_that_unpacks_to_fewer_steps_than_the_mask_has(pool):
    class Packing(nn.Sequential):
        def forward(self, x):
            return self[0](nn.utils.rnn.pack_padded_sequence(x, x.any(2).sum(1), True, False))[1]

    model = Packing(nn.GRU(2, 8))
    splits = [sequences(seed, (4, 7, 11)) for seed in (0, 1)]
    tight, loose = (
        phyip.audit(model, *(padded(rows, TARGETS[pool], extra=extra) for rows in splits), pool=pool)
        for extra in (0, 11)
    )
    assert_same(tight, loose)
