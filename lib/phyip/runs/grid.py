"""The one runner: an experiment at every point of a grid, in parallel, stored and resumable."""

import inspect
import os
import pickle
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle
import joblib
import numpy as np
import pandas as pd

from phyip.errors import InputError
from phyip.keys import Key, edited, library_digest
from phyip.progress import progress
from phyip.runs.results import Results, Row, is_label
from phyip.store import fetch, is_current, place, result_path, store_folder

Points = Iterable[Mapping[str, Any]]
Result = TypeVar("Result")

MOST_WORKERS = 6


def worker_count() -> int:
    """How many processes share a grid."""
    return min(joblib.cpu_count(), MOST_WORKERS)


def _end_without(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def _start_worker(parent: int) -> None:
    # A kernel interrupts its whole process group as it shuts down. joblib stops the workers, unless it is killed.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # elsewhere an orphan keeps its parent's id
        threading.Thread(target=_end_without, args=(parent,), daemon=True).start()


def _work(task: Callable[[], object], store: str) -> None:
    os.environ["PHYIP_STORE"] = store  # a worker outlives the environment that it started in
    task()


def perform(tasks: Sequence[Callable[[], object]], label: str, *, in_turn: bool = False, workers: int = 0) -> None:
    """Do tasks that leave their results in the store.

    Small models gain little from threads, so each task has one thread in a process of its own. There are
    `worker_count()` processes, unless `workers` is given.
    With `in_turn` they run in this process, for work that has memory for only one at a time.
    """
    if in_turn or not tasks:
        for task in progress(tasks, label):
            task()
        return
    # joblib replaces a worker whose memory has grown. No work is lost.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs", UserWarning)
    with joblib.parallel_config("loky", inner_max_num_threads=1, initializer=_start_worker, initargs=(os.getpid(),)):
        pool = joblib.Parallel(workers or worker_count(), batch_size=1, return_as="generator_unordered")
        done = pool(joblib.delayed(_work)(task, str(store_folder())) for task in tasks)
        for _ in zip(progress(tasks, label), done, strict=True):
            pass


def gather(function: Callable[..., Result], calls: Sequence[Sequence[Any]]) -> list[Result]:
    """`[function(*arguments) for arguments in calls]`, for a function marked `@stored`, on all cores."""
    missing = [arguments for arguments in calls if not is_current(result_path(function, *arguments))]
    perform([partial(function, *arguments) for arguments in missing], function.__name__)
    return [function(*arguments) for arguments in calls]


def _choices(name: str, axis: Any) -> list[tuple[Any, Any]]:
    """Each value of an axis, after its label."""
    if isinstance(axis, Mapping):
        choices = list(axis.items())
    elif isinstance(axis, Iterable) and not isinstance(axis, str | pd.DataFrame) and not callable(axis):
        values = [value.item() if isinstance(value, np.generic) else value for value in axis]
        choices = list(zip(values, values, strict=True))
    else:
        choices = [(axis, axis)]
    labels = [label for label, _ in choices if is_label(label)]
    if not choices or len(set(labels)) < len(labels):
        raise InputError(f"The axis `{name}` is empty or repeats a value. Give each value once.")
    if len(choices) > 1 and len(labels) < len(choices):
        raise InputError(f"The values of `{name}` cannot label a table. Name them, as in {name}={{'first': ...}}.")
    return choices


def _rows(experiment: Callable[..., Any], arguments: Row) -> list[Row]:
    found = experiment(**arguments)
    if isinstance(found, pd.DataFrame):
        found = found.to_dict("records")
    rows = list(found) if isinstance(found, Iterator | list | tuple) else [found]
    if not all(isinstance(row, Mapping) and all(isinstance(name, str) for name in row) for row in rows):
        raise InputError("An experiment returns or yields rows, such as {'method': 'probe', 'error': 0.1}, or a table.")
    return [dict(row) for row in rows]


def _pack(call: Callable[[], object], key: Key) -> bytes:
    """The user's own modules travel by value, so that a worker runs the very code that was digested."""
    modules = [module for module in key.own if module.__name__ not in cloudpickle.list_registry_pickle_by_value()]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(call))
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _compute(packed: bytes, path: Path, library: set[Path], expected: str, labels: Row) -> None:
    if library_digest(library) != expected:
        raise edited("The library")
    try:
        fetch(path, pickle.loads(packed))
    except Exception as error:
        error.add_note(f"At the point {labels}. The points that finished are stored.")
        raise


def grid_points(points: Points | None, axes: Mapping[str, Any]) -> Iterator[tuple[Row, Row]]:
    """The labels and the arguments of every point: each of `points`, crossed with the `axes`."""
    choices = [_choices(name, axis) for name, axis in axes.items()]
    for start, chosen in product([{}] if points is None else points, product(*choices)):
        labels = dict(start) | {name: label for name, (label, _) in zip(axes, chosen, strict=True)}
        arguments = dict(start) | {name: value for name, (_, value) in zip(axes, chosen, strict=True)}
        yield {name: label for name, label in labels.items() if is_label(label)}, arguments


def _key(experiment: Callable[..., Any], title: str, arguments: Row) -> Key:
    signature = inspect.signature(experiment)
    try:
        call = signature.bind(**arguments)
    except TypeError as error:
        raise InputError(f"The grid does not fit {title}{signature}: {error}.") from None
    call.apply_defaults()
    return Key(experiment, call.arguments)


def _labelled(row: Row, labels: Row, title: str) -> Row:
    for name, label in labels.items():
        if name in row and not (is_label(row[name]) and row[name] == label):
            raise InputError(f"{title} returns a column `{name}`, which is also an axis. Rename one of them.")
    return labels | row


def run_grid(
    experiment: Callable[..., Any], points: Points | None = None, /, *, in_turn: bool = False, **axes: Any
) -> Results:
    """Call `experiment` with every combination of the axes' values, and gather its rows in one table.

    Each point is stored as it finishes, under the experiment's code, all that this reads, and the point's values.

    Args:
        experiment: Returns a row, which is a dict, or returns or yields several, or returns a table.
        points: Combinations that are not a product, as dicts or other results' rows. Each is crossed with the axes.
        in_turn: Compute in this process, for points that have memory for only one at a time.
        axes: For each parameter, a sequence of values, a dict from labels to values, or one value for all points.

    Returns:
        The rows, each with its point's labels.
    """
    title = getattr(experiment, "__name__", "experiment")
    planned, tasks = [], {}
    for labels, arguments in grid_points(points, axes):
        key = _key(experiment, title, arguments)
        path = place(experiment, key)
        compute = partial(_rows, experiment, arguments)
        planned.append((labels, path, compute))
        if not is_current(path):
            tasks[path] = partial(_compute, _pack(compute, key), path, key.library, key.library_digest, labels)
    perform(list(tasks.values()), title, in_turn=in_turn)
    return Results([_labelled(row, labels, title) for labels, path, compute in planned for row in fetch(path, compute)])
