import re

import jupytext
import nbformat
import pytest

from phyip.book import chapters
from phyip.runs.chapter import assigned_names

ROOT = chapters.sources()
STEMS = sorted({path.stem for pattern in ("*.py", "*.ipynb") for path in (ROOT / "notebooks").glob(pattern)})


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
