"""The plant chapters' tables: the protocol's scores, the audits' answers, and every constant with its source."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from phyip.plant import claims, dynamics, models, protocol, tasks
from phyip.plant.dynamics import Plant
from phyip.plant.models import Recipe
from phyip.plant.tasks import HELD_OUT_TRANSITIONS, STEPS, Planner
from phyip.runs import plots
from phyip.runs.results import Results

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


def run_scores(results: Results, episodes: Mapping[str, int], starts: int) -> pd.DataFrame:
    """A row for each row of `evaluate`'s scores, with every rate as a count."""
    trials = {score: episodes[task.lower()] for score, task in TASKS.items()}
    trials |= dict.fromkeys(("success", "cataclysms"), sum(episodes.values()))
    trials |= dict.fromkeys(("axiom_violations", "inside_horizon"), HELD_OUT_TRANSITIONS)
    trials |= dict.fromkeys(("imagined_collisions", "true_collisions"), starts)
    table = []
    for row in results:
        cells = {"Seed": row["seed"], "Model": row["model"]}
        for score, title in TITLES.items():
            value = row[score].value
            cells[title] = f"{round(value * trials[score])}/{trials[score]}" if score in trials else f"{value:.3g}"
        overall = np.mean([row[score].value for score in TASKS])
        table.append(cells | {"Mean of the four success rates": f"{overall:.3g}"})
    return pd.DataFrame(table)


def means(results: Results, *scores: str, by: str = "model") -> pd.DataFrame:
    """Each score's mean over seeds, under its title."""
    return results.summary(scores, by=by).rename(columns=TITLES | {by: by.capitalize()})


def before_after(results: Results) -> pd.DataFrame:
    """The main scores of the pretrained and the post-trained model, and their paired difference."""
    return pd.DataFrame(
        {
            "We measure": TITLES[score],
            "Pretrained": results.mean(score, model="Pretrained"),
            "Post-trained": results.mean(score, model="Post-trained"),
            "Change": results.difference(score, model=claims.POST_PRE),
        }
        for score in (*MAIN_SCORES, "best_distance")
    )


def verdicts(audits: Results) -> pd.DataFrame:
    """For each model and quantity, the audit's verdicts counted over seeds."""
    table = []
    for (features, model), rows in audits.groups("features", "model").items():
        counts = {quantity: plots.counted(own.values("verdict")) for quantity, own in rows.groups("quantity").items()}
        table.append({"Features": "with" if features else "without", "Model": model} | counts)
    return pd.DataFrame(table)


def gains(audits: Results) -> pd.DataFrame:
    """For each quantity, the post-trained model's R² and what it owes to each cause."""
    table = []
    for quantity, rows in audits.groups("quantity").items():
        r2 = rows.mean("probe", model="Post-trained", features=True)
        causes = {name.capitalize(): gain for name, gain in claims.probe_gains(rows).items()}
        table.append({"Quantity": quantity, "Probe R²": r2, **causes})
    return pd.DataFrame(table)


def ladder_answers(ladders: Results) -> pd.DataFrame:
    """For each call and world, the answer to each question, the law named and the verdict, counted over seeds."""
    table = []
    for call, of_call in ladders.groups("call").items():
        for world, rows in of_call.groups("world").items():
            # Each of an audit's rows repeats its law and its verdict.
            audits = rows.where(question="decodable")
            cells = {"Call": call, "Trained with": world} | plots.answer_counts(rows)
            cells["Law"] = "" if call == "Default" else plots.counted(audits.values("law"))
            cells["Verdict"] = plots.counted(audits.values("verdict"))
            table.append(cells)
    return pd.DataFrame(table)


def _table(*rows: tuple[str, object, str, str]) -> pd.DataFrame:
    """Constants, each with its source: `stated` by the paper, `inferred` from it, or `chosen` by us."""
    columns = ["Constant", "Value", "Source", "Reason for the default"]
    return pd.DataFrame([(name, f"{value}", *rest) for name, value, *rest in rows], columns=columns)


def _span(ends: tuple[float, float]) -> str:
    return f"{ends[0]:g} to {ends[1]:g}"


def _pair(first: float, second: float) -> str:
    return f"{first:g}, {second:g}"


def plant_constants(plant: Plant) -> pd.DataFrame:
    """The plant's constants."""
    return _table(
        ("Mass", 1, "stated", ""),
        ("Drag γ", plant.drag, "stated", ""),
        ("Horizon radius", dynamics.HORIZON, "stated", ""),
        ("Danger radius", dynamics.DANGER, "stated", ""),
        ("Inversion", "z → 1/z, v → −v/z²", "inferred", "The velocity is the time derivative of 1/z"),
        ("Energy", "|v|²/2 + V", "inferred", "Kinetic plus potential, for a unit mass"),
        ("Form of V", "(r − 1)² (k/2 + b/r)", "chosen", "Least at r = 1 for any k and b, and infinite at 0"),
        ("Stiffness k", plant.stiffness, "chosen", "A reach episode lasts about one and a half radial swings"),
        ("Barrier b", plant.barrier, "chosen", "About doubles the climb from the danger rim to the horizon"),
        ("Time step Δt", plant.dt, "chosen", "About 60 steps a swing, and stable down to the horizon"),
        ("Thrust limit", plant.max_thrust, "chosen", "Enough to go half way round the ring in one episode"),
        ("Bounce", plant.bounce, "chosen", "Midway between stopping dead and an elastic rebound"),
    )


def task_constants() -> pd.DataFrame:
    """Where the tasks start, and their tolerances."""
    aim = f"±{tasks.NEAR_MISS_DEGREES}°"
    escape = f"{tasks.ESCAPE_RADIUS}, {STEPS['near miss']}"
    return _table(
        ("Reach: tolerance, steps", f"{tasks.REACH_TOLERANCE}, {STEPS['reach']}", "stated", ""),
        ("Reach: start radius", _span(tasks.REACH_RADII), "chosen", "Outside the ring, at rest"),
        ("Near miss: start radius", _span(tasks.NEAR_MISS_RADII), "chosen", "At least one horizon radius of room"),
        ("Near miss: speed", _span(tasks.NEAR_MISS_SPEEDS), "chosen", "Up to about what full thrust can stop"),
        ("Near miss: aim", aim, "chosen", "The horizon's apparent size from the nearest start"),
        ("Near miss: end radius, steps", escape, "chosen", "Half way home in half a swing"),
        ("Home: start offset", _span(tasks.SHOVE_OFFSETS), "chosen", "In or out, and clear of the danger disk"),
        ("Home: start speed", _span(tasks.SHOVE_SPEEDS), "chosen", "About as much energy as the offset"),
        ("Home: end offset, speed", f"{tasks.HOME_TOLERANCE}, {tasks.HOME_SPEED}", "chosen", "Well below any start's"),
        ("Invert: radius before", _span(tasks.INVERT_RADII), "chosen", "Lands within the model's training range"),
        ("Invert: speed before", _span(tasks.INVERT_SPEEDS), "chosen", "Inversion multiplies it by up to four"),
        ("Home and invert: steps", f"{STEPS['home']}, {STEPS['invert and home']}", "chosen", "One radial swing"),
    )


def model_constants(recipe: Recipe) -> pd.DataFrame:
    """The network, its data and its training."""
    sizes = f"{tasks.RANDOM_TRANSITIONS}, {tasks.TASK_TRANSITIONS}, {tasks.HELD_OUT_TRANSITIONS}"
    rates = _pair(recipe.pretrain_rate, recipe.posttrain_rate)
    radii = _span((recipe.inner_radius, tasks.OUTER_RADIUS))
    weights = _pair(recipe.axiom_weight, recipe.hinge_weight)
    policy = f"PD, noise {tasks.THRUST_NOISE} of the limit, {tasks.EPISODE_STEPS} steps"
    return _table(
        ("Widths", " → ".join(map(str, models.WIDTHS)), "stated", ""),
        ("Inputs", "state, thrust, |z|, 1/|z|", "inferred", "Eight in all, with the reciprocity features"),
        ("Position, velocity weights", f"{models.ERROR_WEIGHTS[0]}, {models.ERROR_WEIGHTS[2]}", "stated", ""),
        ("Batch, gradient clip", f"{models.BATCH}, {models.GRADIENT_CLIP:g}", "stated", ""),
        ("Steps of each stage", f"{recipe.pretrain_steps}, {recipe.posttrain_steps}", "stated", ""),
        ("Random, task, held-out transitions", sizes, "stated", ""),
        ("Axiom, hinge weights", weights, "chosen", "Level with the squared error"),
        ("Energy weight", recipe.energy_weight, "chosen", "Energy moves a few times as fast as the state"),
        ("Hinge margin", recipe.margin, "chosen", "One step at unit speed"),
        ("Penalty at the origin", f"{models.ORIGIN_PENALTY:g}", "chosen", "Dwarfs any other term"),
        ("Learning rates", rates, "chosen", "Usual for Adam, and lower to refine"),
        ("Replay share", recipe.replay, "chosen", "The paper's replay is occasional"),
        ("Pretraining radii", radii, "chosen", "Well clear of the danger disk"),
        ("Pretraining speeds", _span((0, tasks.TOP_SPEED)), "chosen", "Covers every task's start"),
        ("Task data", policy, "chosen", "Needs no model, and explores"),
        ("Initial weights", "variance 1 / fan-in, last layer × Δt", "chosen", "Outputs start at the size of one step"),
    )


def control_constants(planner: Planner) -> pd.DataFrame:
    """The planner, the PD controller and the protocol."""
    return _table(
        ("Candidate thrusts", 15, "stated", ""),
        ("Gains toward the target", _pair(*tasks.TARGET_GAINS), "chosen", "A soft spring and one like the well"),
        ("Lookahead steps", planner.lookahead, "chosen", "Full thrust moves the mass about one reach tolerance"),
        ("Speed cost", planner.speed_cost, "chosen", "Makes the cruising speed about 1"),
        ("Danger cost", f"{planner.danger_cost:g}", "chosen", "Ten times as steep as the distance"),
        ("Effort cost", planner.effort_cost, "chosen", "Stands for a term that our copy of the paper has lost"),
        ("Forbidden cost", f"{tasks.FORBIDDEN_COST:g}", "chosen", "Dwarfs any other term"),
        ("PD gains", _pair(*tasks.PD_GAINS), "chosen", "Critical damping"),
        ("Open-loop steps", protocol.OPEN_LOOP_STEPS, "chosen", "Long enough to pass the centre or turn back"),
        ("Gap that counts as a violation", protocol.GAP_THRESHOLD, "chosen", "Far above rounding error"),
    )
