import numpy as np
import pytest
import torch
from torch import nn

import phyip
from phyip import Batch
from phyip.probing.layout import regrid
from phyip.probing.samples import of_content

ECHO = nn.Sequential(nn.Identity())


def r2(report, method="probe"):
    return report.estimate(method=method).value


def rebatch(splits, make):
    return [[make(x, y) for x, y in split] for split in splits]


def test_vector_targets_for_each_token(data):
    report = phyip.audit(ECHO, *data(lambda x: 3 * x[..., :2] + 1, (6, 4), 20), controls=())
    np.testing.assert_allclose(report.probe.weight, 3 * np.eye(2, 4), atol=1e-5)
    assert report.estimate("r2_within").value == pytest.approx(1)


def test_components_replace_the_feature_axis_of_a_convolution(data):
    report = phyip.audit(ECHO, *data(lambda x: x[:, 1:], (3, 5, 5), 20), feature_axis=1)
    np.testing.assert_allclose(report.probe.weight, np.eye(3)[1:], atol=1e-5)
    assert r2(report, "raw_input") == pytest.approx(1)


@pytest.mark.parametrize(("pool", "reduce"), [(None, lambda x: x.mean(1)), ("last", lambda x: x[:, -1])])
def test_a_target_for_each_sequence(data, pool, reduce):
    report = phyip.audit(ECHO, *data(lambda x: reduce(x)[:, 0], (6, 4), 40), pool=pool)
    assert (r2(report), r2(report, "raw_input")) == pytest.approx((1, 1))


@pytest.mark.parametrize("pool", ["mean", "sum", "last"])
def test_pooling_passes_over_padding(data, pool):
    def padded(x, _):
        lengths = torch.arange(len(x)) % 5 + 2
        mask = torch.arange(6) < lengths[:, None]
        total = (x[..., 0] * mask).sum(1)
        target = {"mean": total / lengths, "sum": total + lengths, "last": x[torch.arange(len(x)), lengths - 1, 0]}[
            pool
        ]
        return Batch(x.masked_fill(~mask[..., None], torch.nan), target, mask=mask)

    assert r2(phyip.audit(ECHO, *rebatch(data(shape=(6, 4), rows=40), padded), pool=pool)) == pytest.approx(1)


def test_next_value_and_increment(data):
    """The input at time t is the step from t to t + 1."""
    splits = data(lambda x: x[..., 0].cumsum(1) - x[..., 0], (12, 2), 60)
    current, increment, following = (phyip.audit(ECHO, *splits, predict=p) for p in ("current", "increment", "next"))
    assert r2(current) < 0.02
    assert r2(increment) == pytest.approx(1)
    assert r2(increment, "persistence") == pytest.approx(-0.9, abs=0.25)
    y = splits[1][0][1]
    assert r2(following, "persistence") == pytest.approx(phyip.score(y[:, :-1], y[:, 1:])["r2"].value)


def test_persistence_makes_a_slow_quantity_trivial(trained, data):
    splits = rebatch(data(), lambda x, y: Batch(x, y, previous=y + 0.01 * x[:, 2]))
    report = phyip.audit(trained, *splits)
    assert report.verdict["test"] == "trivial"
    assert "persistence" in report.explanation["test"]
    assert r2(phyip.audit(ECHO, *splits, predict="increment")) == pytest.approx(1, abs=1e-4)


def test_masked_samples_may_hold_anything(data):
    def masked(x, y):
        mask = x[..., 1] > 0
        return {"inputs": x, "target": y.masked_fill(~mask, torch.nan), "mask": mask}

    report = phyip.audit(ECHO, *rebatch(data(lambda x: x[..., 1].abs(), (6, 2), 30), masked))
    assert r2(report) == pytest.approx(1)


def test_weights_enter_the_fit(data):
    splits = rebatch(data(rows=50), lambda x, y: Batch(x, y, weights=x[:, 0].abs()))
    report = phyip.audit(ECHO, *splits, alpha=1.0, standardise=False, controls=())
    x, y, w = (torch.cat([getattr(batch, name) for batch in splits[0]]) for name in ("inputs", "target", "weights"))
    np.testing.assert_allclose(report.probe.weight[0], phyip.fit_probe(x, y, weights=w).weight)


@pytest.mark.parametrize("per_cell", [False, True])
def test_a_volume_weighted_sum_from_a_coarser_layer(data, per_cell):
    volumes = torch.rand(8, 8, generator=torch.Generator().manual_seed(0)) ** 3

    def summed(patches, _, volumes=volumes):
        x = patches.repeat_interleave(2, 2).repeat_interleave(2, 3)
        density = 1.5 * x[:, 0]
        return Batch(x, density if per_cell else (density * volumes).sum((1, 2)), volumes=volumes)

    splits = rebatch(data(shape=(3, 4, 4), rows=30), summed)
    report = phyip.audit(nn.Sequential(nn.AvgPool2d(2)), *splits, feature_axis=1)
    np.testing.assert_allclose(report.probe.weight[0, :3], [1.5, 0, 0], atol=1e-5)
    assert r2(report, "raw_input") == pytest.approx(1)


def test_regridding_keeps_the_sum_when_sizes_do_not_divide():
    values = np.random.default_rng(0).random((2, 7, 10))
    np.testing.assert_allclose(regrid(values, (3, 4)).sum((1, 2)), values.sum((1, 2)))
    np.testing.assert_allclose(regrid(np.ones((1, 6)), (4,)), 1.5)


def test_the_raw_control_sees_history_but_not_the_future(data):
    past = phyip.audit(ECHO, *data(lambda x: nn.functional.pad(x[..., 0], (2, -2)), (10, 2), 40))
    future = phyip.audit(ECHO, *data(lambda x: nn.functional.pad(x[..., 0], (-1, 1)), (10, 2), 40))
    assert r2(past, "raw_input") == pytest.approx(1)
    assert r2(future, "raw_input") < 0.05


def test_the_raw_control_sees_neighbouring_cells(data):
    splits = data(lambda x: x[:, 0].roll(1, 1) - x[:, 0].roll(-1, 2), (2, 6, 6), 20)
    assert r2(phyip.audit(ECHO, *splits, feature_axis=1), "raw_input") == pytest.approx(1)


def test_the_raw_control_reads_tokens_as_categories(data):
    table = torch.randn(20, generator=torch.Generator().manual_seed(0))
    splits = rebatch(
        data(shape=(9,), rows=40), lambda x, _: ((x.abs() * 100).long() % 20, table[(x.abs() * 100).long() % 20])
    )
    assert r2(phyip.audit(nn.Sequential(nn.Embedding(20, 4)), *splits), "raw_input") == pytest.approx(1)


def test_a_raw_control_that_is_too_wide_is_reported(data):
    report = phyip.audit(nn.Sequential(nn.Linear(5000, 4)), *data(shape=(5000,), rows=10), controls=["raw_input"])
    assert "raw_input" not in set(report.scores["method"])
    assert "4096" in report.skipped["raw_input"]


def test_shuffling_exposes_a_target_that_only_tells_the_time(data):
    clock = torch.arange(6.0)
    splits = rebatch(data(shape=(6, 2), rows=30), lambda x, _: (x + 9 * clock[:, None], clock + 0.1 * x[..., 0]))
    assert r2(phyip.audit(ECHO, *splits), "shuffled") > 0.95


def test_the_larger_readouts_read_what_a_fixed_linear_probe_cannot(data):
    signs = (-1.0) ** torch.arange(6)
    timed = phyip.audit(ECHO, *data(lambda x: signs * x[..., 0], (6, 2), 60), readouts=["time_dependent"])
    assert r2(timed) < 0.05
    assert r2(timed, "time_only") < 0.05
    assert r2(timed, "time_dependent_probe") == pytest.approx(1)
    curved = phyip.audit(ECHO, *data(shape=(3,)), readouts=["mlp", "time_dependent"])
    assert min(r2(curved, "mlp_probe"), r2(curved, "mlp_raw_input")) > 0.9
    assert curved.verdict["test"] == "absent"
    assert "time axis" in curved.skipped["time_dependent_probe"]


def test_rows_that_differ_only_slightly_are_distinct_trajectories():
    signs = 1.0 - 2 * ((np.arange(4096)[:, None] >> np.arange(12)) & 1)
    keys = of_content([signs, np.zeros(4096)])
    assert len(set(keys)) == 4096
    assert 0.45 < (keys % 2).mean() < 0.55
    np.testing.assert_array_equal(of_content([signs[::-1].astype(np.float32), np.zeros(4096)]), keys[::-1])
