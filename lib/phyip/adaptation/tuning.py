"""Five ways to fine-tune a model on labels, each on a copy."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from phyip.adaptation.adapted import Adapted as Adapted
from phyip.adaptation.gradients import differentiable, has_gradient, must_force
from phyip.adaptation.labelled import Labelled, Spread
from phyip.adaptation.lone_rows import running_statistics_for_lone_rows, too_small
from phyip.adaptation.protection import Protection as Protection
from phyip.adaptation.protection import penalty
from phyip.adaptation.storing import trained_once
from phyip.arrays import to_numpy
from phyip.errors import InputError, require_choice
from phyip.probing import (
    Forward,
    Layout,
    Moments,
    Samples,
    activations,
    copied,
    find_layers,
    fitting_layers,
    frozen,
    hub_models,
    module_of,
    preparing,
    reinitialised,
    with_keys,
)
from phyip.training import Schedule, seeded
from phyip.training import train as run_training

METHODS = ("last_layer", "full", "scratch", "probe_then_tune", "protected")


def adapt(
    model: nn.Module,
    train: Iterable[Any],
    method: str = "full",
    *,
    layer: str,
    steps: int = 300,
    learning_rate: float = 1e-3,
    feature_axis: int | None = None,
    pool: str | None = None,
    level: str | None = None,
    patch: int | None = None,
    forward: Forward = None,
    last: str | Sequence[str] | None = None,
    protect: Protection | None = None,
    seed: int = 0,
    store: bool = False,
) -> Adapted:
    """Fine-tune a copy of `model`, with a new linear head, on the squared error of the labels.

    Args:
        model: Any module. It is not changed.
        train: Batches as for `phyip.audit`, with one target, and masks, weights and volumes if wanted. A list is
            shuffled. Anything else is streamed: once to check it and measure the target, then as the steps need.
        method: `last_layer` trains the head and the modules in `last`. `full` trains everything.
            `scratch` does too, from random weights. `probe_then_tune` starts the head as a ridge
            probe (alpha 1) and then trains everything. `protected` is `full` with the penalty of `protect`.
        layer: The layer whose output the head reads, named as for `phyip.capture`.
        steps: Of AdamW with a cosine schedule, one batch each.
        learning_rate: The schedule's peak.
        feature_axis: The activation's axis of features. By default it is taken from the model.
        pool: `mean`, `sum` or `last`, for one target a trajectory or graph. By default a scalar for each row
            takes the mean, and volumes the sum.
        level: For graphs, whether the target is one for each `node`, `edge` or `graph`, if its length does not tell.
        patch: The number of time steps that one token covers. The head then gives the target at each of them.
        forward: How to run the model, as for `phyip.capture`. Gradients flow even if it switches them off.
        last: Names or globs of the modules that `last_layer` trains. By default, `layer`.
        protect: Needed by `protected`, and refused by the others.
        seed: Seeds the head, the order of batches and dropout.
        store: Keep the tuned weights in the result store, so that the same call trains only once. It needs a list.

    Returns:
        The tuned copy with its head, in evaluation mode.
    """
    require_choice("method", method, METHODS)
    if (method == "protected") != (protect is not None):
        raise InputError("Give method='protected' and protect=Protection(layer, probe, inputs) together, or neither.")
    if store and not isinstance(train, list | tuple):
        raise InputError(
            "A stored fine-tune is known by its data. Give the batches as a list, or leave store=True out."
        )
    schedule = Schedule(steps, float(learning_rate))
    reading = layer, feature_axis, pool, level, patch, forward
    call = [adapt, model, train, method, schedule, *reading, last, protect, seed]
    layout = Layout(-1 if feature_axis is None else feature_axis, pool=pool, level=level)
    with frozen(model), seeded(seed):
        if len(names := find_layers(model, layer)) > 1 or not list(model.parameters()):
            raise InputError(f"adapt needs a model with parameters and the name of one layer, not {layer!r}.")
        trained = find_layers(model, last or layer) if method == "last_layer" else None
        labelled = Labelled(train, _refusal(model, trained, forward), preparing(model, names, patch))
        where, batch = next(labelled.batches())
        layer, *others = with_keys(model, batch.inputs, names, forward)
        if others:
            warnings.warn(f"Layer {names[0]!r} returns several tensors. Taking {layer!r}, not {others}.", stacklevel=2)
        first, widths, _ = fitting_layers(
            model, layer, -1, layout, where, batch, forward=forward, find_axes=feature_axis is None
        )
        layout = first.layout
        survey = _Survey(model, layer, forward, widths[layer], labelled.samples(layout))
        backbone = reinitialised(model) if method == "scratch" else copied(model)
        if hub_models(model) and any(p.dtype in (torch.bfloat16, torch.float16) for p in backbone.parameters()):
            backbone.float()  # such a model loads in half precision, which would round small steps away
        adapted = Adapted(backbone, layer, layout, widths[layer], survey.targets)
        adapted.extent = float(survey.extents.mean[0]) or 1.0
        volumes = bool(layout.pool) and batch.volumes is not None
        adapted.expect(forward, labelled.split.names, volumes=volumes, first=batch)
        if method == "probe_then_tune":
            _start_from_probe(adapted, labelled.samples(layout), forward)
    idle = _unfreeze(backbone, trained)
    forced = must_force(backbone, batch.inputs, layer, forward)
    if trained is None and not has_gradient(backbone, batch.inputs, layer, forward, forced=forced):
        warnings.warn(f"No gradient flows from {layer!r} to any weight, so only the head learns.", stacklevel=2)
    extra = penalty(backbone, protect, feature_axis, forward, _refusal(model, None, forward)) if protect else None
    order = labelled.shuffled(layout, survey.batches, steps, seed)

    def loss_at(step: int) -> Tensor:
        for module in idle:
            module.training = isinstance(module, nn.RNNBase)
        samples = next(order)
        output = differentiable(backbone, samples.batch.inputs, layer, forward, forced=forced)
        features = samples.features(layer, layout.arrange(layer, output))
        prediction = adapted.from_features(features)[torch.from_numpy(samples.kept)]
        target, weights = (torch.tensor(v[samples.kept]).to(prediction) for v in (samples.target, samples.weights))
        errors = ((prediction - target) / adapted.scale).square().mean(1)
        return (weights / survey.weights.mean[0] * errors).mean() + (extra(step) if extra else 0.0)

    def tune() -> list[float]:
        with running_statistics_for_lone_rows(backbone), _no_recurrent_dropout(idle):
            return run_training(adapted, loss_at, schedule, seed=seed, label=f"{method} fine-tune")

    adapted.losses = trained_once(adapted, tune, call) if store else tune()
    return adapted


class _Survey:
    """A pass before any training, which refuses a batch that does not fit and measures the labels."""

    def __init__(self, model: nn.Module, layer: str, forward: Forward, width: int, labelled: Iterable[Samples]) -> None:
        self.batches = 0
        self.targets, self.weights, self.extents = Spread(), Spread(), Spread()
        for samples in labelled:
            output = activations(model, samples.batch.inputs, [layer], forward=forward)[layer]
            arranged = samples.layout.arrange(layer, output)
            features, kept = samples.features(layer, arranged), samples.kept
            if features.shape[-1] != width:
                raise InputError(
                    f"Layer {layer!r} has {features.shape[-1]} features in {samples.where}, and {width} in the first "
                    "batch. Check feature_axis."
                )
            self.batches += 1
            self.targets.add(samples.target[kept])
            self.weights.add(samples.weights[kept][:, None])
            if samples.layout.pool == "sum" and width == arranged.shape[-1] + 1:  # the last feature is the total volume
                self.extents.add(to_numpy(features)[kept][:, -1:])
        if not self.targets.variance.any():
            raise InputError("The target is constant or wholly masked. Tune on a quantity that varies.")


def _unfreeze(backbone: nn.Module, names: Sequence[str] | None) -> list[nn.Module]:
    """Let only the named modules train, or with None all. Returns those that must stay in evaluation mode."""
    backbone.requires_grad_(names is None)
    if names is None:
        return []
    for name in names:
        module_of(backbone, name).requires_grad_(True)
    # A frozen BatchNorm must not go on updating its statistics.
    return [module for module in backbone.modules() if not any(p.requires_grad for p in module.parameters())]


@contextmanager
def _no_recurrent_dropout(idle: Sequence[nn.Module]) -> Iterator[None]:
    """cuDNN has no backward pass through an RNN in evaluation mode. Training mode without dropout computes the same."""
    rates = {module: module.dropout for module in idle if isinstance(module, nn.RNNBase)}
    for module in rates:
        module.dropout = 0.0
    yield
    for module, rate in rates.items():
        module.dropout = rate


def _refusal(model: nn.Module, trained: Sequence[str] | None, forward: Forward) -> Callable[[Any], bool]:
    """Whether inputs are too few rows to tune on. They are tried on a copy, since training mode changes a model."""

    @cache
    def trial() -> nn.Module:
        copy = copied(model).train()
        for module in _unfreeze(copy, trained):
            module.training = False
        return copy

    def refused(inputs: Any) -> bool:
        with seeded(0), torch.no_grad():
            return too_small(trial(), inputs, forward)

    return refused


def _start_from_probe(adapted: Adapted, labelled: Iterable[Samples], forward: Forward) -> None:
    layer, moments = adapted.layer, Moments(adapted.head.in_features, adapted.head.out_features)
    for samples in labelled:
        output = activations(adapted.backbone, samples.batch.inputs, [layer], forward=forward)[layer]
        features, kept = to_numpy(samples.features(layer, adapted.layout.arrange(layer, output))), samples.kept
        moments.add(features[kept] / adapted.extent, samples.target[kept], samples.weights[kept])
    [probe] = moments.solve([1.0])
    adapted.head.weight.copy_(torch.tensor(probe.weight).to(adapted.mean) / adapted.scale)
    adapted.head.bias.copy_((torch.tensor(probe.bias).to(adapted.mean) - adapted.mean) / adapted.scale)
