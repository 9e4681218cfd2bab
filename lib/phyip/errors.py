"""The errors that phyip raises on purpose, checks of arguments, and the exit status of a command."""

import logging
import sys
from collections.abc import Callable, Iterable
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
    if given is None:
        return []
    if isinstance(given, Iterable) and not isinstance(given, str):
        return list(given)
    return [given]


def require_choice(kind: str, value: object, valid: Iterable[str]) -> None:
    """Raise a one-line error that lists the valid names, unless `value` is one of them."""
    names = list(valid)
    if value not in names:
        raise InputError(f"Unknown {kind} {value!r}. Choose from: {', '.join(names)}.")


def require_switch(name: str, value: object) -> None:
    """Refuse anything but True and False."""
    if not isinstance(value, bool):
        raise InputError(f"{name} must be True or False, not {value!r}.")


def exit_status(command: Callable[[], int]) -> int:
    """Run `command`. Bad input gives 2, a failure 1 and Ctrl-C 130, each with a message in place of a traceback."""
    try:
        return command()
    except (InputError, BuildError, OSError) as error:
        print(f"phyip: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        # The task that was waiting on a cell would report, as it is discarded, that the kernel died.
        logging.getLogger("asyncio").disabled = True
        print("\nphyip: Stopped. Finished results are kept, so run the same command to go on.", file=sys.stderr)
        return 130
