"""A pass over the data without the model. It finds bad input early, and picks the trajectories to hold out."""

import hashlib
from dataclasses import dataclass, field
from math import prod

import numpy as np

from phyip.arrays import Array
from phyip.errors import InputError
from phyip.probing.batches import Patched, Split, numbers_from_zero
from phyip.probing.calling import tensors_in
from phyip.probing.layout import ends, steps_in
from phyip.probing.samples import TARGET_BITS, Samples, mixed

HELD_OUT_SHARE = 0.2
# Past this many trajectories times components, scores are kept by whole trajectories to save memory.
LARGE_TALLY = 100_000
# An axis this short may as well hold the components of a position, a force or a state as steps in time.
MOST_COMPONENTS = 4


def scramble(keys: Array, seed: int) -> Array:
    """Hash trajectory keys into a seeded random order, in which the target only breaks ties."""
    salt = np.random.SeedSequence(seed).generate_state(1, np.uint64)
    return mixed((keys | TARGET_BITS) + salt) & ~TARGET_BITS | keys & TARGET_BITS


@dataclass(eq=False)
class Survey:
    """What one pass over a split found.

    Attributes:
        keys: The sorted keys of its trajectories.
        contents: The key and the hash of the content of each row, as two rows.
        mean: The weighted mean of the target.
        variance: The weighted variance of each of its components.
        threshold: A trajectory is held out if its scrambled key is below this.
        inputs: Each input that has one entry a row in every batch, with its range if it holds integers.
        shapes: The shapes of each input, without its rows.
        totals: At each time or cell, the weighted sum of each component of the target, and then the weight.
        has_previous: Every batch gives the persistence control a prediction.
        has_ids: Some batch names its trajectories.
        restarts: How many batches number their rows 0, 1, 2, ...
        masked_steps: The lengths of the axis of steps, in batches whose mask leaves some out.
        unused_mask: An input that looks like a mask of padding, in a batch that has no mask of its own.
        values: How many numbers the target holds, in all batches.
        most_inputs: The most numbers in the inputs of one batch.
        most_samples: The most samples in one batch.
        longest: The most samples in one row.
    """

    seed: int
    keys: Array = field(init=False)
    contents: Array = field(init=False)
    mean: Array = field(init=False)
    variance: Array = field(init=False)
    threshold: np.uint64 = field(init=False)
    inputs: dict[str, tuple[int, int] | None] = field(default_factory=dict)
    shapes: dict[str, set[tuple[int, ...]]] = field(default_factory=dict)
    totals: Array = field(init=False)
    has_previous: bool = True
    has_ids: bool = False
    batches: int = 0
    restarts: int = 0
    masked_steps: set[int] = field(default_factory=set)
    unused_mask: str = ""
    values: int = 0
    most_inputs: int = 0
    most_samples: int = 0
    longest: int = 0

    @property
    def whole(self) -> bool:
        """Whether scores are tallied by whole trajectories, which saves memory and needs the same data on each pass."""
        return len(self.keys) == self.contents.shape[1] and len(self.keys) * len(self.mean) > LARGE_TALLY

    def digest(self) -> str:
        """A fingerprint of the trajectories, whatever their target. Two audits with the same one can be paired."""
        return hashlib.sha256(np.unique(self.keys | TARGET_BITS).data).hexdigest()[:16]

    def held_out(self, samples: Samples) -> Array:
        """For each kept sample, whether its trajectory is among the fifth that chooses layer and strength."""
        return samples.each(scramble(samples.keys, self.seed) < self.threshold)

    def shuffled_target(self, samples: Samples) -> Array:
        """For each kept sample, the mean over all trajectories of the target at the same time or cell.

        A ridge probe is linear in its targets, so the probe fitted to these is the mean of those of all shuffles.
        """
        # A loader that crops at random may give a place that the survey did not see.
        places = np.ravel_multi_index(_places(samples), self.totals.shape[:-1], mode="clip")
        totals = self.totals.reshape(-1, self.totals.shape[-1])[places]
        weight = totals[:, -1:]
        return np.where(weight > 0, totals[:, :-1] / np.where(weight > 0, weight, 1), self.mean)

    def note(self, samples: Samples) -> None:
        """Record one batch."""
        self.inputs = {
            name: self.inputs.get(name) for name in samples.inputs if name in self.inputs or not self.batches
        }
        for name, span in self.inputs.items():
            values = samples.inputs[name]
            self.shapes.setdefault(name, set()).add(values.shape[1:])
            if values.dtype.kind in "iu" and values.size:
                found = (int(values.min()), int(values.max()), *(span or ()))
                self.inputs[name] = (min(found), max(found))
        if samples.valid is not None and not samples.valid.all():
            self.masked_steps.add(samples.valid.shape[1])
        if samples.batch.mask is None and not self.unused_mask:
            masks = [
                name for name, x in samples.inputs.items() if "mask" in name and x.ndim == 2 and x.min() != x.max()
            ]
            self.unused_mask = masks[0] if masks else ""
        self.has_previous &= samples.previous is not None
        if (ids := samples.identity.ids) is not None:
            self.has_ids = True
            if numbers_from_zero(ids) and ids[-1] > 0:
                self.restarts += 1
        self._add_totals(samples)
        self.batches += 1
        self.values += samples.target.size
        numbers = sum(int(np.prod(x.shape)) for _, x in tensors_in(samples.batch.inputs))
        self.most_inputs = max(self.most_inputs, numbers)
        self.most_samples = max(self.most_samples, samples.kept.size)
        self.longest = max(self.longest, prod(samples.grid[1:]))

    def _add_totals(self, samples: Samples) -> None:
        target, weights = samples.labels()
        shape = (1, *samples.grid[1:], target.shape[1] + 1)
        totals = self.totals if self.batches else np.zeros(shape)
        self.totals = np.pad(totals, [(0, more) for more in np.subtract(shape, totals.shape).clip(0)])
        cells = self.totals.shape[:-1]
        places = np.ravel_multi_index(_places(samples), cells)
        for column, values in enumerate([*target.T, 1]):
            self.totals[..., column] += np.bincount(places, weights * values, prod(cells)).reshape(cells)


def _places(samples: Samples) -> tuple[Array, ...]:
    """Each kept sample's index in `Survey.totals`. Steps count from a row's first, so padding does not move them."""
    rows, *position = np.nonzero(samples.kept)
    if position:
        position[0] -= ends(steps_in(samples.kept))[0][rows]
    return (np.zeros_like(rows), *position)


def survey(split: Split, first: Samples, *, fewest: int, seed: int) -> Survey:
    """Go through `split` once. It must be laid out as `first` is, with `fewest` trajectories and targets that vary."""
    found = Survey(seed)
    contents = []
    components = first.target.shape[-1]
    total, squares = np.zeros((2, components))
    origin = first.labels()[0][:1].sum(0)  # squares about one of the values keep their digits
    weight = 0.0
    low = np.full(components, np.inf)
    high = np.full(components, -np.inf)
    for where, batch in split.read("checking"):
        samples = Samples(where, batch, first.layout)
        if samples.columns != first.columns:
            raise InputError(
                f"The target of {where} has shape {samples.given.shape}, but the first training batch has "
                f"{components} components. Give every batch the same quantity."
            )
        target, weights = samples.labels()
        total += weights @ target
        squares += weights @ (target - origin) ** 2
        weight += weights.sum()
        low = np.minimum(low, target.min(0, initial=np.inf))
        high = np.maximum(high, target.max(0, initial=-np.inf))
        rows = np.flatnonzero(samples.kept.any(tuple(range(1, samples.kept.ndim))))
        contents.append(np.stack([samples.keys[rows], samples.identity.content[rows]]))
        found.note(samples)
    found.contents = np.concatenate(contents, 1)
    found.keys = np.unique(found.contents[0])
    for name, columns in first.columns.items():
        if len(found.keys) and (high - low <= 1e-14 * np.abs(high))[columns].all():
            target_name = f"target {name!r}" if name else "target"
            raise InputError(f"The {split.name} {target_name} is constant, so it has no score. Probe one that varies.")
    if len(found.keys) < fewest:
        raise InputError(
            f"Too few trajectories: the {split.name} data has {len(found.keys)} distinct ones, and at least {fewest} "
            "are needed. Give more, or cut long ones into pieces far enough apart to be independent."
        )
    found.threshold = np.sort(scramble(found.keys, seed))[round(HELD_OUT_SHARE * len(found.keys))]
    found.mean = total / weight
    found.variance = squares / weight - (found.mean - origin) ** 2
    return found


def require_one_reading(first: Samples, training: Survey) -> None:
    """Refuse a target of shape (rows, k) on layers with k steps, if nothing tells steps from a vector's components."""
    shape, layout = first.given.shape, first.layout
    by_step = any(np.ndim(values) > 1 for values in (first.batch.mask, first.batch.weights))
    told = by_step or layout.predict != "current" or isinstance(first.batch, Patched)
    if layout.sequence and shape[1:] == (training.longest,) and 1 < training.longest <= MOST_COMPONENTS and not told:
        raise InputError(
            f"The target has shape {shape}, and the layers have {shape[1]} steps. If it is one vector for each row, "
            "give pool='last' or 'mean'. If it is a number at each step, give sequence=True."
        )


def data_cautions(training: Survey, tests: dict[str, Survey]) -> list[str]:
    """What the surveys show that may undermine a verdict."""
    found = []
    for name, test in tests.items():
        copies = np.unique(test.contents[0, np.isin(test.contents[1], training.contents[1])])
        namesakes = np.intersect1d(test.keys, training.keys) if test.has_ids and training.has_ids else ()
        count = len(copies) or len(namesakes)
        if count:
            advice = (
                "Test on trajectories of its own." if len(copies) else "If they only share their ids, renumber them."
            )
            overlap = f"{count} trajectories of split {name!r} are also in the training data"
            found.append(f"{overlap}, which flatters its scores. {advice}")
    if training.unused_mask:
        found.append(
            f"The input {training.unused_mask} looks like a mask of padding, but the batches have no mask, so the "
            "padding is probed too. Give phyip.Batch(inputs, target, mask=...), True where a step counts."
        )
    restarting = [name for name, seen in {"train": training, **tests}.items() if seen.restarts == seen.batches > 1]
    if restarting:
        found.append(
            f"The ids of {restarting[0]!r} start from 0 in every batch, and rows with the same id were taken as one "
            "trajectory. If they are different ones, number them throughout."
        )
    return found
