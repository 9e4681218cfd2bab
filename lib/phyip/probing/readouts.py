"""The paper's two larger readouts: an MLP, and a linear probe for each time step."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from phyip.arrays import Array
from phyip.probing.ridge import Moments, Probe, Stream, Summary, live
from phyip.training import Schedule, seeded, train

MLP_HIDDEN = 254
MLP_BATCH = 256
MLP_SCHEDULE = Schedule(1000, 3e-3)


def _standardiser(features: Array, targets: Array) -> tuple[Array, Array]:
    """Each feature's mean and standard deviation. A feature that a ridge probe would leave out is scaled to 0."""
    width = features.shape[1]
    stream = Stream(Summary.empty(width + targets.shape[1]), like=features)
    stream.add(features, targets, np.ones(len(features)))
    deviation = np.where(live(stream.finish(), width), features.std(0, dtype=float), np.inf)
    return features.mean(0, dtype=float), deviation


class Reservoir:
    """A uniform random sample of at most `size` streamed rows, on which an MLP can be trained."""

    def __init__(self, size: int, seed: int) -> None:
        self._size = size
        self._rng = np.random.default_rng(seed)
        self._parts: list[Sequence[Array]] = []

    def add(self, *columns: Array) -> None:
        """Take in arrays that have one entry for each row."""
        priorities = self._rng.random(len(columns[0]))
        self._parts.append([priorities, *(column.copy() for column in columns)])
        if sum(len(part[0]) for part in self._parts) > 2 * self._size:
            self.rows()

    def rows(self) -> Sequence[Array]:
        """The sample, as the arrays that `add` takes. The other rows are dropped."""
        joined = [np.concatenate(column) for column in zip(*self._parts, strict=True)]
        lowest = np.argsort(joined[0])[: self._size]
        self._parts = [[column[lowest] for column in joined]]
        return self._parts[0][1:]


@dataclass(frozen=True, eq=False)
class MLPProbe:
    """A fitted network with one hidden ReLU layer. `fit_mlp` makes one."""

    network: nn.Module
    feature_scale: tuple[Array, Array]
    target_scale: tuple[Array, Array]

    @torch.no_grad()
    def predict(self, features: Array) -> Array:
        """Read the target, of shape (..., components), from features of shape (..., width)."""
        scaled = torch.tensor((features - self.feature_scale[0]) / self.feature_scale[1], dtype=torch.float32)
        return self.network(scaled).numpy() * self.target_scale[1] + self.target_scale[0]


def fit_mlp(
    features: Array, targets: Array, weights: Array, held_out: Array, *, seed: int, schedule: Schedule = MLP_SCHEDULE
) -> MLPProbe:
    """Train on the rows that are not `held_out`, and keep the weights that do best on those that are."""
    feature_scale = _standardiser(features, targets)
    # One scale for all components keeps the loss proportional to the squared error that is scored.
    target_scale = (targets.mean(0), np.sqrt(targets.var(0).mean(keepdims=True)))
    x = torch.tensor((features - feature_scale[0]) / feature_scale[1], dtype=torch.float32)
    y = torch.tensor((targets - target_scale[0]) / target_scale[1], dtype=torch.float32)
    w = torch.tensor(weights[:, None] / weights.mean(), dtype=torch.float32)
    fitting = np.flatnonzero(~held_out)
    checking = torch.from_numpy(np.flatnonzero(held_out))
    with seeded(seed):
        network = nn.Sequential(
            nn.Linear(x.shape[1], MLP_HIDDEN), nn.ReLU(inplace=True), nn.Linear(MLP_HIDDEN, y.shape[1])
        ).float()
    batches = torch.from_numpy(np.random.default_rng(seed).choice(fitting, (schedule.steps, MLP_BATCH)))
    history = []

    def loss(rows: torch.Tensor) -> torch.Tensor:
        weight, read, target = (values.index_select(0, rows) for values in (w, x, y))
        return (weight * (network(read) - target) ** 2).mean()

    @torch.no_grad()
    def check(done: int) -> None:
        if done % 100 == 0 or done == schedule.steps:
            history.append((loss(checking).item(), {name: p.clone() for name, p in network.state_dict().items()}))

    train(network, lambda step: loss(batches[step]), schedule, seed=seed, after_step=check, label="MLP probe")
    _, best = min(reversed(history), key=lambda entry: entry[0])
    network.load_state_dict(best)
    return MLPProbe(network, feature_scale, target_scale)


class TimeDependent:
    """A ridge probe for each time step, with one strength for all. A step without data takes the nearest one's."""

    def __init__(self) -> None:
        self._moments: dict[int, tuple[Moments, Moments]] = {}
        self._probes: dict[int, Probe] = {}

    def add(self, features: Array, targets: Array, weights: Array, times: Array, held_out: Array) -> None:
        """Take in rows, each with its time step."""
        for time in np.unique(times).tolist():
            if time not in self._moments:
                sizes = features.shape[1], targets.shape[1]
                self._moments[time] = (Moments(*sizes), Moments(*sizes))
            for moments, part in zip(self._moments[time], (~held_out, held_out), strict=True):
                rows = part & (times == time)
                moments.add(features[rows], targets[rows], weights[rows])

    def solve(self, alpha: float | str, *, standardise: bool) -> None:
        """Fit every step. With `"auto"`, the held-out rows of all steps choose the strength together."""
        errors = np.zeros(13)
        for fitting, held_out in self._moments.values():
            if isinstance(alpha, str) and fitting.statistics()[0] > 0:
                probes = fitting.solve(fitting.strengths(standardise=standardise), standardise=standardise)
                errors += held_out.squared_errors(probes).sum(1)
        for time, (fitting, held_out) in self._moments.items():
            both = fitting + held_out
            chosen = both.strengths(standardise=standardise)[errors.argmin()] if isinstance(alpha, str) else alpha
            [self._probes[time]] = both.solve([chosen], standardise=standardise)

    def predict(self, features: Array, times: Array) -> Array:
        """Read the target from rows of features, each with its time step."""
        prediction = np.empty((len(features), len(next(iter(self._probes.values())).bias)))
        for time in np.unique(times).tolist():
            nearest = min((abs(fitted - time), fitted) for fitted in self._probes)[1]
            prediction[times == time] = self._probes[nearest].predict(features[times == time])
        return prediction
