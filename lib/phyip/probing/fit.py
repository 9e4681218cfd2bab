"""`fit_probe`: a linear probe on features that are already in memory."""

from functools import reduce
from numbers import Real
from operator import add
from typing import Any, Literal

import numpy as np

from phyip.errors import InputError
from phyip.probing.arrays import Array, spread, to_numpy
from phyip.probing.ridge import Moments, Probe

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
) -> Probe:
    """Fit a ridge regression with scikit-learn's objective, Σ w ‖y - W h - b‖² + alpha ‖W‖².

    Args:
        features: An array or tensor of shape (..., width). Axis 0 runs over trajectories.
        targets: Of shape (...) or (..., components).
        alpha: The ridge strength. `"auto"` picks one of 13 by 5-fold cross-validation, in which
            each fold is a run of whole trajectories.
        weights: Of shape (...), or one for each trajectory.
        standardise: Penalise the weights as if each feature had unit variance.

    Returns:
        The probe, with `weight`, `bias`, `alpha` and `predict`.
    """
    require_alpha(alpha)
    h, y = to_numpy(features), to_numpy(targets)
    samples = h.shape[:-1]
    if h.ndim < 2 or h.size == 0 or samples not in (y.shape, y.shape[:-1]):
        raise InputError(
            f"Features of shape {h.shape} do not fit targets of shape {y.shape}. "
            "Give features as (samples..., width) and targets as (samples...) or (samples..., components)."
        )
    w = np.ones(len(h)) if weights is None else to_numpy(weights)
    if w.shape != samples[: w.ndim]:
        raise InputError(f"Weights of shape {w.shape} do not fit {samples} samples. Give one for each sample.")
    for name, values in {"features": h, "targets": y, "weights": w}.items():
        if values.dtype.kind not in "biuf" or not np.isfinite(values).all():
            raise InputError(
                f"The {name} hold NaN, infinity or values that are not real numbers. Remove those samples."
            )
    if (w < 0).any():
        raise InputError("Some weights are negative. Give weights of at least 0.")

    parts = (h, y.reshape(*samples, -1), spread(w, samples))
    if alpha == "auto":
        probe = _cross_validated(parts, standardise)
    else:
        [probe] = _moments(*parts).solve([alpha], standardise=standardise)
    return Probe(probe.weight[0], probe.bias[0], probe.alpha) if y.shape == samples else probe


def _moments(features: Array, targets: Array, weights: Array) -> Moments:
    moments = Moments(features.shape[-1], targets.shape[-1])
    moments.add(features.reshape(weights.size, -1), targets.reshape(weights.size, -1), weights.ravel())
    return moments


def _cross_validated(parts: tuple[Array, Array, Array], standardise: bool) -> Probe:
    if len(parts[0]) < FOLDS:
        raise InputError(f'alpha="auto" needs {FOLDS} trajectories, and axis 0 has {len(parts[0])}. Give a number.')
    folds = [_moments(*fold) for fold in zip(*(np.array_split(part, FOLDS) for part in parts), strict=True)]
    everything = reduce(add, folds)
    alphas = everything.strengths(standardise=standardise)
    errors = np.zeros(len(alphas))
    for held_out in folds:
        rest = reduce(add, (fold for fold in folds if fold is not held_out))
        errors += [held_out.squared_error(probe).sum() for probe in rest.solve(alphas, standardise=standardise)]
    return everything.solve([alphas[errors.argmin()]], standardise=standardise)[0]
