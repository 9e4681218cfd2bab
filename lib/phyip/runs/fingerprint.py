"""A digest of the code and shipped weights that a function's result can depend on."""

import ast
import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
NUMERICAL_LIBRARIES = ("numpy", "scipy", "torch")


def _imported_files(source: Path) -> set[Path]:
    names: list[str] = []
    for node in ast.walk(ast.parse(source.read_bytes())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [f"{node.module}", *(f"{node.module}.{alias.name}" for alias in node.names)]
    stems = [PACKAGE.joinpath(*name.split(".")[1:]) for name in names if name.split(".")[0] == "phyip"]
    return {file for stem in stems for file in (stem.with_suffix(".py"), stem / "__init__.py") if file.is_file()}


@cache
def fingerprint(source: Path) -> str:
    """Digest `source`, every phyip module it reaches by imports, and the `weights` folders beside them."""
    reached, waiting = set(), {source}
    while waiting:
        file = waiting.pop()
        reached.add(file)
        waiting |= _imported_files(file) - reached
    reached |= {weights for file in reached for weights in file.parent.glob("weights/*.safetensors")}
    parts = sorted(hashlib.sha256(file.read_bytes()).hexdigest() for file in reached)
    return hashlib.sha256(" ".join([*parts, *map(version, NUMERICAL_LIBRARIES)]).encode()).hexdigest()
