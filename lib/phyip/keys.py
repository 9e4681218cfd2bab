"""The one cache key: a digest of everything that a value depends on.

Stored results, shipped results, executed notebooks and the record of the published chapters all use it. Data counts by
its content. The user's own function counts by its instructions and by each variable that it reads, so one in a notebook
needs no file. A library function counts by the modules that it reaches through imports, and the weights beside them.
Comments, docstrings and layout never count.
"""

import ast
import copyreg
import dataclasses
import dis
import hashlib
import importlib
import inspect
import sys
import sysconfig
import textwrap
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from importlib.metadata import distributions
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
import torch

from phyip.archive import ARCHIVE_FORMAT
from phyip.errors import InputError

PACKAGE = Path(__file__).parent
NUMERICAL_LIBRARIES = ("numpy", "scipy", "torch", "numba", "neuraloperator", "the_well", "pyoperon", "pysr", "pacmap")
# These move results about, or report on them, and cannot change one.
PLUMBING = ("archive.py", "errors.py", "exports.py", "files.py", "keys.py", "progress.py", "store.py")
WEIGHTS = "*.safetensors"

# The library as this process runs it.
_IMPORTED = {file: file.read_bytes() for file in PACKAGE.rglob("*.py")}


@dataclasses.dataclass(frozen=True)
class Source:
    """Python code as text, such as a notebook's cell. A key covers what it does, and the library that it imports."""

    code: str | bytes


def _hash(value: object) -> str:
    return hashlib.sha256(value if isinstance(value, bytes) else ascii(value).encode()).hexdigest()[:16]


def _syntax(node: object) -> object:
    """A syntax tree without its docstrings, and without the empty parts that depend on the version of Python."""
    match node:
        case ast.Expr(ast.Constant(str())):
            return None
        case ast.JoinedStr(pieces):
            return "f", [_syntax(piece) for piece in pieces if getattr(piece, "value", None) != ""]
        case ast.AST():
            return type(node).__name__, [(name, _syntax(x)) for name, x in ast.iter_fields(node) if x not in (None, [])]
        case list():
            return [syntax for item in node if (syntax := _syntax(item)) or item is None]
    return node


def _module_files(name: str) -> list[Path]:
    root, *parts = name.split(".")
    stem = PACKAGE.joinpath(*parts)
    return [file for file in (stem / "__init__.py", stem.with_suffix(".py")) if root == "phyip" and file.is_file()]


@cache
def _parse(code: str | bytes) -> tuple[str, frozenset[Path]]:
    """A digest of what the code does, and the library's files that it imports.

    A package counts only where a name is taken from it. Text that is not Python is digested as it is.
    """
    try:
        tree = ast.parse(code)
    except SyntaxError:
        return _hash(code), frozenset()
    files = []
    for node in ast.walk(tree):
        match node:
            case ast.Import(aliases):
                files += [file for alias in aliases for file in _module_files(alias.name)]
            case ast.ImportFrom(home, aliases):
                for alias in aliases:
                    files += _module_files(f"{home}.{alias.name}") or _module_files(f"{home}")
            case ast.Attribute(ast.Name("phyip"), name):
                files += _module_files(f"phyip.{name}")
    return _hash(_syntax(tree)), frozenset(files)


def code_digest(code: str | bytes) -> str:
    """A digest of what this code does, without the code that it imports."""
    return _parse(code)[0]


def edited(what: object) -> InputError:
    """The error for a process whose code is no longer that on the disk."""
    return InputError(
        f"{what} was edited after it was imported, so results would be stored under the wrong code. "
        "Restart the kernel, or run the command again."
    )


def _reach(modules: Iterable[Path]) -> dict[Path, str]:
    """The digest of each of the library's `modules`, and of those that they reach by imports, less the plumbing."""
    reached: dict[Path, str] = {}
    waiting = set(modules)
    plumbing = {PACKAGE / name for name in PLUMBING}
    while waiting := waiting.difference(reached, plumbing):
        file = waiting.pop()
        code = file.read_bytes()
        reached[file], imported = _parse(code)
        if reached[file] != code_digest(_IMPORTED.get(file, code)):
            raise edited(file)
        waiting |= imported
    return reached


@cache
def _file_digest(file: Path, *stamp: int) -> str:
    """Weights are large, so they are read again only when their `stamp` changes."""
    return _hash(file.read_bytes())


def _beside(modules: Iterable[Path], patterns: Iterable[str]) -> list[str]:
    """A digest of each matching file in the packages, such as studies, that hold `modules`."""
    packages = {PACKAGE / file.relative_to(PACKAGE).parts[0] for file in modules}
    files = [file for package in packages for pattern in patterns for file in package.rglob(pattern)]
    return sorted(_file_digest(file, file.stat().st_size, file.stat().st_mtime_ns) for file in files)


@cache
def _versions() -> tuple[str, ...]:
    return tuple(f"{name}={found.version}" for name in NUMERICAL_LIBRARIES for found in distributions(name=name))


def source_digest(modules: Iterable[Path]) -> str:
    """A digest of the code that `modules` reach. It is the same on every machine."""
    return _hash(sorted(_reach(modules).values()))


def library_digest(modules: Iterable[Path], data: Iterable[str] = (WEIGHTS,)) -> str:
    """A digest of the code that `modules` reach, the `data` files beside it, and the numerical libraries' versions."""
    reached = _reach(modules)
    return _hash([sorted(reached.values()), _beside(reached, data), _versions(), ARCHIVE_FORMAT])


def _installed(module: ModuleType | None) -> bool:
    if module is None or module.__name__ == "__main__":
        return False
    if not (file := vars(module).get("__file__")):
        return True
    return Path(file).is_relative_to(sysconfig.get_path("stdlib")) or "-packages" in file


@cache
def _steps(code: CodeType) -> list[tuple[str, Any]]:
    """The instructions with their arguments, and without line numbers."""
    steps = [step for step in dis.get_instructions(code) if step.opname not in ("NOP", "EXTENDED_ARG")]
    offsets = [step.offset for step in steps]

    def argument(step: dis.Instruction) -> object:
        if step.opcode in dis.hasconst:
            return code.co_consts[step.arg or 0]
        # A jump is counted in steps, since a line break can leave a NOP in its way.
        return bisect_left(offsets, step.argval) if step.opcode in dis.hasjrel else step.argval

    return [(step.opname, argument(step)) for step in steps]


class Key:
    """The key of some values. `str(key)` is its digest.

    Args:
        values: Functions, data, models or `Source`s, nested in any way.
        portable: Give the same digest on every machine, for results that ship with the package. It then leaves out
            versions, the library's code and any field called `device`. It knows a function by its source, since
            instructions vary with Python.
        data: Patterns for the files that count, in the packages that the values reach.

    Attributes:
        library: The files of the phyip modules that were met.
        own: The user's own modules that were met.
    """

    def __init__(self, *values: object, portable: bool = False, data: Iterable[str] = (WEIGHTS,)) -> None:
        self.library: set[Path] = set()
        self.own: set[ModuleType] = set()
        self._portable = portable
        self._open: list[int] = []
        self._names = ["an argument"]
        described = self._describe(values)
        self.library_digest = _hash(_beside(self.library, data)) if portable else library_digest(self.library, data)
        self._digest = _hash([described, self.library_digest])

    def __str__(self) -> str:
        return self._digest

    def _describe(self, value: Any) -> object:
        if id(value) in self._open:
            return "itself", self._open[::-1].index(id(value))
        self._open.append(id(value))
        described = self._content(value)
        self._open.pop()
        return described

    def _content(self, value: Any) -> object:
        match value:
            case None | bool() | int() | float() | complex() | str() | range() | PurePath() | np.generic():
                return repr(value)
            case bytes():
                return "bytes", _hash(value)
            case np.ndarray() if not value.dtype.hasobject:
                return str(value.dtype), value.shape, _hash(value.tobytes())
            case torch.Tensor():
                content = value.detach().cpu().contiguous().flatten().view(torch.uint8).numpy()
                return str(value.dtype), tuple(value.shape), value.requires_grad, self._describe(content)
            case pd.DataFrame():
                return self._describe(value.to_dict("split"))
            case list() | tuple():
                return type(value).__name__, [self._describe(item) for item in value]
            case dict():
                return "dict", [(self._describe(key), self._describe(item)) for key, item in value.items()]
            case set() | frozenset():
                return "set", sorted(ascii(self._describe(item)) for item in value)
            case Source(code):
                digest, imported = _parse(code)
                self.library |= imported
                return digest
            case CodeType():
                return self._code(value)
            case MethodType():
                return self._describe([value.__func__, value.__self__])
            case ModuleType():
                home, file = self._elsewhere(value.__name__), vars(value).get("__file__")
                return home or (value.__name__, file and code_digest(Path(file).read_bytes()))
            case FunctionType():
                return self._function(value)
            case type():
                return self._class(value)
            case property() | cached_property() | staticmethod() | classmethod():
                return self._describe([getattr(value, name, None) for name in ("fget", "func", "__func__")])
        if dataclasses.is_dataclass(value):
            return self._dataclass(value)
        return self._describe(getattr(value, "__wrapped__", None) or self._reduced(value))

    def _dataclass(self, value: Any) -> object:
        """Its fields, and whatever else a subclass has set on it. A cached property follows from those."""
        names = [field.name for field in dataclasses.fields(value)]
        fields = [getattr(value, name) for name in names if not (self._portable and name == "device")]
        others = [
            (name, item)
            for name, item in sorted(getattr(value, "__dict__", {}).items())
            if name not in names and not isinstance(getattr(type(value), name, None), cached_property)
        ]
        return self._describe([type(value), *fields, *others])

    def _code(self, code: CodeType) -> object:
        if self._portable:
            with suppress(OSError):  # code that `exec` made has no source
                return code_digest(textwrap.dedent(inspect.getsource(code)))
        steps = [(name, self._describe(argument)) for name, argument in _steps(code)]
        return code.co_varnames, code.co_exceptiontable, steps

    def _reduced(self, value: Any) -> object:
        """The parts that pickle would save."""
        try:
            reduce = copyreg.dispatch_table.get(type(value))
            parts = reduce(value) if reduce else value.__reduce_ex__(4)
        except TypeError:
            raise InputError(
                f"A result cannot be keyed by {self._names[-1]}, which holds a {type(value).__name__}. "
                "Make it inside the function."
            ) from None
        if isinstance(parts, str):
            return parts, getattr(value, "__module__", None)
        return [list(part) if isinstance(part, Iterator) else part for part in parts]

    def _elsewhere(self, home: str) -> str | None:
        """For phyip or an installed package, its name and version. None for the user's own code."""
        module, root = sys.modules.get(home), home.partition(".")[0]
        if module and root == "phyip":
            self.library.add(Path(str(module.__file__)))
            return root if self._portable else home
        if _installed(module):
            return root if self._portable else f"{home} {getattr(sys.modules.get(root), '__version__', '')}"
        if module and home != "__main__":
            self.own.add(module)
        return None

    def _function(self, function: FunctionType) -> object:
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        if home := self._elsewhere(function.__globals__.get("__name__", "")):
            if "<locals>" not in function.__qualname__ or hasattr(function, "__wrapped__"):
                return home, function.__qualname__, self._describe(getattr(function, "__wrapped__", None))
            variables = {}
        else:
            variables = dict(self._globals(function.__code__, function.__globals__))
        variables |= {name: cell.cell_contents for name, cell in cells}
        described = [self._describe([function.__code__, function.__defaults__, function.__kwdefaults__])]
        for name in sorted(variables):
            self._names.append(f"`{name}`")
            described.append((name, self._describe(variables[name])))
            self._names.pop()
        return described

    def _globals(self, code: CodeType, known: dict[str, Any]) -> Iterator[tuple[str, object]]:
        """Each global that the code reads. Of a module, it is only the attribute that the code takes."""
        steps = _steps(code)
        for at, (operation, name) in enumerate(steps):
            if isinstance(name, CodeType):
                yield from self._globals(name, known)
            elif operation == "IMPORT_NAME":
                module = importlib.import_module(name)
                yield name, module
                for taken in steps[at - 1][1] or ():
                    yield taken, getattr(module, taken, None)
            elif operation in ("LOAD_GLOBAL", "LOAD_NAME") and name in known:
                value = known[name]
                for following, attribute in steps[at + 1 :]:
                    if following not in ("LOAD_ATTR", "LOAD_METHOD") or not isinstance(value, ModuleType):
                        break
                    if value.__name__.partition(".")[0] != "phyip" and _installed(value):
                        break
                    name, value = f"{name}.{attribute}", getattr(value, attribute)
                yield name, value

    def _class(self, kind: type) -> object:
        if home := self._elsewhere(kind.__module__):
            return home, kind.__qualname__
        members = {
            name: member
            for name, member in sorted(vars(kind).items())
            if isinstance(member, FunctionType) or not name.startswith(("__", "_abc"))
        }
        return self._describe([kind.__name__, kind.__bases__, members])
