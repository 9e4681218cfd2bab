"""`phyip.audit`: does a model hold a quantity beyond what the controls hold?"""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any, Literal

import numpy as np
from torch import nn

from phyip.errors import InputError, listed, require_choice
from phyip.probing.auditing.evaluation import Result, evaluate
from phyip.probing.auditing.extra_readouts import READOUTS, fit_readouts
from phyip.probing.auditing.inspection import affects_output, fitting_layers, is_causal, require_memory
from phyip.probing.auditing.threads import across_layers
from phyip.probing.auditing.verdict import CONTROLS, judge
from phyip.probing.data.batches import Split
from phyip.probing.data.samples import Layout, Samples
from phyip.probing.data.survey import Survey, survey
from phyip.probing.features.calling import frozen
from phyip.probing.features.capture import Calls, shared_modules
from phyip.probing.features.random_weights import random_models
from phyip.probing.features.raw_inputs import MOST_FEATURES, raw_features
from phyip.probing.features.sources import Source, layer_features
from phyip.probing.probes.fit import require_alpha
from phyip.probing.reporting.report import Report
from phyip.probing.reporting.tables import tabulate
from phyip.runs.store.files import plain
from phyip.runs.training.loop import seeded

FEWEST_TRAINING, FEWEST_TEST = 10, 5

_WHY_NOT = {
    "persistence": "The batches give no previous value.",
    "raw_input": f"No form of the inputs has one entry for each row and a steady width of at most {MOST_FEATURES}.",
    "random_weights": "Too few draws gave finite activations of the model's width. Check or pass random_model.",
}


def audit(
    model: nn.Module,
    train: Iterable[Any],
    test: Iterable[Any] | Mapping[str, Iterable[Any]],
    layers: str | Sequence[str] | None = None,
    *,
    feature_axis: int = -1,
    batch_axis: int = 0,
    calls: Calls = -1,
    predict: Literal["current", "next", "increment"] = "current",
    pool: Literal["mean", "sum", "last"] | None = None,
    sequence: bool | None = None,
    controls: Sequence[str] = CONTROLS,
    history: int = 8,
    draws: int = 12,
    random_model: Callable[[], nn.Module] | None = None,
    readouts: Sequence[str] = (),
    alpha: float | Literal["auto"] = "auto",
    standardise: bool = True,
    margin: float = 0.05,
    memory_gb: float | None = None,
    seed: int = 0,
) -> Report:
    """Ask whether a linear probe reads the target from `model` better than from every control.

    The layer and the ridge strength are chosen on a fifth of the training trajectories, never on a
    test split. The data is streamed, and the model comes back bit for bit as it went in.

    Args:
        model: Any module. It runs in evaluation mode, on its own device and in its own precision.
        train: A list or DataLoader of `(inputs, target)` pairs, or of the richer `Batch`. Without
            ids, each row of axis 0 is one trajectory. At least 10 are needed.
        test: The same, or a dict of named splits. Each needs at least 5 trajectories.
        layers: Module names or globs, as for `capture`. By default, the model's children whose shape fits.
        feature_axis: The activation's axis of features: -1 for a transformer, 1 for a convolution.
        batch_axis: The activation's axis of rows. Targets always have their rows first.
        calls: For a layer that runs several times, which call to probe. `"stack"` makes the calls a time axis.
        predict: Read the target's `current` value, its `next` one, or the `increment` between them.
            With `previous` in the batches, the increment is the target less that.
        pool: How to reduce positions when the target is one for each trajectory. The default is
            `mean` for a scalar target, and `sum` when the batches have volumes.
        sequence: Whether axis 1 of the samples is time. By default it is if it is their only
            further axis, or if `predict` needs it.
        controls: Any of `constant`, `raw_input`, `random_weights`, `shuffled` and `persistence`.
        history: How many time steps the raw-input control may see. It sees half as many cells to each side.
        draws: The number of random-weights models, at least 4. Half are reinitialised, and half
            have the trained weights permuted.
        random_model: Builds an untrained model, to be used for all draws instead.
        readouts: `mlp` and `time_dependent` are scored on the chosen layer. They do not enter the verdict.
        alpha: The ridge strength, or `"auto"` to choose among 13.
        standardise: Penalise features as if each had unit variance. The paper's protocol is
            `alpha=1.0, standardise=False`.
        margin: The lead in R² over every control that counts as `learned`.
        memory_gb: The most memory to plan on. By default, what is available.
        seed: Seeds the held-out fifth, the draws, the bootstrap and a shuffling loader.

    Returns:
        A `Report` with a verdict for each split.

    Raises:
        InputError: With the cause and the remedy, for any input that cannot be audited.
    """
    controls, readouts = _names("control", controls, CONTROLS), _names("readout", readouts, READOUTS)
    require_alpha(alpha)
    for name, value, least in (("draws", draws, 4), ("history", history, 1), ("seed", seed, 0)):
        if not isinstance(value, int | np.integer) or value < least:
            raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    if not 0 <= margin < 1:
        raise InputError(f"margin is a difference in R², so give a number from 0 to below 1, not {margin!r}.")
    training = Split("train", train)
    tests = [Split(str(n), data) for n, data in test.items()] if isinstance(test, Mapping) else [Split("test", test)]
    if not tests:
        raise InputError("The dict of test splits is empty. Give at least one.")

    with frozen(model), seeded(seed):
        layout = Layout(feature_axis, batch_axis, pool, predict, sequence)
        first, widths, misfits = fitting_layers(model, layers, calls, layout, *next(training.read("reading")))
        layout, components, skipped = first.layout, first.target.shape[-1], {}
        if "time_dependent" in readouts and not layout.sequence:
            readouts.remove("time_dependent")
            skipped["time_dependent_probe"] = "The target has no time axis."
        copies = draws * ("random_weights" in controls)
        require_memory(model, widths, copies, first.grid[1] if "time_dependent" in readouts else 0, memory_gb)
        look = partial(survey, layout=layout, components=components, seed=seed)
        found = look(training, fewest=FEWEST_TRAINING)
        surveys = {split: look(split, fewest=FEWEST_TEST) for split in tests}

        probed = Source("probe", layer_features(model, list(widths), calls), widths)
        sources = [probed]
        if "raw_input" in controls:
            causal = not layout.sequence or is_causal(probed.extract, first)
            extract = partial(raw_features, spans=found.inputs, history=history, causal=causal)
            sources.append(Source("raw_input", extract, {name: x.shape[-1] for name, x in extract(first).items()}))
        for kind, fresh in random_models(model, copies, seed, random_model):
            sources.append(Source("random_weights", layer_features(fresh, list(widths), calls), widths, kind))
        shuffled = _fit(sources, training, layout, found, "shuffled" in controls, alpha, standardise)
        layer = probed.ranked()[0]
        extras = fit_readouts(readouts, sources, training, layout, found, alpha, standardise) if readouts else {}
        if shuffled:
            extras["shuffled"] = (probed, lambda rows, times: shuffled[layer].probe.predict(rows))

        results = {}
        for split, seen in surveys.items():
            baselines = [c for c in controls if c == "constant" or (c == "persistence" and seen.has_previous)]
            results[split.name] = _enough_draws(evaluate(split, layout, sources, extras, baselines, found.mean, seed))
        cautions = _cautions(found, surveys) + shared_modules(model, [layer], calls)
        if not affects_output(model, layer, first.batch.inputs):
            cautions.append(f"Layer {layer!r} does not affect the model's output, so the model makes no use of it.")

    judgements = {}
    for name, scored in results.items():
        missing = [control for control in controls if control not in {result.method for result in scored}]
        skipped |= {control: _WHY_NOT[control] for control in missing}
        judgements[name] = judge(scored, margin, missing=missing)
    if misfits and layers is not None:
        skipped[f"layers {', '.join(misfits)}"] = "They did not run, or their shape does not fit the target."
    for caution in cautions:
        warnings.warn(caution, stacklevel=2)
    options: dict[str, Any] = {
        "calls": calls,
        "controls": controls,
        "history": int(history),
        "draws": int(copies),
        "seed": int(seed),
    }
    options |= {
        "alpha": alpha if alpha == "auto" else float(alpha),
        "standardise": standardise,
        "margin": float(margin),
    }
    sizes = {
        "training_trajectories": len(found.keys),
        "test_trajectories": {s.name: len(v.keys) for s, v in surveys.items()},
    }
    return Report(
        {name: judgement.verdict for name, judgement in judgements.items()},
        {name: judgement.explanation for name, judgement in judgements.items()},
        layer,
        *tabulate(results),
        {name: judgement.lead for name, judgement in judgements.items() if judgement.lead},
        probed.fits[layer].probe,
        skipped,
        cautions,
        plain(asdict(layout) | options | sizes),
    )


def _names(kind: str, given: str | Sequence[str], valid: Sequence[str]) -> list[str]:
    names = list(dict.fromkeys(listed(given)))
    for name in names:
        require_choice(kind, name, valid)
    return names


def _fit(
    sources: list[Source],
    training: Split,
    layout: Layout,
    found: Survey,
    shuffle: bool,
    alpha: float | str,
    standardise: bool,
) -> dict[str, Any]:
    """Fit every source in one pass. Returns the model's fits to shuffled targets, which ride along as more columns."""
    probed, *others = sources
    with across_layers(len(probed.widths)) as for_each:
        for where, batch in training.read("fitting on"):
            samples = Samples(where, batch, layout)
            held_out = found.held_out(samples)
            both = np.concatenate([samples.target, found.shuffled_target(samples)], -1) if shuffle else samples.target
            probed.observe(samples, both, held_out, for_each)
            for source in others:
                source.observe(samples, samples.target, held_out, for_each)
        for source in others:
            source.solve(len(found.mean), alpha, standardise, for_each)
        return probed.solve(len(found.mean), alpha, standardise, for_each)


def _enough_draws(results: list[Result]) -> list[Result]:
    """One draw of a kind has no spread, so it cannot stand for the kind."""
    return [result for result in results if not result.kind or sum(r.kind == result.kind for r in results) > 1]


def _cautions(found: Survey, surveys: dict[Split, Survey]) -> list[str]:
    shared = {split.name: np.isin(seen.keys, found.keys).sum() for split, seen in surveys.items()}
    advice = "If they only share their ids, renumber them." if found.has_ids else "Test on trajectories of its own."
    return [
        f"{count} trajectories of split {name!r} are also in the training data, which flatters its scores. {advice}"
        for name, count in shared.items()
        if count
    ]
