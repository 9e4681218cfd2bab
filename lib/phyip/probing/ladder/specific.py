"""The third rung: which of several laws does the model hold?

A wide layer spans every neighbour of its law, so laws are compared on the few directions that the output reads. A
law's misfit is the share of it, beyond what is linear in the raw input, that those directions leave unexplained.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from phyip.arrays import Array
from phyip.estimate import Estimate
from phyip.probing.data.batches import Split
from phyip.probing.features.sources import LEAST_ERROR, Source
from phyip.probing.ladder.distortions import distortions
from phyip.probing.ladder.evidence import Rung, times
from phyip.probing.ladder.views import Reading, Rows, Views

# These were settled on the development families of `phyip.calibration`.
READ = 0.75  # the most misfit at which the output counts as reading something like a law
LEAD = 2.0  # the ratio of misfits that parts two laws on the read directions
WIDE_LEAD = 10.0  # and on a whole layer, where it must hold beyond the laws' unequal difficulty too
DISTORTED = 0.005  # the share of a law that a distortion may explain
GAP = 5.0  # how many times that share the next law's misfit must be
REFERENCE_MARGIN = 0.25  # a lead in R² over the reference that counts whatever the ratio


@dataclass(frozen=True)
class Finding:
    """The rung, and the law that it names."""

    rung: Rung
    law: str | None = None


def _floored(error: Array) -> Array:
    return np.maximum(error, LEAST_ERROR)


def _name(law: str) -> str:
    return "the target" if law == "target" else repr(law)


class Comparison:
    """The target and its rivals on one test split."""

    def __init__(self, views: Views, target: str, split: Split, rivals: list[str]) -> None:
        self.views, self.target, self.split, self.model = views, target, split, views.sources[0]
        own = views.column(split, "target", views.passes.first.columns[target])
        assert own is not None
        self.laws = {"target": own} | {name: views.column(split, ("rival", name)) or {} for name in rivals}
        self.components = own[split].shape[1]
        context = views.column(split, "context", views.passes.context.columns.get(target, slice(0)))
        self.context: Rows = context or {each: values[:, :0] for each, values in own.items()}
        self.base = views.read([self.context], self.laws)
        self.directions = views.directions(self.model, split, self.context, self.components)
        self.read = views.read([self.directions[1], self.context], self.laws) if self.directions else {}

    def linear(self, law: str) -> bool:
        """Whether the raw input gives the law exactly."""
        return self.base[law].fit.held_out_error < LEAST_ERROR

    def misfit(self, law: str, found: Reading) -> Array:
        """The error of `found`, as a share of the raw input's."""
        return np.asarray(_floored(found.error) / _floored(self.base[law].error))

    def is_read(self, law: str) -> bool:
        """Whether the output reads something like the law, on held-out training trajectories."""
        limit = READ * self.base[law].fit.held_out_error
        return bool(self.read) and not self.linear(law) and self.read[law].fit.held_out_error < limit

    def whole(self, sources: list[Source]) -> dict[str, tuple[str, Reading]]:
        """For each law, the layer of these models that reads it best, with its probe."""
        layers = [(name, self.views.column(self.split, (s, name))) for s in sources for name in s.widths]
        found = [(name, self.views.read([rows, self.context], self.laws)) for name, rows in layers if rows]
        best = {law: min(found, key=lambda each: each[1][law].fit.held_out_error) for law in self.laws if found}
        return {law: (layer, readings[law]) for law, (layer, readings) in best.items()}

    @cached_property
    def difficulty(self) -> dict[str, Array]:
        """Each law's misfit for random weights."""
        found = self.whole([source for source in self.views.sources if source.kind])
        return {law: self.misfit(law, reading) for law, (_, reading) in found.items()}

    def distorted(self, law: str) -> Estimate:
        """The share of the law that the read directions miss, and that the rest of the layer or a few terms supply."""
        assert self.directions
        (layer, read), laws, passes = self.directions, {law: self.laws[law]}, self.views.passes
        fitting = ~passes.subsamples[passes.training]["held_out"]
        terms = distortions(read, self.read[law].predictions, laws[law], self.context, fitting)
        others = [[read, terms], [self.views.column(self.split, (self.model, layer)) or {}]]
        found = [self.views.read([*features, self.context], laws)[law] for features in others]
        best = min(found, key=lambda reading: reading.fit.held_out_error)
        return Estimate.from_samples(self.misfit(law, self.read[law]) - self.misfit(law, best), (0, 1))

    def lead(self, misfits: dict[str, Array], beyond_difficulty: bool) -> tuple[str, str, Estimate]:
        """The law of least misfit, the next, and the ratio between the two."""
        best, *others = sorted(misfits, key=lambda law: misfits[law][0])
        ratios = {law: misfits[law] / misfits[best] for law in others}
        if beyond_difficulty:
            ratios = {law: ratios[law] / np.maximum(self.difficulty[law] / self.difficulty[best], 1) for law in others}
        second = min(others, key=lambda law: ratios[law][0])
        return best, second, Estimate.from_samples(np.min(list(ratios.values()), 0))


def _decided(best: str, second: str, lead: Estimate, needed: float, layer: str, where: str) -> Finding:
    reason = f"{where}, {_name(second)} has {times(lead)} times the misfit of {_name(best)}"
    rung = Rung("unclear", "", "lead", lead, needed, layer, second if best == "target" else best)
    if not lead.low > needed:
        return Finding(replace(rung, reason=f"{reason}, and {needed:g} is needed to tell them apart."))
    return Finding(replace(rung, answer="yes" if best == "target" else "no", reason=f"{reason}."), best)


def _among_rivals(laws: Comparison) -> Finding:
    layer, read = laws.directions or ("", {})
    count, where = read[laws.split].shape[1] if read else 0, f"On the directions of {layer!r} that the output reads"
    if count == laws.components and any(map(laws.linear, laws.laws)):
        # A linear law leaves nothing beyond the raw input, so it shows only where the output is that law itself.
        errors = {law: _floored(found.error) for law, found in laws.views.read([read], laws.laws).items()}
        best, second, lead = laws.lead(errors, False)
        if laws.linear(best) and errors[best][0] < DISTORTED / GAP:
            return _decided(best, second, lead, WIDE_LEAD, layer, where)
    wide = count > 2 * laws.components
    if any(map(laws.is_read, laws.laws)) and (not wide or laws.difficulty):
        misfits = {law: np.minimum(laws.misfit(law, found), 1) for law, found in laws.read.items()}
        best, second, lead = laws.lead(misfits, wide)
        finding = _decided(best, second, lead, LEAD, layer, where)
        if finding.law and (share := laws.distorted(best)).value > min(DISTORTED, misfits[second][0] / GAP):
            doubt = f"But a distortion of it fits better, by {share:.1%} of it, so the model may hold none of them."
            return Finding(
                replace(
                    finding.rung,
                    answer="unclear" if best == "target" else "no",
                    reason=f"{finding.rung.reason} {doubt}",
                )
            )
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
    mine, error = (np.clip(reading.error, LEAST_ERROR, 1) for reading in (own, other))
    ratio = Estimate.from_samples(error / mine)
    needed = float(error[0] / max(error[0] - REFERENCE_MARGIN, error[0] / needed))
    answer = "yes" if ratio.low > needed else "no" if ratio.high < np.sqrt(needed) else "unclear"
    remark = "" if answer == "yes" else f", and {needed:.2g} is needed"
    reason = f"{where}, the reference has {times(ratio)} times the model's error{remark}."
    return Rung(answer, reason, "lead", ratio, needed, layer, "reference")


def _against_distortions(laws: Comparison) -> Rung | None:
    if not (laws.directions and laws.is_read("target")) or (share := laws.distorted("target")).value <= DISTORTED:
        return None
    reason = (
        f"The output reads something near the target: a distortion of it fits better, by {share:.1%} of it. "
        "The model may hold a neighbouring law, or a law of which the target is one term."
    )
    return Rung("unclear", reason, "distortion", share, DISTORTED, laws.directions[0], "distortions")


def specific(views: Views, target: str, split: Split, rivals: list[str], would_be_learned: bool) -> Finding:
    """Compare the target with its rivals and with the reference. With neither, only its distortions can object."""
    unasked = Rung("not asked", "Give rivals or a reference.")
    reference = next((source for source in views.sources if source.method == "reference"), None)
    if not (rivals or reference or would_be_learned):
        return Finding(unasked)
    laws = Comparison(views, target, split, rivals)
    finding = _among_rivals(laws) if rivals else None
    if reference is None:
        return finding or Finding(_against_distortions(laws) or unasked)
    rung = _against_reference(laws, reference)
    if finding is None:
        rung = (rung.answer == "yes" and _against_distortions(laws)) or rung
        return Finding(rung, "target" if rung.answer == "yes" else None)
    order, reason = ("no", "unclear", "yes"), f"{finding.rung.reason} {rung.reason}"
    weaker = min(finding.rung, rung, key=lambda each: order.index(each.answer))
    return Finding(
        replace(weaker, reason=reason), None if finding.law == "target" and weaker.answer != "yes" else finding.law
    )
