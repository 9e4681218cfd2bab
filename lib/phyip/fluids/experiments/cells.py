"""Quantities in single cells or patches, as the audit takes them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from phyip.arrays import Array
from phyip.fluids.experiments.scores import UNSEEN
from phyip.fluids.system.cases import SEEN, Case
from phyip.fluids.system.processes import Frame
from phyip.fluids.system.well.geometry import coarsen
from phyip.fluids.system.well.reader import HISTORY
from phyip.probing import FEWEST_TEST, FEWEST_TRAINING, Batch, Report

Law = Callable[[Frame], Array]

WINDOWS_A_RUN, MOST_RUNS, PLACES_A_WINDOW = 4, 16, 256


def on_frames(case: Case, channels: list[str], grid: tuple[int, ...], law: Law, inputs: torch.Tensor) -> Array:
    """A law of the last frame in a batch's inputs, averaged onto `grid`."""
    frame = Frame.of(case, inputs[:, -len(channels) :].numpy(force=True), channels)
    return coarsen(law(frame), case.reader("test").volumes, grid)


@dataclass(frozen=True, eq=False)
class _Samples:
    case: Case
    split: str
    runs: list[int]
    channels: list[str]
    grid: tuple[int, ...]
    law: Law

    def __iter__(self) -> Iterator[Batch]:
        reader, at_once = self.case.reader(self.split), self.case.batch_size(WINDOWS_A_RUN)
        for run in self.runs:
            rng, count = np.random.default_rng((self.case.settings.seed, run)), reader.runs[run].frames - HISTORY
            starts = np.unique(((np.arange(WINDOWS_A_RUN) + rng.random()) * count / WINDOWS_A_RUN).astype(int))
            for first in range(0, len(starts), at_once):
                yield self._batch(run, starts[first : first + at_once].tolist(), rng)

    def _batch(self, run: int, starts: list[int], rng: np.random.Generator) -> Batch:
        reader = self.case.reader(self.split)
        fields = np.stack([reader.piece(run, start, HISTORY + 1).fields for start in starts])
        fields = fields[:, :, reader.require(self.channels)]
        last, following = (Frame.of(self.case, fields[:, at], self.channels) for at in (-2, -1))
        frame = replace(last, parameters=reader.runs[run].parameters, following=following)
        target = coarsen(self.law(frame), reader.volumes, self.grid)
        return Batch(
            torch.from_numpy(fields[:, :-1]).flatten(1, 2),
            target,
            mask=rng.random(target.shape) < PLACES_A_WINDOW / target[0].size,
            weights=1 / np.square(target).reshape(len(target), -1).mean(1),
            ids=np.repeat(f"{self.split} {run}", len(target)),
        )


def _test_groups(case: Case) -> dict[str, list[int]]:
    groups: dict[str, list[int]] = {}
    for index, run in enumerate(case.reader("test").runs):
        groups.setdefault(SEEN if case.group(run) == SEEN else UNSEEN, []).append(index)
    return {name: runs for name, runs in groups.items() if len(runs) >= FEWEST_TEST}


def enough_runs(case: Case) -> bool:
    """Whether the audit has enough independent runs of this flow to fit on, and to test on in distribution."""
    return not case.one_trajectory and len(case.runs("valid")) >= FEWEST_TRAINING and SEEN in _test_groups(case)


def cell_samples(
    case: Case, channels: list[str], grid: tuple[int, ...], law: Law
) -> tuple[Iterable[Batch], dict[str, Iterable[Batch]]]:
    """The batches to fit on, and those of each kind of test run, with a law averaged onto `grid` as their target.

    A run gives `WINDOWS_A_RUN` evenly spaced windows, with their frames stacked as channels, and a window at most about
    `PLACES_A_WINDOW` random places. Each window is weighted by its target's size, so that a faint one counts as much.
    """

    def samples(split: str, runs: list[int]) -> Iterable[Batch]:
        streamed = _Samples(case, split, runs[:MOST_RUNS], channels, grid, law)
        return streamed if case.path else list(streamed)

    tests = {name: samples("test", runs) for name, runs in _test_groups(case).items()}
    return samples("valid", case.runs("valid")), tests


def ladder_rows(report: Report) -> Iterator[dict[str, Any]]:
    """A row for each split: the verdict, each rung's answer, the law that is named, and each method's R²."""
    for split, verdict in report.verdict.items():
        scores = report.scores[report.scores["chosen"] & (report.scores["split"] == split)]
        row = {"split": split, "verdict": verdict, "law": report.law[split]} | report.answers(split)
        yield row | dict(zip(scores["method"], scores["r2"], strict=True))
