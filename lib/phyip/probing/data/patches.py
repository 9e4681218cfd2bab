"""Layers that have one token for each patch of several time steps. A token's steps become its target's components."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np

from phyip.arrays import Array, to_numpy, unmasked
from phyip.errors import InputError
from phyip.probing.data.batches import Batch, named_targets
from phyip.probing.data.layout import MisfitError
from phyip.probing.features.calling import tensors_in


@dataclass(frozen=True)
class Patches:
    """`steps` cut into patches of `size`, counted back from the last step. The first patch may be short."""

    size: int
    steps: int

    @property
    def missing(self) -> int:
        """The steps that the first patch lacks."""
        return -self.steps % self.size

    def require_tokens(self, layer: str, tokens: int) -> None:
        """Refuse a layer that has neither a token for each patch nor one for the whole series."""
        if tokens not in (1, wanted := (self.steps + self.missing) // self.size):
            raise MisfitError(
                f"Layer {layer!r} has {tokens} tokens, and {self.steps} steps make {wanted} patches of {self.size}. "
                f"Check patch, and slice off any special token, as in '{layer.partition('[')[0]}[:, :-1]' for one "
                "at the end or [:, 1:] for one at the start."
            )

    def spans(self, values: Any) -> bool:
        """Whether these values have an entry for each step."""
        return tuple(np.shape(values)[1:2]) == (self.steps,)

    def folded(self, values: Array) -> Array:
        """(rows, steps, ...) as (rows, tokens, components), with 0 for missing steps. Any other shape stays."""
        if not self.spans(values):
            return values
        whole = np.pad(values.reshape(len(values), self.steps, -1), [(0, 0), (self.missing, 0), (0, 0)])
        return whole.reshape(len(values), -1, self.size * whole.shape[2])

    def unfolded(self, values: Any, trailing: tuple[int, ...] = (-1,)) -> Any:
        """An array or tensor of (rows, tokens, components) as (rows, steps, *trailing)."""
        return values.reshape(len(values), values.shape[1] * self.size, *trailing)[:, self.missing :]


@dataclass(frozen=True, eq=False)
class Patched(Batch):
    """A batch whose labels are by token. Its inputs are as they were.

    Attributes:
        trailing: For each target that came by step, its shape after the steps.
    """

    patches: Patches = field(kw_only=True)
    trailing: dict[str, tuple[int, ...]] = field(kw_only=True)


def require_patch(size: Any) -> None:
    """Refuse a size that is neither None nor a count of steps."""
    if size is not None and (not isinstance(size, Integral) or isinstance(size, bool) or size < 1):
        raise InputError(f"patch is the number of time steps in one token, such as 16, not {size!r}.")


def patched(batch: Batch, size: int) -> Patched:
    """A token counts if all of its steps do. A step at which the series is NaN is padding."""
    series = next((to_numpy(values) for _, values in tensors_in(batch.inputs) if values.ndim > 1), None)
    if series is None:
        raise InputError("With patch, the inputs must hold a series of shape (rows, steps, ...). Add an axis of rows.")
    patches, targets = Patches(int(size), series.shape[1]), named_targets(batch.target) if _any(batch.target) else {}
    by_step = {name: values for name, values in targets.items() if patches.spans(values)}
    shown = [visible for values in by_step.values() if (visible := unmasked(values)) is not None]
    counts = patches.folded(np.asarray(~np.isnan(series.reshape(*series.shape[:2], -1)).all(2))).all(2)
    for name, values in {"target": by_step.values(), "mask": [] if batch.mask is None else [batch.mask]}.items():
        if any(np.shape(each)[:1] != series.shape[:1] for each in values):
            raise InputError(f"With patch, the {name} needs the series' {len(series)} rows on axis 0.")
    for visible in shown:
        counts = counts & patches.folded(visible).all(2)
    if batch.mask is not None:
        mask = to_numpy(batch.mask)
        if mask.shape[1:] not in ((), (patches.steps,), counts.shape[1:]):
            raise InputError(f"With patch, a mask has the shape {series.shape[:2]} of the steps, not {mask.shape}.")
        counts = counts * (patches.folded(mask).min(2) if patches.spans(mask) else mask.reshape(len(mask), -1))

    def by_token(given: Any) -> Any:
        if isinstance(given, Mapping):
            return {name: by_token(values) for name, values in given.items()}
        return patches.folded(to_numpy(given)) if patches.spans(given) else given

    weights = by_token(batch.weights).mean(2) if patches.spans(batch.weights) else batch.weights
    labels = by_token(batch.target), counts, weights, batch.ids, by_token(batch.previous), batch.volumes
    trailing = {name: tuple(np.shape(values)[2:]) for name, values in by_step.items()}
    return Patched(batch.inputs, *labels, patches=patches, trailing=trailing)


def _any(target: Any) -> bool:
    return target is not None and not (isinstance(target, Mapping) and not target)
