"""Every way of reading a total from one flow, and its scores on the test runs."""

from functools import cached_property

import numpy as np
import pandas as pd

from phyip.arrays import Array
from phyip.fluids.activity import activity, flattened
from phyip.fluids.cases import GROUPS, SEEN, Case
from phyip.fluids.labels import labels
from phyip.fluids.subjects import DRAWS, Subject
from phyip.probing.probes.fit import fit_probe
from phyip.probing.probes.readouts import MLP_SCHEDULE, TimeDependent, fit_mlp
from phyip.probing.probes.ridge import Probe
from phyip.probing.scores import Scores, Tally, resampling, score
from phyip.runs.training.loop import Schedule

UNSEEN = "OOD"
RANDOM = tuple(Subject(kind="random", index=draw) for draw in range(DRAWS))


def ridge(features: Array, target: pd.Series, *, standardise: bool = True) -> Probe:
    """A probe whose strength is cross-validated. Rows come run by run, so each fold is a stretch of runs."""
    return fit_probe(features, target.to_numpy(), "auto", standardise=standardise)


def cell_probe(cells: dict[str, Array]) -> Probe:
    """A probe fitted to the energy density of single cells, and not to the total."""
    weights = cells["volume"] / cells["volume"].mean()
    return fit_probe(cells["features"], 1.5 * cells["P"], "auto", weights=weights, standardise=True)


class Results:
    """One flow's labels and readings. A reading is an array with an entry for each row of `test`.

    A subject of None stands for the raw inputs, with the same weights in every cell.

    Attributes:
        fitting: The labels of the probe's runs.
        test: Those of the test runs.
    """

    def __init__(self, case: Case) -> None:
        self.case, self.fitting, self.test = case, labels(case, "valid"), labels(case, "test")
        self._held_out = np.arange(len(self.fitting)) >= 0.8 * len(self.fitting)

    @cached_property
    def volume(self) -> float:
        """Of the whole box."""
        return float(self.case.reader("test").volumes.sum())

    @property
    def groups(self) -> list[str]:
        """Those of `GROUPS` that the test runs have."""
        return [group for group in GROUPS if group in set(self.test["group"])]

    def rows(self, group: str = UNSEEN) -> Array:
        """A mask of one group's windows. `OOD` means all unseen parameters, or every run if none is unseen."""
        if group != UNSEEN:
            return (self.test["group"] == group).to_numpy()
        return (self.test["group"] != SEEN).to_numpy() | (self.groups == [SEEN])

    def scores(self, reading: Array, target: str = "energy", group: str = UNSEEN) -> Scores:
        """The scores of a reading, with intervals over runs."""
        rows, tally = self.rows(group), Tally()
        test = self.test[rows]
        tally.add(reading[rows, None], test[[target]].to_numpy(), test["run"].to_numpy(), np.ones(len(test)))
        return tally.scores(self.case.settings.seed)

    def mean_over_runs(self, values: Array, group: str = UNSEEN) -> Array:
        """The mean of a number for each window, followed by its replicates, which are paired with those of `scores`."""
        by_run = self.test.assign(value=values)[self.rows(group)].groupby("run")["value"].mean().to_numpy()
        return resampling(len(by_run), self.case.settings.seed) @ by_run / len(by_run)

    def error(self, subject: Subject | None, group: str = UNSEEN) -> Array:
        """`mean_over_runs` of a model's VRMSE, or with None of persistence's."""
        errors = activity(self.case, subject)["error"] if subject else self.test["persistence error"].to_numpy()
        return self.mean_over_runs(errors, group)

    def total_probe(self, subject: Subject | None, target: str = "energy") -> Probe:
        """The paper's probe: the same weights in every cell, summed over the volume, and fitted to the total."""
        return ridge(activity(self.case, subject)["valid"], self.fitting[target])

    def probe(self, subject: Subject | None, target: str = "energy") -> Array:
        """The reading of `total_probe`."""
        return self.total_probe(subject, target).predict(activity(self.case, subject)["test"])

    def fitted_to_cells(self, subject: Subject) -> Array:
        """The energy that `cell_probe` reads, summed over the volume."""
        found = activity(self.case, subject)
        return self.volume * cell_probe(found["cells"]).predict(found["test"])

    def local_correlations(self, subject: Subject) -> tuple[float, float]:
        """ρ between the decoded and the true energy of single cells, for `total_probe` and for `cell_probe`."""
        cells = activity(self.case, subject)["cells"]
        to_totals, to_cells = (
            score(probe.predict(cells["features"]), cells["P"])["pearson"].value
            for probe in (self.total_probe(subject), cell_probe(cells))
        )
        return to_totals, to_cells

    def flattened(self) -> Array:
        """The energy by a regression on the last frame, with a weight of its own for every cell and field."""
        found = flattened(self.case)
        return ridge(found["valid"], self.fitting["energy"].iloc[found["rows"]], standardise=False).predict(
            found["test"]
        )

    def by_time(self, subject: Subject | None) -> Array:
        """The energy by a probe for each frame. With None it has no features, and knows only the frame's number."""
        found = activity(self.case, subject or Subject())
        fitting, test = (found[split] * bool(subject) for split in ("valid", "test"))
        readout, ones = TimeDependent(), np.ones(len(fitting))
        readout.add(
            fitting, self.fitting[["energy"]].to_numpy(), ones, self.fitting["frame"].to_numpy(), self._held_out
        )
        readout.solve("auto", standardise=True)
        return readout.predict(test, self.test["frame"].to_numpy())[:, 0]

    def mlp(self, subject: Subject) -> Array:
        """The energy by an MLP on the same features as the probe."""
        found, settings = activity(self.case, subject), self.case.settings
        schedule = settings.pick(smoke=Schedule(20, 3e-3), laptop=MLP_SCHEDULE)
        energy, ones = self.fitting[["energy"]].to_numpy(), np.ones(len(self.fitting))
        readout = fit_mlp(found["valid"], energy, ones, self._held_out, seed=settings.seed, schedule=schedule)
        return readout.predict(found["test"])[:, 0]

    def constant(self, target: str = "energy") -> Array:
        """The mean of the probe's runs."""
        return np.full(len(self.test), self.fitting[target].mean())

    def persistence(self, target: str = "energy") -> Array:
        """The true value one frame earlier."""
        return self.test[f"previous {target}"].to_numpy()
