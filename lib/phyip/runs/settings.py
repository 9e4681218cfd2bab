"""The settings that every chapter takes: profile, seed and device."""

import warnings
from dataclasses import dataclass
from typing import TypeVar

import torch

from phyip.errors import InputError, require_choice, require_switch

Size = TypeVar("Size")

PROFILES = ("smoke", "laptop", "paper")


def gpu_count() -> int:
    """How many GPUs torch can use. Its own count includes those whose driver is too old for it."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return torch.cuda.device_count() if torch.cuda.is_available() else 0


def devices() -> list[str]:
    """The device names that work on this machine."""
    numbered = [f"cuda:{index}" for index in range(gpu_count())]
    return ["auto", "cpu", *(["cuda", *numbered] if numbered else [])]


def _gpus() -> str:
    if count := gpu_count():
        return f"torch finds {count} GPU{'s' * (count > 1)}, numbered from 0"
    if torch.cuda.device_count():
        return f"torch finds a GPU and cannot start it. Check that its driver supports CUDA {torch.version.cuda}"
    return "torch finds no GPU" + ("" if torch.backends.cuda.is_built() else ", and is a build without CUDA")


@dataclass(frozen=True)
class Settings:
    """How a chapter runs.

    Attributes:
        profile: A set of sizes. The code path is the same for all.
        seed: Seeds the data, the probes, the controls and the fine-tuning.
        device: `auto` becomes `cuda` if there is a GPU that torch can use, and `cpu` otherwise.
        retrain: Pretrain the backbones instead of loading the shipped ones.
    """

    profile: str = "laptop"
    seed: int = 0
    device: str = "auto"
    retrain: bool = False

    def __post_init__(self) -> None:
        require_choice("profile", self.profile, PROFILES)
        if str(self.device).partition(":")[0] == "cuda" and self.device not in devices():
            raise InputError(
                f"The device {self.device} is not available: {_gpus()}. Choose from: {', '.join(devices())}."
            )
        require_choice("device", self.device, devices())
        if type(self.seed) is not int or not 0 <= self.seed < 2**31:
            raise InputError(f"The seed must be a whole number from 0 to {2**31 - 1}, not {self.seed!r}.")
        require_switch("retrain", self.retrain)
        if self.device == "auto":
            object.__setattr__(self, "device", "cuda" if "cuda" in devices() else "cpu")

    @property
    def mixed_precision(self) -> bool:
        """Whether this profile pretrains in bfloat16. Only `paper` does."""
        return self.profile == "paper"

    def pick(self, *, smoke: Size, laptop: Size, paper: Size | None = None) -> Size:
        """The size for this profile. Without a size of its own, `paper` takes the laptop's."""
        return {"smoke": smoke, "laptop": laptop, "paper": laptop if paper is None else paper}[self.profile]
