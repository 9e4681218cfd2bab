"""A task loss before and after, paired on the same samples."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy.special import stdtrit

from phyip.arrays import Array, spread, to_numpy
from phyip.errors import InputError
from phyip.estimate import Estimate
from phyip.probing import Batch, both, graph_of, map_tensors, tensors_in

Loss = Callable[[Any, Any], Any]


class LossChange:
    """For each trajectory, its weight and the weighted sum of each model's loss."""

    def __init__(self, loss: Loss) -> None:
        if not callable(loss):
            raise InputError(f"loss must be a function (output, target), not {loss!r}.")
        self._loss = loss
        self._unnamed: list[Array] = []
        self._named: dict[Any, Array] = {}

    def add(self, where: str, batch: Batch, outputs: list[Any], tokens: Array | None = None) -> None:
        """Take in the two models' outputs on one batch. Of a loss for each token, only `tokens` count."""
        old, new = (self._evaluated(output, batch.target) for output in outputs)
        if old.shape != new.shape:
            raise InputError(f"The loss has shape {old.shape} for one model and {new.shape} for the other. Reduce it.")
        if tokens is not None and old.shape[:2] == tokens.shape:
            batch = replace(batch, mask=both(batch.mask, tokens))
        if old.ndim == 0:
            if not (batch.mask is None and batch.weights is None and batch.ids is None):
                raise InputError(
                    f"The loss is one number for {where}, so its mask, weights or ids cannot apply. "
                    "Return a value for each sample, as reduction='none' does."
                )
            weights = np.array([next((len(x) for _, x in tensors_in((batch.target, outputs)) if x.ndim), 1)], float)
        else:
            weights = _weights(where, batch, old.shape)
        parts = [weights * np.where(weights > 0, values, 0) for values in (1, old, new)]
        sums = np.stack([part.reshape(len(part), -1).sum(1) for part in parts], 1)
        if not np.isfinite(sums).all():
            raise InputError(f"The loss is NaN or infinite in {where}. Leave those samples out with a mask.")
        graph = graph_of(batch) if old.ndim else None
        if graph and graph.owner is not None and (levels := graph.levels(len(sums))):
            # The nodes and edges of one graph are not independent. Ids count if there is one for each graph.
            count = graph.count("graph")
            sums = np.stack([np.bincount(graph.owners(levels[0]), column, count) for column in sums.T], 1)
            batch = replace(batch, ids=batch.ids if np.shape(batch.ids) == (count,) else None)
        if batch.ids is None:
            self._unnamed.append(sums)
            return
        if (ids := to_numpy(batch.ids)).shape != (len(sums),):
            raise InputError(
                f"The ids of {where} have shape {ids.shape}, and the loss {len(sums)} rows. Give one each."
            )
        for name, row in zip(ids.tolist(), sums, strict=True):
            self._named[name] = self._named.get(name, 0) + row

    def _evaluated(self, output: Any, target: Any) -> Array:
        device = next((x.device for _, x in tensors_in(output) if isinstance(x, torch.Tensor)), None)

        def tensor(values: Any) -> torch.Tensor:
            return (values.clone() if isinstance(values, torch.Tensor) else torch.tensor(to_numpy(values))).to(device)

        values = to_numpy(self._loss(map_tensors(tensor, output), map_tensors(tensor, target)))
        if values.dtype.kind not in "biuf":
            raise InputError("The loss must return real numbers: one for each sample, or their mean.")
        return values.astype(float)

    def estimates(self) -> dict[str, Estimate]:
        """The mean loss `before` and `after`, and its `change`, with Student's t intervals over trajectories."""
        sums = np.vstack([*self._unnamed, *self._named.values()])
        weights, old, new = sums[sums[:, 0] > 0].T
        if (count := len(weights)) < 2:
            warnings.warn(
                "The loss has no interval, since it has one value or one trajectory. Return a value for each row, "
                "as reduction='none' does, or give several batches.",
                stacklevel=3,
            )

        def mean(totals: Array) -> Estimate:
            value = totals.sum() / weights.sum()
            error = np.linalg.norm(totals - value * weights) / weights.sum()
            half = stdtrit(count - 1, 0.975) * error * np.sqrt(count / (count - 1)) if count > 1 else np.nan
            return Estimate(float(value), float(value - half), float(value + half))

        return {"before": mean(old), "after": mean(new), "change": mean(new - old)}


def _weights(where: str, batch: Batch, shape: tuple[int, ...]) -> Array:
    def laid_out(name: str, given: Any) -> Array:
        values = np.ones(()) if given is None else to_numpy(given).astype(float)
        if values.shape != shape[: values.ndim]:
            raise InputError(
                f"The loss has shape {shape}, and the {name} of {where} {values.shape}. "
                "Return a value for each sample, as reduction='none' does."
            )
        return spread(values, shape)

    weights = np.where(laid_out("mask", batch.mask), laid_out("weights", batch.weights), 0)
    if not (weights >= 0).all():
        raise InputError(f"A weight in {where} is negative or NaN. Give weights of at least 0.")
    return weights
