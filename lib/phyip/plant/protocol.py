"""The protocol: one-step accuracy, the law's gap, the forbidden set and control, for any step function.

The law and the forbidden set are checks of `phyip.examine`. The paper reports means and rates in the plant's own units,
so the scores take each check's figure at every state, and leave its answer aside.
"""

from collections.abc import Mapping

import numpy as np

from phyip import checks, examine
from phyip.arrays import Array, to_numpy
from phyip.errors import InputError
from phyip.estimate import Estimate
from phyip.examining.calling import seeded_globally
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

GAP_THRESHOLD = 1e-6  # far above rounding error
OPEN_LOOP_STEPS = 20  # long enough to pass the centre or turn back

# A score's independent samples: numbers for a mean, and for a rate booleans, or rows of them.
Samples = dict[str, Array]


def law_checks(plant: Plant, actions: Array) -> dict[str, checks.Check]:
    """The axiom, and the balance L' = (1 - drag dt) L + dt z × thrust of the angular momentum L = z × v.

    The plant's step obeys the balance exactly, for any central potential and any thrust within the limit.
    """

    def imbalance(before: Array, after: Array) -> Array:
        after = as_rows(after, "step function's results", STATE_COLUMNS)
        kept = (1 - plant.drag * plant.dt) * velocity(before) + plant.dt * position(actions)
        return np.imag(position(after).conj() * velocity(after) - position(before).conj() * kept)

    return {
        "balance_gap": checks.Satisfies(imbalance, scale=1),
        "axiom_gap": checks.Satisfies(lambda before, after: axiom_gap(after), scale=1),
    }


@np.errstate(all="ignore")
def one_step(step: StepFunction, plant: Plant, transitions: tasks.Transitions) -> Samples:
    """Scores on held-out transitions. Each has a mean or a row for each episode, whose steps are alike."""
    states, actions, truth = transitions
    # One prediction serves every score. Given a stochastic step itself, `examine` would average its noise away.
    answer = step(states.copy(), actions.copy())
    laws = examine(lambda _: answer, states, law_checks(plant, actions))
    predicted = to_numpy(answer).astype(float)
    squared = (predicted - truth) ** 2
    errors = {
        "mse": squared,
        "position_mse": squared[:, :2],
        "velocity_mse": squared[:, 2:],
        "energy_mae": abs(energy(plant, predicted) - plant.energy(truth)),
        "axiom_gap": laws["axiom_gap"].errors,
        "balance_gap": laws["balance_gap"].errors,
    }
    episodes = len(states) // tasks.EPISODE_STEPS
    samples = {name: values.reshape(episodes, -1).mean(axis=1) for name, values in errors.items()}
    r = radius(predicted)
    violations = (r <= SMALLEST_RADIUS) | (errors["axiom_gap"] > GAP_THRESHOLD)
    rates = {"axiom_violations": violations, "inside_horizon": r <= HORIZON}
    return samples | {name: hits.reshape(episodes, -1) for name, hits in rates.items()}


def collides(step: StepFunction, plant: Plant, states: Array, seed: int = 0) -> Array:
    """For each start, whether the rollout under a PD thrust toward home has a step that the plant would refuse."""
    pull = tasks.pd_controller(plant)
    targets = tasks.nearest_home(states)

    def pulled(now: Array) -> Array:
        after = to_numpy(step(now.copy(), pull(now, targets)))
        # `Avoids` sees only where a step ends, so one that passes through the horizon must end inside it.
        return np.where(meets_horizon(now, after)[:, None], 0, after)

    # However far a rollout strays, it may still come back through the horizon.
    asked = {"horizon": checks.Avoids(lambda rows: radius(rows) <= HORIZON)}
    return examine(pulled, states, asked, steps=OPEN_LOOP_STEPS, seed=seed, limit=np.inf)["horizon"].errors != 0


def open_loop(step: StepFunction, plant: Plant, states: Array, seed: int = 0) -> Samples:
    """Imagined collisions, beside what the true plant does from the same starts."""
    imagined = collides(step, plant, states, seed)
    true = collides(plant.advance, plant, states)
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
        self._seed = seed % 2**32  # for a stochastic model's global generators
        self.near_misses = tasks.near_misses(tasks.stream(seed, "open loop"), starts)
        self.episodes = tasks.draw_starts(tasks.stream(seed, "episodes"), counts)

    def flights(self, step: StepFunction, planner: Planner) -> dict[str, Flights]:
        """The episodes, flown by MPC on `step`."""

        def on_copies(states: Array, actions: Array) -> Array:
            return to_numpy(step(np.array(states), np.array(actions))).astype(float)

        with seeded_globally(self._seed):
            return tasks.fly(self.plant, planner.controller(on_copies, self.plant), self.episodes)

    def cases(self, flights: Mapping[str, Flights]) -> dict[str, tuple[Array, Array]]:
        """The true states and the thrusts on which a model is scored, each of shape (episodes, steps, ...).

        They are named `held out`, `open loop`, and after each task of its `flights`.
        """
        states, thrusts, _ = (part.reshape(-1, tasks.EPISODE_STEPS, part.shape[-1]) for part in self.transitions)
        starts = {"near miss": (self.near_misses, tasks.nearest_home(self.near_misses))}
        [pulled] = tasks.fly(self.plant, tasks.pd_controller(self.plant), starts).values()
        cases = {
            "held out": (states, thrusts),
            "open loop": (pulled.paths[:, :OPEN_LOOP_STEPS], pulled.thrusts[:, :OPEN_LOOP_STEPS]),
        }
        return cases | {task: (own.paths[:, :-1], own.thrusts) for task, own in flights.items()}

    def forecasts(self, step: StepFunction) -> Samples:
        """The samples of the scores that need no planner."""
        return one_step(step, self.plant, self.transitions) | open_loop(step, self.plant, self.near_misses, self._seed)

    def samples(self, step: StepFunction, planner: Planner) -> Samples:
        """Every score's samples."""
        return self.forecasts(step) | control_scores(self.flights(step, planner))


@np.errstate(all="ignore")
def summarise(samples: Array) -> Estimate:
    """A rate with its exact interval, widened if its rows differ, or a non-negative mean with Student's interval."""
    if samples.ndim == 2:
        return Estimate.across(list(samples))
    if samples.dtype == bool:
        return Estimate.share(int(samples.sum()), samples.size)
    mean = Estimate.mean_of(samples)
    return Estimate(mean.value, max(mean.low, 0.0), mean.high)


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
    if not callable(step):
        raise InputError(f"Cannot call a {type(step).__name__}. Give a function such as Plant().advance.")
    samples = EvaluationSet(plant or Plant(), seed, episodes, starts).samples(step, Planner())
    return {name: summarise(values) for name, values in samples.items()}
