"""What every pass of an audit shares, and the pass that fits."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

import numpy as np

from phyip.probing.auditing.threads import across_layers
from phyip.probing.data.batches import Split
from phyip.probing.data.samples import Samples
from phyip.probing.data.survey import Survey
from phyip.probing.features.sources import Source
from phyip.probing.ladder.subsample import Subsample
from phyip.probing.raw.context import Context


@dataclass(eq=False)
class Passes:
    """The checked data, and how probes are fitted to it.

    Attributes:
        first: The first training batch, whose layout and targets all others have.
        surveys: Of the training data and each test split.
        subsamples: What the ladder keeps of each, from the first pass with the model.
    """

    first: Samples
    training: Split
    tests: list[Split]
    surveys: dict[Split, Survey]
    alpha: float | str
    standardise: bool
    seed: int
    context: Context = field(default_factory=lambda: Context(None, []))
    subsamples: dict[Split, Subsample] = field(default_factory=dict)

    @property
    def found(self) -> Survey:
        """The survey of the training data."""
        return self.surveys[self.training]

    def read(self, split: Split, doing: str) -> Iterator[Samples]:
        """Each batch, laid out."""
        return (Samples(where, batch, self.first.layout) for where, batch in split.read(doing))

    def fit(self, sources: list[Source], *, shuffle: bool = False, keep: Subsample | None = None) -> None:
        """Fit every source in one pass. With `shuffle`, the first is also fitted to other trajectories' targets."""
        components = self.first.target.shape[-1]
        groups: dict[Hashable, slice] = dict(self.first.columns.items())
        extra = {
            ("shuffled", n): slice(c.start + components, c.stop + components) for n, c in self.first.columns.items()
        }
        with across_layers(len(sources[0].widths)) as for_each:
            for samples in self.read(self.training, "fitting on"):
                kept = samples.kept
                target, weights, held = samples.target[kept], samples.weights[kept], self.found.held_out(samples)[kept]
                both = np.concatenate([target, self.found.shuffled_target(samples)[kept]], 1) if shuffle else target
                context = self.context.rows(samples, self.context.forms(samples))
                assert context is not None
                if keep:
                    keep.start(samples, context, held)
                for source in sources:
                    rows = source.read(samples)
                    source.observe(rows, context, both if source is sources[0] else target, weights, held, for_each)
                    if keep:
                        keep.add(source, rows)
            for source in sources:
                columns = groups | extra if shuffle and source is sources[0] else groups
                source.solve(columns, self.context.columns, self.alpha, self.standardise, for_each)
