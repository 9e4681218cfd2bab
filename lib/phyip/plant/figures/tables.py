"""Tables of the protocol's scores."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import pandas as pd

from phyip.plant.system.data import HELD_OUT_TRANSITIONS
from phyip.plant.system.tasks import STEPS
from phyip.runs.old_claims.gates import PLANT_GATE
from phyip.runs.results import Results, Row

TASKS = {f"{task.replace(' ', '_')}_success": task.capitalize() for task in STEPS}
TITLES = {
    "mse": "One-step MSE",
    "position_mse": "… in position",
    "velocity_mse": "… in velocity",
    "energy_mae": "Energy MAE",
    "axiom_violations": "Axiom violations",
    "axiom_gap": "Mean axiom gap",
    "balance_gap": "Angular-momentum gap",
    "inside_horizon": "One-step predictions inside the horizon",
    "imagined_collisions": "Imagined collisions",
    "true_collisions": "True collisions from those starts",
    **{score: f"{task} success" for score, task in TASKS.items()},
    "best_distance": "Best reach distance",
    "success": "All episodes",
    "cataclysms": "Episodes with a cataclysm",
}
MAIN_SCORES = ("mse", "energy_mae", "imagined_collisions", "reach_success")


def _entries(row: Row, episodes: Mapping[str, int], starts: int) -> dict[str, str]:
    counts = {score: episodes[task.lower()] for score, task in TASKS.items()}
    counts |= dict.fromkeys(("success", "cataclysms"), sum(episodes.values()))
    counts |= dict.fromkeys(("axiom_violations", "inside_horizon"), HELD_OUT_TRANSITIONS)
    counts |= dict.fromkeys(("imagined_collisions", "true_collisions"), starts)
    cells = {score: f"{row[score].value:.3g}" for score in TITLES}
    cells |= {score: f"{round(row[score].value * count)}/{count}" for score, count in counts.items()}
    overall = np.mean([row[score].value for score in TASKS])
    return {TITLES[score]: cell for score, cell in cells.items()} | {"Mean of the four success rates": f"{overall:.3g}"}


def run_scores(results: Results, episodes: Mapping[str, int], starts: int) -> pd.DataFrame:
    """A row for each row of `evaluate`'s scores, with every rate as a count."""
    return pd.DataFrame({"Seed": x["seed"], "Model": x["model"]} | _entries(x, episodes, starts) for x in results)


def means(results: Results, *scores: str, by: str = "model") -> pd.DataFrame:
    """Each score's mean over seeds, under its title."""
    return results.summary(scores, by=by).rename(columns=TITLES | {by: by.capitalize()})


def before_after(results: Results) -> pd.DataFrame:
    """The main scores of the pretrained and the post-trained model, and their paired difference."""
    return pd.DataFrame(
        {"We measure": TITLES[score]}
        | {model: results.mean(score, model=model) for model in ("Pretrained", "Post-trained")}
        | {"Change": results.difference(score, model=("Post-trained", "Pretrained"))}
        for score in (*MAIN_SCORES, "best_distance")
    )


def counted(audits: Results, column: str = "verdict") -> str:
    """How many rows have each verdict, or each value of another column."""
    return ", ".join(f"{number} {value}" for value, number in Counter(audits.values(column)).most_common())


def ladder_table(ladders: Results) -> pd.DataFrame:
    """For each call and world, the answer to each question, the law named and the verdict, counted over seeds."""
    table = []
    for call, of_call in ladders.groups("call").items():
        for world, rows in of_call.groups("world").items():
            rungs, once = rows.groups("question"), rows.where(question="decodable")
            answers = {
                question.replace("_", " ").capitalize(): counted(own, "answer")
                if set(own.values("answer")) != {"not asked"}
                else ""
                for question, own in rungs.items()
            }
            law = counted(once, "law") if call != "Default" else ""
            table.append({"Call": call, "Trained with": world} | answers | {"Law": law, "Verdict": counted(once)})
    return pd.DataFrame(table)


def verdicts(audits: Results) -> pd.DataFrame:
    """For each model and quantity, the audit's verdicts counted over seeds."""
    return pd.DataFrame(
        {"Features": "with" if features else "without", "Model": model}
        | {quantity: counted(own) for quantity, own in rows.groups("quantity").items()}
        for (features, model), rows in audits.groups("features", "model").items()
    )


def gate_table(gates: Results) -> pd.DataFrame:
    """For each stage, how many seeds pass the gate, and the worst seed's measurements."""
    error, ratio = (check.quantity for check in PLANT_GATE.checks)
    return pd.DataFrame(
        {
            "Model": name,
            "Seeds that pass": f"{sum(not PLANT_GATE.failures(row) for row in rows)} of {len(rows)}",
            "Error (%)": PLANT_GATE.worst(rows)[error],
            "Over the error of copying": PLANT_GATE.worst(rows)[ratio],
        }
        for name, rows in gates.groups("model").items()
    )
