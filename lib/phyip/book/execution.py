"""Execute a notebook through papermill, in a kernel of its own or a shared one, and show how far it has got."""

import itertools
import json
import logging
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client import AsyncKernelClient, AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient.exceptions import DeadKernelError
from papermill.exceptions import PapermillExecutionError
from tqdm import tqdm

from phyip.book import chapters
from phyip.errors import BuildError, InputError
from phyip.files import atomic, require_replaceable, require_writable, writing_in
from phyip.progress import WIDTH

TUNING = {
    # torch's idle threads spin, which slows small models many times over if another program wants a core.
    "GOMP_SPINCOUNT": "1000",
    # glibc would hand each step's tensors back to the system, and fault them in again at the next.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**27),
}


class Kernel(AsyncKernelManager):
    """Executes one chapter. papermill starts and stops it."""

    async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
        """Start the kernel's process."""
        # In a log, each update of a bar stays.
        bars = {} if sys.stderr.isatty() else {"TQDM_MININTERVAL": "60"}
        # What the kernel's workers write reaches the notebook. Its own stderr would show each line a second time.
        await super().start_kernel(**options, env=TUNING | bars | dict(os.environ), stderr=subprocess.DEVNULL)


class SharedKernel(Kernel):
    """Executes one chapter after another, so that it and its workers import torch only once.

    A chapter sees none of the last one's names, but modules keep their state.
    """

    _connected: AsyncKernelClient | None = None

    def client(self, **options: Any) -> AsyncKernelClient:  # type: ignore[override]
        """The next chapter's connection. papermill leaves it open, since it does not own the kernel."""
        self._connected = super().client(**options)
        return self._connected

    def clear(self) -> None:
        """Forget the last chapter's names, history and cell count."""
        if self._connected:
            run_sync(self._connected.execute_interactive)("get_ipython().reset(new_session=True)", silent=True)
            self._disconnect()

    def renew(self) -> None:
        """Replace the kernel's process, and so its workers, by a new one."""
        self._disconnect()
        run_sync(self.restart_kernel)()

    def close(self) -> None:
        """Stop the kernel, if a chapter started it."""
        self._disconnect()
        if self.has_kernel:
            run_sync(self.shutdown_kernel)()

    def _disconnect(self) -> None:
        if self._connected:
            self._connected.stop_channels()
        self._connected = None


class Steps:
    """Shows a command's progress: a line for each notebook, and on a terminal a bar with the time left.

    The bar lies one line below the cursor, so that the kernel's own bars can use the line above it.
    """

    def __init__(self, total: int) -> None:
        self._title = ""
        self._ended = 0
        self._bar = tqdm(
            total=total,
            file=sys.stdout,
            disable=None,  # unless it is a terminal
            position=1,
            leave=False,
            smoothing=0,
            ncols=WIDTH,
            nrows=shutil.get_terminal_size().lines,
            bar_format="{percentage:3.0f}% |{bar:12}| about {remaining} left  {desc}",
        )

    def begin(self, title: str) -> None:
        """Start the next step."""
        self._title = title
        self.reach(0)

    def reach(self, share: float) -> None:
        """Record that this share of the step is done."""
        self._bar.n = self._ended + share
        self._bar.set_description_str(self._title)

    def end(self, outcome: str) -> None:
        """Print the step's line."""
        if self._bar.n == self._ended and not self._bar.disable:
            self._bar.initial += 1  # it executed nothing, so it says nothing about the time left
        self._ended += 1
        self._bar.n = self._ended
        self.say(f"{self._title}: {outcome}")

    def say(self, line: str) -> None:
        """Print a line above the bar."""
        tqdm.write(line, file=sys.stdout)
        self.flush()

    def write(self, text: str) -> None:
        """Pass on what the kernel writes to stderr: its bars, notices and warnings."""
        tqdm.write(text, file=sys.stderr, end="")

    def flush(self) -> None:
        """papermill calls it after `write`."""
        sys.stdout.flush()
        sys.stderr.flush()

    def close(self) -> None:
        """Erase the bar, and put the cursor at the start of its line."""
        shown = not self._bar.disable
        self._bar.close()
        if shown:
            print(end="\r", flush=True)


def _literal(path: Path) -> str:
    """papermill would fill braces in a path with parameters."""
    return str(path).replace("{", "{{").replace("}", "}}")


def _require_output(notebook: Path, output: Path) -> None:
    if output.resolve() == notebook.resolve():
        raise InputError(f"The output would overwrite {notebook}. Name another file.")
    require_replaceable(output)


def _require_executed(output: Path) -> None:
    """Refuse to replace any file but a notebook that papermill has run."""
    if not (output.exists() and output.stat().st_size):
        return
    try:
        ours = "papermill" in json.loads(output.read_bytes())["metadata"]
    except (ValueError, KeyError, TypeError):
        ours = False
    if not ours:
        raise InputError(f"{output} exists and is not an earlier run, so it is left as it is. Name another file.")


def _free_name(output: Path) -> Path:
    """`output` if nothing is there, else the first free one of NAME.unfinished.ipynb, NAME.unfinished-2.ipynb, ..."""
    numbered = (output.with_suffix(f".unfinished-{number}.ipynb") for number in itertools.count(2))
    names = itertools.chain([output, output.with_suffix(".unfinished.ipynb")], numbered)
    return next(path for path in names if not os.path.lexists(path))


def run(notebook: Path, output: Path, parameters: Mapping[str, object]) -> None:
    """`execute`, but a file at `output` is replaced only by a run that reaches its end, and a refusal leaves none."""
    _require_output(notebook, output)
    chapters.check(notebook, parameters)
    chapters.require_known_values(notebook, parameters)
    _require_executed(output)
    output = output.resolve() if output.is_symlink() else output
    draft = _free_name(output)
    try:
        with closing(Steps(1)) as steps:
            steps.begin(notebook.stem)
            execute(notebook, draft, parameters, steps)
    except InputError:
        draft.unlink(missing_ok=True)
        raise
    if draft != output:
        finished = nbformat.read(draft, as_version=4)
        finished.metadata.papermill.output_path = str(output)
        with atomic(output) as scratch:
            nbformat.write(finished, scratch)
        draft.unlink()


def execute(
    notebook: Path,
    output: Path,
    parameters: Mapping[str, object],
    steps: Steps,
    kernel: SharedKernel | None = None,
) -> None:
    """Run `notebook` with `parameters` into `output`, by default in a new kernel. An error names the failed cell."""
    _require_output(notebook, output)
    chapters.check(notebook, parameters)
    require_writable(output.parent)
    logging.getLogger("papermill").disabled = True
    # papermill adds a cell for the parameters.
    cells = len(chapters.code_cells(nbformat.read(notebook, as_version=4))) + bool(parameters)
    finished = itertools.count(1)
    if kernel:
        kernel.clear()
    try:
        with writing_in(output.parent):
            papermill.execute_notebook(
                _literal(notebook),
                _literal(output),
                dict(parameters),
                progress_bar=False,
                stderr_file=steps,
                on_cell_executed=lambda **_: steps.reach(min(next(finished) / cells, 1)),
                kernel_manager_class=Kernel,
                km=kernel,
                request_save_on_cell_execute=kernel is None,  # a build of the book keeps only finished chapters
                extra_arguments=[f"--Session.username={notebook.stem}"],  # names the process, for a profiler
            )
    except PapermillExecutionError as error:
        if error.ename == InputError.__name__:
            raise InputError(f"{notebook.stem}, cell {error.exec_count}: {error.evalue}") from None
        first_line = error.source.strip().splitlines()[0]
        raise BuildError(
            f"Chapter {notebook.stem} failed in code cell {error.exec_count} (`{first_line}`): "
            f"{error.ename}: {error.evalue}\nThe traceback is in {output}."
        ) from None
    except DeadKernelError:
        raise BuildError(f"The kernel died in chapter {notebook.stem}, perhaps out of memory. See {output}.") from None
