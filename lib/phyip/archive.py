"""The two binary formats. Both carry a version and checksums, and neither holds pickled objects.

A result is an `.npz` file: a JSON manifest with arrays beside it. Weights are a safetensors file with a JSON header.
"""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open

from phyip.errors import InputError
from phyip.estimate import Estimate
from phyip.files import DamagedFileError, atomic, plain, require_format

ARCHIVE_FORMAT = 1
TENSOR_FORMAT = 1


def save(path: Path, value: Any) -> None:
    """Write any nesting of dicts, lists, tuples, scalars, arrays, tables and estimates.

    Tables keep their columns but not their index.
    """
    arrays: dict[str, Any] = {}
    manifest = json.dumps({"format": ARCHIVE_FORMAT, "value": _encode(value, arrays)})
    with atomic(path) as scratch, scratch.open("wb") as file:
        np.savez(file, manifest=np.frombuffer(manifest.encode(), np.uint8), **arrays)


def load(path: Path) -> Any:
    """Read back what `save` wrote. Every array is checked against its checksum."""
    content = path.read_bytes()
    # Damage can raise almost anything in zipfile and numpy. The bytes are in memory, so no disk error is hidden.
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as members:
            arrays = {
                name.removesuffix(".npy"): np.load(io.BytesIO(members.read(name)), allow_pickle=False)
                for name in members.namelist()
            }
        manifest = json.loads(arrays["manifest"].tobytes())
        value = _decode(manifest["value"], arrays) if manifest["format"] == ARCHIVE_FORMAT else None
    except MemoryError:
        raise
    except Exception as error:
        raise DamagedFileError(f"{path} is damaged, or phyip did not write it ({error}).") from error
    require_format(path, manifest["format"], ARCHIVE_FORMAT)
    return value


def _encode(value: Any, arrays: dict[str, Any]) -> Any:
    match value:
        case np.generic():
            return value.item()
        case None | bool() | int() | float() | str():
            return value
        case np.ndarray() if not value.dtype.hasobject:
            arrays[name := f"array{len(arrays)}"] = value
            return {"array": name}
        case Estimate():
            node = {"estimate": [value.value, value.low, value.high]}
            return node if value.samples is None else node | {"samples": _encode([value.samples, value.limits], arrays)}
        case pd.DataFrame():
            columns = {name: c.to_numpy() if c.dtype.kind in "biuf" else c.tolist() for name, c in value.items()}
            return {"table": _encode(columns, arrays)}
        case dict():
            return {"dict": [[_encode(key, arrays), _encode(item, arrays)] for key, item in value.items()]}
        case list() | tuple():
            return {"list" if isinstance(value, list) else "tuple": [_encode(item, arrays) for item in value]}
    raise InputError(
        f"A {type(value).__name__} cannot be stored. Return numeric arrays, tables, dicts, lists or scalars."
    )


def _decode(node: Any, arrays: Any) -> Any:
    match node:
        case {"array": name}:
            return arrays[name]
        case {"estimate": _, "samples": samples}:
            return Estimate.from_samples(*_decode(samples, arrays))
        case {"estimate": numbers}:
            return Estimate(*numbers)
        case {"table": columns}:
            return pd.DataFrame(_decode(columns, arrays))
        case {"dict": pairs}:
            return {_decode(key, arrays): _decode(item, arrays) for key, item in pairs}
        case {"list": items}:
            return [_decode(item, arrays) for item in items]
        case {"tuple": items}:
            return tuple(_decode(item, arrays) for item in items)
    return node


def _checksum(tensors: Mapping[str, torch.Tensor], about: Mapping[str, Any]) -> int:
    checksum = zlib.crc32(json.dumps(about, sort_keys=True).encode())
    for name, tensor in sorted(tensors.items()):
        checksum = zlib.crc32(f"{name} {tensor.dtype} {list(tensor.shape)}".encode(), checksum)
        checksum = zlib.crc32(tensor.flatten().view(torch.uint8).numpy().data, checksum)
    return checksum


def save_tensors(path: Path, tensors: Mapping[str, torch.Tensor], about: Mapping[str, Any]) -> None:
    """Write a safetensors file whose header holds `about` and a checksum as JSON."""
    # The clones separate tied weights, which safetensors refuses.
    copies = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    header = {"format": TENSOR_FORMAT, **plain(dict(about))}
    header["crc32"] = _checksum(copies, header)
    with atomic(path) as unfinished:
        unfinished.write_bytes(safetensors.torch.save(copies, {"phyip": json.dumps(header)}))


def load_tensors(path: Path) -> tuple[dict[str, torch.Tensor], dict[str, Any]]:
    """Read back what `save_tensors` wrote, and verify its checksum if it has one. No code in the file is run."""
    try:
        with safe_open(path, framework="pt") as file:
            about = json.loads((file.metadata() or {})["phyip"])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, KeyError, ValueError) as error:
        raise DamagedFileError(f"{path} is damaged, or phyip did not write it ({error}).") from error
    if "crc32" in about and about.pop("crc32") != _checksum(tensors, about):
        raise DamagedFileError(f"{path} is damaged: its checksum does not match.")
    require_format(path, about.get("format"), TENSOR_FORMAT)
    return tensors, about
