"""The ways of reading the force: probes on a model's blocks or on the raw input, and fine-tuned heads."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor, nn

from phyip.adaptation import Adapted, adapt
from phyip.arrays import Array
from phyip.orbits.model import OrbitTransformer
from phyip.orbits.populations import Orbits
from phyip.orbits.task import PAPER_ORBITS, WARM_UP, batches, force, relative_weights, seen
from phyip.probing.capture import capture
from phyip.probing.fit import fit_probe
from phyip.probing.raw_inputs import lagged
from phyip.probing.ridge import Probe
from phyip.runs.settings import Settings

PAPER_RATE = 1e-3
ROWS_AT_ONCE = 100

# Candidate features by name, each of shape (trajectories, times - 2, width).
Features = dict[str, Array]


def blocks(model: nn.Module, orbits: Orbits) -> Features:
    """The output of each block, at the samples of `force`."""
    return blocks_on(model, seen(orbits).split(ROWS_AT_ONCE), slice(WARM_UP, None))


def blocks_on(model: nn.Module, parts: Iterable[Tensor], times: slice) -> Features:
    """The output of each block at `times`, for positions that come in several parts."""
    outputs = [capture(model, part, "blocks.*") for part in parts]
    return {
        name: np.concatenate([output[name][:, times].numpy(force=True) for output in outputs]) for name in outputs[0]
    }


def positions(orbits: Orbits, steps: int = 1) -> Features:
    """The last `steps` positions, as the only candidate."""
    return {"positions": lagged(orbits.position[:, :-1], steps)[:, WARM_UP:]}


def remembering(extract: Callable[[Orbits], Features]) -> Callable[[Orbits], Features]:
    """`extract`, run only once for the same positions."""
    known: dict[bytes, Features] = {}

    def recall(orbits: Orbits) -> Features:
        if (key := orbits.position.tobytes()) not in known:
            known[key] = extract(orbits)
        return known[key]

    return recall


@dataclass(frozen=True)
class Reader:
    """A probe and the candidate that it reads."""

    layer: str
    probe: Probe

    def __call__(self, features: Features) -> Array:
        return self.probe.predict(features[self.layer])


def squared_error(prediction: Array, orbits: Orbits, *, relative: bool = False) -> float:
    """The validation loss: the mean squared error of the force, or the mean squared relative error."""
    errors = ((prediction - force(orbits)) ** 2).sum(-1)
    return float(np.average(errors, weights=relative_weights(force(orbits)) if relative else None))


def choose_probe(
    extract: Callable[[Orbits], Features],
    train: Orbits,
    validation: Orbits,
    *,
    labels: Array | None = None,
    relative: bool = False,
    tuned: bool = False,
) -> Reader:
    """Fit a probe on every candidate, and keep the one with the least validation loss.

    By default this is the paper's protocol: plain ridge with alpha 1.

    Args:
        extract: Gives the candidates.
        train: The labelled orbits.
        validation: The orbits that choose among the candidates.
        labels: Weights of 0 and 1 that say which training samples have a label.
        relative: Fit and choose by the relative error.
        tuned: Standardise the features and cross-validate the strength.
    """
    weights = (1 if labels is None else labels) * (relative_weights(force(train)) if relative else np.ones((1, 1)))
    weights = np.broadcast_to(weights, force(train).shape[:-1])
    readers = [
        Reader(name, fit_probe(values, force(train), "auto" if tuned else 1.0, weights=weights, standardise=tuned))
        for name, values in extract(train).items()
    ]
    held_out = extract(validation)
    return min(readers, key=lambda reader: squared_error(reader(held_out), validation, relative=relative))


def fine_tune(
    model: OrbitTransformer,
    orbits: Orbits,
    method: str,
    settings: Settings,
    *,
    weights: Array | None = None,
    **options: Any,
) -> Adapted:
    """Tune a copy with a new head in the place of the old one. `last_layer` also trains the last block."""
    defaults: dict[str, Any] = {"steps": settings.pick(smoke=10, laptop=300, paper=10_000), "learning_rate": PAPER_RATE}
    last = [f"blocks.{model.architecture.blocks - 1}", "ln_f"]
    data = batches(orbits, PAPER_ORBITS, weights)
    return adapt(model, data, method, layer="ln_f", last=last, seed=settings.seed, **(defaults | options))


def head(adapted: Adapted, orbits: Orbits) -> Array:
    """The force that a fine-tuned model predicts."""
    return np.concatenate([adapted.predict(part)[:, WARM_UP:] for part in seen(orbits).split(ROWS_AT_ONCE)])
