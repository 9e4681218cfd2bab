"""Many calls of a stored experiment, one on each core."""

import os
import signal
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import joblib

from phyip.progress import progress
from phyip.runs.store import result_path, store_folder

Result = TypeVar("Result")

MOST_WORKERS = 6


def _compute(function: Callable[..., object], arguments: Sequence[Any], store: str) -> None:
    os.environ["PHYIP_STORE"] = store  # a worker outlives the environment that it started in
    function(*arguments)


def gather(function: Callable[..., Result], calls: Sequence[Sequence[Any]]) -> list[Result]:
    """`[function(*arguments) for arguments in calls]`, for a function marked `@stored`.

    Small models gain little from threads, so what the store lacks is computed in single-threaded processes.
    """
    if missing := [arguments for arguments in calls if not result_path(function, *arguments).exists()]:
        # A kernel interrupts its whole process group as it shuts down. joblib stops the workers itself.
        deaf = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
        with joblib.parallel_config("loky", inner_max_num_threads=1, **deaf):
            pool = joblib.Parallel(min(joblib.cpu_count(), MOST_WORKERS), return_as="generator")
            done = pool(joblib.delayed(_compute)(function, arguments, str(store_folder())) for arguments in missing)
            for _ in zip(progress(missing, function.__name__), done, strict=True):
                pass
    return [function(*arguments) for arguments in calls]
