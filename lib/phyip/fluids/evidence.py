"""The tables of the probing chapter, and the numbers that its claims are judged on."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.stats import rankdata

from phyip.arrays import Array
from phyip.estimate import Estimate
from phyip.fluids import backbones
from phyip.fluids.cases import Case, spread
from phyip.fluids.models import ARCHITECTURES
from phyip.fluids.results import RANDOM, Results
from phyip.fluids.subjects import MAIN, Subject
from phyip.fluids.tuning import tuned
from phyip.probing.scores import Scores, average, estimate

INVASIVE = ("mlp_probe", "last_layer", "full")
STARTS = {"trained": "Pretrained", "untrained": "Untrained", "blind": "Blind"}


def fine_tune(cases: Iterable[Case]) -> None:
    """Run every fine-tune that the chapter shows, the slowest first."""
    runs = [(Subject(kind=kind), "full") for kind in STARTS] + [(Subject(), "last_layer")]  # type: ignore[arg-type]
    slowest_first = sorted(cases, key=lambda case: -len(case.grid))
    spread(tuned, [(case, subject, method) for subject, method in runs for case in slowest_first])


def readings(results: Results) -> dict[str, Array]:
    """The total internal energy in each test window, by each architecture's probe, each baseline and each control."""
    main = Subject()
    return {name: results.probe(Subject(name)) for name in ARCHITECTURES} | {
        "flattened": results.flattened(),
        "time_dependent_probe": results.by_time(main),
        "mlp_probe": results.mlp(main),
        "last_layer": tuned(results.case, main, "last_layer"),
        "full": tuned(results.case, main, "full"),
        "cells": results.fitted_to_cells(main),
        "raw_input": results.probe(None),
        "time_only": results.by_time(None),
        "persistence": results.persistence(),
        "constant": results.constant(),
    }


def random_weights(results: Results, target: str = "energy", **where: str) -> Scores:
    """The mean scores of the probes on random weights. The intervals include the spread between the draws."""
    return average([results.scores(results.probe(draw, target), target, **where) for draw in RANDOM])


def contest(results: Results, target: str) -> dict[str, Scores]:
    """The probe and its controls on one target."""
    found = {
        "probe": results.probe(Subject(), target),
        "raw_input": results.probe(None, target),
        "persistence": results.persistence(target),
        "constant": results.constant(target),
    }
    scores = {method: results.scores(reading, target) for method, reading in found.items()}
    return scores | {"random_weights": random_weights(results, target)}


def error_ratio(scores: Mapping[str, Scores], control: str) -> Estimate:
    """The probe's RMS error over a control's, on the same runs."""
    return estimate(scores["probe"].samples["rmse"] / np.maximum(scores[control].samples["rmse"], 1e-300))


def best(scores: Iterable[Scores]) -> Array:
    """The highest ρ among `scores`, in each replicate."""
    return np.max([each.samples["pearson"] for each in scores], axis=0)


def rank_correlation(errors: Sequence[Array], scores: Sequence[Scores]) -> Array:
    """Spearman's correlation of forecast error with the probe's ρ across models, in each replicate."""
    a, b = (rankdata(values, axis=0) for values in (errors, [each.samples["pearson"] for each in scores]))
    a, b = a - a.mean(0), b - b.mean(0)
    return (a * b).sum(0) / np.sqrt(np.maximum((a * a).sum(0) * (b * b).sum(0), 1e-300))


def formula_gap(results: Results, searches: Sequence[Mapping[str, Any]]) -> Estimate:
    """The formulas' mean relative distance from 1.5 P on unseen parameters. Finding no formula counts as 1."""
    gaps = [search["gap"] if search["found"] else np.ones(len(search["gap"])) for search in searches]
    return estimate(results.mean_over_runs(np.mean(gaps, axis=0)))


def stages(case: Case) -> dict[int, Subject]:
    """The main backbone along its pretraining, by step."""
    kept = {step: Subject(kind="snapshot", index=step) for step in backbones.snapshots(case, MAIN)}
    return {0: Subject(kind="untrained"), **kept, backbones.recipe(case, MAIN).schedule.steps: Subject()}
