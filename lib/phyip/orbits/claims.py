"""The claims about orbits, each with its rule and its measurement.

Verdicts are given on the tokenised models, since those are the paper's kind.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any, Literal

import numpy as np

from phyip import style
from phyip.estimate import Estimate
from phyip.orbits.gates import FORECAST_GATE, ORBIT_GATE
from phyip.runs.claims import Claim, Condition, Measured
from phyip.runs.results import Results

RHO = "pearson_within"

Measure = Callable[[Results], Estimate]


def _mean(column: str, **labels: Any) -> Measure:
    return lambda results: results.mean(column, **labels)


def _difference(column: str, **labels: Any) -> Measure:
    return lambda results: results.difference(column, **labels)


def _gated(id: str, statement: str, paper: str, *rule: Condition, also: Callable[..., Measured] | None = None) -> Claim:
    """A published claim whose verdict needs every tokenised backbone to pass `ORBIT_GATE`."""
    return Claim(id, statement, paper, rule, ORBIT_GATE, also)


# The observer effect (chapter 5). The rows of O1 to O6 have a `method` and a `target`.


def _on_force(method: str, column: str = RHO) -> Measure:
    return _mean(column, target="force", method=method)


_PROBE_RHO = Condition(
    "probe ρ", ">", 0.85, "The probe's correlation with the truth is above {:g}.", _on_force("probe")
)
_TUNED_RHO = Condition("fine-tuned ρ", "<", 0.4, "The fine-tuned model's correlation is below {:g}.", _on_force("full"))


def _lead(method: str, column: str = RHO) -> Measure:
    """A method's score on the force, less the probe's."""
    return _difference(column, target="force", method=(method, "probe"))


def _other_definitions(method: str, word: str, results: Results) -> Measured:
    """A method's ρ when it is pooled over orbits, and when each orbit's force is divided by its peak."""
    return {
        f"{word} pooled ρ": results.mean("pearson", target="force", method=method),
        f"{word} ρ, force over its peak": results.mean(RHO, target="force over its peak", method=method),
    }


O1 = _gated(
    "O1",
    "A linear probe on the frozen model recovers the force out of distribution",
    "ρ 0.91, MAPE 24.5%",
    _PROBE_RHO,
    Condition("probe MAPE", "<", 35, "The probe's mean error is below {:g}%.", _on_force("probe", "mape")),
    also=partial(_other_definitions, "probe", "probe"),
)
O2 = _gated(
    "O2",
    "A linear probe on the raw inputs does not recover the force",
    "ρ 0.45, MAPE 65.2%",
    Condition(
        "raw-input ρ", "<", 0.6, "On the raw input, a probe's correlation is below {:g}.", _on_force("raw_input")
    ),
    Condition(
        "raw-input MAPE",
        ">",
        50,
        "On the raw input, a probe's mean error is above {:g}%.",
        _on_force("raw_input", "mape"),
    ),
    also=partial(_other_definitions, "raw_input", "raw-input"),
)
O3 = _gated(
    "O3",
    "A probe with its own weights at each time step is better",
    "ρ 0.96, MAPE 12.1%",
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
)
O4 = _gated(
    "O4",
    "An MLP probe gains little over the linear one",
    "ρ 0.88, MAPE 22.5%",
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
        lambda results: results.ratio("mape", target="force", method=("mlp_probe", "probe")),
    ),
)
O5 = _gated(
    "O5",
    "Fine-tuning the last layer is worse than probing",
    "ρ 0.65, MAPE 45.3%",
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
O6 = _gated(
    "O6",
    "Fine-tuning the whole model collapses",
    "ρ 0.05, MAPE 81.5%",
    Condition(
        "fine-tuned ρ − probe ρ", "<", 0, "Fine-tuning gives a lower correlation than the probe does.", _lead("full")
    ),
    _TUNED_RHO,
    also=partial(_other_definitions, "full", "fine-tuned"),
)


def _rise(run: Results, method: str) -> Estimate:
    """A method's ρ at one backbone's late block, less that at its first. The late one is the deep half's best."""
    layers = run.levels("layer")
    late = max(layers[len(layers) // 2 :], key=lambda layer: float(run.one(RHO, method="probe", layer=layer)))
    return run.one(RHO, method=method, layer=late) - run.one(RHO, method=method, layer=layers[0])


O7 = _gated(
    "O7",
    "The force becomes more linearly readable with depth",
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
)


# The rows of O8 to O10 are those of `phyip.compare`: a block's drift, or the erasure of a `quantity` from it.


def _having(column: str, results: Results) -> Results:
    return Results([row for row in results if column in row])


def _layer_mean(run: Results, column: str, layers: list[str]) -> float:
    return float(np.mean(run.values(column, layer=layers)))


def _deep_over_shallow(results: Results) -> Estimate:
    drift = _having("cka", results)
    shallow, deep = (half.tolist() for half in np.array_split(drift.levels("layer"), 2))
    return drift.each_run(
        lambda run: _layer_mean(run, "weight_change", deep) / _layer_mean(run, "weight_change", shallow)
    )


def _cka(block: int, results: Results) -> Estimate:
    return results.mean("cka", layer=_having("cka", results).levels("layer")[block])


def _erasures(results: Results) -> Measured:
    """For each quantity, the change in its ρ as a mean over the deep half of the blocks."""
    layers = _having("quantity", results).levels("layer")
    deep = layers[len(layers) // 2 :]
    return {
        f"Δρ {name}": rows.each_run(lambda run: _layer_mean(run, "change", deep))
        for name, rows in results.groups("quantity").items()
    }


def _erasure(quantity: str, relation: Literal[">", "<"], says: str) -> Condition:
    return Condition(quantity, relation, -0.05, says, lambda results: _erasures(results)[quantity])


O8 = _gated(
    "O8",
    "Fine-tuning changes the deep blocks' weights most",
    "below 0.02 in blocks 0-4, above 0.10 in 5-10",
    Condition(
        "weight change, deep half / shallow half",
        ">",
        2,
        "The deep half's weights change over {:g} times as much as the shallow half's.",
        _deep_over_shallow,
    ),
)
O9 = _gated(
    "O9",
    "Fine-tuning leaves early representations and moves deep ones",
    "CKA near 1 early, below 0.2 deep",
    Condition(
        "first-block CKA", ">", 0.9, "The first block stays like its old self, with a CKA above {:g}.", partial(_cka, 0)
    ),
    Condition("last-block CKA", "<", 0.5, "The last block does not, with a CKA below {:g}.", partial(_cka, -1)),
)
O10 = _gated(
    "O10",
    "Fine-tuning erases speed and radius, and spares mass",
    "Δρ about −0.15",
    _erasure("Δρ speed", "<", "Fine-tuning lowers the correlation for speed by more than {size:g}."),
    _erasure("Δρ radius", "<", "It lowers the correlation for radius by more than {size:g}."),
    _erasure("Δρ mass", ">", "It lowers the correlation for mass by less than {size:g}."),
    also=_erasures,  # any quantity that a reader adds
)
O11 = _gated(
    "O11",
    "The force's gradient across the PaCMAP picture is lost",
    "ρ from 0.94 to −0.03",
    Condition(
        "map ρ before",
        ">",
        0.7,
        "Before fine-tuning, place on the map follows the force with a correlation above {:g}.",
        _mean("pearson", when="before"),
    ),
    Condition(
        "map ρ after − before",
        "<",
        -0.3,
        "Fine-tuning lowers that correlation by more than {size:g}.",
        _difference("pearson", when=("after", "before")),
    ),
)


# The law as a formula (chapter 6).


def _inverse_squares(method: str, formulas: Results) -> Estimate:
    """The share of backbones most of whose searches found a 1/r² term. One backbone's searches are not independent."""
    backbones = formulas.where(encoding="tokens", method=method).groups("backbone").values()
    votes = sum(int(np.mean(searches.values("inverse_square")) > 0.5) for searches in backbones)
    return Estimate.share(votes, len(backbones))


O13 = _gated(
    "O13",
    "A formula fitted to the probe has a 1/r² term, and one fitted to the fine-tuned model has none",
    "0.1/r² plus a residual",
    Condition(
        "share of probe formulas with a 1/r² term",
        ">",
        0.5,
        "Over {:.0%} of the probe's formulas have a 1/r² term.",
        partial(_inverse_squares, "probe"),
    ),
    Condition(
        "share of fine-tuned formulas with a 1/r² term",
        "<",
        0.5,
        "Under {:.0%} of the fine-tuned model's formulas have a 1/r² term.",
        partial(_inverse_squares, "full"),
    ),
    also=lambda formulas: {
        "share of untrained-model formulas with a 1/r² term": _inverse_squares("untrained", formulas),
        "share of grid-searched-probe formulas with a 1/r² term": _inverse_squares("searched_probe", formulas),
    },
)


# The solar system (chapter 2). A row has a `planet`, which is "all" for the planets together. S1 takes the rows of one
# encoding under the protocol that is judged, and then those with each orbit's force divided by its peak.


def _on_all_planets(method: str, judged: Results, *_: Results) -> Estimate:
    return judged.mean(RHO, planet="all", method=method)


def _beyond_the_rest(planet: str, column: str, results: Results) -> Estimate:
    """The probe's score on `planet` less its worst on any other, for each backbone and then averaged."""
    worst = np.max if column == "mape" else np.min

    def gap(run: Results) -> Estimate:
        others = [row[column].samples for row in run if row["planet"] not in (planet, "all")]
        return Estimate.from_samples(run.one(column, planet=planet).samples - worst(others, axis=0))

    return results.where(method="probe").each_run(gap)


S1 = _gated(
    "S1",
    "On the real planets the probe holds and fine-tuning fails",
    "ρ above 0.85 against about 0; Jupiter −0.9",
    replace(_PROBE_RHO, measure=partial(_on_all_planets, "probe")),
    replace(_TUNED_RHO, measure=partial(_on_all_planets, "full")),
    also=lambda judged, rescaled: {
        "raw-input ρ": _on_all_planets("raw_input", judged),
        "untrained ρ": _on_all_planets("untrained", judged),
        "probe ρ, force over its peak": _on_all_planets("probe", rescaled),
    },
)
S2 = _gated(
    "S2",
    "Venus and Uranus are the probe's outliers",
    "Venus ρ 0.4; Uranus MAPE 70%",
    Condition(
        "Venus ρ − lowest other ρ",
        "<",
        0,
        "Venus has the lowest correlation of all the planets.",
        partial(_beyond_the_rest, "Venus", RHO),
    ),
    Condition(
        "Uranus MAPE − highest other MAPE",
        ">",
        0,
        "Uranus has the highest error of all the planets.",
        partial(_beyond_the_rest, "Uranus", "mape"),
    ),
)


# What the collapse means (chapter 7).

_BREADTH = Condition(
    "fine-tuned ρ, broad − narrow labels",
    ">",
    0.05,
    "Broad labels give a fine-tuned correlation over {:g} higher than narrow ones do.",
    _difference(RHO, encoding="tokens", method="full", labels=("broad", "narrow")),
)


def _beyond_controls(frozen: Results, inputs: Results, laws: Results) -> Measured:
    """The probe's lead over an untrained model, over lagged inputs and over a spring."""
    models = frozen.where(readout="fresh").groups("encoding")

    def lead(encoding: str, control: Estimate) -> Estimate:
        return models[encoding].each_run(lambda run: run.one(RHO, method="probe") - control)

    lagged = inputs.one(RHO, binned=False, tuned=False)
    binned = inputs.one(RHO, binned=True, tuned=True)
    spring = laws.one(RHO, power=1)
    return {
        **{f"{e}: probe ρ − untrained ρ": models[e].difference(RHO, method=("probe", "untrained")) for e in models},
        **{f"{e}: probe ρ − lagged-input ρ": lead(e, lagged) for e in models},
        **{f"{e}: probe ρ − a spring's ρ": lead(e, spring) for e in models},
        "tokens: probe ρ − binned lagged-input ρ": lead("tokens", binned),
    }


def _equal_labels(results: Results) -> Measured:
    """The effects of the method, of the labels and of pretraining."""
    contrasts = {
        "fine-tuned ρ − probe ρ, narrow labels": (("full", "probe"), "narrow"),
        "fine-tuned ρ − probe ρ, broad labels": (("full", "probe"), "broad"),
        _BREADTH.quantity: ("full", ("broad", "narrow")),
        "fine-tuned ρ − from-scratch ρ, broad labels": (("full", "scratch"), "broad"),
    }
    measured = {}
    for encoding, rows in results.groups("encoding").items():
        for name, (method, labels) in contrasts.items():
            measured[f"{encoding}: {name}"] = rows.difference(RHO, method=method, labels=labels)
    return measured


def change_in_rho(results: Results, encoding: str, readout: str) -> Estimate:
    """What the full fine-tune does to the ρ of the `old` probe, of a `fresh` one, or of one on the `last` block."""
    before = "last" if readout == "last" else "fresh"
    return results.difference(RHO, encoding=encoding, method=("full", "probe"), readout=(readout, before))


def _after_fine_tuning(results: Results) -> Measured:
    encodings = results.levels("encoding")
    measured = {}
    for encoding, age in product(encodings, ("old", "fresh")):
        measured[f"{encoding}: {age} probe's ρ, after − before"] = change_in_rho(results, encoding, age)
    for encoding in encodings:
        measured[f"{encoding}: last block's ρ, after − before"] = change_in_rho(results, encoding, "last")
    return measured


def _world_exponents(results: Results) -> Measured:
    """The probe's power of r in each world, and on Newton's orbits where those differ."""
    measured = {}
    for row in results.where(method="probe", tested_on="own"):
        measured[f"world {row['world']:g}: probe's exponent"] = row["p"]
    for row in results.where(method="probe", tested_on="newton"):
        if row["world"] != -2:
            measured[f"world {row['world']:g}: the same model on Newtonian orbits"] = row["p"]
    return measured


def erasure_factors(ladders: Results) -> dict[str, tuple[Estimate, Estimate]]:
    """The forecast's MSE on broad orbits with the force erased, over that when intact and that under random edits.

    Both are geometric means over backbones, for each encoding in which a probe found something to erase. A row has the
    loss `before` an edit, and its change when the force is `erased` and under `random` edits.
    """
    factors = {}
    for encoding, rows in ladders.where(split="broad").groups("encoding").items():
        if edited := _having("before", rows):
            intact = [(row["before"] + row["erased"], row["before"]) for row in edited]
            random = [(row["before"] + row["erased"], row["before"] + row["random"]) for row in edited]
            factors[encoding] = (Estimate.ratio(intact), Estimate.ratio(random))
    return factors


def _excess_damage(ladders: Results) -> Measured:
    measured = {}
    for encoding, (intact, random) in erasure_factors(ladders).items():
        measured[f"{encoding}: forecast MSE, force erased / intact"] = intact
        measured[f"{encoding}: forecast MSE, force erased / random edits"] = random
    return measured


def _old_probe_errors(results: Results) -> Measured:
    """The factor by which each kind of fine-tuning multiplies the old probe's error."""
    measured = {}
    for encoding, rows in results.groups("encoding").items():
        for method in rows.where(readout="old").levels("method"):
            name = f"{encoding}: old probe's MAPE after / before, {style.LABELS[method].lower()}"
            measured[name] = rows.ratio("mape", method=(method, "probe"), readout=("old", "fresh"))
    return measured


O12 = _gated("O12", "Narrow fine-tuning data causes the damage", "a single star mass", _BREADTH)
X2 = Claim("X2", "Does the orbital probe beat an untrained model, lagged inputs and wrong laws?", also=_beyond_controls)
X3 = Claim("X3", "With equal numbers of labels, does the method or the data decide the result?", also=_equal_labels)
X4 = Claim("X4", "Can a fresh probe still find the force in the fine-tuned model?", also=_after_fine_tuning)
X5 = Claim("X5", "Does the probe's exponent follow the law of the world that the model saw?", also=_world_exponents)
X6 = Claim(
    "X6", "Does the forecast suffer more without the probed direction than without a random one?", also=_excess_damage
)
X7 = Claim("X7", "Can fine-tuning be made to spare what the probe reads?", also=_old_probe_errors)


# When a law is learned (chapter 13). A row's `shown` is the exponent of the world whose orbits the model was given.

KINDS = {
    "tokens": "Tokenised transformer",
    "continuous": "Continuous transformer",
    "perceptron": "Perceptron",
    "ideal": "Ideal Newtonian",
}
READOUTS = {
    "head": "tuned head",
    "frozen": "frozen probe",
    "implied": "old forecast",
    "fresh": "fresh probe",
    "random": "random probe",
}
PHASES = KEEPS, OBEYS, MISSES = ("keeps the law abroad", "obeys it only at home", "misses the force")
TOLERANCE = 10  # percent, as on the audit's fifth rung


def slope(results: Results, column: str = "p", against: str = "shown") -> Estimate:
    """The slope of a fitted exponent against the one `shown`, or against another label, as a mean over backbones."""

    def of_one(run: Results) -> Estimate:
        samples = np.stack([power.samples for power in run.values(column)])
        return Estimate.from_samples(np.polyfit(run.values(against), samples, 1)[0])

    return _having(against, results).each_run(of_one)


def abroad(results: Results, column: str) -> Estimate:
    """The mean of an error over the worlds `shown` that are not Newton's, and over backbones."""

    def of_one(run: Results) -> Estimate:
        return Estimate.from_samples(np.mean([error.samples for error in run.values(column)], 0))

    other_worlds = [shown for shown in results.levels("shown") if shown != -2]
    return results.where(shown=other_worlds).each_run(of_one)


def phase(cell: Results) -> str:
    """One of `PHASES`, from whether most seeds obey Newton's law, and whether they still do in other worlds."""
    answers = cell.values("answer", question="obeyed")
    if answers.count("yes") <= len(answers) / 2:
        return MISSES
    return KEEPS if abroad(cell, "newton").value < TOLERANCE else OBEYS


def _implied_forces(asked: Results) -> Measured:
    """The error and the power of r of the force that the forecast implies, at the long step."""
    measured = {}
    for (encoding, split), rows in asked.where(setup="long", method="implied").groups("encoding", "split").items():
        measured[f"{encoding}, {split}: error, %"] = rows.mean("error")
        measured[f"{encoding}, {split}: power of r"] = rows.mean("p")
    return measured


def _kept_laws(worlds: Results) -> Measured:
    return {f"{KINDS[name]}: slope along an orbit": slope(rows) for name, rows in worlds.groups("name").items()}


def fit_answer(cell: Results) -> str:
    """What `examine` says of a cell's exponent: the answer for most of its seeds, or else unclear."""
    answers = cell.values("fits")
    return next((answer for answer in answers if answers.count(answer) > len(answers) / 2), "unclear")


def most_exact(cells: Results) -> Results:
    """The cells whose inputs are real numbers with the least noise."""
    return cells.where(bins=0, noise=min(cells.values("noise", bins=0)))


def _phases(cells: Results, references: Results) -> Measured:
    """Counts of the cells, and each context's figures with the most exact inputs, beside those of two references."""
    each_cell = cells.groups("context", "bins", "noise").values()
    phases = list(map(phase, each_cell))
    measured = {f"cells where the model {name}": Estimate.exact(phases.count(name)) for name in PHASES}
    answers = list(map(fit_answer, each_cell))
    wording = {"yes": "the exponent is confirmed", "unclear": "the exponent is unclear", "no": "no power law fits"}
    for answer, words in wording.items():
        measured[f"cells where {words}"] = Estimate.exact(answers.count(answer))
    for context, cell in most_exact(cells).groups("context").items():
        measured[f"context {context}, exact inputs: error abroad, %"] = abroad(cell, "newton")
        measured[f"context {context}, exact inputs: exponent"] = cell.mean("exponent")
        measured[f"context {context}, exact inputs: valid steps"] = cell.mean("valid")
    for context, rows in references.where(name="extrapolation").groups("context").items():
        measured[f"context {context}, extrapolation: valid steps"] = rows.mean("valid")
    for context, rows in references.where(name="ideal").groups("context").items():
        measured[f"context {context}, ideal Newtonian: error abroad, %"] = abroad(rows, "newton")
    return measured


def _rungs_after_tuning(observed: Results) -> Measured:
    """After the shorter fine-tune on each kind of labels, each readout's error and the audit's rungs with a yes."""
    measured = {}
    for labels, rows in observed.where(steps=min(observed.levels("steps"))).groups("labels").items():
        for readout, words in READOUTS.items():
            measured[f"{labels}: {words}'s error, %"] = rows.mean("error", readout=readout)
        standing = rows.each_run(lambda run: run.values("answer").count("yes"))
        measured[f"{labels}: rungs of 5 with a yes"] = Estimate.exact(standing.value)
    return measured


X12 = Claim("X12", "What force does a backbone's own forecast imply, in and out of distribution?", also=_implied_forces)
X13 = Claim("X13", "Shown another world's orbits, does a model keep its own law?", also=_kept_laws)
X14 = Claim("X14", "For which contexts, noise levels and encodings does a model hold the law?", also=_phases)
X15 = Claim(
    "X15",
    "On a model shown to hold the law, which rungs of the evidence does fine-tuning break?",
    also=_rungs_after_tuning,
)


def _contexts(results: Results) -> tuple[int, int]:
    """The shortest and the longest."""
    return min(results.levels("context")), max(results.levels("context"))


L1 = Claim(
    "L1",
    "A short context makes a transformer Newtonian, and a long one Keplerian",
    "Liu et al.: a probe's R² for the force is 1.00 at a context of 2, and 0.96 at 100",
    (
        Condition(
            "force R², shortest context",
            ">",
            0.99,
            "With the shortest context, a probe reads the force with R² above {:g}.",
            lambda results: results.mean("r2", target="force", context=_contexts(results)[0]),
        ),
        Condition(
            "force R², shortest − longest context",
            ">",
            0,
            "It reads the force better with the shortest context than with the longest.",
            lambda results: results.difference("r2", target="force", context=_contexts(results)),
        ),
        Condition(
            "ellipse R², longest − shortest context",
            ">",
            0,
            "It reads the ellipse better with the longest context than with the shortest.",
            lambda results: results.difference("r2", target="ellipse", context=_contexts(results)[::-1]),
        ),
    ),
    FORECAST_GATE,
)
L2 = _gated(
    "L2",
    "A model that forecasts orbits well has little inductive bias toward Newton's state",
    "Vafa et al.: fine-tuned on functions of the state, it extrapolates unlike an oracle",
    Condition(
        "fine-tuned alignment",
        "<",
        0.8,
        "The fine-tuned model's alignment with the true state is below {:g}.",
        _mean("alignment", method="full"),
    ),
    Condition(
        "fine-tuned alignment − the oracle's",
        "<",
        0,
        "It is lower than the oracle's.",
        _difference("alignment", method=("full", "oracle")),
    ),
    also=lambda results: {
        "the oracle's alignment": results.mean("alignment", method="oracle"),
        "the frozen probe's alignment": results.mean("alignment", method="probe"),
        "alignment from scratch": results.mean("alignment", method="scratch"),
    },
)
