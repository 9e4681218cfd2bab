"""Claims X16 and X17: what pretrained models hold, and what fine-tuning does to it."""

from collections.abc import Iterable
from typing import NamedTuple

from phyip.audited.row import Row
from phyip.estimate import Estimate
from phyip.foundation.models import CHRONOS
from phyip.foundation.motions import TESTS
from phyip.runs.claims import Claim
from phyip.runs.results import Results

NEGATIVE_CONTROL = "log amplitude"


def of_chronos(rows: Iterable[Row], quantity: str) -> dict[str, Row]:
    """The rows of Chronos-Bolt for one quantity, by size."""
    named = {row.model: row for row in rows if row.quantity == quantity}
    return {size: named[source.name] for size, source in CHRONOS.items() if source.name in named}


def law_or_copy(exams: Results) -> str:
    """What the examination found, in two sentences. One error is lower than another if their intervals are apart."""
    laws = exams.values("law", forecaster="Chronos", check="law")
    sides: dict[str, list[str]] = {}
    for motion, rows in exams.where(check="forecast").groups("motion").items():
        [(model, copy)] = rows.pairs("value", forecaster=("Chronos", "copying"))
        side = "better" if model.high < copy.low else "worse" if model.low > copy.high else "about as good"
        sides.setdefault(side, []).append(f"the {motion}")
    compared = ", and ".join(f"{side} on {' and '.join(motions)}" for side, motions in sides.items())
    return (
        f"Chronos follows the law on {laws.count('the law') or 'none'} of the {len(laws)} motions, and merely copies "
        f"on {laws.count('copying') or 'none'}. Compared with copying, its forecast is {compared}."
    )


def verdicts(audits: Results) -> Results:
    """The rows that hold a verdict, without those of the negative control."""
    return Results([row for row in audits if "verdict" in row and row["quantity"] != NEGATIVE_CONTROL])


def _examined(exams: Results) -> dict[str, Estimate]:
    """On how many motions Chronos follows the law or copies, and its error on each beside that of copying."""
    laws = exams.values("law", forecaster="Chronos", check="law")
    found = {
        "motions on which it follows the law": Estimate.exact(laws.count("the law")),
        "motions on which it copies": Estimate.exact(laws.count("copying")),
        "motions in all": Estimate.exact(len(laws)),
    }
    for motion, rows in exams.where(check="forecast").groups("motion").items():
        for name in ("Chronos", "copying"):
            found[f"{motion}: forecast error of {name}"] = rows.one("value", forecaster=name)
    return found


def _held(exams: Results, audits: Results, stored: Iterable[Row]) -> dict[str, Estimate]:
    """How many verdicts are `learned`, what the probe and random weights read, and the damping rate's R² by size."""
    seen, longer = TESTS
    real = verdicts(audits)
    found = {
        "verdicts of learned": Estimate.exact(real.values("verdict").count("learned")),
        "verdicts in all": Estimate.exact(len(real)),
    }
    for row in real.where(split=seen):
        found[f"{row['quantity']}: probe R²"] = row["probe"]
        found[f"{row['quantity']}: random weights' R²"] = row["random_weights"]
    found["negative control: probe R²"] = audits.one("probe", quantity=NEGATIVE_CONTROL, split=seen)
    for size, kept in of_chronos(stored, "damping rate").items():
        learned = sum(outcome.verdict == "learned" for outcome in kept.outcomes.values())
        found[f"stored, {size}: verdicts of learned for the damping rate"] = Estimate.exact(learned)
        found[f"stored, {size}: its probe R² at {longer}"] = kept.outcomes[longer].r2()
    return found | _examined(exams)


class Change(NamedTuple):
    """What fine-tuning at one learning rate did to the model's view of pendulums, over the draws.

    Attributes:
        old_probe: The change in ρ for the energy, with the probe that was fitted before the fine-tune.
        fresh_probe: The same with a probe that is fitted after it.
        cka: Of the last block with its former self.
        forecast_error: After, over before.
    """

    old_probe: Estimate
    fresh_probe: Estimate
    cka: Estimate
    forecast_error: Estimate


def change(tuning: Results, rate: float) -> Change:
    """What the fine-tunes at this learning rate changed."""
    rows = tuning.where(rate=rate)
    return Change(
        old_probe=rows.difference("pearson", quantity="energy", probe=("old", "before")),
        fresh_probe=rows.difference("pearson", quantity="energy", probe=("fresh", "before")),
        cka=rows.mean("cka", layer=rows.levels("layer")[-1]),
        forecast_error=rows.ratio("error", when=("after", "before")),
    )


def _erased(tuning: Results) -> dict[str, Estimate]:
    found = {}
    for rate in tuning.levels("rate"):
        changed = change(tuning, rate)
        found[f"rate {rate:g}: old probe's ρ, after − before"] = changed.old_probe
        found[f"rate {rate:g}: fresh probe's ρ, after − before"] = changed.fresh_probe
        found[f"rate {rate:g}: last block's CKA"] = changed.cka
        found[f"rate {rate:g}: forecast error, after / before"] = changed.forecast_error
    return found


X16 = Claim(
    "X16", "Do pretrained time-series models hold physical quantities, and how does that change with size?", also=_held
)
X17 = Claim("X17", "Does fine-tuning erase physical quantities from a model that we did not train?", also=_erased)
