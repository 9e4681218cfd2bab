"""Paper 1's claims on probing and fine-tuning on simulated orbits (chapter 5).

A row of scores has a `method`, a `rho` and a `mape`, and a claim is recorded with the rows of one reading.
"""

from functools import partial
from typing import Literal

import numpy as np

from phyip.estimate import Estimate
from phyip.orbits.claims.parts import Measure, difference, gated, mean
from phyip.runs.claims import Claim, Condition, FirstReading
from phyip.runs.results import Results

# The paper's MAPE and ρ for each method, with its own ±, which it does not define.
TABLE_2 = {
    "probe": ("24.5 ± 4.2", "0.91 ± 0.02"),
    "raw_input": ("65.2 ± 4.5", "0.45 ± 0.03"),
    "time_dependent_probe": ("12.1 ± 1.2", "0.96 ± 0.01"),
    "mlp_probe": ("22.5 ± 3.0", "0.88 ± 0.04"),
    "last_layer": ("45.3 ± 5.1", "0.65 ± 0.06"),
    "full": ("81.5 ± 12.4", "0.05 ± 0.35"),
}

_RESCORED = FirstReading(
    "The target was the force itself, and every orbit of the 50 test sets was scored.",
    "The paper's target is the force over its peak, and on all 50 sets the models fail the competence check.",
)


def _published(method: str) -> str:
    mape, rho = TABLE_2[method]
    return f"ρ {rho}, MAPE {mape}%"


def _lead(method: str, column: str = "rho") -> Measure:
    """A method's score less the probe's."""
    return difference(column, method=(method, "probe"))


_PROBE_RHO = Condition(
    "probe ρ", ">", 0.85, "The probe's correlation with the truth is above {:g}.", mean("rho", method="probe")
)
_TUNED_RHO = Condition(
    "fine-tuned ρ", "<", 0.4, "The fine-tuned model's correlation is below {:g}.", mean("rho", method="full")
)

O1 = gated(
    "O1",
    "A linear probe on the unchanged model reads the force on unfamiliar orbits",
    _published("probe"),
    _PROBE_RHO,
    Condition("probe MAPE", "<", 35, "The probe's mean error is below {:g}%.", mean("mape", method="probe")),
    first=_RESCORED,
)
O2 = Claim(  # no model enters it, so it has no gate
    "O2",
    "A linear probe on the planet's position alone does not read the force",
    _published("raw_input"),
    (
        Condition(
            "raw-input ρ",
            "<",
            0.6,
            "On the raw input, a probe's correlation is below {:g}.",
            mean("rho", method="raw_input"),
        ),
        Condition(
            "raw-input MAPE",
            ">",
            50,
            "On the raw input, a probe's mean error is above {:g}%.",
            mean("mape", method="raw_input"),
        ),
    ),
    first=_RESCORED,
)
O3 = gated(
    "O3",
    "A probe with its own weights at each time step beats a fixed one",
    _published("time_dependent_probe"),
    Condition(
        "time-dependent ρ − probe ρ",
        ">",
        0,
        "The time-dependent probe has a higher correlation than the fixed one.",
        _lead("time_dependent_probe"),
    ),
    Condition(
        "time-dependent MAPE − probe MAPE",
        "<",
        0,
        "The time-dependent probe has a lower error than the fixed one.",
        _lead("time_dependent_probe", "mape"),
    ),
    first=FirstReading(
        f"Each orbit began at a random point. {_RESCORED.what}",
        f"The paper's argument needs the time step to say something of where the planet is. {_RESCORED.why}",
    ),
)
O4 = gated(
    "O4",
    "A small neural network (an MLP) reads the force little better than a linear probe",
    _published("mlp_probe"),
    Condition(
        "MLP ρ − probe ρ",
        "<",
        0.05,
        "The MLP probe's correlation leads the linear probe's by less than {:g}.",
        _lead("mlp_probe"),
    ),
    Condition(
        "MLP MAPE / probe MAPE",
        ">",
        0.8,
        "The MLP probe keeps over {:.0%} of the linear probe's error.",
        lambda results: results.ratio("mape", method=("mlp_probe", "probe")),
    ),
    first=_RESCORED,
)

_BELOW_THE_PROBE = (
    Condition(
        "last-layer ρ − probe ρ",
        "<",
        0,
        "Tuning the last layer gives a lower correlation than the probe does.",
        _lead("last_layer"),
    ),
    Condition(
        "last-layer MAPE − probe MAPE",
        ">",
        0,
        "Tuning the last layer gives a higher error than the probe does.",
        _lead("last_layer", "mape"),
    ),
)
O5 = gated(
    "O5",
    "Fine-tuning the last layer is worse than probing, and better than fine-tuning everything",
    _published("last_layer"),
    *_BELOW_THE_PROBE,
    Condition(
        "last-layer ρ − fine-tuned ρ",
        ">",
        0,
        "It gives a higher correlation than tuning every weight does.",
        difference("rho", method=("last_layer", "full")),
    ),
    first=FirstReading(
        f"The rule compared it with the probe alone. {_RESCORED.what}",
        f"The paper also says that it does less damage than the full fine-tune. {_RESCORED.why}",
        _BELOW_THE_PROBE,
    ),
)
O6 = gated(
    "O6",
    "After fine-tuning every weight, the predicted force is nearly unrelated to the true one",
    _published("full"),
    _TUNED_RHO,
    Condition(
        "fine-tuned ρ − probe ρ", "<", 0, "Fine-tuning gives a lower correlation than the probe does.", _lead("full")
    ),
    first=_RESCORED,
)


def _rise(run: Results, method: str) -> Estimate:
    """A method's ρ at one backbone's late block, less that at its first. The late one is the deep half's best."""
    layers = run.levels("layer")
    late = max(layers[len(layers) // 2 :], key=lambda layer: float(run.one("rho", method="probe", layer=layer)))
    return run.one("rho", method=method, layer=late) - run.one("rho", method=method, layer=layers[0])


O7 = gated(
    "O7",
    "In deep blocks a linear probe reads the force better, and gains on an MLP probe",
    "best at block 9 of 12",
    Condition(
        "best late-block ρ − first-block ρ",
        ">",
        0,
        "The best late block gives a higher correlation than the first block.",
        lambda results: results.each_run(lambda run: _rise(run, "probe")),
    ),
    Condition(
        "MLP's lead, late block − first block",
        "<",
        0,
        "The MLP probe's lead is smaller in that late block than in the first.",
        lambda results: results.each_run(lambda run: _rise(run, "mlp_probe") - _rise(run, "probe")),
    ),
    first=_RESCORED,
)


# A row of O8 to O10 is one `layer`: its `weight_change`, its `cka`, and the change in its ρ with each quantity.


def _halves(run: Results, column: str) -> tuple[float, float]:
    """One backbone's mean over the shallow half of its blocks, and over the deep half."""
    shallow, deep = np.array_split(run.values(column), 2)
    return float(shallow.mean()), float(deep.mean())


def _deep_over_shallow(run: Results) -> float:
    shallow, deep = _halves(run, "weight_change")
    return deep / shallow


def _cka(block: int, results: Results) -> Estimate:
    return results.mean("cka", layer=results.levels("layer")[block])


def _erasure(quantity: str, relation: Literal[">", "<"], says: str) -> Condition:
    def in_deep_half(results: Results) -> Estimate:
        return results.each_run(lambda run: _halves(run, quantity)[1])

    return Condition(f"Δρ {quantity}", relation, -0.05, says, in_deep_half)


O8 = gated(
    "O8",
    "Fine-tuning changes the deep blocks' weights most",
    "below 0.02 in blocks 0-4, above 0.10 in 5-10",
    Condition(
        "weight change, deep half / shallow half",
        ">",
        2,
        "The deep half's weights change over {:g} times as much as the shallow half's.",
        lambda results: results.each_run(_deep_over_shallow),
    ),
    first=_RESCORED,
)
O9 = gated(
    "O9",
    "Fine-tuning changes the activations of deep blocks, and spares those of early ones",
    "CKA near 1 early, below 0.2 deep",
    Condition("last-block CKA", "<", 0.5, "The last block changes, to a CKA below {:g}.", partial(_cka, -1)),
    Condition(
        "first-block CKA", ">", 0.9, "The first block stays like its old self, with a CKA above {:g}.", partial(_cka, 0)
    ),
    first=_RESCORED,
)
O10 = gated(
    "O10",
    "Fine-tuning erases the planet's speed and radius from single neurons, and spares the star's mass",
    "Δρ about −0.15",
    _erasure("speed", "<", "In the deep half, fine-tuning lowers the correlation for speed by more than {size:g}."),
    _erasure("radius", "<", "It lowers the correlation for radius by more than {size:g}."),
    _erasure("mass", ">", "It lowers the correlation for mass by less than {size:g}."),
    first=_RESCORED,
)


def _map_change(results: Results) -> Estimate:
    """A row has the `rho` of a map after so many `steps` of fine-tuning."""
    return results.difference("rho", steps=(max(results.levels("steps")), 0))


O11 = gated(
    "O11",
    "After fine-tuning, a map of the activations no longer sorts them by force",
    "ρ from 0.94 to −0.03",
    Condition(
        "map ρ after − before",
        "<",
        -0.3,
        "Fine-tuning lowers the correlation between place on the map and force by more than {size:g}.",
        _map_change,
    ),
    Condition("map ρ before", ">", 0.7, "Before fine-tuning, that correlation is above {:g}.", mean("rho", steps=0)),
    first=FirstReading(
        "We mapped the probed block, and the fine-tune learned the force itself.",
        "The paper maps the input to block 9 of 12, and its target is the force over its peak.",
    ),
)
