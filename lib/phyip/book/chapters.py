"""The chapters as files: find them, check their parameters, and read what an executed one recorded."""

import ast
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import nbformat
import yaml

from phyip import foundation, orbits, plant
from phyip.errors import InputError, require_choice, require_switch
from phyip.files import digest, user_path
from phyip.runs.chapter import ENTRY_KEY, ORDER_KEY, assigned_names, require_parameters
from phyip.runs.ledger import Entry
from phyip.runs.page import RETRY_KEY
from phyip.runs.published import sources
from phyip.runs.settings import Settings


def in_order(root: Path) -> list[Path]:
    """The notebooks in the table of contents."""
    parts = yaml.safe_load((root / "_toc.yml").read_bytes())["parts"]
    files = [chapter["file"] for part in parts for chapter in part["chapters"]]
    return [root / f"{file}.ipynb" for file in files if file.startswith("notebooks/")]


def find(name: str) -> Path:
    """A chapter by its number, its name, both, or the path of a notebook. A path stands for no file but its own."""
    given = user_path(name)
    if given.suffix == ".ipynb" and given.is_file():
        return given
    chapters = {path.stem: path for path in sorted((sources() / "notebooks").glob("*.ipynb"))}
    if given.suffix or given.name != name:
        # A chapter's own .py is paired with it.
        if given.stem in chapters and given.suffix in ("", ".py") and given.parent.resolve() == _chapters_folder():
            return chapters[given.stem]
        problem = "is not a .ipynb file" if given.exists() else "does not exist"
        raise InputError(f"{name} {problem}. Give the path of a notebook, or a chapter's number or name.")
    for stem, path in chapters.items():
        if name.zfill(2) in stem.split("_", 1):
            return path
    require_choice("chapter", name, chapters)
    return chapters[name]


def _chapters_folder() -> Path:
    return (sources() / "notebooks").resolve()


def copy_to(folder: Path) -> list[Path]:
    """Copy every chapter into `folder`, or none if that would overwrite a file."""
    copies = {notebook: folder / notebook.name for notebook in in_order(sources())}
    if taken := [copy for copy in copies.values() if copy.exists() or copy.is_symlink()]:
        raise InputError(f"{taken[0]} exists, so nothing was copied. Name another folder, or move that file.")
    folder.mkdir(parents=True, exist_ok=True)
    return [shutil.copyfile(notebook, copy) for notebook, copy in copies.items()]


def code_cells(notebook: nbformat.NotebookNode) -> list[nbformat.NotebookNode]:
    """The cells that are executed."""
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def without_outputs(notebook: nbformat.NotebookNode) -> nbformat.NotebookNode:
    """The same notebook, as it was before it ran."""
    for cell in code_cells(notebook):
        cell.update(outputs=[], execution_count=None)
    return notebook


def _parameters_cell(notebook: Path) -> str:
    try:
        cells = nbformat.read(notebook, as_version=4).cells
    except (ValueError, nbformat.ValidationError):
        raise InputError(f"{notebook} is not a Jupyter notebook. Name a chapter or a valid .ipynb file.") from None
    tagged = [cell.source for cell in cells if "parameters" in cell.metadata.get("tags", [])]
    if not tagged:
        raise InputError(f"{notebook.name} has no cell tagged `parameters`. Tag the cell that sets profile and seed.")
    return tagged[0]


def parameter_names(notebook: Path) -> list[str]:
    """The parameters that a notebook takes."""
    return assigned_names(_parameters_cell(notebook))


def default_texts(notebook: Path) -> dict[str, object]:
    """For each parameter, the string literals in its default."""
    return {
        name: [node.value for node in ast.walk(line) if isinstance(node, ast.Constant) and isinstance(node.value, str)]
        for line in ast.parse(_parameters_cell(notebook)).body
        for name in assigned_names(ast.unparse(line))
    }


def settings_among(parameters: Mapping[str, Any]) -> Settings:
    """The settings that these parameters ask for."""
    return Settings(**{name: value for name, value in parameters.items() if name in Settings.__annotations__})


def check(notebook: Path, parameters: Mapping[str, object]) -> None:
    """Refuse an unknown name or a bad setting before a kernel starts."""
    require_parameters(parameters, _parameters_cell(notebook))
    settings_among(parameters)


def run_name(notebook: Path, parameters: Mapping[str, object]) -> str:
    """A file name that no run with other parameters shares."""
    return f"{notebook.stem}-{digest(parameters)[:8]}.ipynb"


def share_out(
    notebooks: Sequence[Path], settings: Settings, parameters: Mapping[str, object]
) -> dict[Path, dict[str, object]]:
    """Each chapter's parameters. One that no chapter has is an error."""
    known = {notebook: parameter_names(notebook) for notebook in notebooks}
    for name in parameters:
        require_choice("parameter", name, dict.fromkeys(each for names in known.values() for each in names))
    return {
        notebook: asdict(settings) | {name: value for name, value in parameters.items() if name in names}
        for notebook, names in known.items()
    }


def require_values(parameters: Mapping[str, Any]) -> None:
    """Refuse a value that one of the book's chapters would refuse. `pretrain.needs` checks those of the fluids."""

    def among(*names: str) -> dict[str, Any]:
        return {name: parameters[name] for name in names if name in parameters}

    plant.Plant(**among("stiffness", "barrier"))
    plant.Recipe(**among("reciprocity_features", "energy_weight", "replay"))
    foundation.require_size(parameters.get("chronos", "tiny"))
    require_switch("long_step", parameters.get("long_step", True))
    orbits.planet_names(parameters.get("planets", "all"))
    if (checkpoint := parameters.get("checkpoint", "")) != "":
        orbits.read_checkpoint(str(checkpoint))


def require_known_values(notebook: Path, parameters: Mapping[str, object]) -> None:
    """Refuse a value that one of the book's own chapters would. Another notebook may mean something else by it."""
    if notebook.resolve().parent == _chapters_folder():
        require_values(parameters)


def marked(notebook: nbformat.NotebookNode, key: str) -> list[nbformat.NotebookNode]:
    """The outputs with this key in their metadata."""
    outputs = [output for cell in code_cells(notebook) for output in cell.outputs]
    return [output for output in outputs if key in output.get("metadata", {})]


def claims_in(executed: Path) -> list[Entry]:
    """The ledger entries in an executed notebook's outputs, with their measurements in the order recorded."""
    entries = []
    for output in marked(nbformat.read(executed, as_version=4), ENTRY_KEY):
        entry = output.metadata[ENTRY_KEY]
        if order := output.metadata.get(ORDER_KEY):
            entry["measured"] = {name: entry["measured"][name] for name in order}
        entries.append(entry)
    return entries


def wants_retry(executed: Path) -> bool:
    """Whether an executed notebook left experiments out for want of something, such as a network."""
    return bool(marked(nbformat.read(executed, as_version=4), RETRY_KEY))
