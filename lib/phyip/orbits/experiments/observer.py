"""The paper's whole protocol on one backbone, in one call, for programs that do not run the chapters."""

from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from phyip.adaptation import Protection, compare
from phyip.arrays import Array
from phyip.orbits.experiments.maps import MAPPED_ORBITS
from phyip.orbits.experiments.probes import blocks, choose_probe, positions, remembering
from phyip.orbits.experiments.splits import block_features, fit_mlp_probe, state_batches
from phyip.orbits.experiments.task import PAPER_ORBITS, Data, few_labels, force, seen
from phyip.orbits.experiments.tuning import fine_tune, predict
from phyip.orbits.models import backbones
from phyip.probing import fit_probe
from phyip.runs.settings import Settings
from phyip.store import stored

QUANTITIES = {
    "speed": lambda orbits: np.linalg.norm(orbits.velocity, axis=-1),
    "radius": lambda orbits: np.linalg.norm(orbits.position, axis=-1),
    "mass": lambda orbits: orbits.mass,
}


def _time_dependent(train: Array, ood: Array, labels: Array) -> Array:
    return np.stack([fit_probe(train[:, t], labels[:, t]).predict(ood[:, t]) for t in range(train.shape[1])], 1)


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
    chosen = choose_probe(partial(blocks, model), data.train, data.validation)
    features, labels = block_features(model, data), force(data.train)
    by_block = {
        "probe": {name: fit_probe(h["train"], labels).predict(h["ood"]) for name, h in features.items()},
        "mlp_probe": {name: fit_mlp_probe(h, data, settings).predict(h["ood"]) for name, h in features.items()},
    }
    train, ood = features[chosen.layer]["train"], features[chosen.layer]["ood"]
    forces = {
        "probe": by_block["probe"][chosen.layer],
        "raw_input": choose_probe(positions, data.train, data.validation)(positions(data.ood)),
        "time_dependent_probe": _time_dependent(train, ood, labels),
        "time_only": _time_dependent(0 * train[..., :1], 0 * ood[..., :1], labels),
        "mlp_probe": by_block["mlp_probe"][chosen.layer],
    }

    tune = partial(fine_tune, model, data.narrow, settings=settings, weights=few_labels(data.narrow, settings.seed))
    protection = Protection(chosen.layer, chosen.probe, seen(data.train).split(PAPER_ORBITS))
    tuned = {method: tune(method) for method in ("last_layer", "full", "probe_then_tune")}
    tuned["protected"] = tune("protected", protect=protection)
    forces |= {method: predict(adapted, data.ood) for method, adapted in tuned.items()}
    reread = {}
    for method in ("full", "probe_then_tune", "protected"):
        after = remembering(partial(blocks, tuned[method].backbone))
        fresh = choose_probe(after, data.train, data.validation)
        reread[method] = {"old": chosen(after(data.ood)), "fresh": fresh(after(data.ood))}
        last = list(features)[-1]
        reread[method]["last"] = fit_probe(after(data.train)[last], labels).predict(after(data.ood)[last])

    mapped, full = data.test[:MAPPED_ORBITS], tuned["full"].backbone
    states = state_batches(data.ood[::2], QUANTITIES)
    return {
        "layer": chosen.layer,
        "forces": forces,
        "by_block": by_block,
        "drift": asdict(compare(model, full, states, "blocks.*", neurons="blocks.*.mlp.c_proj")),
        "activations": {when: blocks(m, mapped)[chosen.layer] for when, m in (("before", model), ("after", full))},
        "reread": reread,
    }
