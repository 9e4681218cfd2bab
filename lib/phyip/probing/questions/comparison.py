"""How well each of several laws fits what a model holds, and two kinds of rival that are made automatically.

A wide layer spans every neighbour of its law, so laws are compared on the few directions that the output reads. A
law's misfit is the share of it, beyond what is linear in the raw input, that those directions leave unexplained.
"""

from functools import cached_property

import numpy as np

from phyip.arrays import Array
from phyip.errors import InputError
from phyip.estimate import Estimate
from phyip.probing.questions.case import BySplit, Case, Probed, floored, standardised
from phyip.probing.scores import LEAST_ERROR, error_of
from phyip.probing.sources import Source
from phyip.probing.subject import MOST_DIRECTIONS

READ_SHARE = 0.999  # of the output's variation beyond the raw input, which the read directions carry
DECOYS = 48
# A distortion has this many terms for each component, chosen among this many inputs on this many rows.
TERMS = 3
MOST_INPUTS = 24
MOST_ROWS = 2048


class Comparison:
    """The target and its rivals in one case.

    Args:
        case: Its subsamples give the rows.
        read_below: The output reads something like a law if its misfit is below this.

    Attributes:
        laws: The values of `"target"` and of each rival.
        context: The raw input that every probe here reads too.
        base: Each law's probe on that alone.
        directions: The layer that the model's output reads through the fewest directions, and its values along them.
        read: Each law's probe on those. Empty if there are none.
    """

    def __init__(self, case: Case, read_below: float) -> None:
        self.case = case
        self._read_below = read_below
        self.laws = {"target": case.truth}
        for name in case.options.rivals:
            self.laws[name] = case.column(("rival", name)) or {}
            if not all(np.ptp(values, 0).any() for values in self.laws[name].values()):
                raise InputError(
                    f"Rival {name!r} is constant. To ask about a missing term, make the whole law the target."
                )
        self.components = case.truth[case.split].shape[1]
        context = case.column("context", case.passes.context.columns.get(case.target, slice(0)))
        self.context: BySplit = context or {split: values[:, :0] for split, values in case.truth.items()}
        self.base = self.probed()
        self.directions = self.directions_of(case.model)
        self.read = self.probed(self.directions[1]) if self.directions else {}

    def probed(self, *features: BySplit) -> dict[str, Probed]:
        """Each law's probe on these features and the raw input."""
        return self.case.read([*features, self.context], self.laws)

    def directions_of(self, source: Source) -> tuple[str, BySplit] | None:
        """The layer that a model's output reads through the fewest directions, and its values along them.

        They are the Jacobian's leading singular vectors, weighted by how much the layer varies beyond the raw input.
        None if no layer has few enough.
        """
        training = self.case.passes.training
        x = standardised(self.context)[training]
        found = []
        for layer, gram in reversed(self.case.passes.sensitivity(source.method).items()):
            rows = self.case.column((source, layer))
            assert rows is not None
            scale = rows[training].std(0, dtype=float)
            rows = standardised(rows)
            beyond_input = rows[training] - x @ np.linalg.lstsq(x, rows[training], rcond=None)[0]
            strengths, vectors = np.linalg.eigh(gram * np.outer(scale, scale))
            if strengths[-1] <= 0:
                continue
            root = (vectors * np.sqrt(strengths.clip(0)))[:, strengths > 1e-10 * strengths[-1]]
            read = beyond_input @ root
            shares, turns = np.linalg.eigh(read.T @ read)
            count = 1 + int(np.searchsorted(np.cumsum(shares[::-1]), READ_SHARE * shares.sum()))
            basis = root @ turns[:, ::-1][:, : max(count, self.components)]
            found.append((basis.shape[1], layer, {split: values @ basis for split, values in rows.items()}))
            if basis.shape[1] <= self.components:
                break
        few = [each for each in found if each[0] <= max(MOST_DIRECTIONS, 2 * self.components)]
        return min(few, key=lambda each: each[0])[1:] if few else None

    def linear(self, law: str) -> bool:
        """Whether the raw input gives the law exactly."""
        return self.base[law].held_out_error < LEAST_ERROR

    def misfit(self, law: str, found: Probed) -> Array:
        """The error of `found`, as a share of the raw input's."""
        return np.asarray(floored(found.error) / floored(self.base[law].error))

    def is_read(self, law: str) -> bool:
        """Whether the output reads something like the law, on held-out training trajectories."""
        limit = self._read_below * self.base[law].held_out_error
        return bool(self.read) and not self.linear(law) and self.read[law].held_out_error < limit

    def whole(self, sources: list[Source]) -> dict[str, tuple[str, Probed]]:
        """For each law, the whole layer of these models that reads it best, with its probe."""
        best: dict[str, tuple[str, Probed]] = {}
        for source in sources:
            for layer in source.widths:
                rows = self.case.column((source, layer))
                if rows is None:
                    continue
                for law, probed in self.probed(rows).items():
                    if law not in best or probed.held_out_error < best[law][1].held_out_error:
                        best[law] = (layer, probed)
        return best

    @cached_property
    def difficulty(self) -> dict[str, Array]:
        """Each law's misfit for random weights. Empty without that control."""
        found = self.whole([source for source in self.case.passes.sources if source.kind])
        return {law: self.misfit(law, probed) for law, (_, probed) in found.items()}

    def lead(self, misfits: dict[str, Array], beyond_difficulty: bool) -> tuple[str, str, Estimate]:
        """The law of least misfit, the next, and the ratio between the two."""
        best, *others = sorted(misfits, key=lambda law: misfits[law][0])
        ratios = {law: misfits[law] / misfits[best] for law in others}
        if beyond_difficulty:
            ratios = {law: ratios[law] / np.maximum(self.difficulty[law] / self.difficulty[best], 1) for law in others}
        second = min(others, key=lambda law: ratios[law][0])
        return best, second, Estimate.from_samples(np.min(list(ratios.values()), 0))

    def distorted(self, law: str) -> tuple[Probed, Probed]:
        """Two probes that are given more than the read directions: a few simple terms, and the whole layer."""
        assert self.directions
        layer, read = self.directions
        case = self.case
        laws = {law: self.laws[law]}
        fitting = ~case.passes.subsamples[case.passes.training]["held_out"]
        terms = _distortions(read, self.read[law].predictions, laws[law], self.context, fitting)
        by_terms = case.read([read, terms, self.context], laws)
        by_layer = case.read([case.column((case.model, layer)) or {}, self.context], laws)
        return by_terms[law], by_layer[law]

    def best_decoy_gain(self) -> float | None:
        """The most that any decoy gains over random weights, at the layers that read the target best.

        Decoys are smooth functions of the input that the model had no reason to compute. Training improves a layer for
        nearly any of them, so a quantity that it was trained towards should gain more than they do.
        """
        case = self.case
        models = [source for source in case.passes.sources if source.method != "reference"]
        own, *draws = (case.column((source, source.strongest(case.target).layer)) for source in models)
        if not (own and any(draws) and self.context[case.split].shape[1]):
            return None
        decoys = _decoys(own, self.context, case.options.seed)
        errors = []
        for rows in filter(None, [own, *draws]):
            probes = case.read([rows, self.context], decoys)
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


def _distortions(read: BySplit, prediction: BySplit, law: BySplit, context: BySplit, fitting: Array) -> BySplit:
    """The terms that best explain where a probe on `read` and `context` misses the law, by forward selection.

    They are made of the probe's `prediction`, not of the law, so that noise in the labels is no distortion.
    Only the training rows under `fitting` choose them.
    """
    own, x = standardised(prediction), standardised(context)
    training = next(iter(law))
    rows = np.flatnonzero(fitting)[:MOST_ROWS]
    inputs = x[training][rows]
    known = np.concatenate([standardised(read)[training][rows], inputs, np.ones((len(rows), 1))], 1)
    basis = np.linalg.svd(known, full_matrices=False)[0][:, : np.linalg.matrix_rank(known)]
    missed = law[training][rows] - law[training][rows].mean(0)
    missed -= basis @ (basis.T @ missed)

    # Of a wide input, the columns are kept on which the size of the miss depends most.
    size = (missed**2).sum(1)
    size -= size.mean()
    relevance = np.abs(size @ inputs) + np.abs(size @ inputs**2)
    columns = np.argsort(-relevance)[:MOST_INPUTS]
    components = slice(MOST_INPUTS // 4)

    terms = _terms(own[training][rows, components], inputs[:, columns])
    floor = 1e-8 * (terms**2).sum(0) + np.finfo(float).tiny
    terms -= basis @ (basis.T @ terms)
    chosen = []
    for _ in range(TERMS * min(missed.shape[1], 3)):
        lengths = (terms**2).sum(0) + floor
        best = int(np.argmax(((missed.T @ terms) ** 2).sum(0) / lengths))
        chosen.append(best)
        unit = terms[:, best] / np.sqrt(lengths[best])
        terms = terms - np.outer(unit, unit @ terms)
        missed = missed - np.outer(unit, unit @ missed)
    return {split: _terms(own[split][:, components], x[split][:, columns], np.array(chosen)) for split in law}


def _terms(law: Array, inputs: Array, chosen: Array | slice = slice(None)) -> Array:
    """The candidate terms in the variables z = [law, inputs], each a product of two factors. Only `chosen` are made."""
    z = np.concatenate([law, inputs], 1)
    size = z.shape[1]
    factors = np.concatenate([z, z**2, np.abs(z), np.tanh(2 * z), np.ones((len(z), 1))], 1)
    plain, square, absolute, tanh = np.arange(4 * size).reshape(4, size)
    one = np.full(size, 4 * size)
    pairs = [
        np.triu_indices(size),  # zᵢ zⱼ
        (plain, square),  # z³
        (plain, absolute),  # z |z|
        (absolute, one),  # |z|
        (tanh, one),  # tanh 2z
        *((np.full(size, component), square) for component in range(law.shape[1])),  # law × z²
    ]
    first, second = np.concatenate(pairs, 1)[:, chosen]
    return np.asarray(factors[:, first] * factors[:, second])
