"""What the calls are held against: the work that they cannot avoid, and what a user would write in their place."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from phyip.arrays import Array

Pairs = Sequence[tuple[Tensor, Tensor]]


@torch.no_grad()
def outputs(model: nn.Sequential, batches: Pairs) -> list[Array]:
    """Each layer's output on all the batches."""
    found: list[list[Tensor]] = [[] for _ in model]
    for x, _ in batches:
        for layer, kept in zip(model, found, strict=True):
            x = layer(x)
            kept.append(x)
    return [torch.cat(kept).numpy() for kept in found]


@torch.no_grad()
def audit_floor(model: nn.Sequential, train: Pairs, test: Pairs, features: Array, models: int) -> None:
    """For each model, the forward passes and a Gram matrix for each layer. `features` are one layer's, in float64."""
    for _ in range(models):
        for x, _ in (*train, *test):
            model(x)
        for _ in model:
            features.T @ features


def ridge_cv(features: Array, target: Array) -> Any:
    """scikit-learn's pipeline for a standardised probe with the same 13 strengths, fitted."""
    from sklearn.linear_model import RidgeCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    return make_pipeline(StandardScaler(), RidgeCV(len(features) * np.logspace(-10, 2, 13))).fit(features, target)


def probes_by_hand(models: Sequence[nn.Sequential], train: Pairs, test: Pairs) -> list[float]:
    """The test R² of each model's best layer, by `RidgeCV`."""
    target, truth = (np.concatenate([y for _, y in split]) for split in (train, test))
    scores = []
    for model in models:
        fitted = zip((ridge_cv(h, target) for h in outputs(model, train)), outputs(model, test), strict=True)
        probe, unseen = max(fitted, key=lambda pair: pair[0][-1].best_score_)
        scores.append(float(probe.score(unseen, truth)))
    return scores


def bootstrap(prediction: Array, target: Array) -> Array:
    """The 95% interval of R² alone, from 1,000 resamples of the trajectories."""
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(target), size=len(target)) for _ in range(1000))
    scores = [1 - np.mean((prediction[rows] - target[rows]) ** 2) / target[rows].var() for rows in draws]
    return np.quantile(scores, [0.025, 0.975])


def fine_tune(body: nn.Module, width: int, batches: Pairs, steps: int) -> nn.Module:
    """A copy with a new head, after a plain loop of fused AdamW with clipped gradients."""
    model = nn.Sequential(copy.deepcopy(body), nn.Linear(width, 1))
    parameters = list(model.parameters())
    optimiser = torch.optim.AdamW(parameters, fused=True)
    for step in range(steps):
        x, y = batches[step % len(batches)]
        optimiser.zero_grad()
        (model(x)[..., 0] - y).square().mean().backward()
        nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True)
        optimiser.step()
    return model


def cka(before: nn.Sequential, after: nn.Sequential, batches: Pairs) -> list[float]:
    """The textbook linear CKA of each layer with its namesake, in float64."""
    found = []
    for pair in zip(outputs(before, batches), outputs(after, batches), strict=True):
        x, y = (h - h.mean(0, dtype=float) for h in pair)
        found.append(float(np.square(x.T @ y).sum() / np.linalg.norm(x.T @ x) / np.linalg.norm(y.T @ y)))
    return found
