"""Seeing through `torch.compile`, whose graphs skip any hook that was added after they were traced."""

import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import nn

WRAPPED = "_orig_mod"  # the child under which torch.compile keeps a module


def eagerly() -> AbstractContextManager[Any]:
    """Inside the block, compiled code runs as plain Python. Its graphs are kept for afterwards."""
    # Nothing is compiled before the compiler is imported, which takes seconds.
    if "torch._dynamo" not in sys.modules or torch.compiler.is_compiling():
        return nullcontext()
    return torch.compiler.set_stance("force_eager")


def uncompiled(module: nn.Module) -> nn.Module:
    """The module that `torch.compile` wrapped, or `module` itself."""
    inner = module._modules.get(WRAPPED)
    return module if inner is None else uncompiled(inner)


def uncompiled_function(function: Any) -> Any:
    """The function or method that `torch.compile` wrapped, or `function` itself."""
    inner = getattr(function, "__dict__", {}).get("_torchdynamo_orig_callable")
    return function if inner is None else uncompiled_function(inner)


def plain_name(name: str) -> str:
    """A module's or parameter's name as it was before compiling."""
    return ".".join(part for part in name.split(".") if part != WRAPPED)
