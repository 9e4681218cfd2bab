"""Where a padded sequence really starts and stops."""

from collections.abc import Iterable

import numpy as np

from phyip.arrays import Array, spread


def time_axis(shape: tuple[int, ...], steps: int, channels_first: bool) -> int | None:
    """The axis of an input that has `steps` entries, if it has one beside its rows."""
    axes = [axis for axis in range(1, len(shape)) if shape[axis] == steps]
    return axes[-1 if channels_first and len(shape) == 3 else 0] if axes else None


def steps_in(mask: Array) -> Array:
    """For each row and step on axis 1, whether the mask keeps anything there."""
    return np.asarray(mask.any(tuple(range(2, mask.ndim))))


def ends(valid: Array) -> tuple[Array, Array]:
    """The first valid step of each row, and one past its last."""
    return valid.argmax(1), valid.shape[1] - valid[:, ::-1].argmax(1)


def unpadded(sequences: Iterable[Array], valid: Array) -> tuple[Array, Array]:
    """As `ends`, but masked steps at an end count as part of the sequence unless they hold padding.

    Padding is NaN, one value throughout the batch, or a repeat of the nearest valid step. A mask that only leaves a
    real step out of the score does not hide it from the model, so it must not hide it from a control.
    """
    (start, stop), steps, rows = ends(valid), np.arange(valid.shape[1]), np.arange(len(valid))
    sides = [(steps < start[:, None], start), (steps >= stop[:, None], stop - 1)]
    padded = [True, True]
    for values in sequences if not valid.all() else ():
        for side, (outside, nearest) in enumerate(sides):
            held, repeated = values[outside], values[rows, nearest][outside.nonzero()[0]]
            uniform = (held.ravel() == held.ravel()[:1]).all() or np.isnan(held).all()
            padded[side] &= bool(uniform or (held == repeated).all())
    return start * padded[0], stop if padded[1] else np.full(len(valid), len(steps))


def window(values: Array, steps: Array, start: Array, stop: Array) -> Array:
    """The entries at `steps` on axis 1, which differ by row, with 0 for any outside `start` to `stop`."""
    inside = (steps >= start[:, None]) & (steps < stop[:, None])
    taken = values[np.arange(len(values))[:, None], steps.clip(0, values.shape[1] - 1)]
    return np.where(spread(inside, taken.shape), taken, 0)
