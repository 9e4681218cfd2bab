"""Training for the studies: the loop, and pretrained weights that load from the package when their recipe matches."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn

from phyip.archive import load_tensors, save_tensors
from phyip.distributed import Team
from phyip.errors import InputError
from phyip.files import DamagedFileError, digest, locked, plain, remove_abandoned, require_writable
from phyip.progress import notice
from phyip.store import store_folder
from phyip.training import SEGMENT, Schedule, read_checkpoint, train

__all__ = ["Pretraining", "Schedule", "train"]

# A large model's checkpoint is slow to write, so it is written less often: every 9 minutes at 108 million weights.
CHECKPOINT_SECONDS = 20.0
WEIGHTS_PER_INTERVAL = 4_000_000

Weights = tuple[dict[str, torch.Tensor], dict[str, Any]]


@dataclass(frozen=True)
class Pretraining:
    """One pretraining run.

    Attributes:
        name: Starts the names of its files.
        recipe: A dataclass with everything that determines the weights, the normaliser included.
        schedule: The optimiser's settings.
        seed: Seeds the training loop.
        snapshots: Steps after which the weights are also kept.
        mixed_precision: Train in bfloat16. Such weights get a file name of their own.
        micro_batches: The least number of pieces that a batch is cut into, to save memory.
        half_precision: Keep the trained weights in float16. The model is given those, also right after training.
    """

    name: str
    recipe: Any
    schedule: Schedule
    seed: int
    snapshots: tuple[int, ...] = ()
    mixed_precision: bool = False
    micro_batches: int = 1
    half_precision: bool = False

    def file_name(self, step: int | None = None) -> str:
        """The file of the final weights, or of a snapshot."""
        suffix = ("-bfloat16" if self.mixed_precision else "") + ("" if step is None else f"-step{step}")
        return f"{self.name}-{digest(self.recipe)}{suffix}.safetensors"

    def load(
        self,
        model: nn.Module,
        loss_at: Callable[[int], torch.Tensor],
        *,
        shipped: Path | None,
        step: int | None = None,
    ) -> list[float]:
        """Put the pretrained weights into the fresh `model`, and return their training log.

        They come from the folder `shipped`, else from the store, else from training now.
        In a process group the training is shared, so every process must then make this call.
        """
        if step is not None and step not in self.snapshots:
            raise InputError(f"{self.name} has no snapshot at step {step}. Choose from: {self.snapshots}.")
        weights, about = self._shipped(shipped, step) or self._stored(step) or self._trained(model, loss_at, step)
        model.load_state_dict(weights)
        model.eval()
        return list(about["log"])

    def _path(self, step: int | None) -> Path:
        return store_folder() / "backbones" / self.file_name(step)

    def _read(self, path: Path) -> Weights:
        weights, about = load_tensors(path)
        if about.get("recipe") != plain(self.recipe):
            raise DamagedFileError(f"{path} was trained by another recipe than its name says.")
        return weights, about

    def _shipped(self, folder: Path | None, step: int | None) -> Weights | None:
        if folder is None or not (path := folder / self.file_name(step)).exists():
            return None
        try:
            return self._read(path)
        except DamagedFileError as error:
            raise InputError(f"{error} It ships with phyip: reinstall the package, or run with --retrain.") from error

    def _stored(self, step: int | None, *, tell: bool = False) -> Weights | None:
        path = self._path(step)
        try:
            return self._read(path) if path.exists() else None
        except DamagedFileError:
            if tell:
                notice(f"{path.name} is damaged, so it is trained again")
            return None

    def _trained(self, model: nn.Module, loss_at: Callable[[int], torch.Tensor], step: int | None) -> Weights:
        team, checkpoint = Team.current(), store_folder() / "checkpoints" / self.file_name()

        def keep(done: int | None, log: list[float]) -> None:
            if team.leads:
                weights = {name: w.half() if self.half_precision else w for name, w in model.state_dict().items()}
                save_tensors(self._path(done), weights, {"recipe": self.recipe, "log": log})

        with locked(checkpoint) if team.leads else nullcontext():
            # Whoever held the lock may have done the work.
            if found := team.from_leader(lambda: self._stored(step, tell=True)):
                return found
            if team.leads:
                self._prepare(checkpoint, step)
            size = sum(parameter.numel() for parameter in model.parameters())
            log = train(
                model,
                loss_at,
                self.schedule,
                seed=self.seed,
                checkpoint=checkpoint,
                checkpoint_seconds=CHECKPOINT_SECONDS * max(1, size / WEIGHTS_PER_INTERVAL),
                after_step=lambda done: keep(done, []) if done in self.snapshots else None,
                label=self.name,
                distributed=True,
                micro_batches=self.micro_batches,
                mixed_precision=self.mixed_precision,
            )
            keep(None, log)
            if team.leads:
                checkpoint.unlink(missing_ok=True)
            return team.from_leader(lambda: self._read(self._path(step)))

    def _prepare(self, checkpoint: Path, step: int | None) -> None:
        require_writable(self._path(step).parent)
        remove_abandoned(checkpoint.parent)
        notice(f"pretraining {self.name} for {self.schedule.steps} steps")
        try:
            found = read_checkpoint(checkpoint)
        except DamagedFileError:  # it lies in the store, so it is ours to replace
            notice(f"the checkpoint {checkpoint.name} is damaged, so training starts over")
            checkpoint.unlink()
            return
        # A run that resumed beyond a lost snapshot would never write it.
        if step is not None and found and len(found[1]["log"]) * SEGMENT >= step:
            checkpoint.unlink()
