"""Paper 2's claims, their competence check, our own question, and the comparisons over seeds behind them.

The claims are measured on a table with a row for each seed and model, whose cells hold a score's samples. The seed is
the independent unit, since all of one seed's episodes share one model.
"""

from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from phyip.arrays import Array
from phyip.estimate import Estimate
from phyip.plant.dynamics import velocity
from phyip.plant.protocol import EvaluationSet
from phyip.plant.tasks import Flights, StepFunction
from phyip.probing.scores import resampling
from phyip.runs.claims import Claim, Condition, FirstReading, Gate, Measured
from phyip.runs.results import Results

Measure = Callable[[Results], Estimate]

POST_PRE = ("Post-trained", "Pretrained")
CONTROL_NAMES = {
    "Untrained": "the untrained network",
    "No change": "a forecast of no change",
    "No thrust": "no thrust",
    "Spring and damper": "a spring and a damper",
}


def over_seeds(results: Results) -> Results:
    """The same rows, with the seed as the unit of every interval."""
    return results.over("seed")


def effect(results: Results, score: str, /, **labels: Any) -> tuple[Estimate, float]:
    """The paired difference of a rate or the ratio of an error, and the value that would mean no effect."""
    if results.values(score)[0].dtype == bool:
        return results.difference(score, **labels), 0.0
    return results.ratio(score, **labels), 1.0


def direction(estimate: Estimate, *, null: float = 0.0) -> str:
    """`lower` or `higher` if the whole interval lies on that side of `null`, and otherwise `unclear`."""
    if estimate.high < null:
        return "lower"
    return "higher" if estimate.low > null else "unclear"


def _ratio_of_means(top: Array, bottom: Array, seed: int) -> Estimate:
    """For one model, on samples of shape (groups, steps). Its bootstrap interval resamples the groups."""
    counts = resampling(len(top), seed)
    return Estimate.from_samples(counts @ top.mean(axis=1) / (counts @ bottom.mean(axis=1)))


def competence(
    step: StepFunction, test: EvaluationSet, flights: Mapping[str, Flights], kinds: Sequence[str], seed: int
) -> dict[str, Measured]:
    """For each of these kinds of `test.cases`, one model's row for `PLANT_GATE`."""
    rows: dict[str, Measured] = {}
    cases = test.cases(flights) if kinds else {}
    for kind in kinds:
        states, thrusts = cases[kind]
        change = velocity(test.plant.advance(states, thrusts) - states)
        miss = abs(velocity(step(states, thrusts) - states) - change)
        rows[kind] = {
            "error": _ratio_of_means(100 * miss, abs(change), seed),
            "over_copying": _ratio_of_means(miss[:, 1:], abs(np.diff(change)), seed),
        }
    return rows


def _change(score: str) -> Measure:
    """Measures what post-training adds to a score."""
    return lambda results: results.difference(score, model=POST_PRE)


def _mean(score: str, model: str) -> Measure:
    return lambda results: results.mean(score, model=model)


def _pooled(score: str) -> Measure:
    """Measures a score on the samples of both trained stages together."""

    def measure(results: Results) -> Estimate:
        by_seed = []
        for rows in results.groups("seed").values():
            by_seed.append(np.concatenate([row[score] for row in rows if row["model"] in POST_PRE]))
        return Estimate.across(by_seed)

    return measure


def in_place_of(stage: str, results: Results, controls: Results) -> dict[str, Results]:
    """For each `model` among the controls, the results with it standing for one of the two trained stages.

    A claim about the pretrained model gets the control alone. One about post-training keeps the pretrained model, to
    measure the change from.
    """
    kept = [results.where(model="Pretrained")] if stage == "Post-trained" else []
    groups = controls.groups("model").items()
    return {CONTROL_NAMES[name]: sum(kept, rows.assign(model=stage)) for name, rows in groups}


# A row is one seed's model, on the cases that a claim scores. Its `error` is the mean length of the miss over that of
# the true change, and `over_copying` is over the miss of a copy of the last change.
PLANT_GATE = Gate(
    (
        Condition(
            "error in the predicted change of velocity, %",
            "<",
            25,
            "The forecast's change of velocity is within {:g}% of the true one.",
            itemgetter("error"),
        ),
        Condition(
            "that error, over the error of repeating the last change",
            "<",
            1,
            "The forecast's change of velocity is closer than a copy of the last one.",
            itemgetter("over_copying"),
        ),
    )
)

R1 = Claim(
    "R1",
    "A second stage of training, on task data, lowers the forecast error in position and in velocity",
    "mean squared error from 0.00243 to 0.00163",
    (
        Condition("change in squared position error", "<", 0, "The error in position falls.", _change("position_mse")),
        Condition("change in squared velocity error", "<", 0, "The error in velocity falls.", _change("velocity_mse")),
    ),
    PLANT_GATE,
)
R2 = Claim(
    "R2",
    "The second stage of training lowers the error in the predicted energy",
    "mean absolute error from 0.03212 to 0.02478",
    (Condition("change in energy error", "<", 0, "The error in energy falls.", _change("energy_mae")),),
    PLANT_GATE,
)
# It holds for any finite prediction, whatever was learned, so it has no gate.
R3 = Claim(
    "R3",
    "The model's forecasts never break its built-in law, z · (1/z) = 1",
    "rate 0; gap from 5.33e-17 to 5.79e-17",
    (
        Condition(
            "share of forecasts that break the law",
            "<",
            0.001,
            "Under {:.1%} of the forecasts break the law.",
            _pooled("axiom_violations"),
        ),
        Condition(
            "mean gap from the law", "<", 1e-12, "The mean gap from the law is below {:g}.", _pooled("axiom_gap")
        ),
    ),
)
R4 = Claim(
    "R4",
    "After the second stage of training, the model no longer predicts collisions with the forbidden disk",
    "from 4/40 to 0/40",
    (
        Condition(
            "share of rollouts predicted to collide, change",
            "<",
            0,
            "The model predicts fewer collisions than before.",
            _change("imagined_collisions"),
        ),
        Condition(
            "share of rollouts predicted to collide, after",
            "<",
            0.025,
            "It predicts a collision in under {:.1%} of its rollouts.",
            _mean("imagined_collisions", "Post-trained"),
        ),
    ),
    PLANT_GATE,
    also=lambda results: {
        "share of rollouts that really collide": results.mean("true_collisions", model="Post-trained")
    },
)
R5 = Claim(
    "R5",
    "After the second stage of training, the model steers the mass to more of its targets",
    "from 10/12 to 11/12; closest approach from 0.199 to 0.165. The paper itself calls this descriptive",
    (
        Condition(
            "share of targets reached, change", ">", 0, "More episodes reach their target.", _change("reach_success")
        ),
        Condition(
            "change in closest approach", "<", 0, "The mass comes closer to its target.", _change("best_distance")
        ),
    ),
    PLANT_GATE,
    also=lambda results: {"share of targets reached, before": results.mean("reach_success", model="Pretrained")},
    first=FirstReading(
        "The reach task at the thrust limit that we chose at the start.",
        "Our pretrained model solved reach more often than the paper's, which left less to gain. So we weakened the "
        "thrust until that model alone did about as well as the paper's, and tested post-training on new seeds, "
        "with more episodes.",
    ),
)
R6 = Claim(
    "R6",
    "The first stage of training already solves the three easier tasks, with no collision",
    "8/8 each; overall from 34/36 to 35/36",
    (
        Condition(
            "pretrained near-miss success",
            ">",
            0.9,
            "The pretrained model solves over {:.0%} of the near-miss episodes.",
            _mean("near_miss_success", "Pretrained"),
        ),
        Condition(
            "pretrained home success",
            ">",
            0.9,
            "It solves over {:.0%} of the home episodes.",
            _mean("home_success", "Pretrained"),
        ),
        Condition(
            "pretrained invert-and-home success",
            ">",
            0.9,
            "It solves over {:.0%} of the invert-and-home episodes.",
            _mean("invert_and_home_success", "Pretrained"),
        ),
        Condition(
            "share of episodes with a collision",
            "<",
            0.03,
            "Under {:.0%} of the episodes have a collision.",
            _pooled("cataclysms"),
        ),
    ),
    PLANT_GATE,
)
# Weights and seconds do not depend on what was learned, so it has no gate.
R7 = Claim(
    "R7",
    "The model is tiny and trains in seconds",
    "1,476 parameters; 1.54 s",
    (
        Condition(
            "parameters",
            "<",
            1477,
            "The model has fewer than {:,g} parameters.",
            lambda results: Estimate.exact(max(results.values("parameters", model="Post-trained"))),
        ),
        Condition("training seconds", "<", 5, "It trains in under {:g} seconds.", _mean("seconds", "Post-trained")),
    ),
)


def _ingredients(ablated: Results) -> Measured:
    """Variants of the recipe against the full one: errors as ratios, and rates as differences."""

    def versus(score: str, recipe: str) -> Estimate:
        return effect(ablated, score, recipe=(recipe, "Full"))[0]

    return {
        "forecast error with no law term, times the full model's": versus("mse", "No law term"),
        "forecast error with no law inputs, times the full model's": versus("mse", "No law inputs"),
        "forecast error with no task data, times the full model's": versus("mse", "No task data"),
        "energy error with the error term alone, times the full model's": versus("energy_mae", "Error term alone"),
        "share of rollouts predicted to collide, change with the error term alone": versus(
            "imagined_collisions", "Error term alone"
        ),
        "share of targets reached, change with the error term alone": versus("reach_success", "Error term alone"),
    }


X9 = Claim("X9", "Which ingredients of paper 2's model make it better?", also=_ingredients)
