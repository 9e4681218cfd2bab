"""A tuned model: a backbone, and a linear head on one of its layers."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from phyip.adaptation.labelled import Spread
from phyip.errors import InputError
from phyip.probing import (
    Batch,
    Forward,
    Layout,
    Patched,
    Placement,
    Split,
    activations,
    frozen,
    method_of,
    preparing,
    recording,
    select,
)


class Adapted(nn.Module):
    """A tuned copy, `backbone`, with a linear `head` on one layer. It takes the inputs of the original model.

    Attributes:
        losses: The mean training loss of each 50 steps, relative to the target's variance.
        extent: With `pool="sum"`, the mean number or volume of the cells in training. The head reads sums over this.
    """

    mean: Tensor
    scale: Tensor
    extent = 1.0
    _forward: Forward = None
    _names: dict[str, list[Any]] | None = None
    _needs_volumes = False
    _patch: int | None = None
    _by_step = False

    def __init__(
        self, backbone: nn.Module, layer: str, layout: Layout, width: int, targets: np.ndarray | Spread
    ) -> None:
        super().__init__()
        self.backbone, self.layer, self.layout = backbone, layer, layout
        like = next(backbone.parameters())
        spread = targets if isinstance(targets, Spread) else Spread().add(targets)
        self.head = nn.Linear(width, len(spread.mean)).to(like.device, like.real.dtype)
        # In float64, so that the target's units and offset cost the model no precision.
        self.register_buffer("mean", torch.tensor(spread.mean, device=like.device))
        self.register_buffer("scale", torch.tensor(spread.variance.mean() ** 0.5, device=like.device))
        self.losses: list[float] = []

    def expect(
        self, forward: Forward, names: dict[str, list[Any]], *, volumes: bool, first: Batch | None = None
    ) -> None:
        """Keep how training ran the backbone: the method, the order of its inputs' columns, volumes and patches."""
        self._patch, self._by_step = (
            (first.patches.size, bool(first.trailing)) if isinstance(first, Patched) else (None, False)
        )
        # Not by assignment, which would adopt a module as a child.
        vars(self).update(_forward=forward, _names=names, _needs_volumes=volumes)

    def from_features(self, features: Tensor) -> Tensor:
        """The target in its own units and in float64, from the layer's pooled features."""
        return self.head((features / self.extent).to(self.head.weight)).double() * self.scale + self.mean

    def _from_output(self, output: Tensor, batch: Batch) -> Tensor:
        if self._needs_volumes and batch.volumes is None:
            raise InputError(
                "This model was tuned to sum over cells by their volumes. Call predict(inputs, volumes=...)."
            )
        batch = preparing(self.backbone, self.layer, self._patch)(batch)
        placement = Placement("the batch to predict", batch, self.layout)
        values = self.from_features(placement.features(self.layer, self.layout.arrange(self.layer, output)))
        return batch.patches.unfolded(values) if isinstance(batch, Patched) and self._by_step else values

    def forward(self, *args: Any, **kwargs: Any) -> Tensor:
        """The target in its own units and in float64, of shape (rows, positions..., components). It takes no mask."""
        inputs = (*args, kwargs) if args and kwargs else kwargs or (args[0] if len(args) == 1 else args)
        with recording(self.backbone, [self.layer]) as outputs:
            if (method := method_of(self.backbone, self._forward)) is None:
                self._forward(self.backbone, inputs)  # type: ignore[misc, operator]
            else:
                method(*args, **kwargs)
        return self._from_output(select(self.layer, outputs[self.layer], -1), Batch(inputs, None))

    def predict(self, inputs: Any, *, mask: Any = None, volumes: Any = None) -> np.ndarray:
        """`forward` without gradients, as an array. `mask` and `volumes` say what to pool, as in a `Batch`.

        A whole `Batch` will do in place of all three. Its target is not read.
        """
        batch = inputs if isinstance(inputs, Batch) else Batch(inputs, None)
        given = {name: value for name, value in {"mask": mask, "volumes": volumes}.items() if value is not None}
        batches = [replace(batch, target=None, previous=None, **given)]
        [(_, batch)] = Split("prediction", batches, dict(self._names or {})).read("reading")
        with frozen(self):
            output = activations(self.backbone, batch.inputs, [self.layer], forward=self._forward)[self.layer]
            return self._from_output(output, batch).numpy(force=True)
