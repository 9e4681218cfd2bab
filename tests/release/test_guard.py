"""The guard itself, on a made-up package: it passes additions, and names each break."""

import argparse
import importlib
import json
import sys

import pytest

from . import surface

SOURCE = """
from dataclasses import dataclass

__all__ = ["Box", "fit"]
KINDS = ("a", "b")

@dataclass(frozen=True)
class Size:
    cells: int = 8

class Box(dict):
    def __init__(self, side):
        self.side = side

    def volume(self, axes=3): ...

def fit(x, y, alpha=1.0, *, seed=0, size=Size(4)): ...
"""
PATHS = ["demo.tools", "demo.tools:KINDS", "demo.tools:Size", "demo.tools:Box", "demo.tools:fit"]


@pytest.fixture
def install(tmp_path, monkeypatch):
    """install(name=source, ...) makes those modules the whole of the package `demo`."""

    def forget():
        for name in [name for name in sys.modules if name.split(".")[0] == "demo"]:
            del sys.modules[name]

    def write(**modules):
        forget()
        folder = tmp_path / str(len(list(tmp_path.iterdir()))) / "demo"
        folder.mkdir(parents=True)
        for name, source in {"__init__": "", **modules}.items():
            (folder / f"{name}.py").write_text(source)
        monkeypatch.syspath_prepend(folder.parent)
        importlib.invalidate_caches()

    yield write
    forget()


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("alpha=1.0,", "alpha=1.0, beta=2,", []),
        ("seed=0,", "verbose=False, seed=0,", []),
        ("*, seed=0,", "seed=0, *,", []),
        ("x, y,", "x, y=None,", []),
        ("cells: int = 8", "cells: int = 8\n    axes: int = 2", []),
        ('"fit"]', '"fit", "Size"]', []),
        ("def fit(", "def fitted(", ["fit is gone"]),
        ("alpha", "strength", ["fit: alpha is gone"]),
        ("x, y", "y, x", ["fit: x has moved", "fit: y has moved"]),
        ("y, alpha", "y, beta=2, alpha", ["fit: alpha has moved"]),
        ("alpha=1.0, *,", "*, alpha=1.0,", ["fit: alpha was `either` and is `keyword`"]),
        ("seed=0,", "seed=0, device,", ["fit: device is new and required"]),
        ("seed=0", "seed=1", ["fit: the default of seed was 0 and is 1"]),
        ("seed=0", "seed", ["fit: the default of seed was 0 and is required"]),
        ("Size(4)", "Size(5)", ["fit: the default of size was Size(cells=4) and is Size(cells=5)"]),
        ("= 8", "= 9", ["Size: the default of cells was 8 and is 9"]),
        ("volume", "content", ["Box.volume is gone"]),
        ("axes=3", "axes=2", ["Box.volume: the default of axes was 3 and is 2"]),
        ("self.side", "self.edge", ["Box.side is gone"]),
        ("Box(dict)", "Box", ["Box: its bases lack dict"]),
        ('"a", "b"', '"a", "c"', ["KINDS: its items lack b"]),
        ('["Box", "fit"]', '["Box"]', ["demo.tools: its exports lack fit"]),
    ],
)
def test_a_change_to_an_object(install, old, new, expected):
    install(tools=SOURCE)
    before = surface.objects(PATHS)
    assert old in SOURCE
    install(tools=SOURCE.replace(old, new))
    assert [line.removeprefix("demo.tools:") for line in surface.breaks(before, surface.objects(PATHS))] == [
        line.removeprefix("demo.tools:") for line in expected
    ]


def test_an_export_may_not_hide_a_documented_module(install):
    install(fit="def fit(): ...")
    before = surface.objects(["demo.fit:fit"])
    install(fit="def fit(): ...", __init__="from demo.fit import fit")
    assert surface.breaks(before, surface.objects(before)) == ["demo.fit:fit is gone"]


def command(name="run", flag="--out", extra=None, **options):
    def main(arguments):
        parser = argparse.ArgumentParser(prog="demo")
        subcommand = parser.add_subparsers().add_parser(name)
        subcommand.add_argument("chapter")
        subcommand.add_argument(flag, **options)
        if extra:
            subcommand.add_argument(extra)
        parser.parse_args(arguments)

    return surface.commands(main)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"extra": "--quiet"}, []),
        ({"name": "execute"}, ["demo run is gone"]),
        ({"flag": "--output"}, ["demo run: --out is gone"]),
        ({"extra": "seed"}, ["demo run: seed (takes 1) is new and required"]),
        ({"nargs": 2}, ["demo run: --out was `takes 1` and is `takes 2`"]),
        ({"default": "here"}, ["demo run: the default of --out was None and is 'here'"]),
    ],
)
def test_a_change_to_a_command(change, expected):
    assert surface.breaks(command(), command(**change)) == expected


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("steps = 5\nseed = 0  # any number", []),
        ("random_seed = 0", ["a.ipynb: seed is gone"]),
        ("seed = 1", ["a.ipynb: the default of seed was 0 and is 1"]),
    ],
)
def test_a_change_to_a_notebook(tmp_path, cell, expected):
    def described(source):
        (tmp_path / "a.ipynb").write_text(
            json.dumps({"cells": [{"metadata": {"tags": ["parameters"]}, "source": source}]})
        )
        return surface.notebooks(tmp_path)

    assert surface.breaks(described("seed = 0"), described(cell)) == expected


@pytest.mark.parametrize(
    ("removed", "expected"),
    [
        (["demo.a.y", "demo.b"], []),
        ([], ["demo.a.y no longer imports", "demo.b no longer imports"]),
        (["demo.a.y", "demo.b", "demo.a.x"], ["demo.a.x is listed, but still imports"]),
        (["demo.a", "demo.b"], ["demo.a is listed, but still imports"]),
        (["demo.a.y", "demo.b", "demo.d"], ["demo.d is listed, but the release did not define it"]),
    ],
)
def test_a_name_may_go_only_if_it_is_listed(install, removed, expected):
    install(a="x = 1")
    assert surface.losses({"demo.a": ["x", "y"], "demo.b": ["z"]}, [], removed) == expected


@pytest.mark.parametrize("listed", ["demo.b", "demo.b.z"])
def test_a_promised_name_may_never_be_listed(install, listed):
    install()
    assert f"{listed} is listed, but demo.b.z must stay" in surface.losses({"demo.b": ["z"]}, ["demo.b.z"], [listed])
