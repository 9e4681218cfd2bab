"""What an audit's probes read, and what it keeps of that.

A `Source` offers candidate features for each batch: a model's layers, or the forms of the raw input. All sources are
fitted, chosen and scored by the same code, so the model gets no help that a control lacks.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from phyip.arrays import Array, to_numpy
from phyip.errors import InputError
from phyip.probing.fitting import Choice
from phyip.probing.layout import precise
from phyip.probing.ridge import Probe
from phyip.probing.samples import Samples, mixed
from phyip.probing.subject import taken

# Laws to compare with the target, by name. Each maps a batch's inputs to values shaped like the target.
Rivals = Mapping[str, Callable[[Any], Any]]
# A fitted readout maps the rows of the chosen candidate, and their time steps, to a prediction.
Readout = Callable[[Array, Array], Array]

# A wider form of the input is replaced by the raw-input probe's prediction, since it would cost more than the layer.
WIDEST_CONTEXT = 256
# The subsample of a split holds about this many features of one model, within these limits on its rows.
SUBSAMPLE_VALUES = 2**22
SUBSAMPLE_ROWS = (2048, 16_384)


@dataclass(eq=False)
class Source:
    """The candidate features of one method, and the probes that were fitted to them.

    Attributes:
        method: `probe` for the audited model, `reference`, or the name of a control.
        extract: Gives each candidate's features for a batch.
        widths: The width of each candidate that is still in use.
        kind: How a random-weights model was drawn.
        plain: For each target, the probes on each candidate alone.
        conditional: For each target, the probes that read the raw input beside each candidate.
        shuffled: For each target, the probes that were fitted to other trajectories' values of it.
        readouts: For each target, the larger readouts of the chosen candidate, by method.
    """

    method: str
    extract: Callable[[Samples], dict[str, Tensor]]
    widths: dict[str, int]
    kind: str = ""
    plain: dict[str, Choice] = field(default_factory=dict)
    conditional: dict[str, Choice] = field(default_factory=dict)
    shuffled: dict[str, Choice] = field(default_factory=dict)
    readouts: dict[str, dict[str, Readout]] = field(default_factory=lambda: defaultdict(dict))

    @classmethod
    def of(cls, method: str, extract: Callable[[Samples], dict[str, Tensor]], first: Samples) -> Self:
        """A source with the widths that its candidates have in the first batch."""
        return cls(method, extract, {name: values.shape[-1] for name, values in extract(first).items()})

    def read(self, samples: Samples) -> dict[str, Tensor]:
        """Each candidate's features, as (kept samples, width).

        A control's candidate that is not finite, or changes its width, is left out. In the model that is an error.
        """
        found = {}
        for name, values in self.extract(samples).items():
            rows = taken(values.detach(), samples.kept)
            # NaN and infinity survive a sum, which is far quicker than a test of each value.
            finite = bool(rows.sum().isfinite() or rows.isfinite().all())
            if finite and rows.shape[1] == self.widths.get(name):
                found[name] = rows
            elif self.method in ("probe", "reference"):
                layer = f"Layer {name!r}" if self.method == "probe" else f"Layer {name!r} of the reference"
                if not finite:
                    raise InputError(
                        f"{layer} gives NaN or infinity in {samples.where}. "
                        "Check that batch's inputs and the model's weights, or leave those samples out with a mask."
                    )
                raise InputError(
                    f"{layer} has {rows.shape[1]} features in {samples.where}, and {self.widths[name]} "
                    "in the first batch. Check feature_axis."
                )
        return found

    def strongest(self, target: str) -> Choice:
        """The plain or the conditional probes, whichever do better on held-out training trajectories."""
        plain = self.plain[target]
        return min(plain, self.conditional.get(target, plain), key=lambda choice: choice.error)


def beside(rows: Tensor, context: Tensor) -> Tensor:
    """A layer's features followed by the raw input's, in the higher of their precisions."""
    common = torch.promote_types(torch.promote_types(rows.dtype, context.dtype), torch.float32)
    rows = precise(rows) if common == torch.float64 else rows.to(common)
    return torch.cat([rows, context.to(rows)], 1) if context.shape[1] else rows


def predicted(probe: Probe, rows: Tensor) -> Array:
    """The probe's prediction, computed in float64 on the device of the rows."""
    rows = precise(rows)
    return (rows @ torch.tensor(probe.weight.T).to(rows)).numpy(force=True) + probe.bias


class Context:
    """The raw input that a conditional probe reads beside a layer (Hewitt et al. 2021).

    For each target, that is the form of the input that read it best. Targets that chose the same form share it.

    Attributes:
        columns: For each target, where its form lies in the array that `rows` gives.
    """

    def __init__(self, raw: Source | None = None) -> None:
        self.columns: dict[str, slice] = {}
        self._raw = raw
        # Each part is a form, with the probe whose prediction replaces it if it is too wide.
        self._parts: dict[tuple[str, Probe | None], slice] = {}
        start = 0
        for target, choice in raw.plain.items() if raw else ():
            components, width = choice.probe.weight.shape
            probe = choice.probe if width > WIDEST_CONTEXT else None
            if (choice.layer, probe) not in self._parts:
                stop = start + (components if probe else width)
                self._parts[choice.layer, probe] = slice(start, stop)
                start = stop
            self.columns[target] = self._parts[choice.layer, probe]

    def forms(self, samples: Samples) -> dict[str, Tensor]:
        """Every form of the input, for the kept samples."""
        return self._raw.read(samples) if self._raw else {}

    def rows(self, samples: Samples, forms: dict[str, Tensor]) -> Tensor | None:
        """The context of all targets side by side, or None if a test split lacks a form that it needs."""
        parts = [torch.zeros(int(samples.kept.sum()), 0, dtype=torch.float32, device="cpu")]
        for form, probe in self._parts:
            if form not in forms:
                return None
            parts.append(forms[form] if probe is None else torch.from_numpy(predicted(probe, forms[form])))
        return torch.cat(parts, 1)


def rival_values(rivals: Rivals, samples: Samples) -> dict[str, Array]:
    """Each rival's values for the kept samples."""
    return {name: samples.like_target(f"rival {name!r}", law(samples.copied_inputs())) for name, law in rivals.items()}


def subsample_rows(widths: Mapping[str, int]) -> int:
    """About how many samples a `Subsample` keeps, for layers of these widths."""
    return int(np.clip(SUBSAMPLE_VALUES // sum(widths.values()), *SUBSAMPLE_ROWS))


class Subsample:
    """A random `share` of a split's samples, kept in memory for the questions that fit many small probes.

    Samples are picked by their hash, so that order, batches and padding do not matter. The columns are `target`,
    `weights`, `keys`, `held_out`, `context`, `("rival", name)` and `(source, layer)`.
    """

    def __init__(self, share: float, rivals: Rivals) -> None:
        self._share = share
        self._rivals = rivals
        self._columns: dict[Hashable, list[Array]] = defaultdict(list)
        self._picked = np.zeros(0, bool)

    def start(self, samples: Samples, context: Tensor | None, held_out: Array | None = None) -> None:
        """Pick among a batch's kept samples, and keep their labels."""
        kept = samples.kept
        places = kept.reshape(len(kept), -1).cumsum(1).reshape(kept.shape).astype(np.uint64)
        self._picked = mixed(samples.each(samples.identity.inputs) + places[kept]) / 2.0**64 <= self._share
        target, weights = samples.labels()
        columns: dict[Hashable, Any] = {"target": target, "weights": weights, "keys": samples.each(samples.keys)}
        columns |= {"held_out": held_out, "context": context}
        columns |= {("rival", name): law for name, law in rival_values(self._rivals, samples).items()}
        for column, values in columns.items():
            if values is not None:
                self._columns[column].append(to_numpy(values)[self._picked])

    def add(self, source: Hashable, rows: Mapping[str, Tensor | Array]) -> None:
        """Keep a model's features, or other named columns, of the samples that `start` picked last."""
        for name, values in rows.items():
            picked = taken(values, self._picked) if isinstance(values, Tensor) else values[self._picked]
            self._columns[source, name].append(np.array(to_numpy(picked)))

    def __contains__(self, column: Hashable) -> bool:
        """Whether every batch gave this column, and at one width."""
        widths = {part.shape[1:] for part in self._columns.get(column, ())}
        return len(widths) == 1 and len(self[column]) == len(self["keys"])

    def __getitem__(self, column: Hashable) -> Array:
        parts = self._columns[column]
        if len(parts) > 1:
            parts[:] = [np.concatenate(parts)]
        return parts[0]
