"""The ridge probe in any units, and beside units that carry nothing."""

import subprocess
import sys
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
import sympy
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.metrics import r2_score
from torch import nn

import phyip
from phyip import InputError, Moments, fit_probe
from phyip.probing.readouts import fit_mlp

seeds, exponents = st.integers(0, 9999), st.integers(-20, 20)
WIDTH = 7
scales = st.lists(exponents, min_size=WIDTH, max_size=WIDTH).map(lambda powers: 10.0 ** np.array(powers))


def problem(seed=0, rows=400, width=WIDTH):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, width)) + rng.normal(size=(rows, 1))
    return x, x @ rng.uniform(0.5, 1, width) + 0.1 * rng.normal(size=rows)


def exact_ridge(x, y, alpha):
    """The weights, in rational arithmetic."""
    rows = np.frompyfunc(Fraction, 1, 1)(np.column_stack([x, y]))
    rows -= rows.sum(0) / len(rows)
    scatter = sympy.Matrix(rows.T @ rows)
    gram = scatter[:-1, :-1] + Fraction(alpha) * sympy.eye(x.shape[1])
    return np.array(gram.LUsolve(scatter[:-1, -1]), float)[:, 0]


@given(seeds, scales, st.sampled_from([0, 1e-30, 1e-3, 1.0, 1e3, 1e30]))
def test_a_fixed_strength_gives_the_exact_minimum_at_any_scales(seed, scale, alpha):
    x, y = problem(seed, rows=20)
    expected = exact_ridge(x * scale, y, alpha)
    np.testing.assert_allclose(fit_probe(x * scale, y, alpha).weight, expected, rtol=1e-6)
    moments = Moments(WIDTH, 1)
    moments.add(x * scale, y[:, None])
    np.testing.assert_allclose(moments.solve([alpha, 5.0])[0].weight[0], expected, rtol=1e-6)


@given(seeds, st.lists(st.integers(-60, 60), min_size=WIDTH + 2, max_size=WIDTH + 2), st.sampled_from([0, 1.0]))
def test_copies_at_any_scales_share_a_weight_at_least_norm(seed, powers, alpha):
    x, y = problem(seed, rows=20)
    scale = 2.0 ** np.array(powers)
    x = np.column_stack([x, x[:, :2]]) * scale
    expected = exact_ridge(x, y, alpha or 1e-100)
    np.testing.assert_allclose(fit_probe(x, y, alpha).weight * scale, expected * scale, atol=1e-7)


@given(seeds, st.sampled_from([0, 1e-3, 1.0]))
def test_more_features_than_rows_with_one_large(seed, alpha):
    x, y = problem(seed, rows=5)
    x[:, 2] *= 1e8
    found, expected = fit_probe(x, y, alpha).weight, exact_ridge(x, y, alpha or 1e-100)
    np.testing.assert_allclose(found * x.std(0), expected * x.std(0), atol=1e-7)


def test_one_feature_at_1e8_as_scikit_learn():
    x, y = problem()
    x[:, 0] *= 1e8
    np.testing.assert_allclose(fit_probe(x, y).predict(x), Ridge(solver="svd").fit(x, y).predict(x), atol=1e-5)


@given(seeds, scales, exponents, st.sampled_from([(0, False), (1.0, True), ("auto", True)]))
def test_predictions_do_not_depend_on_units(seed, scale, power, options):
    (x, y), (alpha, standardise) = problem(seed), options
    expected = fit_probe(x, y, alpha, standardise=standardise).predict(x)
    moved = (x + 1000) * scale
    found = fit_probe(moved, (y - 1000) * 10.0**power, alpha, standardise=standardise).predict(moved)
    np.testing.assert_allclose(found / 10.0**power + 1000, expected, atol=1e-5)


@given(seeds, st.integers(0, 14), st.integers(0, 14), st.booleans())
def test_a_shift_costs_only_the_digits_that_float64_drops(seed, x_power, y_power, standardise):
    x, y = problem(seed, rows=2500)
    x, y = x + 10.0**x_power, y - 10.0**y_power
    expected = fit_probe(x - 10.0**x_power, y + 10.0**y_power, standardise=standardise)
    np.testing.assert_allclose(fit_probe(x, y, standardise=standardise).weight, expected.weight, rtol=1e-9)


@given(seeds, scales)
def test_auto_without_standardising_reads_features_of_any_scales(seed, scale):
    x, y = problem(seed, rows=800)
    probe = fit_probe(x[:400] * scale, y[:400], "auto")
    assert r2_score(y[400:], probe.predict(x[400:] * scale)) > 0.999


def test_auto_still_shrinks_noise_beside_one_large_feature():
    x, _ = problem(rows=100, width=40)
    x[:, 0] *= 1e12
    assert fit_probe(x, np.random.default_rng(5).normal(size=100), "auto").predict(x).std() < 0.3


@given(seeds, st.lists(st.integers(0, 3000), max_size=5), st.booleans(), st.booleans())
def test_order_cuts_and_library_do_not_matter(seed, cuts, standardise, tensors):
    x, y = problem(seed, rows=3000)
    rng = np.random.default_rng(seed)
    x = np.column_stack([x * np.logspace(-9, 9, WIDTH), np.exp(6 * x[:, 0] - 90)])
    weights = rng.random(3000) * (rng.random(3000) > 0.1)
    moments = Moments(WIDTH + 1, 1)
    for index, rows in enumerate(np.split(rng.permutation(3000), sorted(cuts))):
        convert = torch.from_numpy if (tensors + index) % 2 else np.asarray
        moments.add(convert(x[rows]), y[rows, None], weights[rows])
    expected = fit_probe(x, y, weights=weights, standardise=standardise).predict(x)
    np.testing.assert_allclose(moments.solve([1.0], standardise=standardise)[0].predict(x)[:, 0], expected, atol=1e-8)


@given(seeds, exponents, st.sampled_from([0, 1e-3, "auto"]), st.booleans())
def test_dead_rounded_and_copied_units_do_no_harm(seed, power, alpha, standardise):
    x, y = problem(seed, rows=800)
    rounded = np.sin(x[:, 0]) ** 2 + np.cos(x[:, 0]) ** 2
    wider = np.column_stack([x, np.column_stack([0 * y, 0 * y + 0.1, rounded, x[:, 1]]) * 10.0**power])
    probe = fit_probe(wider[:400], y[:400], alpha, standardise=standardise)
    assert not probe.weight[WIDTH : WIDTH + 3].any()
    expected = fit_probe(x[:400], y[:400], alpha, standardise=standardise).predict(x[400:])
    assert r2_score(y[400:], probe.predict(wider[400:])) == pytest.approx(r2_score(y[400:], expected), abs=1e-4)


def test_float32_rounding_is_not_scaled_up():
    x, y = problem()
    angle = x[:, 0].astype(np.float32)
    x = np.column_stack([x, np.sin(angle) ** 2 + np.cos(angle) ** 2]).astype(np.float32)
    assert x[:, -1].std() > 0
    assert fit_probe(x, y, standardise=True).weight[-1] == 0


def test_only_constant_features_give_the_mean():
    _, y = problem()
    np.testing.assert_allclose(fit_probe(np.ones((400, 2)), y, "auto").predict(np.zeros((1, 2))), y.mean())


@pytest.mark.parametrize("seed", range(30))
def test_nearly_dead_gelu_units_leave_an_audit_at_ridge_cv(seed):
    torch.manual_seed(seed)
    model = nn.Sequential(nn.Linear(4, 64), nn.GELU())
    model[0].bias.data[32:].uniform_(-8, -6)
    x = torch.randn(1500, 4)
    h = model(x).detach().double().numpy()
    y = h[:, :32] @ np.random.default_rng(seed).normal(size=32)
    y += 0.07 * y.std() * torch.randn(1500).numpy()
    report = phyip.audit(model, [(x[:1000], y[:1000])], [(x[1000:], y[1000:])], "1", controls=())
    assert report.estimate().value > RidgeCV().fit(h[:1000], y[:1000]).score(h[1000:], y[1000:]) - 0.002


def test_an_mlp_ignores_a_nearly_dead_unit_that_wakes():
    x, y = problem()
    x = np.column_stack([x, np.exp(6 * x[:, 0] - 50)])
    mlp = fit_mlp(x, y[:, None], np.ones(400), np.arange(400) >= 320, seed=0)
    x[:, -1] = 0.1
    assert r2_score(y, mlp.predict(x)) > 0.99


@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
@pytest.mark.parametrize("kind", ["gaussian", "indicator", "heavy-tailed"])
def test_a_feature_that_matters_is_used_at_any_scale(kind, scale):
    x, y = problem(rows=2000)
    normal = np.random.default_rng(1).normal(size=2000)
    extra = {"gaussian": normal, "indicator": np.arange(2000) % 700 == 5, "heavy-tailed": np.exp(3 * normal)}[kind]
    probe = fit_probe(np.column_stack([x, extra * scale]), y + extra, 1e-3, standardise=True)
    assert probe.weight[-1] * scale == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("scale", [1e-12, 1e-3])
@pytest.mark.parametrize(("count", "active", "noise"), [(2, 0.03, 0), (12, 0.03, 0.5), (3, 0.006, 0)])
def test_sparse_features_that_matter_together_are_used_in_any_units(count, active, noise, scale):
    rng = np.random.default_rng(0)
    sparse = rng.exponential(1, (2000, count)) * (rng.random((2000, count)) < active)
    dense, y = rng.normal(size=(2000, 3)), sparse.sum(1) + noise * rng.normal(size=2000)
    x, plain = np.column_stack([dense, scale * sparse]), np.column_stack([dense, sparse])
    probe = fit_probe(x[:1000], y[:1000], "auto", standardise=True)
    expected = RidgeCV([1e-9]).fit(plain[:1000], y[:1000]).score(plain[1000:], y[1000:])
    assert r2_score(y[1000:], probe.predict(x[1000:])) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.int64, torch.bool])
def test_tensors_are_summed_in_float64_without_passing_through_numpy(dtype, monkeypatch):
    x, y = problem(rows=2500)
    features, moments = torch.tensor(3 * x).relu().to(dtype), Moments(WIDTH, 1)
    with monkeypatch.context() as patch:
        patch.setattr("phyip.probing.ridge.to_numpy", lambda v: v if type(v) is np.ndarray else 1 / 0)
        with torch.inference_mode():
            moments.add(features[:100], y[:100, None])
        moments.add(features[100:], torch.tensor(y[100:, None], requires_grad=True), torch.ones(2400))
    total, mean, scatter = moments.statistics()
    rows = np.column_stack([features.double().numpy(), y])
    np.testing.assert_allclose(mean, rows.mean(0), rtol=1e-12)
    np.testing.assert_allclose(scatter / total, np.cov(rows.T, ddof=0), rtol=1e-11)


def test_probes_and_scores_work_without_torch_or_scikit_learn():
    code = "import sys, phyip; phyip.fit_probe([[0], [1]], [0, 1]); phyip.score([0, 1], [0, 1]); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "sklearn"} & set(loaded)


@pytest.mark.parametrize(("features", "targets"), [(slice(2, 5), slice(None)), (np.array([6, 0]), [1]), ([-1], [1, 0])])
def test_a_selection_is_as_if_only_its_columns_were_added(features, targets):
    x, y = problem()
    y = np.column_stack([y, y**2])
    moments = Moments(WIDTH, 2)
    moments.add(x, y)
    chosen = moments.select(features, targets)
    chosen.add(x[:, features], y[:, targets])
    expected = Ridge().fit(x[:, features], y[:, targets]).coef_
    np.testing.assert_allclose(chosen.solve([2.0])[0].weight, np.atleast_2d(expected))
    assert moments.statistics()[0] == 400


@pytest.mark.parametrize("width", [200, 600])
def test_moments_hold_what_they_say(width):
    x, y = problem(rows=3000, width=width)
    tracemalloc.start()
    moments, held = Moments(width, 1), []
    for rows in np.split(np.arange(3000), 30):
        moments.add(x[rows], y[rows, None])
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert max(held) == pytest.approx(Moments.nbytes(width, 1), rel=0.03)


def test_moments_refuse_what_does_not_fit():
    moments = Moments(2, 1)
    with pytest.raises(InputError, match=r"\(n, 2\).*\(5, 1\)"):
        moments.add(np.ones((5, 1)), np.ones((5, 2)))
    with pytest.raises(InputError, match="negative"):
        moments.add(np.ones((1, 2)), np.ones((1, 1)), [-1])
    moments.add(np.array([[np.nan, 1], [0, 2]]), np.ones((2, 1)))
    with pytest.raises(InputError, match="NaN"):
        moments.solve([1.0])
