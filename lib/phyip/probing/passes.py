"""An audit's passes over the data: one fits the probes, one the larger readouts, and one scores a test split.

Each pass streams the batches once, and serves all the sources that it is given.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor

from phyip.arrays import Array, to_numpy
from phyip.estimate import over_runs
from phyip.probing.batches import Split
from phyip.probing.fitting import Choice, Fit, tune
from phyip.probing.planning import MLP_ROWS, MOST_PREDICTIONS, Options
from phyip.probing.raw import RawInputs
from phyip.probing.readouts import Reservoir, TimeDependent, fit_mlp
from phyip.probing.ridge import Moments, Probe
from phyip.probing.samples import Samples
from phyip.probing.scores import LEAST_ERROR, RANGES, Scores, Tally, average
from phyip.probing.sources import Context, Readout, Source, Subsample, beside, predicted
from phyip.probing.subject import Subject
from phyip.probing.survey import Survey

# Forms of the input whose held-out errors are within this ratio cannot be told apart by the training data.
TIED = 1.05
# The tail of a prediction interval from two draws is so long that its exponential would overflow.
MOST_LOG_ERROR = 100.0
SCORE_COLUMNS = [name + end for name in RANGES for end in ("", "_low", "_high")]
COLUMNS = ["split", "method", "layer", *SCORE_COLUMNS, "alpha", "chosen", "kind"]

# The batch, a candidate's features, and the raw input beside them, to a prediction of shape (kept samples, components).
Predict = Callable[[Samples, Tensor, Any], Array]


@dataclass(frozen=True, eq=False)
class Result:
    """One method's scores for one target on one test split.

    Attributes:
        chosen: Whether held-out training trajectories picked this layer.
        kind: How a random-weights model was drawn.
        conditional: For a model's chosen layer, the result of its conditional probe if that was the better one.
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

    def row(self, split: str) -> list[object]:
        """The values of `COLUMNS`."""
        numbers = [number for score in self.scores.values() for number in (score.value, score.low, score.high)]
        return [split, self.method, self.layer, *numbers, self.alpha, self.chosen, self.kind]


@dataclass(eq=False)
class Predictor:
    """One way to predict a target from one candidate of a source, with the running sums of its scores."""

    method: str
    layer: str
    predict: Predict
    tally: Tally
    alpha: float = np.nan
    conditional: bool = False
    values: list[Array] | None = None


@dataclass(eq=False)
class Passes:
    """The model and the checked data of an audit, and what its passes have found so far.

    Attributes:
        first: The first training batch, whose layout and targets all others have.
        surveys: What a pass without the model found in the training data and in each test split.
        sources: The model's, then the reference's if there is one, then those of the first random draws.
        raw_inputs: The forms in which the raw-input control gets the inputs, if it was asked for.
        context: The raw input that conditional probes read. It is empty until the raw input has been fitted.
        loopholes: For each target and test split that was checked, why beating the controls may not count, or "".
        subsamples: For each split, the samples that are kept for the questions.
        results: For each target and test split, the scores of every method.
        truth: For each test split that is small enough and each target, its values in each batch.
        shared: What one question has worked out, and others need too.
    """

    subject: Subject
    first: Samples
    training: Split
    tests: list[Split]
    surveys: dict[Split, Survey]
    options: Options
    sources: list[Source] = field(default_factory=list)
    raw_inputs: RawInputs | None = None
    context: Context = field(default_factory=Context)
    loopholes: dict[tuple[str, Split], str] = field(default_factory=dict)
    subsamples: dict[Split, Subsample] = field(default_factory=dict)
    results: dict[tuple[str, Split], list[Result]] = field(default_factory=lambda: defaultdict(list))
    truth: dict[Split, dict[str, list[Array]]] = field(default_factory=dict)
    shared: dict[Hashable, Any] = field(default_factory=dict)

    def read(self, split: Split, doing: str) -> Iterator[Samples]:
        """Each batch, laid out. `doing` labels the progress bar."""
        return (Samples(where, batch, self.first.layout) for where, batch in split.read(doing))

    def fit(self, sources: list[Source], *, shuffled: Source | None = None, keep: Subsample | None = None) -> None:
        """Fit a probe for each target on every candidate of every source.

        The source `shuffled` is also fitted to the targets of all shuffles, as further columns of the same regression.
        """
        survey = self.surveys[self.training]
        # For each candidate, the moments of the rows to fit and of those held out.
        moments: dict[tuple[Source, str], list[Moments]] = {}

        def add(source: Source, context: Tensor, target: Array, weights: list[Array], layer: str, rows: Tensor) -> None:
            features = beside(rows, context)
            if (source, layer) not in moments:
                moments[source, layer] = [Moments(features.shape[1], target.shape[1]) for _ in weights]
            for part, weight in zip(moments[source, layer], weights, strict=True):
                part.add(features, target, weight)

        with _across_layers(len(sources[0].widths)) as for_each:
            for samples in self.read(self.training, "fitting on"):
                target, weights = samples.labels()
                held = survey.held_out(samples)
                by_part = [weights * ~held, weights * held]
                context = self.context.rows(samples, self.context.forms(samples))
                assert context is not None
                if keep:
                    keep.start(samples, context, held)
                for source in sources:
                    rows = source.read(samples)
                    source.widths = {layer: source.widths[layer] for layer in rows}
                    labels = np.hstack([target, survey.shuffled_target(samples)]) if source is shuffled else target
                    list(for_each(partial(add, source, context, labels, by_part), rows, rows.values()))
                    if keep:
                        keep.add(source, rows)
            for source in sources:
                choices = {"plain": source.plain, "shuffled": source.shuffled, "conditional": source.conditional}
                parts = (moments.pop((source, layer)) for layer in source.widths)  # each is released once it is solved
                tuned = for_each(partial(self._tune, source is shuffled), parts, source.widths.values())
                for layer, fits in zip(source.widths, tuned, strict=True):
                    for (kind, name), fit in fits.items():
                        choices[kind].setdefault(name, Choice({})).fits[layer] = fit

    def add_raw_input(self, source: Source) -> None:
        """Fit and score more forms of the raw input. On each split, the control is the best of old and new."""
        alone = replace(self, context=Context(), results=defaultdict(list))
        alone.fit([source])
        alone.context = Context(source)
        for split in self.tests if source.widths else ():
            alone.score(split, [source])
        for key, found in alone.results.items():
            results = self.results[key]
            for at, old in enumerate(results):
                if old.method == "raw_input":
                    results[at] = min([old, *found], key=_test_error)

    def _tune(self, shuffled: bool, parts: list[Moments], width: int) -> dict[tuple[str, str], Fit]:
        """One candidate's probes, by their kind and target."""
        targets = self.first.columns
        groups = {("plain", name): columns for name, columns in targets.items()}
        if shuffled:
            offset = self.first.target.shape[-1]
            groups |= {("shuffled", name): slice(c.start + offset, c.stop + offset) for name, c in targets.items()}
        fits = tune([part.select(slice(width)) for part in parts], groups, self.options.alpha, self.options.standardise)

        # Targets that share a form of the input share the factorisations.
        sharing: dict[tuple[int, int], dict[tuple[str, str], slice]] = defaultdict(dict)
        for name, context in self.context.columns.items():
            sharing[context.start, context.stop]["conditional", name] = targets[name]
        for (start, stop), groups in sharing.items():
            joined = [part.select(np.r_[:width, width + start : width + stop]) for part in parts]
            # Inputs and activations have different units, so a shared penalty must be a standardised one.
            fits |= tune(joined, groups, "auto", True)
        return fits

    def fit_readouts(self, target: str, model: Source, raw: Source | None) -> None:
        """Fit the larger readouts to the chosen layer, each with its control: the raw input, and the time alone."""
        options = self.options
        readers = {"mlp_probe": model, "mlp_raw_input": raw} if raw else {"mlp_probe": model}
        reservoirs = {method: Reservoir(MLP_ROWS, options.seed) for method in readers if "mlp" in options.readouts}
        timed, clock = TimeDependent(), TimeDependent()
        for samples in self.read(self.training, "refitting on"):
            values, weights = samples.labels()
            values = values[:, samples.columns[target]]
            held = self.surveys[self.training].held_out(samples)
            rows = {method: to_numpy(s.read(samples)[s.plain[target].layer]) for method, s in readers.items()}
            for method, reservoir in reservoirs.items():
                reservoir.add(rows[method], values, weights, held)
            if "time_dependent" in options.readouts:
                timed.add(rows["mlp_probe"], values, weights, _times(samples), held)
                clock.add(np.zeros((len(values), 1)), values, weights, _times(samples), held)

        for method, reservoir in reservoirs.items():
            mlp = fit_mlp(*reservoir.rows(), seed=options.seed)
            readers[method].readouts[target][method] = partial(lambda mlp, rows, times: mlp.predict(rows), mlp)
        if "time_dependent" in options.readouts:
            timed.solve(options.alpha, standardise=options.standardise)
            clock.solve(1.0, standardise=False)
            model.readouts[target]["time_dependent_probe"] = timed.predict
            model.readouts[target]["time_only"] = lambda rows, times: clock.predict(np.zeros((len(rows), 1)), times)

    def score(self, split: Split, sources: list[Source], *, first_round: bool = False) -> None:
        """Score each source's probes and readouts on the same trajectories, and add them to `results`.

        The first round also scores the controls that need no probe, and keeps the subsample and the predictions.
        """
        seen = self.surveys[split]
        columns = self.first.columns
        new_tally = partial(Tally, seen.keys if seen.whole else None)
        predictors = {(s, name): self._predictors(s, name, new_tally) for s in sources for name in columns}
        methods = [m for m in self.options.controls if m == "constant" or (m == "persistence" and seen.has_previous)]
        baselines = {(name, method): new_tally() for name in columns for method in methods if first_round}
        keep = self.subsamples.get(split) if first_round else None
        keeps_values = first_round and seen.values <= MOST_PREDICTIONS
        if keeps_values:
            self.truth[split] = {name: [] for name in columns}
            for name in columns:
                _keep_predictions(name, {source: predictors[source, name] for source in sources})

        for samples in self.read(split, "scoring"):
            target, weights = samples.labels()
            ids = samples.each(samples.keys)
            forms = self.context.forms(samples)
            context = self.context.rows(samples, forms)
            if keep:
                keep.start(samples, context)
            if keeps_values:
                for name, batches in self.truth[split].items():
                    batches.append(samples.as_given(name, target[:, columns[name]]))
            for (name, method), tally in baselines.items():
                guess = np.broadcast_to(self.surveys[self.training].mean, target.shape)
                if method == "persistence" and samples.previous is not None:
                    guess = samples.previous[samples.kept]
                tally.add(guess[:, columns[name]], target[:, columns[name]], ids, weights)
            for source in sources:
                rows = forms if source.method == "raw_input" else source.read(samples)
                if keep and source.method != "raw_input":
                    keep.add(source, rows)
                for name, part in columns.items():
                    # A control whose features fail in one batch is dropped.
                    found = predictors[source, name]
                    found[:] = [p for p in found if p.layer in rows and not (p.conditional and context is None)]
                    for each in found:
                        prediction = each.predict(samples, rows[each.layer], context)
                        each.tally.add(prediction, target[:, part], ids, weights)
                        if each.values is not None:
                            each.values.append(samples.as_given(name, prediction))

        for (source, name), found in predictors.items():
            self.results[name, split] += self._results(source, name, found)
        for (name, method), tally in baselines.items():
            self.results[name, split].append(Result(method, "", tally.scores(self.options.seed)))

    def _predictors(self, source: Source, target: str, new_tally: Callable[[], Tally]) -> list[Predictor]:
        """What is scored of one source for one target."""

        def linear(method: str, layer: str, probe: Probe) -> Predictor:
            return Predictor(method, layer, lambda _, rows, __: predicted(probe, rows), new_tally(), probe.alpha)

        def larger(method: str, layer: str, readout: Readout) -> Predictor:
            return Predictor(method, layer, lambda batch, rows, _: readout(to_numpy(rows), _times(batch)), new_tally())

        def conditional(samples: Samples, rows: Tensor, context: Tensor) -> Array:
            return predicted(strongest.probe, beside(rows, context[:, self.context.columns[target]]))

        plain = source.plain[target]
        strongest = source.strongest(target)
        # Only the audited model is reported layer by layer. The raw input keeps its other forms in case the best fails.
        layers = list(plain.fits) if source.method in ("probe", "raw_input") else [plain.layer]
        found = [linear(source.method, layer, plain.fits[layer].probe) for layer in layers]
        if source.shuffled:
            found.append(linear("shuffled", plain.layer, source.shuffled[target].fits[plain.layer].probe))
        if strongest is not plain:
            alpha = strongest.probe.alpha
            found.append(Predictor(source.method, strongest.layer, conditional, new_tally(), alpha, conditional=True))
        return found + [larger(method, plain.layer, readout) for method, readout in source.readouts[target].items()]

    def _results(self, source: Source, target: str, predictors: list[Predictor]) -> list[Result]:
        """The results of one source: its own probes, and then any other methods that read it."""
        choice = source.plain[target]
        own, others = [], []
        conditional = None
        for each in predictors:
            layer = "" if each.method == "time_only" else each.layer
            scores = each.tally.scores(self.options.seed)
            result = Result(each.method, layer, scores, kind=source.kind, alpha=each.alpha, values=each.values)
            if each.conditional:
                conditional = result
            elif each.method == source.method:
                own.append(result)
            else:
                others.append(result)
        if source.method == "raw_input":
            return _best_form(own, choice) + others
        own = [
            replace(r, conditional=conditional) if r.layer == choice.layer else replace(r, chosen=False) for r in own
        ]
        return own + others


def score_tables(results: Mapping[str, list[Result]]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """From each split's results: the table of scores, where the random draws share one row, and that of the draws."""
    scores, singles = [], []
    for split, found in results.items():
        draws = [result for result in found if result.method == "random_weights"]
        singles += [draw.row(split) for draw in draws]
        for result in found:
            if result not in draws:
                scores.append(result.row(split))
            elif result is draws[0]:
                scores.append(_stronger_kind(draws).row(split))
    return pd.DataFrame(scores, columns=COLUMNS), pd.DataFrame(singles, columns=COLUMNS)


def _stronger_kind(draws: list[Result]) -> Result:
    """The mean of the kind of draw with the higher R², with the interval in which one more such draw would fall."""
    kinds = [[draw for draw in draws if draw.kind == kind] for kind in sorted({draw.kind for draw in draws})]
    best = max(kinds, key=lambda kind: sum(draw.scores["r2"].value for draw in kind) / len(kind))
    [(layer, _)] = Counter(draw.layer for draw in best).most_common(1)
    scores = average([draw.scores for draw in best], new_run=True)
    # As in the verdict, draws vary on a log scale of error. On that of R² itself, their tail would run past 1.
    logs = [np.log(np.maximum(1 - draw.scores.samples["r2"], LEAST_ERROR**2)) for draw in best]
    scores.samples["r2"][1:] = 1 - np.exp(over_runs(logs, new_run=True)[1:].clip(max=MOST_LOG_ERROR))
    return Result("random_weights", layer, scores, kind=best[0].kind)


def _best_form(results: list[Result], choice: Choice) -> list[Result]:
    """Among the forms of the input that tie on held-out training trajectories, the one that scores best.

    Sequences of one length do not show which end a target depends on, so the control gets the benefit of the doubt.
    """
    if not results:
        return []
    errors = {result: max(choice.fits[result.layer].error, LEAST_ERROR) for result in results}
    limit = min(errors.values())
    if limit < 1 / TIED:
        limit *= TIED
    tied = [result for result in results if errors[result] <= limit]
    return [min(tied, key=_test_error)]


def _test_error(result: Result) -> float:
    return float(max(1 - result.scores.samples["r2"][0], LEAST_ERROR))


def _keep_predictions(target: str, predictors: dict[Source, list[Predictor]]) -> None:
    """Mark the predictions that a report keeps: the model's, and those of the draw with the least held-out error."""
    model = next(iter(predictors))
    draws = sorted((source for source in predictors if source.kind), key=lambda source: source.plain[target].error)
    for source in [model, *draws[:1]]:
        for each in predictors[source]:
            if each.method == source.method and each.layer == source.plain[target].layer and not each.conditional:
                each.values = []


def _times(samples: Samples) -> Array:
    """The index on axis 1 of every kept sample, or zeros if there is no such axis."""
    return np.nonzero(samples.kept)[1] if samples.kept.ndim > 1 else np.zeros(samples.kept.sum(), int)


@contextmanager
def _across_layers(layers: int) -> Iterator[Callable[..., Iterable[Any]]]:
    """A `map` that gives each layer a thread, and numpy only the cores that are left over.

    numpy's own threads keep spinning after a product, and would halve the speed of the next forward pass.
    """
    cores = torch.get_num_threads()
    if min(cores, layers) == 1:
        yield map
        return
    with threadpool_limits(max(1, cores // layers), "blas"), ThreadPoolExecutor(min(cores, layers)) as pool:
        yield pool.map
