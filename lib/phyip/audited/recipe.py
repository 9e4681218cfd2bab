"""Make a row from a recipe: a Python file, named by its user, whose function `row` returns a `Row`."""

import inspect
import json
import platform
import re
import runpy
import shlex
import sys
import time
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from importlib.util import decode_source
from pathlib import Path

import torch

from phyip.audited.row import Row
from phyip.errors import InputError
from phyip.files import require_writable

SUFFIX = ".row.json"
PACKAGES = ("phyip", "torch", "transformers", "chronos")  # whose versions a row notes, if its recipe imported them


def make(recipe: Path, parameters: Mapping[str, object], out: Path | None = None) -> tuple[Row, Path]:
    """Run the recipe, as Python would, and save its row: by default in the working folder, named after both."""
    if recipe.suffix != ".py" or not recipe.is_file():
        raise InputError(f"{recipe} is not a .py file. Name a recipe, or use `phyip table` to show a saved row.")
    texts = {name: value if isinstance(value, str) else json.dumps(value) for name, value in parameters.items()}
    out = out or Path(re.sub(r"[^\w.-]+", "_", "-".join([recipe.stem, *texts.values()])) + SUFFIX)
    _require_replaceable(out)
    started = time.process_time()
    sys.path.insert(0, folder := str(recipe.resolve().parent))
    try:
        function, text = runpy.run_path(str(recipe)).get("row"), decode_source(recipe.read_bytes())
        if not callable(function):
            raise InputError(f"{recipe} has no function `row`. Define one that returns Row.of(report, ...).")
        try:
            inspect.signature(function).bind(**parameters)
        except TypeError as error:
            raise InputError(f"{recipe} has row{inspect.signature(function)}: {error}. Use -p NAME VALUE.") from None
        row = function(**parameters)
    finally:
        sys.path.remove(folder)
    if not isinstance(row, Row):
        raise InputError(f"`row` in {recipe} returned a {type(row).__name__}. Return Row.of(report, 'my model').")
    # The recipe goes by its name alone, so that a row says nothing of its maker's folders.
    command = ["phyip", "row", recipe.name, *(word for name, value in texts.items() for word in ("-p", name, value))]
    made = {
        "date": f"{datetime.now(UTC):%Y-%m-%d}",
        "machine": _machine(),
        "processor time": f"{time.process_time() - started:.0f} s",
        "command": shlex.join(command),
        "versions": ", ".join(f"{name} {_version(name)}" for name in PACKAGES if _version(name)),
    }
    row = replace(row, made=made, recipe=text)
    row.save(out)
    return row, out


def _require_replaceable(out: Path) -> None:
    if not out.name.endswith(SUFFIX) or out.is_dir():
        raise InputError(
            f"A row's file ends in {SUFFIX}, so that it replaces only a row. Give another --out than {out}."
        )
    require_writable(out.parent)


def _version(package: str) -> str:
    return str(getattr(sys.modules.get(package), "__version__", ""))


def _machine() -> str:
    threads = torch.get_num_threads()
    processor = f"{platform.machine()} with {torch.backends.cpu.get_cpu_capability()}"
    gpu = f", and {torch.cuda.get_device_name()}" if torch.cuda.is_initialized() else ""
    return f"{platform.system()} on {processor}, {threads} thread{'s' * (threads > 1)}{gpu}"
