"""The erasure score: how much less the neurons that moved most say about a quantity (Eq. 9 of Internò et al.)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from torch import nn

from phyip.adaptation.weights import parameters_of, precise
from phyip.arrays import Array, spread, to_numpy
from phyip.errors import InputError
from phyip.probing import Moments, is_a, module_of

MOST_CHANGED = 0.2  # the share of neurons that the erasure score looks at


class Erasure:
    """The correlations of one layer's most changed neurons with each quantity, before and after."""

    def __init__(self, before: nn.Module, after: nn.Module, layer: str) -> None:
        old, new = (parameters_of(module_of(model, layer)).get("weight") for model in (before, after))
        if old is None or new is None:
            raise InputError(f"The erasure score needs a module with a weight, and {layer!r} has none of its own.")
        if old.shape != new.shape:
            raise InputError(f"The erasure score follows single neurons, so {layer!r} needs one shape in both models.")
        if is_a(module_of(before, layer), "Conv1D"):  # GPT-2's linear map, which has a column for each output
            old, new = old.T, new.T
        moved = to_numpy((precise(new) - precise(old)).reshape(len(old), -1).norm(dim=1))
        self.layer, self.width = layer, len(old)
        self._chosen = np.argsort(-moved, kind="stable")[: max(1, round(MOST_CHANGED * len(old)))]
        self._names: list[str] = []
        self._moments: Moments | None = None

    def add(self, where: str, old: Array, new: Array, target: Any, kept: Array) -> None:
        """Take in both models' features at the samples that are `kept`."""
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
        scatter, width = self._moments.statistics()[2], self._moments.width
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
