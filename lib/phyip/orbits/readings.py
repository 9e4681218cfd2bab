"""The ways to read what paper 1 leaves open about its test: the target's scale, the test orbits, and how ρ is pooled.

Verdicts are given on `CLOSEST`, on these grounds.

- The paper replicates Vafa et al., who divide each trajectory's force by its peak. Its App. G has the forces cluster at
  a size of 1, and the first formula for its probe (Table 4) stays near 1 far from the star.
- It moves the star's mass, G and the initial velocity (§2.2), as our 50 sets do, and claims success only where the
  forecast is good (Eq. 4). With the orbits whose force our bins round away, the models fail the gate.
- It gives one ρ for each test (Fig. 3) and for each planet (App. E).

`FIRST` is the reading that the book began with. It was changed after the results of both were known, so `Data` has
since been drawn afresh.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product, starmap

import numpy as np

from phyip.arrays import Array
from phyip.errors import require_choice
from phyip.estimate import Estimate
from phyip.orbits import backbones, task
from phyip.orbits.gates import LEAST_FOOTPRINT, check_gate
from phyip.orbits.readouts import forecast
from phyip.orbits.simulation import OOD, Orbits
from phyip.orbits.transformer import OrbitTransformer
from phyip.runs.settings import Settings

LEAST_VISIBLE = 0.25  # the share of the OOD orbits


def visible(orbits: Orbits, settings: Settings) -> Array:
    """Which orbits have a force that, in the median step, moves the planet by over 3 of the token models' bins."""
    pull = np.median(np.linalg.norm(orbits.acceleration, axis=-1), axis=1)
    width = backbones.architecture(settings, "tokens").bin_width
    return np.asarray(pull * task.time_step(settings) ** 2 / width > LEAST_FOOTPRINT)


def _where_visible(ood: Orbits, settings: Settings) -> Array:
    # Models that can see the force on so few orbits are scored on all of them, where they fail the gate.
    kept = visible(ood, settings)
    return kept if kept.mean() > LEAST_VISIBLE else _every(ood, settings)


def _mass_and_gravity(ood: Orbits, settings: Settings) -> Array:
    moved = [name.split()[0] in ("mass", "G") for name in OOD]
    return np.repeat(moved, len(ood) // len(OOD))


def _every(ood: Orbits, settings: Settings) -> Array:
    return np.ones(len(ood), bool)


TARGETS: dict[str, task.Target] = {"force over its peak": task.force_over_peak, "force": task.force}
TESTS: dict[str, Callable[[Orbits, Settings], Array]] = {
    "visible force": _where_visible,
    "all 50 sets": _every,
    "mass and G sets": _mass_and_gravity,
}
POOLINGS = {"within an orbit": "pearson_within", "pooled": "pearson"}


@dataclass(frozen=True)
class Reading:
    """One way to score a method on the OOD sets.

    Attributes:
        target: One of `TARGETS`. A method is fitted to it, as well as scored on it.
        test: One of `TESTS`, which picks the orbits that count.
        pooling: One of `POOLINGS`.
    """

    target: str
    test: str
    pooling: str

    def __post_init__(self) -> None:
        require_choice("target", self.target, TARGETS)
        require_choice("test", self.test, TESTS)
        require_choice("pooling", self.pooling, POOLINGS)

    def labels(self, orbits: Orbits) -> Array:
        """The target's values. Pass this method wherever a `target` is asked for."""
        return TARGETS[self.target](orbits)

    def counted(self, ood: Orbits, settings: Settings) -> Array:
        """Which of `Data.ood` are scored. No model and no score enters the choice."""
        return TESTS[self.test](ood, settings)

    def gate(self, model: OrbitTransformer, ood: Orbits, settings: Settings) -> dict[str, Estimate]:
        """The quantities of `ORBIT_GATE` for a token model, on those of `Data.ood` that are scored."""
        scored = ood[self.counted(ood, settings)]
        return check_gate(partial(forecast, model), scored, task.time_step(settings), model.architecture.bin_width)

    def score(self, prediction: Array, ood: Orbits, settings: Settings) -> dict[str, Estimate]:
        """The `rho` and `mape` of a prediction of this reading's target on all of `Data.ood`."""
        kept = self.counted(ood, settings)
        scores = task.score(prediction[kept], ood[kept], self.labels)
        return {"rho": scores[POOLINGS[self.pooling]], "mape": scores["mape"]}


READINGS = tuple(starmap(Reading, product(TARGETS, TESTS, POOLINGS)))
FIRST = Reading("force", "all 50 sets", "within an orbit")
CLOSEST = Reading("force over its peak", "visible force", "within an orbit")
