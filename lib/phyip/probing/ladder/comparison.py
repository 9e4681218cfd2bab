"""How well each of several laws fits what a model holds.

A wide layer spans every neighbour of its law, so laws are compared on the few directions that the output reads. A
law's misfit is the share of it, beyond what is linear in the raw input, that those directions leave unexplained.
"""

from functools import cached_property

import numpy as np

from phyip.arrays import Array
from phyip.errors import InputError
from phyip.estimate import Estimate
from phyip.probing.data.batches import Split
from phyip.probing.features.sources import LEAST_ERROR, Source
from phyip.probing.ladder.distortions import distortions
from phyip.probing.ladder.views import Probed, Rows, Views

# These were settled on the development families of `phyip.calibration`.
DISTORTED = 0.008  # the share of a law that a distortion may explain
BY_TERMS, BY_LAYER = 2.2, 1.25  # and how many times a few terms, or the whole layer, may lower the misfit
READ = 0.75  # the most misfit at which the output counts as reading something like a law
ASIDE, ASIDE_ERROR = 3.0, 0.005  # the ratio of errors, and the least error, that put a quantity in a side branch


def floored(error: Array) -> Array:
    """An error, no lower than rounding."""
    return np.maximum(error, LEAST_ERROR)


class Comparison:
    """The target and its rivals on one test split."""

    def __init__(self, views: Views, target: str, split: Split, rivals: list[str]) -> None:
        self.views, self.target, self.split, self.model = views, target, split, views.sources[0]
        own = views.column(split, "target", views.passes.first.columns[target])
        assert own is not None
        self.laws = {"target": own} | {name: views.column(split, ("rival", name)) or {} for name in rivals}
        if flat := [name for name in rivals if not all(np.ptp(x, 0).any() for x in self.laws[name].values())]:
            raise InputError(
                f"Rival {flat[0]!r} is constant. To ask about a missing term, make the whole law the target."
            )
        self.components = own[split].shape[1]
        context = views.column(split, "context", views.passes.context.columns.get(target, slice(0)))
        self.context: Rows = context or {each: values[:, :0] for each, values in own.items()}
        self.base = views.read([self.context], self.laws)
        self.directions = views.directions(self.model, split, self.context, self.components)
        self.read = views.read([self.directions[1], self.context], self.laws) if self.directions else {}

    def linear(self, law: str) -> bool:
        """Whether the raw input gives the law exactly."""
        return self.base[law].fit.held_out_error < LEAST_ERROR

    def misfit(self, law: str, found: Probed) -> Array:
        """The error of `found`, as a share of the raw input's."""
        return np.asarray(floored(found.error) / floored(self.base[law].error))

    def is_read(self, law: str) -> bool:
        """Whether the output reads something like the law, on held-out training trajectories."""
        limit = READ * self.base[law].fit.held_out_error
        return bool(self.read) and not self.linear(law) and self.read[law].fit.held_out_error < limit

    def whole(self, sources: list[Source]) -> dict[str, tuple[str, Probed]]:
        """For each law, the layer of these models that reads it best, with its probe."""
        layers = [(name, self.views.column(self.split, (s, name))) for s in sources for name in s.widths]
        found = [(name, self.views.read([rows, self.context], self.laws)) for name, rows in layers if rows]
        best = {law: min(found, key=lambda each: each[1][law].fit.held_out_error) for law in self.laws if found}
        return {law: (layer, probes[law]) for law, (layer, probes) in best.items()}

    @cached_property
    def difficulty(self) -> dict[str, Array]:
        """Each law's misfit for random weights."""
        found = self.whole([source for source in self.views.sources if source.kind])
        return {law: self.misfit(law, probed) for law, (_, probed) in found.items()}

    def distorted(self, law: str) -> tuple[Estimate, bool]:
        """The share of the law that the read directions miss, and that the rest of the layer or a few terms supply.

        And whether that marks another law: it is large, and much of the miss, as a network's own roughness is not.
        """
        assert self.directions
        (layer, read), laws, passes = self.directions, {law: self.laws[law]}, self.views.passes
        fitting = ~passes.subsamples[passes.training]["held_out"]
        terms = distortions(read, self.read[law].predictions, laws[law], self.context, fitting)
        others = [[read, terms], [self.views.column(self.split, (self.model, layer)) or {}]]
        by_terms, by_layer = (self.views.read([*features, self.context], laws)[law] for features in others)
        best, miss = min(by_terms, by_layer, key=lambda probed: probed.fit.held_out_error), self.read[law].error[0]
        share = Estimate.from_samples(self.misfit(law, self.read[law]) - self.misfit(law, best), (0, 1))
        systematic = miss > BY_TERMS * by_terms.error[0] or miss > BY_LAYER * by_layer.error[0]
        return share, bool(systematic and share.value > DISTORTED)

    def carried_aside(self, layer: str) -> Estimate | None:
        """How many times the error grows without the units that the output ignores, if they hold the target."""
        ignored, rows = self.views.ignored(layer), self.views.column(self.split, (self.model, layer))
        if ignored is None or not ignored.any() or rows is None:
            return None
        reached = {split: values[:, ~ignored] for split, values in rows.items()}
        every, some = (self.views.read([part], self.laws)["target"].error for part in (rows, reached))
        ratio = Estimate.from_samples(floored(some) / floored(every))
        return ratio if ratio.low > ASIDE and some[0] > ASIDE_ERROR else None

    def lead(self, misfits: dict[str, Array], beyond_difficulty: bool) -> tuple[str, str, Estimate]:
        """The law of least misfit, the next, and the ratio between the two."""
        best, *others = sorted(misfits, key=lambda law: misfits[law][0])
        ratios = {law: misfits[law] / misfits[best] for law in others}
        if beyond_difficulty:
            ratios = {law: ratios[law] / np.maximum(self.difficulty[law] / self.difficulty[best], 1) for law in others}
        second = min(others, key=lambda law: ratios[law][0])
        return best, second, Estimate.from_samples(np.min(list(ratios.values()), 0))
