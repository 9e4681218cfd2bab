"""Making a row from a recipe, which is a Python file whose function `row` returns a `Row`."""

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

from phyip.audited.row import Row, place_for_row
from phyip.errors import InputError
from phyip.files import require_writable

SUFFIX = ".row.json"
# A row notes the versions of these, if its recipe imported them.
PACKAGES = ("phyip", "torch", "transformers", "chronos", "chgnet")
# A row is made to be sent on, so these are masked in it. A group is what stays.
SECRET_NAME = "(?i:token|secret|password|key)"
SECRETS = (
    rf"""({SECRET_NAME}["'\]]*\s*[=:]\s*["'])[^"'\s]{{8,}}""",
    r"(hf_)[A-Za-z0-9]{20,}",
    r"(://[^/\s:]+:)[^/\s@]+(?=@)",
)
MASK = "***"


def make(recipe: Path, parameters: Mapping[str, object], out: Path | None = None) -> tuple[Row, Path]:
    """Run the recipe, note how the row was made, and save it. Returns the row and its file.

    By default the file is in the working folder, and is named after the recipe and the parameters' values.
    """
    if recipe.suffix != ".py" or not recipe.is_file():
        raise InputError(f"{recipe} is not a .py file. Name a recipe, or use `phyip table` to show a saved row.")
    texts = {name: value if isinstance(value, str) else json.dumps(value) for name, value in parameters.items()}
    texts = {name: _masked(text, name) for name, text in texts.items()}
    if out is None:
        stem = "-".join([recipe.stem, *texts.values()])
        out = Path(re.sub(r"[^\w.-]+", "_", stem) + SUFFIX)
    _require_replaceable(out)
    source = recipe.read_bytes()
    started = time.process_time()
    row = _run(recipe, parameters)
    made = {
        "date": f"{datetime.now(UTC):%Y-%m-%d}",
        "machine": _machine(),
        "processor time": f"{time.process_time() - started:.0f} s",
        "command": _command(recipe, texts),
        "versions": _versions(),
    }
    row = replace(row, made=made, recipe=_masked(decode_source(source)))
    row.save(out)
    return row, out


def _masked(text: str, name: str = "") -> str:
    """The text, or the value of the parameter `name`, without what looks like a secret."""
    if re.search(f"{SECRET_NAME}$", name) and len(text) >= 8:
        return MASK
    for secret in SECRETS:
        text = re.sub(secret, rf"\1{MASK}", text)
    return text


def _run(recipe: Path, parameters: Mapping[str, object]) -> Row:
    """Call the recipe's `row`. As a script can, the recipe may import the modules beside it."""
    folder = str(recipe.resolve().parent)
    sys.path.insert(0, folder)
    try:
        function = runpy.run_path(str(recipe)).get("row")
        if not callable(function):
            raise InputError(f"{recipe} has no function `row`. Define one that returns Row.of(report, ...).")
        signature = inspect.signature(function)
        try:
            signature.bind(**parameters)
        except TypeError as error:
            raise InputError(f"{recipe} has row{signature}: {error}. Use -p NAME VALUE.") from None
        row = function(**parameters)
    finally:
        sys.path.remove(folder)
    if not isinstance(row, Row):
        raise InputError(f"`row` in {recipe} returned a {type(row).__name__}. Return Row.of(report, 'my model').")
    return row


def _require_replaceable(out: Path) -> None:
    if not out.name.endswith(SUFFIX) or out.is_dir():
        raise InputError(f"A row's file ends in {SUFFIX}. Give another --out than {out}.")
    require_writable(place_for_row(out).parent)


def _command(recipe: Path, parameters: Mapping[str, str]) -> str:
    """The recipe goes by its name alone, so that a row says nothing of its maker's folders."""
    words = ["phyip", "row", recipe.name]
    for name, value in parameters.items():
        words += ["-p", name, value]
    return shlex.join(words)


def _versions() -> str:
    versions = {name: getattr(sys.modules.get(name), "__version__", "") for name in PACKAGES}
    return ", ".join(f"{name} {version}" for name, version in versions.items() if version)


def _machine() -> str:
    processor = f"{platform.machine()} with {torch.backends.cpu.get_cpu_capability()}"
    count = torch.get_num_threads()
    threads = "1 thread" if count == 1 else f"{count} threads"
    gpu = f", and {torch.cuda.get_device_name()}" if torch.cuda.is_initialized() else ""
    return f"{platform.system()} on {processor}, {threads}{gpu}"
