"""Nested results as one `.npz` file: a JSON manifest, with arrays beside it. Nothing is pickled."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from phyip.errors import InputError
from phyip.estimate import Estimate
from phyip.runs.store.files import DamagedFileError, atomic, require_format

ARCHIVE_FORMAT = 1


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
