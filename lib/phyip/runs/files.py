"""Atomic writes, canonical recipes and versioned tensor files."""

import dataclasses
import hashlib
import json
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save

from phyip.errors import InputError

TENSOR_FORMAT = 1


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        yield scratch
        os.replace(scratch, path)
    finally:
        scratch.unlink(missing_ok=True)


def plain(recipe: Any) -> Any:
    """Turn nested dataclasses, tuples and numpy scalars into what JSON gives back."""
    return json.loads(
        json.dumps(recipe, default=lambda x: x.item() if hasattr(x, "item") else dataclasses.asdict(x), sort_keys=True)
    )


def digest(recipe: Any) -> str:
    """A short name that changes when any field of `recipe` does."""
    return hashlib.sha256(json.dumps(plain(recipe)).encode()).hexdigest()[:16]


def require_format(path: Path, found: object, supported: int) -> None:
    """Refuse a file that this release cannot read in full."""
    if found != supported:
        raise InputError(
            f"{path} has format version {found!r}, and this phyip reads version {supported}. "
            "Upgrade phyip, or point it at another file."
        )


def save_tensors(path: Path, tensors: Mapping[str, torch.Tensor], about: Mapping[str, Any]) -> None:
    """Write a safetensors file whose header holds `about` as JSON."""
    # The clones separate tied weights, which safetensors refuses.
    copies = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    header = json.dumps({"format": TENSOR_FORMAT, **plain(dict(about))})
    with atomic(path) as scratch:
        scratch.write_bytes(save(copies, {"phyip": header}))


def load_tensors(path: Path) -> tuple[dict[str, torch.Tensor], dict[str, Any]]:
    """Read back what `save_tensors` wrote. No code in the file is run."""
    with safe_open(path, framework="pt") as file:
        about = json.loads((file.metadata() or {}).get("phyip", "{}"))
        require_format(path, about.get("format"), TENSOR_FORMAT)
        return {name: file.get_tensor(name) for name in file.keys()}, about  # noqa: SIM118
