"""Turn executed notebooks and the book's sources into HTML, with warnings as errors."""

import base64
import errno
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import nbformat
import yaml

from phyip.book import assets, chapters, claims_page, reuse, status_page
from phyip.book.status_page import Shown
from phyip.errors import BuildError
from phyip.files import copy_folder, digest
from phyip.keys import PACKAGE
from phyip.runs.ledger import Entry

ANSWERING = "13_when_is_a_law_learned"  # its cover opens the landing page


def stage(
    root: Path, source: Path, shown: Sequence[Shown], entries: list[Entry], parameters: Mapping[str, object]
) -> None:
    """Fill the empty folder `source` with all that Jupyter Book reads."""
    copy_folder(root / "book", source / "book")
    shutil.copy(root / "_toc.yml", source)
    (source / "notebooks").mkdir()
    for chapter in shown:
        notebook = _for_the_page(nbformat.read(chapter.notebook, as_version=4))
        notebook.cells.insert(1, _download_link(chapter.source))
        nbformat.write(notebook, source / "notebooks" / chapter.source.name)
    covers = {chapter.source.stem: chapters.cover(chapter.notebook) for chapter in shown}
    included = {
        "ledger": claims_page.full(entries),
        "verdicts": claims_page.summary(entries),
        "answer": covers.pop(ANSWERING, "This build did not run the chapter that gives the answer.\n"),
        "cover": "".join(covers.values()),
        "status": status_page.full(shown, parameters),
    }
    for name, text in included.items():
        (source / "book" / f"{name}.inc").write_text(text, encoding="utf-8")
    config = yaml.safe_load((root / "_config.yml").read_bytes())
    config["sphinx"]["config"] |= assets.install(source / "book" / "_static")
    config["html"]["extra_footer"] = f"Built with the <code>{parameters['profile']}</code> profile."
    if parameters["profile"] == "smoke":
        config["html"]["announcement"] = "Smoke build: its numbers mean nothing, and it gives no verdicts."
    (source / "_config.yml").write_text(yaml.safe_dump(config, sort_keys=False), encoding="utf-8")


def _for_the_page(notebook: nbformat.NotebookNode) -> nbformat.NotebookNode:
    """Hide papermill's copy of the parameters, which the page's banner repeats, and name the folded cells."""
    for cell in notebook.cells:
        # A chapter that is up to date loses these, and its page is no different for that.
        cell.metadata = {name: value for name, value in cell.metadata.items() if name not in ("papermill", "execution")}
        tags = cell.metadata.setdefault("tags", [])
        folded = "the parameters" if "parameters" in tags else "the code"
        if "parameters" in tags or "hide-input" in tags:
            cell.metadata["mystnb"] = {"code_prompt_show": f"Show {folded}", "code_prompt_hide": f"Hide {folded}"}
        if "injected-parameters" in tags:
            cell.metadata["tags"].append("remove-cell")
    return notebook


def _download_link(source: Path) -> nbformat.NotebookNode:
    """A link that holds the notebook. From `file://`, a browser would show a linked file in place of saving it."""
    content = f"data:application/x-ipynb+json;base64,{base64.b64encode(source.read_bytes()).decode()}"
    link = f'<a download="{source.name}" href="{content}">Download this chapter as a notebook</a>'
    return nbformat.v4.new_markdown_cell(f'<p class="phyip-download">{link}</p>', id="download")


def key(source: Path) -> str:
    """A digest of all that the pages are made from: what `stage` wrote, the library's docstrings and the packages."""
    files = {file.relative_to(source): file for file in source.rglob("*") if file.is_file()}
    files |= {file.relative_to(PACKAGE.parent): file for file in PACKAGE.rglob("*.py")}
    contents = sorted((name.as_posix(), hashlib.sha256(file.read_bytes()).hexdigest()) for name, file in files.items())
    return digest([contents, reuse.versions()])


def render(source: Path, shown: Sequence[Shown]) -> Path:
    """Render what `stage` wrote, and return the folder of pages."""
    command = ["build", str(source), "--warningiserror", "--keep-going", "--quiet"]
    entry_point = "from jupyter_book.cli.main import main; main()"
    rendering = subprocess.run([sys.executable, "-c", entry_point, *command], capture_output=True, text=True)
    if rendering.returncode:
        # On a full disk, Sphinx warns of every file.
        if (full := os.strerror(errno.ENOSPC)) in rendering.stderr:
            raise OSError(errno.ENOSPC, full)
        raise BuildError(f"Rendering failed:\n{rendering.stderr.strip()}")
    html = source / "_build" / "html"
    # The theme's own button must not offer the executed notebook, where papermill's cell overrides a reader's edits.
    for chapter in shown:
        shutil.copyfile(chapter.source, html / "_sources" / "notebooks" / chapter.source.name)
    return html
