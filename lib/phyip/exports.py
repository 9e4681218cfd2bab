"""A package's public names load on first use, so that the command line and the numpy-only parts start without torch."""

import ast
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any


def lazily(package: str) -> tuple[list[str], Callable[[str], Any], Callable[[], list[str]]]:
    """`__all__`, `__getattr__` and `__dir__` for a package that imports its names under `if TYPE_CHECKING`."""
    body = ast.parse(Path(str(sys.modules[package].__file__)).read_bytes()).body
    lines = [line for block in body if isinstance(block, ast.If) for line in block.body]
    homes = {alias.name: str(line.module) for line in lines if isinstance(line, ast.ImportFrom) for alias in line.names}

    def load(name: str) -> Any:
        if homes.get(name, package) != package:
            return getattr(__import__(homes[name], fromlist=[name]), name)
        if not name.startswith("__") and importlib.util.find_spec(f"{package}.{name}"):
            return importlib.import_module(f"{package}.{name}")
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return sorted(homes), load, lambda: sorted(homes)
