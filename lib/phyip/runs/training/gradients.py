"""The gradient of one step's loss, added up over micro-batches and processes."""

import math
from collections.abc import Callable
from contextlib import nullcontext

import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from phyip.errors import InputError
from phyip.runs.scale.distributed import Piece, Team
from phyip.runs.training.precision import bfloat16


class _Objective(nn.Module):
    """DistributedDataParallel must see the forward pass, and `loss_at` may reach its model by any method."""

    def __init__(self, model: nn.Module, loss_at: Callable[[int], torch.Tensor], mixed_precision: bool) -> None:
        super().__init__()
        self.model, self.loss_at, self.mixed_precision = model, loss_at, mixed_precision

    def forward(self, step: int) -> torch.Tensor:
        if not self.mixed_precision:
            return self.loss_at(step)
        with bfloat16(next(self.model.parameters()).device):
            return self.loss_at(step).float()


class Gradients:
    """Cuts each batch into pieces, the same number for each process, and weighs each piece by its rows."""

    def __init__(
        self,
        model: nn.Module,
        loss_at: Callable[[int], torch.Tensor],
        team: Team,
        *,
        micro_batches: int,
        mixed_precision: bool,
    ) -> None:
        if type(micro_batches) is not int or micro_batches < 1:
            raise InputError(f"micro_batches must be a whole number of at least 1, not {micro_batches!r}.")
        self._team = team
        self._passes = math.ceil(micro_batches / team.size)
        self._batches: set[int] = set()
        self._objective: nn.Module = _Objective(model, loss_at, mixed_precision)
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
                    term = objective(step) * self._weight(piece)
                # DistributedDataParallel takes the mean over processes, and these terms need the sum.
                (term * team.size).backward()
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
