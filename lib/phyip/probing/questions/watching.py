"""One pass over a test split that keeps what the model puts out, lined up with the target's samples."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import nn

from phyip.arrays import Array, to_numpy
from phyip.probing.batches import Split
from phyip.probing.capturing import Selector, hooked, named_layers, select
from phyip.probing.passes import Passes
from phyip.probing.planning import OfOutput
from phyip.probing.raw import lagged
from phyip.probing.samples import Samples
from phyip.probing.scores import Scores, Tally
from phyip.probing.sources import Subsample, predicted
from phyip.probing.subject import Subject, affects_output, on_inputs_device

WATCHED_ROWS = 4096  # about as many samples are kept
MOST_COLUMNS = 64  # for each sample. A wider output or last layer states no single quantity.
MOST_UNITS = 128  # of a probed layer


@dataclass(frozen=True, eq=False)
class Watched:
    """What one pass kept.

    Attributes:
        rows: Beside a subsample's usual columns, `("model", name)` and `("reference", name)` for the names `implied`,
            `output` and `last`, then `("model", "inputs")`, `("decoded", target)` and `("units", layer)`.
        last_layer: The name of the module behind `last`.
        repeated: Whether that module runs several times for one value, as it does in a solver.
        implied: The scores of the implied values on the whole split, if there are any.
    """

    rows: Subsample
    last_layer: str
    repeated: bool
    implied: Scores | None

    def get(self, *column: str) -> Array | None:
        """A column in double precision, or None if some batch did not give it."""
        name = column if len(column) > 1 else column[0]
        return self.rows[name].astype(float) if name in self.rows else None


def watch(passes: Passes, split: Split) -> Watched:
    """Run the model, and the reference if there is one, on a test split."""
    options, subject, model = passes.options, passes.subject, passes.sources[0]
    samples_in_all = passes.surveys[split].values / passes.first.target.shape[-1]
    rows = Subsample(WATCHED_ROWS / samples_in_all, options.rivals)
    last = "" if options.implied else _last_layer(subject, passes.first)
    layers = {choice.layer for choice in model.plain.values()}
    tally, repeated = Tally(), False
    for samples in passes.read(split, "asking the output of"):
        if not samples.kept.any():
            continue
        rows.start(samples, passes.context.rows(samples, passes.context.forms(samples)))
        output, calls = subject.run(samples, [*layers, last] if last else layers)
        stated = _stated(subject, samples, options.implied, output, calls.get(last, []))
        repeated |= len(calls.get(last, [])) > 1 and subject.calls != "stack"
        rows.add("model", stated | {"inputs": inputs_of(samples)})
        if options.implied:
            target, weights = samples.labels()
            tally.add(stated["implied"], target, samples.each(samples.keys), weights)
        if options.reference is not None:
            other = replace(subject, model=options.reference)
            rows.add("reference", _stated(other, samples, options.implied, other.run(samples)[0], []))
        units = {name: subject.rows(samples, name, select(name, calls[name], subject.calls)) for name in layers}
        rows.add(
            "decoded", {name: predicted(fit.probe, units[fit.layer].detach()) for name, fit in model.plain.items()}
        )
        rows.add("units", {name: x[:, :: 1 + (x.shape[1] - 1) // MOST_UNITS] for name, x in units.items()})
    return Watched(rows, last, repeated, tally.scores(options.seed) if options.implied else None)


def implied_values(subject: Subject, implied: OfOutput, samples: Samples) -> Array:
    """The target as the model's output states it, for the kept samples."""
    return _stated(subject, samples, implied, subject.run(samples)[0], [])["implied"]


def _stated(
    subject: Subject, samples: Samples, implied: OfOutput | None, output: Any, last: list[Any]
) -> dict[str, Array]:
    """The implied values or, failing that, the columns of the output and of the last layer's calls."""
    if implied:
        values = implied(samples.copied_inputs(), on_inputs_device(output, samples))
        return {"implied": samples.like_target("implied", values, forecast=True)}
    stacked = subject.calls == "stack" and len({x.shape for x in last}) == 1
    # A solver's first call is at the given state, and a recurrent cell's last has seen the whole input.
    calls = [torch.stack(last, 1)] if stacked else last[:1] + last[1:][-1:]
    found = {}
    for name, tensors in {"output": subject.results(output), "last": calls}.items():
        parts = [lined_up(samples, to_numpy(x)) for x in tensors if x.is_floating_point()]
        widest = max(MOST_COLUMNS, 2 * samples.target.shape[-1])
        if narrow := [_of_kept(samples, part) for part in parts if part is not None and part.shape[-1] <= widest]:
            found[name] = np.hstack(narrow)
    return found


def inputs_of(samples: Samples) -> Array:
    """Each kept sample's own real inputs, then in a sequence those of the step before. Of many, the last ones."""
    parts = [lined_up(samples, values) for values in samples.inputs.values() if values.dtype.kind == "f"]
    found = [part[..., -MOST_COLUMNS:] for part in parts if part is not None]
    here = np.concatenate([np.zeros((*samples.grid, 0)), *found], -1)[..., -MOST_COLUMNS:]
    in_time = samples.layout.sequence and len(samples.grid) > 1
    return _of_kept(samples, lagged(here, 2) if in_time else here)


def lined_up(samples: Samples, values: Array) -> Array | None:
    """An input or an output as (rows, positions..., columns), if it has the target's rows and positions."""
    grid = samples.grid
    if samples.layout.batch_axis == 1 and values.shape[1:2] == grid[:1]:
        values = values.swapaxes(0, 1)
    if values.shape[:1] != grid[:1] or not values.size:
        return None
    if values.shape[: len(grid)] == grid:
        return values.reshape(*grid, -1)
    if values.ndim > len(grid) and values.shape[values.ndim + 1 - len(grid) :] == grid[1:]:
        return np.moveaxis(values.reshape(grid[0], -1, *grid[1:]), 1, -1)
    return None


def _of_kept(samples: Samples, values: Array) -> Array:
    """The kept samples' rows. Where the target looks ahead, the last time has none."""
    values = values if samples.kept.shape == samples.grid else values[:, :-1]
    return np.nan_to_num(values[samples.kept], posinf=0, neginf=0)


def _last_layer(subject: Subject, samples: Samples) -> str:
    """The last module with weights of its own to run, if the output depends on it. Otherwise ""."""
    modules = named_layers(subject.model)
    weighted = [name for name, module in modules.items() if name and _has_weights(module)]
    ran: list[str] = []
    calls: list[Any] = []

    def note(selector: Selector, output: Any) -> None:
        ran.append(selector.layer)
        calls[:] = [] if (tensor := selector.pick(output)) is None else [tensor]

    with hooked(subject.model, weighted, note):
        subject.run(samples)
    last = ran[-1] if ran else ""
    if ran.count(last) > 1:
        calls = subject.run(samples, [last])[1][last]
    if not _stated(subject, samples, None, None, calls):
        return ""
    return last if affects_output(subject.model, last, samples.batch.inputs, subject.forward) else ""


def _has_weights(module: nn.Module) -> bool:
    own = next(module.parameters(recurse=False), None) is not None
    return own or nn.utils.parametrize.is_parametrized(module)
