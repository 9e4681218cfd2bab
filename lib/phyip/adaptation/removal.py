"""Taking directions out of a layer while the model runs."""

from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy.linalg import orth
from torch import nn

from phyip.arrays import to_numpy
from phyip.errors import InputError
from phyip.probing import axis_of_width, editing_each, find_layers


def removing(
    model: nn.Module, layer: str, directions: Any, *, centre: Any = 0.0, feature_axis: int | None = None
) -> AbstractContextManager[None]:
    """Inside the `with` block, the layer's output has no variation along `directions`.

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
    basis, point = torch.tensor(orth(rows.T)), torch.tensor(to_numpy(centre))

    if point.shape not in ((), (len(basis),)):
        raise InputError(
            f"The centre has shape {tuple(point.shape)}. Give it one value for each of {len(basis)} features."
        )

    def project(name: str, output: torch.Tensor) -> torch.Tensor:
        axis = axis_of_width(model, name, output.shape, len(basis)) if feature_axis is None else feature_axis
        features = output.movedim(axis, -1)
        if features.shape[-1] != len(basis):
            raise InputError(
                f"Layer {name!r} has {features.shape[-1]} features, and the directions {len(basis)}. "
                "Check feature_axis."
            )
        along = (features - point.to(features)) @ basis.to(features)
        return (features - along @ basis.to(features).T).movedim(-1, axis)

    return editing_each(model, {name: partial(project, name) for name in find_layers(model, layer)})
