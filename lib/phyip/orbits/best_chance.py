"""The frozen probe with every honest aid, chosen in distribution. Its controls get the same."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from torch import nn

from phyip.arrays import Array
from phyip.orbits.models import backbones
from phyip.orbits.readers import Features, blocks, blocks_on, positions, remembering
from phyip.orbits.system.populations import BROAD, Orbits
from phyip.orbits.task import WARM_UP, Data, best_chance_orbits, draw, force, seen
from phyip.probing.probes.ridge import Moments, Probe
from phyip.runs.settings import Settings
from phyip.runs.store.cache import stored

LOSSES = ("plain", "relative", "log")
WINDOWS_AT_ONCE = 1000
# Ten times beyond the extremes of pretraining. Without limits, one wild logarithm decides a mean.
FORCE_LIMITS = (0.0025, 125.0)


def short_blocks(model: nn.Module, orbits: Orbits) -> Features:
    """Each block's output when the model sees only the last three positions."""
    windows = seen(orbits).unfold(1, WARM_UP + 1, 1).transpose(2, 3)
    outputs = blocks_on(model, windows.flatten(0, 1).split(WINDOWS_AT_ONCE), slice(-1, None))
    return {name: values.reshape(*windows.shape[:2], -1) for name, values in outputs.items()}


def _candidate(features: Features, name: str) -> Array:
    return np.concatenate(list(features.values()), -1) if name == "all" else features[name]


def at_the_edge(orbits: Orbits) -> np.ndarray:
    """Which broad orbits lie near a limit of their range. Validating on them rewards a probe that extrapolates."""
    central = (np.abs(orbits.mass - 1.2) < 0.5) & (np.abs(orbits.size - 1.8) < 0.8) & (orbits.eccentricity < 0.35)
    return ~central


def _moments(features: Array, target: Array, loss: str) -> Moments:
    size = np.linalg.norm(target, axis=-1, keepdims=True)
    labels = np.concatenate([np.log(size), target / size], -1) if loss == "log" else target
    weights = size.ravel() ** (-2.0 if loss == "relative" else 0.0)
    moments = Moments(features.shape[-1], labels.shape[-1])
    moments.add(features.reshape(size.size, -1), labels.reshape(size.size, -1), weights)
    return moments


def _read(probe: Probe, features: Array, loss: str) -> Array:
    """Under `log` the probe reads log|F| and the direction, and the two are multiplied."""
    reading = probe.predict(features)
    if loss != "log":
        return reading
    direction = reading[..., 1:] / np.linalg.norm(reading[..., 1:], axis=-1, keepdims=True)
    return np.exp(reading[..., :1].clip(*np.log(FORCE_LIMITS))) * direction


def search(contexts: dict[str, Callable[[Orbits], Features]], train: Orbits, data: Data) -> dict[str, Any]:
    """Fit every context, layer, loss and strength on the central orbits of `train`, and rate it on the rest.

    The least MAPE wins. Only the winner, refitted on all of `train`, meets the test orbits of `data`.
    """
    edge, target = at_the_edge(train), force(train)
    size, options = np.linalg.norm(target[edge], axis=-1), []
    for context, extract in contexts.items():
        features = extract(train)
        for layer, loss in product([*features, "all"] if len(features) > 1 else features, LOSSES):
            values = _candidate(features, layer)
            central, held_out = _moments(values[~edge], target[~edge], loss), values[edge].astype(float)
            for index, probe in enumerate(central.solve(central.strengths(standardise=True), standardise=True)):
                error = np.mean(np.linalg.norm(_read(probe, held_out, loss) - target[edge], axis=-1) / size)
                options.append((error, context, layer, loss, index))
    _, context, layer, loss, index = min(options)
    moments = _moments(_candidate(contexts[context](train), layer), target, loss)
    [probe] = moments.solve([moments.strengths(standardise=True)[index]], standardise=True)
    found = {
        split: _read(probe, _candidate(contexts[context](getattr(data, split)), layer), loss)
        for split in ("test", "ood")
    }
    return {"choice": (context, layer, loss), **found}


@stored
def experiment(settings: Settings, encoding: str, backbone: int) -> dict[str, Any]:
    """The search on the `probe`'s backbone, on its `random_weights` and on the `raw_history`."""
    model, data = backbones.pretrained(encoding, backbone, settings), Data.draw(settings)
    untrained = backbones.untrained(model.architecture, backbone).to(settings.device)
    train = draw(BROAD, best_chance_orbits(settings), "train", settings.seed, 2)
    contexts = {
        method: {"whole": remembering(partial(blocks, m)), "3 steps": remembering(partial(short_blocks, m))}
        for method, m in (("probe", model), ("random_weights", untrained))
    }
    contexts["raw_history"] = {f"{steps} steps": partial(positions, steps=steps) for steps in (3, 5, 8)}
    return {method: search(each, train, data) for method, each in contexts.items()}
