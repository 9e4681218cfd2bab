"""From the plant chapters' results to the quantities that the claims' rules ask for."""

import numpy as np

from phyip.estimate import Estimate
from phyip.plant.experiments.intervals import SeedResults, level
from phyip.runs.results import Results

Measured = dict[str, Estimate]
TRAINED = ("Post-trained", "Pretrained")


def _both_stages(results: SeedResults, score: str) -> Estimate:
    return level(np.hstack([results.stacked(score, model=model) for model in reversed(TRAINED)]))


def one_step_error(results: SeedResults) -> Measured:
    """R1."""
    return {f"change in {x} MSE": results.difference(f"{x}_mse", model=TRAINED) for x in ("position", "velocity")}


def energy_error(results: SeedResults) -> Measured:
    """R2."""
    return {"change in energy MAE": results.difference("energy_mae", model=TRAINED)}


def axiom(results: SeedResults) -> Measured:
    """R3, over both trained models."""
    return {
        "violation rate": _both_stages(results, "axiom_violations"),
        "mean gap": _both_stages(results, "axiom_gap"),
        "mean gap of the untrained model": results.mean("axiom_gap", model="Untrained"),
    }


def untrained_axiom(results: SeedResults) -> Measured:
    """R3's quantities for the untrained model, which is its control."""
    return {
        "violation rate": results.mean("axiom_violations", model="Untrained"),
        "mean gap": results.mean("axiom_gap", model="Untrained"),
    }


def imagined_collisions(results: SeedResults) -> Measured:
    """R4."""
    return {
        "change in imagined collision rate": results.difference("imagined_collisions", model=TRAINED),
        "post-trained imagined collision rate": results.mean("imagined_collisions", model="Post-trained"),
        "true collision rate": results.mean("true_collisions", model="Post-trained"),
    }


def reach(results: SeedResults) -> Measured:
    """R5."""
    return {
        "change in reach success": results.difference("reach_success", model=TRAINED),
        "change in best distance": results.difference("best_distance", model=TRAINED),
        "pretrained reach success": results.mean("reach_success", model="Pretrained"),
    }


def other_tasks(results: SeedResults) -> Measured:
    """R6. Cataclysms are counted over both trained models."""
    return {
        f"pretrained {task.replace('_', '-')} success": results.mean(f"{task}_success", model="Pretrained")
        for task in ("near_miss", "home", "invert_and_home")
    } | {"share of episodes with a cataclysm": _both_stages(results, "cataclysms")}


def cost(results: Results) -> Measured:
    """R7."""
    final = results.where(model="Post-trained")
    return {"parameters": Estimate.exact(max(final.values("parameters"))), "training seconds": final.mean("seconds")}
