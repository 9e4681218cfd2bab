"""Many calls of a stored experiment, one on each core."""

import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import joblib

from phyip.progress import progress
from phyip.runs.store import result_path, store_folder

Result = TypeVar("Result")

MOST_WORKERS = 6


def _end_without(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def _start_worker(parent: int) -> None:
    # A kernel interrupts its whole process group as it shuts down. joblib stops the workers, unless it is killed.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # elsewhere an orphan keeps its parent's id
        threading.Thread(target=_end_without, args=(parent,), daemon=True).start()


def _compute(function: Callable[..., object], arguments: Sequence[Any], store: str) -> None:
    os.environ["PHYIP_STORE"] = store  # a worker outlives the environment that it started in
    function(*arguments)


def gather(function: Callable[..., Result], calls: Sequence[Sequence[Any]]) -> list[Result]:
    """`[function(*arguments) for arguments in calls]`, for a function marked `@stored`.

    Small models gain little from threads, so what the store lacks is computed in single-threaded processes.
    """
    if missing := [arguments for arguments in calls if not result_path(function, *arguments).exists()]:
        with joblib.parallel_config(
            "loky", inner_max_num_threads=1, initializer=_start_worker, initargs=(os.getpid(),)
        ):
            pool = joblib.Parallel(min(joblib.cpu_count(), MOST_WORKERS), return_as="generator")
            done = pool(joblib.delayed(_compute)(function, arguments, str(store_folder())) for arguments in missing)
            for _ in zip(progress(missing, function.__name__), done, strict=True):
                pass
    return [function(*arguments) for arguments in calls]
