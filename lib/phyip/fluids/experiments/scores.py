"""Scores on the test runs, which may differ in length. All resample the same runs, so any two are paired."""

from typing import Any

import numpy as np

from phyip.arrays import Array
from phyip.estimate import Estimate
from phyip.fluids.system.cases import GROUPS, SEEN, Case
from phyip.fluids.system.labels import true_totals
from phyip.probing import REPLICATES, Tally, resampling

UNSEEN = "OOD"


def groups(case: Case) -> list[str]:
    """Those of `GROUPS` that the test runs have."""
    present = set(map(case.group, case.reader("test").runs))
    return [group for group in GROUPS if group in present]


def windows_of(case: Case, group: str) -> Array:
    """A mask of one group's test windows. `OOD` means all unseen parameters, or every run if none is unseen."""
    found = true_totals(case, "test")["group"].to_numpy()
    return found == group if group != UNSEEN else (found != SEEN) | (groups(case) == [SEEN])


def _resampled(case: Case, estimate: Estimate) -> Estimate:
    """Cuts of one trajectory are not independent, so resampling them gives no interval."""
    if not case.one_trajectory:
        return estimate
    return Estimate.from_samples([estimate.value, *[np.nan] * REPLICATES], estimate.limits)


def score(case: Case, prediction: Array, target: str = "energy", group: str = UNSEEN) -> dict[str, Any]:
    """A row with the `prediction`, which is a total for every test window, and its `phyip.Scores` on one group."""
    rows, tally = windows_of(case, group), Tally()
    test = true_totals(case, "test")[rows]
    tally.add(prediction[rows, None], test[[target]].to_numpy(), test["run"].to_numpy(), np.ones(len(test)))
    scores = tally.scores(case.settings.seed)
    return {"prediction": prediction} | {name: _resampled(case, each) for name, each in scores.items()}


def mean_over_runs(case: Case, values: Array, group: str = UNSEEN) -> Estimate:
    """The mean, over one group's runs, of a number for every test window."""
    test = true_totals(case, "test").assign(value=values)[windows_of(case, group)]
    by_run = test.groupby("run")["value"].mean().to_numpy()
    return _resampled(case, Estimate.from_samples(resampling(len(by_run), case.settings.seed) @ by_run / len(by_run)))
