"""What code needs to know when it runs as one of several processes under torchrun."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Self, TypeVar

import torch
import torch.distributed
from numpy.typing import NDArray

from phyip.errors import InputError
from phyip.runs.settings import Settings, gpu_count

Value = TypeVar("Value")

# How long a process waits for the others, one of which may be preparing data or reading a checkpoint.
PATIENCE = timedelta(hours=1)


@contextmanager
def joined(settings: Settings) -> Iterator[Settings]:
    """Join the process group if torchrun launched this process, and do nothing otherwise.

    The backend is nccl on GPUs and gloo on the CPU. On GPUs, the device `cuda` then means this process's own.
    The settings are yielded as they are, so that results have the same keys in every process.
    """
    if not torch.distributed.is_torchelastic_launched() or torch.distributed.is_initialized():
        yield settings
        return
    if settings.device != "cpu":
        processes, gpus = int(os.environ["LOCAL_WORLD_SIZE"]), gpu_count()
        if settings.device != "cuda" or processes > gpus:
            raise InputError(
                f"Each process takes a GPU of its own. Use the device cuda, and at most --nproc-per-node={gpus}."
            )
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    torch.distributed.init_process_group("gloo" if settings.device == "cpu" else "nccl", timeout=PATIENCE)
    yield settings
    # Skipped after an error: leaving could wait on the others, whereas torchrun stops them when this process exits.
    torch.distributed.destroy_process_group()


@dataclass(frozen=True)
class Team:
    """The processes that share a piece of work. The default is one process alone, even inside a group.

    All of them must call the same methods in the same order.
    """

    rank: int = 0
    size: int = 1

    @classmethod
    def current(cls) -> Self:
        """The whole process group, or this process alone if it is in none."""
        if not torch.distributed.is_initialized():
            return cls()
        return cls(torch.distributed.get_rank(), torch.distributed.get_world_size())

    @property
    def leads(self) -> bool:
        """Whether this is rank 0, which writes the files and prints."""
        return self.rank == 0

    def from_leader(self, function: Callable[[], Value]) -> Value:
        """Call `function` in rank 0 alone, and give everyone its result."""
        box: list[Any] = [function() if self.leads else None]
        if self.size > 1:
            torch.distributed.broadcast_object_list(box)
        return box[0]

    def copy_from_leader(self, tensors: Iterable[torch.Tensor]) -> None:
        """Overwrite `tensors` with those of rank 0."""
        if self.size > 1:
            for tensor in tensors:
                tensor.copy_(self.from_leader(tensor.cpu))

    def gathered(self, value: Value) -> list[Value]:
        """Everyone's `value`, in the order of the ranks."""
        values = [value] * self.size
        if self.size > 1:
            torch.distributed.all_gather_object(values, value)
        return values

    def summed(self, tensor: torch.Tensor) -> torch.Tensor:
        """The sum of everyone's `tensor`."""
        if self.size == 1:
            return tensor
        total = tensor.to("cuda" if torch.distributed.get_backend() == "nccl" else "cpu", copy=True).contiguous()
        torch.distributed.all_reduce(total)
        return total.to(tensor.device)

    def summed_array(self, array: NDArray[Any]) -> NDArray[Any]:
        """The sum of everyone's `array`."""
        return self.summed(torch.from_numpy(array)).numpy()


@dataclass
class Piece:
    """Every `count`-th row of a batch from `index` on. `batches` gathers the sizes that it was cut from."""

    index: int
    count: int
    batches: set[int] = field(default_factory=set)

    @contextmanager
    def current(self) -> Iterator[None]:
        """Make `share` give this piece inside the block."""
        token = _PIECE.set(self)
        try:
            yield
        finally:
            _PIECE.reset(token)


_PIECE: ContextVar[Piece | None] = ContextVar("piece", default=None)


def share(rows: int) -> slice:
    """This process's part of a batch of `rows`. A lone process takes them all.

    Inside the `loss_at` of a training run, it is the micro-batch whose turn it is.
    """
    if piece := _PIECE.get():
        if piece.count > max(rows, 1):
            raise InputError(
                f"A batch of {rows} rows cannot be cut into {piece.count} pieces. Use fewer processes or micro-batches."
            )
        piece.batches.add(rows)
    else:
        team = Team.current()
        piece = Piece(team.rank, team.size)
    return slice(rows) if piece.count == 1 else slice(piece.index, rows, piece.count)
