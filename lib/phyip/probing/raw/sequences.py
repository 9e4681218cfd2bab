"""The raw input of sequences of several lengths that have one target each."""

import numpy as np

from phyip.arrays import Array
from phyip.probing.data.padding import ends, steps_in, unpadded, window
from phyip.probing.data.samples import Samples
from phyip.probing.raw.codes import MOST_FEATURES, Part, with_indicators


def sequence_forms(
    samples: Samples, parts: dict[str, Part], ragged: dict[str, tuple[int, int]], history: int
) -> dict[str, Array]:
    """The steps lined up at each sequence's own end or start, and their mean and sum. Padding changes none of them."""
    timed = [name for name in parts if name in ragged]
    if not timed or samples.batch.volumes is not None:
        return {}
    still = [with_indicators(x.reshape(len(x), -1), span) for name, (x, span) in parts.items() if name not in ragged]
    found = [_forms(samples, parts[name], *ragged[name], history, MOST_FEATURES // 2 // len(timed)) for name in timed]
    return {form: np.concatenate([*(each[form] for each in found), *still], -1) for form in found[0]}


def _forms(samples: Samples, part: Part, axis: int, longest: int, history: int, most: int) -> dict[str, Array]:
    values = np.moveaxis(part[0], axis, 1)
    values = values.reshape(*values.shape[:2], -1)
    if samples.valid is not None and samples.valid.shape == values.shape[:2]:
        valid = samples.valid
    else:
        # With no mask, zeros at the end are taken as padding. An integer 0 is a code like any other.
        valid = np.arange(values.shape[1]) < ends(steps_in(values) | (part[1] is not None))[1][:, None]
    (first, after), (start, stop) = ends(valid), unpadded([values], valid)
    values, count = with_indicators(values, part[1]), valid.sum(1, keepdims=True)
    total = np.where(valid[..., None], values, 0).sum(1, dtype=float)
    forms = {"mean": total / np.maximum(count, 1), "sum": total}
    fitting = max(1, min(longest, most // values.shape[-1]))
    for title, steps in {"few steps": np.arange(min(history, fitting)), "steps": np.arange(fitting)}.items():
        forms[f"last {title}"] = window(values, after[:, None] - 1 - steps, start, stop).reshape(len(values), -1)
        forms[f"first {title}"] = window(values, first[:, None] + steps, start, stop).reshape(len(values), -1)
    return {name: np.concatenate([form, count], -1) for name, form in forms.items()}
