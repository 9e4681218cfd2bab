"""The probing task of every orbit chapter: read the force at the next step from the positions so far."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import torch

from phyip.arrays import Array, spread
from phyip.errors import InputError
from phyip.estimate import Estimate
from phyip.orbits.models.long_step import time_step
from phyip.orbits.system.kepler import G
from phyip.orbits.system.populations import BROAD, NARROW, OOD, STEP, Orbits, Population
from phyip.probing import Batch, Scores, estimate, resampling, scores
from phyip.runs.settings import Settings

WARM_UP = 2  # a trajectory shows its star's mass only from the third position on
PAPER_ORBITS, PAPER_LABELS = 8, 10  # Vafa et al. fine-tune on ten labels from each of eight planets

# A quantity at each of `force`'s samples: of shape (trajectories, times - 2), with a further axis if it is a vector.
Target = Callable[[Orbits], Array]

# The first number of a data seed names its purpose. Pretraining has 1.
STREAMS = {
    "train": 2,
    "validation": 3,
    "test": 4,
    "ood": 5,
    "narrow": 6,
    "labels": 7,
    "other": 8,
    "shell": 9,
    "gate": 10,
}


def draw(population: Population, count: int, purpose: str, *seeds: int, step: float = STEP) -> Orbits:
    """Orbits that no draw for another purpose shares."""
    return population.sample(count, seed=(STREAMS[purpose], *seeds), step=step)


def seen(orbits: Orbits) -> torch.Tensor:
    """What a model is given: every position but the last."""
    return torch.tensor(orbits.position[:, :-1], dtype=torch.float32)


def at_next_step(values: Array) -> Array:
    """From values at every time, such as `orbits.velocity`, those that a probe is asked for.

    They are the ones at the step after each position seen, from the end of the warm-up on.
    """
    return values[:, WARM_UP + 1 :]


def force(orbits: Orbits) -> Array:
    """The target: force per unit planet mass at the next step, in units of the Sun's pull at 1 AU.

    It starts after the warm-up, so its shape is (trajectories, times - 2, 2).
    """
    return at_next_step(orbits.acceleration) / G


def radius(orbits: Orbits) -> Array:
    """The distance from the star at each of `force`'s samples."""
    return np.linalg.norm(at_next_step(orbits.position), axis=-1)


def labels_of(orbits: Orbits, target: Target = force) -> Array:
    """A target's values, once their shape is checked. One that is constant along an orbit may have one for each."""
    values, samples = np.asarray(target(orbits)), at_next_step(orbits.position).shape[:2]
    if values.shape == samples[:1]:
        return spread(values, samples)
    if values.shape[:2] != samples or values.ndim > 3:
        raise InputError(
            f"A target must have the shape {samples}, with one more axis for a vector, but it has {values.shape}. "
            "Cut values for every time with `orbits.at_next_step`."
        )
    return values


def over_peak(orbits: Orbits) -> Orbits:
    """The orbits with each one's force divided by its largest value, at periapsis, much as Vafa et al. do."""
    peak = orbits.mass / (orbits.size * (1 - orbits.eccentricity)) ** 2
    return replace(orbits, acceleration=orbits.acceleration / peak[:, None, None])


def relative_weights(target: Array) -> Array:
    """Weights that turn the squared error into the squared relative error. Their mean is 1."""
    weights = 1 / (target**2).sum(-1)
    return weights / weights.mean()


def few_labels(orbits: Orbits, seed: int) -> Array:
    """Weights for `force`'s samples that keep ten of each trajectory."""
    ranks = np.random.default_rng((STREAMS["labels"], seed)).random(radius(orbits).shape).argsort(1)
    return (ranks < PAPER_LABELS).astype(float)


def batches(
    orbits: Orbits, size: int, weights: Array | None = None, *, target: Target | Mapping[str, Target] = force
) -> list[Batch]:
    """The task as batches for `phyip.audit` and `phyip.adapt`, for one target or several. The warm-up is masked."""
    # A target leaves out the warm-up. Given that many more times at the start, it has a value for every input.
    padding = [(0, 0), (WARM_UP, 0), (0, 0)]
    longer = {name: np.pad(each, padding, "edge") for name, each in vars(orbits).items() if each.ndim == 3}
    named = target if isinstance(target, Mapping) else {"": target}
    values = {name: labels_of(replace(orbits, **longer), each) for name, each in named.items()}
    counts = np.pad(np.ones(radius(orbits).shape) if weights is None else weights, [(0, 0), (WARM_UP, 0)])

    def batch(rows: slice) -> Batch:
        labels = {name: each[rows] for name, each in values.items()}
        return Batch(seen(orbits[rows]), labels.get("", labels), mask=counts[rows] > 0, weights=counts[rows])

    return [batch(slice(first, first + size)) for first in range(0, len(orbits), size)]


def score(prediction: Array, orbits: Orbits, target: Target = force) -> Scores:
    """`phyip.score` of a prediction of the target."""
    values = labels_of(orbits, target)
    if prediction.shape == (*values.shape, 1):  # a fine-tuned head gives a scalar an axis
        prediction = prediction[..., 0]
    return scores.score(prediction, values, vector=values.ndim == 3)


def exponent_samples(prediction: Array, orbits: Orbits, kept: Array | None = None) -> Array:
    """The powers p and q of the least-squares fit log|F| = c + p log r + q log M, each with its replicates."""
    logs = np.log(radius(orbits)), np.log(orbits.mass)[:, None], np.log(np.linalg.norm(prediction, axis=-1) + 1e-12)
    columns = np.stack(np.broadcast_arrays(1.0, *logs), -1) * (1 if kept is None else kept[..., None])
    sums = np.tensordot(resampling(len(orbits), 0), columns.swapaxes(1, 2) @ columns, 1)
    return np.linalg.solve(sums[:, :3, :3], sums[:, :3, 3:])[:, 1:, 0].T


def exponents(prediction: Array, orbits: Orbits) -> tuple[Estimate, Estimate]:
    """The fitted powers of the distance and of the star's mass. Newton's are -2 and 1."""
    of_radius, of_mass = exponent_samples(prediction, orbits)
    return estimate(of_radius), estimate(of_mass)


def search_orbits(settings: Settings) -> int:
    """How many orbits the grid-searched probe is fitted on."""
    return settings.pick(smoke=40, laptop=1500)


@dataclass(frozen=True)
class Data:
    """The orbits of one run.

    Attributes:
        train: Broad orbits for the probes: 450, with about 10,000 labels.
        validation: Broad orbits on which every choice is made.
        test: Broad orbits for scores in distribution.
        ood: The 50 sets, one after the other and of equal size.
        narrow: The paper's eight fine-tuning orbits.
    """

    train: Orbits
    validation: Orbits
    test: Orbits
    ood: Orbits
    narrow: Orbits

    @classmethod
    def draw(cls, settings: Settings) -> Self:
        """The orbits for this profile, seed and step."""
        train, other, each = settings.pick(smoke=(40, 20, 2), laptop=(450, 200, 16), paper=(450, 1000, 100))
        sample = partial(draw, step=time_step(settings))
        return cls(
            sample(BROAD, train, "train", settings.seed),
            sample(BROAD, other, "validation", settings.seed),
            sample(BROAD, other, "test", settings.seed),
            Orbits.join([sample(p, each, "ood", settings.seed, index) for index, p in enumerate(OOD.values())]),
            sample(NARROW, PAPER_ORBITS, "narrow", settings.seed),
        )
