"""A source offers candidate features for each batch: a model's layers, or forms of the raw input.

Each is fitted, chosen and scored by the same code, so the model gets no help that a control lacks.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn

from phyip.arrays import Array
from phyip.errors import InputError
from phyip.probing.auditing.threads import ForEach
from phyip.probing.data.placement import precise
from phyip.probing.data.samples import Samples
from phyip.probing.features.calling import Forward
from phyip.probing.features.capture import Calls, activations
from phyip.probing.probes.ridge import Moments, Probe

Extract = Callable[[Samples], dict[str, Tensor]]
# Errors below this share of the target's variance are rounding, and their ratios mean nothing.
LEAST_ERROR = 1e-6


def layer_features(model: nn.Module, layers: list[str], calls: Calls, forward: Forward = None) -> Extract:
    """All of `layers`, from one forward pass a batch."""

    def extract(samples: Samples) -> dict[str, Tensor]:
        outputs = activations(model, samples.batch.inputs, layers, calls, forward)
        return {name: samples.features(name, samples.layout.arrange(name, output)) for name, output in outputs.items()}

    return extract


def taken(values: Tensor, part: Array) -> Tensor:
    """The rows of features where `part` is True."""
    return values.reshape(-1, values.shape[-1]) if part.all() else values[torch.tensor(part, device=values.device)]


def beside(rows: Tensor, context: Tensor) -> Tensor:
    """A layer's features followed by the raw input's."""
    common = torch.promote_types(torch.promote_types(rows.dtype, context.dtype), torch.float32)
    rows = precise(rows) if common == torch.float64 else rows.to(common)
    return torch.cat([rows, context.to(rows)], 1) if context.shape[1] else rows


@dataclass(frozen=True, eq=False)
class Fit:
    """A probe refitted on all training data, and the error on held-out trajectories that chose its strength.

    Attributes:
        context: The columns of the raw input that it reads after the layer's own. None for a plain probe.
    """

    probe: Probe
    held_out_error: float
    context: slice | None = None

    def predict(self, rows: Tensor, context: Tensor | None = None) -> Array:
        """The prediction, made on the rows' device."""
        rows = precise(rows if context is None or self.context is None else beside(rows, context[:, self.context]))
        return (rows @ torch.tensor(self.probe.weight.T).to(rows)).numpy(force=True) + self.probe.bias


@dataclass(eq=False)
class Source:
    """The candidates of one method, with their statistics.

    Attributes:
        method: `probe` for the audited model, or the name of a control.
        extract: Gives each candidate's features for a batch.
        widths: Of each candidate in the first batch.
        kind: How a random-weights model was drawn.
        fits: For each group of target columns, each candidate's probe.
        conditional: The same, for probes that read the raw input beside the candidate.
    """

    method: str
    extract: Extract
    widths: dict[str, int]
    kind: str = ""
    fits: dict[Hashable, dict[str, Fit]] = field(default_factory=dict)
    conditional: dict[Hashable, dict[str, Fit]] = field(default_factory=dict)
    _moments: dict[str, tuple[Moments, Moments]] = field(default_factory=dict)

    def read(self, samples: Samples) -> dict[str, Tensor]:
        """Each candidate's rows for the samples that count.

        A control's candidate that is not finite, or changes its width, is left out. In the model that is an error.
        """
        found, model = {}, "" if self.method == "probe" else " of the reference"
        for name, values in self.extract(samples).items():
            rows = taken(values.detach(), samples.kept)
            # NaN and infinity survive a sum, which is far quicker than a test of each value.
            finite = bool(rows.sum().isfinite() or rows.isfinite().all())
            if finite and rows.shape[1] == self.widths.get(name):
                found[name] = rows
            elif self.method in ("probe", "reference") and not finite:
                raise InputError(
                    f"Layer {name!r}{model} gives NaN or infinity in {samples.where}. "
                    "Check that batch's inputs and the model's weights, or leave those samples out with a mask."
                )
            elif self.method in ("probe", "reference"):
                raise InputError(
                    f"Layer {name!r}{model} has {rows.shape[1]} features in {samples.where}, and {self.widths[name]} "
                    "in the first batch. Check feature_axis."
                )
        return found

    def observe(
        self, rows: dict[str, Tensor], context: Tensor, target: Array, weights: Array, held: Array, for_each: ForEach
    ) -> None:
        """Add a training batch's rows, of which some are `held` out."""
        self.widths = {name: self.widths[name] for name in rows}

        def add(name: str) -> None:
            joined = beside(rows[name], context)
            if name not in self._moments:
                sizes = joined.shape[1], target.shape[1]
                self._moments[name] = (Moments(*sizes), Moments(*sizes))
            for moments, part in zip(self._moments[name], (~held, held), strict=True):
                moments.add(taken(joined, part), target[part], weights[part])

        list(for_each(add, rows))

    def solve(
        self,
        groups: Mapping[Hashable, slice],
        contexts: Mapping[str, slice],
        alpha: float | str,
        standardise: bool,
        for_each: ForEach,
    ) -> None:
        """Fit each group of target columns, with its own strength. Those in `contexts` get a conditional fit too."""

        def fit(name: str) -> tuple[dict[Hashable, Fit], dict[Hashable, Fit]]:
            parts, width = self._moments.pop(name), self.widths[name]
            plain = fit_groups([part.select(slice(width)) for part in parts], groups, alpha, standardise)
            conditional: dict[Hashable, Fit] = {}
            for ends in {(context.start, context.stop) for context in contexts.values()}:
                context, columns = slice(*ends), np.r_[:width, width + ends[0] : width + ends[1]]
                sharing: dict[Hashable, slice] = {key: groups[key] for key in contexts if contexts[key] == context}
                # Inputs and activations have different units, so a shared penalty must be a standardised one.
                found = fit_groups([part.select(columns) for part in parts], sharing, "auto", True)
                conditional |= {key: Fit(each.probe, each.held_out_error, context) for key, each in found.items()}
            return plain, conditional

        found = dict(zip(self.widths, for_each(fit, self.widths), strict=True))
        self.fits = {key: {name: plain[key] for name, (plain, _) in found.items()} for key in groups}
        self.conditional = {key: {name: joint[key] for name, (_, joint) in found.items()} for key in contexts}

    def ranked(self, target: str) -> list[str]:
        """The candidates, best first on held-out training trajectories."""
        return sorted(self.fits[target], key=lambda name: self.fits[target][name].held_out_error)

    def strongest(self, target: str) -> tuple[str, Fit]:
        """The candidate and the probe, plain or conditional, that held-out training trajectories prefer."""
        fits = [*self.fits[target].items(), *self.conditional.get(target, {}).items()]
        return min(fits, key=lambda pair: pair[1].held_out_error)


def fit_groups(
    parts: Sequence[Moments], groups: Mapping[Hashable, slice], alpha: float | str, standardise: bool
) -> dict[Hashable, Fit]:
    """A probe for each group of target columns, with its held-out error as a share of their variance.

    `parts` are the moments of the rows to fit and of those held out. All groups share the factorisations.
    """
    fitting, held_out = parts
    alphas = fitting.strengths(standardise=standardise) if isinstance(alpha, str) else [alpha]
    errors = np.array([held_out.squared_error(probe) for probe in fitting.solve(alphas, standardise=standardise)])
    best = {key: int(errors[:, columns].sum(1).argmin()) for key, columns in groups.items()}
    chosen, both = sorted(set(best.values())), fitting + held_out
    probes = dict(zip(chosen, both.solve([alphas[at] for at in chosen], standardise=standardise), strict=True))
    total, _, scatter = both.statistics()
    spread = scatter.diagonal()[both.width :] * held_out.statistics()[0] / total
    fits = {}
    for key, columns in groups.items():
        probe, error = probes[best[key]], errors[best[key], columns].sum() / (spread[columns].sum() or np.inf)
        fits[key] = Fit(Probe(probe.weight[columns], probe.bias[columns], probe.alpha), float(error))
    return fits
