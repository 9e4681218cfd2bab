"""The errors that phyip raises on purpose."""

from collections.abc import Iterable
from typing import Any


class InputError(ValueError):
    """Bad input. The message names the cause and the remedy."""

    def _render_traceback_(self) -> list[str]:
        # IPython and papermill print this in place of a stack that would only bury the message.
        return [f"{type(self).__name__}: {self}"]


class BuildError(RuntimeError):
    """A chapter or the renderer failed. The message says where."""


def listed(given: Any) -> list[Any]:
    """An option that takes several values, given as a collection, as one value, or as None."""
    return (
        [] if given is None else list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    )


def require_choice(kind: str, value: object, valid: Iterable[str]) -> None:
    """Raise a one-line error that lists the valid names, unless `value` is one of them."""
    names = list(valid)
    if value not in names:
        raise InputError(f"Unknown {kind} {value!r}. Choose from: {', '.join(names)}.")


def require_switch(name: str, value: object) -> None:
    """Refuse anything but True and False."""
    if not isinstance(value, bool):
        raise InputError(f"{name} must be True or False, not {value!r}.")
