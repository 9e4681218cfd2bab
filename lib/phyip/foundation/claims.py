"""Claim X16, on whether a pretrained forecaster holds the laws of motion, and the sentences that report it."""

from collections.abc import Iterable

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


def verdicts(audits: Results) -> list[str]:
    """The audits' verdicts, without those of the negative control."""
    return [row["verdict"] for row in audits if row["quantity"] != NEGATIVE_CONTROL]


def rivals_named(exams: Results) -> str:
    """How often the examination names a rival for Chronos, and, as its positive control, for the rivals themselves."""
    own = exams.values("follows", forecaster="Chronos")
    rivals = [row for row in exams if row["forecaster"] != "Chronos"]
    named = sum(row["follows"] == row["forecaster"] for row in rivals)
    return (
        f"The examination identifies Chronos as a copier on {own.count('copying') or 'none'} of the motions, and as "
        f"the law on {own.count('the law') or 'none'}. Given the rivals' own forecasts, it is right in {named} of "
        f"{len(rivals)} cases."
    )


def answer(exams: Results, audits: Results, size: str) -> str:
    """The chapter's answer in two sentences. It is a no only if the examination rules the law out on some motion."""
    own = exams.where(forecaster="Chronos")
    lawful = own.values("matches").count("yes")
    if lawful == len(own):
        word = "Yes"
    elif lawful:
        word = "In part"
    else:
        word = "No" if "no" in own.values("matches") else "We cannot tell"
    errors = [error.value for error in own.values("error")]
    energy = audits.where(quantity="energy", split=TESTS[0])
    trained, random = (energy.one(method).value for method in ("probe", "random_weights"))
    return (
        f"**{word}, for Chronos-Bolt in the size “{size}”:** it matches the law on {lawful or 'none'} of our "
        f"{len(own)} motions, with median errors of {min(errors):.0%} to {max(errors):.0%}. A linear fit to one "
        f"of its layers explains {trained:.0%} of the variance in a pendulum's energy, and even in an untrained copy "
        f"it explains {random:.0%}."
    )


def _percent(share: Estimate) -> Estimate:
    return Estimate(100 * share.value, 100 * share.low, 100 * share.high)


def _held(exams: Results, audits: Results) -> dict[str, Estimate]:
    own = exams.where(forecaster="Chronos")
    energy = audits.where(quantity="energy", split=TESTS[0])
    return {
        "motions on which its forecast matches the law": Estimate.exact(own.values("matches").count("yes")),
        "motions tested": Estimate.exact(len(own)),
        "forecast error on the pendulum, %": _percent(own.one("error", motion="pendulum")),
        "forecast error on the slow pendulum, %": _percent(own.one("error", motion="slow pendulum")),
        "R² of a probe for the energy": energy.one("probe"),
        "R² of that probe on random weights": energy.one("random_weights"),
    }


X16 = Claim("X16", "Does a forecaster that was pretrained on other time series learn the laws of motion?", also=_held)
