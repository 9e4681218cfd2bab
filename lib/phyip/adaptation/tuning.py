"""Fine-tuning a copy of a model with a new linear head, in five ways."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from phyip import training
from phyip.adaptation import trainable
from phyip.adaptation.directions import Protection, penalty
from phyip.adaptation.labelled import Labelled, Spread
from phyip.arrays import to_numpy
from phyip.errors import InputError, require_choice
from phyip.files import DamagedFileError
from phyip.keys import Key
from phyip.probing.batches import Batch, Patched, Split, preparing
from phyip.probing.calling import Forward, call, frozen, hub_models, method_of
from phyip.probing.capturing import Calls, activations, find_layers, noting_keys, recording, select
from phyip.probing.layout import Layout, Placement
from phyip.probing.random_weights import copied, reinitialised
from phyip.probing.ridge import Moments
from phyip.probing.samples import Samples
from phyip.probing.shortcut import Activations
from phyip.probing.subject import fitting_layers
from phyip.store import fetch, place, store_folder

METHODS = ("last_layer", "full", "scratch", "probe_then_tune", "protected")
CHECKPOINT_SECONDS = 60.0  # between two saves of a stored fine-tune
MOST_KEPT_LABELS = 2**22  # numbers. Up to here, a list's labels go to the model's device once, and not at every step.

Labels = tuple[Tensor, Tensor, Tensor]  # the places of a batch's unmasked samples, their targets, and their weights


class _Survey:
    """A pass over the data before any training. It refuses a batch that does not fit, and measures the labels.

    Attributes:
        first: The batch that settled the layout and the layer's `width`.
        names: The order of the columns of any table among the inputs.
        batches: How many have an unmasked label.
        targets: Of the unmasked samples.
        weights: Of the same samples.
        extents: With `pool="sum"`, the number or total volume of the cells in each sum.
    """

    def __init__(
        self,
        model: nn.Module,
        layer: str,
        forward: Forward,
        calls: Calls | None,
        width: int,
        first: Samples,
        labelled: Labelled,
    ) -> None:
        self.first, self.width, self.names = first, width, labelled.split.names
        self.calls = -1 if calls is None else calls
        self.batches = 0
        self.targets, self.weights, self.extents = Spread(), Spread(), Spread()
        outputs = Activations(model, [layer], calls, forward)
        for samples in labelled.samples(first.layout):
            output = outputs(samples.batch.inputs)[layer]
            arranged = samples.layout.arrange(layer, output)
            features = samples.features(layer, arranged)
            if features.shape[-1] != width:
                raise InputError(
                    f"Layer {layer!r} has {features.shape[-1]} features in {samples.where}, and {width} in the first "
                    "batch. Check feature_axis."
                )
            kept = samples.kept
            self.batches += 1
            self.targets.add(samples.target[kept])
            self.weights.add(samples.weights[kept][:, None])
            if samples.layout.pool == "sum" and width == arranged.shape[-1] + 1:  # the last feature is the total volume
                self.extents.add(to_numpy(features)[kept][:, -1:])
        if not self.targets.variance.any():
            raise InputError("The target is constant or wholly masked. Tune on a quantity that varies.")

    def labels(self, samples: Samples, device: torch.device) -> Labels:
        """One batch's, with the targets standardised, and weights that turn a sum of squared errors into the loss."""
        target, weights = samples.labels()
        target = (target - self.targets.mean) / self.targets.variance.mean() ** 0.5
        shares = weights[:, None] / (self.weights.mean[0] * target.size)
        move = partial(torch.as_tensor, device=device)
        return move(np.flatnonzero(samples.kept)), move(target), move(shares)


class Adapted(nn.Module):
    """What `adapt` returns: a tuned copy, `backbone`, with a linear `head`. It takes the original model's inputs.

    Attributes:
        losses: The mean training loss of each 50 steps, relative to the target's variance.
        extent: With `pool="sum"`, the mean number or volume of the cells in training. The head reads sums over this.
    """

    mean: Tensor
    scale: Tensor
    _forward: Forward

    def __init__(self, backbone: nn.Module, layer: str, forward: Forward, survey: _Survey) -> None:
        super().__init__()
        self.backbone, self.layer, self.layout, self.calls = backbone, layer, survey.first.layout, survey.calls
        like = next(backbone.parameters())
        self.head = nn.Linear(survey.width, len(survey.targets.mean)).to(like.device, like.real.dtype)
        # In float64, so that the target's units and offset cost the model no precision.
        self.register_buffer("mean", torch.tensor(survey.targets.mean, device=like.device))
        self.register_buffer("scale", torch.tensor(survey.targets.variance.mean() ** 0.5, device=like.device))
        self.extent = float(survey.extents.mean[0]) or 1.0
        self.losses: list[float] = []
        # A prediction must run the backbone as training did.
        vars(self)["_forward"] = forward  # assignment would adopt a module as a child
        batch = survey.first.batch
        self._names = survey.names
        self._needs_volumes = bool(self.layout.pool) and batch.volumes is not None
        self._patch = batch.patches.size if isinstance(batch, Patched) else None
        self._by_step = isinstance(batch, Patched) and bool(batch.trailing)

    def standardised(self, features: Tensor) -> Tensor:
        """The target less `mean` and over `scale`, in float64, from the layer's pooled features."""
        features = features if self.extent == 1 else features / self.extent
        return self.head(features.to(self.head.weight)).double()

    def from_features(self, features: Tensor) -> Tensor:
        """The target in its own units and in float64, from the layer's pooled features."""
        return self.standardised(features) * self.scale + self.mean

    def _from_output(self, output: Tensor, batch: Batch) -> Tensor:
        if self._needs_volumes and batch.volumes is None:
            raise InputError(
                "This model was tuned to sum over cells by their volumes. Call predict(inputs, volumes=...)."
            )
        batch = preparing(self.backbone, self.layer, self._patch)(batch)
        placement = Placement("the batch to predict", batch, self.layout)
        features = placement.features(self.layer, self.layout.arrange(self.layer, output))
        values = self.from_features(features)
        return batch.patches.unfolded(values) if isinstance(batch, Patched) and self._by_step else values

    def forward(self, *args: Any, **kwargs: Any) -> Tensor:
        """The target in its own units and in float64, of shape (rows, positions..., components). It takes no mask."""
        inputs: Any = kwargs or args
        if args and kwargs:
            inputs = (*args, kwargs)
        elif len(args) == 1:
            inputs = args[0]
        method = method_of(self.backbone, self._forward)
        with recording(self.backbone, [self.layer], self.calls) as outputs:
            if method is None:
                self._forward(self.backbone, inputs)  # type: ignore[misc, operator]
            else:
                method(*args, **kwargs)
        return self._from_output(select(self.layer, outputs[self.layer], self.calls), Batch(inputs, None))

    def predict(self, inputs: Any, *, mask: Any = None, volumes: Any = None) -> np.ndarray:
        """`forward` without gradients, as an array. `mask` and `volumes` say what to pool, as in a `Batch`.

        A whole `Batch` will do in place of all three. Its target is not read.
        """
        batch = inputs if isinstance(inputs, Batch) else Batch(inputs, None)
        given = {name: value for name, value in {"mask": mask, "volumes": volumes}.items() if value is not None}
        batches = [replace(batch, target=None, previous=None, **given)]
        [(_, batch)] = Split("prediction", batches, dict(self._names)).read("reading")
        with frozen(self):
            output = activations(self.backbone, batch.inputs, [self.layer], self.calls, self._forward)[self.layer]
            return self._from_output(output, batch).numpy(force=True)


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
    calls: Calls | None = None,
    forward: Forward = None,
    last: str | Sequence[str] | None = None,
    protect: Protection | None = None,
    seed: int = 0,
    store: bool = False,
    watch: Callable[[int, Adapted], None] | None = None,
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
        calls: Which call to read, if a layer runs several times. As for `phyip.capture`.
        forward: How to run the model, as for `phyip.capture`. Gradients flow even if it switches them off.
        last: Names or globs of the modules that `last_layer` trains. By default, `layer`.
        protect: Needed by `protected`, and refused by the others.
        seed: Seeds the head, the order of batches and dropout.
        store: Keep the tuned weights in the result store, so that the same call trains only once, and goes on
            from its last minute if it was interrupted. It needs a list.
        watch: Is called with the number of steps done and the copy, before the first step and after each.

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
    if store and watch:
        raise InputError("A stored fine-tune may not run again, so it cannot be watched. Leave store=True out.")
    schedule = training.Schedule(steps, float(learning_rate))
    layout = Layout(-1 if feature_axis is None else feature_axis, pool=pool, level=level)
    options = [method, schedule, layer, feature_axis, pool, level, patch, calls, forward, last, protect, seed]

    with frozen(model), training.seeded(seed):
        names = find_layers(model, layer)
        if len(names) > 1 or not list(model.parameters()):
            raise InputError(f"adapt needs a model with parameters and the name of one layer, not {layer!r}.")
        trained = find_layers(model, last or layer) if method == "last_layer" else None
        prepare = preparing(model, names, patch)
        labelled = Labelled(train, trainable.too_few_rows(model, trained, forward), prepare)

        # The first batch settles how the layer's output lines up with the target.
        where, batch = next(labelled.batches())
        with frozen(model), training.seeded(0), noting_keys(model, names) as keyed:
            call(model, batch.inputs, forward)
        layer, *others = keyed
        if others:
            warnings.warn(f"Layer {names[0]!r} returns several tensors. Taking {layer!r}, not {others}.", stacklevel=2)
        first, widths, _ = fitting_layers(
            model, layer, calls, layout, where, batch, forward=forward, find_axes=feature_axis is None
        )
        survey = _Survey(model, layer, forward, calls, widths[layer], first, labelled)
        backbone = reinitialised(model) if method == "scratch" else copied(model)
        if hub_models(model) and any(p.dtype in (torch.bfloat16, torch.float16) for p in backbone.parameters()):
            backbone.float()  # such a model loads in half precision, which would round small steps away
        adapted = Adapted(backbone, layer, forward, survey)
        if method == "probe_then_tune":
            _start_from_probe(adapted, labelled.samples(first.layout), forward, calls)

    idle = trainable.train_only(backbone, trained)
    output_of = trainable.DifferentiableLayer(backbone, layer, forward, calls, batch.inputs)
    if trained is None and not output_of.has_gradient(batch.inputs):
        warnings.warn(f"No gradient flows from {layer!r} to any weight, so only the head learns.", stacklevel=2)
    extra = penalty(backbone, protect, feature_axis, forward, calls) if protect else None
    order = enumerate(labelled.shuffled(first.layout, survey.batches, steps, seed))

    labels_of: Callable[[Samples], Labels] = partial(survey.labels, device=adapted.mean.device)
    if isinstance(train, list | tuple) and survey.targets.count * len(survey.targets.mean) <= MOST_KEPT_LABELS:
        labels_of = cache(labels_of)

    def loss_at(step: int) -> Tensor:
        trainable.hold_in_evaluation(idle)  # the training loop has put every module in training mode
        samples = next(each for number, each in order if number == step)  # a resumed run skips those before
        loss = _squared_error(adapted, samples, output_of(samples.batch.inputs), labels_of(samples))
        return loss + extra(step) if extra else loss

    def after_step(done: int) -> None:
        if watch:
            watch(done, adapted)

    def tune(checkpoint: Path | None = None) -> list[float]:
        after_step(0)
        with trainable.running_statistics_for_lone_rows(backbone), trainable.without_recurrent_dropout(idle):
            return training.train(
                adapted,
                loss_at,
                schedule,
                seed=seed,
                checkpoint=checkpoint,
                checkpoint_seconds=CHECKPOINT_SECONDS,
                after_step=after_step,
                label=f"{method} fine-tune",
            )

    adapted.losses = _tuned_once(adapted, tune, Key(adapt, model, train, options)) if store else tune()
    return adapted


def _start_from_probe(adapted: Adapted, labelled: Iterable[Samples], forward: Forward, calls: Calls | None) -> None:
    """Set the head to a ridge probe of strength 1, in the head's standardised units."""
    layer, head = adapted.layer, adapted.head
    moments = Moments(head.in_features, head.out_features)
    outputs = Activations(adapted.backbone, [layer], calls, forward)
    for samples in labelled:
        output = outputs(samples.batch.inputs)[layer]
        features = to_numpy(samples.features(layer, adapted.layout.arrange(layer, output)))
        kept = samples.kept
        moments.add(features[kept] / adapted.extent, samples.target[kept], samples.weights[kept])
    [probe] = moments.solve([1.0])
    head.weight.copy_(torch.tensor(probe.weight).to(adapted.mean) / adapted.scale)
    head.bias.copy_((torch.tensor(probe.bias).to(adapted.mean) - adapted.mean) / adapted.scale)


def _squared_error(adapted: Adapted, samples: Samples, output: Tensor, labels: Labels) -> Tensor:
    """The head's weighted mean squared error over the target's variance, given the layer's output on one batch."""
    places, target, weights = labels
    features = samples.features(adapted.layer, adapted.layout.arrange(adapted.layer, output))
    prediction = adapted.standardised(features).flatten(0, -2)
    kept = prediction if len(places) == len(prediction) else prediction.index_select(0, places)
    return (weights * nn.functional.mse_loss(kept, target, reduction="none")).sum()


def _tuned_once(adapted: Adapted, tune: Callable[[Path], list[float]], key: Key) -> list[float]:
    """Run `tune`, or load the weights that it left in the result store under this key. Returns its losses."""
    checkpoint = store_folder() / "checkpoints" / f"adapt-{key}.safetensors"

    def compute() -> dict[str, Any]:
        try:
            training.read_checkpoint(checkpoint)
        except DamagedFileError:  # it lies in the store, so it is ours to replace
            checkpoint.unlink()
        losses = tune(checkpoint)
        weights = {name: tensor.cpu().contiguous().clone() for name, tensor in adapted.state_dict().items()}
        # As bytes, since the store holds numpy arrays and numpy has no bfloat16.
        return {"losses": losses, "weights": np.frombuffer(safetensors.torch.save(weights), np.uint8)}

    found = fetch(place(adapt, key), compute)
    checkpoint.unlink(missing_ok=True)
    adapted.load_state_dict(safetensors.torch.load(found["weights"].tobytes()))
    adapted.eval()
    return list(found["losses"])
