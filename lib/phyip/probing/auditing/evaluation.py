"""One pass over a test split, in which every method is scored on the same trajectories."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from torch import Tensor

from phyip.arrays import Array, to_numpy
from phyip.probing.auditing.extra_readouts import Readout, times_of
from phyip.probing.auditing.passes import Passes
from phyip.probing.data.batches import Split
from phyip.probing.data.samples import Samples
from phyip.probing.features.sources import LEAST_ERROR, Source
from phyip.probing.ladder.subsample import Subsample
from phyip.probing.scores import Scores, Tally

# Forms of the input whose held-out errors are this close cannot be told apart by the training data.
TIED = 1.05


@dataclass(frozen=True, eq=False)
class Result:
    """One method's scores. `chosen` marks the candidate that held-out training trajectories picked.

    Attributes:
        conditional: For a model's chosen row, its result when a probe may read the raw input beside a layer.
        values: The predictions for each batch, in the target's shape, if they were kept.
    """

    method: str
    layer: str
    scores: Scores
    chosen: bool = True
    kind: str = ""
    alpha: float = np.nan
    conditional: "Result | None" = None
    values: list[Array] | None = None


@dataclass(eq=False)
class _Entry:
    """One way to predict one target from a candidate's rows, the raw input beside them, and their batch."""

    method: str
    target: str
    layer: str
    predict: Callable[[Tensor, Tensor | None, Samples], Array]
    alpha: float = np.nan
    conditional: bool = False
    values: list[Array] | None = None
    tally: Tally = field(init=False)
    failed: bool = False


def _entries(source: Source, target: str, readouts: Mapping[str, tuple[Source, Readout]], keep: bool) -> list[_Entry]:
    """Only the audited model is reported layer by layer. The raw input keeps its other forms in case the best fails."""
    ranked, fits = source.ranked(target), source.fits[target]
    if not ranked:
        return []
    chosen = [
        (source.method, name, fits[name])
        for name in fits
        if name == ranked[0] or source.method in ("probe", "raw_input")
    ]
    if ("shuffled", target) in source.fits:
        chosen.append(("shuffled", ranked[0], source.fits["shuffled", target][ranked[0]]))
    if source.method != "raw_input" and (best := source.strongest(target))[1].context:
        chosen.append((source.method, *best))
    entries = []
    for method, name, fit in chosen:
        predict = partial(lambda fit, rows, context, samples: fit.predict(rows, context), fit)
        kept = keep and method in ("probe", "random_weights") and name == ranked[0] and not fit.context
        entries.append(_Entry(method, target, name, predict, fit.probe.alpha, bool(fit.context), [] if kept else None))
    for method, (read, readout) in readouts.items():
        predict = partial(lambda readout, rows, context, samples: readout(to_numpy(rows), times_of(samples)), readout)
        entries += [_Entry(method, target, ranked[0], predict)] * (read is source)
    return entries


def evaluate(
    passes: Passes,
    split: Split,
    sources: list[Source],
    readouts: Mapping[str, Mapping[str, tuple[Source, Readout]]],
    baselines: Collection[str] = (),
    *,
    keep: Subsample | None = None,
    truth: dict[str, list[Array]] | None = None,
) -> dict[str, list[Result]]:
    """For each target, the scores of each source's probes, the `readouts`, and the `baselines`.

    With `truth`, the targets are gathered in it, and the predictions of the model and of the draw that held-out
    trajectories prefer are kept.
    """
    columns = passes.first.columns
    entries: dict[Source, list[_Entry]] = {source: [] for source in sources}
    for name in columns:
        draws = [source for source in sources if source.kind and source.widths]
        shown = [sources[0], *sorted(draws, key=lambda s: s.fits[name][s.ranked(name)[0]].held_out_error)[:1]]
        for source in sources:
            entries[source] += _entries(source, name, readouts.get(name, {}), truth is not None and source in shown)
    whole = passes.surveys[split].keys if passes.surveys[split].whole else None
    simple = {(name, method): Tally(whole) for name in columns for method in baselines}
    for entry in (entry for source in sources for entry in entries[source]):
        entry.tally = Tally(whole)
    for samples in passes.read(split, "scoring"):
        kept, forms = samples.kept, passes.context.forms(samples)
        context = passes.context.rows(samples, forms)
        target, ids, weights = samples.target[kept], samples.each(samples.keys)[kept], samples.weights[kept]
        if keep:
            keep.start(samples, context)
        for name in columns if truth is not None else ():
            assert truth is not None
            truth.setdefault(name, []).append(samples.as_given(name, target[:, columns[name]]))
        for (name, method), tally in simple.items():
            guess = samples.previous[kept] if method == "persistence" and samples.previous is not None else None
            guess = np.broadcast_to(passes.found.mean, target.shape) if guess is None else guess
            tally.add(guess[:, columns[name]], target[:, columns[name]], ids, weights)
        for source in sources:
            rows = forms if source.method == "raw_input" else source.read(samples)
            if keep:
                keep.add(source, rows)
            for entry in entries[source]:
                entry.failed |= entry.layer not in rows or (entry.conditional and context is None)
                if not entry.failed:
                    prediction = entry.predict(rows[entry.layer], context, samples)
                    entry.tally.add(prediction, target[:, columns[entry.target]], ids, weights)
                    if entry.values is not None:
                        entry.values.append(samples.as_given(entry.target, prediction))

    results: dict[str, list[Result]] = defaultdict(list)
    for source, name in ((source, name) for source in sources for name in columns):
        results[name] += _results(
            source, [e for e in entries[source] if e.target == name and not e.failed], passes.seed
        )
    for (name, method), tally in simple.items():
        results[name].append(Result(method, "", tally.scores(passes.seed)))
    return results


def _results(source: Source, entries: list[_Entry], seed: int) -> list[Result]:
    def result(entry: _Entry, chosen: bool = True) -> Result:
        layer = "" if entry.method == "time_only" else entry.layer
        return Result(
            entry.method, layer, entry.tally.scores(seed), chosen, source.kind, entry.alpha, None, entry.values
        )

    plain = [entry for entry in entries if entry.method == source.method and not entry.conditional]
    others = [result(entry) for entry in entries if entry.method != source.method]
    errors = [max(source.fits[entry.target][entry.layer].held_out_error, LEAST_ERROR) for entry in plain]
    if source.method == "raw_input":
        # Sequences of one length do not show which end a target depends on. The control gets the benefit of the doubt.
        limit = min(errors, default=0) * (TIED if min(errors, default=1) < 1 / TIED else 1)
        tied = [result(entry) for entry, error in zip(plain, errors, strict=True) if error <= limit]
        return sorted(tied, key=lambda form: max(1 - form.scores.samples["r2"][0], LEAST_ERROR))[:1] + others
    conditional = next((result(entry) for entry in entries if entry.conditional), None)
    found = [result(entry, entry.layer == source.ranked(entry.target)[0]) for entry in plain]
    return [replace(each, conditional=conditional) if each.chosen else each for each in found] + others
