"""The orbit experiments on all backbones, gathered from the store and scored."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from phyip.arrays import Array
from phyip.estimate import Estimate
from phyip.orbits.models import backbones
from phyip.orbits.models.transformer import ENCODINGS
from phyip.orbits.system.populations import OOD
from phyip.orbits.task import Data, exponent_samples, rate
from phyip.probing.scores import Scores, average, estimate, over_runs
from phyip.runs.grid.workers import gather
from phyip.runs.settings import Settings

_COLUMNS = {
    f"{encoding.capitalize()}: {short}": (encoding, name)
    for encoding in ENCODINGS
    for short, name in (("ρ", "pearson_within"), ("MAPE", "mape"))
}
FORMATS = {title: ".0f" if name == "mape" else "z.2f" for title, (_, name) in _COLUMNS.items()}


@dataclass(frozen=True)
class Study:
    """One profile and seed. A method that takes `forces` wants one prediction for each backbone."""

    settings: Settings

    @cached_property
    def data(self) -> Data:
        """The orbits that every experiment shares."""
        return Data.draw(self.settings)

    @cached_property
    def seeds(self) -> dict[str, tuple[int, ...]]:
        """The backbones of each encoding."""
        return {encoding: backbones.seeds(self.settings, encoding) for encoding in ENCODINGS}

    def each_backbone(self, experiment: Callable[..., Any]) -> dict[str, list[Any]]:
        """For each encoding, a stored `experiment(settings, encoding, backbone)` on each of its backbones."""
        if self.settings.profile == "paper":  # a GPU has room to pretrain only one at a time
            backbones.pretrain_all(self.settings)
        found = iter(gather(experiment, [(self.settings, e, b) for e in ENCODINGS for b in self.seeds[e]]))
        return {encoding: [next(found) for _ in self.seeds[encoding]] for encoding in ENCODINGS}

    def each_encoding(self, experiment: Callable[..., Any]) -> dict[str, Any]:
        """A stored `experiment(settings, encoding)` for each encoding."""
        return dict(zip(ENCODINGS, gather(experiment, [(self.settings, e) for e in ENCODINGS]), strict=True))

    def scores(self, forces: Sequence[Array], split: str = "ood") -> Scores:
        """The mean over backbones. Intervals cover the choice of orbits and of backbone."""
        return average([rate(force, getattr(self.data, split)) for force in forces])

    def contrast(self, first: Sequence[Array], second: Sequence[Array], name: str, *, ratio: bool = False) -> Estimate:
        """One OOD score of `first` less, or over, that of `second`, paired by backbone and by orbit."""
        a, b = (np.array([rate(force, self.data.ood).samples[name] for force in forces]) for forces in (first, second))
        return estimate(np.exp(over_runs(list(np.log(a / b)))) if ratio else over_runs(list(a - b)))

    def exponents(self, forces: Sequence[Array]) -> tuple[Estimate, Estimate]:
        """The powers of r and M on the OOD sets, as the mean over backbones."""
        of_radius, of_mass = zip(*(exponent_samples(force, self.data.ood) for force in forces), strict=True)
        return estimate(over_runs(of_radius)), estimate(over_runs(of_mass))

    def by_set(self, forces: Sequence[Array]) -> list[Scores]:
        """`scores` on each of the 50 sets."""
        sets = np.split(np.arange(len(self.data.ood)), len(OOD))
        return [average([rate(force[rows], self.data.ood[rows]) for force in forces]) for rows in sets]

    def table(self, cases: dict[str, dict[str, list[Array]]]) -> pd.DataFrame:
        """`score_table` of the OOD predictions in `cases[label][encoding]`."""
        return score_table({label: {e: self.scores(f) for e, f in forces.items()} for label, forces in cases.items()})


def score_table(rows: dict[str, dict[str, Scores]]) -> pd.DataFrame:
    """A row for each label, with ρ and MAPE for each encoding. `FORMATS` suits it."""
    return pd.DataFrame(
        {"Method": label} | {title: scores[encoding][name] for title, (encoding, name) in _COLUMNS.items()}
        for label, scores in rows.items()
    )


def pick(runs: Sequence[Any], *keys: Any) -> list[Any]:
    """`run[key][key]...` of each run."""
    for key in keys:
        runs = [run[key] for run in runs]
    return list(runs)
