"""A bounded random sample of a split, kept in memory for the rungs that fit many small probes."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
from torch import Tensor

from phyip.arrays import Array, to_numpy
from phyip.probing.data.keys import mixed
from phyip.probing.data.samples import Samples
from phyip.probing.features.sources import Source, taken

Rivals = Mapping[str, Callable[[Any], Any]]
FEWEST_ROWS, MOST_ROWS, MOST_VALUES = 2048, 16_384, 2**22


def rival_values(rivals: Rivals, samples: Samples) -> dict[str, Array]:
    """Each rival's values for the samples that count."""
    return {name: samples.like_target(f"rival {name!r}", law(samples.copied_inputs())) for name, law in rivals.items()}


def subsample_rows(widths: Mapping[str, int]) -> int:
    """About how many samples are kept of each split."""
    return int(np.clip(MOST_VALUES // sum(widths.values()), FEWEST_ROWS, MOST_ROWS))


class Subsample:
    """The samples whose hash is among the lowest `share`, so that order, batches and padding do not matter.

    Its columns are `target`, `weights`, `keys`, `held_out`, `context`, `("rival", name)` and `(source, layer)`.
    """

    def __init__(self, share: float, rivals: Rivals) -> None:
        self._share, self._rivals, self.sources = share, rivals, list[Source]()
        self._columns: dict[Hashable, list[Array]] = defaultdict(list)
        self._picked = np.zeros(0, bool)

    def start(self, samples: Samples, context: Tensor | None, held_out: Array | None = None) -> None:
        """Pick among a batch's kept samples."""
        kept = samples.kept
        places = kept.reshape(len(kept), -1).cumsum(1).reshape(kept.shape).astype(np.uint64)
        self._picked = mixed(samples.each(samples.identity.inputs) + places)[kept] / 2.0**64 <= self._share
        columns: dict[Hashable, Array | None] = {
            "target": samples.target[kept],
            "weights": samples.weights[kept],
            "keys": samples.each(samples.keys)[kept],
            "held_out": held_out,
            "context": None if context is None else to_numpy(context),
        }
        for name, law in rival_values(self._rivals, samples).items():
            columns["rival", name] = law
        for column, values in columns.items():
            if values is not None:
                self._columns[column].append(values[self._picked])

    def add(self, source: Source, rows: dict[str, Tensor]) -> None:
        """Keep a source's features of the samples that were picked last, if it is one of `sources`."""
        for layer, values in rows.items() if source in self.sources else ():
            self._columns[source, layer].append(np.array(to_numpy(taken(values, self._picked))))

    def __contains__(self, column: Hashable) -> bool:
        return column in self._columns and len(self[column]) == len(self["keys"])

    def __getitem__(self, column: Hashable) -> Array:
        parts = self._columns[column]
        parts[:] = [np.concatenate(parts)] if len(parts) > 1 else parts
        return parts[0]
