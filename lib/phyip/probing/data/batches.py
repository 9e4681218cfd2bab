"""The forms that a batch may take."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any

from phyip.errors import InputError, require_choice
from phyip.progress import progress


@dataclass(frozen=True, eq=False)
class Batch:
    """A batch with more than `(inputs, target)`. A dict with these keys does as well, and a DataLoader collates one.

    Attributes:
        inputs: A tensor or array, a tuple of arguments, or a dict of named ones.
        target: The activation's shape with the feature axis dropped, or replaced by components.
        mask: True where a sample counts. It has the samples' shape, or only its leading axes. With
            one target for each trajectory, a mask over positions says which of them to pool.
        weights: How much each sample counts in the fit and the scores. Shaped like a mask.
        ids: One for each row. Rows with the same id are one trajectory, also across batches.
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


def as_batch(item: Any) -> Batch:
    """A `Batch` from a pair, a dict or a `Batch`."""
    if isinstance(item, Batch):
        return item
    if isinstance(item, Mapping) and {"inputs", "target"} <= item.keys():
        for key in item:
            require_choice("batch key", key, [field.name for field in fields(Batch)])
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
    """Named batches that can be gone through more than once."""

    name: str
    batches: Iterable[Any]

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
            yield f"{self.name} batch {index}", as_batch(item)
        if index < 0:
            raise InputError(
                f"The {self.name} data gave no batch: it is empty, or wraps a generator that is exhausted. "
                "Pass a list or a DataLoader that starts afresh on each pass."
            )
