"""A digest of the library code and shipped weights that a result can depend on. Comments and layout do not count."""

import ast
import hashlib
from collections.abc import Iterable
from functools import cache
from importlib.metadata import distributions
from pathlib import Path

from phyip.errors import InputError
from phyip.moved import MOVED
from phyip.runs.store.archive import ARCHIVE_FORMAT

PACKAGE = Path(__file__).parents[2]
NUMERICAL_LIBRARIES = ("numpy", "scipy", "torch", "numba", "neuraloperator", "the_well", "pyoperon", "pysr", "pacmap")
# These move results about, or report on them, and cannot change one.
PLUMBING = ("errors.py", "exports.py", "moved.py", "progress.py", "runs/grid/workers.py", "runs/store")

# The library as this process runs it.
_IMPORTED = {file: file.read_bytes() for file in PACKAGE.rglob("*.py")}


def _shape(node: object) -> object:
    """A syntax tree without its docstrings, and without the empty parts that depend on the version of Python."""
    match node:
        case ast.Expr(ast.Constant(str())):
            return None
        case ast.JoinedStr(pieces):
            return "f", [_shape(piece) for piece in pieces if getattr(piece, "value", None) != ""]
        case ast.AST():
            return type(node).__name__, [(name, _shape(x)) for name, x in ast.iter_fields(node) if x not in (None, [])]
        case list():
            return [shape for item in node if (shape := _shape(item)) or item is None]
    return node


@cache
def code_digest(code: str | bytes) -> str:
    """A digest of what the code does. Text that is not Python, such as a cell with a magic, is digested as it is."""
    try:
        shape = _shape(ast.parse(code))
    except SyntaxError:
        shape = code
    return hashlib.sha256(ascii(shape).encode()).hexdigest()[:16]


@cache
def imported_files(code: str | bytes) -> frozenset[Path]:
    """The library's modules that the code imports. A package counts only where a name is taken from it."""

    def module(name: str) -> list[Path]:
        root, _, path = name.partition(".")
        stems = [PACKAGE.joinpath(*home.split(".")) for home in MOVED.get(path, [path]) if root == "phyip"]
        return [file for stem in stems for file in (stem / "__init__.py", stem.with_suffix(".py")) if file.is_file()]

    files = []
    for node in ast.walk(ast.parse(code)):
        match node:
            case ast.Import(aliases):
                files += [file for alias in aliases for file in module(alias.name)]
            case ast.ImportFrom(home, aliases):
                files += [file for alias in aliases for file in module(f"{home}.{alias.name}") or module(f"{home}")]
            case ast.Attribute(ast.Name("phyip"), name):
                files += module(f"phyip.{name}")
    return frozenset(files)


def reach(sources: Iterable[Path]) -> dict[Path, bytes]:
    """The code of `sources`, and of every module of the library that they reach by imports, less the plumbing."""
    reached: dict[Path, bytes] = {}
    waiting = set(sources)
    while waiting:
        file = waiting.pop()
        reached[file] = file.read_bytes()
        waiting |= imported_files(reached[file]).difference(reached)
    return {file: code for file, code in reached.items() if file not in _plumbing(PACKAGE)}


@cache
def _plumbing(package: Path) -> set[Path]:
    return {file for name in PLUMBING for file in (package / name, *(package / name).glob("*.py"))}


def beside(modules: Iterable[Path], pattern: str) -> list[str]:
    """A hash of each file that matches `pattern` in the parts of the library, such as studies, that hold `modules`."""
    parts = {PACKAGE / file.relative_to(PACKAGE).parts[0] for file in modules if file.is_relative_to(PACKAGE)}
    files = [file for part in parts for file in part.rglob(pattern)]
    return sorted(_file_digest(file, file.stat().st_size, file.stat().st_mtime_ns) for file in files)


@cache
def _file_digest(file: Path, *stamp: int) -> str:
    """Weights are large, so they are read again only when their `stamp` changes."""
    return hashlib.sha256(file.read_bytes()).hexdigest()


@cache
def _versions() -> tuple[str, ...]:
    return tuple(f"{name}={found.version}" for name in NUMERICAL_LIBRARIES for found in distributions(name=name))


def edited(what: object) -> InputError:
    """The error for a process whose code is no longer that on the disk."""
    return InputError(
        f"{what} was edited after it was imported, so results would be stored under the wrong code. "
        "Restart the kernel, or run the command again."
    )


def fingerprint(*sources: Path) -> str:
    """Digest the code that `sources` reach, the weights shipped beside it, and the numerical libraries' versions."""
    reached = reach(sources)
    for file, code in reached.items():
        if code_digest(code) != code_digest(_IMPORTED.get(file, code)):
            raise edited(file)
    parts = [
        *sorted(map(code_digest, reached.values())),
        *beside(reached, "*.safetensors"),
        *_versions(),
        f"{ARCHIVE_FORMAT}",
    ]
    return hashlib.sha256(" ".join(parts).encode()).hexdigest()
