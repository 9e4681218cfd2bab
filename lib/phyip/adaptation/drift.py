"""Comparing two models in one pass over the data: which layers to pair, and reading them from each batch."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from torch import nn

from phyip.adaptation import measures
from phyip.adaptation.alignment import FEWEST_TRAJECTORIES, KernelAlignment, Steps
from phyip.adaptation.measures import Erasure, Loss, LossChange
from phyip.arrays import Array, spread, to_numpy
from phyip.errors import InputError, listed
from phyip.estimate import Estimate
from phyip.probing.axes import settled_axes
from phyip.probing.batches import Batch, Patched, Split, both, named_targets, patched, require_patch, token_mask
from phyip.probing.calling import Forward, call, frozen, plain_name
from phyip.probing.capturing import Calls, find_layers, module_of, recording, select, warning_of_keys
from phyip.probing.layout import Layout

ENOUGH_TRAJECTORIES = 30  # from here on, chance gives a CKA of less than 0.1

Names = str | Sequence[str]
Pair = tuple[str, str]  # a layer of the first model, and one of the second


@dataclass(frozen=True, eq=False)
class Drift:
    """The result of `compare`.

    Attributes:
        layers: For each `layer`, the relative `weight_change` of its parameters, and the linear `cka` of its outputs.
            Independent layers can reach a CKA of `chance` on so few trajectories, and more of them lower it.
            Where layers of different names are paired, the column `against` names the second model's.
        matrices: For each `parameter` with two or more axes, its relative `weight_change`.
        erasure: For each `layer` in `neurons` and each `quantity`, the largest absolute ρ of any of its most
            changed neurons `before` and `after`, and their difference, `change`.
        loss: If one was given, its mean `before` and `after` and their paired difference, `change`.
    """

    layers: pd.DataFrame
    matrices: pd.DataFrame
    erasure: pd.DataFrame
    loss: dict[str, Estimate] | None = None

    @property
    def cka(self) -> pd.DataFrame:
        """CKA as a matrix, with the first model's layers as rows. It is NaN for a pair that was not compared."""
        table = self.layers.assign(against=self.layers.get("against", self.layers["layer"]))
        matrix = table.pivot(index="layer", columns="against", values="cka")
        return matrix.reindex(index=table["layer"].unique(), columns=table["against"].unique())


def compare(
    before: nn.Module,
    after: nn.Module,
    data: Iterable[Any],
    layers: Names | Mapping[str, Names],
    *,
    neurons: Names | None = None,
    feature_axis: int | None = None,
    loss: Loss | None = None,
    patch: int | None = None,
    calls: Calls | None = None,
    forward: Forward = None,
) -> Drift:
    """Compare two models, such as one before and after adaptation, in one streamed pass. Neither is changed.

    CKA is the unbiased estimate over trajectories, so for independent layers of any width it scatters about 0.
    A trajectory is a row, a graph, or all the rows with one id.
    Weight change is NaN where the parameters differ in shape.

    Args:
        before: The original model.
        after: Any model of the same inputs, such as the `backbone` of what `adapt` returns.
        data: Batches `(inputs, target)`, or a `Batch` with a mask. The target may be a dict of named
            quantities, each with values for each sample or each trajectory, and may be `{}`.
        layers: Names or globs of the layers for weight change and CKA. If they match the same names in both
            models, each layer meets its namesake, and otherwise every layer of the other model. A dict pairs
            them by hand, as in `{"encoder": "blocks.3"}`, and `{"blocks.*": "blocks.*"}` gives all pairs.
        neurons: Names or globs of modules for the erasure score (Eq. 9 of Internò et al.). Each must
            have a `weight` with one row for each output, as a linear layer or convolution does.
        feature_axis: The activations' axis of features. By default each layer's is taken from the model.
        loss: A function `(output, target)` of tensors that gives a loss for each row or sample. Masks and weights
            apply to it, and its intervals are over trajectories. If it gives one mean, they are over batches.
        patch: The number of time steps that one token covers. Masks and quantities may then be given by step.
        calls: Which call to read, if a layer runs several times. As for `phyip.capture`.
        forward: How to run both models, as for `phyip.capture`.
    """
    require_patch(patch)
    with frozen(before), frozen(after):
        pairs, required = _paired(before, after, layers)
        alignment = KernelAlignment(pairs)
        neuron_layers = find_layers(before, neurons) if neurons else []
        erasures = [Erasure(before, after, name) for name in neuron_layers]
        losses = None if loss is None else LossChange(loss)
        old = _Reader(before, [a for a, _ in pairs] + neuron_layers, feature_axis, forward, calls)
        new = _Reader(after, [b for _, b in pairs] + neuron_layers, feature_axis, forward, calls)
        comparable = set(pairs)
        any_sample = False
        for where, batch in Split("comparison", data).read("comparing on"):
            by_token = patched(before, batch, patch) if patch else batch
            old_output = old.run(where, by_token)
            new_output = new.run(where, by_token)
            for a, b in pairs:
                if old.kept[a].shape == new.kept[b].shape:
                    continue
                comparable.discard((a, b))
                alignment.drop(a, b)
                if (a, b) in required or not comparable:
                    raise InputError(
                        f"CKA needs the same samples, and {a!r} has {old.kept[a].shape} where {b!r} has "
                        f"{new.kept[b].shape}. Check feature_axis, or pair other layers."
                    )
            alignment.add(old.steps, new.steps, whole=not old.named)
            any_sample |= any(kept.any() for kept in [*old.kept.values(), *new.kept.values()])
            for erasure in erasures:
                name = erasure.layer
                features = old.steps[name].features, new.steps[name].features
                erasure.add(where, *features, _token_quantities(by_token), old.kept[name])
            if losses:
                losses.add(where, batch, old_output, new_output, token_mask(before, "", batch.inputs))
    if not any_sample:
        raise InputError("The masks leave no sample to compare the models on. A mask is True where a sample counts.")
    alignment.finish()
    table = _layer_table(before, after, pairs, alignment)
    count = max(alignment.trajectories(a) for a, _ in pairs)
    if count < FEWEST_TRAJECTORIES or (count < ENOUGH_TRAJECTORIES and (table["cka"].abs() <= table["chance"]).any()):
        warnings.warn(
            f"On {count} independent trajectories, a CKA here cannot be told from 0. Give {ENOUGH_TRAJECTORIES} or "
            "more. A long recording can be cut into rows that each last much longer than its memory.",
            stacklevel=2,
        )

    erased = [row for erasure in erasures for row in erasure.rows()]
    return Drift(
        table,
        _matrix_table(before, after),
        pd.DataFrame(erased, columns=["layer", "quantity", "before", "after", "change"]),
        losses.estimates() if losses else None,
    )


def _layer_table(before: nn.Module, after: nn.Module, pairs: list[Pair], alignment: KernelAlignment) -> pd.DataFrame:
    rows = []
    for a, b in pairs:
        old, new = module_of(before, a), module_of(after, b)
        change = measures.weight_change(old, new) if measures.alike(old, new) else np.nan
        rows.append((a, b, change, alignment.cka(a, b), alignment.chance(a)))
    table = pd.DataFrame(rows, columns=["layer", "against", "weight_change", "cka", "chance"])
    namesakes = all(plain_name(a) == plain_name(b) for a, b in pairs)
    return table.drop(columns="against") if namesakes else table


def _matrix_table(before: nn.Module, after: nn.Module) -> pd.DataFrame:
    new = measures.parameters_of(after)
    rows = []
    for name, old in measures.parameters_of(before).items():
        if old.ndim >= 2:
            matched = name in new and new[name].shape == old.shape
            rows.append((name, measures.relative_change([(old, new[name])]) if matched else np.nan))
    return pd.DataFrame(rows, columns=["parameter", "weight_change"])


def _token_quantities(batch: Batch) -> Any:
    """The quantities for the erasure score. One that came by step is averaged over each patch."""
    if not (isinstance(batch, Patched) and batch.trailing):
        return batch.target
    quantities = named_targets(batch.target)
    for name, trailing in batch.trailing.items():
        rows, tokens = quantities[name].shape[:2]
        quantities[name] = quantities[name].reshape(rows, tokens, -1, *trailing).mean(2)
    return quantities.get("", quantities)


def _paired(before: nn.Module, after: nn.Module, layers: Names | Mapping[str, Names]) -> tuple[list[Pair], set[Pair]]:
    """Every pair of layers to compare, and those that were paired one to one.

    The latter must have the same samples. The others only fill a matrix, and get NaN if they do not.
    """
    if isinstance(layers, Mapping) and layers:
        groups = [list(product(find_layers(before, a), find_layers(after, b))) for a, b in layers.items()]
    else:
        patterns = listed(layers)
        in_after = [pattern for pattern in patterns if _matches(after, pattern)]
        # A name that neither model has goes to the first, whose error lists the nearest.
        in_before = [pattern for pattern in patterns if _matches(before, pattern) or pattern not in in_after]
        old = find_layers(before, in_before or patterns)
        new = find_layers(after, in_after or patterns)
        namesakes = {plain_name(name): name for name in new}
        if set(map(plain_name, old)) == namesakes.keys():
            groups = [[(name, namesakes[plain_name(name)])] for name in old]
        else:
            groups = [list(product(old, new))]
    pairs = list(dict.fromkeys(pair for group in groups for pair in group))
    return pairs, {group[0] for group in groups if len(group) == 1}


def _matches(model: nn.Module, pattern: str) -> bool:
    try:
        return bool(find_layers(model, pattern))
    except InputError:
        return False


class _Reader:
    """Runs one model on a batch at a time, and holds its layers' outputs on the latest.

    Attributes:
        kept: For each layer, a mask of shape (rows, positions...) that is True at the n samples that count.
        steps: For each layer, the features and trajectories of those samples.
        named: Whether the trajectories are known by ids.
    """

    def __init__(
        self, model: nn.Module, layers: list[str], feature_axis: int | None, forward: Forward, calls: Calls | None
    ) -> None:
        self._model, self._feature_axis, self._forward, self._calls = model, feature_axis, forward, calls
        self._layers = list(dict.fromkeys(layers))
        self._axes: dict[str, int] = {}
        self._widths: dict[str, int] = {}
        self.kept: dict[str, Array] = {}
        self.steps: dict[str, Steps] = {}
        self.named = False

    def run(self, where: str, batch: Batch) -> Any:
        """Read a batch, and give the model's output."""
        model, layers = self._model, self._layers
        first = not self._axes
        with warning_of_keys(model, layers if first else []), recording(model, layers, self._calls) as recorded:
            output = call(model, batch.inputs, self._forward)
        if first:
            chosen = -1 if self._calls is None else self._calls
            self._axes = settled_axes(model, batch.inputs, layers, self._feature_axis, self._forward, chosen)
        for layer, axis in self._axes.items():
            features = to_numpy(Layout(axis).arrange(layer, select(layer, recorded[layer], self._calls)))
            width = features.shape[-1]
            if width != (expected := self._widths.setdefault(layer, width)):
                raise InputError(f"{layer!r} has {width} features in {where}, not {expected}. Check feature_axis.")
            shape = features.shape[:-1]
            mask = self._mask(layer, batch, shape)
            if mask.shape != shape[: mask.ndim]:
                raise InputError(f"The mask of {where} has shape {mask.shape}. Give it the samples' shape, {shape}.")
            kept = self.kept[layer] = spread(mask, shape)
            owners, self.named = measures.trajectories(where, batch, shape[0])
            self.steps[layer] = Steps(features[kept], spread(owners, shape)[kept])
            if not np.isfinite(self.steps[layer].features).all():
                raise InputError(f"Layer {layer!r} gives NaN or infinity in {where}. Leave that out with a mask.")
        return output

    def _mask(self, layer: str, batch: Batch, shape: tuple[int, ...]) -> Array:
        """The batch's own mask, less any padding tokens."""
        if isinstance(batch, Patched):
            tokens = shape[1] if len(shape) > 1 else 1
            batch.patches.require_tokens(layer, tokens)
            return np.asarray(batch.mask.any(1) if tokens == 1 else batch.mask != 0)
        mask = batch.mask
        real = token_mask(self._model, layer, batch.inputs)
        if real is not None and real.shape == shape[:2]:
            mask = both(mask, real)
        return np.ones((), bool) if mask is None else to_numpy(mask) != 0
