"""The observer effect's whole protocol on one backbone, in one call, for programs that do not run the chapters.

Chapter 5 takes the same steps on its page, from the same parts, and a test holds the two to the same numbers.
"""

from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
from torch import nn

from phyip.adaptation import Protection, compare
from phyip.arrays import Array
from phyip.errors import require_choice
from phyip.orbits.backbones import pretrained
from phyip.orbits.readings import TARGETS
from phyip.orbits.readouts import (
    LayerProbe,
    block_features,
    blocks,
    choose_probe,
    fine_tune,
    fit_mlp_probe,
    positions,
    predict,
    remembering,
)
from phyip.orbits.task import PAPER_ORBITS, Data, Target, few_labels, seen, state_batches
from phyip.probing.fitting import fit_probe
from phyip.runs.settings import Settings
from phyip.store import stored

MAPPED_ORBITS = 100
# What fine-tuning may erase from single neurons.
QUANTITIES = {
    "speed": lambda orbits: np.linalg.norm(orbits.velocity, axis=-1),
    "radius": lambda orbits: np.linalg.norm(orbits.position, axis=-1),
    "mass": lambda orbits: orbits.mass,
}


@stored
def experiment(settings: Settings, encoding: str, backbone: int, target: str = "force") -> dict[str, Any]:
    """Everything that the paper's protocol gives on one backbone. Predictions are of the target on the OOD sets.

    `target` is one of `readings.TARGETS`. The book's verdicts are given on "force over its peak".

    Returns:
        A dict with these entries.

        - `layer`: the block that the validation orbits chose.
        - `forces[method]`: the prediction of each probe, control and fine-tune.
        - `by_block[readout][block]`: that of the linear `probe` and of the `mlp_probe`, on each block.
        - `drift`: the tables of `phyip.compare`, for the full fine-tune.
        - `activations`: the chosen block's output on broad orbits, `before` and `after` the full fine-tune.
        - `reread[method][probe]`: on each tuned backbone, the prediction of the `old` probe, of a `fresh` one, and of a
          fresh one on the `last` block.
    """
    require_choice("target", target, TARGETS)
    wanted = TARGETS[target]
    model = pretrained(encoding, backbone, settings)
    data = Data.draw(settings)
    labels = wanted(data.train)

    chosen = choose_probe(partial(blocks, model), data.train, data.validation, target=wanted)
    features = block_features(model, data)
    linear = {name: fit_probe(h["train"], labels).predict(h["ood"]) for name, h in features.items()}
    mlp = {name: fit_mlp_probe(h, data, settings, wanted).predict(h["ood"]) for name, h in features.items()}
    raw = choose_probe(positions, data.train, data.validation, target=wanted)
    forces = {
        "probe": linear[chosen.layer],
        "raw_input": raw(positions(data.ood)),
        "time_dependent_probe": _time_dependent(features[chosen.layer], labels),
        "time_only": np.stack([labels.mean(axis=0)] * len(data.ood)),
        "mlp_probe": mlp[chosen.layer],
    }

    ten_each = few_labels(data.narrow, settings.seed)
    tune = partial(fine_tune, model, data.narrow, settings=settings, weights=ten_each, target=wanted)
    tuned = {method: tune(method) for method in ("last_layer", "full", "probe_then_tune")}
    unlabelled = seen(data.train).split(PAPER_ORBITS)
    tuned["protected"] = tune("protected", protect=Protection(chosen.layer, chosen.probe, unlabelled))
    forces |= {method: predict(adapted, data.ood) for method, adapted in tuned.items()}

    after = tuned["full"].backbone
    states = state_batches(data.ood[::2], QUANTITIES)
    mapped = data.test[:MAPPED_ORBITS]
    return {
        "layer": chosen.layer,
        "forces": forces,
        "by_block": {"probe": linear, "mlp_probe": mlp},
        "drift": asdict(compare(model, after, states, "blocks.*", neurons="blocks.*.mlp.c_proj")),
        "activations": {"before": blocks(model, mapped)[chosen.layer], "after": blocks(after, mapped)[chosen.layer]},
        "reread": {
            method: _probe_again(tuned[method].backbone, chosen, data, wanted)
            for method in ("full", "probe_then_tune", "protected")
        },
    }


def _time_dependent(features: dict[str, Array], labels: Array) -> Array:
    """The OOD prediction of a probe with its own weights at each time."""
    steps = []
    for t in range(labels.shape[1]):
        probe = fit_probe(features["train"][:, t], labels[:, t])
        steps.append(probe.predict(features["ood"][:, t]))
    return np.stack(steps, axis=1)


def _probe_again(tuned: nn.Module, old: LayerProbe, data: Data, target: Target) -> dict[str, Array]:
    """On a tuned backbone, the OOD predictions of the old probe, of a fresh one, and of one on the last block."""
    extract = remembering(partial(blocks, tuned))
    fresh = choose_probe(extract, data.train, data.validation, target=target)
    ood = extract(data.ood)
    last = list(ood)[-1]
    deepest = fit_probe(extract(data.train)[last], target(data.train))
    return {"old": old(ood), "fresh": fresh(ood), "last": deepest.predict(ood[last])}
