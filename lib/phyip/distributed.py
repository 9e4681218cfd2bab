"""Work shared among the processes that torchrun launches, and a batch cut into micro-batches."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

import torch
import torch.distributed
from numpy.typing import NDArray
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from phyip.errors import InputError

Value = TypeVar("Value")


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


def _times(loss: torch.Tensor, factor: float) -> torch.Tensor:
    return loss if factor == 1 else loss * factor


class _Objective(nn.Module):
    """DistributedDataParallel must see the forward pass, and `loss_at` may reach its model by any method."""

    def __init__(self, model: nn.Module, loss_at: Callable[[int], torch.Tensor]) -> None:
        super().__init__()
        self.model = model
        self.loss_at = loss_at

    def forward(self, step: int) -> torch.Tensor:
        return self.loss_at(step)


class Gradients:
    """The gradient of one step's loss, added up over micro-batches and processes.

    Each batch is cut into pieces, the same number for each process, and each piece is weighted by its rows.
    """

    def __init__(
        self, model: nn.Module, loss_at: Callable[[int], torch.Tensor], team: Team, micro_batches: int
    ) -> None:
        if type(micro_batches) is not int or micro_batches < 1:
            raise InputError(f"micro_batches must be a whole number of at least 1, not {micro_batches!r}.")
        self._team = team
        self._passes = math.ceil(micro_batches / team.size)
        self._batches: set[int] = set()
        self._objective: nn.Module = _Objective(model, loss_at)
        if team.size > 1:
            self._objective = DistributedDataParallel(self._objective, find_unused_parameters=True)

    def accumulate(self, step: int) -> torch.Tensor:
        """Add the whole batch's gradient to the parameters, and return this process's term of its loss."""
        objective, team = self._objective, self._team
        terms = []
        for turn in range(self._passes):
            piece = Piece(turn * team.size + team.rank, self._passes * team.size)
            early = turn < self._passes - 1
            with objective.no_sync() if early and isinstance(objective, DistributedDataParallel) else nullcontext():
                with piece.current():
                    term = _times(objective(step), self._weight(piece))
                # DistributedDataParallel takes the mean over processes, and these terms need the sum.
                _times(term, team.size).backward()
            terms.append(term.detach())
        return sum(terms[1:], terms[0])

    def _weight(self, piece: Piece) -> float:
        if piece.count == 1:
            return 1.0
        # With one pass a process always has the same rows, so `loss_at` may keep them from an earlier step.
        if piece.batches or self._passes > 1:
            self._batches = piece.batches
        if not self._batches:
            raise InputError("To cut a batch into pieces, loss_at must take its rows with distributed.share(rows).")
        if len(self._batches) > 1 and any(rows % piece.count for rows in self._batches):
            raise InputError(
                f"One loss draws on batches of {sorted(self._batches)} rows. Make each a multiple of {piece.count}."
            )
        rows = max(self._batches)
        return len(range(piece.index, rows, piece.count)) / rows
