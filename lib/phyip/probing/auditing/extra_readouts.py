"""The larger readouts inside an audit: one more pass over the training data, on the chosen layer."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from phyip.arrays import Array, to_numpy
from phyip.probing.auditing.passes import Passes
from phyip.probing.data.samples import Samples
from phyip.probing.features.sources import Source
from phyip.probing.probes.readouts import TimeDependent, fit_mlp

READOUTS = ("mlp", "time_dependent")
MLP_ROWS = 40_000

# A readout takes the rows of the chosen candidate, and their time steps.
Readout = Callable[[Array, Array], Array]


def times_of(samples: Samples) -> Array:
    """The index on axis 1 of every kept sample, or zeros if there is no such axis."""
    return np.nonzero(samples.kept)[1] if samples.kept.ndim > 1 else np.zeros(samples.kept.sum(), int)


class Reservoir:
    """A uniform sample of at most `size` streamed rows."""

    def __init__(self, size: int, seed: int) -> None:
        self._size, self._rng = size, np.random.default_rng(seed)
        self._parts: list[Sequence[Array]] = []

    def add(self, *columns: Array) -> None:
        """Take in arrays that have one entry for each row."""
        self._parts.append((self._rng.random(len(columns[0])), *(column.copy() for column in columns)))
        if sum(len(part[0]) for part in self._parts) > 2 * self._size:
            self.rows()

    def rows(self) -> Sequence[Array]:
        """The sample, as the arrays that `add` takes."""
        joined = [np.concatenate(column) for column in zip(*self._parts, strict=True)]
        lowest = np.argsort(joined[0])[: self._size]
        self._parts = [[column[lowest] for column in joined]]
        return self._parts[0][1:]


def fit_readouts(
    names: Sequence[str], sources: list[Source], passes: Passes, target: str
) -> dict[str, tuple[Source, Readout]]:
    """Each extra method with the source that it reads. Both readouts come with a control of their own."""
    methods = {"probe": "mlp_probe", "raw_input": "mlp_raw_input"}
    readers = {methods[source.method]: source for source in sources if source.method in methods and source.widths}
    reservoirs = {method: Reservoir(MLP_ROWS, passes.seed) for method in readers if "mlp" in names}
    timed, clock = TimeDependent(), TimeDependent()
    for samples in passes.read(passes.training, "refitting on"):
        kept = samples.kept
        values, weights = samples.target[kept][:, samples.columns[target]], samples.weights[kept]
        held_out = passes.found.held_out(samples)[kept]
        rows = {method: to_numpy(s.read(samples)[s.ranked(target)[0]]) for method, s in readers.items()}
        for method, reservoir in reservoirs.items():
            reservoir.add(rows[method], values, weights, held_out)
        if "time_dependent" in names:
            timed.add(rows["mlp_probe"], values, weights, times_of(samples), held_out)
            clock.add(np.zeros((len(values), 1)), values, weights, times_of(samples), held_out)

    fitted: dict[str, tuple[Source, Readout]] = {}
    for method, reservoir in reservoirs.items():
        mlp = fit_mlp(*reservoir.rows(), seed=passes.seed)
        fitted[method] = (readers[method], partial(lambda mlp, rows, times: mlp.predict(rows), mlp))
    if "time_dependent" in names:
        timed.solve(passes.alpha, standardise=passes.standardise)
        clock.solve(1.0, standardise=False)
        fitted["time_dependent_probe"] = (sources[0], timed.predict)
        fitted["time_only"] = (sources[0], lambda rows, times: clock.predict(np.zeros((len(rows), 1)), times))
    return fitted
