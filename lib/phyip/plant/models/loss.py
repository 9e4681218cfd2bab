"""The four terms of the training loss, each with its slope in the predicted state."""

import numpy as np

from phyip.arrays import Array
from phyip.plant.models.network import SMALLEST_RADIUS
from phyip.plant.system.dynamics import HORIZON, Plant, position, radius

ERROR_WEIGHTS = np.array([1.4, 1.4, 0.85, 0.85])
ORIGIN_PENALTY = 1000.0


@np.errstate(all="ignore")
def axiom_gap(states: Array) -> Array:
    """|z (1/z) - 1|. It is rounding error wherever it is defined."""
    z = position(states)
    return abs(z * (1 / z) - 1)


@np.errstate(all="ignore")
def energy(plant: Plant, states: Array) -> Array:
    """The energy of predicted states, which unlike the plant's own may lie anywhere."""
    return (states[..., 2] ** 2 + states[..., 3] ** 2) / 2 + plant.potential(
        np.maximum(radius(states), SMALLEST_RADIUS)
    )


def loss_terms(plant: Plant, predicted: Array, truth: Array, *, margin: float) -> dict[str, tuple[Array, Array]]:
    """For each term, its value on each sample (...) and its slope in the prediction (..., 4)."""
    r = np.maximum(radius(predicted), SMALLEST_RADIUS)
    outward = predicted * [1, 1, 0, 0] / r[..., None]
    error = predicted - truth
    depth = np.maximum(HORIZON + margin - r, 0)
    mismatch = energy(plant, predicted) - energy(plant, truth)
    energy_slope = predicted * [0, 0, 1, 1] - plant.force(r)[..., None] * outward
    return {
        "error": (error**2 @ ERROR_WEIGHTS / 4, error * (ERROR_WEIGHTS / 2)),
        # The gap is 0 for every z but 0 and the penalty is flat, so this term has no slope.
        "axiom": (np.where(r > SMALLEST_RADIUS, axiom_gap(predicted) ** 2, ORIGIN_PENALTY), np.zeros_like(error)),
        "hinge": (depth**2, -2 * depth[..., None] * outward),
        "energy": (mismatch**2, 2 * mismatch[..., None] * energy_slope),
    }
