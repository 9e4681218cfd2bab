"""Named targets, checkpoints side by side, predictions and plots."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import phyip
from phyip import InputError

ECHO = nn.Sequential(nn.Identity())
TARGETS = {
    "product": lambda x: x[:, 0] * x[:, 1],
    "linear": lambda x: 1e9 * x[:, 2:4],
    "noise": lambda x: (1e4 * x.sum(1)).sin(),
}


def named(x):
    return {name: target(x) for name, target in TARGETS.items()}


def test_each_named_target_gets_the_report_that_it_would_get_alone(trained, data):
    reports = phyip.audit(trained, *data(named), draws=4)
    assert list(reports.table()["verdict"]) == ["learned", "trivial", "absent"]
    shown = ["method", "layer", "chosen", "r2", "r2_low", "r2_high"]
    for name, target in TARGETS.items():
        alone = phyip.audit(trained, *data(target), draws=4)
        pd.testing.assert_frame_equal(reports[name].scores[shown], alone.scores[shown], atol=1e-6)
        np.testing.assert_allclose(reports[name].predictions["test"], alone.predictions["test"], rtol=1e-6)


def test_named_targets_share_their_forward_passes(trained, data):
    passes = []
    with trained.register_forward_pre_hook(lambda *_: passes.append(1)):
        phyip.audit(trained, *data(), "3", controls=())
        alone = len(passes)
        phyip.audit(trained, *data(named), "3", controls=())
    assert len(passes) == 2 * alone


def test_a_constant_target_is_named(trained, data):
    with pytest.raises(InputError, match="target 'flat' is constant"):
        phyip.audit(trained, *data(lambda x: named(x) | {"flat": 0 * x[:, 0]}))


@pytest.mark.parametrize(
    ("target", "shape", "options"),
    [
        (lambda x: x[:, 0], (3,), {}),
        (lambda x: x[:, :1], (3,), {}),
        (lambda x: x[..., :2], (4, 3), {}),
        (lambda x: x[:, 1:], (3, 4, 5), {"feature_axis": 1}),
        (lambda x: x[..., 0].mean(1), (4, 3), {}),
    ],
)
def test_predictions_have_the_targets_shape(data, target, shape, options):
    train, test = data(target, shape, 30)
    report = phyip.audit(ECHO, test, train, random_model=lambda: nn.Sequential(nn.Identity()), **options)
    truth = torch.cat([y for _, y in train]).double().numpy()
    np.testing.assert_array_equal(report.targets["test"], truth, strict=True)
    np.testing.assert_allclose(report.predictions["test"], truth, atol=1e-5, strict=True)
    assert report.predicted(method="random_weights").shape == truth.shape


def test_the_probe_of_a_scalar_target_predicts_scalars(trained, data):
    train, [(x, y)] = data()
    report = phyip.audit(trained, train, [(x, y)], "3", controls=())
    predicted = report.probe.predict(phyip.capture(trained, x, "3")["3"])
    np.testing.assert_allclose(predicted, report.predictions["test"], strict=True)


def test_the_next_value_is_predicted_at_its_own_time(data):
    train, [(x, y)] = data(lambda x: x[..., 0].roll(1, 1), (5, 2), 30)
    predicted = phyip.audit(ECHO, train, [(x, y)], predict="next").predictions["test"]
    assert np.isnan(predicted[:, 0]).all()
    np.testing.assert_allclose(predicted[:, 1:], y[:, 1:], atol=1e-5)


@pytest.fixture(scope="module")
def checkpoints(mlp, trained, data):
    return phyip.audit_each(iter([(0, mlp(None)), (300, trained)]), *data(), "3")


def test_checkpoints_are_compared_on_paired_resamples(checkpoints):
    start, end = (phyip.score(r.predictions["test"], r.targets["test"])["r2"] for r in checkpoints.values())
    first, last = checkpoints.table(against=0).to_dict("records")
    assert (first["difference_low"], first["difference_high"], first["error_ratio_high"]) == (0, 0, 1)
    assert last["difference"] == pytest.approx(end.value - start.value)
    assert last["difference_low"] == pytest.approx((end - start).low, abs=0.03)
    assert last["error_ratio"] == pytest.approx((1 - end.value) / (1 - start.value))


def test_reports_on_other_trajectories_are_not_paired(checkpoints, trained, data):
    train, test = data()
    other = phyip.audit(trained, test, train[:1], "3")
    with pytest.raises(InputError, match="cannot be paired"):
        phyip.Reports({**checkpoints, "other": other}).table(against=0)


def test_plots_overlay_on_a_log_axis_of_error(checkpoints):
    figure, (left, right) = plt.subplots(1, 2)
    for step, report in checkpoints.items():
        assert report.plot(ax=left, label=f"$step {step}^$") is figure
    checkpoints.plot(ax=right)
    figure.canvas.draw()
    errors = [1 - report.estimate().value for report in checkpoints.values()]
    assert (left.get_xscale(), right.get_yscale()) == ("log", "log")
    assert [bars.lines[0].get_xdata()[0] for bars in left.containers] == pytest.approx(errors)
    assert left.get_xlim()[0] < min(errors)
    np.testing.assert_allclose(right.containers[0].lines[0].get_xydata(), np.transpose([[0, 300], errors]))
    plt.close(figure)
