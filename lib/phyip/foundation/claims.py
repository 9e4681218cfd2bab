"""The quantities of claims X16 and X17."""

from collections.abc import Iterable

from phyip.audited.row import Row
from phyip.estimate import Estimate
from phyip.foundation.models import CHRONOS
from phyip.foundation.system import TESTS
from phyip.runs.results import Results

NEGATIVE_CONTROL = "log amplitude"


def of_chronos(rows: Iterable[Row], quantity: str) -> dict[str, Row]:
    """The rows of Chronos-Bolt for one quantity, by size."""
    named = {row.model: row for row in rows if row.quantity == quantity}
    return {size: named[source.name] for size, source in CHRONOS.items() if source.name in named}


def held(audits: Results, stored: Iterable[Row]) -> dict[str, Estimate]:
    """What the probe and random weights read, how many verdicts are `learned`, and the damping rate's R² by size."""
    real = [row for row in audits if "verdict" in row and row["quantity"] != NEGATIVE_CONTROL]
    found = {"verdicts of learned": Estimate.exact(sum(row["verdict"] == "learned" for row in real))}
    found["verdicts in all"] = Estimate.exact(len(real))
    for row in (row for row in real if row["split"] == TESTS[0]):
        found[f"{row['quantity']}: probe R²"] = row["probe"]
        found[f"{row['quantity']}: random weights' R²"] = row["random_weights"]
    found["negative control: probe R²"] = audits.one("probe", quantity=NEGATIVE_CONTROL, split=TESTS[0])
    for size, kept in of_chronos(stored, "damping rate").items():
        learned = sum(outcome.verdict == "learned" for outcome in kept.outcomes.values())
        found[f"stored, {size}: verdicts of learned for the damping rate"] = Estimate.exact(learned)
        found[f"stored, {size}: its probe R² at {TESTS[1]}"] = kept.outcomes[TESTS[1]].r2()
    return found


def erased(tuning: Results) -> dict[str, Estimate]:
    """For each learning rate, the change in each probe's ρ for the energy, in the last block and in the forecast."""
    found = {}
    for rate, rows in tuning.groups("rate").items():
        for probe in ("old", "fresh"):
            change = rows.difference("pearson", quantity="energy", probe=(probe, "before"))
            found[f"rate {rate:g}: {probe} probe's ρ, after − before"] = change
        found[f"rate {rate:g}: last block's CKA"] = rows.mean("cka", layer=rows.levels("layer")[-1])
        found[f"rate {rate:g}: forecast error, after / before"] = rows.ratio("error", when=("after", "before"))
    return found
