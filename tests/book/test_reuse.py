import subprocess
import sys
import threading
from pathlib import Path

import nbformat
import pytest

from phyip import keys
from phyip.book import chapters, execution, reuse
from phyip.book.execution import Steps
from phyip.cli import main


@pytest.fixture
def executions(stand_ins, monkeypatch):
    """Stands in for the kernel, and lists the notebooks given to it."""
    given = []

    def execute(notebook, output, parameters, steps, kernel):
        given.append(notebook)
        output.parent.mkdir(exist_ok=True)
        output.write_bytes(notebook.read_bytes())

    monkeypatch.setattr(execution, "execute", execute)
    return given


def test_a_second_build_executes_nothing_unless_forced(stand_ins, executions):
    stand_ins.write(1)
    counts = [(main(command.split()), len(executions)) for command in ("book", "book", "book --force")]
    assert counts == [(0, 1), (0, 1), (0, 2)]


def test_each_thing_that_made_a_chapter_brings_it_back(stand_ins, executions, monkeypatch):
    library, executed, parameters = Path("library/study").absolute(), Path("out.ipynb"), {"seed": 0}
    library.mkdir(parents=True)
    (library / "model.py").touch()
    monkeypatch.setattr(keys, "PACKAGE", library.parent)
    notebook = stand_ins.write(1)

    def executes():
        executions.clear()
        reuse.update(notebook, executed, parameters, Steps(1))
        return bool(executions)

    changes = {
        "cells": lambda: stand_ins.write(1, "import phyip.study.model"),
        "parameters": lambda: parameters.update(seed=1),
        "python": lambda: (library / "model.py").write_text("1"),
        "edit": lambda: (library / "model.py").write_text("2"),
        "javascript": lambda: (library / "view.js").write_text("1"),
        "weights": lambda: (library / "model.safetensors").write_text("1"),
        "versions": lambda: monkeypatch.setitem(reuse.versions(), "numba", "0.0"),
        "pysr": lambda: monkeypatch.setenv("PHYIP_PYSR_PYTHON", "other"),
        "truncated": lambda: executed.write_bytes(executed.read_bytes()[:100]),
        "format": lambda: executed.write_text(executed.read_text().replace('"format": 1,', '"format": 2,')),
    }
    assert executes()
    for name, change in changes.items():
        change()
        assert [executes(), executes()] == [True, False], name
    (library / "model.py").write_text("2  # a comment")
    (library.parent / "another_study.py").write_text("1")
    stand_ins.write(1, "import phyip.study.model  # a new comment")
    assert not executes()
    assert "a new comment" in executed.read_text()


def test_new_prose_is_set_around_the_old_outputs(stand_ins):
    notebook, executed = stand_ins.write(1), Path("out.ipynb")
    reuse.update(notebook, executed, {"seed": 4}, Steps(1))
    edited = nbformat.read(notebook, as_version=4)
    edited.cells.insert(2, nbformat.v4.new_markdown_cell("New prose."))
    nbformat.write(edited, notebook)
    reuse.update(notebook, executed, {"seed": 4}, Steps(1))
    assert stand_ins.ran() == [1]
    assert [cell.source[:12] for cell in nbformat.read(executed, as_version=4).cells[2:4]] == [
        "# Parameters",
        "New prose.",
    ]
    assert chapters.claims_in(executed)[0]["measured"]["seed"]["value"] == 4


@pytest.mark.parametrize(
    ("default", "given", "count"),
    [
        ("", {"source": "Venus, Uranus"}, 1),
        ("", {"source": ""}, 1),
        ("", {"source": "log"}, 2),
        ("", {"source": ["notebooks"]}, 2),
        ("", {"source": "not/there"}, 2),
        ("log", {}, 2),
        ("log", {"source": ""}, 1),
    ],
)
def test_a_chapter_that_is_given_a_path_is_never_reused(default, given, count, stand_ins, executions):
    notebook = stand_ins.write(1, parameters=f"source = {default!r}")
    for _ in range(2):
        reuse.update(notebook, Path("out.ipynb"), given, Steps(1))
    assert len(executions) == count


def test_the_peak_counts_a_grandchild_and_outlasts_it(monkeypatch):
    sampled, read = threading.Semaphore(0), reuse._resident_bytes
    holder = "held = b'x' * 300_000_000; print(flush=True); input()"
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {holder!r}])"
    with reuse.measured() as spent:
        before = spent.peak_bytes
        with subprocess.Popen([sys.executable, "-c", parent], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
            child.stdout.readline()
            monkeypatch.setattr(reuse, "_resident_bytes", lambda: (read(), sampled.release())[0])
            assert sampled.acquire(timeout=60)
            child.communicate(b"\n")
        assert sampled.acquire(timeout=60)
    assert spent.peak_bytes - before > 250_000_000


def test_a_workers_progress_shows_once(stand_ins, capfd, monkeypatch):
    monkeypatch.delenv("PYTEST_CURRENT_TEST")  # a kernel that sees it captures nothing
    stand_ins.write(1, "import os, time\nos.write(2, b'halfway\\n')\ntime.sleep(1)")
    assert main(["run", "01"]) == 0
    assert "".join(capfd.readouterr()).count("halfway") == 1
