"""A loader's last batch may be one row, in which batch normalisation finds no variance."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from phyip.errors import InputError
from phyip.probing import Forward, call, map_tensors, tensors_in


@contextmanager
def running_statistics_for_lone_rows(model: nn.Module) -> Iterator[None]:
    """Inside the block, a BatchNorm layer that is given one value a channel runs in evaluation mode."""
    paused: list[nn.Module] = []

    def pause(module: nn.Module, arguments: tuple[Any, ...], named: dict[str, Any]) -> None:
        values = next(tensors_in((arguments, named)))[1]
        if module.training and values.numel() == values.shape[1]:
            paused.append(module.eval())

    def go_on(*_: object) -> None:
        while paused:
            paused.pop().train()

    with ExitStack() as hooks:
        for module in model.modules():
            if isinstance(module, nn.modules.batchnorm._BatchNorm):
                hooks.enter_context(module.register_forward_pre_hook(pause, with_kwargs=True))
                hooks.enter_context(module.register_forward_hook(go_on, always_call=True))
        yield


def too_small(model: nn.Module, inputs: Any, forward: Forward = None) -> bool:
    """Whether batch normalisation refuses these inputs even so, as it does if it keeps no running statistics."""
    try:
        with running_statistics_for_lone_rows(model):
            call(model, inputs, forward)
    except ValueError as error:
        if "more than 1 value per channel" not in str(error):
            raise
        return True
    return False


def regrouped(batches: Iterable[Any], refused: Callable[[Any], bool]) -> Iterator[Any]:
    """The batches, with those of one row that are `refused` joined in pairs, and an odd one to its neighbour.

    A batch is any nesting of tuples, lists and dicts, whose first array has its rows on axis 0.
    """
    held = waiting = None  # the latest group is held back, in case an odd batch has to join it
    for batch in batches:
        if waiting is None and _rows(batch) == (1,) and refused(batch):
            waiting = batch
            continue
        if held is not None:
            yield held
        held, waiting = batch if waiting is None else _joined(waiting, batch), None
    if waiting is not None:
        yield _joined(held, waiting)
    elif held is not None:
        yield held


def _rows(batch: Any) -> tuple[int, ...]:
    return next((tuple(values.shape[:1]) for _, values in tensors_in(batch)), ())


def _joined(first: Any, second: Any) -> Any:
    problem = InputError(
        "The model's batch normalisation cannot take a batch of one row, and there is no batch of the same form "
        "beside it to join it to. Choose a batch size that leaves at least two rows in every batch."
    )
    others: list[Any] = []
    map_tensors(others.append, second)
    if map_tensors(type, first) != map_tensors(type, second):
        raise problem

    def join(values: Any) -> Any:
        other = others.pop(0)
        if (values.shape[:1], other.shape[:1], values.shape[1:]) == (_rows(first), _rows(second), other.shape[1:]):
            if np.ma.isMaskedArray(values):
                return np.ma.concatenate([values, other])
            return torch.cat([values, other]) if isinstance(values, Tensor) else np.concatenate([values, other])
        # An input without rows, such as a grid, is shared.
        if values.shape != other.shape or (values != other).any():
            raise problem
        return values

    return map_tensors(join, first)
