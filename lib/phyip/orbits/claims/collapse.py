"""The claims about what the collapse means."""

import numpy as np

from phyip import style
from phyip.estimate import Estimate
from phyip.runs.results import Results

RHO = "pearson_within"
_BREADTH = "fine-tuned ρ, broad − narrow labels"


def broad_labels(results: Results, encoding: str = "tokens") -> dict[str, Estimate]:
    """O12: what broad labels add to the full fine-tune."""
    return {_BREADTH: results.difference(RHO, encoding=encoding, method="full", labels=("broad", "narrow"))}


def equal_labels(results: Results) -> dict[str, Estimate]:
    """X3: the effects of the method, of the labels and of pretraining."""
    contrasts = {
        "fine-tuned ρ − probe ρ, narrow labels": (("full", "probe"), "narrow"),
        "fine-tuned ρ − probe ρ, broad labels": (("full", "probe"), "broad"),
        _BREADTH: ("full", ("broad", "narrow")),
        "fine-tuned ρ − from-scratch ρ, broad labels": (("full", "scratch"), "broad"),
    }
    return {
        f"{encoding}: {name}": found.difference(RHO, method=method, labels=labels)
        for encoding, found in results.groups("encoding").items()
        for name, (method, labels) in contrasts.items()
    }


def beyond_controls(frozen: Results, inputs: Results, laws: Results) -> dict[str, Estimate]:
    """X2: the probe's lead over an untrained model, over lagged inputs and over a spring."""
    models = frozen.where(readout="fresh").groups("encoding")

    def lead(encoding: str, control: Estimate) -> Estimate:
        return models[encoding].each_run(lambda run: run.one(RHO, method="probe") - control)

    lagged, binned = inputs.one(RHO, binned=False, tuned=False), inputs.one(RHO, binned=True, tuned=True)
    return {
        **{f"{e}: probe ρ − untrained ρ": models[e].difference(RHO, method=("probe", "untrained")) for e in models},
        **{f"{e}: probe ρ − lagged-input ρ": lead(e, lagged) for e in models},
        **{f"{e}: probe ρ − a spring's ρ": lead(e, laws.one(RHO, power=1)) for e in models},
        "tokens: probe ρ − binned lagged-input ρ": lead("tokens", binned),
    }


def after_fine_tuning(results: Results) -> dict[str, Estimate]:
    """X4: how the full fine-tune changes the old probe, a fresh one, and a fresh one on the last block."""
    encodings = results.levels("encoding")

    def change(encoding: str, after: str, before: str) -> Estimate:
        return results.difference(RHO, encoding=encoding, method=("full", "probe"), readout=(after, before))

    return {
        f"{e}: {age} probe's ρ, after − before": change(e, age, "fresh") for e in encodings for age in ("old", "fresh")
    } | {f"{e}: last block's ρ, after − before": change(e, "last", "last") for e in encodings}


def old_probe_errors(results: Results) -> dict[str, Estimate]:
    """X7: the factor by which each kind of fine-tuning multiplies the old probe's error."""
    return {
        f"{encoding}: old probe's MAPE after / before, {style.LABELS[method].lower()}": found.ratio(
            "mape", method=(method, "probe"), readout=("old", "fresh")
        )
        for encoding, found in results.groups("encoding").items()
        for method in found.where(readout="old").levels("method")
    }


def world_exponents(results: Results) -> dict[str, Estimate]:
    """X5: the probe's power of r in each world, and on Newton's orbits where those differ."""
    own, newton = (results.where(method="probe", tested_on=orbits) for orbits in ("own", "newton"))
    return {f"world {row['world']:g}: probe's exponent": row["p"] for row in own} | {
        f"world {row['world']:g}: the same model on Newtonian orbits": row["p"] for row in newton if row["world"] != -2
    }


def world_slope(results: Results, method: str, tested_on: str) -> float:
    """The slope of the fitted power against the exponent of the model's world."""
    found = results.where(method=method, tested_on=tested_on)
    return float(np.polyfit(found.values("world"), [power.value for power in found.values("p")], 1)[0])


def excess_damage(ladders: Results) -> dict[str, Estimate]:
    """X6: the forecast's error with the force erased, on broad orbits, as geometric means of ratios over backbones.

    A row has the loss `before` an edit, and its change when the force is `erased` and under `random` edits.
    """
    losses = Results(
        [
            row | {"edit": edit, "mse": row["before"] + change}
            for row in ladders.where(split="broad")
            if "before" in row
            for edit, change in {"intact": 0, "force erased": row["erased"], "random edits": row["random"]}.items()
        ]
    )
    return {
        f"{encoding}: forecast MSE, force erased / {other}": found.ratio("mse", edit=("force erased", other))
        for encoding, found in losses.groups("encoding").items()
        for other in ("intact", "random edits")
    }
