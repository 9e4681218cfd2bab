import ast
import importlib
import re

import jupytext
import nbformat
import pytest

from phyip.book import chapters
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
    assert [cell for cell in code if "parameters" in cell.metadata.get("tags", [])] == code[:1]
    assert {"profile", "seed", "device", "retrain"} <= set(assigned_names(code[0].source))
    assert re.search(rf'chapter\.start\(\s*"{stem}"', code[1].source)


def test_every_notebook_is_in_the_table_of_contents():
    assert [path.stem for path in chapters.in_order(ROOT)] == STEMS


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
    if stem != "04_audit_your_model":  # its code runs as a plain script, without the book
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


# Directives, roles, labels of headings and labels of equations. Jupyter would show each as raw text.
MYST = re.compile(r"^\s*(?:`{3,}|:{3,})\{.*|\{[a-z][a-z:]*\}`[^`]*`|^\([\w-]+\)=$|\$\$ \([\w-]+\)$", re.MULTILINE)


def breaches(cells):
    """How a chapter's cells depart from the form that its page relies on."""
    prose = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    code = [ast.parse(cell.source) for cell in cells if cell.cell_type == "code"]
    parts = [node for tree in code for node in ast.walk(tree)]
    texts = [node.value for node in parts if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    calls = [ast.unparse(node.func) for node in parts if isinstance(node, ast.Call)]
    tags = [tag for cell in cells for tag in cell.metadata.get("tags", [])]
    title, _, question = cells[0].source.partition("\n")
    numbered = set(re.findall(r"\\tag\{(\w+)\}", prose))
    headings = re.findall(r"^## (.*)", prose, re.MULTILINE)
    solutions = len(re.findall(r"<details><summary>Solution</summary>\n\n.*?\n\n</details>", prose, re.DOTALL))
    rules = {
        "no MyST": not MYST.search("\n".join([prose, *texts])),
        "a title and a question of at most 90 words": title.startswith("# ") and 0 < len(question.split()) <= 90,
        "one opening": tags.count("opening") == 1,
        "one answer": calls.count("page.answer") == 1,
        "no removed code": not {"remove-input", "remove-cell"} & set(tags),
        "the answer, then exercises": headings[-2:] == ["The answer", "Exercises"],
        "folded solutions": 2 <= solutions == prose.count("<details"),
        "each equation numbered once": len(numbered) == prose.count("\\tag{"),
        "no command that runs the book's copy": not re.search(r"phyip run \d", prose),
    }
    return [rule for rule, kept in rules.items() if not kept]


@pytest.mark.parametrize("stem", STEMS)
def test_a_chapter_has_the_form_that_its_page_relies_on(stem):
    assert breaches(jupytext.read(ROOT / "notebooks" / f"{stem}.py").cells) == []


SOLUTION = "# <details><summary>Solution</summary>\n#\n# So.\n#\n# </details>\n"
WELL_FORMED = f"""# %% [markdown]\n# # Title\n#\n# Why?\n\n# %% tags=["opening"]\npage.answer("Yes.")\n
# %% [markdown]\n# $$x \\tag{{1}}$$\n# ## The answer\n# ## Exercises\n{SOLUTION}{SOLUTION}"""


@pytest.mark.parametrize(
    ("old", "new", "rule"),
    [
        ("Why?", "See {doc}`this`.", "no MyST"),
        ("Why?", "```{note}", "no MyST"),
        ("Why?", "(label)=", "no MyST"),
        ("Yes.", "Yes {cite:p}`them`.", "no MyST"),
        ("Why?", "Why? " * 91, "a title and a question of at most 90 words"),
        ('"opening"', '"hide-input"', "one opening"),
        ("page.answer", "page.say", "one answer"),
        ('"opening"', '"opening", "remove-input"', "no removed code"),
        ("## The answer", "## What held", "the answer, then exercises"),
        ("</summary>\n#\n", "</summary>\n", "folded solutions"),
        ("Why?", r"$$y \tag{1}$$", "each equation numbered once"),
        ("So.", "`phyip run 05`", "no command that runs the book's copy"),
    ],
)
def test_each_breach_of_that_form_is_caught(old, new, rule):
    assert breaches(jupytext.reads(WELL_FORMED.replace(old, new), "py:percent").cells) == [rule]


def test_each_paper_that_a_chapter_links_to_is_in_the_bibliography():
    texts = [path.read_text(encoding="utf-8") for path in (ROOT / "notebooks").glob("*.py")]
    linked = {number for text in texts for number in re.findall(r"arxiv\.org/abs/(\d+\.\d+)", text)}
    listed = re.findall(r"eprint = \{(.*?)\}", (ROOT / "book" / "references.bib").read_text(encoding="utf-8"))
    assert linked - set(listed) == set()
