"""Turn executed notebooks and the book's sources into HTML."""

import errno
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import nbformat
import yaml

from phyip import bound, calibration, fluids, foundation, orbits, plant
from phyip.book import assets, chapter_page, landing, record, reuse, status
from phyip.book.status import Shown
from phyip.book.verdicts import GROUPS, ledger_page, tally
from phyip.errors import BuildError
from phyip.files import copy_folder
from phyip.keys import PACKAGE, Key
from phyip.runs import comparison
from phyip.runs.claims import Claim
from phyip.runs.ledger import Entry

STUDIES = (bound, calibration, fluids, foundation, orbits, plant)


def all_claims() -> list[Claim]:
    """Every `Claim` in the studies' `claims` modules, in the ledger's order."""
    members = [getattr(study.claims, name) for study in STUDIES for name in dir(study.claims)]
    claims = [member for member in members if isinstance(member, Claim)]
    return sorted(claims, key=lambda claim: (list(GROUPS).index(claim.id[0]), int(claim.id[1:])))


def stage(
    root: Path, source: Path, shown: Sequence[Shown], entries: list[Entry], parameters: Mapping[str, object]
) -> None:
    """Fill the empty folder `source` with all that Jupyter Book reads."""
    copy_folder(root / "book", source / "book")
    shutil.copy(root / "_toc.yml", source)
    (source / "notebooks").mkdir()
    notebooks = [chapter.notebook() for chapter in shown]
    cover = landing.cover(notebooks)
    for chapter, notebook in zip(shown, notebooks, strict=True):
        nbformat.write(chapter_page.for_the_page(notebook, chapter.source), source / "notebooks" / chapter.source.name)
    agreement = comparison.with_record(record.ledger_of(root), entries)
    included = {
        "ledger": ledger_page(entries, all_claims()),
        "tally": f"{tally(entries)}\n",
        "cover": cover,
        "findings": landing.findings(entries, "../"),
        "held": landing.what_held(entries),
        "status": status.page(shown, parameters, agreement),
    }
    for name, text in included.items():
        (source / "book" / f"{name}.inc").write_text(text, encoding="utf-8")
    config = yaml.safe_load((root / "_config.yml").read_bytes())
    config["sphinx"]["config"] |= assets.install(source / "book" / "_static")
    config["html"]["extra_footer"] = f"Built with the <code>{parameters['profile']}</code> profile."
    config["html"]["announcement"] = status.announcement(shown, parameters["profile"])
    (source / "_config.yml").write_text(yaml.safe_dump(config, sort_keys=False), encoding="utf-8")


def key(source: Path) -> str:
    """The key of all that the pages are made from: what `stage` wrote, the library's docstrings and the packages."""
    files = {file.relative_to(source): file for file in source.rglob("*") if file.is_file()}
    files |= {file.relative_to(PACKAGE.parent): file for file in PACKAGE.rglob("*.py")}
    return str(Key({name.as_posix(): files[name].read_bytes() for name in sorted(files)}, reuse.versions()))


def render(source: Path, shown: Sequence[Shown]) -> Path:
    """Render what `stage` wrote, and return the folder of pages."""
    command = ["build", str(source), "--warningiserror", "--keep-going", "--quiet"]
    # Sphinx keeps nearly all that it makes, so looking for garbage would take much of its time and free little.
    no_collection = "import atexit, gc; gc.disable(); atexit.register(gc.freeze)"
    entry_point = f"{no_collection}; from jupyter_book.cli.main import main; main()"
    rendering = subprocess.run([sys.executable, "-c", entry_point, *command], capture_output=True, text=True)
    if rendering.returncode:
        # On a full disk, Sphinx warns of every file.
        if (full := os.strerror(errno.ENOSPC)) in rendering.stderr:
            raise OSError(errno.ENOSPC, full)
        raise BuildError(f"Rendering failed:\n{rendering.stderr.strip()}")
    html = source / "_build" / "html"
    # The theme's own button must not offer the executed notebook, where papermill's cell overrides a reader's edits.
    for chapter in shown:
        (html / "_sources" / "notebooks" / chapter.source.name).write_bytes(chapter_page.download(chapter.source))
    return html
