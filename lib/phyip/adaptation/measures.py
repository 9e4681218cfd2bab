"""Four measures of how two models differ: weight change, CKA, the erasure score and the change in a loss.

The last three take in one batch at a time, and keep only sums.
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

BLOCK_ROWS = 4096  # the samples that CKA copies to float64 at a time
MOST_CHANGED = 0.2  # the share of neurons that the erasure score looks at

Loss = Callable[[Any, Any], Any]
Layer = tuple[str, str]  # "before" or "after", and the layer's name in that model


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


class KernelAlignment:
    """Linear centred kernel alignment for pairs of layers: CKA(x, y) = HSIC(x, y) / √(HSIC(x, x) HSIC(y, y)).

    The plain estimator of HSIC counts each sample's similarity with itself, which brings any two layers close to 1 once
    they have more features than there are samples. The unbiased one leaves out the Gram matrices' diagonals. With
    centred samples, it is

        n (n − 3) HSIC = ‖Σ x yᵀ‖² − n / (n − 2) Σ |x|² |y|² + Σ |x|² Σ |y|² / ((n − 1) (n − 2)).

    The mean is not known until the end, so each sample is extended to (x, |x|², 1). Its squared distance from any
    point is linear in that, and the summed outer products of extended samples therefore give all three terms.
    """

    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        self._origins: dict[Layer, Array] = {}
        self._products: dict[tuple[Layer, Layer], Array] = {}
        for first, second in pairs:
            a, b = ("before", first), ("after", second)
            self._products |= dict.fromkeys([(a, b), (a, a), (b, b)], np.zeros(()))

    def drop(self, first: str, second: str) -> None:
        """Give up a pair. Its CKA is NaN."""
        self._products.pop((("before", first), ("after", second)), None)

    def add(self, before: Mapping[str, Array], after: Mapping[str, Array]) -> None:
        """Take in each model's layers, as rows of shape (n, width). The layers of a pair have the same samples."""
        layers = {("before", name): rows for name, rows in before.items()}
        layers |= {("after", name): rows for name, rows in after.items()}
        for start in range(0, max(map(len, layers.values()), default=0), BLOCK_ROWS):
            extended = {
                layer: self._extended(layer, rows[start : start + BLOCK_ROWS])
                for layer, rows in layers.items()
                if start < len(rows) and (layer, layer) in self._products
            }
            for a, b in self._products:
                if a in extended and b in extended:
                    self._products[a, b] = self._products[a, b] + extended[a].T @ extended[b]

    def _extended(self, layer: Layer, rows: Array) -> Array:
        # Measured from the first sample, an offset costs no precision and a constant layer is exactly 0.
        x = rows - self._origins.setdefault(layer, rows[0].astype(float))
        return np.column_stack([x, np.einsum("ij,ij->i", x, x), np.ones(len(x))])

    def _hsic(self, a: Layer, b: Layer) -> float:
        products = self._products.get((a, b), np.zeros(()))
        n = products[-1, -1] if products.ndim else 0
        if n < 4:
            return np.nan
        mean_a = products[:-2, -1] / n
        mean_b = products[-1, :-2] / n
        scatter = products[:-2, :-2] - n * np.outer(mean_a, mean_b)
        # An extended sample times one of these is |x − mean|².
        left = np.append(-2 * mean_a, [1, mean_a @ mean_a])
        right = np.append(-2 * mean_b, [1, mean_b @ mean_b])
        diagonal = left @ products @ right
        traces = (left @ products[:, -1]) * (products[-1] @ right)
        return float((scatter**2).sum() - n / (n - 2) * diagonal + traces / ((n - 1) * (n - 2))) / (n * (n - 3))

    def cka(self, first: str, second: str) -> float:
        """From -1 to 1, and near 0 for independent layers. NaN if one is constant, or with under four samples."""
        a, b = ("before", first), ("after", second)
        own = np.array([self._hsic(a, a), self._hsic(b, b)])
        if not (own > 0).all():
            return np.nan
        return float(np.clip(self._hsic(a, b) / np.sqrt(own).prod(), -1, 1))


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

        ids = batch.ids
        graph = graph_of(batch) if old.ndim else None
        if graph and graph.owner is not None and (levels := graph.levels(len(sums))):
            # The nodes and edges of one graph are not independent. Ids count if there is one for each graph.
            count = graph.count("graph")
            sums = np.stack([np.bincount(graph.owners(levels[0]), column, count) for column in sums.T], 1)
            ids = ids if np.shape(ids) == (count,) else None
        if ids is None:
            self._unnamed.append(sums)
            return
        ids = to_numpy(ids)
        if ids.shape != (len(sums),):
            raise InputError(
                f"The ids of {where} have shape {ids.shape}, and the loss {len(sums)} rows. Give one each."
            )
        for name, row in zip(ids.tolist(), sums, strict=True):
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
