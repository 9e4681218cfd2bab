"""The plant's batched evaluation against loops with the same outcomes, and the time to train its model."""

import math
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from phyip.arrays import Array
from phyip.plant import Plant, train
from phyip.plant.experiments.protocol import EvaluationSet
from phyip.plant.system.control import Controller, Planner, StepFunction, candidates
from phyip.plant.system.tasks import Flights, fly
from phyip.progress import progress

BATCHED, LOOPED, NESTED = 250, 25, 2  # episodes of each task
REPEATS = 3
REQUIRED_SPEED_UP = 30
PUBLISHED_SECONDS = 1.54


def timed(*works: Callable[[], Any]) -> list[tuple[float, Any]]:
    """The least CPU time of each, and its result. They take turns, so that a busy spell slows them all alike."""
    best: list[tuple[float, Any]] = [(math.inf, None)] * len(works)
    for _ in progress(range(REPEATS), "timing"):
        for index, work in enumerate(works):
            started = time.process_time()
            result = work()
            best[index] = min(best[index][0], time.process_time() - started), result
    return best


def outcomes(flights: Flights) -> Array:
    """A row for each episode: whether it succeeded, and whether it had a cataclysm."""
    return np.column_stack([flights.success, flights.cataclysm])


def one_by_one(
    plant: Plant, controller: Controller, starts: Mapping[str, tuple[Array, Array]], count: int
) -> dict[str, Array]:
    """The outcomes of each task's first `count` episodes, each flown alone."""
    return {
        task: np.vstack(
            [outcomes(fly(plant, controller, {task: (states[[i]], targets[[i]])})[task]) for i in range(count)]
        )
        for task, (states, targets) in starts.items()
    }


def candidate_by_candidate(step: StepFunction, plant: Plant) -> Controller:
    """The same MPC, imagining one thrust at a time."""
    planner = Planner()

    def thrust(states: Array, targets: Array) -> Array:
        options = candidates(states, targets, plant.max_thrust)
        costs = np.hstack([planner.costs(step, states, targets, options[:, [i]]) for i in range(options.shape[1])])
        return options[np.arange(len(states)), costs.argmin(axis=1)]

    return thrust


def main() -> int:
    """Print the figures. The status is 1 if a loop's outcomes differ, or batching gains too little."""
    plant = Plant()
    [(seconds, run)] = timed(lambda: train(seed=7))
    print(f"Data and both training stages: {seconds:.2f} s (published, on other hardware: {PUBLISHED_SECONDS} s)")
    starts, mpc = EvaluationSet(plant, 7, BATCHED, 1).episodes, Planner().controller(run.posttrained, plant)
    loops = {
        "One episode at a time": (mpc, LOOPED),
        "One episode and one candidate at a time": (candidate_by_candidate(run.posttrained, plant), NESTED),
    }
    (seconds, flights), *others = timed(
        partial(fly, plant, mpc, starts),
        *(partial(one_by_one, plant, controller, starts, count) for controller, count in loops.values()),
    )
    batched = seconds / (BATCHED * len(starts))
    print(f"Batched, {BATCHED * len(starts)} episodes: {1000 * batched:.2f} ms an episode")
    passed = []
    for (name, (_, count)), (seconds, looped) in zip(loops.items(), others, strict=True):
        same = np.concatenate([(looped[task] == outcomes(flights[task])[:count]).all(axis=1) for task in starts])
        each = seconds / len(same)
        print(
            f"{name}: {1000 * each:.1f} ms an episode, {each / batched:.0f} times as long; "
            f"the same outcome in {same.sum()} of {len(same)}"
        )
        passed.append(same.all() and each / batched >= REQUIRED_SPEED_UP)
    if not all(passed):
        print(f"Short of the target: the same outcomes, at least {REQUIRED_SPEED_UP} times as fast.")
    return int(not all(passed))
