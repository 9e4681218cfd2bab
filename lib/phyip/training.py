"""The one torch training loop: AdamW, linear warm-up, cosine decay and exact resumption, in one process or many."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.optim.adamw import adamw
from torch.overrides import TorchFunctionMode

from phyip.archive import load_tensors, save_tensors
from phyip.distributed import Gradients, Team
from phyip.errors import InputError
from phyip.files import DamagedFileError, plain, user_path
from phyip.progress import progress

# The generator is reseeded at the start of each segment, so a checkpoint need not hold its state.
SEGMENT = 50

# There is no complex bfloat16, and on a GPU autocast leaves the arguments of these as they come.
_COMPLEX = {torch.complex, torch.polar, torch.view_as_complex} | {
    getattr(torch.fft, f"{kind}fft{axes}") for kind in ("", "i", "r", "ir", "h", "ih") for axes in ("", "2", "n")
}
# In bfloat16, oneDNN 3.12 gives a wrong gradient for a kernel that is deeper than its grid, as in a U-Net's neck.
_UNSOUND_ON_CPU = {torch.conv3d, torch.conv_transpose3d}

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
        whole = isinstance(self.steps, int | np.integer)
        if not (whole and self.steps >= 1 and self.learning_rate > 0 and 0 <= self.warmup < 1):
            raise InputError(f"A schedule needs whole steps >= 1, learning_rate > 0 and 0 <= warmup < 1, not {self}.")
        if not (self.weight_decay >= 0 and all(0 <= beta < 1 for beta in self.betas)):
            raise InputError(f"A schedule needs weight_decay >= 0 and 0 <= betas < 1, not {self}.")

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


def _widened(value: Any) -> Any:
    return value.float() if isinstance(value, torch.Tensor) and value.dtype == torch.bfloat16 else value


class _SomeInFloat32(TorchFunctionMode):
    """Keeps out of autocast the operations that bfloat16 would break."""

    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self._device_type = device.type
        self._functions = _COMPLEX | _UNSOUND_ON_CPU if device.type == "cpu" else _COMPLEX

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if func in self._functions:
            with torch.autocast(self._device_type, enabled=False):
                return func(*map(_widened, args), **{name: _widened(value) for name, value in kwargs.items()})
        return func(*args, **kwargs)


@contextmanager
def bfloat16(device: torch.device) -> Iterator[None]:
    """Autocast to bfloat16 on `device`, with FFTs, complex numbers and a CPU's 3-D convolutions kept in float32.

    bfloat16 has the range of float32, so the loss needs no scaling.
    """
    with torch.autocast(device.type, torch.bfloat16), _SomeInFloat32(device):
        yield


def _in_bfloat16(loss_at: Callable[[int], torch.Tensor], device: torch.device, step: int) -> torch.Tensor:
    with bfloat16(device):
        return loss_at(step).float()


class _AdamW:
    """torch's AdamW step without its `Optimizer`, which imports the compiler and so takes seconds to start.

    Attributes:
        parameters: Those that are trained. Only matrices decay, and they come first.
        state: The `MOMENTS` of each parameter that has had a gradient, by its place in that list, as in a checkpoint.
    """

    MOMENTS = ("exp_avg", "exp_avg_sq", "step")

    def __init__(self, model: nn.Module, schedule: Schedule) -> None:
        self.parameters = sorted((p for p in model.parameters() if p.requires_grad), key=lambda p: p.ndim < 2)
        self.state: dict[int, list[torch.Tensor]] = {}
        self._schedule = schedule
        matrices = sum(p.ndim >= 2 for p in self.parameters)
        self._decays = [(range(matrices), schedule.weight_decay), (range(matrices, len(self.parameters)), 0.0)]
        # The fused step has no complex kernel, and Fourier layers have complex weights.
        self._fused = all(p.is_floating_point() for p in self.parameters)

    def moments(self, place: int) -> list[torch.Tensor]:
        """One parameter's state, which starts at 0."""
        if place not in self.state:
            parameter = self.parameters[place]
            steps = torch.zeros((), dtype=torch.float32, device=parameter.device if self._fused else "cpu")
            self.state[place] = [torch.zeros_like(parameter), torch.zeros_like(parameter), steps]
        return self.state[place]

    def zero_grad(self) -> None:
        for parameter in self.parameters:
            parameter.grad = None

    @torch.no_grad()
    def step(self, step: int) -> None:
        """Move each parameter that has a gradient, at the rate of this step."""
        for places, decay in self._decays:
            gradients = {at: gradient for at in places if (gradient := self.parameters[at].grad) is not None}
            if not gradients:
                continue
            means, squares, steps = map(list, zip(*map(self.moments, gradients), strict=True))
            adamw(
                [self.parameters[at] for at in gradients],
                list(gradients.values()),
                means,
                squares,
                [],
                steps,
                fused=self._fused,
                amsgrad=False,
                beta1=self._schedule.betas[0],
                beta2=self._schedule.betas[1],
                lr=self._schedule.rate(step),
                weight_decay=decay,
                eps=1e-8,
                maximize=False,
            )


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
            Any other file of that name is refused, and left as it is.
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
    checkpoint = user_path(checkpoint) if checkpoint else None
    optimiser = _AdamW(model, schedule)
    team = Team.current() if distributed else Team()
    recipe = plain({"schedule": schedule, "seed": seed} | ({"mixed_precision": True} if mixed_precision else {}))
    found = team.from_leader(lambda: read_checkpoint(checkpoint)) if checkpoint else None
    if found and found[1].get("recipe") != recipe:
        raise InputError(
            f"{checkpoint} belongs to a run with another schedule, seed or precision. Name a new checkpoint file."
        )
    log = _resume(found, model, optimiser) if found else []
    del found
    parameters = list(model.parameters())
    if mixed_precision:
        loss_at = partial(_in_bfloat16, loss_at, parameters[0].device)
    gradients = Gradients(model, loss_at, team, micro_batches)
    # torch takes the faster path by itself on a GPU that has it, and never on a CPU.
    foreach = parameters[0].is_cpu or None
    segments = range(len(log) * SEGMENT, schedule.steps, SEGMENT)
    saved = time.monotonic()
    model.train()
    for first in progress(segments, label) if team.leads else segments:
        losses = []
        with seeded(seed, first, team.rank), torch.enable_grad():
            for step in range(first, min(first + SEGMENT, schedule.steps)):
                optimiser.zero_grad()
                losses.append(gradients.accumulate(step))
                nn.utils.clip_grad_norm_(parameters, schedule.clip, foreach=foreach)
                optimiser.step(step)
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
    """The tensors and header of a checkpoint, if the file exists."""
    try:
        return load_tensors(path) if path.exists() else None
    except DamagedFileError as error:
        raise DamagedFileError(f"{error} Name a new checkpoint file, or delete this one to start over.") from error


def _save(path: Path, model: nn.Module, optimiser: _AdamW, recipe: object, log: list[float]) -> None:
    tensors = {f"model/{name}": tensor for name, tensor in model.state_dict().items()}
    for place, moments in optimiser.state.items():
        tensors |= {f"{place}/{name}": tensor for name, tensor in zip(optimiser.MOMENTS, moments, strict=True)}
    save_tensors(path, tensors, {"recipe": recipe, "log": log})


def _resume(checkpoint: Checkpoint, model: nn.Module, optimiser: _AdamW) -> list[float]:
    tensors, about = checkpoint
    owners: dict[str, dict[str, torch.Tensor]] = {}
    for key, tensor in tensors.items():
        owner, name = key.split("/", 1)
        owners.setdefault(owner, {})[name] = tensor
    model.load_state_dict(owners.pop("model"))
    for place, saved in owners.items():
        for name, moment in zip(optimiser.MOMENTS, optimiser.moments(int(place)), strict=True):
            moment.copy_(saved[name])
    return list(about["log"])
