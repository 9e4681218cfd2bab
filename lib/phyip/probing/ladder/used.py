"""The fourth rung: does the output change when the quantity is erased from the layer?"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from phyip.arrays import Array, spread, to_numpy
from phyip.errors import InputError
from phyip.estimate import Estimate
from phyip.probing.data.placement import precise
from phyip.probing.data.samples import Samples
from phyip.probing.features.capture import select
from phyip.probing.features.sources import Fit
from phyip.probing.ladder.evidence import Rung, above, times
from phyip.probing.ladder.subject import Subject, on_inputs_device
from phyip.probing.scores import resampled_sums, resampling, sum_by

Loss = Callable[[Any, Any], Any]
RANDOM_EDITS = 8
EFFECT = 2.0  # how many times a random edit's effect counts as use
CHANCE = 8.0
LEAST_SHARE = 0.01  # of the output's variance, below which an effect is too small to call use by its size


class Erasure:
    """Moves a layer along its covariance with the decoded quantity until that is at its mean, as LEACE does.

    Each random edit moves every sample as far, in standardised units, and leaves the decoded quantity as it was.
    """

    def __init__(self, rows: Array, weights: Array, fit: Fit, trajectories: int, seed: int) -> None:
        # A quantity that the output ignores still goes with it by chance, with a squared correlation near 1 / n.
        self.chance = min(LEAST_SHARE, CHANCE / trajectories)
        self.fit, rng = fit, np.random.default_rng(seed)
        decoded = fit.probe.predict(rows)
        self.mean, root = np.average(decoded, 0, weights), np.sqrt(weights / weights.sum())[:, None]
        centred = root * (rows - np.average(rows, 0, weights))
        along = np.linalg.lstsq(root * (decoded - self.mean), centred, rcond=1e-6)[0]
        scale = np.linalg.norm(centred, axis=0)
        read, size = (fit.probe.weight * scale).T, np.linalg.norm(along / np.where(scale > 0, scale, 1), axis=1)
        self.directions = [along]
        for _ in range(RANDOM_EDITS):
            random = rng.normal(size=along.shape) * (scale > 0)
            random -= (read @ np.linalg.lstsq(read, random.T, rcond=None)[0]).T
            length = np.linalg.norm(random, axis=1)
            self.directions.append(random * scale * (size / np.where(length > 1e-8, length, np.inf))[:, None])

    def outputs(self, subject: Subject, layer: str, samples: Samples) -> list[Any]:
        """The model's output as it is, with the quantity erased, and after each random edit."""
        output, calls = subject.run(samples, [layer])
        activation = select(layer, calls[layer], subject.calls)
        activation = (activation if activation.is_complex() else precise(activation)).detach().requires_grad_()
        with torch.enable_grad():
            rows = subject.placing(samples, layer)(activation)

        def spread_back(change: Tensor) -> Tensor:
            return torch.autograd.grad(rows, activation, change, retain_graph=True)[0]

        # Pooling shares a change out among positions, and this undoes the loss in size.
        place = subject.placing(samples, layer)
        gain = place(spread_back(torch.ones_like(rows))) - place(torch.zeros_like(activation))
        offsets = self.mean - self.fit.predict(rows.detach())
        changes = (torch.tensor(offsets @ d).to(rows) / torch.where(gain > 0, gain, torch.inf) for d in self.directions)
        counts = {layer: len(calls[layer])}
        return [output, *(subject.run_shifted(samples, {layer: spread_back(change)}, counts) for change in changes)]


def _by_row(values: Array, samples: Samples) -> Array:
    """Sums for each row. Steps that the mask leaves out do not count, and values without rows are shared evenly."""
    rows = len(samples.kept)
    if values.shape[:1] != (rows,):
        return np.full(rows, values.sum() / rows)
    if samples.valid is not None and values.shape[:2] == samples.valid.shape:
        values = np.where(samples.valid.reshape(*samples.valid.shape, *[1] * (values.ndim - 2)), values, 0)
    return values.reshape(rows, -1).sum(1)


def used(
    subject: Subject, layer: str, erasure: Erasure, batches: Iterable[Samples], loss: Loss | None, seed: int
) -> tuple[Rung, dict[str, Estimate]]:
    """The rung and, with a `loss`, its mean as it is, and its change by erasure and by random edits."""
    keys, sums = [], []
    for samples in (samples for samples in batches if samples.kept.any()):
        outputs = erasure.outputs(subject, layer, samples)
        plain, *edited = ([to_numpy(x).astype(float) for x in subject.results(output)] for output in outputs)
        if not plain or any([x.shape for x in each] != [x.shape for x in plain] for each in edited):
            reason = "The model returns no real numbers of a steady shape, so no change can be measured. Set forward."
            return Rung("unclear", reason, layer=layer), {}
        means = [np.nanmean(x, 0) if x.ndim else x for x in plain]
        squares = [
            sum(_by_row(np.nan_to_num(np.atleast_1d(x - y) ** 2), samples) for x, y in zip(plain, other, strict=True))
            for other in (means, *edited)
        ]
        losses = [_loss_by_row(loss, samples, output) for output in outputs]
        (before, count), after = losses[0], [sums for sums, _ in losses[1:]]
        columns = [before, after[0], np.mean(after[1:], 0), count, *squares]
        distinct, rows = sum_by(samples.keys, np.column_stack(columns))
        keys.append(distinct)
        sums.append(rows)
    totals = resampled_sums(np.concatenate(keys), np.concatenate(sums), seed)
    before, after, chance, count, variation, erased = totals[:6]
    # The random edits are resampled along with the trajectories.
    random = (resampling(RANDOM_EDITS, seed) * totals[6:].T).mean(1)
    least = 1e-10 * variation + np.finfo(float).tiny  # changes below this are rounding
    effect, share = Estimate.from_samples((erased + least) / (random + least)), erased[0] / (variation[0] + least[0])
    answer = above(effect, EFFECT)
    if share < 1e-10:
        reason = f"Erasing it from {layer!r} leaves the output as it was."
    else:
        reason = f"Erasing it from {layer!r} changes the output {times(effect)} times as much as random edits do."
    if share < erasure.chance:
        answer = "no"
        reason += f" That is {share:.1e} of its variance, which chance covariance explains." * bool(share >= 1e-10)
    elif answer == "no" and share > LEAST_SHARE and effect.high > 1 / EFFECT:
        answer, reason = "unclear", f"{reason} Any edit of that size matters here."
    changes = {"before": before, "erased": after - before, "random": chance - before} if loss else {}
    found = {name: Estimate.from_samples(values / count) for name, values in changes.items()}
    if found:
        reason += f" The loss, {found['before'].value:.3g}, changes by {found['erased']:+.3g}."
    return Rung(answer, reason, "effect", effect, EFFECT, layer, "random edits"), found


def _loss_by_row(loss: Loss | None, samples: Samples, output: Any) -> tuple[Array, Array]:
    """For each row, the weighted sum of the loss and the sum of the weights."""
    weights, rows = samples.weights, len(samples.kept)
    values = to_numpy(loss(samples.copied_inputs(), on_inputs_device(output, samples))) if loss else np.zeros(rows)
    stepwise = samples.valid is not None and values.shape[:2] == samples.valid.shape
    if values.shape[:1] != (rows,) and not samples.kept.all():
        raise InputError(
            f"The loss has shape {values.shape}, so the mask of {samples.where} cannot apply. Give one a row."
        )
    if (
        values.shape == (rows, rows)
        and rows > 1
        and weights.ndim == 1
        and not stepwise
        and not samples.layout.positions
    ):
        raise InputError(f"The loss has shape {values.shape}, as if (rows, 1) met (rows,). Give one value a row.")
    if values.shape[: weights.ndim] != weights.shape:
        weights = weights.reshape(rows, -1).mean(1)
        values = values if values.shape[:1] == (rows,) else np.full(rows, values.mean())
    if weights.ndim == 1 and stepwise:
        weights = weights[:, None] * samples.valid
    weights = spread(weights, values.shape)
    if not np.isfinite(values[weights > 0]).all():
        raise InputError(f"The loss is NaN or infinite in {samples.where}. Leave those samples out with a mask.")
    return (np.where(weights > 0, values, 0) * weights).reshape(rows, -1).sum(1), weights.reshape(rows, -1).sum(1)
