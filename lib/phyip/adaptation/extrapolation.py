"""Vafa et al.'s inductive-bias probe: tuned on a few labels, does a model extrapolate as if it knew the state?"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn

from phyip import training
from phyip.adaptation.tuning import Adapted, adapt
from phyip.arrays import Array, spread, to_numpy
from phyip.errors import InputError, listed, require_choice
from phyip.estimate import Estimate
from phyip.probing.auditing import audit
from phyip.probing.batches import Batch, Split
from phyip.probing.calling import Forward
from phyip.probing.capturing import Calls
from phyip.probing.scores import resampling
from phyip.progress import progress

METHODS = ("full", "scratch", "probe", "oracle")
MOST_POINTS = 300  # the test samples whose pairs are compared
BINS = 12  # of the curve of predicted against true distance
RATES = (1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2, 1e-1, 3e-1)
FIRST_RATE = 3e-3  # where the search among them starts
HELD_OUT = 0.25  # the share of the labelled rows that choose the rate
FITTED = 0.9  # the R² on its own labels from which a fine-tune has learned them
ORACLE_WIDTH = 16
ORACLE_SCHEDULE = training.Schedule(200, 5e-2)


@dataclass(frozen=True, eq=False)
class InductiveBias:
    """What `inductive_bias` returns.

    Attributes:
        alignment: For each method, the R² of its distances as predictions of the true ones. It is 1 if they are equal.
        curve: For each `method` and bin of pairs, the mean `true` and `predicted` distance.
        learning_rate: For each method that tunes the model, the rate that it used.
        fit: For each of those, the R² on its own labels. Where it is low, so is the alignment, whatever the model
            holds, and the printed result says that it cannot tell.
    """

    alignment: dict[str, Estimate]
    curve: pd.DataFrame
    learning_rate: dict[str, float] = field(default_factory=dict)
    fit: dict[str, float] = field(default_factory=dict)

    def __repr__(self) -> str:
        return "\n".join(map(self._line, self.alignment))

    def _line(self, method: str) -> str:
        line = f"{method}: alignment {self.alignment[method]:.2f}"
        if method not in self.fit:
            return line
        line += f", at a rate of {self.learning_rate[method]:g}"
        if self.fit[method] >= FITTED:
            return line
        return (
            f"{line}. It fits its own labels only to R² {self.fit[method]:.2f}, so this cannot tell how it "
            "extrapolates. Give it more steps. If the fit stays low, the model cannot form the state from its input."
        )


def inductive_bias(
    model: nn.Module,
    train: Iterable[Any],
    test: Iterable[Any],
    *,
    layer: str,
    methods: str | Sequence[str] = METHODS,
    tasks: int = 10,
    steps: int = 100,
    learning_rate: float | None = None,
    calls: Calls | None = None,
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
        learning_rate: Of each fine-tune. By default each method gets the rate that does best on a quarter of the
            labelled rows, when tuned on the rest. That takes about four more fine-tunes.
        calls: Which call to read, if a layer runs several times. As for `phyip.capture`.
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
    tune = partial(adapt, model, layer=layer, steps=steps, calls=calls, forward=forward)
    by_task = [[replace(batch, target=batch.target @ along[:, None]) for batch in labelled] for along in directions.T]
    rates: dict[str, float] = {}
    fit: dict[str, float] = {}

    def tuned(method: str) -> Array:
        at_rate = partial(tune, method=method, seed=seed)
        rates[method] = _best_rate(at_rate, labelled, seed) if learning_rate is None else learning_rate
        columns, errors = [], []
        for task in progress(range(tasks), f"{method} tasks"):
            adapted = tune(by_task[task], method, learning_rate=rates[method], seed=seed + task)
            columns.append(_flat([adapted.predict(batch) for batch in unseen]))
            errors.append(_squared_error(adapted, by_task[task]) / _labels(by_task[task]).var())
        fit[method] = 1 - float(np.mean(errors))
        return np.hstack(columns)

    def predictions(method: str) -> Array:
        if method == "probe":  # ridge is linear in its labels, so one probe for the state serves every task
            report = audit(model, labelled, unseen, layer, controls=(), calls=calls, forward=forward, seed=seed)
            return np.asarray(report.predictions["test"].reshape(states.shape) @ directions)
        if method == "oracle":
            taught = [_oracle(_labels(labelled), _labels(by_task[task]), states, seed + task) for task in range(tasks)]
            return np.hstack(taught)
        return tuned(method)

    true = _gaps((states @ directions)[picked])
    alignment, curves = {}, []
    for method in dict.fromkeys(methods):
        predicted = _gaps(predictions(method)[picked])
        alignment[method] = _alignment(true, predicted, len(picked), seed)
        curves.append(_curve(true.mean(1), predicted.mean(1)).assign(method=method))
    return InductiveBias(alignment, pd.concat(curves, ignore_index=True), rates, fit)


def _best_rate(tune: Callable[..., Adapted], labelled: Sequence[Batch], seed: int) -> float:
    """The rate that beats both its neighbours on held-out rows, for a fine-tune on the whole state."""
    has_labels = np.concatenate([batch.mask.reshape(len(batch.mask), -1).any(1) for batch in labelled])
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(has_labels))
    if len(rows) * HELD_OUT < 1:
        raise InputError(f"{len(rows)} labelled rows are too few to choose a rate on. Give more, or a learning_rate.")
    held = np.isin(np.arange(len(has_labels)), rows[: int(len(rows) * HELD_OUT)])
    parts = np.split(held, np.cumsum([len(batch.mask) for batch in labelled])[:-1])
    taught, checked = [], []
    for batch, part in zip(labelled, parts, strict=True):
        out = spread(part, batch.mask.shape)
        taught.append(replace(batch, mask=batch.mask & ~out))
        checked.append(replace(batch, mask=batch.mask & out))

    @cache
    def error(index: int) -> float:
        if not 0 <= index < len(RATES):
            return np.inf
        try:
            return _squared_error(tune(taught, learning_rate=RATES[index]), checked)
        except InputError:  # it diverged. Any other cause is raised again by the first task
            return np.inf

    best = RATES.index(FIRST_RATE)
    for way in (1, -1):
        while error(best + way) < error(best):
            best += way
    return RATES[best]


def _squared_error(adapted: Adapted, batches: Sequence[Batch]) -> float:
    """The mean over the unmasked labels."""
    predicted = [
        adapted.predict(batch).reshape(batch.target.shape)[batch.mask] for batch in batches if batch.mask.any()
    ]
    return float(np.square(np.concatenate(predicted) - _labels(batches)).mean())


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


def _gaps(predictions: Array) -> Array:
    """From (points, tasks) to the absolute difference of each pair of distinct points, of shape (pairs, tasks)."""
    first, second = np.triu_indices(len(predictions), 1)
    return np.asarray(np.abs(predictions[first] - predictions[second]))


def _alignment(true: Array, predicted: Array, points: int, seed: int) -> Estimate:
    """R² over the pairs, of the gaps' means over the tasks. The bootstrap resamples both the points and the tasks."""
    tasks = true.shape[1]
    shares = np.nan_to_num(resampling(tasks, seed + 1), nan=1).T / tasks  # one task has no spread to resample
    counts = resampling(points, seed).T.copy()
    # Each replicate's sums over the pairs, taken a point at a time with all the points after it.
    sums = np.zeros((4, counts.shape[1]))
    cuts = np.cumsum(np.arange(points - 1, 1, -1))
    for point, (gaps, misses) in enumerate(zip(np.split(true, cuts), np.split(predicted - true, cuts), strict=True)):
        later = counts[point + 1 :]
        distance, miss = gaps @ shares, misses @ shares
        products = [np.einsum("pr,pr->r", later, each) for each in (distance, distance**2, miss**2)]
        sums += counts[point] * np.array([later.sum(0), *products])
    pairs, distances, squares, missed = sums
    return Estimate.from_samples(1 - missed / (squares - distances**2 / pairs))


def _curve(true: Array, predicted: Array) -> pd.DataFrame:
    pairs = pd.DataFrame({"true": true, "predicted": predicted})
    bins = pd.cut(pairs["true"], BINS).to_numpy()
    return pairs.groupby(bins, observed=True).mean().reset_index(drop=True)
