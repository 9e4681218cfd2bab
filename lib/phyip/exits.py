"""How a command ends."""

import logging
import sys
from collections.abc import Callable

from phyip.errors import BuildError, InputError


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
