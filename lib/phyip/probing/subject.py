"""The model under audit: how it is run, and what a single batch shows of it.

One batch tells which layers fit the target, which inputs the model reads, whether it is causal, and whether a layer
affects the output.
"""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any

import torch
from torch import Tensor, nn

from phyip.arrays import Array
from phyip.errors import InputError, listed
from phyip.probing.axes import feature_axes, unknown_axis
from phyip.probing.batches import Batch, MisfitError, Patched
from phyip.probing.calling import Forward, call, is_graph, is_scripted, map_tensors, tensors_in, uncompiled
from phyip.probing.capturing import (
    Calls,
    editing,
    find_layers,
    module_of,
    noting_keys,
    recording,
    select,
)
from phyip.probing.layout import Layout, precise
from phyip.probing.samples import Samples
from phyip.probing.shortcut import Activations
from phyip.training import seeded

# An output that is as wide as a probed layer, and wider than this, counts as a hidden state.
WIDEST_RESULT = 8


def taken(values: Tensor, part: Array) -> Tensor:
    """The features where `part` is True, as (samples, width)."""
    return values.reshape(-1, values.shape[-1]) if part.all() else values[torch.tensor(part, device=values.device)]


class Saved(nn.Module):
    """Stands for the model whose saved activations are a batch's inputs. It has an empty layer for each of them."""

    def __init__(self, activations: Any) -> None:
        super().__init__()
        if not isinstance(activations, Mapping) and [name for name, _ in tensors_in(activations)] != [""]:
            raise InputError("With no model, a batch's inputs are one array of activations, or a dict of them by name.")
        self.names = list(activations) if isinstance(activations, Mapping) else ["activations"]
        if not all(isinstance(name, str) and all(name.split(".")) for name in self.names):
            raise InputError(f"Name each layer's activations by a string such as 'blocks.0'. They are {self.names}.")
        for name in self.names:
            module: Any = self
            for part in name.split("."):
                module = module._modules.setdefault(part, nn.Identity())

    def forward(self, /, *unnamed: Tensor, **named: Tensor) -> list[Tensor]:
        """Pass each layer's activations through it."""
        given = {"activations": unnamed[0]} if unnamed else named
        if given.keys() != set(self.names):
            raise InputError(
                f"A batch has the activations {list(given)}, and the first had {self.names}. Keep to one set."
            )
        return [module_of(self, name)(values) for name, values in given.items()]


@dataclass(frozen=True, eq=False)
class Subject:
    """A model with the layers to probe and the way to run it: the audited model, a reference, or a random draw.

    Attributes:
        widths: The number of features of each layer to probe.
        summed: Whether the layers are summed over positions, which adds one feature to each.
        once: Whether the layers are taken to run once in a forward pass, since the user chose no call.
    """

    model: nn.Module
    widths: dict[str, int]
    calls: Calls
    forward: Forward
    summed: bool = False
    once: bool = False

    def results(self, output: Any) -> list[Tensor]:
        """An output's floating tensors, complex ones as pairs. Any as wide as a layer is left out as a hidden state."""
        tensors = [torch.as_tensor(values) for _, values in tensors_in(output)]
        tensors = [torch.view_as_real(x.resolve_conj()) if x.is_complex() else x for x in tensors]
        tensors = [x for x in tensors if x.is_floating_point()]
        hidden = {width - self.summed for width in self.widths.values() if width > WIDEST_RESULT}
        return [x for x in tensors if x.ndim < 2 or not hidden & {x.shape[1], x.shape[-1]}] or tensors[:1]

    @cached_property
    def _activations(self) -> Activations:
        return Activations(self.model, list(self.widths), None if self.once else self.calls, self.forward)

    def features(self, samples: Samples) -> dict[str, Tensor]:
        """Each layer's features, lined up with the batch's target, from one forward pass."""
        outputs = self._activations(samples.batch.inputs)
        return {name: samples.features(name, samples.layout.arrange(name, x)) for name, x in outputs.items()}

    def run(self, samples: Samples, layers: Iterable[str] = ()) -> tuple[Any, dict[str, list[Tensor]]]:
        """The output, and every call of `layers`. A model that draws random numbers draws the same each time."""
        with seeded(0), recording(self.model, list(layers), "stack") as outputs:
            return call(self.model, samples.batch.inputs, self.forward), outputs

    def rows(self, samples: Samples, layer: str, output: Tensor) -> Tensor:
        """A layer's output as (kept samples, width). The map is affine, and passes gradients."""
        return taken(samples.features(layer, samples.layout.arrange(layer, output)), samples.kept)


def on_inputs_device(output: Any, samples: Samples) -> Any:
    """The model's output where the batch's inputs are, so that a user's function can combine the two."""
    device = next((x.device for _, x in tensors_in(samples.batch.inputs) if isinstance(x, Tensor)), torch.device("cpu"))
    return map_tensors(lambda x: x.detach().to(device) if isinstance(x, Tensor) else x, output)


def _default_layers(model: nn.Module, prefix: str = "") -> list[str]:
    """The model's children, with containers opened."""
    if isinstance(model, Saved):
        return model.names
    layers = []
    children = {name: child for name, child in uncompiled(model).named_children() if not is_scripted(child)}
    for name, child in children.items():
        inner = uncompiled(child)
        # An only child that is made of parts is the network inside a wrapper.
        wrapped = (
            len(children) == 1 and not prefix and inner._modules and not type(inner).__module__.startswith("torch.")
        )
        if isinstance(inner, nn.ModuleList | nn.ModuleDict | nn.Sequential) or wrapped:
            layers += _default_layers(child, f"{prefix}{name}.")
        else:
            layers.append(prefix + name)
    return layers


def fitting_layers(
    model: nn.Module,
    patterns: str | Sequence[str] | None,
    calls: Calls | None,
    layout: Layout,
    where: str,
    batch: Batch,
    *,
    forward: Forward = None,
    find_axes: bool = False,
) -> tuple[Samples, dict[str, int], list[str]]:
    """Find the layers whose shape fits the target of one batch.

    A layer that was named in full must fit. One that a glob matched may be passed over, and so may each of a layer's
    keys. With `find_axes`, each layer's feature axis comes from the model and not from `layout`.

    Returns:
        The batch under the settled layout, the width of each layer that fits, and the names of those that do not.
    """
    named = listed(patterns)
    modules = (_default_layers(model) or [""]) if patterns is None else find_layers(model, named)
    with noting_keys(model, modules) as layers, recording(model, modules, calls) as outputs:
        returned = call(model, batch.inputs, forward)
    if layers != modules:
        with recording(model, layers, calls) as outputs:
            returned = call(model, batch.inputs, forward)
    chosen = -1 if calls is None else calls
    axes = feature_axes(model, batch.inputs, layers, chosen, forward) if find_axes and not layout.batch_axis else {}
    unknown = [layer for layer, axis in axes.items() if axis is None]
    if unknown and (patterns is None or len(unknown) == len(layers) or set(unknown) & set(named)):
        raise unknown_axis(next((layer for layer in unknown if layer in named), unknown[0]))
    layers = [layer for layer in layers if layer not in unknown]
    layout = replace(layout, axes=tuple((layer, axis) for layer, axis in axes.items() if axis is not None))
    errors: dict[str, InputError] = {}
    laid_out = cache(partial(Samples, where, batch))

    @contextmanager
    def noting_misfit(layer: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            unchosen = calls is None and len(outputs[layer]) > 1
            if outputs[layer] and not unchosen and not isinstance(error, MisfitError):
                raise
            errors.setdefault(layer, error)

    def width(layer: str, samples: Samples) -> int:
        output = select(layer, outputs[layer], calls)
        return samples.features(layer, layout.arrange(layer, output)).shape[-1]

    # A layer can fit by a coincidence of sizes. So each proposes a layout, and the one that suits the most layers wins.
    proposed = []
    for layer in layers:
        with noting_misfit(layer):
            samples = laid_out(layout.settled(layer, select(layer, outputs[layer], calls), batch))
            width(layer, samples)
            proposed.append(samples)
    options = []
    for samples in dict.fromkeys(proposed):
        widths = {}
        for layer in layers:
            with noting_misfit(layer):
                widths[layer] = width(layer, samples)
        options.append((samples, widths))
    if not options:
        raise next(errors[layer] for layer in [*named, *layers] if layer in errors)
    samples, widths = max(options, key=lambda option: (len(option[1]), option[0].layout.positions))
    misfits = [layer for layer in layers if layer not in widths]
    for layer in misfits:
        if layer in named:
            raise errors[layer]
    if patterns is None and not isinstance(model, Saved):
        widths = _hidden(widths, {layer: select(layer, outputs[layer], calls) for layer in widths}, returned)
    if samples.layout.level:
        rows = {layer: len(layout.arrange(layer, select(layer, outputs[layer], calls))) for layer in widths}
        levels = tuple((layer, samples.placement.level_of(layer, count)) for layer, count in rows.items())
        unread = _unread(Subject(model, widths, chosen, forward), samples)
        samples = Samples(where, batch, replace(samples.layout, levels=levels, unread=unread))
    return samples, widths, misfits + unknown


def _hidden(widths: dict[str, int], outputs: dict[str, Tensor], returned: Any) -> dict[str, int]:
    """The layers less any whose values the model returns. The widest stay, since an encoder returns a hidden state."""
    results = [torch.as_tensor(values) for _, values in tensors_in(returned)]

    def is_output(layer: str) -> bool:
        alike = [x for x in results if x.numel() == outputs[layer].numel()]
        return any(torch.equal(_in_order(x), _in_order(outputs[layer])) for x in alike)

    return {layer: width for layer, width in widths.items() if width == max(widths.values()) or not is_output(layer)}


def _in_order(values: Tensor) -> Tensor:
    """A tensor's values, whatever its shape and the order of its axes."""
    return precise(values.detach().real.flatten().nan_to_num()).sort().values.cpu()


def _unread(subject: Subject, samples: Samples) -> tuple[str, ...]:
    """The entries of a graph object on which no activation depends, such as its labels. Each is perturbed in turn."""
    graphs = samples.batch.inputs
    found = []
    if not is_graph(graphs):
        return ()
    before = subject.features(samples)
    for key in [key for key in list(graphs.keys()) if f"[{key!r}]" in samples.inputs]:
        changed = copy.copy(graphs)
        values = torch.as_tensor(graphs[key])
        changed[key] = 1.5 * values + torch.rand_like(values) if values.is_floating_point() else values.roll(1, 0)
        after = subject.features(Samples(samples.where, replace(samples.batch, inputs=changed), samples.layout))
        if all(_alike(before[name], after[name]) for name in before):
            found.append(f"[{key!r}]")
    return tuple(found)


def _alike(before: Tensor, after: Tensor) -> bool:
    """Equal up to rounding, in any units."""
    size = float(before.nan_to_num().abs().max()) if before.numel() else 0.0
    return before.shape == after.shape and torch.allclose(before, after, atol=1e-5 * size, equal_nan=True)


def is_causal(subject: Subject, samples: Samples) -> bool:
    """Whether the activations of the earlier times stay the same when the later inputs change."""
    layout = samples.layout
    rows, times = samples.grid[:2]
    half = times // 2
    cut = half
    if isinstance(samples.batch, Patched):
        patches = samples.batch.patches
        times = patches.steps
        cut = max(0, half * patches.size - patches.missing)

    def with_other_future(values: Any) -> Any:
        row_axis = int(layout.batch_axis == 1 and values.shape[1:2] == (rows,))
        axes = [axis for axis, size in enumerate(values.shape) if size == times and axis != row_axis]
        if not axes or values.shape[row_axis] != rows or "bool" in str(values.dtype):
            return values
        axis = axes[-1 if layout.feature_axis == 1 else 0]
        steps = [*range(cut), *range(times - cut)]  # the later steps become a repeat of the first ones
        return values[(slice(None),) * axis + (steps,)]

    inputs = map_tensors(with_other_future, samples.batch.inputs)
    changed = Samples(samples.where, replace(samples.batch, inputs=inputs), layout)
    before, after = subject.features(samples), subject.features(changed)
    return all(_alike(before[name][:, :half], after[name][:, :half]) for name in before)


def affects_output(model: nn.Module, layer: str, inputs: object, forward: Forward = None) -> bool:
    """Whether noise in the layer's output changes the model's. True if the model returns no tensor to compare."""

    def disturb(output: Tensor) -> Tensor:
        # The same noise at each call, or an adaptive solver would shrink its steps without end.
        generator = torch.Generator().manual_seed(0)
        return output + (1 + output.abs()) * torch.randn(output.shape, generator=generator).to(output)

    def run() -> list[Tensor]:
        with seeded(0):
            return [torch.as_tensor(tensor).nan_to_num() for _, tensor in tensors_in(call(model, inputs, forward))]

    before = run()
    with editing(model, layer, disturb):
        after = run()
    return not before or len(before) != len(after) or not all(map(torch.equal, before, after))
