"""From an audit's measurements to a report for each target."""

import hashlib
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from phyip.files import plain
from phyip.probing.auditing.climbing import climb
from phyip.probing.auditing.evaluation import Result
from phyip.probing.auditing.inspection import affects_output
from phyip.probing.auditing.measuring import Measured
from phyip.probing.auditing.options import Options
from phyip.probing.auditing.passes import Passes
from phyip.probing.data.identity import TARGET_BITS
from phyip.probing.data.survey import cautions
from phyip.probing.features.capture import shared_modules
from phyip.probing.ladder.subject import Subject
from phyip.probing.ladder.views import Views
from phyip.probing.raw.codes import MOST_FEATURES
from phyip.probing.reporting.predictions import ScalarProbe, joined
from phyip.probing.reporting.report import Report
from phyip.probing.reporting.tables import evidence_table, tabulate

_WHY_NOT = {
    "persistence": "The batches give no previous value.",
    "raw_input": f"No form of the inputs has one entry for each row and a steady width of at most {MOST_FEATURES}.",
    "random_weights": "No draw gave finite activations of the model's width. Check or pass random_model.",
}


def assemble(
    subject: Subject,
    measured: Measured,
    passes: Passes,
    options: Options,
    skipped: dict[str, str],
    settings: dict[str, Any],
) -> dict[str, Report]:
    """A report for each target, by its name."""
    layout = {name: value for name, value in asdict(passes.first.layout).items() if not isinstance(value, tuple)}
    tests = {split.name: passes.surveys[split] for split in passes.tests}
    sizes = {
        "training_trajectories": len(passes.found.keys),
        "test_trajectories": {name: len(seen.keys) for name, seen in tests.items()},
        "test_digests": {
            n: hashlib.sha256(np.unique(s.keys | TARGET_BITS).data).hexdigest()[:16] for n, s in tests.items()
        },
    }
    settings = layout | {"calls": subject.calls, "draws": measured.draws} | options.settings() | sizes | settings
    models = {"probe": subject}
    if options.reference is not None:
        models["reference"] = replace(subject, model=options.reference)
    views, matters = Views(models, measured.sources, passes), {}
    reports = {}
    for target in passes.first.columns:
        layer = measured.sources[0].ranked(target)[0]
        if layer not in matters:
            matters[layer] = affects_output(subject.model, layer, passes.first.batch.inputs, subject.forward)
        notes = cautions(passes.found, tests) + shared_modules(subject.model, [layer], subject.calls)
        if not matters[layer]:
            notes.append(f"Layer {layer!r} does not affect the model's output. Of a tuple, another item may.")
        own = plain(settings | {"feature_axis": passes.first.layout.axis_of(layer)})
        report = _report(target, subject, measured, passes, options, views)
        reports[target] = replace(report, skipped=skipped | report.skipped, warnings=notes, settings=own)
    return reports


def _report(
    target: str, subject: Subject, measured: Measured, passes: Passes, options: Options, views: Views
) -> Report:
    source, results = measured.sources[0], measured.results[target]
    layer = source.ranked(target)[0]
    fit = source.fits[target][layer]
    judgements = {split.name: measured.judgement(target, split.name, options) for split in passes.tests}
    ladders = {s.name: climb(subject, views, target, s, judgements[s.name], options) for s in passes.tests}
    for split, ladder in ladders.items():
        results[split] += [Result("implied", "", ladder.implied)] if ladder.implied else []
    losses = [(split, name, x.value, x.low, x.high) for split, each in ladders.items() for name, x in each.loss.items()]
    skipped = {name: _WHY_NOT[name] for split in results for name in measured.missing(target, split, options)}
    if large := [split for split in results if split not in measured.truth]:
        skipped[f"predictions for {', '.join(large)}"] = "They are too many to keep. Use report.probe on each batch."
    values = {
        split: {r.method: joined(r.values) for r in results[split] if r.values} | {"target": joined(truth.pop(target))}
        for split, truth in measured.truth.items()
    }
    return Report(
        {split: ladder.verdict for split, ladder in ladders.items()},
        {split: ladder.explanation for split, ladder in ladders.items()},
        layer,
        *tabulate(results),
        {split: judgement.lead for split, judgement in judgements.items() if judgement.lead},
        fit.probe if passes.first.has_components(target) else ScalarProbe(**vars(fit.probe)),
        skipped,
        [],
        {},
        evidence=evidence_table({split: ladder.rungs for split, ladder in ladders.items()}),
        law={split: ladder.law for split, ladder in ladders.items()},
        loss=pd.DataFrame(losses, columns=["split", "loss", "value", "low", "high"]),
        values=values,
        replicates={
            split: next(r for r in found if r.method == "probe" and r.chosen).scores.samples["r2"]
            for split, found in results.items()
        },
    )
