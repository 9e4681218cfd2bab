"""The memory that an audit will take, worked out before any of it is allocated."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import psutil
import torch
from torch import nn

from phyip.errors import InputError
from phyip.probing.auditing.extra_readouts import MLP_ROWS
from phyip.probing.auditing.passes import Passes
from phyip.probing.data.survey import MOST_DONOR_VALUES
from phyip.probing.features.calling import tensors_in
from phyip.probing.ladder.subsample import subsample_rows
from phyip.probing.ladder.used import RANDOM_EDITS
from phyip.probing.probes.ridge import Moments
from phyip.probing.raw.context import WIDEST_CONTEXT
from phyip.probing.scores import Tally

MOST_PREDICTIONS = 5_000_000  # numbers in a test split's target, past which a report keeps no predictions


@contextmanager
def weighing(model: nn.Module) -> Iterator[dict[nn.Module, int]]:
    """Inside the block, the bytes of each module's largest output are noted."""
    sizes: dict[nn.Module, int] = {}

    def note(module: nn.Module, arguments: Any, output: Any) -> None:
        sizes[module] = max(
            sizes.get(module, 0), sum(x.nbytes for _, x in tensors_in(output) if not getattr(x, "is_sparse", 0))
        )

    hooks = [module.register_forward_hook(note) for module in model.modules()]
    try:
        yield sizes
    finally:
        for hook in hooks:
            hook.remove()


@dataclass(frozen=True)
class Needs:
    """What sets an audit's memory, beside its data.

    Attributes:
        widths: Of the model's layers.
        raw: Of the forms of the input.
        models: How many are fitted in one pass, with the audited one.
        copies: How many random-weights models exist at once.
        outputs: The bytes of each module's output on the first batch.
        sampled: How many models leave rows in the ladder's subsample.
        steps: Of the time-dependent probe.
        mlp: Whether that readout is fitted.
        intervene: Whether the quantity is erased.
    """

    widths: dict[str, int]
    raw: dict[str, int]
    models: int
    copies: int
    outputs: list[int]
    sampled: int = 0
    steps: int = 0
    mlp: bool = False
    intervene: bool = False


def planned_bytes(model: nn.Module, needs: Needs, passes: Passes) -> dict[str, float]:
    """The most that each part of the audit holds at once, beyond the model and the data."""
    first, surveys = passes.first, list(passes.surveys.values())
    components, targets = first.target.shape[-1], len(first.columns)
    context = min(max(needs.raw.values(), default=0), WIDEST_CONTEXT) * min(targets, len(needs.raw)) + components
    joined = [width + context for width in needs.widths.values()]
    widest, threads = max(*joined, *needs.raw.values(), 0), min(torch.get_num_threads(), len(joined))
    layers = sum(2 * Moments.nbytes(width, 2 * components) for width in joined) * needs.models
    inputs = sum(2 * Moments.nbytes(width, components) for width in needs.raw.values())
    solving = 8 * (widest + 2 * components) * (14 * (widest + 2 * components) + 60 * components) * threads
    timed = 2 * needs.steps * Moments.nbytes(widest, components) + needs.mlp * 80 * MLP_ROWS * (widest + components)

    given = max(
        1, sum(x.reshape(-1).shape[0] for _, x in tensors_in(first.batch.inputs) if not getattr(x, "is_sparse", 0))
    )
    growth, rows = max(s.largest[0] for s in surveys) / given, max(s.largest[1] for s in surveys)
    # A backward pass keeps every module's output. Pooling copies a layer twice in float64.
    forward = growth * (3 * sum(needs.outputs) + 5 * max(needs.outputs, default=0) + 40 * given)
    if needs.intervene and needs.outputs:
        # The output of every edit is held, also in float64, and so are a layer and its gradient.
        forward += growth * (3 * (RANDOM_EDITS + 2) * needs.outputs[-1] + 8 * max(needs.outputs))
    batch = 8 * rows * (2 * sum(joined) + 3 * sum(needs.raw.values()) + 16 * components + 16)

    tallies = len(joined) + len(needs.raw) + 2 * needs.models + 8
    scoring = max(
        (tallies * targets * Tally.nbytes(len(s.keys), -(-components // targets), whole=s.whole) for s in surveys[1:]),
        default=0,
    )
    values = [s.values for s in surveys[1:] if s.values <= MOST_PREDICTIONS]
    samples = [min(subsample_rows(needs.widths), s.values // components) for s in surveys]
    sampled = (
        8 * (needs.sampled * sum(needs.widths.values()) + context + 4 * components) * (sum(samples) + 3 * max(samples))
    )
    return {
        "statistics": max(layers, inputs) + solving + timed,
        "model copies": needs.copies * sum(p.nbytes for p in model.parameters() if p.is_cpu),
        "one batch": forward + batch,
        "scores": scoring + Tally.working_nbytes(components),
        "predictions": 8 * (3 * sum(values) + 3 * max(values, default=0)),
        "subsamples": sampled * bool(needs.sampled),
        "trajectories": sum(10 * s.contents.nbytes // 2 + 16 * min(s.values, MOST_DONOR_VALUES) for s in surveys),
    }


def require_memory(model: nn.Module, needs: Needs, passes: Passes, limit_gb: float | None) -> float:
    """The plan's total in GB. An audit that would not fit is refused."""
    parts = planned_bytes(model, needs, passes)
    needed, limit = sum(parts.values()) / 1e9, psutil.virtual_memory().available / 1e9 if limit_gb is None else limit_gb
    if needed > limit:
        largest, widest = (
            max(parts, key=lambda part: parts[part]),
            max(needs.widths, key=lambda name: needs.widths[name]),
        )
        remedy = {
            "statistics": f"Its widest layer, {widest!r}, has {needs.widths[widest]} features, and they grow with the "
            "square of that. Check feature_axis, probe narrower or fewer layers",
            "model copies": "Leave random_weights out of the controls",
            "one batch": "Use smaller batches",
        }.get(largest, "Use fewer targets or less test data")
        raise InputError(
            f"The audit needs about {needed:.3g} GB of memory, and {limit:.3g} GB is available. The largest part is "
            f"for {largest}. {remedy}, or raise memory_gb."
        )
    return needed
