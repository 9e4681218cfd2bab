import ast
import importlib
import json
import re

import jupytext
import nbformat
import pytest

from phyip.book import chapters
from phyip.runs import published
from phyip.runs.chapter import assigned_names

ROOT = chapters.sources()
STEMS = sorted({path.stem for pattern in ("*.py", "*.ipynb") for path in (ROOT / "notebooks").glob(pattern)})
HIDDEN = {"hide-input", "remove-input", "hide-cell", "remove-cell"}


def contents(notebook):
    return [(cell.cell_type, cell.source, cell.metadata.get("tags", [])) for cell in notebook.cells]


@pytest.mark.parametrize("stem", STEMS)
def test_the_pair_agrees_and_keeps_its_parameters(stem):
    script = jupytext.read(ROOT / "notebooks" / f"{stem}.py")
    notebook = nbformat.read(ROOT / "notebooks" / f"{stem}.ipynb", as_version=4)
    assert contents(notebook) == contents(script), "run `make pairs`"
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in code)
    assert [cell for cell in code if "parameters" in cell.metadata.get("tags", [])] == code[:1]
    assert {"profile", "seed", "device", "retrain"} <= set(assigned_names(code[0].source))
    assert re.search(rf'chapter\.start\(\s*"{stem}"', code[1].source)


def test_every_notebook_is_in_the_table_of_contents():
    assert [path.stem for path in chapters.in_order(ROOT)] == STEMS


def test_the_chapters_are_recorded_as_published():
    assert json.loads(published.RECORD.read_bytes()) == chapters.records(), "run `make published`"


def code_cells(stem):
    """Each code cell's source, and whether the page shows it."""
    cells = jupytext.read(ROOT / "notebooks" / f"{stem}.py").cells
    return [(c.source, not HIDDEN & set(c.metadata.get("tags", []))) for c in cells if c.cell_type == "code"]


@pytest.mark.parametrize("stem", STEMS)
def test_cells_are_short_and_half_of_the_code_is_visible(stem):
    cells = code_cells(stem)
    assert [source.splitlines()[0] for source, _ in cells if len(source.splitlines()) > 25] == []
    lines = [visible for source, visible in cells for line in source.splitlines() if line.strip()]
    assert sum(lines) >= len(lines) / 2


@pytest.mark.parametrize("stem", STEMS)
def test_no_experiment_is_folded_away(stem):
    assert [
        s
        for s, visible in code_cells(stem)
        if not visible and re.search(r"\brun\.(grid|shipped)\(|run_grid|@stored", s)
    ] == []
    assert any("run.grid(" in source for source, _ in code_cells(stem))


@pytest.mark.parametrize("stem", STEMS)
def test_a_chapter_imports_only_public_names(stem):
    for source, _ in code_cells(stem):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                assert not any(alias.name.startswith("phyip.") for alias in node.names)
            if isinstance(node, ast.ImportFrom) and node.module.startswith("phyip"):
                assert node.module.count(".") <= 1
                module = importlib.import_module(node.module)
                if node.module not in ("phyip", "phyip.style"):
                    assert {alias.name for alias in node.names} <= set(module.__all__)
