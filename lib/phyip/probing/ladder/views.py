"""Small probes on the subsample: on a whole layer, and on the directions of it that the output reads."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from phyip.arrays import Array
from phyip.probing.auditing.passes import Passes
from phyip.probing.data.batches import Split
from phyip.probing.features.sources import Fit, Source, fit_groups
from phyip.probing.ladder.subject import Subject
from phyip.probing.probes.ridge import Moments
from phyip.probing.scores import resampled_sums

READ_SHARE = 0.999  # of the output's variation beyond the raw input, which the read directions carry
MOST_DIRECTIONS = 8

Rows = Mapping[Split, Array]  # features or values, in the subsample of each split


def standardised(rows: Rows) -> Rows:
    """Each column less its mean, over its deviation, in the training data."""
    first = next(iter(rows.values())).astype(float)
    mean, deviation = first.mean(0), np.where(first.std(0) > 0, first.std(0), 1)
    return {split: (values - mean) / deviation for split, values in rows.items()}


@dataclass(frozen=True, eq=False)
class Probed:
    """A probe's fit, its predictions in each split, and on the test split 1 - R² with its replicates."""

    fit: Fit
    predictions: Rows
    error: Array


class Views:
    """The subsample's features and laws, seen from the training data and one test split at a time."""

    def __init__(self, subjects: Mapping[str, Subject], sources: list[Source], passes: Passes) -> None:
        self.sources, self.passes = sources, passes
        self._sensitivity = cache(lambda method: subjects[method].sensitivity(passes.read(passes.training, "tracing")))

    def column(self, split: Split, name: Hashable, part: slice = slice(None)) -> Rows | None:
        """A column of the subsample, or None if the test split lacks it."""
        both = {each: self.passes.subsamples[each] for each in (self.passes.training, split)}
        return (
            {each: rows[name][:, part] for each, rows in both.items()}
            if all(name in r for r in both.values())
            else None
        )

    def read(self, features: Sequence[Rows], laws: Mapping[str, Rows]) -> dict[str, Probed]:
        """A probe for each law on `features` side by side."""
        training, split = next(iter(laws.values()))
        fitting, testing = self.passes.subsamples[training], self.passes.subsamples[split]
        rows = {each: np.concatenate([part[each] for part in features], 1, dtype=float) for each in (training, split)}
        values, size = (
            np.concatenate([law[training] for law in laws.values()], 1),
            next(iter(laws.values()))[split].shape[1],
        )
        parts = []
        for part in (~fitting["held_out"], fitting["held_out"]):
            parts.append(Moments(rows[training].shape[1], values.shape[1]))
            parts[-1].add(rows[training][part], values[part], fitting["weights"][part])
        groups: dict[Hashable, slice] = {name: slice(at * size, (at + 1) * size) for at, name in enumerate(laws)}
        fits = fit_groups(parts, groups, "auto", True)
        predictions = {name: {each: fits[name].probe.predict(x) for each, x in rows.items()} for name in laws}
        weights, squares = testing["weights"], []
        for name, law in laws.items():
            guesses = predictions[name][split], np.average(law[split], 0, weights)
            squares += [weights * ((law[split] - guess) ** 2).sum(1) for guess in guesses]
        sums = resampled_sums(testing["keys"], np.column_stack(squares), self.passes.seed)
        errors = sums[::2] / np.where(sums[1::2] > 0, sums[1::2], np.inf)
        return {name: Probed(fits[name], predictions[name], error) for name, error in zip(laws, errors, strict=True)}

    def ignored(self, layer: str) -> Array | None:
        """Which of the audited layer's units no gradient of the output reaches. None if it reaches none."""
        gram = self._sensitivity("probe").get(layer)
        return None if gram is None else gram.diagonal() == 0

    def directions(self, source: Source, split: Split, context: Rows, components: int) -> tuple[str, Rows] | None:
        """The layer that the output reads through the fewest directions, and its values along them.

        They are the Jacobian's leading singular vectors, weighted by how much the layer varies beyond the raw input.
        None if no layer has few enough.
        """
        found, x = [], standardised(context)[self.passes.training]
        for layer, gram in reversed(self._sensitivity(source.method).items()):
            rows = self.column(split, (source, layer))
            assert rows is not None
            scale, rows = rows[self.passes.training].std(0, dtype=float), standardised(rows)
            h = rows[self.passes.training] - x @ np.linalg.lstsq(x, rows[self.passes.training], rcond=None)[0]
            strengths, vectors = np.linalg.eigh(gram * np.outer(scale, scale))
            if strengths[-1] <= 0:
                continue
            root = (vectors * np.sqrt(strengths.clip(0)))[:, strengths > 1e-10 * strengths[-1]]
            read = h @ root
            shares, turns = np.linalg.eigh(read.T @ read)
            count = 1 + int(np.searchsorted(np.cumsum(shares[::-1]), READ_SHARE * shares.sum()))
            basis = root @ turns[:, ::-1][:, : max(count, components)]
            found.append((basis.shape[1], layer, {each: values @ basis for each, values in rows.items()}))
            if basis.shape[1] <= components:
                break
        few = [each for each in found if each[0] <= max(MOST_DIRECTIONS, 2 * components)]
        return min(few, key=lambda each: each[0])[1:] if few else None
