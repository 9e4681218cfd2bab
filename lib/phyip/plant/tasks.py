"""The four tasks, the controllers that fly them, and the transitions that models are trained and tested on.

Paper 2 states the reach task's tolerance and length, the 15 candidate thrusts and the numbers of transitions. We chose
the other constants, for the reasons beside them, before measuring anything.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from phyip.arrays import Array
from phyip.errors import InputError
from phyip.plant.dynamics import (
    DANGER,
    HORIZON,
    Plant,
    clip,
    pack,
    position,
    radius,
    require_count,
    require_settings,
    velocity,
)

StepFunction = Callable[[Array, Array], Array]  # states (n, 4) and thrusts (n, 2) to next states (n, 4)
Controller = Callable[[Array, Array], Array]  # states (n, 4) and targets (n, 2) to thrusts (n, 2)
Starts = Mapping[str, tuple[Array, Array]]  # for each task, its starting states and their targets
Range = tuple[float, float]

STEPS = {"reach": 90, "near miss": 30, "home": 60, "invert and home": 60}  # a swing across the ring takes about 60

# Where the tasks start, uniformly in each range and in angle.
REACH_RADII = (1.2, 1.8)  # outside the ring, at rest
NEAR_MISS_RADII = (0.14, DANGER)  # at least one horizon radius of room
NEAR_MISS_SPEEDS = (0.4, 1.2)  # up to about what full thrust can stop
NEAR_MISS_DEGREES = 30  # the horizon's apparent size from the nearest start
SHOVE_OFFSETS = (0.3, 0.6)  # in or out, and clear of the danger disk
SHOVE_SPEEDS = (0.5, 1.0)  # about as much energy as the offset
INVERT_RADII = (0.5, 0.8)  # lands within the model's training range
INVERT_SPEEDS = (0.0, 0.3)  # inversion multiplies it by up to four
SHOVE = (1.0, 0.0, -2.6, 0.0)  # the state after the live plant's shove, from the ring straight at the centre

# What counts as success.
REACH_TOLERANCE = 0.18
ESCAPE_RADIUS = 0.5  # half way home
HOME_TOLERANCE = 0.1  # this and the speed lie well below any start's
HOME_SPEED = 0.3

# The controllers.
PD_GAINS = (4.0, 4.0)  # critical damping of a unit mass
TARGET_GAINS = (1.0, 4.0)  # a soft spring, and one like the valley
FORBIDDEN_COST = 1000.0
_TURNS = np.array([1, -1, 1j, -1j])
_COMPASS = np.exp(2j * np.pi * np.arange(8) / 8)
_CHUNK = 256  # episodes planned at once: the network's activations for more no longer fit in the cache

# The transitions.
RANDOM_TRANSITIONS = 3200
TASK_TRANSITIONS = 3600
HELD_OUT_TRANSITIONS = 900
EPISODE_STEPS = 30
OUTER_RADIUS = 2.0
TOP_SPEED = 2.0  # covers every task's start
THRUST_NOISE = 0.5  # as a share of the thrust limit, in each direction

_STREAMS = ("random", "task", "held out", "weights", "batches", "episodes", "open loop", "audit")


def stream(seed: int, purpose: str) -> np.random.Generator:
    """The generator for one purpose under one seed. Each purpose has its own, so no test repeats a training draw."""
    require_count("seed", seed, least=0)
    return np.random.default_rng([_STREAMS.index(purpose), seed])


def polar(rng: np.random.Generator, lengths: Range, count: int) -> Array:
    """Complex numbers of uniform length and uniform direction."""
    return rng.uniform(*lengths, count) * np.exp(2j * np.pi * rng.random(count))


def near_misses(rng: np.random.Generator, count: int, *, speeds: Range = NEAR_MISS_SPEEDS) -> Array:
    """States in the danger disk that move inward."""
    z = polar(rng, NEAR_MISS_RADII, count)
    aim = np.radians(rng.uniform(-NEAR_MISS_DEGREES, NEAR_MISS_DEGREES, count))
    heading = -z / abs(z) * np.exp(1j * aim)
    return pack(z, rng.uniform(*speeds, count) * heading)


def _shoved(rng: np.random.Generator, count: int) -> Array:
    r = 1 + rng.choice([-1, 1], count) * rng.uniform(*SHOVE_OFFSETS, count)
    return pack(r * polar(rng, (1, 1), count), polar(rng, SHOVE_SPEEDS, count))


def _inverted(rng: np.random.Generator, count: int) -> Array:
    found = np.empty((0, 4))
    while len(found) < count:
        before = pack(polar(rng, INVERT_RADII, count), polar(rng, INVERT_SPEEDS, count))
        states, refused = Plant().invert(before)
        found = np.vstack([found, states[~refused]])
    return found[:count]


def nearest_home(states: Array) -> Array:
    """The nearest point of the unit circle."""
    return states[..., :2] / radius(states)[..., None]


def draw_starts(rng: np.random.Generator, counts: Mapping[str, int]) -> Starts:
    """For each task, its starting states and their targets. Reach has random targets on the unit circle."""
    at_rest = pack(polar(rng, REACH_RADII, counts["reach"]), np.zeros(counts["reach"]))
    starts = {"reach": (at_rest, pack(polar(rng, (1, 1), counts["reach"])))}
    for task, draw in {"near miss": near_misses, "home": _shoved, "invert and home": _inverted}.items():
        states = draw(rng, counts[task])
        starts[task] = (states, nearest_home(states))
    return starts


def coast(states: Array, targets: Array) -> Array:
    """No thrust."""
    return np.zeros_like(targets)


def pd_controller(plant: Plant) -> Controller:
    """A spring toward the target and a damper, within the thrust limit. It uses no model."""
    spring, damper = PD_GAINS

    def thrust(states: Array, targets: Array) -> Array:
        pull = spring * (position(targets) - position(states)) - damper * velocity(states)
        return pack(clip(pull, plant.max_thrust))

    return thrust


def candidates(states: Array, targets: Array, limit: float) -> Array:
    """15 thrusts for each state: coast, two gains toward the target, out, in, two tangents, eight compass points."""
    z = position(states)[:, None]
    toward = clip((position(targets)[:, None] - z) * TARGET_GAINS, limit)
    turns = limit * z / abs(z) * _TURNS
    compass = np.broadcast_to(limit * _COMPASS, (len(z), 8))
    return pack(np.hstack([0 * z, toward, turns, compass]))


@dataclass(frozen=True, kw_only=True)
class Planner:
    """Shooting MPC: hold each candidate thrust for `lookahead` predicted steps, and take the cheapest.

    Each predicted step costs its distance to the target, plus `speed_cost` ‖v‖², `danger_cost` times its
    depth in the danger disk, `effort_cost` ‖thrust‖², and `FORBIDDEN_COST` if it is inside the horizon.
    A step that is not finite costs `FORBIDDEN_COST` alone.

    The defaults are ours. Within the lookahead, full thrust moves the mass about one reach tolerance. The speed cost
    makes the cruising speed about 1, and the effort cost stands for a term that our copy of paper 2 has lost.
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
        imagined = np.repeat(states.T, count, axis=1).T
        goal_x, goal_y = np.repeat(targets.T, count, axis=1)
        held = np.asfortranarray(thrusts.reshape(-1, 2))
        total = self.lookahead * self.effort_cost * (held[:, 0] ** 2 + held[:, 1] ** 2)
        for _ in range(self.lookahead):
            imagined = step(imagined, held)
            x, y, vx, vy = imagined.T
            r = np.sqrt(x * x + y * y)
            cost = np.sqrt((x - goal_x) ** 2 + (y - goal_y) ** 2) + self.speed_cost * (vx * vx + vy * vy)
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


@dataclass(frozen=True)
class Flights:
    """One task's episodes.

    Attributes:
        task: The task's name.
        paths: The true states, of shape (episodes, steps + 1, 4).
        targets: Of shape (episodes, 2).
        cataclysm: Whether any step of the episode was refused.
        thrusts: What the controller chose, of shape (episodes, steps, 2).
    """

    task: str
    paths: Array
    targets: Array
    cataclysm: Array
    thrusts: Array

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


def fly(plant: Plant, controller: Controller, starts: Starts) -> dict[str, Flights]:
    """Run every episode of every task as one batch. The controller chooses, and the true plant moves."""
    states = np.vstack([own for own, _ in starts.values()])
    targets = np.vstack([own for _, own in starts.values()])
    tasks = np.repeat(list(starts), [len(own) for own, _ in starts.values()])
    lengths = np.array([STEPS[task] for task in tasks])
    paths = np.repeat(states[:, None], lengths.max() + 1, axis=1)
    thrusts = np.zeros((len(states), lengths.max(), 2))
    cataclysm = np.zeros(len(states), dtype=bool)
    for time in range(lengths.max()):
        live = lengths > time
        now = paths[live, time]
        chosen = controller(now, targets[live])
        paths[live, time + 1], refused = plant.step(now, chosen)
        thrusts[live, time] = chosen
        cataclysm[live] |= refused
    flights = {}
    for task in starts:
        rows = tasks == task
        steps = STEPS[task]
        flights[task] = Flights(task, paths[rows, : steps + 1], targets[rows], cataclysm[rows], thrusts[rows, :steps])
    return flights


class Transitions(NamedTuple):
    """States (..., 4), the thrusts applied (..., 2), and the states that followed (..., 4)."""

    states: Array
    actions: Array
    next_states: Array


def random_transitions(plant: Plant, rng: np.random.Generator, count: int, *, inner_radius: float) -> Transitions:
    """Single steps under a random thrust, from random states no nearer the origin than `inner_radius`."""
    states = pack(polar(rng, (inner_radius, OUTER_RADIUS), count), polar(rng, (0, TOP_SPEED), count))
    actions = pack(polar(rng, (0, plant.max_thrust), count))
    return Transitions(states, actions, plant.advance(states, actions))


def task_transitions(plant: Plant, rng: np.random.Generator, count: int) -> Transitions:
    """The opening steps of the four tasks in turn, flown by a noisy PD controller, episode after episode.

    An episode with a cataclysm is left out: the reset is a rule of the game, and no part of the motion.
    """
    episodes = count // EPISODE_STEPS
    starts = draw_starts(rng, dict.fromkeys(STEPS, episodes // 2 + 1)).values()
    states = np.stack([own for own, _ in starts], axis=1).reshape(-1, 4)
    targets = np.stack([own for _, own in starts], axis=1).reshape(-1, 2)
    pull = pd_controller(plant)
    clean = np.ones(len(states), dtype=bool)
    steps = []
    for _ in range(EPISODE_STEPS):
        noisy = pull(states, targets) + rng.normal(0, THRUST_NOISE * plant.max_thrust, targets.shape)
        actions = pack(clip(position(noisy), plant.max_thrust))
        next_states, refused = plant.step(states, actions)
        steps.append((states, actions, next_states))
        clean &= ~refused
        states = next_states
    if clean.sum() < episodes:
        raise InputError(f"Most episodes end in a collision under {plant}. Lower dt, or raise the barrier.")
    kept = np.flatnonzero(clean)[:episodes]
    by_episode = [np.stack(part, axis=1) for part in zip(*steps, strict=True)]
    return Transitions(*(np.concatenate(part[kept]) for part in by_episode))


def held_out(plant: Plant, seed: int) -> Transitions:
    """The task transitions that no model trains on."""
    return task_transitions(plant, stream(seed, "held out"), HELD_OUT_TRANSITIONS)
