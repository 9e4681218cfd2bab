"""Build the book: execute every chapter, gather the claims, and render with warnings as errors."""

import shutil
import subprocess
import sys
import time
from dataclasses import asdict
from pathlib import Path

import nbformat
import yaml

from phyip.book import assets, chapters, claims_page
from phyip.errors import BuildError, InputError
from phyip.runs import ledger
from phyip.runs.settings import Settings

MARKER = ".phyip-build"


def build(settings: Settings, out: Path, *, root: Path | None = None, only: list[Path] | None = None) -> Path:
    """Build the book whose sources are in `root` under `out`, and return its first page.

    With `only`, the other chapters are taken from the last build in `out`, or else left without outputs.
    """
    root = root or chapters.sources()
    _claim_folder(out)
    notebooks = chapters.in_order(root)
    for number, notebook in enumerate(notebooks, start=1):
        if only is None or notebook in only:
            print(f"Chapter {number} of {len(notebooks)}: {notebook.stem}", flush=True)
            started = time.monotonic()
            chapters.execute(notebook, out / "executed" / notebook.name, asdict(settings))
            print(f"  done in {time.monotonic() - started:.0f} s", flush=True)
    executed = [path if (path := out / "executed" / notebook.name).exists() else notebook for notebook in notebooks]
    entries = ledger.complete(
        (entry for path in executed for entry in chapters.recorded_claims(path)), settings.profile
    )
    _stage(root, out / "source", executed, entries, settings)
    _render(out)
    ledger.write(out / "claims.json", entries)
    return out / "html" / "index.html"


def _claim_folder(out: Path) -> None:
    """A build replaces folders under `out`, so it must not start among someone else's files."""
    taken = [name for name in ("source", "executed", "html", "claims.json") if (out / name).exists()]
    if taken and not (out / MARKER).exists():
        raise InputError(f"{out} holds `{taken[0]}`, which phyip did not make and would replace. Choose another --out.")
    out.mkdir(parents=True, exist_ok=True)
    (out / MARKER).touch()


def _stage(root: Path, source: Path, executed: list[Path], entries: list[ledger.Entry], settings: Settings) -> None:
    shutil.rmtree(source, ignore_errors=True)
    shutil.copytree(root / "book", source / "book")
    shutil.copy(root / "_toc.yml", source)
    (source / "notebooks").mkdir()
    for path in executed:
        nbformat.write(_for_the_page(nbformat.read(path, as_version=4)), source / "notebooks" / path.name)
    (source / "book" / "ledger.inc").write_text(claims_page.full(entries), encoding="utf-8")
    (source / "book" / "verdicts.inc").write_text(claims_page.summary(entries), encoding="utf-8")
    (source / "book" / "cover.inc").write_text("".join(map(chapters.cover, executed)), encoding="utf-8")
    config = yaml.safe_load((root / "_config.yml").read_bytes())
    config["sphinx"]["config"] |= assets.install(source / "book" / "_static")
    config["html"]["extra_footer"] = f"Built with the <code>{settings.profile}</code> profile."
    if settings.profile == "smoke":
        config["html"]["announcement"] = "Smoke build: its numbers mean nothing, and it gives no verdicts."
    (source / "_config.yml").write_text(yaml.safe_dump(config, sort_keys=False), encoding="utf-8")


def _for_the_page(notebook: nbformat.NotebookNode) -> nbformat.NotebookNode:
    """Hide papermill's copy of the parameters, which the page's banner repeats, and name the folded cells."""
    for cell in notebook.cells:
        tags = cell.metadata.get("tags", [])
        folded = "the parameters" if "parameters" in tags else "the code"
        if "parameters" in tags or "hide-input" in tags:
            cell.metadata["mystnb"] = {"code_prompt_show": f"Show {folded}", "code_prompt_hide": f"Hide {folded}"}
        if "injected-parameters" in tags:
            cell.metadata["tags"].append("remove-cell")
    return notebook


def _render(out: Path) -> None:
    print("Rendering", flush=True)
    source = out / "source"
    command = ["build", str(source), "--warningiserror", "--keep-going", "--quiet"]
    entry_point = "from jupyter_book.cli.main import main; main()"
    rendering = subprocess.run([sys.executable, "-c", entry_point, *command], capture_output=True, text=True)
    if rendering.returncode:
        raise BuildError(f"Rendering failed:\n{rendering.stderr.strip()}")
    shutil.rmtree(out / "html", ignore_errors=True)
    shutil.move(source / "_build" / "html", out / "html")
