"""One pass over a test split, in which every method is scored on the same trajectories."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from phyip.arrays import Array
from phyip.probing.auditing.extra_readouts import Readout, times_of
from phyip.probing.data.batches import Split
from phyip.probing.data.samples import Layout, Samples
from phyip.probing.features.sources import Source
from phyip.probing.scores import Scores, Tally


@dataclass(frozen=True, eq=False)
class Result:
    """One method's scores. `chosen` marks the candidate that held-out training trajectories picked."""

    method: str
    layer: str
    scores: Scores
    chosen: bool = True
    kind: str = ""
    alpha: float = np.nan


def evaluate(
    split: Split,
    layout: Layout,
    sources: list[Source],
    readouts: dict[str, tuple[Source, Readout]],
    baselines: Collection[str],
    mean: Array,
    seed: int,
) -> list[Result]:
    """Score each source's probes, the `readouts`, and those of `constant` and `persistence` that are in `baselines`."""
    tallies: dict[object, Tally] = defaultdict(Tally)
    # Only the audited model is reported layer by layer. The raw input keeps its other forms in case the best fails.
    candidates = {source: source.ranked()[: 1 if source.method == "random_weights" else None] for source in sources}
    for where, batch in split.read("scoring"):
        samples = Samples(where, batch, layout)
        kept = samples.kept
        target = samples.target[kept]
        predictions: dict[object, Array] = {}
        if "constant" in baselines:
            predictions["constant"] = np.broadcast_to(mean, target.shape)
        if "persistence" in baselines and samples.previous is not None:
            predictions["persistence"] = samples.previous[kept]
        for source in sources:
            rows = source.read(samples, kept)
            candidates[source] = [name for name in candidates[source] if name in rows]
            predictions |= {
                (source, name): source.fits[name].probe.predict(rows[name][0]) for name in candidates[source]
            }
            for method, (read, readout) in readouts.items():
                if read is source and source.ranked()[0] in candidates[source]:
                    predictions[method] = readout(rows[source.ranked()[0]][0], times_of(samples))
        ids, weights = samples.each(samples.keys)[kept], samples.weights[kept]
        for key, prediction in predictions.items():
            tallies[key].add(prediction, target, ids, weights)

    results = []
    for source, names in candidates.items():
        for name in source.fits if source.method == "probe" else names[:1]:
            scores, alpha = tallies[source, name].scores(seed), source.fits[name].probe.alpha
            results.append(Result(source.method, name, scores, name == names[0], source.kind, alpha))
    for method, (source, _) in readouts.items():
        if (layer := source.ranked()[0]) in candidates[source]:
            results.append(Result(method, "" if method == "time_only" else layer, tallies[method].scores(seed)))
    return results + [Result(method, "", tallies[method].scores(seed)) for method in baselines]
