"""What differs about a model of the `transformers` package. Its classes are known by name, so nothing imports it."""

from itertools import chain
from typing import Any

from torch import nn


def is_a(module: object, name: str) -> bool:
    """Whether this is an instance of the class that has this name in `transformers`."""
    return any(kind.__name__ == name and kind.__module__.startswith("transformers.") for kind in type(module).__mro__)


def hub_models(model: object) -> list[Any]:
    """The outermost `PreTrainedModel`s in a module, which may be one itself."""
    if is_a(model, "PreTrainedModel"):
        return [model]
    return [found for child in model.children() for found in hub_models(child)] if isinstance(model, nn.Module) else []


def initialise(module: nn.Module, owner: Any = None) -> None:
    """Give each module the weights from which its makers' training would start, by the `PreTrainedModel` that owns it.

    The package's own walk is not used: in a class from another package it skips modules that hold no weight directly.
    """
    owner = module if is_a(module, "PreTrainedModel") else owner
    for child in module.children():
        initialise(child, owner)
    if owner is not None:
        # An initialiser passes over a tensor with this mark, which loading a checkpoint sets.
        for tensor in chain(module.parameters(recurse=False), module.buffers(recurse=False)):
            vars(tensor).pop("_is_hf_initialized", None)
        owner._init_weights(module)
