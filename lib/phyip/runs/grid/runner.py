"""The one runner: an experiment at every point of a grid, in parallel, stored and resumable."""

import inspect
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd

from phyip.errors import InputError
from phyip.runs.grid.results import Results, Row, is_label
from phyip.runs.grid.workers import perform
from phyip.runs.store.cache import fetch, place
from phyip.runs.store.fingerprint import edited, fingerprint
from phyip.runs.store.inputs import Inputs

Points = Iterable[Mapping[str, Any]]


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


def _pack(call: Callable[[], object], inputs: Inputs) -> bytes:
    """The user's own modules travel by value, so that a worker runs the very code that was digested."""
    modules = [module for module in inputs.own if module.__name__ not in cloudpickle.list_registry_pickle_by_value()]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(call))
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _compute(packed: bytes, path: Path, library: set[Path], key: str, labels: Row) -> None:
    if fingerprint(*library) != key:
        raise edited("The library")
    try:
        fetch(path, pickle.loads(packed))
    except Exception as error:
        error.add_note(f"At the point {labels}. The points that finished are stored.")
        raise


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
    choices = [[(name, *choice) for choice in _choices(name, axis)] for name, axis in axes.items()]
    starts = [{}] if points is None else [dict(point) for point in points]
    title, tasks, planned = getattr(experiment, "__name__", "experiment"), {}, []
    for start, chosen in product(starts, product(*choices)):
        arguments = start | {name: value for name, _, value in chosen}
        labels = {n: label for n, label in [*start.items(), *(each[:2] for each in chosen)] if is_label(label)}
        try:
            call = inspect.signature(experiment).bind(**arguments)
        except TypeError as error:
            raise InputError(f"The grid does not fit {title}{inspect.signature(experiment)}: {error}.") from None
        call.apply_defaults()
        inputs, compute = Inputs([experiment, call.arguments]), partial(_rows, experiment, arguments)
        planned.append((labels, path := place(experiment, inputs.key), compute))
        if not path.exists():
            tasks[path] = partial(_compute, _pack(compute, inputs), path, inputs.library, inputs.library_key, labels)
    perform(list(tasks.values()), title, in_turn=in_turn)

    rows = []
    for labels, path, compute in planned:
        for row in fetch(path, compute):
            if clash := [
                name for name in labels if name in row and not (is_label(row[name]) and row[name] == labels[name])
            ]:
                raise InputError(f"{title} returns a column `{clash[0]}`, which is also an axis. Rename one of them.")
            rows.append(labels | row)
    return Results(rows)
