"""The task of every orbit chapter, which is to read the force from the positions so far: its orbits, labels and scores.

A model is given 24 positions of an orbit's 25. It is asked about each from the third on, which makes 22 samples.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import torch

from phyip.arrays import Array, spread
from phyip.errors import InputError
from phyip.estimate import Estimate
from phyip.orbits.simulation import BROAD, NARROW, OOD, STEP, WARM_UP, G, Orbits, Population
from phyip.probing import scores
from phyip.probing.batches import Batch
from phyip.probing.scores import Scores, resampling
from phyip.runs.settings import Settings

PAPER_ORBITS, PAPER_LABELS = 8, 10  # Vafa et al. fine-tune on ten labels from each of eight planets
GATED_STEP = 0.1  # years
ROWS_AT_ONCE = 100  # orbits in one pass through a model

# The first number of a data seed names its purpose, so draws for two purposes share no orbit.
STREAMS = {
    "pretraining": 1,
    "train": 2,
    "validation": 3,
    "test": 4,
    "ood": 5,
    "narrow": 6,
    "labels": 7,
    "other": 8,
    "gate": 10,
}
# The reading of the paper was changed in the light of the first results at the long step, so its orbits are new ones.
SECOND_DRAW = 1000

# A quantity at each of `force`'s samples: of shape (trajectories, times - 2), with a further axis if it is a vector.
Target = Callable[[Orbits], Array]


@dataclass(frozen=True)
class LongStepSettings(Settings):
    """Settings whose positions lie `GATED_STEP` apart, so that the force moves a planet by several bins in a step.

    They have their own backbones, of both encodings, and their own `Data`. `with_long_step` makes them.
    """


def with_long_step(settings: Settings) -> Settings:
    """`settings` for the backbones that pass the gate.

    The paper's own model and a checkpoint have fine bins already, so their settings come back unchanged.
    """
    if settings.profile == "paper" or type(settings) is not Settings:
        return settings
    return LongStepSettings(**vars(settings))


def time_step(settings: Settings) -> float:
    """The years between two positions, for the backbones and the data of these settings."""
    return GATED_STEP if isinstance(settings, LongStepSettings) else STEP


def draw(population: Population, count: int, purpose: str, *seeds: int, step: float = STEP) -> Orbits:
    """Orbits that no draw for another purpose shares."""
    return population.sample(count, seed=(STREAMS[purpose], *seeds), step=step)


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
        seeds = (settings.seed, SECOND_DRAW) if isinstance(settings, LongStepSettings) else (settings.seed,)
        ood = [sample(population, each, "ood", *seeds, index) for index, population in enumerate(OOD.values())]
        return cls(
            train=sample(BROAD, train, "train", *seeds),
            validation=sample(BROAD, other, "validation", *seeds),
            test=sample(BROAD, other, "test", *seeds),
            ood=Orbits.join(ood),
            narrow=sample(NARROW, PAPER_ORBITS, "narrow", *seeds),
        )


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


def present_force(orbits: Orbits) -> Array:
    """A target like `force`, one step earlier: at each position seen, which is the force that a forecast needs."""
    return orbits.acceleration[:, WARM_UP:-1] / G


def variables(orbits: Orbits) -> dict[str, Array]:
    """What a formula for the force may use: the distance `r` and the star's mass `M`, at each of `force`'s samples."""
    distance = radius(orbits)
    return {"r": distance, "M": np.broadcast_to(orbits.mass[:, None], distance.shape)}


def labels_of(orbits: Orbits, target: Target = force) -> Array:
    """A target's values, once their shape is checked. One that is constant along an orbit may have one for each."""
    values = np.asarray(target(orbits))
    samples = at_next_step(orbits.position).shape[:2]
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


def force_over_peak(orbits: Orbits) -> Array:
    """A target: `force`, divided by its largest value along each orbit."""
    return force(over_peak(orbits))


def relative_weights(target: Array) -> Array:
    """Weights that turn the squared error into the squared relative error. Their mean is 1."""
    weights = 1 / (target**2).sum(-1)
    return weights / weights.mean()


def few_labels(orbits: Orbits, seed: int) -> Array:
    """Weights for `force`'s samples that keep ten of each trajectory."""
    rng = np.random.default_rng((STREAMS["labels"], seed))
    ranks = rng.random(radius(orbits).shape).argsort(1)
    return (ranks < PAPER_LABELS).astype(float)


def batches(
    orbits: Orbits, size: int, weights: Array | None = None, *, target: Target | Mapping[str, Target] = force
) -> list[Batch]:
    """The task as batches for `phyip.audit` and `phyip.adapt`, for one target or several. The warm-up is masked."""
    # A target leaves out the warm-up. Given that many more times at the start, it has a value for every input.
    padding = [(0, 0), (WARM_UP, 0), (0, 0)]
    series = {name: np.pad(each, padding, "edge") for name, each in vars(orbits).items() if each.ndim == 3}
    padded = replace(orbits, **series)
    named = target if isinstance(target, Mapping) else {"": target}
    values = {name: labels_of(padded, each) for name, each in named.items()}
    if weights is None:
        weights = np.ones(radius(orbits).shape)
    counts = np.pad(weights, padding[:2])

    def batch(rows: slice) -> Batch:
        labels = {name: each[rows] for name, each in values.items()}
        return Batch(seen(orbits[rows]), labels.get("", labels), mask=counts[rows] > 0, weights=counts[rows])

    return [batch(slice(first, first + size)) for first in range(0, len(orbits), size)]


def state_batches(orbits: Orbits, quantities: Mapping[str, Callable[[Orbits], Array]]) -> list[Batch]:
    """Batches for `phyip.compare`. A quantity has a value for each orbit, or for each orbit and time."""

    def batch(part: Orbits) -> Batch:
        inputs = seen(part)
        rows, times, _ = inputs.shape
        values = {name: measure(part) for name, measure in quantities.items()}
        at_inputs = {name: each[:, :times] if each.ndim > 1 else each for name, each in values.items()}
        return Batch(inputs, at_inputs, mask=np.broadcast_to(np.arange(times) >= WARM_UP, (rows, times)))

    return [batch(orbits[first : first + ROWS_AT_ONCE]) for first in range(0, len(orbits), ROWS_AT_ONCE)]


def score(prediction: Array, orbits: Orbits, target: Target = force) -> Scores:
    """`phyip.score` of a prediction of the target."""
    values = labels_of(orbits, target)
    if prediction.shape == (*values.shape, 1):  # a fine-tuned head gives a scalar an axis
        prediction = prediction[..., 0]
    return scores.score(prediction, values, vector=values.ndim == 3)


def exponents(prediction: Array, orbits: Orbits) -> tuple[Estimate, Estimate]:
    """The powers p and q in the least-squares fit log|F| = c + p log r + q log M. Newton's are -2 and 1.

    The intervals come from a bootstrap over trajectories.
    """
    size = np.linalg.norm(prediction, axis=-1) + 1e-12
    logs = [np.log(each) for each in (*variables(orbits).values(), size)]
    columns = np.stack(np.broadcast_arrays(1.0, *logs), -1)
    # The normal equations add up over trajectories, so each replicate is a weighted sum of theirs.
    sums = np.tensordot(resampling(len(prediction), 0), columns.swapaxes(1, 2) @ columns, 1)
    fitted = np.linalg.solve(sums[:, :-1, :-1], sums[:, :-1, -1:])[..., 0]
    return Estimate.from_samples(fitted[:, 1]), Estimate.from_samples(fitted[:, 2])
