"""Probes on a model's blocks or on the raw input, chosen on validation orbits."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from torch import Tensor, nn

from phyip.arrays import Array
from phyip.orbits.experiments.task import WARM_UP, Target, force, labels_of, relative_weights, seen
from phyip.orbits.system.populations import Orbits
from phyip.probing import Probe, capture, fit_probe, lagged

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
class LayerProbe:
    """A probe and the candidate that it reads."""

    layer: str
    probe: Probe

    def __call__(self, features: Features) -> Array:
        return self.probe.predict(features[self.layer])


def squared_error(prediction: Array, orbits: Orbits, *, relative: bool = False, target: Target = force) -> float:
    """The validation loss: the mean squared error, or the mean squared relative error."""
    values = np.atleast_3d(labels_of(orbits, target))
    errors = ((np.atleast_3d(prediction) - values) ** 2).sum(-1)
    return float(np.average(errors, weights=relative_weights(values) if relative else None))


def choose_probe(
    extract: Callable[[Orbits], Features],
    train: Orbits,
    validation: Orbits,
    *,
    labels: Array | None = None,
    relative: bool = False,
    tuned: bool = False,
    target: Target = force,
) -> LayerProbe:
    """Fit a probe on every candidate, and keep the one with the least validation loss.

    By default this is the paper's protocol: plain ridge with alpha 1.

    Args:
        extract: Gives the candidates.
        train: The labelled orbits.
        validation: The orbits that choose among the candidates.
        labels: Weights of 0 and 1 that say which training samples have a label.
        relative: Fit and choose by the relative error.
        tuned: Standardise the features and cross-validate the strength.
        target: The quantity to probe for.
    """
    values = labels_of(train, target)
    weights = (1 if labels is None else labels) * (
        relative_weights(np.atleast_3d(values)) if relative else np.ones((1, 1))
    )
    weights = np.broadcast_to(weights, values.shape[:2])
    probes = [
        LayerProbe(name, fit_probe(features, values, "auto" if tuned else 1.0, weights=weights, standardise=tuned))
        for name, features in extract(train).items()
    ]
    held_out = extract(validation)
    return min(probes, key=lambda probe: squared_error(probe(held_out), validation, relative=relative, target=target))
