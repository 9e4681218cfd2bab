"""Telling a rough model of a law from a model of something else, when both miss the law by more than the tolerance.

Another law shows as an orderly miss: a push, a drag, a wrong strength, or a failure on some states beside a close fit
on the rest. What no such term explains is the model's roughness, and a miss of that size is evidence of nothing.
"""

from collections.abc import Callable

import numpy as np

from phyip.arrays import Array
from phyip.estimate import at_least, median_of, percent
from phyip.examining.findings import Finding
from phyip.examining.trial import Step, Trial, Yardstick, worst

MARGIN = 4  # times the median roughness, which normal noise passes on under 1% of the states
LAWLESS = 0.5  # a median miss beyond this share of the law's change is too large to be roughness
SAMPLES_PER_TERM = 5  # with fewer, the terms would explain noise


def allowing_for_roughness(finding: Finding, trial: Trial, law: Step, yardstick: Yardstick, coverage: float) -> Finding:
    """The finding that a model misses a law, made unclear if the model's roughness could account for that."""
    if not finding.value.value <= LAWLESS:
        return finding
    errors = finding.errors[~np.isnan(finding.errors)]
    disorder = yardstick.errors(_unexplained(trial, law, yardstick)).value
    roughness = min(median_of(disorder).value, finding.value.value)
    beyond = int((errors > max(MARGIN * roughness, finding.tolerance)).sum())
    if at_least(beyond, len(errors)) > 1 - coverage:
        return finding
    return finding.overruled(
        "unclear",
        f"The model is too rough to tell: {percent(roughness)} of the law's change is error that follows no simple "
        "term. Train it further, or examine only the components that it predicts best.",
    )


def _unexplained(trial: Trial, law: Step, yardstick: Yardstick) -> Array:
    """The model's miss, less its best fit by a constant and by terms linear in the law's change and in the state.

    On a grid, every cell is a sample and shares the same terms.
    """
    miss = trial.model.output - law.output
    rows = np.isfinite(worst(abs(miss)) + worst(yardstick.scale))
    table, restore = _as_table(trial, miss[rows])
    change = _as_table(trial, (law.output - yardstick.guess(trial.states))[rows])[0]
    weights = _as_table(trial, np.broadcast_to(1 / yardstick.scale, miss.shape)[rows])[0]
    shared = np.ones((len(table), 1))
    if trial.in_time:
        state = _as_table(trial, trial.newest(trial.states)[rows])[0]
        if len(state) >= SAMPLES_PER_TERM * (state.shape[1] + 2):
            shared = np.column_stack([shared, state - state.mean(0)])
    left = np.empty(table.shape)
    for index, (own, weight) in enumerate(zip(table.T, weights.T, strict=True)):
        terms = np.column_stack([shared, change[:, index]])
        terms /= np.maximum(abs(terms).max(0), np.finfo(float).tiny)
        weight = weight[:, None] / weight.max()
        left[:, index] = own - terms @ np.linalg.lstsq(weight * terms, weight[:, 0] * own)[0]
    miss[rows] = restore(left)
    return np.asarray(miss)


def _as_table(trial: Trial, values: Array) -> tuple[Array, Callable[[Array], Array]]:
    """Outputs as (samples, components), where a sample is a row or one of its cells, and the way back."""
    samples = (0, *sorted(trial.grid_axes(values)))
    front = range(len(samples))
    moved = np.moveaxis(values, samples, front)
    table = moved.reshape(np.prod(moved.shape[: len(samples)]), -1)
    return table, lambda other: np.moveaxis(other.reshape(moved.shape), front, samples)
