"""The plant chapters' tables, and the plain names of the scores."""

from collections.abc import Mapping

import pandas as pd

from phyip.plant.tasks import HELD_OUT_TRANSITIONS, STEPS
from phyip.runs.results import Results

TASKS = {f"{task.replace(' ', '_')}_success": task.capitalize() for task in STEPS}
TITLES = {
    "mse": "Forecast error",
    "energy_mae": "Energy error",
    "axiom_violations": "Forecasts that break the law",
    "imagined_collisions": "Predicted collisions",
    "reach_success": "Targets reached",
    "best_distance": "Closest approach to the target",
    "success": "Successes in all four tasks",
    "cataclysms": "Real collisions",
}
MAIN_SCORES = ("mse", "energy_mae", "imagined_collisions", "reach_success")
PUBLISHED = {
    "mse": "0.00243 → 0.00163",
    "energy_mae": "0.0321 → 0.0248",
    "axiom_violations": "0 → 0",
    "imagined_collisions": "4 → 0",
    "reach_success": "10 → 11",
    "best_distance": "0.199 → 0.165",
    "success": "34 → 35",
    "cataclysms": "0 → 0",
}


def beside_the_paper(run: Results, episodes: Mapping[str, int], starts: int) -> pd.DataFrame:
    """One run's scores before and after post-training, with every rate as a count, beside paper 2's."""
    trials = {"axiom_violations": HELD_OUT_TRANSITIONS, "imagined_collisions": starts}
    trials |= {"reach_success": episodes["reach"]} | dict.fromkeys(("success", "cataclysms"), sum(episodes.values()))
    table = []
    for score, published in PUBLISHED.items():
        title = TITLES[score]
        values = [run.one(score, model=stage).value for stage in ("Pretrained", "Post-trained")]
        if score in trials:
            title += f", of {trials[score]}"
            values = [round(value * trials[score]) for value in values]
        ours = " → ".join(f"{value:.3g}" for value in values)
        table.append({"Score": title, "Paper 2 reports": published, "We measure": ours})
    return pd.DataFrame(table)


def successes(flown: Results) -> pd.DataFrame:
    """For each controller, its rate of success in each task."""
    return flown.summary(list(TASKS), by="controller").rename(columns=TASKS | {"controller": "Controller"})
