"""Transitions to train and test on. Each kind of draw has a random stream of its own, so none can leak."""

from typing import NamedTuple

import numpy as np

from phyip.arrays import Array
from phyip.errors import InputError, require_choice
from phyip.plant.system.checks import require_count
from phyip.plant.system.control import pd_controller
from phyip.plant.system.dynamics import Plant, clip, pack, radius, velocity
from phyip.plant.system.tasks import STEPS, draw_starts, polar

RANDOM_TRANSITIONS, TASK_TRANSITIONS, HELD_OUT_TRANSITIONS = 3200, 3600, 900
EPISODE_STEPS = 30
OUTER_RADIUS, TOP_SPEED = 2.0, 2.0
THRUST_NOISE = 0.5  # as a share of the thrust limit, in each direction

_STREAMS = ("random", "task", "held out", "weights", "batches", "episodes", "open loop", "audit", "gate")


class Transitions(NamedTuple):
    """States (..., 4), the thrusts applied (..., 2), and the states that followed (..., 4)."""

    states: Array
    actions: Array
    next_states: Array


def stream(seed: int, purpose: str) -> np.random.Generator:
    """The generator for one purpose under one seed."""
    require_count("seed", seed, least=0)
    return np.random.default_rng([_STREAMS.index(purpose), seed])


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
    starts = draw_starts(rng, dict.fromkeys(STEPS, episodes // 2 + 1))
    states, targets = (
        np.stack(part, axis=1).reshape(-1, part[0].shape[1]) for part in zip(*starts.values(), strict=True)
    )
    pull, clean, steps = pd_controller(plant), np.ones(len(states), dtype=bool), []
    for _ in range(EPISODE_STEPS):
        noisy = pull(states, targets) + rng.normal(0, THRUST_NOISE * plant.max_thrust, targets.shape)
        actions = pack(clip(noisy @ [1, 1j], plant.max_thrust))
        next_states, refused = plant.step(states, actions)
        steps.append((states, actions, next_states))
        states, clean = next_states, clean & ~refused
    if clean.sum() < episodes:
        raise InputError(f"Most episodes end in a cataclysm under {plant}. Lower dt, or raise the barrier.")
    kept = np.flatnonzero(clean)[:episodes]
    return Transitions(*(np.concatenate(np.stack(part, axis=1)[kept]) for part in zip(*steps, strict=True)))


def held_out(plant: Plant, seed: int) -> Transitions:
    """The task transitions that no model trains on."""
    return task_transitions(plant, stream(seed, "held out"), HELD_OUT_TRANSITIONS)


def with_last_step(plant: Plant, seed: int, kind: str, *, inner_radius: float) -> tuple[Transitions, Array]:
    """New transitions of one kind, `random` or `task`, and the state one step before each.

    Both have shape (groups, steps, ...). Groups are independent, and an episode's steps are not.
    """
    require_choice("kind", kind, ("random", "task"))
    if kind == "task":
        episodes = Transitions(*(part.reshape(-1, EPISODE_STEPS, part.shape[-1]) for part in held_out(plant, seed)))
        return Transitions(*(part[:, 1:] for part in episodes)), episodes.states[:, :-1]
    rng = stream(seed, "gate")
    before, _, states = random_transitions(plant, rng, HELD_OUT_TRANSITIONS, inner_radius=inner_radius)
    r = radius(states)
    kept = (inner_radius <= r) & (r <= OUTER_RADIUS) & (abs(velocity(states)) <= TOP_SPEED)
    states, actions = states[kept, None], pack(polar(rng, (0, plant.max_thrust), kept.sum()))[:, None]
    return Transitions(states, actions, plant.advance(states, actions)), before[kept, None]
