"""Three measures of how two models differ: weight change, the erasure score and the change in a loss.

The last two take in one batch at a time, and keep only sums.
"""

import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from phyip.arrays import Array, spread, to_numpy
from phyip.errors import InputError
from phyip.estimate import Estimate
from phyip.probing.batches import Batch, both, graph_of
from phyip.probing.calling import hub_models, is_a, map_tensors, plain_name, tensors_in
from phyip.probing.capturing import module_of
from phyip.probing.ridge import Moments

MOST_CHANGED = 0.2  # the share of neurons that the erasure score looks at

Loss = Callable[[Any, Any], Any]


def weight_change(before: nn.Module, after: nn.Module) -> float:
    """‖θ' - θ‖ / ‖θ‖ in the Frobenius norm, over all parameters of two modules."""
    if not alike(before, after):
        raise InputError("The two models have different parameters. Of an adapted model, compare its `backbone`.")
    old, new = parameters_of(before), parameters_of(after)
    # A language model's embedding is often its head too, and is then one matrix.
    names = [plain_name(name) for name, _ in before.named_parameters()] if hub_models(before) else old
    return relative_change((old[name], new[name]) for name in names)


def alike(before: nn.Module, after: nn.Module) -> bool:
    """Whether the parameters of two modules have the same names and shapes."""
    old, new = parameters_of(before), parameters_of(after)
    return old.keys() == new.keys() and all(old[name].shape == new[name].shape for name in old)


def parameters_of(module: nn.Module) -> dict[str, Tensor]:
    """Each parameter under each of its names, as if nothing were compiled."""
    return {plain_name(name): p.detach() for name, p in module.named_parameters(remove_duplicate=False)}


def relative_change(pairs: Iterable[tuple[Tensor, Tensor]]) -> float:
    """‖θ' - θ‖ / ‖θ‖ over pairs of tensors (θ, θ'). It is NaN if ‖θ‖ is 0."""
    changes, sizes = [], []
    for old, new in pairs:
        changes.append(float((_precise(new) - _precise(old)).norm()))
        sizes.append(float(_precise(old).norm()))
    size = np.linalg.norm(sizes)
    return float(np.linalg.norm(changes) / size) if size else np.nan


def _precise(parameter: Tensor) -> Tensor:
    """On the CPU and in double precision, where a square does not overflow."""
    return parameter.cpu().to(torch.promote_types(parameter.dtype, torch.float64))


def trajectories(where: str, batch: Batch, rows: int) -> tuple[Array, bool]:
    """The trajectory of each of this many rows, and whether those are ids, which hold across batches."""
    ids = None if batch.ids is None else to_numpy(batch.ids)
    graph = graph_of(batch)
    if graph and graph.owner is not None and (levels := graph.levels(rows)):
        # The nodes and edges of one graph are not independent. Ids count if there is one for each graph.
        owners = graph.owners(levels[0])
        return (ids[owners], True) if ids is not None and ids.shape == (graph.count("graph"),) else (owners, False)
    if ids is None:
        return np.arange(rows), False
    if ids.shape != (rows,):
        raise InputError(f"The ids of {where} have shape {ids.shape}, for {rows} rows. Give one each.")
    return ids, True


class Erasure:
    """The erasure score of one layer (Eq. 9 of Internò et al.).

    Among the neurons whose weights moved most, it is the change in the largest |ρ| of any neuron with a quantity.
    """

    def __init__(self, before: nn.Module, after: nn.Module, layer: str) -> None:
        old = parameters_of(module_of(before, layer)).get("weight")
        new = parameters_of(module_of(after, layer)).get("weight")
        if old is None or new is None:
            raise InputError(f"The erasure score needs a module with a weight, and {layer!r} has none of its own.")
        if old.shape != new.shape:
            raise InputError(f"The erasure score follows single neurons, so {layer!r} needs one shape in both models.")
        if is_a(module_of(before, layer), "Conv1D"):  # GPT-2's linear map has a column for each output
            old, new = old.T, new.T
        moved = to_numpy((_precise(new) - _precise(old)).reshape(len(old), -1).norm(dim=1))
        self.layer = layer
        self.width = len(old)
        count = max(1, round(MOST_CHANGED * self.width))
        self._chosen = np.argsort(-moved, kind="stable")[:count]
        self._names: list[str] = []
        self._moments: Moments | None = None

    def add(self, where: str, old: Array, new: Array, target: Any, kept: Array) -> None:
        """Take in both models' features, of shape (n, width), at the n samples where `kept` is True."""
        if old.shape[-1] != self.width:
            raise InputError(
                f"A weight has {self.width} rows, but its layer has {old.shape[-1]} features. Check feature_axis."
            )
        quantities = _quantities(where, target, kept.shape)
        self._names = self._names or list(quantities)
        if set(quantities) != set(self._names):
            raise InputError(f"The quantities of {where} are {list(quantities)}, and were {self._names}. Keep one set.")
        values = np.column_stack([quantities[name][kept] for name in self._names]).astype(float)
        if not np.isfinite(values).all():
            raise InputError(f"A quantity in {where} is NaN or infinite. Leave it out with a mask.")
        self._moments = self._moments or Moments(2 * len(self._chosen), len(self._names))
        self._moments.add(np.column_stack([old[:, self._chosen], new[:, self._chosen]]), values)

    def rows(self) -> list[tuple[str, str, float, float, float]]:
        """For each quantity: the layer, its name, its largest |ρ| with a chosen neuron before and after, the change."""
        assert self._moments
        _, _, scatter = self._moments.statistics()
        width = self._moments.width
        # A constant neuron or quantity gets a correlation of 0.
        deviation = np.sqrt(np.where(scatter.diagonal() > 0, scatter.diagonal(), np.inf))
        correlation = np.abs(scatter[:width, width:]) / np.outer(deviation[:width], deviation[width:])
        before, after = correlation.reshape(2, len(self._chosen), -1).max(1)
        return [(self.layer, n, old, new, new - old) for n, old, new in zip(self._names, before, after, strict=True)]


def _quantities(where: str, target: Any, shape: tuple[int, ...]) -> dict[str, Array]:
    """Each quantity at every sample. A plain target is called `target`, and components get their number."""
    named = dict(target.items()) if isinstance(target, Mapping) or hasattr(target, "columns") else {"target": target}
    if target is None or not named:
        raise InputError(f"For the erasure score, {where} must be (inputs, {{name: values}}) with at least one name.")
    found = {}
    for name, given in named.items():
        values = to_numpy(given)
        if values.shape == shape[: values.ndim]:
            found[name] = spread(values, shape)
        elif values.ndim > 1 and values.shape[:-1] == shape[: values.ndim - 1]:
            for index, part in enumerate(np.moveaxis(values, -1, 0)):
                found[name if values.shape[-1] == 1 else f"{name}[{index}]"] = spread(part, shape)
        else:
            raise InputError(f"A quantity of {where} has shape {values.shape}. Give it the samples' shape, {shape}.")
    return found


class LossChange:
    """A task's loss under two models, paired on the same samples.

    For each trajectory it keeps three sums: of the weights, and of each model's weighted loss.
    """

    def __init__(self, loss: Loss) -> None:
        if not callable(loss):
            raise InputError(f"loss must be a function (output, target), not {loss!r}.")
        self._loss = loss
        self._unnamed: list[Array] = []
        self._named: dict[Any, Array] = {}

    def add(self, where: str, batch: Batch, before: Any, after: Any, tokens: Array | None) -> None:
        """Take in the two models' outputs on one batch. Of a loss for each token, only the real `tokens` count."""
        old = self._evaluated(before, batch.target)
        new = self._evaluated(after, batch.target)
        if old.shape != new.shape:
            raise InputError(f"The loss has shape {old.shape} for one model and {new.shape} for the other. Reduce it.")
        if tokens is not None and old.shape[:2] == tokens.shape:
            batch = replace(batch, mask=both(batch.mask, tokens))
        weights = _sample_weights(where, batch, old.shape) if old.ndim else _batch_weight(where, batch, (before, after))
        weighted = [weights * np.where(weights > 0, values, 0) for values in (1, old, new)]
        sums = np.stack([part.reshape(len(part), -1).sum(1) for part in weighted], 1)
        if not np.isfinite(sums).all():
            raise InputError(f"The loss is NaN or infinite in {where}. Leave those samples out with a mask.")

        owners, named = trajectories(where, batch, len(sums)) if old.ndim else (np.zeros(1, int), False)
        if not named:
            self._unnamed.append(np.stack([np.bincount(owners, column) for column in sums.T], 1))
            return
        for name, row in zip(owners.tolist(), sums, strict=True):
            self._named[name] = self._named.get(name, 0) + row

    def _evaluated(self, output: Any, target: Any) -> Array:
        device = next((x.device for _, x in tensors_in(output) if isinstance(x, Tensor)), None)

        def copy(values: Any) -> Tensor:
            tensor = values.clone() if isinstance(values, Tensor) else torch.tensor(to_numpy(values))
            return tensor.to(device)

        values = to_numpy(self._loss(map_tensors(copy, output), map_tensors(copy, target)))
        if values.dtype.kind not in "biuf":
            raise InputError("The loss must return real numbers: one for each sample, or their mean.")
        return values.astype(float)

    def estimates(self) -> dict[str, Estimate]:
        """The mean loss `before` and `after`, and its `change`, with Student's t intervals over trajectories."""
        sums = np.vstack([*self._unnamed, *self._named.values()])
        weights, old, new = sums[sums[:, 0] > 0].T
        if len(weights) < 2:
            warnings.warn(
                "The loss has no interval, since it has one value or one trajectory. Return a value for each row, "
                "as reduction='none' does, or give several batches.",
                stacklevel=3,
            )

        def mean(totals: Array) -> Estimate:
            # A weighted mean is a ratio of sums. Linearised (the delta method), it is a plain mean over trajectories.
            value = totals.sum() / weights.sum()
            return Estimate.mean_of(value + (totals - value * weights) / weights.mean())

        return {"before": mean(old), "after": mean(new), "change": mean(new - old)}


def _batch_weight(where: str, batch: Batch, outputs: Any) -> Array:
    """For a loss that is one mean over the batch, the number of its rows."""
    if not (batch.mask is None and batch.weights is None and batch.ids is None):
        raise InputError(
            f"The loss is one number for {where}, so its mask, weights or ids cannot apply. "
            "Return a value for each sample, as reduction='none' does."
        )
    rows = next((len(x) for _, x in tensors_in((batch.target, outputs)) if x.ndim), 1)
    return np.array([rows], float)


def _sample_weights(where: str, batch: Batch, shape: tuple[int, ...]) -> Array:
    """For a loss of this shape, each value's weight. It is 0 where the batch is masked."""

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
