"""A flow's windows as batches for the audit: labelled by totals over the box, or by a local law in each patch."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import torch

from phyip.arrays import Array
from phyip.fluids.cases import SEEN, Case
from phyip.fluids.labels import UNSEEN, batches, input_channels, runs_of, true_totals
from phyip.fluids.quantities import TARGETS, coarsen
from phyip.fluids.reader import HISTORY
from phyip.probing.auditing import FEWEST_TEST
from phyip.probing.batches import Batch

# What `cell_samples` takes of a split.
MOST_RUNS = 16
WINDOWS_A_RUN = 4
PLACES_A_WINDOW = 256


@dataclass(frozen=True, eq=False)
class Labelled:
    """Streamed batches of windows, with every target's total at the next frame and at the last one.

    Of the test split, only the runs with unseen parameters come, if there are any.
    """

    case: Case
    split: str
    channels: list[str]

    @property
    def runs(self) -> int:
        """How many independent trajectories there are."""
        return 1 if self.case.one_trajectory else len(runs_of(self.case, self.split, UNSEEN))

    def __iter__(self) -> Iterator[Batch]:
        totals = true_totals(self.case, self.split)
        totals = totals[totals["run"].isin(runs_of(self.case, self.split, UNSEEN))]
        volumes = self.case.reader(self.split).volumes
        for windows, _ in batches(self.case, self.split, self.channels, UNSEEN):
            rows, totals = totals.iloc[: len(windows)], totals.iloc[len(windows) :]
            target = {name: rows[name].to_numpy() for name in TARGETS}
            previous = {name: rows[f"previous {name}"].to_numpy() for name in TARGETS}
            ids = np.array([f"{self.split} {0 if self.case.one_trajectory else run}" for run in rows["run"]])
            yield Batch(windows, target, ids=ids, previous=previous, volumes=volumes)


@dataclass(frozen=True, eq=False)
class Frame:
    """The last frame of some windows, on a cartesian grid.

    Attributes:
        case: Its flow.
        rho: The density, of shape (windows, cells...).
        P: The pressure.
        v: The velocity, of shape (axes, windows, cells...). Its last component points up.
        parameters: Of the run, where they are known.
        following: The next frame, where it is known.
    """

    case: Case
    rho: Array
    P: Array
    v: Array
    parameters: Mapping[str, float] = field(default_factory=dict)
    following: "Frame | None" = None

    @classmethod
    def of(cls, case: Case, fields: Array, channels: list[str] | None = None) -> "Frame":
        """From an array of shape (windows, channels, cells...), by default with the `input_channels`."""
        named = dict(zip(channels or input_channels(case), np.asarray(fields, float).swapaxes(0, 1), strict=True))
        velocity = [values for name, values in named.items() if name.startswith("velocity_")]
        return cls(case, named["density"], named["pressure"], np.array(velocity))

    def gradient(self, scalar: Array) -> Array:
        """By central differences, which are one-sided at the edges. It is shaped like `v`."""
        centres = self.case.reader("test").centres
        return np.array(np.gradient(scalar, *centres, axis=range(1, scalar.ndim)))

    def divergence(self, vector: Array) -> Array:
        """Of a field shaped like `v`."""
        return np.sum([self.gradient(part)[axis] for axis, part in enumerate(vector)], 0)


LocalLaw = Callable[[Frame], Array]


@dataclass(frozen=True, eq=False)
class _CellSamples:
    """The batches of `cell_samples` for some runs of one split. Every pass gives the same ones."""

    case: Case
    split: str
    runs: list[int]
    channels: list[str]
    grid: tuple[int, ...]
    law: LocalLaw

    def __iter__(self) -> Iterator[Batch]:
        at_once = self.case.batch_size(WINDOWS_A_RUN)
        for run in self.runs:
            rng = np.random.default_rng((self.case.settings.seed, run))
            windows = self.case.reader(self.split).runs[run].frames - HISTORY
            spaced = (np.arange(WINDOWS_A_RUN) + rng.random()) * windows / WINDOWS_A_RUN
            starts = np.unique(spaced.astype(int)).tolist()
            for first in range(0, len(starts), at_once):
                yield self._batch(run, starts[first : first + at_once], rng)

    def _batch(self, run: int, starts: list[int], rng: np.random.Generator) -> Batch:
        reader = self.case.reader(self.split)
        fields = np.stack([reader.piece(run, start, HISTORY + 1).fields for start in starts])
        fields = fields[:, :, reader.require(self.channels)]
        last = Frame.of(self.case, fields[:, -2], self.channels)
        following = Frame.of(self.case, fields[:, -1], self.channels)
        frame = replace(last, parameters=reader.runs[run].parameters, following=following)
        target = coarsen(self.law(frame), reader.volumes, self.grid)
        return Batch(
            torch.from_numpy(fields[:, :-1]).flatten(1, 2),
            target,
            mask=rng.random(target.shape) < PLACES_A_WINDOW / target[0].size,
            weights=1 / np.square(target).reshape(len(target), -1).mean(1),
            ids=np.repeat(f"{self.split} {run}", len(target)),
        )


def _test_runs(case: Case) -> dict[str, list[int]]:
    """The test runs in distribution and out of it, if they are enough for the audit."""
    groups: dict[str, list[int]] = {}
    for index, run in enumerate(case.reader("test").runs):
        groups.setdefault(SEEN if case.group(run) == SEEN else UNSEEN, []).append(index)
    return {name: runs for name, runs in groups.items() if len(runs) >= FEWEST_TEST}


def cell_samples(
    case: Case, channels: list[str], grid: tuple[int, ...], law: LocalLaw
) -> tuple[Iterable[Batch], dict[str, Iterable[Batch]]]:
    """The batches to fit on, and those of each kind of test run, with a law averaged onto `grid` as their target.

    A run gives `WINDOWS_A_RUN` evenly spaced windows, with their frames stacked as channels, and a window at most about
    `PLACES_A_WINDOW` random places. Each window is weighted by one over its target's mean square, so that a faint one
    counts as much as any other.
    """

    def samples(split: str, runs: list[int]) -> Iterable[Batch]:
        streamed = _CellSamples(case, split, runs[:MOST_RUNS], channels, grid, law)
        return streamed if case.path else list(streamed)

    tests = {name: samples("test", runs) for name, runs in _test_runs(case).items()}
    return samples("valid", case.runs("valid")), tests
