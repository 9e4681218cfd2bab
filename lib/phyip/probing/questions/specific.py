"""The third question: is it this law that the model holds, and not a neighbour?

The model's own output has the last word, and only it can name a law. A wide layer can be recombined into any neighbour
of its law, so a probe on one could never answer "none of these". Where the output has nothing to do with the target,
the layers can still show that training singled the target out: against a reference, or against decoys.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from phyip.arrays import Array
from phyip.estimate import Estimate, percent
from phyip.probing.questions.case import BySplit, Case, Probed, Rung, above, standardised, times
from phyip.probing.questions.reading import Reading, reading_of
from phyip.probing.scores import LEAST_ERROR, error_of
from phyip.probing.sources import Source

DECOYS = 48


@dataclass(frozen=True)
class Specific:
    """Does the output follow the target, and neither a rival nor a law between them?

    Attributes:
        alone: With no rivals, the most root mean square miss, as a share of the tolerance.
        reference_lead: How many times the model's squared error a reference must have.
        reference_margin: A lead in R² over the reference that counts whatever the ratio.
        decoy_lead: A quantity that the output does not state needs this many times the best decoy's gain.
        strong_gain: The gain at which it needs no such lead.
    """

    name: ClassVar[str] = "specific"
    alone: float = 0.5
    reference_lead: float = 10.0
    reference_margin: float = 0.25
    decoy_lead: float = 1.25
    strong_gain: float = 30.0

    def ask(self, case: Case) -> Rung:
        """With neither rivals nor a reference, the answer is never yes. The output or the decoys may still object."""
        options = case.options
        unasked = Rung("not asked", "Give rivals or a reference.")
        reference = next((source for source in case.passes.sources if source.method == "reference"), None)
        asked = options.rivals or reference
        if not (asked or options.implied or (options.needs_subsample and case.rungs["decodable"].answer != "no")):
            return unasked
        reading = reading_of(case)
        learned = case.rungs["decodable"].answer == case.rungs["beyond_controls"].answer == "yes"
        if reading:
            rung = self.by_output(case, reading)
            if reference and rung.answer == "yes":
                return self._beside_reference(rung, self._against_reference(case, reference, reading))
            return rung if asked or (learned and rung.answer != "yes") else replace(unasked, plain=rung.plain)
        if options.rivals:
            reason = "The output does not state the target, and a layer alone fits any law near its own. Give implied."
            rung = Rung("unclear", reason)
            return self._beside_reference(rung, self._against_reference(case, reference, None)) if reference else rung
        if reference:
            return self._against_reference(case, reference, None)
        return (self._against_decoys(case) if learned else None) or unasked

    def by_output(self, case: Case, reading: Reading) -> Rung:
        """Which law the output follows. A miss is a no only if `implied` says that the output means the target."""
        options = case.options
        error = reading.errors[reading.nearest]
        against = min(options.rivals, key=lambda name: reading.errors[name].value, default="")
        rung = Rung("unclear", reading.sentence, "error", error, options.tolerance, "", against, plain=reading.sentence)
        if reading.law and (options.rivals or reading.overall < self.alone * options.tolerance):
            return replace(rung, answer="yes" if reading.law == "target" else "no", law=reading.law)
        if above(error, options.tolerance) == "yes" and options.implied:
            answer = "no"
            remark = f"That is over the {percent(options.tolerance)} allowed. If it is only rough, raise tolerance."
        elif above(error, options.tolerance) == "yes":
            answer = "unclear"
            rough = "be rough, or " if error.value < 1 else ""
            remark = (
                f"The model may {rough}hold another law, or one of which the target is a part. To settle it, make "
                "the whole law the target and give implied."
            )
        elif reading.objection:
            answer, remark = reading.objection
        elif reading.nearest == "target" and error.value < options.tolerance < reading.raw.value:
            answer = "unclear"
            remark = "An intricate term that the model lacks would look the same. If it is noise, raise tolerance."
        elif options.rivals:
            answer, remark = "unclear", "More test trajectories would tell whether that is within the tolerance."
        else:
            answer, remark = "unclear", "A neighbouring law could be as close. Give rivals."
        return replace(rung.adding(remark), answer=answer, plain=f"{rung.plain} {remark}", doubt=remark)

    def _beside_reference(self, rung: Rung, by_reference: Rung) -> Rung:
        """The weaker of two answers, with both reasons."""
        weaker = min(by_reference, rung, key=lambda each: ("no", "unclear", "yes").index(each.answer))
        law = rung.law if weaker.answer == "yes" else None
        return replace(
            weaker, reason=f"{rung.reason} {by_reference.reason}", law=law, plain=rung.plain, doubt=rung.doubt
        )

    def _against_reference(self, case: Case, reference: Source, reading: Reading | None) -> Rung:
        """Whether the reference does much worse: in its output if that states the target, or on its best layer."""
        if reading and reading.theirs:
            ratio = Estimate.from_samples((reading.theirs / reading.raw).samples ** 2)  # type: ignore[operator]
            layer, needed, where = "", self.reference_lead, "In its output"
        else:
            (layer, own), (_, other) = _best_layer(case, case.model), _best_layer(case, reference)
            error = np.clip(other.error, LEAST_ERROR, 1)
            ratio = Estimate.from_samples(error / np.clip(own.error, LEAST_ERROR, 1))
            needed = float(error[0] / max(error[0] - self.reference_margin, error[0] / self.reference_lead))
            where = "On its best layer"
        reason = f"{where}, the reference has {times(ratio)} times the model's squared error"
        if ratio.low > needed:
            return Rung("yes", f"{reason}.", "lead", ratio, needed, layer, "reference")
        answer = "no" if ratio.high < np.sqrt(needed) else "unclear"
        return Rung(answer, f"{reason}, and {needed:.2g} is needed.", "lead", ratio, needed, layer, "reference")

    def _against_decoys(self, case: Case) -> Rung | None:
        """An objection, if smooth functions that the model had no reason to compute gain about as much as the target.

        Training improves a layer for nearly any of them, so a quantity that it was trained towards should gain more.
        """
        beyond = case.rungs["beyond_controls"]
        best = None if beyond.figure.value > self.strong_gain else _best_decoy_gain(case)
        if best is None or beyond.figure.value > self.decoy_lead * best:
            return None
        reason = (
            f"The output does not state the target, and arbitrary smooth functions of the input gain up to {best:.1f} "
            "times in this layer. Training on something else may have done this: give a reference."
        )
        needed = min(self.decoy_lead * best, self.strong_gain)
        return Rung("unclear", reason, "gain", beyond.figure, needed, beyond.layer, "decoys")


def _context(case: Case) -> BySplit:
    """The raw input that every probe here reads too."""
    context = case.column("context", case.passes.context.columns.get(case.target, slice(0)))
    return context or {split: values[:, :0] for split, values in case.truth.items()}


def _best_layer(case: Case, source: Source) -> tuple[str, Probed]:
    """The layer of a model that reads the target best, with its probe."""
    found = {}
    for layer in source.widths:
        if rows := case.column((source, layer)):
            found[layer] = case.read([rows, _context(case)], {"target": case.truth})["target"]
    return min(found.items(), key=lambda pair: pair[1].held_out_error)


def _best_decoy_gain(case: Case) -> float | None:
    """The most that any decoy gains over random weights, at the layers that read the target best."""
    context = _context(case)
    models = [source for source in case.passes.sources if source.method != "reference"]
    own, *draws = (case.column((source, source.strongest(case.target).layer)) for source in models)
    if not (own and any(draws) and context[case.split].shape[1]):
        return None
    decoys = _decoys(own, context, case.options.seed)
    errors = []
    for rows in filter(None, [own, *draws]):
        probes = case.read([rows, context], decoys)
        errors.append([error_of(1 - probed.error[0]) for probed in probes.values()])
    return float((np.min(errors[1:], 0) / errors[0]).max())


def _decoys(layer: BySplit, context: BySplit, seed: int) -> dict[str, BySplit]:
    """Sines of one input, half of them times another. The inputs are drawn by how much the layer follows them."""
    rng = np.random.default_rng(seed)
    training = next(iter(context))
    x = standardised(context)
    slopes = np.linalg.lstsq(x[training], standardised(layer)[training], rcond=1e-6)[0]
    weight = (slopes**2).sum(1) + 1e-12
    pairs = rng.choice(len(weight), (DECOYS, 2), p=weight / weight.sum())
    rates = rng.uniform(0.5, 1.5, DECOYS)
    phases = rng.uniform(0, 2 * np.pi, DECOYS)

    def decoy(at: int, inputs: Array) -> Array:
        first, second = np.split(inputs[:, pairs[at]], 2, axis=1)
        if at % 2:
            return np.sin(rates[at] * first + phases[at])
        return np.sin(rates[at] * first / 2 + phases[at]) * second

    return {str(at): {split: decoy(at, inputs) for split, inputs in x.items()} for at in range(DECOYS)}
