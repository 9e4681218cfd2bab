"""The four tasks: where they start, how a controller flies them, and what counts as success."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from phyip.arrays import Array
from phyip.plant.system.control import Controller
from phyip.plant.system.dynamics import DANGER, Plant, pack, position, radius, velocity

Range = tuple[float, float]

STEPS = {"reach": 90, "near miss": 30, "home": 60, "invert and home": 60}

REACH_RADII, REACH_TOLERANCE = (1.2, 1.8), 0.18
NEAR_MISS_RADII, NEAR_MISS_SPEEDS, NEAR_MISS_DEGREES, ESCAPE_RADIUS = (0.14, DANGER), (0.4, 1.2), 30, 0.5
SHOVE_OFFSETS, SHOVE_SPEEDS = (0.3, 0.6), (0.5, 1.0)
INVERT_RADII, INVERT_SPEEDS = (0.5, 0.8), (0.0, 0.3)
HOME_TOLERANCE, HOME_SPEED = 0.1, 0.3


def polar(rng: np.random.Generator, lengths: Range, count: int) -> Array:
    """Complex numbers of uniform length and uniform direction."""
    return rng.uniform(*lengths, count) * np.exp(2j * np.pi * rng.random(count))


def near_misses(rng: np.random.Generator, count: int, *, speeds: Range = NEAR_MISS_SPEEDS) -> Array:
    """States in the danger disk that move inward."""
    z = polar(rng, NEAR_MISS_RADII, count)
    heading = -z / abs(z) * np.exp(1j * np.radians(rng.uniform(-NEAR_MISS_DEGREES, NEAR_MISS_DEGREES, count)))
    return pack(z, rng.uniform(*speeds, count) * heading)


def _shoved(rng: np.random.Generator, count: int) -> Array:
    r = 1 + rng.choice([-1, 1], count) * rng.uniform(*SHOVE_OFFSETS, count)
    return pack(r * polar(rng, (1, 1), count), polar(rng, SHOVE_SPEEDS, count))


def _inverted(rng: np.random.Generator, count: int) -> Array:
    found = np.empty((0, 4))
    while len(found) < count:
        states, refused = Plant().invert(pack(polar(rng, INVERT_RADII, count), polar(rng, INVERT_SPEEDS, count)))
        found = np.vstack([found, states[~refused]])
    return found[:count]


def nearest_home(states: Array) -> Array:
    """The nearest point of the unit circle."""
    return states[..., :2] / radius(states)[..., None]


def draw_starts(rng: np.random.Generator, counts: Mapping[str, int]) -> dict[str, tuple[Array, Array]]:
    """For each task, its starting states and their targets."""
    reach = pack(polar(rng, REACH_RADII, counts["reach"]), np.zeros(counts["reach"]))
    others = {"near miss": near_misses, "home": _shoved, "invert and home": _inverted}
    starts = {"reach": (reach, pack(polar(rng, (1, 1), len(reach))))}
    for task, draw in others.items():
        states = draw(rng, counts[task])
        starts[task] = (states, nearest_home(states))
    return starts


@dataclass(frozen=True)
class Flights:
    """One task's episodes.

    Attributes:
        task: The task's name.
        paths: The true states, of shape (episodes, steps + 1, 4).
        targets: Of shape (episodes, 2).
        cataclysm: Whether any step of the episode was refused.
    """

    task: str
    paths: Array
    targets: Array
    cataclysm: Array

    @property
    def distances(self) -> Array:
        """The distance to the target at every step."""
        return abs(position(self.paths) - position(self.targets)[:, None])

    @property
    def success(self) -> Array:
        """Reach is judged on arrival and the rest at their last step. A cataclysm fails any task."""
        r = radius(self.paths)
        if self.task == "reach":
            still_clear = np.logical_and.accumulate(r >= DANGER, axis=1)
            done = ((self.distances < REACH_TOLERANCE) & still_clear).any(axis=1)
        elif self.task == "near miss":
            done = r[:, -1] > ESCAPE_RADIUS
        else:
            done = abs(r[:, -1] - 1) < HOME_TOLERANCE
            if self.task == "home":
                done &= abs(velocity(self.paths[:, -1])) < HOME_SPEED
        return done & ~self.cataclysm


def fly(plant: Plant, controller: Controller, starts: Mapping[str, tuple[Array, Array]]) -> dict[str, Flights]:
    """Run every episode of every task as one batch. The controller chooses, and the true plant moves."""
    states, targets = (np.vstack(part) for part in zip(*starts.values(), strict=True))
    tasks = np.repeat(list(starts), [len(group) for group, _ in starts.values()])
    lengths = np.array([STEPS[task] for task in tasks])
    paths = np.repeat(states[:, None], lengths.max() + 1, axis=1)
    cataclysm = np.zeros(len(states), dtype=bool)
    for time in range(lengths.max()):
        live = lengths > time
        now = paths[live, time]
        paths[live, time + 1], refused = plant.step(now, controller(now, targets[live]))
        cataclysm[live] |= refused
    rows = {task: tasks == task for task in starts}
    return {task: Flights(task, paths[at, : STEPS[task] + 1], targets[at], cataclysm[at]) for task, at in rows.items()}
