"""Orbits laid out for the instruments: activations by split, rows for the MLP probe, and batches for `compare`."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
from torch import nn

from phyip.arrays import Array
from phyip.orbits.experiments.probes import ROWS_AT_ONCE, blocks
from phyip.orbits.experiments.task import WARM_UP, Data, Target, force, labels_of, seen
from phyip.orbits.system.populations import Orbits
from phyip.probing import MLP_SCHEDULE, Batch, MLPProbe, fit_mlp
from phyip.runs.settings import Settings

SPLITS = ("train", "validation", "ood")


def block_features(model: nn.Module, data: Data) -> dict[str, dict[str, Array]]:
    """For each block, its output on the `train`, `validation` and `ood` orbits."""
    found = {split: blocks(model, getattr(data, split)) for split in SPLITS}
    return {name: {split: found[split][name] for split in SPLITS} for name in found["train"]}


def fit_mlp_probe(features: Mapping[str, Array], data: Data, settings: Settings, target: Target = force) -> MLPProbe:
    """`fit_mlp` on one block's `train` features. It keeps the weights that do best on its `validation` features."""
    both = np.concatenate([features["train"], features["validation"]])
    held_out = np.repeat(np.arange(len(both)) >= len(data.train), both.shape[1])
    labels = labels_of(Orbits.join([data.train, data.validation]), target)
    rows, labels = (values.reshape(len(held_out), -1) for values in (both, labels))
    schedule = replace(MLP_SCHEDULE, steps=settings.pick(smoke=10, laptop=600, paper=5000))
    return fit_mlp(rows, labels, np.ones(len(rows)), held_out, seed=settings.seed, schedule=schedule)


def state_batches(orbits: Orbits, quantities: Mapping[str, Callable[[Orbits], Array]]) -> list[Batch]:
    """Batches for `phyip.compare`. A quantity has a value for each orbit, or for each orbit and time."""
    batches = []
    for first in range(0, len(orbits), ROWS_AT_ONCE):
        part = orbits[first : first + ROWS_AT_ONCE]
        inputs, values = seen(part), {name: measure(part) for name, measure in quantities.items()}
        values = {name: each[:, : inputs.shape[1]] if each.ndim > 1 else each for name, each in values.items()}
        mask = np.broadcast_to(np.arange(inputs.shape[1]) >= WARM_UP, inputs.shape[:2])
        batches.append(Batch(inputs, values, mask=mask))
    return batches
