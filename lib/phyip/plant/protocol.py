"""The protocol: one-step accuracy, the law's gap, the forbidden set and control, for any step function."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from phyip.arrays import Array
from phyip.errors import InputError
from phyip.estimate import Estimate
from phyip.plant import tasks
from phyip.plant.dynamics import (
    DANGER,
    HORIZON,
    STATE_COLUMNS,
    Plant,
    as_rows,
    meets_horizon,
    position,
    radius,
    require_count,
    velocity,
)
from phyip.plant.models import SMALLEST_RADIUS, axiom_gap, energy
from phyip.plant.tasks import STEPS, Flights, Planner, StepFunction

GAP_THRESHOLD = 1e-6
OPEN_LOOP_STEPS = 20

# A score's independent samples: booleans for a rate, numbers for a mean.
Samples = dict[str, Array]


def _cross(a: Array, b: Array) -> Array:
    return np.imag(a.conj() * b)


def balance_gap(plant: Plant, states: Array, actions: Array, predicted: Array) -> Array:
    """How far a prediction breaks L' = (1 - drag dt) L + dt z × thrust, with L = z × v the angular momentum.

    The plant's step obeys this exactly, for any central potential and any thrust within the limit.
    """
    kept = (1 - plant.drag * plant.dt) * velocity(states)
    expected = _cross(position(states), kept + plant.dt * position(actions))
    return abs(_cross(position(predicted), velocity(predicted)) - expected)


@np.errstate(all="ignore")
def one_step(step: StepFunction, plant: Plant, transitions: tasks.Transitions) -> Samples:
    """Scores on held-out transitions. Means are taken by episode, since one episode's steps are alike."""
    states, actions, truth = transitions
    predicted = step(states, actions)
    squared = (predicted - truth) ** 2
    gap = axiom_gap(predicted)
    r = radius(predicted)
    errors = {
        "mse": squared,
        "position_mse": squared[:, :2],
        "velocity_mse": squared[:, 2:],
        "energy_mae": abs(energy(plant, predicted) - plant.energy(truth)),
        "axiom_gap": gap,
        "balance_gap": balance_gap(plant, states, actions, predicted),
    }
    episodes = len(states) // tasks.EPISODE_STEPS
    samples = {name: values.reshape(episodes, -1).mean(axis=1) for name, values in errors.items()}
    obeys = np.isfinite(predicted).all(axis=1) & (r > SMALLEST_RADIUS) & (gap <= GAP_THRESHOLD)
    return samples | {"axiom_violations": ~obeys, "inside_horizon": r <= HORIZON}


@np.errstate(all="ignore")
def imagine(step: StepFunction, plant: Plant, states: Array) -> Array:
    """Paths (n, steps + 1, 4) on which `step` is fed its own predictions, under a PD thrust toward home."""
    pull = tasks.pd_controller(plant)
    targets = tasks.nearest_home(states)
    path = [states]
    for _ in range(OPEN_LOOP_STEPS):
        path.append(step(path[-1], pull(path[-1], targets)))
    return np.stack(path, axis=1)


def collides(paths: Array) -> Array:
    """Whether each path would be refused by the plant's own test: a segment meets the horizon, or is not finite."""
    return np.asarray(meets_horizon(paths[:, :-1], paths[:, 1:]).any(axis=1))


def open_loop(step: StepFunction, plant: Plant, states: Array) -> Samples:
    """Imagined collisions, beside what the true plant does from the same starts."""
    imagined = collides(imagine(step, plant, states))
    true = collides(imagine(plant.advance, plant, states))
    return {
        "imagined_collisions": imagined,
        "true_collisions": true,
        "false_alarms": imagined & ~true,
        "missed_collisions": true & ~imagined,
    }


def control_scores(flights: Mapping[str, Flights]) -> Samples:
    """Each task's success, and the scores that go with them. `success` pools all episodes."""
    success = {f"{task.replace(' ', '_')}_success": episodes.success for task, episodes in flights.items()}
    return {
        **success,
        "success": np.concatenate(list(success.values())),
        "best_distance": flights["reach"].distances.min(axis=1),
        "danger_entries": (radius(flights["reach"].paths) < DANGER).any(axis=1),
        "cataclysms": np.concatenate([episodes.cataclysm for episodes in flights.values()]),
    }


class EvaluationSet:
    """One seed's held-out transitions, open-loop starts and episodes. Models scored on one set are paired."""

    def __init__(self, plant: Plant, seed: int, episodes: int | Mapping[str, int], starts: int) -> None:
        counts = episodes if isinstance(episodes, Mapping) else dict.fromkeys(STEPS, episodes)
        if set(counts) != set(STEPS):
            raise InputError(f"episodes must be one number, or give one for each of: {', '.join(STEPS)}.")
        for count in counts.values():
            require_count("episodes", count)
        require_count("starts", starts)
        self.plant = plant
        self.transitions = tasks.held_out(plant, seed)
        self.near_misses = tasks.near_misses(tasks.stream(seed, "open loop"), starts)
        self.episodes = tasks.draw_starts(tasks.stream(seed, "episodes"), counts)

    def flights(self, step: StepFunction, planner: Planner) -> dict[str, Flights]:
        """The episodes, flown by MPC on `step`."""
        return tasks.fly(self.plant, planner.controller(step, self.plant), self.episodes)

    def samples(self, step: StepFunction, planner: Planner) -> Samples:
        """Every score's samples."""
        return {
            **one_step(step, self.plant, self.transitions),
            **open_loop(step, self.plant, self.near_misses),
            **control_scores(self.flights(step, planner)),
        }


@np.errstate(all="ignore")
def summarise(samples: Array) -> Estimate:
    """A rate with its exact interval, or a mean of non-negative values with Student's t interval."""
    if samples.dtype == bool:
        return Estimate.share(int(samples.sum()), samples.size)
    mean = Estimate.mean_of(samples)
    return Estimate(mean.value, max(mean.low, 0.0), mean.high)


def _guarded(step: Any) -> StepFunction:
    """A user's step function, with checks on what it returns."""
    if not callable(step):
        raise InputError(
            f"Cannot call a {type(step).__name__}. Give a function from states (n, 4) and actions (n, 2) to next "
            "states (n, 4), such as train().posttrained or Plant().advance."
        )

    def guarded(states: Array, actions: Array) -> Array:
        # The copies keep a function that works in place from spoiling the evaluation set.
        answer = step(states.copy("K"), actions.copy("K"))
        if isinstance(answer, tuple):
            raise InputError("The step function returned a tuple. Return the next states alone, as Plant.advance does.")
        predicted = as_rows(answer, "step function's results", STATE_COLUMNS)
        if predicted.shape != states.shape:
            raise InputError(f"The step function made {predicted.shape} from {states.shape}. Return one row a state.")
        return predicted.copy("K")

    return guarded


def evaluate(
    step: StepFunction,
    *,
    plant: Plant | None = None,
    episodes: int | Mapping[str, int] = 250,
    starts: int = 1000,
    seed: int = 0,
) -> dict[str, Estimate]:
    """Score a world model on its accuracy, its respect for the law, the forbidden set, and its use for control.

    Args:
        step: Maps numpy states (n, 4) and actions (n, 2) to the predicted next states (n, 4).
        plant: The true system. `Plant()` if not given.
        episodes: Of each task, or a count for each of `reach`, `near miss`, `home` and `invert and home`.
        starts: The number of open-loop rollouts from the danger disk.
        seed: Seeds the transitions, starts and targets. Two models scored with one seed meet the same ones.

    Returns:
        Each score's value with its 95% interval, by name. The guide to the plant defines them.
    """
    guarded = _guarded(step)
    samples = EvaluationSet(plant or Plant(), seed, episodes, starts).samples(guarded, Planner())
    return {name: summarise(values) for name, values in samples.items()}
