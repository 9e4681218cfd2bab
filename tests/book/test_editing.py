"""Real chapters, edited as a reader would, and run through papermill. One kernel saves their imports."""

import os
import re
from contextlib import closing
from pathlib import Path

import nbformat
import pytest

from phyip.book import chapters
from phyip.book.execution import SharedKernel, Steps, execute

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
        with closing(Steps(1)) as steps:
            execute(copy, out, parameters, steps, kernel)
        outputs = [output for cell in nbformat.read(out, as_version=4).cells for output in cell.get("outputs", [])]
        html = [output.get("data", {}).get("text/html", "") for output in outputs]
        return (
            re.findall(r'<img src="([^"]+)"', "".join(html)),
            {found[1]: text for text in html if (found := re.search(r'id="claim-(\w+)"', text))},
            set(results.glob("*.npz")) - before,
        )

    with closing(SharedKernel()) as kernel:
        yield run


def test_an_edit_changes_the_figures_and_the_cards_and_a_comment_changes_nothing(rerun):
    """At the published size, since smaller ones put no measurements on a card."""
    figures, cards, _ = rerun("03")
    assert not any("no longer the published run" in card for card in cards.values())
    line = ".values()):\n        x, dx = bound.swings(48, dt=dt, seed=(seed, draw, 1))"
    assert rerun("03", line, f"{line}  # a comment") == (figures, cards, set())

    new_figures, new_cards, computed = rerun("03", line, line.replace("48", "12"))
    assert computed
    assert new_figures != figures
    assert measurements(new_cards["B1"]) != measurements(cards["B1"])
    assert "no longer the published run: its code was edited" in new_cards["B1"]


def measurements(card):
    return re.findall(r"<li>.*?</li>", card)


def test_a_gentler_fine_tune_recomputes_only_the_fine_tunes(rerun):
    figures, _, everything = rerun("05", profile="smoke")
    new_figures, cards, computed = rerun("05", "learning_rate=1e-3", "learning_rate=1e-4", profile="smoke")
    same = [old == new for old, new in zip(figures, new_figures, strict=True)]
    by_set, by_reading, by_block, drift, step_by_step, maps = same
    assert by_block
    assert (by_set, by_reading, drift, step_by_step, maps) == (False,) * 5
    every, again = ({path.name.partition("-")[0] for path in paths} for paths in (everything, computed))
    assert {"adapt", "tune_force"} <= again
    assert {"gate_of", "probe_force", "probe_in_phase"} <= every - again
    assert "its code was edited" in cards["O6"]
