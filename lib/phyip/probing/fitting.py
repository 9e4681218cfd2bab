"""Fitting a linear probe, and the one way to choose its ridge strength and its layer.

Both are chosen by the squared error on held-out trajectories. `tune` picks the strength and `Choice` the layer.
`fit_probe`, `choose_probe` and the audit all go through them, and differ only in which trajectories they hold out.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from numbers import Real
from operator import add
from typing import Any, Literal, TypeVar

import numpy as np

from phyip.arrays import Array, to_numpy
from phyip.errors import InputError
from phyip.probing.arguments import names_of, sample_weights
from phyip.probing.ridge import Moments, Probe

FOLDS = 5

Key = TypeVar("Key")
Alpha = float | Literal["auto"]
# (features, targets) or (features, targets, weights), shaped as for `fit_probe`.
Rows = tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Fit:
    """A probe fitted on all training rows, and its held-out squared error as a share of the target's variance."""

    probe: Probe
    error: float


@dataclass(frozen=True, eq=False)
class Choice:
    """A probe for each layer. The chosen layer has the least held-out error, and is the first of any that tie."""

    fits: dict[str, Fit]

    @property
    def layer(self) -> str:
        """The chosen layer's name."""
        return min(self.fits, key=lambda layer: self.fits[layer].error)

    @property
    def probe(self) -> Probe:
        """The probe on the chosen layer."""
        return self.fits[self.layer].probe

    @property
    def error(self) -> float:
        """That probe's held-out error."""
        return self.fits[self.layer].error


def tune(parts: Sequence[Moments], groups: Mapping[Key, slice], alpha: Alpha, standardise: bool) -> dict[Key, Fit]:
    """For each group of target columns, choose the strength on held-out rows, and refit on all rows.

    The `parts` share no trajectory. Of two, the second is held out. Of more, each is in turn, which is
    cross-validation. The groups share the factorisations. A strength that is given is only scored.
    """
    everything = reduce(add, parts)
    typical = parts[0] if len(parts) == 2 else everything
    alphas = typical.strengths(standardise=standardise) if isinstance(alpha, str) else [alpha]
    errors = {key: np.zeros(len(alphas)) for key in groups}
    held_weight = 0.0
    for fitting, held_out in _splits(parts):
        probes = fitting.solve(alphas, standardise=standardise)
        by_column = held_out.squared_errors(probes)
        held_weight += held_out.statistics()[0]
        for key, columns in groups.items():
            errors[key] += by_column[:, columns].sum(1)

    best = {key: alphas[errors[key].argmin()] for key in groups}
    chosen = sorted(set(best.values()))
    refitted = dict(zip(chosen, everything.solve(chosen, standardise=standardise), strict=True))
    total, _, scatter = everything.statistics()
    spread = scatter.diagonal()[everything.width :] * held_weight / total
    fits = {}
    for key, columns in groups.items():
        probe = refitted[best[key]]
        error = errors[key].min() / (spread[columns].sum() or np.inf)
        fits[key] = Fit(Probe(probe.weight[columns], probe.bias[columns], probe.alpha), float(error))
    return fits


def _splits(parts: Sequence[Moments]) -> Iterator[tuple[Moments, Moments]]:
    """Each pair of rows to fit and rows held out."""
    if len(parts) == 2:
        yield parts[0], parts[1]
    elif len(parts) > 2:
        filled = [part for part in parts if part.statistics()[0] > 0]
        if len(filled) < 2:
            raise InputError('alpha="auto" needs weights above zero in more than one fifth of axis 0. Give a number.')
        for held_out in filled:
            yield reduce(add, (part for part in filled if part is not held_out)), held_out


def choose_probe(
    train: Mapping[str, Rows | Moments],
    alpha: Alpha = 1.0,
    *,
    validation: Mapping[str, Rows] | None = None,
    standardise: bool = False,
) -> Choice:
    """Fit a ridge probe on each layer, and choose the layer whose probe does best on held-out trajectories.

    Args:
        train: For each layer, `(features, targets)` or `(features, targets, weights)`, as for `fit_probe`. Rows that
            were streamed into `Moments` will do where no folds are needed.
        alpha: The ridge strength. `"auto"` picks each layer's by 5-fold cross-validation on `train`.
        validation: The rows that choose the layer, in the form of `train`. By default the same five folds do.
        standardise: Penalise the weights as if each feature had unit variance.

    Returns:
        The choice, with `layer`, `probe`, and every layer's probe and error in `fits`.
    """
    require_alpha(alpha)
    if not train or (validation is not None and not train.keys() <= validation.keys()):
        raise InputError("Give at least one layer, and validation rows for every layer or for none.")
    fits = {}
    needs_folds = alpha == "auto" or (validation is None and len(train) > 1)
    for layer, rows in train.items():
        if not isinstance(rows, Moments):
            fit = _fit_rows(rows, alpha, standardise, folded=needs_folds)
        elif needs_folds:
            raise InputError("Moments cannot be cut into folds. Give a number for alpha, and validation rows.")
        else:
            fit = tune([rows], {layer: slice(None)}, alpha, standardise)[layer]
        fits[layer] = fit if validation is None else _validated(fit.probe, *validation[layer])
    return Choice(fits)


def fit_probe(
    features: Any,
    targets: Any,
    alpha: Alpha = 1.0,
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
    rows = (features, targets, weights)
    return _fit_rows(rows, alpha, standardise, folded=alpha == "auto", distributed=distributed).probe


def require_alpha(alpha: object) -> None:
    """Refuse anything but `"auto"` or a finite strength of at least 0."""
    is_strength = isinstance(alpha, Real) and 0 <= float(alpha) < np.inf
    if not is_strength and not (isinstance(alpha, str) and alpha == "auto"):
        raise InputError(f'alpha must be "auto" or a finite number of at least 0, not {alpha!r}.')


def _fit_rows(rows: Rows, alpha: Alpha, standardise: bool, *, folded: bool, distributed: bool = False) -> Fit:
    """Check rows that are in memory, cut them into folds if asked, and tune a probe on them."""
    columns = names_of(rows[0])
    stretch = _agree(rows, (alpha, standardise, columns)) if distributed else None
    h, y, w = _checked(*rows)
    before, trajectories = stretch or (0, len(h))
    if folded and trajectories < FOLDS:
        if alpha == "auto":
            raise InputError(f'alpha="auto" needs {FOLDS} trajectories, and axis 0 has {trajectories}. Give a number.')
        raise InputError(f"Choosing a layer needs validation rows or {FOLDS} trajectories, not {trajectories}.")

    scalar = y.shape == w.shape
    if scalar:
        y = y[..., None]
    # The folds are cut from all trajectories. Each process holds a stretch of them, which starts at `before`.
    sizes = [len(fold) for fold in np.array_split(np.arange(trajectories), FOLDS if folded else 1)]
    cuts = np.clip(np.cumsum(sizes)[:-1] - before, 0, len(h))
    parts = list(map(moments_of, np.split(h, cuts), np.split(y, cuts), np.split(w, cuts)))
    if distributed:
        parts = [part.across_ranks() for part in parts]
    fit = tune(parts, {"": slice(None)}, alpha, standardise)[""]
    component = 0 if scalar else slice(None)
    return Fit(Probe(fit.probe.weight[component], fit.probe.bias[component], fit.probe.alpha, columns), fit.error)


def _validated(probe: Probe, features: Any, targets: Any, weights: Any = None) -> Fit:
    """The probe, with its error on these rows."""
    try:
        _, y, w = _checked(features, targets, weights)
    except InputError as error:
        raise InputError(f"In the validation rows: {error}") from None
    if not w.any():
        raise InputError("In the validation rows: Every weight is 0. Give some rows that count.")
    kept = w > 0
    target = y[kept].reshape(kept.sum(), -1)
    prediction = probe.predict(features)[kept].reshape(target.shape)
    missed = w[kept] @ ((prediction - target) ** 2).sum(1)
    spread = w[kept] @ ((target - np.average(target, 0, w[kept])) ** 2).sum(1)
    return Fit(probe, float(missed / (spread or 1.0)))


def _checked(features: Any, targets: Any, weights: Any = None) -> tuple[Array, Array, Array]:
    """Features, targets and a weight for each sample, as arrays that are finite wherever that weight is above 0."""
    h, y = to_numpy(features), to_numpy(targets)
    if h.ndim < 2 or 0 in h.shape[1:] or h.shape[:-1] not in (y.shape, y.shape[:-1]):
        raise InputError(
            f"Features of shape {h.shape} do not fit targets of shape {y.shape}. "
            "Give features as (samples..., width) and targets as (samples...) or (samples..., components)."
        )
    w = sample_weights(weights, h.shape[:-1], features, targets)
    for name, values in {"features": h, "targets": y}.items():
        if values.dtype.kind not in "biuf":
            raise InputError(f"The {name} hold values that are not real numbers. Convert them, or leave them out.")
        if not ((finite := np.isfinite(values)).all() or finite[w != 0].all()):
            raise InputError(f"The {name} hold NaN or infinity. Remove or mask those samples, or weight them by 0.")
    return h, y, w


def _agree(rows: Rows, options: object) -> tuple[int, int]:
    """The number of trajectories in lower ranks, and in all. Bad input in one process is an error in each."""
    from phyip.distributed import Team  # here, so that a probe is fitted without torch

    team = Team.current()
    try:
        h, y, _ = _checked(*rows)
        mine: tuple[str, int, object] = ("", len(h), (h.shape[-1:], y.shape[h.ndim - 1 :], options))
    except InputError as error:
        mine = (f"Rank {team.rank}: {error}", 0, None)
    problems, counts, kinds = zip(*team.gathered(mine), strict=True)
    if any(problems):
        raise InputError(next(filter(None, problems)))
    if len(set(kinds)) > 1:
        raise InputError(f"The ranks differ in width, components, options or column names: {kinds}. Make them agree.")
    return sum(counts[: team.rank]), sum(counts)


def moments_of(features: Array, targets: Array, weights: Array) -> Moments:
    """The moments of features (..., width) and targets (..., components), with weights of shape (...)."""
    width, components = features.shape[-1], targets.shape[-1]
    moments = Moments(width, components)
    moments.add(features.reshape(weights.size, width), targets.reshape(weights.size, components), weights.ravel())
    return moments
