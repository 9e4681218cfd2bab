"""Every constant of the study, with its source: stated by the paper, inferred from it, or chosen by us."""

import pandas as pd

from phyip.plant.experiments import protocol
from phyip.plant.models import loss, network, training
from phyip.plant.models.training import Recipe
from phyip.plant.system import control, data, dynamics, tasks
from phyip.plant.system.dynamics import Plant


def _table(*rows: tuple[str, object, str, str]) -> pd.DataFrame:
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
    steps, aim = tasks.STEPS, f"±{tasks.NEAR_MISS_DEGREES}°"
    escape = f"{tasks.ESCAPE_RADIUS}, {steps['near miss']}"
    return _table(
        ("Reach: tolerance, steps", f"{tasks.REACH_TOLERANCE}, {steps['reach']}", "stated", ""),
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
        ("Home and invert: steps", f"{steps['home']}, {steps['invert and home']}", "chosen", "One radial swing"),
    )


def model_constants(recipe: Recipe) -> pd.DataFrame:
    """The network, its data and its training."""
    sizes = f"{data.RANDOM_TRANSITIONS}, {data.TASK_TRANSITIONS}, {data.HELD_OUT_TRANSITIONS}"
    rates, radii = _pair(recipe.pretrain_rate, recipe.posttrain_rate), _span((recipe.inner_radius, data.OUTER_RADIUS))
    weights = _pair(recipe.axiom_weight, recipe.hinge_weight)
    policy = f"PD, noise {data.THRUST_NOISE} of the limit, {data.EPISODE_STEPS} steps"
    return _table(
        ("Widths", " → ".join(map(str, network.WIDTHS)), "stated", ""),
        ("Inputs", "state, thrust, |z|, 1/|z|", "inferred", "Eight in all, with the reciprocity features"),
        ("Position, velocity weights", f"{loss.ERROR_WEIGHTS[0]}, {loss.ERROR_WEIGHTS[2]}", "stated", ""),
        ("Batch, gradient clip", f"{training.BATCH}, {training.GRADIENT_CLIP:g}", "stated", ""),
        ("Steps of each stage", f"{recipe.pretrain_steps}, {recipe.posttrain_steps}", "stated", ""),
        ("Random, task, held-out transitions", sizes, "stated", ""),
        ("Axiom, hinge weights", weights, "chosen", "Level with the squared error"),
        ("Energy weight", recipe.energy_weight, "chosen", "Energy moves a few times as fast as the state"),
        ("Hinge margin", recipe.margin, "chosen", "One step at unit speed"),
        ("Penalty at the origin", f"{loss.ORIGIN_PENALTY:g}", "chosen", "Dwarfs any other term"),
        ("Learning rates", rates, "chosen", "Usual for Adam, and lower to refine"),
        ("Replay share", recipe.replay, "chosen", "The paper's replay is occasional"),
        ("Pretraining radii", radii, "chosen", "Well clear of the danger disk"),
        ("Pretraining speeds", _span((0, data.TOP_SPEED)), "chosen", "Covers every task's start"),
        ("Task data", policy, "chosen", "Needs no model, and explores"),
        ("Initial weights", "variance 1 / fan-in, last layer × Δt", "chosen", "Outputs start at the size of one step"),
    )


def control_constants(planner: control.Planner) -> pd.DataFrame:
    """The planner, the PD controller and the protocol."""
    return _table(
        ("Candidate thrusts", 15, "stated", ""),
        ("Gains toward the target", _pair(*control.TARGET_GAINS), "chosen", "A soft spring and one like the well"),
        ("Lookahead steps", planner.lookahead, "chosen", "Full thrust moves the mass about one reach tolerance"),
        ("Speed cost", planner.speed_cost, "chosen", "Makes the cruising speed about 1"),
        ("Danger cost", f"{planner.danger_cost:g}", "chosen", "Ten times as steep as the distance"),
        ("Effort cost", planner.effort_cost, "chosen", "Stands for a term that our copy of the paper has lost"),
        ("Forbidden cost", f"{control.FORBIDDEN_COST:g}", "chosen", "Dwarfs any other term"),
        ("PD gains", _pair(*control.PD_GAINS), "chosen", "Critical damping"),
        ("Open-loop steps", protocol.OPEN_LOOP_STEPS, "chosen", "Long enough to pass the centre or turn back"),
        ("Gap that counts as a violation", protocol.GAP_THRESHOLD, "chosen", "Far above rounding error"),
    )
