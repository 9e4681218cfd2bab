"""Paper 1's claims on the real planets (chapter 2).

A row of scores has a `method`, a `rho`, a `mape` and a `planet`, which is "all" for the planets together.
"""

from functools import partial

import numpy as np

from phyip.estimate import Estimate
from phyip.orbits.claims.parts import difference, gated, mean
from phyip.runs.claims import Claim, Condition, FirstReading
from phyip.runs.results import Results

_TUNING_FAILS = Condition(
    "fine-tuned ρ",
    "<",
    0.4,
    "The fine-tuned model's correlation with the true force is below {:g}.",
    mean("rho", planet="all", method="full"),
)
_PROBE_HOLDS = Condition(
    "probe ρ", ">", 0.85, "The probe's correlation is above {:g}.", mean("rho", planet="all", method="probe")
)

S1 = gated(
    "S1",
    "On the real planets, fine-tuning fails to give the force, while a probe reads it",
    "fine-tuned ρ near 0 on the inner planets and −0.9 on Jupiter, while the probe mostly succeeds",
    _TUNING_FAILS,
    _PROBE_HOLDS,
    Condition(
        "probe ρ − fine-tuned ρ",
        ">",
        0,
        "The probe's correlation is above the fine-tuned model's.",
        difference("rho", planet="all", method=("probe", "full")),
    ),
    also=lambda results: {"probe ρ, untrained model": results.mean("rho", planet="all", method="untrained")},
    first=FirstReading(
        "We asked for the force itself, at time steps like the paper's, and the probe's score was the main condition.",
        "The paper asks for the force as a share of its largest value. At its steps, our models cannot see Mars, "
        "Uranus and Neptune bend. Later we also changed the main condition to the failure of fine-tuning, which is "
        "the effect that the paper claims: a high probe score needs no model on such round orbits.",
        (_PROBE_HOLDS, _TUNING_FAILS),
    ),
)


def _beyond_the_rest(planet: str, column: str, results: Results) -> Estimate:
    """The probe's score on `planet` less its worst on any other, for each backbone and then averaged."""
    worst = np.max if column == "mape" else np.min

    def gap(run: Results) -> Estimate:
        others = [row[column].samples for row in run if row["planet"] not in (planet, "all")]
        return Estimate.from_samples(run.one(column, planet=planet).samples - worst(others, axis=0))

    return results.where(method="probe").each_run(gap)


S2 = Claim(
    "S2",
    "The probe does worst on Venus and Uranus",
    "ρ of 0.4 on Venus, and a mean error of 70% on Uranus",
    (
        Condition(
            "Venus ρ − lowest other ρ",
            "<",
            0,
            "Venus has the lowest correlation of all the planets.",
            partial(_beyond_the_rest, "Venus", "rho"),
        ),
        Condition(
            "Uranus MAPE − highest other MAPE",
            ">",
            0,
            "Uranus has the highest mean error (MAPE, in percent) of all the planets.",
            partial(_beyond_the_rest, "Uranus", "mape"),
        ),
    ),
)
