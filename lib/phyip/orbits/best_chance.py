"""The frozen probe with every honest aid, chosen in distribution. Its controls get the same."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from torch import nn

from phyip.orbits import backbones
from phyip.orbits.kepler import Array
from phyip.orbits.populations import Orbits
from phyip.orbits.readers import Features, blocks, blocks_on, positions, remembering
from phyip.orbits.task import WARM_UP, Data, force, relative_weights, seen
from phyip.probing.fit import fit_probe
from phyip.probing.ridge import Probe
from phyip.probing.scores import score
from phyip.runs.settings import Settings
from phyip.runs.store import stored

LOSSES = ("plain", "relative", "log")
WINDOWS_AT_ONCE = 1000


def short_blocks(model: nn.Module, orbits: Orbits) -> Features:
    """Each block's output when the model sees only the last three positions."""
    windows = seen(orbits).unfold(1, WARM_UP + 1, 1).transpose(2, 3)
    outputs = blocks_on(model, windows.flatten(0, 1).split(WINDOWS_AT_ONCE), slice(-1, None))
    return {name: values.reshape(*windows.shape[:2], -1) for name, values in outputs.items()}


def _candidate(features: Features, name: str) -> Array:
    return np.concatenate(list(features.values()), -1) if name == "all" else features[name]


@dataclass(frozen=True)
class Aided:
    """A linear probe under one of `LOSSES`. Under `log` it reads log|F| and the direction, and multiplies them."""

    probe: Probe
    loss: str

    @classmethod
    def fit(cls, features: Array, target: Array, loss: str) -> "Aided":
        """With standardised features and a cross-validated strength."""
        size = np.linalg.norm(target, axis=-1, keepdims=True)
        labels = np.concatenate([np.log(size), target / size], -1) if loss == "log" else target
        weights = relative_weights(target) if loss == "relative" else None
        return cls(fit_probe(features, labels, "auto", weights=weights, standardise=True), loss)

    def __call__(self, features: Array) -> Array:
        reading = self.probe.predict(features)
        if self.loss != "log":
            return reading
        return np.exp(reading[..., :1]) * reading[..., 1:] / np.linalg.norm(reading[..., 1:], axis=-1, keepdims=True)


def search(contexts: dict[str, Callable[[Orbits], Features]], data: Data) -> dict[str, Any]:
    """Try every context, layer and loss. The least validation MAPE wins, and only the winner meets the test orbits."""
    fits, rows = [], []
    for context, extract in contexts.items():
        train, validation = extract(data.train), extract(data.validation)
        for layer, loss in product([*train, "all"] if len(train) > 1 else train, LOSSES):
            fits.append(Aided.fit(_candidate(train, layer), force(data.train), loss))
            scores = score(fits[-1](_candidate(validation, layer)), force(data.validation), vector=True)
            rows.append((context, layer, loss, scores["mape"].value))
    options = pd.DataFrame(rows, columns=["context", "layer", "loss", "mape"])
    best = int(options["mape"].argmin())
    context, layer, loss, _ = rows[best]
    found = {split: fits[best](_candidate(contexts[context](getattr(data, split)), layer)) for split in ("test", "ood")}
    return {"options": options, "choice": (context, layer, loss), **found}


@stored
def experiment(settings: Settings, encoding: str, backbone: int) -> dict[str, Any]:
    """The search on the `probe`'s backbone, on its `random_weights` and on the `raw_history`."""
    model, data = backbones.pretrained(encoding, backbone, settings), Data.draw(settings)
    untrained = backbones.untrained(model.architecture, backbone).to(settings.device)
    found = {
        method: search({"whole": remembering(partial(blocks, m)), "3 steps": partial(short_blocks, m)}, data)
        for method, m in (("probe", model), ("random_weights", untrained))
    }
    return found | {"raw_history": search({f"{n} steps": partial(positions, steps=n) for n in (3, 5, 8)}, data)}
