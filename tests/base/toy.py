"""A small study, and the programs that the tests run on it in other processes."""

import itertools
import os
import signal
import sys
import time
from pathlib import Path

import numpy as np
import torch
from torch import nn

from phyip import InputError, archive, fit_probe
from phyip.distributed import Team, share
from phyip.probing.ridge import Moments
from phyip.runs import training as backbones
from phyip.runs.scale.distributed import joined
from phyip.runs.settings import Settings
from phyip.runs.training import Pretraining
from phyip.store import store_folder, stored
from phyip.training import Schedule, seeded, train

SHORT = Schedule(12, 1e-2)


class Network(nn.Module):
    """It has complex weights, an FFT and an unused layer, and is called through `loss`."""

    def __init__(self, *middle):
        super().__init__()
        self.lift = nn.Sequential(nn.Linear(3, 8, bias=False), *middle)
        self.spectrum = nn.Parameter(torch.randn(4, dtype=torch.cfloat))
        self.head = nn.Linear(6, 1)
        self.unused = nn.Linear(2, 2)

    def loss(self, x):
        hidden = self.lift(x)
        modes = torch.fft.rfft(hidden)[:, :4] * self.spectrum + torch.view_as_complex(hidden.view(-1, 4, 2))
        return (self.head(torch.fft.irfft(modes).tanh()) - x[:, :1]).square().mean()


def problem(*middle, rows=7, seed=0, device="cpu", before_step=lambda step: None):
    with seeded(seed):
        model = Network(*middle).to(device)

    def loss_at(step):
        before_step(step)
        x = torch.randn(rows, 3, generator=torch.Generator().manual_seed(step))
        return model.loss(x[share(rows)].to(device))

    return model, loss_at


def outcome(model, log):
    return {"log": log, **{name: tensor.cpu().numpy().copy() for name, tensor in model.state_dict().items()}}


def trained(model, loss_at, **options):
    return outcome(model, train(model, loss_at, SHORT, **options))


def pretraining(name="toy", steps=60, **options):
    return Pretraining(name, {"steps": steps}, Schedule(steps, 1e-2), 0, (10,), **options)


def pretrained(run, step=None, shipped=None, **options):
    model, loss_at = problem(nn.BatchNorm1d(8), nn.Dropout(0.2), rows=8, **options)
    return outcome(model, run.load(model, loss_at, shipped=shipped, step=step))


def interrupted(run, at):
    """Pretrain until step `at`, with a checkpoint after every segment."""

    def stop(step):
        if step == at:
            raise KeyboardInterrupt

    seconds, backbones.CHECKPOINT_SECONDS = backbones.CHECKPOINT_SECONDS, 0
    try:
        pretrained(run, before_step=stop)
    except KeyboardInterrupt:
        backbones.CHECKPOINT_SECONDS = seconds


@stored
def experiment():
    return {"final": pretrained(pretraining()), "snapshot": pretrained(pretraining(), 10)}


def die_at_event(number):
    """Run the experiment, and die just before its `number`-th step in putting a file in place."""
    events = itertools.count()

    def watch(event, arguments):
        renames_or_removes = event == "os.rename" or (event == "os.remove" and "partial" not in str(arguments[0]))
        if renames_or_removes and next(events) == number:
            os.kill(os.getpid(), signal.SIGKILL)

    backbones.CHECKPOINT_SECONDS = 0
    sys.addaudithook(watch)
    experiment()


def race(name):
    """Pretrain beside a rival. Whoever trains first holds on until the other says that it waits."""
    store, steps = store_folder(), []
    sys.stderr = (store / f"{name}.log").open("w", buffering=1)

    def hold(step):
        steps.append(step)
        while step == 5:
            logs = [path.read_text() for path in store.glob("*.log")]
            if any("waiting" in log for log in logs) or sum("pretraining" in log for log in logs) == 2:
                return
            time.sleep(0.01)

    weights = pretrained(pretraining(), before_step=hold)
    archive.save(store / f"{name}.npz", {"weights": weights, "steps": len(steps), "result": experiment()})


def probe_data():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(23, 3, 12)) + np.linspace(0, 3, 23)[:, None, None]
    return features + 1e6, features[..., :2] + rng.normal(size=(23, 3, 2)), rng.random(23)


def refusal(function):
    try:
        function()
    except InputError as error:
        return str(error)
    return "accepted"


def probes_in_a_group(rank):
    h, y, w = probe_data()
    found = {}
    for cut in (0, 8, 23):
        mine = [slice(cut), slice(cut, None)][rank]
        for alpha in (2.0, "auto"):
            found[cut, alpha] = vars(fit_probe(h[mine], y[mine], alpha, weights=w[mine], distributed=True))
    moments = Moments(12, 2)
    moments.add(h[share(23), 0], y[share(23), 0])
    found["moments"] = moments.across_ranks().statistics()
    found["nan"] = refusal(lambda: fit_probe(h * (np.nan if rank else 1), y, distributed=True))
    found["widths"] = refusal(lambda: fit_probe(h[..., rank:], y, distributed=True))
    found["empty"] = refusal(lambda: fit_probe(h[:0], y[:0], distributed=True))
    return found


def in_a_group(folder, device):
    """Everything that the tests check of a process group. Each rank saves what it saw."""
    writes = []
    sys.stderr = (Path(folder) / f"{os.environ['RANK']}.log").open("w", buffering=1)

    def watch(event, arguments):
        if event in ("os.rename", "os.mkdir", "os.remove") and str(store_folder()) in str(arguments[0]):
            writes.append(event)

    sys.addaudithook(watch)
    with joined(Settings(device=device)):
        rank = Team.current().rank
        found = {"probes": probes_in_a_group(rank)}
        # Rank 1 starts from other weights, and must be given those of rank 0.
        model, loss_at = problem(seed=rank, device=device)
        found["uneven"] = trained(model, loss_at, distributed=True)
        if rank == 1:
            found["tuned alone"] = trained(model, loss_at)
        found["accumulated"] = trained(*problem(device=device), distributed=True, micro_batches=5)
        found["mixed"] = trained(*problem(device=device), distributed=True, mixed_precision=True)
        found["batch norm"] = trained(*problem(nn.BatchNorm1d(8), rows=8, device=device), distributed=True)
        found["one row"] = refusal(lambda: trained(*problem(rows=1, device=device), distributed=True))

        found["whole"] = pretrained(pretraining("whole"))
        interrupted(pretraining("resumed"), at=55)
        found["steps"] = []
        found["resumed"] = pretrained(pretraining("resumed"), before_step=found["steps"].append)
        if rank == 1:
            found["loaded alone"] = pretrained(pretraining("whole"))
    archive.save(Path(folder) / f"{rank}.npz", {**found, "writes": len(writes)})
