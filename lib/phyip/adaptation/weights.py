"""How far the parameters of one model lie from another's."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn

from phyip.errors import InputError
from phyip.probing import hub_models, plain_name


def parameters_of(module: nn.Module) -> dict[str, Tensor]:
    """Each parameter under each of its names, as if nothing were compiled."""
    return {plain_name(name): p.detach() for name, p in module.named_parameters(remove_duplicate=False)}


def _shapes(module: nn.Module) -> dict[str, torch.Size]:
    return {name: parameter.shape for name, parameter in parameters_of(module).items()}


def precise(parameter: Tensor) -> Tensor:
    """On the CPU and in double precision, where a square does not overflow."""
    return parameter.cpu().to(torch.promote_types(parameter.dtype, torch.float64))


def relative_change(pairs: Iterable[tuple[Tensor, Tensor | None]]) -> float:
    """‖θ' - θ‖ / ‖θ‖ over pairs (θ, θ'). NaN if a θ' is missing or has another shape."""
    norms = []
    for old, new in pairs:
        if new is None or new.shape != old.shape:
            return np.nan
        norms.append([float((precise(new) - precise(old)).norm()), float(precise(old).norm())])
    change, size = np.linalg.norm(np.reshape(norms, (-1, 2)), axis=0)
    return float(change / size) if size else np.nan


def change_if_alike(before: nn.Module, after: nn.Module) -> float:
    """`weight_change`, or NaN for modules whose parameters differ in name or shape."""
    old, new = parameters_of(before), parameters_of(after)
    # A language model's embedding is often its head too, and is then one matrix.
    names = [plain_name(name) for name, _ in before.named_parameters()] if hub_models(before) else old
    return relative_change((old[name], new[name]) for name in names) if old.keys() == new.keys() else np.nan


def weight_change(before: nn.Module, after: nn.Module) -> float:
    """‖θ' - θ‖ / ‖θ‖ in the Frobenius norm, over all parameters of two modules."""
    if _shapes(before) != _shapes(after):
        raise InputError("The two models have different parameters. Of an adapted model, compare its `backbone`.")
    return change_if_alike(before, after)
