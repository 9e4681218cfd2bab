"""`phyip.audit`: does a model hold a quantity, is that the law it holds, and does it use and obey it?"""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, Literal

from torch import nn

from phyip.errors import InputError
from phyip.probing.auditing.assembly import assemble
from phyip.probing.auditing.extra_readouts import READOUTS
from phyip.probing.auditing.inspection import fitting_layers, is_causal
from phyip.probing.auditing.measuring import measure
from phyip.probing.auditing.memory import Needs, require_memory, weighing
from phyip.probing.auditing.options import DRAWS_AT_ONCE, Options, names
from phyip.probing.auditing.passes import Passes
from phyip.probing.auditing.verdict import CONTROLS
from phyip.probing.data.batches import Split
from phyip.probing.data.layout import Layout
from phyip.probing.data.preparing import preparing
from phyip.probing.data.survey import survey
from phyip.probing.features.calling import Forward, frozen
from phyip.probing.features.capture import Calls
from phyip.probing.features.sources import Source
from phyip.probing.ladder.obeyed import Implied
from phyip.probing.ladder.subject import Subject
from phyip.probing.ladder.subsample import Rivals
from phyip.probing.ladder.used import Loss
from phyip.probing.ladder.views import MOST_DIRECTIONS
from phyip.probing.raw.inputs import RawInputs, ragged_inputs
from phyip.probing.reporting.report import Report
from phyip.probing.reporting.reports import Reports
from phyip.progress import progress
from phyip.training import seeded

FEWEST_TRAINING, FEWEST_TEST = 10, 5


def audit(
    model: nn.Module,
    train: Iterable[Any],
    test: Iterable[Any] | Mapping[str, Iterable[Any]],
    layers: str | Sequence[str] | None = None,
    *,
    rivals: Rivals | None = None,
    reference: nn.Module | None = None,
    intervene: bool = False,
    loss: Loss | None = None,
    implied: Implied | None = None,
    tolerance: float = 0.1,
    forward: Forward = None,
    feature_axis: int | None = None,
    batch_axis: int = 0,
    calls: Calls = -1,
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
    alpha: float | Literal["auto"] = "auto",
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
        train: A list or DataLoader of `(inputs, target)` pairs, or of the richer `Batch`. Without
            ids, each row of axis 0, or each graph, is one trajectory. At least 10 are needed.
        test: The same, or a dict of named splits. Each needs at least 5 trajectories.
        layers: Module names or globs, as for `capture`. By default, the model's children whose shape fits.
            Of a layer that returns several tensors by name, each is tried unless one is picked.
        rivals: Other laws by name. Each maps a batch's inputs to values shaped like the target.
        reference: A model with the same layers, trained where the law does not hold.
        intervene: Erase the quantity from the chosen layer, and see whether the output changes.
        loss: With `intervene`, a function `(inputs, output)` that gives your task's loss for each row.
        implied: A function `(inputs, output)` that gives the target as the model's own output states it.
            With `predict`, its value at each time is the next value or the increment, as the probe's is.
        tolerance: The most error in those values that counts as obeying, as a share of the target's spread.
        forward: How to run the model, if not by calling it. See `capture`.
        feature_axis: The activation's axis of features. By default each layer's is taken from the types
            of the modules that produce it, and asked for if they do not tell.
        batch_axis: The activation's axis of rows. Targets always have their rows first.
        calls: For a layer that runs several times, which call to probe. `"stack"` makes the calls a time axis.
        predict: Read the target's `current` value, its `next` one, or the `increment` between them.
            With `previous` in the batches, the increment is the target less that.
        pool: How to reduce positions when the target is one for each trajectory. The default is
            `mean` for a scalar target or a graph, and `sum` when the batches have volumes.
        sequence: Whether axis 1 of the samples is time. By default it is if it is their only
            further axis, or if `predict` needs it.
        level: For graphs, what the target has a row for. By default its length tells.
        patch: The number of time steps that one token covers. A token's probe then reads the target at each of them.
        controls: Any of `constant`, `raw_input`, `random_weights`, `shuffled` and `persistence`.
        history: How many time steps the raw-input control may see. It sees half as many cells to each side.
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
        controls=names("control", controls, CONTROLS),
        readouts=names("readout", readouts, READOUTS),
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
        intervene=intervene,
        loss=loss,
    )
    training = Split("train", train, prepare=preparing(model, layers, patch))
    splits = test if isinstance(test, Mapping) else {"test": test}
    tests = [Split(str(name), data, training.names, training.prepare) for name, data in splits.items()]
    if not tests:
        raise InputError("The dict of test splits is empty. Give at least one.")
    layout = Layout(-1 if feature_axis is None else feature_axis, batch_axis, pool, predict, sequence, level=level)

    with frozen(model), nullcontext() if reference is None else frozen(reference), seeded(seed):
        with weighing(model) as outputs:
            where, batch = next(training.read("reading"))
            first, widths, misfits = fitting_layers(
                model, layers, calls, layout, where, batch, forward=forward, find_axes=feature_axis is None
            )
        # A sum over positions has one more feature than its layer.
        hidden = frozenset(w - (first.layout.pool == "sum") for w in widths.values() if w > MOST_DIRECTIONS)
        subject = Subject(model, list(widths), calls, forward, hidden)
        options.try_on(subject, first)
        skipped = {}
        if "time_dependent" in options.readouts and not first.layout.sequence:
            options = replace(options, readouts=[name for name in options.readouts if name != "time_dependent"])
            skipped["time_dependent_probe"] = "The target has no time axis."
        if misfits and layers is not None:
            skipped[f"layers {', '.join(misfits)}"] = "They did not run, do not fit the target, or need feature_axis."
        surveys = {training: survey(training, first, fewest=FEWEST_TRAINING, seed=seed)}
        surveys |= {split: survey(split, first, fewest=FEWEST_TEST, seed=seed) for split in tests}
        passes = Passes(first, training, tests, surveys, alpha, standardise, seed)
        raw = _raw_source(subject, passes, history) if "raw_input" in options.controls else None
        planned = require_memory(model, _needs(widths, raw, list(outputs.values()), passes, options), passes, memory_gb)
        measured = measure(subject, widths, raw, passes, options)
        settings = {"planned_gb": planned} | ({"patch": patch} if patch else {})
        reports = assemble(subject, measured, passes, options, skipped, settings)
    for caution in dict.fromkeys(caution for report in reports.values() for caution in report.warnings):
        warnings.warn(caution, stacklevel=2)
    return reports[""] if "" in reports else Reports(reports)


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
    reports, labels = dict[Any, Report](), set[Any]()
    for pair in progress(models.items() if isinstance(models, Mapping) else models, "auditing models"):
        if not (isinstance(pair, tuple) and len(pair) == 2):
            raise InputError("Give the models with their labels, as in {'start': first, 'end': last}.")
        if pair[0] in labels:
            raise InputError(f"Two models are labelled {pair[0]!r}. Give each a label of its own.")
        labels.add(pair[0])
        found = audit(pair[1], train, test, layers, **options)
        reports |= {(pair[0], n): each for n, each in found.items()} if isinstance(found, Reports) else {pair[0]: found}
    return Reports(reports)


def _raw_source(subject: Subject, passes: Passes, history: int) -> Source:
    first = passes.first
    causal = not first.layout.sequence or is_causal(subject.extract, first)
    whole = (first.layout.pool or len(first.grid) == 1) and not first.layout.level
    ragged = ragged_inputs(list(passes.surveys.values()), first) if whole else {}
    extract = RawInputs(passes.found.inputs, history, causal, ragged)
    return Source("raw_input", extract, {name: values.shape[-1] for name, values in extract(first).items()})


def _needs(widths: dict[str, int], raw: Source | None, outputs: list[int], passes: Passes, options: Options) -> Needs:
    models = 1 + (options.reference is not None) + len(options.rounds[0])
    steps = passes.first.grid[1] if "time_dependent" in options.readouts else 0
    copies = DRAWS_AT_ONCE * 2 * ("random_weights" in options.controls)
    mlp, sampled = "mlp" in options.readouts, options.climbs * models
    return Needs(widths, raw.widths if raw else {}, models, copies, outputs, sampled, steps, mlp, options.intervene)
