"""Acting on the directions that a probe reads: removing them as a model runs, or protecting them as it is tuned."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy  # its parts load when they are first used
import torch
from torch import Tensor, nn

from phyip.adaptation.labelled import regrouped
from phyip.adaptation.trainable import DifferentiableLayer, too_few_rows
from phyip.arrays import to_numpy
from phyip.errors import InputError
from phyip.probing.axes import axis_of_width, settled_axes
from phyip.probing.calling import Forward
from phyip.probing.capturing import Calls, capture, editing_each, find_layers
from phyip.probing.ridge import Probe


def removing(
    model: nn.Module, layer: str, directions: Any, *, centre: Any = 0.0, feature_axis: int | None = None
) -> AbstractContextManager[None]:
    """Inside the `with` block, the layer's output has no variation along `directions`.

    Each output h becomes h − Q Qᵀ (h − centre), where the columns of Q are an orthonormal basis of the directions.

    Args:
        model: Any module. No weight is changed.
        layer: A name or glob, as for `phyip.capture`. With a key or a token, only that part is changed.
        directions: Of shape (width,) or (count, width), or a probe. They need not be orthogonal.
        centre: Of shape (width,). Along the directions, the output takes this point's value. The
            layer's mean keeps the output in the range that later layers know.
        feature_axis: The output's axis of features. By default the module's type and the directions'
            width decide, and where they cannot, an error asks for it.
    """
    rows = np.atleast_2d(to_numpy(getattr(directions, "weight", directions))).astype(float)
    if rows.ndim != 2 or not np.isfinite(rows).all():
        raise InputError("Give finite directions of shape (width,) or (count, width).")
    width = rows.shape[1]
    basis = torch.tensor(scipy.linalg.orth(rows.T))
    point = torch.tensor(to_numpy(centre))
    if point.shape not in ((), (width,)):
        raise InputError(f"The centre has shape {tuple(point.shape)}. Give it one value for each of {width} features.")

    def project(name: str, output: Tensor) -> Tensor:
        axis = axis_of_width(model, name, output.shape, width) if feature_axis is None else feature_axis
        features = output.movedim(axis, -1)
        if features.shape[-1] != width:
            raise InputError(
                f"Layer {name!r} has {features.shape[-1]} features, and the directions {width}. Check feature_axis."
            )
        along = (features - point.to(features)) @ basis.to(features)
        return (features - along @ basis.to(features).T).movedim(-1, axis)

    return editing_each(model, {name: partial(project, name) for name in find_layers(model, layer)})


@dataclass(frozen=True, eq=False)
class Protection:
    """A probe whose prediction the `protected` method keeps as it was before tuning.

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
    backbone: nn.Module, protect: Protection, feature_axis: int | None, forward: Forward, calls: Calls | None
) -> Callable[[int], Tensor]:
    """The penalty as a function of the step: strength · mean (W (h − h₀))² / var(W h₀), for the probe's weight W.

    h₀ is the layer's output as `backbone` is now. The steps take the protected batches in turn.
    """
    if not isinstance(protect.inputs, list | tuple) or not protect.inputs:
        raise InputError("A Protection needs a list of at least one batch of inputs, such as [x].")
    layer = protect.layer
    batches = list(regrouped(protect.inputs, too_few_rows(backbone, None, forward)))
    outputs = [capture(backbone, inputs, layer, calls=calls, forward=forward) for inputs in batches]
    if list(outputs[0]) != [layer]:
        raise InputError(f"A Protection needs the full name of one layer, not {layer!r}.")
    axis = settled_axes(backbone, batches[0], [layer], feature_axis, forward, -1 if calls is None else calls)[layer]
    before = [output[layer].movedim(axis, -1) for output in outputs]
    predictions = np.concatenate([protect.probe.predict(h.flatten(0, -2)) for h in before])
    deviation = predictions.var(0).mean() ** 0.5
    weight = torch.tensor(np.atleast_2d(protect.probe.weight) / deviation).to(before[0])
    output_of = DifferentiableLayer(backbone, layer, forward, calls, batches[0])

    def at(step: int) -> Tensor:
        index = step % len(batches)
        change = output_of(batches[index]).movedim(axis, -1) - before[index]
        return protect.strength * (change @ weight.T).square().mean()

    return at
