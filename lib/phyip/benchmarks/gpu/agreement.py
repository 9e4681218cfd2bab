"""The same audit and the same training step on the CPU and on the device."""

import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from phyip.benchmarks.gpu import models
from phyip.benchmarks.gpu.record import Rows
from phyip.probing import audit
from phyip.runs.settings import Settings
from phyip.training import Schedule, seeded, train

# A GPU's convolutions keep about three digits by default, and bfloat16 a little over two.
TOLERANCES = {"R² gap": 1e-3, "loss gap": 1e-2, "gradient gap": 2e-2, "bfloat16 loss gap": 5e-2}


def _judged(gaps: dict[str, float], agreed: bool = True, **more: Any) -> dict[str, Any]:
    within = agreed and all(gap <= TOLERANCES[name] for name, gap in gaps.items())
    return {"status": "passed" if within else "failed", **gaps, **more}


def audits(device: str) -> Rows:
    """A network that was trained on angular momentum, through the whole ladder."""

    def momentum(x: Tensor) -> Tensor:
        return x[:, 0] * x[:, 3] - x[:, 1] * x[:, 2]

    with seeded(0):
        x = torch.randn(4000, 8)
        model = nn.Sequential(nn.Linear(8, 32), nn.GELU(), nn.Linear(32, 32), nn.GELU(), nn.Linear(32, 1))
    train(model, lambda _: (model(x[:2000])[:, 0] - momentum(x[:2000])).square().mean(), Schedule(200, 2e-2))
    fitting, test = ([(part, momentum(part))] for part in (x[2000:3500], x[3500:]))
    ladder: dict[str, Any] = {
        "rivals": {"one term": lambda x: x[:, 0] * x[:, 3]},
        "implied": lambda _, output: output[:, 0],
        "intervene": True,
    }
    reports = [
        audit(copy.deepcopy(model).to(place), fitting, test, ["1", "3"], **ladder)
        for place in ("cpu", Settings(device=device).device)
    ]
    # Each device draws its own random weights.
    cpu, other = (report.scores.query("method != 'random_weights'")["r2"].to_numpy() for report in reports)
    answers = [report.answers() for report in reports]
    gaps = {"R² gap": float(np.abs(cpu - other).max())}
    return {"the ladder": _judged(gaps, answers[0] == answers[1], answers=answers[1])}


def _step(model: nn.Module, losses: models.Losses, device: str, *, bfloat16: bool = False) -> tuple[float, Tensor]:
    """The loss and the gradient of one step of the training loop, on a copy."""
    model, gradient = copy.deepcopy(model).to(device), list[Tensor]()

    def keep(_: int) -> None:
        gradient.extend(p.grad.flatten().to("cpu", torch.cdouble) for p in model.parameters() if p.grad is not None)

    [loss] = train(model, losses(model), Schedule(1, 1e-3), after_step=keep, mixed_precision=bfloat16)
    return loss, torch.cat(gradient)


def compare_step(model: nn.Module, losses: models.Losses, device: str) -> dict[str, Any]:
    """Relative gaps to the CPU. In bfloat16 the gradient need only be finite."""
    (loss, gradient), (other, its_gradient) = (_step(model, losses, place) for place in ("cpu", device))
    rough, rough_gradient = _step(model, losses, device, bfloat16=True)
    gaps = {
        "loss gap": abs(other / loss - 1),
        "gradient gap": ((its_gradient - gradient).norm() / gradient.norm()).item(),
        "bfloat16 loss gap": abs(rough / loss - 1),
    }
    return _judged(gaps, bool(rough_gradient.isfinite().all()))


def steps(device: str) -> Rows:
    """One training step of each study."""
    place = Settings(device=device).device
    with seeded(0):
        rows = {name: compare_step(model, losses, place) for name, model, losses in models.of_each_study()}
    return rows if models.has_the_well() else rows | {"fluids, The Well's models": models.NO_WELL}
