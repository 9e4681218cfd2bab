"""`phyip.audit`: does a model hold a quantity, is that the law it holds, and does it use and obey it?

The body of `audit` is the whole procedure in six steps, and the functions below it are those steps in order.
"""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import asdict, replace
from functools import cache, partial
from itertools import chain
from typing import Any, Literal

import numpy as np
import pandas as pd
from torch import nn

from phyip.arrays import Array
from phyip.errors import InputError
from phyip.files import plain
from phyip.probing import questions
from phyip.probing.batches import Split, preparing
from phyip.probing.calling import Forward, frozen
from phyip.probing.capturing import Calls
from phyip.probing.fitting import Alpha
from phyip.probing.layout import Layout
from phyip.probing.passes import Passes, Result, score_tables
from phyip.probing.planning import (
    CONTROLS,
    DRAWS_AT_ONCE,
    MOST_DRAWS,
    READOUTS,
    OfOutput,
    Options,
    chosen_names,
    output_sizes,
    planned_bytes,
    require_memory,
)
from phyip.probing.questions.case import Case
from phyip.probing.questions.controls import BeyondControls
from phyip.probing.questions.watching import implied_values
from phyip.probing.random_weights import NO_DRAWS, random_models, settle
from phyip.probing.raw import NO_RAW_INPUT, RawInputs
from phyip.probing.report import EVIDENCE, Report, Reports, ScalarProbe
from phyip.probing.samples import Samples
from phyip.probing.sources import Context, Rivals, Source, Subsample, rival_values, subsample_rows
from phyip.probing.subject import Saved, Subject, affects_output, fitting_layers
from phyip.probing.survey import data_cautions, require_one_reading, survey
from phyip.progress import progress
from phyip.training import seeded

_WHY_NOT = {
    "persistence": "The batches give no previous value.",
    "raw_input": NO_RAW_INPUT,
    "random_weights": NO_DRAWS,
}

RECORDED_OPTIONS = ("controls", "history", "seed", "alpha", "standardise", "margin", "tolerance", "up_to_constant")
FEWEST_TRAINING = 10
FEWEST_TEST = 5


def audit(
    model: nn.Module | None,
    train: Iterable[Any],
    test: Iterable[Any] | Mapping[str, Iterable[Any]],
    layers: str | Sequence[str] | None = None,
    *,
    rivals: Rivals | None = None,
    reference: nn.Module | None = None,
    intervene: bool = False,
    loss: OfOutput | None = None,
    implied: OfOutput | None = None,
    tolerance: float = 0.1,
    up_to_constant: bool = False,
    forward: Forward = None,
    feature_axis: int | None = None,
    batch_axis: int = 0,
    calls: Calls | None = None,
    predict: Literal["current", "next", "increment"] = "current",
    pool: Literal["mean", "sum", "last"] | None = None,
    sequence: bool | None = None,
    level: Literal["node", "edge", "graph"] | None = None,
    patch: int | None = None,
    controls: Sequence[str] = CONTROLS,
    history: int = 8,
    draws: int | None = None,
    random_model: Callable[[], nn.Module] | None = None,
    readouts: Sequence[str] = (),
    alpha: Alpha = "auto",
    standardise: bool = True,
    margin: float = 0.05,
    memory_gb: float | None = None,
    seed: int = 0,
) -> Any:
    """Climb the ladder of evidence: is the target decodable, beyond the controls, specific, used and obeyed?

    Layers and ridge strengths are chosen on a fifth of the training trajectories, never on a
    test split. The data is streamed, and the model comes back bit for bit as it went in.

    Args:
        model: Any module, compiled or not. It runs in evaluation mode, on its own device and in its own precision.
            With None, the batches' inputs are saved activations: one array, or a dict with one for each layer.
        train: A list or DataLoader of `(inputs, target)` pairs, or of the richer `Batch`. Without
            ids, each row of axis 0, or each graph, is one trajectory. At least 10 are needed.
        test: The same, or a dict of named splits. Each needs at least 5 trajectories.
        layers: Module names or globs, as for `capture`. By default, the hidden children whose shape fits.
            Of a layer that returns several tensors by name, each is tried unless one is picked.
        rivals: Other laws by name. Each maps a batch's inputs to values shaped like the target.
        reference: A model with the same layers, trained where the law does not hold.
        intervene: Erase the quantity from the chosen layer, and see whether the output changes.
        loss: With `intervene`, a function `(inputs, output)` that gives your task's loss for each row.
        implied: A function `(inputs, output)` that gives the target as the model's own output states it.
            With `predict`, its value at each time is the next value or the increment, as the probe's is.
        tolerance: The most error with which the output follows a law, as a share of the law's size at a sample. Nine
            in ten samples must be within it, and 99 in 100 within four times as much.
        up_to_constant: Only differences of the target count, as with an energy, so the output may have another zero.
        forward: How to run the model, if not by calling it. See `capture`.
        feature_axis: The activation's axis of features. By default each layer's is taken from the types
            of the modules that produce it, and asked for if they do not tell.
        batch_axis: The activation's axis of rows. Targets always have their rows first.
        calls: Which call to probe, of a layer that runs several times. `"stack"` makes the calls a time axis.
        predict: Read the target's `current` value, its `next` one, or the `increment` between them.
            With `previous` in the batches, the increment is the target less that.
        pool: How to reduce positions when the target is one for each trajectory. The default is
            `mean` for a scalar target or a graph, and `sum` when the batches have volumes.
        sequence: Whether axis 1 of the samples is time. By default it is if it is their only
            further axis, or if `predict` needs it.
        level: For graphs, what the target has a row for. By default its length tells.
        patch: The number of time steps that one token covers. A token's probe then reads the target at each of them.
        controls: Any of `constant`, `raw_input`, `random_weights`, `shuffled` and `persistence`.
        history: How many time steps of the raw input a probe may read beside a layer, or half as many cells to each
            side. The raw-input control starts there, and looks further before it concedes.
        draws: The number of random-weights models, at least 4. Half are reinitialised, and half have the
            trained weights permuted. By default there are 2, and 6 or 12 while the answer is in doubt.
        random_model: Builds an untrained model, to be used for all draws instead.
        readouts: `mlp` and `time_dependent` are scored on the chosen layer. They do not enter the verdict.
        alpha: The ridge strength, or `"auto"` to choose among 13.
        standardise: Penalise features as if each had unit variance. The paper's protocol is
            `alpha=1.0, standardise=False`.
        margin: The lead in R² that counts as beating a control. So does a third of its error, at the
            default margin. Twice the margin asks for a ninth.
        memory_gb: The most memory to take beyond the model and the data. By default, what is available.
        seed: Seeds the held-out fifth, the draws, the bootstrap and a shuffling loader.

    Returns:
        A `Report` with a verdict for each split. If the target is a dict, `Reports` with one for each name.

    Raises:
        InputError: With the cause and the remedy, for any input that cannot be audited.
    """
    options = Options(
        controls=chosen_names("control", controls, CONTROLS),
        readouts=chosen_names("readout", readouts, READOUTS),
        history=history,
        draws=draws,
        random_model=random_model,
        alpha=alpha,
        standardise=standardise,
        margin=margin,
        memory_gb=memory_gb,
        seed=seed,
        rivals={} if rivals is None else rivals,
        reference=reference,
        implied=implied,
        tolerance=tolerance,
        up_to_constant=up_to_constant,
        intervene=intervene,
        loss=loss,
    )
    if model is None:
        if rivals or intervene or implied or random_model or forward or reference is not None:
            raise InputError("rivals, intervene, implied, reference, random_model and forward need a model. Pass it.")
        model = Saved(next(Split("train", train).read("reading"))[1].inputs)
    training = Split("train", train, prepare=preparing(model, layers, patch))
    splits = test if isinstance(test, Mapping) else {"test": test}
    tests = [Split(str(name), data, training.names, training.prepare) for name, data in splits.items()]
    if not tests:
        raise InputError("The dict of test splits is empty. Give at least one.")
    layout = Layout(-1 if feature_axis is None else feature_axis, batch_axis, pool, predict, sequence, level=level)

    with frozen(model), nullcontext() if reference is None else frozen(reference), seeded(seed):
        # 1. Run the model on one batch, to find the layers that fit the target.
        with output_sizes(model) as outputs:
            where, batch = next(training.read("reading"))
            first, widths, misfits = fitting_layers(
                model, layers, calls, layout, where, batch, forward=forward, find_axes=feature_axis is None
            )
        summed = first.layout.pool == "sum"
        subject = Subject(model, widths, -1 if calls is None else calls, forward, summed, once=calls is None)
        _try_arguments(subject, first, options)
        options, skipped = _applicable(options, first, [] if layers is None else misfits)

        # 2. Check all the data without the model, and hold out a fifth of the training trajectories.
        surveys = {training: survey(training, first, fewest=FEWEST_TRAINING, seed=seed)}
        surveys |= {split: survey(split, first, fewest=FEWEST_TEST, seed=seed) for split in tests}
        if sequence is None and calls != "stack":
            require_one_reading(first, surveys[training])
        passes = Passes(subject, first, training, tests, surveys, options)
        raw, wider = _raw_input(passes) if "raw_input" in options.controls else (None, None)

        # 3. Stop here if the rest would not fit in memory.
        raw_widths = [list(source.widths.values()) for source in (raw, wider) if source]
        plan = planned_bytes(passes, raw_widths, list(outputs.values()))
        settings = {"planned_gb": require_memory(plan, widths, memory_gb)} | ({"patch": patch} if patch else {})

        # 4. Fit probes to the raw input, the model, the reference and two random draws, and score them.
        _fit_and_score(passes, raw)
        cases = {target: [Case(target, split, passes) for split in tests] for target in first.columns}

        # 5. While that could change a verdict, show the raw-input control more, and draw more random models.
        _look_further(passes, wider, list(chain(*cases.values())))
        draws = _draw_while_in_doubt(passes, list(chain(*cases.values())))

        # 6. Ask the questions of each target on each test split, and write down the answers.
        settings = _settings(passes, draws) | settings
        cautions = cache(partial(_cautions, passes))  # targets that choose one layer share its check
        reports = {target: _report(of_target, skipped, settings, cautions) for target, of_target in cases.items()}
    for caution in dict.fromkeys(caution for report in reports.values() for caution in report.warnings):
        warnings.warn(caution, stacklevel=2)
    return reports[""] if "" in reports else Reports(reports)


def _try_arguments(subject: Subject, first: Samples, options: Options) -> None:
    """Refuse rivals, implied values or a reference that do not fit the first batch, before the long passes."""
    if "" not in first.columns and (options.rivals or options.implied):
        raise InputError("rivals and implied concern one law, and the target is a dict of several. Audit it alone.")
    rival_values(options.rivals, first)
    if options.implied:
        implied_values(subject, options.implied, first)
    if options.reference is not None:
        try:
            replace(subject, model=options.reference).features(first)
        except InputError as error:
            raise InputError(f"The reference needs the model's layers. {error}") from None


def _applicable(options: Options, first: Samples, misfits: list[str]) -> tuple[Options, dict[str, str]]:
    """The options less a readout that cannot apply, and the reason for each thing that is passed over."""
    skipped = {}
    if "time_dependent" in options.readouts and not first.layout.sequence:
        options = replace(options, readouts=[name for name in options.readouts if name != "time_dependent"])
        skipped["time_dependent_probe"] = "The target has no time axis."
    if misfits:
        skipped[f"layers {', '.join(misfits)}"] = (
            "They did not run, do not fit the target, or need feature_axis or calls."
        )
    return options, skipped


def _raw_input(passes: Passes) -> tuple[Source, Source]:
    """The raw-input control: the forms near each sample, and those that reach further."""
    near = passes.raw_inputs = RawInputs.of(passes.subject, passes.first, passes.surveys, passes.options.history)
    return Source.of("raw_input", near, passes.first), Source.of("raw_input", near.further, passes.first)


def _fit_and_score(passes: Passes, raw: Source | None) -> None:
    """The first round of passes, for the raw input, the model, the reference and the first random draws."""
    subject, options, first = passes.subject, passes.options, passes.first
    # The raw input comes first, since the conditional probes read its best form.
    if raw and raw.widths:
        passes.fit([raw])
    raw = raw if raw and raw.widths else None  # fitting drops each form that fails
    passes.context = Context(raw)
    if options.needs_subsample:
        for split, seen in passes.surveys.items():
            share = subsample_rows(subject.widths) * first.target.shape[-1] / seen.values
            passes.subsamples[split] = Subsample(share, options.rivals)

    model = Source("probe", subject.features, subject.widths)
    others = []
    if options.reference is not None:
        others.append(Source.of("reference", replace(subject, model=options.reference).features, first))
    others += _random_draws(passes, options.rounds[0])
    shuffled = model if "shuffled" in options.controls else None
    passes.fit([model, *others], shuffled=shuffled, keep=passes.subsamples.get(passes.training))
    others = [source for source in others if source.widths]
    passes.sources = [model, *others]
    if options.readouts:
        for target in first.columns:
            passes.fit_readouts(target, model, raw)
    for split in passes.tests:
        passes.score(split, [model, raw, *others] if raw else [model, *others], first_round=True)


def _has_draws(passes: Passes) -> bool:
    """Whether there is anything to draw. A model without weights would only tie with itself."""
    return passes.options.random_model is not None or any(True for _ in passes.subject.model.parameters())


def _random_draws(passes: Passes, numbers: Sequence[int]) -> list[Source]:
    if not (numbers and _has_draws(passes)):
        return []
    subject, options = passes.subject, passes.options
    models = random_models(subject.model, options.draws or MOST_DRAWS, options.seed, options.random_model, numbers)
    for _, fresh in models:
        settle(fresh, subject.model, passes.training, subject.forward)
    return [Source("random_weights", replace(subject, model=m).features, subject.widths, kind) for kind, m in models]


def _look_further(passes: Passes, wider: Source | None, cases: list[Case]) -> None:
    """Fit and score the wider forms of the raw input, unless a control has matched every probe already."""
    beyond = BeyondControls(passes.options.margin)
    if wider and wider.widths and not all(beyond.matched(case) for case in cases):
        passes.add_raw_input(wider)


def _draw_while_in_doubt(passes: Passes, cases: list[Case]) -> int:
    """Fit and score the later rounds of random draws. Returns the number of draws in all rounds."""
    options = passes.options
    first_two = questions.ladder(options.margin, options.tolerance)[:2]

    def in_doubt(case: Case) -> bool:
        rungs = questions.climb(case, first_two)
        return questions.verdict(rungs) == "inconclusive" and rungs["beyond_controls"].wants_draws

    count = len(options.rounds[0])
    for numbers in options.rounds[1:]:
        if not _has_draws(passes) or (options.draws is None and not any(map(in_doubt, cases))):
            break
        for at in range(0, len(numbers), DRAWS_AT_ONCE):
            _fit_and_score_draws(passes, numbers[at : at + DRAWS_AT_ONCE])
        count += len(numbers)
    return count if _has_draws(passes) else 0


def _fit_and_score_draws(passes: Passes, numbers: Sequence[int]) -> None:
    draws = _random_draws(passes, numbers)
    passes.fit(draws)
    for split in passes.tests:
        passes.score(split, [draw for draw in draws if draw.widths])


def _settings(passes: Passes, draws: int) -> dict[str, Any]:
    """What a report records of the layout, the options and the data."""
    layout = {name: value for name, value in asdict(passes.first.layout).items() if not isinstance(value, tuple)}
    tests = {split.name: passes.surveys[split] for split in passes.tests}
    return {
        **layout,
        "calls": passes.subject.calls,
        "draws": draws,
        **{name: getattr(passes.options, name) for name in RECORDED_OPTIONS},
        "rivals": list(passes.options.rivals),
        "training_trajectories": len(passes.surveys[passes.training].keys),
        "test_trajectories": {name: len(seen.keys) for name, seen in tests.items()},
        "test_digests": {name: seen.digest() for name, seen in tests.items()},
    }


def _report(
    cases: list[Case], skipped: dict[str, str], settings: dict[str, Any], cautions: Callable[[str], list[str]]
) -> Report:
    """Climb the ladder on each test split of one target."""
    target, passes = cases[0].target, cases[0].passes
    choice = cases[0].model.plain[target]
    ladder = questions.ladder(passes.options.margin, passes.options.tolerance)
    rungs = {case.split.name: questions.climb(case, ladder) for case in cases}
    verdicts = {split: questions.verdict(found) for split, found in rungs.items()}

    results = {case.split.name: list(case.results) for case in cases}
    evidence, losses = [], []
    for split, found in rungs.items():
        for question, rung in found.items():
            evidence.append({"split": split, "question": question, **vars(rung), **asdict(rung.figure)})
            losses += [{"split": split, "loss": name, **asdict(change)} for name, change in rung.loss.items()]
            results[split] += [Result(method, "", scores) for method, scores in rung.scores.items()]
    leads = {split: found["beyond_controls"].lead for split, found in rungs.items() if verdicts[split] != "absent"}

    skipped = skipped | {name: _WHY_NOT[name] for case in cases for name in case.missing}
    if large := [split.name for split in passes.tests if split not in passes.truth]:
        skipped[f"predictions for {', '.join(large)}"] = "They are too many to keep. Use report.probe on each batch."
    values = {}
    for test, truth in passes.truth.items():
        values[test.name] = {result.method: _joined(result.values) for result in results[test.name] if result.values}
        values[test.name]["target"] = _joined(truth.pop(target))

    scores, draws = score_tables(results)
    return Report(
        verdict=verdicts,
        explanation={split: questions.explanation(found) for split, found in rungs.items()},
        summary={split: questions.summary(found) for split, found in rungs.items()},
        layer=choice.layer,
        scores=scores,
        draws=draws,
        lead={split: lead for split, lead in leads.items() if lead},
        probe=choice.probe if passes.first.has_components(target) else ScalarProbe(**vars(choice.probe)),
        skipped=skipped,
        warnings=list(cautions(choice.layer)),
        settings=plain(settings | {"feature_axis": passes.first.layout.axis_of(choice.layer)}),
        evidence=pd.DataFrame(evidence, columns=EVIDENCE),
        law={split: found["specific"].law for split, found in rungs.items()},
        loss=pd.DataFrame(losses, columns=["split", "loss", "value", "low", "high"]),
        values=values,
        replicates={case.split.name: case.probe.scores.samples["r2"] for case in cases},
    )


def _cautions(passes: Passes, layer: str) -> list[str]:
    """What may undermine a verdict on this layer."""
    subject = passes.subject
    found = data_cautions(passes.surveys[passes.training], {test.name: passes.surveys[test] for test in passes.tests})
    if not affects_output(subject.model, layer, passes.first.batch.inputs, subject.forward):
        found.append(f"Layer {layer!r} does not affect the model's output. Of a tuple, another item may.")
    return found


def _joined(batches: list[Array]) -> Array:
    """The batches along axis 0. Shorter ones are filled up with NaN."""
    shape = np.max([batch.shape[1:] for batch in batches], 0).astype(int)
    whole = np.full((sum(map(len, batches)), *shape), np.nan)
    start = 0
    for batch in batches:
        whole[(slice(start, start + len(batch)), *map(slice, batch.shape[1:]))] = batch
        start += len(batch)
    return whole


def audit_each(
    models: Mapping[Any, nn.Module] | Iterable[tuple[Any, nn.Module]],
    train: Iterable[Any],
    test: Iterable[Any] | Mapping[str, Iterable[Any]],
    layers: str | Sequence[str] | None = None,
    **options: Any,
) -> Reports:
    """Audit checkpoints or models on the same data, so that their differences are paired.

    Args:
        models: A dict from a label, such as the training step, to a model. Pairs from a generator will do too, so
            that one model is in memory at a time.
        train: As for `audit`.
        test: As for `audit`.
        layers: As for `audit`.
        **options: Those of `audit`.

    Returns:
        A report for each label or, with named targets, for each `(label, name)`.
    """
    reports: dict[Any, Report] = {}
    labels = set()
    for pair in progress(models.items() if isinstance(models, Mapping) else models, "auditing models"):
        if not (isinstance(pair, tuple) and len(pair) == 2):
            raise InputError("Give the models with their labels, as in {'start': first, 'end': last}.")
        label, model = pair
        if label in labels:
            raise InputError(f"Two models are labelled {label!r}. Give each a label of its own.")
        labels.add(label)
        found = audit(model, train, test, layers, **options)
        if isinstance(found, Reports):
            reports |= {(label, name): report for name, report in found.items()}
        else:
            reports[label] = found
    return Reports(reports)
