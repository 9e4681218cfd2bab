"""A flow's windows as the audit takes them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from phyip.fluids.experiments.activations import batches
from phyip.fluids.experiments.scores import UNSEEN, windows_of
from phyip.fluids.system.cases import Case
from phyip.fluids.system.labels import true_totals
from phyip.fluids.system.quantities import TARGETS
from phyip.probing import Batch


@dataclass(frozen=True, eq=False)
class Labelled:
    """Streamed batches of windows, with every target's total at the next frame and at the last one.

    Of the test split, only the runs with unseen parameters come, if there are any.
    """

    case: Case
    split: str
    channels: list[str]

    def _wanted(self) -> np.ndarray:
        return (
            windows_of(self.case, UNSEEN)
            if self.split == "test"
            else np.ones(len(true_totals(self.case, "valid")), bool)
        )

    @property
    def runs(self) -> int:
        """How many independent trajectories there are."""
        if self.case.one_trajectory:
            return 1
        return int(true_totals(self.case, self.split)["run"][self._wanted()].nunique())

    def __iter__(self) -> Iterator[Batch]:
        totals, wanted, first = true_totals(self.case, self.split), self._wanted(), 0
        volumes = self.case.reader(self.split).volumes
        for windows, _ in batches(self.case, self.split, self.channels):
            rows, first = totals.iloc[first : first + len(windows)], first + len(windows)
            if wanted[first - 1]:
                target, previous = (
                    {name: rows[f"{when}{name}"].to_numpy() for name in TARGETS} for when in ("", "previous ")
                )
                ids = np.array([f"{self.split} {0 if self.case.one_trajectory else run}" for run in rows["run"]])
                yield Batch(windows, target, ids=ids, previous=previous, volumes=volumes)
