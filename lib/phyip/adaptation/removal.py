"""Taking directions out of a layer while the model runs."""

from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch
from scipy.linalg import orth
from torch import nn

from phyip.arrays import to_numpy
from phyip.errors import InputError
from phyip.probing.features.capture import editing, find_layers


def removing(
    model: nn.Module, layer: str, directions: Any, *, centre: Any = 0.0, feature_axis: int = -1
) -> AbstractContextManager[None]:
    """Inside the `with` block, the layer's output has no variation along `directions`.

    Args:
        model: Any module. No weight is changed.
        layer: The full name of one module.
        directions: Of shape (width,) or (count, width), or a probe. They need not be orthogonal.
        centre: Of shape (width,). Along the directions, the output takes this point's value. The
            layer's mean keeps the output in the range that later layers know.
        feature_axis: The output's axis of features.
    """
    rows = np.atleast_2d(to_numpy(getattr(directions, "weight", directions))).astype(float)
    if find_layers(model, layer) != [layer] or rows.ndim != 2 or not np.isfinite(rows).all():
        raise InputError("Give the full name of one layer, and finite directions of shape (width,) or (count, width).")
    basis, point = torch.tensor(orth(rows.T)), torch.tensor(to_numpy(centre))

    if point.shape not in ((), (len(basis),)):
        raise InputError(
            f"The centre has shape {tuple(point.shape)}. Give it one value for each of {len(basis)} features."
        )

    def project(output: torch.Tensor) -> torch.Tensor:
        features = output.movedim(feature_axis, -1)
        if features.shape[-1] != len(basis):
            raise InputError(
                f"Layer {layer!r} has {features.shape[-1]} features, and the directions {len(basis)}. "
                "Check feature_axis."
            )
        along = (features - point.to(features)) @ basis.to(features)
        return (features - along @ basis.to(features).T).movedim(-1, feature_axis)

    return editing(model, layer, project)
