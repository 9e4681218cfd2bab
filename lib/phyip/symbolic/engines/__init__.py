"""The search engines, and the choice between them."""

import os
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

from phyip.errors import InputError, require_choice
from phyip.symbolic.engines import operon_engine, pysr_engine
from phyip.symbolic.engines.task import Task
from phyip.symbolic.formula import Formula

INSTALL = {"operon": operon_engine.INSTALL, "pysr": pysr_engine.INSTALL}


def available_engines() -> tuple[str, ...]:
    """The engines that are installed, with the default first. Empty if there is none.

    PySR counts if this interpreter has it or `PHYIP_PYSR_PYTHON` names another. No engine is started to find out.
    """
    return _installed(pysr_engine.interpreter(None))


def choose_engine(name: str, pysr_python: str | os.PathLike[str] | None) -> tuple[str, Callable[[Task], list[Formula]]]:
    """The engine's name, with `"auto"` resolved, and its search."""
    require_choice("engine", name, ["auto", *INSTALL])
    python = pysr_engine.interpreter(pysr_python)
    installed = _installed(python)
    if name == "auto" and not installed:
        raise InputError(f"No formula search engine is installed. {' '.join(INSTALL.values())}")
    name = installed[0] if name == "auto" else name
    if name not in installed:
        raise InputError(f"The engine {name!r} is not installed. {INSTALL[name]}")
    return name, partial(pysr_engine.search, python=python) if name == "pysr" and python else operon_engine.search


def _installed(pysr_python: str | None) -> tuple[str, ...]:
    return tuple(name for name, present in [("operon", find_spec("pyoperon")), ("pysr", pysr_python)] if present)
