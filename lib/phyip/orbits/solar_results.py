"""The solar-system predictions of all backbones, scored."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from phyip.estimate import Estimate
from phyip.orbits import solar
from phyip.orbits.results import Study
from phyip.orbits.system.populations import Orbits
from phyip.orbits.task import rate
from phyip.probing.scores import Scores, average, estimate, over_runs
from phyip.runs.settings import Settings


@dataclass(frozen=True, eq=False)
class SolarResults:
    """`runs[encoding]` holds `solar.predictions` for each backbone, and `tests[planet]` the test windows."""

    runs: dict[str, list[dict[str, Any]]]
    tests: dict[str, Orbits]
    seed: int

    @classmethod
    def compute(cls, settings: Settings, planets: list[str]) -> Self:
        """Run the experiment, or fetch it from the store."""
        runs = Study(settings).each_backbone(solar.predictions)
        return cls(runs, {name: solar.split(name, settings.seed)[1] for name in planets}, settings.seed)

    def _each_backbone(self, encoding: str, method: str, planet: str, protocol: str) -> list[Scores]:
        truth = solar.labelled(self.tests[planet], protocol)
        return [rate(run["forces"][protocol][method][planet], truth) for run in self.runs[encoding]]

    def planet(self, encoding: str, method: str, planet: str, protocol: str = "plain") -> Scores:
        """One planet's scores, as the mean over backbones."""
        return average(self._each_backbone(encoding, method, planet, protocol))

    def overall(self, encoding: str, method: str, protocol: str = "plain") -> Scores:
        """The scores of all planets' windows together, as the mean over backbones."""
        truth = solar.labelled(Orbits.join(list(self.tests.values())), protocol)
        forces = [run["forces"][protocol][method] for run in self.runs[encoding]]
        return average([rate(np.concatenate([force[name] for name in self.tests]), truth) for force in forces])

    def at_step(self, encoding: str, planet: str, step: float) -> Scores:
        """The frozen probe's scores on one planet sampled every `step` years."""
        truth = solar.at_step(planet, step, self.seed)
        return average([rate(run["by_step"][planet][step], truth) for run in self.runs[encoding]])

    def beyond_the_rest(self, encoding: str, planet: str, name: str) -> Estimate:
        """The probe's score on `planet` less its worst on any other, for each backbone and then averaged."""
        samples = {p: [s.samples[name] for s in self._each_backbone(encoding, "probe", p, "plain")] for p in self.tests}
        own, worst = np.array(samples.pop(planet)), np.max if name == "mape" else np.min
        return estimate(over_runs(list(own - worst(list(samples.values()), axis=0))))
