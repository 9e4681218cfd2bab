"""A model with the way in which it is run, and what lies between its layers and its output."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from phyip.arrays import Array
from phyip.probing.data.placement import precise
from phyip.probing.data.samples import Samples
from phyip.probing.features.calling import Forward, call, map_tensors, tensors_in
from phyip.probing.features.capture import Calls, editing_each, recording, select
from phyip.probing.features.sources import Extract, layer_features, taken
from phyip.training import seeded

GRADIENTS, MOST_BACKWARD_PASSES = 512, 16


def real_outputs(output: Any) -> list[Tensor]:
    """The floating tensors of a model's output, with a complex one as pairs."""
    tensors = [torch.as_tensor(values) for _, values in tensors_in(output)]
    return [
        torch.view_as_real(x.resolve_conj()) if x.is_complex() else x
        for x in tensors
        if x.is_floating_point() or x.is_complex()
    ]


def _deviation(output: Tensor) -> Tensor:
    """Of each component on the last axis, so that no output counts for more by its units."""
    rows = output.reshape(-1, output.shape[-1] if output.ndim > 1 else 1).nan_to_num().double()
    deviation = rows.std(0, correction=0)
    return torch.where(deviation > 1e-6 * rows.abs().amax(0), deviation, rows.abs().amax(0).clamp(min=1)).to(output)


@dataclass(frozen=True, eq=False)
class Subject:
    """The model that is audited, a reference, or a random draw."""

    model: nn.Module
    layers: list[str]
    calls: Calls
    forward: Forward
    hidden: frozenset[int] = frozenset()

    def results(self, output: Any) -> list[Tensor]:
        """What the model answers, less any hidden states that it returns too. They have a `hidden` layer's width."""
        tensors = real_outputs(output)
        return [x for x in tensors if x.ndim < 2 or not self.hidden & {x.shape[1], x.shape[-1]}] or tensors[:1]

    @property
    def extract(self) -> Extract:
        """Its layers' features for a batch."""
        return layer_features(self.model, self.layers, self.calls, self.forward)

    def run(self, samples: Samples, layers: Iterable[str] = ()) -> tuple[Any, dict[str, list[Tensor]]]:
        """The output, and every call of `layers`. A model that draws random numbers draws the same each time."""
        with seeded(0), recording(self.model, list(layers), "stack") as outputs:
            return call(self.model, samples.batch.inputs, self.forward), outputs

    def run_shifted(self, samples: Samples, shifts: dict[str, Tensor], counts: dict[str, int]) -> Any:
        """The output when each shift is added to the probed call of its layer, which runs `counts` times."""
        done: Counter[str] = Counter()

        def change(layer: str, output: Tensor) -> Tensor:
            number, done[layer] = done[layer], done[layer] + 1
            if self.calls == "stack":
                shift = shifts[layer][:, number] if number < counts[layer] else None
            else:
                shift = shifts[layer] if number == self.calls % counts[layer] else None
            return output if shift is None else output + shift.to(output)

        with editing_each(self.model, {layer: partial(change, layer) for layer in shifts}):
            return self.run(samples)[0]

    def placing(self, samples: Samples, layer: str) -> Callable[[Tensor], Tensor]:
        """From a layer's output to the rows of the samples that count."""
        return lambda output: taken(samples.features(layer, samples.layout.arrange(layer, output)), samples.kept)

    def sensitivity(self, batches: Iterable[Samples]) -> dict[str, Array]:
        """For each layer, Jᵀ J summed over samples, where J is the Jacobian of the output with respect to it.

        It is estimated from the gradients of random sums of the outputs. A layer that no gradient reaches is left out.
        """
        grams: dict[str, Array] = {}
        gradients = passes = 0
        for samples in (samples for samples in batches if samples.kept.any()):
            outputs = self.run(samples, self.layers)[1]
            zeros = {name: torch.zeros_like(select(name, outputs[name], self.calls)) for name in self.layers}
            shifts = {name: x.requires_grad_() for name, x in zeros.items() if x.is_floating_point() or x.is_complex()}
            with torch.enable_grad():
                output = self.run_shifted(samples, shifts, {name: len(calls) for name, calls in outputs.items()})
                results = [values for values in self.results(output) if values.requires_grad]
            for _ in range(2 if samples.kept.sum() < GRADIENTS else 1) if results else ():
                with seeded(passes):
                    signs = [torch.randn_like(values) / _deviation(values.detach()).squeeze() for values in results]
                found = torch.autograd.grad(results, list(shifts.values()), signs, retain_graph=True, allow_unused=True)
                for name, gradient in zip(shifts, found, strict=True):
                    if gradient is not None:
                        place = self.placing(samples, name)
                        rows = precise(place(gradient) - place(zeros[name].detach())).nan_to_num(0, 0, 0)
                        grams[name] = grams.get(name, 0) + (rows.T @ rows).numpy(force=True)
                gradients, passes = gradients + samples.kept.sum(), passes + 1
            if not results or gradients >= GRADIENTS or passes >= MOST_BACKWARD_PASSES:
                break
        return {name: gram for name, gram in grams.items() if np.trace(gram) > 0}


def on_inputs_device(output: Any, samples: Samples) -> Any:
    """The model's output where the batch's inputs are, so that a user's function can combine the two."""
    device = next((x.device for _, x in tensors_in(samples.batch.inputs) if isinstance(x, Tensor)), torch.device("cpu"))
    return map_tensors(lambda x: x.detach().to(device) if isinstance(x, Tensor) else x, output)
