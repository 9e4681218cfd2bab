"""A source offers candidate features for each batch: a model's layers, or forms of the raw input.

Each is fitted, chosen and scored by the same code, so the model gets no help that a control lacks.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from torch import nn

from phyip.arrays import Array
from phyip.errors import InputError
from phyip.probing.auditing.threads import ForEach
from phyip.probing.data.samples import Samples
from phyip.probing.features.capture import Calls, activations
from phyip.probing.probes.ridge import Moments, Probe

Extract = Callable[[Samples], dict[str, Array]]


def layer_features(model: nn.Module, layers: list[str], calls: Calls) -> Extract:
    """All of `layers`, from one forward pass a batch."""

    def extract(samples: Samples) -> dict[str, Array]:
        outputs = activations(model, samples.batch.inputs, layers, calls)
        return {name: samples.features(name, samples.layout.arrange(name, output)) for name, output in outputs.items()}

    return extract


@dataclass(frozen=True, eq=False)
class Fit:
    """A probe refitted on all training data, and the error on held-out trajectories that chose its strength."""

    probe: Probe
    held_out_error: float


@dataclass(eq=False)
class Source:
    """The candidates of one method, with their statistics.

    Attributes:
        method: `probe` for the audited model, or the name of a control.
        extract: Gives each candidate's features for a batch.
        widths: Of each candidate in the first batch.
        kind: How a random-weights model was drawn.
    """

    method: str
    extract: Extract
    widths: dict[str, int]
    kind: str = ""
    fits: dict[str, Fit] = field(default_factory=dict)
    _moments: dict[str, tuple[Moments, Moments]] = field(default_factory=dict)

    def read(self, samples: Samples, *parts: Array) -> dict[str, list[Array]]:
        """Each candidate's rows under each boolean mask in `parts`.

        A control's candidate that is not finite, or changes its width, is left out. In the model that is an error.
        """
        rows = {}
        for name, values in self.extract(samples).items():
            taken = [values[part] for part in parts]
            finite, steady = all(np.isfinite(part).all() for part in taken), values.shape[-1] == self.widths.get(name)
            if finite and steady:
                rows[name] = taken
            elif self.method == "probe" and not finite:
                raise InputError(
                    f"Layer {name!r} gives NaN or infinity in {samples.where}. "
                    "Check that batch's inputs and the model's weights, or leave those samples out with a mask."
                )
            elif self.method == "probe":
                raise InputError(
                    f"Layer {name!r} has {values.shape[-1]} features in {samples.where}, and {self.widths[name]} in "
                    "the first batch. Check feature_axis."
                )
        return rows

    def observe(self, samples: Samples, target: Array, held_out: Array, for_each: ForEach) -> None:
        """Add a training batch."""
        parts = (samples.kept & ~held_out, samples.kept & held_out)
        rows = self.read(samples, *parts)
        self.widths = {name: self.widths[name] for name in rows}

        def add(name: str) -> None:
            if name not in self._moments:
                sizes = self.widths[name], target.shape[-1]
                self._moments[name] = (Moments(*sizes), Moments(*sizes))
            for moments, part, taken in zip(self._moments[name], parts, rows[name], strict=True):
                moments.add(taken, target[part], samples.weights[part])

        list(for_each(add, rows))

    def solve(self, components: int, alpha: float | str, standardise: bool, for_each: ForEach) -> dict[str, Fit]:
        """Set `fits` from the first `components` target columns. Returns the fits of any further columns."""

        def fit(name: str) -> list[Fit]:
            fitting, held_out = self._moments.pop(name)
            alphas = fitting.strengths(standardise=standardise) if isinstance(alpha, str) else [alpha]
            errors = np.array([held_out.squared_error(p) for p in fitting.solve(alphas, standardise=standardise)])
            errors = errors.reshape(len(alphas), -1, components).sum(2)
            probes = (fitting + held_out).solve([alphas[best] for best in errors.argmin(0)], standardise=standardise)
            groups = np.arange(errors[0].size * components).reshape(-1, components)
            return [
                Fit(Probe(probe.weight[columns], probe.bias[columns], probe.alpha), error)
                for probe, columns, error in zip(probes, groups, errors.min(0), strict=True)
            ]

        found = dict(zip(self.widths, for_each(fit, self.widths), strict=True))
        self.fits = {name: fits[0] for name, fits in found.items()}
        return {name: fits[1] for name, fits in found.items() if len(fits) > 1}

    def ranked(self) -> list[str]:
        """The candidates, best first on held-out training trajectories."""
        return sorted(self.fits, key=lambda name: self.fits[name].held_out_error)
