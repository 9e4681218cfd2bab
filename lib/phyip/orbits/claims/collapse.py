"""What the collapse means (chapter 7): the claim about narrow labels, and our own questions."""

from itertools import product

from phyip import style
from phyip.estimate import Estimate
from phyip.orbits.claims.parts import difference, gated, having
from phyip.runs.claims import Claim, Condition, FirstReading, Measured
from phyip.runs.results import Results

_BREADTH = Condition(
    "fine-tuned ρ, broad − narrow labels",
    ">",
    0.05,
    "Broad labels give a fine-tuned correlation over {:g} higher than narrow ones do.",
    difference("rho", method="full", labels=("broad", "narrow")),
)


def _beyond_controls(frozen: Results, inputs: Results, laws: Results) -> Measured:
    """The probe's lead over an untrained model, over lagged inputs and over a spring."""
    models = frozen.where(readout="fresh").groups("encoding")

    def lead(encoding: str, control: Estimate) -> Estimate:
        return models[encoding].each_run(lambda run: run.one("rho", method="probe") - control)

    lagged = inputs.one("rho", binned=False)
    binned = inputs.one("rho", binned=True)
    spring = laws.one("rho", power=1)
    return {
        **{f"{e}: probe ρ − untrained ρ": models[e].difference("rho", method=("probe", "untrained")) for e in models},
        **{f"{e}: probe ρ − lagged-input ρ": lead(e, lagged) for e in models},
        **{f"{e}: probe ρ − a spring's ρ": lead(e, spring) for e in models},
        "tokens: probe ρ − binned lagged-input ρ": lead("tokens", binned),
    }


def _equal_labels(few: Results, many: Results) -> Measured:
    """The fine-tune's lead over the probe on each kind of labels: by the paper's recipe, and with each at its best."""
    measured = {}
    for recipe, results in {"80 labels": few, "704 labels, tuned": many}.items():
        for labels, rows in results.groups("labels").items():
            measured[f"{recipe}, {labels}: fine-tuned ρ − probe ρ"] = rows.difference("rho", method=("full", "probe"))
    return measured


def change_in_rho(results: Results, encoding: str, readout: str) -> Estimate:
    """What the full fine-tune does to the ρ of the `old` probe, of a `fresh` one, or of one on the `last` block."""
    before = "last" if readout == "last" else "fresh"
    return results.difference("rho", encoding=encoding, method=("full", "probe"), readout=(readout, before))


def _after_fine_tuning(results: Results) -> Measured:
    encodings = results.levels("encoding")
    measured = {}
    for encoding, age in product(encodings, ("old", "fresh")):
        measured[f"{encoding}: {age} probe's ρ, after − before"] = change_in_rho(results, encoding, age)
    for encoding in encodings:
        measured[f"{encoding}: last block's ρ, after − before"] = change_in_rho(results, encoding, "last")
    return measured


def erasure_factors(ladders: Results) -> dict[str, tuple[Estimate, Estimate]]:
    """The forecast's MSE on broad orbits with the force erased, over that when intact and that under random edits.

    Both are geometric means over backbones, for each encoding in which a probe found something to erase. A row has the
    loss `before` an edit, and its change when the force is `erased` and under `random` edits.
    """
    factors = {}
    for encoding, rows in ladders.where(split="broad").groups("encoding").items():
        if edited := having("before", rows):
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


O12 = gated(
    "O12",
    "Narrow fine-tuning data causes the damage",
    "a single star mass",
    _BREADTH,
    first=FirstReading(
        "Each fine-tune had 704 labels, a relative loss and a tuned learning rate. The target was the force itself, on "
        "every orbit of the 50 OOD sets.",
        "The paper's fine-tune has 80 labels of the force over its peak, and a fixed rate.",
    ),
)
X2 = Claim("X2", "Does the orbital probe beat an untrained model, lagged inputs and wrong laws?", also=_beyond_controls)
X3 = Claim("X3", "With equal numbers of labels, does the method or the data decide the result?", also=_equal_labels)
X4 = Claim("X4", "Can a fresh probe still find the force in the fine-tuned model?", also=_after_fine_tuning)
X6 = Claim(
    "X6", "Does the forecast suffer more without the probed direction than without a random one?", also=_excess_damage
)
X7 = Claim("X7", "Can fine-tuning be made to spare what the probe reads?", also=_old_probe_errors)
