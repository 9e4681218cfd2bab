"""The probing task of every orbit chapter: read the force at the next step from the positions so far."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch

from phyip.arrays import Array
from phyip.estimate import Estimate
from phyip.orbits.kepler import G
from phyip.orbits.populations import BROAD, NARROW, OOD, Orbits, Population
from phyip.probing.batches import Batch
from phyip.probing.scores import Scores, estimate, resampling, score
from phyip.runs.settings import Settings

WARM_UP = 2  # a trajectory shows its star's mass only from the third position on
PAPER_ORBITS, PAPER_LABELS = 8, 10  # Vafa et al. fine-tune on ten labels from each of eight planets

# The first number of a data seed names its purpose. Pretraining has 1.
STREAMS = {"train": 2, "validation": 3, "test": 4, "ood": 5, "narrow": 6, "labels": 7, "other": 8, "shell": 9}


def draw(population: Population, count: int, purpose: str, *seeds: int) -> Orbits:
    """Orbits that no draw for another purpose shares."""
    return population.sample(count, seed=(STREAMS[purpose], *seeds))


def seen(orbits: Orbits) -> torch.Tensor:
    """What a model is given: every position but the last."""
    return torch.tensor(orbits.position[:, :-1], dtype=torch.float32)


def force(orbits: Orbits) -> Array:
    """The target: force per unit planet mass at the next step, in units of the Sun's pull at 1 AU.

    It starts after the warm-up, so its shape is (trajectories, times - 2, 2).
    """
    return orbits.acceleration[:, WARM_UP + 1 :] / G


def radius(orbits: Orbits) -> Array:
    """The distance from the star at each of `force`'s samples."""
    return np.linalg.norm(orbits.position[:, WARM_UP + 1 :], axis=-1)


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


def batches(orbits: Orbits, size: int, weights: Array | None = None) -> list[Batch]:
    """The task as batches for `phyip.audit` and `adapt`. The warm-up is masked."""
    target = orbits.acceleration[:, 1:] / G
    counts = np.pad(np.ones(radius(orbits).shape) if weights is None else weights, [(0, 0), (WARM_UP, 0)])
    rows = [slice(first, first + size) for first in range(0, len(orbits), size)]
    return [Batch(seen(orbits[part]), target[part], mask=counts[part] > 0, weights=counts[part]) for part in rows]


def rate(prediction: Array, orbits: Orbits) -> Scores:
    """The scores of a predicted force."""
    return score(prediction, force(orbits), vector=True)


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


def best_chance_orbits(settings: Settings) -> int:
    """How many orbits the aided probe is fitted on."""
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
        """The orbits for this profile and seed."""
        train, other, each = settings.pick(smoke=(40, 20, 2), laptop=(450, 200, 16), paper=(450, 1000, 100))
        return cls(
            draw(BROAD, train, "train", settings.seed),
            draw(BROAD, other, "validation", settings.seed),
            draw(BROAD, other, "test", settings.seed),
            Orbits.join([draw(p, each, "ood", settings.seed, index) for index, p in enumerate(OOD.values())]),
            draw(NARROW, PAPER_ORBITS, "narrow", settings.seed),
        )
