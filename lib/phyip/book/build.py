"""Build the book: render the recorded run, execute the chapters that need it, and swap their pages into place."""

import json
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import asdict
from pathlib import Path

from filelock import FileLock, Timeout

from phyip.book import chapters, landing, pages, record, reuse
from phyip.book.execution import SharedKernel, Steps
from phyip.book.status import Shown
from phyip.errors import BuildError, InputError
from phyip.files import atomic, digest, plain, require_writable, writing_in
from phyip.runs import comparison, ledger
from phyip.runs.settings import Settings

HOME = Path("_build")
MARKER = ".phyip-build"
OUTPUTS = ("source", "executed", "html", "claims.json")  # of a build
TABLE = "claims.csv"  # of a sweep
LOCK = ".phyip-lock"
PREVIOUS = ".previous-html"
VARIANT = "settings.json"
KEY = ".rendered-from"


def _variant(settings: Settings, parameters: Mapping[str, object]) -> dict[str, object]:
    """What sets a build apart from the published book. The device does not."""
    changed = [name for name in ("profile", "seed", "retrain") if getattr(settings, name) != getattr(Settings, name)]
    return plain({name: getattr(settings, name) for name in changed} | dict(parameters))


def default_folder(settings: Settings, parameters: Mapping[str, object]) -> Path:
    """`_build` for the published book, and a folder of its own in there for any other."""
    if not (changed := _variant(settings, parameters)):
        return HOME
    others = {name: value for name, value in changed.items() if name not in ("profile", "retrain")}
    name = settings.profile + ("-retrain" if settings.retrain else "")
    return HOME / (f"{name}-{digest(others)[:8]}" if others else name)


@contextmanager
def held(out: Path, replaced: Sequence[str]) -> Iterator[None]:
    """Hold `out` for work that replaces these names in it. The lock ends with the process, however that ends."""
    made = _made_in(out)
    if taken := [name for name in replaced if os.path.lexists(out / name) and name not in made]:
        raise InputError(f"{out} holds `{taken[0]}`, which phyip did not make and would replace. Choose another --out.")
    require_writable(out)
    try:
        lock = FileLock(out / LOCK).acquire(timeout=0)
    except Timeout:
        raise BuildError(f"Another phyip command is writing to {out}. Wait for it, or choose another --out.") from None
    with lock:
        with atomic(out / MARKER) as scratch:
            scratch.write_text("\n".join(sorted({*made, *replaced})) + "\n", encoding="utf-8")
        yield


def _made_in(out: Path) -> Sequence[str]:
    """The names in `out` that are phyip's, which its marker lists."""
    if not (out / MARKER).exists():
        return []
    if listed := (out / MARKER).read_text(encoding="utf-8"):
        return listed.split()
    # An earlier release left the marker empty, after a build or after a sweep.
    return OUTPUTS if (out / "executed").exists() else [TABLE]


def _recover(out: Path) -> None:
    """Undo or finish a `_swap_in` that was killed."""
    if (out / PREVIOUS).exists():
        if (out / "html").exists():
            shutil.rmtree(out / PREVIOUS)
        else:
            (out / PREVIOUS).rename(out / "html")


def _require_replaceable(out: Path, wanted: Mapping[str, object]) -> None:
    """Refuse to replace a finished book with one of another variant. Only a smoke build has no results to lose."""
    if (saved := out / "html" / VARIANT).exists():
        found = json.loads(saved.read_bytes())
        if found != wanted and found.get("profile") != "smoke":
            made_with = ", ".join(f"{name} = {value!r}" for name, value in found.items()) or "the default settings"
            raise InputError(
                f"{out} holds a book made with {made_with}. Choose another --out, or delete {out / 'html'} first."
            )


def _rendered_from(out: Path) -> str | None:
    """The key that the book in `out` was published with, if there is one."""
    return (out / "html" / KEY).read_text(encoding="utf-8") if (out / "html" / KEY).exists() else None


def _swap_in(html: Path, out: Path, made_with: Mapping[str, object], key: str) -> None:
    """Put `html` in the place of the last book by renaming, so that neither is ever half there."""
    (html / VARIANT).write_text(json.dumps(made_with), encoding="utf-8")
    (html / KEY).write_text(key, encoding="utf-8")
    if (out / "html").exists():
        (out / "html").rename(out / PREVIOUS)
    html.rename(out / "html")
    _recover(out)


def build(
    settings: Settings,
    out: Path | None = None,
    *,
    root: Path | None = None,
    only: Sequence[Path] | None = None,
    parameters: Mapping[str, object] | None = None,
    force: bool = False,
    own_kernels: bool = False,
    recorded: bool = False,
) -> Path:
    """Build the book and return its first page.

    With the default settings, a chapter that was not executed shows its recorded run. The first whole build renders
    that before it executes anything.

    Args:
        settings: Given to every chapter.
        out: By default `_build`, or a folder in it if the settings or parameters are not the published book's.
        root: The folder that holds `_toc.yml`.
        only: Execute no other chapters. Those keep their last outputs if these had the same parameters.
        parameters: Each is given to the chapters that have it.
        force: Execute even the chapters that are up to date, and render even if no page has changed.
        own_kernels: Start a kernel for each chapter, as the `paper` profile always does to free its memory.
        recorded: Render the recorded run, and execute nothing.
    """
    root = root or chapters.sources()
    parameters = parameters or {}
    out = (out or default_folder(settings, parameters)).resolve()
    given = chapters.share_out(chapters.in_order(root), settings, parameters)
    if strays := {path.resolve() for path in only or ()} - {path.resolve() for path in given}:
        raise InputError(f"{min(strays)} is not a chapter of the book. Execute it with `phyip run`.")
    chosen = [path.resolve() for path in (given if only is None else only)]
    variant = _variant(settings, parameters)
    if recorded and (variant or only is not None):
        raise InputError("The recorded run has every chapter, with the default settings. Give --recorded alone.")
    first_page = out / "html" / "index.html"

    def publish(say: str) -> None:
        own = {} if recorded else {path: _executed(path, out / "executed" / path.name, given[path]) for path in given}
        shown = [own.get(path) or Shown(path, record=None if variant else record.of(path)) for path in given]
        found = [entry for chapter in shown for entry in chapter.claims()]
        entries = ledger.complete(pages.all_claims(), found, settings.profile)
        # The renderer of a killed build may still be writing, so each rendering stages under a new name.
        shutil.rmtree(out / "source", ignore_errors=True)
        source = out / "source" / uuid.uuid4().hex[:8]
        with writing_in(out):
            pages.stage(root, source, shown, entries, asdict(settings) | dict(parameters))
            key = pages.key(source)
            if force or key != _rendered_from(out):
                print(say, flush=True)
                _swap_in(pages.render(source, shown), out, variant, key)
        ledger.write(out / "claims.json", entries)

    with held(out, OUTPUTS):
        _recover(out)
        _require_replaceable(out, variant)
        if recorded:
            publish("Rendering the recorded run")
            return first_page
        if not (variant or only is not None or first_page.exists()) and any(map(record.of, given)):
            publish("Rendering the recorded run")
            print(f"You can read it while this machine computes its own: {first_page.as_uri()}", flush=True)
        sharing = nullcontext() if own_kernels or settings.profile == "paper" else closing(SharedKernel())
        with sharing as kernel, closing(Steps(len(set(chosen)))) as steps:
            for number, (notebook, values) in enumerate(given.items(), start=1):
                if notebook.resolve() in chosen:
                    steps.begin(f"Chapter {number} of {len(given)}, {notebook.stem}")
                    reuse.update(notebook, out / "executed" / notebook.name, values, steps, force=force, kernel=kernel)
        publish("Rendering")
    return first_page


def _executed(notebook: Path, executed: Path, parameters: Mapping[str, object]) -> Shown | None:
    stamp = reuse.stamp(executed)
    if stamp and stamp.parameters == plain(parameters):
        return Shown(notebook, executed, stamp, stale=stamp.key != reuse.key(notebook, parameters))
    if stamp:
        print(f"{notebook.stem} was last executed with other settings, so those outputs are not shown.", flush=True)
    return None


def make_record(root: Path) -> None:
    """Make the default build, and keep its outputs in the notebooks and its findings in the README."""
    if not (root / "README.md").exists():
        raise InputError("A run is recorded in the repository's notebooks. Record it in a clone.")
    notebooks, before = chapters.in_order(root), record.ledger_of(root)
    for notebook in notebooks:
        record.declare(notebook)
    out = build(Settings(), root / HOME, root=root).parents[1]
    for notebook in notebooks:
        record.keep(notebook, out / "executed" / notebook.name)
    landing.update_readme(root)
    print(comparison.with_record(before, ledger.read(out)) or "There was no record to compare with.")
    print(f"Recorded {sum(notebook.stat().st_size for notebook in notebooks) / 1e6:.1f} MB in {root / 'notebooks'}")
