"""The plant's batched evaluation against loops with the same outcomes, and the time to train its model."""

import math
import time
from collections.abc import Callable
from functools import partial

import numpy as np

from phyip.arrays import Array
from phyip.plant import EvaluationSet, Planner, Plant, candidates, fly, train
from phyip.plant.tasks import Controller, Starts, StepFunction
from phyip.progress import progress

EPISODES = 250  # of each task, when batched
REPEATS = 3
REQUIRED_SPEED_UP = 30


def batched(plant: Plant, controller: Controller, starts: Starts) -> Array:
    """Whether each episode succeeded and whether it had a cataclysm, of shape (tasks, episodes, 2)."""
    flights = fly(plant, controller, starts).values()
    return np.stack([np.column_stack([each.success, each.cataclysm]) for each in flights])


def one_by_one(plant: Plant, controller: Controller, starts: Starts, count: int) -> Array:
    """The same for each task's first `count` episodes, each flown alone."""
    found = np.empty((len(starts), count, 2), dtype=bool)
    for row, (task, (states, targets)) in enumerate(starts.items()):
        for episode in range(count):
            found[row, episode] = batched(plant, controller, {task: (states[[episode]], targets[[episode]])})[0, 0]
    return found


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
    model = train(seed=7).posttrained
    starts = EvaluationSet(plant, 7, EPISODES, 1).episodes
    mpc = Planner().controller(model, plant)
    unbatched_mpc = candidate_by_candidate(model, plant)
    loops = {
        "One episode at a time": partial(one_by_one, plant, mpc, starts, 25),
        "One episode and one candidate at a time": partial(one_by_one, plant, unbatched_mpc, starts, 2),
    }
    works: dict[str, Callable[[], Array]] = {
        "training": lambda: train(seed=7).curve,
        "batched": partial(batched, plant, mpc, starts),
        **loops,
    }
    seconds = dict.fromkeys(works, math.inf)
    outcomes = {}
    # The works take turns, so that a busy spell slows them all alike.
    for name in progress(list(works) * REPEATS, "timing"):
        started = time.process_time()
        outcomes[name] = works[name]()
        seconds[name] = min(seconds[name], time.process_time() - started)

    print(f"Data and both training stages: {seconds['training']:.2f} s (published, on other hardware: 1.54 s)")
    fastest = seconds["batched"] / (EPISODES * len(starts))
    print(f"Batched, {EPISODES * len(starts)} episodes: {1000 * fastest:.2f} ms an episode")
    status = 0
    for name in loops:
        count = outcomes[name].shape[1]
        same = (outcomes[name] == outcomes["batched"][:, :count]).all(axis=-1)
        each = seconds[name] / same.size
        print(
            f"{name}: {1000 * each:.1f} ms an episode, {each / fastest:.0f} times as long; "
            f"the same outcome in {same.sum()} of {same.size}"
        )
        if not same.all() or each / fastest < REQUIRED_SPEED_UP:
            status = 1
    if status:
        print(f"Short of the target: the same outcomes, at least {REQUIRED_SPEED_UP} times as fast.")
    return status
