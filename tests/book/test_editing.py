"""Real chapters, edited as a reader would, and run through papermill. One kernel saves their imports."""

import os
import re
from contextlib import closing
from pathlib import Path

import nbformat
import pytest

from phyip.book import chapters
from phyip.book.kernel import SharedKernel

pytestmark = pytest.mark.large


@pytest.fixture
def rerun(tmp_path):
    """rerun(chapter, old, new) runs an edited copy, and gives its figures, its cards and the results that it added."""
    results = Path(os.environ["PHYIP_STORE"]) / "results"

    def run(chapter, old="", new="", **parameters):
        notebook, copy, out = chapters.find(chapter), tmp_path / "copy.ipynb", tmp_path / "out.ipynb"
        edited = nbformat.read(notebook, as_version=4)
        if old:
            [cell] = [cell for cell in edited.cells if cell.cell_type == "code" and old in cell.source]
            assert not cell.metadata.get("tags"), "the edited code must be visible"
            cell.source = cell.source.replace(old, new)
        nbformat.write(edited, copy)
        before = set(results.glob("*.npz"))
        chapters.execute(copy, out, parameters, kernel)
        outputs = [output for cell in nbformat.read(out, as_version=4).cells for output in cell.get("outputs", [])]
        html = [output.get("data", {}).get("text/html", "") for output in outputs]
        return (
            re.findall(r'<img src="([^"]+)"', "".join(html)),
            {found[1]: text for text in html if (found := re.search(r'id="claim-(\w+)"', text))},
            set(results.glob("*.npz")) - before,
        )

    with closing(SharedKernel()) as kernel:
        yield run
