"""The two gates that an orbit model must pass before a verdict rests on it, and their measurement by `phyip.examine`.

Both ask whether a forecast beats an extrapolation, which holds no law. A forecast is any function from positions, of
shape (trajectories, times, 2), to the next position after each.
"""

from collections.abc import Callable
from dataclasses import dataclass
from operator import itemgetter
from typing import Literal

import numpy as np

from phyip.arrays import Array
from phyip.estimate import Estimate
from phyip.examining import Check, Finding, Trial, examine
from phyip.orbits.simulation import WARM_UP, G, Orbits, implied_force
from phyip.probing.scores import resampling, score
from phyip.runs.claims import Condition, Gate, outcome

Forecast = Callable[[Array], Array]

LEAST_FOOTPRINT = 3  # bins


def _condition(quantity: str, relation: Literal[">", "<"], threshold: float, says: str) -> Condition:
    """A condition on a backbone's row, which holds the quantity under its own name."""
    return Condition(quantity, relation, threshold, says, itemgetter(quantity))


# On orbits like those of pretraining. The footprint is how far the force moves a planet in one step.
ORBIT_GATE = Gate(
    (
        _condition(
            "the force's footprint, in bins",
            ">",
            LEAST_FOOTPRINT,
            "In one step, the force moves a planet by over {:g} bins.",
        ),
        _condition(
            "error of the implied force, %",
            "<",
            25,
            "The force that the forecast implies is within {:g}% of the true one.",
        ),
        _condition(
            "error of the implied force / that of the last acceleration",
            "<",
            1,
            "The implied force is closer than a copy of the last acceleration.",
        ),
    )
)

# Noise on the inputs makes the best forecast shrink, so no model that is trained with it could pass the gate above.
FORECAST_GATE = Gate(
    (_condition("forecast error / that of constant velocity", "<", 1, "The forecast beats one of constant velocity."),)
)


def median(values: Array) -> Estimate:
    """The median of values of shape (trajectories, times), with a bootstrap over the trajectories."""
    order = np.argsort(values, axis=None)
    trajectory = order // values[0].size
    # A replicate's median is a weighted one, in which a value counts as often as its trajectory was drawn.
    cumulative = resampling(len(values), 0).astype(np.float32)[:, trajectory].cumsum(1)
    middle = (cumulative < cumulative[:, -1:] / 2).sum(1)
    return Estimate.from_samples(values.ravel()[order][middle])


def median_error(guess: Array, truth: Array) -> Estimate:
    """The median relative error of vectors, in percent. Unlike a mean, a few close passes do not sway it."""
    return median(100 * np.linalg.norm(guess - truth, axis=-1) / np.linalg.norm(truth, axis=-1))


@dataclass
class Beats(Check):
    """The model's error is below a control's, with both pooled over all the states. `constants` has their ratio.

    Attributes:
        error: From a step's output to an error that keeps its bootstrap replicates, so that the ratio is paired.
        control: The name of one of `examine`'s controls.
    """

    error: Callable[[Array], Estimate]
    control: str

    def run(self, trial: Trial) -> Finding:
        own = self.error(trial.model.output)
        lawless = self.error(trial.controls[self.control].output)
        ratio = own / lawless
        answer = {"holds": "yes", "fails": "no", "unclear": "unclear"}[outcome(ratio, "<", 1)]
        reason = f"The error is {ratio:.2f} times that of {self.control}."
        return Finding(answer, reason, own, controls={self.control: lawless}, constants={"ratio": ratio})


def _keep_accelerating(position: Array) -> Array:
    """The forecast that copies the last acceleration. At the first two times it means nothing."""
    return 3 * position - 3 * np.roll(position, 1, axis=1) + np.roll(position, 2, axis=1)


def check_gate(forecast: Forecast, orbits: Orbits, step: float, bin_width: float) -> dict[str, Estimate]:
    """The quantities of `ORBIT_GATE`, from the third position on. The last acceleration comes from exact positions."""
    position = orbits.position[:, :-1]
    truth = orbits.acceleration[:, WARM_UP:-1] / G

    def error(following: Array) -> Estimate:
        return median_error(implied_force(position, following, step)[:, WARM_UP:], truth)

    found = examine(forecast, position, {"force": Beats(error, "the baseline")}, baseline=_keep_accelerating)["force"]
    footprint = median(np.linalg.norm(truth, axis=-1) * G * step**2 / bin_width)
    measured = (footprint, found.value, found.constants["ratio"])
    return {condition.quantity: value for condition, value in zip(ORBIT_GATE.conditions, measured, strict=True)}


def check_forecast(forecast: Forecast, orbits: Orbits, noise: float, seed: int) -> dict[str, Estimate]:
    """The quantity of `FORECAST_GATE`, at the end of the context, on inputs with the noise of training."""
    noisy = orbits.position + noise * np.random.default_rng(seed).normal(size=orbits.position.shape)
    windows = noisy[:, :-1]
    check = Beats(lambda guess: score(guess, orbits.position[:, -1], vector=True)["rmse"], "linear extrapolation")
    found = examine(forecast, windows, {"position": check}, context=windows.shape[1])["position"]
    [condition] = FORECAST_GATE.conditions
    return {condition.quantity: found.constants["ratio"]}
