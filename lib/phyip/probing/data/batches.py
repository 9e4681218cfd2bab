"""The forms that a batch may take."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

import pandas as pd

from phyip.errors import InputError, require_choice
from phyip.probing.features.calling import is_graph
from phyip.progress import progress


@dataclass(frozen=True, eq=False)
class Batch:
    """A batch with more than `(inputs, target)`. A dict with these keys does as well, and a DataLoader collates one.

    Attributes:
        inputs: A tensor, array or DataFrame, a tuple of arguments, a dict of named ones, or a batch of graphs.
        target: The activation's shape with the feature axis dropped, or replaced by components. A dict names
            several targets. What a masked array hides is left out.
        mask: True where a sample counts. It has the samples' shape, or only its leading axes. With
            one target for each trajectory, a mask over positions says which of them to pool.
        weights: How much each sample counts in the fit and the scores. Shaped like a mask.
        ids: One for each row. Rows with the same id are one trajectory, also across batches. For graphs,
            one for each graph will do, and a `batch` vector only tells the graphs of its own batch apart.
        previous: The target one step earlier, for the persistence control.
        volumes: Of the cells, with or without the batch axis. The target is then a sum over cells,
            given as the total or as a density in each cell.
    """

    inputs: Any
    target: Any
    mask: Any = None
    weights: Any = None
    ids: Any = None
    previous: Any = None
    volumes: Any = None


def named_targets(target: Any) -> dict[str, Any]:
    """Each target by its name. A lone one is called ""."""
    if isinstance(target, Mapping) and not (target and all(isinstance(name, str) and name for name in target)):
        raise InputError(f"A dict of targets needs at least one, each named by a string, and has {list(target)}.")
    return dict(target) if isinstance(target, Mapping) else {"": target}


def as_batch(item: Any) -> Batch:
    """A `Batch` from a pair, a dict, a `Batch`, or a batch of graphs whose target is its `y`."""
    if isinstance(item, Batch):
        return item
    if is_graph(item):
        if getattr(item, "y", None) is None:
            raise InputError("A batch of graphs has no target `y`. Give it one, or give pairs (graphs, target).")
        return Batch(item, item.y)
    if isinstance(item, Mapping) and {"inputs", "target"} <= item.keys():
        for key in item:
            require_choice("batch key", key, [part.name for part in fields(Batch)])
        return Batch(**item)
    if isinstance(item, tuple | list) and len(item) == 2:
        return Batch(*item)
    size = f" of {len(item)} items" if isinstance(item, tuple | list | Mapping) else ""
    raise InputError(
        f"A batch must be a pair (inputs, target), a phyip.Batch, or a dict with the keys 'inputs' and 'target', "
        f"not a {type(item).__name__}{size}. To pass a single batch, put it in a list: [(inputs, target)]."
    )


@dataclass(frozen=True, eq=False)
class Split:
    """Named batches that can be gone through more than once.

    Attributes:
        names: The order in which the first batch gave its columns or keys. Splits that share it are aligned by name.
        prepare: Is applied to each batch as it is read.
    """

    name: str
    batches: Iterable[Any]
    names: dict[str, list[Any]] = field(default_factory=dict)
    prepare: Callable[[Batch], Batch] = lambda batch: batch

    def __post_init__(self) -> None:
        if isinstance(self.batches, Iterator):
            raise InputError(
                f"The {self.name} data is a generator or iterator, which is exhausted after one pass, and several are "
                "needed. Pass a list, a DataLoader or another re-iterable, such as list(generator)."
            )
        if isinstance(self.batches, Mapping) or not (
            isinstance(self.batches, Iterable) or hasattr(self.batches, "__getitem__")
        ):
            raise InputError(f"The {self.name} data must be a list or DataLoader of batches. Wrap one batch in a list.")

    def read(self, doing: str) -> Iterator[tuple[str, Batch]]:
        """Each batch with the words that name it in an error."""
        index = -1
        for index, item in enumerate(progress(self.batches, f"{doing} {self.name} batches")):
            where, batch = f"{self.name} batch {index}", as_batch(item)
            parts = {"inputs": "inputs", "target": "target", "previous": "target"}
            aligned = {part: self._aligned(where, kind, getattr(batch, part)) for part, kind in parts.items()}
            yield where, self.prepare(replace(batch, **aligned))
        if index < 0:
            raise InputError(
                f"The {self.name} data gave no batch: it is empty, or wraps a generator that is exhausted. "
                "Pass a list or a DataLoader that starts afresh on each pass."
            )

    def _aligned(self, where: str, part: str, value: Any) -> Any:
        """DataFrames and dicts with their names in the order in which they first came."""
        if type(value) in (tuple, list):
            return type(value)(self._aligned(where, f"{part}[{at}]", item) for at, item in enumerate(value))
        if not (isinstance(value, pd.DataFrame) or type(value) is dict):
            return value
        names = self.names.setdefault(part, list(value))
        if set(names) != set(value):
            if isinstance(value, dict) and part.startswith("inputs"):
                return value
            raise InputError(
                f"The names in the {part} of {where} are {list(value)}, and were {names}. Keep to one set."
            )
        if isinstance(value, dict):
            return {name: self._aligned(where, f"{part}[{name!r}]", value[name]) for name in names}
        return value if list(value) == names else value[names]
