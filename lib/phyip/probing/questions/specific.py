"""The third question: which of several laws does the model hold?"""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from phyip.arrays import Array
from phyip.estimate import Estimate
from phyip.probing.questions.case import Case, Rung, floored, times
from phyip.probing.questions.comparison import Comparison
from phyip.probing.scores import LEAST_ERROR
from phyip.probing.sources import Source


@dataclass(frozen=True)
class Specific:
    """Does the model hold the target, and not a rival law or what a reference model holds too?

    The thresholds were settled on the development families of `phyip.calibration`.

    Attributes:
        lead: The ratio of misfits that parts two laws on the directions that the output reads.
        wide_lead: The same on a whole layer, where it must hold beyond the laws' unequal difficulty too.
        read_below: The most misfit at which the output counts as reading something like a law.
        distortion: The share of a law that a distortion may explain.
        by_terms: How many times a few simple terms may lower the misfit.
        by_layer: How many times the whole layer may lower it.
        gap: The next law's misfit must be this many times the share that a distortion explains.
        decoy_lead: A quantity that the output does not read needs this many times the best decoy's gain.
        strong_gain: The gain at which it needs no such lead.
        reference_margin: A lead in R² over the reference that counts whatever the ratio.
    """

    name: ClassVar[str] = "specific"
    lead: float = 2.0
    wide_lead: float = 10.0
    read_below: float = 0.75
    distortion: float = 0.008
    by_terms: float = 2.2
    by_layer: float = 1.25
    gap: float = 5.0
    decoy_lead: float = 1.25
    strong_gain: float = 30.0
    reference_margin: float = 0.25

    def ask(self, case: Case) -> Rung:
        """Compare the target with its rivals and with the reference.

        With neither, only automatic rivals can object, and only if the first two answers were `yes`.
        """
        unasked = Rung("not asked", "Give rivals or a reference.")
        beyond = case.rungs["beyond_controls"]
        learned = case.rungs["decodable"].answer == beyond.answer == "yes"
        reference = next((source for source in case.passes.sources if source.method == "reference"), None)
        if not (case.options.rivals or reference or learned):
            return unasked
        laws = Comparison(case, self.read_below)
        by_rivals = self._among_rivals(laws) if case.options.rivals else None
        if reference is None:
            return by_rivals or self._against_distortions(laws) or self._against_decoys(laws, beyond) or unasked

        by_reference = self._against_reference(laws, reference)
        if by_rivals is None:
            if by_reference.answer != "yes":
                return by_reference
            return self._against_distortions(laws) or replace(by_reference, law="target")
        weaker = min(by_rivals, by_reference, key=lambda rung: ("no", "unclear", "yes").index(rung.answer))
        law = None if by_rivals.law == "target" and weaker.answer != "yes" else by_rivals.law
        return replace(weaker, reason=f"{by_rivals.reason} {by_reference.reason}", law=law)

    def _among_rivals(self, laws: Comparison) -> Rung:
        """Name a law on the directions that the output reads or, failing that, on whole layers."""
        layer, read = laws.directions or ("", {})
        count = read[laws.case.split].shape[1] if read else 0
        where = f"On the directions of {layer!r} that the output reads"

        # Linear terms leave nothing beyond the raw input, so they show only where the output is the law itself.
        outright = None
        errors: dict[str, Array] = {}
        if count == laws.components:
            errors = {law: floored(found.error) for law, found in laws.case.read([read], laws.laws).items()}
            best, second, lead = laws.lead(errors, False)
            if errors[best][0] < self.distortion / self.gap:
                outright = _decided(best, second, lead, self.wide_lead, layer, where)
                if laws.linear(best):
                    return outright

        wide = count > 2 * laws.components
        if not any(map(laws.is_read, laws.laws)) or (wide and not laws.difficulty):
            return self._on_whole_layers(laws)
        if wide:
            where += " and allowing for difficulty"
        misfits = {law: np.minimum(laws.misfit(law, found), 1) for law, found in laws.read.items()}
        best, second, lead = laws.lead(misfits, wide)
        rung = _decided(best, second, lead, self.lead, layer, where)
        if not rung.law:
            return outright if outright and outright.law else rung
        share, another_law = self._distorted(laws, best)
        if another_law or self.gap * share.value > misfits[second][0]:
            doubt = f"But a distortion of it fits better, by {share:.1%} of it, so the model may hold none of them."
            return replace(rung.adding(doubt), answer="unclear" if best == "target" else "no", law=None)
        if errors and errors[best][0] < 2 * misfits[best][0] + self.distortion:
            return rung
        return rung.adding("Terms that are linear in the input cannot be seen here. Only the fifth rung tests them.")

    def _on_whole_layers(self, laws: Comparison) -> Rung:
        if not laws.difficulty:
            reason = (
                "The output reads none of the laws from these layers, and whole layers need the random-weights control."
            )
            return Rung("unclear", reason)
        whole = laws.whole([laws.case.model])
        best, second, lead = laws.lead({law: laws.misfit(law, found) for law, (_, found) in whole.items()}, True)
        return _decided(best, second, lead, self.wide_lead, whole[best][0], "On a whole layer, allowing for difficulty")

    def _against_reference(self, laws: Comparison, reference: Source) -> Rung:
        theirs = laws.directions_of(reference)
        if laws.directions and theirs and laws.is_read("target"):
            layer = laws.directions[0]
            own = laws.read["target"]
            other = laws.probed(theirs[1])["target"]
            needed = self.lead**2
            where = "On what its output reads"
        else:
            layer, own = laws.whole([laws.case.model])["target"]
            _, other = laws.whole([reference])["target"]
            needed = self.wide_lead
            where = "On its best layer"
        error = np.clip(other.error, LEAST_ERROR, 1)
        ratio = Estimate.from_samples(error / np.clip(own.error, LEAST_ERROR, 1))
        needed = float(error[0] / max(error[0] - self.reference_margin, error[0] / needed))
        reason = f"{where}, the reference has {times(ratio)} times the model's error"
        if ratio.low > needed:
            return Rung("yes", f"{reason}.", "lead", ratio, needed, layer, "reference")
        answer = "no" if ratio.high < np.sqrt(needed) else "unclear"
        return Rung(answer, f"{reason}, and {needed:.2g} is needed.", "lead", ratio, needed, layer, "reference")

    def _against_distortions(self, laws: Comparison) -> Rung | None:
        """An objection, if the output reads a neighbour of the target."""
        if not (laws.directions and laws.is_read("target")):
            return None
        share, another_law = self._distorted(laws, "target")
        if not another_law:
            return None
        reason = (
            f"The output reads something near the target: a distortion of it fits better, by {share:.1%} of it. "
            "The model may hold a neighbouring law, or a law of which the target is one term."
        )
        return Rung("unclear", reason, "distortion", share, self.distortion, laws.directions[0], "distortions")

    def _against_decoys(self, laws: Comparison, beyond: Rung) -> Rung | None:
        """An objection, if the output does not read the target and arbitrary functions gain about as much."""
        if laws.is_read("target") or beyond.figure.value > self.strong_gain:
            return None
        best = laws.best_decoy_gain()
        if best is None or beyond.figure.value > self.decoy_lead * best:
            return None
        reason = (
            f"The output does not read the target linearly, and arbitrary smooth functions of the input gain up to "
            f"{best:.1f} times in this layer. Training on something else may have done this: give a reference."
        )
        needed = min(self.decoy_lead * best, self.strong_gain)
        return Rung("unclear", reason, "gain", beyond.figure, needed, beyond.layer, "decoys")

    def _distorted(self, laws: Comparison, law: str) -> tuple[Estimate, bool]:
        """The share of the law that a distortion explains, and whether that marks another law.

        It does if it is large and is much of the miss, as a network's own roughness is not.
        """
        by_terms, by_layer = laws.distorted(law)
        best = min(by_terms, by_layer, key=lambda probed: probed.held_out_error)
        share = Estimate.from_samples(laws.misfit(law, laws.read[law]) - laws.misfit(law, best), (0, 1))
        miss = laws.read[law].error[0]
        systematic = miss > self.by_terms * by_terms.error[0] or miss > self.by_layer * by_layer.error[0]
        return share, bool(systematic and share.value > self.distortion)


def _decided(best: str, second: str, lead: Estimate, needed: float, layer: str, where: str) -> Rung:
    """The rung that names the best law, if its whole lead over the second is above `needed`."""
    names = {law: "the target" if law == "target" else repr(law) for law in (best, second)}
    reason = f"{where}, {names[second]} has {times(lead)} times the misfit of {names[best]}"
    rival = second if best == "target" else best
    if lead.low > needed:
        return Rung("yes" if best == "target" else "no", f"{reason}.", "lead", lead, needed, layer, rival, law=best)
    return Rung(
        "unclear", f"{reason}, and {needed:g} is needed to tell them apart.", "lead", lead, needed, layer, rival
    )
