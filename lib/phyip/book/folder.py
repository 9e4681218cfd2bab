"""The output folder: its name, its lock, and the swap that publishes a finished book."""

import json
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from phyip.errors import BuildError, InputError
from phyip.files import digest, plain, require_writable
from phyip.runs.settings import Settings

HOME = Path("_build")
MARKER = ".phyip-build"
LOCK = ".phyip-lock"
PREVIOUS = ".previous-html"
VARIANT = "settings.json"
KEY = ".rendered-from"


def variant(settings: Settings, parameters: Mapping[str, object]) -> dict[str, object]:
    """What sets a build apart from the published book. The device does not."""
    changed = [name for name in ("profile", "seed", "retrain") if getattr(settings, name) != getattr(Settings, name)]
    return plain({name: getattr(settings, name) for name in changed} | dict(parameters))


def default(settings: Settings, parameters: Mapping[str, object]) -> Path:
    """`_build` for the published book, and a folder of its own in there for any other."""
    if not (changed := variant(settings, parameters)):
        return HOME
    others = {name: value for name, value in changed.items() if name not in ("profile", "retrain")}
    name = settings.profile + ("-retrain" if settings.retrain else "")
    return HOME / (f"{name}-{digest(others)[:8]}" if others else name)


@contextmanager
def held(out: Path, replaced: Iterable[str]) -> Iterator[None]:
    """Hold `out` for work that replaces these names in it. The lock ends with the process, however that ends."""
    taken = [name for name in replaced if (out / name).exists()]
    if taken and not (out / MARKER).exists():
        raise InputError(f"{out} holds `{taken[0]}`, which phyip did not make and would replace. Choose another --out.")
    require_writable(out)
    try:
        lock = FileLock(out / LOCK).acquire(timeout=0)
    except Timeout:
        raise BuildError(f"Another phyip command is writing to {out}. Wait for it, or choose another --out.") from None
    with lock:
        (out / MARKER).touch()
        yield


def recover(out: Path) -> None:
    """Undo or finish a `publish` that was killed."""
    if (out / PREVIOUS).exists():
        if (out / "html").exists():
            shutil.rmtree(out / PREVIOUS)
        else:
            (out / PREVIOUS).rename(out / "html")


def require_replaceable(out: Path, wanted: Mapping[str, object]) -> None:
    """Refuse to replace a finished book with one of another variant. Only a smoke build has no results to lose."""
    if (record := out / "html" / VARIANT).exists():
        found = json.loads(record.read_bytes())
        if found != wanted and found.get("profile") != "smoke":
            made_with = ", ".join(f"{name} = {value!r}" for name, value in found.items()) or "the default settings"
            raise InputError(
                f"{out} holds a book made with {made_with}. Choose another --out, or delete {out / 'html'} first."
            )


def published_key(out: Path) -> str | None:
    """The key that the book in `out` was published with, if there is one."""
    return (out / "html" / KEY).read_text(encoding="utf-8") if (out / "html" / KEY).exists() else None


def publish(html: Path, out: Path, made_with: Mapping[str, object], key: str = "") -> None:
    """Put `html` in the place of the last book by renaming, so that neither is ever half there."""
    (html / VARIANT).write_text(json.dumps(made_with), encoding="utf-8")
    (html / KEY).write_text(key, encoding="utf-8")
    if (out / "html").exists():
        (out / "html").rename(out / PREVIOUS)
    html.rename(out / "html")
    recover(out)
