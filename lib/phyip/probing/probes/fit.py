"""`fit_probe`: a linear probe on features that are already in memory."""

from functools import reduce
from numbers import Real
from operator import add
from typing import Any, Literal

import numpy as np

from phyip.arrays import Array, to_numpy
from phyip.errors import InputError
from phyip.probing.columns import names_of
from phyip.probing.masks import visible_weights, without_masked
from phyip.probing.probes.ridge import Moments, Probe

FOLDS = 5


def require_alpha(alpha: object) -> None:
    """Refuse anything but `"auto"` or a finite strength of at least 0."""
    if not (alpha == "auto" if isinstance(alpha, str) else isinstance(alpha, Real) and 0 <= float(alpha) < np.inf):
        raise InputError(f'alpha must be "auto" or a finite number of at least 0, not {alpha!r}.')


def fit_probe(
    features: Any,
    targets: Any,
    alpha: float | Literal["auto"] = 1.0,
    *,
    weights: Any = None,
    standardise: bool = False,
    distributed: bool = False,
) -> Probe:
    """Fit a ridge regression with scikit-learn's objective, Σ w ‖y - W h - b‖² + alpha ‖W‖².

    Args:
        features: An array, tensor or DataFrame of shape (..., width). Axis 0 runs over trajectories.
        targets: Of shape (...) or (..., components).
        alpha: The ridge strength. `"auto"` picks one of 13 by 5-fold cross-validation, in which
            each fold is a run of whole trajectories.
        weights: Of shape (...), or one for each trajectory. A sample that is masked anywhere has a weight of 0.
        standardise: Penalise the weights as if each feature had unit variance.
        distributed: Fit one probe to the trajectories of all processes in the group, as if they were
            joined in the order of the ranks. All must make this call, and all get the same probe.
            One with no rows gives arrays whose axis 0 has length 0.

    Returns:
        The probe, with `weight`, `bias`, `alpha` and `predict`.
    """
    require_alpha(alpha)
    h, y = to_numpy(features), to_numpy(targets)
    w = np.ones(h.shape[:1]) if weights is None else visible_weights(weights)
    samples, columns = h.shape[:-1], names_of(features)
    if not (problem := _shape_problem(h, y, w)):
        w = without_masked(w, samples, features, targets)
        problem = _value_problem(h, y, w)
    if distributed:
        before, trajectories = _agree(problem, h, y, (alpha, standardise, columns))
    elif problem:
        raise InputError(problem)
    else:
        before, trajectories = 0, len(h)
    if alpha == "auto" and trajectories < FOLDS:
        raise InputError(f'alpha="auto" needs {FOLDS} trajectories, and axis 0 has {trajectories}. Give a number.')

    parts = (h, y[..., None] if y.shape == samples else y, w)
    # The folds are cut from all trajectories. Each process holds a stretch of them, which starts at `before`.
    sizes = [len(fold) for fold in np.array_split(np.arange(trajectories), FOLDS if alpha == "auto" else 1)]
    cuts = np.clip(np.cumsum(sizes)[:-1] - before, 0, len(h))
    folds = [_moments(*fold) for fold in zip(*(np.split(part, cuts) for part in parts), strict=True)]
    if distributed:
        folds = [fold.across_ranks() for fold in folds]
    if alpha == "auto":
        probe = _cross_validated(folds, standardise)
    else:
        [probe] = folds[0].solve([alpha], standardise=standardise)
    component = 0 if y.shape == samples else slice(None)
    return Probe(probe.weight[component], probe.bias[component], probe.alpha, columns)


def _shape_problem(h: Array, y: Array, w: Array) -> str:
    """What is wrong with the shapes of these features, targets and weights, or nothing."""
    samples = h.shape[:-1]
    if h.ndim < 2 or 0 in h.shape[1:] or samples not in (y.shape, y.shape[:-1]):
        return (
            f"Features of shape {h.shape} do not fit targets of shape {y.shape}. "
            "Give features as (samples..., width) and targets as (samples...) or (samples..., components)."
        )
    if w.shape != samples[: w.ndim]:
        return f"Weights of shape {w.shape} do not fit {samples} samples. Give one for each sample."
    return ""


def _value_problem(h: Array, y: Array, w: Array) -> str:
    """What is wrong with the values of the samples that count, or nothing."""
    for name, values in {"weights": w, "features": h, "targets": y}.items():
        if values.dtype.kind not in "biuf":
            return f"The {name} hold values that are not real numbers. Convert them, or leave those columns out."
        if not np.isfinite(values)[w != 0].all():
            return f"The {name} hold NaN or infinity. Remove those samples, mask them, or give them a weight of 0."
    return "Some weights are negative. Give weights of at least 0." if (w < 0).any() else ""


def _agree(problem: str, h: Array, y: Array, options: object) -> tuple[int, int]:
    """The number of trajectories in lower ranks, and in all. Bad input in one process is an error in each."""
    from phyip.distributed import Team  # here, so that a probe is fitted without torch

    team = Team.current()
    mine = (problem, h.shape[:1], (h.shape[-1:], y.shape[h.ndim - 1 :], options))
    problems, lengths, kinds = zip(*team.gathered(mine), strict=True)
    for rank, found in enumerate(problems):
        if found:
            raise InputError(f"Rank {rank}: {found}")
    if len(set(kinds)) > 1:
        raise InputError(
            f"The ranks differ in width, components, options or column names: {kinds}. Give the same in all."
        )
    counts = [length for (length,) in lengths]
    return sum(counts[: team.rank]), sum(counts)


def _moments(features: Array, targets: Array, weights: Array) -> Moments:
    width, components = features.shape[-1], targets.shape[-1]
    moments = Moments(width, components)
    moments.add(features.reshape(weights.size, width), targets.reshape(weights.size, components), weights.ravel())
    return moments


def _cross_validated(folds: list[Moments], standardise: bool) -> Probe:
    everything = reduce(add, folds)
    alphas = everything.strengths(standardise=standardise)
    errors = np.zeros(len(alphas))
    if len(folds := [fold for fold in folds if fold.statistics()[0] > 0]) < 2:
        raise InputError('alpha="auto" needs weights above zero in more than one fifth of axis 0. Give a number.')
    for held_out in folds:
        rest = reduce(add, (fold for fold in folds if fold is not held_out))
        errors += [held_out.squared_error(probe).sum() for probe in rest.solve(alphas, standardise=standardise)]
    return everything.solve([alphas[errors.argmin()]], standardise=standardise)[0]
