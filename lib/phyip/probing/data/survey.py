"""A pass over the data without the model. It finds bad input early, and picks the trajectories to hold out."""

from dataclasses import dataclass

import numpy as np

from phyip.arrays import Array
from phyip.errors import InputError
from phyip.probing.data.batches import Split
from phyip.probing.data.samples import Layout, Samples, per_row_inputs

HELD_OUT_SHARE = 0.2
MOST_DONORS = 256
MOST_DONOR_VALUES = 4_000_000


def scramble(keys: Array, seed: int) -> Array:
    """A seeded order on trajectory keys. Keys are hashes, so one odd multiplier mixes them well."""
    return keys * (np.random.SeedSequence(seed).generate_state(1, np.uint64) | np.uint64(1))


@dataclass(frozen=True, eq=False)
class Survey:
    """What one pass over a split found.

    Attributes:
        keys: Of its trajectories.
        mean: The weighted mean of the target.
        inputs: Each input that has one entry a row in every batch, with its range if it holds integers.
        donors: The targets of a few trajectories by key, NaN where masked, for the shuffled control.
        has_previous: Every batch gives the persistence control a prediction.
        has_ids: Some batch names its trajectories.
    """

    keys: Array
    mean: Array
    inputs: dict[str, tuple[int, int] | None]
    donors: dict[int, Array]
    has_previous: bool
    has_ids: bool
    seed: int
    threshold: np.uint64

    def held_out(self, samples: Samples) -> Array:
        """For each sample, whether its trajectory is among the fifth that chooses layer and strength."""
        return samples.each(scramble(samples.keys, self.seed) < self.threshold)

    def shuffled_target(self, samples: Samples) -> Array:
        """Each row's target replaced by another trajectory's, at the same times or cells."""
        keys, donors = list(self.donors), list(self.donors.values())
        picks = ((samples.keys >> np.uint64(8)) % np.uint64(len(keys))).astype(int)
        picks = (picks + (np.array(keys, np.uint64)[picks] == samples.keys)) % len(keys)
        shuffled = np.empty_like(samples.target)
        for pick in np.unique(picks):
            # A donor of another length is cut or repeated.
            wrapped = [np.arange(want) % has for want, has in zip(shuffled.shape[1:], donors[pick].shape, strict=True)]
            shuffled[picks == pick] = donors[pick][np.ix_(*wrapped)]
        return np.where(np.isnan(shuffled), self.mean, shuffled)


def survey(split: Split, layout: Layout, *, components: int, fewest: int, seed: int) -> Survey:
    """Go through `split` once. It must have `fewest` trajectories and a target that varies."""
    keys, has_previous, has_ids = [], True, False
    total, weight = np.zeros(components), 0.0
    low, high = np.full(components, np.inf), np.full(components, -np.inf)
    codes: dict[str, tuple[int, int]] = {}
    donors: dict[int, Array] = {}
    always: list[str] | None = None
    for where, batch in split.read("checking"):
        samples = Samples(where, batch, layout)
        if samples.target.shape[-1] != components:
            raise InputError(
                f"The target of {where} has shape {samples.given.shape}, but the first training batch has "
                f"{components} components. Give every batch the same quantity."
            )
        target, weights = samples.target[samples.kept], samples.weights[samples.kept]
        total, weight = total + weights @ target, weight + weights.sum()
        low, high = np.minimum(low, target.min(0, initial=np.inf)), np.maximum(high, target.max(0, initial=-np.inf))
        rows = np.flatnonzero(samples.kept.any(tuple(range(1, samples.kept.ndim))))
        keys.append(samples.keys[rows])
        has_previous, has_ids = has_previous and samples.previous is not None, has_ids or batch.ids is not None
        per_row = per_row_inputs(batch.inputs, len(samples.given))
        always = [name for name in (per_row if always is None else always) if name in per_row]
        for name, values in per_row.items():
            if values.dtype.kind in "iu" and values.size:
                ends = (int(values.min()), int(values.max()), *codes.get(name, ()))
                codes[name] = (min(ends), max(ends))
        donors = _lowest_keys(donors, samples, rows)
    distinct = np.unique(np.concatenate(keys))
    if len(distinct) and (high - low <= 1e-12 * np.abs(high)).all():
        raise InputError(f"The {split.name} target is constant, so no score is defined. Probe a quantity that varies.")
    if len(distinct) < fewest:
        raise InputError(
            f"Too few trajectories: the {split.name} data has {len(distinct)} distinct ones, and at least {fewest} "
            "are needed. Give more, or cut long ones into pieces far enough apart to be independent."
        )
    threshold = np.sort(scramble(distinct, seed))[round(HELD_OUT_SHARE * len(distinct))]
    inputs = {name: codes.get(name) for name in always or ()}
    return Survey(distinct, total / weight, inputs, donors, has_previous, has_ids, seed, threshold)


def _lowest_keys(donors: dict[int, Array], samples: Samples, rows: Array) -> dict[int, Array]:
    """Keys are hashes, so the lowest are a random sample that does not depend on the batches' order."""
    if not len(rows):
        return donors
    most = int(np.clip(MOST_DONOR_VALUES // samples.target[0].size, 2, MOST_DONORS))
    if len(donors) >= most:
        rows = rows[samples.keys[rows] < np.uint64(max(donors))]
    new = {int(samples.keys[row]): np.where(samples.kept[row, ..., None], samples.target[row], np.nan) for row in rows}
    return dict(sorted((new | donors).items())[:most])
