"""All that a call depends on, found from the objects themselves, so that a notebook's function needs no file."""

import copyreg
import dataclasses
import dis
import hashlib
import importlib
import sys
import sysconfig
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
import torch

from phyip.errors import InputError
from phyip.runs.store.fingerprint import code_digest, fingerprint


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


class Inputs:
    """Describes a value: a function by its instructions and by each variable that it reads, and data by its content.

    Attributes:
        library: The files of the phyip modules that were met.
        own: The user's own modules that were met.
        description: Of the value, without the library's code.
    """

    def __init__(self, value: object) -> None:
        self.library: set[Path] = set()
        self.own: set[ModuleType] = set()
        self._open: list[int] = []
        self._names = ["an argument"]
        self.description = ascii(self._describe(value))

    @cached_property
    def library_key(self) -> str:
        """The `fingerprint` of `library`."""
        return fingerprint(*self.library)

    @property
    def key(self) -> str:
        """A digest that changes with anything that the value does, and not with a comment or a docstring."""
        return hashlib.sha256(f"{self.description} {self.library_key}".encode()).hexdigest()[:16]

    def _describe(self, value: Any) -> object:
        if id(value) in self._open:
            return "itself", self._open[::-1].index(id(value))
        self._open.append(id(value))
        described = self._content(value)
        self._open.pop()
        return described

    def _content(self, value: Any) -> object:
        match value:
            case None | bool() | int() | float() | complex() | str() | bytes() | range() | PurePath() | np.generic():
                return repr(value)
            case np.ndarray() if not value.dtype.hasobject:
                return str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()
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
            case CodeType():
                steps = [(name, self._describe(argument)) for name, argument in _steps(value)]
                return value.co_varnames, value.co_exceptiontable, steps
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
            return self._describe([type(value), *(getattr(value, field.name) for field in dataclasses.fields(value))])
        return self._describe(getattr(value, "__wrapped__", None) or self._reduced(value))

    def _reduced(self, value: Any) -> object:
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
            # A moved module has no file, and hands out the objects of the modules that do.
            self.library |= {Path(file) for file in [vars(module).get("__file__")] if file}
            return home
        if _installed(module):
            return f"{home} {getattr(sys.modules.get(root), '__version__', '')}"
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
        for name, value in self._in_order(variables):
            self._names.append(f"`{name}`")
            described.append((name, self._describe(value)))
            self._names.pop()
        return described

    def _in_order(self, variables: dict[str, Any]) -> list[tuple[str, Any]]:
        return list(variables.items())

    def _globals(self, code: CodeType, known: dict[str, Any]) -> Iterator[tuple[str, object]]:
        """Each global that the code reads. Of a module, it is only the attribute that the code takes."""
        steps = _steps(code)
        for at, (operation, name) in enumerate(steps):
            if isinstance(name, CodeType):
                yield from self._globals(name, known)
            elif operation == "IMPORT_NAME":
                module = importlib.import_module(name)
                yield from {
                    name: module,
                    **{each: getattr(module, each, None) for each in steps[at - 1][1] or ()},
                }.items()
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
