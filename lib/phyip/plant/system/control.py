"""Controllers: each maps states (n, 4) and targets (n, 2) to thrusts (n, 2)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from phyip.arrays import Array
from phyip.plant.system.checks import require_settings
from phyip.plant.system.dynamics import DANGER, HORIZON, Plant, clip, pack, position, velocity

StepFunction = Callable[[Array, Array], Array]
Controller = Callable[[Array, Array], Array]

PD_GAINS = (4.0, 4.0)  # critical damping of a unit mass
TARGET_GAINS = (1.0, 4.0)
FORBIDDEN_COST = 1000.0

_TURNS = np.array([1, -1, 1j, -1j])
_COMPASS = np.exp(2j * np.pi * np.arange(8) / 8)
# Episodes planned at once. The network's activations for more than this no longer fit in the cache.
_CHUNK = 256


def coast(states: Array, targets: Array) -> Array:
    """No thrust."""
    return np.zeros_like(targets)


def pd_controller(plant: Plant) -> Controller:
    """A spring toward the target and a damper, within the thrust limit. It uses no model."""

    def thrust(states: Array, targets: Array) -> Array:
        pull = PD_GAINS[0] * (position(targets) - position(states)) - PD_GAINS[1] * velocity(states)
        return pack(clip(pull, plant.max_thrust))

    return thrust


def candidates(states: Array, targets: Array, limit: float) -> Array:
    """15 thrusts for each state: coast, two gains toward the target, out, in, two tangents, eight compass points."""
    z = position(states)[:, None]
    toward = clip((position(targets)[:, None] - z) * TARGET_GAINS, limit)
    compass = np.broadcast_to(limit * _COMPASS, (len(z), 8))
    return pack(np.hstack([0 * z, toward, limit * z / abs(z) * _TURNS, compass]))


@dataclass(frozen=True, kw_only=True)
class Planner:
    """Shooting MPC: hold each candidate thrust for `lookahead` imagined steps, and take the cheapest.

    Each imagined step costs its distance to the target, plus `speed_cost` ‖v‖², `danger_cost` times its
    depth in the danger disk, `effort_cost` ‖thrust‖², and `FORBIDDEN_COST` if it is inside the horizon.
    A step that is not finite costs `FORBIDDEN_COST` alone.
    """

    lookahead: int = 8
    speed_cost: float = 0.05
    danger_cost: float = 10.0
    effort_cost: float = 0.001

    def __post_init__(self) -> None:
        require_settings(self, positive=("lookahead",))

    @np.errstate(all="ignore")
    def costs(self, step: StepFunction, states: Array, targets: Array, thrusts: Array) -> Array:
        """The cost of each of `thrusts` (n, candidates, 2), as `step` imagines it."""
        count = thrusts.shape[1]
        # Column-major arrays keep each of x, y, vx and vy contiguous.
        imagined, goals = (np.repeat(rows.T, count, axis=1).T for rows in (states, targets))
        held = np.asfortranarray(thrusts.reshape(-1, 2))
        total = self.lookahead * self.effort_cost * (held[:, 0] ** 2 + held[:, 1] ** 2)
        for _ in range(self.lookahead):
            imagined = step(imagined, held)
            x, y, vx, vy = imagined.T
            r = np.sqrt(x * x + y * y)
            cost = np.sqrt((x - goals[:, 0]) ** 2 + (y - goals[:, 1]) ** 2) + self.speed_cost * (vx * vx + vy * vy)
            cost += self.danger_cost * np.maximum(DANGER - r, 0) + FORBIDDEN_COST * (r <= HORIZON)
            total += np.where(np.isfinite(cost), cost, FORBIDDEN_COST)
        return total.reshape(-1, count)

    def controller(self, step: StepFunction, plant: Plant) -> Controller:
        """The controller that plans with `step`. It takes only the thrust limit from `plant`."""

        def thrust(states: Array, targets: Array) -> Array:
            options = candidates(states, targets, plant.max_thrust)
            chunks = [slice(start, start + _CHUNK) for start in range(0, len(states), _CHUNK)]
            costs = np.vstack([self.costs(step, states[chunk], targets[chunk], options[chunk]) for chunk in chunks])
            return options[np.arange(len(states)), costs.argmin(axis=1)]

        return thrust
