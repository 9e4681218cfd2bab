import copy
import signal
from functools import partial

import pytest
import safetensors.torch
import torch
from torch import nn

from phyip import InputError
from phyip.archive import load_tensors, save_tensors
from phyip.training import Schedule, train

SCRIPT = """
import os, signal, torch
from pathlib import Path
from torch import nn
from phyip.archive import save_tensors
from phyip.training import Schedule, train

folder, die_at = Path(os.environ["FOLDER"]), int(os.environ["DIE_AT"])
torch.manual_seed(0)
model = nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(0.3), nn.Linear(8, 1))
steps = []

def loss_at(step):
    if step == die_at:
        os.kill(os.getpid(), signal.SIGKILL)
    steps.append(step)
    x = torch.randn(16, 3, generator=torch.Generator().manual_seed(step))
    return (model(x) - x[:, :1]).square().mean()

log = train(model, loss_at, Schedule(170, 1e-2), checkpoint=folder / "checkpoint", checkpoint_seconds=0)
save_tensors(folder / "final", model.state_dict(), {"log": log, "first": steps[0]})
"""


def test_a_killed_run_resumes_to_the_same_weights(tmp_path, spawn):
    def run(name, die_at=-1):
        process = spawn(SCRIPT, FOLDER=str(tmp_path / name), DIE_AT=str(die_at))
        process.join()
        return process.exitcode

    assert (run("whole"), run("killed", 123), run("killed")) == (0, -signal.SIGKILL, 0)
    (whole, about_whole), (resumed, about) = (load_tensors(tmp_path / name / "final") for name in ("whole", "killed"))
    assert (about["first"], about["log"]) == (100, about_whole["log"])
    assert all(torch.equal(whole[name], resumed[name]) for name in whole)


def test_the_schedule_is_torchs_cosine_after_a_linear_rise():
    schedule = Schedule(100, 0.5, warmup=0.2)
    optimiser = torch.optim.SGD([nn.Parameter(torch.ones(1))], 0.5)
    cosine = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 80)
    assert schedule.rate(9) == 0.25
    for step in range(20, 100):
        assert schedule.rate(step) == pytest.approx(cosine.get_last_lr()[0])
        optimiser.step(), cosine.step()


@pytest.mark.parametrize(
    "device",
    ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))],
)
def test_it_reaches_the_least_squares_solution_and_spares_frozen_weights(device):
    model, x = nn.Linear(2, 1).to(device), torch.randn(64, 2, generator=torch.Generator().manual_seed(0)).to(device)
    model.bias.requires_grad_(False).fill_(1)
    train(
        model,
        lambda _: (model(x)[:, 0] - 1 - x[:, 0] + 2 * x[:, 1]).square().mean(),
        Schedule(300, 0.1, weight_decay=0),
    )
    assert model.weight[0].tolist() == pytest.approx([1, -2], abs=1e-2)
    assert model.bias.item() == 1


@pytest.mark.parametrize("write", [torch.save, safetensors.torch.save_file, lambda w, path: save_tensors(path, w, {})])
def test_a_file_that_is_not_a_checkpoint_is_refused_and_kept(tmp_path, write):
    model, path = torch.nn.Linear(2, 1), tmp_path / "mine.pt"
    write(model.state_dict(), path)
    before = path.read_bytes()
    with pytest.raises(InputError, match="Name a new checkpoint file"):
        train(model, lambda _: model.weight.sum(), Schedule(2, 0.1), checkpoint=path, checkpoint_seconds=0)
    assert path.read_bytes() == before


def test_another_runs_checkpoint_and_a_nan_loss_are_errors(tmp_path):
    model = nn.Linear(1, 1)
    train(model, lambda _: model.weight.sum(), Schedule(2, 0.1), checkpoint=tmp_path / "c", checkpoint_seconds=0)
    with pytest.raises(InputError, match="another schedule"):
        train(model, lambda _: model.weight.sum(), Schedule(3, 0.1), checkpoint=tmp_path / "c")
    with pytest.raises(InputError, match="not finite"):
        train(model, lambda _: model.weight.sum() * torch.nan, Schedule(2, 0.1))


def test_long_work_prints_progress(monkeypatch, capsys):
    monkeypatch.setattr("phyip.progress.QUIET_SECONDS", 0)
    monkeypatch.setattr("phyip.progress.LOG_SECONDS", 0)
    model = nn.Linear(1, 1)
    train(model, lambda _: model.weight.sum(), Schedule(100, 0.1), label="demo")
    assert "demo:  50%" in capsys.readouterr().err


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex64])
def test_the_steps_are_those_of_torchs_optimiser_bit_for_bit(dtype):
    ours = nn.ModuleList(nn.Linear(3, 2, dtype=dtype) for _ in range(2))
    theirs, schedule = copy.deepcopy(ours), Schedule(6, 0.1, weight_decay=0.3)

    def loss(model, step):  # the second layer has a gradient at every other step
        return sum(layer(torch.ones(3, dtype=dtype)).abs().square().sum() for layer in model[: 1 + step % 2])

    train(ours, partial(loss, ours), schedule)
    groups = [{"params": [each.weight for each in theirs], "weight_decay": 0.3}, {"params": [e.bias for e in theirs]}]
    optimiser = torch.optim.AdamW(groups, betas=schedule.betas, weight_decay=0.0, fused=dtype.is_floating_point)
    for step in range(schedule.steps):
        optimiser.zero_grad()
        loss(theirs, step).backward()
        nn.utils.clip_grad_norm_(theirs.parameters(), schedule.clip, foreach=True)
        for group in optimiser.param_groups:
            group["lr"] = schedule.rate(step)
        optimiser.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), rtol=0, atol=0)
