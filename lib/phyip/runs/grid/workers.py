"""Many tasks, one on each core."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import joblib
from joblib.externals.loky import process_executor

from phyip.progress import progress
from phyip.runs.store.cache import result_path, store_folder

Result = TypeVar("Result")

MOST_WORKERS = 6
# loky replaces a worker that has grown by 0.3 GB, as imports alone make it do. Its successor then imports all again.
MOST_GROWTH = 1_000_000_000


def _end_without(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def _start_worker(parent: int) -> None:
    # A kernel interrupts its whole process group as it shuts down. joblib stops the workers, unless it is killed.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    process_executor._MAX_MEMORY_LEAK_SIZE = MOST_GROWTH
    if os.name == "posix":  # elsewhere an orphan keeps its parent's id
        threading.Thread(target=_end_without, args=(parent,), daemon=True).start()


def _work(task: Callable[[], object], store: str) -> None:
    os.environ["PHYIP_STORE"] = store  # a worker outlives the environment that it started in
    task()


def perform(tasks: Sequence[Callable[[], object]], label: str, *, in_turn: bool = False) -> None:
    """Do tasks that leave their results in the store.

    Small models gain little from threads, so each task has one thread in a process of its own.
    With `in_turn` they run in this process, for work that has memory for only one at a time.
    """
    if in_turn or not tasks:
        for task in progress(tasks, label):
            task()
        return
    # joblib replaces a worker whose memory has grown by `MOST_GROWTH`. No work is lost.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs", UserWarning)
    with joblib.parallel_config("loky", inner_max_num_threads=1, initializer=_start_worker, initargs=(os.getpid(),)):
        pool = joblib.Parallel(min(joblib.cpu_count(), MOST_WORKERS), batch_size=1, return_as="generator_unordered")
        done = pool(joblib.delayed(_work)(task, str(store_folder())) for task in tasks)
        for _ in zip(progress(tasks, label), done, strict=True):
            pass


def gather(function: Callable[..., Result], calls: Sequence[Sequence[Any]]) -> list[Result]:
    """`[function(*arguments) for arguments in calls]`, for a function marked `@stored`, on all cores."""
    missing = [arguments for arguments in calls if not result_path(function, *arguments).exists()]
    perform([partial(function, *arguments) for arguments in missing], function.__name__)
    return [function(*arguments) for arguments in calls]
