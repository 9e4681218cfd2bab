"""Chapter 4, as a reader would copy it."""

import sys
from itertools import takewhile

import jupytext


def copied_cells(root):
    """The code that the page shows before its last experiment."""
    cells = jupytext.read(root / "notebooks" / "04_audit_your_model.py").cells
    cells = takewhile(lambda cell: "## How often" not in cell.source, cells)
    shown = (cell for cell in cells if cell.metadata.get("tags", []) in ([], ["parameters"]))
    return [cell.source for cell in shown if cell.cell_type == "code"]


def test_the_cells_that_are_shown_run_without_the_book(request, monkeypatch):
    for module in ("IPython", "phyip.runs"):
        monkeypatch.setitem(sys.modules, module, None)
    parameters, *cells = copied_cells(request.config.rootpath)
    script = {}
    exec(parameters, script)
    script["seed"] = 1
    for cell in cells:
        # The recurrent networks take longest, and nothing below is about them.
        script["profile"] = "smoke" if "one_field" in cell else "laptop"
        exec(cell, script)
    assert set(script["report"].answers().values()) == {"yes"}
    assert [name for name, report in script["reports"].items() if report.verdict["test"] == "learned"] == ["right"]
    plain, hamiltonian = script["exams"].values()
    assert [exam["one step"].answer for exam in (plain, hamiltonian)] == ["yes", "yes"]
    assert [exam["energy"].answer for exam in (plain, hamiltonian)] == ["no", "yes"]
    assert [report.estimate(method="random_weights").value > 0.99 for report in script["opened"].values()] == [True] * 2
