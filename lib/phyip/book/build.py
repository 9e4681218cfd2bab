"""Build the book: execute the chapters that need it, gather the claims, render and publish."""

import shutil
import uuid
from collections.abc import Mapping, Sequence
from contextlib import closing, nullcontext
from dataclasses import asdict
from pathlib import Path

from phyip.book import chapters, folder, pages, reuse, steps
from phyip.book.kernel import SharedKernel
from phyip.book.status_page import Shown
from phyip.errors import InputError
from phyip.files import plain, writing_in
from phyip.runs import ledger
from phyip.runs.settings import Settings


def build(
    settings: Settings,
    out: Path | None = None,
    *,
    root: Path | None = None,
    only: Sequence[Path] | None = None,
    parameters: Mapping[str, object] | None = None,
    force: bool = False,
    own_kernels: bool = False,
) -> Path:
    """Build the book and return its first page. The first whole default build is also rendered after one chapter.

    Args:
        settings: Given to every chapter.
        out: By default `_build`, or a folder in it if the settings or parameters are not the published book's.
        root: The folder that holds `_toc.yml`.
        only: Execute no other chapters. Those keep their last outputs if these had the same parameters.
        parameters: Each is given to the chapters that have it.
        force: Execute even the chapters that are up to date, and render even if no page has changed.
        own_kernels: Start a kernel for each chapter, as the `paper` profile always does to free its memory.
    """
    root, parameters = root or chapters.sources(), parameters or {}
    out = (out or folder.default(settings, parameters)).resolve()
    given = chapters.share_out(chapters.in_order(root), settings, parameters)
    if strays := {path.resolve() for path in only or ()} - {path.resolve() for path in given}:
        raise InputError(f"{min(strays)} is not a chapter of the book. Execute it with `phyip run`.")
    chosen = [path.resolve() for path in (given if only is None else only)]
    variant = folder.variant(settings, parameters)
    first_page = out / "html" / "index.html"

    def publish(say: str = "") -> None:
        shown = [_to_show(notebook, out / "executed" / notebook.name, given[notebook]) for notebook in given]
        recorded = [entry for chapter in shown for entry in chapters.recorded_claims(chapter.notebook)]
        entries = ledger.complete(recorded, settings.profile)
        # The renderer of a killed build may still be writing, so each rendering stages under a new name.
        shutil.rmtree(out / "source", ignore_errors=True)
        source = out / "source" / uuid.uuid4().hex[:8]
        with writing_in(out):
            pages.stage(root, source, shown, entries, asdict(settings) | dict(parameters))
            key = pages.key(source)
            if force or key != folder.published_key(out):
                if say:
                    print(say, flush=True)
                folder.publish(pages.render(source, shown), out, variant, key)
        ledger.write(out / "claims.json", entries)

    with folder.held(out, ("source", "executed", "html", "claims.json")):
        folder.recover(out)
        folder.require_replaceable(out, variant)
        sharing = nullcontext() if own_kernels or settings.profile == "paper" else closing(SharedKernel())
        with sharing as kernel, steps.shown(len(set(chosen))) as display:
            for number, (notebook, values) in enumerate(given.items(), start=1):
                if notebook.resolve() in chosen:
                    display.begin(f"Chapter {number} of {len(given)}, {notebook.stem}")
                    reuse.update(notebook, out / "executed" / notebook.name, values, force=force, kernel=kernel)
                    if not (variant or only or first_page.exists()) and number < len(given):
                        publish()
                        page = out / "html" / "notebooks" / f"{notebook.stem}.html"
                        display.say(f"While the rest is computed, you can read {page.as_uri()}")
        publish(say="Rendering")
    return first_page


def _to_show(notebook: Path, executed: Path, parameters: Mapping[str, object]) -> Shown:
    stamp = reuse.stamp(executed)
    if stamp and stamp.parameters == plain(parameters):
        return Shown(notebook, executed, stamp, stale=stamp.key != reuse.key(notebook, parameters))
    if stamp:
        print(f"{notebook.stem} was last executed with other settings, so its page has no outputs.", flush=True)
    return Shown(notebook, notebook)
