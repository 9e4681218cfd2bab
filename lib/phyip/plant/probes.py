"""The audit of the first paper, pointed at the model of the second."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import torch
from torch import nn

from phyip.arrays import Array
from phyip.plant import data
from phyip.plant.dynamics import Plant, radius
from phyip.plant.model import WorldModel
from phyip.plant.tasks import NEAR_MISS_RADII
from phyip.plant.training import STAGES, Recipe, train_many
from phyip.probing.auditing.audit import audit
from phyip.probing.reporting.report import Report
from phyip.progress import progress
from phyip.runs.store.cache import stored

METHODS = ("probe", "raw_input", "random_weights")
HIDDEN_LAYERS = ("1", "3")


def as_torch(model: WorldModel) -> nn.Sequential:
    """The same network, from the standardised features that it can see to the change of state."""
    modules: list[nn.Module] = []
    for weights, biases in model.layers:
        weights = weights if modules else weights[:, model.gain != 0]
        linear = nn.utils.skip_init(nn.Linear, weights.shape[1], weights.shape[0])
        linear.load_state_dict({"weight": torch.tensor(weights), "bias": torch.tensor(biases[:, 0])})
        modules += [linear, nn.Tanh()]
    return nn.Sequential(*modules[:-1])


def torch_inputs(model: WorldModel, states: Array, actions: Array) -> torch.Tensor:
    """The inputs of `as_torch(model)`, of shape (samples, 8), or (samples, 6) without the reciprocity features."""
    return torch.tensor(model.inputs(states, actions)[model.gain != 0].T.copy())


def quantities(plant: Plant, states: Array) -> dict[str, Array]:
    """What the probes look for. The barrier's force is a vector, and its strength is the outward component."""
    r = radius(states)
    strength = replace(plant, stiffness=0.0).force(r)
    return {
        "Energy": plant.energy(states),
        "Barrier strength": strength,
        "Barrier force": (strength / r)[:, None] * states[:, :2],
    }


def audit_model(model: WorldModel, plant: Plant, quantity: str, *, samples: int, seed: int) -> Report:
    """Audit both hidden layers, on `samples` independent states to fit and as many to test.

    The states reach as far in as any task starts. The raw-input control sees what the first layer sees.
    """
    rng, splits = data.stream(seed, "audit"), []
    for _ in ("train", "test"):
        states, actions, _next = data.random_transitions(plant, rng, samples, inner_radius=NEAR_MISS_RADII[0])
        splits.append([(torch_inputs(model, states, actions), np.asarray(quantities(plant, states)[quantity]))])
    return audit(as_torch(model), splits[0], splits[1], layers=HIDDEN_LAYERS, seed=seed)


@stored
def audits(plant: Plant, recipe: Recipe, seeds: Sequence[int], *, samples: int) -> pd.DataFrame:
    """A row for each seed, quantity, stage and choice of features, with the verdict and each method's R²."""
    rows = []
    for features in (True, False):
        runs = train_many(plant, replace(recipe, reciprocity_features=features), seeds)
        cases = product(
            zip(seeds, runs, strict=True), ("Pretrained", "Post-trained"), quantities(plant, np.ones((1, 4)))
        )
        for (seed, run), stage, quantity in progress(list(cases), "auditing the plant's model"):
            report = audit_model(getattr(run, STAGES[stage]), plant, quantity, samples=samples, seed=seed)
            case = {"quantity": quantity, "features": features, "stage": stage, "seed": seed}
            scores = {method: report.estimate("r2", method=method).value for method in METHODS}
            rows.append({**case, "verdict": report.verdict["test"], **scores})
    return pd.DataFrame(rows)


@stored
def audits_without_barrier(plant: Plant, recipe: Recipe, seeds: Sequence[int], *, samples: int) -> pd.DataFrame:
    """The same audit for `plant`'s barrier force, on post-trained models of a world that has no barrier."""
    rows = []
    for seed, run in zip(seeds, train_many(replace(plant, barrier=0.0), recipe, seeds), strict=True):
        report = audit_model(run.posttrained, plant, "Barrier force", samples=samples, seed=seed)
        rows.append({"seed": seed, "verdict": report.verdict["test"], "probe": report.estimate("r2").value})
    return pd.DataFrame(rows)
