"""The many-seed experiments. A seed sets the data, the weights and the exam, so arms are paired seed by seed."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np

from phyip.arrays import Array
from phyip.plant import data
from phyip.plant.control import Planner, coast, pd_controller
from phyip.plant.dynamics import Plant
from phyip.plant.protocol import Exam, Samples, collides, control, imagine
from phyip.plant.tasks import fly, near_misses
from phyip.plant.training import STAGES, Recipe, train_many
from phyip.progress import progress
from phyip.runs.store.cache import stored

ABLATIONS: dict[str, dict[str, Any]] = {
    "No |z|, 1/|z| inputs": {"reciprocity_features": False},
    "No axiom term": {"axiom_weight": 0.0},
    "No hinge term": {"hinge_weight": 0.0},
    "No energy term": {"energy_weight": 0.0},
    "No squared error": {"error_weight": 0.0},
    "Squared error alone": {
        "reciprocity_features": False,
        "axiom_weight": 0.0,
        "hinge_weight": 0.0,
        "energy_weight": 0.0,
    },
    "Continued pretraining": {"replay": 1.0},
}

# Each variation multiplies some of the chosen constants.
VARIATIONS: dict[str, dict[str, float]] = {
    "As chosen": {},
    "Stiffness ÷ 2": {"stiffness": 0.5},
    "Stiffness × 2": {"stiffness": 2},
    "Barrier ÷ 2": {"barrier": 0.5},
    "Barrier × 2": {"barrier": 2},
    "Time step ÷ 2": {"dt": 0.5},
    "Time step × 2": {"dt": 2},
    "Thrust limit ÷ 2": {"max_thrust": 0.5},
    "Thrust limit × 2": {"max_thrust": 2},
    "Both learning rates ÷ 3": {"pretrain_rate": 1 / 3, "posttrain_rate": 1 / 3},
    "Post-training rate × 3": {"posttrain_rate": 3},
    "Replay share × 3": {"replay": 3},
    "Pretraining radius ÷ 3": {"inner_radius": 1 / 3},
    "Energy weight × 10": {"energy_weight": 10},
    "Hinge × 10, margin × 2": {"hinge_weight": 10, "margin": 2},
    "Lookahead ÷ 2": {"lookahead": 0.5},
    "Lookahead × 2": {"lookahead": 2},
}


def _by_seed(runs: Sequence[Samples]) -> Samples:
    return {name: np.stack([run[name] for run in runs]) for name in runs[0]}


def _scaled(settings: Any, factors: Mapping[str, float]) -> Any:
    kinds: dict[str, Any] = {field.name: field.type for field in fields(settings) if field.name in factors}
    return replace(settings, **{name: kind(getattr(settings, name) * factors[name]) for name, kind in kinds.items()})


@stored
def arms(plant: Plant, recipe: Recipe, seeds: Sequence[int], *, episodes: int, starts: int) -> dict[str, Samples]:
    """For each stage, ablation and model-free controller, every score's samples, of shape (seeds, samples)."""
    exams = [Exam(plant, seed, episodes, starts) for seed in seeds]
    runs = train_many(plant, recipe, seeds)
    models = {name: [getattr(run, stage) for run in runs] for name, stage in STAGES.items()}
    models["True plant"] = [plant.advance] * len(seeds)
    for name, changes in progress(ABLATIONS.items(), "training the ablations"):
        models[name] = [run.posttrained for run in train_many(plant, replace(recipe, **changes), seeds)]
    results = {
        name: _by_seed([exam.samples(step, Planner()) for exam, step in zip(exams, steps, strict=True)])
        for name, steps in progress(models.items(), "scoring the models")
    }
    for name, controller in {"No thrust": coast, "PD": pd_controller(plant)}.items():
        results[name] = _by_seed([control(fly(plant, controller, exam.episodes)) for exam in exams])
    return results


@stored
def collisions_by_speed(
    plant: Plant, recipe: Recipe, seeds: Sequence[int], *, speeds: Sequence[float], starts: int
) -> dict[str, Array]:
    """For the true plant and each stage, which open-loop rollouts collide, of shape (seeds, speeds, starts)."""
    hits = defaultdict(list)
    for seed, run in zip(seeds, train_many(plant, recipe, seeds), strict=True):
        rng = data.stream(seed, "open loop")
        states = np.vstack([near_misses(rng, starts, speeds=(speed, speed)) for speed in speeds])
        steps = {"True plant": plant.advance} | {name: getattr(run, stage) for name, stage in STAGES.items()}
        for name, step in steps.items():
            hits[name].append(collides(imagine(step, plant, states)).reshape(len(speeds), starts))
    return {name: np.stack(rows) for name, rows in hits.items()}


@stored
def variations(
    plant: Plant, recipe: Recipe, seeds: Sequence[int], *, episodes: Mapping[str, int], starts: int
) -> dict[str, dict[str, Samples]]:
    """For each variation, the samples of the pretrained and of the post-trained model."""
    results = {}
    for name, factors in progress(VARIATIONS.items(), "varying the constants"):
        world, method, planner = (_scaled(settings, factors) for settings in (plant, recipe, Planner()))
        exams = [Exam(world, seed, episodes, starts) for seed in seeds]
        pairs = list(zip(exams, train_many(world, method, seeds), strict=True))
        results[name] = {
            stage: _by_seed([exam.samples(getattr(run, STAGES[stage]), planner) for exam, run in pairs])
            for stage in ("Pretrained", "Post-trained")
        }
    return results
