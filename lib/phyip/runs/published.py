"""Whether a notebook is running as it was published. Each chapter's metadata has its parameters and digests."""

import ast
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from phyip.keys import PACKAGE, code_digest

KEY = "phyip_published"


def sources() -> Path:
    """The folder that holds `_toc.yml`: the copy inside a wheel, or else the clone."""
    packed = PACKAGE / "_sources"
    return packed if packed.exists() else PACKAGE.parents[1]


def _digests(cells: Sequence[str]) -> list[str]:
    """Of the cells that do something. One that is run twice in a row counts once."""
    found = [digest for digest in map(code_digest, cells) if digest != code_digest("")]
    return [digest for digest, before in zip(found, [None, *found], strict=False) if digest != before]


def describe(cells: Sequence[str]) -> dict[str, Any]:
    """The record of a chapter with these code cells. The first holds its parameters."""
    lines = [line for line in ast.parse(cells[0]).body if isinstance(line, ast.Assign)]
    parameters = {ast.unparse(line.targets[0]): ast.literal_eval(line.value) for line in lines}
    return {"parameters": json.loads(json.dumps(parameters)), "cells": _digests(cells[1:])}


def record(chapter: str) -> dict[str, Any] | None:
    """What `describe` gave when this chapter was published."""
    notebook = sources() / "notebooks" / f"{chapter}.ipynb"
    return json.loads(notebook.read_bytes())["metadata"].get(KEY) if notebook.is_file() else None


def departure(chapter: str, variables: Mapping[str, Any]) -> str:
    """How the notebook with these variables differs from the published chapter, or "" if it does not.

    `In` holds the cells that have run. Those since the last run of the chapter's first cell must be the published ones.
    """
    if not (published := record(chapter)):
        return "the book has no such chapter"
    cells, ran = published["cells"], _digests(variables.get("In", []))
    first = max((at for at, digest in enumerate(ran) if digest == cells[0]), default=len(ran))
    same = first < len(ran) and set(ran[first:]) == set(cells[: len(set(ran[first:]))])
    reasons = [] if same else ["its code was edited"]
    for name, value in published["parameters"].items():
        if name != "device" and json.dumps(variables.get(name, value), default=str) != json.dumps(value):
            reasons.append(f"its parameter {name} was changed")
    return ", and ".join(reasons)
