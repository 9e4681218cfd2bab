"""What differs between two models: weights, representations, single neurons and a task's loss."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from torch import nn

from phyip.adaptation.erasure import MOST_CHANGED as MOST_CHANGED
from phyip.adaptation.erasure import Erasure
from phyip.adaptation.loss_change import Loss, LossChange
from phyip.adaptation.similarity import Alignment
from phyip.adaptation.weights import change_if_alike, parameters_of, relative_change
from phyip.adaptation.weights import weight_change as weight_change
from phyip.arrays import Array, spread, to_numpy
from phyip.errors import InputError, listed
from phyip.estimate import Estimate
from phyip.probing import (
    Batch,
    Forward,
    Patched,
    Split,
    both,
    call,
    find_layers,
    frozen,
    module_of,
    named_targets,
    patched,
    plain_name,
    recording,
    require_patch,
    select,
    settled_axes,
    token_mask,
    warning_of_keys,
)

Names = str | Sequence[str]


@dataclass(frozen=True, eq=False)
class Drift:
    """The result of `compare`.

    Attributes:
        layers: For each `layer`, the relative `weight_change` of its parameters, and the linear `cka` of its outputs.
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
    forward: Forward = None,
) -> Drift:
    """Compare two models, such as one before and after adaptation, in one streamed pass. Neither is changed.

    CKA is the unbiased estimate, so it is near 0 for independent layers of any width, and may fall just below 0.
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
        forward: How to run both models, as for `phyip.capture`.
    """
    models = (before, after)
    require_patch(patch)
    with frozen(before), frozen(after):
        pairs, optional = _paired(before, after, layers)
        erasures = [Erasure(before, after, name) for name in (find_layers(before, neurons) if neurons else [])]
        losses = None if loss is None else LossChange(loss)
        names = [[*side, *(erasure.layer for erasure in erasures)] for side in zip(*pairs, strict=True)]
        readers = [_Reader(model, own, feature_axis, forward) for model, own in zip(models, names, strict=True)]
        alignment, unmatched, seen = Alignment(((0, a), (1, b)) for a, b in pairs), set(), False
        for where, batch in Split("comparison", data).read("comparing on"):
            by_token = patched(batch, patch) if patch else batch
            outputs = [reader.run(where, by_token) for reader in readers]
            old, new = readers
            for a, b in pairs:
                if (shapes := (old.kept[a].shape, new.kept[b].shape))[0] != shapes[1]:
                    unmatched.add((a, b))
                    alignment.drop((0, a), (1, b))
                if (a, b) in unmatched and ((a, b) not in optional or unmatched == set(pairs)):
                    raise InputError(
                        f"CKA needs the same samples, and {a!r} has {shapes[0]} where {b!r} has {shapes[1]}. "
                        "Check feature_axis, or pair other layers."
                    )
            rows: dict[Hashable, Array] = {(s, name): x for s in (0, 1) for name, x in readers[s].rows.items()}
            alignment.add(rows)
            seen = seen or any(map(len, rows.values()))
            for erasure in erasures:
                name = erasure.layer
                erasure.add(where, old.rows[name], new.rows[name], _by_token(by_token), old.kept[name])
            if losses:
                losses.add(where, batch, outputs, token_mask(before, "", batch.inputs))
    if not seen:
        raise InputError("The masks leave no sample to compare the models on. A mask is True where a sample counts.")

    by_layer = pd.DataFrame(
        [
            (a, b, change_if_alike(module_of(before, a), module_of(after, b)), alignment.cka((0, a), (1, b)))
            for a, b in pairs
        ],
        columns=["layer", "against", "weight_change", "cka"],
    )
    first, second = parameters_of(before), parameters_of(after)
    by_matrix = [(name, relative_change([(p, second.get(name))])) for name, p in first.items() if p.ndim >= 2]
    erased = [row for erasure in erasures for row in erasure.rows()]
    return Drift(
        by_layer.drop(columns="against") if all(plain_name(a) == plain_name(b) for a, b in pairs) else by_layer,
        pd.DataFrame(by_matrix, columns=["parameter", "weight_change"]),
        pd.DataFrame(erased, columns=["layer", "quantity", "before", "after", "change"]),
        losses.estimates() if losses else None,
    )


def _by_token(batch: Batch) -> Any:
    """The quantities for the erasure score. One that came by step is averaged over each patch."""
    if not (isinstance(batch, Patched) and batch.trailing):
        return batch.target
    quantities = named_targets(batch.target)
    for name, trailing in batch.trailing.items():
        quantities[name] = quantities[name].reshape(*quantities[name].shape[:2], -1, *trailing).mean(2)
    return quantities.get("", quantities)


def _paired(
    before: nn.Module, after: nn.Module, layers: Names | Mapping[str, Names]
) -> tuple[list[tuple[str, str]], set[tuple[str, str]]]:
    """The pairs of layers, and those of them that are there only to fill a matrix."""
    if isinstance(layers, Mapping) and layers:
        blocks = [list(product(find_layers(before, a), find_layers(after, b))) for a, b in layers.items()]
    else:
        patterns = listed(layers)
        known = [[pattern for pattern in patterns if _matches(model, pattern)] for model in (before, after)]
        # A name that neither model has goes to the first, whose error lists the nearest.
        old = find_layers(before, [p for p in patterns if p in known[0] or p not in known[1]] or patterns)
        new = find_layers(after, known[1] or patterns)
        namesakes = {plain_name(name): name for name in new}
        same = set(map(plain_name, old)) == namesakes.keys()
        blocks = [[(name, namesakes[plain_name(name)])] for name in old] if same else [list(product(old, new))]
    pairs = list(dict.fromkeys(pair for block in blocks for pair in block))
    return pairs, set(pairs) - {block[0] for block in blocks if len(block) == 1}


def _matches(model: nn.Module, pattern: str) -> bool:
    with suppress(InputError):
        return bool(find_layers(model, pattern))
    return False


class _Reader:
    """One model's layers on the latest batch: which samples are `kept`, and their `rows` of features."""

    def __init__(self, model: nn.Module, layers: list[str], feature_axis: int | None, forward: Forward) -> None:
        self.model, self.layers, self.forward = model, list(dict.fromkeys(layers)), forward
        self._given = feature_axis
        self._axes: dict[str, int] = {}
        self._widths: dict[str, int] = {}
        self.kept: dict[str, Array] = {}
        self.rows: dict[str, Array] = {}

    def run(self, where: str, batch: Batch) -> Any:
        """Read a batch, and give the model's output."""
        with (
            warning_of_keys(self.model, [] if self._axes else self.layers),
            recording(self.model, self.layers) as found,
        ):
            output = call(self.model, batch.inputs, self.forward)
        self._axes = self._axes or settled_axes(self.model, batch.inputs, self.layers, self._given, self.forward)
        for layer, axis in self._axes.items():
            values = to_numpy(select(layer, found[layer], -1))
            if values.ndim < 2 or not -values.ndim <= axis < values.ndim:
                raise InputError(
                    f"Layer {layer!r} gives shape {values.shape}, with no feature axis {axis} beside rows."
                )
            values = np.moveaxis(values, axis, -1)
            values = np.concatenate([values.real, values.imag], -1) if values.dtype.kind == "c" else values
            *shape, width = values.shape
            if width != self._widths.setdefault(layer, width):
                raise InputError(
                    f"Layer {layer!r} has {width} features in {where}, not {self._widths[layer]}. Check feature_axis."
                )
            mask = self._mask(layer, batch, tuple(shape))
            if mask.shape != tuple(shape[: mask.ndim]):
                raise InputError(
                    f"The mask of {where} has shape {mask.shape}. Give it the samples' shape, {(*shape,)}."
                )
            self.kept[layer] = spread(mask, tuple(shape))
            self.rows[layer] = values[self.kept[layer]]
            if not np.isfinite(self.rows[layer]).all():
                raise InputError(f"Layer {layer!r} gives NaN or infinity in {where}. Leave that out with a mask.")
        return output

    def _mask(self, layer: str, batch: Batch, shape: tuple[int, ...]) -> Array:
        if isinstance(batch, Patched):
            batch.patches.require_tokens(layer, tokens := (*shape, 1)[1])
            return np.asarray(batch.mask.any(1) if tokens == 1 else batch.mask != 0)
        real = token_mask(self.model, layer, batch.inputs)
        mask = both(batch.mask, real if real is not None and real.shape == shape[:2] else None)
        return np.ones((), bool) if mask is None else to_numpy(mask) != 0
