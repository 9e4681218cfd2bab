"""Vafa et al.'s inductive-bias probe: tuned on a few labels, does a model extrapolate as if it knew the state?"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn

from phyip import training
from phyip.adaptation.tuning import adapt
from phyip.arrays import Array, spread, to_numpy
from phyip.errors import InputError, listed, require_choice
from phyip.estimate import Estimate
from phyip.probing.auditing import audit
from phyip.probing.batches import Batch, Split
from phyip.probing.calling import Forward
from phyip.probing.scores import resampling
from phyip.progress import progress

METHODS = ("full", "scratch", "probe", "oracle")
MOST_POINTS = 300  # the test samples whose pairs are compared
BINS = 12  # of the curve of predicted against true distance
ORACLE_WIDTH = 16
ORACLE_SCHEDULE = training.Schedule(200, 5e-2)


@dataclass(frozen=True, eq=False)
class InductiveBias:
    """What `inductive_bias` returns.

    Attributes:
        alignment: For each method, the R² of its distances as predictions of the true ones. It is 1 if they are equal.
        curve: For each `method` and bin of pairs, the mean `true` and `predicted` distance.
    """

    alignment: dict[str, Estimate]
    curve: pd.DataFrame

    def __repr__(self) -> str:
        return "\n".join(f"{method}: alignment {value:.2f}" for method, value in self.alignment.items())


def inductive_bias(
    model: nn.Module,
    train: Iterable[Any],
    test: Iterable[Any],
    *,
    layer: str,
    methods: str | Sequence[str] = METHODS,
    tasks: int = 10,
    steps: int = 100,
    learning_rate: float = 1e-3,
    forward: Forward = None,
    seed: int = 0,
) -> InductiveBias:
    """Teach copies of a model random linear functions of the true state, and compare how they extrapolate.

    The distance between two test samples is the absolute difference of their predictions, averaged over the tasks.
    A learner that knows the state gives the distances of the true labels.

    Args:
        model: Any module. It is not changed.
        train: A few batches whose target is the state, with its components on the last axis. A mask picks the labels.
        test: The same for other trajectories. One sample is taken from each row, and from at most 300 rows.
        layer: The layer that a new head, or the probe, reads. For the probe alone, a glob lets it choose.
        methods: `full` tunes every weight, as Vafa et al. do. `scratch` does so from random weights. `probe` is a ridge
            probe on the frozen model. `oracle`, the positive control, is a small network that reads the true state.
        tasks: How many functions. `full` and `scratch` each cost one fine-tune for each.
        steps: Of each fine-tune.
        learning_rate: Of each fine-tune.
        forward: How to run the model, as for `phyip.capture`.
        seed: Seeds the tasks, the samples and the fine-tunes.
    """
    methods = listed(methods)
    for method in methods:
        require_choice("method", method, METHODS)
    if not isinstance(tasks, int) or tasks < 1:
        raise InputError(f"tasks must be a whole number of at least 1, not {tasks!r}.")
    labelled = _read("train", train)
    unseen = _read("test", test)
    known = _labels(labelled)
    if len(known) < 2 or not known.std(0).all():
        raise InputError("A component of the state is constant over the labels. Leave it out, or give more labels.")
    mean, deviation = known.mean(0), known.std(0)
    labelled = [replace(batch, target=(batch.target - mean) / deviation) for batch in labelled]
    unseen = [replace(batch, target=(batch.target - mean) / deviation) for batch in unseen]
    states = _flat([batch.target for batch in unseen])

    rng = np.random.default_rng(seed)
    picked = _one_for_each_row(unseen, rng)
    # Each task's label is the standardised state along one random unit vector.
    directions = rng.normal(size=(known.shape[1], tasks))
    directions /= np.linalg.norm(directions, axis=0)
    tune = partial(adapt, model, layer=layer, steps=steps, learning_rate=learning_rate, forward=forward)

    def tuned(method: str, task: int) -> Array:
        batches = [replace(batch, target=batch.target @ directions[:, task, None]) for batch in labelled]
        if method == "oracle":
            return _oracle(_labels(labelled), _labels(batches), states, seed + task)
        adapted = tune(batches, method, seed=seed + task)
        return _flat([adapted.predict(batch) for batch in unseen])

    def predictions(method: str) -> Array:
        if method == "probe":  # ridge is linear in its labels, so one probe for the state serves every task
            report = audit(model, labelled, unseen, layer, controls=(), forward=forward, seed=seed)
            return np.asarray(report.predictions["test"].reshape(states.shape) @ directions)
        return np.hstack([tuned(method, task) for task in progress(range(tasks), f"{method} tasks")])

    true = _distances((states @ directions)[picked])
    alignment, curves = {}, []
    for method in dict.fromkeys(methods):
        predicted = _distances(predictions(method)[picked])
        alignment[method] = _alignment(true, predicted, seed)
        curves.append(_curve(true, predicted).assign(method=method))
    return InductiveBias(alignment, pd.concat(curves, ignore_index=True))


def _read(name: str, batches: Iterable[Any]) -> list[Batch]:
    """The batches, each with its state as an array and a mask that has a value for every sample."""
    found: list[Batch] = []
    for where, batch in Split(name, batches).read("reading"):
        state = np.empty(0) if isinstance(batch.target, dict) else to_numpy(batch.target).astype(float)
        if state.ndim < 2 or (found and state.shape[1:] != found[0].target.shape[1:]):
            raise InputError(
                f"The target of {where} must be the state: one array with its components on the last axis, and with "
                "the same axes after the first in every batch."
            )
        mask = np.ones(len(state), bool) if batch.mask is None else to_numpy(batch.mask).astype(bool)
        found.append(replace(batch, target=state, mask=spread(mask, state.shape[:-1]).copy()))
    return found


def _flat(parts: Sequence[Array]) -> Array:
    """The samples of all batches, of shape (samples, components)."""
    return np.concatenate(parts).reshape(-1, parts[0].shape[-1])


def _labels(batches: Sequence[Batch]) -> Array:
    return np.concatenate([batch.target[batch.mask] for batch in batches])


def _one_for_each_row(batches: Sequence[Batch], rng: np.random.Generator) -> Array:
    """The flat positions of unmasked samples. No two share a row, so a bootstrap may treat them as independent."""
    mask = np.concatenate([batch.mask.reshape(len(batch.mask), -1) for batch in batches])
    rows = rng.permutation(np.flatnonzero(mask.any(1)))[:MOST_POINTS]
    if len(rows) < 10:
        raise InputError(f"The test data has {len(rows)} rows with an unmasked sample. Give at least 10.")
    columns = np.where(mask, rng.random(mask.shape), -1).argmax(1)
    return np.asarray(rows * mask.shape[1] + columns[rows])


def _oracle(states: Array, labels: Array, unseen: Array, seed: int) -> Array:
    """The predictions on `unseen` states of a small network that is trained on the true ones."""
    x, y, new = (torch.tensor(values, dtype=torch.float32) for values in (states, labels, unseen))
    with training.seeded(seed):
        network = nn.Sequential(nn.Linear(x.shape[1], ORACLE_WIDTH), nn.GELU(), nn.Linear(ORACLE_WIDTH, 1))
    training.train(network, lambda _: (network(x) - y).square().mean(), ORACLE_SCHEDULE, seed=seed, label="oracle")
    return to_numpy(network(new))


def _distances(predictions: Array) -> Array:
    """From (points, tasks) to the mean absolute difference of each pair, of shape (points, points)."""
    return np.asarray(np.abs(predictions[:, None] - predictions).mean(-1))


def _alignment(true: Array, predicted: Array, seed: int) -> Estimate:
    """R² over the pairs of distinct points. The bootstrap resamples points, and weights a pair by its ends' counts."""
    counts = resampling(len(true), seed)
    distinct = 1 - np.eye(len(true))

    def total(values: Array | float) -> Array:
        return np.asarray((counts @ (distinct * values) * counts).sum(1))

    variation = total(true**2) - total(true) ** 2 / total(1)
    return Estimate.from_samples(1 - total((predicted - true) ** 2) / variation)


def _curve(true: Array, predicted: Array) -> pd.DataFrame:
    upper = np.triu_indices(len(true), 1)
    pairs = pd.DataFrame({"true": true[upper], "predicted": predicted[upper]})
    bins = pd.cut(pairs["true"], BINS).to_numpy()
    return pairs.groupby(bins, observed=True).mean().reset_index(drop=True)
