"""The opening of chapter 4, as a reader would copy it."""

from itertools import dropwhile, takewhile

import jupytext


def copied_cells(root):
    """The code that the page shows before the spring's section."""
    cells = jupytext.read(root / "notebooks" / "04_audit_your_model.py").cells
    cells = dropwhile(lambda cell: "## Two networks" not in cell.source, cells)
    cells = takewhile(lambda cell: "## One spring" not in cell.source, cells)
    return "\n".join(cell.source for cell in cells if cell.cell_type == "code" and not cell.metadata.get("tags"))


def test_the_opening_needs_only_a_seed_and_tells_the_networks_apart(request):
    script = {"seed": 1}
    exec(copied_cells(request.config.rootpath), script)
    plain, hamiltonian = script["exams"].values()
    assert [exam["one step"].answer for exam in (plain, hamiltonian)] == ["yes", "yes"]
    assert [exam["energy"].answer for exam in (plain, hamiltonian)] == ["no", "yes"]
    assert [report.estimate(method="random_weights").value > 0.99 for report in script["opened"].values()] == [True] * 2
