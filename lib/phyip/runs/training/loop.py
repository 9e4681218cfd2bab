"""The one torch training loop: AdamW, linear warm-up, cosine decay and exact resumption, in one process or many."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from phyip.errors import InputError
from phyip.progress import progress
from phyip.runs.scale.distributed import Team
from phyip.runs.store.files import DamagedFileError, load_tensors, plain, save_tensors
from phyip.runs.training.gradients import Gradients
from phyip.runs.training.optimiser import AdamW

# The generator is reseeded at the start of each segment, so a checkpoint need not hold its state.
SEGMENT = 50

Checkpoint = tuple[dict[str, torch.Tensor], dict[str, Any]]


@dataclass(frozen=True)
class Schedule:
    """Optimiser settings. `warmup` is the share of the steps over which the rate rises to its peak."""

    steps: int
    learning_rate: float
    warmup: float = 0.05
    weight_decay: float = 0.01
    betas: tuple[float, float] = (0.9, 0.95)
    clip: float = 1.0

    def __post_init__(self) -> None:
        if (
            not isinstance(self.steps, int | np.integer)
            or self.steps < 1
            or not self.learning_rate > 0
            or not 0 <= self.warmup < 1
        ):
            raise InputError(f"A schedule needs whole steps >= 1, learning_rate > 0 and 0 <= warmup < 1, not {self}.")

    def rate(self, step: int) -> float:
        """The learning rate at `step`, counted from 0."""
        rising = int(self.warmup * self.steps)
        if step < rising:
            return self.learning_rate * (step + 1) / rising
        return self.learning_rate * (1 + math.cos(math.pi * (step - rising) / (self.steps - rising))) / 2


@contextmanager
def seeded(*seeds: int) -> Iterator[None]:
    """Seed torch's generators inside the block, and give the caller's state back after it."""
    with torch.random.fork_rng(devices=range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)):
        # Seeding the devices that are not there takes ten times as long.
        seeder = torch if torch.accelerator.is_available() else torch.default_generator
        seeder.manual_seed(int(np.random.SeedSequence(seeds).generate_state(1)[0]))
        yield


def train(
    model: nn.Module,
    loss_at: Callable[[int], torch.Tensor],
    schedule: Schedule,
    *,
    seed: int = 0,
    checkpoint: Path | None = None,
    checkpoint_seconds: float = 20.0,
    after_step: Callable[[int], None] | None = None,
    label: str = "training",
    distributed: bool = False,
    micro_batches: int = 1,
    mixed_precision: bool = False,
) -> list[float]:
    """Train in place the parameters of `model` that require gradients, on the device where they lie.

    Args:
        model: Trained in training mode, and left in evaluation mode.
        loss_at: Gives the loss of one step. Its batch must depend on the step's number alone,
            so that a resumed run sees the same data.
        schedule: Steps and optimiser settings. Only matrices get weight decay.
        seed: Seeds torch's generator, for dropout and the like.
        checkpoint: A file to save to and resume from. A resumed run ends with the same weights.
            If the file is damaged, the run starts over with a notice.
        checkpoint_seconds: The least time between two saves.
        after_step: Called with the number of steps done, in every process.
        label: Names the run in progress lines and errors.
        distributed: Share each batch among the processes of the group, which must all make this call.
            `loss_at` must then be a mean over the rows that `phyip.runs.scale.distributed.share` gives it.
            Only rank 0 reads and writes the checkpoint and prints. Without this, each process trains alone.
        micro_batches: Cut each batch into at least this many pieces, again with `share`, and add up their
            gradients. The processes divide the pieces among them.
        mixed_precision: Run `loss_at` under bfloat16 autocast. The weights and the optimiser keep their types.

    Returns:
        The mean loss of each segment of 50 steps.
    """
    optimiser = AdamW(model, schedule.betas, schedule.weight_decay, schedule.clip)
    team = Team.current() if distributed else Team()
    recipe = plain({"schedule": schedule, "seed": seed} | ({"mixed_precision": True} if mixed_precision else {}))
    found = team.from_leader(lambda: read_checkpoint(checkpoint)) if checkpoint else None
    if found and found[1]["recipe"] != recipe:
        raise InputError(
            f"{checkpoint} belongs to a run with another schedule, seed or precision. Name a new checkpoint file."
        )
    log = _resume(found, model, optimiser) if found else []
    del found
    gradients = Gradients(model, loss_at, team, micro_batches=micro_batches, mixed_precision=mixed_precision)
    segments = range(len(log) * SEGMENT, schedule.steps, SEGMENT)
    saved = time.monotonic()
    model.train()
    for first in progress(segments, label) if team.leads else segments:
        losses = []
        with seeded(seed, first, team.rank), torch.enable_grad():
            for step in range(first, min(first + SEGMENT, schedule.steps)):
                optimiser.zero_grad()
                losses.append(gradients.accumulate(step))
                optimiser.step(schedule.rate(step))
                if after_step:
                    after_step(step + 1)
        log.append(team.summed(torch.stack(losses).mean()).item())
        if not math.isfinite(log[-1]):
            raise InputError(
                f"{label}: the loss is not finite by step {step + 1}. "
                "Check the data for NaN, or lower the learning rate."
            )
        if checkpoint and team.leads and time.monotonic() - saved >= checkpoint_seconds:
            _save(checkpoint, model, optimiser, recipe, log)
            saved = time.monotonic()
    optimiser.zero_grad()
    team.copy_from_leader(model.buffers())
    model.eval()
    return log


def read_checkpoint(path: Path) -> Checkpoint | None:
    """The tensors and header of a checkpoint. A damaged one counts as missing, with a notice."""
    try:
        return load_tensors(path) if path.exists() else None
    except DamagedFileError:
        print(f"[phyip] the checkpoint {path.name} is damaged, so training starts over", file=sys.stderr, flush=True)
        return None


def _save(path: Path, model: nn.Module, optimiser: AdamW, recipe: object, log: list[float]) -> None:
    tensors = {f"model/{name}": tensor for name, tensor in model.state_dict().items()}
    for index, moments in optimiser.state.items():
        tensors |= {f"{index}/{name}": tensor for name, tensor in moments.items()}
    save_tensors(path, tensors, {"recipe": recipe, "log": log})


def _resume(checkpoint: Checkpoint, model: nn.Module, optimiser: AdamW) -> list[float]:
    tensors, about = checkpoint
    owners: dict[str, dict[str, torch.Tensor]] = {}
    for key, tensor in tensors.items():
        owner, name = key.split("/", 1)
        owners.setdefault(owner, {})[name] = tensor
    model.load_state_dict(owners.pop("model"))
    optimiser.load({int(number): state for number, state in owners.items()})
    return list(about["log"])
