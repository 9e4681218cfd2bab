"""The paper's orbital experiment on one backbone: six ways to read the force, and what fine-tuning changes."""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
from torch import nn

from phyip.adaptation import Protection, compare
from phyip.arrays import Array
from phyip.orbits.models import backbones
from phyip.orbits.models.transformer import OrbitTransformer
from phyip.orbits.readers import (
    ROWS_AT_ONCE,
    Features,
    blocks,
    choose_probe,
    fine_tune,
    head,
    positions,
    remembering,
)
from phyip.orbits.system.populations import Orbits
from phyip.orbits.task import PAPER_ORBITS, WARM_UP, Data, few_labels, force, over_peak, seen
from phyip.probing.data.batches import Batch
from phyip.probing.probes.fit import fit_probe
from phyip.probing.probes.readouts import MLP_SCHEDULE, TimeDependent, fit_mlp
from phyip.runs.settings import Settings
from phyip.runs.store.cache import stored

MAPPED_ORBITS = 100


def _rows(values: Array) -> Array:
    return values.reshape(-1, values.shape[-1])


def _mlp(features: list[Array], data: Data, settings: Settings) -> Array:
    """From one block's features of the training, validation and OOD orbits."""
    train, validation, ood = features
    rows = np.concatenate([_rows(train), _rows(validation)])
    target = _rows(force(Orbits.join([data.train, data.validation])))
    schedule = replace(MLP_SCHEDULE, steps=settings.pick(smoke=10, laptop=600, paper=5000))
    held_out = np.arange(len(rows)) >= len(_rows(train))
    return fit_mlp(rows, target, np.ones(len(rows)), held_out, seed=settings.seed, schedule=schedule).predict(ood)


def _time_dependent(train: Array, ood: Array, data: Data) -> Array:
    def times(features: Array) -> Array:
        return np.tile(np.arange(features.shape[1]), len(features))

    probe, count = TimeDependent(), len(_rows(train))
    probe.add(_rows(train), _rows(force(data.train)), np.ones(count), times(train), np.zeros(count, bool))
    probe.solve(1.0, standardise=False)
    return probe.predict(_rows(ood), times(ood)).reshape(*ood.shape[:2], -1)


def _drift(model: OrbitTransformer, tuned: nn.Module, orbits: Orbits) -> dict[str, Any]:
    batches = []
    for first in range(0, len(orbits), ROWS_AT_ONCE):
        part = orbits[first : first + ROWS_AT_ONCE]
        speed, distance = (np.linalg.norm(vector[:, :-1], axis=-1) for vector in (part.velocity, part.position))
        mask = np.broadcast_to(np.arange(speed.shape[1]) >= WARM_UP, speed.shape)
        batches.append(Batch(seen(part), {"speed": speed, "radius": distance, "mass": part.mass}, mask=mask))
    return asdict(compare(model, tuned, batches, "blocks.*", neurons="blocks.*.mlp.c_proj"))


@stored
def experiment(settings: Settings, encoding: str, backbone: int) -> dict[str, Any]:
    """Everything that the paper's protocol gives on one backbone. Predictions are on the OOD sets.

    Returns:
        `layer`, the block that validation orbits chose; `forces[method]`; `by_block[readout][block]`;
        `drift` under the full fine-tune; `activations` of that block before and after it, on broad
        orbits; and `reread[method][probe]`, on each tuned backbone the `old` probe, a `fresh` one, and a
        fresh one on the `last` block.
    """
    model, data = backbones.pretrained(encoding, backbone, settings), Data.draw(settings)
    extract = remembering(partial(blocks, model))
    reader = choose_probe(extract, data.train, data.validation)
    features = {name: [extract(o)[name] for o in (data.train, data.validation, data.ood)] for name in extract(data.ood)}
    by_block = {
        "probe": {name: fit_probe(train, force(data.train)).predict(ood) for name, (train, _, ood) in features.items()},
        "mlp_probe": {name: _mlp(values, data, settings) for name, values in features.items()},
    }
    train, _, ood = features[reader.layer]
    forces = {
        "probe": by_block["probe"][reader.layer],
        "raw_input": choose_probe(positions, data.train, data.validation)(positions(data.ood)),
        "time_dependent_probe": _time_dependent(train, ood, data),
        "time_only": _time_dependent(0 * train[..., :1], 0 * ood[..., :1], data),
        "mlp_probe": by_block["mlp_probe"][reader.layer],
    }

    tune = partial(fine_tune, model, data.narrow, settings=settings, weights=few_labels(data.narrow, settings.seed))
    protection = Protection(reader.layer, reader.probe, seen(data.train).split(PAPER_ORBITS))
    tuned = {method: tune(method) for method in ("last_layer", "full", "probe_then_tune")}
    tuned["protected"] = tune("protected", protect=protection)
    forces |= {method: head(adapted, data.ood) for method, adapted in tuned.items()}
    reread = {}
    for method in ("full", "probe_then_tune", "protected"):
        after = remembering(partial(blocks, tuned[method].backbone))
        fresh = choose_probe(after, data.train, data.validation)
        reread[method] = {"old": reader(after(data.ood)), "fresh": fresh(after(data.ood))}
        last = list(features)[-1]
        reread[method]["last"] = fit_probe(after(data.train)[last], force(data.train)).predict(after(data.ood)[last])

    mapped, full = data.test[:MAPPED_ORBITS], tuned["full"].backbone
    return {
        "layer": reader.layer,
        "forces": forces,
        "by_block": by_block,
        "drift": _drift(model, full, data.ood[::2]),
        "activations": {when: blocks(m, mapped)[reader.layer] for when, m in (("before", model), ("after", full))},
        "reread": reread,
    }


@stored
def with_peak_target(settings: Settings, encoding: str, backbone: int) -> dict[str, Array]:
    """The OOD predictions of the main methods when the target is each orbit's force over its peak."""
    model, data = backbones.pretrained(encoding, backbone, settings), Data.draw(settings)
    train, validation, narrow = map(over_peak, (data.train, data.validation, data.narrow))
    sources: dict[str, Callable[[Orbits], Features]] = {"probe": partial(blocks, model), "raw_input": positions}
    found = {name: choose_probe(source, train, validation)(source(data.ood)) for name, source in sources.items()}
    tuned = fine_tune(model, narrow, "full", settings, weights=few_labels(narrow, settings.seed))
    return found | {"full": head(tuned, data.ood)}
