"""A chapter in its two forms: as its page shows it, and as the reader downloads it."""

import base64
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell

from phyip.book.chapters import without_outputs
from phyip.runs.chapter import SETTINGS_KEY, assigned_names
from phyip.runs.page import ANSWER_KEY


def _tidied(notebook: NotebookNode) -> NotebookNode:
    """The notebook without papermill's copy of the parameters, and with nothing but tags in a cell's metadata."""
    notebook.cells = [cell for cell in notebook.cells if "injected-parameters" not in cell.metadata.get("tags", [])]
    for cell in notebook.cells:
        cell.metadata = {"tags": cell.metadata.get("tags", [])}
    return notebook


def _tagged(cells: list[NotebookNode], tag: str) -> list[NotebookNode]:
    return [cell for cell in cells if tag in cell.metadata["tags"]]


def _marked(cells: list[NotebookNode], key: str) -> list[NotebookNode]:
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    return [output for output in outputs if key in output.get("metadata", {})]


def _outputs_alone(name: str, outputs: list[NotebookNode]) -> NotebookNode:
    """MyST-NB would skip a cell with no source."""
    return new_code_cell(f"# {name}", id=name, outputs=outputs, metadata={"tags": ["remove-input"]})


def _fold(cell: NotebookNode, name: str) -> None:
    cell.metadata["mystnb"] = {"code_prompt_show": f"Show {name}", "code_prompt_hide": f"Hide {name}"}


def _how_to_run(source: Path, cells: list[NotebookNode]) -> str:
    """Markdown with the command that executes the reader's own copy. A chapter's number would run the book's."""
    names = [name for cell in _tagged(cells, "parameters") for name in assigned_names(cell.source)]
    return (
        f"```bash\nphyip run ./{source.name}\n```\n\n"
        f"Add `-p seed 1` to change a parameter. This chapter has {', '.join(f'`{name}`' for name in names)}."
    )


def download(source: Path) -> bytes:
    """The notebook with no trace of a run, and with a last cell that says how to run it."""
    notebook = without_outputs(_tidied(nbformat.read(source, as_version=4)))
    notebook.metadata = {"kernelspec": notebook.metadata.kernelspec}
    how = f"To run this file with your edits, save it, and in its folder type:\n\n{_how_to_run(source, notebook.cells)}"
    notebook.cells.append(new_markdown_cell(how, id="how-to-run"))
    return nbformat.writes(notebook).encode()


def _foot(source: Path, cells: list[NotebookNode]) -> NotebookNode:
    """The link holds the notebook. From `file://`, a browser would show a linked file in place of saving it."""
    content = f"data:application/x-ipynb+json;base64,{base64.b64encode(download(source)).decode()}"
    link = f'<a download="{source.name}" href="{content}">Download this chapter as a notebook</a>'
    offer = f"<p>{link}, edit it, and run your copy from its folder:</p>"
    return new_markdown_cell(f'<div class="phyip-foot">{offer}\n\n{_how_to_run(source, cells)}\n\n</div>', id="foot")


def _with_one_set_up(cells: list[NotebookNode]) -> list[NotebookNode]:
    """Fold the parameters together with the next code cell, which imports and starts the chapter."""
    parameters, start, *_ = [cell for cell in cells if cell.cell_type == "code"]
    start.source = f"{parameters.source}\n\n{start.source}"
    start.metadata["tags"] = ["hide-input"]
    start.outputs = [output for output in start.outputs if SETTINGS_KEY not in output.get("metadata", {})]
    _fold(start, "the parameters and imports")
    return [cell for cell in cells if cell is not parameters]


def for_the_page(shown: NotebookNode, source: Path) -> NotebookNode:
    """The question, the cell tagged `opening` and the answer come first, though both are computed later.

    The line that says which settings made the page comes last, after the download.
    """
    notebook = _tidied(shown)
    question, *rest = notebook.cells
    for cell in _tagged(rest, "hide-input"):
        _fold(cell, "the code")
    opening = _tagged(rest, "opening")
    answer = _outputs_alone("answer", _marked(rest, ANSWER_KEY))
    last = [_foot(source, rest), _outputs_alone("settings", _marked(rest, SETTINGS_KEY))]
    body = [cell for cell in _with_one_set_up(rest) if cell not in opening]
    notebook.cells = [question, *opening, answer, *body, *last]
    return notebook
