"""The fourth question: does the output change when the quantity is erased from the layer?"""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from phyip.arrays import Array, spread, to_numpy
from phyip.errors import InputError
from phyip.estimate import Estimate
from phyip.probing.capturing import select
from phyip.probing.layout import precise
from phyip.probing.planning import RANDOM_EDITS, OfOutput
from phyip.probing.questions.case import Case, Rung, above, floored, times
from phyip.probing.ridge import Probe
from phyip.probing.samples import Samples
from phyip.probing.scores import resampled_sums, resampling
from phyip.probing.sources import predicted
from phyip.probing.subject import Subject, on_inputs_device

ROUNDING_SHARE = 1e-10  # of the output's variance, below which a change is rounding


@dataclass(frozen=True)
class Used:
    """Does erasing the quantity change the output more than random edits of the same size do?

    Attributes:
        effect: How many times a random edit's squared change counts as use.
        least_share: The share of the output's variance below which a change is too small to call use by its size.
        chance: An ignored quantity has a squared correlation near 1 / n with the output, over n training trajectories.
            A change below `chance` / n of the output's variance is put down to that.
        aside_ratio: The quantity lies in a side branch if the error grows this many times without the ignored units,
        aside_error: and grows to at least this.
    """

    name: ClassVar[str] = "used"
    effect: float = 2.0
    least_share: float = 0.01
    chance: float = 8.0
    aside_ratio: float = 3.0
    aside_error: float = 0.005

    def ask(self, case: Case) -> Rung:
        """Erase the quantity from the chosen layer on the test split."""
        if not case.options.intervene:
            return Rung("not asked", "Give intervene=True.")
        if case.rungs["decodable"].answer == "no":
            return Rung("unclear", "The probe reads nothing that could be erased.")
        layer = case.probe.layer
        rung = self._erased(case, layer)
        # Erasure also moves whatever goes with the quantity, so it cannot see that a side branch is what holds it.
        ratio = None if rung.answer == "no" else self._carried_aside(case, layer)
        if ratio is None:
            return rung
        reason = f"Units of {layer!r} that the output ignores hold it: the rest have {times(ratio)} times the error."
        return Rung("no", reason, "error without ignored units", ratio, self.aside_ratio, layer, loss=rung.loss)

    def _erased(self, case: Case, layer: str) -> Rung:
        seed = case.options.seed
        training = case.passes.subsamples[case.passes.training]
        rows = training[case.model, layer].astype(float)
        totals = _changes(case, Erasure(layer, case.model.plain[case.target].probe, rows, training["weights"], seed))
        if totals is None:
            reason = "The model returns no real numbers of a steady shape, so no change can be measured. Set forward."
            return Rung("unclear", reason, layer=layer)
        before, after, after_random, count, variation, erased = totals[:6]
        # The random edits are resampled along with the trajectories.
        random = (resampling(RANDOM_EDITS, seed) * totals[6:].T).mean(1)
        least = ROUNDING_SHARE * variation + np.finfo(float).tiny
        effect = Estimate.from_samples((erased + least) / (random + least))
        share = erased[0] / (variation[0] + least[0])

        answer = above(effect, self.effect)
        reason = f"Erasing it from {layer!r} changes the output {times(effect)} times as much as random edits do."
        if share < ROUNDING_SHARE:
            answer = "no"
            reason = f"Erasing it from {layer!r} leaves the output as it was."
        elif share < min(self.least_share, self.chance / len(set(training["keys"]))):
            answer = "no"
            reason += f" That is {share:.1e} of its variance, which chance covariance explains."
        elif answer == "no" and share > self.least_share and effect.high > 1 / self.effect:
            answer = "unclear"
            reason += " Any edit of that size matters here."
        loss = {}
        if case.options.loss:
            sums = {"before": before, "erased": after - before, "random": after_random - before}
            loss = {name: Estimate.from_samples(values / count) for name, values in sums.items()}
            reason += f" The loss, {loss['before'].value:.3g}, changes by {loss['erased']:+.3g}."
        return Rung(answer, reason, "effect", effect, self.effect, layer, "random edits", loss=loss)

    def _carried_aside(self, case: Case, layer: str) -> Estimate | None:
        """How many times the error grows without the units that no gradient reaches, if they hold the target."""
        gram = case.passes.sensitivity("probe").get(layer)
        rows = case.column((case.model, layer))
        if gram is None or gram.diagonal().all() or rows is None:
            return None
        reached = {split: values[:, gram.diagonal() != 0] for split, values in rows.items()}
        with_all = case.read([rows], {"target": case.truth})["target"].error
        with_reached = case.read([reached], {"target": case.truth})["target"].error
        ratio = Estimate.from_samples(floored(with_reached) / floored(with_all))
        return ratio if ratio.low > self.aside_ratio and with_reached[0] > self.aside_error else None


class Erasure:
    """Moves a layer along its covariance with the decoded quantity until that is at its mean, as LEACE does.

    Each random edit moves every sample as far, in standardised units, and leaves the decoded quantity as it was.

    Attributes:
        directions: The erasure's and then each random edit's, of shape (components, width).
    """

    def __init__(self, layer: str, probe: Probe, rows: Array, weights: Array, seed: int) -> None:
        self.layer = layer
        self.probe = probe
        decoded = probe.predict(rows)
        self.mean = np.average(decoded, 0, weights)
        root = np.sqrt(weights / weights.sum())[:, None]
        centred = root * (rows - np.average(rows, 0, weights))
        # The regression of the layer on the decoded quantity.
        along = np.linalg.lstsq(root * (decoded - self.mean), centred, rcond=1e-6)[0]
        self.directions = [along]

        # Random edits are drawn in standardised units, at right angles to the probe's weights.
        rng = np.random.default_rng(seed)
        scale = np.linalg.norm(centred, axis=0)
        read = (probe.weight * scale).T
        size = np.linalg.norm(along / np.where(scale > 0, scale, 1), axis=1)
        for _ in range(RANDOM_EDITS):
            random = rng.normal(size=along.shape) * (scale > 0)
            random -= (read @ np.linalg.lstsq(read, random.T, rcond=None)[0]).T
            length = np.linalg.norm(random, axis=1)
            self.directions.append(random * scale * (size / np.where(length > 1e-8, length, np.inf))[:, None])

    def outputs(self, subject: Subject, samples: Samples) -> list[Any]:
        """The model's output as it is, with the quantity erased, and after each random edit."""
        layer = self.layer
        output, calls = subject.run(samples, [layer])
        activation = select(layer, calls[layer], subject.calls)
        activation = (activation if activation.is_complex() else precise(activation)).detach().requires_grad_()
        to_rows = partial(subject.rows, samples, layer)
        with torch.enable_grad():
            rows = to_rows(activation)

        def spread_back(change: Tensor) -> Tensor:
            """The adjoint of `to_rows`: a change of the samples' features, in the activation's shape."""
            return torch.autograd.grad(rows, activation, change, retain_graph=True)[0]

        # Pooling shares a change out among positions, and dividing by this undoes the loss in size.
        gain = to_rows(spread_back(torch.ones_like(rows))) - to_rows(torch.zeros_like(activation))
        gain = torch.where(gain > 0, gain, torch.inf)
        offsets = self.mean - predicted(self.probe, rows.detach())
        outputs = [output]
        for direction in self.directions:
            shift = spread_back(torch.tensor(offsets @ direction).to(rows) / gain)
            outputs.append(subject.run_shifted(samples, {layer: shift}, {layer: len(calls[layer])}))
        return outputs


def _changes(case: Case, erasure: Erasure) -> Array | None:
    """Sums over the test split, each followed by its bootstrap replicates. None if the output cannot be compared.

    In order: the loss as it is, after erasure and after a random edit; the loss's weight; the output's variation; and
    its squared change by erasure and by each random edit.
    """
    subject = case.passes.subject
    keys, sums = [], []
    for samples in case.passes.read(case.split, "erasing in"):
        if not samples.kept.any():
            continue
        outputs = erasure.outputs(subject, samples)
        plain, *edited = ([to_numpy(x).astype(float) for x in subject.results(output)] for output in outputs)
        shapes = [x.shape for x in plain]
        if not plain or any([x.shape for x in each] != shapes for each in edited):
            return None
        means = [np.nanmean(x, 0) if x.ndim else x for x in plain]
        squares = [_squared_distance(plain, other, samples) for other in (means, *edited)]
        losses, counts = zip(*(_loss_by_row(case.options.loss, samples, output) for output in outputs), strict=True)
        columns = [losses[0], losses[1], np.mean(losses[2:], 0), counts[0], *squares]
        keys.append(samples.keys)
        sums.append(np.column_stack(columns))
    return resampled_sums(np.concatenate(keys), np.concatenate(sums), case.options.seed)


def _squared_distance(first: list[Array], second: list[Array], samples: Samples) -> Array:
    """For each row, between two outputs. Masked steps do not count, and values without rows are shared evenly."""
    rows = len(samples.kept)
    total = np.zeros(rows)
    for x, y in zip(first, second, strict=True):
        squares = np.nan_to_num(np.atleast_1d(x - y) ** 2)
        if squares.shape[:1] != (rows,):
            total += squares.sum() / rows
            continue
        if samples.valid is not None and squares.shape[:2] == samples.valid.shape:
            squares = np.where(spread(samples.valid, squares.shape), squares, 0)
        total += squares.reshape(rows, -1).sum(1)
    return total


def _loss_by_row(loss: OfOutput | None, samples: Samples, output: Any) -> tuple[Array, Array]:
    """For each row, the weighted sum of the loss and the sum of the weights."""
    weights = samples.weights
    rows = len(samples.kept)
    values = to_numpy(loss(samples.copied_inputs(), on_inputs_device(output, samples))) if loss else np.zeros(rows)
    by_row = values.shape[:1] == (rows,)
    by_step = samples.valid is not None and values.shape[:2] == samples.valid.shape
    if not by_row and not samples.kept.all():
        raise InputError(
            f"The loss has shape {values.shape}, so the mask of {samples.where} cannot apply. Give one a row."
        )
    square = rows > 1 and values.shape == (rows, rows)
    if square and weights.ndim == 1 and not by_step and not samples.layout.positions:
        raise InputError(f"The loss has shape {values.shape}, as if (rows, 1) met (rows,). Give one value a row.")
    if values.shape[: weights.ndim] != weights.shape:
        weights = weights.reshape(rows, -1).mean(1)
        values = values if by_row else np.full(rows, values.mean())
    if weights.ndim == 1 and by_step:
        weights = weights[:, None] * samples.valid
    weights = spread(weights, values.shape)
    if not np.isfinite(values[weights > 0]).all():
        raise InputError(f"The loss is NaN or infinite in {samples.where}. Leave those samples out with a mask.")
    weighted = np.where(weights > 0, values, 0) * weights
    return weighted.reshape(rows, -1).sum(1), weights.reshape(rows, -1).sum(1)
