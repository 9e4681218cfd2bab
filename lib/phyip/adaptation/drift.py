"""What changed between two models of one architecture: weights, representations and single neurons."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn

from phyip.arrays import Array, spread, to_numpy
from phyip.errors import InputError
from phyip.probing.data.batches import Batch, Split
from phyip.probing.features.calling import frozen
from phyip.probing.features.capture import activations, find_layers
from phyip.probing.probes.ridge import Moments

MOST_CHANGED = 0.2  # the share of neurons that the erasure score looks at


@dataclass(frozen=True, eq=False)
class Drift:
    """The result of `compare`.

    Attributes:
        layers: For each `layer`, the relative `weight_change` of its parameters, and the linear `cka` of its outputs.
        matrices: For each `parameter` with two or more axes, its relative `weight_change`.
        erasure: For each `layer` in `neurons` and each `quantity`, the largest absolute ρ of any of its most
            changed neurons `before` and `after`, and their difference, `change`.
    """

    layers: pd.DataFrame
    matrices: pd.DataFrame
    erasure: pd.DataFrame


def _pairs(before: nn.Module, after: nn.Module) -> dict[str, tuple[torch.Tensor, torch.Tensor]]:
    old, new = (dict(m.named_parameters(remove_duplicate=False)) for m in (before, after))
    if {name: p.shape for name, p in old.items()} != {name: p.shape for name, p in new.items()}:
        raise InputError("The two models have different parameters. Of an adapted model, compare its `backbone`.")
    return {name: (old[name].detach().cpu(), new[name].detach().cpu()) for name in old}


def _relative(pairs: Iterable[tuple[torch.Tensor, torch.Tensor]]) -> float:
    norms = np.array([[float((new - old).norm()), float(old.norm())] for old, new in pairs]).reshape(-1, 2)
    change, size = np.linalg.norm(norms, axis=0)
    return float(change / size) if size else np.nan


def weight_change(before: nn.Module, after: nn.Module) -> float:
    """‖θ' - θ‖ / ‖θ‖ in the Frobenius norm, over all parameters of two modules."""
    return _relative(_pairs(before, after).values())


def compare(
    before: nn.Module,
    after: nn.Module,
    data: Iterable[Any],
    layers: str | Sequence[str],
    *,
    neurons: str | Sequence[str] | None = None,
    feature_axis: int = -1,
) -> Drift:
    """Compare a model before and after adaptation, in one streamed pass. Neither model is changed.

    Args:
        before: The original model.
        after: The same architecture, such as the `backbone` of what `adapt` returns.
        data: Batches `(inputs, quantities)`, or a `Batch` with a mask. `quantities` maps names to
            values for each sample or each trajectory, and may be `{}`.
        layers: Names or globs of the modules for weight change and CKA.
        neurons: Names or globs of modules for the erasure score (Eq. 9 of Internò et al.). Each must
            have a `weight` with one row for each output, as a linear layer or convolution does.
        feature_axis: The activations' axis of features.
    """
    with frozen(before), frozen(after):
        pairs = _pairs(before, after)
        layers, neurons = find_layers(before, layers), find_layers(before, neurons) if neurons else []
        if lacking := [name for name in neurons if f"{name}.weight" not in pairs]:
            raise InputError(f"The erasure score needs a module with a weight, and {lacking[0]!r} has none of its own.")
        moments: dict[str, Moments] = {}
        names: list[str] = []
        for where, batch in Split("comparison", data).read("comparing on"):
            old, new = (activations(model, batch.inputs, [*layers, *neurons]) for model in (before, after))
            for layer in old:
                both = np.concatenate([np.moveaxis(to_numpy(h[layer]), feature_axis, -1) for h in (old, new)], -1)
                rows, quantities = _rows(where, batch, both, layer in neurons)
                names = list(batch.target) if neurons else []
                if layer not in moments:
                    moments[layer] = Moments(rows.shape[1], quantities.shape[1])
                moments[layer].add(rows, quantities)

    by_layer = [
        (layer, weight_change(before.get_submodule(layer), after.get_submodule(layer)), _cka(moments[layer]))
        for layer in layers
    ]
    by_matrix = [(name, _relative([pair])) for name, pair in pairs.items() if pair[0].ndim >= 2]
    erased = [
        (layer, name, old, new, new - old)
        for layer in neurons
        for name, old, new in zip(names, *_strongest(moments[layer], *pairs[f"{layer}.weight"]), strict=True)
    ]
    return Drift(
        pd.DataFrame(by_layer, columns=["layer", "weight_change", "cka"]),
        pd.DataFrame(by_matrix, columns=["parameter", "weight_change"]),
        pd.DataFrame(erased, columns=["layer", "quantity", "before", "after", "change"]),
    )


def _rows(where: str, batch: Batch, features: Array, with_quantities: bool) -> tuple[Array, Array]:
    shape = features.shape[:-1]
    if with_quantities and not (isinstance(batch.target, Mapping) and batch.target):
        raise InputError(f"For the erasure score, {where} must be (inputs, {{name: values}}) with at least one name.")
    given = [np.ones(shape) if batch.mask is None else batch.mask, *(batch.target.values() if with_quantities else ())]
    columns = [to_numpy(values) for values in given]
    if misfits := [values.shape for values in columns if values.shape != shape[: values.ndim]]:
        raise InputError(f"A mask or quantity of {where} has shape {misfits[0]}. Give it the samples' shape, {shape}.")
    table = np.stack([spread(values, shape) for values in columns], -1)
    kept = table[..., 0] != 0
    if not (np.isfinite(features[kept]).all() and np.isfinite(table[kept]).all()):
        raise InputError(f"An activation or quantity in {where} is NaN or infinite. Leave it out with a mask.")
    return features[kept], table[kept][:, 1:]


def _cka(moments: Moments) -> float:
    """Linear CKA, |Yᵀ X|² / (|Xᵀ X| |Yᵀ Y|), of the centred features before and after."""
    scatter = moments.statistics()[2]
    old, new = slice(moments.width // 2), slice(moments.width // 2, moments.width)
    scale = np.linalg.norm(scatter[old, old]) * np.linalg.norm(scatter[new, new])
    return float((scatter[old, new] ** 2).sum() / scale) if scale else np.nan


def _strongest(moments: Moments, old: torch.Tensor, new: torch.Tensor) -> Array:
    """Before and after, each quantity's largest |ρ| with a neuron among those whose weights moved most."""
    scatter, width = moments.statistics()[2], moments.width
    if 2 * len(old) != width:
        raise InputError(f"A weight has {len(old)} rows, but its layer has {width // 2} features. Check feature_axis.")
    moved = to_numpy((new - old).reshape(len(old), -1).norm(dim=1))
    chosen = np.argsort(-moved, kind="stable")[: max(1, round(MOST_CHANGED * len(old)))]
    deviation = np.sqrt(np.where(scatter.diagonal() > 0, scatter.diagonal(), np.inf))
    correlation = np.abs(scatter[:width, width:]) / np.outer(deviation[:width], deviation[width:])
    return correlation.reshape(2, len(old), -1)[:, chosen].max(1)
