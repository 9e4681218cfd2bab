import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler

from phyip import InputError, fit_probe
from phyip.probing import ridge
from phyip.probing.ridge import Moments


def problem(seed=0, rows=5000, width=7, components=2):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, width)) * rng.uniform(0.1, 10, width)
    return x, x @ rng.normal(size=(width, components)) + rng.normal(3, 1, (rows, components)), rng.random(rows)


def assert_agrees(probe, x, y, alpha, weights=None, tolerance=1e-8):
    reference = Ridge(alpha, solver="svd").fit(x.astype(float), y, sample_weight=weights)
    np.testing.assert_allclose(probe.weight, reference.coef_, atol=tolerance)
    np.testing.assert_allclose(probe.predict(x), reference.predict(x.astype(float)), atol=100 * tolerance)


@given(st.integers(0, 999), st.integers(2, 60), st.integers(1, 20), st.floats(1e-2, 1e3), st.booleans())
def test_it_agrees_with_scikit_learn(seed, rows, width, alpha, weighted):
    x, y, w = problem(seed, rows, width)
    weights = w if weighted else None
    assert_agrees(fit_probe(x, y, alpha, weights=weights), x, y, alpha, weights)


def test_float32_features_with_a_large_mean():
    x, y, _ = problem()
    x = (x + 1e6).astype(np.float32)
    assert_agrees(fit_probe(torch.from_numpy(x), y[:, 0]), x, y[:, 0], 1.0)


def test_collinear_and_constant_columns():
    x, y, _ = problem()
    x = np.column_stack([x, x[:, 0], x[:, 1] + x[:, 2], np.full(len(x), 0.1)]).astype(np.float32)
    assert_agrees(fit_probe(x, y), x, y, 1.0)


def test_alpha_0_gives_the_least_norm_solution():
    x, y, _ = problem()
    x = np.column_stack([x, x[:, 0]])
    expected = np.linalg.pinv(x - x.mean(0), 1e-10) @ (y - y.mean(0))
    np.testing.assert_allclose(fit_probe(x, y, 0).weight, expected.T, atol=1e-8)


def test_standardising_matches_a_scaler():
    x, y, _ = problem()
    scaled = StandardScaler().fit_transform(x)
    expected = Ridge(300.0).fit(scaled, y).predict(scaled)
    np.testing.assert_allclose(fit_probe(x, y, 300.0, standardise=True).predict(x), expected, atol=1e-8)


@given(st.lists(st.integers(0, 5000), max_size=6))
def test_streaming_and_merging_do_not_depend_on_the_cuts(cuts):
    x, y, w = problem()
    halves = Moments(7, 2), Moments(7, 2)
    for index, rows in enumerate(np.split(np.arange(5000), sorted(cuts))):
        halves[index % 2].add(x[rows], y[rows], w[rows])
    merged = halves[0] + halves[1]
    [probe] = merged.solve([2.0])
    np.testing.assert_allclose(probe.weight, fit_probe(x, y, 2.0, weights=w).weight, atol=1e-10)
    np.testing.assert_allclose(merged.squared_error(probe), w @ (probe.predict(x) - y) ** 2)


def test_one_decomposition_serves_every_strength(monkeypatch):
    x, y, _ = problem()
    moments, eigh, calls = Moments(7, 2), np.linalg.eigh, []
    moments.add(x, y)
    monkeypatch.setattr(np.linalg, "eigh", lambda matrix: calls.append(1) or eigh(matrix))
    for probe in moments.solve([0.1, 10, 1e4]):
        assert_agrees(probe, x, y, probe.alpha)
    assert len(calls) == 1


def test_auto_shrinks_noise_and_spares_signal():
    x, _, _ = problem(rows=100, width=40)
    noise = np.random.default_rng(5).normal(size=100)
    assert fit_probe(x, noise, "auto").predict(x).std() < 0.3 < fit_probe(x, noise, 1e-6).predict(x).std()
    np.testing.assert_allclose(fit_probe(x, 2 * x[:, 0], "auto").weight, 2 * np.eye(40)[0], atol=1e-5)


def test_leading_axes_are_samples():
    x, y, _ = problem(rows=60)
    probe = fit_probe(torch.tensor(x.reshape(6, 10, 7), requires_grad=True), y.reshape(6, 10, 2))
    np.testing.assert_allclose(probe.weight, fit_probe(x, y).weight)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.ones((5, 2)), np.ones(4)), r"\(5, 2\).*\(4,\)"),
        ((np.ones(5), np.ones(5)), "samples..., width"),
        ((np.full((5, 2), np.nan), np.ones(5)), "features hold NaN"),
        ((np.ones((5, 2)), np.ones(5), "best"), "alpha must be"),
        ((np.ones((3, 2)), np.ones(3), "auto"), "needs 5 trajectories"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(InputError, match=message):
        fit_probe(*arguments)


@pytest.mark.parametrize("rows", [100, 1000])
def test_a_wide_layer_is_solved_at_every_strength_as_the_svd_does(rows):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(rows, ridge.WIDE + 9)), rng.normal(size=(rows, 2))
    x[:, 5] = x[:, 6]
    alphas = (rows * np.logspace(-10, 2, 13)).tolist()
    left, sizes, right = np.linalg.svd(x, full_matrices=False)
    for alpha, found in zip(alphas, ridge.solutions(x.T @ x, x.T @ y, alphas), strict=True):
        expected = right.T @ ((sizes / (sizes**2 + alpha))[:, None] * (left.T @ y))
        np.testing.assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())
        np.testing.assert_allclose(x @ found, x @ expected, atol=1e-8)
