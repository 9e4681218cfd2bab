"""A penalty that keeps a probe's prediction as it was while the model is tuned."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from phyip.adaptation.gradients import differentiable, must_force
from phyip.adaptation.lone_rows import regrouped
from phyip.errors import InputError
from phyip.probing import Forward, Probe, capture, settled_axes


@dataclass(frozen=True, eq=False)
class Protection:
    """What the `protected` method must spare.

    The loss gains `strength` times the mean squared change in the probe's prediction, over its
    variance. Activations stay free to move in every direction that the probe gives no weight.

    Attributes:
        layer: The layer that the probe was fitted to.
        probe: Fitted on the model before tuning.
        inputs: Batches of unlabelled inputs on which the probe's prediction is held.
        strength: The weight of the penalty beside the loss, whose target has unit variance.
    """

    layer: str
    probe: Probe
    inputs: Sequence[Any]
    strength: float = 1.0


def penalty(
    backbone: nn.Module, protect: Protection, feature_axis: int | None, forward: Forward, refused: Callable[[Any], bool]
) -> Callable[[int], Tensor]:
    """The penalty at each step, for the change in `backbone` from what it is now."""
    if not isinstance(protect.inputs, list | tuple) or not protect.inputs:
        raise InputError("A Protection needs a list of at least one batch of inputs, such as [x].")
    layer, batches = protect.layer, list(regrouped(protect.inputs, refused))
    outputs = [capture(backbone, inputs, layer, forward=forward) for inputs in batches]
    if list(outputs[0]) != [layer]:
        raise InputError(f"A Protection needs the full name of one layer, not {layer!r}.")
    axis = settled_axes(backbone, batches[0], [layer], feature_axis, forward)[layer]
    before = [output[layer].movedim(axis, -1) for output in outputs]
    variance = np.concatenate([protect.probe.predict(h.flatten(0, -2)) for h in before]).var(0).mean()
    weight = torch.tensor(np.atleast_2d(protect.probe.weight) / variance**0.5).to(before[0])
    forced = must_force(backbone, batches[0], layer, forward)

    def at(step: int) -> Tensor:
        index = step % len(before)
        now = differentiable(backbone, batches[index], layer, forward, forced=forced).movedim(axis, -1)
        return protect.strength * ((now - before[index]) @ weight.T).square().mean()

    return at
