"""The third rung: which of several laws does the model hold?"""

from dataclasses import dataclass, replace

import numpy as np

from phyip.arrays import Array
from phyip.estimate import Estimate
from phyip.probing.data.batches import Split
from phyip.probing.features.sources import LEAST_ERROR, Source
from phyip.probing.ladder.comparison import DISTORTED, Comparison, floored
from phyip.probing.ladder.decoys import best_decoy_gain
from phyip.probing.ladder.evidence import Rung, times
from phyip.probing.ladder.views import Views

# These were settled on the development families of `phyip.calibration`.
LEAD = 2.0  # the ratio of misfits that parts two laws on the read directions
WIDE_LEAD = 10.0  # and on a whole layer, where it must hold beyond the laws' unequal difficulty too
GAP = 5.0  # how many times the share that a distortion explains the next law's misfit must be
DECOY_LEAD = 1.25  # how many times the best decoy's gain a quantity needs that the output does not read
STRONG_GAIN = 30.0  # and the gain at which it needs no such lead
REFERENCE_MARGIN = 0.25  # a lead in R² over the reference that counts whatever the ratio


@dataclass(frozen=True)
class Finding:
    """The rung, and the law that it names."""

    rung: Rung
    law: str | None = None


def _name(law: str) -> str:
    return "the target" if law == "target" else repr(law)


def _decided(best: str, second: str, lead: Estimate, needed: float, layer: str, where: str) -> Finding:
    reason = f"{where}, {_name(second)} has {times(lead)} times the misfit of {_name(best)}"
    rung = Rung("unclear", "", "lead", lead, needed, layer, second if best == "target" else best)
    if not lead.low > needed:
        return Finding(replace(rung, reason=f"{reason}, and {needed:g} is needed to tell them apart."))
    return Finding(replace(rung, answer="yes" if best == "target" else "no", reason=f"{reason}."), best)


def _among_rivals(laws: Comparison) -> Finding:
    layer, read = laws.directions or ("", {})
    count, where = read[laws.split].shape[1] if read else 0, f"On the directions of {layer!r} that the output reads"
    # Linear terms leave nothing beyond the raw input, so they show only where the output is the law itself.
    outright, errors = None, dict[str, Array]()
    if count == laws.components:
        errors = {law: floored(found.error) for law, found in laws.views.read([read], laws.laws).items()}
        best, second, lead = laws.lead(errors, False)
        if errors[best][0] < DISTORTED / GAP:
            outright = _decided(best, second, lead, WIDE_LEAD, layer, where)
            if laws.linear(best):
                return outright
    wide = count > 2 * laws.components
    if any(map(laws.is_read, laws.laws)) and (not wide or laws.difficulty):
        misfits = {law: np.minimum(laws.misfit(law, found), 1) for law, found in laws.read.items()}
        best, second, lead = laws.lead(misfits, wide)
        finding = _decided(best, second, lead, LEAD, layer, where + " and allowing for difficulty" * wide)
        if not finding.law and outright and outright.law:
            return outright
        share, other_law = laws.distorted(best)
        if finding.law and (other_law or GAP * share.value > misfits[second][0]):
            doubt = f"But a distortion of it fits better, by {share:.1%} of it, so the model may hold none of them."
            return Finding(
                replace(
                    finding.rung,
                    answer="unclear" if best == "target" else "no",
                    reason=f"{finding.rung.reason} {doubt}",
                )
            )
        if finding.law and not (errors and errors[best][0] < 2 * misfits[best][0] + DISTORTED):
            caveat = "Terms that are linear in the input cannot be seen here. Only the fifth rung tests them."
            return replace(finding, rung=replace(finding.rung, reason=f"{finding.rung.reason} {caveat}"))
        return finding
    if not laws.difficulty:
        reason = (
            "The output reads none of the laws from these layers, and whole layers need the random-weights control."
        )
        return Finding(Rung("unclear", reason))
    whole = laws.whole([laws.model])
    best, second, lead = laws.lead({law: laws.misfit(law, found) for law, (_, found) in whole.items()}, True)
    return _decided(best, second, lead, WIDE_LEAD, whole[best][0], "On a whole layer, allowing for difficulty")


def _against_reference(laws: Comparison, reference: Source) -> Rung:
    theirs = laws.views.directions(reference, laws.split, laws.context, laws.components)
    if laws.directions and theirs and laws.is_read("target"):
        layer, own, needed = laws.directions[0], laws.read["target"], LEAD**2
        other, where = laws.views.read([theirs[1], laws.context], laws.laws)["target"], "On what its output reads"
    else:
        (layer, own), (_, other) = (laws.whole([source])["target"] for source in (laws.model, reference))
        needed, where = WIDE_LEAD, "On its best layer"
    mine, error = (np.clip(probed.error, LEAST_ERROR, 1) for probed in (own, other))
    ratio = Estimate.from_samples(error / mine)
    needed = float(error[0] / max(error[0] - REFERENCE_MARGIN, error[0] / needed))
    answer = "yes" if ratio.low > needed else "no" if ratio.high < np.sqrt(needed) else "unclear"
    remark = "" if answer == "yes" else f", and {needed:.2g} is needed"
    reason = f"{where}, the reference has {times(ratio)} times the model's error{remark}."
    return Rung(answer, reason, "lead", ratio, needed, layer, "reference")


def _against_distortions(laws: Comparison) -> Rung | None:
    if not (laws.directions and laws.is_read("target")):
        return None
    share, other_law = laws.distorted("target")
    if not other_law:
        return None
    reason = (
        f"The output reads something near the target: a distortion of it fits better, by {share:.1%} of it. "
        "The model may hold a neighbouring law, or a law of which the target is one term."
    )
    return Rung("unclear", reason, "distortion", share, DISTORTED, laws.directions[0], "distortions")


def _against_decoys(laws: Comparison, beyond: Rung) -> Rung | None:
    if laws.is_read("target") or beyond.figure.value > STRONG_GAIN:
        return None
    best = best_decoy_gain(laws.views, laws.target, laws.split, laws.context)
    if best is None or beyond.figure.value > DECOY_LEAD * best:
        return None
    reason = (
        f"The output does not read the target linearly, and arbitrary smooth functions of the input gain up to "
        f"{best:.1f} times in this layer. Training on something else may have done this: give a reference."
    )
    return Rung("unclear", reason, "gain", beyond.figure, min(DECOY_LEAD * best, STRONG_GAIN), beyond.layer, "decoys")


def specific(views: Views, target: str, split: Split, rivals: list[str], learned: Rung | None) -> Finding:
    """Compare the target with its rivals and with the reference.

    With neither, only automatic rivals can object, and only to a second rung that says `learned`.
    """
    unasked = Rung("not asked", "Give rivals or a reference.")
    reference = next((source for source in views.sources if source.method == "reference"), None)
    if not (rivals or reference or learned):
        return Finding(unasked)
    laws = Comparison(views, target, split, rivals)
    finding = _among_rivals(laws) if rivals else None
    if reference is None:
        return finding or Finding(_against_distortions(laws) or (learned and _against_decoys(laws, learned)) or unasked)
    rung = _against_reference(laws, reference)
    if finding is None:
        rung = (rung.answer == "yes" and _against_distortions(laws)) or rung
        return Finding(rung, "target" if rung.answer == "yes" else None)
    order, reason = ("no", "unclear", "yes"), f"{finding.rung.reason} {rung.reason}"
    weaker = min(finding.rung, rung, key=lambda each: order.index(each.answer))
    return Finding(
        replace(weaker, reason=reason), None if finding.law == "target" and weaker.answer != "yes" else finding.law
    )
