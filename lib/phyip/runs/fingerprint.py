"""A digest of the code and shipped weights that a function's result can depend on."""

import ast
import hashlib
from functools import cache
from importlib.metadata import distributions
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
NUMERICAL_LIBRARIES = ("numpy", "scipy", "torch", "numba", "neuraloperator", "the_well", "pyoperon", "pysr", "pacmap")


@cache
def _imported_files(package: Path, code: bytes) -> frozenset[Path]:
    names: set[str] = set()
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names |= {f"{node.module}", *(f"{node.module}.{alias.name}" for alias in node.names)}
    stems = [package.joinpath(*name.split(".")[1:]) for name in names if name.split(".")[0] == "phyip"]
    return frozenset(
        file for stem in stems for file in (stem.with_suffix(".py"), stem / "__init__.py") if file.is_file()
    )


@cache
def _weights_digest(file: Path, *stamp: int) -> str:
    """Weights are large, so they are read again only when their `stamp` changes."""
    return hashlib.sha256(file.read_bytes()).hexdigest()


@cache
def _versions() -> tuple[str, ...]:
    return tuple(f"{name}={found.version}" for name in NUMERICAL_LIBRARIES for found in distributions(name=name))


def fingerprint(source: Path) -> str:
    """Digest `source`, every phyip module it reaches by imports, and the `weights` folders beside them."""
    reached: dict[Path, bytes] = {}
    waiting = {source}
    while waiting:
        file = waiting.pop()
        reached[file] = file.read_bytes()
        waiting |= _imported_files(PACKAGE, reached[file]).difference(reached)
    parts = [hashlib.sha256(code).hexdigest() for code in reached.values()]
    for folder in {file.parent for file in reached}:
        for file in folder.glob("weights/*.safetensors"):
            parts.append(_weights_digest(file, file.stat().st_size, file.stat().st_mtime_ns))
    return hashlib.sha256(" ".join([*sorted(parts), *_versions()]).encode()).hexdigest()
