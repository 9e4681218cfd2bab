"""Pretrained weights: loaded from the package when their recipe matches, and trained otherwise."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn

from phyip.errors import InputError
from phyip.runs.files import digest, load_tensors, plain, save_tensors
from phyip.runs.store import store_folder
from phyip.runs.training import Schedule, train


@dataclass(frozen=True)
class Pretraining:
    """One pretraining run.

    Attributes:
        name: Starts the names of its files.
        recipe: A dataclass with everything that determines the weights, the normaliser included.
        schedule: The optimiser's settings.
        seed: Seeds the training loop.
        snapshots: Steps after which the weights are also kept.
    """

    name: str
    recipe: Any
    schedule: Schedule
    seed: int
    snapshots: tuple[int, ...] = ()

    def file_name(self, step: int | None = None) -> str:
        """The file of the final weights, or of a snapshot."""
        return f"{self.name}-{digest(self.recipe)}{'' if step is None else f'-step{step}'}.safetensors"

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
        """
        if step is not None and step not in self.snapshots:
            raise InputError(f"{self.name} has no snapshot at step {step}. Choose from: {self.snapshots}.")
        folders = [folder for folder in (shipped, store_folder() / "backbones") if folder]
        candidates = [folder / self.file_name(step) for folder in folders]
        if not any(path.exists() for path in candidates):
            self._train(model, loss_at, folders[-1])
        path = next(path for path in candidates if path.exists())
        weights, about = load_tensors(path)
        if about["recipe"] != plain(self.recipe):
            raise InputError(f"{path} was trained by another recipe than its name says. Delete it and run again.")
        model.load_state_dict(weights)
        model.eval()
        return list(about["log"])

    def _train(self, model: nn.Module, loss_at: Callable[[int], torch.Tensor], folder: Path) -> None:
        def keep(step: int | None, log: list[float]) -> None:
            save_tensors(folder / self.file_name(step), model.state_dict(), {"recipe": self.recipe, "log": log})

        print(f"[phyip] pretraining {self.name} for {self.schedule.steps} steps", file=sys.stderr, flush=True)
        checkpoint = folder.with_name("checkpoints") / self.file_name()
        log = train(
            model,
            loss_at,
            self.schedule,
            seed=self.seed,
            checkpoint=checkpoint,
            after_step=lambda done: keep(done, []) if done in self.snapshots else None,
            label=self.name,
        )
        keep(None, log)
        checkpoint.unlink(missing_ok=True)
