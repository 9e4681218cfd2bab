"""The fourth question: does the output depend on the quantity itself, and not on something that goes with it?

Erasing the quantity from a layer also moves whatever is correlated with it there, so an edit alone can only say no. A
yes needs the correlate ruled out from outside: the output follows the target itself, or the target is an input and
changing that alone moves the output.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import torch

from phyip.arrays import Array
from phyip.estimate import Estimate
from phyip.probing.calling import map_tensors, tensors_in
from phyip.probing.planning import RANDOM_EDITS
from phyip.probing.questions.case import Case, Rung, above, times
from phyip.probing.questions.erasure import Erasure, loss_by_row, squared_changes
from phyip.probing.questions.reading import EXACT, Reader, correlations, reading_of, watched
from phyip.probing.questions.specific import Specific
from phyip.probing.questions.watching import inputs_of
from phyip.probing.samples import Samples
from phyip.probing.scores import resampled_sums, resampling

ROUNDING = 1e-12  # of a squared size, below which a squared change is rounding
MOST_CHANNELS = 64  # of an input, among which the target is looked for


@dataclass(frozen=True)
class Used:
    """Does erasing the quantity change the output, and is no correlate the cause?

    Changes are squared, and are shares of what the whole layer adds to each component of the output. So neither the
    output's units nor the part of a forecast that repeats the input matter.

    Attributes:
        effect: How many times a random edit's change counts as use.
        least_share: A change below this share is too small to call use by its size.
        chance: An ignored quantity has a squared correlation near 1 / n with the output, over n training trajectories.
            A share below `chance` / n is put down to that.
        ignored: An input is ignored if it moves the output by less than this share of what erasure predicts.
        factor: A quantity may be a factor of the output if it explains this share of the variance of its size.
    """

    name: ClassVar[str] = "used"
    effect: float = 2.0
    least_share: float = 0.01
    chance: float = 8.0
    ignored: float = 0.02
    factor: float = 0.05

    def ask(self, case: Case) -> Rung:
        """Erase the quantity from the chosen layer on the test split, and then look for a correlate."""
        if not case.options.intervene:
            return Rung("not asked", "Give intervene=True.")
        if case.rungs["decodable"].answer == "no":
            return Rung("unclear", "The probe reads nothing that could be erased.")
        layer = case.probe.layer
        training = case.passes.subsamples[case.passes.training]
        probe = case.model.plain[case.target].probe
        erasure = Erasure(
            layer, probe, training[case.model, layer].astype(float), training["weights"], case.options.seed
        )
        changes = _changes(case, erasure)
        if changes is None:
            reason = "The model returns no real numbers of a steady shape, so no change can be measured. Set forward."
            return Rung("unclear", reason, layer=layer)
        rung = self._erased(case, changes, len(set(training["keys"])))
        if rung.answer != "no":
            return self._without_correlate(case, rung, changes)
        return rung if changes.erased[0] < ROUNDING else self._unless_a_factor(case, rung, changes)

    def _erased(self, case: Case, changes: "Changes", trajectories: int) -> Rung:
        """Whether erasure changes the output more than random edits do, and more than chance covariance would."""
        layer = case.probe.layer
        # The random edits are resampled along with the trajectories.
        random = (resampling(RANDOM_EDITS, case.options.seed) * changes.random.T).mean(1)
        effect = Estimate.from_samples((changes.erased + ROUNDING) / (random + ROUNDING))
        share = changes.erased[0]

        answer = above(effect, self.effect)
        reason = f"Erasing it from {layer!r} changes the output {times(effect)} times as much as random edits do."
        if share < ROUNDING:
            answer = "no"
            reason = f"Erasing it from {layer!r} leaves the output as it was."
        elif share < min(self.least_share, self.chance / trajectories):
            answer = "no"
            reason += f" That is {share:.1e} of what the layer adds to it, which chance covariance explains."
        elif answer == "no" and share > self.least_share:
            answer = "unclear"
            reason += " Any edit of that size matters here, so probe a later layer."
        if changes.loss:
            reason += f" The loss, {changes.loss['before'].value:.3g}, changes by {changes.loss['erased']:+.3g}."
        return Rung(answer, reason, "effect", effect, self.effect, layer, "random edits", loss=changes.loss)

    def _unless_a_factor(self, case: Case, rung: Rung, changes: "Changes") -> Rung:
        """The erasure's no, unless the quantity may multiply another. It then has no covariance with the output."""
        moved = _response(case, changes) * changes.erased[0]
        if moved > self.least_share:
            return replace(rung.adding("But it is an input, and changing it alone moves the output."), answer="yes")
        if not np.isnan(moved) or _size_explained(case) < self.factor:
            return rung
        remark = "But the output's size goes with it, as with a factor. Change it alone with `phyip.checks.Responds`."
        return replace(rung.adding(remark), answer="unclear")

    def _without_correlate(self, case: Case, rung: Rung, changes: "Changes") -> Rung:
        """The erasure's answer if no correlate can be the cause, no if one is, and otherwise unclear."""
        reading = reading_of(case)
        law = Specific().by_output(case, reading).law if reading else None
        if law == "target" and rung.answer == "unclear":
            return rung.adding("The model computes the target, but this edit does not settle whether it does so here.")
        if law == "target":
            return rung.adding("It is no correlate that does so, since the model computes the target itself.")
        if law or (reading and reading.refuted and reading.errors[reading.nearest].high < case.options.tolerance):
            other = repr(law) if law else "another law"
            return replace(rung.adding(f"But the model computes {other}, which goes with it."), answer="no")
        response = _response(case, changes)
        if response > 1 / self.effect:
            return replace(rung.adding("It is an input, and changing it alone moves the output too."), answer="yes")
        if response < self.ignored:
            remark = "But it is an input, and changing it alone does not move the output. A correlate does."
            return replace(rung.adding(remark), answer="no")
        remedy = "audit the whole law with implied and rivals"
        if case.options.implied:
            remedy = "settle which law the output follows"
        remark = f"A correlate could be the cause. To rule that out, {remedy}, or change the quantity alone with"
        return replace(rung.adding(f"{remark} `phyip.checks.Responds`."), answer="unclear")


@dataclass(frozen=True, eq=False)
class Changes:
    """How far edits move the output, as shares of what the layer adds. Each is followed by its bootstrap replicates.

    Attributes:
        erased: By the erasure.
        random: By each random edit.
        weights: What turns the squared change of each component of the output, for one sample, into such a share.
        loss: The user's loss, and its changes.
    """

    erased: Array
    random: Array
    weights: Array
    loss: dict[str, Estimate]


def _changes(case: Case, erasure: Erasure) -> Changes | None:
    """Make the edits on the whole test split. None if the output cannot be compared."""
    subject, seed = case.passes.subject, case.options.seed
    keys, squares, losses = [], [], []
    count = 0
    for samples in case.passes.read(case.split, "erasing in"):
        if not samples.kept.any():
            continue
        output, flattened, *edited = erasure.outputs(subject, samples)
        found = squared_changes(subject, samples, output, [flattened, *edited])
        if found is None:
            return None
        sums, counts = zip(*(loss_by_row(case.options.loss, samples, each) for each in (output, *edited)), strict=True)
        losses.append(np.column_stack([counts[0], sums[0], sums[1] - sums[0], np.mean(sums[2:], 0) - sums[0]]))
        keys.append(samples.keys)
        squares.append(found)
        count += samples.kept.sum()
    if len({part.shape[-1] for part in squares}) > 1:  # what looked like components were steps
        squares = [part.sum(-1, keepdims=True) for part in squares]
    by_row = np.concatenate(squares)
    size, added = by_row[:, :2].sum(0)
    reached = added > ROUNDING * size
    weights = 1 / np.where(reached, added * reached.sum(), np.inf)
    columns = np.hstack([np.concatenate(losses), by_row[:, 2:] @ weights])
    total, before, after, after_random, erased, *random = resampled_sums(np.concatenate(keys), columns, seed)
    named = {"before": before, "erased": after, "random": after_random} if case.options.loss else {}
    loss = {name: Estimate.from_samples(values / total) for name, values in named.items()}
    return Changes(erased, np.array(random), weights * count, loss)


def _response(case: Case, changes: Changes) -> float:
    """If the target is one of the inputs, the output's change when that alone is shuffled among the rows.

    It is a share of the change that the erasure predicts, and NaN for any other target.
    """
    subject, seen = case.passes.subject, watched(case)
    target = seen.rows["target"][:, case.passes.first.columns[case.target]]
    column = _column_that_is(target, seen.get("model", "inputs"))
    if column is None:
        return np.nan
    moved = responded = 0.0
    values = []
    for samples in case.passes.read(case.split, "changing the inputs of"):
        before = inputs_of(samples)[:, column]
        changed = _shuffled(samples, column, case.options.seed)
        if changed is None:
            continue
        squares = squared_changes(subject, samples, subject.run(samples)[0], [subject.run(changed)[0]])
        if squares is None or squares.shape[-1] != len(changes.weights):
            return np.nan
        moved += ((inputs_of(changed)[:, column] - before) ** 2).sum()
        responded += squares[:, 1].sum(0) @ changes.weights
        values.append(before)
    return float(responded * np.concatenate(values).var() / moved / changes.erased[0]) if moved else np.nan


def _size_explained(case: Case) -> float:
    """The most that the target explains of a component's size, apart from what is linear in the input. An R²."""
    reader = Reader(case)
    output = reader.seen.get("model", "implied" if case.options.implied else "output")
    if output is None:
        return 0.0
    predicted = reader.trajectories.predicted
    size = abs(output - predicted(reader.inputs, output))
    guess = predicted(np.hstack([reader.target, abs(reader.target - reader.target.mean(0))]), size)
    varies = size.var(0) > EXACT**2 * output.var(0)
    return float((1 - ((guess - size) ** 2).mean(0)[varies] / size.var(0)[varies]).max(initial=0))


def _column_that_is(target: Array, inputs: Array | None) -> int | None:
    """The input that is the target itself, in any units."""
    if inputs is None or not inputs.size or target.shape[1] > 1:
        return None
    match = correlations(inputs, target)[:, 0] ** 2
    return int(match.argmax()) if match.max() > 1 - 1e-6 else None


def _shuffled(samples: Samples, column: int, seed: int) -> Samples | None:
    """The batch with the channel that holds this column of its inputs shuffled among the rows, and no other."""
    batch, rows = samples.batch, len(samples.kept)
    order = np.random.default_rng(seed).permutation(rows)
    before = inputs_of(samples)[:, column]

    def shuffle(chosen: Any, axis: int, channel: int, values: Any) -> Any:
        if values is not chosen:
            return values
        changed = torch.as_tensor(values).detach().clone()
        changed.select(axis, channel).copy_(changed.select(axis, channel)[order])
        return changed

    tensors = [x for _, x in tensors_in(batch.inputs) if x.ndim > 1 and len(x) == rows and "float" in str(x.dtype)]
    channels = [(x, axis, at) for x in tensors for axis in (-1, 1) for at in _channels(samples, x, axis)]
    for channel in () if samples.layout.level else channels:
        inputs = map_tensors(partial(shuffle, *channel), batch.inputs)
        changed = Samples(samples.where, replace(batch, inputs=inputs), samples.layout)
        if (inputs_of(changed)[:, column] != before).any():
            return changed
    return None


def _channels(samples: Samples, values: Any, axis: int) -> range:
    """The channels on one axis of an input. An axis that runs over the target's positions has none."""
    others = tuple(np.delete(values.shape, axis))
    return range(min(values.shape[axis], MOST_CHANNELS) if others == samples.grid else 0)
