import re

import nbformat
import pytest

from phyip.runs import shipping
from phyip.runs.chapter import SHIPPED_KEY

CHAPTER = "12_probing_fluids"


@pytest.mark.built
def test_the_published_chapter_uses_all_that_ships_and_agrees_with_it(built_book):
    path = built_book.parent / "executed" / f"{CHAPTER}.ipynb"
    notebook = nbformat.read(path, as_version=4) if path.exists() else None
    given = notebook and notebook.metadata.papermill.parameters
    if not given or (given.profile, given.seed, given.retrain) != ("laptop", 0, False):
        pytest.skip("This build did not execute the published chapter.")
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    used = {output.metadata[SHIPPED_KEY] for output in outputs if SHIPPED_KEY in output.get("metadata", {})}
    assert used == {file.name for file in shipping.files(CHAPTER)}, "run `make shipped`"
    said = "".join(output.get("data", {}).get("text/markdown", "") for output in outputs)
    assert float(re.search(r"agree to within (\d\.\d+)", said)[1]) < 0.02, "run `make shipped`"
