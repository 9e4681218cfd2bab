"""Five ways to fine-tune a model on labels, each on a copy."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from phyip.adaptation.lone_rows import regrouped, running_statistics_for_lone_rows, too_small
from phyip.arrays import to_numpy
from phyip.errors import InputError, require_choice
from phyip.probing.auditing.inspection import fitting_layers
from phyip.probing.data.batches import Batch, Split
from phyip.probing.data.samples import Layout, Samples
from phyip.probing.features.calling import call, frozen, map_tensors
from phyip.probing.features.capture import activations, capture, find_layers, recording, select
from phyip.probing.features.random_weights import copied, reinitialised
from phyip.probing.features.sources import layer_features
from phyip.probing.probes.ridge import Moments, Probe
from phyip.runs.training.loop import Schedule, seeded
from phyip.runs.training.loop import train as run_training

METHODS = ("last_layer", "full", "scratch", "probe_then_tune", "protected")


@dataclass(frozen=True, eq=False)
class Protection:
    """What the `protected` method must spare.

    The loss gains `strength` times the mean squared change in the probe's reading, over its
    variance. Activations stay free to move in every direction that the probe does not read.

    Attributes:
        layer: Where the probe reads.
        probe: Fitted on the model before tuning.
        inputs: Batches of unlabelled inputs on which the reading is held.
        strength: The weight of the penalty beside the loss, whose target has unit variance.
    """

    layer: str
    probe: Probe
    inputs: Sequence[Any]
    strength: float = 1.0


class Adapted(nn.Module):
    """A tuned copy, `backbone`, with a linear `head` on one layer. It takes the inputs of the original model.

    Attributes:
        losses: The mean training loss of each 50 steps, relative to the target's variance.
    """

    mean: Tensor
    scale: Tensor

    def __init__(self, backbone: nn.Module, layer: str, layout: Layout, width: int, targets: np.ndarray) -> None:
        super().__init__()
        self.backbone, self.layer, self.layout = backbone, layer, layout
        like = next(backbone.parameters())
        self.head = nn.Linear(width, targets.shape[1]).to(like.device, like.real.dtype)
        # In float64, so that the target's units and offset cost the model no precision.
        self.register_buffer("mean", torch.tensor(targets.mean(0), device=like.device))
        self.register_buffer("scale", torch.tensor(targets.var(0).mean() ** 0.5, device=like.device))
        self.losses: list[float] = []

    def forward(self, *args: Any, **kwargs: Any) -> Tensor:
        """The target in its own units and in float64, of shape (rows, positions..., components)."""
        with recording(self.backbone, [self.layer]) as outputs:
            self.backbone(*args, **kwargs)
        features = select(self.layer, outputs[self.layer], -1).movedim(self.layout.feature_axis, -1)
        if self.layout.pool:
            features = features.reshape(len(features), -1, features.shape[-1]).mean(1)
        return self.head(features).double() * self.scale + self.mean

    def predict(self, inputs: Any) -> np.ndarray:
        """`forward` without gradients, as an array."""
        with frozen(self):
            return call(self, inputs).numpy(force=True)


def adapt(
    model: nn.Module,
    train: Iterable[Any],
    method: str = "full",
    *,
    layer: str,
    steps: int = 300,
    learning_rate: float = 1e-3,
    feature_axis: int = -1,
    last: str | Sequence[str] | None = None,
    protect: Protection | None = None,
    seed: int = 0,
) -> Adapted:
    """Fine-tune a copy of `model`, with a new linear head, on the squared error of the labels.

    Args:
        model: Any module. It is not changed.
        train: Batches as for `phyip.audit`, with masks and weights if wanted. They are read once and
            kept in memory. A scalar target for each trajectory reads the mean over all positions.
        method: `last_layer` trains the head and the modules in `last`. `full` trains everything.
            `scratch` does too, from random weights. `probe_then_tune` starts the head as a ridge
            probe (alpha 1) and then trains everything. `protected` is `full` with the penalty of `protect`.
        layer: The module whose output the head reads.
        steps: Of AdamW with a cosine schedule, one batch each.
        learning_rate: The schedule's peak.
        feature_axis: The activation's axis of features.
        last: Names or globs of the modules that `last_layer` trains. By default, `layer`.
        protect: Needed by `protected`, and refused by the others.
        seed: Seeds the head, the order of batches and dropout.

    Returns:
        The tuned copy with its head, in evaluation mode.
    """
    require_choice("method", method, METHODS)
    if (method == "protected") != (protect is not None):
        raise InputError("Give method='protected' and protect=Protection(layer, probe, inputs) together, or neither.")
    schedule = Schedule(steps, float(learning_rate))
    with frozen(model), seeded(seed):
        if find_layers(model, layer) != [layer] or not list(model.parameters()):
            raise InputError(f"adapt needs a model with parameters and the full name of one layer, not {layer!r}.")
        trained = find_layers(model, last or layer) if method == "last_layer" else None
        refused = _refusal(model, trained)
        labelled, width = _labelled(model, _read(train, refused), layer, Layout(feature_axis))
        if protect and isinstance(protect.inputs, list | tuple):
            protect = replace(protect, inputs=regrouped(protect.inputs, refused))
        del refused  # it may hold a copy of the model
        backbone = reinitialised(model) if method == "scratch" else copied(model)
        targets = np.concatenate([samples.target[samples.kept] for samples in labelled])
        if not targets.size or not targets.var(0).any():
            raise InputError("The target is constant or wholly masked. Tune on a quantity that varies.")
        adapted = Adapted(backbone, layer, labelled[0].layout, width, targets)
        if method == "probe_then_tune":
            _start_from_probe(adapted, labelled)
    idle = _unfreeze(backbone, trained)
    penalty = _penalty(model, backbone, protect, feature_axis) if protect else lambda step: 0.0
    typical = np.concatenate([samples.weights[samples.kept] for samples in labelled]).mean()
    rng = np.random.default_rng(seed)
    order = np.concatenate([rng.permutation(len(labelled)) for _ in range(steps // len(labelled) + 1)])

    def loss_at(step: int) -> Tensor:
        for module in idle:
            module.training = False
        samples = labelled[order[step]]
        prediction = call(adapted, samples.batch.inputs)[torch.from_numpy(samples.kept)]
        target, weights = (torch.tensor(v[samples.kept]).to(prediction) for v in (samples.target, samples.weights))
        return (weights / typical * ((prediction - target) / adapted.scale).square().mean(1)).mean() + penalty(step)

    with running_statistics_for_lone_rows(backbone):
        adapted.losses = run_training(adapted, loss_at, schedule, seed=seed, label=f"{method} fine-tune")
    return adapted


def _unfreeze(backbone: nn.Module, names: Sequence[str] | None) -> list[nn.Module]:
    """Let only the named modules train, or with None all. Returns those that must stay in evaluation mode."""
    backbone.requires_grad_(names is None)
    if names is None:
        return []
    for name in names:
        backbone.get_submodule(name).requires_grad_(True)
    # A frozen BatchNorm must not go on updating its statistics.
    return [module for module in backbone.modules() if not any(p.requires_grad for p in module.parameters())]


def _refusal(model: nn.Module, trained: Sequence[str] | None) -> Callable[[Any], bool]:
    """Whether inputs are too few rows to tune on. They are tried on a copy, since training mode changes a model."""

    @cache
    def trial() -> nn.Module:
        copy = copied(model).train()
        for module in _unfreeze(copy, trained):
            module.training = False
        return copy

    def refused(inputs: Any) -> bool:
        with seeded(0):
            return too_small(trial(), inputs)

    return refused


def _read(train: Iterable[Any], refused: Callable[[Any], bool]) -> list[tuple[str, Batch]]:
    """The batches, each with the words that name it in an error."""

    def own(values: Any) -> Any:
        # A list holds its batches already. Any other loader may fill the same buffer again.
        if isinstance(train, list | tuple):
            return values
        return values.clone() if isinstance(values, Tensor) else values.copy()

    names, batches = [], []
    for where, batch in Split("train", train).read("reading"):
        labels = {name: getattr(batch, name) for name in ("target", "mask", "weights", "volumes")}
        arrays = {name: to_numpy(values) for name, values in labels.items() if values is not None}
        names.append(where)
        batches.append(map_tensors(own, {**arrays, "inputs": batch.inputs}))
    groups = regrouped(batches, lambda batch: refused(batch["inputs"]))
    if len(groups) < len(batches):
        names = [f"{where}, counted after joining those of one row" for where in names]
    return [(where, Batch(**batch)) for where, batch in zip(names, groups, strict=False)]


def _labelled(
    model: nn.Module, batches: list[tuple[str, Batch]], layer: str, layout: Layout
) -> tuple[list[Samples], int]:
    first, widths, _ = fitting_layers(model, layer, -1, layout, *batches[0])
    for where, batch in batches:
        if batch.volumes is not None or (first.layout.pool and np.ndim(batch.mask) > 1):
            raise InputError(f"adapt cannot pool by the volumes or mask of {where}. Give a target for each position.")
    labelled = [Samples(where, batch, first.layout) for where, batch in batches]
    for samples in labelled[1:]:
        layer_features(model, [layer], -1)(samples)  # refuses a target that does not fit, before any training
    return [samples for samples in labelled if samples.kept.any()] or labelled, widths[layer]


def _start_from_probe(adapted: Adapted, labelled: list[Samples]) -> None:
    extract = layer_features(adapted.backbone, [adapted.layer], -1)
    moments = Moments(adapted.head.in_features, adapted.head.out_features)
    for samples in labelled:
        kept = samples.kept
        moments.add(extract(samples)[adapted.layer][kept], samples.target[kept], samples.weights[kept])
    [probe] = moments.solve([1.0])
    adapted.head.weight.copy_(torch.tensor(probe.weight).to(adapted.mean) / adapted.scale)
    adapted.head.bias.copy_((torch.tensor(probe.bias).to(adapted.mean) - adapted.mean) / adapted.scale)


def _penalty(model: nn.Module, backbone: nn.Module, protect: Protection, axis: int) -> Callable[[int], Tensor | float]:
    if not isinstance(protect.inputs, list | tuple) or not protect.inputs:
        raise InputError("A Protection needs a list of at least one batch of inputs, such as [x].")
    before = [capture(model, inputs, protect.layer)[protect.layer].movedim(axis, -1) for inputs in protect.inputs]
    variance = np.concatenate([protect.probe.predict(h.flatten(0, -2)) for h in before]).var(0).mean()
    weight = torch.tensor(np.atleast_2d(protect.probe.weight) / variance**0.5).to(before[0])

    def penalty(step: int) -> Tensor:
        index = step % len(before)
        now = activations(backbone, protect.inputs[index], [protect.layer])[protect.layer].movedim(axis, -1)
        return protect.strength * ((now - before[index]) @ weight.T).square().mean()

    return penalty
