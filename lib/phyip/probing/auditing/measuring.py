"""The order of an audit's passes: the raw input, the model beside its first draws, and more draws while in doubt."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from phyip.arrays import Array
from phyip.probing.auditing.evaluation import Result, evaluate
from phyip.probing.auditing.extra_readouts import Readout, fit_readouts
from phyip.probing.auditing.memory import MOST_PREDICTIONS
from phyip.probing.auditing.options import DRAWS_AT_ONCE, MOST_DRAWS, Options
from phyip.probing.auditing.passes import Passes
from phyip.probing.auditing.verdict import Judgement, judge
from phyip.probing.features.random_weights import random_models
from phyip.probing.features.sources import Source
from phyip.probing.ladder.subject import Subject
from phyip.probing.ladder.subsample import Subsample, subsample_rows
from phyip.probing.raw.context import Context


@dataclass(eq=False)
class Measured:
    """What the passes found.

    Attributes:
        sources: The model's, then the reference's if there is one, then those of the first random draws.
        results: For each target and split.
        truth: For each split and target, its values in each batch.
        draws: How many were made.
    """

    sources: list[Source]
    results: dict[str, dict[str, list[Result]]] = field(default_factory=lambda: defaultdict(lambda: defaultdict(list)))
    truth: dict[str, dict[str, list[Array]]] = field(default_factory=dict)
    draws: int = 0

    def missing(self, target: str, split: str, options: Options) -> list[str]:
        """The controls that were asked for and could not run."""
        return [name for name in options.controls if name not in {r.method for r in self.results[target][split]}]

    def judgement(self, target: str, split: str, options: Options) -> Judgement:
        """On the first two rungs."""
        return judge(self.results[target][split], options.margin, missing=self.missing(target, split, options))


def measure(subject: Subject, widths: dict[str, int], raw: Source | None, passes: Passes, options: Options) -> Measured:
    """Fit and score the model, the reference and every control."""
    targets, components = list(passes.first.columns), passes.first.target.shape[-1]
    if raw and raw.widths:
        passes.fit([raw])
        passes.context = Context(raw, targets)
    if options.climbs:
        for split, seen in passes.surveys.items():
            passes.subsamples[split] = Subsample(subsample_rows(widths) * components / seen.values, options.rivals)

    measured = Measured([Source("probe", subject.extract, widths)])
    if options.reference is not None:
        other = replace(subject, model=options.reference).extract
        measured.sources.append(Source("reference", other, {n: x.shape[-1] for n, x in other(passes.first).items()}))

    def drawn(numbers: Sequence[int]) -> list[Source]:
        count = options.draws or MOST_DRAWS
        models = random_models(subject.model, count, options.seed, options.random_model, numbers) if numbers else []
        measured.draws += len(models)
        return [Source("random_weights", replace(subject, model=m).extract, widths, kind) for kind, m in models]

    first, *later = options.rounds
    _first_round(measured, drawn(first), raw, passes, options)
    for numbers in later:
        doubt = (measured.judgement(t, split.name, options).wants_draws for t in targets for split in passes.tests)
        if not (options.draws or any(doubt)):
            break
        for at in range(0, len(numbers), DRAWS_AT_ONCE):
            _further_pass(measured, drawn(numbers[at : at + DRAWS_AT_ONCE]), passes)
    return measured


def _further_pass(measured: Measured, draws: list[Source], passes: Passes) -> None:
    passes.fit(draws)
    for split in passes.tests:
        for target, results in evaluate(passes, split, draws, {}).items():
            measured.results[target][split.name] += results


def _first_round(measured: Measured, draws: list[Source], raw: Source | None, passes: Passes, options: Options) -> None:
    models = measured.sources = [*measured.sources, *draws]
    for subsample in passes.subsamples.values():
        subsample.sources = measured.sources
    passes.fit(models, shuffle="shuffled" in options.controls, keep=passes.subsamples.get(passes.training))
    sources = [models[0], *([raw] if raw and raw.widths else []), *models[1:]]
    readouts: dict[str, dict[str, tuple[Source, Readout]]] = {
        target: fit_readouts(options.readouts, sources, passes, target)
        for target in passes.first.columns
        if options.readouts
    }
    for split in passes.tests:
        seen = passes.surveys[split]
        baselines = [c for c in options.controls if c == "constant" or (c == "persistence" and seen.has_previous)]
        truth = measured.truth.setdefault(split.name, {}) if seen.values <= MOST_PREDICTIONS else None
        found = evaluate(passes, split, sources, readouts, baselines, keep=passes.subsamples.get(split), truth=truth)
        for target, results in found.items():
            measured.results[target][split.name] += results
