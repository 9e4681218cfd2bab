"""What release 0.1.0 made its files in files/ from."""

import numpy as np
import pandas as pd
import torch
from torch import nn

from phyip import Estimate
from phyip.runs.training import Pretraining, Schedule

RESULT = {
    "scalars": [None, True, 3, 1.5, np.inf, "ρ", np.float32(0.5)],
    "arrays": (np.arange(3), np.eye(2, dtype=np.float32), np.array([True, False]), np.array([1j])),
    "table": pd.DataFrame({"name": ["a", "b"], "x": [1.5, np.nan], "r2": [Estimate(1, 0, 2), Estimate(4, 3, 5)]}),
    (1, 0.5): {7: Estimate(1, 0, 2)},
}
MEASURED = {
    "O1": {"probe ρ": Estimate(0.9, 0.88, 0.92), "probe MAPE": Estimate(50, 45, 55)},
    "X1": {"share": Estimate(0.5, np.nan, np.nan)},
}
RECIPE = {"steps": 60, "normaliser": {"mean": [0.5, -1.0], "scale": 2.0}}
PRETRAINING = Pretraining("sample", RECIPE, Schedule(60, 1e-2), 0)


def problem(before_step=lambda step: None):
    """A model with buffers and complex weights, and its loss at each step. Neither depends on a random generator."""
    model = nn.Sequential(nn.Linear(2, 3, bias=False), nn.BatchNorm1d(3))
    model[0].weight.data = torch.arange(6.0).view(3, 2).cos()
    model.phase = nn.Parameter(torch.ones(3, dtype=torch.cfloat))

    def loss_at(step):
        before_step(step)
        x = (torch.arange(16.0).view(8, 2) ** 2 + step).sin()
        return (model(x) * model.phase - 1j * x[:, :1]).abs().square().mean()

    return model, loss_at
